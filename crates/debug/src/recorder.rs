//! The observer that makes a recording.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use warpscope_commands::Dispatch;
use warpscope_engine::*;
use warpscope_kernel::{Barrier, CheckId, Function, Mark, MarkedAccess, Point, SiteId};

use crate::effects::{Effect, Write};
use crate::grid::Grid;
use crate::recording::{Recording, Step};
use crate::replay::Replay;
use crate::state::{Change, State, Status, word_at};
use crate::target::Target;
use crate::{Result, invalid};

/// The bytes of steps that are kept.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Window {
    /// Recording goes on for at least this much past the wanted step, so that the first is quick.
    pub least_ahead: usize,
    pub most: usize,
}

impl Default for Window {
    fn default() -> Self {
        Self { least_ahead: 16 << 20, most: 256 << 20 }
    }
}

/// Records the unit of a workgroup, and leaves the cursor at a step or else at the end.
pub(crate) fn record(
    replay: &mut Replay,
    target: &Target,
    group: u64,
    (wanted, window): (u64, Window),
) -> Result<Recording> {
    let grid = replay.grid(target.index)?;
    let groups = grid.unit_of(group);
    let part = Some(groups.clone()).filter(|_| !grid.is_entangled);
    replay.lend(target.index, part.as_ref().map_or(0, |part| part.start))?;
    let mut observers = [Recorder::new(replay, target, grid, groups.start, wanted, window)];
    let ran = replay.run(target.index, &target.compiled.marked, grid.groups, part, &mut observers);
    replay.check_interrupt()?;
    let [Recorder { state, steps, first, has_ended, is_full, .. }] = observers;
    let stop = ran.stop.filter(|_| !has_ended && !is_full);
    let halt = stop.map(|stop| replay.explain(target.index, grid.groups, &stop));
    if steps.is_empty() {
        let name = &target.compiled.shader.name;
        return halt.map_or_else(|| invalid(format!("`{name}` runs no statement")), Err);
    }
    let (cursor, is_complete) = (first + steps.len() as u64, has_ended || !is_full);
    let epoch = replay.epoch;
    let mut recording =
        Recording { grid, groups, state, epoch, steps, first, cursor, is_complete, halt };
    recording.move_to(wanted);
    Ok(recording)
}

struct Recorder<'a> {
    function: &'a Function,
    dispatch: &'a Dispatch,
    interrupt: &'a AtomicBool,
    first_group: u64,
    state: State,
    steps: VecDeque<Step>,
    first: u64,
    wanted: u64,
    window: Window,
    /// The bytes of the steps that are kept, of all before the wanted one, and of those since.
    kept: usize,
    before: usize,
    after: usize,
    is_full: bool,
    has_ended: bool,
    /// What the engine has told of an access. Its mark follows at once, and says whose it is.
    pending: Pending,
}

#[derive(Default)]
struct Pending {
    changes: Vec<Change>,
    writes: Vec<Write>,
    /// The offsets of the shared words that it writes.
    shared: Vec<u32>,
    outside: Option<Mask>,
}

impl<'a> Recorder<'a> {
    fn new(
        replay: &'a Replay,
        target: &'a Target,
        grid: Grid,
        first_group: u64,
        wanted: u64,
        window: Window,
    ) -> Self {
        let mut state = State::default();
        state.reset(grid.width());
        state.zero_shared_variables(target.function());
        Self {
            function: target.function(),
            dispatch: replay.dispatch(target.index),
            interrupt: &replay.interrupt,
            first_group,
            state,
            steps: VecDeque::new(),
            first: 0,
            wanted,
            window,
            kept: 0,
            before: 0,
            after: 0,
            is_full: false,
            has_ended: false,
            pending: Pending::default(),
        }
    }

    /// Other workgroups run too where they wait for each other. Only their stores are recorded.
    fn is_own(&self, batch: &Batch) -> bool {
        batch.first_group == self.first_group
    }

    fn begin(&mut self, step: Step) {
        let (number, ended) = (self.first + self.steps.len() as u64, self.steps.back());
        let bytes = ended.map_or(0, |step| step.bytes);
        self.kept += bytes;
        *if number <= self.wanted { &mut self.before } else { &mut self.after } += bytes;
        // Looking further ahead each time keeps a walk through a long unit from being quadratic.
        let Window { least_ahead, most } = self.window;
        self.is_full |= self.after > (3 * self.before).clamp(least_ahead, most / 4 * 3);
        while self.kept > most && self.first + 1 < self.wanted.min(number) {
            self.kept -= self.steps.pop_front().map_or(0, |step| step.bytes);
            self.first += 1;
        }
        self.steps.push_back(step);
    }

    /// What comes before the first step cannot be undone, and need not be.
    fn log(&mut self, changes: impl IntoIterator<Item = Change>) {
        let Some(step) = self.steps.back_mut() else { return };
        for change in changes {
            step.bytes += change.bytes();
            step.changes.push(change);
        }
    }

    /// The step that a batch is in.
    fn step_of(&mut self, batch: &Batch) -> Option<&mut Step> {
        let is_own = self.is_own(batch);
        self.steps.back_mut().filter(|step| is_own && step.first_lane == batch.first_lane)
    }

    fn suspect(&mut self, batch: &Batch, lanes: &Mask) {
        self.step_of(batch).into_iter().for_each(|step| step.suspect |= *lanes);
    }

    fn accessed(&mut self, batch: &Batch, event: &MarkEvent<'_>, marked: &MarkedAccess) {
        let Pending { changes, writes, shared, outside } = std::mem::take(&mut self.pending);
        if let Some(point) = marked.point {
            if self.step_of(batch).is_none_or(|step| step.point != point) {
                self.begin(Step::new(point, true, batch.first_lane, *event.lanes));
            }
            let effect = Effect::new(self.function, event, marked, writes, outside);
            let step = self.steps.back_mut().expect("a step has begun");
            step.bytes += effect.bytes();
            step.effects.push(effect);
        }
        let shared = self.state.copy_shared(event.shared, &shared);
        let private = self.state.assign(self.function, event, batch.first_lane, true);
        self.log(changes.into_iter().chain(shared).chain(private));
    }

    /// Lanes stop running, after the last statement that each ran.
    fn halt_lanes(&mut self, batch: &Batch, lanes: &Mask, status: fn(Point) -> Status) {
        let (mut left, mut each) = (*lanes, Vec::new());
        for step in self.steps.iter().rev().filter(|step| step.first_lane == batch.first_lane) {
            let status = Some(status(step.point));
            each.extend(step.positions(&(step.lanes & left)).map(|at| (at, status)));
            left &= !step.lanes;
            if left.is_empty() {
                break;
            }
        }
        // The last statement of any others has left the window.
        if let Some(last) = self.steps.back() {
            let positions = left.lanes().map(|lane| batch.first_lane + lane as u32);
            each.extend(positions.map(|at| (at, Some(status(last.point)))));
        }
        let change = self.state.set_status(each.into_iter());
        self.log(change);
    }

    /// Comes before a write.
    fn keep_old_words(&mut self, event: &AccessEvent<'_>) {
        let mut offsets = Vec::new();
        for address in event.lanes.lanes().map(|lane| event.address(lane)) {
            for extent in event.extents {
                offsets.extend(((address + extent.start) & !3..address + extent.end).step_by(4));
            }
        }
        let Place::Allocation(written) = event.place else {
            return self.pending.shared.extend(offsets);
        };
        if let Some(allocation) = self.dispatch.allocations().find(|it| it.id() == written.id()) {
            let words = offsets.into_iter().map(|at| (at, word_at(written, at))).collect();
            self.pending.changes.push(Change::Memory { allocation: Arc::clone(allocation), words });
        }
    }
}

impl Observer for Recorder<'_> {
    fn interests(&self) -> Interests {
        Interests { undefined_values: true, ..Interests::default() }
    }

    fn cancels(&self) -> bool {
        self.is_full || self.has_ended || self.interrupt.load(Relaxed)
    }

    fn end(&mut self, batch: &Batch) {
        self.has_ended |= self.is_own(batch);
    }

    fn mark(&mut self, batch: &Batch, event: &MarkEvent<'_>) {
        if !self.is_own(batch) {
            let changes = std::mem::take(&mut self.pending).changes;
            return self.log(changes);
        }
        match self.function.site(event.site).mark() {
            Some(&Mark::Statement(point)) => {
                self.begin(Step::new(point, false, batch.first_lane, *event.lanes));
            }
            Some(Mark::Access(marked)) => self.accessed(batch, event, marked),
            Some(Mark::End) => self.halt_lanes(batch, event.lanes, Status::Finished),
            _ => {
                let change = self.state.assign(self.function, event, batch.first_lane, true);
                self.log(change);
            }
        }
    }

    fn access(&mut self, _: &Batch, event: &AccessEvent<'_>) {
        if event.store.is_some() {
            self.keep_old_words(event);
        }
        self.pending.writes.extend(Write::of(event));
    }

    fn before_atomic(&mut self, event: &AccessEvent<'_>) {
        if self.function.site(event.site).access().is_some_and(|it| it.kind.may_write()) {
            self.keep_old_words(event);
        }
    }

    fn overrun(&mut self, batch: &Batch, overrun: &Overrun<'_>) {
        self.suspect(batch, &overrun.lanes);
        let access = self.function.site(overrun.site).access();
        // An access to a private variable may have no mark, and the next one's must not be blamed.
        if access.is_some_and(|access| access.class != warpscope_kernel::Class::Private) {
            *self.pending.outside.get_or_insert(Mask::NONE) |= overrun.lanes;
        }
    }

    fn barrier(&mut self, batch: &Batch, site: SiteId, lanes: &Mask) {
        let stops = self.function.site(site).barrier().is_some_and(Barrier::stops_workgroup);
        if stops && self.is_own(batch) {
            self.step_of(batch).into_iter().for_each(|step| step.waits = true);
            self.halt_lanes(batch, lanes, Status::AtBarrier);
        }
    }

    fn release(&mut self, batch: &Batch, arrivals: &[Arrival], complete: bool) {
        if !self.is_own(batch) {
            return;
        }
        for arrival in arrivals {
            let positions = arrival.lanes.lanes().map(|lane| arrival.first_lane + lane as u32);
            let change = self.state.set_status(positions.map(|position| (position, None)));
            self.log(change);
            let mut steps = self.steps.iter_mut().rev();
            let step = (!complete).then(|| steps.find(|it| it.first_lane == arrival.first_lane));
            step.flatten().into_iter().for_each(|step| step.suspect |= arrival.lanes);
        }
        self.steps.back_mut().into_iter().for_each(|step| step.releases = true);
    }

    fn undefined_use(&mut self, batch: &Batch, _: u32, _: ValueUse, _: Undefined, lanes: &Mask) {
        self.suspect(batch, lanes);
    }

    fn undefined_made(
        &mut self,
        batch: &Batch,
        _: Undefined,
        lanes: &Mask,
        _: &dyn Fn(usize) -> [u64; 3],
    ) {
        self.suspect(batch, lanes);
    }

    fn undefined_behaviour(&mut self, batch: &Batch, _: CheckId, lanes: &Mask, _: [u64; 3]) {
        self.suspect(batch, lanes);
    }
}
