//! Compares what the driver made of a dispatch with what the engine did, from the same inputs.

use spirv::Op;
use warpscope_check::OutputField;
use warpscope_commands::{Dispatch, Origin};
use warpscope_findings::Difference;
use warpscope_memory::{BufferRange, Descriptor, Filter};
use warpscope_shader::spirv::{Instruction, decode};

/// A difference of nearly equal inputs keeps their rounding errors, which are about this share of them.
const CANCELLATION: f64 = 1e-5;

/// A device filters textures with weights of a few bits, which takes this many times the tolerance.
const FILTERING: f64 = 8.0;

/// GLSL.std.450's packings to normalised integers and to halves, with the bytes of a channel.
const PACKINGS: [(u32, usize); 5] = [(54, 1), (55, 1), (56, 2), (57, 2), (58, 2)];

/// The start of each buffer stands for all of it.
const SAMPLED_BYTES: u32 = 16 << 10;

/// The largest of the buffers' middle sizes, of the words that look like floats.
fn typical_float(dispatch: &Dispatch) -> f64 {
    let median = |range: &BufferRange| {
        let bytes = BufferRange { len: range.len.min(SAMPLED_BYTES), ..range.clone() }.to_vec();
        let sizes =
            bytes.as_chunks().0.iter().map(|word| f64::from(f32::from_ne_bytes(*word).abs()));
        let mut sizes = Vec::from_iter(sizes.filter(|size| (1e-12..1e6).contains(size)));
        sizes.sort_by(f64::total_cmp);
        sizes.get(sizes.len() / 2).copied()
    };
    let buffers = dispatch.bindings.iter().flatten().filter_map(|descriptor| match descriptor {
        Descriptor::Buffer(range) => median(range),
        _ => None,
    });
    buffers.fold(0.0, f64::max)
}

fn filters(dispatch: &Dispatch) -> bool {
    dispatch.bindings.iter().flatten().any(|descriptor| match descriptor {
        Descriptor::Sampler(it) | Descriptor::Combined(_, it) => {
            [it.magnify, it.minify].contains(&Filter::Linear)
        }
        _ => false,
    })
}

/// The bytes of each channel, if the shader packs floats into integers.
fn packed_channel(dispatch: &Dispatch) -> Option<usize> {
    let all = decode(&dispatch.shader.words).ok()?;
    let is_glsl =
        |it: &&Instruction| it.op == Op::ExtInstImport && it.string(1).0 == "GLSL.std.450";
    let glsl = *all.iter().find(is_glsl)?.operands.first()?;
    let bytes = |one: &Instruction| match (one.op, one.operands) {
        (Op::ExtInst, &[_, _, set, op, ..]) if set == glsl => {
            PACKINGS.iter().find(|(known, _)| *known == op).map(|(_, bytes)| *bytes)
        }
        _ => None,
    };
    all.iter().filter_map(bytes).min()
}

/// Gives the driver's channels the engine's values, where rounding may have put them a step apart.
fn forgive_steps(driver: &mut [u8], engine: &[u8], bytes: usize) {
    let value = |channel: &[u8]| channel.iter().rfold(0, |all, it| all << 8 | u32::from(*it));
    let last = (1 << (8 * bytes)) - 1;
    for (driver, engine) in driver.chunks_exact_mut(bytes).zip(engine.chunks_exact(bytes)) {
        if [1, last].contains(&value(driver).abs_diff(value(engine))) {
            driver.copy_from_slice(engine);
        }
    }
}

/// What the engine left in each range that the dispatch may write.
pub struct Results {
    ranges: Vec<(BufferRange, Vec<OutputField>, Vec<u8>)>,
    packed_channel: Option<usize>,
}

impl Results {
    /// `is_written` says which of the buffers behind addresses matter.
    pub fn of(dispatch: &Dispatch, is_written: impl Fn(&BufferRange) -> bool) -> Self {
        let resources = dispatch.shader.reflection.resources.iter().zip(&dispatch.bindings);
        let writable = resources.filter(|(resource, _)| !resource.read_only);
        let descriptors =
            writable.flat_map(|(resource, bound)| bound.iter().map(move |it| (resource, it)));
        let bound = descriptors.filter_map(|(resource, descriptor)| {
            let range = match descriptor {
                Descriptor::Buffer(range) => range,
                Descriptor::Image(view) => &view.levels[0].bytes,
                _ => return None,
            };
            Some((range, OutputField::all(resource, descriptor, range)))
        });
        let addressed = dispatch
            .addressed()
            .filter(|it| is_written(it))
            .map(|it| (it, vec![OutputField::untyped(it)]));
        let factor = if filters(dispatch) { FILTERING } else { 1.0 };
        let floor = CANCELLATION * typical_float(dispatch);
        let all = bound.chain(addressed).map(|(range, fields)| {
            let fields = fields.into_iter().map(|field| field.with_leeway(factor, floor));
            (range.clone(), fields.collect(), range.to_vec())
        });
        Self { ranges: all.collect(), packed_channel: packed_channel(dispatch) }
    }

    pub fn ranges(&self) -> impl Iterator<Item = &BufferRange> {
        self.ranges.iter().map(|(range, ..)| range)
    }

    /// Against what the ranges hold now. It comes with whether the values only changed places.
    pub fn first_difference(&self) -> Option<(Difference, bool)> {
        self.ranges.iter().find_map(|(range, fields, engine)| {
            let mut driver = Some(range.to_vec()).filter(|driver| driver != engine)?;
            if let Some(bytes) = self.packed_channel {
                forgive_steps(&mut driver, engine, bytes);
            }
            let runs = [&engine[..], &driver];
            fields.iter().find_map(|it| {
                Some((it.difference(range.offset, runs)?, it.is_permuted(range.offset, runs)))
            })
        })
    }
}

/// `number` counts the device's dispatches from 1. `is_faulty` if the checks have found something.
pub fn describe(
    origin: &Origin,
    (number, frame): (u64, u64),
    (difference, is_permuted): (Difference, bool),
    is_faulty: bool,
) -> String {
    let Difference { element, values: [engine, driver], count } = difference;
    let place =
        origin.place.as_ref().map(|(file, line)| format!(", at {file}:{line}")).unwrap_or_default();
    let verdict = match () {
        _ if is_faulty => "warpscope has findings, which may well explain it: fix those first",
        _ if is_permuted => {
            "both hold the same values in other places, as when atomics hand out slots in another order"
        }
        _ => {
            "warpscope found no fault so far: unless the result rests on the order of atomics or \
             on rounding, suspect the driver"
        }
    };
    format!(
        "the driver's results first differ from warpscope's in {}\n\
         it is dispatch {number} of its device, in frame {frame}{place}\n\
         `{element}` is {driver} from the driver and {engine} from warpscope; \
         values that differ: {count}\n\
         {verdict}",
        origin.label
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn packed_channels_may_be_one_step_apart() {
        let mut driver = [0x7f, 0x71, 0x05, 0xff];
        super::forgive_steps(&mut driver, &[0x7f, 0x72, 0x07, 0x00], 1);
        assert_eq!(driver, [0x7f, 0x72, 0x05, 0x00]);
        let mut driver = [0xff, 0x01, 0x00, 0x01];
        super::forgive_steps(&mut driver, &[0x00, 0x02, 0x00, 0x02], 2);
        assert_eq!(driver, [0x00, 0x02, 0x00, 0x01]);
    }
}
