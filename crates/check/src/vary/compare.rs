//! Compares the results of two runs, allowing for the rounding of floats.

use std::collections::BTreeMap;
use std::ops::Range;

use warpscope_findings::Difference;
use warpscope_memory::{BufferRange, Descriptor, Format, Numeric, Packing};
use warpscope_shader::{Layout, Resource, Scalar};

use super::RerunPlan;

/// The bytes of each of a plan's outputs.
pub type OutputBytes = Vec<Vec<u8>>;

/// Rounding may change a float by this share of its size, or of the mean size in its field.
fn tolerance(scalar: Scalar) -> f64 {
    match scalar {
        Scalar::F16 => 2e-2,
        Scalar::BF16 => 1e-1,
        Scalar::F64 => 1e-9,
        _ => 1e-3,
    }
}

/// A member of a block, or an image: values of one meaning.
#[derive(Clone)]
pub struct OutputField {
    name: String,
    pub bytes: Range<u32>,
    layout: Layout,
    /// How far an integer may be off: one step in a normalised image.
    slack: f64,
    /// How many times the usual tolerance it has, and by how much any float may be off.
    leeway: (f64, f64),
}

fn array_of(scalar: Scalar) -> Layout {
    Layout::Array { element: Box::new(Layout::Scalar(scalar)), count: None, stride: scalar.bytes() }
}

fn channel(format: Format) -> Scalar {
    let Packing::Plain { bits, .. } = format.packing else { return Scalar::U8 };
    let scalar = match format.numeric {
        Numeric::Float => Scalar::float(bits.into()),
        numeric => Scalar::integer(bits.into(), matches!(numeric, Numeric::Sint | Numeric::Snorm)),
    };
    scalar.unwrap_or(Scalar::U8)
}

impl OutputField {
    pub fn all(resource: &Resource, descriptor: &Descriptor, range: &BufferRange) -> Vec<Self> {
        let whole = Self::untyped(range);
        match (resource.kind.layout(), descriptor) {
            (_, Descriptor::Image(view)) => {
                let slack = if view.format.is_integer() { 0.0 } else { 1.0 };
                vec![Self { layout: array_of(channel(view.format)), slack, ..whole }]
            }
            (Some(Layout::Struct(members)), _) => {
                let inside = members.iter().filter(|member| member.offset < range.len);
                let field = |member: &warpscope_shader::Member| Self {
                    name: if member.name.is_empty() { &whole.name } else { &member.name }.clone(),
                    bytes: range.offset + member.offset..whole.bytes.end,
                    layout: member.layout.clone(),
                    slack: 0.0,
                    leeway: whole.leeway,
                };
                inside.map(field).collect()
            }
            (Some(layout), _) => vec![Self { layout: layout.clone(), ..whole }],
            (None, _) => vec![whole],
        }
    }

    pub fn untyped(range: &BufferRange) -> Self {
        let bytes = range.offset..range.offset + range.len;
        Self {
            name: range.name().into(),
            bytes,
            layout: array_of(Scalar::U32),
            slack: 0.0,
            leeway: (1.0, 0.0),
        }
    }

    /// For runs on different devices, which round and filter each in their own way.
    #[must_use]
    pub fn with_leeway(self, factor: f64, floor: f64) -> Self {
        Self { slack: self.slack * factor, leeway: (factor, floor), ..self }
    }

    /// Visits each scalar within the output: its offset in the field, and its bits in both runs.
    fn visit(&self, start: u32, runs: [&[u8]; 2], mut see: impl FnMut(u64, Scalar, [u64; 2])) {
        self.layout.for_each_scalar(self.bytes.len() as u64, &mut |offset, scalar| {
            let at = (offset + u64::from(self.bytes.start)).checked_sub(start.into());
            let bits = |bytes: &[u8]| {
                let bytes = bytes.get(at? as usize..)?.get(..scalar.bytes() as usize)?;
                Some(bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
            };
            if let [Some(a), Some(b)] = runs.map(bits) {
                see(offset, scalar, [a, b]);
            }
        });
    }

    /// Whether both runs hold the same values, in whatever places.
    pub fn is_permuted(&self, start: u32, runs: [&[u8]; 2]) -> bool {
        let mut changed = [Vec::new(), Vec::new()];
        self.visit(start, runs, |_, _, bits| {
            let pairs = changed.iter_mut().zip(bits).filter(|_| bits[0] != bits[1]);
            pairs.for_each(|(values, bits)| values.push(bits));
        });
        changed.iter_mut().for_each(|values| values.sort_unstable());
        changed[0] == changed[1]
    }

    /// `runs` are the bytes of two runs, from `start` in the allocation.
    pub fn difference(&self, start: u32, runs: [&[u8]; 2]) -> Option<Difference> {
        let (mut total, mut floats) = (0.0, 0.0);
        self.visit(start, runs, |_, scalar, [bits, _]| {
            let size = if scalar.is_float() { scalar.to_f64(bits).abs() } else { 0.0 };
            // Leaves out zeros, and sentinels such as the largest float.
            if size > 0.0 && size < 1e30 {
                (total, floats) = (total + size, floats + 1.0);
            }
        });
        let typical = total / f64::max(floats, 1.0);
        let mut found: Option<Difference> = None;
        self.visit(start, runs, |offset, scalar, bits| {
            if bits[0] != bits[1] && !self.is_rounding(scalar, bits, typical) {
                let values = || bits.map(|bits| show(scalar, bits));
                let first =
                    || Difference { element: self.element(offset), values: values(), count: 0 };
                found.get_or_insert_with(first).count += 1;
            }
        });
        found
    }

    fn is_rounding(&self, scalar: Scalar, bits: [u64; 2], typical: f64) -> bool {
        let [a, b] = bits.map(|bits| scalar.to_f64(bits));
        if scalar.is_float() {
            let (factor, floor) = self.leeway;
            let allowed = floor + factor * tolerance(scalar) * a.abs().max(b.abs()).max(typical);
            return (a.is_nan() && b.is_nan()) || ((a - b).is_finite() && (a - b).abs() <= allowed);
        }
        // Floats travel in integers for atomics, and in buffers that only copies write.
        let is_plausible = |bits| (1e-12..1e12).contains(&Scalar::F32.to_f64(bits).abs());
        (self.slack > 0.0 && (a - b).abs() <= self.slack)
            || (scalar.bytes() == 4
                && bits.into_iter().all(is_plausible)
                && self.is_rounding(Scalar::F32, bits, 0.0))
    }

    fn element(&self, offset: u64) -> String {
        match self.layout {
            Layout::Array { stride, .. } => {
                format!("{}[{}]", self.name, offset / u64::from(stride.max(1)))
            }
            _ => self.name.clone(),
        }
    }
}

fn show(scalar: Scalar, bits: u64) -> String {
    match scalar {
        Scalar::F16 | Scalar::BF16 | Scalar::F32 => format!("{:?}", scalar.to_f64(bits) as f32),
        Scalar::U64 => bits.to_string(),
        Scalar::I64 => bits.cast_signed().to_string(),
        _ => scalar.to_f64(bits).to_string(),
    }
}

/// By the output's position and the field's offset.
pub type Differences = BTreeMap<(usize, u32), Difference>;

impl RerunPlan {
    pub fn differences(&self, first: &OutputBytes, second: &OutputBytes) -> Differences {
        let mut found = Differences::new();
        for (position, (output, (a, b))) in
            self.outputs.iter().zip(first.iter().zip(second)).enumerate()
        {
            if a == b {
                continue;
            }
            let (id, untyped) = (output.allocation.id(), OutputField::untyped(output));
            let before_end = self.fields.range((id, 0)..(id, untyped.bytes.end)).map(|(_, f)| f);
            let mut fields: Vec<_> = before_end.filter(|f| f.bytes.end > output.offset).collect();
            if fields.is_empty() {
                fields.push(&untyped);
            }
            found.extend(fields.into_iter().filter_map(|field| {
                Some(((position, field.bytes.start), field.difference(output.offset, [a, b])?))
            }));
        }
        found
    }
}
