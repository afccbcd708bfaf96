//! The guarded pages of every mapping, where a signal handler can find them.
//!
//! Finding an address's guard takes no lock, so it is safe for any fault and in any handler. The
//! guard's own lock is taken only for an address in its view, which its holders never touch, and
//! only with all signals blocked, so that no handler of the program's interrupts a holder.
//!
//! A page often holds bytes that the host may use beside those that it may not. After such a
//! permitted access the processor stops, and the page is guarded again. That is a *step*.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock};

use super::pending::Marker;
use super::signals::with_signals_blocked;
use super::{HostAccess, lock};

/// A step takes microseconds. A mapping starts with a credit of them, and each setting of its guard
/// adds enough to read and write every word of a page.
const FIRST_CREDIT: usize = 1 << 20;
const ADDED_CREDIT: usize = 2048;

/// After this many forbidden accesses the guard is lifted until it is next set.
const MOST_RACES: usize = 256;

/// More pages than a process's threads can have open for one instruction each.
const MOST_AJAR: usize = 512;

/// Each run of guarded pages counts against the system's limit on a process's mappings.
const MOST_RUNS: usize = 1024;

/// A node of a list that only grows. One that has been released is claimed again.
#[derive(Default)]
pub struct Guard {
    is_claimed: AtomicBool,
    start: AtomicUsize,
    end: AtomicUsize,
    /// Whether [`Guard::take_log`] has anything to give.
    has_news: AtomicBool,
    state: Mutex<State>,
    next: OnceLock<&'static Guard>,
}

static FIRST: OnceLock<&'static Guard> = OnceLock::new();

#[derive(Default)]
pub struct Log {
    pub races: Vec<HostAccess>,
    /// A page with forbidden bytes had to be left open.
    pub is_incomplete: bool,
}

/// The vectors that a handler adds to have their room reserved.
#[derive(Default)]
struct State {
    /// The program's addresses, and the first of the library's for the same memory.
    view: Range<usize>,
    alias: usize,
    /// Ascending offsets that do not overlap.
    forbidden: Vec<Range<u32>>,
    /// Whether a guarded page has been opened for more than one instruction.
    is_breached: bool,
    /// Pages that are open for one instruction.
    ajar: Vec<usize>,
    credit: usize,
    log: Log,
    marker: Marker,
}

pub fn page_bytes() -> usize {
    // SAFETY: this call has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Returns whether the system agreed.
fn protect(pages: Range<usize>, access: libc::c_int) -> bool {
    // SAFETY: callers pass pages of a view, which only the program uses and whose faults are handled.
    unsafe { libc::mprotect(pages.start as *mut _, pages.len(), access) == 0 }
}

fn open(pages: Range<usize>) -> bool {
    protect(pages, libc::PROT_READ | libc::PROT_WRITE)
}

fn claimed() -> impl Iterator<Item = &'static Guard> {
    let all = std::iter::successors(FIRST.get().copied(), |guard| guard.next.get().copied());
    all.filter(|guard| guard.end.load(SeqCst) > 0)
}

pub fn find(address: usize) -> Option<&'static Guard> {
    claimed().find(|guard| address < guard.end.load(SeqCst) && guard.start.load(SeqCst) <= address)
}

/// After the instruction for which pages were opened.
pub fn close_ajar_pages() {
    for guard in claimed() {
        let mut state = lock(&guard.state);
        while let Some(page) = state.ajar.pop() {
            protect(page..page + page_bytes(), libc::PROT_NONE);
        }
    }
}

/// When faults can no longer be caught.
pub fn give_up_all() {
    for guard in claimed() {
        guard.with_state(|state| {
            if !state.forbidden.is_empty() {
                guard.note_incomplete(state);
                state.open_all();
            }
        });
    }
}

/// In a forked child, which cannot learn of its parent's waits. Another thread may have held a lock.
pub extern "C" fn forget_all() {
    claimed().for_each(|guard| _ = open(guard.start.load(SeqCst)..guard.end.swap(0, SeqCst)));
}

/// The runs of pages with these ascending bytes, joined across gaps until they are few enough.
fn page_runs(start: usize, bytes: &[Range<u32>]) -> Vec<Range<usize>> {
    let page = page_bytes();
    let pages = |bytes: &Range<u32>| {
        start + bytes.start as usize / page * page
            ..start + (bytes.end as usize).next_multiple_of(page)
    };
    let (mut runs, mut gap): (Vec<_>, _) = (bytes.iter().map(pages).collect(), 0);
    while gap == 0 || runs.len() > MOST_RUNS {
        runs.dedup_by(|next, last| {
            let joins = next.start <= last.end + gap;
            last.end = if joins { next.end } else { last.end };
            joins
        });
        gap = 2 * gap + page;
    }
    runs
}

impl State {
    /// The first run of forbidden bytes among these addresses, as offsets.
    fn first_forbidden(&self, addresses: Range<usize>) -> Option<Range<u32>> {
        let [start, end] = [addresses.start, addresses.end]
            .map(|at| u32::try_from(at.saturating_sub(self.view.start)).unwrap_or(u32::MAX));
        let run = self.forbidden.get(self.forbidden.partition_point(|run| run.end <= start))?;
        Some(run.start.max(start)..run.end.min(end)).filter(|common| !common.is_empty())
    }

    fn open_all(&mut self) -> bool {
        self.is_breached = true;
        self.ajar.clear();
        open(self.view.clone())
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
        let new = State {
            view: start..start + len,
            alias,
            ajar: Vec::with_capacity(MOST_AJAR),
            credit: FIRST_CREDIT,
            log: Log { races: Vec::with_capacity(MOST_RACES), is_incomplete: false },
            marker: Marker::new(start),
            ..State::default()
        };
        guard.with_state(|state| *state = new);
        guard.start.store(start, SeqCst);
        guard.end.store(start + len, SeqCst);
        guard
    }

    pub fn release(&self) {
        self.end.store(0, SeqCst);
        self.with_state(std::mem::take);
        self.is_claimed.store(false, SeqCst);
    }

    fn with_state<T>(&self, work: impl FnOnce(&mut State) -> T) -> T {
        with_signals_blocked(|| work(&mut lock(&self.state)))
    }

    /// The bytes ascend, and do not overlap.
    pub fn set(&self, forbidden: Vec<Range<u32>>) {
        self.with_state(|state| {
            state.credit = FIRST_CREDIT.min(state.credit + ADDED_CREDIT);
            if !state.is_breached && state.forbidden == forbidden {
                return;
            }
            state.open_all();
            let runs = page_runs(state.view.start, &forbidden);
            if !runs.into_iter().all(|run| protect(run, libc::PROT_NONE)) {
                self.note_incomplete(state);
            }
            (state.forbidden, state.is_breached) = (forbidden, false);
        });
    }

    pub fn take_log(&self) -> Log {
        if !self.has_news.load(SeqCst) {
            return Log::default();
        }
        self.with_state(|state| {
            self.has_news.store(false, SeqCst);
            state.marker.lower();
            let is_incomplete = std::mem::take(&mut state.log.is_incomplete);
            Log { races: state.log.races.drain(..).collect(), is_incomplete }
        })
    }

    fn announce(&self, state: &State) {
        if !self.has_news.swap(true, SeqCst) {
            state.marker.raise();
        }
    }

    fn note_incomplete(&self, state: &mut State) {
        state.log.is_incomplete = true;
        self.announce(state);
    }

    /// Logs the access if it is forbidden, and returns whether it is.
    fn judge(&self, state: &mut State, addresses: Range<usize>, is_write: bool) -> bool {
        let Some(bytes) = state.first_forbidden(addresses) else { return false };
        if state.log.races.len() < MOST_RACES {
            state.log.races.push(HostAccess { bytes, is_write });
        }
        self.announce(state);
        true
    }

    /// Lets an access go ahead that has faulted at `address`. Returns whether to stop after it, or
    /// `None` if the address is not this guard's after all. All signals must be blocked.
    pub fn admit(
        &self,
        address: usize,
        (reach, is_write): (Range<usize>, bool),
        can_step: bool,
    ) -> Option<bool> {
        let state = &mut *Some(lock(&self.state)).filter(|state| state.view.contains(&address))?;
        let start = address - address % page_bytes();
        let page = start..start + page_bytes();
        // One race stands for its page.
        let still_matters =
            !self.judge(state, reach, is_write) && state.first_forbidden(page.clone()).is_some();
        let is_open = state.log.races.len() < MOST_RACES && open(page);
        if is_open && still_matters && can_step && state.credit > 0 && state.ajar.len() < MOST_AJAR
        {
            state.credit -= 1;
            state.ajar.push(start);
            return Some(true);
        }
        if (still_matters || !is_open) && state.log.races.is_empty() {
            self.note_incomplete(state);
        }
        state.is_breached = true;
        (is_open || state.open_all()).then_some(false)
    }

    /// Judges an access that is to be made through the library's view, and gives its address there.
    pub fn redirect(&self, reach: Range<usize>, is_write: bool) -> Option<usize> {
        self.with_state(|state| {
            let offset =
                state.view.contains(&reach.start).then(|| reach.start - state.view.start)?;
            self.judge(state, reach, is_write);
            Some(state.alias + offset)
        })
    }

    /// Whether the view holds all of these addresses.
    #[cfg(target_arch = "x86_64")]
    pub fn covers(&self, addresses: &Range<usize>) -> bool {
        self.start.load(SeqCst) <= addresses.start && addresses.end <= self.end.load(SeqCst)
    }
}
