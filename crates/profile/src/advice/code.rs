//! Advice on single lines: accesses, branches and barriers.

use super::{Adviser, figure};
use crate::cost::Unit;
use crate::counts::ratio;
use crate::estimate::Bounds;
use crate::{AccessProfile, Advice, Line, Memory, Operation, Topic, lines};

/// Ways, or sectors against the ideal, below this are left alone.
const WASTEFUL: f64 = 1.5;
/// Buffer atomics that name one address, against the time of those after combining.
const COMBINED_ATOMICS: f64 = 0.1;

impl Adviser<'_> {
    pub(super) fn on_code(&self) -> Vec<Advice> {
        let mut advice = Vec::new();
        for (row, line) in
            lines::describe(self.subject, &self.tally.counts, &self.tally.line_seconds)
        {
            let part = &self.tally.parts[row];
            advice.extend(self.bank_conflicts(&line, part));
            advice.extend(self.wasted_sectors(&line, part));
            advice.extend(self.atomics(&line, part));
            advice.extend(self.divergence(row, &line));
            advice.extend(self.barrier_wait(&line));
        }
        advice
    }

    fn bank_conflicts(&self, line: &Line, part: &Bounds) -> Option<Advice> {
        let plain = |access: &AccessProfile| {
            access.bank_conflict_ways.filter(|_| access.operation != Operation::Atomic)
        };
        let (access, ways) = worst(line, plain)?;
        Some(Advice {
            topic: Topic::Memory,
            message: format!("`{}` has {}-way bank conflicts", access.name, figure(ways)),
            help: "make neighbouring lanes use neighbouring words, or pad each row by one element"
                .to_owned(),
            location: Some(access.location.clone()),
            saving_seconds: self.saving(|bounds| relieve(bounds, part, &[Unit::Ports], ways)),
        })
    }

    fn wasted_sectors(&self, line: &Line, part: &Bounds) -> Option<Advice> {
        let waste = |access: &AccessProfile| {
            Some(access.sectors_per_request? / access.ideal_sectors_per_request?)
        };
        let (access, waste) = worst(line, waste)?;
        Some(Advice {
            topic: Topic::Memory,
            message: format!(
                "each {} of `{}` touches {} sectors, where {} would hold the data",
                access.operation.name(),
                access.name,
                figure(access.sectors_per_request?),
                figure(access.ideal_sectors_per_request?),
            ),
            help: "let neighbouring lanes use neighbouring elements: reorder the data, or stage it in shared memory".to_owned(),
            location: Some(access.location.clone()),
            saving_seconds: self.saving(|bounds| relieve(bounds, part, &[Unit::Ports, Unit::Cache, Unit::Memory], waste)),
        })
    }

    fn atomics(&self, line: &Line, part: &Bounds) -> Option<Advice> {
        let is_global = |access: &&AccessProfile| {
            access.operation == Operation::Atomic && access.memory != Memory::Shared
        };
        if let Some(access) = line.accesses.iter().find(is_global) {
            return Some(Advice {
                topic: Topic::Memory,
                message: format!("atomics on `{}` queue up for the same memory", access.name),
                help: "combine more values in shared memory first: use fewer workgroups that each do more".to_owned(),
                location: Some(access.location.clone()),
                saving_seconds: self.saving(|bounds| relieve(bounds, part, &[Unit::Atomics], COMBINED_ATOMICS.recip())),
            });
        }
        let (access, lanes) = worst(line, |access| access.atomic_contention)?;
        Some(Advice {
            topic: Topic::Memory,
            message: format!(
                "{} lanes of a subgroup update one element of `{}`",
                figure(lanes),
                access.name
            ),
            help: "combine their values with a subgroup operation, or keep several copies"
                .to_owned(),
            location: Some(access.location.clone()),
            saving_seconds: self.saving(|bounds| {
                relieve(bounds, part, &[Unit::Ports], lanes.min(WASTEFUL * WASTEFUL))
            }),
        })
    }

    /// The issue slots that idle lanes take in the blocks that the line's branches control.
    fn divergence(&self, row: usize, line: &Line) -> Option<Advice> {
        let branches =
            line.branches.iter().filter(|branch| !branch.becomes_select && branch.divergent > 0);
        let branch = branches.max_by_key(|branch| branch.divergent)?;
        let (costs, counts) = (&self.subject.code.blocks, &self.tally.counts.blocks);
        let on_line = |&block: &usize| {
            self.subject.lines.row_of(self.subject.kernel.function.blocks[block].word) == Some(row)
        };
        let block = (0..costs.len())
            .filter(on_line)
            .max_by(|&a, &b| counts[a].divergent.total_cmp(&counts[b].divergent))?;
        let (controlled, leaves_loop) = (costs[block].controls.clone(), costs[block].leaves_loop);
        let lanes_in = |block: usize| ratio(counts[block].lanes, counts[block].subgroups);
        // Lanes that were idle before are not this branch's doing.
        let entering = lanes_in(if leaves_loop { controlled.start - 1 } else { block });
        let issue = |block: usize| costs[block].issue * counts[block].subgroups;
        let idle: f64 = controlled
            .map(|block| issue(block) * (1.0 - ratio(lanes_in(block), entering)).max(0.0))
            .sum();
        let share = ratio(idle, (0..costs.len()).map(issue).sum());
        let (message, help) = match leaves_loop {
            true => (
                "lanes leave this loop at different times, and idle until the last has".to_owned(),
                "give neighbouring invocations similar amounts of work, for example by sorting it",
            ),
            false => (
                format!(
                    "{:.0}% of subgroups take both sides of this branch",
                    100.0 * branch.divergent as f64 / branch.executions as f64
                ),
                "arrange the work so that the lanes of a subgroup agree, such as by ranges of `gl_LocalInvocationIndex`",
            ),
        };
        Some(Advice {
            topic: Topic::Divergence,
            message,
            help: help.to_owned(),
            location: Some(branch.location.clone()),
            saving_seconds: self.saving(|bounds| {
                bounds.busy[Unit::Issue as usize] *= 1.0 - share;
                if !leaves_loop {
                    // A subgroup that took one side would not also wait for the other.
                    bounds.latency *= 1.0
                        - share / 2.0 * ratio(branch.divergent as f64, branch.executions as f64);
                }
            }),
        })
    }

    fn barrier_wait(&self, line: &Line) -> Option<Advice> {
        let barrier = line.barriers.iter().max_by(|a, b| a.wait_share.total_cmp(&b.wait_share))?;
        Some(Advice {
            topic: Topic::Divergence,
            message: format!("subgroups spend {:.0}% of their time waiting at this barrier", 100.0 * barrier.wait_share),
            help: "spread the work before it over more subgroups, or move a serial part out of the workgroup".to_owned(),
            location: Some(barrier.location.clone()),
            saving_seconds: self.saving(|bounds| bounds.latency *= 1.0 - barrier.wait_share),
        })
    }
}

/// The access with the largest figure, if that is wasteful.
fn worst(
    line: &Line,
    figure: impl Fn(&AccessProfile) -> Option<f64>,
) -> Option<(&AccessProfile, f64)> {
    let figures = line.accesses.iter().filter_map(|access| Some((access, figure(access)?)));
    figures.max_by(|a, b| a.1.total_cmp(&b.1)).filter(|(_, figure)| *figure >= WASTEFUL)
}

/// Divides a line's part of some units' time by `factor`.
fn relieve(bounds: &mut Bounds, part: &Bounds, units: &[Unit], factor: f64) {
    for &unit in units {
        bounds.busy[unit as usize] -= part.of(unit) * (1.0 - factor.recip());
    }
}
