//! A workload's steps, with the Vulkan objects that each needs.
#![allow(unsafe_code)]

use std::sync::Arc;

use ash::vk;
use rustc_hash::FxHashMap;
use warpscope_commands::{Command, Dispatch, Groups, Step, Workload};
use warpscope_memory::{Addressable, BufferRange, Descriptor};
use warpscope_shader::{ResourceKind, Scalar, Shader, spirv};

use crate::descriptors::{BoundMemory, Resources};
use crate::error::{Error, Result};
use crate::pipeline::{Pipeline, check_limits};
use crate::portable::Uniforms;
use crate::session::{Session, Staging};

pub(crate) enum Action<'a> {
    Dispatch(Launch<'a>),
    Copy(&'a BufferRange, &'a BufferRange),
    /// Repeats a word.
    Fill(&'a BufferRange, u32),
    Write(Staging, &'a BufferRange),
    Read(&'a BufferRange, Staging),
    Barrier,
}

pub(crate) struct Launch<'a> {
    pub label: &'a str,
    pub dispatch: &'a Dispatch,
    pub pipeline: Pipeline,
    pub set: vk::DescriptorSet,
    pub pushed: Vec<u8>,
    pub uses: Vec<BoundMemory>,
}

/// The shader, what is compiled into it, the lengths of its descriptor arrays, and its flags.
type PipelineKey = (*const Shader, Vec<Vec<u8>>, Vec<usize>, Option<u32>, [bool; 2]);

pub(crate) struct Plan<'a> {
    pub session: Session<'a>,
    pub resources: Resources,
    pub actions: Vec<Action<'a>>,
    pipelines: FxHashMap<PipelineKey, Pipeline>,
}

impl<'a> Plan<'a> {
    pub fn new(session: Session<'a>, workload: &'a Workload) -> Result<Self> {
        let (resources, actions, pipelines) = Default::default();
        let mut plan = Self { session, resources, actions, pipelines };
        for step in &workload.steps {
            plan.add(step).map_err(|error| error.within(&step.origin.label))?;
            if workload.api.orders_commands() {
                plan.actions.push(Action::Barrier);
            }
        }
        Ok(plan)
    }

    pub fn launches(&self) -> impl Iterator<Item = &Launch<'a>> {
        self.actions.iter().filter_map(|action| {
            if let Action::Dispatch(launch) = action { Some(launch) } else { None }
        })
    }

    fn mirror(&mut self, range: &BufferRange, written: bool) -> Result<vk::Buffer> {
        Ok(self.resources.mirror(&mut self.session, range, written)?.buffer)
    }

    fn add(&mut self, step: &'a Step) -> Result<()> {
        let action = match &step.command {
            Command::Dispatch(dispatch) => {
                Action::Dispatch(self.launch(&step.origin.label, dispatch)?)
            }
            Command::Copy { regions, .. } => {
                for (from, to) in regions {
                    self.mirror(from, false)?;
                    self.mirror(to, true)?;
                    self.actions.push(Action::Copy(from, to));
                }
                return Ok(());
            }
            Command::Fill { range, pattern, .. } => match pattern[..].try_into() {
                Ok(word) if (range.offset | range.len) % 4 == 0 => {
                    self.mirror(range, true)?;
                    Action::Fill(range, u32::from_ne_bytes(word))
                }
                _ => self.write(range, pattern)?,
            },
            Command::HostWrite { range, bytes, .. } => self.write(range, bytes)?,
            Command::HostRead { range, .. } => {
                self.mirror(range, false)?;
                Action::Read(range, self.session.staging(range.len as usize)?)
            }
            Command::Barrier(_) | Command::Finish | Command::WaitFence(_) => Action::Barrier,
            Command::Queue(_)
            | Command::Resource(_)
            | Command::Layouts(_)
            | Command::Draw(_)
            | Command::Flush
            | Command::Signal(_)
            | Command::SignalFence(_) => {
                return Ok(());
            }
        };
        self.actions.push(action);
        Ok(())
    }

    fn write(&mut self, range: &'a BufferRange, pattern: &[u8]) -> Result<Action<'a>> {
        self.mirror(range, true)?;
        let staging = self.session.staging(range.len as usize)?;
        self.session
            .bytes(staging)
            .iter_mut()
            .zip(pattern.iter().cycle())
            .for_each(|(to, from)| *to = *from);
        Ok(Action::Write(staging, range))
    }

    fn launch(&mut self, label: &'a str, dispatch: &'a Dispatch) -> Result<Launch<'a>> {
        check_limits(self.session.gpu, dispatch)?;
        let mut uniforms = Uniforms::of(dispatch);
        let lengths = dispatch.bindings.iter().map(Vec::len).collect();
        let flags = [dispatch.robust, dispatch.base_group == [0; 3]];
        let key = (
            Arc::as_ptr(&dispatch.shader),
            uniforms.constants(),
            lengths,
            dispatch.subgroup_size,
            flags,
        );
        let pipeline = match self.pipelines.get(&key) {
            Some(known) => *known,
            None => Pipeline::new(&mut self.session, dispatch, &uniforms)?,
        };
        self.pipelines.insert(key, pipeline);
        let (set, mut uses) =
            self.resources.bind(&mut self.session, dispatch, pipeline.set_layout)?;
        if let Groups::Indirect(counts) = &dispatch.groups {
            if counts.len < 12 || counts.offset % 4 != 0 {
                return Err(Error::Invalid(
                    "an indirect dispatch needs three aligned words".into(),
                ));
            }
            self.mirror(counts, false)?;
            uses.push(BoundMemory::Buffer(counts.clone(), false));
        }
        if follows_addresses(&dispatch.shader)? {
            self.relocate(dispatch, &mut uniforms.pushed)?;
            uses.extend(dispatch.addressed().map(|range| BoundMemory::Buffer(range.clone(), true)));
        }
        self.refuse_written_uniforms(dispatch)?;
        Ok(Launch { label, dispatch, pipeline, set, pushed: uniforms.pushed, uses })
    }

    /// Push constants and loose uniforms are read when the commands are recorded.
    fn refuse_written_uniforms(&self, dispatch: &Dispatch) -> Result<()> {
        for (resource, bound) in dispatch.shader.reflection.resources.iter().zip(&dispatch.bindings)
        {
            if let (
                ResourceKind::PushConstants(_) | ResourceKind::LooseUniform { .. },
                [Descriptor::Buffer(range)],
            ) = (&resource.kind, &bound[..])
                && self
                    .resources
                    .mirrors
                    .get(&range.allocation.id())
                    .is_some_and(|mirror| mirror.is_written)
            {
                let name = &resource.name;
                return Err(Error::Unsupported(format!(
                    "on a GPU, `{name}` cannot come from an earlier step"
                )));
            }
        }
        Ok(())
    }

    /// Trades the engine's addresses in push constants for the device's.
    fn relocate(&mut self, dispatch: &Dispatch, pushed: &mut [u8]) -> Result<()> {
        let mut offsets = Vec::new();
        for resource in &dispatch.shader.reflection.resources {
            if let ResourceKind::PushConstants(layout) = &resource.kind {
                layout.for_each_scalar(pushed.len() as u64, &mut |offset, scalar| {
                    offsets.extend((scalar == Scalar::U64).then_some(offset as usize));
                });
            }
        }
        let mut relocated = false;
        for offset in offsets {
            let Some(bytes) = pushed[offset..].first_chunk_mut() else { continue };
            let address = u64::from_ne_bytes(*bytes);
            let Some(target) = Addressable::find(&dispatch.addressable, address) else { continue };
            let info =
                vk::BufferDeviceAddressInfo::default().buffer(self.mirror(&target.range, true)?);
            // SAFETY: the pipeline has the capability, so buffers were made with addresses.
            let start = unsafe { self.session.gpu.device.get_buffer_device_address(&info) };
            *bytes =
                (start + u64::from(target.range.offset) + (address - target.address)).to_ne_bytes();
            relocated = true;
        }
        if relocated { Ok(()) } else { Err(addresses_elsewhere()) }
    }
}

fn addresses_elsewhere() -> Error {
    Error::Unsupported("on a GPU, device addresses must be given in push constants".into())
}

/// Whether a shader uses device addresses. It is an error if it loads any from a buffer.
fn follows_addresses(shader: &Shader) -> Result<bool> {
    use ::spirv::{Capability, Op, StorageClass as Class};
    let declares = |i: &spirv::Instruction| {
        i.op == Op::Capability && i.operands == [Capability::PhysicalStorageBufferAddresses as u32]
    };
    if !spirv::decode(&shader.words)?.iter().any(declares) {
        return Ok(false);
    }
    let module = spirv::Module::parse(&shader.words)?;
    let in_buffer = |class| {
        matches!(class, Class::Uniform | Class::StorageBuffer | Class::PhysicalStorageBuffer)
    };
    for pointer in
        module.instructions.iter().filter(|instruction| instruction.op == Op::TypePointer)
    {
        if let spirv::Type::Pointer { class, pointee } = *module.ty(pointer.operand(0)?)?
            && in_buffer(class)
            && matches!(module.ty(pointee)?, spirv::Type::Pointer { .. })
        {
            return Err(addresses_elsewhere());
        }
    }
    Ok(true)
}
