//! The workgroups of a dispatch that provably cost the same, so that a few can be counted for all.

use std::ops::Range;

use warpscope_forecast::Forecast;
use warpscope_queue::DispatchRun;

use crate::commands::Uses;
use crate::watch::{LINE_SECTORS, SECTOR_BYTES};

const MOST_CLASSES: u64 = 64;

/// Each class is in ascending order. They hold all workgroups, or else all but those at the
/// dispatch's edges, or there are none.
pub(crate) fn classes(run: &DispatchRun<'_>) -> Vec<Vec<u64>> {
    let groups = run.launch.groups;
    let written = Uses::of(run.dispatch, run.kernel()).written;
    let with_periods = |among: [Range<u32>; 3]| {
        let written = written.iter().map(|&id| (id, 0..u32::MAX)).collect();
        let periods =
            Forecast::among(among.clone(), run.program.kernel(), &run.launch, Some(written))
                .periods_of_likeness(LINE_SECTORS * SECTOR_BYTES)?;
        Some((among, periods.map(u64::from)))
            .filter(|it| it.1.iter().product::<u64>() <= MOST_CLASSES)
    };
    let inner = groups.map(|count| if count > 2 { 1..count - 1 } else { 0..count });
    let Some((among, [across, down, deep])) =
        [groups.map(|count| 0..count), inner].into_iter().find_map(with_periods)
    else {
        return Vec::new();
    };
    let ([width, height, _], [xs, ys, zs]) = (groups.map(u64::from), among);
    let mut classes = vec![Vec::new(); (across * down * deep) as usize];
    for (z, y) in zs.flat_map(|z| ys.clone().map(move |y| (u64::from(z), u64::from(y)))) {
        for x in xs.clone().map(u64::from) {
            let class = (z % deep * down + y % down) * across + x % across;
            classes[class as usize].push((z * height + y) * width + x);
        }
    }
    classes
}
