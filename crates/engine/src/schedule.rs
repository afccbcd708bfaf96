//! Runs a dispatch on one thread in a chosen order, with several workgroups alive at once.

use crate::batch::{BatchState, Lap, Pause};
use crate::thread::{Budget, SchedulerHooks, Thread, ThreadTotals};
use crate::workgroup::Workgroup;
use crate::{Launch, Observer, Order, Program, Schedule, Stall, Stop};

/// How many workgroups a shuffled schedule keeps alive to switch between.
const SHUFFLED_ALIVE: usize = 8;

pub(crate) fn run(
    program: &Program,
    launch: &Launch<'_>,
    observer: Option<&mut dyn Observer>,
) -> ThreadTotals {
    let budget = Budget::new(launch.budget);
    let mut thread = Thread::new(program, launch, &budget, observer.map(|o| o as _));
    let order = launch.schedule.order;
    let mut random =
        fastrand::Rng::with_seed(if let Order::Shuffled(seed) = order { seed } else { 0 });
    let unit = if launch.sample.is_some() { 1 } else { program.kernel.geometry.groups_per_batch };
    let units = launch.groups_to_run().div_ceil(unit.into());
    let keys = [random.u64(..) | 1, random.u64(..), random.u64(..) | 1];
    thread.watch = Some(SchedulerHooks {
        fingerprint: 0,
        writes_until_held: None,
        interrupt: false,
        order,
        random,
    });
    let mut scheduler = Scheduler {
        thread,
        schedule: launch.schedule,
        unit: unit.into(),
        units,
        keys,
        started: 0,
        alive: Vec::new(),
        spare: Vec::new(),
        waited: false,
        held: false,
        lockstep_stall: None,
        retried_at: None,
    };
    let stop = scheduler.run().err();
    let Scheduler { thread, waited, held, .. } = scheduler;
    ThreadTotals { waited, held, ..thread.finish(stop) }
}

struct Resident {
    workgroup: Workgroup,
    count: u64,
    /// The workgroup is held back while this is zero.
    writes_until_held: Option<u32>,
}

impl Resident {
    fn is_held(&self) -> bool {
        self.writes_until_held == Some(0)
    }
}

/// How a workgroup's turn ended.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    /// It can go on only once memory changes.
    Blocked,
    /// It has polled for a while, and changed nothing.
    Idle,
    Interrupted,
    Ended,
}

struct Scheduler<'a> {
    thread: Thread<'a>,
    schedule: Schedule,
    /// Workgroups that start together, and how many such units there are.
    unit: u64,
    units: u64,
    /// Of the shuffled order.
    keys: [u64; 3],
    started: u64,
    alive: Vec<Resident>,
    spare: Vec<Workgroup>,
    waited: bool,
    held: bool,
    /// The stall since which lanes no longer wait for the spinning ones of their subgroup.
    lockstep_stall: Option<Stall>,
    /// The fingerprint of memory with which all loops were last given another try.
    retried_at: Option<u64>,
}

impl Scheduler<'_> {
    fn watch(&mut self) -> &mut SchedulerHooks {
        self.thread.watch.as_mut().expect("a scheduler watches")
    }

    fn run(&mut self) -> Result<(), Stop> {
        let is_shuffled = matches!(self.schedule.order, Order::Shuffled(_));
        loop {
            let running = self.alive.iter().filter(|resident| !resident.is_held()).count();
            self.admit(if is_shuffled { SHUFFLED_ALIVE } else { 1usize }.saturating_sub(running))?;
            if self.alive.is_empty() {
                let was_observed_to_end = self.thread.observer.is_some();
                return self.lockstep_stall.take().map_or(Ok(()), |stall| {
                    Err(Stop::Stall(Stall { lanes_parked: true, was_observed_to_end, ..stall }))
                });
            }
            let memory = self.watch().fingerprint;
            let (best, others_wait) = self.round()?;
            if best > Turn::Idle || best == Turn::Blocked && self.watch().fingerprint != memory {
                continue;
            }
            self.waited |= others_wait;
            let admitted = self.admit(self.alive.len());
            match admitted {
                Ok(true) => {}
                _ if best == Turn::Idle => {}
                _ if others_wait => {
                    if !self.retry() && !self.leave_lockstep() {
                        return Err(admitted.err().unwrap_or_else(|| Stop::Stall(self.stall())));
                    }
                }
                _ => self.alive.iter_mut().for_each(|resident| resident.writes_until_held = None),
            }
        }
    }

    /// Whether each workgroup runs to its end before the next starts, so that machine code may run.
    fn runs_in_turn(&self) -> bool {
        self.schedule == Schedule { order: Order::Reverse, ..Schedule::default() }
            && self.thread.kernel.facts.waiting_loops.is_empty()
    }

    /// The position of the unit that starts in this place.
    fn position(&self, place: u64) -> u64 {
        match self.schedule.order {
            Order::Forward => place,
            Order::Reverse => self.units - 1 - place,
            Order::Shuffled(_) => {
                // A permutation of the next power of two, applied until it lands in range.
                let mask = u64::MAX >> self.units.leading_zeros();
                let ([a, b, c], shift) = (self.keys, mask.count_ones().div_ceil(2));
                let mix = |x: u64| {
                    let x = x.wrapping_mul(a).wrapping_add(b) & mask;
                    let x = (x ^ x >> shift).wrapping_mul(c) & mask;
                    Some(x ^ x >> shift)
                };
                let mut walk = std::iter::successors(mix(place), |&x| mix(x));
                walk.find(|&x| x < self.units).expect("a cycle returns to its start")
            }
        }
    }

    /// Starts up to this many more, and returns whether it started any.
    fn admit(&mut self, wanted: usize) -> Result<bool, Stop> {
        let resident = self.schedule.resident.map_or(usize::MAX, |most| most.max(1) as usize);
        let (launch, before) = (self.thread.launch, self.started);
        for _ in 0..wanted.min(resident - self.alive.len()) {
            if self.started == self.units {
                break;
            }
            let slot = self.alive.len() as u32;
            let Some(mut workgroup) =
                self.spare.pop().or_else(|| Workgroup::new(&mut self.thread, slot))
            else {
                let bytes = Workgroup::bytes(self.thread.kernel, self.thread.code);
                let bytes =
                    bytes.saturating_mul(u64::from(slot).saturating_add(self.units - self.started));
                return if self.started > before { Ok(true) } else { Err(Stop::Memory { bytes }) };
            };
            let position = self.position(self.started) * self.unit;
            let (group, count) =
                (launch.group_at(position), self.unit.min(launch.groups_to_run() - position));
            if !self.thread.has_steps() {
                return Err(Stop::Budget {
                    group,
                    word: self.thread.code.blocks[1].word,
                    groups_ended: 0,
                });
            }
            if self.runs_in_turn() && (self.started == 0 || self.started.is_power_of_two()) {
                self.thread.choose_version();
            }
            workgroup.start(&mut self.thread, group, count as u32);
            let hold = self.schedule.hold.filter(|hold| hold.group / self.unit == self.started);
            self.alive.push(Resident {
                workgroup,
                count,
                writes_until_held: hold.map(|h| h.after_writes),
            });
            self.started += 1;
        }
        Ok(self.started > before)
    }

    /// Gives every workgroup a turn. Returns the best, and whether any waits.
    fn round(&mut self) -> Result<(Turn, bool), Stop> {
        let mut alive = std::mem::take(&mut self.alive);
        if matches!(self.schedule.order, Order::Shuffled(_)) {
            self.watch().random.shuffle(&mut alive);
        }
        let (mut best, mut any_waits) = (Turn::Blocked, false);
        for mut resident in alive {
            if !resident.is_held() {
                self.watch().writes_until_held = resident.writes_until_held;
                let turn = self.turn(&mut resident.workgroup)?;
                resident.writes_until_held = self.watch().writes_until_held;
                (best, any_waits) = (best.max(turn), any_waits || turn <= Turn::Idle);
                if turn == Turn::Ended {
                    self.thread.ended += resident.count;
                    self.retried_at = None;
                    let batches = self.thread.kernel.geometry.batches_per_group;
                    resident.workgroup.batches.truncate(batches as usize);
                    self.spare.push(resident.workgroup);
                    continue;
                }
            }
            self.held |= resident.is_held();
            self.alive.push(resident);
        }
        Ok((best, any_waits))
    }

    fn turn(&mut self, workgroup: &mut Workgroup) -> Result<Turn, Stop> {
        let mut order = Vec::new();
        loop {
            order.extend(order.len()..workgroup.batches.len());
            match self.schedule.order {
                Order::Forward => {}
                Order::Reverse => order.sort_by(|a, b| b.cmp(a)),
                Order::Shuffled(_) => self.watch().random.shuffle(&mut order),
            }
            let mut turn = None;
            for &index in &order {
                let memory = self.watch().fingerprint;
                let mut pause = workgroup.batches[index].pause;
                if !matches!(pause, Pause::Barrier(_) | Pause::Ended)
                    && !is_blocked(&workgroup.batches[index], memory)
                {
                    pause = workgroup.run_batch(&mut self.thread, index);
                }
                turn = turn.max(match pause {
                    Pause::Barrier(_) | Pause::Ended => None,
                    Pause::Spinning => Some(Turn::Blocked),
                    Pause::Idle => Some(Turn::Idle),
                    Pause::Ready if self.watch().writes_until_held == Some(0) => {
                        return Ok(Turn::Interrupted);
                    }
                    Pause::Ready => Some(Turn::Interrupted),
                    Pause::OutOfSteps(word) => {
                        return Err(Stop::Budget {
                            group: workgroup.identity().first_group,
                            word,
                            groups_ended: 0,
                        });
                    }
                });
            }
            if self.lockstep_stall.is_some() && split_spinning_batches(workgroup) {
                continue;
            }
            if let Some(turn) = turn {
                self.waited |= turn == Turn::Blocked;
                return Ok(turn);
            }
            let memory = self.watch().fingerprint;
            let mut waiting =
                workgroup.batches.iter().filter(|b| b.pause != Pause::Ended).peekable();
            if waiting.peek().is_some() && waiting.all(|batch| spins(batch, memory).is_some()) {
                return Ok(Turn::Blocked);
            }
            if !workgroup.release(&mut self.thread) {
                return Ok(Turn::Ended);
            }
        }
    }

    fn stall(&mut self) -> Stall {
        let memory = self.watch().fingerprint;
        let mut batches = self.alive.iter().flat_map(|resident| &resident.workgroup.batches);
        let lap_of =
            |b: &BatchState| if b.pause == Pause::Spinning { b.spun } else { spins(b, memory) };
        let (batch, lap) = batches.find_map(|b| Some((b, lap_of(b)?))).expect("some batch spins");
        let (kernel, lane) = (self.thread.kernel, lap.lanes.first().unwrap_or(0));
        let wait = &kernel.facts.waiting_loops[lap.wait];
        let (group, local_index) = batch.identity.invocation(&kernel.geometry, lane);
        let held = self.alive.iter().find(|resident| resident.is_held());
        Stall {
            group,
            local_index,
            polls: wait.polls.clone(),
            word: kernel.function.blocks[wait.blocks.end().index()].word,
            waiting_groups: (self.alive.len() - usize::from(held.is_some())) as u64,
            unstarted_groups: self.units - self.started,
            held_group: held.map(|resident| resident.workgroup.identity().first_group),
            lanes_parked: false,
            was_observed_to_end: false,
        }
    }

    /// Lets every loop go round again, unless memory is as it was after the last such try. The
    /// fingerprint misses a write that reaches polled memory through another binding.
    fn retry(&mut self) -> bool {
        let is_new = Some(self.watch().fingerprint) != self.retried_at;
        if is_new {
            self.watch().note_change();
            self.retried_at = Some(self.watch().fingerprint);
        }
        is_new
    }

    /// From now on does what lockstep forbids: runs the lanes that wait behind spinning ones.
    /// Returns whether that is new, and there are any.
    fn leave_lockstep(&mut self) -> bool {
        let holds_lanes_back = |b: &BatchState| b.pause == Pause::Spinning && !b.parked.is_empty();
        let has_any =
            self.alive.iter().flat_map(|one| &one.workgroup.batches).any(holds_lanes_back);
        if self.lockstep_stall.is_some() || !has_any {
            return false;
        }
        self.lockstep_stall = Some(self.stall());
        if self.thread.kernel.function.sees_subgroups {
            // The lanes never reconverge, so subgroup operations would seem to be at fault.
            self.thread.observer = None;
        }
        true
    }
}

/// Returns whether any batch was split.
fn split_spinning_batches(workgroup: &mut Workgroup) -> bool {
    let spinning = workgroup.batches.iter_mut().filter(|batch| batch.pause == Pause::Spinning);
    let parts: Vec<_> = spinning.filter_map(BatchState::split_off_parked).collect();
    let is_split = !parts.is_empty();
    workgroup.batches.extend(parts);
    is_split
}

/// The lap that a batch repeats, unless memory has changed since.
fn spins(batch: &BatchState, memory: u64) -> Option<Lap> {
    batch.spun.filter(|lap| lap.memory == memory && batch.pause != Pause::Ended)
}

fn is_blocked(batch: &BatchState, memory: u64) -> bool {
    batch.pause == Pause::Spinning && spins(batch, memory).is_some()
}
