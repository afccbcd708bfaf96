//! From a dispatch's shader to a pipeline.
#![allow(unsafe_code)]

use ash::vk;
use serde::{Deserialize, Serialize};
use warpscope_commands::{Dispatch, Groups};
use warpscope_device::Limit;
use warpscope_memory::Dimension;
use warpscope_shader::{ResourceKind, spirv};

use crate::Gpu;
use crate::error::{Error, Result};
use crate::portable::{self, Uniforms};
use crate::session::Session;

#[derive(Clone, Copy)]
pub(crate) struct Pipeline {
    pub handle: vk::Pipeline,
    pub layout: vk::PipelineLayout,
    pub set_layout: vk::DescriptorSetLayout,
    pub registers: Option<u32>,
}

/// All that a driver needs to compile a dispatch's shader. It can be sent to another process.
#[derive(Serialize, Deserialize)]
pub(crate) struct PipelineSource {
    words: Vec<u32>,
    entry: String,
    /// Of the one set. A resource's binding is its index in the reflection.
    bindings: Vec<Binding>,
    pushed_bytes: u32,
    subgroup_size: Option<u32>,
    is_robust: bool,
    has_base_group: bool,
}

#[derive(Serialize, Deserialize)]
struct Binding {
    index: u32,
    /// A `VkDescriptorType`.
    kind: i32,
    count: u32,
}

/// `None` for what travels as push constants.
pub(crate) fn descriptor_type(kind: &ResourceKind) -> Option<vk::DescriptorType> {
    use ResourceKind::*;
    use vk::DescriptorType as Type;
    Some(match kind {
        StorageBuffer(_) | AtomicCounters { .. } => Type::STORAGE_BUFFER,
        UniformBuffer(_) => Type::UNIFORM_BUFFER,
        PushConstants(_) | LooseUniform { .. } => return None,
        StorageImage(image) if image.dimension == Dimension::Buffer => Type::STORAGE_TEXEL_BUFFER,
        Texture(image) | CombinedSampler(image) if image.dimension == Dimension::Buffer => {
            Type::UNIFORM_TEXEL_BUFFER
        }
        StorageImage(_) => Type::STORAGE_IMAGE,
        Texture(_) => Type::SAMPLED_IMAGE,
        CombinedSampler(_) => Type::COMBINED_IMAGE_SAMPLER,
        Sampler => Type::SAMPLER,
    })
}

/// A driver may crash on a dispatch that is past its limits.
pub(crate) fn check_limits(gpu: &Gpu, dispatch: &Dispatch) -> Result<()> {
    let reflection = &dispatch.shader.reflection;
    let size = reflection.workgroup_size.map(u64::from);
    let counts = if let Groups::Direct(counts) = dispatch.groups { counts } else { [0; 3] };
    let ends = [0, 1, 2].map(|axis| u64::from(counts[axis]) + u64::from(dispatch.base_group[axis]));
    let invocations = size.iter().fold(1u64, |all, axis| all.saturating_mul(*axis));
    let asked: [&[u64]; 4] = [&size, &[invocations], &ends, &[reflection.shared_bytes]];
    for (limit, asked) in Limit::ALL.into_iter().zip(asked) {
        let mut pairs = asked.iter().zip(gpu.info.limits.get(limit));
        if let Some((asked, most)) = pairs.find(|(asked, most)| **asked > u64::from(**most)) {
            let (limit, device) = (limit.vulkan_name(), &gpu.info.name);
            return Err(Error::Invalid(format!(
                "{asked} is past {limit}, which is {most} on {device}"
            )));
        }
    }
    Ok(())
}

fn check_features(gpu: &Gpu, words: &[u32]) -> Result<()> {
    let module = spirv::Module::parse(words)?;
    if let Some(missing) = module.capabilities.iter().find(|c| gpu.features.missing.contains(c)) {
        return Err(gpu.lacks(format!("the capability {missing:?}")));
    }
    let extensions = module.instructions.iter().filter(|i| i.op == ::spirv::Op::Extension);
    if let Some(name) = extensions.map(|i| i.string(0).0).find(|name| !gpu.features.allow(name)) {
        return Err(gpu.lacks(name));
    }
    let zeroes = |v: &spirv::Variable| {
        v.class == ::spirv::StorageClass::Workgroup && v.initializer.is_some()
    };
    if gpu.version < vk::API_VERSION_1_3
        && (words[1] >= 0x1_0600 || module.variables.iter().any(zeroes))
    {
        return Err(gpu.lacks("Vulkan 1.3, which this shader needs"));
    }
    Ok(())
}

impl PipelineSource {
    pub fn new(dispatch: &Dispatch, uniforms: &Uniforms) -> Result<Self> {
        let shader = &dispatch.shader;
        let resources = (0..).zip(&shader.reflection.resources).zip(&dispatch.bindings);
        let bindings = resources.filter(|((_, resource), _)| resource.used).filter_map(
            |((index, resource), bound)| {
                let count = resource.count.unwrap_or(bound.len() as u32);
                Some(Binding { index, kind: descriptor_type(&resource.kind)?.as_raw(), count })
            },
        );
        Ok(Self {
            words: portable::translate(shader, uniforms)?,
            entry: shader.entry.clone(),
            bindings: bindings.collect(),
            pushed_bytes: uniforms.pushed.len() as u32,
            subgroup_size: dispatch.subgroup_size,
            // WGSL promises that an overrun does no harm, and was compiled without its own guards.
            is_robust: dispatch.robust || shader.dialect.needs_robust_access(),
            has_base_group: dispatch.base_group != [0; 3],
        })
    }
}

impl Pipeline {
    pub fn new(session: &mut Session, dispatch: &Dispatch, uniforms: &Uniforms) -> Result<Self> {
        Self::compile(session, &PipelineSource::new(dispatch, uniforms)?)
    }

    pub fn compile(session: &mut Session, source: &PipelineSource) -> Result<Self> {
        let (gpu, words) = (session.gpu, &source.words);
        check_features(gpu, words)?;
        let (set_layout, layout) = layouts(session, source)?;
        let entry = std::ffi::CString::new(source.entry.as_str()).unwrap_or_default();
        // SAFETY: the words are a whole module.
        let module = unsafe {
            gpu.device
                .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(words), None)
        }?;
        let module = session.own(module, ash::Device::destroy_shader_module);
        let mut stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(module)
            .name(&entry);
        let mut required = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
        match source.subgroup_size {
            Some(size)
                if gpu.features.subgroup_size_control && gpu.subgroup_sizes.contains(&size) =>
            {
                required.required_subgroup_size = size;
                stage = stage.push_next(&mut required);
            }
            Some(size) if size != gpu.info.subgroup_size => {
                return Err(gpu.lacks(format!("subgroups of {size}")));
            }
            _ => {}
        }
        let mut info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout);
        if gpu.features.statistics {
            info.flags |= vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR;
        }
        if source.has_base_group {
            info.flags |= vk::PipelineCreateFlags::DISPATCH_BASE;
        }
        let guarded = vk::PipelineRobustnessBufferBehaviorEXT::ROBUST_BUFFER_ACCESS;
        let mut robust = vk::PipelineRobustnessCreateInfoEXT::default()
            .storage_buffers(guarded)
            .uniform_buffers(guarded);
        if gpu.features.robustness && source.is_robust {
            info = info.push_next(&mut robust);
        }
        // SAFETY: the layout declares every resource that the entry point uses.
        let created = unsafe {
            gpu.device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None)
        };
        let handle =
            session.own(created.map_err(|(_, why)| why)?[0], ash::Device::destroy_pipeline);
        let registers = gpu.statistics_of(handle).registers();
        Ok(Self { handle, layout, set_layout, registers })
    }
}

fn layouts(
    session: &mut Session,
    source: &PipelineSource,
) -> Result<(vk::DescriptorSetLayout, vk::PipelineLayout)> {
    let (gpu, compute, pushed) = (session.gpu, vk::ShaderStageFlags::COMPUTE, source.pushed_bytes);
    let describe = |&Binding { index, kind, count }: &Binding| {
        let binding = vk::DescriptorSetLayoutBinding::default().binding(index).stage_flags(compute);
        binding.descriptor_type(vk::DescriptorType::from_raw(kind)).descriptor_count(count)
    };
    let bindings: Vec<_> = source.bindings.iter().map(describe).collect();
    if pushed > gpu.limits.max_push_constants_size {
        return Err(gpu.lacks(format!("{pushed} bytes of push constants")));
    }
    let range = [vk::PushConstantRange::default().stage_flags(compute).size(pushed)];
    // SAFETY: see the crate's safety argument.
    unsafe {
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        let set = [session.own(
            gpu.device.create_descriptor_set_layout(&info, None)?,
            ash::Device::destroy_descriptor_set_layout,
        )];
        let info = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&set)
            .push_constant_ranges(&range[..usize::from(pushed > 0)]);
        Ok((
            set[0],
            session.own(
                gpu.device.create_pipeline_layout(&info, None)?,
                ash::Device::destroy_pipeline_layout,
            ),
        ))
    }
}
