//! Puts off the tracking of steps that only repeat a loop, since it costs as much as their bytes.
//!
//! A step's *period* is all that came since the same step last did. Its hazards depend on nothing
//! else: an older access was already judged against that earlier occurrence, with fewer barriers
//! between them. So a step whose period has been judged before can show nothing new. It matters
//! only as history for a later step, and not even so once it has come again. Barriers and waits
//! are cheap, and are never dropped.

use std::collections::VecDeque;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet, FxHasher};
use warpscope_check::{Checker, Footprint, WeakFootprint};
use warpscope_commands::{Barrier, Command, Step};
use warpscope_memory::AllocationId;

use crate::ranges_used;

/// The most steps that wait, and the most entries of each table.
const CAPACITY: usize = 1 << 13;

/// Of the rolling hash. Any large odd number will do.
const BASE: u64 = 0x9E37_79B9_7F4A_7C15;

pub(crate) enum Entry {
    Step(Step),
    /// A dispatch that is taken to touch these bytes, with a hash that stands for both.
    Repeat(Step, Arc<WeakFootprint>, u64),
    /// The allocation stands for new storage from here on.
    Forget(AllocationId),
}

#[derive(Default)]
pub(crate) struct Backlog {
    /// The latest entries, the oldest first. `None` for one that has come again.
    waiting: VecDeque<Option<Entry>>,
    /// How many entries have come, and their rolling hash.
    count: u64,
    hash: u64,
    /// By signature: those two when it last came.
    last: FxHashMap<u64, (u64, u64)>,
    /// The count when the checker was last told something by another way.
    interrupted: u64,
    judged: FxHashSet<u64>,
}

impl Entry {
    /// The same for entries that mean the same to the checker. `None` if that is not known.
    fn signature(&self) -> Option<u64> {
        let hasher = &mut FxHasher::default();
        match self {
            Self::Forget(allocation) => allocation.hash(hasher),
            Self::Repeat(_, _, hash) => hash.hash(hasher),
            Self::Step(Step { command, origin }) => {
                (origin, std::mem::discriminant(command)).hash(hasher);
                let mut ranges: Vec<_> = ranges_used(command).into_iter().map(|it| it.0).collect();
                match command {
                    Command::Barrier(Barrier::OpenGl(bits)) => bits.hash(hasher),
                    Command::SignalFence(name) | Command::WaitFence(name) => name.hash(hasher),
                    Command::Draw(uses) => {
                        uses.iter().for_each(|it| (it.how, it.stages, it.is_guess).hash(hasher))
                    }
                    Command::Copy { regions, .. } => {
                        ranges.extend(regions.iter().flat_map(|(a, b)| [a.clone(), b.clone()]));
                    }
                    Command::HostWrite { path, .. } | Command::HostRead { path, .. } => {
                        path.hash(hasher)
                    }
                    Command::Fill { .. } | Command::Flush | Command::Finish => {}
                    _ => return None,
                }
                ranges.iter().for_each(|range| (range.device_address(), range.len).hash(hasher));
            }
        }
        Some(hasher.finish())
    }

    fn uses_memory(&self) -> bool {
        match self {
            Self::Step(step) => !matches!(
                step.command,
                Command::Barrier(_)
                    | Command::Flush
                    | Command::Finish
                    | Command::SignalFence(_)
                    | Command::WaitFence(_)
            ),
            Self::Repeat(..) => true,
            Self::Forget(_) => false,
        }
    }

    fn apply(&self, checker: &mut Checker, is_judged: bool) {
        let (step, footprint) = match self {
            Self::Step(step) => (step, Footprint::default()),
            Self::Repeat(step, footprint, _) => (step, footprint.upgrade()),
            Self::Forget(allocation) => return checker.forget(*allocation),
        };
        if is_judged {
            checker.note_repeat(step, &footprint)
        } else {
            checker.remember(step, &footprint)
        }
    }
}

impl Backlog {
    pub fn add(&mut self, entry: Entry, checker: &mut Checker) {
        let Some(signature) = entry.signature() else {
            self.interrupt(checker);
            return entry.apply(checker, true);
        };
        self.hash = self.hash.wrapping_mul(BASE).wrapping_add(signature);
        if entry.uses_memory() && !self.is_judged(signature) {
            self.catch_up(checker);
            entry.apply(checker, true);
        } else {
            self.waiting.push_back(Some(entry));
        }
        self.count += 1;
        while let Some(first) = self.waiting.front()
            && (self.waiting.len() > CAPACITY || !first.as_ref().is_some_and(Entry::uses_memory))
        {
            self.waiting.pop_front().flatten().inspect(|entry| entry.apply(checker, false));
        }
    }

    /// Whether the period of the entry that is being added has been judged. If so, its last
    /// occurrence is dropped.
    fn is_judged(&mut self, signature: u64) -> bool {
        if self.last.len().max(self.judged.len()) >= CAPACITY {
            self.last.clear();
            self.judged.clear();
        }
        let previous = self.last.insert(signature, (self.count, self.hash));
        let Some((count, hash)) = previous.filter(|&(count, _)| count >= self.interrupted) else {
            return false;
        };
        let length = (self.count - count) as usize;
        let period = self.hash.wrapping_sub(hash.wrapping_mul(BASE.wrapping_pow(length as u32)));
        if self.judged.insert(period) {
            return false;
        }
        if let Some(position) = self.waiting.len().checked_sub(length) {
            self.waiting[position] = None;
        }
        true
    }

    fn catch_up(&mut self, checker: &mut Checker) {
        self.waiting.drain(..).flatten().for_each(|entry| entry.apply(checker, false));
    }

    /// Call it before the checker is told anything by another way.
    pub fn interrupt(&mut self, checker: &mut Checker) {
        self.catch_up(checker);
        self.interrupted = self.count;
    }
}

#[cfg(test)]
mod tests {
    use warpscope_commands::{DrawAccess, DrawUse, GlBarrierBits, Holder, HostPath, Origin};
    use warpscope_memory::{Allocation, BufferRange};
    use warpscope_shader::Api;

    use super::*;

    /// Every kind of step that a loop might have, on two parts of a buffer.
    fn steps() -> Vec<Step> {
        let buffer = BufferRange::whole(Allocation::zeroed("b", 8).unwrap().into());
        let bits = [GlBarrierBits::BUFFER_UPDATE, GlBarrierBits::VERTEX_ATTRIB_ARRAY];
        let mut commands = bits.map(|bits| Command::Barrier(Barrier::OpenGl(bits))).to_vec();
        for range in [0, 4].map(|offset| buffer.slice(offset, 4).unwrap()) {
            let uses = [DrawUse::StorageWrite, DrawUse::Vertices];
            commands
                .extend(uses.map(|how| Command::Draw(vec![DrawAccess::new(how, range.clone())])));
            commands.push(Command::HostRead { holder: Holder::Buffer, range, path: HostPath::Api });
        }
        let origin = |number: usize| Origin { label: number.to_string(), place: None };
        (0..)
            .zip(commands)
            .map(|(number, command)| Step { command, origin: origin(number) })
            .collect()
    }

    #[test]
    fn a_loop_that_changes_now_and_then_has_the_same_findings() {
        let (steps, mut put_off, mut faulty) = (steps(), 0, 0);
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let body: Vec<_> =
                (0..random.usize(2..7)).map(|_| random.usize(..steps.len())).collect();
            let mut checkers = [(); 2].map(|()| Checker::new(Api::OpenGl, &Default::default()));
            let mut backlog = Backlog::default();
            for &usual in body.iter().cycle().take(100) {
                let step =
                    &steps[if random.u8(..40) == 0 { random.usize(..steps.len()) } else { usual }];
                checkers[0].note(step);
                backlog.add(Entry::Step(step.clone()), &mut checkers[1]);
                put_off += usize::from(!backlog.waiting.is_empty());
            }
            let [eager, lazy] = checkers.map(|checker| -> Vec<_> {
                checker.outcome(&[]).findings.into_iter().map(|finding| finding.steps).collect()
            });
            assert_eq!(eager, lazy, "seed {seed}");
            faulty += usize::from(!eager.is_empty());
        }
        assert!(put_off > 20_000 && faulty > 100, "{put_off} {faulty}");
    }
}
