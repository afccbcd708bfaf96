//! Splits the memory that a dispatch can reach into regions, each with the sites that may touch it.

use std::ops::Range;

use smallvec::SmallVec;
use warpscope_engine::{AccessEvent, Launch, Place};
use warpscope_kernel::{
    Access, Class, Function, Kernel, MemoryShape, Scope, SiteId, Storage, Target,
};
use warpscope_memory::{AllocationId, BufferRange, Descriptor};

use crate::dispatch::race::model::rules::{AccessRule, Domain, Mode, Rules};

/// A stretch of bytes that overlapping writes may touch, or one between those that is only read.
#[derive(Clone, Debug)]
pub struct ShadowRegion {
    /// `None` for shared memory.
    pub allocation: Option<AllocationId>,
    pub start: u32,
    pub cells: u32,
    /// A cell stands for `1 << shift` bytes, which every access touches together.
    pub shift: u32,
    /// The sites that are watched here.
    pub sites: Vec<SiteId>,
    /// The modes of all sites that reach it, watched or not, as bits.
    pub modes: u8,
    /// By mode: the modes that it conflicts with here, as bits.
    pub conflicts: [u8; 4],
    /// Every write is seen throughout its workgroup, once it is ordered.
    pub coherent: bool,
    /// By domain: some access is of that domain.
    pub domains: [bool; 3],
    /// Its cells need all unordered accesses, since two of each mode may not be enough.
    pub keeps_all: bool,
}

impl ShadowRegion {
    #[inline]
    pub fn bytes(&self) -> usize {
        (self.cells as usize) << self.shift
    }

    #[inline(always)]
    pub fn conflicts_with_itself(&self, mode: Mode) -> bool {
        self.conflicts[mode as usize] & mode.bit() != 0
    }

    /// `None` if no site reaches the bytes. The alignment of `edges` limits the size of a cell.
    fn new(bytes: Range<u32>, edges: u32, all: &[SiteSpan<'_>]) -> Option<Self> {
        let reaches = |user: &&SiteSpan<'_>| {
            user.span.bytes.start < bytes.end && bytes.start < user.span.bytes.end
        };
        let users = all.iter().filter(reaches);
        let allocation = users.clone().next().filter(|_| !bytes.is_empty())?.span.allocation;
        let rules = || users.clone().map(|user| user.rule);
        let modes = rules().fold(0, |modes, rule| modes | rule.mode.bit());
        let narrow_atomics =
            rules().any(|rule| rule.mode.is_atomic() && rule.atomicity < rule.domain.reach());
        let conflicts = Mode::ALL.map(|a| {
            let conflicting = Mode::ALL.into_iter().filter(|b| {
                (a.writes() || b.writes()) && (narrow_atomics || !a.is_atomic() || !b.is_atomic())
            });
            conflicting.fold(0, |bits, b| bits | b.bit()) & modes
        });
        let alignment =
            users.clone().fold(WIDEST_CELL | edges, |bits, user| bits | user.span.alignment);
        let shift = alignment.trailing_zeros();
        let mut sites: Vec<_> = users.clone().map(|user| user.site).collect();
        sites.sort();
        sites.dedup();
        Some(Self {
            allocation,
            start: bytes.start,
            cells: (bytes.end - bytes.start).div_ceil(1 << shift),
            shift,
            sites,
            modes,
            conflicts,
            coherent: rules().all(|rule| rule.available.min(rule.visible) >= Scope::Workgroup),
            domains: Domain::ALL.map(|domain| rules().any(|rule| rule.domain == domain)),
            keeps_all: false,
        })
    }
}

pub struct ShadowRegions {
    /// Those in shared memory come first.
    pub all: Vec<ShadowRegion>,
    /// By site: the regions that it must be checked in, in order of allocation.
    pub of_site: Vec<SmallVec<[u32; 2]>>,
}

/// `None` for shared memory.
#[inline(always)]
pub fn allocation_of(event: &AccessEvent<'_>) -> Option<AllocationId> {
    match event.place {
        Place::Shared => None,
        Place::Allocation(allocation) => Some(allocation.id()),
    }
}

/// Bytes that one site may touch.
#[derive(Clone, Debug)]
pub struct ByteSpan {
    pub allocation: Option<AllocationId>,
    pub bytes: Range<u32>,
    /// All its addresses and sizes are multiples of the lowest bit of this.
    alignment: u32,
}

impl ByteSpan {
    pub fn meets(&self, other: &Self) -> bool {
        self.allocation == other.allocation
            && self.bytes.start < other.bytes.end
            && other.bytes.start < self.bytes.end
    }
}

/// Wider cells would save little.
const WIDEST_CELL: u32 = 64;

struct SiteSpan<'a> {
    span: ByteSpan,
    site: SiteId,
    rule: &'a AccessRule,
}

impl ShadowRegions {
    /// `of_site` stays empty until [`Self::index_by_site`].
    pub fn new(kernel: &Kernel, rules: &Rules, launch: &Launch<'_>) -> Self {
        let (function, mut users) = (&kernel.function, Vec::new());
        for (action, site) in function.sites.iter().zip((0..).map(SiteId)) {
            if let (Some(access), Some(rule)) = (action.access(), rules.access(site)) {
                let spans = spans(function, access, rule, launch).into_iter();
                users.extend(spans.map(|span| SiteSpan { span, site, rule }));
            }
        }
        users.sort_by_key(|user| (user.span.allocation, user.span.bytes.start));
        let mut all = Vec::new();
        for users in users.chunk_by(|a, b| a.span.allocation == b.span.allocation) {
            let mut written: Vec<Range<u32>> = Vec::new();
            for SiteSpan { span, .. } in users.iter().filter(|user| user.rule.mode.writes()) {
                match written.last_mut().filter(|last| span.bytes.start < last.end) {
                    Some(last) => last.end = last.end.max(span.bytes.end),
                    None => written.push(span.bytes.clone()),
                }
            }
            let only_read = |start, end| ShadowRegion::new(start..end, start | end, users);
            let mut done = users[0].span.bytes.start;
            for bytes in written {
                all.extend(only_read(std::mem::replace(&mut done, bytes.end), bytes.start));
                all.extend(ShadowRegion::new(bytes, 0, users));
            }
            all.extend(only_read(
                done,
                users.iter().fold(0, |end, user| user.span.bytes.end.max(end)),
            ));
        }
        Self { all, of_site: vec![SmallVec::new(); function.sites.len()] }
    }

    pub fn index_by_site(&mut self) {
        for (number, region) in (0..).zip(&self.all) {
            region.sites.iter().for_each(|site| self.of_site[site.index()].push(number));
        }
    }

    /// By site: it writes a buffer or an image where the dispatch may also read.
    pub fn overwrites_input(&self, rules: &Rules) -> Vec<bool> {
        let mut overwrites = vec![false; self.of_site.len()];
        let is_input = |region: &&ShadowRegion| {
            region.allocation.is_some() && region.modes != Mode::Write.bit()
        };
        for &site in self.all.iter().filter(is_input).flat_map(|region| &region.sites) {
            overwrites[site.index()] |= rules.access(site).is_some_and(|rule| rule.mode.writes());
        }
        overwrites
    }

    /// The regions in which an event must be checked, with their numbers.
    #[inline(always)]
    pub fn of_event(
        &self,
        event: &AccessEvent<'_>,
    ) -> impl Iterator<Item = (usize, &ShadowRegion)> + use<'_> {
        let (numbers, allocation) = (&self.of_site[event.site.index()], allocation_of(event));
        let before = numbers.partition_point(|&n| self.all[n as usize].allocation < allocation);
        let regions = numbers[before..].iter().map(|&n| (n as usize, &self.all[n as usize]));
        regions.take_while(move |(_, region)| region.allocation == allocation)
    }
}

/// The bytes of each allocation, or of shared memory, that an access may touch.
pub fn spans(
    function: &Function,
    access: &Access,
    rule: &AccessRule,
    launch: &Launch<'_>,
) -> Vec<ByteSpan> {
    let mut spans = Vec::new();
    let mut add = |allocation, bytes: Range<u32>, texel_bytes: Option<u32>| {
        let (within, alignment) = match (access.memory(), access.target) {
            (None, _) => (0..u32::MAX, texel_bytes.unwrap_or(1)),
            (Some(shape), Target::Variable(_)) => extent(shape, rule.whole_vector),
            (Some(shape), _) => (0..u32::MAX, shape.parts.iter().fold(4, |a, p| a | p.bytes)),
        };
        let end = bytes.start.saturating_add(within.end).min(bytes.end);
        let start = bytes.start.saturating_add(within.start);
        if start < end {
            spans.push(ByteSpan {
                allocation,
                bytes: start..end,
                alignment: alignment | bytes.start,
            });
        }
    };
    let whole =
        |range: &BufferRange| (Some(range.allocation.id()), range.offset..range.offset + range.len);
    let variables = match access.target {
        Target::Variable(id) => std::slice::from_ref(function.variable(id)),
        Target::Pointer => &function.variables,
        Target::Address => &[],
    };
    for variable in variables {
        match (&variable.storage, access.class == Class::Shared) {
            (Storage::Shared { bytes, .. }, true) => add(None, bytes.clone(), None),
            (Storage::Resource(id), false) => {
                for descriptor in launch.bindings.get(id.0 as usize).into_iter().flatten() {
                    let (ranges, texel_bytes): (SmallVec<[_; 1]>, _) = match descriptor {
                        Descriptor::Buffer(range) => ([range].into(), None),
                        Descriptor::Image(view) | Descriptor::Combined(view, _) => {
                            let levels = view.levels.iter().map(|level| &level.bytes);
                            (levels.collect(), Some(view.format.bytes()))
                        }
                        Descriptor::Sampler(_) => continue,
                    };
                    if texel_bytes.is_some() != access.memory().is_some() {
                        ranges.into_iter().map(whole).for_each(|(a, b)| add(a, b, texel_bytes));
                    }
                }
            }
            _ => {}
        }
    }
    if access.target == Target::Address {
        launch.addressable.iter().map(|it| whole(&it.range)).for_each(|(a, b)| add(a, b, None));
    }
    spans
}

/// The bytes of a variable that an access can reach, and its alignment.
fn extent(shape: &MemoryShape, whole_vector: Option<u32>) -> (Range<u32>, u32) {
    let last = shape.indices.iter().fold(shape.offset, |last, index| {
        let steps = index.bound.map_or(u32::MAX, |bound| bound.saturating_sub(1));
        last.saturating_add(steps.saturating_mul(index.stride))
    });
    let end = last.saturating_add(shape.span());
    let mut alignment = shape.indices.iter().fold(shape.offset, |bits, index| bits | index.stride);
    // Parts that adjoin are touched together.
    let edges = || shape.parts.iter().flat_map(|part| [part.offset, part.offset + part.bytes]);
    let sorted = shape.parts.is_sorted_by_key(|part| part.offset);
    let edges: SmallVec<[u32; 8]> = edges().collect();
    for same in edges.chunk_by(|a, b| sorted && a == b).filter(|same| same.len() == 1) {
        alignment |= same[0];
    }
    match whole_vector.map(u32::next_power_of_two) {
        Some(size) => {
            let end = end.checked_next_multiple_of(size).unwrap_or(u32::MAX);
            (shape.offset / size * size..end, alignment)
        }
        None => (shape.offset..end, alignment),
    }
}
