//! Findings of kind `workgroup-wait`, and the words for what trials leave unchecked.

use warpscope_engine::Stall;
use warpscope_findings::{Finding, Incomplete, Kind, Severity, Site};
use warpscope_queue::DispatchRun;

use super::{finding, in_dispatch, site_in};
use crate::trials::Need;

/// For a checked run that stalled.
pub fn unchecked_after(run: &DispatchRun<'_>, stall: &Stall) -> Incomplete {
    Incomplete {
        message: format!(
            "{} stalled in a wait, so the code after that loop and any later steps were not checked",
            run.origin.label
        ),
        location: Some(run.dispatch.shader.locate(stall.word)),
        help: None,
    }
}

/// For a hostile schedule that neither ended nor provably stalled.
pub fn endless_trial(run: &DispatchRun<'_>, word: Option<u32>, steps: u64) -> Incomplete {
    Incomplete {
        message: format!(
            "with its workgroups in another order, {} was still running after {steps} steps, so it \
             may wait for ever",
            run.origin.label
        ),
        location: word.map(|word| run.dispatch.shader.locate(word)),
        help: Some(
            "if the loop waits for another workgroup, let it give up after fewer tries".into(),
        ),
    }
}

pub fn unfinished_in_reverse(run: &DispatchRun<'_>) -> Incomplete {
    Incomplete {
        message: format!(
            "{} did not reach its end with its invocations in reverse order, so it was not fully \
             checked for races in that order",
            run.origin.label
        ),
        location: None,
        help: Some("look for a loop whose end depends on what an atomic returns".into()),
    }
}

pub fn race_in_reverse(mut race: Finding) -> Finding {
    race.notes.push("this shows when the invocations run in reverse order".into());
    race
}

pub fn later_runs_untried(shader: &str, tried: u32) -> String {
    format!("only the first {tried} runs of `{shader}` at each size were tried in other orders")
}

pub fn orders_untried(shader: &str) -> String {
    format!(
        "what `{shader}` does depends on who reaches an atomic first; `check --schedules N` tries \
         more orders"
    )
}

pub fn atomics_untried(shader: &str) -> String {
    format!(
        "the atomics of `{shader}` were not tried in other orders, since an error decides its results"
    )
}

pub fn atomics_sampled(run: &DispatchRun<'_>, groups: usize) -> String {
    format!(
        "the atomics of `{}` were tried in other orders in {groups} of {} workgroups",
        run.dispatch.shader.name,
        run.launch.group_count()
    )
}

pub fn wait(run: &DispatchRun<'_>, need: Need, stall: &Stall) -> Finding {
    let need = if stall.lanes_parked { Need::IndependentLanes } else { need };
    let second_dispatch = "end the dispatch here and do the rest in a second one";
    let (message, note, help) = match need {
        Need::Impossible => (
            "a loop waits for ever",
            "every workgroup has ended or waits too, so nothing can change what it polls".into(),
            "make sure that some invocation stores the awaited value, or limit the tries".into(),
        ),
        Need::IndependentLanes => (
            "an invocation waits for another of its own subgroup",
            "the other cannot go on until this one leaves the loop, as no API promises that the \
             invocations of a subgroup run independently"
                .into(),
            "let one invocation do it for the subgroup, or use an atomic operation that needs no \
             wait"
                .into(),
        ),
        Need::AllResident => (
            "a workgroup waits for others that must be resident at the same time",
            format!(
                "no API promises that; with room for one workgroup, the other {} never start",
                stall.unstarted_groups
            ),
            format!("{second_dispatch}, or let the last workgroup to arrive go on alone"),
        ),
        Need::StartOrder => (
            "a workgroup waits for another that must have started first",
            "no API promises the order in which workgroups start; in another order, this one \
             keeps its place from the one that it waits for"
                .into(),
            format!(
                "{second_dispatch}; or number workgroups by an atomic counter, and compute the \
                 value here after a limited number of tries"
            ),
        ),
        Need::Fairness => (
            "a workgroup waits for another that must keep running",
            format!(
                "it spins for as long as {} is paused; most desktop GPUs keep started workgroups \
                 running, but no API promises it",
                stall.held_group.map_or("the other".into(), |group| run.name_group(group))
            ),
            format!("limit the tries and then compute the value here, or {second_dispatch}"),
        ),
    };
    let shader = &run.dispatch.shader;
    let by = run.invocation(stall.group, stall.local_index);
    let who = in_dispatch(run, by);
    let words = stall.polls.iter().map(|&poll| run.kernel().function.site(poll).word);
    let site = |(position, word)| {
        let label = if position == 0 { format!("{who} spins here") } else { "and here".into() };
        Site { invocation: Some(by), ..site_in(shader, word, label, position == 0) }
    };
    let mut sites: Vec<_> = words.enumerate().map(site).collect();
    sites.dedup_by(|a, b| a.location == b.location);
    let severity = if need == Need::Fairness { Severity::Warning } else { Severity::Error };
    Finding {
        sites,
        notes: vec![note],
        help: Some(help),
        ..finding(Kind::WorkgroupWait, severity, message.into())
    }
}
