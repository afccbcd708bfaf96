//! The workgroups of a dispatch that provably cost the same, so that a few can be counted for all.

use std::ops::Range;

use warpscope_forecast::Forecast;
use warpscope_queue::DispatchRun;

use crate::commands::Uses;
use crate::watch::{LINE_SECTORS, SECTOR_BYTES};

/// In ascending order: all workgroups, or else all but those at the dispatch's edges, or none.
pub(crate) fn workgroups(run: &DispatchRun<'_>) -> Vec<u64> {
    let groups = run.launch.groups;
    let written = Uses::of(run.dispatch, run.kernel()).written;
    let are_alike = |among: &[Range<u32>; 3]| {
        let written = written.iter().map(|&id| (id, 0..u32::MAX)).collect();
        Forecast::among(among.clone(), run.program.kernel(), &run.launch, Some(written))
            .workgroups_are_alike(LINE_SECTORS * SECTOR_BYTES)
    };
    let inner = groups.map(|count| if count > 2 { 1..count - 1 } else { 0..count });
    let [x, y, z] =
        [groups.map(|count| 0..count), inner].into_iter().find(are_alike).unwrap_or_default();
    let [width, height, _] = groups.map(u64::from);
    let rows = z.flat_map(|z| y.clone().map(move |y| u64::from(z) * height + u64::from(y)));
    rows.flat_map(|row| x.clone().map(move |x| row * width + u64::from(x))).collect()
}
