//! Command buffers. Recording resolves every resource, so an operation needs no other state.

pub mod barrier;
mod compute;
mod transfer;

use std::ops::Range;

use ash::vk;
use warpscope_commands::{Command, Dependency, Stages, Step};
use warpscope_memory::BufferRange;

pub use self::compute::PUSH_CONSTANT_BYTES;
use super::layouts::LayoutUse;
use super::progress::BatchNumber;
use super::queue::ResultLayout;
use super::{Objects, Result, step};

/// A command for the checker, or one that depends on the queue's state.
#[derive(Clone)]
pub enum Operation {
    Step(Step),
    SetEvent(vk::Event, Stages),
    ResetEvent(vk::Event),
    /// The call's label, and what follows each event.
    WaitEvents(String, Vec<(vk::Event, Vec<Dependency>)>),
    WriteTimestamp(vk::QueryPool, u32, Stages),
    ResetQueries(vk::QueryPool, Range<u32>),
    CopyQueries(vk::QueryPool, Range<u32>, ResultLayout, BufferRange),
}

/// What must hold when a command buffer is submitted.
#[derive(Clone)]
pub(super) enum Requirement {
    Layout(LayoutUse),
    /// The set is as it was when the command `by` was recorded.
    Unchanged {
        set: vk::DescriptorSet,
        version: u64,
        by: String,
    },
}

#[derive(Default)]
pub struct Recording {
    pub(super) operations: Vec<Operation>,
    pub(super) requirements: Vec<Requirement>,
    pub(super) last_use: BatchNumber,
    bound: compute::BoundState,
    /// The open debug regions.
    regions: Vec<String>,
}

/// Takes the `vkCmd` calls of one command buffer.
pub struct Recorder<'a> {
    pub objects: &'a Objects,
    pub(super) recording: &'a mut Recording,
}

impl Recorder<'_> {
    pub fn begin_region(&mut self, name: String) {
        self.recording.regions.push(name);
    }

    pub fn end_region(&mut self) {
        self.recording.regions.pop();
    }

    pub fn push(&mut self, operation: Operation) {
        self.recording.operations.push(operation);
    }

    pub fn copy_queries(
        &mut self,
        pool: vk::QueryPool,
        queries: Range<u32>,
        layout: ResultLayout,
        to: vk::Buffer,
        offset: u64,
    ) -> Result {
        let range = self.objects.buffer_range(to, offset, layout.bytes(queries.len() as u32))?;
        self.push(Operation::CopyQueries(pool, queries, layout, range));
        Ok(())
    }

    fn label(&self, call: &str) -> String {
        match self.recording.regions.iter().rfind(|region| !region.is_empty()) {
            Some(region) => format!("{call} in `{region}`"),
            None => call.to_owned(),
        }
    }

    fn add(&mut self, call: &str, command: Command) {
        self.push(Operation::Step(step(self.label(call), command)));
    }

    fn expect_layout(
        &mut self,
        call: &str,
        (image, subresources): (vk::Image, vk::ImageSubresourceRange),
        expected: vk::ImageLayout,
        new: Option<vk::ImageLayout>,
    ) {
        let used = LayoutUse { image, subresources, expected, new, by: self.label(call) };
        self.recording.requirements.push(Requirement::Layout(used));
    }
}
