//! Puts off the tracking of steps that only repeat a loop, since it costs as much as their bytes.
//!
//! A step's *period* is all that came since the same step last did. Its hazards depend on nothing
//! else: an older access was already judged against that earlier occurrence, with fewer barriers
//! between them. So a step whose period has been judged before can show nothing new. It matters
//! only as history for a later step, and not even so once it has come again. Barriers and waits
//! are cheap, and are never dropped: of one that changes layouts, only that work on the bytes is.

use std::collections::VecDeque;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet, FxHasher};
use warpscope_check::{Checker, Footprint, WeakFootprint};
use warpscope_commands::{Barrier, Command, Step};
use warpscope_memory::{AllocationId, BufferRange};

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
    /// A step that has come again, and now counts only for the order and the layouts that it sets.
    Passed(Step),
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
    /// The count when each signal was given. Names change from frame to frame, but distances do not.
    signals: FxHashMap<String, u64>,
    /// A hash of the queue that takes the steps.
    queue: u64,
}

fn hash_range(range: &BufferRange, hasher: &mut FxHasher) {
    (range.device_address(), range.len).hash(hasher);
}

impl Entry {
    fn uses_memory(&self) -> bool {
        match self {
            Self::Step(step) => match &step.command {
                Command::Barrier(Barrier::Vulkan(parts)) => {
                    parts.iter().any(|part| part.transition.is_some() || part.layouts.is_some())
                }
                Command::Barrier(_) | Command::Flush | Command::Finish => false,
                Command::Signal(_) | Command::SignalFence(_) | Command::WaitFence(_) => false,
                Command::Queue(_) | Command::Resource(_) => false,
                _ => true,
            },
            Self::Repeat(..) => true,
            Self::Forget(_) | Self::Passed(_) => false,
        }
    }

    /// What is left of it once it has come again.
    fn remainder(self) -> Option<Self> {
        match self {
            Self::Step(step @ Step { command: Command::Barrier(_) | Command::Layouts(_), .. }) => {
                Some(Self::Passed(step))
            }
            _ => None,
        }
    }

    fn apply(&self, checker: &mut Checker, is_judged: bool) {
        let (step, footprint) = match self {
            Self::Step(step) => (step, Footprint::default()),
            Self::Repeat(step, footprint, _) => (step, footprint.upgrade()),
            Self::Forget(allocation) => return checker.forget(*allocation),
            Self::Passed(step) => return checker.pass(step),
        };
        if is_judged {
            checker.note_repeat(step, &footprint)
        } else {
            checker.remember(step, &footprint)
        }
    }
}

impl Backlog {
    /// The same for entries that mean the same to the checker. `None` if that is not known.
    fn signature(&mut self, entry: &Entry) -> Option<u64> {
        let hasher = &mut FxHasher::default();
        self.queue.hash(hasher);
        match entry {
            Entry::Forget(allocation) => allocation.hash(hasher),
            Entry::Repeat(_, _, hash) => hash.hash(hasher),
            Entry::Step(Step { command, origin }) | Entry::Passed(Step { command, origin }) => {
                (origin, std::mem::discriminant(command)).hash(hasher);
                self.hash_command(command, hasher)?;
            }
        }
        Some(hasher.finish())
    }

    fn hash_command(&mut self, command: &Command, hasher: &mut FxHasher) -> Option<()> {
        match command {
            Command::Barrier(Barrier::OpenGl(bits)) => bits.hash(hasher),
            Command::Barrier(Barrier::Vulkan(parts)) => {
                for part in parts {
                    (part.source_stages, part.source_access).hash(hasher);
                    (part.destination_stages, part.destination_access).hash(hasher);
                    (part.transition, part.layouts, part.families, part.in_pass).hash(hasher);
                    part.after.as_ref().map(|name| self.distance(name)).hash(hasher);
                    part.range.iter().for_each(|range| hash_range(range, hasher));
                }
            }
            Command::Signal(signal) => {
                (signal.stages, signal.is_semaphore).hash(hasher);
                self.note_signal(&signal.name);
            }
            Command::SignalFence(name) => self.note_signal(name),
            Command::WaitFence(name) => self.distance(name).hash(hasher),
            Command::Queue(queue) => {
                self.queue = FxBuildHasher.hash_one(queue);
                self.queue.hash(hasher);
            }
            Command::Layouts(uses) => uses.iter().for_each(|it| {
                (it.expected, it.new).hash(hasher);
                hash_range(&it.range, hasher);
            }),
            Command::Draw(uses) => uses.iter().for_each(|it| {
                (it.how, it.stages, it.is_guess, it.is_candidate).hash(hasher);
                hash_range(&it.range, hasher);
            }),
            Command::Copy { regions, .. } => {
                regions.iter().flat_map(|(a, b)| [a, b]).for_each(|it| hash_range(it, hasher));
            }
            Command::HostWrite { path, range, .. } | Command::HostRead { path, range, .. } => {
                path.hash(hasher);
                hash_range(range, hasher);
            }
            Command::Fill { range, .. } => hash_range(range, hasher),
            Command::Flush | Command::Finish | Command::Resource(_) => {}
            Command::Barrier(Barrier::Full) | Command::Dispatch(_) => return None,
        }
        Some(())
    }

    fn note_signal(&mut self, name: &str) {
        if self.signals.len() >= CAPACITY {
            self.signals.retain(|_, given| self.count - *given < CAPACITY as u64 / 2);
        }
        self.signals.insert(name.to_owned(), self.count);
    }

    /// How many entries ago the signal was given.
    fn distance(&self, name: &str) -> Option<u64> {
        self.signals.get(name).map(|given| self.count - given)
    }

    pub fn add(&mut self, entry: Entry, checker: &mut Checker) {
        let Some(signature) = self.signature(&entry) else {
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
            self.waiting[position] = self.waiting[position].take().and_then(Entry::remainder);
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
