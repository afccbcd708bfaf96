//! Follows undefined values through a batch's registers, by lane and by bit.
//!
//! It costs nothing until the first undefined value appears in a workgroup.

use warpscope_kernel::ops::PartlyDefined;
use warpscope_kernel::{Op, SiteId};
use warpscope_lanes::{Loop, Registers, Slot};

use crate::code::{Code, Move};
use crate::execute::Executor;
use crate::taint::Taint;
use crate::{Mask, ValueUse};

static DEFINED: Taint = Taint::NONE;

/// The taints of a batch's registers and of its private memory.
#[derive(Clone, Default)]
pub(crate) struct Taints {
    /// By slot. Empty while every value is defined.
    registers: Vec<Taint>,
    /// By word of private memory. Empty while [`UNSET`](warpscope_native::UNSET) tells all there is.
    pub private: Vec<Taint>,
}

impl Taints {
    pub fn reset(&mut self) {
        self.registers.clear();
        self.private.clear();
    }

    #[inline(always)]
    pub fn is_active(&self) -> bool {
        !self.registers.is_empty()
    }

    fn activate(&mut self, code: &Code) {
        if !self.is_active() {
            self.registers.resize_with(code.slots.layout.count(), || Taint::NONE);
            code.slots.undefined.iter().for_each(|slot| self.registers[slot.id()] = Taint::UNSET);
        }
    }

    #[inline(always)]
    pub fn of(&self, slot: Slot) -> &Taint {
        self.registers.get(slot.id()).unwrap_or(&DEFINED)
    }

    /// What is undefined in any of the registers, in some lanes.
    #[inline]
    pub fn of_any(&self, slots: &[Slot], lanes: &Mask) -> Taint {
        slots.iter().fold(Taint::NONE, |any, &slot| any.or(&self.of(slot).within(*lanes).widened()))
    }

    #[inline(always)]
    pub fn clear(&mut self, slot: Slot) {
        if let Some(taint) = self.registers.get_mut(slot.id()) {
            taint.clear();
        }
    }

    /// Marks some lanes of a register as defined, which for a uniform one are all.
    pub fn define(&mut self, slot: Slot, lanes: Mask) {
        if let Some(taint) = self.registers.get_mut(slot.id()) {
            taint.overwrite(&DEFINED, if slot.is_uniform() { Mask::ALL } else { lanes });
        }
    }

    /// Marks more lanes of a register.
    #[inline]
    pub fn add(&mut self, code: &Code, slot: Slot, taint: Taint) {
        if !taint.is_empty() {
            self.activate(code);
            let taint = if slot.is_uniform() { taint.broadcast() } else { taint };
            self.registers[slot.id()] = taint.or(self.of(slot));
        }
    }

    /// Comes before the operation, which may overwrite its operands.
    #[inline]
    pub fn compute(&mut self, op: Op, pass: &Loop, values: &Registers, active: &Mask) {
        let lanes = |position: usize| self.registers[pass.operand(position).id()].lanes();
        if ((lanes(0) | lanes(1) | lanes(2)) & *active).is_empty() {
            return self.clear(pass.result());
        }
        let result = pass.result();
        let lanes = if result.is_uniform() { Mask::range(0..1) } else { *active };
        let operands = |lane| [0, 1, 2].map(|position| values.get(pass.operand(position), lane));
        let is_self = op.is_comparison() && pass.operand(0) == pass.operand(1);
        let taint = self.result(op, pass, values, lanes).after_decision(op, is_self, operands);
        self.registers[result.id()] = if result.is_uniform() { taint.broadcast() } else { taint };
    }

    /// Comes after the operation.
    #[inline]
    pub fn forget_finite(&mut self, op: Op, result: Slot, values: &Registers) {
        if self.of(result).has_non_finite()
            && let Some(float) = op.float_result()
        {
            self.registers[result.id()] = self.of(result).where_not_finite(float, values, result);
        }
    }

    #[inline(never)]
    fn result(&self, op: Op, pass: &Loop, values: &Registers, lanes: Mask) -> Taint {
        let slots = [0, 1, 2].map(|position| pass.operand(position));
        let slots = &slots[..op.signature().operands().count()];
        let taint = |position: usize| self.of(slots[position]);
        let holds = |position: usize| values.mask(slots[position]);
        // Where one condition is defined and settles the result alone, the other does not matter.
        let unless = |settles: [Mask; 2]| {
            let open = |other: usize| lanes & !(settles[other] & !taint(other).lanes());
            taint(0).within(open(1)).or(&taint(1).within(open(0)))
        };
        match op {
            _ if op.is_select() => {
                let mut chosen = taint(1).within(lanes);
                chosen.overwrite(taint(2), lanes & !holds(0));
                taint(0).within(lanes).or(&chosen)
            }
            Op::BoolAnd => unless([!holds(0), !holds(1)]),
            Op::BoolOr => unless([holds(0), holds(1)]),
            _ if op.can_define_bits() || slots.iter().any(|&slot| self.of(slot).is_partial()) => {
                self.of_any(slots, &lanes).with_bits(pass.result().ty(), |lane| {
                    let operand = |&slot: &Slot| PartlyDefined {
                        bits: values.get(slot, lane),
                        undefined: self.of(slot).bits(lane) & slot.ty().mask(),
                    };
                    op.undefined_bits(
                        [0, 1, 2].map(|at| slots.get(at).map(operand).unwrap_or_default()),
                    )
                })
            }
            _ => self.of_any(slots, &lanes),
        }
    }

    pub fn copy(&mut self, copy: &Move, recalls: Option<SiteId>, lanes: &Mask) {
        let (from, to) = (self.of(copy.copy.operand(0)), copy.copy.result());
        if from.is_empty() && self.of(to).is_empty() {
            return;
        }
        let from = recalls.map_or_else(|| from.clone(), |site| from.clone().loaded_at(site));
        match copy.masked {
            true => self.registers[to.id()].overwrite(&from, *lanes),
            false => self.registers[to.id()] = from,
        }
    }
}

impl Executor<'_, '_> {
    pub fn start_tracking(&mut self) {
        if self.thread.interests.undefined_values {
            self.batch.taints.activate(self.thread.code);
        }
    }

    /// Marks lanes of a result, if an observer asks for undefined values.
    #[inline]
    pub fn taint(&mut self, slot: Slot, taint: Taint) {
        if self.thread.interests.undefined_values {
            self.batch.taints.add(self.thread.code, slot, taint);
        }
    }

    /// Reports the lanes in which any of the registers has an undefined bit.
    pub fn require_defined(&mut self, slots: &[Slot], word: u32, how: ValueUse, lanes: &Mask) {
        self.report_use(&self.batch.taints.of_any(slots, lanes), word, how);
    }

    #[inline]
    pub fn report_use(&mut self, taint: &Taint, word: u32, how: ValueUse) {
        if !taint.is_empty() {
            let identity = &self.batch.identity;
            for (origin, lanes) in taint.origins() {
                self.thread.tell(|o| o.undefined_use(identity, word, how, origin, &lanes));
            }
        }
    }
}
