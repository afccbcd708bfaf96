//! Puts faults into words. The checks hand over typed data, and only this module makes findings.
//!
//! Each site of a finding carries its witness twice: as data, and as a label made from that data.

mod atomic_order;
mod barrier;
mod bounds;
pub mod commands;
mod dispatch;
mod element;
mod guarantee;
pub mod images;
pub mod layout;
pub mod limits;
mod numeric;
mod race;
mod race_help;
pub mod reruns;
pub mod timeout;
pub mod trials;
mod undefined;
pub mod unwritten;

pub use dispatch::Describer;
use warpscope_commands::Origin;
use warpscope_findings::{AccessMode, Finding, Invocation, Kind, Severity, Site, StepSite};
use warpscope_queue::DispatchRun;
use warpscope_shader::{Location, Shader};

/// A finding that happened once, with nothing but its message yet.
fn finding(kind: Kind, severity: Severity, message: String) -> Finding {
    let (sites, steps, notes, help) = Default::default();
    let (difference, subgroup_size, chosen, debug) = Default::default();
    Finding {
        kind,
        severity,
        count: 1,
        message,
        sites,
        steps,
        notes,
        help,
        difference,
        subgroup_size,
        chosen,
        debug,
    }
}

/// A place that no one invocation stands for.
fn site(location: Location, label: impl Into<String>, primary: bool) -> Site {
    Site { location, label: label.into(), primary, invocation: None, access: None, code: None }
}

/// As `site`, for the instruction at this word. Without source, the code around it is shown.
fn site_in(shader: &Shader, word: u32, label: impl Into<String>, primary: bool) -> Site {
    Site { code: shader.excerpt(word), ..site(shader.locate(word), label, primary) }
}

fn step_site(origin: &Origin, label: String) -> StepSite {
    StepSite { step: origin.label.clone(), place: origin.place.clone(), label, access: None }
}

/// Such as `31` or `(3, 4)`: as many coordinates as the workgroup has.
fn local_id(run: &DispatchRun<'_>, invocation: Invocation) -> String {
    let [x, y, z] = invocation.local_id;
    match run.kernel().geometry.workgroup_size {
        [_, 1, 1] => x.to_string(),
        [_, _, 1] => format!("({x}, {y})"),
        _ => format!("({x}, {y}, {z})"),
    }
}

/// Such as `invocation 31 (subgroup 0)`.
fn in_workgroup(run: &DispatchRun<'_>, invocation: Invocation) -> String {
    format!("invocation {} (subgroup {})", local_id(run, invocation), invocation.subgroup)
}

/// Such as `invocation 31 of workgroup (2, 0, 0)`.
fn in_dispatch(run: &DispatchRun<'_>, invocation: Invocation) -> String {
    let [x, y, z] = invocation.workgroup_id;
    format!("invocation {} of workgroup ({x}, {y}, {z})", local_id(run, invocation))
}

/// As in `writes` and `written`.
fn verbs(mode: AccessMode) -> (&'static str, &'static str) {
    match mode {
        AccessMode::Read => ("reads", "read"),
        AccessMode::Write => ("writes", "written"),
        AccessMode::AtomicRead => ("atomically reads", "read atomically"),
        AccessMode::AtomicWrite => ("atomically writes", "written atomically"),
        AccessMode::AtomicUpdate => ("atomically updates", "updated atomically"),
    }
}

/// Such as `1 element` or `3 elements`.
fn counted(count: impl Into<u64>, one: &str, many: &str) -> String {
    let count = count.into();
    format!("{count} {}", if count == 1 { one } else { many })
}
