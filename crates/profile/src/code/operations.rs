//! The machine instructions behind each operation, and what the device takes for them.

use std::ops::AddAssign;

use warpscope_device::{Multiprocessor, Timing};
use warpscope_kernel::ops::Cost;
use warpscope_kernel::{
    Access, AccessKind, Action, Class, Instruction, Kernel, Kind, Op, Shape, SiteId, SubgroupOp,
};

use super::Delay;

/// A special-function result takes this many times as long as an arithmetic one.
const SPECIAL_LATENCY: f64 = 4.0;

/// Machine instructions, by the pipe that runs them.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Mix {
    float: f64,
    integer: f64,
    special: f64,
    double: f64,
    /// Memory accesses, branches and barriers, which only take an issue slot here.
    other: f64,
    /// Those of `float` that multiply integers, which only `integer_lanes` can do.
    products: f64,
}

const fn mix(float: u8, integer: u8, special: u8, double: u8) -> Mix {
    let (float, integer) = (float as f64, integer as f64);
    Mix {
        float,
        integer,
        special: special as f64,
        double: double as f64,
        other: 0.0,
        products: 0.0,
    }
}

impl Mix {
    /// An offset in shared memory, and an address of 64 bits.
    pub const OFFSET: Self = mix(1, 0, 0, 0);
    pub const ADDRESS: Self = Self { products: 1.0, ..mix(2, 0, 0, 0) };

    pub const FLOAT: Self = mix(1, 0, 0, 0);
    pub const SPECIAL: Self = mix(0, 0, 1, 0);
    pub const INTEGER: Self = mix(0, 1, 0, 0);

    pub fn other(other: f64) -> Self {
        Self { other, ..Self::default() }
    }

    pub fn count(&self) -> f64 {
        self.float + self.integer + self.special + self.double + self.other
    }

    pub fn times(self, factor: f64) -> Self {
        let [float, integer, special, double, other] =
            [self.float, self.integer, self.special, self.double, self.other].map(|n| n * factor);
        Self { float, integer, special, double, other, products: self.products * factor }
    }
}

impl AddAssign for Mix {
    fn add_assign(&mut self, more: Self) {
        self.float += more.float;
        self.integer += more.integer;
        self.special += more.special;
        self.double += more.double;
        self.other += more.other;
        self.products += more.products;
    }
}

/// An operation's machine instructions. `divisor` is the second operand, where that is a constant,
/// by which a compiler divides with a shift or a multiplication.
fn expand(op: Op, divisor: Option<u64>) -> Mix {
    use Op::*;
    match (op, divisor) {
        (UDiv | URem | UDiv64 | URem64, Some(divisor)) if divisor.is_power_of_two() => {
            mix(0, 1, 0, 0)
        }
        (SDiv | SRem | SMod, Some(divisor)) if divisor.is_power_of_two() => mix(1, 2, 0, 0),
        (UDiv | SDiv, Some(_)) => Mix { products: 2.0, ..mix(2, 1, 0, 0) },
        (URem | SRem, Some(_)) => Mix { products: 3.0, ..mix(3, 1, 0, 0) },
        // The sign that `SMod` asks for keeps it a real division.
        (SMod, Some(_)) => mix(7, 7, 2, 0),
        (Mul | MulAdd, factor) if !factor.is_some_and(u64::is_power_of_two) => {
            Mix { products: 1.0, ..mix(1, 0, 0, 0) }
        }
        (FDiv, Some(_)) => expand(FMul, None),
        _ => {
            let Cost { float, integer, special, double } = op.cost();
            mix(float, integer, special, double)
        }
    }
}

/// Whether a compiler would rather compute it in vain than branch around it.
pub(super) fn is_cheap(op: Op) -> bool {
    expand(op, None).count() <= 2.0
}

pub(super) struct Rates<'a> {
    pub kernel: &'a Kernel,
    pub timing: &'a Timing,
    /// The device's subgroups may be wider or narrower than those that were asked for.
    lanes: f64,
    pub partitions: f64,
}

impl<'a> Rates<'a> {
    pub fn new(kernel: &'a Kernel, unit: &Multiprocessor, timing: &'a Timing) -> Self {
        let lanes = kernel.geometry.subgroup_size.into();
        Self { kernel, timing, lanes, partitions: unit.partitions.into() }
    }

    /// A multiprocessor's cycles for one subgroup: those of the busiest pipe.
    pub fn cycles(&self, mix: &Mix) -> f64 {
        let timing = self.timing;
        let pipes = [
            mix.count() / timing.issue_lanes,
            mix.float / timing.float_lanes,
            mix.integer / timing.integer_lanes,
            mix.products / timing.integer_lanes,
            mix.special / timing.special_lanes,
            mix.double / timing.double_lanes,
        ];
        pipes.into_iter().fold(0.0, f64::max) * self.lanes
    }

    /// The machine instructions, and the time until their result is there.
    pub fn instruction(&self, instruction: &Instruction) -> (Mix, Delay) {
        let function = &self.kernel.function;
        match instruction.kind {
            Kind::Op(op) => {
                let divisor =
                    instruction.args.get(1).and_then(|&value| function.values.bits(value));
                self.arithmetic(expand(op, divisor))
            }
            Kind::Builtin(_) | Kind::BufferBytes(_) | Kind::ImageSize(_) => {
                self.arithmetic(Mix::other(1.0))
            }
            Kind::Forget(_) | Kind::Recall(_) | Kind::Keep | Kind::Decide => Default::default(),
            Kind::Poison(_) | Kind::Trap(_) | Kind::RequireUniform(_) => Default::default(),
            Kind::Site(id) => match &function.site(id).action {
                Action::Access(access) => self.access(id, access),
                Action::Barrier(_) => (Mix::other(1.0), Delay::default()),
                Action::Subgroup(op) => self.subgroup(*op),
                Action::Print { .. } | Action::Mark(_) => Default::default(),
            },
        }
    }

    fn arithmetic(&self, mix: Mix) -> (Mix, Delay) {
        let steps = mix.count() + mix.special * (SPECIAL_LATENCY - 1.0);
        (mix, Delay::cycles(steps * self.timing.arithmetic_latency_cycles))
    }

    fn access(&self, id: SiteId, access: &Access) -> (Mix, Delay) {
        let awaited = match access.kind {
            AccessKind::Load => true,
            AccessKind::Store => false,
            AccessKind::Atomic(_) => self.kernel.facts.result_used.get(id.index()) == Some(&true),
        };
        let delay = match access.class {
            // Small arrays live in registers, and uniforms are operands.
            Class::Private | Class::Uniform => return Default::default(),
            _ if !awaited => Delay::default(),
            Class::Shared => Delay::cycles(self.timing.shared_latency_cycles),
            Class::Image | Class::Texture => {
                Delay { cycles: self.timing.texture_latency_cycles, trips: 1.0 }
            }
            _ => Delay { cycles: 0.0, trips: 1.0 },
        };
        let bytes = match &access.shape {
            Shape::Memory(memory) => memory.parts.iter().map(|part| part.bytes).sum(),
            Shape::Texel | Shape::Sample(_) => 16_u32,
        };
        (Mix::other(bytes.div_ceil(16).into()), delay)
    }

    fn subgroup(&self, op: SubgroupOp) -> (Mix, Delay) {
        let (shuffles, mut mix) = match op {
            SubgroupOp::Elect | SubgroupOp::Ballot => return self.arithmetic(mix(0, 1, 0, 0)),
            SubgroupOp::First | SubgroupOp::Shuffle => (1.0, Mix::default()),
            SubgroupOp::Combine { op, cluster, .. } => {
                let steps = f64::from(cluster).clamp(1.0, self.lanes).log2();
                (steps, expand(op, None).times(steps))
            }
        };
        let mut delay = self.arithmetic(mix).1;
        delay += Delay::cycles(shuffles * self.timing.shared_latency_cycles);
        // A shuffle goes through shared memory's crossbar, at half the rate of a special function.
        mix += Mix { special: shuffles * 0.5, other: shuffles * 0.5, ..Mix::default() };
        (mix, delay)
    }
}
