//! Cooperative matrices and bfloat16.

use std::ffi::{CStr, c_void};

use ash::vk::{self, ComponentTypeKHR as Component};

use super::PhysicalDevice;
use crate::ffi::enumerate;

// `VK_KHR_shader_bfloat16` is newer than ash's headers.
pub const BFLOAT16_EXTENSION: &CStr = c"VK_KHR_shader_bfloat16";
const BFLOAT16: Component = Component::from_raw(1_000_141_000);

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Bfloat16Features {
    s_type: vk::StructureType,
    p_next: *mut c_void,
    shader_b_float16_type: vk::Bool32,
    shader_b_float16_dot_product: vk::Bool32,
    shader_b_float16_cooperative_matrix: vk::Bool32,
}

impl Bfloat16Features {
    pub const ALL: Self = Self {
        s_type: <Self as vk::TaggedStructure>::STRUCTURE_TYPE,
        p_next: std::ptr::null_mut(),
        shader_b_float16_type: vk::TRUE,
        shader_b_float16_dot_product: vk::TRUE,
        shader_b_float16_cooperative_matrix: vk::TRUE,
    };
}

// SAFETY: it starts as every Vulkan structure does, and this is its number in the registry.
unsafe impl vk::TaggedStructure for Bfloat16Features {
    const STRUCTURE_TYPE: vk::StructureType = vk::StructureType::from_raw(1_000_141_000);
}

/// The engine runs any shape. These are the ones that desktop GPUs offer, as M, N and K.
const FLOAT_SHAPES: [[u32; 3]; 3] = [[16, 16, 16], [16, 8, 16], [16, 8, 8]];
const INTEGER_SHAPES: [[u32; 3]; 3] = [[16, 16, 32], [16, 8, 32], [16, 16, 16]];

/// The type of the factors, that of the sum, and their shapes.
const PRODUCTS: [(Component, Component, [[u32; 3]; 3]); 5] = [
    (Component::FLOAT16, Component::FLOAT16, FLOAT_SHAPES),
    (Component::FLOAT16, Component::FLOAT32, FLOAT_SHAPES),
    (BFLOAT16, Component::FLOAT32, FLOAT_SHAPES),
    (Component::SINT8, Component::SINT32, INTEGER_SHAPES),
    (Component::UINT8, Component::UINT32, INTEGER_SHAPES),
];

pub unsafe extern "system" fn properties(
    _: &PhysicalDevice,
    count: &mut u32,
    into: *mut vk::CooperativeMatrixPropertiesKHR,
) -> vk::Result {
    let products = PRODUCTS.iter().flat_map(|&(factor, sum, shapes)| {
        shapes.map(|[m_size, n_size, k_size]| vk::CooperativeMatrixPropertiesKHR {
            m_size,
            n_size,
            k_size,
            a_type: factor,
            b_type: factor,
            c_type: sum,
            result_type: sum,
            scope: vk::ScopeKHR::SUBGROUP,
            ..Default::default()
        })
    });
    // SAFETY: valid usage.
    unsafe { enumerate(&products.collect::<Vec<_>>(), count, into) }
}
