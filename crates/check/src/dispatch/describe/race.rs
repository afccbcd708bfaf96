//! Findings of kind `race`.

use std::collections::BTreeMap;

use warpscope_findings::{Finding, Kind, Severity};
use warpscope_kernel::Scope;

use super::Describer;
use crate::dispatch::race::model::tally::{Race, RaceCause, RacingAccess, Witness};
use crate::merge::finding;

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

    fn race(&self, mut witness: Witness, count: u64) -> Finding {
        let across = witness.distance == Scope::Device;
        if across && witness.cause != RaceCause::NotCoherent && witness.later < witness.earlier {
            // Which workgroup came first was chance.
            std::mem::swap(&mut witness.earlier, &mut witness.later);
        }
        let Witness { earlier, later, .. } = witness;
        let label = |racer: RacingAccess| {
            let who = if across {
                self.in_dispatch((racer.group, racer.local_index))
            } else {
                self.in_workgroup(racer.local_index)
            };
            let element = self.element(racer.site, witness.allocation, witness.address);
            let is_component = self.rules.access(racer.site).and_then(|rule| rule.whole_vector);
            match is_component.and(element.rfind(['[', '.'])) {
                Some(end) => format!("{who} writes a component of {}", &element[..end]),
                None => format!("{who} {} {element}", self.verb(racer.site).0),
            }
        };
        let sites = [(earlier, false), (later, true)];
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
            sites: sites
                .map(|(racer, primary)| self.site(racer.site, label(racer), primary))
                .into(),
            notes,
            help: Some(self.race_help(&witness)),
            ..finding(Kind::Race, witness.severity(), self.race_message(&witness))
        }
    }

    fn race_message(&self, witness: &Witness) -> String {
        let subject = self.subject(witness.later.site);
        let ((other_does, other_did), (_, done)) =
            (self.verb(witness.earlier.site), self.verb(witness.later.site));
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
