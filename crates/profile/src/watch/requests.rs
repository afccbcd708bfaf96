//! Sectors, bank conflicts and contention of an access, worked out lane by lane.

use std::ops::Range;

use warpscope_device::Timing;
use warpscope_engine::{AccessEvent, Place, set_bits};

use super::Lanes;
use super::narrow::{self, Words};
use crate::counts::Traffic;
use crate::{Memory, Operation};

pub(crate) const SECTOR_BYTES: u32 = 32;
pub(crate) const LINE_SECTORS: u32 = 4;
/// Addresses further apart than this are not fetched together from device memory.
const FAR_BYTES: u32 = 1024;
/// The widest load or store of one lane, in words.
const WIDEST_WORDS: u32 = 4;
const LINE_SLOTS: usize = 4096;
/// The texture unit takes lanes in groups of so many.
pub(super) const QUAD: usize = 4;
/// The texels that one pass through a filter blends.
const BILINEAR: usize = 4;

/// How a site's accesses are costed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Port {
    pub memory: Memory,
    pub operation: Operation,
    /// See `SiteCost::port_share` and `SiteCost::kept`.
    pub share: f64,
    pub kept: f64,
    /// In a buffer: the machine instructions that it takes, and each lane's bytes.
    pub instructions: u32,
    pub bytes: u32,
    pub has_sampler: bool,
    /// Its loads pass the first-level cache by.
    pub is_coherent: bool,
}

/// The addresses of one subgroup's active lanes.
pub(super) struct Request {
    addresses: [u32; 128],
    len: usize,
}

impl Request {
    /// Calls `visit` for each subgroup that takes part in an access, with its index in the batch.
    #[inline(always)]
    pub fn each(event: &AccessEvent<'_>, lanes: &Lanes, mut visit: impl FnMut(usize, &mut [u32])) {
        let mut request = Self { addresses: [0; 128], len: 0 };
        for subgroup in lanes.subgroups() {
            request.gather(event, subgroup * lanes.subgroup_size, lanes.subgroup_size);
            visit(subgroup, &mut request.addresses[..request.len]);
        }
    }

    #[inline(always)]
    fn gather(&mut self, event: &AccessEvent<'_>, first: usize, size: usize) {
        let active = event.lanes.subgroup(first, size);
        self.len = active.count_ones() as usize;
        let Some(index) = event.index else { return self.addresses[..self.len].fill(event.base) };
        let (base, scale) = (event.base, event.scale);
        let address = |index: u32| base.wrapping_add(index.wrapping_mul(scale));
        if self.len == size {
            let pairs = self.addresses.iter_mut().zip(&index[first..first + size]);
            return pairs.for_each(|(to, &index)| *to = address(index));
        }
        let mut next = 0;
        for start in (0..size).step_by(32) {
            for bit in set_bits((active >> start) as u32) {
                self.addresses[next] = address(index[first + start + bit]);
                next += 1;
            }
        }
    }
}

#[derive(Clone, Copy, Default)]
struct LineSlot {
    /// The request's number in the high bits, and the line's in the low.
    key: u64,
    sectors: u32,
}

pub(super) struct Requests {
    timing: Timing,
    /// Numbers the requests, so that the tables need no clearing.
    serial: u64,
    /// For each word of shared memory: the last request's number times 256, plus its lanes there.
    words: Vec<u64>,
    banks: Vec<u32>,
    lines: Vec<LineSlot>,
}

impl Requests {
    pub fn new(shared_bytes: u32, banks: u32, timing: &Timing) -> Self {
        Self {
            timing: *timing,
            serial: 0,
            words: vec![0; shared_bytes.div_ceil(4) as usize],
            banks: vec![0; banks as usize],
            lines: vec![LineSlot::default(); LINE_SLOTS],
        }
    }

    #[inline(always)]
    pub fn measure(&mut self, port: Port, event: &AccessEvent<'_>, lanes: &Lanes) -> Traffic {
        let mut sum = Traffic::default();
        Request::each(
            event,
            lanes,
            #[inline(always)]
            |_, addresses| {
                self.serial += 1;
                let traffic = match event.place {
                    Place::Shared => self.shared(port, event, addresses),
                    _ if port.memory == Memory::Image => self.texels(port, event, addresses),
                    Place::Allocation(_) => self.buffer(port, event, addresses),
                };
                sum.add(&traffic, 1.0);
            },
        );
        sum.port_cycles *= port.kept;
        sum.conflict_cycles *= port.kept;
        sum.texture_cycles *= port.kept;
        sum
    }

    /// A bank gives one word in each pass, to any number of lanes.
    #[inline(always)]
    fn shared(&mut self, port: Port, event: &AccessEvent<'_>, addresses: &[u32]) -> Traffic {
        let banks = self.banks.len() as u32;
        let lane_words = event.extents.iter().map(|extent| extent.len().div_ceil(4) as u32).sum();
        let Words { distinct, contention, passes } = match event.extents {
            [extent] if lane_words == 1 && addresses.len() <= narrow::LANES => {
                narrow::words(addresses, extent.start, banks)
            }
            _ => self.words(event, addresses),
        };
        // Three words are moved as four.
        let moved = if lane_words == 3 { WIDEST_WORDS } else { lane_words };
        let ideal = (distinct * moved).div_ceil(lane_words.max(1) * banks).clamp(1, passes);
        let (passes, ideal) = (f64::from(passes), f64::from(ideal));
        let (cycles, conflict_cycles) = match port.operation {
            Operation::Atomic => {
                let each = self.timing.shared_atomic_cycles;
                (
                    (passes + queueing(contention as usize, addresses)) * each,
                    (passes - ideal) * each,
                )
            }
            // Registers take two words of a broadcast in each cycle.
            _ => (
                (passes * port.share).max(passes - ideal).max(f64::from(moved / 2)),
                passes - ideal,
            ),
        };
        Traffic {
            requests: 1.0,
            units: passes,
            ideal_units: ideal,
            ways: passes / ideal,
            contention: contention.into(),
            port_cycles: cycles,
            conflict_cycles,
            ..Traffic::default()
        }
    }

    /// The first-level cache looks up a few lines in each cycle, and has banks like shared memory's.
    #[inline(always)]
    fn buffer(&mut self, port: Port, event: &AccessEvent<'_>, addresses: &mut [u32]) -> Traffic {
        let (traffic, lines) = self.sectors(port, event.extents, addresses);
        let passes = match lines {
            1 => 1,
            // Counting would be slow, and matters only if they crowd into a few banks.
            _ if traffic.scattered > 0.0 => lines / self.banks_used(addresses),
            _ => self.bank_passes(addresses),
        };
        let each = (f64::from(lines) * self.timing.line_cycles).max(passes.into());
        let moved = f64::from(port.bytes) * addresses.len() as f64 / (4 * self.banks.len()) as f64;
        Traffic { port_cycles: (each * f64::from(port.instructions)).max(moved), ..traffic }
    }

    #[inline(always)]
    fn banks_used(&self, addresses: &[u32]) -> u32 {
        let mut used = 0_u64;
        for address in addresses {
            used |= 1 << ((address / 4) & (self.banks.len() as u32 - 1));
        }
        used.count_ones().max(1)
    }

    /// The most different words in one bank, of each lane's first.
    #[inline(always)]
    fn bank_passes(&self, addresses: &[u32]) -> u32 {
        let passes = |lanes| narrow::words(lanes, 0, self.banks.len() as u32).passes;
        addresses.chunks(narrow::LANES).map(passes).sum()
    }

    /// Texels that are read or written with no sampler.
    #[inline(always)]
    fn texels(&mut self, port: Port, event: &AccessEvent<'_>, addresses: &mut [u32]) -> Traffic {
        let is_load = port.operation == Operation::Load;
        let rate = if is_load { self.timing.texel_lanes } else { self.timing.filter_lanes };
        let texture_cycles =
            addresses.chunks(QUAD).map(|quad| self.quad_cycles(quad, 1, rate)).sum();
        through_textures(self.sectors(port, event.extents, addresses).0, texture_cycles)
    }

    /// One subgroup's samples. `texels` holds those of each quad in turn, and `quads` how many
    /// each has, and the most that one of its lanes has.
    pub fn samples(
        &mut self,
        port: Port,
        extent: Range<u32>,
        texels: &mut [u32],
        quads: &[(usize, usize)],
    ) -> Traffic {
        self.serial += 1;
        let (mut rest, mut texture_cycles) = (&texels[..], 0.0);
        for &(count, most) in quads {
            let quad;
            (quad, rest) = rest.split_at(count);
            // The widest texels are blended a channel at a time.
            let channels = if most > 1 && extent.len() > 8 { extent.len() / 4 } else { 1 };
            let passes = most.div_ceil(BILINEAR) * channels;
            texture_cycles += self.quad_cycles(quad, passes, self.timing.filter_lanes);
        }
        through_textures(self.sectors(port, &[extent], texels).0, texture_cycles * port.kept)
    }

    /// A quad takes as long as its passes through the filter, or as the reading of its sectors.
    /// At worst its lanes read one after another.
    #[inline(always)]
    fn quad_cycles(&self, texels: &[u32], passes: usize, lanes_per_cycle: f64) -> f64 {
        let is_first = |(at, texel): &(usize, &u32)| {
            texels[..*at].iter().rev().all(|earlier| (earlier ^ *texel) >= SECTOR_BYTES)
        };
        let sectors = texels.iter().enumerate().filter(is_first).count();
        let reading = (sectors as f64 / self.timing.texture_sectors).min(QUAD as f64);
        ((QUAD * passes) as f64 / lanes_per_cycle).max(reading)
    }

    /// Uniforms come from a cache that serves one address at a time.
    pub fn constants(&self, event: &AccessEvent<'_>, lanes: &Lanes) -> Traffic {
        let mut further = 0;
        Request::each(event, lanes, |_, addresses| {
            addresses.sort_unstable();
            further += addresses.chunk_by(u32::eq).count() - 1;
        });
        Traffic { port_cycles: further as f64 * self.timing.constant_cycles, ..Traffic::default() }
    }

    /// What buffers and images have in common, and the number of lines.
    #[inline(always)]
    fn sectors(
        &mut self,
        port: Port,
        extents: &[Range<u32>],
        addresses: &mut [u32],
    ) -> (Traffic, u32) {
        let narrow = match extents {
            [extent] => narrow::lines_and_sectors(addresses, extent),
            _ => None,
        };
        let (lines, sectors) = narrow.unwrap_or_else(|| self.lines_and_sectors(extents, addresses));
        let bytes: usize = extents.iter().map(|extent| extent.len()).sum();
        let ideal =
            ((bytes * addresses.len()) as u32).div_ceil(SECTOR_BYTES).clamp(1, sectors.max(1));
        let is_scattered = lines > 2 && 2 * irregular_jumps(addresses) >= lines;
        let contention =
            if port.operation == Operation::Atomic { most_alike(addresses) } else { 1 };
        let traffic = Traffic {
            requests: 1.0,
            units: sectors.into(),
            ideal_units: ideal.into(),
            contention: contention as f64,
            scattered: if is_scattered { sectors.into() } else { 0.0 },
            ..Traffic::default()
        };
        (traffic, lines)
    }

    fn words(&mut self, event: &AccessEvent<'_>, addresses: &[u32]) -> Words {
        let (base, banks) = (self.serial << 8, self.banks.len());
        self.banks.fill(0);
        let (mut distinct, mut contention) = (0, 0);
        for offset in event.extents.iter().flat_map(|extent| extent.clone().step_by(4)) {
            for word in addresses.iter().map(|address| address.wrapping_add(offset) as usize / 4) {
                let Some(seen) = self.words.get_mut(word) else { continue };
                *seen = base.max(*seen) + 1;
                let is_new = u32::from(*seen == base + 1);
                contention = contention.max((*seen - base) as u32);
                distinct += is_new;
                self.banks[word & (banks - 1)] += is_new;
            }
        }
        Words { distinct, contention, passes: self.banks.iter().copied().fold(1, u32::max) }
    }

    fn lines_and_sectors(&mut self, extents: &[Range<u32>], addresses: &[u32]) -> (u32, u32) {
        let (mut lines, mut sectors, mut last) = (0, 0, u32::MAX);
        for &address in addresses {
            for sector in sectors_of(extents, address) {
                if std::mem::replace(&mut last, sector) != sector {
                    let (new_line, new_sector) = self.touch(sector);
                    lines += u32::from(new_line);
                    sectors += u32::from(new_sector);
                }
            }
        }
        (lines, sectors)
    }

    /// Whether the sector's line is new to this request, and whether the sector is.
    #[inline(always)]
    fn touch(&mut self, sector: u32) -> (bool, bool) {
        let (line, bit) = (sector / LINE_SECTORS, 1 << (sector % LINE_SECTORS));
        let key = self.serial << 25 | u64::from(line);
        let start = (line.wrapping_mul(0x9e37_79b1) >> 16) as usize;
        for probe in start..start + LINE_SLOTS {
            let slot = &mut self.lines[probe % LINE_SLOTS];
            if slot.key >> 25 != key >> 25 {
                *slot = LineSlot { key, sectors: bit };
                break;
            }
            if slot.key == key {
                let is_new = slot.sectors & bit == 0;
                slot.sectors |= bit;
                return (false, is_new);
            }
        }
        (true, true)
    }
}

#[inline(always)]
fn sectors_of(extents: &[Range<u32>], address: u32) -> impl Iterator<Item = u32> {
    extents.iter().flat_map(move |extent| {
        let sector = |offset: u32| address.wrapping_add(offset) / SECTOR_BYTES;
        sector(extent.start)..sector(extent.end - 1) + 1
    })
}

/// Texels pass through the first-level cache too, a line in each cycle.
#[inline(always)]
fn through_textures(traffic: Traffic, texture_cycles: f64) -> Traffic {
    Traffic {
        texture_cycles,
        port_cycles: traffic.ideal_units / f64::from(LINE_SECTORS),
        ..traffic
    }
}

/// The extra turns that lanes on one address take. Where all share it, compilers combine them.
pub(super) fn queueing(contention: usize, addresses: &[u32]) -> f64 {
    if contention == addresses.len() { 0.0 } else { contention.saturating_sub(1) as f64 }
}

/// The most lanes with one address. Sorts the addresses.
pub(super) fn most_alike(addresses: &mut [u32]) -> usize {
    addresses.sort_unstable();
    addresses.chunk_by(u32::eq).map(<[u32]>::len).max().unwrap_or(0)
}

/// Counts irregular jumps: long steps between neighbouring lanes, unlike the long step before.
#[inline(always)]
fn irregular_jumps(addresses: &[u32]) -> u32 {
    let (mut jumps, mut previous) = (0, 0);
    for pair in addresses.windows(2) {
        let step = pair[1].wrapping_sub(pair[0]);
        let is_far = pair[1].abs_diff(pair[0]) > FAR_BYTES;
        jumps += u32::from(is_far && previous != 0 && step != previous);
        previous = if is_far { step } else { previous };
    }
    jumps
}
