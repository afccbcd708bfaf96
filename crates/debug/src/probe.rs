//! Finds the workgroups in which something may stop, at nearly the speed of a plain run.
//!
//! The kernel keeps only the marks of the breakpoints and of the variables that their conditions name.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustc_hash::FxHashSet;
use warpscope_engine::{AccessEvent, Batch, MarkEvent, Mask, Observer, Place, Program};
use warpscope_kernel::{Function, Mark, Point, SiteId};

use crate::effects::{Bytes, Write, nan_lanes};
use crate::expression::Node;
use crate::grid::Grid;
use crate::place::{Home, View};
use crate::replay::Replay;
use crate::state::State;
use crate::target::Target;
use crate::{Direction, Result};

/// Going forward, workgroups are probed in parts, each from a checkpoint. The first has this many
/// units, and each is this many times the last.
const GROWTH: u64 = 16;
/// The part with the stop runs twice, so none is more than this fraction of the dispatch.
const LEAST_PARTS: u64 = 5;

/// Each list of conditions stops an invocation for which all of them hold.
#[derive(Default)]
pub(crate) struct Wanted {
    pub at_start: Vec<Vec<Node>>,
    pub at_points: Vec<(Point, Vec<Node>)>,
    pub bytes: Vec<Bytes>,
    pub nan: bool,
}

impl Wanted {
    fn homes(&self) -> impl Iterator<Item = &Home> {
        self.at_points.iter().flat_map(|(_, conditions)| conditions).flat_map(Node::homes)
    }

    fn program(&self, replay: &Replay, target: &Target) -> Result<Arc<Program>> {
        if self.at_points.is_empty() && !self.nan {
            return replay.plain(target.index);
        }
        let variable = |home: &Home| if let Home::Private(id) = *home { Some(id) } else { None };
        let named: FxHashSet<_> = self.homes().filter_map(variable).collect();
        let keeps = |function: &Function, mark: &Mark| match mark {
            _ if function.assigned_by(mark).is_some_and(|it| named.contains(&it)) => true,
            Mark::Statement(point) => self.at_points.iter().any(|(own, _)| own == point),
            Mark::Access(marked) => {
                self.nan && marked.writes && marked.scalars.iter().any(|it| it.is_float())
            }
            _ => false,
        };
        target.compiled.with_marks(&keeps).map(Arc::new)
    }
}

/// The first or the last of these workgroups in which something may stop.
pub(crate) fn probe(
    replay: &mut Replay,
    target: &Target,
    wanted: &Wanted,
    groups: Range<u64>,
    direction: Direction,
) -> Result<Option<u64>> {
    let Wanted { at_start, at_points, bytes, nan } = wanted;
    if groups.is_empty() || at_start.is_empty() && at_points.is_empty() && bytes.is_empty() && !nan
    {
        return Ok(None);
    }
    let (index, grid) = (target.index, replay.grid(target.index)?);
    let (program, threads) = (wanted.program(replay, target)?, replay.threads(index)?);
    let (interrupt, is_forward) = (replay.interrupt.clone(), direction == Direction::Forward);
    for part in parts(&grid, groups.clone(), direction) {
        replay.lend(index, part.start)?;
        // A stop ends the search at once where no earlier one can still turn up.
        let enough = match (is_forward && !grid.is_entangled, threads) {
            (false, _) => 0,
            (true, 1) => part.end,
            (true, _) => grid.unit_of(part.start).end,
        };
        let new = |_| Probe::new(&program, grid, wanted, (groups.clone(), enough), &interrupt);
        let mut probes: Vec<_> = (0..threads).map(new).collect();
        let sample = Some(part.clone()).filter(|_| !grid.is_entangled);
        let ran = replay.run(index, &program, grid.groups, sample, &mut probes);
        replay.check_interrupt()?;
        let hits = probes.iter().flat_map(|probe| probe.hits.into_iter().flatten());
        match (if is_forward { hits.min() } else { hits.max() }, ran.stop) {
            (Some(group), _) => return Ok(Some(group)),
            (None, Some(stop)) => return Err(replay.explain(index, grid.groups, &stop)),
            (None, None) => replay.take_back(index, part.end),
        }
    }
    Ok(None)
}

fn parts(grid: &Grid, groups: Range<u64>, direction: Direction) -> Vec<Range<u64>> {
    let whole = if grid.is_entangled { 0..grid.count() } else { groups };
    let unit = u64::from(grid.geometry.groups_per_batch);
    let most = (grid.count() / unit / LEAST_PARTS).max(GROWTH);
    let mut units =
        if grid.is_entangled || direction == Direction::Back { u64::MAX } else { GROWTH };
    let (mut parts, mut start) = (Vec::new(), whole.start);
    while start < whole.end {
        let end = start.saturating_add(units.saturating_mul(unit)).min(whole.end);
        parts.push(start..end);
        (start, units) = (end, units.saturating_mul(GROWTH).min(most));
    }
    parts
}

struct Probe<'a> {
    function: &'a Function,
    grid: Grid,
    wanted: &'a Wanted,
    groups: Range<u64>,
    /// A stop before this workgroup ends the run.
    enough: u64,
    interrupt: &'a AtomicBool,
    /// By slot.
    states: Vec<State>,
    /// The first and the last workgroup that may stop.
    hits: Option<[u64; 2]>,
    /// No condition reads memory, so one that failed does so again until a variable changes.
    is_stable: bool,
    failed: Option<(SiteId, Batch, Mask)>,
}

impl<'a> Probe<'a> {
    fn new(
        program: &'a Program,
        grid: Grid,
        wanted: &'a Wanted,
        (groups, enough): (Range<u64>, u64),
        interrupt: &'a AtomicBool,
    ) -> Self {
        Self {
            function: &program.kernel().function,
            grid: Grid { geometry: program.kernel().geometry, ..grid },
            wanted,
            groups,
            enough,
            interrupt,
            states: Vec::new(),
            hits: None,
            is_stable: !wanted
                .homes()
                .any(|home| matches!(home, Home::Buffer(_) | Home::Image(..))),
            failed: None,
        }
    }

    fn note(&mut self, batch: &Batch, position: Option<u32>) {
        let group =
            position.map(|it| batch.first_group + u64::from(it / self.grid.geometry.stride));
        if let Some(group) = group.filter(|group| self.groups.contains(group)) {
            let [first, last] = self.hits.unwrap_or([group; 2]);
            self.hits = Some([first.min(group), last.max(group)]);
        }
    }

    fn note_lane(&mut self, batch: &Batch, lane: Option<usize>) {
        self.note(batch, lane.map(|lane| batch.first_lane + lane as u32));
    }

    fn holds(&self, conditions: &[Node], batch: &Batch, position: u32) -> bool {
        let (grid, state) = (&self.grid, &self.states[batch.slot as usize]);
        let view = View { grid, state, first_group: batch.first_group, position };
        conditions.iter().all(|condition| condition.holds(&view))
    }

    fn test(&mut self, point: Point, batch: &Batch, event: &MarkEvent<'_>) {
        let known = self
            .failed
            .filter(|&(site, own, _)| self.is_stable && (site, own) == (event.site, *batch));
        let known = known.map_or(Mask::NONE, |(.., lanes)| lanes);
        let stops = |&lane: &usize| {
            let mut here = self.wanted.at_points.iter().filter(|(own, _)| *own == point);
            here.any(|(_, conditions)| {
                self.holds(conditions, batch, batch.first_lane + lane as u32)
            })
        };
        self.note_lane(batch, (*event.lanes & !known).lanes().find(stops));
        self.failed = Some((event.site, *batch, known | *event.lanes));
    }
}

impl Observer for Probe<'_> {
    fn ignores(&self, site: SiteId, memory: Place<'_>) -> bool {
        let writes = self.function.site(site).access().is_some_and(|it| it.kind.may_write());
        let is_watched = |id| self.wanted.bytes.iter().any(|bytes| bytes.memory == Some(id));
        !(writes && matches!(memory, Place::Allocation(it) if is_watched(it.id())))
    }

    fn cancels(&self) -> bool {
        self.hits.is_some_and(|[first, _]| first < self.enough) || self.interrupt.load(Relaxed)
    }

    fn start(&mut self, batch: &Batch, count: u32) {
        let slot = batch.slot as usize;
        self.states.resize_with(self.states.len().max(slot + 1), State::default);
        self.states[slot].reset(self.grid.width());
        for conditions in &self.wanted.at_start {
            let starts = (0..count).map(|group| group * self.grid.geometry.stride);
            let mut positions = starts.flat_map(|start| self.grid.workgroup_of(start));
            let found = positions.find(|&position| self.holds(conditions, batch, position));
            self.note(batch, found);
        }
    }

    fn mark(&mut self, batch: &Batch, event: &MarkEvent<'_>) {
        match self.function.site(event.site).mark() {
            Some(&Mark::Statement(point)) => return self.test(point, batch, event),
            Some(Mark::Access(marked)) if self.wanted.nan => {
                self.note_lane(batch, nan_lanes(self.function, event, marked).first());
            }
            _ => {}
        }
        if !self.wanted.at_points.is_empty() {
            self.states[batch.slot as usize].assign(self.function, event, batch.first_lane, false);
            self.failed = None;
        }
    }

    fn access(&mut self, batch: &Batch, event: &AccessEvent<'_>) {
        if self.ignores(event.site, event.place) {
            return;
        }
        let Some(write) = Write::of(event) else { return };
        for bytes in &self.wanted.bytes {
            self.note_lane(batch, write.meeting(bytes).next().map(|(lane, _)| lane));
        }
    }
}
