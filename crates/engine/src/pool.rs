//! Lasting threads that help with dispatches. Starting a thread takes longer than many a dispatch.
//!
//! A caller *offers* its work to some helpers, and does it too. When it is done, it withdraws the
//! offers that nobody has taken. So it never waits for a thread that is asleep, is busy with another
//! caller's work, or could not be started, which general pools such as rayon's would make it do.
//!
//! Safety argument: helpers call a closure that lives on the caller's stack. They take it only from
//! the list of offers, and count themselves as running under that list's lock. `with_helpers` does
//! not return or unwind until its offers have left the list and that count is zero.
#![allow(unsafe_code)]

use std::any::Any;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::placement::Core;

/// How long a thread polls before it sleeps. A program's next dispatch mostly comes within this,
/// and waking a thread on an idle core takes a good part of it.
const POLLING: Duration = Duration::from_micros(250);

/// A helper that has had no work for this long ends.
const LIFETIME: Duration = Duration::from_secs(2);

struct Pool {
    process: u32,
    state: Mutex<State>,
    /// The length of `State::offers`, for polling without the lock.
    offered: AtomicUsize,
    has_offers: Condvar,
    has_finished: Condvar,
}

#[derive(Default)]
struct State {
    /// One for each helper that is wanted.
    offers: VecDeque<Arc<Task>>,
    /// The helpers that run no task, and those of them that sleep.
    idle: usize,
    asleep: usize,
}

struct Task {
    work: *const (dyn Fn() + Sync),
    core: Core,
    running: AtomicUsize,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

// SAFETY: the closure is `Sync`, and is called only while it lives.
unsafe impl Send for Task {}
// SAFETY: as above.
unsafe impl Sync for Task {}

/// Calls `own` with a function that offers `work` to that many helpers, any of which may not come.
/// Returns once all that came are done, and passes on a panic of theirs.
pub(crate) fn with_helpers<T>(
    work: &(dyn Fn() + Sync),
    own: impl FnOnce(&mut dyn FnMut(usize)) -> T,
) -> T {
    // SAFETY: this only erases the lifetime. See the module's safety argument.
    let work: *const (dyn Fn() + Sync + 'static) = unsafe { std::mem::transmute(work) };
    let mut offered = None;
    let result = catch_unwind(AssertUnwindSafe(|| {
        own(&mut |helpers| {
            let (pool, task) = offered.get_or_insert_with(|| {
                let (running, panic) = Default::default();
                (Pool::get(), Arc::new(Task { work, core: Core::current(), running, panic }))
            });
            Pool::offer(pool, task, helpers);
        })
    }));
    let panic = offered.and_then(|(pool, task)| {
        pool.finish(&task);
        lock(&task.panic).take()
    });
    match (result, panic) {
        (Err(panic), _) | (_, Some(panic)) => resume_unwind(panic),
        (Ok(result), None) => result,
    }
}

/// Nothing panics while it holds one of this module's locks.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Yields meanwhile, in case the thread that it waits for needs this core.
fn poll(is_ready: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !is_ready() {
        if start.elapsed() > POLLING {
            return false;
        }
        std::thread::yield_now();
    }
    true
}

impl Pool {
    /// A forked child has none of its parent's threads, and may have inherited a held lock. So it
    /// leaves the parent's pool alone, and makes its own.
    fn get() -> &'static Self {
        static CURRENT: AtomicPtr<Pool> = AtomicPtr::new(ptr::null_mut());
        let process = std::process::id();
        loop {
            let known = CURRENT.load(Acquire);
            // SAFETY: pools are never freed.
            if let Some(pool) = unsafe { known.as_ref() }.filter(|pool| pool.process == process) {
                return pool;
            }
            let (state, offered, has_offers, has_finished) = Default::default();
            let new =
                Box::leak(Box::new(Self { process, state, offered, has_offers, has_finished }));
            _ = CURRENT.compare_exchange(known, new, AcqRel, Acquire);
        }
    }

    fn offer(&'static self, task: &Arc<Task>, helpers: usize) {
        let mut state = lock(&self.state);
        state.offers.extend(std::iter::repeat_n(task, helpers).cloned());
        self.offered.store(state.offers.len(), Relaxed);
        let missing = state.offers.len().saturating_sub(state.idle).min(helpers);
        let polling = state.idle - state.asleep;
        let to_wake = state.offers.len().saturating_sub(polling).min(state.asleep);
        state.idle += missing;
        drop(state);

        (0..to_wake).for_each(|_| self.has_offers.notify_one());
        for _ in 0..missing {
            let builder = std::thread::Builder::new().name("warpscope-pool".into());
            // If the system refuses a thread, the others do its work.
            if builder.spawn(|| self.serve()).is_err() {
                lock(&self.state).idle -= 1;
            }
        }
        // Lets a helper that is queued on this core move to another.
        std::thread::yield_now();
    }

    /// Withdraws the task's offers, and waits for the helpers that took one.
    fn finish(&self, task: &Arc<Task>) {
        let mut state = lock(&self.state);
        state.offers.retain(|offer| !Arc::ptr_eq(offer, task));
        self.offered.store(state.offers.len(), Relaxed);
        drop(state);
        let is_done = || task.running.load(Acquire) == 0;
        if !poll(is_done) {
            drop(self.has_finished.wait_while(lock(&self.state), |_| !is_done()));
        }
    }

    /// The life of a helper.
    fn serve(&self) {
        block_signals();
        while let Some(task) = self.take() {
            task.core.leave();
            // SAFETY: this thread counts as running. See the module's safety argument.
            let work = unsafe { &*task.work };
            if let Err(panic) = catch_unwind(AssertUnwindSafe(work)) {
                lock(&task.panic).get_or_insert(panic);
            }
            let mut state = lock(&self.state);
            state.idle += 1;
            task.running.fetch_sub(1, Release);
            drop(state);
            self.has_finished.notify_all();
        }
    }

    /// `None` if no offer has come for a long time, and the helper is to end.
    fn take(&self) -> Option<Arc<Task>> {
        loop {
            let saw_offer = poll(|| self.offered.load(Relaxed) > 0);
            let mut state = lock(&self.state);
            let mut has_expired = false;
            if !saw_offer && state.offers.is_empty() {
                state.asleep += 1;
                let woken = self.has_offers.wait_timeout(state, LIFETIME);
                let timeout;
                (state, timeout) = woken.unwrap_or_else(PoisonError::into_inner);
                state.asleep -= 1;
                has_expired = timeout.timed_out();
            }
            let task = state.offers.pop_front();
            if task.is_some() || has_expired {
                self.offered.store(state.offers.len(), Relaxed);
                state.idle -= 1;
                return task.inspect(|task| _ = task.running.fetch_add(1, Relaxed));
            }
        }
    }
}

/// A signal for the process goes to any thread that does not block it. A program under `exec` may
/// block one in all the threads that it knows of, and wait for it.
#[cfg(unix)]
fn block_signals() {
    let mut set = std::mem::MaybeUninit::uninit();
    // SAFETY: the first call initialises the set.
    unsafe {
        libc::sigfillset(set.as_mut_ptr());
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP] {
            libc::sigdelset(set.as_mut_ptr(), fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, set.as_ptr(), ptr::null_mut());
    }
}

#[cfg(not(unix))]
fn block_signals() {}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    /// Ends only if that many helpers run at once.
    fn meet(helpers: usize) {
        let all = Barrier::new(helpers + 1);
        with_helpers(&|| _ = all.wait(), |offer| {
            offer(helpers);
            all.wait();
        });
    }

    #[test]
    fn several_callers_each_get_their_helpers() {
        std::thread::scope(|scope| {
            for helpers in 1..4 {
                scope.spawn(move || (0..50).for_each(|_| meet(helpers)));
            }
        });
    }

    #[test]
    fn no_helper_runs_after_the_call() {
        let (started, ended) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let work = || {
            started.fetch_add(1, Relaxed);
            std::thread::sleep(2 * POLLING);
            ended.fetch_add(1, Relaxed);
        };
        for _ in 0..200 {
            with_helpers(&work, |offer| offer(3));
            assert_eq!(started.load(Relaxed), ended.load(Relaxed));
        }
    }

    #[test]
    fn a_panic_on_either_side_reaches_the_caller_after_the_other_has_ended() {
        for helper_panics in [true, false] {
            let (both, ended) = (Barrier::new(2), AtomicUsize::new(0));
            let side = |panics: bool| {
                both.wait();
                assert!(!panics, "planted");
                std::thread::sleep(4 * POLLING);
                ended.fetch_add(1, Relaxed);
            };
            let panic = catch_unwind(AssertUnwindSafe(|| {
                with_helpers(&|| side(helper_panics), |offer| {
                    offer(1);
                    side(!helper_panics);
                })
            }));
            assert_eq!(panic.unwrap_err().downcast_ref(), Some(&"planted"));
            assert_eq!(ended.load(Relaxed), 1);
            meet(2);
        }
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_child_that_was_forked_while_the_lock_was_held_gets_helpers() {
        meet(1);
        let held = lock(&Pool::get().state);
        let mut status = -1;
        // SAFETY: the child uses only the pool and the C library, which prepares itself for a fork.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::alarm(60);
                meet(1);
                libc::_exit(0);
            }
            drop(held);
            libc::waitpid(child, &mut status, 0);
        }
        assert_eq!(status, 0);
    }
}
