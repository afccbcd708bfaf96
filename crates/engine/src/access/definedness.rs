//! Undefined values on their way to and from shared memory, buffers and images.

use warpscope_kernel::{AccessKind, Atomic, Op};
use warpscope_lanes::Window;
use warpscope_memory::Allocation;

use super::Element;
use super::locate::{Region, Spot};
use crate::code::{AccessPlan, Piece};
use crate::execute::Executor;
use crate::shared::Elements;
use crate::taint::Taint;
use crate::{Undefined, Use};

/// What records which bytes are defined.
#[derive(Clone, Copy)]
enum Record<'a> {
    Shared,
    /// Its bytes are not zero where the allocation's are defined.
    Written(&'a Allocation),
}

impl Executor<'_, '_> {
    #[inline(always)]
    pub(super) fn follow_definedness(
        &mut self,
        plan: &AccessPlan,
        element: Element<'_>,
        region: &Region<'_>,
        spot: &Spot,
    ) {
        let record = match region.shared {
            Some(variable) => {
                let stores_undefined = plan.kind == AccessKind::Store
                    && self.batch.taints.is_active()
                    && plan.data().iter().any(|&slot| {
                        !(self.batch.taints.of(slot).lanes() & spot.active.lanes).is_empty()
                    });
                let needs_lanes = stores_undefined
                    || self.shared.record.is_doubtful(variable)
                        && !self.follow_shared_quickly(plan, element, spot);
                needs_lanes.then_some(Record::Shared)
            }
            None => (self.thread.launch.written.iter())
                .find(|(id, _)| *id == region.allocation.id())
                .map(|(_, written)| Record::Written(written)),
        };
        if let Some(record) = record {
            element.pieces.iter().for_each(|piece| self.follow_piece(plan, piece, record, spot));
        }
    }

    /// For a load that finds, or a store that brings, only defined values. Returns whether it did.
    /// A tile with padding is never all written, so this is how its accesses go.
    #[inline(never)]
    fn follow_shared_quickly(
        &mut self,
        plan: &AccessPlan,
        element: Element<'_>,
        spot: &Spot,
    ) -> bool {
        let (record, [extent]) = (&mut *self.shared.record, element.extents) else { return false };
        let (base, bytes) = (spot.base + extent.start, extent.end - extent.start);
        let Some(&index) =
            spot.index.filter(|_| (base | spot.scale | bytes).trailing_zeros() >= record.shift)
        else {
            return false;
        };
        let index = self.batch.registers.words(index);
        let elements = Elements { lanes: &spot.active.lanes, base, scale: spot.scale, index };
        match plan.kind {
            AccessKind::Store => {
                record.define(elements, bytes);
                true
            }
            _ => record.are_defined(elements, bytes),
        }
    }

    #[inline(never)]
    fn follow_piece(&mut self, plan: &AccessPlan, piece: &Piece, record: Record<'_>, spot: &Spot) {
        let (registers, shared) = (&self.batch.registers, &mut *self.shared.record);
        let address = |lane| spot.address(registers, lane) + piece.offset;
        let cell = |written, lane| Window::new(written, address(lane), 0, 0, piece.bytes).cell(0);
        // `atomicAnd` and `atomicOr` set the bits that their operand settles, and keep the others.
        // That is how a word of shared memory is filled a field at a time.
        let keeps_where = match (plan.kind, record) {
            (AccessKind::Atomic(Atomic::Update(op)), Record::Shared) => match op {
                Op::And | Op::And64 => Some(!0),
                Op::Or | Op::Or64 => Some(0),
                _ => None,
            },
            _ => None,
        };
        let mut found = Taint::NONE;
        for lane in spot.active.lanes.lanes().take_while(|_| plan.kind.reads()) {
            let undefined = match record {
                Record::Shared => shared.load(address(lane), piece.bytes),
                Record::Written(written) => {
                    let bytes = cell(written, lane).get().to_le_bytes();
                    let unwritten =
                        u64::from_le_bytes(bytes.map(|it| if it == 0 { !0 } else { 0 }));
                    let bits = unwritten & u64::MAX >> (64 - 8 * piece.bytes);
                    (bits != 0).then_some((bits, Undefined::Unnamed))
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
        for lane in spot.active.lanes.lanes().take_while(|_| overwrites) {
            match record {
                Record::Shared => {
                    let undefined =
                        stored.and_then(|it| Some((it.bits(lane), it.origin_of(lane)?)));
                    shared.store(address(lane), piece.bytes, undefined);
                }
                // Storing an undefined value here is a finding already.
                Record::Written(written) => cell(written, lane).set(u64::MAX),
            }
        }
        let found = found.loaded_at(plan.site);
        match (plan.kind, piece.slot) {
            (AccessKind::Atomic(Atomic::Update(_) | Atomic::CompareExchange), _)
                if keeps_where.is_none() =>
            {
                self.report_use(&found, plan.operands.word, Use::Atomic);
            }
            (_, Some(result)) => self.taint(result, found),
            _ => {}
        }
    }
}
