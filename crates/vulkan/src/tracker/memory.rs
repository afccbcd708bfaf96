//! Binding buffers and images to memory, and finding the resource that lies in some bytes.

use std::collections::BTreeMap;
use std::sync::Arc;

use ash::vk::{self, Handle};
use rustc_hash::FxHashSet;
use warpscope_commands::{Command, ImageLayout, NewResource};
use warpscope_memory::{Allocation, AllocationId, BufferRange};

use super::progress::BatchNumber;
use super::{Objects, Result, invalid, step, unsupported};

/// Where a buffer or an image lies, once it is bound.
pub struct Placement {
    pub name: Arc<str>,
    pub bytes: u64,
    /// Its usage lets a dispatch write it. A draw's reads of any other cannot race with one.
    pub is_storage: bool,
    pub is_exclusive: bool,
    /// The last batch with a dispatch that surely uses it.
    pub(super) last_use: BatchNumber,
    range: Option<BufferRange>,
    is_too_large: bool,
}

/// The handles of the resources in each allocation, by their offsets.
#[derive(Default)]
pub struct Residents {
    /// With the memory that holds it on the device, unless that is not the program's to free.
    all: BTreeMap<(AllocationId, u32, u64), Option<AllocationId>>,
    live_memories: FxHashSet<AllocationId>,
}

impl Placement {
    pub fn new(name: String, bytes: u64, is_storage: bool, sharing: vk::SharingMode) -> Self {
        let is_exclusive = sharing == vk::SharingMode::EXCLUSIVE;
        Self {
            name: name.into(),
            bytes,
            is_storage,
            is_exclusive,
            last_use: 0,
            range: None,
            is_too_large: false,
        }
    }

    pub fn bind(&mut self, memory: &Arc<Allocation>, offset: u64) -> Result {
        if self.range.is_some() {
            return Err(invalid(format!("`{}` is bound to memory twice", self.name)));
        }
        self.range = BufferRange::whole(memory.clone()).slice(offset, self.bytes);
        let does_not_fit = || invalid(format!("`{}` does not fit in its memory", self.name));
        self.range.as_ref().map(drop).ok_or_else(does_not_fit)
    }

    /// Gives it an allocation of its own, where another driver's arrangement cannot be mirrored.
    pub fn stand_alone(&mut self, is_undefined: bool) {
        let own = Allocation::zeroed(&*self.name, self.bytes).ok();
        let own = own.map(|own| if is_undefined { own.undefined() } else { own });
        self.range = own.map(|own| BufferRange::whole(own.into()));
        self.is_too_large = self.range.is_none();
    }

    pub fn range(&self) -> Result<BufferRange> {
        match &self.range {
            Some(range) => Ok(BufferRange { label: Some(self.name.clone()), ..range.clone() }),
            None if self.is_too_large => unsupported(format!("the very large `{}`", self.name)),
            None => Err(invalid(format!("`{}` is used with no memory", self.name))),
        }
    }
}

impl Residents {
    fn remove(&mut self, handle: impl Handle, placement: &Placement) {
        if let Some(range) = &placement.range {
            self.all.remove(&(range.allocation.id(), range.offset, handle.as_raw()));
        }
    }

    /// Those that start at or before a range, and still have their memory. The nearest is first.
    pub(super) fn before<H: Handle>(&self, range: &BufferRange) -> impl Iterator<Item = H> {
        let id = range.allocation.id();
        let all = self.all.range((id, 0, 0)..=(id, range.offset, u64::MAX)).rev();
        let live =
            all.filter(|(_, memory)| memory.is_none_or(|it| self.live_memories.contains(&it)));
        live.map(|(&(.., handle), _)| H::from_raw(handle))
    }
}

impl Objects {
    pub fn add_memory(&mut self, handle: vk::DeviceMemory, allocation: Arc<Allocation>) {
        self.residents.live_memories.insert(allocation.id());
        self.memories.insert(handle, allocation);
    }

    pub fn remove_memory(&mut self, handle: vk::DeviceMemory) -> Option<Arc<Allocation>> {
        self.memories.remove(handle).inspect(|it| _ = self.residents.live_memories.remove(&it.id()))
    }

    /// A resource has been destroyed.
    pub(super) fn retire(&mut self, handle: impl Handle, old: &Placement) {
        self.residents.remove(handle, old);
        self.progress.require(old.last_use, &format!("`{}` was destroyed", old.name));
    }

    /// A resource has come to lie in a range.
    pub(super) fn settle(
        &mut self,
        handle: impl Handle,
        new: NewResource,
        memory: vk::DeviceMemory,
    ) {
        let key = (new.range.allocation.id(), new.range.offset, handle.as_raw());
        self.residents.all.insert(key, self.memories.get(memory).ok().map(|it| it.id()));
        // The own driver lets images take their bytes over from others.
        if new.layout.is_some() || new.is_exclusive || !self.settings.is_watching {
            self.news.push(step("its creation", Command::Resource(new)));
        }
    }
}

pub fn layout(layout: vk::ImageLayout) -> ImageLayout {
    ImageLayout(layout.as_raw())
}
