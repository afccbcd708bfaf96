//! What is most worth fixing. Each piece of advice changes a shader's bounds as its fix would, and
//! claims the time that this saves. A fix for an access or a branch is replayed first.

mod code;
mod effect;
mod memory;
mod shape;

use warpscope_device::Timing;

use crate::counts::ratio;
use crate::estimate::Bounds;
use crate::replay::{Replay, Tape};
use crate::subject::Subject;
use crate::tally::Totals;
use crate::{ActivityKind, Advice, Timeline, Topic};

/// Smaller savings, as a share of the whole time, are not worth a mention.
const WORTHWHILE: f64 = 0.02;

struct Adviser<'a> {
    subject: &'a Subject,
    tally: &'a Totals,
    replay: Replay<'a>,
    least_saving: f64,
    /// warpscope chose the number of workgroups, so that is nothing to fix.
    groups_are_defaulted: bool,
}

pub(crate) fn gather<'a>(
    shaders: impl Iterator<Item = ((&'a Subject, &'a Totals), &'a Tape)>,
    (timeline, timing): (&Timeline, &Timing),
    groups_are_defaulted: bool,
) -> Vec<Advice> {
    let (mut advice, least_saving) = (Vec::new(), WORTHWHILE * timeline.end_seconds);
    for ((subject, tally), tape) in shaders {
        let replay = Replay::new(subject, tape, &tally.counts);
        let adviser = Adviser { subject, tally, replay, least_saving, groups_are_defaulted };
        advice.extend(adviser.on_memory());
        advice.extend(adviser.on_code());
        advice.extend(adviser.on_shape());
    }
    advice.extend(host_waits(timeline));
    advice.extend(barriers(timeline, timing));
    advice.retain(|advice| advice.saving_seconds > least_saving);
    advice.sort_by(|a, b| b.saving_seconds.total_cmp(&a.saving_seconds));
    // Exchanging the axes can be the fix for several variables at once.
    let mut given = Vec::new();
    advice.retain(|it| {
        let fix = (it.help.clone(), it.saving_seconds);
        let is_new = !given.contains(&fix);
        given.push(fix);
        is_new
    });
    advice
}

impl Adviser<'_> {
    fn recorded_sites(&self) -> impl Iterator<Item = usize> {
        (0..self.subject.ports.len()).filter(|&site| self.replay.has(site))
    }

    fn workgroups_each(&self) -> f64 {
        self.tally.workgroups as f64 / self.tally.dispatches as f64
    }

    /// The seconds saved when `fix` has changed the bounds.
    fn saving(&self, fix: impl FnOnce(&mut Bounds)) -> f64 {
        let (overlap, mut bounds) = (self.subject.timing.overlap, self.tally.bounds);
        let before = bounds.combined(overlap);
        fix(&mut bounds);
        let starting = self.tally.dispatches as f64 * self.subject.timing.drain_us * 1e-6;
        let running = (self.tally.seconds - starting).max(before.min(self.tally.seconds));
        running * ratio(before - bounds.combined(overlap), before)
    }
}

fn host_waits(timeline: &Timeline) -> Option<Advice> {
    let is_followed = |wait: &&crate::Activity| wait.end_seconds < timeline.end_seconds;
    let mut waits = timeline.of_kind(ActivityKind::HostWait).filter(is_followed);
    Some(Advice {
        topic: Topic::Timeline,
        message: format!("the device idles while the host wakes from {}", waits.next()?.label),
        help:
            "order work on the device with a barrier, and wait only for results that the host reads"
                .to_owned(),
        location: None,
        saving_seconds: timeline.idle_seconds(),
        is_replayed: false,
    })
}

fn barriers(timeline: &Timeline, timing: &Timing) -> Option<Advice> {
    let is_followed = |barrier: &&crate::Activity| barrier.end_seconds < timeline.end_seconds;
    let count = timeline.of_kind(ActivityKind::Barrier).filter(is_followed).count();
    (count > 1).then(|| Advice {
        topic: Topic::Timeline,
        message: format!("the device drains and starts again at {count} barriers"),
        help: "merge short dispatches, or put independent ones between the same two barriers"
            .to_owned(),
        location: None,
        saving_seconds: count as f64 * timing.drain_us * 1e-6,
        is_replayed: false,
    })
}

/// A mean, with a decimal only where it has one.
fn figure(value: f64) -> String {
    format!("{value:.1}").trim_end_matches(".0").to_owned()
}
