//! Counts what the recorded requests take, as they ran or after a change.

use std::ops::{AddAssign, Range};

use rustc_hash::{FxHashMap, FxHashSet};
use warpscope_kernel::{Target, VariableId};

use super::tape::{ABSENT, Execution};
use super::{Array, Order, Rearrangement, Tape, Window};
use crate::counts::{Counts, ratio};
use crate::subject::Subject;
use crate::watch::{Port, SECTOR_BYTES};
use crate::{Memory, Operation};

const SECTOR: u64 = SECTOR_BYTES as u64;
const LINE: u64 = 4 * SECTOR;
/// The most that one instruction moves for a lane.
const WIDEST_BYTES: u64 = 16;
/// The texture unit takes so many lanes at a time.
const QUAD: usize = 4;

/// What some sites take, scaled up to all their requests.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Usage {
    pub requests: f64,
    /// Of shared memory and the first-level cache.
    pub port_cycles: f64,
    pub texture_cycles: f64,
    /// What the last-level cache serves, in bytes of loads.
    pub cache_bytes: f64,
    /// The smallest pieces of device memory that their workgroup had not touched before.
    pub granules: f64,
    /// Turns at the units for buffer atomics.
    pub turns: f64,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.requests += more.requests;
        self.port_cycles += more.port_cycles;
        self.texture_cycles += more.texture_cycles;
        self.cache_bytes += more.cache_bytes;
        self.granules += more.granules;
        self.turns += more.turns;
    }
}

impl Usage {
    fn times(self, factor: f64) -> Self {
        Self {
            requests: self.requests * factor,
            port_cycles: self.port_cycles * factor,
            texture_cycles: self.texture_cycles * factor,
            cache_bytes: self.cache_bytes * factor,
            granules: self.granules * factor,
            turns: self.turns * factor,
        }
    }
}

pub(crate) struct Replay<'a> {
    subject: &'a Subject,
    tape: &'a Tape,
    /// By site: the requests that each recorded one stands for.
    weights: Vec<f64>,
}

/// Part of an allocation, by its number.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Piece {
    Sector(u64),
    Granule(u64),
}

/// Where a site's bytes go.
type Placement<'a> = Option<(&'a Array, Rearrangement)>;

impl<'a> Replay<'a> {
    pub fn new(subject: &'a Subject, tape: &'a Tape, counts: &Counts) -> Self {
        let size = subject.kernel.geometry.subgroup_size as usize;
        let weight = |(site, counts): (usize, &crate::counts::SiteCounts)| {
            let executions = tape.windows.iter().flat_map(|window| &window.executions[site]);
            let subgroups = executions.flat_map(|it| it.addresses.chunks(size));
            let recorded = subgroups.filter(|lanes| lanes.iter().any(|it| *it != ABSENT)).count();
            ratio(counts.traffic.requests, recorded as f64)
        };
        Self { subject, tape, weights: counts.sites.iter().enumerate().map(weight).collect() }
    }

    pub fn has(&self, site: usize) -> bool {
        self.weights[site] > 0.0
    }

    pub fn variable(&self, site: usize) -> Option<VariableId> {
        match self.subject.kernel.function.sites[site].access()?.target {
            Target::Variable(variable) => Some(variable),
            _ => None,
        }
    }

    pub fn usage(&self, sites: &[usize], order: &Order, placement: Placement<'_>) -> Usage {
        let mut sum = Usage::default();
        for window in &self.tape.windows {
            let subgroups = order.subgroups(window, &self.subject.kernel.geometry);
            let mut touched = FxHashSet::default();
            for &site in sites {
                let mut own = Usage::default();
                for execution in &window.executions[site] {
                    for lanes in &subgroups {
                        own += self.request((site, execution, lanes), placement, &mut touched);
                    }
                }
                sum += own.times(self.weights[site]);
            }
        }
        sum
    }

    /// One subgroup's part of an execution. It takes an instruction for each run of up to 16 bytes.
    fn request(
        &self,
        (site, execution, lanes): (usize, &Execution, &[usize]),
        placement: Placement<'_>,
        touched: &mut FxHashSet<(Option<u32>, bool, Piece)>,
    ) -> Usage {
        let mut usage = Usage::default();
        let addresses = lanes.iter().map(|&position| execution.addresses[position]).enumerate();
        let active: Vec<_> = addresses.filter(|(_, address)| *address != ABSENT).collect();
        let (Some(port), Some(&(_, first))) = (self.subject.ports[site], active.first()) else {
            return usage;
        };
        let origin = self.variable(site).map_or(0, |it| self.tape.origins[it.index()]);
        let place = |address: u32, lane: usize| match placement {
            Some((array, how)) => {
                let (offset, room) = array.place(how, address.wrapping_sub(origin).into(), lane);
                (offset + u64::from(origin), room)
            }
            None => (address.into(), u64::MAX),
        };
        for Range { start: mut at, end } in execution.extents.iter().cloned() {
            while at < end {
                let room = place(first.wrapping_add(at), 0).1;
                let bytes = u64::from(end - at).min(WIDEST_BYTES).min(room);
                let starts =
                    active.iter().map(|&(lane, it)| (lane, place(it.wrapping_add(at), lane).0));
                let starts: Vec<_> = starts.collect();
                usage += match port.memory {
                    Memory::Shared => self.shared(port, &starts, bytes, placement),
                    _ => self.global(port, &starts, bytes, |piece| {
                        touched.insert((
                            execution.allocation,
                            port.operation == Operation::Load,
                            piece,
                        ))
                    }),
                };
                at += bytes as u32;
            }
        }
        usage
    }

    /// The passes through the banks, and the fewest that the data needs. A bank gives one word in
    /// each. Wide accesses go a few lanes at a time, so their conflicts count among those lanes.
    fn bank_passes(&self, starts: &[(usize, u64)], bytes: u64) -> (f64, f64) {
        let banks = u64::from(self.subject.calculator.multiprocessor.shared_banks);
        let passes = |lanes: &[(usize, u64)]| {
            let words = lanes.iter().flat_map(|(_, at)| at / 4..(at + bytes).div_ceil(4));
            let mut words: Vec<_> = words.map(|word| (word % banks, word)).collect();
            words.sort_unstable();
            words.dedup();
            let most = words.chunk_by(|a, b| a.0 == b.0).map(<[_]>::len).max().unwrap_or(0);
            (most as f64, (words.len() as u64).div_ceil(banks) as f64)
        };
        let (all, ideal) = passes(starts);
        if bytes <= 4 || ideal <= 1.0 {
            return (all, ideal);
        }
        let lanes = (banks / bytes.div_ceil(4).next_power_of_two()).max(1) as usize;
        (starts.chunk_by(|a, b| a.0 / lanes == b.0 / lanes).map(|it| passes(it).0).sum(), ideal)
    }

    fn shared(&self, port: Port, starts: &[(usize, u64)], bytes: u64, how: Placement<'_>) -> Usage {
        let (all, ideal) = self.bank_passes(starts, bytes);
        let port_cycles = match (port.operation, how) {
            (Operation::Atomic, _) => {
                (all + (turns(starts) - 1.0)) * self.subject.timing.shared_atomic_cycles
            }
            // All copies are cleared, and summed.
            (_, Some((_, Rearrangement::Copies(copies)))) => ideal * copies as f64,
            (_, Some((array, how))) if !how.keeps_vectors(array) => all,
            _ => (all * port.share).max(all - ideal),
        };
        Usage { requests: 1.0, port_cycles, ..Usage::default() }
    }

    fn global(
        &self,
        port: Port,
        starts: &[(usize, u64)],
        bytes: u64,
        mut is_new: impl FnMut(Piece) -> bool,
    ) -> Usage {
        let sectors = starts.iter().flat_map(|(_, at)| at / SECTOR..(at + bytes).div_ceil(SECTOR));
        let mut sectors: Vec<_> = sectors.collect();
        sectors.sort_unstable();
        sectors.dedup();
        let is_atomic = port.operation == Operation::Atomic;
        let (timing, lines) =
            (&self.subject.timing, sectors.chunk_by(|a, b| a * SECTOR / LINE == b * SECTOR / LINE));
        let new =
            sectors.iter().filter(|&&sector| is_new(Piece::Sector(sector)) || is_atomic).count()
                as f64;
        let granules =
            sectors.iter().map(|sector| sector * SECTOR / (timing.fetch_bytes as u64).max(SECTOR));
        // Each store goes on to the last-level cache, a line at a time.
        let written =
            lines.clone().map(|line| (line.len() as f64 * SECTOR as f64).max(timing.fetch_bytes));
        let usage = Usage {
            requests: 1.0,
            cache_bytes: match port.operation {
                Operation::Load => new * SECTOR as f64,
                _ => written.sum::<f64>() * timing.cache_store_cost,
            },
            granules: granules.filter(|&granule| is_new(Piece::Granule(granule))).count() as f64,
            turns: if is_atomic { turns(starts).max(sectors.len() as f64) } else { 0.0 },
            ..Usage::default()
        };
        if port.memory == Memory::Image {
            return Usage { texture_cycles: self.texture_cycles(port, starts), ..usage };
        }
        let looking_up = lines.count() as f64 * timing.line_cycles;
        Usage { port_cycles: looking_up.max(self.bank_passes(starts, bytes).0), ..usage }
    }

    /// Each quad takes as long as its lanes, or as the reading of its sectors.
    fn texture_cycles(&self, port: Port, starts: &[(usize, u64)]) -> f64 {
        let timing = &self.subject.timing;
        let is_fetch = port.operation == Operation::Load && !port.has_sampler;
        let lanes = if is_fetch { timing.texel_lanes } else { timing.filter_lanes };
        let quad = |quad: &[(usize, u64)]| {
            let mut sectors: Vec<_> = quad.iter().map(|(_, at)| at / SECTOR).collect();
            sectors.sort_unstable();
            sectors.dedup();
            (QUAD as f64 / lanes).max(sectors.len() as f64 / timing.texture_sectors)
        };
        starts.chunk_by(|a, b| a.0 / QUAD == b.0 / QUAD).map(quad).sum()
    }

    /// What each workgroup touches at these sites, if it took every line and sector once. The
    /// second figure is the most bytes that one workgroup touches.
    pub fn once_each(&self, sites: &[usize]) -> (Usage, u64) {
        let stride = self.subject.kernel.geometry.stride as usize;
        let (mut sum, mut most) = (Usage::default(), 0);
        for window in &self.tape.windows {
            let (mut sectors, mut lines) = (FxHashSet::default(), FxHashSet::default());
            for &site in sites {
                let before = (sectors.len(), lines.len());
                for execution in &window.executions[site] {
                    for (position, byte) in execution.bytes() {
                        let owner = (position / stride, execution.allocation);
                        sectors.insert((owner, byte / SECTOR));
                        lines.insert((owner, byte / LINE));
                    }
                }
                let (new, requests) =
                    ((sectors.len() - before.0) as f64, (lines.len() - before.1) as f64);
                let timing = &self.subject.timing;
                let loads =
                    self.subject.ports[site].is_some_and(|it| it.operation == Operation::Load);
                let usage = Usage {
                    requests,
                    port_cycles: requests * timing.line_cycles.max(1.0),
                    texture_cycles: 0.0,
                    cache_bytes: match loads {
                        true => new * SECTOR as f64,
                        false => {
                            (new * SECTOR as f64).max(requests * timing.fetch_bytes)
                                * timing.cache_store_cost
                        }
                    },
                    granules: 0.0,
                    turns: new,
                };
                sum += usage.times(self.weights[site]);
            }
            most = most.max(sectors.len() as u64 * SECTOR / window.groups as u64);
        }
        (sum, most)
    }

    /// How often the recorded workgroups ran a site for each different set of addresses.
    pub fn repetition(&self, site: usize) -> f64 {
        let executions = || self.tape.windows.iter().map(|window| &window.executions[site]);
        let different = |all: &Vec<Execution>| {
            all.iter().map(|it| &it.addresses).collect::<FxHashSet<_>>().len()
        };
        ratio(
            executions().map(Vec::len).sum::<usize>() as f64,
            executions().map(different).sum::<usize>() as f64,
        )
    }

    /// The commonest step in bytes from one lane's address to the next one's.
    pub fn step(&self, site: usize) -> Option<u64> {
        let mut steps = FxHashMap::<u32, u32>::default();
        for execution in self.tape.windows.iter().flat_map(|window| &window.executions[site]) {
            for pair in execution.addresses.windows(2).filter(|pair| !pair.contains(&ABSENT)) {
                *steps.entry(pair[1].abs_diff(pair[0])).or_default() += 1;
            }
        }
        let all: u32 = steps.values().sum();
        steps.into_iter().find(|(_, count)| 2 * count > all).map(|(step, _)| step.into())
    }

    /// The issue cycles of these blocks in the recorded workgroups.
    pub fn issue(&self, blocks: Range<usize>, order: &Order) -> f64 {
        let of_window = |window: &Window| -> f64 {
            let subgroups = order.subgroups(window, &self.subject.kernel.geometry);
            let passes = |block: usize| -> usize {
                subgroups.iter().map(|lanes| self.passes(window, block, lanes)).sum()
            };
            blocks.clone().map(|it| self.subject.code.blocks[it].issue * passes(it) as f64).sum()
        };
        self.tape.windows.iter().map(of_window).sum()
    }

    /// How often a subgroup of these positions has a lane in the block.
    fn passes(&self, window: &Window, block: usize, lanes: &[usize]) -> usize {
        let geometry = &self.subject.kernel.geometry;
        let lanes: Vec<_> = lanes.iter().map(|&it| window.masks(block, it, geometry)).collect();
        let longest = lanes.iter().map(|(masks, _)| masks.len()).max().unwrap_or(0);
        let has_lane = |nth: &usize| {
            lanes.iter().any(|(masks, lane)| masks.get(*nth).is_some_and(|it| it.contains(*lane)))
        };
        (0..longest).filter(has_lane).count()
    }
}

impl Execution {
    /// Each position that takes part, with one byte of each word that it touches.
    fn bytes(&self) -> impl Iterator<Item = (usize, u64)> {
        let active = self.addresses.iter().enumerate().filter(|(_, it)| **it != ABSENT);
        active.flat_map(|(position, &address)| {
            let offsets = self.extents.iter().flat_map(|extent| extent.clone().step_by(4));
            offsets.map(move |offset| (position, address.wrapping_add(offset).into()))
        })
    }
}

/// The most lanes on one address. Where all share it, a compiler combines them into one.
fn turns(starts: &[(usize, u64)]) -> f64 {
    let mut addresses: Vec<_> = starts.iter().map(|(_, address)| *address).collect();
    addresses.sort_unstable();
    let most = addresses.chunk_by(u64::eq).map(<[u64]>::len).max().unwrap_or(1);
    if most == addresses.len() { 1.0 } else { most as f64 }
}
