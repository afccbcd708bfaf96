//! The bytes that a command uses.

use std::cell::LazyCell;
use std::sync::Arc;

use warpscope_commands::{Barrier, Command, Dispatch, DrawAccess, Groups, Holder, Transition};
use warpscope_kernel::{AccessKind, Atomic, Class, Kernel, SiteId};
use warpscope_memory::{AllocationId, BufferRange};

use super::bits::{Pages, find_page, pages_of_range, pages_of_set};
use super::history::AccessInfo;
use super::reads::ReadUnion;
use super::stages::{ANY_SHADER, of_shaders};
use super::usage::Usage;
use crate::dispatch::Touched;
use crate::reach::declared;

#[derive(Clone)]
pub struct MemoryUse {
    /// A bound range, for its allocation and its name. A site that reaches several ranges of one
    /// allocation has pages outside this one.
    pub resource: BufferRange,
    pub(super) site: Option<SiteId>,
    pub is_image: bool,
    pub info: AccessInfo,
    pub pages: Arc<Pages>,
    pub(super) union: Option<Arc<ReadUnion>>,
}

impl MemoryUse {
    pub(super) fn touches(&self, byte: u32) -> bool {
        let (page, wanted) = &pages_of_range(byte..byte + 1)[0];
        find_page(&self.pages, *page).is_some_and(|bits| bits.meets(wanted))
    }
}

/// The bytes that one run of a dispatch read and wrote.
#[derive(Clone, Default)]
pub struct Footprint(pub(super) Vec<MemoryUse>);

fn whole(range: &BufferRange, holder: Holder, usage: Usage, wrote: bool) -> MemoryUse {
    MemoryUse {
        resource: range.clone(),
        site: None,
        is_image: holder == Holder::Image,
        info: AccessInfo::new(usage, wrote),
        pages: pages_of_range(range.offset..range.offset + range.len).into(),
        union: None,
    }
}

/// One use for each stage that makes the access.
fn drawn(DrawAccess { how, range, stages, is_guess, is_candidate }: &DrawAccess) -> Vec<MemoryUse> {
    let mut one = whole(range, how.holder(), Usage::Draw(*how), how.writes());
    one.info.guessed_bytes = is_guess.then_some(range.len);
    one.info.is_candidate = *is_candidate;
    if one.info.stage != ANY_SHADER || stages.is_empty() {
        return vec![one];
    }
    let at = |stage| MemoryUse { info: AccessInfo { stage, ..one.info.clone() }, ..one.clone() };
    of_shaders(*stages).map(at).collect()
}

/// What a command uses, apart from a shader's accesses, which are in its [`Footprint`].
pub fn of_command(command: &Command) -> Vec<MemoryUse> {
    match *command {
        Command::Dispatch(Dispatch { groups: Groups::Indirect(ref range), .. }) => {
            let counts = range.slice(0, 12);
            counts.iter().map(|r| whole(r, Holder::Buffer, Usage::Arguments, false)).collect()
        }
        Command::Copy { from, to, ref regions } => {
            let side = |range, holder, wrote| {
                let is_pixels = from != to && holder == Holder::Buffer;
                let usage = if is_pixels { Usage::Pixels } else { Usage::Copy(holder) };
                whole(range, holder, usage, wrote)
            };
            regions.iter().flat_map(|(a, b)| [side(a, from, false), side(b, to, true)]).collect()
        }
        Command::Barrier(Barrier::Vulkan(ref parts)) => {
            let transitions = parts.iter().enumerate().filter(|(_, it)| {
                matches!(it.transition, Some(Transition::Preserve | Transition::Discard))
            });
            let uses = transitions.filter_map(|(part, dependency)| {
                let usage = Usage::Transition { part, before: dependency.destination_stages };
                Some(whole(dependency.range.as_ref()?, Holder::Image, usage, true))
            });
            uses.collect()
        }
        Command::Fill { holder, ref range, .. } => {
            vec![whole(range, holder, Usage::Fill(holder), true)]
        }
        Command::HostWrite { holder, ref range, path, .. } => {
            vec![whole(range, holder, Usage::Host(holder, path), true)]
        }
        Command::HostRead { holder, ref range, path } => {
            vec![whole(range, holder, Usage::Host(holder, path), false)]
        }
        Command::Draw(ref uses) => uses.iter().flat_map(drawn).collect(),
        _ => Vec::new(),
    }
}

/// The allocations that a command may use, and whether it may write each.
pub fn reach(command: &Command) -> Vec<(AllocationId, bool)> {
    let direct = of_command(command).into_iter();
    let mut all: Vec<_> = direct.map(|u| (u.resource.allocation.id(), u.info.wrote)).collect();
    if let Command::Dispatch(dispatch) = command {
        all.extend(declared(dispatch).map(|bound| (bound.range.allocation.id(), bound.writable)));
    }
    all
}

impl Footprint {
    pub fn writes(&self, range: &BufferRange) -> bool {
        self.meets(range, |one| one.info.wrote)
    }

    pub fn touches(&self, range: &BufferRange) -> bool {
        self.meets(range, |_| true)
    }

    fn meets(&self, range: &BufferRange, counts: impl Fn(&MemoryUse) -> bool) -> bool {
        let is_here = |one: &&MemoryUse| one.resource.allocation.id() == range.allocation.id();
        let wanted = LazyCell::new(|| pages_of_range(range.bytes()));
        let uses = self.0.iter().filter(|one| counts(one)).filter(is_here);
        let mut pages = uses.flat_map(|one| one.pages.iter());
        pages.any(|(page, bits)| find_page(&wanted, *page).is_some_and(|other| bits.meets(other)))
    }

    /// Keeps only what another run of the same shader touched in the same way.
    pub fn intersect(&mut self, other: &Self) {
        let key = |one: &MemoryUse| (one.site, one.resource.allocation.id(), one.info.wrote);
        self.0.retain_mut(|one| {
            let Some(twin) = other.0.iter().find(|twin| key(twin) == key(one)) else {
                return false;
            };
            if Arc::ptr_eq(&one.pages, &twin.pages) {
                return true;
            }
            one.union = None;
            Arc::make_mut(&mut one.pages).retain_mut(|(page, bits)| {
                let mut unshared = bits.clone();
                find_page(&twin.pages, *page).inspect(|shared| unshared.remove(shared));
                bits.remove(&unshared);
                !bits.is_empty()
            });
            !one.pages.is_empty()
        });
    }

    pub(crate) fn new(dispatch: &Dispatch, kernel: &Kernel, touched: &[Touched]) -> Self {
        let of_site = |touched: &Touched| {
            let site = kernel.function.site(touched.site);
            let access = site.access()?;
            let pages = pages_of_set(&touched.bytes);
            let first =
                pages.first().and_then(|(page, bits)| bits.common(bits, *page).next())?.start;
            let ranges = declared(dispatch).map(|bound| bound.range);
            let resource = ranges
                .filter(|range| range.allocation.id() == touched.allocation)
                .min_by_key(|range| first.wrapping_sub(range.offset) >= range.len)?;
            let accumulates = match access.kind {
                AccessKind::Atomic(Atomic::Update(op)) => {
                    (!kernel.facts.result_used[touched.site.index()]).then_some(op)
                }
                _ => None,
            };
            Some(MemoryUse {
                resource: resource.clone(),
                site: Some(touched.site),
                is_image: matches!(access.class, Class::Image | Class::Texture),
                info: AccessInfo {
                    site: Some((Arc::clone(&dispatch.shader), site.word)),
                    accumulates,
                    ..AccessInfo::new(Usage::Shader(access.class), touched.wrote)
                },
                pages: pages.into(),
                union: None,
            })
        };
        Self(touched.iter().filter_map(of_site).collect())
    }
}
