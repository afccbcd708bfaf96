//! The pieces in which a dispatch goes through the model.
//!
//! A piece is one workgroup, except in huge dispatches. There it is a run of workgroups that take
//! one place in turn. Runs shrink towards the end, so that the tail keeps its true length.

use super::Launch;
use crate::cost::Cost;
use crate::scatter;

/// A dispatch of more workgroups than this has about this many pieces, and its tail.
const PIECES: u64 = 1 << 16;
/// A run is at most this share of the work that is left for its place.
const TAIL_SHARE: f64 = 0.25;
/// However uneven the samples, a run shrinks only to this part of the longest, or to one.
const SHORTEST_RUN_SHARE: u64 = 16;
/// A workgroup that did not run borrows the cost of one of this many samples around it.
const NEIGHBOURS: u64 = 32;

pub(super) struct Piece {
    pub first: u64,
    pub workgroups: u64,
    pub cost: Cost,
}

pub(super) struct Pieces<'a> {
    launch: &'a Launch,
    next: u64,
    longest_run: u64,
    /// Turns a number of workgroups left into the most latency that a run may have.
    allowance_each: f64,
    longest_sample: f32,
}

impl<'a> Pieces<'a> {
    pub fn new(launch: &'a Launch, multiprocessors: usize) -> Self {
        let total = launch.total(|cost| cost.latency);
        let places = multiprocessors as f64 * f64::from(launch.resident);
        Self {
            launch,
            next: 0,
            longest_sample: launch.typical().iter().fold(0.0, |most, cost| cost.latency.max(most)),
            longest_run: launch.workgroups.div_ceil(PIECES),
            allowance_each: total / launch.workgroups as f64 / places * TAIL_SHARE,
        }
    }

    fn measured_run(&self, most: u64, allowance: f32) -> (u64, Cost) {
        let costs = &self.launch.costs[self.next as usize..][..most as usize];
        let (mut workgroups, mut sum) = (1, costs[0]);
        for cost in &costs[1..] {
            if sum.latency + cost.latency > allowance {
                break;
            }
            sum.add(cost);
            workgroups += 1;
        }
        (workgroups, sum)
    }

    fn sampled_run(&self, most: u64, allowance: f32) -> (u64, Cost) {
        let (costs, left) = (&self.launch.costs, self.launch.workgroups - self.next);
        if self.next == 0 || left == 1 {
            return (1, costs[if self.next == 0 { 0 } else { costs.len() - 1 }]);
        }
        let (most, samples) = (most.min(left - 1), self.launch.typical().len() as u64);
        let own = u128::from(self.next) * u128::from(samples) / u128::from(self.launch.workgroups);
        let neighbours = own as u64 / NEIGHBOURS * NEIGHBOURS;
        let pick = neighbours + scatter(self.next) % NEIGHBOURS.min(samples - neighbours);
        let cost = self.launch.typical()[pick as usize];
        // A length that depended on the chosen sample would favour the cheap samples.
        let workgroups = ((allowance / self.longest_sample) as u64)
            .clamp(most.div_ceil(SHORTEST_RUN_SHARE), most);
        (workgroups, cost.times(workgroups as f32))
    }
}

impl Iterator for Pieces<'_> {
    type Item = Piece;

    fn next(&mut self) -> Option<Piece> {
        let left = self.launch.workgroups - self.next;
        if left == 0 {
            return None;
        }
        let (most, allowance) = (self.longest_run.min(left), left as f64 * self.allowance_each);
        let (workgroups, cost) = if self.launch.is_sampled() {
            self.sampled_run(most, allowance as f32)
        } else {
            self.measured_run(most, allowance as f32)
        };
        let first = self.next;
        self.next += workgroups;
        Some(Piece { first, workgroups, cost })
    }
}
