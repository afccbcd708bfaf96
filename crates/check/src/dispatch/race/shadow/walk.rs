//! Takes an event's lanes to the shadow's cells, in runs where they are consecutive.

use std::ops::Range;

use warpscope_engine::Mask;
use warpscope_kernel::MAX_LANES;

use super::page::{PAGE_CELLS, ShadowPage};
use super::pages::Cursor;
use crate::dispatch::race::model::check::AccessCheck;
use crate::dispatch::runs::{LaneRuns, last_lane};

/// The fewest lanes that are worth a vector.
const SHORTEST_RUN: usize = 8;

/// Lanes whose cells lie outside the region are passed over.
#[inline(always)]
pub fn walk(check: &mut AccessCheck<'_>) {
    let (event, region) = (check.event, check.region);
    let mut cursor = Cursor::new(check.shadow);
    if let Some(bytes) = check.rule.whole_vector {
        return walk_vectors(check, &mut cursor, bytes);
    }
    let base = event.base.wrapping_sub(region.start);
    for extent in event.extents {
        for offset in extent.clone().step_by(1 << region.shift) {
            let base = base.wrapping_add(offset);
            let Some(index) = event.index else {
                walk_uniform(check, &mut cursor, (base >> region.shift) as usize);
                continue;
            };
            let mut cells = [0; MAX_LANES as usize];
            for (cell, index) in cells.iter_mut().zip(index) {
                *cell = base.wrapping_add(index.wrapping_mul(event.scale)) >> region.shift;
            }
            let (runs, mut left) = (LaneRuns::consecutive(event.lanes, &cells), *event.lanes);
            if runs.count() * SHORTEST_RUN as u32 <= 2 * left.count() {
                left = Mask::NONE;
                for run in runs.iter() {
                    let rest = walk_run(check, &mut cursor, cells[run.start] as usize, run);
                    rest.for_each(|lane| left.insert(lane));
                }
            }
            if !left.is_empty() {
                walk_each(check, &mut cursor, &cells, left);
            }
        }
    }
}

/// Returns the lanes that are left over.
#[inline(always)]
fn walk_run(
    check: &mut AccessCheck<'_>,
    cursor: &mut Cursor<'_>,
    mut cell: usize,
    mut lanes: Range<usize>,
) -> Range<usize> {
    loop {
        let in_region = (check.region.cells as usize).saturating_sub(cell);
        let in_page = PAGE_CELLS - cell % PAGE_CELLS;
        let count = match lanes.len().min(in_region).min(in_page) {
            64.. => walk_block::<64>(check, cursor, cell, lanes.start),
            16.. => walk_block::<16>(check, cursor, cell, lanes.start),
            SHORTEST_RUN.. => walk_block::<SHORTEST_RUN>(check, cursor, cell, lanes.start),
            count if count == in_page => {
                visit(check, cursor.page(cell), cell, lanes.start);
                1
            }
            _ => return lanes,
        };
        (cell, lanes.start) = (cell + count, lanes.start + count);
    }
}

#[inline(always)]
fn walk_block<const N: usize>(
    check: &mut AccessCheck<'_>,
    cursor: &mut Cursor<'_>,
    cell: usize,
    lane: usize,
) -> usize {
    let page = cursor.page(cell);
    if !admit::<N>(check, page, cell, lane) {
        (0..N).for_each(|step| _ = check.visit(page, cell + step, lane + step));
    }
    N
}

#[inline(never)]
fn walk_each(
    check: &mut AccessCheck<'_>,
    cursor: &mut Cursor<'_>,
    cells: &[u32; MAX_LANES as usize],
    mut left: Mask,
) {
    let page_of = |lane: usize| cells[lane] as usize / PAGE_CELLS;
    let mut lanes = left.lanes().peekable();
    while let Some(mut lane) = lanes.next() {
        let stays = lanes.peek().is_some_and(|&next| page_of(next) == page_of(lane));
        if stays
            && cells[lane] < check.region.cells
            && let Some(fast_path) = &check.fast_path
        {
            let (page, start) = (cursor.page(cells[lane] as usize), page_of(lane) * PAGE_CELLS);
            match fast_path.admit_each(page, start as u32, cells, &mut left, check.first) {
                Some(stopped_at) => (lane, lanes) = (stopped_at, left.lanes().peekable()),
                None => return,
            }
        }
        left.remove(lane);
        if cells[lane] < check.region.cells {
            visit(check, cursor.page(cells[lane] as usize), cells[lane] as usize, lane);
        }
    }
}

/// Whether the fast path has taken `N` lanes to consecutive cells.
#[inline(always)]
fn admit<const N: usize>(
    check: &AccessCheck<'_>,
    page: &mut ShadowPage,
    cell: usize,
    lane: usize,
) -> bool {
    match &check.fast_path {
        Some(fast_path) => fast_path.admit::<N>(page, cell % PAGE_CELLS, check.first + lane as u32),
        None => false,
    }
}

/// True if the access has no race.
#[inline(never)]
fn visit(check: &mut AccessCheck<'_>, page: &mut ShadowPage, cell: usize, lane: usize) -> bool {
    admit::<1>(check, page, cell, lane) || check.visit(page, cell, lane)
}

/// All lanes touch one cell. Where two accesses are enough for a cell to keep, those can be the
/// first and the last lane's, and if they race with nothing, nor do the others.
#[inline(never)]
fn walk_uniform(check: &mut AccessCheck<'_>, cursor: &mut Cursor<'_>, cell: usize) {
    if cell >= check.region.cells as usize {
        return;
    }
    let (page, mut left) = (cursor.page(cell), *check.event.lanes);
    if !check.region.keeps_all && !check.region.conflicts_with_itself(check.rule.mode) {
        let ends: Mask = left.first().into_iter().chain(last_lane(&left)).collect();
        let racing = ends.lanes().filter(|&lane| !visit(check, page, cell, lane)).count();
        left = if racing == 0 { Mask::NONE } else { left & !ends };
    }
    left.lanes().for_each(|lane| _ = visit(check, page, cell, lane));
}

/// A WGSL store to one component counts as one to the whole vector.
fn walk_vectors(check: &mut AccessCheck<'_>, cursor: &mut Cursor<'_>, bytes: u32) {
    let (event, region) = (check.event, check.region);
    for lane in event.lanes.lanes() {
        let vector = event.address(lane) & !(bytes.next_power_of_two() - 1);
        for offset in (0..bytes).step_by(1 << region.shift) {
            let cell = vector.wrapping_add(offset).wrapping_sub(region.start) >> region.shift;
            if cell < region.cells {
                visit(check, cursor.page(cell as usize), cell as usize, lane);
            }
        }
    }
}
