//! What a context offers.

use std::sync::OnceLock;

use warpscope_device::Limits;
use warpscope_shader::Shader;

use super::{indexed, integer, is_es, string, subgroups};
use crate::Result;

const SUBGROUP_SIZE_KHR: u32 = 0x9532;
const SUBGROUP_SUPPORTED_FEATURES_KHR: u32 = 0x9534;
const WARP_SIZE_NV: u32 = 0x9339;

/// In the order of their bits. Each is an extension of GLSL.
const SUBGROUP_FEATURES: [&str; 8] =
    ["basic", "vote", "arithmetic", "ballot", "shuffle", "shuffle_relative", "clustered", "quad"];

pub struct Capabilities {
    pub is_es: bool,
    version: (u32, u32),
    extensions: Vec<String>,
    /// Such as `llvmpipe`.
    pub renderer: String,
    pub limits: Limits,
    pub is_robust: bool,
    pub has_debug_output: bool,
    pub has_fixed_function: bool,
    pub has_query_buffers: bool,
    /// Those that a program pipeline can have.
    pub graphics_stages: Vec<u32>,
    subgroup_size: OnceLock<u32>,
}

impl Capabilities {
    /// `None` if the current context has no compute shaders. It raises no error in any context.
    pub fn current() -> Option<Self> {
        // As in `4.6 (Core Profile)` and `OpenGL ES 3.2`.
        let mut digits =
            string(call!(GetString(gl::VERSION))).chars().filter_map(|c| c.to_digit(10));
        let (is_es, version) = (is_es(), (digits.next()?, digits.next()?));
        let count = if version >= (3, 0) { integer(gl::NUM_EXTENSIONS) } else { 0 };
        let extension = |index| string(call!(GetStringi(gl::EXTENSIONS, index))).to_owned();
        let extensions: Vec<_> = (0..count).map(extension).collect();
        let has = |name: &str| extensions.iter().any(|extension| extension == name);
        let since = |desktop, es| version >= if is_es { es } else { desktop };
        let never = (u32::MAX, 0);
        if !since((4, 3), (3, 1)) && !has("GL_ARB_compute_shader") {
            return None;
        }
        let has_stage =
            |name| ["EXT", "OES"].iter().any(|by| has(&format!("GL_{by}_{name}_shader")));
        let mut graphics_stages = vec![gl::VERTEX_SHADER, gl::FRAGMENT_SHADER];
        if since((3, 2), (3, 2)) || has_stage("geometry") {
            graphics_stages.push(gl::GEOMETRY_SHADER);
        }
        if since((4, 0), (3, 2)) || has_stage("tessellation") {
            graphics_stages.extend([gl::TESS_CONTROL_SHADER, gl::TESS_EVALUATION_SHADER]);
        }
        let renderer = string(call!(GetString(gl::RENDERER))).split(" (").next();
        Some(Self {
            is_es,
            version,
            renderer: renderer.unwrap_or_default().to_owned(),
            limits: limits(),
            is_robust: since((3, 0), (3, 2))
                && integer(gl::CONTEXT_FLAGS) & gl::CONTEXT_FLAG_ROBUST_ACCESS_BIT != 0,
            has_debug_output: since((4, 3), (3, 2)) || has("GL_KHR_debug"),
            has_fixed_function: !is_es
                && match version {
                    (3, 0) => true,
                    (3, 1) => has("GL_ARB_compatibility"),
                    _ => integer(gl::CONTEXT_PROFILE_MASK) & gl::CONTEXT_CORE_PROFILE_BIT == 0,
                },
            has_query_buffers: since((4, 4), never) || has("GL_ARB_query_buffer_object"),
            graphics_stages,
            subgroup_size: OnceLock::new(),
            extensions,
        })
    }

    pub fn has(&self, extension: &str) -> bool {
        self.extensions.iter().any(|name| name == extension)
    }

    /// The extensions whose macros the driver's compiler defines.
    pub fn extension_macros(&self) -> Vec<String> {
        let mut macros = self.extensions.clone();
        if self.has("GL_KHR_shader_subgroup") {
            let bits = integer(SUBGROUP_SUPPORTED_FEATURES_KHR);
            let features = (0..).zip(SUBGROUP_FEATURES).filter(|(bit, _)| bits >> bit & 1 != 0);
            macros.extend(features.map(|(_, name)| format!("GL_KHR_shader_subgroup_{name}")));
        }
        macros
    }

    /// `None` if the context has no subgroups, or keeps their size secret from this shader.
    pub fn subgroup_size(&self, shader: &Shader) -> Result<Option<u32>> {
        let size = match self.subgroup_size.get() {
            Some(&size) => size,
            None if self.has("GL_KHR_shader_subgroup") => integer(SUBGROUP_SIZE_KHR),
            None if self.has("GL_NV_shader_thread_group") => integer(WARP_SIZE_NV),
            None if self.has("GL_ARB_shader_ballot") && subgroups::are_used_by(shader) => {
                subgroups::measure(self.version)?
            }
            None => return Ok(None),
        };
        match *self.subgroup_size.get_or_init(|| size) {
            size @ 4..=128 if size.is_power_of_two() => Ok(Some(size)),
            _ if !subgroups::are_used_by(shader) => Ok(None),
            size => Err(format!("warpscope cannot run the driver's subgroups of {size}")),
        }
    }
}

fn limits() -> Limits {
    let by_axis = |what| [0, 1, 2].map(|axis| indexed(what, axis));
    Limits {
        workgroup_size: by_axis(gl::MAX_COMPUTE_WORK_GROUP_SIZE),
        workgroup_invocations: integer(gl::MAX_COMPUTE_WORK_GROUP_INVOCATIONS),
        workgroup_count: by_axis(gl::MAX_COMPUTE_WORK_GROUP_COUNT),
        shared_bytes: integer(gl::MAX_COMPUTE_SHARED_MEMORY_SIZE),
    }
}
