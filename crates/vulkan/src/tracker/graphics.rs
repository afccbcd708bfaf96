//! Graphics pipelines and render passes, as far as they say what memory a draw uses.

use std::sync::OnceLock;

use ash::vk;
use warpscope_commands::{Dependency, Stages};

use super::pipeline::Module;
use super::static_uses::StaticUses;

#[derive(Default)]
pub struct GraphicsPipeline {
    /// Each with its entry point.
    pub shaders: Vec<(vk::ShaderStageFlags, Module, String)>,
    /// The bindings that its attributes read. `None` if commands set them.
    pub vertex_bindings: Option<Vec<vk::VertexInputBindingDescription>>,
    uses: OnceLock<Uses>,
}

#[derive(Default)]
pub(super) struct Uses {
    pub bindings: Vec<BindingUse>,
    /// Its shaders may also reach memory that no descriptor names.
    pub has_others: bool,
}

pub(super) struct BindingUse {
    pub set: u32,
    pub binding: u32,
    /// Of an array, if the code names it by a constant.
    pub element: Option<u32>,
    pub stage: Stages,
    pub writes: bool,
}

#[derive(Default)]
pub struct RenderPass {
    pub attachments: Vec<AttachmentInfo>,
    /// The attachments of each, by their positions.
    pub subpasses: Vec<Vec<(u32, Role, vk::ImageLayout)>>,
    /// With their source and destination subpasses.
    pub dependencies: Vec<([u32; 2], Dependency)>,
}

#[derive(Clone, Copy)]
pub struct AttachmentInfo {
    pub is_loaded: bool,
    /// Those whose store operation is `DONT_CARE`.
    pub unstored: vk::ImageAspectFlags,
    pub initial_layout: vk::ImageLayout,
    pub final_layout: vk::ImageLayout,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Also the target of any resolve.
    Colour,
    DepthStencil,
    Input,
}

impl GraphicsPipeline {
    /// Takes over what a pipeline library holds.
    pub fn link(&mut self, library: &Self) {
        self.shaders.extend_from_slice(&library.shaders);
        self.vertex_bindings = self.vertex_bindings.take().or(library.vertex_bindings.clone());
    }

    pub(super) fn uses(&self) -> &Uses {
        self.uses.get_or_init(|| {
            let mut all = Uses::default();
            for (stage, module, entry) in &self.shaders {
                let (found, stage) =
                    (StaticUses::of(&module.words(), entry), pipeline_stage(*stage));
                all.has_others |= found.as_ref().is_none_or(|it| it.uses_addresses);
                for ((set, binding, element), sides) in found.unwrap_or_default().bindings {
                    let made = [false, true].into_iter().filter(|it| sides[usize::from(*it)]);
                    all.bindings.extend(made.map(|writes| BindingUse {
                        set,
                        binding,
                        element,
                        stage,
                        writes,
                    }));
                }
            }
            all
        })
    }
}

fn pipeline_stage(stage: vk::ShaderStageFlags) -> Stages {
    use vk::ShaderStageFlags as Shader;
    match stage {
        Shader::VERTEX => Stages::VERTEX_SHADER,
        Shader::TESSELLATION_CONTROL => Stages::TESSELLATION_CONTROL_SHADER,
        Shader::TESSELLATION_EVALUATION => Stages::TESSELLATION_EVALUATION_SHADER,
        Shader::GEOMETRY => Stages::GEOMETRY_SHADER,
        Shader::TASK_EXT => Stages::TASK_SHADER,
        Shader::MESH_EXT => Stages::MESH_SHADER,
        _ => Stages::FRAGMENT_SHADER,
    }
}
