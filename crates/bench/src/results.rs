//! The memory that a workload may write: restoring it, and comparing it with another run's.

use warpscope_commands::{Command, Dispatch, Workload};
use warpscope_job::Number;
use warpscope_memory::{BufferRange, Descriptor, Format, Numeric, Packing};
use warpscope_shader::spirv::decode;
use warpscope_shader::{Layout, Scalar};

use crate::Result;

const TOLERANCE: f64 = 1e-3;
/// For a shader that computes in 16-bit floats, where a sum's rounding depends on fused operations.
const HALF_TOLERANCE: f64 = 2e-2;
/// For 8-bit texels, which lavapipe also filters with 8-bit weights, and for floats under 16 bits.
const TEXEL_TOLERANCE: f64 = 4e-2;
/// One value in this many may differ by more.
const VALUES_PER_DIFFERENCE: usize = 500;

pub struct Results {
    outputs: Vec<Output>,
    /// Restored, but not compared.
    scratch: Vec<Output>,
    tolerance: f64,
    /// Some atomic's result is used, so the order of invocations may show in memory.
    pub depends_on_order: bool,
}

struct Output {
    range: BufferRange,
    initial: Vec<u8>,
    contents: Contents,
}

enum Contents {
    Elements(Layout),
    Texels(Format),
}

/// Of the values that either run changed.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Differences {
    pub differing: usize,
    pub changed: usize,
}

impl Differences {
    pub fn are_too_many(self) -> bool {
        self.differing > self.changed / VALUES_PER_DIFFERENCE
    }
}

impl Results {
    pub fn of(workload: &Workload) -> Result<Self> {
        let (outputs, scratch) = Default::default();
        let mut results = Self { outputs, scratch, tolerance: TOLERANCE, depends_on_order: false };
        for step in &workload.steps {
            match &step.command {
                Command::Dispatch(dispatch) => results.add(dispatch)?,
                Command::Barrier(_) => {}
                _ => return Err(format!("{} is no dispatch or barrier", step.origin.label).into()),
            }
        }
        Ok(results)
    }

    fn add(&mut self, dispatch: &Dispatch) -> Result<()> {
        let code = decode(&dispatch.shader.words)?;
        if code.iter().any(|it| it.op == spirv::Op::TypeFloat && it.operands.get(1) == Some(&16)) {
            self.tolerance = HALF_TOLERANCE;
        }
        let is_read = |id: &u32| code.iter().filter(|it| it.operands.contains(id)).nth(1).is_some();
        let mut counters = code.iter().filter(|it| it.op == spirv::Op::AtomicIAdd);
        self.depends_on_order |= counters.any(|it| it.operands.get(1).is_some_and(is_read));

        let resources = dispatch.shader.reflection.resources.iter().zip(&dispatch.bindings);
        for (resource, descriptors) in resources.filter(|(it, _)| it.used && !it.read_only) {
            for descriptor in descriptors {
                match (descriptor, resource.kind.layout()) {
                    (Descriptor::Buffer(range), Some(layout)) => {
                        self.watch(range, Contents::Elements(layout.clone()));
                    }
                    (Descriptor::Image(view), _) => {
                        self.watch(&view.levels[0].bytes, Contents::Texels(view.format));
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn watch(&mut self, range: &BufferRange, contents: Contents) {
        self.outputs.push(Output { range: range.clone(), initial: range.to_vec(), contents });
    }

    pub fn compare_only(&mut self, name: &str) {
        self.scratch.extend(self.outputs.extract_if(.., |output| output.range.name() != name));
    }

    pub fn restore(&self) {
        for Output { range, initial, .. } in self.outputs.iter().chain(&self.scratch) {
            range.allocation.write(range.offset as usize, initial);
        }
    }

    pub fn to_vec(&self) -> Vec<u8> {
        self.outputs.iter().map(|output| output.range.to_vec()).collect::<Vec<_>>().concat()
    }

    /// `reference` is from [`Self::to_vec`], after another run.
    pub fn compare(&self, mut reference: &[u8]) -> Differences {
        let mut all = Differences::default();
        for output in &self.outputs {
            let other;
            (other, reference) = reference.split_at(output.initial.len());
            let pairs = output.changed_values(&output.range.to_vec(), other);
            all.changed += pairs.len();
            all.differing += count_differing(&pairs, self.tolerance.max(output.tolerance()));
        }
        all
    }
}

impl Output {
    fn tolerance(&self) -> f64 {
        match self.contents {
            Contents::Texels(Format { packing: Packing::Plain { bits: 32.., .. }, .. })
            | Contents::Elements(_) => TOLERANCE,
            Contents::Texels(_) => TEXEL_TOLERANCE,
        }
    }

    /// The values in both, wherever either is not as it was at first.
    fn changed_values(&self, own: &[u8], other: &[u8]) -> Vec<[Number; 2]> {
        let changed = |at: usize, len: u32| {
            let [initial, own, other] =
                [&self.initial[..], own, other].map(|bytes| &bytes[at..][..len as usize]);
            (own != initial || other != initial).then_some([own, other])
        };
        let mut pairs = Vec::new();
        match &self.contents {
            Contents::Elements(layout) => {
                layout.for_each_scalar(own.len() as u64, &mut |at, scalar| {
                    let both = changed(at as usize, scalar.bytes());
                    pairs.extend(both.map(|both| both.map(|bytes| Number::read(scalar, bytes))));
                });
            }
            Contents::Texels(format) => {
                let is_integer = matches!(format.numeric, Numeric::Uint | Numeric::Sint);
                let scalar = if is_integer { Scalar::U32 } else { Scalar::F32 };
                let starts = (0..own.len()).step_by(format.bytes() as usize);
                for both in starts.filter_map(|at| changed(at, format.bytes())) {
                    let texels = both.map(|bytes| format.decode(bytes));
                    let channel = |n| texels.map(|it| Number::from_bits(scalar, u64::from(it[n])));
                    pairs.extend((0..format.channels() as usize).map(channel));
                }
            }
        }
        pairs
    }
}

/// Floats may be off by `tolerance` times the larger of their own magnitude and the mean one.
fn count_differing(pairs: &[[Number; 2]], tolerance: f64) -> usize {
    let magnitudes = pairs.iter().filter_map(|pair| match pair[1] {
        Number::Float(value) if value.is_finite() => Some(value.abs()),
        _ => None,
    });
    let mean = magnitudes.sum::<f64>() / pairs.len() as f64;
    let agree = |pair: &&[Number; 2]| match **pair {
        [Number::Float(a), Number::Float(b)] => {
            a == b || (a - b).abs() <= tolerance * b.abs().max(mean) || a.is_nan() && b.is_nan()
        }
        [a, b] => a == b,
    };
    pairs.len() - pairs.iter().filter(agree).count()
}
