//! Advice on branches and barriers.

use std::ops::Range;

use super::Adviser;
use super::effect::Effect;
use crate::cost::Unit;
use crate::counts::ratio;
use crate::estimate::Bounds;
use crate::replay::Order;
use crate::{Advice, Line, Topic, lines};

impl Adviser<'_> {
    pub(super) fn on_code(&self) -> Vec<Advice> {
        let mut advice = Vec::new();
        for (row, line) in
            lines::describe(self.subject, &self.tally.counts, &self.tally.line_seconds)
        {
            advice.extend(self.divergence(row, &line));
            advice.extend(self.barrier_wait(&line));
        }
        advice
    }

    /// Replays the blocks that the line's branch controls, with each workgroup's invocations sorted
    /// by their paths. That gains nothing where lanes already agree as far as they can, or where
    /// each goes another way at every pass.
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
        let issue = controlled.clone().map(|it| costs[it].issue * counts[it].subgroups).sum();
        let share = ratio(issue, self.issue_cycles());
        let divergent = ratio(branch.divergent as f64, branch.executions as f64);
        let relieve = |bounds: &mut Bounds, saved: f64| {
            bounds.busy[Unit::Issue as usize] *= 1.0 - saved;
            if !leaves_loop {
                // A subgroup that took one side would not also wait for the other.
                bounds.latency *= 1.0 - saved / 2.0 * divergent;
            }
        };
        if self.saving(|bounds| relieve(bounds, share)) <= self.least_saving {
            return None;
        }
        let orders = [Order::AsRun, Order::Sorted(controlled.clone())];
        let [old, new] = orders.each_ref().map(|it| self.replay.issue(controlled.clone(), it));
        let sites = self.sites_in(controlled);
        let [before, after] = orders.each_ref().map(|it| self.replay.usage(&sites, it, None));
        let (message, help) = match leaves_loop {
            true => (
                "lanes leave this loop at different times, and idle until the last has".to_owned(),
                "sort each workgroup's work by its number of passes, so that neighbouring invocations make about as many",
            ),
            false => (
                format!("{:.0}% of subgroups take both sides of this branch", 100.0 * divergent),
                "within each workgroup, give the work for one side to neighbouring invocations",
            ),
        };
        Some(Advice {
            topic: Topic::Divergence,
            message,
            help: help.to_owned(),
            location: Some(branch.location.clone()),
            saving_seconds: self.saving(|bounds| {
                relieve(bounds, share * ratio(old - new, old));
                self.apply(&Effect { sites: &sites, before, after, ..Effect::default() }, bounds);
            }),
            is_replayed: true,
        })
    }

    fn sites_in(&self, blocks: Range<usize>) -> Vec<usize> {
        let function = &self.subject.kernel.function;
        let instructions = function.blocks[blocks].iter().flat_map(|block| &block.instructions);
        let sites = instructions.filter_map(|it| Some(function.site_of(it)?.0.index()));
        sites.filter(|&site| self.replay.has(site)).collect()
    }

    fn barrier_wait(&self, line: &Line) -> Option<Advice> {
        let barrier = line.barriers.iter().max_by(|a, b| a.wait_share.total_cmp(&b.wait_share))?;
        Some(Advice {
            topic: Topic::Divergence,
            message: format!("subgroups spend {:.0}% of their time waiting at this barrier", 100.0 * barrier.wait_share),
            help: "spread the work before it over more subgroups, or move a serial part out of the workgroup".to_owned(),
            location: Some(barrier.location.clone()),
            saving_seconds: self.saving(|bounds| bounds.latency *= 1.0 - barrier.wait_share),
            is_replayed: false,
        })
    }
}
