//! Barriers between commands. Flags have the values that their API gives them.

use bitflags::bitflags;
use warpscope_memory::BufferRange;

use crate::ImageLayout;

#[derive(Clone, Debug)]
pub enum Barrier {
    /// Orders everything, in any API.
    Full,
    OpenGl(GlBarrierBits),
    /// The parts of one `vkCmdPipelineBarrier`.
    Vulkan(Vec<Dependency>),
}

#[derive(Clone, Debug)]
pub struct Dependency {
    pub source_stages: Stages,
    pub source_access: Accesses,
    pub destination_stages: Stages,
    pub destination_access: Accesses,
    /// `None` covers all memory.
    pub range: Option<BufferRange>,
    /// The [`Signal`] that it waits for. Its source is then the commands before that signal.
    pub after: Option<String>,
    /// The image in `range` changes its layout, which may rewrite it.
    pub transition: Option<Transition>,
    /// The old and the new layout of that transition, where they are known.
    pub layouts: Option<[ImageLayout; 2]>,
    /// The queue families that release and acquire `range`. Each records the same dependency.
    pub families: Option<[u32; 2]>,
    pub in_pass: Option<PassPart>,
}

/// What a dependency is to a render pass. A barrier with such parts stands where a subpass starts
/// or ends, and a side in a subpass covers only graphics work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PassPart {
    /// From before the pass. It holds back only the subpass that starts here.
    Entry,
    /// As `Entry`, from an earlier subpass.
    Inner,
    /// From the subpass that ends here, to what follows the pass.
    Exit,
    /// It only carries an attachment's transition, and orders no commands.
    Attachment,
}

/// What a change of layout does to an image's contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Transition {
    Preserve,
    /// The old layout is `UNDEFINED`.
    Discard,
    /// No change of layout: a render pass ends, and does not store the attachment.
    NotStored,
}

impl Transition {
    pub fn loses_contents(self) -> bool {
        self != Self::Preserve
    }
}

/// The first half of a Vulkan dependency: an event, a semaphore or a timestamp. The second half is
/// a [`Dependency`] or a wait by the host that names it.
#[derive(Clone, Debug)]
pub struct Signal {
    pub name: String,
    /// It comes once these stages of the earlier commands have ended.
    pub stages: Stages,
    /// A semaphore covers every access of those commands. The others only order execution.
    pub is_semaphore: bool,
}

impl Dependency {
    /// Over all memory. Each side is its stages and its accesses.
    pub fn new(source: (Stages, Accesses), destination: (Stages, Accesses)) -> Self {
        Self {
            source_stages: source.0,
            source_access: source.1,
            destination_stages: destination.0,
            destination_access: destination.1,
            range: None,
            after: None,
            transition: None,
            layouts: None,
            families: None,
            in_pass: None,
        }
    }
}

bitflags! {
    /// `GL_*_BARRIER_BIT`.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct GlBarrierBits: u32 {
        const VERTEX_ATTRIB_ARRAY = 0x1;
        const ELEMENT_ARRAY = 0x2;
        const UNIFORM = 0x4;
        const TEXTURE_FETCH = 0x8;
        const SHADER_IMAGE_ACCESS = 0x20;
        const COMMAND = 0x40;
        const PIXEL_BUFFER = 0x80;
        const TEXTURE_UPDATE = 0x100;
        const BUFFER_UPDATE = 0x200;
        const FRAMEBUFFER = 0x400;
        const TRANSFORM_FEEDBACK = 0x800;
        const ATOMIC_COUNTER = 0x1000;
        const SHADER_STORAGE = 0x2000;
        const CLIENT_MAPPED_BUFFER = 0x4000;
        const QUERY_BUFFER = 0x8000;
    }

    /// `VK_PIPELINE_STAGE_2_*_BIT`.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Stages: u64 {
        const TOP_OF_PIPE = 0x1;
        const DRAW_INDIRECT = 0x2;
        const VERTEX_INPUT = 0x4;
        const VERTEX_SHADER = 0x8;
        const TESSELLATION_CONTROL_SHADER = 0x10;
        const TESSELLATION_EVALUATION_SHADER = 0x20;
        const GEOMETRY_SHADER = 0x40;
        const FRAGMENT_SHADER = 0x80;
        const EARLY_FRAGMENT_TESTS = 0x100;
        const LATE_FRAGMENT_TESTS = 0x200;
        const COLOR_ATTACHMENT_OUTPUT = 0x400;
        const COMPUTE_SHADER = 0x800;
        const TRANSFER = 0x1000;
        const ALL_TRANSFER = 0x1000;
        const BOTTOM_OF_PIPE = 0x2000;
        const HOST = 0x4000;
        const ALL_GRAPHICS = 0x8000;
        const ALL_COMMANDS = 0x1_0000;
        const TASK_SHADER = 0x8_0000;
        const MESH_SHADER = 0x10_0000;
        const COPY = 0x1_0000_0000;
        const RESOLVE = 0x2_0000_0000;
        const BLIT = 0x4_0000_0000;
        const CLEAR = 0x8_0000_0000;
        const INDEX_INPUT = 0x10_0000_0000;
        const VERTEX_ATTRIBUTE_INPUT = 0x20_0000_0000;
        const PRE_RASTERIZATION_SHADERS = 0x40_0000_0000;
    }

    /// `VK_ACCESS_2_*_BIT`.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Accesses: u64 {
        const INDIRECT_COMMAND_READ = 0x1;
        const INDEX_READ = 0x2;
        const VERTEX_ATTRIBUTE_READ = 0x4;
        const UNIFORM_READ = 0x8;
        const INPUT_ATTACHMENT_READ = 0x10;
        const SHADER_READ = 0x20;
        const SHADER_WRITE = 0x40;
        const COLOR_ATTACHMENT_READ = 0x80;
        const COLOR_ATTACHMENT_WRITE = 0x100;
        const DEPTH_STENCIL_ATTACHMENT_READ = 0x200;
        const DEPTH_STENCIL_ATTACHMENT_WRITE = 0x400;
        const TRANSFER_READ = 0x800;
        const TRANSFER_WRITE = 0x1000;
        const HOST_READ = 0x2000;
        const HOST_WRITE = 0x4000;
        const MEMORY_READ = 0x8000;
        const MEMORY_WRITE = 0x1_0000;
        const SHADER_SAMPLED_READ = 0x1_0000_0000;
        const SHADER_STORAGE_READ = 0x2_0000_0000;
        const SHADER_STORAGE_WRITE = 0x4_0000_0000;
    }
}
