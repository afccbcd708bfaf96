//! Objects by their handles.

use std::hash::Hash;

use ash::vk::Handle;
use rustc_hash::FxHashMap;

use super::{Error, Result, invalid};

pub struct Table<H, T> {
    objects: FxHashMap<H, T>,
    created: u64,
}

impl<H, T> Default for Table<H, T> {
    fn default() -> Self {
        Self { objects: FxHashMap::default(), created: 0 }
    }
}

impl<H: Handle + Copy + Eq + Hash, T> Table<H, T> {
    pub fn insert(&mut self, handle: H, object: T) {
        self.created += 1;
        self.objects.insert(handle, object);
    }

    /// Such as `buffer 3`, for the object that is inserted next.
    pub fn next_name(&self, noun: &str) -> String {
        format!("{noun} {}", self.created + 1)
    }

    pub fn get(&self, handle: H) -> Result<&T> {
        self.objects.get(&handle).ok_or_else(|| unknown(handle))
    }

    pub fn get_mut(&mut self, handle: H) -> Result<&mut T> {
        self.objects.get_mut(&handle).ok_or_else(|| unknown(handle))
    }

    pub fn remove(&mut self, handle: H) -> Option<T> {
        self.objects.remove(&handle)
    }
}

fn unknown<H: Handle>(handle: H) -> Error {
    let noun = format!("{:?}", H::TYPE).to_lowercase().replace('_', " ");
    let fault = if handle.is_null() { "is null" } else { "has been destroyed, or was never made" };
    invalid(format!("its {noun} {fault}"))
}
