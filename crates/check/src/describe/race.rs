//! Findings of kind `race`.

use std::collections::BTreeMap;

use warpscope_findings::{Finding, Incomplete, Kind, Severity, Site};
use warpscope_kernel::Scope;

use super::{Describer, finding, in_dispatch, in_workgroup, verbs};
use crate::dispatch::race::model::tally::{Race, RaceCause, RacingAccess, Witness};

impl Describer<'_> {
    /// One finding for each pair of instructions, however often they were inlined.
    pub fn races(&self, mut races: Vec<Race>) -> Vec<Finding> {
        races.sort_by_key(|race| race.witness.rank());
        let mut by_words: BTreeMap<[u32; 2], (Witness, u64)> = BTreeMap::new();
        for Race { witness, count, .. } in races {
            let racers = [witness.earlier, witness.later];
            let mut words = racers.map(|racer| self.kernel.function.site(racer.site).word);
            words.sort();
            by_words.entry(words).or_insert((witness, 0)).1 += count;
        }
        // Stores that agree only because they raced to the same stale value are not harmless.
        let errors = by_words.iter().filter(|(_, race)| race.0.severity() == Severity::Error);
        let faulty: Vec<u32> = errors.flat_map(|(words, _)| *words).collect();
        by_words.retain(|words, (witness, _)| {
            witness.cause != RaceCause::SameValue || !words.iter().all(|word| faulty.contains(word))
        });
        by_words.into_values().map(|(witness, count)| self.race(witness, count)).collect()
    }

    pub fn too_many_accesses(&self) -> Incomplete {
        Incomplete {
            message: format!(
                "{} made more accesses and hand-offs than the race checker can keep apart, so not \
                 all of it was checked for races",
                self.run.origin.label
            ),
            location: None,
            help: Some("check a smaller dispatch, or fewer iterations".into()),
        }
    }

    fn race(&self, mut witness: Witness, count: u64) -> Finding {
        let across = witness.distance == Scope::Device;
        if across && witness.cause != RaceCause::NotCoherent && witness.later < witness.earlier {
            // Which workgroup came first was chance.
            std::mem::swap(&mut witness.earlier, &mut witness.later);
        }
        let Witness { earlier, later, .. } = witness;
        let site = |racer: RacingAccess, primary| {
            let by = self.run.invocation(racer.group, racer.local_index);
            let who = if across { in_dispatch(self.run, by) } else { in_workgroup(self.run, by) };
            let access = self.access_at(racer.site, witness.allocation, witness.address);
            let element = &access.element.name;
            let is_component = self.rules.access(racer.site).and_then(|rule| rule.whole_vector);
            let label = match is_component.and(element.rfind(['[', '.'])) {
                Some(end) => format!("{who} writes a component of {}", &element[..end]),
                None => format!("{who} {} {element}", verbs(access.mode).0),
            };
            Site {
                invocation: Some(by),
                access: Some(access),
                ..self.site(racer.site, label, primary)
            }
        };
        let mut notes = vec![match (across, count) {
            (true, 1) => "1 such pair in this dispatch".to_owned(),
            (true, _) => format!("{count} such pairs in this dispatch"),
            (false, 1) => format!("in {}", self.run.name_group(later.group)),
            (false, _) => {
                format!(
                    "in {}; {count} such pairs in this dispatch",
                    self.run.name_group(later.group)
                )
            }
        }];
        notes.extend(self.race_reasons(&witness));
        Finding {
            count,
            sites: vec![site(earlier, false), site(later, true)],
            notes,
            help: Some(self.race_help(&witness)),
            ..finding(Kind::Race, witness.severity(), self.race_message(&witness))
        }
    }

    fn race_message(&self, witness: &Witness) -> String {
        let subject = self.subject(witness.later.site);
        let ((other_does, other_did), (_, done)) =
            (verbs(self.mode(witness.earlier.site)), verbs(self.mode(witness.later.site)));
        let other = if witness.distance == Scope::Device { "workgroup" } else { "invocation" };
        match witness.cause {
            RaceCause::SameValue => {
                format!("{subject} is written by several {other}s at once, with the same value")
            }
            RaceCause::NotCoherent => format!(
                "{subject} is {done} after another {other} has {other_did} it, but is not coherent"
            ),
            RaceCause::NarrowAtomic => {
                format!("{subject} is {done} by {other}s that are outside each other's scope")
            }
            _ => format!("{subject} is {done} while another {other} {other_does} it"),
        }
    }
}
