//! A safe wrapper of glslang's C interface.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use glslang_sys as sys;

/// What glslang is asked to compile for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct GlslangTarget {
    pub opengl: bool,
    /// The minor version of SPIR-V 1.
    pub minor: u8,
}

const STAGE: sys::glslang_stage_t = sys::glslang_stage_t::Compute;

/// Compiles and links shader objects that need no more preprocessing. The error is glslang's log.
pub(super) fn compile(sources: &[String], target: GlslangTarget) -> Result<Vec<u32>, String> {
    let _glslang = lock();
    sources.iter().for_each(|source| build_tables(source, target));
    #[cfg(target_os = "linux")]
    return super::crash::contain(sources, |sources| compile_locked(sources, target));
    #[cfg(not(target_os = "linux"))]
    compile_locked(sources, target)
}

/// Has glslang build its tables of built-in names for a source's `#version`. That takes longer
/// than most compilations, so it is done once, here, and each child process inherits them.
fn build_tables(source: &str, target: GlslangTarget) {
    static BUILT: Mutex<Vec<(String, GlslangTarget)>> = Mutex::new(Vec::new());
    let key = (source.lines().next().unwrap_or_default().to_owned(), target);
    let mut built = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
    if !built.contains(&key) {
        // It fails to link, for want of `main`.
        let _ = compile_locked(&[format!("{}\n", key.0)], target);
        built.push(key);
    }
}

fn compile_locked(sources: &[String], target: GlslangTarget) -> Result<Vec<u32>, String> {
    let resources = resources();
    let sources: Vec<CString> = sources.iter().map(|source| c_string(source)).collect();
    let inputs: Vec<_> = sources.iter().map(|source| input(source, target, &resources)).collect();
    let shaders: Vec<ShaderHandle> = inputs.iter().map(ShaderHandle::new).collect();
    shaders.iter().try_for_each(ShaderHandle::parse)?;
    // Declared last so that it is dropped first: it refers to the shaders.
    let program = ProgramHandle::link(&shaders, messages(target))?;
    program.generate()
}

/// Whether glslang's own preprocessor gets through a source without an error.
pub(super) fn preprocesses(source: &str, target: GlslangTarget) -> bool {
    let _glslang = lock();
    let (source, resources) = (c_string(source), resources());
    let input = input(&source, target, &resources);
    let shader = ShaderHandle::new(&input);
    // SAFETY: the shader is live, and so is all that its input points to.
    unsafe { sys::glslang_shader_preprocess(shader.raw, shader.input) != 0 }
}

/// glslang guards the tables that it shares between threads only in part.
fn lock() -> MutexGuard<'static, ()> {
    static INITIALISE: Once = Once::new();
    static GLSLANG: Mutex<()> = Mutex::new(());
    INITIALISE.call_once(|| {
        // SAFETY: it has no preconditions.
        unsafe { sys::glslang_initialize_process() };
    });
    GLSLANG.lock().unwrap_or_else(PoisonError::into_inner)
}

fn c_string(source: &str) -> CString {
    CString::new(source.replace('\0', " ")).unwrap_or_default()
}

/// # Safety
/// `text` must point to a string that ends in a zero.
unsafe fn owned(text: *const c_char) -> String {
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

fn messages(target: GlslangTarget) -> sys::glslang_messages_t {
    use sys::glslang_messages_t as Messages;
    // OpenGL drivers forgive much, such as a missing `#extension`.
    let rules = if target.opengl { Messages::RELAXED_ERRORS } else { Messages::VULKAN_RULES };
    Messages::SPV_RULES | rules
}

fn input(
    source: &CStr,
    target: GlslangTarget,
    resources: &sys::glslang_resource_t,
) -> sys::glslang_input_t {
    use sys::glslang_target_client_version_t as Client;
    use sys::glslang_target_language_version_t as Spirv;
    let (vulkan, spirv) = match target.minor {
        0 => (Client::Vulkan1_0, Spirv::SPIRV1_0),
        1 => (Client::Vulkan1_1, Spirv::SPIRV1_1),
        2 => (Client::Vulkan1_1, Spirv::SPIRV1_2),
        3 => (Client::Vulkan1_1, Spirv::SPIRV1_3),
        4 => (Client::Vulkan1_2, Spirv::SPIRV1_4),
        5 => (Client::Vulkan1_2, Spirv::SPIRV1_5),
        _ => (Client::Vulkan1_3, Spirv::SPIRV1_6),
    };
    let (client, client_version) = match target.opengl {
        true => (sys::glslang_client_t::OpenGL, Client::OpenGL450),
        false => (sys::glslang_client_t::Vulkan, vulkan),
    };
    sys::glslang_input_t {
        language: sys::glslang_source_t::GLSL,
        stage: STAGE,
        client,
        client_version,
        target_language: sys::glslang_target_language_t::SPIRV,
        target_language_version: spirv,
        code: source.as_ptr(),
        default_version: 100,
        default_profile: sys::glslang_profile_t::None,
        force_default_version_and_profile: 0,
        forward_compatible: 0,
        messages: messages(target),
        resource: resources,
        callbacks: sys::glsl_include_callbacks_t {
            include_system: None,
            include_local: None,
            free_include_result: None,
        },
        callbacks_ctx: std::ptr::null_mut(),
    }
}

/// The values of `gl_Max...`. The compute limits are out of reach, so that the checker, which
/// knows the device, is the one to report them.
fn resources() -> sys::glslang_resource_t {
    // SAFETY: it consists of integers and booleans, for which zero is valid.
    let zero: sys::glslang_resource_t = unsafe { std::mem::zeroed() };
    sys::glslang_resource_t {
        max_compute_work_group_count_x: i32::MAX,
        max_compute_work_group_count_y: 65535,
        max_compute_work_group_count_z: 65535,
        max_compute_work_group_size_x: i32::MAX,
        max_compute_work_group_size_y: i32::MAX,
        max_compute_work_group_size_z: i32::MAX,
        max_compute_uniform_components: 4096,
        max_compute_texture_image_units: 32,
        max_compute_image_uniforms: 32,
        max_compute_atomic_counters: 4096,
        max_compute_atomic_counter_buffers: 16,
        max_combined_atomic_counters: 4096,
        max_combined_atomic_counter_buffers: 96,
        max_atomic_counter_bindings: 96,
        max_atomic_counter_buffer_size: 65536,
        max_combined_texture_image_units: 192,
        max_texture_image_units: 32,
        max_image_units: 192,
        max_combined_image_uniforms: 192,
        max_combined_shader_output_resources: 192,
        min_program_texel_offset: -32,
        max_program_texel_offset: 31,
        max_samples: 4,
        // Built-in arrays of other stages take their sizes from these.
        max_lights: 8,
        max_clip_planes: 8,
        max_clip_distances: 8,
        max_cull_distances: 8,
        max_texture_units: 2,
        max_texture_coords: 8,
        max_draw_buffers: 8,
        max_patch_vertices: 32,
        limits: sys::glslang_limits_t::default(),
        ..zero
    }
}

/// glslang keeps pointers into the input, so the shader borrows it.
struct ShaderHandle<'a> {
    raw: *mut sys::glslang_shader_t,
    input: &'a sys::glslang_input_t,
}

impl<'a> ShaderHandle<'a> {
    fn new(input: &'a sys::glslang_input_t) -> Self {
        use sys::glslang_shader_options_t as Options;
        // SAFETY: the input and its code are not null, so the shader is not.
        unsafe {
            let raw = sys::glslang_shader_create(input);
            let options = Options::AUTO_MAP_BINDINGS | Options::AUTO_MAP_LOCATIONS;
            sys::glslang_shader_set_options(raw, options.0);
            Self { raw, input }
        }
    }

    fn parse(&self) -> Result<(), String> {
        // SAFETY: the shader is live, and so is all that its input points to.
        unsafe {
            sys::glslang_shader_set_preprocessed_code(self.raw, self.input.code);
            match sys::glslang_shader_parse(self.raw, self.input) {
                0 => Err(owned(sys::glslang_shader_get_info_log(self.raw))),
                _ => Ok(()),
            }
        }
    }
}

impl Drop for ShaderHandle<'_> {
    fn drop(&mut self) {
        // SAFETY: it is live, and any program that refers to it is gone.
        unsafe { sys::glslang_shader_delete(self.raw) }
    }
}

struct ProgramHandle(*mut sys::glslang_program_t);

impl ProgramHandle {
    fn link(shaders: &[ShaderHandle], messages: sys::glslang_messages_t) -> Result<Self, String> {
        // SAFETY: the shaders have been parsed, and outlive the program.
        unsafe {
            let program = Self(sys::glslang_program_create());
            for shader in shaders {
                sys::glslang_program_add_shader(program.0, shader.raw);
            }
            // Numbering the unbound resources is left out: it takes time for each array element.
            let linked = sys::glslang_program_link(program.0, messages.0) != 0;
            if linked {
                Ok(program)
            } else {
                Err(owned(sys::glslang_program_get_info_log(program.0)))
            }
        }
    }

    fn generate(&self) -> Result<Vec<u32>, String> {
        // SAFETY: the options are booleans and nullable pointers, for which zero is valid. The
        // program is linked and has a compute stage, and `words` has the size that it asks for.
        unsafe {
            let mut options = sys::glslang_spv_options_t {
                generate_debug_info: true,
                disable_optimizer: true,
                ..std::mem::zeroed()
            };
            sys::glslang_program_set_source_file(self.0, STAGE, c"tokens".as_ptr());
            sys::glslang_program_SPIRV_generate_with_options(self.0, STAGE, &raw mut options);
            let log = sys::glslang_program_SPIRV_get_messages(self.0);
            let log = if log.is_null() { String::new() } else { owned(log) };
            if log.contains("Missing functionality") || log.contains("error: ") {
                return Err(log);
            }
            let mut words = vec![0; sys::glslang_program_SPIRV_get_size(self.0)];
            sys::glslang_program_SPIRV_get(self.0, words.as_mut_ptr());
            Ok(words)
        }
    }
}

impl Drop for ProgramHandle {
    fn drop(&mut self) {
        // SAFETY: it is live, and not used again.
        unsafe { sys::glslang_program_delete(self.0) }
    }
}
