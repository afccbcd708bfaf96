//! Runs a region as machine code, and interprets the lanes that the code leaves.

use warpscope_native::{Batch, Outcome, Region};

use crate::Mask;
use crate::batch::Pause;
use crate::execute::{Executor, Position};
use crate::paths::Path;

impl Executor<'_, '_> {
    /// Moves `at` past the region, unless the interpreter is to run it for all lanes.
    #[inline(always)]
    pub fn region(&mut self, number: usize, at: &mut Position) -> Option<Pause> {
        let native = self.thread.native.as_ref().expect("only its blocks have regions");
        let (region, resume) = (native.bound.region(number), native.compiled.resumes[number]);
        let taints = &self.batch.taints;
        if (taints.is_active() || !taints.private.is_empty())
            && !self.settle_definedness(region, &at.active.lanes)
        {
            return None;
        }
        let (mut lanes, before) = (at.active.lanes, self.thread.steps);
        let (outcome, steps) = self.run_code(number, region, &mut lanes);
        match outcome {
            Outcome::Finished => {}
            Outcome::Stopped(block) => {
                return Some(Pause::OutOfSteps(self.thread.code.blocks[block].word));
            }
            Outcome::GaveUp(left) => {
                self.thread.steps = before;
                if left == at.active.lanes {
                    return None;
                }
                lanes &= !left;
                match self.finish_region(number, at, left, lanes) {
                    Ok(arrived) => lanes |= arrived,
                    Err(pause) => return Some(pause),
                }
            }
        }
        self.thread.steps = self.thread.steps.max(before + steps);
        if lanes.is_empty() {
            return self.take_parked(at).or_else(|| {
                at.position = self.enter(at);
                None
            });
        }
        self.thread.reached[region.end.block] = true;
        *at = Position { block: region.end.block as u32, position: resume, active: lanes.into() };
        None
    }

    #[inline(always)]
    fn run_code(&mut self, number: usize, region: &Region, lanes: &mut Mask) -> (Outcome, u64) {
        let (thread, record) = (&mut *self.thread, &mut *self.shared.record);
        let is_tracked = record.may_hold_undefined()
            && region.shared.iter().any(|&it| record.may_be_undefined(it));
        let shared_shadow = is_tracked.then(|| record.shadow());
        let batch = Batch {
            registers: &mut self.batch.registers,
            lanes,
            shared: self.shared.bytes,
            shared_shadow,
        };
        let (mut native, before) =
            (thread.native.take().expect("only its blocks have regions"), thread.steps);
        // The version cannot change while its code runs.
        let wanted = thread.wanted.take();
        let allowance = |allowed: u64| allowed.saturating_sub(before).saturating_add(1);
        let result = native.bound.run(number, batch, allowance(thread.allowed), |steps| {
            thread.steps = before + steps;
            thread.has_steps().then(|| allowance(thread.allowed))
        });
        (thread.native, thread.wanted) = (Some(native), wanted);
        result
    }

    /// If all that a region reads is defined, marks its outputs so and returns true.
    #[inline(never)]
    fn settle_definedness(&mut self, region: &Region, lanes: &Mask) -> bool {
        let taints = &mut self.batch.taints;
        let is_defined =
            region.inputs.iter().all(|&slot| (taints.of(slot).lanes() & *lanes).is_empty())
                && (!region.has_local_arrays || taints.private.is_empty());
        if is_defined {
            region.outputs.iter().for_each(|&slot| taints.define(slot, *lanes));
        }
        is_defined
    }

    /// Interprets the region for the lanes that are left, and returns those that come to its end.
    /// That overwrites lanes that are done, so their outputs are saved.
    #[cold]
    fn finish_region(
        &mut self,
        number: usize,
        at: &Position,
        left: Mask,
        done: Mask,
    ) -> Result<Mask, Pause> {
        let region =
            self.thread.native.as_ref().expect("only its blocks have regions").bound.region(number);
        let varying = || region.outputs.iter().copied().filter(|slot| !slot.is_uniform());
        let mut saved = Vec::new();
        varying().for_each(|slot| self.batch.registers.save(slot, &mut saved));
        let parked = std::mem::take(&mut self.batch.parked);
        (self.batch.current, self.batch.next) =
            (Path { block: at.block, lanes: left }, Some(at.position));
        self.batch.stops_at_region_end = true;
        let pause = self.run();
        (self.batch.parked, self.batch.next, self.batch.stops_at_region_end) =
            (parked, None, false);
        let mut saved = &saved[..];
        for slot in varying() {
            self.batch.registers.restore(slot, &done, &mut saved);
            self.batch.taints.define(slot, done);
        }
        match (pause, &mut self.thread.native) {
            (Pause::Ready, _) => Ok(self.batch.current.lanes),
            (Pause::Ended, Some(native)) => {
                native.bound.write_uniform_outputs(number, &mut self.batch.registers);
                region.outputs.iter().for_each(|&slot| self.batch.taints.define(slot, done));
                Ok(Mask::NONE)
            }
            _ => Err(pause),
        }
    }
}
