//! The bytes that an access can touch, as far as the code alone shows.

use std::ops::Range;

use crate::*;

/// One instruction that accesses memory.
pub(super) struct Touch<'f> {
    pub instruction: &'f Instruction,
    pub site: SiteId,
    pub access: &'f Access,
    pub block: usize,
    /// From the start of its variable.
    pub bytes: Range<u64>,
}

impl<'f> Touch<'f> {
    /// The accesses of some blocks, in order.
    pub fn all_in(function: &'f Function, blocks: Range<usize>) -> impl Iterator<Item = Self> {
        blocks.flat_map(move |block| {
            function.blocks[block].instructions.iter().filter_map(move |instruction| {
                let (site, action) = function.site_of(instruction)?;
                let access = action.access()?;
                let bytes = bytes(function, instruction, access);
                Some(Self { instruction, site, access, block, bytes })
            })
        })
    }

    /// Different variables count as different memory, although a caller can bind them alike.
    pub fn may_overlap(&self, other: &Self) -> bool {
        match (self.access.target, other.access.target) {
            (Target::Variable(a), Target::Variable(b)) => {
                a == b && self.bytes.start < other.bytes.end && other.bytes.start < self.bytes.end
            }
            _ => self.access.class == other.access.class,
        }
    }

    /// The operand of an atomic update, if it is a constant.
    pub fn constant_operand(&self, function: &Function) -> Option<u64> {
        function.values.bits(*self.instruction.args.last()?)
    }
}

fn bytes(function: &Function, instruction: &Instruction, access: &Access) -> Range<u64> {
    let Some(shape) = access.memory() else { return 0..u64::MAX };
    let start = u64::from(shape.offset);
    let mut bytes = start..start + u64::from(shape.span());
    for (index, &value) in shape.indices.iter().zip(&instruction.args[1..]) {
        let last = index.bound.map_or(u32::MAX, |bound| bound.saturating_sub(1));
        let [least, most] = function.values.bits(value).map_or([0, last], |only| [only as u32; 2]);
        bytes.start = bytes.start.saturating_add(u64::from(least) * u64::from(index.stride));
        bytes.end = bytes.end.saturating_add(u64::from(most) * u64::from(index.stride));
    }
    bytes
}
