//! A profile as JSON. These types are the format.

use serde::Serialize;
use warpscope_profile::{
    AccessProfile, Activity, ActivityKind, Advice, DispatchProfile, Line, Profile, ShaderProfile,
    Work,
};

use super::Comparison;
use super::occupancy::JsonAllocation;
use crate::json::each;
use crate::{JsonLocation, JsonReport, Report};

#[derive(Serialize)]
pub struct JsonProfile<'a> {
    #[serde(flatten)]
    report: JsonReport<'a>,
    #[serde(flatten)]
    summary: Summary<'a>,
    dispatches: Vec<JsonDispatch<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    against: Option<&'a Comparison<'a>>,
}

impl<'a> JsonProfile<'a> {
    pub fn against(self, against: Option<&'a Comparison<'a>>) -> Self {
        Self { against, ..self }
    }
}

/// What the HTML page has in common with the JSON report.
#[derive(Serialize)]
pub(super) struct Summary<'a> {
    device: &'a str,
    queue: &'static str,
    predicted_seconds: f64,
    host_wait_seconds: f64,
    device_idle_seconds: f64,
    advice: Vec<JsonAdvice<'a>>,
    timeline: Vec<JsonActivity<'a>>,
}

#[derive(Serialize)]
struct JsonDispatch<'a> {
    step: &'a str,
    groups: [u32; 3],
    start_seconds: f64,
    end_seconds: f64,
    #[serde(flatten)]
    work: JsonWork<'a>,
}

#[derive(Serialize)]
pub(super) struct JsonWork<'a> {
    shader: &'a str,
    workgroup_size: [u32; 3],
    subgroup_size: u32,
    #[serde(flatten)]
    allocation: JsonAllocation<'a>,
    workgroups: u64,
    workgroups_run: u64,
    sampled: bool,
    lane_utilization: f64,
    bottleneck: &'static str,
    bounds: Vec<JsonBound>,
    lines: Vec<JsonLine<'a>>,
}

#[derive(Serialize)]
struct JsonBound {
    name: &'static str,
    seconds: f64,
}

#[derive(Serialize)]
struct JsonLine<'a> {
    #[serde(flatten)]
    location: JsonLocation<'a>,
    seconds: f64,
    lane_utilization: f64,
    active_subgroups: u64,
    skipped_subgroups: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    bank_conflict_ways: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sectors_per_request: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    atomic_contention: Option<f64>,
    accesses: Vec<JsonAccess<'a>>,
    branches: Vec<JsonBranch<'a>>,
    barriers: Vec<JsonBarrier<'a>>,
}

#[derive(Serialize)]
struct JsonAccess<'a> {
    #[serde(flatten)]
    location: JsonLocation<'a>,
    name: &'a str,
    memory: &'static str,
    operation: &'static str,
    requests: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    sectors_per_request: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ideal_sectors_per_request: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bank_conflict_ways: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    atomic_contention: Option<f64>,
}

#[derive(Serialize)]
struct JsonBranch<'a> {
    #[serde(flatten)]
    location: JsonLocation<'a>,
    executions: u64,
    divergent: u64,
    becomes_select: bool,
}

#[derive(Serialize)]
struct JsonBarrier<'a> {
    #[serde(flatten)]
    location: JsonLocation<'a>,
    executions: u64,
    wait_seconds: f64,
    wait_share: f64,
}

#[derive(Serialize)]
struct JsonAdvice<'a> {
    topic: &'static str,
    message: &'a str,
    help: &'a str,
    #[serde(flatten)]
    location: Option<JsonLocation<'a>>,
    saving_seconds: f64,
    replayed: bool,
}

#[derive(Serialize)]
struct JsonActivity<'a> {
    kind: &'static str,
    step: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    queue: Option<&'a str>,
    start_seconds: f64,
    end_seconds: f64,
}

/// The report's own fields, and the profile's beside them.
pub fn json<'a>(report: &'a Report, profile: &'a Profile) -> JsonProfile<'a> {
    let dispatch = |dispatch: &'a DispatchProfile| JsonDispatch {
        step: &dispatch.label,
        groups: dispatch.groups,
        start_seconds: dispatch.start_seconds,
        end_seconds: dispatch.end_seconds,
        work: work(&profile.shaders[dispatch.shader], &dispatch.work),
    };
    let dispatches = each(&profile.dispatches, dispatch);
    JsonProfile { report: report.json(), summary: summary(profile), dispatches, against: None }
}

pub(super) fn summary(profile: &Profile) -> Summary<'_> {
    Summary {
        device: &profile.device.name,
        queue: profile.queue.name(),
        predicted_seconds: profile.predicted_seconds,
        host_wait_seconds: profile.timeline.host_wait_seconds(),
        device_idle_seconds: profile.timeline.idle_seconds(),
        advice: each(&profile.advice, advice),
        timeline: each(&profile.timeline.activities, activity),
    }
}

pub(super) fn work<'a>(shader: &'a ShaderProfile, work: &'a Work) -> JsonWork<'a> {
    JsonWork {
        shader: &shader.shader.name,
        workgroup_size: shader.map.workgroup_size,
        subgroup_size: shader.map.subgroup_size,
        allocation: JsonAllocation::new(&shader.allocation),
        workgroups: work.workgroups,
        workgroups_run: work.workgroups_run,
        sampled: work.sampled(),
        lane_utilization: work.lane_utilization,
        bottleneck: work.bottleneck().name(),
        bounds: each(&work.bounds, |&(bound, seconds)| JsonBound { name: bound.name(), seconds }),
        lines: each(&work.lines, line),
    }
}

fn line(line: &Line) -> JsonLine<'_> {
    JsonLine {
        location: (&line.location).into(),
        seconds: line.seconds,
        lane_utilization: line.lane_utilization,
        active_subgroups: line.active_subgroups,
        skipped_subgroups: line.skipped_subgroups,
        bank_conflict_ways: line.bank_conflict_ways(),
        sectors_per_request: line.sectors_per_request(),
        atomic_contention: line.atomic_contention(),
        accesses: each(&line.accesses, access),
        branches: each(&line.branches, |branch| JsonBranch {
            location: (&branch.location).into(),
            executions: branch.executions,
            divergent: branch.divergent,
            becomes_select: branch.becomes_select,
        }),
        barriers: each(&line.barriers, |barrier| JsonBarrier {
            location: (&barrier.location).into(),
            executions: barrier.executions,
            wait_seconds: barrier.wait_seconds,
            wait_share: barrier.wait_share,
        }),
    }
}

fn access(access: &AccessProfile) -> JsonAccess<'_> {
    JsonAccess {
        location: (&access.location).into(),
        name: &access.name,
        memory: access.memory.name(),
        operation: access.operation.name(),
        requests: access.requests,
        sectors_per_request: access.sectors_per_request,
        ideal_sectors_per_request: access.ideal_sectors_per_request,
        bank_conflict_ways: access.bank_conflict_ways,
        atomic_contention: access.atomic_contention,
    }
}

fn advice(advice: &Advice) -> JsonAdvice<'_> {
    JsonAdvice {
        topic: advice.topic.name(),
        message: &advice.message,
        help: &advice.help,
        location: advice.location.as_ref().map(Into::into),
        saving_seconds: advice.saving_seconds,
        replayed: advice.is_replayed,
    }
}

fn activity(activity: &Activity) -> JsonActivity<'_> {
    JsonActivity {
        kind: kind_name(activity.kind),
        step: &activity.label,
        queue: activity.queue.as_deref(),
        start_seconds: activity.start_seconds,
        end_seconds: activity.end_seconds,
    }
}

pub(super) fn kind_name(kind: ActivityKind) -> &'static str {
    match kind {
        ActivityKind::Dispatch => "dispatch",
        ActivityKind::Transfer => "transfer",
        ActivityKind::Barrier => "barrier",
        ActivityKind::QueueWait => "queue-wait",
        ActivityKind::HostSubmit => "host-submit",
        ActivityKind::HostWait => "host-wait",
    }
}
