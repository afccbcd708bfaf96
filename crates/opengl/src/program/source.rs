//! Where a program's resources are bound.

use super::Uniform;
use crate::Name;
use crate::driver::{Program, Target, indexed, indexed_size};
use crate::region::TO_END;

/// Where the program says which texture or image unit a uniform uses.
#[derive(Clone, Copy)]
pub enum Unit {
    Location(Program, u32),
    Fixed(u32),
}

impl Unit {
    pub fn get(self) -> u32 {
        match self {
            Self::Location(program, location) => program.unit(location),
            Self::Fixed(unit) => unit,
        }
    }
}

/// One descriptor of a program.
pub enum DescriptorSource {
    /// A uniform or storage block, by its index in the driver, as its binding can change.
    Block {
        program: Program,
        interface: u32,
        index: u32,
    },
    /// A buffer whose binding the shader decides.
    Fixed {
        interface: u32,
        binding: u32,
    },
    /// A block of this size whose accesses the driver has found to be of no effect.
    Inactive(u64),
    Loose(Uniform),
    Sampler(Unit, &'static Target),
    Image(Unit, &'static Target),
}

impl DescriptorSource {
    /// The bound buffer, offset and size.
    pub fn buffer(&self) -> Option<(Name, usize, usize)> {
        let (interface, binding) = match *self {
            Self::Block { program, interface, index } => {
                (interface, program.property(interface, index, gl::BUFFER_BINDING))
            }
            Self::Fixed { interface, binding } => (interface, binding),
            _ => return None,
        };
        let [name, start, size] = match interface {
            gl::UNIFORM_BLOCK => {
                [gl::UNIFORM_BUFFER_BINDING, gl::UNIFORM_BUFFER_START, gl::UNIFORM_BUFFER_SIZE]
            }
            gl::SHADER_STORAGE_BLOCK => [
                gl::SHADER_STORAGE_BUFFER_BINDING,
                gl::SHADER_STORAGE_BUFFER_START,
                gl::SHADER_STORAGE_BUFFER_SIZE,
            ],
            _ => [
                gl::ATOMIC_COUNTER_BUFFER_BINDING,
                gl::ATOMIC_COUNTER_BUFFER_START,
                gl::ATOMIC_COUNTER_BUFFER_SIZE,
            ],
        };
        let buffer = Some(indexed(name, binding)).filter(|&buffer| buffer != 0)?;
        // `glBindBufferBase` leaves the size at 0.
        let size = Some(indexed_size(size, binding)).filter(|&size| size != 0).unwrap_or(TO_END);
        Some((buffer, indexed_size(start, binding), size))
    }
}
