//! In a checked kernel: finds the operations that leave their domain or the finite numbers, and
//! marks their results as undefined, so that they are reported if they come to matter.

use smallvec::SmallVec;
use warpscope_kernel::ops::Float;
use warpscope_kernel::{CheckId, Op};
use warpscope_lanes::{Active, CHUNK, Registers, Slot, set_bits, widest};

use crate::code::{DomainTest, FiniteTest};
use crate::execute::Executor;
use crate::taint::Taint;
use crate::{Mask, Undefined};

/// The widest subgroup in use, which a shader that does not ask for the size must expect.
const WIDEST_SUBGROUP: u32 = 64;

impl Executor<'_, '_> {
    #[inline(always)]
    pub fn compute_finite(&mut self, test: &FiniteTest, active: &Active) {
        if self.batch.taints.is_active() {
            self.batch.taints.compute(test.op, &test.pass, &self.batch.registers, &active.lanes);
        }
        if let Some(save) = &test.save {
            save.run(&mut self.batch.registers, active);
        }
        test.pass.run(&mut self.batch.registers, active);
        let (registers, result) = (&self.batch.registers, test.pass.result());
        if may_be_non_finite(registers, result, test.float, &active.lanes) {
            self.mark_non_finite(test, &active.lanes);
        } else if self.batch.taints.is_active() {
            self.batch.taints.forget_finite(test.op, result, registers);
        }
    }

    #[inline(never)]
    fn mark_non_finite(&mut self, test: &FiniteTest, active: &Mask) {
        let (registers, result) = (&self.batch.registers, test.pass.result());
        self.batch.taints.forget_finite(test.op, result, registers);
        let mut lanes = *active & !self.batch.taints.of(result).lanes();
        lanes = non_finite(registers, result, test.float, &lanes);
        let found = lanes;
        for (float, &slot) in test.op.float_operands().zip(&test.operands) {
            lanes &= !non_finite(registers, slot, float, &lanes);
        }
        if lanes != found {
            self.thread.note_harmless();
        }
        self.tell_made(test.origin, &test.operands, &lanes);
        self.taint(result, Taint::whole(lanes, test.origin));
    }

    /// The lanes that are outside the domain. If an operand is undefined, that is the first fault.
    #[inline(always)]
    fn outside(&self, test: &DomainTest, active: &Mask) -> Mask {
        let lanes = self.batch.registers.mask(test.is_outside) & *active;
        match lanes.is_empty() {
            true => lanes,
            false => lanes & !self.batch.taints.of_any(&test.operands, &lanes).lanes(),
        }
    }

    #[inline(always)]
    pub fn poison(&mut self, test: &DomainTest, result: Slot, active: &Mask) {
        let lanes = self.outside(test, active);
        if !lanes.is_empty() {
            let origin = Undefined::Outside(test.check);
            self.tell_made(origin, &test.operands, &lanes);
            // The domain explains an infinity or a NaN better than the operation that made it.
            let others = self.batch.taints.of(result).retold(|known, own| match known {
                Undefined::NotFinite { .. } => (known, own & !lanes),
                _ => (known, own),
            });
            let lanes = lanes & !others.lanes();
            self.batch.taints.clear(result);
            self.taint(result, others.or(&Taint::whole(lanes, origin)));
        }
    }

    #[inline(always)]
    pub fn trap(&mut self, test: &DomainTest, active: &Mask) {
        let lanes = self.outside(test, active);
        let (identity, registers) = (&self.batch.identity, &self.batch.registers);
        if let Some(first) = lanes.first() {
            let operands = bits_of(registers, &test.operands, first);
            self.thread.tell(|o| o.undefined_behaviour(identity, test.check, &lanes, operands));
        }
    }

    #[inline(never)]
    pub fn require_uniform(&mut self, check: CheckId, index: Slot, active: &Mask) {
        let (kernel, identity) = (self.thread.kernel, &self.batch.identity);
        let size = match kernel.function.sees_subgroups {
            true => kernel.geometry.subgroup_size,
            false => WIDEST_SUBGROUP,
        };
        let (mut leader, mut differing, mut operands) = (None, Mask::NONE, None);
        for lane in (*active & !self.batch.taints.of(index).lanes()).lanes() {
            let (group, local) = identity.invocation(&kernel.geometry, lane);
            let (subgroup, own) = ((group, local / size), self.batch.registers.get(index, lane));
            match leader {
                Some((known, first)) if known == subgroup && own != first => {
                    differing.insert(lane);
                    operands.get_or_insert([own, first, 0]);
                }
                Some((known, _)) if known == subgroup => {}
                _ => leader = Some((subgroup, own)),
            }
        }
        if let Some(operands) = operands {
            self.thread.tell(|o| o.undefined_behaviour(identity, check, &differing, operands));
        }
    }

    fn tell_made(&mut self, origin: Undefined, operands: &[Slot], lanes: &Mask) {
        let (identity, registers) = (&self.batch.identity, &self.batch.registers);
        if !lanes.is_empty() {
            let operands = |lane| bits_of(registers, operands, lane);
            self.thread.tell(|o| o.undefined_made(identity, origin, lanes, &operands));
        }
    }
}

fn bits_of(registers: &Registers, slots: &[Slot], lane: usize) -> [u64; 3] {
    std::array::from_fn(|at| slots.get(at).map_or(0, |&slot| registers.get(slot, lane)))
}

/// False only if all active lanes are finite. Inactive ones hold anything, and can make it true.
#[inline(always)]
fn may_be_non_finite(registers: &Registers, slot: Slot, float: Float, active: &Mask) -> bool {
    if slot.is_uniform() {
        return !float.is_finite(registers.get(slot, 0));
    }
    // One more than an exponent of all ones carries into the sign.
    let exponent = float.exponent();
    let unit = exponent & exponent.wrapping_neg();
    let carries = match float {
        Float::Double => {
            let mut all = [0; 8];
            for chunk in set_bits(active.chunks()) {
                let lanes = &registers.doubles(slot).as_chunks::<CHUNK>().0[chunk];
                for at in 0..CHUNK {
                    all[at % 8] |= (lanes[at] & exponent) + unit;
                }
            }
            all.into_iter().fold(0, |any, it| any | it)
        }
        Float::Single | Float::Half => {
            let mut all = [0; 16];
            for chunk in set_bits(active.chunks()) {
                let lanes = &registers.words(slot).as_chunks::<CHUNK>().0[chunk];
                for at in 0..CHUNK {
                    all[at % 16] |= (lanes[at] & exponent as u32) + unit as u32;
                }
            }
            all.into_iter().fold(0, |any, it| any | it).into()
        }
    };
    carries & (exponent + unit) != 0
}

/// Those of `lanes` that are infinite or NaN.
#[inline(never)]
fn non_finite(registers: &Registers, slot: Slot, float: Float, lanes: &Mask) -> Mask {
    if slot.is_uniform() {
        return if float.is_finite(registers.get(slot, 0)) { Mask::NONE } else { *lanes };
    }
    if float == Float::Double {
        return lanes.lanes().filter(|&lane| !float.is_finite(registers.get(slot, lane))).collect();
    }
    let (chunks, exponent) =
        (registers.words(slot).as_chunks::<CHUNK>().0, float.exponent() as u32);
    widest(
        #[inline(always)]
        || {
            let mut found = Mask::NONE;
            for chunk in set_bits(lanes.chunks()) {
                for (lane, word) in chunks[chunk].iter().enumerate() {
                    found.0[chunk] |= u32::from(word & exponent == exponent) << lane;
                }
            }
            found & *lanes
        },
    )
}

impl Taint {
    /// What is left of infinities and NaNs after a comparison, or a conversion to an integer.
    /// `operands` gives a lane's, and `is_self` says that a value is compared with itself.
    ///
    /// A comparison with an infinity is exact, and one with a NaN is taken for a guard if the NaN can
    /// also be stored as it is. Otherwise a NaN decides the result.
    pub fn after_decision(
        self,
        op: Op,
        is_self: bool,
        operands: impl Fn(usize) -> [u64; 3],
    ) -> Self {
        if !self.has_non_finite() || !op.is_comparison() && !op.takes_float_to_integer() {
            return self;
        }
        let floats: SmallVec<[_; 2]> = op.float_operands().collect();
        // `isnan` compares a value with itself, and `isinf` with an infinity.
        let is_decided_by_nan = |&lane: &usize| {
            let values = floats.iter().zip(operands(lane)).map(|(float, bits)| float.value(bits));
            !is_self && values.clone().any(f64::is_nan) && !values.clone().any(f64::is_infinite)
        };
        self.retold(|origin, lanes| match origin {
            Undefined::NotFinite { is_storable: true, .. } if op.is_comparison() => {
                (origin, Mask::NONE)
            }
            Undefined::NotFinite { value, .. } => {
                (Undefined::DecidedByNan(value), lanes.lanes().filter(is_decided_by_nan).collect())
            }
            _ => (origin, lanes),
        })
    }

    /// Infinities and NaNs are gone where a result is finite, as after `1 / x` or `min`.
    pub fn where_not_finite(&self, float: Float, registers: &Registers, slot: Slot) -> Self {
        self.retold(|origin, lanes| match origin {
            Undefined::NotFinite { .. } => (origin, non_finite(registers, slot, float, &lanes)),
            _ => (origin, lanes),
        })
    }

    #[inline]
    pub fn has_non_finite(&self) -> bool {
        !self.is_empty() && self.origins().any(|it| matches!(it.0, Undefined::NotFinite { .. }))
    }
}
