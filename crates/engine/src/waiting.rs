//! Notices that a batch spins, and gives a scheduler its chances to switch.

use std::hash::{DefaultHasher, Hasher};

use warpscope_kernel::Class;

use crate::batch::{Lap, Laps, Pause};
use crate::code::AccessPlan;
use crate::execute::Executor;
use crate::{Mask, Order};

/// A loop that counts its tries never repeats a lap. It gives way after this many that changed no
/// memory.
const IDLE_PATIENCE: u32 = 64;
/// One that keeps changing memory may be working or waiting. It gives way after this many.
const BUSY_PATIENCE: u32 = 4096;

impl Executor<'_, '_> {
    /// Lanes have taken the back edge of a waiting loop. A cycle of any length is found by Brent's
    /// method: each lap is compared with the last one whose number is a power of two.
    pub fn end_lap(&mut self, wait: usize, lanes: &Mask) -> Option<Pause> {
        let memory = self.thread.watch.as_ref()?.fingerprint;
        let (code, registers) = (self.thread.code, &self.batch.registers);
        let mut state = DefaultHasher::new();
        for &value in &self.thread.kernel.facts.waiting_loops[wait].state {
            if let Some(slot) = code.slots.find(value) {
                lanes.lanes().for_each(|lane| state.write_u64(registers.get(slot, lane)));
            }
        }
        let lap = Lap { wait, state: state.finish(), lanes: *lanes, memory };
        let last = self.batch.laps[wait];
        let unchanged = last.filter(|last| last.checkpoint.memory == memory);
        let idle = unchanged.map_or(0, |last| last.idle.wrapping_add(1));
        let count = last.map_or(1, |last| last.count.wrapping_add(1));
        let checkpoint =
            unchanged.filter(|_| !idle.is_power_of_two()).map_or(lap, |l| l.checkpoint);
        self.batch.laps[wait] = Some(Laps { checkpoint, idle, count });

        self.batch.spun.take_if(|spun| spun.memory != memory);
        if last.is_some_and(|last| last.checkpoint == lap) {
            self.batch.spun = Some(lap);
            // It cannot stop short of a barrier that the others may need it at.
            return (!code.waits_at_barrier[wait]).then_some(Pause::Spinning);
        }
        let is_tired =
            idle % IDLE_PATIENCE == IDLE_PATIENCE - 1 || count.is_multiple_of(BUSY_PATIENCE);
        is_tired.then_some(Pause::Idle)
    }

    /// A loop that is entered anew has no last lap.
    pub fn enter_loops(&mut self, header: u32) {
        let loops = &self.thread.kernel.facts.waiting_loops;
        for (wait, lap) in loops.iter().zip(&mut self.batch.laps) {
            lap.take_if(|_| wait.blocks.start().0 == header);
        }
    }

    pub fn after_watched_access(&mut self, plan: &AccessPlan) {
        let Some(watch) = &mut self.thread.watch else { return };
        if plan.kind.may_write()
            && !matches!(plan.class, Class::Private | Class::Shared)
            && let Some(left) = &mut watch.writes_until_held
        {
            *left = left.saturating_sub(1);
            watch.interrupt = *left == 0;
        }
        if plan.kind.is_atomic() && matches!(watch.order, Order::Shuffled(_)) {
            watch.interrupt |= watch.random.bool();
        }
    }
}
