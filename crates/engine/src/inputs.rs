//! What a batch reads from its launch: builtins, and the sizes of what is bound.

use warpscope_kernel::{Builtin, Storage, VariableId};
use warpscope_lanes::Slot;
use warpscope_memory::Descriptor;

use crate::Mask;
use crate::batch::BatchState;
use crate::code::Operands;
use crate::execute::Executor;
use crate::thread::Thread;

impl<'a> Thread<'a> {
    #[inline(always)]
    pub fn descriptors(&self, variable: VariableId) -> &'a [Descriptor] {
        match self.kernel.function.variable(variable).storage {
            Storage::Resource(id) => self.launch.bindings.get(id.0 as usize).map_or(&[], |d| d),
            _ => &[],
        }
    }
}

/// The quotient and the remainder, without a division where one is not needed.
#[inline(always)]
fn divide(a: u64, b: u64) -> (u64, u64) {
    match b {
        _ if a < b => (0, a),
        _ if b.is_power_of_two() => (a >> b.trailing_zeros(), a & (b - 1)),
        _ => (a / b, a % b),
    }
}

impl BatchState {
    #[inline(always)]
    pub fn set_workgroup_ids(&mut self, thread: &Thread<'_>) {
        let (launch, stride) = (thread.launch, thread.kernel.geometry.stride as usize);
        for (axis, slot) in thread.code.slots.workgroup_ids.into_iter().enumerate() {
            let Some(slot) = slot else { continue };
            let (count, base) = (launch.groups[axis], launch.base_group[axis]);
            let period: u64 = launch.groups[..axis].iter().map(|&n| u64::from(n)).product();
            let (passed, mut phase) = divide(self.identity.first_group, period);
            let mut id = divide(passed, count.into()).1 as u32;
            if slot.is_uniform() {
                self.registers.fill(slot, id.wrapping_add(base).into());
                continue;
            }
            for lanes in self.registers.words_mut(slot).chunks_mut(stride) {
                lanes.fill(id.wrapping_add(base));
                phase += 1;
                if phase == period {
                    (phase, id) = (0, if id + 1 == count { 0 } else { id + 1 });
                }
            }
        }
    }
}

impl Executor<'_, '_> {
    #[inline(always)]
    pub fn builtin(&mut self, builtin: Builtin, slot: Slot) {
        let (geometry, launch) = (&self.thread.kernel.geometry, self.thread.launch);
        let (identity, registers) = (self.batch.identity, &mut self.batch.registers);
        self.batch.taints.clear(slot);
        match builtin {
            Builtin::WorkgroupCount(axis) => {
                registers.fill(slot, launch.groups[usize::from(axis)].into());
            }
            Builtin::DispatchIndex => registers.fill(slot, launch.index.into()),
            Builtin::LocalIndex => {
                let indices = (identity.first_lane..geometry.stride).cycle();
                registers.words_mut(slot).iter_mut().zip(indices).for_each(|(to, i)| *to = i);
            }
            Builtin::WorkgroupId(_) => unreachable!("it is copied from a register of its own"),
        }
    }

    pub fn buffer_bytes(&mut self, variable: VariableId, operands: &Operands, lanes: &Mask) {
        let descriptors = self.thread.descriptors(variable);
        self.query(operands, lanes, |element, _| match descriptors.get(element) {
            Some(Descriptor::Buffer(range)) => [range.len, 0, 0, 0],
            _ => [0; 4],
        });
    }

    pub fn image_size(&mut self, variable: VariableId, operands: &Operands, lanes: &Mask) {
        let descriptors = self.thread.descriptors(variable);
        self.query(operands, lanes, |element, level| {
            let levels =
                descriptors.get(element).and_then(Descriptor::image).map_or(&[][..], |v| &v.levels);
            let [x, y, z] = levels.get(level).map_or([0; 3], |level| level.size);
            [x, y, z, levels.len() as u32]
        });
    }

    /// `answer` is given the first and the last argument.
    fn query(
        &mut self,
        operands: &Operands,
        lanes: &Mask,
        answer: impl Fn(usize, usize) -> [u32; 4],
    ) {
        let taint = self.batch.taints.of_any(&operands.args, lanes);
        let (registers, mut left) = (&mut self.batch.registers, *lanes);
        while !left.is_empty() {
            let (alike, element) = registers.like_first(operands.args[0], &left);
            let (alike, level) =
                registers.like_first(operands.args[operands.args.len() - 1], &alike);
            for (slot, value) in
                operands.results.iter().zip(answer(element as usize, level as usize))
            {
                if let Some(slot) = *slot {
                    registers.fill_lanes(slot, &alike, value.into());
                    self.batch.taints.clear(slot);
                }
            }
            left &= !alike;
        }
        operands.results.iter().flatten().for_each(|&slot| self.taint(slot, taint.clone()));
    }
}
