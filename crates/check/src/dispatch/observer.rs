//! One thread's observer, which hands each event to the parts that want it.

use warpscope_engine::{
    AccessEvent, Arrival, Batch, Interests, Mask, Observer, Overrun, Place, Undefined, ValueUse,
};
use warpscope_kernel::{CheckId, Kernel, SiteId};
use warpscope_memory::AllocationId;
use warpscope_queue::Printer;

use super::atomic_order::Meetings;
use super::faults::{Faults, first_of};
use super::footprint::FootprintRecorder;
use super::numeric::{Cause, Operands};
use super::race::{FilteredDetector, Speculation, WholeStore};
use super::undo::UndoWriter;

#[repr(align(128))]
pub struct ThreadObserver<'a> {
    pub kernel: &'a Kernel,
    pub races: FilteredDetector<'a>,
    pub speculation: &'a Speculation,
    /// Other threads may run workgroups too.
    pub is_parallel: bool,
    /// For repeating the run, and for trials.
    pub undo: [Option<UndoWriter<'a>>; 2],
    pub meetings: Option<Meetings>,
    pub faults: Faults,
    /// Sorted.
    pub footprint_of: &'a [AllocationId],
    pub records_all_sites: bool,
    /// Their bytes are known without events.
    pub whole_stores: &'a [WholeStore],
    pub footprint: FootprintRecorder,
    pub printer: Option<Printer<'a>>,
}

impl ThreadObserver<'_> {
    #[inline(always)]
    fn before_write(&mut self, event: &AccessEvent<'_>) {
        for undo in self.undo.iter_mut().flatten().filter(|undo| undo.logs(event.site)) {
            undo.save(event);
        }
    }

    fn records(&self, site: SiteId, allocation: AllocationId) -> bool {
        self.is_in_footprint(site, allocation) && self.whole_stores.iter().all(|it| it.site != site)
    }

    pub fn is_in_footprint(&self, site: SiteId, allocation: AllocationId) -> bool {
        (self.records_all_sites || !self.kernel.facts.is_data_independent[site.index()])
            && self.footprint_of.binary_search(&allocation).is_ok()
    }

    #[inline(never)]
    fn add_to_footprint(&mut self, allocation: AllocationId, event: &AccessEvent<'_>) {
        if self.records(event.site, allocation)
            && let Some(access) = self.kernel.function.site(event.site).access()
        {
            warpscope_engine::widest(
                #[inline(always)]
                || self.footprint.add(allocation, access.kind, event),
            );
        }
    }
}

impl Observer for ThreadObserver<'_> {
    fn interests(&self) -> Interests {
        Interests { undefined_values: true, ..Interests::default() }
    }

    fn ignores(&self, site: SiteId, memory: Place<'_>) -> bool {
        let needs_footprint = match memory {
            Place::Allocation(allocation) => self.records(site, allocation.id()),
            Place::Shared => false,
        };
        let needs_undo = self.undo.iter().flatten().any(|undo| undo.logs(site));
        let may_meet = self.meetings.as_ref().is_some_and(|it| it.needs(site));
        !needs_footprint && !needs_undo && !may_meet && self.races.ignores(site, memory)
    }

    fn ignores_barriers(&self) -> bool {
        self.meetings.as_ref().is_none_or(|it| it.has_met) && self.races.ignores_barriers()
    }

    fn cancels(&self) -> bool {
        self.speculation.has_failed()
            || self.is_parallel && self.races.detector.tally.has_crossed_workgroups
    }

    fn before_atomic(&mut self, event: &AccessEvent<'_>) {
        self.before_write(event);
    }

    fn start(&mut self, batch: &Batch, _count: u32) {
        self.races.start(batch);
        self.meetings.iter_mut().for_each(|it| it.restart(batch));
    }

    fn end(&mut self, batch: &Batch) {
        self.races.end(batch);
    }

    #[inline]
    fn access(&mut self, batch: &Batch, event: &AccessEvent<'_>) {
        if event.store.is_some() {
            self.before_write(event);
        }
        self.races.access(batch, event);
        self.meetings.iter_mut().for_each(|it| it.access(batch, event.site));
        if let Place::Allocation(allocation) = event.place
            && !self.footprint_of.is_empty()
        {
            self.add_to_footprint(allocation.id(), event);
        }
    }

    fn overrun(&mut self, batch: &Batch, overrun: &Overrun<'_>) {
        self.faults.overrun(batch, &self.kernel.geometry, overrun);
    }

    #[inline]
    fn barrier(&mut self, batch: &Batch, site: SiteId, lanes: &Mask) {
        self.races.barrier(batch, site, lanes);
    }

    #[inline]
    fn release(&mut self, batch: &Batch, arrivals: &[Arrival], complete: bool) {
        if !complete {
            self.faults.split(batch, &self.kernel.geometry, arrivals);
        }
        self.races.workgroup_barrier(batch, arrivals);
        self.meetings.iter_mut().for_each(|it| it.restart(batch));
    }

    fn undefined_use(
        &mut self,
        batch: &Batch,
        word: u32,
        how: ValueUse,
        from: Undefined,
        lanes: &Mask,
    ) {
        self.faults.undefined_use(batch, &self.kernel.geometry, (word, how), from, lanes);
    }

    fn undefined_made(
        &mut self,
        batch: &Batch,
        origin: Undefined,
        lanes: &Mask,
        operands: &dyn Fn(usize) -> Operands,
    ) {
        if let Some(cause) = Cause::of(origin) {
            self.faults.numeric.note_made((batch, &self.kernel.geometry), cause, lanes, operands);
        }
    }

    fn undefined_behaviour(
        &mut self,
        batch: &Batch,
        check: CheckId,
        lanes: &Mask,
        operands: Operands,
    ) {
        let by = first_of(batch, &self.kernel.geometry, lanes);
        self.faults.numeric.executed.add(check, lanes.count().into(), by, || operands);
    }

    fn print(&mut self, batch: &Batch, site: SiteId, lane: usize, arguments: &[u64]) {
        if let Some(printer) = &mut self.printer {
            printer.print(batch, site, lane, arguments);
        }
    }
}
