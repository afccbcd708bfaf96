//! The calls that each command buffer was recorded with.

use std::sync::Arc;

use ash::vk;
use rustc_hash::{FxHashMap, FxHashSet};

use super::device::Device;
use crate::calls::commands::Effect;
use crate::calls::keep::{Kept, Replay};
use crate::ffi::{Callbacks, Function};

pub enum Entry {
    Call { name: &'static str, effect: Effect, function: Function, replay: Replay },
    Execute(vk::CommandBuffer, Arc<Log>),
}

#[derive(Default)]
pub struct Log {
    pub entries: Vec<Entry>,
    pub kept: Kept,
    /// For each dispatch, those of secondaries included: whether a query is active around it.
    pub dispatches: Vec<bool>,
    active_queries: u32,
    /// A call that is not among the entries.
    pub missing: Option<String>,
    /// It may use memory in ways that the tracker does not know.
    pub is_opaque: bool,
    /// How many objects had been buried when it began.
    born: u64,
}

// SAFETY: its pointers lead to functions, and to the copies in `kept`, which never change.
unsafe impl Send for Log {}
// SAFETY: as for `Send`.
unsafe impl Sync for Log {}

/// An object that the program has destroyed. Vulkan lets it do that once a command buffer has been
/// recorded, but the object is needed to record that again.
pub struct Grave {
    number: u64,
    call: &'static str,
    handle: u64,
    allocator: Option<vk::AllocationCallbacks<'static>>,
}

#[derive(Default)]
pub struct Logs {
    /// A log is open until it is first executed or submitted.
    open: FxHashMap<vk::CommandBuffer, Log>,
    sealed: FxHashMap<vk::CommandBuffer, Arc<Log>>,
    pub secondaries: FxHashSet<vk::CommandBuffer>,
    graves: Vec<Grave>,
    buried: u64,
}

impl Log {
    pub fn add(&mut self, entry: Entry) {
        let in_query = self.active_queries > 0;
        match &entry {
            Entry::Call { effect: Effect::Dispatch, .. } => self.dispatches.push(in_query),
            Entry::Call { effect: Effect::BeginQuery, .. } => self.active_queries += 1,
            Entry::Call { effect: Effect::EndQuery, .. } => {
                self.active_queries -= u32::from(in_query)
            }
            Entry::Call { .. } => {}
            Entry::Execute(_, secondary) => {
                self.dispatches.extend(secondary.dispatches.iter().map(|own| *own || in_query));
                self.is_opaque |= secondary.is_opaque;
                if !secondary.dispatches.is_empty() {
                    self.missing = self.missing.take().or_else(|| secondary.obstacle());
                }
            }
        }
        self.entries.push(entry);
    }

    /// What it holds that cannot be recorded again.
    pub fn obstacle(&self) -> Option<String> {
        self.missing
            .clone()
            .or_else(|| self.kept.unknown.map(|kind| format!("a structure of the type {kind:?}")))
    }

    /// With the entries of each secondary that dispatches in its place.
    pub fn flatten<'a>(&'a self, into: &mut Vec<&'a Entry>) {
        for entry in &self.entries {
            match entry {
                Entry::Execute(_, secondary) if !secondary.dispatches.is_empty() => {
                    secondary.flatten(into)
                }
                _ => into.push(entry),
            }
        }
    }
}

impl Grave {
    pub fn destroy(self, device: &Device) {
        type Destroy = unsafe extern "system" fn(vk::Device, u64, Option<&vk::AllocationCallbacks>);
        // SAFETY: it is the call that the program made, and nothing needs the object any more.
        unsafe {
            let destroy = std::mem::transmute::<Function, Destroy>(device.next(self.call));
            destroy(device.raw.handle(), self.handle, self.allocator.as_ref());
        }
    }
}

impl Logs {
    pub fn get(&mut self, buffer: vk::CommandBuffer) -> Arc<Log> {
        self.sealed.extend(self.open.remove(&buffer).map(|log| (buffer, log.into())));
        self.sealed.get(&buffer).cloned().unwrap_or_default()
    }

    pub fn begin(&mut self, buffer: vk::CommandBuffer) {
        // A frame's commands are mostly as many as the last frame's.
        let entries =
            Vec::with_capacity(self.sealed.remove(&buffer).map_or(0, |old| old.entries.len()));
        self.open.insert(buffer, Log { entries, born: self.buried, ..Log::default() });
    }

    /// `None` unless the command buffer is being recorded.
    pub fn open(&mut self, buffer: vk::CommandBuffer) -> Option<&mut Log> {
        self.open.get_mut(&buffer)
    }

    pub fn remove(&mut self, buffers: impl IntoIterator<Item = vk::CommandBuffer>) {
        for buffer in buffers {
            self.open.remove(&buffer);
            self.sealed.remove(&buffer);
        }
    }

    /// # Safety
    /// `allocator` is null or valid.
    pub unsafe fn bury(&mut self, call: &'static str, handle: u64, allocator: Callbacks) {
        // SAFETY: the caller's promise.
        let allocator = unsafe { allocator.cast::<vk::AllocationCallbacks>().as_ref() }.copied();
        self.graves.push(Grave { number: self.buried, call, handle, allocator });
        self.buried += 1;
    }

    /// Those that no log may need. Only one with a dispatch is ever recorded again.
    pub fn take_old_graves(&mut self) -> Vec<Grave> {
        if self.graves.is_empty() {
            return Vec::new();
        }
        let all = self.open.values().chain(self.sealed.values().map(|log| &**log));
        let oldest = all.filter(|log| !log.dispatches.is_empty()).map(|log| log.born).min();
        self.graves.extract_if(.., |grave| oldest.is_none_or(|born| grave.number < born)).collect()
    }

    pub fn take_all_graves(&mut self) -> Vec<Grave> {
        std::mem::take(&mut self.graves)
    }
}
