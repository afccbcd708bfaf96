//! Overruns whose blame depends on who chose the resource's size.

use std::collections::BTreeMap;

use warpscope_commands::Defaulted;
use warpscope_findings::{Finding, Outcome};
use warpscope_memory::AllocationId;

use crate::merge::Findings;

#[derive(Clone, Debug)]
pub struct ResourceOverrun {
    pub allocation: AllocationId,
    /// At least this many bytes would hold it. 0 for an image.
    pub needs: u64,
    pub finding: Finding,
}

/// The overruns of a queue's dispatches.
#[derive(Clone, Default)]
pub struct Overruns {
    by_allocation: BTreeMap<AllocationId, (u64, Findings)>,
}

impl Overruns {
    pub fn extend(&mut self, overruns: Vec<ResourceOverrun>) {
        for ResourceOverrun { allocation, needs, finding } in overruns {
            let (most, findings) = self.by_allocation.entry(allocation).or_default();
            *most = needs.max(*most);
            findings.add(finding);
        }
    }

    pub fn count(&self) -> usize {
        self.by_allocation.values().map(|(_, findings)| findings.list().len()).sum()
    }

    /// Adds each as a finding, or as outgrown where the size was a guess.
    pub fn settle(&self, defaults: &[Defaulted], outcome: &mut Outcome) {
        let mut findings = Findings::default();
        findings.extend(outcome.findings.drain(..));
        for (&allocation, (needs, overruns)) in &self.by_allocation {
            if defaults.iter().any(|input| input.guessed_size == Some(allocation)) {
                outcome.outgrown.push((allocation, *needs));
            } else {
                findings.extend(overruns.list().iter().cloned());
            }
        }
        outcome.findings = findings.list().to_vec();
    }
}
