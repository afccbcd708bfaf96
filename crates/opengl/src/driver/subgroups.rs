//! The subgroup size of a driver that tells it only to shaders, as `GL_ARB_shader_ballot` does.

use std::ffi::CString;

use spirv::{Capability, Op};
use warpscope_shader::Shader;

use super::{Program, indexed, indexed_size, integer, take_error, with_buffer};
use crate::Result;

pub fn are_used_by(shader: &Shader) -> bool {
    let instructions = warpscope_shader::spirv::decode(&shader.words).unwrap_or_default();
    let declared = instructions.iter().take_while(|one| one.op == Op::Capability);
    declared.filter_map(|one| Capability::from_u32(*one.operands.first()?)).any(|capability| {
        use Capability::{GroupNonUniform, SubgroupBallotKHR, SubgroupVoteKHR};
        matches!(capability, SubgroupBallotKHR | SubgroupVoteKHR | GroupNonUniform)
    })
}

/// Runs a shader that stores the size.
pub fn measure((major, minor): (u32, u32)) -> Result<u32> {
    let failure = "the driver's subgroup size is unknown; give it with `--subgroup-size`";
    let current = integer(gl::CURRENT_PROGRAM);
    // A deleted program lives only while it is current.
    if current != 0 && query!(GetProgramiv(current, gl::DELETE_STATUS))[0] != 0 {
        return Err(failure.into());
    }
    let source = format!(
        "#version {major}{minor}0\n#extension GL_ARB_shader_ballot : require\n\
         layout(local_size_x = 64) in;\nlayout(std430, binding = 0) buffer Size {{ uint size; }};\n\
         void main() {{ atomicMax(size, gl_SubGroupSizeARB); }}\n"
    );
    let source = CString::new(source).expect("it has no zeros");
    let (target, mut size) = (gl::SHADER_STORAGE_BUFFER, 0u32);
    let bound = indexed(gl::SHADER_STORAGE_BUFFER_BINDING, 0);
    let [start, bytes] = [gl::SHADER_STORAGE_BUFFER_START, gl::SHADER_STORAGE_BUFFER_SIZE]
        .map(|what| indexed_size(what, 0) as isize);
    let buffer = query!(GenBuffers(1))[0];
    // SAFETY: there is one string, one name and one word of data.
    with_buffer(target, buffer, || unsafe {
        let program = gl::CreateShaderProgramv(gl::COMPUTE_SHADER, 1, &source.as_ptr());
        gl::BufferData(target, 4, (&raw const size).cast(), gl::STREAM_READ);
        gl::BindBufferBase(target, 0, buffer);
        gl::UseProgram(program);
        if Program(program).is_linked() && take_error() == gl::NO_ERROR {
            gl::DispatchCompute(1, 1, 1);
            gl::MemoryBarrier(gl::BUFFER_UPDATE_BARRIER_BIT);
            gl::GetBufferSubData(target, 0, 4, (&raw mut size).cast());
        }
        gl::UseProgram(current);
        match bytes {
            0 => gl::BindBufferBase(target, 0, bound),
            _ => gl::BindBufferRange(target, 0, bound, start, bytes),
        }
        gl::DeleteProgram(program);
        gl::DeleteBuffers(1, &buffer);
    });
    if size == 0 { Err(failure.into()) } else { Ok(size) }
}
