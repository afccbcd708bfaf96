//! Vulkan's objects and commands, as warpscope's steps.
//!
//! A [`Tracker`] holds one device's resources and command buffers, and turns a submission into
//! operations. A [`Queue`] holds what they synchronise with, and turns them into steps. The two are
//! apart so that threads can record while a dispatch runs.

pub mod buffer;
pub mod descriptor;
mod formats;
pub mod graphics;
pub mod image;
mod memory;
pub mod pipeline;
mod progress;
pub mod queue;
pub mod record;
pub mod sampler;
mod static_uses;
mod table;

use std::collections::BTreeMap;
use std::sync::Arc;

use ash::vk::{self, Handle};
use rustc_hash::FxHashSet;
use warpscope_commands::{Command, Origin, Step};
use warpscope_exec::{Callers, report_gap};
use warpscope_memory::{Allocation, Format, Sampler};

pub use self::progress::BatchNumber;
use self::progress::Progress;
use self::queue::Batch;
pub use self::queue::Queue;
use self::record::{Operation, Recorded, Recorder, Recording};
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
    Format::from_vulkan(format.as_raw() as u32)
        .map_or_else(|| unsupported(format!("the format {format:?}")), Ok)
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
    /// Another driver runs the commands, and the tracker's memory only mirrors that one's.
    pub is_watching: bool,
    /// It has queues of several families.
    pub has_families: bool,
}

/// All that commands refer to.
#[derive(Default)]
pub struct Objects {
    settings: Settings,
    progress: Progress,
    residents: memory::Residents,
    /// Steps for the next submission, about what the host has done since the last.
    news: Vec<Step>,
    pub memories: Table<vk::DeviceMemory, Arc<Allocation>>,
    pub buffers: Table<vk::Buffer, buffer::Buffer>,
    pub texel_views: Table<vk::BufferView, buffer::TexelView>,
    pub images: Table<vk::Image, image::Image>,
    pub image_views: Table<vk::ImageView, image::View>,
    pub samplers: Table<vk::Sampler, Sampler>,
    pub set_layouts: Table<vk::DescriptorSetLayout, Arc<descriptor::SetLayout>>,
    pub descriptor_pools: Table<vk::DescriptorPool, FxHashSet<vk::DescriptorSet>>,
    sets: Table<vk::DescriptorSet, descriptor::Set>,
    pub templates: Table<vk::DescriptorUpdateTemplate, descriptor::Template>,
    pub modules: Table<vk::ShaderModule, pipeline::Module>,
    pub pipeline_layouts: Table<vk::PipelineLayout, Vec<Arc<descriptor::SetLayout>>>,
    pub pipelines: Table<vk::Pipeline, pipeline::Pipeline>,
    pub graphics_pipelines: Table<vk::Pipeline, graphics::GraphicsPipeline>,
    pub render_passes: Table<vk::RenderPass, Arc<graphics::RenderPass>>,
    pub framebuffers: Table<vk::Framebuffer, Vec<vk::ImageView>>,
    /// The addresses that the program has taken.
    addressed: BTreeMap<vk::Buffer, u64>,
}

#[derive(Default)]
pub struct Tracker {
    pub objects: Objects,
    pub command_pools: Table<vk::CommandPool, FxHashSet<vk::CommandBuffer>>,
    recordings: Table<vk::CommandBuffer, Recording>,
    submitted: BatchNumber,
    callers: Callers,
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
                // A pipeline of another kind has no use for one.
                _ = self.pipelines.get_mut(Handle::from_raw(raw)).map(|it| it.name = Some(name));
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
        Queue::new(self.objects.progress.clone(), self.objects.settings.is_watching)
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

    /// Returns its command buffers.
    pub fn reset_command_pool(
        &mut self,
        pool: vk::CommandPool,
    ) -> Result<FxHashSet<vk::CommandBuffer>> {
        let buffers = self.command_pools.get(pool)?.clone();
        buffers.iter().for_each(|buffer| self.reset_command_buffer(*buffer));
        Ok(buffers)
    }

    /// `return_address` is that of the call, or 0.
    pub fn recorder(
        &mut self,
        buffer: vk::CommandBuffer,
        call: &'static str,
        return_address: usize,
    ) -> Result<Recorder<'_>> {
        let Self { objects, recordings, callers, .. } = self;
        Ok(Recorder {
            objects,
            recording: recordings.get_mut(buffer)?,
            callers,
            call,
            return_address,
        })
    }

    pub fn execute_commands(
        &mut self,
        primary: vk::CommandBuffer,
        secondary: vk::CommandBuffer,
    ) -> Result {
        let secondary = self.recordings.get(secondary)?;
        let (commands, has_graphics) = (secondary.commands.clone(), secondary.has_graphics);
        let primary = self.recordings.get_mut(primary)?;
        primary.commands.extend(commands);
        primary.has_graphics |= has_graphics;
        Ok(())
    }

    /// Names the call that the program is making.
    pub fn origin(&mut self, call: &str) -> Origin {
        Origin { label: call.to_owned(), place: self.callers.current().place }
    }

    /// The host has done something that the next submission's steps follow.
    pub fn add_news(&mut self, step: Step) {
        self.objects.news.push(step);
    }

    /// Gives a batch its number, and what these command buffers do when they are submitted now.
    pub fn submit(&mut self, batch: &mut Batch, buffers: &[vk::CommandBuffer]) -> Submitted {
        self.submitted += 1;
        batch.number = self.submitted;
        let (objects, mut submitted) = (&mut self.objects, Submitted::default());
        let mut blind = None;
        batch.news = std::mem::take(&mut objects.news);
        for buffer in buffers {
            let recording = match self.recordings.get_mut(*buffer) {
                Ok(recording) => recording,
                Err(error) => {
                    submitted.errors.push(error);
                    continue;
                }
            };
            recording.last_use = batch.number;
            submitted.has_graphics |= recording.has_graphics;
            for command in &recording.commands {
                let steps = match command {
                    Recorded::Operation(operation) => {
                        batch.operations.push_back(operation.clone());
                        continue;
                    }
                    Recorded::Draws(draws) => draws.submit(objects, &mut blind),
                    Recorded::Dispatch(dispatch) => {
                        let steps = dispatch.submit(objects, batch.number);
                        submitted
                            .dispatches
                            .push(matches!(steps, Ok(Some(_))).then(|| dispatch.clone()));
                        steps.map(|steps| steps.map_or([None, None], |(a, b)| [a, Some(b)]))
                    }
                };
                match steps {
                    Ok(steps) => {
                        batch.operations.extend(steps.into_iter().flatten().map(Operation::Step))
                    }
                    Err(error) => submitted.errors.push(error),
                }
            }
        }
        submitted.errors.extend(blind.map(|Origin { label, place }| {
            let place = place.map(|(file, line)| format!(" at {file}:{line}")).unwrap_or_default();
            Error::Unsupported(format!("device addresses in a graphics shader ({label}{place})"))
        }));
        submitted
    }
}

/// What there is to know of a batch beside its operations.
#[derive(Default)]
pub struct Submitted {
    /// Each dispatch that was recorded, if it has a step.
    pub dispatches: Vec<Option<Arc<record::compute::PendingDispatch>>>,
    /// It reads memory that its steps do not name.
    pub has_graphics: bool,
    /// Why commands were left out.
    pub errors: Vec<Error>,
}
