//! What can be worked out before a dispatch runs, kept for its repeats. It depends on the kernel,
//! the workgroups and where the resources lie. Of their contents it depends only on the words that
//! its proofs have read, which are read again before it is used.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use warpscope_commands::ranges_of;
use warpscope_memory::{AllocationId, BufferRange, Descriptor};
use warpscope_queue::DispatchRun;
use warpscope_shader::{Resource, ResourceKind};

use super::Shortcuts;
use super::race::model::channels::Channels;
use super::race::model::rules::Domain;
use super::race::{Inputs, RacePlan};

/// A plan takes room for each site, and its key for each range. Past this many, all are dropped.
const MOST_ITEMS: usize = 1 << 19;
/// Plans for one key, with different words in memory.
const MOST_VARIANTS: usize = 8;
/// Planning a dispatch of fewer invocations anew each time would cost more than it saves.
const FEWEST_INVOCATIONS: u64 = 1 << 14;

pub struct DispatchPlan {
    pub races: RacePlan,
    /// The kernel has the atomics and memory barriers that a hand-off takes.
    pub can_hand_off: bool,
    /// The order of arrival at an atomic steers an access that could race with another site's.
    /// Tickets drawn in order often equal the invocations' own indices, which hides such a race.
    pub arrival_could_race: bool,
}

#[derive(PartialEq, Eq, Hash)]
struct Key {
    /// The plan keeps the address from being reused.
    kernel: usize,
    groups: [[u32; 3]; 2],
    ranges: Vec<PlacedRange>,
    /// For each descriptor that is no uniform: its element, and the sizes of an image's levels.
    elements: Vec<(usize, Vec<[u32; 3]>)>,
}

#[derive(PartialEq, Eq, Hash)]
struct PlacedRange {
    /// `None` for memory behind device addresses.
    resource: Option<usize>,
    allocation: AllocationId,
    offset: u32,
    len: u32,
    texel_bytes: Option<u32>,
}

pub struct Plans {
    shortcuts: Shortcuts,
    /// The newest is last.
    known: FxHashMap<Key, Vec<Arc<DispatchPlan>>>,
    items: usize,
}

impl Plans {
    pub fn new(shortcuts: &Shortcuts) -> Self {
        Self { shortcuts: shortcuts.clone(), known: FxHashMap::default(), items: 0 }
    }

    pub fn get(&mut self, run: &DispatchRun<'_>) -> Arc<DispatchPlan> {
        let key = Key::of(run);
        let variants = self.known.get(&key).map_or(&[][..], Vec::as_slice);
        let holds = |plan: &&Arc<DispatchPlan>| {
            plan.races.readings.iter().all(|reading| reading.holds_in(&run.launch))
        };
        if let Some(plan) = variants.iter().find(holds) {
            return plan.clone();
        }
        let invocations =
            run.launch.group_count().saturating_mul(run.kernel().geometry.invocations.into());
        let is_futile = variants.len() == MOST_VARIANTS && invocations < FEWEST_INVOCATIONS;
        let inputs = if is_futile { Inputs::Ignored } else { Inputs::Read };
        let plan = Arc::new(DispatchPlan::new(run, &self.shortcuts, inputs));
        // Without the proof for memory that is only read, it names what the key leaves out.
        let mut watched = plan.races.regions.all.iter().filter_map(|region| region.allocation);
        let named: FxHashSet<_> = key.ranges.iter().map(|range| range.allocation).collect();
        if watched.all(|id| named.contains(&id)) {
            if self.items > MOST_ITEMS {
                (self.known, self.items) = Default::default();
            }
            self.items += 1 + run.kernel().function.sites.len() + key.ranges.len();
            let variants = self.known.entry(key).or_default();
            if variants.len() == MOST_VARIANTS {
                variants.remove(0);
            }
            variants.push(plan.clone());
        }
        plan
    }
}

impl Key {
    /// Uniforms move from one dispatch to the next, and nothing can race on them unless they share
    /// an allocation with another resource. Otherwise they are left out.
    fn of(run: &DispatchRun<'_>) -> Self {
        let (launch, resources) = (&run.launch, &run.dispatch.shader.reflection.resources);
        let placed = |resource, range: &BufferRange, texel_bytes| {
            let BufferRange { offset, len, .. } = *range;
            PlacedRange { resource, allocation: range.allocation.id(), offset, len, texel_bytes }
        };
        let ranges_where = |uniform: bool| {
            let bound = resources.iter().zip(launch.bindings).enumerate();
            let bound = bound.filter(move |(_, (resource, _))| is_uniform(resource) == uniform);
            let descriptors =
                bound.flat_map(|(index, (_, all))| all.iter().map(move |one| (index, one)));
            descriptors.flat_map(move |(index, descriptor)| {
                let texel_bytes = match descriptor {
                    Descriptor::Image(view) | Descriptor::Combined(view, _) => {
                        Some(view.format.bytes())
                    }
                    _ => None,
                };
                ranges_of(descriptor).map(move |range| placed(Some(index), range, texel_bytes))
            })
        };
        let addressed = launch.addressable.iter().map(|it| placed(None, &it.range, None));
        let mut ranges: Vec<_> = ranges_where(false).chain(addressed).collect();
        let shares = |one: &PlacedRange| ranges.iter().any(|it| it.allocation == one.allocation);
        let sharing: Vec<_> = ranges_where(true).filter(shares).collect();
        ranges.extend(sharing);
        let bound = resources.iter().zip(launch.bindings).filter(|it| !is_uniform(it.0));
        let elements = bound.flat_map(|(_, all)| all.iter().enumerate()).map(|(element, one)| {
            let levels = one.image().into_iter().flat_map(|view| &view.levels);
            (element, levels.map(|level| level.size).collect())
        });
        let kernel = Arc::as_ptr(run.program.kernel()).addr();
        Self {
            kernel,
            groups: [launch.groups, launch.base_group],
            ranges,
            elements: elements.collect(),
        }
    }
}

/// Whether shaders can only read it, as constants.
pub fn is_uniform(resource: &Resource) -> bool {
    use ResourceKind::{LooseUniform, PushConstants, UniformBuffer};
    matches!(resource.kind, UniformBuffer(_) | PushConstants(_) | LooseUniform { .. })
}

impl DispatchPlan {
    fn new(run: &DispatchRun<'_>, shortcuts: &Shortcuts, inputs: Inputs) -> Self {
        let (kernel, dialect) = (run.program.kernel(), run.dispatch.shader.dialect);
        let plan =
            |shortcuts: &Shortcuts| RacePlan::new(kernel, dialect, &run.launch, shortcuts, inputs);
        let mut races = plan(shortcuts);
        let can_hand_off = kernel.facts.result_used.contains(&true) && {
            let channels = Channels::new(kernel, &races.rules, &Domain::ALL, &run.launch);
            Domain::ALL.into_iter().any(|domain| channels.exist(domain))
        };
        let follows = &kernel.facts.follows_arrival;
        let arrival_could_race = follows.contains(&true) && {
            // With every proof, so that the user's choice of shortcuts cannot change the report.
            let full = (!shortcuts.allow_all()).then(|| plan(&Shortcuts::without([])));
            races.readings.extend(full.iter().flat_map(|it| it.readings.iter().cloned()));
            let mut watched =
                full.as_ref().unwrap_or(&races).regions.all.iter().map(|region| &region.sites);
            watched.any(|sites| sites.len() > 1 && sites.iter().any(|site| follows[site.index()]))
        };
        Self { races, can_hand_off, arrival_could_race }
    }
}

#[cfg(test)]
mod tests {
    use warpscope_commands::{Barrier, Command, Dispatch, Groups, Origin, Step};
    use warpscope_memory::Allocation;
    use warpscope_shader::{Api, Language};

    use super::*;
    use crate::{Checker, Options};

    #[test]
    fn a_repeat_is_planned_anew_once_its_resources_overlap() {
        let source = "#version 450
            layout(local_size_x = 4) in;
            layout(binding = 0) uniform Given { uvec4 given; };
            layout(binding = 1) readonly buffer From { uint from[]; };
            layout(binding = 2) buffer To { uint to[]; };
            void main() { uint i = gl_LocalInvocationIndex; to[i] = from[3 - i] + given.x + 1; }";
        let vulkan = warpscope_shader::Options { api: Some(Api::Vulkan), ..Default::default() };
        let shader = warpscope_shader::compile("s", source, Language::Glsl, &vulkan).unwrap();
        let shader = Arc::new(shader);
        let new = || BufferRange::whole(Arc::new(Allocation::zeroed("b", 32).unwrap()));
        let (memory, apart) = (new(), new());
        let [low, high] = [0, 16].map(|offset| memory.slice(offset, 16).unwrap());
        for overlapping in [[&low, &high, &low], [&apart, &low, &low]] {
            let mut checker = Checker::new(Api::Vulkan, &Options::default());
            let mut findings_after = |ranges: [&BufferRange; 3]| {
                let bound = |it: &Resource| ranges[it.binding.unwrap() as usize].clone();
                let resources = shader.reflection.resources.iter();
                let bindings = resources.map(|it| vec![Descriptor::Buffer(bound(it))]).collect();
                let dispatch = Dispatch::new(shader.clone(), Groups::Direct([1; 3]), bindings);
                for command in [Command::Dispatch(dispatch), Command::Barrier(Barrier::Full)] {
                    checker.execute(&Step { command, origin: Origin::default() }).unwrap();
                }
                checker.finding_count()
            };
            assert_eq!(findings_after([&apart, &high, &low]), 0);
            assert_eq!(findings_after([&new(), &high, &low]), 0);
            assert_eq!(findings_after(overlapping), 1);
        }
    }
}
