//! What the checks found, as data.

mod kind;
mod picture;
mod witness;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

pub use kind::Kind;
pub use picture::{Mark, Picture};
use serde::{Deserialize, Serialize};
use warpscope_memory::AllocationId;
use warpscope_shader::{Excerpt, Location};
pub use witness::{AccessMode, Address, Difference, Element, Invocation, MemoryAccess, StepAccess};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Severity {
    Note,
    Warning,
    Error,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

/// One fault, however often it happened. Code in its texts stands between backticks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: Kind,
    pub severity: Severity,
    pub count: u64,
    /// One line, with no full stop.
    pub message: String,
    /// The places in shaders, each with its part of one real witness.
    pub sites: Vec<Site>,
    /// The steps or API calls involved, the earlier first.
    pub steps: Vec<StepSite>,
    pub notes: Vec<String>,
    /// A fix that would work.
    pub help: Option<String>,
    /// Present where two runs that must agree gave different results.
    pub difference: Option<Difference>,
    /// Present where it shows only at other subgroup sizes than the run's: that of the witness.
    pub subgroup_size: Option<u32>,
    /// Present where inputs that a search chose led to it.
    pub chosen: Option<Chosen>,
    /// The arguments of `warpscope debug` that open it at the witness.
    pub debug: Option<Vec<String>>,
}

/// The searched inputs behind a finding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Chosen {
    /// The few that matter, as name and value.
    pub inputs: Vec<(String, String)>,
    /// The arguments that give the fault again with no search, on top of the user's own.
    pub arguments: Vec<String>,
    /// The user's own.
    pub given: Vec<String>,
}

impl Chosen {
    pub fn all_arguments(&self) -> Vec<String> {
        [&self.given[..], &self.arguments].concat()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Site {
    pub location: Location,
    /// Such as `invocation 31 (subgroup 0) writes running[31]`.
    pub label: String,
    /// The place that the finding's heading points at.
    pub primary: bool,
    /// The one that the label names.
    pub invocation: Option<Invocation>,
    pub access: Option<MemoryAccess>,
    /// Stands in for the source, where there is none.
    pub code: Option<Excerpt>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepSite {
    /// The step or call, such as ``step 3 (dispatch `rows`)``.
    pub step: String,
    /// Its file and line.
    pub place: Option<(String, u32)>,
    /// What it did, such as ``writes bytes 0..4096 of `counts` ``.
    pub label: String,
    pub access: Option<StepAccess>,
}

/// Why a run was not fully checked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Incomplete {
    pub message: String,
    pub location: Option<Location>,
    pub help: Option<String>,
}

/// An access or barrier that no invocation reached.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NeverRan {
    pub location: Location,
    /// Such as ``store to `result` `` or `barrier`.
    pub what: String,
}

/// Accesses and barriers that other inputs might reach, but that none of the chosen ones did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unreached {
    /// The step, in a job of several dispatches.
    pub step: Option<String>,
    /// The condition that kept every invocation out. `None` where no workgroup was dispatched.
    pub condition: Option<Location>,
    /// The open inputs on which it depends.
    pub inputs: Vec<String>,
    pub sites: Vec<NeverRan>,
}

/// A line that a shader printed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Printed {
    pub location: Location,
    pub global_id: [u32; 3],
    pub text: String,
}

/// The values of one of a job's results that are not as expected.
#[derive(Clone, Debug, PartialEq)]
pub struct Mismatch {
    /// Its position among the failed expectations, and among the job's outputs.
    pub expectation: usize,
    pub output: usize,
    /// The first, such as `counts[3]`.
    pub element: String,
    /// The byte offset of each. There is at least one.
    pub offsets: Vec<u32>,
}

/// All that there is to say about a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub findings: Vec<Finding>,
    pub incomplete: Vec<Incomplete>,
    pub never_ran: Vec<NeverRan>,
    /// Like `incomplete`, these leave the verdict open, but the run's results are whole.
    pub unreached: Vec<Unreached>,
    /// The SPIR-V instructions of the sites that ran, by the label and line of their step.
    #[serde(skip)]
    pub reached: BTreeMap<(String, Option<u32>), BTreeSet<u32>>,
    /// No shader stored to a buffer or an image, although one has code that does.
    pub stored_nothing: bool,
    /// The inputs that the user left to warpscope, as name and value.
    pub defaulted: Vec<(String, String)>,
    /// What was assumed, sampled or left out by the user's choice.
    pub remarks: Vec<String>,
    /// A description of each expectation that did not hold.
    pub failed_expectations: Vec<String>,
    /// Where those of a job differ.
    #[serde(skip)]
    pub mismatches: Vec<Mismatch>,
    /// Made only for the HTML report.
    #[serde(skip)]
    pub pictures: Vec<Picture>,
    pub printed: Vec<Printed>,
    /// The allocations of guessed size that were overrun, each with the bytes that it needs.
    /// That is 0 where it is not known, as for an image.
    #[serde(skip)]
    pub outgrown: Vec<(AllocationId, u64)>,
    /// The bytes of outputs that nothing stored.
    #[serde(skip)]
    pub unwritten: Vec<(AllocationId, Vec<Range<u64>>)>,
    pub dispatches: u64,
    pub invocations: u64,
    pub execute_seconds: f64,
}

impl Outcome {
    /// Whether no reason is left to doubt that the findings are all there are.
    pub fn is_complete(&self) -> bool {
        self.incomplete.is_empty() && self.unreached.is_empty()
    }
}

/// Such as `a, b and c`. A long list ends in a count.
pub fn listed(items: impl IntoIterator<Item = String>) -> String {
    const NAMED: usize = 4;
    let mut items: Vec<_> = items.into_iter().collect();
    if items.len() > NAMED + 1 {
        let more = format!("{} more", items.len() - NAMED);
        items.splice(NAMED.., [more]);
    }
    match items.pop() {
        Some(last) if !items.is_empty() => format!("{} and {last}", items.join(", ")),
        last => last.unwrap_or_default(),
    }
}
