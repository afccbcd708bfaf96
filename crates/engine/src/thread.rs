//! What the batches of one thread share: the dispatch, the observer and the budget.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use warpscope_kernel::Kernel;

use crate::access::Sums;
use crate::code::{Address, Code};
use crate::versions::{Native, Wanted};
use crate::{Interests, Launch, Observer, Order, Program, Ran, Stop};

/// Steps that a thread takes from the budget at a time: about as long as starting a thread takes.
const ALLOWANCE: u64 = 4096;

/// The steps that all threads of a dispatch may still take.
pub(crate) struct Budget {
    left: AtomicU64,
    stopped: AtomicBool,
}

impl Budget {
    pub fn new(steps: u64) -> Self {
        Self { left: steps.into(), stopped: false.into() }
    }

    /// Returns whether this was the first call.
    fn stop(&self) -> bool {
        !self.stopped.swap(true, Relaxed)
    }

    fn take(&self, steps: u64) -> u64 {
        let left = self.left.fetch_update(Relaxed, Relaxed, |n| Some(n.saturating_sub(steps)));
        if self.stopped.load(Relaxed) { 0 } else { left.unwrap_or(0).min(steps) }
    }
}

/// How a scheduler sees and interrupts a running batch. Absent where there is no scheduler.
pub(crate) struct SchedulerHooks {
    /// Stands for the contents of memory: a sum over the writes so far, in which one that puts an
    /// old value back cancels the one that changed it. Writes that no loop waits for are left out.
    pub fingerprint: u64,
    /// The running workgroup is held after this many more writes to buffers and images.
    pub writes_until_held: Option<u32>,
    /// The running batch is to give way after this instruction.
    pub interrupt: bool,
    pub order: Order,
    pub random: fastrand::Rng,
}

impl SchedulerHooks {
    /// Adds a write to the fingerprint. `location` tells it apart from all other memory.
    pub fn note_write(&mut self, location: u64, old: u64, new: u64) {
        // The finaliser of SplitMix64.
        let mix = |x: u64| {
            let x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            let x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
            x ^ x >> 31
        };
        let hash = |value: u64| mix(mix(location) ^ value);
        self.fingerprint = self.fingerprint.wrapping_add(hash(new)).wrapping_sub(hash(old));
    }

    /// Makes memory count as changed, so that every waiting loop has to repeat itself anew.
    pub fn note_change(&mut self) {
        self.fingerprint = self.fingerprint.wrapping_add(1);
    }
}

pub(crate) struct Thread<'a> {
    pub program: &'a Program,
    pub kernel: &'a Kernel,
    pub code: &'a Code,
    pub launch: &'a Launch<'a>,
    pub observer: Option<&'a mut dyn Observer>,
    pub interests: Interests,
    pub watch: Option<SchedulerHooks>,
    pub native: Option<Box<Native<'a>>>,
    pub wanted: Option<Wanted<'a>>,
    /// They reach memory when the thread ends.
    pub sums: Vec<Sums<'a>>,
    /// By block.
    pub reached: Vec<bool>,
    /// Kept between accesses to images, which build theirs from what is bound.
    pub texel_address: Address,
    pub steps: u64,
    pub allowed: u64,
    pub ended: u64,
    /// How many of those the launch's progress counts.
    shown: u64,
    budget: &'a Budget,
    /// Called once the dispatch has proved not to be small.
    pub when_long: Option<&'a mut dyn FnMut()>,
}

impl<'a> Thread<'a> {
    pub fn new(
        program: &'a Program,
        launch: &'a Launch<'a>,
        budget: &'a Budget,
        observer: Option<&'a mut dyn Observer>,
    ) -> Self {
        Self {
            program,
            kernel: &program.kernel,
            code: &program.code,
            launch,
            interests: observer.as_ref().map(|o| o.interests()).unwrap_or_default(),
            observer,
            watch: None,
            native: None,
            wanted: None,
            sums: (program.code.only_added_to.iter())
                .filter_map(|&it| Sums::new(&program.kernel, launch, it))
                .collect(),
            reached: vec![false; program.code.blocks.len()],
            texel_address: Address::default(),
            steps: 0,
            ended: 0,
            shown: 0,
            allowed: budget.take(ALLOWANCE),
            budget,
            when_long: None,
        }
    }

    #[inline(always)]
    pub fn has_steps(&mut self) -> bool {
        self.steps <= self.allowed || self.renew()
    }

    #[cold]
    fn renew(&mut self) -> bool {
        self.show_progress();
        if self.observer.as_ref().is_some_and(|observer| observer.cancels()) {
            return false;
        }
        // Batches may be in the middle of the version at hand.
        if self.native.is_none() {
            self.warm_up(0);
        }
        self.allowed += self.budget.take(self.steps - self.allowed + ALLOWANCE);
        if let Some(when_long) = self.when_long.take().filter(|_| self.steps <= self.allowed) {
            when_long();
        }
        self.steps <= self.allowed
    }

    #[inline(always)]
    pub fn tell(&mut self, event: impl FnOnce(&mut dyn Observer)) {
        if let Some(observer) = &mut self.observer {
            event(*observer);
        }
    }

    fn show_progress(&mut self) {
        if let Some(progress) = self.launch.progress {
            progress
                .fetch_add(self.ended - std::mem::replace(&mut self.shown, self.ended), Relaxed);
        }
    }

    /// A stop ends the other threads too, and only the first is kept.
    pub fn finish(mut self, stop: Option<Stop>) -> ThreadTotals {
        self.show_progress();
        self.add_heat();
        self.retire_native();
        let Self { reached, steps, ended, budget, .. } = self;
        let stop = stop.filter(|_| budget.stop());
        ThreadTotals { reached, steps, ended, stop, waited: false, held: false }
    }
}

/// What one thread did.
pub(crate) struct ThreadTotals {
    /// By block.
    pub reached: Vec<bool>,
    pub steps: u64,
    pub ended: u64,
    pub stop: Option<Stop>,
    pub waited: bool,
    pub held: bool,
}

pub(crate) fn sum_up(program: &Program, tallies: Vec<ThreadTotals>) -> Ran {
    let mut ran =
        Ran { reached: vec![false; program.kernel.function.sites.len()], ..Ran::default() };
    let blocks = program.code.sites.iter().enumerate();
    for (_, (sites, stores)) in
        blocks.filter(|(index, _)| tallies.iter().any(|tally| tally.reached[*index]))
    {
        sites.iter().for_each(|site| ran.reached[site.index()] = true);
        ran.stored |= stores;
    }
    let ended = tallies.iter().map(|tally| tally.ended).sum();
    for tally in tallies {
        ran.steps += tally.steps;
        ran.waited |= tally.waited;
        ran.held |= tally.held;
        ran.stop = ran.stop.or(tally.stop);
    }
    if let Some(Stop::Budget { groups_ended, .. }) = &mut ran.stop {
        *groups_ended = ended;
    }
    ran
}
