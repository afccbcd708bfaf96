//! Who used each byte last.
//!
//! A byte remembers its last write, and since then its last read of each usage on each queue.
//! An access that a later one replaces is at least as well ordered as that one, or has been reported. So the
//! history is bounded by the live memory, and a step costs only the pages that it touches.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpscope_commands::{Origin, Stages};
use warpscope_kernel::Op;
use warpscope_memory::{Allocation, AllocationId};
use warpscope_shader::Shader;

use super::bits::{PageBytes, Pages};
use super::usage::Usage;
use super::{QueueNumber, StepNumber};

/// How a command, or one site of its shader, uses memory.
#[derive(Clone)]
pub struct AccessInfo {
    pub usage: Usage,
    pub wrote: bool,
    /// Its one Vulkan stage.
    pub stage: Stages,
    /// The length of what a draw binds, if it may use only part of that.
    pub guessed_bytes: Option<u32>,
    /// The draw's shader may choose another descriptor of the same array.
    pub is_candidate: bool,
    /// The shader, and the offset of the SPIR-V instruction.
    pub site: Option<(Arc<Shader>, u32)>,
    /// Set for an atomic update whose result nothing uses.
    pub accumulates: Option<Op>,
}

impl AccessInfo {
    pub fn new(usage: Usage, wrote: bool) -> Self {
        Self {
            usage,
            wrote,
            stage: usage.stage(),
            guessed_bytes: None,
            is_candidate: false,
            site: None,
            accumulates: None,
        }
    }
}

pub struct PastAccess {
    pub time: StepNumber,
    pub queue: QueueNumber,
    pub origin: Arc<Origin>,
    pub info: AccessInfo,
    /// As bits: the usages for which a barrier after this access has already been counted as
    /// useful. A second barrier for the same usage is idle.
    pub settled: AtomicU64,
    /// If it is a [union of reads](super::reads): each of them, with its bytes.
    pub members: Vec<(Arc<PastAccess>, Arc<Pages>)>,
}

pub struct PageEntry {
    pub access: Arc<PastAccess>,
    pub bits: PageBytes,
}

/// Commands go through pages in order, so neighbours are stored side by side, this many at a time.
const BLOCK_PAGES: u32 = 16;

type Block = [SmallVec<[PageEntry; 2]>; BLOCK_PAGES as usize];

pub struct AllocationHistory<Extra> {
    owner: Weak<Allocation>,
    blocks: FxHashMap<u32, Box<Block>>,
    /// What the API's rules keep for each allocation.
    pub extra: Extra,
}

impl<Extra> AllocationHistory<Extra> {
    pub fn entries(&self, page: u32) -> &[PageEntry] {
        self.blocks.get(&(page / BLOCK_PAGES)).map_or(&[], |it| &it[(page % BLOCK_PAGES) as usize])
    }

    pub fn accesses(&self) -> impl Iterator<Item = &PastAccess> {
        self.blocks.values().flat_map(|block| block.iter().flatten()).map(|entry| &*entry.access)
    }

    pub fn add(&mut self, access: &Arc<PastAccess>, page: u32, bits: &PageBytes) {
        let AccessInfo { usage, wrote, stage, .. } = access.info;
        let block = self.blocks.entry(page / BLOCK_PAGES).or_default();
        let entries = &mut block[(page % BLOCK_PAGES) as usize];
        entries.retain(|entry| {
            let old = &entry.access.info;
            let replaced = match (usage.is_host(), old.wrote) {
                // The write before a transition must still be made visible to what follows.
                _ if usage.is_transition() => old.usage.is_transition(),
                (_, true) => wrote,
                (true, false) => false,
                (false, false) => {
                    wrote
                        || (old.usage, old.stage, entry.access.queue)
                            == (usage, stage, access.queue)
                }
            };
            if replaced {
                entry.bits.remove(bits);
            }
            !entry.bits.is_empty()
        });
        // What the host has done is over before any later command starts.
        if !usage.is_host() {
            entries.push(PageEntry { access: access.clone(), bits: bits.clone() });
        }
    }
}

#[derive(Default)]
pub struct AccessHistory<Extra> {
    records: FxHashMap<AllocationId, AllocationHistory<Extra>>,
    /// At this many records, those of freed allocations are dropped.
    next_sweep: usize,
}

impl<Extra: Default> AccessHistory<Extra> {
    pub fn get(&self, allocation: AllocationId) -> Option<&AllocationHistory<Extra>> {
        self.records.get(&allocation)
    }

    pub fn get_mut(&mut self, allocation: AllocationId) -> Option<&mut AllocationHistory<Extra>> {
        self.records.get_mut(&allocation)
    }

    pub fn remove(&mut self, allocation: AllocationId) {
        self.records.remove(&allocation);
    }

    pub fn open(&mut self, allocation: &Arc<Allocation>) -> &mut AllocationHistory<Extra> {
        if self.records.len() >= self.next_sweep {
            self.records.retain(|_, record| record.owner.strong_count() > 0);
            self.next_sweep = 2 * self.records.len() + 8;
        }
        self.records.entry(allocation.id()).or_insert_with(|| AllocationHistory {
            owner: Arc::downgrade(allocation),
            blocks: FxHashMap::default(),
            extra: Extra::default(),
        })
    }

    #[cfg(test)]
    pub fn entry_count(&self) -> usize {
        self.records.values().map(|record| record.accesses().count()).sum()
    }
}
