//! Local arrays that stayed in memory. Each word is stored for all lanes together, so an access
//! at a uniform index is a copy.
//!
//! To find reads of unset elements at little cost, those hold [`UNSET`]. A batch starts to keep a
//! taint for each word only when that no longer tells all: when it loads that value, or stores that
//! value or an undefined one. Machine code leaves such lanes to the interpreter.

use warpscope_kernel::{AccessKind, Storage, Type, VariableId};
use warpscope_lanes::{Active, CHUNK, Slot, set_bits, widest};
use warpscope_native::UNSET;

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
                match self.thread.interests.undefined_values {
                    true => self.move_followed(plan, slot, first, &addresses),
                    false => self.move_private(stores, slot, first, &addresses),
                }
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

    fn move_followed(
        &mut self,
        plan: &AccessPlan,
        slot: Slot,
        first: usize,
        addresses: &LaneAddresses,
    ) {
        let (lanes, stores) = (addresses.active.lanes, plan.kind == AccessKind::Store);
        let stores_more = || {
            !(self.batch.taints.of(slot).lanes() & lanes).is_empty()
                || !self.lanes_unset(slot, &lanes).is_empty()
        };
        if self.batch.taints.private.is_empty()
            && (slot.ty() != Type::Word || stores && stores_more())
        {
            self.start_private_taints();
        }
        if !self.batch.taints.private.is_empty() {
            self.follow_private(plan, slot, first, addresses);
            return self.move_private(stores, slot, first, addresses);
        }
        self.move_private(stores, slot, first, addresses);
        let unset = if stores { Mask::NONE } else { self.lanes_unset(slot, &lanes) };
        if !unset.is_empty() {
            self.start_private_taints();
            self.batch.registers.fill_lanes(slot, &unset, 0);
            self.taint(slot, Taint::UNSET.within(unset).loaded_at(plan.site));
        }
    }

    /// Those of `lanes` in which a `Word` is [`UNSET`].
    fn lanes_unset(&self, slot: Slot, lanes: &Mask) -> Mask {
        let words = self.batch.registers.words(slot);
        match slot.is_uniform() {
            true if words[0] == UNSET => *lanes,
            true => Mask::NONE,
            false => unset_in(words) & *lanes,
        }
    }

    /// From here on the taints say what is unset, and that reads as zero.
    #[cold]
    fn start_private_taints(&mut self) {
        let BatchState { registers, taints, .. } = self.batch;
        let rows = self.thread.code.private;
        for row in registers.split_rows(rows).1.chunks_mut(rows.lanes() as usize) {
            taints.private.push(Taint::UNSET.within(unset_in(row)));
            row.iter_mut().for_each(|word| *word = if *word == UNSET { 0 } else { *word });
        }
    }

    fn move_private(&mut self, stores: bool, slot: Slot, first: usize, addresses: &LaneAddresses) {
        let (transfers, private) = (&self.thread.code.transfers, self.thread.code.private);
        let (registers, width) = (&mut self.batch.registers, private.lanes() as usize);
        let step = addresses.scale as usize / 4;
        let at = |lane: usize, index: u32| (first + index as usize * step) * width + lane;
        if slot.ty() == Type::Word
            && addresses.index.is_none_or(|&it| it != slot && !slot.is_uniform())
        {
            let (file, rows) = registers.split_rows(private);
            let words = |slot: Slot| {
                slot.start(0)..slot.start(0) + if slot.is_uniform() { CHUNK } else { width }
            };
            let Some(&index) = addresses.index else {
                let (values, row) = (&mut file[words(slot)], &mut rows[at(0, 0)..][..width]);
                return match stores {
                    true => transfers.blend(row, values, addresses.active),
                    false => transfers.blend(values, row, addresses.active),
                };
            };
            let [values, indices] =
                file.get_disjoint_mut([words(slot), words(index)]).expect("the slots differ");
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
            let (at, bits) =
                (at(lane, addresses.index(registers, lane)), registers.get(slot, lane));
            let rows = registers.split_rows(private).1;
            if stores {
                rows[at] = bits as u32;
                if is_double {
                    rows[at + width] = (bits >> 32) as u32;
                }
            } else {
                let high = if is_double { rows[at + width] } else { 0 };
                let bits = u64::from(high) << 32 | u64::from(rows[at]);
                registers.set(slot, lane, bits);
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
        let (code, BatchState { registers, taints, .. }) = (self.thread.code, &mut *self.batch);
        let (start, width) =
            (code.private_starts[variable.index()] as usize, code.private.lanes() as usize);
        let Storage::Private { bytes } = self.thread.kernel.function.variable(variable).storage
        else {
            return;
        };
        let (count, active) = (bytes.div_ceil(4) as usize, Active::from(*lanes));
        for word in taints.private.iter_mut().skip(start).take(count) {
            word.overwrite(&Taint::UNSET, *lanes);
        }
        if self.thread.interests.undefined_values {
            let unset = [if taints.private.is_empty() { UNSET } else { 0 }; CHUNK];
            let rows = registers.split_rows(code.private).1.chunks_mut(width);
            rows.skip(start).take(count).for_each(|row| code.transfers.blend(row, &unset, &active));
        }
    }
}

fn unset_in(words: &[u32]) -> Mask {
    widest(
        #[inline(always)]
        || {
            let mut found = Mask::NONE;
            if words.iter().fold(false, |any, &word| any | (word == UNSET)) {
                for (bits, chunk) in found.0.iter_mut().zip(words.as_chunks::<CHUNK>().0) {
                    *bits = (0..CHUNK)
                        .fold(0, |bits, lane| bits | u32::from(chunk[lane] == UNSET) << lane);
                }
            }
            found
        },
    )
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
