//! What a search found, as JSON. These types are the format.

use std::collections::BTreeMap;

use serde::Serialize;
use warpscope_profile::Bottleneck;
use warpscope_report::{JsonFinding, JsonLocation, SCHEMA};

use super::candidates::{Candidate, Change};
use super::ranking::Score;
use super::results::Results;
use super::vet::{Cause, Dropped, Sound};

#[derive(Serialize)]
struct Json<'a> {
    schema: u32,
    #[serde(flatten)]
    first: JsonResults<'a>,
    others: Vec<JsonResults<'a>>,
}

#[derive(Serialize)]
struct JsonResults<'a> {
    shader: &'a str,
    best: Option<JsonCandidate<'a>>,
    devices: Vec<JsonDevice<'a>>,
    dropped: Vec<JsonDropped<'a>>,
    findings: Vec<JsonFinding<'a>>,
    pinned: Option<JsonPin<'a>>,
    /// The flags that give the inputs which were chosen.
    arguments: Vec<String>,
    remarks: Vec<String>,
}

#[derive(Serialize)]
struct JsonCandidate<'a> {
    workgroup_size: Option<[u32; 3]>,
    groups: Option<[u32; 3]>,
    values: BTreeMap<&'a str, &'a str>,
    changes: Vec<JsonChange<'a>>,
    as_written: bool,
}

#[derive(Serialize)]
struct JsonChange<'a> {
    name: Option<&'a str>,
    #[serde(flatten)]
    place: Option<JsonLocation<'a>>,
    from: u64,
    to: u64,
}

#[derive(Serialize)]
struct JsonDevice<'a> {
    device: &'a str,
    vendor: &'a str,
    measured: bool,
    ranking: Vec<JsonScore<'a>>,
}

#[derive(Serialize)]
struct JsonScore<'a> {
    #[serde(flatten)]
    candidate: JsonCandidate<'a>,
    seconds: f64,
    registers: Option<u32>,
    resident_workgroups: Option<u32>,
    bottleneck: Option<&'a str>,
}

#[derive(Serialize)]
struct JsonDropped<'a> {
    #[serde(flatten)]
    candidate: JsonCandidate<'a>,
    cause: Cause,
    reason: String,
}

#[derive(Serialize)]
struct JsonPin<'a> {
    #[serde(flatten)]
    place: Option<JsonLocation<'a>>,
    reason: &'a str,
    evidence: Option<&'a str>,
}

pub fn json<'a>(first: &'a Results<'_>, others: &'a [Results<'_>]) -> impl Serialize + 'a {
    Json { schema: SCHEMA, first: results(first), others: others.iter().map(results).collect() }
}

fn results<'a>(results: &'a Results<'_>) -> JsonResults<'a> {
    let sound = |index: usize| {
        let Sound { candidate: own, workgroup_size, groups, .. } = &results.sound[index];
        candidate(own, Some(*workgroup_size), *groups)
    };
    let score = |score: &Score| JsonScore {
        candidate: sound(score.candidate),
        seconds: score.seconds,
        registers: score.registers,
        resident_workgroups: score.resident_workgroups,
        bottleneck: score.bottleneck.map(Bottleneck::name),
    };
    let devices = results.rankings.iter().map(|ranking| JsonDevice {
        device: &ranking.device,
        vendor: &ranking.vendor,
        measured: ranking.is_measured,
        ranking: ranking.scores.iter().map(score).collect(),
    });
    let dropped = |it: &'a Dropped| JsonDropped {
        candidate: candidate(&it.candidate, it.workgroup_size, it.groups),
        cause: it.cause,
        reason: it.placed_reason(),
    };
    JsonResults {
        shader: &results.problem.name,
        best: results.best().map(|(index, _)| sound(index)),
        devices: devices.collect(),
        dropped: results.dropped.iter().map(dropped).collect(),
        findings: results.as_written.findings.iter().map(Into::into).collect(),
        pinned: results.pin.as_ref().map(|pin| JsonPin {
            place: pin.location.as_ref().map(Into::into),
            reason: &pin.reason,
            evidence: pin.evidence.as_deref(),
        }),
        arguments: results.problem.typical.inputs.arguments(),
        remarks: results.remarks(),
    }
}

fn candidate(
    candidate: &Candidate,
    workgroup_size: Option<[u32; 3]>,
    groups: Option<[u32; 3]>,
) -> JsonCandidate<'_> {
    JsonCandidate {
        workgroup_size,
        groups,
        values: candidate.values.iter().map(|(name, value)| (&**name, &**value)).collect(),
        changes: candidate.changes.iter().map(change).collect(),
        as_written: *candidate == Candidate::default(),
    }
}

fn change(change: &Change) -> JsonChange<'_> {
    let place = change.span.as_ref().map(|span| JsonLocation::Source {
        file: &span.file.path,
        line: span.line,
        column: span.column,
    });
    JsonChange { name: change.name.as_deref(), place, from: change.from, to: change.to }
}
