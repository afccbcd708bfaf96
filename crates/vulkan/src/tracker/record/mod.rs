//! Command buffers.

pub mod barrier;
pub mod bound;
pub mod compute;
pub mod draw;
pub mod pass;
pub mod transfer;

use std::ops::Range;
use std::sync::Arc;

use ash::vk;
use warpscope_commands::{Command, Dependency, DrawAccess, LayoutUse, Origin, Stages, Step};
use warpscope_exec::Callers;
use warpscope_memory::BufferRange;

pub use self::compute::PUSH_CONSTANT_BYTES;
use super::progress::BatchNumber;
use super::queue::ResultLayout;
use super::{Objects, Result};

/// A command for the checker, or one that depends on the queue's state.
#[derive(Clone)]
pub enum Operation {
    Step(Step),
    SetEvent(vk::Event, Stages),
    ResetEvent(vk::Event),
    /// What follows each event.
    WaitEvents(Origin, Vec<(vk::Event, Vec<Dependency>)>),
    WriteTimestamp(vk::QueryPool, u32, Stages),
    ResetQueries(vk::QueryPool, Range<u32>),
    /// The range runs on to the end of its buffer.
    CopyQueries(vk::QueryPool, Range<u32>, ResultLayout, BufferRange),
}

/// Commands that use descriptors become operations when they are submitted.
#[derive(Clone)]
pub(super) enum Recorded {
    Operation(Operation),
    Dispatch(Arc<compute::PendingDispatch>),
    Draws(Box<draw::Draws>),
}

#[derive(Default)]
pub struct Recording {
    pub(super) commands: Vec<Recorded>,
    pub(super) has_graphics: bool,
    pub(super) last_use: BatchNumber,
    compute: bound::Bound,
    graphics: bound::Bound,
    /// Those for compute shaders. `None` for a byte that was never pushed.
    push_constants: Arc<Vec<Option<u8>>>,
    input: draw::VertexInput,
    pass: Option<pass::OpenPass>,
    /// What the end of the open dynamic rendering discards.
    unstored: Vec<Dependency>,
    /// The open debug regions.
    regions: Vec<Arc<str>>,
}

/// Takes one `vkCmd` call.
pub struct Recorder<'a> {
    pub objects: &'a Objects,
    pub(super) recording: &'a mut Recording,
    pub(super) callers: &'a mut Callers,
    pub(super) call: &'static str,
    /// 0 if it is not known.
    pub(super) return_address: usize,
}

fn label(call: String, region: Option<&str>) -> String {
    match region {
        Some(region) => format!("{call} in `{region}`"),
        None => call,
    }
}

impl Recorder<'_> {
    pub fn begin_region(&mut self, name: &str) -> Result {
        self.recording.regions.push(name.into());
        Ok(())
    }

    pub fn end_region(&mut self) -> Result {
        self.recording.regions.pop();
        Ok(())
    }

    pub fn push(&mut self, operation: Operation) -> Result {
        self.recording.commands.push(Recorded::Operation(operation));
        Ok(())
    }

    pub fn copy_queries(
        &mut self,
        pool: vk::QueryPool,
        queries: Range<u32>,
        layout: ResultLayout,
        to: vk::Buffer,
        offset: u64,
    ) -> Result {
        let range = self.objects.buffer_range(to, offset, vk::WHOLE_SIZE)?;
        self.push(Operation::CopyQueries(pool, queries, layout, range))
    }

    fn region(&self) -> Option<Arc<str>> {
        self.recording.regions.iter().rfind(|region| !region.is_empty()).cloned()
    }

    fn place(&mut self) -> Option<(String, u32)> {
        self.callers.returning_to(self.return_address).place
    }

    fn origin(&mut self) -> Origin {
        Origin { label: label(self.call.to_owned(), self.region().as_deref()), place: self.place() }
    }

    fn add(&mut self, command: Command) {
        let step = Step { command, origin: self.origin() };
        self.recording.commands.push(Recorded::Operation(Operation::Step(step)));
    }

    fn add_layouts(&mut self, uses: Vec<LayoutUse>) {
        if !uses.is_empty() {
            self.add(Command::Layouts(uses));
        }
    }

    /// For work that only a real device can do.
    fn add_uses(&mut self, accesses: Vec<DrawAccess>) {
        self.recording.has_graphics = true;
        if !accesses.is_empty() {
            self.add(Command::Draw(accesses));
        }
    }
}
