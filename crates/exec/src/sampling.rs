//! Which dispatches are checked.

use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::allowance::Allowance;
use crate::likeness::Likeness;
use crate::{Sample, process};

/// Past this many entries a table starts again.
const REMEMBERED: usize = 1 << 12;

/// Under `--sample N`, further variants of a dispatch count as one, so that a frame counter does
/// not defeat it.
const VARIANTS: usize = 32;

/// The runs of each shader that are checked whatever is left of the allowance.
const FIRST_RUNS: u64 = 4;

/// The dispatches that were not checked, by cause.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct LeftOut {
    pub by_pattern: u64,
    pub by_sampling: u64,
    pub by_allowance: u64,
    /// The allowance that ran out, in seconds.
    pub allowance: f64,
}

pub(crate) enum Sampler {
    All,
    Counted(Counted),
    Affordable(Affordable),
}

/// The first runs of each variant, and ever fewer after.
pub(crate) struct Counted {
    first: u64,
    /// By size, and then by variant.
    runs: FxHashMap<u64, FxHashMap<Option<u64>, u64>>,
}

/// All while the allowance lasts, and then those that are least like the checked ones.
pub(crate) struct Affordable {
    allowance: Allowance,
    /// By code.
    runs: FxHashMap<u64, u64>,
    /// How many dispatches of each size, set of bindings and variant were checked.
    checks: [FxHashMap<u64, u64>; 3],
    tests: FxHashSet<u64>,
}

impl Sampler {
    pub fn new(sample: Option<Sample>, allowance: Duration) -> Self {
        match sample {
            Some(Sample::All) => Self::All,
            Some(Sample::First(first)) => {
                Self::Counted(Counted { first: first.get(), runs: FxHashMap::default() })
            }
            None => {
                let (runs, checks, tests) = Default::default();
                let allowance = Allowance::new(allowance, Instant::now());
                Self::Affordable(Affordable { allowance, runs, checks, tests })
            }
        }
    }

    /// Counts the dispatch, so call it once for each.
    pub fn admit(&mut self, likeness: Likeness, left_out: &mut LeftOut) -> bool {
        let (is_admitted, count) = match self {
            Self::All => return true,
            Self::Counted(counted) => (counted.admit(likeness), &mut left_out.by_sampling),
            Self::Affordable(affordable) => {
                left_out.allowance = affordable.allowance.seconds();
                (affordable.admit(likeness, Instant::now()), &mut left_out.by_allowance)
            }
        };
        *count += u64::from(!is_admitted);
        is_admitted
    }

    /// The check of the dispatch that was admitted last has ended.
    pub fn charge(&mut self) {
        if let Self::Affordable(affordable) = self {
            affordable.allowance.charge(Instant::now());
        }
    }

    pub fn charge_tracking(&mut self, time: Duration) {
        if let Self::Affordable(affordable) = self {
            affordable.allowance.charge_tracking(time);
        }
    }

    pub fn shorten_allowance(&mut self, time: Duration) {
        if let Self::Affordable(affordable) = self {
            affordable.allowance.shorten(time);
        }
    }

    pub fn is_out_of_time(&self) -> bool {
        matches!(self, Self::Affordable(affordable) if affordable.allowance.is_spent(Instant::now()))
    }

    /// Whether it leaves dispatches out, or may soon.
    pub fn may_leave_out(&self) -> bool {
        match self {
            Self::All => false,
            Self::Counted(_) => true,
            Self::Affordable(affordable) => affordable.allowance.is_running_out(),
        }
    }
}

fn entry<T: Default>(table: &mut FxHashMap<u64, T>, key: u64) -> &mut T {
    if table.len() >= REMEMBERED && !table.contains_key(&key) {
        table.clear();
    }
    table.entry(key).or_default()
}

impl Counted {
    fn admit(&mut self, Likeness { size, variant, .. }: Likeness) -> bool {
        let runs = entry(&mut self.runs, size);
        let has_room = runs.len() < VARIANTS || runs.contains_key(&Some(variant));
        let run = runs.entry(has_room.then_some(variant)).or_default();
        *run += 1;
        is_sampled(*run, self.first)
    }
}

impl Affordable {
    fn admit(&mut self, likeness: Likeness, now: Instant) -> bool {
        let run = entry(&mut self.runs, likeness.code);
        *run += 1;
        // A test suite is many short programs in one process.
        if self.tests.insert(process::current_test()) || *run == 1 {
            self.allowance.renew();
        }
        let keys = [likeness.size, likeness.bindings, likeness.variant];
        let checked = self.checks.iter().zip(keys).map(|(checks, key)| checks.get(&key));
        let novelty = checked.map(|count| 1.0 / (1 + count.unwrap_or(&0)) as f64).sum::<f64>();
        let is_affordable = self.allowance.affords(novelty / keys.len() as f64, now);
        let is_admitted = is_affordable || is_sampled(*run, FIRST_RUNS);
        if is_admitted {
            self.checks.iter_mut().zip(keys).for_each(|(checks, key)| *entry(checks, key) += 1);
        }
        is_admitted
    }
}

/// The first runs, then the run at each doubling of their number. Runs count from 1.
fn is_sampled(run: u64, first: u64) -> bool {
    run <= first || (run.is_multiple_of(first) && (run / first).is_power_of_two())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sampling_thins_out() {
        let sampled: Vec<u64> = (1..100).filter(|run| is_sampled(*run, 3)).collect();
        assert_eq!(sampled, [1, 2, 3, 6, 12, 24, 48, 96]);
    }

    #[test]
    fn past_the_allowance_what_differs_is_checked() {
        let Sampler::Affordable(mut sampler) = Sampler::new(None, Duration::from_secs(10)) else {
            panic!("the default is an allowance");
        };
        let mut now = Instant::now();
        let mut checks = |code, variant, runs| {
            let run = |_: &u32| {
                let likeness = Likeness { code, size: code, bindings: code, variant };
                let is_admitted = sampler.admit(likeness, now);
                now += Duration::from_millis(if is_admitted { 30 } else { 0 });
                sampler.allowance.charge(now);
                is_admitted
            };
            (0..runs).filter(run).count()
        };
        assert_eq!(checks(1, 1, 300), 300);
        assert!(checks(1, 1, 300) < 40);
        assert_eq!(checks(1, 1, 10), 0);
        assert_eq!(checks(1, 2, 1), 1, "new constants");
        assert_eq!(checks(2, 3, 300), 300, "a new shader renews the allowance");
    }
}
