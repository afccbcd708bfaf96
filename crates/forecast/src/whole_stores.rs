//! Finds the stores that write all of an image or an array, as `imageStore(result, ivec2(id), ..)`
//! does. The footprint of such a store is known without its events.
//!
//! **Soundness.** The coordinates of one workgroup's invocations are listed, and must fill a tile.
//! The workgroups must lay those tiles side by side over everything, so that every element has an
//! invocation. The branches are then decided again, for only the invocations whose coordinates are
//! in bounds, and must leave no way round the store. Those that are out of bounds write nothing.

use std::mem::{replace, take};
use std::ops::Range;

use warpscope_kernel::{AccessKind, Instruction, Shape, SiteId, Target, Value};
use warpscope_memory::AllocationId;

use super::Forecast;
use super::linear::{Bounds, Linear, Symbol};

/// Each takes a pass over the kernel's branches.
const MOST_STORES: usize = 16;

pub struct WholeStore {
    pub site: SiteId,
    pub allocation: AllocationId,
    pub bytes: Range<u32>,
}

/// An index or a coordinate, and the values that it has in bounds.
type Axis = (Linear, Bounds);

impl Forecast<'_> {
    pub fn whole_stores(&mut self) -> Vec<WholeStore> {
        let (function, mut found) = (&self.kernel.function, Vec::new());
        let stores = self.live_instructions().filter_map(|(block, instruction)| {
            let (site, action) = function.site_of(instruction)?;
            let access = action.access().filter(|it| it.kind == AccessKind::Store)?;
            let Target::Variable(variable) = access.target else { return None };
            self.resource(variable).map(|_| (site, block, instruction))
        });
        let stores: Vec<_> = stores.collect();
        for &(site, block, instruction) in stores.iter().take(MOST_STORES) {
            if stores.iter().filter(|other| other.0 == site).count() == 1
                && let Some((store, axes)) = self.destination(instruction)
                && self.fills(&axes) == Some(true)
                && self.cannot_avoid(block, axes)
            {
                found.push(store);
            }
        }
        found
    }

    /// All that a store could write, if its elements leave no gaps.
    fn destination(&mut self, instruction: &Instruction) -> Option<(WholeStore, Vec<Axis>)> {
        let (site, action) = self.kernel.function.site_of(instruction)?;
        let (access, args) = (action.access()?, &instruction.args);
        let Target::Variable(variable) = access.target else { return None };
        let descriptor = self.descriptor(variable, args[0])?;
        let (range, offset, stride, sizes) = match &access.shape {
            Shape::Memory(shape) => {
                let (range, &[index]) = (descriptor.buffer()?, &shape.indices[..]) else {
                    return None;
                };
                let stored: u32 = shape.parts.iter().map(|part| part.bytes).sum();
                (stored == index.stride && stored == shape.span()).then_some(())?;
                let fitting = range.len.checked_sub(shape.offset)?.checked_div(stored)?;
                (range, shape.offset, stored, vec![fitting.min(index.bound.unwrap_or(fitting))])
            }
            _ => {
                let view = descriptor.image()?;
                let level = view.levels.get(self.word(args[4])? as usize)?;
                (&level.bytes, 0, view.format.bytes(), level.size.to_vec())
            }
        };
        let len = sizes.iter().try_fold(stride, |bytes, &size| bytes.checked_mul(size))?;
        let bytes = range.slice(offset.into(), len.into()).filter(|_| len > 0)?.bytes();
        let axis = |(&value, size): (&Value, u32)| {
            (self.form(value), Bounds::new(0, i128::from(size) - 1))
        };
        let axes = args[1..].iter().zip(sizes).map(axis).collect();
        Some((WholeStore { site, allocation: range.allocation.id(), bytes }, axes))
    }

    /// Whether every element is that of some invocation.
    fn fills(&self, axes: &[Axis]) -> Option<bool> {
        let invocations = self.kernel.geometry.invocations as usize;
        let mut unused: Vec<Symbol> = self.identity[1..].iter().flat_map(Linear::symbols).collect();
        // Each invocation's place in the tile, and how many places that has.
        let (mut places, mut count) = (vec![0; invocations], 1);
        for (form, inside) in axes {
            let (moving, terms): (Vec<_>, _) =
                form.terms.iter().partition(|it| unused.contains(&it.0));
            let local = self.symbols.by_invocation(&Linear { terms, ..*form }, invocations)?;
            let mut covered = Bounds::new(*local.iter().min()?, *local.iter().max()?);
            let side = covered.most - covered.least + 1;
            places
                .iter_mut()
                .zip(local)
                .for_each(|(place, at)| *place += count * (at - covered.least));
            count = Some(count * side).filter(|&it| it <= invocations as i128)?;
            match moving[..] {
                [] => {}
                [(axis, step)] if step == side => {
                    unused.retain(|&other| other != axis);
                    covered = covered.plus(self.symbols.range(axis).times(step));
                }
                _ => return None,
            }
            (covered.within(*inside) == *inside).then_some(())?;
        }
        places.sort_unstable();
        places.dedup();
        Some(places.len() as i128 == count)
    }

    /// Whether every invocation that is in bounds on these axes comes to a block.
    fn cannot_avoid(&mut self, block: usize, axes: Vec<Axis>) -> bool {
        let blocks = &self.kernel.function.blocks;
        let symbols = self.symbols.assuming(axes);
        let general = (
            replace(&mut self.symbols, symbols),
            take(&mut self.forms),
            take(&mut self.laps),
            replace(&mut self.open_edges, vec![[true; 2]; blocks.len()]),
            replace(&mut self.is_live, vec![true; blocks.len()]),
        );
        self.follow_control();
        let is_unavoidable = (0..block).filter(|&before| self.is_live[before]).all(|before| {
            let edges = blocks[before].terminator.edges();
            let mut open = edges.iter().zip(self.open_edges[before]).filter(|it| it.1);
            !edges.is_empty() && open.all(|(edge, _)| edge.target.index() <= block)
        });
        (self.symbols, self.forms, self.laps, self.open_edges, self.is_live) = general;
        is_unavoidable
    }
}
