//! Multiprocessors that take workgroups and share their units among them.
//!
//! A workgroup that never waited would live for its latency, and keep each unit busy for a part
//! of that. Summed over the resident workgroups, those parts are a unit's load. All workgroups of
//! a multiprocessor are slowed by one factor: the norm of 1 and the loads. So few workgroups are
//! bound by latency, many by the busiest unit, and the change between the two is smooth. A
//! small share of what the norm hides is added back, since units also get in each other's way.
//! More is where few workgroups with barriers are resident: all that one holds waits at once.

use std::ops::Range;

use warpscope_device::Timing;

use super::Launch;
use super::picture::{Picture, WorkgroupSpan};
use super::pieces::{Piece, Pieces};
use super::tournament::TournamentTree;
use crate::cost::{LOCAL_UNITS, UNITS};

/// All multiprocessors are told of a change in the device's load once it slows them by this.
const NOTICEABLE_CHANGE: f64 = 1.04;
/// Keeps loads finite where a model has no latencies at all.
const SHORTEST_LIFE: f32 = 1e-12;

struct Resident {
    /// On its multiprocessor's `progress` clock.
    finish: f64,
    load: [f32; UNITS],
    /// The part of the multiprocessor that it takes.
    share: f64,
    /// The square of that if it has phases, so that the sum over a full multiprocessor is a share.
    phased: f64,
    occupancy: f32,
    span: WorkgroupSpan,
}

#[derive(Default)]
struct Processor {
    /// The next to finish is last.
    residents: Vec<Resident>,
    /// A clock that runs at `1 / slowdown` of real time. It was read at `updated`.
    progress: f64,
    updated: f64,
    slowdown: f64,
    load: [f64; LOCAL_UNITS],
    taken: f64,
    phased: f64,
    /// When its last piece was launched, and how many workgroups that had.
    last_launch: (f64, f64),
}

pub(super) struct Machine {
    processors: Vec<Processor>,
    finishes: TournamentTree,
    /// When each multiprocessor can take a workgroup of the dispatch that is being launched.
    openings: TournamentTree,
    /// The share of a multiprocessor that such a workgroup takes; infinite between dispatches.
    wanted: f64,
    now: f64,
    device_load: [f64; UNITS - LOCAL_UNITS],
    /// The `pressure` that all multiprocessors have been told of.
    announced: f64,
    overlap: i32,
    interference: f64,
    phase_loss: f64,
    noticeable_pressure: f64,
    /// Between launches on one empty multiprocessor.
    launch_interval: f64,
    /// For each dispatch, how many of its pieces are resident, and when the last one ended.
    running: Vec<u64>,
    ends: Vec<f64>,
    picture: Option<Picture>,
}

impl Machine {
    pub fn new(count: usize, timing: &Timing, with_picture: bool) -> Self {
        let idle = || Processor { slowdown: 1.0, ..Processor::default() };
        let overlap = timing.overlap as i32;
        Self {
            processors: std::iter::repeat_with(idle).take(count).collect(),
            finishes: TournamentTree::new(count),
            openings: TournamentTree::new(count),
            wanted: f64::INFINITY,
            now: 0.0,
            device_load: Default::default(),
            announced: 1.0,
            overlap,
            interference: timing.interference,
            phase_loss: timing.phase_loss,
            noticeable_pressure: NOTICEABLE_CHANGE.powi(overlap),
            launch_interval: timing.launch_ns * 1e-9 * count as f64,
            running: Vec::new(),
            ends: Vec::new(),
            picture: with_picture.then(|| Picture::new(count)),
        }
    }

    pub fn now(&self) -> f64 {
        self.now
    }

    /// Whether a resident workgroup finishes by that time.
    pub fn has_finish_by(&self, time: f64) -> bool {
        let next = self.finishes.first().1;
        next.is_finite() && next <= time
    }

    /// Runs until all the dispatch's workgroups have started. Gives the first and last start.
    pub fn launch(&mut self, dispatch: usize, launch: &Launch, not_before: f64) -> Range<f64> {
        while self.has_finish_by(not_before) {
            self.retire();
        }
        self.now = self.now.max(not_before);
        self.wanted = 1.0 / f64::from(launch.resident);
        let count = self.ends.len().max(dispatch + 1);
        self.running.resize(count, 0);
        self.ends.resize(count, 0.0);
        self.ends[dispatch] = self.now;
        (0..self.processors.len()).for_each(|index| self.plan_opening(index));
        let mut first = None;
        for piece in Pieces::new(launch, self.processors.len()) {
            while self.finishes.first().1 < self.openings.first().1 {
                self.retire();
            }
            self.admit(dispatch, &piece, launch);
            first.get_or_insert(self.now);
        }
        self.wanted = f64::INFINITY;
        first.unwrap_or(self.now)..self.now
    }

    /// When a dispatch that has been launched ended, if it has.
    pub fn end_of(&self, dispatch: usize) -> Option<f64> {
        (self.running[dispatch] == 0).then(|| self.ends[dispatch])
    }

    /// The end of each dispatch, and the picture.
    pub fn into_results(self) -> (Vec<f64>, Option<Picture>) {
        (self.ends, self.picture)
    }

    fn admit(&mut self, dispatch: usize, piece: &Piece, launch: &Launch) {
        let (index, time) = self.openings.first();
        self.now = self.now.max(time);
        self.running[dispatch] += 1;
        let processor = &mut self.processors[index];
        processor.catch_up(self.now);
        processor.last_launch = (self.now, piece.workgroups as f64);
        let latency = piece.cost.latency.max(SHORTEST_LIFE);
        let resident = Resident {
            finish: processor.progress + f64::from(latency),
            load: piece.cost.busy.map(|busy| busy / latency),
            share: self.wanted,
            phased: if launch.has_phases { self.wanted * self.wanted } else { 0.0 },
            occupancy: launch.occupancy_each,
            span: WorkgroupSpan {
                dispatch: dispatch as u32,
                multiprocessor: index as u32,
                first_workgroup: piece.first,
                workgroups: piece.workgroups,
                start_seconds: self.now,
                end_seconds: self.now,
            },
        };
        let (load, share) = (resident.load, resident.share);
        processor.phased += resident.phased;
        let place = processor.residents.partition_point(|other| other.finish > resident.finish);
        processor.residents.insert(place, resident);
        self.change_load(index, load, share, 1.0);
    }

    /// Runs until the next workgroup has finished.
    pub fn retire(&mut self) {
        let (index, time) = self.finishes.first();
        self.now = self.now.max(time);
        let processor = &mut self.processors[index];
        processor.catch_up(self.now);
        let resident = processor.residents.pop().expect("only a resident workgroup finishes");
        processor.phased -= resident.phased;
        self.running[resident.span.dispatch as usize] -= 1;
        self.ends[resident.span.dispatch as usize] = self.now;
        if let Some(picture) = &mut self.picture {
            picture
                .add(WorkgroupSpan { end_seconds: self.now, ..resident.span }, resident.occupancy);
        }
        self.change_load(index, resident.load, resident.share, -1.0);
    }

    fn change_load(&mut self, index: usize, load: [f32; UNITS], share: f64, sign: f64) {
        let processor = &mut self.processors[index];
        processor.taken += sign * share;
        for (sum, part) in processor.load.iter_mut().chain(&mut self.device_load).zip(load) {
            *sum += sign * f64::from(part);
        }
        let pressure = 1.0 + self.powers(&self.device_load);
        if pressure.max(self.announced) > pressure.min(self.announced) * self.noticeable_pressure {
            self.announced = pressure;
            for other in 0..self.processors.len() {
                if !self.processors[other].residents.is_empty() {
                    self.processors[other].catch_up(self.now);
                    self.plan_finish(other, pressure);
                }
            }
        }
        self.plan_finish(index, pressure);
        if self.wanted.is_finite() {
            self.plan_opening(index);
        }
    }

    fn powers(&self, loads: &[f64]) -> f64 {
        loads.iter().map(|load| (0..self.overlap).fold(1.0, |power, _| power * load.abs())).sum()
    }

    /// `pressure` is the part of the norm's sum that all multiprocessors have in common.
    fn plan_finish(&mut self, index: usize, pressure: f64) {
        let sum = pressure + self.powers(&self.processors[index].load);
        let processor = &mut self.processors[index];
        let root = |sum: f64| match self.overlap {
            4 => sum.sqrt().sqrt(),
            overlap => sum.powf(f64::from(overlap).recip()),
        };
        let (norm, units) = (root(sum), root((sum - 1.0).max(0.0)));
        let all = 1.0 + processor.load.iter().chain(&self.device_load).sum::<f64>();
        processor.slowdown = norm
            + self.interference * (all - norm).max(0.0)
            + self.phase_loss * processor.phased * (1.0 + units - norm);
        let left = processor.residents.last().map(|next| next.finish - processor.progress);
        let time = left.map_or(f64::INFINITY, |left| self.now + left.max(0.0) * processor.slowdown);
        self.finishes.set(index, time);
    }

    /// The launcher serves the multiprocessors in turn, and a turn is lost when it finds no room.
    /// That happens ever more often as the last places fill.
    fn plan_opening(&mut self, index: usize) {
        let Processor { taken, last_launch: (launched, workgroups), .. } = self.processors[index];
        let time = if taken + self.wanted > 1.0 + 1e-6 {
            f64::INFINITY
        } else {
            self.now
                .max(launched + workgroups * self.launch_interval / (1.0 - taken.powi(6)).sqrt())
        };
        self.openings.set(index, time);
    }
}

impl Processor {
    fn catch_up(&mut self, now: f64) {
        self.progress += (now - self.updated) / self.slowdown;
        self.updated = now;
    }
}
