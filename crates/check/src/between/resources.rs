//! The state of Vulkan's buffers and images: their layouts, the queue family that owns them, and
//! the contents that a transition from `UNDEFINED` has discarded.

use std::ops::Range;
use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;
use warpscope_commands::{
    Barrier, Command, Dependency, Dispatch, DrawUse, Holder, HostPath, ImageLayout, LayoutUse,
    Origin, Step, Transition,
};
use warpscope_findings::{Finding, Kind};
use warpscope_memory::{Allocation, AllocationId, BufferRange};

use super::bits::{bytes_of, pages_of_range};
use super::history::PastAccess;
use super::ranges::RangeMap;
use super::uses::{Footprint, MemoryUse};
use super::{StepNumber, Tracker, Usage};
use crate::describe;

/// The last release of some bytes by a queue family.
#[derive(Clone, Copy, PartialEq)]
struct Release {
    time: StepNumber,
    families: [u32; 2],
    is_acquired: bool,
}

/// A transition from `UNDEFINED`, after which nothing has written the image.
pub struct Discard {
    pub range: Range<u32>,
    pub by: Arc<Origin>,
    /// It is the end of a render pass that does not store the image, in place of a transition.
    pub is_by_pass: bool,
    /// The write that it threw away.
    pub result: Option<Arc<PastAccess>>,
}

impl PartialEq for Discard {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

#[derive(Clone, Default, PartialEq)]
struct State {
    /// With the step that set it. An unknown layout matches any.
    layout: Option<(ImageLayout, Arc<Origin>)>,
    is_exclusive: bool,
    release: Option<Release>,
    discard: Option<Arc<Discard>>,
    /// When the contents were last discarded.
    emptied: StepNumber,
}

/// Why a queue family may not read what another wrote.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OwnershipGap {
    NotReleased,
    NotAcquired,
    /// It was handed to this other family.
    ReleasedTo(u32),
}

#[derive(Default)]
pub struct Resources {
    states: FxHashMap<AllocationId, (Weak<Allocation>, RangeMap<State>)>,
    /// At this many allocations, the freed ones are dropped.
    next_sweep: usize,
}

impl Resources {
    fn update(&mut self, range: &BufferRange, change: impl FnMut(&mut State)) {
        if self.states.len() >= self.next_sweep {
            self.states.retain(|_, (owner, _)| owner.strong_count() > 0);
            self.next_sweep = 2 * self.states.len() + 8;
        }
        let new = || (Arc::downgrade(&range.allocation), RangeMap::default());
        let (_, states) = self.states.entry(range.allocation.id()).or_insert_with(new);
        states.update(range.bytes(), change);
    }

    fn at(&self, allocation: AllocationId, bytes: Range<u32>) -> impl Iterator<Item = &State> {
        let states = self.states.get(&allocation).filter(|_| !bytes.is_empty());
        states.map(|(_, states)| states.values(bytes)).into_iter().flatten()
    }

    fn of(&self, range: &BufferRange) -> impl Iterator<Item = &State> {
        self.at(range.allocation.id(), range.bytes())
    }

    fn discards(&self, range: &BufferRange) -> impl Iterator<Item = &Arc<Discard>> {
        self.of(range).filter_map(|state| state.discard.as_ref())
    }

    /// The discard of a result, among the bytes that a use touches.
    fn lost_result(&self, one: &MemoryUse) -> Option<&Discard> {
        let id = one.resource.allocation.id();
        let (first, last) = (one.pages.first()?.0, one.pages.last()?.0);
        let near = self.at(id, bytes_of(first).start..bytes_of(last).end);
        let mut lost = near.filter_map(|it| it.discard.as_deref()).filter(|it| it.result.is_some());
        lost.find(|discard| {
            let mut runs = one.pages.iter().flat_map(|(page, bits)| bits.common(bits, *page));
            runs.any(|run| run.start < discard.range.end && discard.range.start < run.end)
        })
    }

    pub fn forget(&mut self, allocation: AllocationId) {
        self.states.remove(&allocation);
    }

    /// What keeps the second family from reading bytes that the first wrote at that time.
    pub fn ownership_gap(
        &self,
        (allocation, bytes): (AllocationId, Range<u32>),
        written: StepNumber,
        [writer, reader]: [u32; 2],
    ) -> Option<OwnershipGap> {
        let mut exclusive = self.at(allocation, bytes).filter(|state| state.is_exclusive);
        exclusive.find_map(|state| match state.release.filter(|it| it.time > written) {
            None => (writer != reader).then_some(OwnershipGap::NotReleased),
            Some(Release { families: [_, to], .. }) if to != reader => {
                Some(OwnershipGap::ReleasedTo(to))
            }
            Some(release) => (!release.is_acquired).then_some(OwnershipGap::NotAcquired),
        })
    }

    fn use_layout(&mut self, origin: &Arc<Origin>, used: &LayoutUse) -> Option<Finding> {
        let expected = used.expected.filter(|it| *it != ImageLayout::UNDEFINED);
        let wrong = expected.and_then(|expected| {
            let mut layouts = self.of(&used.range).filter_map(|state| state.layout.as_ref());
            let (actual, since) = layouts.find(|(actual, _)| !actual.matches(expected))?;
            Some(describe::images::wrong_layout(&used.range, (expected, origin), (*actual, since)))
        });
        if let Some(new) = used.new {
            self.update(&used.range, |state| state.layout = Some((new, origin.clone())));
        }
        wrong
    }
}

impl Tracker {
    /// Follows the changes of state that a step makes, and finds the layouts that it has wrong.
    pub(super) fn follow_resources(&mut self, step: &Step, origin: &Arc<Origin>) -> Vec<Finding> {
        match &step.command {
            Command::Resource(new) => {
                let layout = new.layout.map(|layout| (layout, origin.clone()));
                let (is_exclusive, emptied) = (new.is_exclusive, self.time);
                let fresh = State { layout, is_exclusive, emptied, ..State::default() };
                self.resources.update(&new.range, |state| *state = fresh.clone());
                Vec::new()
            }
            Command::Layouts(uses) => {
                uses.iter().filter_map(|used| self.resources.use_layout(origin, used)).collect()
            }
            Command::Barrier(Barrier::Vulkan(parts)) => {
                parts.iter().filter_map(|part| self.follow_dependency(part, origin)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Both halves of a transfer of ownership name its transition, which the release performs.
    pub(super) fn is_acquire(&self, part: &Dependency) -> bool {
        part.families.is_some_and(|[from, to]| from != to && to == self.family(self.current))
    }

    fn follow_dependency(&mut self, part: &Dependency, origin: &Arc<Origin>) -> Option<Finding> {
        let (range, time, is_acquire) = (part.range.as_ref()?, self.time, self.is_acquire(part));
        if let Some(families) = part.families.filter(|[from, to]| from != to) {
            let is_release = families[0] == self.family(self.current);
            self.resources.update(range, |state| match &mut state.release {
                Some(release) if is_acquire => release.is_acquired |= release.families == families,
                release if is_release => {
                    *release = Some(Release { time, families, is_acquired: false });
                }
                _ => {}
            });
        }
        if part.transition.is_some_and(Transition::loses_contents) && !is_acquire {
            let (by, result) = (origin.clone(), self.last_write(range));
            let is_by_pass = part.transition == Some(Transition::NotStored);
            let discard = Some(Arc::new(Discard { range: range.bytes(), by, is_by_pass, result }));
            self.resources.update(range, |state| {
                (state.discard, state.emptied) = (discard.clone(), time);
            });
        }
        match (part.layouts, part.transition) {
            (Some([old, new]), _) => {
                let (range, expected) = (range.clone(), Some(old).filter(|_| !is_acquire));
                self.resources.use_layout(origin, &LayoutUse { range, expected, new: Some(new) })
            }
            (None, None | Some(Transition::NotStored)) => None,
            (None, Some(_)) => {
                self.resources.update(range, |state| state.layout = None);
                None
            }
        }
    }

    /// A write to the range since its contents were last discarded.
    fn last_write(&self, range: &BufferRange) -> Option<Arc<PastAccess>> {
        if let Some(lost) = self.resources.discards(range).find_map(|it| it.result.clone()) {
            return Some(lost);
        }
        let record = self.history.get(range.allocation.id()).filter(|_| self.is_judging)?;
        let emptied = self.resources.of(range).map(|state| state.emptied).max().unwrap_or(0);
        let is_result = |access: &PastAccess| {
            access.info.wrote && !access.info.usage.is_transition() && access.time > emptied
        };
        pages_of_range(range.bytes()).iter().find_map(|(page, bits)| {
            let mut entries = record.entries(*page).iter();
            let write = entries.find(|entry| is_result(&entry.access) && entry.bits.meets(bits));
            write.map(|entry| entry.access.clone())
        })
    }

    /// Finds reads of a discarded result by anything but a compute shader, whose values the engine
    /// follows. A write to any part of an image then ends the discard.
    pub(super) fn follow_contents(&mut self, step: &Step, uses: &[MemoryUse]) -> Vec<Finding> {
        if self.resources.states.is_empty() {
            return Vec::new();
        }
        let is_read = |one: &&MemoryUse| {
            !one.info.wrote && one.info.usage != Usage::Host(Holder::Buffer, HostPath::Api)
        };
        let lost = uses.iter().filter(is_read).filter_map(|one| {
            let discard = self.resources.lost_result(one)?;
            // A draw may cover all of an attachment that it loads.
            let is_load = matches!(
                one.info.usage,
                Usage::Draw(DrawUse::FramebufferRead | DrawUse::DepthStencilRead)
            );
            let is_partial = one.info.guessed_bytes.is_some()
                && !self.resources.of(&one.resource).all(|state| state.discard.is_some());
            self.is_ours(discard.result.as_ref()?.info.usage, one.info.usage).then(|| {
                describe::images::discarded(
                    discard,
                    &step.origin,
                    one,
                    is_partial || is_load || one.info.is_candidate,
                )
            })
        });
        let findings = lost.collect();
        let writes = uses.iter().filter(|one| one.info.wrote && !one.info.usage.is_transition());
        let mut written: Vec<_> = writes.map(|one| &one.resource).collect();
        if let Command::Dispatch(dispatch) = &step.command {
            written.extend(dispatch.writable_ranges());
        }
        for range in written {
            for ended in self.discarded_around(range) {
                self.resources.update(&ended, |state| state.discard = None);
            }
        }
        findings
    }

    fn discarded_around(&self, range: &BufferRange) -> Vec<BufferRange> {
        let whole = BufferRange::whole(range.allocation.clone());
        self.resources.discards(range).filter_map(|it| whole.within(it.range.clone())).collect()
    }

    /// The discarded bytes that a dispatch can reach.
    pub fn discarded(&self, dispatch: &Dispatch) -> Vec<BufferRange> {
        dispatch.ranges().flat_map(|range| self.discarded_around(range)).collect()
    }

    /// Restates a shader's use of unwritten texels, if a transition discarded what they held.
    pub fn blame_discard(&self, finding: Finding, footprint: &Footprint) -> Finding {
        let Some(source) = finding.sites.first().filter(|_| finding.kind == Kind::Uninitialized)
        else {
            return finding;
        };
        let is_source = |one: &&MemoryUse| {
            let site = one.info.site.as_ref();
            site.is_some_and(|(shader, word)| shader.locate(*word) == source.location)
        };
        let mut reads = footprint.0.iter().filter(is_source);
        match reads.find_map(|one| Some((one, self.resources.lost_result(one)?))) {
            Some((one, discard)) => describe::images::discarded_value(discard, one, finding),
            None => finding,
        }
    }
}
