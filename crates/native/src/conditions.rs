//! What machine code takes for granted about a dispatch and its observer. A kernel has one version
//! for each set of conditions that it meets.

use warpscope_kernel::{Kernel, Kind, SiteId, Storage, Target};
use warpscope_memory::{Allocation, BufferRange, Descriptor, Format, Sampler};

/// Larger descriptor arrays are left to the interpreter, which looks only at the elements in use.
const MOST_ELEMENTS: usize = 64;
/// So is larger memory, since offsets are signed words.
const MOST_BYTES: u32 = 1 << 31;
/// And images with more levels than a table in registers holds.
pub(crate) const MOST_LEVELS: usize = 16;

/// What a dispatch is given.
#[derive(Clone, Copy)]
pub struct Inputs<'a, 'f> {
    pub groups: [u32; 3],
    /// By resource.
    pub bindings: &'a [Vec<Descriptor>],
    /// The shadow of a range's allocation, if the range has unwritten bytes. Its bytes are all ones
    /// where the allocation has been written.
    pub shadow: &'f dyn Fn(&BufferRange) -> Option<&'a Allocation>,
}

impl<'a> Inputs<'a, '_> {
    pub(crate) fn descriptor(&self, resource: u32, element: u32) -> Option<&'a Descriptor> {
        self.bindings.get(resource as usize)?.get(element as usize)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Barriers {
    #[default]
    None,
    /// The workgroup barriers that only some of the invocations reach.
    Divergent,
    All,
}

/// What an observer is told of, apart from accesses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Watching {
    pub barriers: Barriers,
    pub blocks: bool,
    pub overruns: bool,
    pub undefined_values: bool,
    /// The kernel is given infinities or NaNs, so it pays to tell them from those that it makes.
    pub is_given_non_finite: bool,
}

/// One descriptor.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Binding {
    /// For a buffer: its length, or else as much as the kernel's constant offsets could need.
    pub covered: Option<u32>,
    /// For an image, with its number of levels.
    pub format: Option<(Format, u32)>,
    pub sampler: Option<Sampler>,
    pub has_shadow: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Conditions {
    pub watching: Watching,
    /// By site: an access that no observer needs.
    pub(crate) is_unwatched: Vec<bool>,
    /// In the order of resources and then of elements.
    bindings: Vec<(u32, Binding)>,
    /// Resources that may be written, each with another that overlaps it.
    aliases: Vec<(u32, u32)>,
}

impl Conditions {
    pub(crate) fn elements(&self, resource: u32) -> &[(u32, Binding)] {
        let rest = &self.bindings[self.bindings.partition_point(|it| it.0 < resource)..];
        &rest[..rest.partition_point(|it| it.0 == resource)]
    }

    pub(crate) fn may_alias(&self, a: u32, b: u32) -> bool {
        a == b || self.aliases.contains(&(a, b)) || self.aliases.contains(&(b, a))
    }
}

/// How a kernel uses one resource.
#[derive(Clone, Copy, Default)]
struct Usage {
    is_written: bool,
    /// The furthest end of an access whose indices are all constant.
    constant_end: u32,
}

/// What finding a dispatch's conditions needs to know of the kernel.
pub struct Survey {
    /// The accesses to shared memory, and with their resource those to what is bound.
    sites: Vec<(SiteId, Option<u32>)>,
    site_count: usize,
    /// By resource, for those that are used.
    usage: Vec<Option<Usage>>,
}

impl Survey {
    pub fn of(kernel: &Kernel) -> Self {
        let function = &kernel.function;
        let mut this =
            Self { sites: Vec::new(), site_count: function.sites.len(), usage: Vec::new() };
        for instruction in function.instructions() {
            if let Kind::BufferBytes(variable) | Kind::ImageSize(variable) = instruction.kind
                && let Storage::Resource(resource) = function.variable(variable).storage
            {
                this.usage_of(resource.0);
            }
            let Some((id, site)) = function.site_of(instruction) else { continue };
            let Some(access) = site.access() else { continue };
            let Target::Variable(variable) = access.target else { continue };
            if let warpscope_kernel::Shape::Sample(sampling) = access.shape
                && let Storage::Resource(sampler) = function.variable(sampling.sampler).storage
            {
                this.usage_of(sampler.0);
            }
            match function.variable(variable).storage {
                Storage::Shared { .. } => this.sites.push((id, None)),
                Storage::Resource(resource) => {
                    this.sites.push((id, Some(resource.0)));
                    let terms = access
                        .memory()
                        .and_then(|it| crate::analysis::terms_of(function, instruction, it));
                    let usage = this.usage_of(resource.0);
                    usage.is_written |= access.kind.may_write();
                    if let (Some((terms, offset)), Some(memory)) = (terms, access.memory())
                        && terms.is_empty()
                    {
                        usage.constant_end = usage.constant_end.max(offset + memory.span());
                    }
                }
                Storage::Private { .. } | Storage::Table(_) => {}
            }
        }
        this.sites.sort();
        this.sites.dedup();
        this
    }

    fn usage_of(&mut self, resource: u32) -> &mut Usage {
        self.usage.resize(self.usage.len().max(resource as usize + 1), None);
        self.usage[resource as usize].get_or_insert_default()
    }

    /// `ignores` is asked about a site with each allocation that it may reach, or with none if that
    /// is shared memory.
    pub fn conditions(
        &self,
        inputs: Inputs<'_, '_>,
        watching: Watching,
        ignores: impl Fn(SiteId, Option<&Allocation>) -> bool,
    ) -> Conditions {
        let descriptors = |resource: u32| {
            let all = inputs.bindings.get(resource as usize).filter(|it| it.len() <= MOST_ELEMENTS);
            all.into_iter().flatten()
        };
        let mut is_unwatched = vec![false; self.site_count];
        for &(site, resource) in &self.sites {
            is_unwatched[site.index()] = match resource {
                Some(resource) => (descriptors(resource).filter_map(bytes_of))
                    .all(|range| ignores(site, Some(&range.allocation))),
                None => ignores(site, None),
            };
        }
        let used =
            || (0..).zip(&self.usage).filter_map(|(resource, usage)| Some((resource, (*usage)?)));
        let (mut bindings, mut aliases) = (Vec::new(), Vec::new());
        for (resource, usage) in used() {
            bindings.extend(descriptors(resource).map(|it| (resource, binding(it, usage, inputs))));
            let overlaps = |&other: &u32| {
                let meets = |a| descriptors(other).any(|b| overlap(a, b));
                other != resource && descriptors(resource).any(meets)
            };
            let others = used().map(|it| it.0).take_while(|_| usage.is_written);
            aliases.extend(others.filter(overlaps).map(|other| (resource, other)));
        }
        Conditions { watching, is_unwatched, bindings, aliases }
    }
}

/// A buffer's range, or an image's first level.
pub(crate) fn bytes_of(descriptor: &Descriptor) -> Option<&BufferRange> {
    descriptor.ranges().next()
}

fn overlap(a: &Descriptor, b: &Descriptor) -> bool {
    a.ranges().any(|a| b.ranges().any(|b| a.overlaps(b)))
}

/// Says nothing of memory that machine code may not touch.
fn binding(descriptor: &Descriptor, usage: Usage, inputs: Inputs<'_, '_>) -> Binding {
    let sampler = descriptor.sampler().copied();
    let Some(first) = bytes_of(descriptor) else {
        return Binding { sampler, ..Binding::default() };
    };
    let shadow = descriptor.ranges().find_map(inputs.shadow);
    let is_sound = |range: &BufferRange| {
        let end = u64::from(range.offset) + u64::from(range.len);
        range.allocation.id() == first.allocation.id()
            && end <= range.allocation.len().min(MOST_BYTES as usize) as u64
            && shadow.is_none_or(|shadow| end <= shadow.len() as u64)
    };
    if !descriptor.ranges().all(is_sound) {
        return Binding::default();
    }
    let image = descriptor.image().filter(|view| view.levels.len() <= MOST_LEVELS);
    Binding {
        covered: descriptor.buffer().map(|range| range.len.min(usage.constant_end)),
        format: image.map(|view| (view.format, view.levels.len() as u32)),
        sampler,
        has_shadow: shadow.is_some(),
    }
}
