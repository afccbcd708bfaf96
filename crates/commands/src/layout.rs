//! Vulkan's image layouts. They change nothing in warpscope's memory, but on a real device a
//! command that expects the wrong one reads or writes garbage.

use std::fmt;

use warpscope_memory::BufferRange;

/// A `VkImageLayout`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ImageLayout(pub i32);

/// A command expects part of an image to be in a layout, or leaves it in one.
#[derive(Clone, Debug)]
pub struct LayoutUse {
    pub range: BufferRange,
    pub expected: Option<ImageLayout>,
    pub new: Option<ImageLayout>,
}

/// A Vulkan buffer or image that has just come to lie in these bytes.
#[derive(Clone, Debug)]
pub struct NewResource {
    pub range: BufferRange,
    /// Its contents belong to one queue family at a time.
    pub is_exclusive: bool,
    pub layout: Option<ImageLayout>,
}

impl ImageLayout {
    pub const UNDEFINED: Self = Self(0);
    pub const GENERAL: Self = Self(1);
    const READ_ONLY: Self = Self(1_000_314_000);
    const ATTACHMENT: Self = Self(1_000_314_001);

    /// As they follow `VK_IMAGE_LAYOUT_`.
    pub const NAMES: [(&str, Self); 21] = [
        ("UNDEFINED", Self::UNDEFINED),
        ("GENERAL", Self::GENERAL),
        ("COLOR_ATTACHMENT_OPTIMAL", Self(2)),
        ("DEPTH_STENCIL_ATTACHMENT_OPTIMAL", Self(3)),
        ("DEPTH_STENCIL_READ_ONLY_OPTIMAL", Self(4)),
        ("SHADER_READ_ONLY_OPTIMAL", Self(5)),
        ("TRANSFER_SRC_OPTIMAL", Self(6)),
        ("TRANSFER_DST_OPTIMAL", Self(7)),
        ("PREINITIALIZED", Self(8)),
        ("PRESENT_SRC", Self(1_000_001_002)),
        ("SHARED_PRESENT", Self(1_000_111_000)),
        ("DEPTH_READ_ONLY_STENCIL_ATTACHMENT_OPTIMAL", Self(1_000_117_000)),
        ("DEPTH_ATTACHMENT_STENCIL_READ_ONLY_OPTIMAL", Self(1_000_117_001)),
        ("RENDERING_LOCAL_READ", Self(1_000_232_000)),
        ("DEPTH_ATTACHMENT_OPTIMAL", Self(1_000_241_000)),
        ("DEPTH_READ_ONLY_OPTIMAL", Self(1_000_241_001)),
        ("STENCIL_ATTACHMENT_OPTIMAL", Self(1_000_241_002)),
        ("STENCIL_READ_ONLY_OPTIMAL", Self(1_000_241_003)),
        ("READ_ONLY_OPTIMAL", Self::READ_ONLY),
        ("ATTACHMENT_OPTIMAL", Self::ATTACHMENT),
        ("ATTACHMENT_FEEDBACK_LOOP_OPTIMAL", Self(1_000_339_000)),
    ];

    pub fn name(self) -> Option<&'static str> {
        Self::NAMES.iter().find(|(_, layout)| *layout == self).map(|(name, _)| *name)
    }

    /// Whether the two are the same for colour or depth. The layouts for reading and for
    /// attachments each have several names, which differ only in the formats that they suit.
    pub fn matches(self, other: Self) -> bool {
        let general_name = |layout: Self| match layout.0 {
            4 | 5 | 1_000_117_000 | 1_000_241_001 | 1_000_241_003 => Self::READ_ONLY,
            2 | 3 | 1_000_117_001 | 1_000_241_000 | 1_000_241_002 => Self::ATTACHMENT,
            _ => layout,
        };
        general_name(self) == general_name(other)
    }
}

impl fmt::Display for ImageLayout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => f.write_str(name),
            None => write!(f, "{}", self.0),
        }
    }
}
