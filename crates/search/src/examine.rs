//! The search of one compiled job, from its plain run to its verdicts.

use std::sync::Arc;

use warpscope_check::Options;
use warpscope_commands::Readbacks;
use warpscope_findings::{Incomplete, Outcome, Severity};
use warpscope_job::{Binding, Inputs, Job, Outline, Recipe, Result, analysed};
use warpscope_kernel::{self as kernel, Batching, Kernel, Kind, Op};
use warpscope_queue::Programs;

use crate::blame::{Judge, Judgements, is_judged};
use crate::explore::Explorer;
use crate::runner::{End, Runner, TrialId};
use crate::subject::{Code, Subject};
use crate::variable::Variable;
use crate::{DEFAULT_SECONDS, checked};

pub struct Examined {
    /// The job on plain defaults, and what its run gave.
    pub job: Job,
    pub outcome: Outcome,
    pub readbacks: Readbacks,
    /// `None` where that one run says all there is to say.
    pub searched: Option<Outcome>,
}

/// With `searches` off, only the plain run is made, and only if it ends.
pub fn examine(
    recipe: &mut Recipe,
    options: &Options,
    seconds: f64,
    searches: bool,
) -> Result<Examined> {
    let (programs, mut job) = (Programs::new(options.settings.simd), recipe.build()?);
    let (outline, original) = (job.outline.clone(), recipe.clone());
    let mut run_plain = |job| recipe.fit(job, |workload| checked(workload, options, &programs));
    let Some(kernels) = is_open(&outline).then(|| kernels(&outline, options, &programs)).flatten()
    else {
        let (job, (outcome, readbacks)) = run_plain(job)?;
        return Ok(Examined { job, outcome, readbacks, searched: None });
    };
    let subject = Subject::new(&outline, &kernels);
    let mut runner = Runner::new(&subject, &original, (options, &programs), seconds);
    let is_steered = seconds > 0.0 && subject.variables.iter().any(|it| it.role.steers);
    let (seeds, probing) = programs.timed(|| is_steered.then(|| runner.find_baseline()));
    let is_endless = is_steered && {
        let plain = runner.probe(subject.plain());
        matches!(runner.trials[plain].end, End::Endless { .. })
    };
    job.is_abandoned = is_endless;
    let (job, (mut outcome, readbacks)) = match is_endless {
        true => (job, (Outcome { incomplete: vec![endless()], ..Outcome::default() }, Vec::new())),
        false => run_plain(job)?,
    };
    if !is_endless {
        runner.coverage.add(&outcome);
    }
    if searches
        && (is_steered || (seconds > 0.0 && data_matters(&subject, options, &programs, &outcome)))
    {
        let (searched, seconds) = programs.timed(|| search(&mut runner, seeds, &outcome));
        let searched = Some(Outcome { execute_seconds: probing + seconds, ..searched });
        return Ok(Examined { job, outcome, readbacks, searched });
    }
    if outcome.incomplete.is_empty() && runner.has_unchecked() {
        runner.step_limit = options.settings.budget;
        let plain = runner.probe(subject.plain());
        outcome.unreached = runner.unreached(&[plain]);
    }
    Ok(Examined { job, outcome, readbacks, searched: None })
}

/// Inputs with which the job runs as much of its code as the search could reach in one run, and
/// keeps the assumptions that were found.
pub fn starting_inputs(recipe: &Recipe, options: &Options) -> Result<(Inputs, Outline)> {
    let (programs, outline) = (Programs::new(options.settings.simd), recipe.build()?.outline);
    let Some(kernels) = kernels(&outline, options, &programs) else {
        return Ok((Inputs::default(), outline));
    };
    let subject = Subject::new(&outline, &kernels);
    let mut runner = Runner::new(&subject, recipe, (options, &programs), DEFAULT_SECONDS);
    let seeds = runner.find_baseline();
    let best = best_trial(&mut runner, seeds, true);
    let inputs = subject.inputs(&runner.trials[best].values, |_| true);
    let outline = recipe.with(&inputs)?.build()?.outline;
    Ok((inputs, outline))
}

/// A trial that stores results, has no more faults than the baseline, and reaches most.
/// Unless it `is_thorough`, a baseline that reaches everything with no finding ends the search.
pub fn best_trial(runner: &mut Runner<'_, '_>, seeds: Vec<TrialId>, is_thorough: bool) -> TrialId {
    if !is_thorough && runner.sites_reached(seeds[0]) == runner.sites() {
        runner.check(seeds[0], false);
        if runner.trials[seeds[0]].checked.as_ref().is_some_and(|it| it.findings.is_empty()) {
            return seeds[0];
        }
    }
    let (baseline, corpus) = explore(runner, seeds, &mut Judgements::default());
    let faults = |id: TrialId| {
        let findings = runner.trials[id].checked.as_ref().map(|it| it.findings.iter());
        findings.map(|all| all.filter(|it| it.severity > Severity::Note).count())
    };
    let rank = |&id: &TrialId| {
        let mut pairs = runner.subject.variables.iter().zip(&runner.trials[id].values);
        let is_natural = faults(id).is_some_and(|own| Some(own) <= faults(baseline))
            && !pairs.any(|(it, value)| it.is_degenerate(value));
        let storing = runner.storing_share(id);
        (
            storing > 0.0,
            is_natural || id == baseline,
            runner.sites_reached(id),
            (4.0 * storing) as u32,
        )
    };
    corpus.into_iter().rev().chain([baseline]).max_by_key(rank).unwrap_or(baseline)
}

/// Whether anything at all was left open. Whether a shader reads it takes longer to find out.
pub fn is_open(outline: &Outline) -> bool {
    let has_gap = |(binding, resource): (&Binding, &warpscope_shader::Resource)| {
        let (Binding::Uniforms { given }, Some(layout), true) =
            (binding, resource.kind.layout(), resource.used)
        else {
            return false;
        };
        let mut is_given = true;
        layout.for_each_scalar(layout.size(), &mut |at, _| {
            is_given &= given.iter().any(|it| it.contains(&at))
        });
        !is_given
    };
    outline.resources.iter().any(|it| it.contents_are_open || it.extent_is_open)
        || outline.dispatches.iter().any(|dispatch| {
            dispatch.groups_are_open
                || dispatch.bindings.iter().zip(&dispatch.shader.reflection.resources).any(has_gap)
        })
}

/// `None` if one cannot run, which the plain run will explain.
pub fn kernels(
    outline: &Outline,
    options: &Options,
    programs: &Programs,
) -> Option<Vec<Arc<Kernel>>> {
    let each = outline.dispatches.iter().map(|dispatch| {
        let how = analysed(dispatch.subgroup_size.unwrap_or(options.settings.subgroup_size));
        Some(programs.get(&dispatch.shader, how).ok()?.kernel().clone())
    });
    each.collect()
}

/// Where no open input decides a path or an address, other values can still tell stores of one
/// value from stores of several, show in results that are compared, leave an operation's domain, or
/// excuse a fault.
fn data_matters(
    subject: &Subject<'_>,
    options: &Options,
    programs: &Programs,
    plain: &Outcome,
) -> bool {
    let is_data = |it: &Variable| !it.is_groups() && !it.is_extent() && !it.role.synchronises;
    let values_show = subject.codes.iter().any(|code| {
        options.schedules > 0
            || has_domains(code, programs)
            || (code.kernel.function.sees_subgroups && !options.sweep.is_empty())
            || code.graph.accesses.iter().any(|it| it.access.kind.is_atomic())
    });
    let has_faults = plain.findings.iter().any(is_judged);
    subject
        .variables
        .iter()
        .any(|it| (values_show && is_data(it)) || (has_faults && (is_data(it) || it.is_groups())))
}

/// Whether some operation is undefined or not finite for operands of ordinary size.
fn has_domains(code: &Code<'_>, programs: &Programs) -> bool {
    use Op::*;
    let how = kernel::Options {
        subgroup_size: code.kernel.geometry.subgroup_size,
        batching: Batching::Checked,
    };
    programs.get(&code.written.shader, how).is_ok_and(|program| {
        program.kernel().function.instructions().any(|i| match i.kind {
            Kind::Poison(_) | Kind::Trap(_) => true,
            Kind::Op(
                FAdd | FSub | FMul | Fma | FMulAdd | FMulSub | FSubMul | FMulMul | FAddAdd,
            ) => false,
            Kind::Op(op) => op.can_leave_finite(),
            _ => false,
        })
    })
}

fn endless() -> Incomplete {
    Incomplete {
        message: "a loop does not end on the plain defaults, which give the results".to_owned(),
        location: None,
        help: Some("give the inputs that it reads with `--uniform` or `--buffer`".to_owned()),
    }
}

/// Returns the mended baseline and the corpus.
fn explore(
    runner: &mut Runner<'_, '_>,
    mut seeds: Vec<TrialId>,
    judgements: &mut Judgements,
) -> (TrialId, Vec<TrialId>) {
    runner.check(seeds[0], false);
    let limit = runner.spent + runner.allowance.saturating_sub(runner.spent) / 2;
    let baseline = Judge::new(runner, seeds[0], judgements).mend_baseline(limit);
    runner.check(baseline, true);
    let trial = &runner.trials[baseline];
    runner.byte_limit = runner.byte_limit.max(trial.bytes.saturating_mul(2));
    seeds[0] = baseline;
    (baseline, Explorer::explore(runner, &seeds))
}

fn search(runner: &mut Runner<'_, '_>, seeds: Option<Vec<TrialId>>, plain: &Outcome) -> Outcome {
    let (subject, mut judgements) = (runner.subject, Judgements::default());
    let seeds = seeds.unwrap_or_else(|| runner.find_baseline());
    let (baseline, mut corpus) = explore(runner, seeds, &mut judgements);
    let zeros = runner.probe(subject.plain());
    if plain.findings.iter().any(is_judged) {
        runner.check(zeros, true);
    }
    let witnesses: Vec<_> = [baseline].into_iter().chain(corpus.clone()).chain([zeros]).collect();
    let mut judge = Judge::new(runner, baseline, &mut judgements);
    judge.hear_all(&witnesses);
    let (findings, mut incomplete) = judge.conclude(&plain.findings);
    corpus.extend([baseline, zeros]);
    let own = runner.trials[baseline].checked.clone().unwrap_or_else(|| plain.clone());
    incomplete.extend(own.incomplete);
    let runs = runner.trials.len();
    let mut remarks = own.remarks;
    remarks.push(format!(
        "the defaulted inputs were searched in {runs} run{}",
        if runs == 1 { "" } else { "s" }
    ));
    if runner.is_cut_short {
        remarks.push(
            "the search ran out of time, so a faster machine or a longer `--search` may find more"
                .to_owned(),
        );
    } else if runner.is_used_up {
        remarks.push("the search had more to try, so a longer `--search` may find more".to_owned());
    }
    let values = subject.variables.iter().zip(&runner.trials[baseline].values);
    let defaulted = values
        .filter(|(it, _)| !it.is_room())
        .map(|(it, value)| (it.name.replace('`', ""), value.to_string()));
    Outcome {
        findings,
        unreached: if runner.trials[baseline].is_sensible() {
            runner.unreached(&corpus)
        } else {
            Vec::new()
        },
        incomplete,
        never_ran: runner.coverage.never_ran.clone().unwrap_or_default(),
        stored_nothing: !runner.coverage.has_stored,
        defaulted: defaulted.collect(),
        remarks,
        dispatches: own.dispatches,
        invocations: own.invocations,
        ..Outcome::default()
    }
}
