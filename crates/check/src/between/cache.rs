//! Remembers the parts of footprints that are bound to repeat.
//!
//! Recording a site's footprint keeps it out of machine code, and real programs make the same
//! dispatch again and again. A site is *data-independent* if only ids, the sizes of buffers and
//! uniforms decide whether it runs and where it points. So with the same kernel, workgroups, buffer
//! ranges and uniform bytes it touches exactly what it touched before, whatever the buffers hold.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use warpscope_kernel::Kernel;
use warpscope_memory::{AllocationId, BufferRange, Descriptor};
use warpscope_queue::DispatchRun;

use super::reads;
use super::repeats::WeakFootprint;
use super::uses::{Footprint, MemoryUse};
use crate::dispatch::plans::is_uniform;

/// A dispatch with more than these is not remembered, since its key would be slow to make.
const MOST_UNIFORM_BYTES: usize = 16 << 10;
const MOST_RANGES: usize = 256;
/// The bytes that a generation may take, and about what each entry and each page adds to its key.
const GENERATION_BYTES: usize = 64 << 20;
const ENTRY_BYTES: usize = 8 << 10;
const PAGE_BYTES: usize = 64;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    /// The entry keeps the address from being reused.
    kernel: usize,
    groups: [[u32; 3]; 2],
    /// Each with its resource.
    ranges: Vec<(usize, AllocationId, u32, u32, String)>,
    uniforms: Vec<(usize, Vec<u8>)>,
}

struct Entry {
    _kernel: Arc<Kernel>,
    uses: WeakFootprint,
    bytes: usize,
}

/// When the newer generation is full, the older is dropped. An entry that is used becomes new.
#[derive(Default)]
pub struct FootprintCache {
    newer: FxHashMap<Key, Entry>,
    older: FxHashMap<Key, Entry>,
    bytes: usize,
}

impl Key {
    /// `None` if there is nothing to remember, or too much to compare.
    pub fn of(run: &DispatchRun<'_>) -> Option<Self> {
        let (kernel, launch) = (run.program.kernel(), &run.launch);
        kernel.facts.is_data_independent.contains(&true).then_some(())?;
        let declared = &run.dispatch.shader.reflection.resources;
        let (mut ranges, mut uniforms, mut room) = (Vec::new(), Vec::new(), MOST_UNIFORM_BYTES);
        for (resource, (descriptors, declared)) in launch.bindings.iter().zip(declared).enumerate()
        {
            for range in descriptors.iter().filter_map(buffer) {
                if declared.used && is_uniform(declared) {
                    room = room.checked_sub(range.len as usize)?;
                    uniforms.push((resource, range.to_vec()));
                } else {
                    (ranges.len() < MOST_RANGES).then_some(())?;
                    let name = range.name().to_owned();
                    ranges.push((resource, range.allocation.id(), range.offset, range.len, name));
                }
            }
        }
        let (kernel, groups) = (Arc::as_ptr(kernel).addr(), [launch.groups, launch.base_group]);
        Some(Self { kernel, groups, ranges, uniforms })
    }
}

fn buffer(descriptor: &Descriptor) -> Option<&BufferRange> {
    match descriptor {
        Descriptor::Buffer(range) => Some(range),
        _ => None,
    }
}

impl FootprintCache {
    /// What the data-independent sites touch, if it is known.
    pub fn get(&mut self, key: &Key) -> Option<Footprint> {
        if let Some(entry) = self.older.remove(key) {
            self.add(key.clone(), entry);
        }
        self.newer.get(key).map(|entry| entry.uses.upgrade())
    }

    /// After a run that reached its end, and of which every site was recorded.
    pub fn insert(&mut self, key: Key, kernel: &Arc<Kernel>, footprint: &Footprint) {
        let repeats = |one: &MemoryUse| {
            one.site.is_some_and(|it| kernel.facts.is_data_independent[it.index()])
        };
        let mut uses = footprint.clone();
        uses.0.sort_by_key(|one| (one.resource.allocation.id(), one.info.wrote));
        reads::unite(&mut uses.0, repeats);
        uses.0.retain(repeats);
        let pages: usize = uses.0.iter().map(|one| one.pages.len()).sum();
        let uniforms: usize = key.uniforms.iter().map(|(_, bytes)| bytes.len()).sum();
        let bytes = ENTRY_BYTES + uniforms + pages * PAGE_BYTES;
        self.add(key, Entry { _kernel: kernel.clone(), uses: uses.downgrade(), bytes });
    }

    fn add(&mut self, key: Key, entry: Entry) {
        if self.bytes > GENERATION_BYTES {
            (self.older, self.bytes) = (std::mem::take(&mut self.newer), 0);
        }
        self.bytes += entry.bytes;
        self.newer.insert(key, entry);
    }
}

impl Footprint {
    /// Adds the uses of other sites, in the order in which one recording would have them.
    pub fn join(&mut self, other: Self) {
        self.0.extend(other.0);
        self.0.sort_by_key(|one| (one.site, one.resource.allocation.id(), one.info.wrote));
    }
}
