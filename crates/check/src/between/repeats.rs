//! Footprints that outlive their dispatch, to stand for repeats of it that are not checked.

use std::ops::Range;
use std::sync::{Arc, LazyLock, Weak};

use warpscope_memory::{Allocation, AllocationId};

use super::bits::find_page;
use super::uses::{Footprint, MemoryUse};

/// A footprint that does not keep its memory from being freed.
#[derive(Clone, Default)]
pub struct WeakFootprint(Vec<(Weak<Allocation>, MemoryUse)>);

impl WeakFootprint {
    /// Without the uses of memory that has been freed.
    pub fn upgrade(&self) -> Footprint {
        let restore = |(allocation, one): &(Weak<Allocation>, MemoryUse)| {
            let mut one = one.clone();
            one.resource.allocation = allocation.upgrade()?;
            Some(one)
        };
        Footprint(self.0.iter().filter_map(restore).collect())
    }

    pub fn has_freed_memory(&self) -> bool {
        self.0.iter().any(|(allocation, _)| allocation.strong_count() == 0)
    }
}

impl Footprint {
    pub fn downgrade(mut self) -> WeakFootprint {
        static NOTHING: LazyLock<Arc<Allocation>> =
            LazyLock::new(|| Allocation::zeroed("", 0).expect("it takes no room").into());
        let release = |mut one: MemoryUse| {
            let allocation = std::mem::replace(&mut one.resource.allocation, NOTHING.clone());
            (Arc::downgrade(&allocation), one)
        };
        WeakFootprint(self.0.drain(..).map(release).collect())
    }

    /// Whether the two touch the same byte, and one of them writes it.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        let conflict = |one: &MemoryUse, another: &MemoryUse| {
            (one.info.wrote || another.info.wrote)
                && one.resource.allocation.id() == another.resource.allocation.id()
                && one.pages.iter().any(|(page, bits)| {
                    find_page(&another.pages, *page).is_some_and(|theirs| bits.meets(theirs))
                })
        };
        self.0.iter().any(|one| other.0.iter().any(|another| conflict(one, another)))
    }

    /// The runs of bytes that it touched in an allocation. They may overlap.
    pub fn runs(&self, allocation: AllocationId) -> impl Iterator<Item = Range<u32>> {
        runs(self.0.iter(), allocation)
    }

    /// As `runs`, for those that it wrote.
    pub fn written_runs(&self, allocation: AllocationId) -> impl Iterator<Item = Range<u32>> {
        runs(self.0.iter().filter(|one| one.info.wrote), allocation)
    }
}

fn runs<'a>(
    uses: impl Iterator<Item = &'a MemoryUse>,
    allocation: AllocationId,
) -> impl Iterator<Item = Range<u32>> {
    let uses = uses.filter(move |one| one.resource.allocation.id() == allocation);
    uses.flat_map(|one| one.pages.iter()).flat_map(|(page, bits)| bits.common(bits, *page))
}
