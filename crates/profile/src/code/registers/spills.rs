//! What it costs to keep some values in memory.

use rustc_hash::FxHashMap;

use super::pressure::Peak;
use super::program::{Id, Program};

/// What a compiler assumes of a loop when it weighs a use inside it.
const TRIPS: f64 = 8.0;

/// The words that an invocation moves from and to memory in one pass through a block.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Spills {
    pub loads: f64,
    pub stores: f64,
}

/// A value's life in memory.
#[derive(Default)]
struct Candidate {
    cost: f64,
    /// The kernel's block of each store, and of each load.
    stores: Vec<u32>,
    loads: Vec<u32>,
}

/// By block of the kernel. Of the values that are alive at the peak, the least used are spilled:
/// each is stored where it is made, and loaded for each use.
pub(super) fn traffic(program: &Program, peak: &Peak, words: u32) -> Vec<Spills> {
    let mut by_block = vec![Spills::default(); program.copies.len()];
    let mut left = f64::from(words);
    for (id, candidate) in if words > 0 { candidates(program, peak) } else { Vec::new() } {
        let size = (f64::from(program.vector_halves(id)) / 2.0).min(left);
        let share = |block: u32| size / f64::from(program.copies[block as usize].max(1));
        candidate.stores.iter().for_each(|&block| by_block[block as usize].stores += share(block));
        candidate.loads.iter().for_each(|&block| by_block[block as usize].loads += share(block));
        left -= size;
    }
    by_block
}

/// The cheapest first.
fn candidates(program: &Program, peak: &Peak) -> Vec<(Id, Candidate)> {
    let mut all: FxHashMap<_, _> =
        peak.values.iter().map(|&id| (id, Candidate::default())).collect();
    for block in &program.blocks {
        let weight = TRIPS.powi(block.depth as i32);
        let mut note = |ids: &[Id], origin, list: fn(&mut Candidate) -> &mut Vec<u32>| {
            for (position, id) in ids.iter().enumerate() {
                if let Some(candidate) = all.get_mut(id).filter(|_| !ids[..position].contains(id)) {
                    candidate.cost += weight;
                    list(candidate).push(origin);
                }
            }
        };
        note(&block.params, block.origin, |it| &mut it.stores);
        for node in &block.nodes {
            note(&node.args, node.origin, |it| &mut it.loads);
            note(&node.results, node.origin, |it| &mut it.stores);
        }
        // One that is only handed on to the next trip is loaded for what computes it anew.
        note(&block.last_uses().collect::<Vec<_>>(), block.origin, |it| &mut it.loads);
    }
    let mut all: Vec<_> = all.into_iter().collect();
    all.sort_by(|a, b| a.1.cost.total_cmp(&b.1.cost).then(a.0.cmp(&b.0)));
    all
}
