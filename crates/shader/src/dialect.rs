//! The APIs and dialects, and the properties in which they differ.
//!
//! Other crates ask for a property, such as whether shared memory starts as zero, and do not test
//! for a dialect's name.

/// The API whose rules a shader or a queue follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Api {
    OpenGl,
    Vulkan,
    WebGpu,
    /// Direct3D 12.
    Direct3d,
    /// Direct3D 11, whose rules Unity follows on every platform.
    Direct3d11,
}

impl Api {
    /// Whether each command sees the results of the earlier ones with no barrier.
    pub fn orders_commands(self) -> bool {
        matches!(self, Self::WebGpu | Self::Direct3d11)
    }

    /// Either version. Both define accesses past the end of a buffer or texture.
    pub fn is_direct3d(self) -> bool {
        matches!(self, Self::Direct3d | Self::Direct3d11)
    }
}

/// The language that a module was written in, and the API that it was compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    OpenGlGlsl,
    VulkanGlsl,
    Wgsl,
    /// HLSL or Slang for Direct3D.
    Hlsl,
    /// HLSL or Slang for Vulkan.
    VulkanHlsl,
    UnityHlsl,
    /// A binary from any compiler but those of WGSL.
    Spirv,
    /// A binary from naga or from Dawn's Tint, which follows WGSL's ordering rules.
    WgslSpirv,
}

/// Whose rules say which operands an operation is defined for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    /// SPIR-V's, as Vulkan has them.
    Spirv,
    /// Those of OpenGL's GLSL, in which a result may be undefined but behaviour is not.
    Glsl,
    Wgsl,
    Direct3d,
}

/// How a language spells what findings recommend. The arrays are for shared memory, buffers and
/// images, in that order.
#[derive(Debug)]
pub struct Vocabulary {
    pub memories: [&'static str; 3],
    /// The statements that make a workgroup wait, and order its accesses.
    pub barriers: [&'static str; 3],
    /// The statements that only order one invocation's accesses, if they reach other workgroups.
    pub fences: Option<[&'static str; 3]>,
    pub atomic_adds: [&'static str; 3],
    /// The qualifier that makes writes visible to other workgroups.
    pub coherent: &'static str,
    /// The function that marks an index into an array of resources as differing between invocations.
    pub non_uniform: Option<&'static str>,
}

const GLSL: Vocabulary = Vocabulary {
    memories: ["shared memory", "buffers", "images"],
    barriers: [
        "`barrier();`",
        "`memoryBarrierBuffer(); barrier();`",
        "`memoryBarrierImage(); barrier();`",
    ],
    fences: Some([
        "`memoryBarrierShared();`",
        "`memoryBarrierBuffer();`",
        "`memoryBarrierImage();`",
    ]),
    atomic_adds: ["atomicAdd", "atomicAdd", "imageAtomicAdd"],
    coherent: "coherent",
    non_uniform: Some("nonuniformEXT"),
};

const WGSL: Vocabulary = Vocabulary {
    memories: ["workgroup memory", "buffers", "textures"],
    barriers: ["`workgroupBarrier();`", "`storageBarrier();`", "`textureBarrier();`"],
    fences: None,
    atomic_adds: ["atomicAdd", "atomicAdd", "textureAtomicAdd"],
    coherent: "@coherent",
    non_uniform: None,
};

const HLSL: Vocabulary = Vocabulary {
    memories: ["`groupshared` memory", "buffers", "textures"],
    barriers: [
        "`GroupMemoryBarrierWithGroupSync();`",
        "`DeviceMemoryBarrierWithGroupSync();`",
        "`DeviceMemoryBarrierWithGroupSync();`",
    ],
    fences: Some([
        "`GroupMemoryBarrier();`",
        "`DeviceMemoryBarrier();`",
        "`DeviceMemoryBarrier();`",
    ]),
    atomic_adds: ["InterlockedAdd"; 3],
    coherent: "globallycoherent",
    non_uniform: Some("NonUniformResourceIndex"),
};

impl Dialect {
    /// The API that runs it, unless the user names another.
    pub fn api(self) -> Api {
        match self {
            Self::OpenGlGlsl => Api::OpenGl,
            Self::Wgsl => Api::WebGpu,
            Self::Hlsl => Api::Direct3d,
            Self::UnityHlsl => Api::Direct3d11,
            Self::VulkanGlsl | Self::VulkanHlsl | Self::Spirv | Self::WgslSpirv => Api::Vulkan,
        }
    }

    pub fn vocabulary(self) -> &'static Vocabulary {
        match self {
            Self::OpenGlGlsl | Self::VulkanGlsl | Self::Spirv => &GLSL,
            Self::Wgsl | Self::WgslSpirv => &WGSL,
            Self::Hlsl | Self::VulkanHlsl | Self::UnityHlsl => &HLSL,
        }
    }

    pub fn arithmetic(self) -> Arithmetic {
        match self {
            Self::VulkanGlsl | Self::VulkanHlsl | Self::Spirv => Arithmetic::Spirv,
            Self::OpenGlGlsl => Arithmetic::Glsl,
            Self::Wgsl | Self::WgslSpirv => Arithmetic::Wgsl,
            Self::Hlsl | Self::UnityHlsl => Arithmetic::Direct3d,
        }
    }

    /// The statement that orders the accesses of one subgroup, if there is one.
    pub fn subgroup_barrier(self) -> Option<&'static str> {
        matches!(self, Self::VulkanGlsl | Self::Wgsl | Self::Spirv | Self::WgslSpirv)
            .then_some("`subgroupBarrier();`")
    }

    /// Whether shared memory starts as zero, with no initialiser in the module.
    pub fn zeroes_shared_memory(self) -> bool {
        self == Self::Wgsl
    }

    /// Whether a barrier alone makes a write to a buffer or image visible within the workgroup.
    /// GLSL also wants the variable to be `coherent`.
    pub fn is_coherent_within_workgroup(self) -> bool {
        !matches!(self, Self::OpenGlGlsl | Self::VulkanGlsl | Self::Spirv)
    }

    /// Whether WGSL's rules for ordering and for overruns apply, whichever API runs it.
    pub fn follows_wgsl(self) -> bool {
        matches!(self, Self::Wgsl | Self::WgslSpirv)
    }

    /// Whether each kind of resource is numbered on its own, so that a binding alone names none.
    pub fn numbers_bindings_by_kind(self) -> bool {
        self == Self::OpenGlGlsl
    }

    /// Whether a shader may count on accesses outside a resource staying harmless, so that a real
    /// device must run it with robust access.
    pub fn needs_robust_access(self) -> bool {
        self == Self::Wgsl || self.api().is_direct3d()
    }

    /// Whether its compiler stores a structure in a byte-address buffer one scalar at a time.
    pub fn splits_stores(self) -> bool {
        matches!(self, Self::Hlsl | Self::VulkanHlsl | Self::UnityHlsl)
    }

    /// Whether its compiler wraps types in structures of one nameless member.
    pub(crate) fn wraps_types(self) -> bool {
        !matches!(self, Self::OpenGlGlsl | Self::VulkanGlsl | Self::Spirv)
    }
}
