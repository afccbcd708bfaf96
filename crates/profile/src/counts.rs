//! What a dispatch did, summed by block and by site. Sums are floats, so that samples scale.

use warpscope_kernel::Function;

/// A struct of sums that can be added to another with a weight.
macro_rules! sums {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        pub(crate) struct $name { $($(#[$field_doc])* pub $field: f64),* }

        impl $name {
            #[inline(always)]
            pub fn add(&mut self, other: &Self, weight: f64) {
                $(self.$field += other.$field * weight;)*
            }
        }
    };
}
pub(crate) use sums;

sums! {
    BlockCounts {
        /// Passes by a subgroup, and the lanes active in them.
        subgroups,
        lanes,
        /// Passes by a workgroup, and one for each workgroup that never came.
        turns,
        /// Subgroups whose lanes went both ways at the block's branch.
        divergent,
    }
}

sums! {
    /// A request is one subgroup's execution of an access.
    Traffic {
        requests,
        /// Sectors of a buffer or image, or passes through shared memory's banks.
        units,
        ideal_units,
        /// Each request's ratio of those two.
        ways,
        /// Each atomic request's most lanes on one address.
        contention,
        /// Sectors at irregular places, which no neighbouring request is likely to want.
        scattered,
        /// Cycles of the first-level cache or shared memory, and the part that conflicts cause.
        port_cycles,
        conflict_cycles,
        texture_cycles,
    }
}

sums! {
    Waits {
        executions,
        /// Summed over subgroups.
        cycles,
    }
}

sums! {
    /// What a workgroup asks of the units that it shares with others.
    Demand {
        issue_cycles,
        port_cycles,
        texture_cycles,
        /// Sectors of loads, and of stores and atomics.
        loaded,
        stored,
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SiteCounts {
    pub traffic: Traffic,
    pub waits: Waits,
}

/// The invocations of one workgroup that first ran a block together, as bits by local index.
#[derive(Clone, Debug)]
pub(crate) struct Example {
    pub group: u64,
    pub lanes: Vec<u64>,
}

#[derive(Clone, Debug)]
pub(crate) struct Counts {
    pub blocks: Vec<BlockCounts>,
    pub sites: Vec<SiteCounts>,
    /// By block.
    pub examples: Vec<Option<Example>>,
    /// The lives of all workgroups, in the same nominal cycles as their waits.
    pub life_cycles: f64,
}

impl Counts {
    pub fn new(function: &Function) -> Self {
        Self {
            blocks: vec![BlockCounts::default(); function.blocks.len()],
            sites: vec![SiteCounts::default(); function.sites.len()],
            examples: vec![None; function.blocks.len()],
            life_cycles: 0.0,
        }
    }

    pub fn add(&mut self, other: &Self, weight: f64) {
        for (mine, theirs) in self.blocks.iter_mut().zip(&other.blocks) {
            mine.add(theirs, weight);
        }
        for (mine, theirs) in self.sites.iter_mut().zip(&other.sites) {
            mine.traffic.add(&theirs.traffic, weight);
            mine.waits.add(&theirs.waits, weight);
        }
        for (mine, theirs) in self.examples.iter_mut().zip(&other.examples) {
            let group = |example: &Option<Example>| example.as_ref().map_or(u64::MAX, |e| e.group);
            if group(theirs) < group(mine) {
                mine.clone_from(theirs);
            }
        }
        self.life_cycles += other.life_cycles * weight;
    }
}

/// A quotient that is 0 where there is nothing to divide by.
pub(crate) fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}
