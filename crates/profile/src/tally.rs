//! The totals of one dispatch, or of all dispatches of a shader.

use crate::cost::Unit;
use crate::counts::{Counts, ratio};
use crate::estimate::{Bounds, Estimate};
use crate::sampling::Observed;
use crate::subject::Subject;
use crate::{Bottleneck, Memory, Operation, Work, lines};

/// Conflicts or atomics are named as the bound once they take this share of the ports' time.
const DECISIVE: f64 = 0.5;

#[derive(Clone)]
pub(crate) struct Totals {
    pub dispatches: u64,
    pub workgroups: u64,
    pub workgroups_run: u64,
    pub counts: Counts,
    pub bounds: Bounds,
    /// By line: its part of `bounds`, and of `seconds`.
    pub parts: Vec<Bounds>,
    pub line_seconds: Vec<f64>,
    pub seconds: f64,
    /// The lives of the slowest workgroup of each dispatch, and of a mean one.
    pub longest_seconds: f64,
    pub typical_seconds: f64,
}

impl Totals {
    pub fn new(subject: &Subject, observed: Observed, estimate: &Estimate) -> Self {
        let Observed { workgroups, workgroups_run, counts, .. } = observed;
        Self {
            dispatches: 1,
            workgroups,
            workgroups_run,
            parts: lines::split(subject, &counts, &estimate.loads, &estimate.bounds),
            counts,
            bounds: estimate.bounds,
            line_seconds: Vec::new(),
            seconds: 0.0,
            longest_seconds: estimate.longest_seconds,
            typical_seconds: ratio(estimate.launch.total(|cost| cost.latency), workgroups as f64),
        }
    }

    /// Takes the dispatch's time from the timeline.
    pub fn took(&mut self, seconds: f64, overlap: u32) {
        self.seconds = seconds;
        self.line_seconds = lines::seconds(&self.parts, &self.bounds, overlap, seconds);
    }

    pub fn add(&mut self, other: &Self) {
        self.dispatches += other.dispatches;
        self.workgroups = self.workgroups.saturating_add(other.workgroups);
        self.workgroups_run += other.workgroups_run;
        self.counts.add(&other.counts, 1.0);
        self.bounds.add(&other.bounds, 1.0);
        self.parts.iter_mut().zip(&other.parts).for_each(|(mine, theirs)| mine.add(theirs, 1.0));
        self.line_seconds
            .iter_mut()
            .zip(&other.line_seconds)
            .for_each(|(mine, theirs)| *mine += theirs);
        self.seconds += other.seconds;
        self.longest_seconds += other.longest_seconds;
        self.typical_seconds += other.typical_seconds;
    }

    pub fn work(&self, subject: &Subject) -> Work {
        let blocks = subject.code.blocks.iter().enumerate();
        let instructions =
            blocks.flat_map(|(index, block)| std::iter::repeat_n(index, block.charges.len()));
        let lines = lines::describe(subject, &self.counts, &self.line_seconds);
        Work {
            workgroups: self.workgroups,
            workgroups_run: self.workgroups_run,
            lane_utilization: lines::utilization(
                subject,
                &self.counts,
                instructions.chain(self.entry(subject)),
            ),
            bounds: self.named_bounds(subject),
            lines: lines.into_iter().map(|(_, line)| line).collect(),
        }
    }

    /// The entry block, where a shader has no instruction at all.
    fn entry(&self, subject: &Subject) -> Option<usize> {
        (subject.lines.len() == 0).then_some(0)
    }

    fn named_bounds(&self, subject: &Subject) -> Vec<(Bottleneck, f64)> {
        let (mut all, mut conflicts, mut atomics) = (0.0, 0.0, 0.0);
        for (port, site) in subject.ports.iter().zip(&self.counts.sites) {
            all += site.traffic.port_cycles;
            match port {
                Some(port)
                    if (port.memory, port.operation) == (Memory::Shared, Operation::Atomic) =>
                {
                    atomics += site.traffic.port_cycles;
                }
                _ => conflicts += site.traffic.conflict_cycles,
            }
        }
        let (bounds, mut atomic_bound) = (&self.bounds, self.bounds.of(Unit::Atomics));
        let mut named = vec![
            (Bottleneck::LaunchRate, bounds.launch),
            (Bottleneck::Latency, bounds.latency),
            (Bottleneck::Issue, bounds.of(Unit::Issue)),
            (Bottleneck::Textures, bounds.of(Unit::Textures)),
            (Bottleneck::Bandwidth, bounds.of(Unit::Cache).max(bounds.of(Unit::Memory))),
        ];
        match bounds.of(Unit::Ports) {
            ports if ratio(conflicts, all) >= DECISIVE => {
                named.push((Bottleneck::BankConflicts, ports))
            }
            ports if ratio(atomics, all) >= DECISIVE => atomic_bound = atomic_bound.max(ports),
            ports => named.push((Bottleneck::LocalBandwidth, ports)),
        }
        named.push((Bottleneck::Atomics, atomic_bound));
        named.retain(|(_, seconds)| *seconds > 0.0);
        named.sort_by(|a, b| b.1.total_cmp(&a.1));
        named
    }
}
