//! Runs a workload's commands, and puts the profile together.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use warpscope_commands::{Command, Defaulted, Workload};
use warpscope_device::{Calculator, Device, LimitsOnly, Queue, Timing};
use warpscope_engine::Ran;
use warpscope_findings::Incomplete;
use warpscope_kernel::Batching;
use warpscope_memory::AllocationId;
use warpscope_queue::{DispatchRun, Finished, Halt, Programs, Settings};

use crate::allocation::RegisterChoice;
use crate::commands::{self, Uses};
use crate::estimate::estimate;
use crate::replay::Tape;
use crate::sampling::observe;
use crate::subject::Subject;
use crate::tally::Totals;
use crate::timeline::Scheduler;
use crate::{ActivityKind, DispatchProfile, Profile, Sampling, ShaderProfile, advice};

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub settings: Settings,
    pub device: Device,
    pub queue: Queue,
    pub registers: RegisterChoice,
    pub sampling: Sampling,
    /// Whether to keep what each multiprocessor held over time.
    pub picture: bool,
}

pub struct Profiled {
    /// After sampling, the readbacks and resources hold only part of the results.
    pub finished: Finished,
    /// Of the steps that ran to their end.
    pub profile: Profile,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Device(#[from] LimitsOnly),
    #[error(transparent)]
    Workload(#[from] warpscope_queue::Error),
}

/// Runs a workload once, and predicts how a device would.
pub fn profile(workload: &Workload, options: &Options) -> Result<Profiled, Error> {
    let mut profiler = Profiler::new(workload, options)?;
    let programs = Programs::new(options.settings.simd);
    let mut queue = warpscope_queue::Queue::with_programs(
        options.settings.clone(),
        Batching::WholeSubgroups,
        programs,
    );
    let mut readbacks = Vec::new();
    for (index, step) in workload.steps.iter().enumerate() {
        match queue.execute(step, |run| profiler.dispatch(index, run)) {
            Ok(readback) => readbacks.extend(readback),
            Err(Halt::Invalid(error)) => return Err(error.into()),
            Err(_) => break,
        }
        if !matches!(step.command, Command::Dispatch(_)) {
            commands::schedule(&mut profiler.scheduler, step, &profiler.timing);
        }
    }
    let mut outcome = queue.outcome(&workload.defaults);
    outcome.remarks.append(&mut profiler.remarks);
    Ok(Profiled { finished: Finished { outcome, readbacks }, profile: profiler.into_profile() })
}

/// A shader's first dispatches are recorded, and after that ever fewer.
const RECORDED: u64 = 16;

/// Of a shader's recorded dispatches, the one that took longest.
#[derive(Default)]
struct Recording {
    tape: Tape,
    seconds: f64,
    dispatches: u64,
}

struct Dispatched {
    label: String,
    subject: usize,
    groups: [u32; 3],
    tally: Totals,
}

struct Profiler<'a> {
    options: &'a Options,
    calculator: Calculator,
    timing: Timing,
    scheduler: Scheduler,
    subjects: Vec<Subject>,
    dispatched: Vec<Dispatched>,
    /// By subject.
    recordings: Vec<Recording>,
    groups_are_defaulted: bool,
    last_uses: FxHashMap<AllocationId, usize>,
    /// In WebGPU, which puts barriers where they are needed: the uses since the last one.
    unordered: Option<Uses>,
    remarks: Vec<String>,
}

impl<'a> Profiler<'a> {
    fn new(workload: &Workload, options: &'a Options) -> Result<Self, LimitsOnly> {
        let calculator = options.device.calculator(options.queue)?;
        let timing =
            options.device.timing.ok_or_else(|| LimitsOnly(options.device.name.clone()))?;
        Ok(Self {
            options,
            calculator,
            timing,
            scheduler: Scheduler::new(&calculator.multiprocessor, &timing, options.picture),
            subjects: Vec::new(),
            dispatched: Vec::new(),
            recordings: Vec::new(),
            groups_are_defaulted: workload
                .defaults
                .iter()
                .any(|it| it.name == Defaulted::WORKGROUPS),
            last_uses: commands::last_uses(&workload.steps),
            unordered: workload.api.orders_commands().then(Uses::default),
            remarks: Vec::new(),
        })
    }

    fn subject_of(&mut self, run: &DispatchRun<'_>) -> usize {
        let (shader, kernel) = (&run.dispatch.shader, run.program.kernel());
        let is_same = |known: &Subject| {
            Arc::ptr_eq(&known.shader, shader) && known.kernel.geometry == kernel.geometry
        };
        self.subjects.iter().position(is_same).unwrap_or_else(|| {
            let device = (self.calculator, self.timing);
            let subject = Subject::new(run.dispatch, kernel, device, &self.options.registers);
            self.remarks.extend(subject.allocation.remark(&shader.name));
            self.subjects.push(subject);
            self.subjects.len() - 1
        })
    }

    fn dispatch(&mut self, step: usize, run: &DispatchRun<'_>) -> Result<Ran, Halt> {
        let (index, label) = (self.subject_of(run), &run.origin.label);
        let subject = &self.subjects[index];
        if subject.occupancy.resident_workgroups == 0 {
            return Err(cannot_launch(subject, &self.options.device).into());
        }
        let uses = Uses::of(run.dispatch, run.kernel());
        let is_needed = uses.written.iter().any(|id| self.last_uses.get(id) > Some(&step));
        self.recordings.resize_with(self.subjects.len(), Recording::default);
        let recording = &mut self.recordings[index];
        recording.dispatches += 1;
        let records = recording.dispatches <= RECORDED || recording.dispatches.is_power_of_two();
        let mut observed = observe(run, subject, self.options.sampling, is_needed, records);
        let ran = std::mem::take(&mut observed.ran);
        if ran.stop.is_some() {
            return Ok(ran);
        }
        if observed.workgroups_run < observed.workgroups {
            let remark = sampled(label, observed.workgroups_run, observed.workgroups, is_needed);
            if !self.remarks.contains(&remark) {
                self.remarks.push(remark);
            }
        }
        if let Some(unordered) = &mut self.unordered {
            if unordered.conflicts_with(&uses) {
                self.scheduler.barrier(&format!("WebGPU's barrier before {label}"));
                *unordered = Uses::default();
            }
            unordered.add(uses);
        }
        let estimate = estimate(subject, &observed);
        let seconds = estimate.bounds.combined(self.timing.overlap);
        if let Some(windows) = observed.windows.take()
            && (recording.tape.is_empty() || seconds > recording.seconds)
        {
            (recording.tape, recording.seconds) = (Tape::new(windows, run), seconds);
        }
        let tally = Totals::new(subject, observed, &estimate);
        self.scheduler.dispatch(label, estimate.launch);
        self.dispatched.push(Dispatched {
            label: label.clone(),
            subject: index,
            groups: run.launch.groups,
            tally,
        });
        Ok(ran)
    }

    fn into_profile(self) -> Profile {
        let timeline = self.scheduler.into_timeline();
        // Only the last subject can lack a dispatch, since the run ends with one that fails.
        let (mut totals, mut dispatches) = (Vec::<Totals>::new(), Vec::new());
        for (dispatched, time) in
            self.dispatched.into_iter().zip(timeline.of_kind(ActivityKind::Dispatch))
        {
            let Dispatched { label, subject, groups, mut tally } = dispatched;
            tally.took(time.seconds(), self.timing.overlap);
            dispatches.push(DispatchProfile {
                label,
                shader: subject,
                groups,
                start_seconds: time.start_seconds,
                end_seconds: time.end_seconds,
                work: tally.work(&self.subjects[subject]),
            });
            match totals.get_mut(subject) {
                Some(total) => total.add(&tally),
                None => totals.push(tally),
            }
        }
        let shader = |(subject, total): (&Subject, &Totals)| ShaderProfile {
            shader: subject.shader.clone(),
            map: subject.map(),
            footprint: subject.footprint,
            allocation: subject.allocation.clone(),
            occupancy: subject.occupancy,
            dispatches: total.dispatches,
            seconds: total.seconds,
            work: total.work(subject),
        };
        let tapes = self.recordings.iter().map(|recording| &recording.tape);
        let recorded = self.subjects.iter().zip(&totals).zip(tapes);
        Profile {
            device: self.options.device.clone(),
            queue: self.options.queue,
            calculator: self.calculator,
            predicted_seconds: timeline.end_seconds,
            dispatches,
            shaders: self.subjects.iter().zip(&totals).map(shader).collect(),
            advice: advice::gather(recorded, (&timeline, &self.timing), self.groups_are_defaulted),
            timeline,
        }
    }
}

fn cannot_launch(subject: &Subject, device: &Device) -> Incomplete {
    let warpscope_device::Footprint { invocations, registers, shared_bytes, .. } =
        subject.footprint;
    Incomplete {
        message: format!(
            "`{}` was not profiled: its workgroups do not fit on `{}`",
            subject.shader.name, device.name
        ),
        location: None,
        help: Some(format!(
            "`warpscope occupancy --invocations {invocations} --registers {registers} --shared {shared_bytes}` says what runs out"
        )),
    }
}

fn sampled(label: &str, run: u64, all: u64, is_needed: bool) -> String {
    let later = if is_needed { ", and later steps saw only their results" } else { "" };
    format!(
        "{label} was sampled: {run} of its {all} workgroups ran{later}. Counts are scaled up; `--sample all` runs them all"
    )
}
