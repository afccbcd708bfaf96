//! Findings of kind `divergent-barrier`.

use warpscope_findings::{Finding, Kind, Severity, Site};

use super::{Describer, counted, finding, local_id};
use crate::dispatch::faults::{Counted, Faults, Split};

impl Describer<'_> {
    pub fn divergent_barriers(&self, faults: &Faults) -> Vec<Finding> {
        faults.splits.0.values().map(|split| self.divergent_barrier(split)).collect()
    }

    fn divergent_barrier(&self, fault: &Counted<Split>) -> Finding {
        let Split { waiting, absent } = &fault.witness;
        let total = self.kernel.geometry.invocations;
        let invocation = |local_index| self.run.invocation(fault.by.0, local_index);
        let sites = waiting.iter().enumerate().map(|(position, &(site, count, first))| {
            let by = invocation(first);
            let first = local_id(self.run, by);
            let label = match count {
                1 => format!("only invocation {first} waits here"),
                _ => format!("{count} of {total} invocations wait here, from invocation {first}"),
            };
            Site { invocation: Some(by), ..self.site(site, label, position == 0) }
        });
        let mut notes = vec![format!(
            "in {}; {} in this dispatch",
            self.run.name_group(fault.by.0),
            counted(fault.count, "time", "times")
        )];
        notes.extend(absent.map(|(count, first)| {
            match (count, local_id(self.run, invocation(first))) {
                (1, first) => format!("invocation {first} has returned, or gone another way"),
                (_, first) => {
                    format!("{count} have returned or gone another way, from invocation {first}")
                }
            }
        }));
        notes.push("a GPU may hang here, or go on without ordering anything".into());
        let (message, help) = if waiting.len() > 1 {
            (
                "a workgroup's invocations wait at different barriers",
                "move the barriers out of the branches, so that all invocations pass the same \
                 ones in the same order",
            )
        } else {
            (
                "only part of a workgroup reaches this barrier",
                "let every invocation reach it: move it out of the branch or loop, and guard the \
                 work around it instead of returning early",
            )
        };
        Finding {
            count: fault.count,
            sites: sites.collect(),
            notes,
            help: Some(help.into()),
            ..finding(Kind::DivergentBarrier, Severity::Error, message.into())
        }
    }
}
