//! A plain race detector: a vector clock for each invocation, and every pair of accesses compared.
//! It shares no code with the engine or the checker.

use std::collections::{BTreeSet, HashMap};

use super::program::{Memory, Mode, Program, SUBGROUP_SIZE, Statement};

/// By invocation: how many of its statements come before.
type Clock = Vec<usize>;

const SUBGROUP: usize = 0;
const WORKGROUP: usize = 1;
const DEVICE: usize = 2;

fn join(into: &mut Clock, other: &Clock) {
    into.iter_mut().zip(other).for_each(|(time, other)| *time = (*time).max(*other));
}

#[derive(Clone)]
struct Invocation {
    knows: Clock,
    /// By scope: what it knew at its last fence.
    released: [Clock; 3],
    /// By scope: what its atomics have read.
    seen: [Clock; 3],
    /// By scope: what they had read at its last fence for another memory.
    relayed: [Clock; 3],
}

impl Invocation {
    fn fence(&mut self, widest: usize) {
        (0..=widest).for_each(|scope| join(&mut self.knows, &self.seen[scope]));
        (0..=widest).for_each(|scope| self.released[scope] = self.knows.clone());
    }

    fn relay(&mut self, widest: usize) {
        (0..=widest).for_each(|scope| join(&mut self.relayed[scope], &self.seen[scope]));
    }

    fn send(&self, flag: &mut Clock, scope: usize) {
        join(flag, &self.released[scope]);
        join(flag, &self.relayed[scope]);
    }
}

/// A control barrier. Returns what its invocations have released to the whole dispatch.
fn meet(invocations: &mut [Invocation], scope: usize) -> Clock {
    let mut all = invocations[0].clone();
    for invocation in invocations.iter() {
        for scope in SUBGROUP..=DEVICE {
            join(&mut all.released[scope], &invocation.released[scope]);
            join(&mut all.seen[scope], &invocation.seen[scope]);
            join(&mut all.relayed[scope], &invocation.relayed[scope]);
        }
    }
    for invocation in invocations {
        join(&mut invocation.knows, &all.released[scope]);
        invocation.seen = all.seen.clone();
    }
    let mut pooled = all.released[DEVICE].clone();
    join(&mut pooled, &all.relayed[DEVICE]);
    pooled
}

struct Access {
    group: usize,
    /// Its invocation's place in a clock.
    id: usize,
    statement: usize,
    mode: Mode,
    /// The workgroup barriers before it.
    barriers: usize,
}

#[derive(Debug, Default)]
pub struct Races {
    /// Of statements.
    pub pairs: BTreeSet<[usize; 2]>,
    /// Some race is certainly an error. Of two stores that depends on the values.
    pub has_error: bool,
}

fn widest(memory: Memory) -> usize {
    if memory == Memory::Shared { WORKGROUP } else { DEVICE }
}

/// The races on one kind of memory, when workgroups and lanes run in order or in reverse.
pub fn races(program: &Program, memory: Memory, is_reversed: bool) -> Races {
    // Without signals a workgroup learns nothing of the others, so its clocks can leave them out.
    let span = if program.has_signals() { program.groups } else { 1 };
    let zero = vec![0; span * program.size];
    let zeros = [zero.clone(), zero.clone(), zero.clone()];
    let blank = Invocation {
        knows: zero.clone(),
        released: zeros.clone(),
        seen: zeros.clone(),
        relayed: zeros,
    };
    let mut accesses: HashMap<usize, Vec<Access>> = HashMap::new();
    let (mut races, mut flag_for_dispatch) = (Races::default(), zero.clone());

    let in_turn =
        |count: usize| (0..count).map(move |n| if is_reversed { count - 1 - n } else { n });
    for group in in_turn(program.groups) {
        let mut invocations = vec![blank.clone(); program.size];
        let (mut flags, mut pooled, mut barriers) = (HashMap::new(), zero.clone(), 0);
        for (number, &(guard, statement)) in program.statements.iter().enumerate() {
            for lane in in_turn(program.size).filter(|&lane| guard.holds(group, lane)) {
                let invocation = &mut invocations[lane];
                let id = group % span * program.size + lane;
                invocation.knows[id] = number + 1;
                match statement {
                    Statement::Access(touched, mode, element) if touched == memory => {
                        let index = program.index(memory, element, group, lane);
                        let earlier = accesses.entry(index).or_default();
                        for old in
                            earlier.iter().filter(|old| mode != old.mode || mode == Mode::Write)
                        {
                            if old.group / span == group / span
                                && invocation.knows[old.id] > old.statement
                            {
                                continue;
                            }
                            races
                                .pairs
                                .insert([number.min(old.statement), number.max(old.statement)]);
                            let have_met = old.group == group && old.barriers < barriers;
                            races.has_error |=
                                mode != old.mode && !(old.mode == Mode::Read && have_met);
                        }
                        earlier.push(Access { group, id, statement: number, mode, barriers });
                    }
                    Statement::MemoryBarrier(fenced) if fenced == memory => {
                        invocation.fence(widest(memory))
                    }
                    Statement::MemoryBarrier(other) => invocation.relay(widest(other)),
                    Statement::Barrier if memory == Memory::Shared => invocation.fence(WORKGROUP),
                    Statement::GroupMemoryBarrier => invocation.fence(WORKGROUP),
                    Statement::SubgroupBarrier => invocation.fence(SUBGROUP),
                    Statement::Signal(place) => {
                        let flag = flags.entry(place).or_insert_with(|| zero.clone());
                        invocation.send(flag, WORKGROUP);
                        join(&mut invocation.seen[WORKGROUP], flag);
                        if place == Memory::Buffer {
                            invocation.send(&mut flag_for_dispatch, DEVICE);
                            join(&mut flag_for_dispatch, &pooled);
                            join(&mut invocation.seen[DEVICE], &flag_for_dispatch);
                        }
                    }
                    _ => {}
                }
            }
            match statement {
                Statement::Barrier => {
                    (pooled, barriers) = (meet(&mut invocations, WORKGROUP), barriers + 1);
                }
                Statement::SubgroupBarrier => {
                    for subgroup in invocations.chunks_mut(SUBGROUP_SIZE) {
                        meet(subgroup, SUBGROUP);
                    }
                }
                _ => {}
            }
        }
    }
    races
}
