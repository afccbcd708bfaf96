//! Runs a dispatch under the observer: all of it, or a sample where it is huge.
//!
//! A few pilot workgroups run first and show how much work there is. The first and the last are
//! among them and stand only for themselves, since shaders often give those special work.

use warpscope_engine::{Launch, Observer, Ran, Stop};
use warpscope_queue::DispatchRun;

use crate::counts::Counts;
use crate::replay::{Recorder, Tape, Window};
use crate::subject::Subject;
use crate::watch::{Brief, Followed, Footprints, Tilings, Watcher, WorkgroupRecord};
use crate::{alike, scatter};

const PILOTS: u64 = 3;
/// Dispatches of fewer workgroups are never sampled.
const FEWEST_SAMPLED: u64 = 24;
/// More than `PILOTS`, so that some sample is no pilot.
const FEWEST_SAMPLES: u64 = 4;
const MOST_RECORDS: u64 = 1 << 20;
/// The size of a sample, and of the largest dispatch that runs whole.
const SAMPLE: Effort = Effort { lanes: 1 << 21, steps: 1 << 22 };
const WHOLE: Effort = Effort { lanes: 1 << 23, steps: 12 << 20 };
/// The same for a dispatch whose results later commands use.
const WHOLE_IF_NEEDED: Effort = Effort { lanes: 1 << 30, steps: 1 << 29 };

/// Which workgroups of a dispatch run. A kernel that may wait for others always runs whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sampling {
    /// A sample of huge dispatches.
    #[default]
    Auto,
    All,
    /// About this many, evenly spread.
    Workgroups(u64),
}

#[derive(Clone, Copy)]
struct Effort {
    lanes: u64,
    steps: u64,
}

impl Effort {
    fn workgroups(self, each: Self) -> u64 {
        (self.lanes / each.lanes.max(1)).min(self.steps / each.steps.max(1))
    }
}

pub(crate) struct Observed {
    pub workgroups: u64,
    pub workgroups_run: u64,
    /// Small workgroups ran side by side in batches, and were followed so.
    pub shared_batches: bool,
    /// Scaled up to all workgroups.
    pub counts: Counts,
    pub followed: Followed,
    pub footprints: Footprints,
    /// In order of workgroup. Unless there is one for each, the first and the last are atypical.
    pub records: Vec<WorkgroupRecord>,
    pub ran: Ran,
    /// What was recorded for a replay. `None` where nothing is to be.
    pub windows: Option<Vec<Window>>,
}

pub(crate) fn observe(
    run: &DispatchRun<'_>,
    subject: &Subject,
    sampling: Sampling,
    is_needed: bool,
    records: bool,
) -> Observed {
    let workgroups = run.launch.group_count();
    let mut observed = Observed::new(workgroups, subject);
    observed.windows = records.then(Vec::new);
    let may_wait = !subject.kernel.facts.waiting_loops.is_empty();
    let lanes = subject.kernel.geometry.stride.into();
    let whole = if is_needed { WHOLE_IF_NEEDED } else { WHOLE };
    match sampling {
        _ if may_wait || workgroups < FEWEST_SAMPLED => observed.watch(run, subject, None, 1.0),
        Sampling::Workgroups(wanted) if wanted < workgroups => {
            observed.watch(run, subject, Some(&[0, workgroups - 1]), 1.0);
            observed.sample(run, subject, wanted.saturating_sub(2).clamp(1, MOST_RECORDS), &[]);
        }
        Sampling::All if workgroups <= MOST_RECORDS && run.launch.budget >= run.settings.budget => {
            observed.count_all(run, subject)
        }
        Sampling::All | Sampling::Workgroups(_) => observed.watch(run, subject, None, 1.0),
        // Listing so many workgroups around the pilots would cost more than it can save.
        // It cannot end, which a sample would hide.
        Sampling::Auto if run.launch.budget < run.settings.budget => {
            observed.watch(run, subject, None, 1.0);
        }
        Sampling::Auto if workgroups > MOST_RECORDS && workgroups <= whole.lanes / lanes => {
            observed.watch(run, subject, None, 1.0);
        }
        Sampling::Auto => {
            observed.watch(run, subject, Some(&[0, workgroups - 1]), 1.0);
            let (pilots, before) = (spread(workgroups, PILOTS), observed.ran.steps);
            observed.watch(run, subject, Some(&pilots), 1.0);
            let each = Effort { lanes, steps: (observed.ran.steps - before) / PILOTS };
            let most = if workgroups <= whole.workgroups(each) {
                workgroups
            } else {
                SAMPLE.workgroups(each)
            };
            observed.sample(run, subject, most.max(FEWEST_SAMPLES), &pilots);
        }
    }
    observed.records.sort_unstable_by_key(|record| record.group);
    if let Some(Stop::Budget { groups_ended, .. }) = &mut observed.ran.stop {
        *groups_ended = observed.workgroups_run;
    }
    observed
}

/// The first, the middle and the last workgroup, for as long as the budget lasts.
pub(crate) fn glimpse(run: &DispatchRun<'_>, subject: &Subject) -> Observed {
    let workgroups = run.launch.group_count();
    let mut groups = vec![0, workgroups / 2, workgroups.saturating_sub(1)];
    groups.dedup();
    let mut observed = Observed::new(workgroups, subject);
    observed.followed = Followed::of(vec![groups.clone()]);
    observed.watch(run, subject, Some(&groups), workgroups as f64 / groups.len() as f64);
    observed
}

impl Observed {
    fn new(workgroups: u64, subject: &Subject) -> Self {
        Self {
            workgroups,
            workgroups_run: 0,
            shared_batches: false,
            counts: Counts::new(&subject.kernel.function),
            followed: follow(workgroups, subject, u64::MAX),
            footprints: Footprints::default(),
            records: Vec::new(),
            ran: Ran::default(),
            windows: None,
        }
    }

    /// Runs about `wanted` of the workgroups between the first and the last, to stand for all of
    /// those that are not pilots. Up to half of them are the ones to follow.
    fn sample(&mut self, run: &DispatchRun<'_>, subject: &Subject, wanted: u64, pilots: &[u64]) {
        let (mut wanted, mut done) = (wanted.min(self.workgroups - 2), pilots.to_vec());
        if wanted < self.workgroups - 2 {
            let most = wanted.saturating_sub(FEWEST_SAMPLES) / 2 + 2;
            self.followed = follow(self.workgroups, subject, most);
            let mut followed = self.followed.groups().to_vec();
            followed.retain(|&it| it != 0 && it != self.workgroups - 1 && !pilots.contains(&it));
            // They lie close together, so they stand only for themselves and leave no records.
            let records = self.records.len();
            self.watch(run, subject, Some(&followed), 1.0);
            self.records.truncate(records);
            wanted -= followed.len() as u64;
            done.append(&mut followed);
        }
        let mut groups = spread(self.workgroups, wanted);
        done.sort_unstable();
        groups.retain(|group| done.binary_search(group).is_err());
        let others = self.workgroups - 2 - done.len() as u64;
        self.watch(run, subject, Some(&groups), others as f64 / groups.len().max(1) as f64);
    }

    /// Runs every workgroup. Of those that are alike, a few are counted for all, and the others run
    /// unobserved as machine code.
    fn count_all(&mut self, run: &DispatchRun<'_>, subject: &Subject) {
        let (mut classes, few) = (alike::classes(run), FEWEST_SAMPLES as usize);
        for class in &mut classes {
            class.retain(|group| self.followed.groups().binary_search(group).is_err());
        }
        classes.retain(|class| class.len() > few);
        if classes.is_empty() {
            return self.watch(run, subject, None, 1.0);
        }
        let (mut alike, mut others) = (classes.concat(), Vec::new());
        alike.sort();
        let unlike = (0..self.workgroups).filter(|group| alike.binary_search(group).is_err());
        self.watch(run, subject, Some(&Vec::from_iter(unlike)), 1.0);
        for class in &classes {
            self.watch(run, subject, Some(&class[..few]), class.len() as f64 / few as f64);
            let Some(&record) = self.records.last().filter(|_| self.ran.stop.is_none()) else {
                return;
            };
            self.records
                .extend(class[few..].iter().map(|&group| WorkgroupRecord { group, ..record }));
            others.extend(&class[few..]);
        }
        others.sort();
        let budget = run.launch.budget.saturating_sub(self.ran.steps);
        let ran = run.program.run(&Launch { sample: Some(&others), budget, ..run.launch });
        self.add_run(ran, others.len() as u64);
    }

    /// Runs a launch under these observers, and records a few of its workgroups.
    fn record<O: Observer>(
        &mut self,
        (run, launch): (&DispatchRun<'_>, &Launch<'_>),
        (subject, tilings): (&Subject, &Tilings),
        observers: impl Iterator<Item = O>,
    ) -> (Ran, Vec<O>) {
        let groups = launch.sample.map_or(self.workgroups, |sample| sample.len() as u64);
        let wanted =
            self.windows.as_ref().map_or(Vec::new(), |_| Tape::pick(launch.sample, groups));
        let mut recorders: Vec<_> =
            observers.map(|it| Recorder::new(it, subject, tilings, &wanted)).collect();
        let ran = run.program.observe(launch, &mut recorders);
        let mut windows: Vec<_> =
            recorders.iter_mut().flat_map(|it| it.windows.drain(..)).collect();
        windows.sort_by_key(|window| window.first_group);
        self.windows.iter_mut().for_each(|all| all.append(&mut windows));
        (ran, recorders.into_iter().map(|recorder| recorder.inner).collect())
    }

    fn watch(
        &mut self,
        run: &DispatchRun<'_>,
        subject: &Subject,
        sample: Option<&[u64]>,
        weight: f64,
    ) {
        if self.ran.stop.is_some() || sample.is_some_and(<[u64]>::is_empty) {
            return;
        }
        let groups = sample.map_or(self.workgroups, |sample| sample.len() as u64);
        let budget = sample
            .map_or(run.launch.budget, |_| run.settings.budget.saturating_sub(self.ran.steps));
        let launch = Launch { sample, budget, ..run.launch };
        let tilings = Tilings::new(run.dispatch, subject.timing.image_line_rows);
        let (followed, record_every) = (self.followed.clone(), groups.div_ceil(MOST_RECORDS));
        let brief = Brief { followed: &followed, tilings: &tilings, record_every };
        let threads = (launch.threads as u64).min(groups).max(1);
        let watchers = (0..threads).map(|_| Watcher::new(subject, brief));
        let (ran, watchers) = self.record((run, &launch), (subject, &tilings), watchers);
        for (counts, footprints, mut records) in watchers.into_iter().map(Watcher::into_results) {
            self.counts.add(&counts, weight);
            self.footprints.add(footprints);
            self.records.append(&mut records);
        }
        self.shared_batches = sample.is_none();
        self.add_run(ran, groups);
    }

    fn add_run(&mut self, mut ran: Ran, groups: u64) {
        ran.reached.iter_mut().zip(&self.ran.reached).for_each(|(new, old)| *new |= old);
        self.workgroups_run += match ran.stop {
            Some(Stop::Budget { groups_ended, .. }) => groups_ended,
            _ => groups,
        };
        self.ran =
            Ran { steps: self.ran.steps + ran.steps, stored: self.ran.stored | ran.stored, ..ran };
    }
}

fn follow(workgroups: u64, subject: &Subject, most: u64) -> Followed {
    let multiprocessors = subject.calculator.multiprocessor.count;
    Followed::new(workgroups, multiprocessors, subject.occupancy.resident_workgroups, most)
}

/// One workgroup from each of `count` equal parts of those between the first and the last.
fn spread(workgroups: u64, count: u64) -> Vec<u64> {
    let start =
        |part: u64| 1 + (u128::from(part) * u128::from(workgroups - 2) / u128::from(count)) as u64;
    if count == workgroups - 2 {
        return (1..=count).collect();
    }
    (0..count)
        .map(|part| start(part) + scatter(part + 1) % (start(part + 1) - start(part)))
        .collect()
}
