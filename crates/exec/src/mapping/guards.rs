//! The guarded pages of every mapping, where a signal handler can find them.
//!
//! Finding an address's guard takes no lock, so it is safe for any fault and in any handler. The
//! guard's own lock is taken only for an address in its view, which its holders never touch.
//!
//! A page often holds bytes that the host may use beside those that it may not. So where the
//! processor can stop after one instruction, the page is guarded again then.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock};

use super::lock;

/// Until the guard is next set: after this many faults a page that faults stays open, and after
/// that many all do. Each takes microseconds.
const MOST_STEPS: usize = 512;
const MOST_FAULTS: usize = 4096;

/// A loop that takes many steps in every round soon gets only a few: a mapping starts with a
/// credit of steps, and each setting of its guard adds to it.
const FIRST_CREDIT: usize = 16 * MOST_STEPS;
const ADDED_CREDIT: usize = 4;

/// Each run of guarded pages counts against the system's limit on a process's mappings.
const MOST_RUNS: usize = 1024;

/// A node of a list that only grows. One that has been released is claimed again.
#[derive(Default)]
pub struct Guard {
    is_claimed: AtomicBool,
    start: AtomicUsize,
    end: AtomicUsize,
    state: Mutex<State>,
    next: OnceLock<&'static Guard>,
}

static FIRST: OnceLock<&'static Guard> = OnceLock::new();

/// The vectors that a handler adds to have their room reserved.
#[derive(Default)]
struct State {
    /// The program's addresses, and the first of the library's for the same memory.
    view: Range<usize>,
    alias: usize,
    guarded: Vec<Range<usize>>,
    /// Pages that are open for one instruction.
    ajar: Vec<usize>,
    reads: Vec<Range<u32>>,
    faults: usize,
    credit: usize,
}

pub fn page_bytes() -> usize {
    // SAFETY: this call has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

fn all() -> impl Iterator<Item = &'static Guard> {
    std::iter::successors(FIRST.get().copied(), |guard| guard.next.get().copied())
}

pub fn find(address: usize) -> Option<&'static Guard> {
    all().find(|guard| address < guard.end.load(SeqCst) && guard.start.load(SeqCst) <= address)
}

/// After the instruction for which pages were opened.
pub fn close_ajar_pages() {
    for guard in all().filter(|guard| guard.end.load(SeqCst) > 0) {
        let mut state = lock(&guard.state);
        while let Some(page) = state.ajar.pop() {
            state.protect(page..page + page_bytes(), libc::PROT_NONE);
        }
    }
}

impl State {
    /// Returns whether the system agreed.
    fn protect(&self, pages: Range<usize>, access: libc::c_int) -> bool {
        let (start, end) = (pages.start.max(self.view.start), pages.end.min(self.view.end));
        // SAFETY: the view is a mapping that only the program uses, and its faults are handled.
        start < end && unsafe { libc::mprotect(start as *mut _, end - start, access) } == 0
    }

    fn open(&self, pages: Range<usize>) -> bool {
        self.protect(pages, libc::PROT_READ | libc::PROT_WRITE)
    }

    fn log_read(&mut self, address: usize, len: usize) {
        let (start, room) = (address - self.view.start, self.view.end - address);
        if self.reads.len() < MOST_FAULTS {
            self.reads.push(start as u32..u32::try_from(start + len.min(room)).unwrap_or(u32::MAX));
        }
    }
}

impl Guard {
    /// # Safety
    /// Both views must be `len` bytes of whole pages, and stay mapped until the guard is released.
    pub unsafe fn claim(view: *mut u8, alias: *mut u8, len: usize) -> &'static Self {
        let mut link = &FIRST;
        let guard = loop {
            let guard = *link.get_or_init(|| Box::leak(Box::default()));
            if !guard.is_claimed.swap(true, SeqCst) {
                break guard;
            }
            link = &guard.next;
        };
        let (start, alias) = (view.expose_provenance(), alias.expose_provenance());
        *lock(&guard.state) =
            State { view: start..start + len, alias, credit: FIRST_CREDIT, ..State::default() };
        guard.start.store(start, SeqCst);
        guard.end.store(start + len, SeqCst);
        guard
    }

    pub fn release(&self) {
        self.end.store(0, SeqCst);
        *lock(&self.state) = State::default();
        self.is_claimed.store(false, SeqCst);
    }

    /// The bytes ascend.
    pub fn set(&self, bytes: impl IntoIterator<Item = Range<u32>>) {
        let (start, page) = (self.start.load(SeqCst), page_bytes());
        let pages = |bytes: Range<u32>| {
            start + bytes.start as usize / page * page
                ..start + (bytes.end as usize).next_multiple_of(page)
        };
        let (mut runs, mut gap): (Vec<_>, _) = (bytes.into_iter().map(pages).collect(), 0);
        while gap == 0 || runs.len() > MOST_RUNS {
            runs.dedup_by(|next, last| {
                let joins = next.start <= last.end + gap;
                last.end = if joins { next.end } else { last.end };
                joins
            });
            gap = 2 * gap + page;
        }
        let mut state = lock(&self.state);
        state.reads.clear();
        if state.faults == 0 && state.guarded == runs {
            return;
        }
        (state.ajar, state.reads) = match runs.is_empty() {
            true => Default::default(),
            false => (Vec::with_capacity(MOST_STEPS), Vec::with_capacity(MOST_FAULTS)),
        };
        state.open(state.view.clone());
        runs.iter().for_each(|run| _ = state.protect(run.clone(), libc::PROT_NONE));
        (state.guarded, state.faults) = (runs, 0);
        state.credit = FIRST_CREDIT.min(state.credit + ADDED_CREDIT);
    }

    pub fn take_reads(&self) -> Vec<Range<u32>> {
        lock(&self.state).reads.drain(..).collect()
    }

    /// Lets a faulting access go ahead. Returns whether to stop after it, or `None` if the address
    /// is not this guard's after all.
    pub fn admit(&self, address: usize, is_read: bool, can_step: bool) -> Option<bool> {
        let mut state = Some(lock(&self.state)).filter(|state| state.view.contains(&address))?;
        let page = address - address % page_bytes();
        // Another thread may have lifted the guard since the fault.
        let is_guarded = state.guarded.iter().any(|run| run.contains(&address));
        state.faults += 1;
        if is_read && is_guarded {
            state.log_read(address, 1);
        }
        if state.faults > MOST_FAULTS || !state.open(page..page + page_bytes()) {
            return state.open(state.view.clone()).then_some(false);
        }
        let steps = can_step && is_guarded && state.faults <= MOST_STEPS && state.credit > 0;
        state.credit -= usize::from(steps);
        state.ajar.extend(steps.then_some(page));
        Some(steps)
    }

    /// The same bytes in the library's view, for a system call, which would fail on a guarded page.
    pub fn redirect(&self, address: usize, len: usize, is_read: bool) -> Option<usize> {
        let mut state = Some(lock(&self.state)).filter(|state| state.view.contains(&address))?;
        if is_read && !state.guarded.is_empty() {
            state.log_read(address, len);
        }
        Some(state.alias + (address - state.view.start))
    }
}
