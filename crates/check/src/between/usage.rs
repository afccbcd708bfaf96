//! The ways in which a command uses memory, and what each API calls them.

use warpscope_commands::{Accesses, DrawUse, GlBarrierBits, Holder, HostPath, Stages};
use warpscope_kernel::Class;

use super::stages::ANY_SHADER;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Usage {
    /// By a compute shader.
    Shader(Class),
    /// The counts of an indirect dispatch.
    Arguments,
    Draw(DrawUse),
    Copy(Holder),
    Fill(Holder),
    /// A copy between a buffer and an image, on the buffer's side.
    Pixels,
    Host(Holder, HostPath),
    /// A change of an image's layout, by one part of a barrier, with that part's destination stages.
    Transition {
        part: usize,
        before: Stages,
    },
}

impl Usage {
    /// The bit that makes a shader's earlier writes visible to this use.
    pub fn barrier_bit(self) -> GlBarrierBits {
        use GlBarrierBits as Bit;
        match self {
            Self::Shader(Class::Uniform) | Self::Draw(DrawUse::Uniforms) => Bit::UNIFORM,
            Self::Shader(Class::Texture) | Self::Draw(DrawUse::Texture) => Bit::TEXTURE_FETCH,
            Self::Shader(Class::Image) | Self::Draw(DrawUse::Image | DrawUse::ImageWrite) => {
                Bit::SHADER_IMAGE_ACCESS
            }
            Self::Shader(Class::Counter) | Self::Draw(DrawUse::Counter | DrawUse::CounterWrite) => {
                Bit::ATOMIC_COUNTER
            }
            Self::Shader(_) | Self::Draw(DrawUse::Storage | DrawUse::StorageWrite) => {
                Bit::SHADER_STORAGE
            }
            Self::Arguments | Self::Draw(DrawUse::Indirect) => Bit::COMMAND,
            Self::Draw(DrawUse::Vertices) => Bit::VERTEX_ATTRIB_ARRAY,
            Self::Draw(DrawUse::Indices) => Bit::ELEMENT_ARRAY,
            Self::Draw(DrawUse::Framebuffer | DrawUse::FramebufferRead) => Bit::FRAMEBUFFER,
            Self::Draw(DrawUse::TransformFeedback) => Bit::TRANSFORM_FEEDBACK,
            Self::Draw(DrawUse::QueryResult) => Bit::QUERY_BUFFER,
            Self::Draw(DrawUse::MipmapSource | DrawUse::Mipmaps) => Bit::TEXTURE_UPDATE,
            Self::Pixels => Bit::PIXEL_BUFFER,
            Self::Host(_, HostPath::Mapped { .. }) => Bit::CLIENT_MAPPED_BUFFER,
            Self::Copy(holder) | Self::Fill(holder) | Self::Host(holder, _) => match holder {
                Holder::Buffer => Bit::BUFFER_UPDATE,
                Holder::Image => Bit::TEXTURE_UPDATE,
            },
            // OpenGL has none of these.
            Self::Transition { .. } | Self::Draw(_) => Bit::empty(),
        }
    }

    /// Its Vulkan stage. Presentation has none, and counts as a blit on a queue of its own.
    pub fn stage(self) -> Stages {
        use DrawUse::*;
        match self {
            Self::Shader(_) => Stages::COMPUTE_SHADER,
            Self::Arguments | Self::Draw(Indirect) => Stages::DRAW_INDIRECT,
            Self::Draw(Vertices) => Stages::VERTEX_ATTRIBUTE_INPUT,
            Self::Draw(Indices) => Stages::INDEX_INPUT,
            Self::Draw(Framebuffer | FramebufferRead) => Stages::COLOR_ATTACHMENT_OUTPUT,
            Self::Draw(DepthStencil | DepthStencilRead) => Stages::LATE_FRAGMENT_TESTS,
            Self::Draw(InputAttachment) => Stages::FRAGMENT_SHADER,
            Self::Draw(BlitSource | BlitTarget | Present) => Stages::BLIT,
            Self::Draw(ResolveSource | ResolveTarget) => Stages::RESOLVE,
            Self::Copy(_) | Self::Pixels | Self::Draw(CopySource | CopyTarget) => Stages::COPY,
            Self::Fill(_) | Self::Draw(Clear) => Stages::CLEAR,
            Self::Draw(_) => ANY_SHADER,
            Self::Host(..) => Stages::HOST,
            // It belongs to no stage, and is over by this one.
            Self::Transition { .. } => Stages::BOTTOM_OF_PIPE,
        }
    }

    /// Its Vulkan access, as the narrowest flag.
    pub fn access(self, wrote: bool) -> Accesses {
        use Accesses as A;
        let either = |read, write| if wrote { write } else { read };
        match self {
            Self::Shader(Class::Uniform) | Self::Draw(DrawUse::Uniforms) => A::UNIFORM_READ,
            Self::Shader(Class::Texture) | Self::Draw(DrawUse::Texture) => A::SHADER_SAMPLED_READ,
            Self::Arguments | Self::Draw(DrawUse::Indirect) => A::INDIRECT_COMMAND_READ,
            Self::Draw(DrawUse::Vertices) => A::VERTEX_ATTRIBUTE_READ,
            Self::Draw(DrawUse::Indices) => A::INDEX_READ,
            Self::Draw(DrawUse::InputAttachment) => A::INPUT_ATTACHMENT_READ,
            Self::Draw(DrawUse::Framebuffer | DrawUse::FramebufferRead) => {
                either(A::COLOR_ATTACHMENT_READ, A::COLOR_ATTACHMENT_WRITE)
            }
            Self::Draw(DrawUse::DepthStencil | DrawUse::DepthStencilRead) => {
                either(A::DEPTH_STENCIL_ATTACHMENT_READ, A::DEPTH_STENCIL_ATTACHMENT_WRITE)
            }
            Self::Draw(_) if self.stage() != ANY_SHADER => {
                either(A::TRANSFER_READ, A::TRANSFER_WRITE)
            }
            Self::Shader(_) | Self::Draw(_) => {
                either(A::SHADER_STORAGE_READ, A::SHADER_STORAGE_WRITE)
            }
            Self::Copy(_) | Self::Fill(_) | Self::Pixels => {
                either(A::TRANSFER_READ, A::TRANSFER_WRITE)
            }
            Self::Host(..) => either(A::HOST_READ, A::HOST_WRITE),
            Self::Transition { .. } => A::MEMORY_WRITE,
        }
    }

    pub fn is_transition(self) -> bool {
        matches!(self, Self::Transition { .. })
    }

    pub fn is_draw(self) -> bool {
        matches!(self, Self::Draw(_))
    }

    pub fn is_dispatch(self) -> bool {
        matches!(self, Self::Shader(_) | Self::Arguments)
    }

    pub fn is_host(self) -> bool {
        matches!(self, Self::Host(..))
    }
}
