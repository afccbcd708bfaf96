//! A fast path for the commonest access: whole words of one buffer or shared variable, all in
//! bounds and defined. It either does what the general path would, or declines with no effect.

use warpscope_kernel::AccessKind;
use warpscope_lanes::{Active, Indices, Window};
use warpscope_memory::Descriptor;

use super::Element;
use super::locate::{LaneAddresses, Region};
use crate::code::{AccessPlan, FastAccess, Home};
use crate::execute::Executor;

impl Executor<'_, '_> {
    /// Returns whether it made the access.
    #[inline(always)]
    pub(super) fn access_fast(
        &mut self,
        plan: &AccessPlan,
        fast: &FastAccess,
        active: &Active,
    ) -> bool {
        let (code, launch) = (self.thread.code, self.thread.launch);
        let region = match fast.home {
            Home::Shared { variable, start, len }
                if !self.shared.record.may_be_undefined(variable) =>
            {
                Region { allocation: self.shared.bytes, start, len, shared: Some(variable) }
            }
            Home::Buffer { resource } => {
                let descriptor = launch.bindings.get(resource).and_then(|bound| bound.first());
                let Some(Descriptor::Buffer(range)) = descriptor else { return false };
                if launch.written_record(&range.allocation, range.bytes()).is_some() {
                    return false;
                }
                Region::of(range)
            }
            _ => return false,
        };
        let registers = &mut self.batch.registers;
        let mut base = plan.address.offset;
        for term in &plan.address.uniform {
            base = term.advance(base, registers.word(term.slot, 0));
        }
        let Some(room) =
            u64::from(region.len).checked_sub(base.saturating_add(plan.address.span.into()))
        else {
            return false;
        };
        let mut addresses = LaneAddresses::new(active, true);
        addresses.base = region.start + base as u32;
        let (stores, is_observed) =
            (plan.kind == AccessKind::Store, self.thread.observer.is_some());

        if let Some(index) = &fast.index {
            let summary = &self.batch.summaries[index.summary];
            (addresses.index, addresses.scale, addresses.limit) =
                (Some(&index.slot), index.stride, index.limit(room as u32));
            let indices = || registers.words(index.slot);
            if summary.largest > addresses.limit
                && !code.index_loops.exceeds(indices(), addresses.limit, active).is_empty()
            {
                return false;
            }
            let window =
                Window::new(region.allocation, addresses.base, addresses.scale, addresses.limit, 4);
            if !stores {
                let (values, lanes) = registers.split(index.value, index.slot);
                code.transfers.load(values, &window, Indices { lanes, summary }, active);
            } else if !is_observed {
                let values = registers.words(index.value);
                code.transfers.store(
                    values,
                    &window,
                    Indices { lanes: indices(), summary },
                    active,
                );
            } else {
                addresses.summary = *summary;
            }
        } else {
            let window =
                Window::new(region.allocation, addresses.base, 4, plan.address.span / 4 - 1, 4);
            for (word, piece) in (0..).zip(&plan.pieces) {
                if let Some(&result) = piece.slot.as_ref() {
                    registers.fill(result, window.cell(word).get());
                }
            }
        }

        if is_observed {
            let element = Element { pieces: &plan.pieces, extents: &plan.extents };
            self.observe_fast(plan, element, &region, &addresses);
        }
        true
    }

    /// A load has happened by now. A store has not.
    #[inline(never)]
    fn observe_fast(
        &mut self,
        plan: &AccessPlan,
        element: Element<'_>,
        region: &Region<'_>,
        addresses: &LaneAddresses,
    ) {
        if plan.kind == AccessKind::Store {
            return self.store(plan, element, region, addresses);
        }
        let (identity, registers) = (&self.batch.identity, &self.batch.registers);
        self.thread
            .tell(|o| o.access(identity, &addresses.event(plan, element, region, registers)));
    }
}
