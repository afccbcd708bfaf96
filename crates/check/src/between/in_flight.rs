//! The memory that the host must keep away from, since it has not waited for its users.

use std::ops::Range;

use warpscope_commands::Origin;
use warpscope_memory::{AllocationId, BufferRange};

use super::Tracker;
use super::bits::{PAGE_BYTES, bytes_of};
use super::history::{PageEntry, PastAccess};
use crate::describe;

/// A page of an allocation, of which commands in flight use some bytes.
pub struct PageInFlight {
    pub bytes: Range<u32>,
    /// The bytes that they write. These ascend, and do not overlap.
    pub written: Vec<Range<u32>>,
}

impl Tracker {
    pub(super) fn is_in_flight(&self, access: &PastAccess) -> bool {
        self.host.waited.time <= access.time && !self.vulkan.host_has_seen(access)
    }

    /// The latest command in flight that uses the allocation.
    pub fn user_in_flight(&self, allocation: AllocationId) -> Option<&Origin> {
        let accesses = self.history.get(allocation)?.accesses();
        let latest = accesses.filter(|it| self.is_in_flight(it)).max_by_key(|access| access.time);
        latest.map(|access| &*access.origin)
    }

    /// Among the pages that a mapped range touches, in ascending order.
    pub fn in_flight(&mut self, range: &BufferRange) -> Vec<PageInFlight> {
        let Some(record) = self.history.get(range.allocation.id()) else { return Vec::new() };
        let (mut pages, mut first_write) = (Vec::new(), None);
        for page in range.offset / PAGE_BYTES..range.bytes().end.div_ceil(PAGE_BYTES) {
            let (mut is_used, mut written) = (false, Vec::new());
            for PageEntry { access, bits } in record.entries(page) {
                if !access.info.usage.is_transition() && self.is_in_flight(access) {
                    is_used = true;
                    if access.info.wrote {
                        first_write.get_or_insert(&access.origin);
                        written.extend(bits.common(bits, page));
                    }
                }
            }
            // A byte remembers only its last write.
            written.sort_unstable_by_key(|run| run.start);
            pages.extend(is_used.then(|| PageInFlight { bytes: bytes_of(page), written }));
        }
        if self.host.first_mapped_write.is_none() {
            self.host.first_mapped_write = first_write.cloned();
        }
        pages
    }

    pub fn excuse_host_barriers(&mut self) {
        self.vulkan.has_host_barrier = true;
    }

    /// A remark, if commands wrote mapped memory and no barrier at all was for the host.
    pub fn missing_host_barrier(&self) -> Option<String> {
        let write = self.host.first_mapped_write.as_ref();
        write
            .filter(|_| !self.vulkan.has_host_barrier)
            .map(|it| describe::commands::no_host_barrier(it))
    }
}
