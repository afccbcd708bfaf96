//! Several threads' filters and detectors, taking turns on made-up accesses to one buffer, against
//! a list of every access. No engine runs, so the turns are the same each time.

use std::sync::Arc;

use fastrand::Rng;
use rustc_hash::FxHashMap;
use warpscope_engine::{AccessEvent, Arrival, Batch, Launch, Mask, Place};
use warpscope_kernel::{AccessKind, Kernel, SiteId};
use warpscope_memory::{Allocation, BufferRange, Descriptor};
use warpscope_shader::{Api, Dialect, Language, Options};

use super::{FilteredDetector, Inputs, RacePlan, Shadows, Shortcut, Shortcuts, Speculation};

const THREADS: usize = 3;
const GROUPS: u64 = 10_000;
const LANES: usize = 256;
const CELLS: u32 = 1 << 17;

fn kernel(statement: &str) -> Arc<Kernel> {
    let source = format!(
        "#version 450
        layout(local_size_x = {LANES}) in;
        layout(binding = 0) coherent buffer Data {{ uint data[]; }};
        void main() {{ uint i = gl_GlobalInvocationID.x % 999; {statement} groupMemoryBarrier(); barrier(); }}"
    );
    let options = Options { api: Some(Api::Vulkan), ..Options::default() };
    let shader = warpscope_shader::compile("test", &source, Language::Glsl, &options).unwrap();
    warpscope_kernel::compile(&shader, Default::default()).unwrap().into()
}

#[derive(Clone)]
struct MadeUpAccess {
    writes: bool,
    lanes: Mask,
    index: Vec<u32>,
    /// In cells.
    width: u32,
}

enum Turn {
    Access(MadeUpAccess),
    Barrier,
    NextWorkgroup,
}

#[derive(Clone, Copy, Default)]
struct Moment {
    group: u64,
    barriers: u32,
}

/// What the threads do, in order.
#[derive(Default)]
struct Scenario {
    turns: Vec<(usize, Turn)>,
    now: [Moment; THREADS],
    /// By cell: when it was touched, by which lane, and whether that wrote.
    touched: FxHashMap<u32, Vec<(Moment, usize, bool)>>,
}

impl Scenario {
    fn races(&self, thread: usize, access: &MadeUpAccess, lane: usize) -> bool {
        let (now, first) = (self.now[thread], access.index[lane]);
        let earlier = (first..first + access.width).filter_map(|cell| self.touched.get(&cell));
        earlier.flatten().any(|&(then, other, wrote)| {
            (wrote || access.writes)
                && (then.group != now.group || then.barriers == now.barriers && other != lane)
        })
    }

    /// Leaves out the lanes that would race, but for one if `racy`. Says if that one is there.
    fn add(&mut self, thread: usize, mut access: MadeUpAccess, racy: bool) -> bool {
        let mut has_race = false;
        for lane in access.lanes.lanes() {
            let first = access.index[lane];
            let races = self.races(thread, &access, lane);
            if first + access.width > CELLS || races && (has_race || !racy) {
                access.lanes.remove(lane);
                continue;
            }
            has_race |= races;
            for cell in first..first + access.width {
                self.touched.entry(cell).or_default().push((self.now[thread], lane, access.writes));
            }
        }
        if !access.lanes.is_empty() {
            self.turns.push((thread, Turn::Access(access)));
        }
        has_race
    }

    /// It has no race, or just one lane's in its last access. Also says which.
    fn generate(seed: u64, reads: bool) -> (Self, bool) {
        let random = &mut Rng::with_seed(seed);
        let now = std::array::from_fn(|thread| Moment { group: thread as u64, barriers: 0 });
        let mut script = Self { now, ..Self::default() };
        let (stride, is_scattered) = ([1, 2, 5, 100, 300][random.usize(..5)], random.u32(..4) == 0);
        let (has_barriers, has_strays) = (random.u32(..3) == 0, random.u32(..4) == 0);
        let mut past: Vec<MadeUpAccess> = Vec::new();
        for turn in 0..1000 {
            let (thread, racy) = (random.usize(..THREADS), turn >= seed as u32 % 250);
            match random.u32(..12) {
                _ if racy && seed.is_multiple_of(3) => break,
                0 if has_barriers => {
                    script.now[thread].barriers += 1;
                    script.turns.push((thread, Turn::Barrier));
                }
                1 => {
                    script.now[thread].group += THREADS as u64;
                    script.turns.push((thread, Turn::NextWorkgroup));
                }
                kind => {
                    let (base, inset) = (random.u32(..CELLS - 256 * stride), random.u32(..3));
                    let stride = if has_strays && random.u32(..20) == 0 { 1 } else { stride };
                    let index = match random.choice(&past) {
                        Some(old) if kind < 8 => old.index.iter().map(|i| i + inset / 2).collect(),
                        _ if is_scattered => (0..LANES).map(|_| random.u32(..CELLS)).collect(),
                        _ => (0..LANES as u32).map(|lane| base + lane * stride).collect(),
                    };
                    let lanes = match random.u32(..4) {
                        0 => (0..LANES).filter(|_| random.bool()).collect(),
                        1 => Mask::range(random.usize(..100)..random.usize(100..LANES)),
                        _ => Mask::ALL,
                    };
                    let (writes, width) = (!reads || random.bool(), random.u32(1..=stride.min(3)));
                    past.push(MadeUpAccess { writes, lanes, index, width });
                    if script.add(thread, past[past.len() - 1].clone(), racy) {
                        return (script, true);
                    }
                }
            }
        }
        (script, false)
    }

    /// Whether a race is found, and the shortcut by which the run that counted was checked.
    fn check(&self, kernel: &Arc<Kernel>) -> (bool, Shortcut) {
        let allocation = Arc::new(Allocation::zeroed("data", u64::from(CELLS) * 4).unwrap());
        let bindings = [vec![Descriptor::Buffer(BufferRange::whole(allocation.clone()))]];
        let launch = Launch::new([GROUPS as u32, 1, 1], &bindings);
        let shortcuts = Shortcuts::without([]);
        let plan = RacePlan::new(kernel, Dialect::VulkanGlsl, &launch, &shortcuts, Inputs::Read);
        let mut speculation = Speculation::first(&plan, GROUPS, THREADS);
        loop {
            let is_found = self.run(&plan, &speculation, &allocation);
            if !speculation.has_failed() {
                let by = match speculation.can_fail() {
                    true if shortcuts.has_taken(Shortcut::SharedReads) => Shortcut::SharedReads,
                    true => Shortcut::Exclusive,
                    false => Shortcut::FastPath,
                };
                return (is_found, by);
            }
            speculation = speculation.revised(&plan);
        }
    }

    fn run(&self, plan: &RacePlan, speculation: &Speculation, allocation: &Allocation) -> bool {
        let (kernel, shadows) = (&plan.kernel, Shadows::new(plan));
        let sites = || kernel.function.live_sites();
        let site_of = |kind| sites().find(|(_, s)| s.access().is_some_and(|a| a.kind == kind));
        let barriers: Vec<SiteId> = sites().filter_map(|(id, s)| s.barrier().map(|_| id)).collect();
        let start = |thread: usize| {
            let batch = Batch { first_group: thread as u64, ..Batch::default() };
            let mut detector = FilteredDetector::new(plan, &shadows, speculation, GROUPS);
            detector.start(&batch);
            (detector, batch)
        };
        let mut threads: Vec<_> = (0..THREADS).map(start).collect();
        for (thread, action) in &self.turns {
            let (detector, batch) = &mut threads[*thread];
            match action {
                Turn::Access(MadeUpAccess { writes, lanes, index, width }) => {
                    let kind = if *writes { AccessKind::Store } else { AccessKind::Load };
                    let extent = 0..4 * width;
                    let event = AccessEvent {
                        site: site_of(kind).unwrap().0,
                        lanes,
                        place: Place::Allocation(allocation),
                        base: 0,
                        scale: 4,
                        index: Some(index),
                        extents: std::slice::from_ref(&extent),
                        store: None,
                        wrote: &Mask::NONE,
                    };
                    detector.access(batch, &event);
                }
                Turn::Barrier => {
                    barriers.iter().for_each(|&site| detector.barrier(batch, site, &Mask::ALL));
                    let arrival = Arrival { site: barriers[1], first_lane: 0, lanes: Mask::ALL };
                    detector.workgroup_barrier(batch, &[arrival]);
                }
                Turn::NextWorkgroup => {
                    detector.end(batch);
                    batch.first_group += THREADS as u64;
                    detector.start(batch);
                }
            }
        }
        FilteredDetector::finish(threads.iter_mut().map(|(thread, _)| thread));
        threads.iter().any(|(thread, _)| !thread.detector.tally.races.is_empty())
    }
}

#[test]
fn one_racing_lane_is_found_and_no_other_whichever_way_the_rest_is_checked() {
    let kernels = [kernel("data[i] = 1;"), kernel("data[i] += 1;")];
    let (mut racy, mut clean_by) = (0, FxHashMap::<_, u32>::default());
    for seed in 0..500 {
        let reads = seed % 5 != 0;
        let kernel = &kernels[usize::from(reads)];
        let (mut script, has_race) = Scenario::generate(seed, reads);
        assert_eq!(script.check(kernel).0, has_race, "seed {seed}");
        script.turns.truncate(script.turns.len() - usize::from(has_race));
        let (is_found, by) = script.check(kernel);
        assert!(!is_found, "seed {seed}");
        *clean_by.entry(by.name()).or_default() += 1;
        racy += u32::from(has_race);
    }
    let common = clean_by.values().filter(|&&count| count > 10).count();
    assert!(racy > 250 && common == 3, "{racy} racy, {clean_by:?}");
}
