//! An invocation's own data that is not in registers: spills, arrays with indices that are known
//! only at run time, and tables of constants.
//!
//! Scratch memory interleaves the lanes, so a subgroup that names one word takes one line. It goes
//! through the first-level cache as a buffer does. The engine does not report these accesses, so
//! lanes whose indices can differ are taken to pick them at random.

use super::{Bounds, Loads};
use crate::Allocation;
use crate::code::{Home, PrivateAccess};
use crate::cost::Unit;
use crate::counts::{Counts, ratio};
use crate::subject::Subject;
use crate::watch::SECTOR_BYTES;

/// Adds what they ask to `loads`.
pub(super) fn add(subject: &Subject, counts: &Counts, loads: &mut Loads) {
    let missing = missing_share(subject);
    for (index, block) in counts.blocks.iter().enumerate() {
        let lanes = ratio(block.lanes, block.subgroups);
        for &PrivateAccess { site, home, is_load, words, places } in
            &subject.code.blocks[index].private
        {
            let each = match home {
                Home::Table => constant(subject, distinct(places.into(), lanes)),
                Home::Scratch => scratch(subject, (lanes, places.into()), is_load, missing),
            };
            loads.sites[site.index()].add(&each, block.subgroups * f64::from(words));
        }
        let mut sum = Bounds::default();
        let spills = subject.allocation.spills[index];
        for (is_load, words) in [(true, spills.loads), (false, spills.stores)] {
            sum.add(&scratch(subject, (lanes, 1.0), is_load, missing), block.subgroups * words);
        }
        loads.spills.push(sum);
    }
}

/// The share of loads that miss the first-level cache, which all resident invocations share.
fn missing_share(subject: &Subject) -> f64 {
    let invocations = subject.occupancy.resident_workgroups * subject.footprint.invocations;
    let Allocation { spilled_words, survival, .. } = &subject.allocation;
    let each = 4.0 * f64::from(*spilled_words) + f64::from(survival.array_bytes);
    let bytes = f64::from(invocations) * each;
    ratio(bytes - subject.timing.l1_kib * 1024.0, bytes).max(0.0)
}

/// How many different places so many lanes are expected to pick.
fn distinct(places: f64, lanes: f64) -> f64 {
    places * (1.0 - (1.0 - places.recip()).powf(lanes))
}

fn constant(subject: &Subject, addresses: f64) -> Bounds {
    let mut load = Bounds::default();
    load.busy[Unit::Ports as usize] =
        addresses * subject.timing.constant_cycles * subject.timing.cycle();
    load
}

/// One word for each lane of a subgroup.
fn scratch(subject: &Subject, (lanes, places): (f64, f64), is_load: bool, missing: f64) -> Bounds {
    let timing = &subject.timing;
    let across = f64::from(subject.map().subgroup_size * 4).max(SECTOR_BYTES.into())
        / f64::from(SECTOR_BYTES);
    let (lines, sectors) = (distinct(places, lanes), across * distinct(places, lanes / across));
    let bytes = (sectors * f64::from(SECTOR_BYTES)).max(lines * timing.fetch_bytes);
    let cost = if is_load { missing } else { timing.cache_store_cost };
    let mut load = Bounds::default();
    load.busy[Unit::Ports as usize] = (lines * timing.line_cycles).max(1.0) * timing.cycle();
    load.busy[Unit::Cache as usize] = bytes * cost * subject.cache_seconds_per_byte();
    load
}
