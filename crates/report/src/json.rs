//! The JSON report. These types are the format: internal ones may change without touching it.

use std::borrow::Cow;

use serde::Serialize;
use warpscope_findings::{
    Address, Chosen, Difference, Finding, Invocation, MemoryAccess, NeverRan, Severity, StepAccess,
};
use warpscope_shader::Location;

use crate::{Report, Row, Status, searched};

/// Raised only when a field changes its meaning or goes away.
pub const SCHEMA: u32 = 1;

#[derive(Serialize)]
pub struct JsonReport<'a> {
    schema: u32,
    status: Status,
    execute_seconds: f64,
    findings: Vec<JsonFinding<'a>>,
    failed_expectations: &'a [String],
    incomplete: Vec<JsonIncomplete<'a>>,
    defaulted: Vec<JsonDefault<'a>>,
    never_ran: Vec<JsonNeverRan<'a>>,
    remarks: &'a [String],
    printed: Vec<JsonPrinted<'a>>,
    suppressed: Vec<JsonFinding<'a>>,
    unused_suppressions: Vec<JsonUnused<'a>>,
    dispatch_count: u64,
    invocation_count: u64,
    inputs: Vec<JsonInput<'a>>,
    passed_over: &'a [String],
}

#[derive(Serialize)]
struct JsonInput<'a> {
    file: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    entry: Option<&'a str>,
    status: Status,
    errors: usize,
    warnings: usize,
    notes: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    refused: Option<&'a str>,
}

#[derive(Serialize)]
pub struct JsonFinding<'a> {
    kind: &'static str,
    severity: &'static str,
    count: u64,
    message: &'a str,
    sites: Vec<JsonSite<'a>>,
    steps: Vec<JsonStep<'a>>,
    notes: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    help: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    difference: Option<JsonDifference<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    inputs: Option<Vec<JsonDefault<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reproduce: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    debug: Option<&'a [String]>,
}

/// A place with a line and column, or else with a SPIR-V instruction.
#[derive(Serialize)]
#[serde(untagged)]
pub enum JsonLocation<'a> {
    Source { file: &'a str, line: u32, column: u32 },
    Binary { file: &'a str, instruction: &'a str },
}

#[derive(Serialize)]
struct JsonSite<'a> {
    #[serde(flatten)]
    location: JsonLocation<'a>,
    label: &'a str,
    primary: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    invocation: Option<JsonInvocation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    access: Option<JsonMemoryAccess<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<JsonCode<'a>>,
}

#[derive(Serialize)]
struct JsonCode<'a> {
    line: u32,
    lines: &'a [(u32, String)],
    legend: &'a [String],
}

#[derive(Serialize)]
struct JsonInvocation {
    global_id: [u32; 3],
    workgroup_id: [u32; 3],
    local_id: [u32; 3],
    subgroup: u32,
}

#[derive(Serialize)]
struct JsonMemoryAccess<'a> {
    mode: &'static str,
    element: &'a str,
    indices: &'a [i32],
    #[serde(flatten)]
    address: Option<JsonAddress<'a>>,
}

/// A pointer is text, since many readers of JSON would round it.
#[derive(Serialize)]
#[serde(untagged)]
enum JsonAddress<'a> {
    Shared { shared_byte: u32 },
    Allocation { resource: &'a str, byte: u32 },
    Pointer { pointer: String },
}

#[derive(Serialize)]
struct JsonStepAccess<'a> {
    mode: &'static str,
    resource: &'a str,
    bytes: [u32; 2],
}

#[derive(Serialize)]
struct JsonDifference<'a> {
    element: &'a str,
    values: &'a [String; 2],
    count: u64,
}

#[derive(Serialize)]
struct JsonStep<'a> {
    step: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<u32>,
    label: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    access: Option<JsonStepAccess<'a>>,
}

#[derive(Serialize)]
struct JsonIncomplete<'a> {
    message: Cow<'a, str>,
    #[serde(flatten)]
    location: Option<JsonLocation<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    help: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unreached: Vec<JsonNeverRan<'a>>,
}

#[derive(Serialize)]
struct JsonDefault<'a> {
    name: &'a str,
    value: &'a str,
}

#[derive(Serialize)]
struct JsonNeverRan<'a> {
    #[serde(flatten)]
    location: JsonLocation<'a>,
    what: &'a str,
}

#[derive(Serialize)]
struct JsonPrinted<'a> {
    #[serde(flatten)]
    location: JsonLocation<'a>,
    global_id: [u32; 3],
    text: &'a str,
}

#[derive(Serialize)]
struct JsonUnused<'a> {
    file: &'a str,
    line: u32,
    message: &'a str,
}

impl<'a> From<&'a Location> for JsonLocation<'a> {
    fn from(location: &'a Location) -> Self {
        match &location.span {
            Some(span) => {
                Self::Source { file: &span.file.path, line: span.line, column: span.column }
            }
            None => Self::Binary { file: &location.shader, instruction: &location.instruction },
        }
    }
}

impl<'a> From<&'a Finding> for JsonFinding<'a> {
    fn from(finding: &'a Finding) -> Self {
        let chosen = finding.chosen.as_ref();
        Self {
            kind: finding.kind.name(),
            severity: finding.severity.name(),
            count: finding.count,
            message: &finding.message,
            sites: each(&finding.sites, |site| JsonSite {
                location: (&site.location).into(),
                label: &site.label,
                primary: site.primary,
                invocation: site.invocation.map(Into::into),
                access: site.access.as_ref().map(Into::into),
                code: site.code.as_ref().map(|code| JsonCode {
                    line: code.line,
                    lines: &code.lines,
                    legend: &code.legend,
                }),
            }),
            steps: each(&finding.steps, |step| JsonStep {
                step: &step.step,
                file: step.place.as_ref().map(|(file, _)| file.as_str()),
                line: step.place.as_ref().map(|(_, line)| *line),
                label: &step.label,
                access: step.access.as_ref().map(Into::into),
            }),
            notes: &finding.notes,
            help: finding.help.as_deref(),
            difference: finding.difference.as_ref().map(Into::into),
            inputs: chosen.map(|it| each(&it.inputs, |(name, value)| JsonDefault { name, value })),
            reproduce: chosen.map(Chosen::all_arguments),
            debug: finding.debug.as_deref(),
        }
    }
}

impl From<Invocation> for JsonInvocation {
    fn from(Invocation { workgroup_id, local_id, global_id, subgroup }: Invocation) -> Self {
        Self { global_id, workgroup_id, local_id, subgroup }
    }
}

impl<'a> From<&'a MemoryAccess> for JsonMemoryAccess<'a> {
    fn from(MemoryAccess { mode, element, address }: &'a MemoryAccess) -> Self {
        let address = address.as_ref().map(|address| match *address {
            Address::Shared { byte } => JsonAddress::Shared { shared_byte: byte },
            Address::Allocation { ref name, byte } => {
                JsonAddress::Allocation { resource: name, byte }
            }
            Address::Pointer(address) => JsonAddress::Pointer { pointer: format!("{address:#x}") },
        });
        Self { mode: mode.name(), element: &element.name, indices: &element.indices, address }
    }
}

impl<'a> From<&'a StepAccess> for JsonStepAccess<'a> {
    fn from(StepAccess { mode, allocation, bytes }: &'a StepAccess) -> Self {
        Self { mode: mode.name(), resource: allocation, bytes: [bytes.start, bytes.end] }
    }
}

impl<'a> From<&'a Difference> for JsonDifference<'a> {
    fn from(Difference { element, values, count }: &'a Difference) -> Self {
        Self { element, values, count: *count }
    }
}

impl<'a> From<&'a NeverRan> for JsonNeverRan<'a> {
    fn from(site: &'a NeverRan) -> Self {
        Self { location: (&site.location).into(), what: &site.what }
    }
}

impl<'a> From<&'a Row> for JsonInput<'a> {
    fn from(row: &'a Row) -> Self {
        Self {
            file: &row.file,
            entry: row.entry.as_deref(),
            status: if row.refusal.is_some() { Status::Incomplete } else { row.report.status() },
            errors: row.report.count(Severity::Error),
            warnings: row.report.count(Severity::Warning),
            notes: row.report.count(Severity::Note),
            refused: row.refusal.as_deref(),
        }
    }
}

pub(crate) fn each<'a, T, U>(items: &'a [T], convert: impl Fn(&'a T) -> U) -> Vec<U> {
    items.iter().map(convert).collect()
}

impl Report {
    /// Other commands add their own fields with `#[serde(flatten)]`.
    pub fn json(&self) -> JsonReport<'_> {
        let outcome = &self.outcome;
        let incomplete = outcome.incomplete.iter().map(|gap| JsonIncomplete {
            message: gap.message.as_str().into(),
            location: gap.location.as_ref().map(Into::into),
            help: gap.help.as_deref(),
            unreached: Vec::new(),
        });
        let unreached = outcome.unreached.iter().map(|code| JsonIncomplete {
            message: searched::unreached_message(code).into(),
            location: code.condition.as_ref().map(Into::into),
            help: Some(searched::UNREACHED_HELP),
            unreached: each(&code.sites, Into::into),
        });
        let refused = self.refusals().into_iter().map(|(row, cause)| {
            let cause = cause.lines().next().unwrap_or_default();
            let message = format!("{} was refused: {cause}", row.file).into();
            JsonIncomplete { message, location: None, help: None, unreached: Vec::new() }
        });
        JsonReport {
            schema: SCHEMA,
            status: self.status(),
            execute_seconds: outcome.execute_seconds,
            findings: each(&outcome.findings, Into::into),
            failed_expectations: &outcome.failed_expectations,
            incomplete: incomplete.chain(unreached).chain(refused).collect(),
            defaulted: each(&outcome.defaulted, |(name, value)| JsonDefault { name, value }),
            never_ran: each(&outcome.never_ran, Into::into),
            remarks: &outcome.remarks,
            printed: each(&outcome.printed, |line| JsonPrinted {
                location: (&line.location).into(),
                global_id: line.global_id,
                text: &line.text,
            }),
            suppressed: each(&self.suppressed, |suppressed| (&suppressed.finding).into()),
            unused_suppressions: each(&self.unused_suppressions, |unused| JsonUnused {
                file: &unused.file,
                line: unused.line,
                message: &unused.message,
            }),
            dispatch_count: outcome.dispatches,
            invocation_count: outcome.invocations,
            inputs: each(&self.rows, Into::into),
            passed_over: &self.passed_over,
        }
    }
}
