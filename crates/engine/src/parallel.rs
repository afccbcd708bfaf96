//! Spreads the workgroups of a kernel that cannot wait over threads.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use crate::pool::with_helpers;
use crate::thread::{Budget, Thread, ThreadTotals};
use crate::workgroup::Workgroup;
use crate::{Launch, Observer, Program, Stop};

/// The most batches that a thread takes at a time. Neighbours share pages, so it pays to take many.
const LARGEST_SHARE: u64 = 256;

struct SharedWork<'a> {
    program: &'a Program,
    launch: &'a Launch<'a>,
    budget: Budget,
    threads: u64,
    /// Workgroups that start together.
    unit: u64,
    total: u64,
    next: AtomicU64,
}

/// Runs on this thread, and on one more for each further observer once that has proved worthwhile.
pub(crate) fn run(
    program: &Program,
    launch: &Launch<'_>,
    observers: Vec<Option<&mut dyn Observer>>,
) -> Vec<ThreadTotals> {
    let dispatch = &SharedWork {
        program,
        launch,
        budget: Budget::new(launch.budget),
        threads: observers.len() as u64,
        unit: program.kernel.geometry.groups_per_batch.into(),
        total: launch.groups_to_run(),
        next: AtomicU64::new(0),
    };
    let mut observers = observers.into_iter();
    let own = observers.next().flatten();
    let (spare, totals) = (Mutex::new(observers), Mutex::new(Vec::new()));
    let help = || {
        let observer = spare.lock().unwrap_or_else(PoisonError::into_inner).next();
        let done = dispatch.work(observer.expect("each helper has an observer"), None);
        totals.lock().unwrap_or_else(PoisonError::into_inner).push(done);
    };
    let done = with_helpers(&help, |offer| {
        let mut spread = || {
            let left = (dispatch.total - dispatch.next.load(Relaxed)).div_ceil(dispatch.unit);
            match left.min(dispatch.threads - 1) {
                0 => {}
                helpers => offer(helpers as usize),
            }
        };
        dispatch.work(own, Some(&mut spread))
    });
    let helped = totals.into_inner().unwrap_or_else(PoisonError::into_inner);
    std::iter::once(done).chain(helped).collect()
}

impl SharedWork<'_> {
    /// Shares shrink towards the end, so that the threads finish together.
    fn take_share(&self) -> Option<Range<u64>> {
        let end = |next: u64| {
            let units = (self.total - next) / self.unit / (4 * self.threads);
            next.saturating_add(units.clamp(1, LARGEST_SHARE) * self.unit).min(self.total)
        };
        let take = |next| (next < self.total).then(|| end(next));
        let start = self.next.fetch_update(Relaxed, Relaxed, take).ok()?;
        Some(start..end(start))
    }

    fn work(
        &self,
        observer: Option<&mut dyn Observer>,
        when_long: Option<&mut dyn FnMut()>,
    ) -> ThreadTotals {
        let mut thread =
            Thread::new(self.program, self.launch, &self.budget, observer.map(|o| o as _));
        thread.when_long = when_long.map(|f| f as _);
        let stop = self.run_shares(&mut thread).err();
        thread.finish(stop)
    }

    fn run_shares(&self, thread: &mut Thread<'_>) -> Result<(), Stop> {
        let bytes = Workgroup::bytes(thread.kernel, thread.code);
        let mut workgroup = Workgroup::new(thread, 0).ok_or(Stop::Memory { bytes })?;
        thread.choose_version();
        let mut started = 0u64;
        while let Some(share) = self.take_share() {
            let mut position = share.start;
            while position < share.end {
                let (group, most) =
                    (self.launch.group_at(position), self.unit.min(share.end - position));
                // Workgroups of a sample share a batch only where they are neighbours.
                let is_run = self.launch.group_at(position + most - 1) == group + most - 1;
                let count = if is_run { most } else { 1 };
                position += count;
                let out_of_steps = |word| Stop::Budget { group, word, groups_ended: 0 };
                if !thread.has_steps() {
                    return Err(out_of_steps(thread.code.blocks[1].word));
                }
                workgroup.start(thread, group, count as u32);
                workgroup.run_to_end(thread).map_err(out_of_steps)?;
                thread.ended += count;
                started += 1;
                if started.is_power_of_two() {
                    thread.choose_version();
                }
            }
        }
        Ok(())
    }
}
