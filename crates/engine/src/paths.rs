//! Lanes that wait at blocks.

use crate::Mask;

/// Lanes, and the block that they run next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Path {
    pub lanes: Mask,
    pub block: u32,
}

/// One path for each block, the earliest last.
#[derive(Clone, Default)]
pub(crate) struct Paths(Vec<Path>);

impl Paths {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Leaves lanes at a block, until all earlier blocks have run.
    #[inline(always)]
    pub fn park(&mut self, path: Path) {
        match self.0.iter().rposition(|parked| parked.block >= path.block) {
            Some(same) if self.0[same].block == path.block => self.0[same].lanes |= path.lanes,
            Some(later) if later + 1 < self.0.len() => self.0.insert(later + 1, path),
            None if !self.0.is_empty() => self.0.insert(0, path),
            _ => self.0.push(path),
        }
    }

    /// Takes the earliest path, unless it is past this block.
    #[inline(always)]
    pub fn take_up_to(&mut self, block: u32) -> Option<Path> {
        self.0.pop_if(|parked| parked.block <= block)
    }
}
