//! Vulkan's objects and commands, as warpscope's steps.
//!
//! A [`Tracker`] holds one device's resources and command buffers, and turns a submission into
//! operations. A [`Queue`] holds what they synchronise with, and turns them into steps. The two are
//! apart so that threads can record while a dispatch runs.

pub mod buffer;
pub mod descriptor;
pub mod image;
mod layouts;
mod memory;
pub mod pipeline;
mod progress;
pub mod queue;
pub mod record;
pub mod sampler;
mod table;

use std::collections::BTreeSet;
use std::sync::Arc;

use ash::vk::{self, Handle};
use rustc_hash::FxHashSet;
use warpscope_commands::{Command, Origin, Step};
use warpscope_exec::report_gap;
use warpscope_memory::{Allocation, Format, Sampler};

use self::progress::{BatchNumber, Progress};
use self::queue::Batch;
pub use self::queue::Queue;
use self::record::{Operation, Recorder, Recording, Requirement};
pub use self::table::Table;

pub type Result<T = ()> = std::result::Result<T, Error>;

#[derive(Clone)]
pub enum Error {
    /// An answer that Vulkan provides for.
    Status(vk::Result),
    Unsupported(String),
    /// The program broke a rule of Vulkan.
    Invalid(String),
}

pub fn unsupported<T>(what: impl Into<String>) -> Result<T> {
    Err(Error::Unsupported(what.into()))
}

pub fn invalid(cause: impl Into<String>) -> Error {
    Error::Invalid(cause.into())
}

impl From<vk::Result> for Error {
    fn from(status: vk::Result) -> Self {
        Self::Status(status)
    }
}

/// For a broken rule that stops nothing here, but after which a real device may do anything.
pub fn report_misuse(what: String) {
    let message = format!("{what}, so a real device may give other results");
    report_gap(message, Some(MISUSE_HELP));
}

pub const MISUSE_HELP: &str = "the Khronos validation layer explains such mistakes";

pub fn known_format(format: vk::Format) -> Result<Format> {
    let found = Format::from_vulkan(format.as_raw() as u32);
    found.map_or_else(|| unsupported(format!("the format {format:?}")), Ok)
}

pub fn step(label: impl Into<String>, command: Command) -> Step {
    Step { command, origin: Origin { label: label.into(), place: None } }
}

/// What the program chose when it made the device.
#[derive(Clone, Copy, Default)]
pub struct Settings {
    /// The features that bound or define what an overrun does.
    pub robust_buffers: bool,
    pub robust_buffers2: bool,
    pub robust_images: bool,
    /// wgpu clamps indices, and clears whatever memory it hands out.
    pub is_wgpu: bool,
}

/// All that commands refer to.
#[derive(Default)]
pub struct Objects {
    settings: Settings,
    progress: Progress,
    pub memories: Table<vk::DeviceMemory, Arc<Allocation>>,
    pub buffers: Table<vk::Buffer, buffer::Buffer>,
    pub texel_views: Table<vk::BufferView, buffer::TexelView>,
    pub images: Table<vk::Image, image::Image>,
    pub image_views: Table<vk::ImageView, image::View>,
    pub samplers: Table<vk::Sampler, Sampler>,
    pub set_layouts: Table<vk::DescriptorSetLayout, Arc<descriptor::SetLayout>>,
    pub descriptor_pools: Table<vk::DescriptorPool, FxHashSet<vk::DescriptorSet>>,
    sets: Table<vk::DescriptorSet, descriptor::Set>,
    pub templates: Table<vk::DescriptorUpdateTemplate, Vec<vk::DescriptorUpdateTemplateEntry>>,
    pub modules: Table<vk::ShaderModule, pipeline::Module>,
    pub pipeline_layouts: Table<vk::PipelineLayout, Vec<Arc<descriptor::SetLayout>>>,
    pub pipelines: Table<vk::Pipeline, pipeline::Pipeline>,
    /// The buffers whose addresses the program has taken.
    addressed: BTreeSet<vk::Buffer>,
}

#[derive(Default)]
pub struct Tracker {
    pub objects: Objects,
    pub command_pools: Table<vk::CommandPool, FxHashSet<vk::CommandBuffer>>,
    recordings: Table<vk::CommandBuffer, Recording>,
    submitted: BatchNumber,
}

impl Objects {
    /// Reports call objects by these names.
    pub fn set_name(&mut self, kind: vk::ObjectType, raw: u64, name: &str) -> Result {
        let name = Arc::from(name);
        match kind {
            vk::ObjectType::BUFFER => {
                self.buffers.get_mut(Handle::from_raw(raw))?.memory.name = name
            }
            vk::ObjectType::IMAGE => self.images.get_mut(Handle::from_raw(raw))?.memory.name = name,
            vk::ObjectType::SHADER_MODULE => {
                self.modules.get(Handle::from_raw(raw))?.set_name(name)
            }
            vk::ObjectType::PIPELINE => {
                self.pipelines.get_mut(Handle::from_raw(raw))?.name = Some(name);
            }
            _ => {}
        }
        Ok(())
    }
}

impl Tracker {
    pub fn new(settings: Settings) -> Self {
        Self { objects: Objects { settings, ..Objects::default() }, ..Self::default() }
    }

    /// The other half of the same device.
    pub fn new_queue(&self) -> Queue {
        Queue::new(self.objects.progress.clone())
    }

    pub fn add_command_buffer(&mut self, pool: vk::CommandPool, new: vk::CommandBuffer) -> Result {
        self.command_pools.get_mut(pool)?.insert(new);
        self.recordings.insert(new, Recording::default());
        Ok(())
    }

    pub fn free_command_buffer(&mut self, pool: vk::CommandPool, old: vk::CommandBuffer) -> Result {
        self.command_pools.get_mut(pool)?.remove(&old);
        self.retire(old, "a command buffer was freed");
        Ok(())
    }

    pub fn reset_command_buffer(&mut self, buffer: vk::CommandBuffer) {
        self.retire(buffer, "a command buffer was reset");
        self.recordings.insert(buffer, Recording::default());
    }

    fn retire(&mut self, buffer: vk::CommandBuffer, change: &str) {
        self.recordings
            .remove(buffer)
            .inspect(|old| self.objects.progress.require(old.last_use, change));
    }

    /// Returns the command buffers that went with it.
    pub fn destroy_command_pool(&mut self, pool: vk::CommandPool) -> FxHashSet<vk::CommandBuffer> {
        let buffers = self.command_pools.remove(pool).unwrap_or_default();
        buffers.iter().for_each(|buffer| self.retire(*buffer, "a command buffer was freed"));
        buffers
    }

    pub fn reset_command_pool(&mut self, pool: vk::CommandPool) -> Result {
        let buffers = self.command_pools.get(pool)?.clone();
        buffers.into_iter().for_each(|buffer| self.reset_command_buffer(buffer));
        Ok(())
    }

    pub fn recorder(&mut self, buffer: vk::CommandBuffer) -> Result<Recorder<'_>> {
        Ok(Recorder { objects: &self.objects, recording: self.recordings.get_mut(buffer)? })
    }

    pub fn execute_commands(
        &mut self,
        primary: vk::CommandBuffer,
        secondary: vk::CommandBuffer,
    ) -> Result {
        let Recording { operations, requirements, .. } = self.recordings.get(secondary)?;
        let (operations, requirements) = (operations.clone(), requirements.clone());
        let primary = self.recordings.get_mut(primary)?;
        primary.operations.extend(operations);
        primary.requirements.extend(requirements);
        Ok(())
    }

    /// Gives a batch its number, and what these command buffers do when they are submitted now.
    pub fn submit(&mut self, batch: &mut Batch, buffers: &[vk::CommandBuffer]) -> Result {
        self.submitted += 1;
        batch.number = self.submitted;
        buffers
            .iter()
            .try_for_each(|it| self.submit_one(*it).map(|all| batch.operations.extend(all)))
    }

    fn submit_one(&mut self, buffer: vk::CommandBuffer) -> Result<Vec<Operation>> {
        let (recording, objects) = (self.recordings.get_mut(buffer)?, &mut self.objects);
        recording.last_use = self.submitted;
        for requirement in &recording.requirements {
            match requirement {
                Requirement::Layout(used) => objects.follow_layout(used),
                Requirement::Unchanged { set, version, by } => match objects.sets.get_mut(*set) {
                    Ok(set) if set.version == *version => set.last_use = self.submitted,
                    _ => report_misuse(format!(
                        "a descriptor set of {by} was changed or freed between recording and \
                         submission"
                    )),
                },
            }
        }
        let mut operations = recording.operations.clone();
        for operation in &mut operations {
            if let Operation::Step(Step { command: Command::Dispatch(dispatch), .. }) = operation
                && dispatch.shader.uses_device_addresses()
            {
                dispatch.addressable = objects.addressable().into_iter().map(Into::into).collect();
            }
        }
        Ok(operations)
    }
}
