//! Sorts a dispatch's counts and time by source line.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use warpscope_kernel::{Function, Kind, SiteId, Target};
use warpscope_shader::{Location, Shader};

use crate::code::Code;
use crate::cost::{UNITS, Unit};
use crate::counts::{BlockCounts, Counts, Traffic, Waits, ratio};
use crate::estimate::{Bounds, Loads};
use crate::subject::Subject;
use crate::{AccessProfile, BarrierWait, Branch, Line, Memory, Operation};

/// The copies that inlining made of one SPIR-V instruction.
struct Copies<T> {
    location: Location,
    members: Vec<T>,
}

struct Row {
    location: Location,
    /// The blocks that hold each of the line's instructions, accesses first and then branches.
    /// The first that ran gives the line's lanes and subgroups.
    homes: Vec<Vec<usize>>,
    sites: Vec<Copies<SiteId>>,
    branches: Vec<Copies<usize>>,
}

pub(crate) struct LineTable {
    rows: Vec<Row>,
    /// By the offset of a SPIR-V instruction.
    row_of: FxHashMap<u32, usize>,
}

impl LineTable {
    pub fn new(shader: &Shader, function: &Function, code: &Code) -> Self {
        let mut blocks_of = BTreeMap::<u32, Vec<usize>>::new();
        let mut sites_of = BTreeMap::<u32, Vec<SiteId>>::new();
        let mut branches_of = BTreeMap::<u32, Vec<usize>>::new();
        for (index, block) in function.blocks.iter().enumerate() {
            for charge in &code.blocks[index].charges {
                let blocks = blocks_of.entry(charge.word).or_default();
                if blocks.last() != Some(&index) {
                    blocks.push(index);
                }
            }
            for instruction in &block.instructions {
                if let Kind::Site(site) = instruction.kind {
                    sites_of.entry(instruction.word).or_default().push(site);
                }
            }
            if block.terminator.condition().is_some() {
                branches_of.entry(block.word).or_default().push(index);
            }
        }
        let mut words_of = BTreeMap::<_, Vec<(u32, Location)>>::new();
        for &word in blocks_of.keys() {
            let location = shader.locate(word);
            let line = location.span.as_ref().map(|span| (span.file.path.clone(), span.line));
            words_of.entry(line.ok_or(word)).or_default().push((word, location));
        }
        let mut table = Self { rows: Vec::new(), row_of: FxHashMap::default() };
        for words in words_of.into_values() {
            table.row_of.extend(words.iter().map(|(word, _)| (*word, table.rows.len())));
            let mut telling: Vec<_> = words.iter().map(|(word, _)| word).collect();
            // Built-in inputs are set up at the start, in the name of the line that first uses them.
            let is_setup = |word: &u32| {
                blocks_of[word] == [1]
                    && !sites_of.contains_key(word)
                    && !branches_of.contains_key(word)
            };
            if !telling.iter().all(|word| is_setup(word)) {
                telling.retain(|word| !is_setup(word));
            }
            telling.sort_by_key(|word| {
                Reverse((
                    sites_of.contains_key(word),
                    branches_of.contains_key(word),
                    blocks_of[word].last(),
                ))
            });
            let mut homes: Vec<_> = telling.iter().map(|word| blocks_of[word].clone()).collect();
            homes.dedup();
            let first =
                words.iter().map(|(_, location)| location).min().expect("a line has a word");
            table.rows.push(Row {
                location: first.clone(),
                homes,
                sites: copies(&words, &mut sites_of),
                branches: copies(&words, &mut branches_of),
            });
        }
        table
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn row_of(&self, word: u32) -> Option<usize> {
        self.row_of.get(&word).copied()
    }
}

fn copies<T>(words: &[(u32, Location)], of_word: &mut BTreeMap<u32, Vec<T>>) -> Vec<Copies<T>> {
    let of = |(word, location): &(u32, Location)| {
        Some(Copies { location: location.clone(), members: of_word.remove(word)? })
    };
    words.iter().filter_map(of).collect()
}

/// Each line's part of the dispatch's bounds.
pub(crate) fn split(
    subject: &Subject,
    counts: &Counts,
    loads: &Loads,
    bounds: &Bounds,
) -> Vec<Bounds> {
    let (table, timing) = (&subject.lines, &subject.timing);
    let mut parts = vec![Bounds::default(); table.len()];
    for (block, spills) in subject.code.blocks.iter().zip(&loads.spills) {
        let passes = counts.blocks[block.payer].subgroups;
        for charge in &block.charges {
            let part = &mut parts[table.row_of[&charge.word]];
            part.busy[Unit::Issue as usize] += charge.issue * passes;
            part.latency += charge.delay.with_trips_of(loads.trip_cycles) * passes;
            part.add(spills, ratio(charge.issue, block.issue));
        }
    }
    let subgroups = f64::from(subject.map().subgroups());
    let barrier_cycles = timing.barrier_cycles + timing.barrier_cycles_per_subgroup * subgroups;
    for (part, row) in parts.iter_mut().zip(&table.rows) {
        for site in row.sites.iter().flat_map(|copies| &copies.members).map(|site| site.index()) {
            let (traffic, waits) = (&counts.sites[site].traffic, &counts.sites[site].waits);
            part.latency += waits.cycles + waits.executions * subgroups * barrier_cycles;
            part.busy[Unit::Ports as usize] += traffic.port_cycles * timing.cycle();
            part.busy[Unit::Textures as usize] += traffic.texture_cycles;
            part.add(&loads.sites[site], 1.0);
            if subject.ports[site]
                .is_some_and(|p| p.operation == Operation::Atomic && p.memory != Memory::Shared)
            {
                part.busy[Unit::Atomics as usize] += traffic.units;
            }
        }
    }
    let mut whole = Bounds::default();
    parts.iter().for_each(|part| whole.add(part, 1.0));
    for part in &mut parts {
        part.latency = bounds.latency * ratio(part.latency, whole.latency);
        part.busy = std::array::from_fn(|unit| {
            bounds.busy[unit] * ratio(part.busy[unit], whole.busy[unit])
        });
    }
    parts
}

/// Shares `seconds` among the lines. Each bound counts by how much it decides the whole.
pub(crate) fn seconds(parts: &[Bounds], bounds: &Bounds, overlap: u32, seconds: f64) -> Vec<f64> {
    let whole = bounds.combined(overlap);
    let weight = |bound: f64| ratio(bound, whole).powi(overlap as i32 - 1);
    let weighted = |part: &Bounds| {
        let busy = (0..UNITS).map(|unit| part.busy[unit] * weight(bounds.busy[unit]));
        busy.sum::<f64>() + part.latency * weight(bounds.latency)
    };
    let sum: f64 = parts.iter().map(weighted).sum();
    parts.iter().map(|part| seconds * ratio(weighted(part), sum)).collect()
}

/// The share of lanes active in the subgroups that ran these blocks, each time that it is listed.
pub(crate) fn utilization(
    subject: &Subject,
    counts: &Counts,
    blocks: impl Iterator<Item = usize>,
) -> f64 {
    let sum = sum_blocks(counts, blocks);
    ratio(sum.lanes, sum.subgroups * f64::from(subject.kernel.geometry.subgroup_size))
}

fn sum_blocks(counts: &Counts, blocks: impl Iterator<Item = usize>) -> BlockCounts {
    let mut sum = BlockCounts::default();
    blocks.for_each(|block| sum.add(&counts.blocks[block], 1.0));
    sum
}

/// The lines that ran, each with its row in the table.
pub(crate) fn describe(subject: &Subject, counts: &Counts, seconds: &[f64]) -> Vec<(usize, Line)> {
    let subgroups = f64::from(subject.map().subgroups());
    let line = |(row, &seconds): (&Row, &f64)| {
        let home = row
            .homes
            .iter()
            .find(|home| home.iter().any(|&block| counts.blocks[block].lanes > 0.0))?;
        let own = sum_blocks(counts, home.iter().copied());
        let example = home.iter().find_map(|&block| counts.examples[block].as_ref());
        Some(Line {
            location: row.location.clone(),
            seconds,
            lane_utilization: utilization(subject, counts, home.iter().copied()),
            active_subgroups: whole(own.subgroups),
            skipped_subgroups: whole(own.turns * subgroups - own.subgroups),
            example_lanes: example.map_or(Vec::new(), |example| example.lanes.clone()),
            accesses: row
                .sites
                .iter()
                .filter_map(|copies| access(subject, counts, copies))
                .collect(),
            branches: row
                .branches
                .iter()
                .filter_map(|copies| branch(subject, counts, copies))
                .collect(),
            barriers: row
                .sites
                .iter()
                .filter_map(|copies| barrier(subject, counts, copies))
                .collect(),
        })
    };
    let lines = subject.lines.rows.iter().zip(seconds).map(line).enumerate();
    lines.filter_map(|(row, line)| Some((row, line?))).collect()
}

fn access(subject: &Subject, counts: &Counts, copies: &Copies<SiteId>) -> Option<AccessProfile> {
    let (function, first) = (&subject.kernel.function, copies.members[0]);
    let port = subject.ports[first.index()]?;
    let mut sum = Traffic::default();
    copies.members.iter().for_each(|site| sum.add(&counts.sites[site.index()].traffic, 1.0));
    let is_shared = port.memory == Memory::Shared;
    let mean =
        |applies: bool, sum_over_requests: f64| applies.then(|| sum_over_requests / sum.requests);
    let access = function.site(first).access().filter(|_| sum.requests > 0.0)?;
    let path = access.memory().and_then(|memory| memory.path.split('[').next());
    Some(AccessProfile {
        location: copies.location.clone(),
        name: match (path.filter(|path| !path.is_empty()), access.target) {
            (Some(path), _) => path.to_owned(),
            (None, Target::Variable(variable)) => function.variable(variable).name.clone(),
            (None, _) => "a pointer".to_owned(),
        },
        memory: port.memory,
        operation: port.operation,
        requests: whole(sum.requests),
        sectors_per_request: mean(!is_shared, sum.units),
        ideal_sectors_per_request: mean(!is_shared, sum.ideal_units),
        bank_conflict_ways: mean(is_shared, sum.ways),
        atomic_contention: mean(port.operation == Operation::Atomic, sum.contention),
    })
}

fn branch(subject: &Subject, counts: &Counts, copies: &Copies<usize>) -> Option<Branch> {
    let sum = sum_blocks(counts, copies.members.iter().copied());
    (sum.subgroups > 0.0).then(|| Branch {
        location: copies.location.clone(),
        executions: whole(sum.subgroups),
        divergent: whole(sum.divergent),
        becomes_select: copies.members.iter().all(|&block| subject.code.blocks[block].selects),
    })
}

fn barrier(subject: &Subject, counts: &Counts, copies: &Copies<SiteId>) -> Option<BarrierWait> {
    let mut sum = Waits::default();
    copies.members.iter().for_each(|site| sum.add(&counts.sites[site.index()].waits, 1.0));
    let cycles = sum.cycles / f64::from(subject.map().subgroups());
    (sum.executions > 0.0).then(|| BarrierWait {
        location: copies.location.clone(),
        executions: whole(sum.executions),
        wait_seconds: cycles / sum.executions / subject.timing.clock_ghz * 1e-9,
        wait_share: ratio(cycles, counts.life_cycles),
    })
}

fn whole(count: f64) -> u64 {
    count.round() as u64
}
