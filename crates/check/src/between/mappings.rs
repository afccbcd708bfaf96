//! OpenGL's persistent mappings, which the host reads with no call that could be watched.
//!
//! A program may well leave its last frames unread. So when a mapping ends, one read is assumed:
//! that of the first write that a shader made to it. If even that is unsafe, every read was.

use std::ops::Range;
use std::sync::Arc;

use warpscope_commands::{Holder, HostPath};
use warpscope_findings::Finding;
use warpscope_memory::{AllocationId, BufferRange};

use super::Tracker;
use super::bits::pages_of_range;
use super::history::{AccessInfo, PastAccess};
use super::usage::Usage;
use crate::describe;

/// A mapping for reading that a shader has written.
pub struct WrittenMapping {
    pub range: BufferRange,
    pub coherent: bool,
    pub first_write: Arc<PastAccess>,
    /// The first run of the mapped bytes that it wrote.
    pub bytes: Range<u32>,
}

impl Tracker {
    /// The host may read this range at any time. Call it after each dispatch that may write there.
    pub fn watch_mapping(&mut self, range: &BufferRange, coherent: bool) {
        let id = range.allocation.id();
        let Some(record) = self.history.get(id).filter(|_| !self.mappings.contains_key(&id)) else {
            return;
        };
        let is_new_write = |access: &PastAccess| access.time == self.time && access.info.wrote;
        let pages = pages_of_range(range.offset..range.offset + range.len);
        let mapping = pages.iter().find_map(|(page, mapped)| {
            let mut writes = record.entries(*page).iter().filter(|it| is_new_write(&it.access));
            writes.find_map(|write| {
                let bytes = write.bits.common(mapped, *page).next()?;
                let (range, first_write) = (range.clone(), write.access.clone());
                Some(WrittenMapping { range, coherent, first_write, bytes })
            })
        });
        self.mappings.extend(mapping.map(|mapping| (id, mapping)));
    }

    pub fn end_mapping(&mut self, allocation: AllocationId) -> Option<Finding> {
        let mapping = self.mappings.remove(&allocation)?;
        let usage = Usage::Host(Holder::Buffer, HostPath::Mapped { coherent: mapping.coherent });
        let read = AccessInfo::new(usage, false);
        let verdict = self.opengl.judge(&self.host, &mapping.first_write, &read);
        describe::commands::unreadable(&mapping, verdict)
    }

    pub fn end_mappings(&mut self) -> Vec<Finding> {
        let all: Vec<_> = self.mappings.keys().copied().collect();
        all.into_iter().filter_map(|allocation| self.end_mapping(allocation)).collect()
    }
}
