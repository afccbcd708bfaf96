//! Findings of kinds `subgroup-size` and `order-dependent` that come of running a workload again.

use warpscope_findings::{Difference, Finding, Incomplete, Kind, Severity, Site};
use warpscope_shader::Location;

use super::{finding, site};

/// Where results that change with the subgroup size come from.
pub enum SizeSites {
    SubgroupOperations(Vec<Location>),
    /// The shader sees the size only through built-in variables.
    Stores(Vec<Location>),
}

/// `sizes` are those whose results differ from `base`'s, and `difference` is that of the last.
pub fn results_change_with_size(
    base: u32,
    sizes: &[u32],
    difference: Difference,
    sites: SizeSites,
) -> Finding {
    let Difference { element, values: [usual, other], count } = &difference;
    let size = sizes.last().unwrap_or(&base);
    let message = format!("the results change at {}", name_sizes(sizes));
    Finding {
        sites: match sites {
            SizeSites::SubgroupOperations(places) => labelled(places, "this works on one subgroup"),
            SizeSites::Stores(places) => labelled(places, "this stores a result"),
        },
        notes: vec![format!(
            "`{element}` is {usual} at size {base} and {other} at size {size}; values that differ: \
             {count}"
        )],
        help: Some(size_help(base)),
        difference: Some(difference),
        ..finding(Kind::SubgroupSize, Severity::Warning, message)
    }
}

/// `found` is from the first of `sizes`, and `base` does not show it.
pub fn fault_at_sizes(mut found: Finding, sizes: &[u32], base: u32) -> Finding {
    let (kind, size) = (found.kind.name(), sizes[0]);
    found.notes.push(format!("this `{kind}` finding is from size {size}, and absent at {base}"));
    Finding {
        kind: Kind::SubgroupSize,
        severity: Severity::Warning,
        message: format!("at {}, {}", name_sizes(sizes), found.message),
        help: Some(size_help(base)),
        subgroup_size: Some(size),
        ..found
    }
}

pub fn incomplete_at_size(gap: Incomplete, size: u32) -> Incomplete {
    Incomplete { message: format!("at subgroup size {size}, {}", gap.message), ..gap }
}

fn size_help(base: u32) -> String {
    format!(
        "allow for any number and size of subgroups; or require the size in the pipeline, and \
         pass `--subgroup-size {base}`"
    )
}

/// Such as `subgroup sizes 4, 8 and 16`.
fn name_sizes(sizes: &[u32]) -> String {
    let mut names: Vec<_> = sizes.iter().map(u32::to_string).collect();
    let last = names.pop().unwrap_or_default();
    match names.is_empty() {
        true => format!("subgroup size {last}"),
        false => format!("subgroup sizes {} and {last}", names.join(", ")),
    }
}

/// The shuffled schedules whose results differ from those in order.
pub struct DifferingSchedules {
    pub count: u32,
    pub tried: u32,
    /// The first of them, and how it differs.
    pub seed: u64,
    pub difference: Difference,
}

pub fn results_change_with_schedule(found: DifferingSchedules, places: Vec<Location>) -> Finding {
    let DifferingSchedules { count, tried, seed, difference } = found;
    let Difference { element, values: [ordered, shuffled], .. } = &difference;
    let message = "the results change with the schedule".into();
    Finding {
        sites: labelled(places, "the order of invocations shows here"),
        notes: vec![
            format!("`{element}` is {ordered} in order, and {shuffled} under another schedule"),
            format!("{count} of {tried} differ; repeat with `--schedules 1 --seed {seed}`"),
        ],
        help: Some(
            "if any order will do, nothing is wrong; otherwise use an operation that commutes, \
             such as a minimum, or take positions from a prefix sum"
                .into(),
        ),
        difference: Some(difference),
        ..finding(Kind::OrderDependent, Severity::Warning, message)
    }
}

/// The remark in place of that finding, where another may be the cause.
pub fn results_change_after(cause: Kind, found: &DifferingSchedules) -> String {
    let (DifferingSchedules { count, tried, .. }, kind) = (found, cause.name());
    format!(
        "the results differ in {count} of {tried} schedules, which a finding of kind `{kind}` may \
         explain"
    )
}

pub fn fault_in_schedule(mut found: Finding, seed: u64) -> Finding {
    let note = format!("this needs another schedule; repeat with `--schedules 1 --seed {seed}`");
    found.notes.push(note);
    found
}

/// With no seed it is the schedule in order.
pub fn unfinished_schedule(seed: Option<u64>) -> Incomplete {
    let which = seed.map_or("in order".into(), |seed| format!("of seed {seed}"));
    Incomplete {
        message: format!(
            "the schedule {which} did not reach its end, so its results were not compared"
        ),
        location: None,
        help: Some(
            "unless a loop never ends, raise `--budget` or dispatch fewer workgroups".into(),
        ),
    }
}

fn labelled(places: Vec<Location>, label: &str) -> Vec<Site> {
    places.into_iter().enumerate().map(|(at, place)| site(place, label, at == 0)).collect()
}
