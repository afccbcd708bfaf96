//! Optional features: those that are offered, and those that a program asks for.

use std::fmt::Debug;

use ash::vk::{self, TaggedStructure};

use super::PhysicalDevice;
use super::matrices::Bfloat16Features;
use crate::driver::refusals;
use crate::ffi::{InChain, Out, OutChain};

fn core() -> vk::PhysicalDeviceFeatures {
    vk::PhysicalDeviceFeatures::default()
        .robust_buffer_access(true)
        .image_cube_array(true)
        .shader_image_gather_extended(true)
        .shader_storage_image_extended_formats(true)
        .shader_storage_image_read_without_format(true)
        .shader_storage_image_write_without_format(true)
        .shader_uniform_buffer_array_dynamic_indexing(true)
        .shader_sampled_image_array_dynamic_indexing(true)
        .shader_storage_buffer_array_dynamic_indexing(true)
        .shader_storage_image_array_dynamic_indexing(true)
        .shader_float64(true)
        .shader_int64(true)
        .shader_int16(true)
}

/// Takes each structure of features that the driver knows, with those that it offers set.
trait Visitor {
    fn visit<T: TaggedStructure + Copy + Debug>(&mut self, offered: T);
}

/// The structures after `+` are also part of the first, which gathers a version's features.
macro_rules! offer {
    ($visitor:ident; $($whole:ident { $($own:ident),* } $(+ $part:ident { $($field:ident),* })*;)*) => {$(
        $visitor.visit(vk::$whole { $($own: vk::TRUE,)* $($($field: vk::TRUE,)*)* ..Default::default() });
        $($visitor.visit(vk::$part { $($field: vk::TRUE,)* ..Default::default() });)*
    )*};
}

fn visit_offered(visitor: &mut impl Visitor) {
    offer! { visitor;
        PhysicalDeviceVulkan11Features {}
        + PhysicalDevice16BitStorageFeatures {
            storage_buffer16_bit_access, uniform_and_storage_buffer16_bit_access, storage_push_constant16
        }
        + PhysicalDeviceMultiviewFeatures {}
        + PhysicalDeviceProtectedMemoryFeatures {}
        + PhysicalDeviceSamplerYcbcrConversionFeatures {}
        + PhysicalDeviceShaderDrawParametersFeatures {}
        + PhysicalDeviceVariablePointersFeatures {};

        PhysicalDeviceVulkan12Features { sampler_mirror_clamp_to_edge, subgroup_broadcast_dynamic_id }
        + PhysicalDevice8BitStorageFeatures {
            storage_buffer8_bit_access, uniform_and_storage_buffer8_bit_access, storage_push_constant8
        }
        + PhysicalDeviceBufferDeviceAddressFeatures { buffer_device_address }
        + PhysicalDeviceDescriptorIndexingFeatures {}
        + PhysicalDeviceHostQueryResetFeatures { host_query_reset }
        + PhysicalDeviceImagelessFramebufferFeatures {}
        + PhysicalDeviceScalarBlockLayoutFeatures { scalar_block_layout }
        + PhysicalDeviceSeparateDepthStencilLayoutsFeatures {}
        + PhysicalDeviceShaderAtomicInt64Features { shader_buffer_int64_atomics, shader_shared_int64_atomics }
        + PhysicalDeviceShaderFloat16Int8Features { shader_float16, shader_int8 }
        + PhysicalDeviceShaderSubgroupExtendedTypesFeatures { shader_subgroup_extended_types }
        + PhysicalDeviceTimelineSemaphoreFeatures { timeline_semaphore }
        + PhysicalDeviceUniformBufferStandardLayoutFeatures { uniform_buffer_standard_layout }
        + PhysicalDeviceVulkanMemoryModelFeatures { vulkan_memory_model, vulkan_memory_model_device_scope };

        PhysicalDeviceVulkan13Features {}
        + PhysicalDeviceImageRobustnessFeatures { robust_image_access }
        + PhysicalDeviceSubgroupSizeControlFeatures { subgroup_size_control, compute_full_subgroups }
        + PhysicalDeviceSynchronization2Features { synchronization2 }
        + PhysicalDeviceZeroInitializeWorkgroupMemoryFeatures { shader_zero_initialize_workgroup_memory };

        PhysicalDeviceCooperativeMatrixFeaturesKHR { cooperative_matrix };
        PhysicalDeviceShaderClockFeaturesKHR { shader_subgroup_clock, shader_device_clock };
        PhysicalDeviceRobustness2FeaturesEXT { robust_buffer_access2, robust_image_access2 };
        PhysicalDeviceShaderAtomicFloatFeaturesEXT {
            shader_buffer_float32_atomics, shader_buffer_float32_atomic_add,
            shader_shared_float32_atomics, shader_shared_float32_atomic_add
        };
    }
    visitor.visit(Bfloat16Features::ALL);
}

/// Answers a query, and keeps the structures of which it offers nothing.
struct Answer<'a>(OutChain<'a>, Vec<vk::StructureType>);

impl Visitor for Answer<'_> {
    fn visit<T: TaggedStructure + Copy + Debug>(&mut self, offered: T) {
        self.0.fill(offered);
        self.1.retain(|kind| *kind != T::STRUCTURE_TYPE || enabled(&offered).is_empty());
    }
}

/// Gathers what a chain asks for beyond the offer.
struct Missing<'a>(&'a InChain<'a>, Vec<String>);

impl Visitor for Missing<'_> {
    fn visit<T: TaggedStructure + Copy + Debug>(&mut self, offered: T) {
        self.1.extend(self.0.find::<T>().into_iter().flat_map(|wanted| beyond(wanted, &offered)));
    }
}

/// The features that a structure sets. Its debug text is the only list of its fields that ash has.
fn enabled(features: &impl Debug) -> Vec<String> {
    let text = format!("{features:?}");
    let fields = text.split([',', '{', '}']).filter_map(|field| field.trim().split_once(": "));
    fields.filter(|(_, value)| *value == "1").map(|(name, _)| as_in_c(name)).collect()
}

fn as_in_c(field: &str) -> String {
    let word = |(position, word): (usize, &str)| match word {
        _ if position == 0 => word.to_owned(),
        "bc" | "etc2" | "astc" => word.to_uppercase(),
        "ldr" | "hdr" => format!("_{}", word.to_uppercase()),
        _ => word[..1].to_uppercase() + &word[1..],
    };
    field.split('_').filter(|word| !word.is_empty()).enumerate().map(word).collect()
}

fn beyond<T: Debug>(wanted: &T, offered: &T) -> Vec<String> {
    let offered = enabled(offered);
    enabled(wanted).into_iter().filter(|name| !offered.contains(name)).collect()
}

/// The names of the features that a new device asks for and cannot have. A structure of an
/// extension that the driver lacks is skipped, as Vulkan requires.
pub fn missing(wanted: Option<&vk::PhysicalDeviceFeatures>, chain: &InChain) -> Vec<String> {
    let mut missing = Missing(chain, wanted.map(|it| beyond(it, &core())).unwrap_or_default());
    visit_offered(&mut missing);
    missing.1
}

pub extern "system" fn features(_: &PhysicalDevice, out: Out<vk::PhysicalDeviceFeatures>) {
    out.write(core());
}

pub unsafe extern "system" fn features2(_: &PhysicalDevice, out: &mut vk::PhysicalDeviceFeatures2) {
    out.features = core();
    // SAFETY: valid usage.
    let chain = unsafe { OutChain::new(&out.p_next) };
    let asked = chain.types().collect();
    let mut answer = Answer(chain, asked);
    visit_offered(&mut answer);
    let name = |kind| format!("`{kind:?}`").replace("PHYSICAL_DEVICE_", "");
    refusals::was_asked_about(answer.1.into_iter().map(name));
}
