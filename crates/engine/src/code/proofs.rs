//! Proves how some values go from lane to lane, so that machine code need not test it.
//!
//! A proof covers inactive lanes too. Only block 0 and the segment at hand are sure to have
//! written those, so only their values have proofs.

use rustc_hash::FxHashMap;
use warpscope_kernel::{Builtin, Instruction, Kernel, Kind, Op, Value};
use warpscope_native::Progression;

use super::Slots;

const WIDEST_BAND: u32 = 16;

#[derive(Clone, Copy)]
struct Proof {
    progression: Progression,
    /// Within each band of adjacent lanes it counts up by one, from a multiple of the band's width.
    is_aligned: bool,
}

impl Proof {
    fn new(band: u32, step: u32, is_aligned: bool) -> Self {
        Self { progression: Progression { band, step }, is_aligned }
    }
}

pub(super) struct Proofs<'k> {
    kernel: &'k Kernel,
    slots: &'k Slots,
    known: FxHashMap<Value, Proof>,
    /// Those of block 0.
    lasting: Option<&'k Self>,
}

impl<'k> Proofs<'k> {
    pub fn of_prologue(kernel: &'k Kernel, slots: &'k Slots) -> Self {
        let proofs = Self { kernel, slots, known: FxHashMap::default(), lasting: None };
        proofs.with(&kernel.function.blocks[0].instructions)
    }

    pub fn and_segment(&self, instructions: &[Instruction]) -> Proofs<'_> {
        Proofs { known: FxHashMap::default(), lasting: Some(self), ..*self }.with(instructions)
    }

    pub fn progression(&self, value: Value) -> Option<Progression> {
        self.proof(value).map(|proof| proof.progression)
    }

    fn with(mut self, instructions: &[Instruction]) -> Self {
        for instruction in instructions {
            if let Some(proof) = self.derive(instruction) {
                self.known.insert(instruction.results[0], proof);
            }
        }
        self
    }

    fn proof(&self, value: Value) -> Option<Proof> {
        if self.slots.find(value)?.is_uniform() {
            return Some(Proof::new(WIDEST_BAND, 0, false));
        }
        self.known.get(&value).or_else(|| self.lasting?.known.get(&value)).copied()
    }

    fn derive(&self, instruction: &Instruction) -> Option<Proof> {
        let op = match instruction.kind {
            Kind::Builtin(Builtin::LocalIndex) => {
                let band = power_of_two_in(self.kernel.geometry.stride);
                return Some(Proof::new(band.min(WIDEST_BAND), 1, true));
            }
            Kind::Op(op) => op,
            Kind::Poison(_) => return self.proof(instruction.args[0]),
            _ => return None,
        };
        let args = instruction.args.iter().map(|&arg| self.proof(arg));
        let args: Vec<_> = args.collect::<Option<_>>()?;
        let band = args.iter().map(|arg| arg.progression.band).min()?;
        let step = |position: usize| args[position].progression.step;
        let constant = || Some(self.kernel.function.values.bits(instruction.args[1])? as u32);
        let product = || match (step(0), step(1)) {
            (0, 0) => Some(0),
            (step, _) => Some(step.wrapping_mul(constant()?)),
        };
        // Dividing by a multiple of the band gives all its lanes one quotient.
        let divided = |divisor: u32, is_remainder: bool| {
            let band = band.min(power_of_two_in(divisor));
            let proof = Proof::new(band, is_remainder.into(), is_remainder);
            (args[0].is_aligned && divisor != 0).then_some(proof)
        };
        let step = match op {
            Op::Add => step(0).wrapping_add(step(1)),
            Op::Sub => step(0).wrapping_sub(step(1)),
            Op::Mul => product()?,
            Op::MulAdd => product()?.wrapping_add(step(2)),
            Op::Shl => step(0).wrapping_shl(constant()?),
            Op::And => {
                let divisor = constant()?.wrapping_add(1);
                return divided(divisor, true).filter(|_| divisor.is_power_of_two());
            }
            Op::UShr => return divided(1u32.wrapping_shl(constant()?), false),
            Op::UDiv | Op::URem => return divided(constant()?, op == Op::URem),
            _ => return None,
        };
        Some(Proof::new(band, step, false))
    }
}

/// The largest that divides it.
fn power_of_two_in(number: u32) -> u32 {
    number & number.wrapping_neg()
}
