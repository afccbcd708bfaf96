//! Local arrays that stayed in memory. Each word is stored for all lanes together, so an access
//! at a uniform index is a copy.

use warpscope_kernel::{AccessKind, Storage, Type, VariableId};
use warpscope_lanes::{Active, CHUNK, Slot, set_bits};

use super::Pointer;
use super::locate::LaneAddresses;
use crate::Mask;
use crate::batch::BatchState;
use crate::code::AccessPlan;
use crate::execute::Executor;
use crate::taint::Taint;

impl Executor<'_, '_> {
    #[inline(never)]
    pub(super) fn access_private(
        &mut self,
        plan: &AccessPlan,
        variable: VariableId,
        bytes: u32,
        pointer: Option<&Pointer>,
        active: &Active,
    ) {
        let start = self.thread.code.private_starts[variable.index()];
        // A variable with no room is reached only by a pointer of another storage class.
        let bytes = if start == u32::MAX { 0 } else { bytes };
        let (mut inside, mut addresses) = (None, LaneAddresses::new(active, true));
        let (stores, mut outside) = (plan.kind == AccessKind::Store, active.lanes);
        if self.locate(
            &mut addresses,
            pointer.map_or(&plan.address, |p| &p.address),
            bytes,
            &mut inside,
        ) {
            outside &= !addresses.active.lanes;
            for piece in &plan.pieces {
                let Some(slot) = piece.slot else { continue };
                let first = (start + (addresses.base + piece.offset) / 4) as usize;
                if self.thread.interests.undefined_values {
                    self.follow_private(plan, slot, first, &addresses);
                }
                self.move_private(stores, slot, first, &addresses);
            }
        }
        if let Some(watch) = &mut self.thread.watch
            && stores
            && !self.thread.kernel.facts.unpolled_writes[plan.site.index()]
        {
            watch.note_change();
        }
        if !outside.is_empty() {
            self.overrun_memory(plan, pointer, bytes, None, outside);
        }
    }

    fn move_private(&mut self, stores: bool, slot: Slot, first: usize, addresses: &LaneAddresses) {
        let (transfers, width) =
            (&self.thread.code.transfers, self.thread.code.slots.layout.lanes());
        let BatchState { registers, private, .. } = self.batch;
        let rows = &mut private[first * width..];
        if addresses.index.is_none() && slot.ty() == Type::Word {
            return match stores {
                true => {
                    transfers.blend(&mut rows[..width], registers.words(slot), addresses.active)
                }
                false => {
                    transfers.blend(registers.words_mut(slot), &rows[..width], addresses.active)
                }
            };
        }
        if let Some(&index) = addresses.index.filter(|&&index| index != slot && !slot.is_uniform())
            && slot.ty() == Type::Word
        {
            let ((values, indices), step) =
                (registers.split(slot, index), addresses.scale as usize / 4);
            let at = |lane: usize, index: u32| index as usize * step * width + lane;
            return match stores {
                true => {
                    each_lane(values, indices, addresses, |l, v, index| rows[at(l, index)] = *v)
                }
                false => {
                    each_lane(values, indices, addresses, |l, v, index| *v = rows[at(l, index)])
                }
            };
        }
        let is_double = slot.ty() == Type::Double;
        for lane in addresses.active.lanes.lanes() {
            let at =
                (addresses.index(registers, lane) * addresses.scale / 4) as usize * width + lane;
            if stores {
                let bits = registers.get(slot, lane);
                rows[at] = bits as u32;
                if is_double {
                    rows[at + width] = (bits >> 32) as u32;
                }
            } else {
                let high = if is_double { rows[at + width] } else { 0 };
                registers.set(slot, lane, u64::from(high) << 32 | u64::from(rows[at]));
            }
        }
    }

    fn follow_private(
        &mut self,
        plan: &AccessPlan,
        slot: Slot,
        first: usize,
        addresses: &LaneAddresses,
    ) {
        let BatchState { registers, taints, .. } = self.batch;
        let (lanes, stores) = (addresses.active.lanes, plan.kind == AccessKind::Store);
        let stored = if stores { taints.of(slot).within(lanes) } else { Taint::NONE };
        let (words, step) = (&mut taints.private[first..], addresses.scale as usize / 4);
        let Some(&index) = addresses.index else {
            if stores {
                return words[0].overwrite(&stored, lanes);
            }
            let found = words[0].within(lanes);
            return self.taint(slot, found.loaded_at(plan.site));
        };
        let reached = (0..=addresses.limit as usize).map(|index| words[index * step].lanes());
        let is_clean = addresses.limit < lanes.count()
            && (reached.fold(stored.lanes(), |all, lanes| all | lanes) & lanes).is_empty();
        if is_clean {
            return;
        }
        let (indices, mut found) = (registers.words(index), Taint::NONE);
        for lane in lanes.lanes() {
            let word = &mut words[indices[lane] as usize * step];
            match stores {
                true => word.copy_lane(lane, &stored, lane),
                false => found.copy_lane(lane, word, lane),
            }
        }
        self.taint(slot, found.loaded_at(plan.site));
    }

    pub fn forget(&mut self, variable: VariableId, lanes: &Mask) {
        let start = self.thread.code.private_starts[variable.index()] as usize;
        if let Storage::Private { bytes } = self.thread.kernel.function.variable(variable).storage
            && let Some(words) = self.batch.taints.private.get_mut(start..)
        {
            for word in words.iter_mut().take(bytes.div_ceil(4) as usize) {
                word.overwrite(&Taint::UNSET, *lanes);
            }
        }
    }
}

/// Gives each active lane's number, value and index.
#[inline(always)]
fn each_lane(
    values: &mut [u32],
    indices: &[u32],
    addresses: &LaneAddresses,
    mut visit: impl FnMut(usize, &mut u32, u32),
) {
    let chunks = values.as_chunks_mut::<CHUNK>().0.iter_mut().zip(indices.as_chunks::<CHUNK>().0);
    for (chunk, ((values, indices), bits)) in chunks.zip(addresses.active.lanes.0).enumerate() {
        let one = |lane: usize| {
            visit(chunk * CHUNK + lane, &mut values[lane % CHUNK], indices[lane % CHUNK]);
        };
        if bits == !0 { (0..CHUNK).for_each(one) } else { set_bits(bits).for_each(one) }
    }
}
