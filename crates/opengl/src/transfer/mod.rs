//! Uploads, read-backs, copies, clears and mappings of what dispatches use.

mod buffers;
mod mappings;
mod persistent;
mod pixels;
mod runs;
mod textures;
mod view;

use std::ops::Range;

pub use mappings::Mappings;
pub use persistent::Reach;
pub use pixels::Pixels;
use warpscope_commands::{Command, Holder, HostPath};
use warpscope_memory::BufferRange;

use crate::group::Group;
use crate::mirror::scratch;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transfer {
    Upload,
    ReadBack,
    Clear,
}

/// The kind of an object, and the ranges of its mirror. There are none if it has no mirror.
type Side = (Holder, Vec<BufferRange>);

/// The runs of bytes that differ.
fn changes(old: &[u8], new: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut end = if old == new { old.len() } else { 0 };
    std::iter::from_fn(move || {
        let start = (end..old.len()).find(|&at| old[at] != new[at])?;
        end = (start..old.len()).find(|&at| old[at] == new[at]).unwrap_or(old.len());
        Some(start..end)
    })
}

impl Group {
    fn transfer(&mut self, how: Transfer, (holder, ranges): Side) {
        if how == Transfer::ReadBack {
            self.read_back();
        }
        let path = HostPath::Api;
        self.note(ranges.into_iter().map(|range| match how {
            Transfer::Upload => Command::HostWrite { holder, range, bytes: Vec::new(), path },
            Transfer::ReadBack => Command::HostRead { holder, range, path },
            Transfer::Clear => Command::Fill { holder, range, pattern: Vec::new() },
        }));
    }

    fn copy(&mut self, (from, read): Side, (to, written): Side) {
        if read.is_empty() && written.is_empty() {
            return;
        }
        // The two sides fall into different runs, so each is a copy of its own, to or from nothing.
        let Ok(nothing) = scratch("", 0) else { return };
        let read: Vec<_> = read.into_iter().map(|range| (range, nothing.clone())).collect();
        let written = written.into_iter().map(|range| (nothing.clone(), range)).collect();
        let sides = [read, written].into_iter().filter(|regions| !regions.is_empty());
        self.note(sides.map(|regions| Command::Copy { from, to, regions }));
    }
}
