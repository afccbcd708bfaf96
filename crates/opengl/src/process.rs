//! The contexts of this process, and the groups in which they share objects.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;
use warpscope_exec::{Options, report_gap};

use crate::driver::{self, Capabilities};
use crate::group::Group;

/// An `EGLContext` or a `GLXContext`. 0 is none.
pub type Context = usize;

#[derive(Default)]
struct State {
    /// It is made once one of its contexts is current, since that decides the limits.
    group: Arc<Mutex<Option<Group>>>,
    /// Once they have been asked for. `None` within if the context has no compute shaders.
    capabilities: Option<Option<Arc<Capabilities>>>,
    /// The program's own error, which had to be taken from the driver.
    error: Option<u32>,
    /// It may still be current.
    is_destroyed: bool,
}

static CONTEXTS: LazyLock<Mutex<FxHashMap<Context, State>>> = LazyLock::new(Mutex::default);
static FRAME: AtomicU64 = AtomicU64::new(0);
static HAS_KEPT_ERROR: AtomicBool = AtomicBool::new(false);
static HAS_MAPPINGS: AtomicBool = AtomicBool::new(false);
/// The id of the process that has made a mirror. Its forked children must not report again.
static TRACKER: AtomicU32 = AtomicU32::new(0);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    // A panic is reported as a gap in the check, and the program goes on.
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn with_state<T>(context: Context, work: impl FnOnce(&mut State) -> T) -> Option<T> {
    Options::inherited().filter(|_| context != 0)?;
    Some(work(lock(&CONTEXTS).entry(context).or_default()))
}

pub fn create_context(context: Context, shares_with: Context) {
    let (shared, current) =
        (with_state(shares_with, |s| s.group.clone()), driver::current_context());
    lock(&CONTEXTS).retain(|&old, state| old != context && (!state.is_destroyed || old == current));
    if let Some(group) = shared {
        with_state(context, |state| state.group = group);
    }
}

pub fn destroy_context(context: Context) {
    lock(&CONTEXTS).entry(context).and_modify(|state| state.is_destroyed = true);
}

pub fn end_frame() {
    FRAME.fetch_add(1, Relaxed);
}

pub fn frame() -> u64 {
    FRAME.load(Relaxed)
}

/// Whether any object has a mirror. Until one has, most calls are of no interest.
pub fn is_tracking() -> bool {
    TRACKER.load(Relaxed) != 0
}

#[allow(unsafe_code)]
pub fn start_tracking() {
    extern "C" fn at_exit() {
        if TRACKER.load(Relaxed) == std::process::id() {
            // The program may exit from a debug callback, in the middle of one of our calls.
            let contexts = lock(&CONTEXTS);
            let idle = contexts.values().filter_map(|state| state.group.try_lock().ok());
            idle.for_each(|mut group| group.iter_mut().for_each(Group::end));
        }
    }
    if !is_tracking() && TRACKER.swap(std::process::id(), Relaxed) == 0 {
        // SAFETY: a preloaded library is never unloaded, so the function stays valid.
        unsafe { libc::atexit(at_exit) };
    }
}

pub fn start_following_mappings() {
    HAS_MAPPINGS.store(true, Relaxed);
}

/// If the current context's group has persistent mappings. Unlike `with_group` it leaves the
/// context alone, so it also works within a display list or `glBegin`.
pub fn with_mappings<T>(call: &'static str, work: impl FnOnce(&mut Group) -> T) -> Option<T> {
    let current = HAS_MAPPINGS.load(Relaxed).then(driver::current_context)?;
    let group = with_state(current, |state| state.group.clone())?;
    let mut group = lock(&group);
    let group = group.as_mut().filter(|group| group.mappings.is_watching())?;
    group.call = call;
    let result = catch_unwind(AssertUnwindSafe(|| work(group)));
    result.map_err(|_| report_panic(call)).ok()
}

fn report_panic(call: &str) {
    report_gap(format!("warpscope failed while it watched `{call}`"), Some("report this bug"));
}

/// Moves the program's pending error out of the driver. Says whether there was one.
pub fn keep_error() -> bool {
    let context = driver::current_context();
    let error = if context == 0 { gl::NO_ERROR } else { driver::take_error() };
    if error != gl::NO_ERROR {
        HAS_KEPT_ERROR.store(true, Relaxed);
        with_state(context, |state| *state.error.get_or_insert(error));
    }
    error != gl::NO_ERROR
}

/// What `glGetError` would have said, given what the driver says now. The first error wins.
pub fn take_error(latest: u32) -> u32 {
    if !HAS_KEPT_ERROR.load(Relaxed) {
        return latest;
    }
    with_state(driver::current_context(), |state| state.error.take()).flatten().unwrap_or(latest)
}

/// The program's errors must have been kept, as those that `watch` causes are dropped.
pub fn with_group(call: &'static str, watch: impl FnOnce(&mut Group)) {
    let current = driver::current_context();
    let find = |state: &mut State| {
        let context =
            state.capabilities.get_or_insert_with(|| Capabilities::current().map(Arc::new));
        Some((context.clone()?, Arc::strong_count(&state.group) > 1, state.group.clone()))
    };
    let (Some(Some((context, is_shared, group))), Some(options)) =
        (with_state(current, find), Options::inherited())
    else {
        return;
    };
    let group = &mut *lock(&group);
    let watch = || {
        let group = group.get_or_insert_with(|| Group::new(options, context.clone()));
        (group.call, group.context) = (call, context.clone());
        group.blind_spots.sharer = is_shared.then(|| (current, std::thread::current().id()));
        watch(group);
    };
    if driver::quietly(&context, || catch_unwind(AssertUnwindSafe(watch))).is_err() {
        report_panic(call);
    }
    driver::take_error();
}
