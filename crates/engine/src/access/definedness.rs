//! Undefined values on their way to and from shared memory, buffers and images.

use warpscope_kernel::{AccessKind, Atomic, Class, Op};
use warpscope_lanes::Window;
use warpscope_memory::Allocation;

use super::Element;
use super::locate::{LaneAddresses, Region};
use crate::code::{AccessPlan, Piece};
use crate::execute::Executor;
use crate::shared::Elements;
use crate::taint::Taint;
use crate::{CHUNK, Mask, Undefined, ValueUse};

/// What records which bytes are defined.
#[derive(Clone, Copy)]
enum Definedness<'a> {
    Shared,
    /// Its bytes are not zero where the allocation's are defined.
    Written(&'a Allocation),
}

/// Whether the access is to a vector in a buffer, to a component that an index chooses, or to a
/// number narrower than a word.
#[cold]
fn is_packed(plan: &AccessPlan, piece: &Piece) -> bool {
    let is_vector = plan.pieces.len() > 1 && plan.pieces.iter().all(|it| it.bytes == piece.bytes);
    let is_component = matches!(&plan.terms[..], [_, .., last] if matches!(last.bound, Some(2..=4)) && last.stride == piece.bytes);
    plan.class == Class::Buffer && (is_vector || is_component || piece.bytes < 4)
}

/// Whether an unwritten byte only rounds written data up to a multiple of 16 bytes. Vectorised code
/// computes on such padding as a matter of course, and on the fourth component of a padded `vec3`.
#[cold]
fn is_padding(written: &Allocation, byte: u32) -> bool {
    const BLOCK: usize = 16;
    let (start, mut marks) = (byte as usize / BLOCK * BLOCK, [0; BLOCK]);
    written.read(start, &mut marks[..BLOCK.min(written.len() - start)]);
    let data = marks.iter().take_while(|&&mark| mark != 0).count();
    data > 0 && marks[data..].iter().all(|&mark| mark == 0)
}

impl Executor<'_, '_> {
    #[inline(always)]
    pub(super) fn follow_definedness(
        &mut self,
        plan: &AccessPlan,
        element: Element<'_>,
        region: &Region<'_>,
        addresses: &LaneAddresses,
    ) {
        let record = match region.shared {
            Some(variable) => {
                let stores_undefined = plan.kind == AccessKind::Store
                    && self.batch.taints.is_active()
                    && plan.data().iter().any(|&slot| {
                        !(self.batch.taints.of(slot).lanes() & addresses.active.lanes).is_empty()
                    });
                let needs_lanes = stores_undefined
                    || self.shared.record.may_be_undefined(variable)
                        && !self.follow_shared_fast(plan, element, addresses);
                needs_lanes.then_some(Definedness::Shared)
            }
            None => {
                let bytes = region.start..region.start + region.len;
                let record = self.thread.launch.written_record(region.allocation, bytes);
                let needs_lanes =
                    |&record: &_| !self.follow_written_fast(plan, element, record, addresses);
                record.filter(needs_lanes).map(Definedness::Written)
            }
        };
        if let Some(record) = record {
            element
                .pieces
                .iter()
                .for_each(|piece| self.follow_piece(plan, piece, record, addresses));
        }
    }

    /// The fast path for an access that moves only defined values. Returns whether it applied.
    /// An array with padding is never all written, so every access to it comes here.
    #[inline(never)]
    fn follow_shared_fast(
        &mut self,
        plan: &AccessPlan,
        element: Element<'_>,
        addresses: &LaneAddresses,
    ) -> bool {
        let (record, [extent]) = (&mut *self.shared.record, element.extents) else { return false };
        let (base, bytes) = (addresses.base + extent.start, extent.end - extent.start);
        // If all lanes have one address, the first stands for them.
        let (lanes, index) = match addresses.index {
            Some(&index) => (&addresses.active.lanes, self.batch.registers.words(index)),
            None => (&Mask::range(0..1), &[0; CHUNK][..]),
        };
        let elements = Elements { lanes, base, scale: addresses.scale, index };
        match plan.kind {
            AccessKind::Store => {
                record.define(elements, bytes);
                true
            }
            _ => record.are_defined(elements, bytes),
        }
    }

    /// The same for a buffer or an image: a store, or a load of bytes that are all written.
    #[inline(never)]
    fn follow_written_fast(
        &self,
        plan: &AccessPlan,
        element: Element<'_>,
        written: &Allocation,
        addresses: &LaneAddresses,
    ) -> bool {
        let (lanes, indices) = match addresses.index {
            Some(&index) => (addresses.active.lanes, self.batch.registers.words(index)),
            None => (Mask::range(0..1), &[0][..]),
        };
        let LaneAddresses { base, scale, limit, .. } = *addresses;
        element.pieces.iter().all(|piece| {
            let marks = Window::new(written, base + piece.offset, scale, limit, piece.bytes);
            let mut cells = lanes.lanes().map(|lane| marks.cell(indices[lane]));
            if plan.kind == AccessKind::Store {
                cells.for_each(|cell| cell.set(u64::MAX));
                return true;
            }
            let all = u64::MAX >> (64 - 8 * piece.bytes);
            plan.kind == AccessKind::Load && cells.all(|cell| cell.get() == all)
        })
    }

    #[inline(never)]
    fn follow_piece(
        &mut self,
        plan: &AccessPlan,
        piece: &Piece,
        record: Definedness<'_>,
        addresses: &LaneAddresses,
    ) {
        let (registers, shared) = (&self.batch.registers, &mut *self.shared.record);
        let address = |lane| addresses.address(registers, lane) + piece.offset;
        let cell = |written, lane| Window::new(written, address(lane), 0, 0, piece.bytes).cell(0);
        // `atomicAnd` and `atomicOr` set the bits that their operand settles, and keep the others.
        // That is how a word of shared memory is filled a field at a time.
        let keeps_where = match (plan.kind, record) {
            (AccessKind::Atomic(Atomic::Update(op)), Definedness::Shared) => match op {
                Op::And | Op::And64 => Some(!0),
                Op::Or | Op::Or64 => Some(0),
                _ => None,
            },
            _ => None,
        };
        let mut found = Taint::NONE;
        for lane in addresses.active.lanes.lanes().take_while(|_| plan.kind.reads()) {
            let undefined = match record {
                Definedness::Shared => shared.load(address(lane), piece.bytes),
                Definedness::Written(written) => {
                    let bytes = cell(written, lane).get().to_le_bytes();
                    let unwritten =
                        u64::from_le_bytes(bytes.map(|it| if it == 0 { !0 } else { 0 }));
                    let bits = unwritten & u64::MAX >> (64 - 8 * piece.bytes);
                    let is_padding =
                        || is_packed(plan, piece) && is_padding(written, address(lane));
                    (bits != 0 && !is_padding()).then_some((bits, Undefined::Unnamed))
                }
            };
            let Some((bits, origin)) = undefined else { continue };
            let is_whole = piece.bytes >= 4 && bits.count_ones() == 8 * piece.bytes;
            found.insert(lane, if is_whole { !0 } else { bits }, origin);
            if let Some(neutral) = keeps_where {
                let kept = bits & !(registers.get(plan.data()[0], lane) ^ neutral);
                shared.store(address(lane), piece.bytes, (kept != 0).then_some((kept, origin)));
            }
        }
        let stored = piece.slot.filter(|_| plan.kind == AccessKind::Store);
        let stored = stored.map(|slot| self.batch.taints.of(slot)).filter(|it| !it.is_empty());
        let overwrites = plan.kind.may_write() && keeps_where.is_none();
        for lane in addresses.active.lanes.lanes().take_while(|_| overwrites) {
            match record {
                Definedness::Shared => {
                    let undefined =
                        stored.and_then(|it| Some((it.bits(lane), it.origin_of(lane)?)));
                    shared.store(address(lane), piece.bytes, undefined);
                }
                // Storing an undefined value here is a finding already.
                Definedness::Written(written) => cell(written, lane).set(u64::MAX),
            }
        }
        let found = found.loaded_at(plan.site);
        match (plan.kind, piece.slot) {
            (AccessKind::Atomic(Atomic::Update(_) | Atomic::CompareExchange), _)
                if keeps_where.is_none() =>
            {
                self.report_use(&found, plan.operands.word, ValueUse::Atomic);
            }
            (_, Some(result)) => self.taint(result, found),
            _ => {}
        }
    }
}
