//! The host's side of the checks, above all what it does to mapped memory, which takes no call.

pub mod pattern;
mod polls;
mod watch;

use rustc_hash::FxHashMap;
use warpscope_check::Checker;
use warpscope_commands::{Command, Step};
use warpscope_exec::{Monitor, ranges_used};
use warpscope_memory::{AllocationId, BufferRange};

pub use self::polls::Polls;
pub use self::watch::Watch;
use crate::tracker::report_misuse;

pub type RangesByMemory = FxHashMap<AllocationId, Vec<BufferRange>>;

/// The distinct ranges that the steps may use, in the chosen allocations.
pub fn ranges_in(steps: &[Step], is_chosen: impl Fn(AllocationId) -> bool) -> RangesByMemory {
    let mut used = RangesByMemory::default();
    for (range, _) in steps.iter().flat_map(|step| ranges_used(&step.command)) {
        if is_chosen(range.allocation.id()) {
            used.entry(range.allocation.id()).or_default().push(range);
        }
    }
    for ranges in used.values_mut() {
        ranges.sort_by_key(|range| (range.offset, range.len));
        ranges.dedup_by_key(|range| (range.offset, range.len));
    }
    used
}

/// Call it when the host frees memory.
pub fn check_free(checker: &Checker, allocation: AllocationId) {
    if let Some(user) = checker.user_in_flight(allocation) {
        report_misuse(format!("memory was freed while {} may still be using it", user.label));
    }
}

/// A shader that a library generated has nothing else that leads back to the program.
pub fn note_caller(monitor: &mut Monitor, step: &Step) {
    if let (Command::Dispatch(dispatch), Some((file, line))) = (&step.command, &step.origin.place) {
        let name = &dispatch.shader.name;
        monitor.annotate(name, || format!("`{name}` was first dispatched at {file}:{line}"));
    }
}
