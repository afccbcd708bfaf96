//! What graphics work does to memory. warpscope runs none of it.

use warpscope_memory::BufferRange;

use crate::{Holder, Stages};

#[derive(Clone, Debug)]
pub struct DrawAccess {
    pub how: DrawUse,
    pub range: BufferRange,
    /// The Vulkan stages of the shaders that make it. If empty, a barrier to any of them counts.
    pub stages: Stages,
    /// The range is what was bound, and the draw may use only part of it.
    pub is_guess: bool,
    /// It is one of an array of descriptors that the shader chooses from, so it may not be used.
    pub is_candidate: bool,
}

impl DrawAccess {
    pub fn new(how: DrawUse, range: BufferRange) -> Self {
        Self { how, range, stages: Stages::empty(), is_guess: false, is_candidate: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum DrawUse {
    Vertices,
    Indices,
    Indirect,
    Texture,
    Uniforms,
    /// Read as a storage buffer by a graphics stage.
    Storage,
    /// Read as a storage image by a graphics stage.
    Image,
    /// Read as an atomic counter by a graphics stage.
    Counter,
    /// A graphics stage may write these three.
    StorageWrite,
    ImageWrite,
    CounterWrite,
    /// Drawn to, or cleared. In Vulkan, a colour attachment.
    Framebuffer,
    /// In OpenGL, the source of a blit, or of a copy or read-back of pixels. In Vulkan, a colour
    /// attachment that is loaded.
    FramebufferRead,
    TransformFeedback,
    QueryResult,
    /// The level from which mipmaps are generated.
    MipmapSource,
    /// The levels that are generated.
    Mipmaps,
    /// This and all that follow are Vulkan's.
    InputAttachment,
    DepthStencil,
    DepthStencilRead,
    BlitSource,
    BlitTarget,
    ResolveSource,
    ResolveTarget,
    /// Transfers of images whose texels warpscope does not hold.
    CopySource,
    CopyTarget,
    Clear,
    Present,
}

impl DrawUse {
    pub fn is_vulkan_only(self) -> bool {
        self >= Self::InputAttachment
    }

    pub fn is_shader_write(self) -> bool {
        matches!(self, Self::StorageWrite | Self::ImageWrite | Self::CounterWrite)
    }

    pub fn writes(self) -> bool {
        use DrawUse::*;
        self.is_shader_write()
            || matches!(self, Framebuffer | TransformFeedback | QueryResult | Mipmaps)
            || matches!(self, DepthStencil | BlitTarget | ResolveTarget | CopyTarget | Clear)
    }

    pub fn holder(self) -> Holder {
        use DrawUse::*;
        match self {
            Vertices | Indices | Indirect | Uniforms | Storage | StorageWrite => Holder::Buffer,
            Counter | CounterWrite | TransformFeedback | QueryResult => Holder::Buffer,
            _ => Holder::Image,
        }
    }
}
