//! Shader and program objects.

use std::ffi::{CString, c_void};

use warpscope_shader::Scalar;

use super::{integer, is_es, text, version};
use crate::Name;
use crate::hooks::DriverFunction;

/// The program that supplies a stage, or 0.
pub fn current_program(stage: u32) -> Name {
    match (integer(gl::CURRENT_PROGRAM), integer(gl::PROGRAM_PIPELINE_BINDING)) {
        (0, 0) => 0,
        (0, pipeline) => query!(GetProgramPipelineiv(pipeline, stage))[0] as Name,
        (program, _) => program,
    }
}

pub fn is_compute_shader(shader: Name) -> bool {
    query!(GetShaderiv(shader, gl::SHADER_TYPE))[0] as u32 == gl::COMPUTE_SHADER
}

/// All of its strings, joined.
pub fn shader_source(shader: Name) -> String {
    let room = query!(GetShaderiv(shader, gl::SHADER_SOURCE_LENGTH))[0];
    // SAFETY: `text` gives the room that it says.
    text(room, |room, length, to| unsafe { gl::GetShaderSource(shader, room, length, to) })
}

/// A deleted shader or program lives on while it is in use.
pub fn is_alive(name: Name) -> bool {
    call!(IsProgram(name)) != 0 || call!(IsShader(name)) != 0
}

#[derive(Clone, Copy)]
pub struct Program(pub Name);

impl Program {
    pub fn is_linked(self) -> bool {
        query!(GetProgramiv(self.0, gl::LINK_STATUS))[0] != 0
    }

    pub fn attached(self) -> Vec<Name> {
        let count = query!(GetProgramiv(self.0, gl::ATTACHED_SHADERS))[0];
        let mut shaders = vec![0; count.max(0) as usize];
        // SAFETY: there is room for `count` names.
        unsafe {
            gl::GetAttachedShaders(self.0, count, std::ptr::null_mut(), shaders.as_mut_ptr())
        };
        shaders
    }

    pub fn count(self, interface: u32) -> u32 {
        query!(GetProgramInterfaceiv(self.0, interface, gl::ACTIVE_RESOURCES))[0] as u32
    }

    /// `None` if the driver has no active resource of this name.
    pub fn index(self, interface: u32, name: &str) -> Option<u32> {
        let name = CString::new(name).ok()?;
        // SAFETY: the name ends in a zero.
        let index = unsafe { gl::GetProgramResourceIndex(self.0, interface, name.as_ptr()) };
        (index != gl::INVALID_INDEX).then_some(index)
    }

    pub fn name(self, interface: u32, index: u32) -> String {
        let room = self.property(interface, index, gl::NAME_LENGTH) as i32;
        // SAFETY: `text` gives the room that it says.
        text(room, |room, length, to| unsafe {
            gl::GetProgramResourceName(self.0, interface, index, room, length, to)
        })
    }

    /// The binding points to which transform feedback writes.
    pub fn feedback_bindings(self) -> Vec<u32> {
        if !is_es() && version() >= (4, 4) {
            let interface = gl::TRANSFORM_FEEDBACK_BUFFER;
            let binding = |index| self.property(interface, index, gl::BUFFER_BINDING);
            return (0..self.count(interface)).map(binding).collect();
        }
        let [varyings, mode] =
            [gl::TRANSFORM_FEEDBACK_VARYINGS, gl::TRANSFORM_FEEDBACK_BUFFER_MODE]
                .map(|what| query!(GetProgramiv(self.0, what))[0] as u32);
        let is_separate = mode == gl::SEPARATE_ATTRIBS;
        let starts_buffer = |&index: &u32| {
            index == 0
                || is_separate
                || self.name(gl::TRANSFORM_FEEDBACK_VARYING, index) == "gl_NextBuffer"
        };
        (0..(0..varyings).filter(starts_buffer).count() as u32).collect()
    }

    /// A property that has one value.
    pub fn property(self, interface: u32, index: u32, what: u32) -> u32 {
        let (length, what) = (std::ptr::null_mut(), std::ptr::from_ref(&what));
        query!(GetProgramResourceiv(self.0, interface, index, 1, what, 1, length))[0] as u32
    }

    pub fn location(self, name: &str) -> Option<u32> {
        let name = CString::new(name).ok()?;
        // SAFETY: the name ends in a zero.
        unsafe { gl::GetUniformLocation(self.0, name.as_ptr()) }.try_into().ok()
    }

    /// The bits of each component at a location, column by column.
    pub fn uniform(self, location: u32, scalar: Scalar) -> [u64; 16] {
        static GET_64: DriverFunction = DriverFunction::new();
        type Get64 = unsafe extern "C" fn(Name, i32, *mut u64);
        let (program, location) = (self.0, location as i32);
        let (mut narrow, mut wide) = ([0u32; 16], [0u64; 16]);
        // SAFETY: no uniform has more than 16 components, and `Get64` is that function's type.
        unsafe {
            match scalar {
                Scalar::F64 => gl::GetUniformdv(program, location, wide.as_mut_ptr().cast()),
                Scalar::U64 | Scalar::I64 => {
                    let address = GET_64.get("glGetUniformui64vARB");
                    if let Some(get) = std::mem::transmute::<*mut c_void, Option<Get64>>(address) {
                        get(program, location, wide.as_mut_ptr());
                    }
                }
                _ if scalar.is_float() => {
                    gl::GetUniformfv(program, location, narrow.as_mut_ptr().cast())
                }
                _ if scalar.is_signed() => {
                    gl::GetUniformiv(program, location, narrow.as_mut_ptr().cast())
                }
                _ => gl::GetUniformuiv(program, location, narrow.as_mut_ptr()),
            }
        }
        match scalar {
            Scalar::F16 => narrow.map(|bits| scalar.bits_of(f32::from_bits(bits).into())),
            _ if scalar.bytes() == 8 => wide,
            _ => narrow.map(u64::from),
        }
    }

    /// The unit that a sampler or image uniform names.
    pub fn unit(self, location: u32) -> u32 {
        self.uniform(location, Scalar::I32)[0] as u32
    }
}
