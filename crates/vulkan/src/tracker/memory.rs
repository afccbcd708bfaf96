//! Binding buffers and images to memory.

use std::sync::Arc;

use warpscope_memory::{Allocation, BufferRange};

use super::{Result, invalid};

/// Where a buffer or an image lies, once it is bound.
pub struct Placement {
    pub name: Arc<str>,
    pub bytes: u64,
    range: Option<BufferRange>,
}

impl Placement {
    pub fn new(name: String, bytes: u64) -> Self {
        Self { name: name.into(), bytes, range: None }
    }

    pub fn bind(&mut self, memory: &Arc<Allocation>, offset: u64) -> Result {
        if self.range.is_some() {
            return Err(invalid(format!("`{}` is bound to memory twice", self.name)));
        }
        self.range = BufferRange::whole(memory.clone()).slice(offset, self.bytes);
        let does_not_fit = || invalid(format!("`{}` does not fit in its memory", self.name));
        self.range.as_ref().map(drop).ok_or_else(does_not_fit)
    }

    pub fn range(&self) -> Result<BufferRange> {
        match &self.range {
            Some(range) => Ok(BufferRange { label: Some(self.name.clone()), ..range.clone() }),
            None => Err(invalid(format!("`{}` is used with no memory", self.name))),
        }
    }
}
