//! Where a run spends its time on a model of a device.

use std::fmt;

use warpscope_profile::DispatchProfile;
use warpscope_report::profile as render;

/// Counts of what a run did, and estimates of its time. It displays as the command line's profile.
///
/// Counts are exact unless a dispatch [is sampled](Dispatch::is_sampled).
pub struct Profile {
    pub(crate) profile: warpscope_profile::Profile,
    pub(crate) judged: warpscope_report::Report,
}

/// The figures of one dispatch.
#[derive(Clone, Copy)]
pub struct Dispatch<'a> {
    dispatch: &'a DispatchProfile,
    shader: &'a warpscope_profile::ShaderProfile,
}

/// The figures of one source line in one dispatch.
#[derive(Clone, Copy)]
pub struct Line<'a>(&'a warpscope_profile::Line);

impl Profile {
    /// Whether everything ran, with no failed expectation. If not, the figures are those of the
    /// steps that ended, and the displayed text says why.
    pub fn is_complete(&self) -> bool {
        self.judged.status() == warpscope_report::Status::Clean
    }

    /// The estimated time from the first submission until the device is done.
    pub fn predicted_seconds(&self) -> f64 {
        self.profile.predicted_seconds
    }

    /// In the order in which they ran.
    pub fn dispatches(&self) -> impl ExactSizeIterator<Item = Dispatch<'_>> {
        let warpscope_profile::Profile { dispatches, shaders, .. } = &self.profile;
        dispatches.iter().map(|dispatch| Dispatch { dispatch, shader: &shaders[dispatch.shader] })
    }

    /// What is worth fixing, the largest saving first. The wording may change.
    pub fn advice(&self) -> impl ExactSizeIterator<Item = &str> {
        self.profile.advice.iter().map(|advice| advice.message.as_str())
    }

    /// What `warpscope profile --format json` prints.
    pub fn to_json(&self) -> String {
        let json = render::json(&self.judged, &self.profile);
        serde_json::to_string_pretty(&json).expect("a profile has only plain values")
    }

    /// One self-contained page with the source, occupancy and the timeline.
    pub fn to_html(&self) -> String {
        let profile = Some(&self.profile).filter(|profile| !profile.dispatches.is_empty());
        render::html(&self.judged.origin, &self.judged, profile, None)
    }

    /// The timeline as a trace for Perfetto.
    pub fn to_trace(&self) -> String {
        render::trace(&self.profile)
    }
}

impl<'a> Dispatch<'a> {
    /// The step's label.
    pub fn step(self) -> &'a str {
        &self.dispatch.label
    }

    /// Its estimated time.
    pub fn seconds(self) -> f64 {
        self.dispatch.end_seconds - self.dispatch.start_seconds
    }

    /// What limits it most, such as `bandwidth` or `bank-conflicts`.
    pub fn bottleneck(self) -> &'static str {
        self.dispatch.work.bottleneck().name()
    }

    /// The share of a multiprocessor's places for subgroups that it can take, from 0 to 1.
    pub fn occupancy(self) -> f64 {
        self.shader.occupancy.fraction
    }

    /// The share of lanes that are active in the subgroups that run code, from 0 to 1.
    pub fn lane_utilization(self) -> f64 {
        self.dispatch.work.lane_utilization
    }

    /// Whether it is so large that only some workgroups ran, and their counts were scaled up.
    pub fn is_sampled(self) -> bool {
        self.dispatch.work.sampled()
    }

    /// In order of file and line. Code with no source has one for each SPIR-V instruction.
    pub fn lines(self) -> impl ExactSizeIterator<Item = Line<'a>> {
        self.dispatch.work.lines.iter().map(Line)
    }
}

impl<'a> Line<'a> {
    /// The source file, or the shader where there is no source.
    pub fn file(self) -> &'a str {
        let location = &self.0.location;
        location.span.as_ref().map_or(&location.shader, |span| &span.file.path)
    }

    /// Counted from 1. `None` where there is no source.
    pub fn number(self) -> Option<u32> {
        self.0.location.span.as_ref().map(|span| span.line)
    }

    /// The part of the estimated time that is due to this line.
    pub fn seconds(self) -> f64 {
        self.0.seconds
    }

    /// The share of lanes that are active in the subgroups that run it, from 0 to 1.
    pub fn lane_utilization(self) -> f64 {
        self.0.lane_utilization
    }

    /// For its worst access to shared memory: how many times as many passes it takes as it would
    /// with no conflict.
    pub fn bank_conflict_ways(self) -> Option<f64> {
        self.0.bank_conflict_ways()
    }

    /// For its worst access to a buffer or image: the 32-byte sectors that a subgroup touches.
    pub fn sectors_per_request(self) -> Option<f64> {
        self.0.sectors_per_request()
    }

    /// For its worst atomic: the most lanes of a subgroup that name one address.
    pub fn atomic_contention(self) -> Option<f64> {
        self.0.atomic_contention()
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.profile.timeline.activities.is_empty() {
            f.write_str(&render::text(&self.profile, false, false))?;
        }
        f.write_str(&self.judged.text(false))
    }
}

impl fmt::Debug for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
