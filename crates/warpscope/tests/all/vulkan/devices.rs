//! What a program asks for is honoured, or refused and named.

use ash::{ext, khr, vk};

use super::client::Client;
use super::images::Image;
use super::{Program, increment};

#[test]
#[ignore = "needs the Vulkan loader"]
fn each_kind_of_robust_access_covers_only_its_own_resources() {
    let program = Program::without_client(|variant| unsafe {
        let (feature, body) = variant.split_once(": ").unwrap();
        let mut second = vk::PhysicalDeviceRobustness2FeaturesEXT::default()
            .robust_buffer_access2(feature == "buffers2")
            .robust_image_access2(feature == "images2");
        let mut images = vk::PhysicalDeviceImageRobustnessFeatures::default()
            .robust_image_access(feature == "images");
        let core = vk::PhysicalDeviceFeatures::default()
            .robust_buffer_access(feature.starts_with("buffers"));
        let wanted = vk::PhysicalDeviceFeatures2::default().features(core);
        let extensions = [ext::robustness2::NAME, ext::image_robustness::NAME];
        let client =
            &Client::with(&extensions, wanted.push_next(&mut second).push_next(&mut images));
        let client = client.as_ref().unwrap();
        let image = Image::new(client);
        client.run(|commands| {
            image.prepare(client, commands);
            image.dispatch(client, commands, body);
        });
    });
    let (texel, word) = ("data[i] = imageLoad(picture, ivec2(i, 9)).x;", "data[i] = data[i + 9];");
    let table = [
        ("none", "error", "error"),
        ("buffers", "error", "warning"),
        ("buffers2", "error", "note"),
        ("images", "note", "error"),
        ("images2", "note", "error"),
    ];
    for (feature, of_texel, of_word) in table {
        for (body, severity) in [(texel, of_texel), (word, of_word)] {
            program
                .exec("", &format!("{feature}: {body}"))
                .says(&format!("{severity}[out-of-bounds]"));
        }
    }
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn a_refused_device_is_explained() {
    let program = Program::without_client(|variant| unsafe {
        let core =
            vk::PhysicalDeviceFeatures::default().texture_compression_bc(variant != "extension");
        let mut second = vk::PhysicalDeviceRobustness2FeaturesEXT::default().null_descriptor(true);
        let wanted = vk::PhysicalDeviceFeatures2::default().features(core);
        let (result, expected) = match variant {
            "extension" => (
                Client::with(&[khr::ray_query::NAME], wanted),
                vk::Result::ERROR_EXTENSION_NOT_PRESENT,
            ),
            _ => (
                Client::with(&[ext::robustness2::NAME], wanted.push_next(&mut second)),
                vk::Result::ERROR_FEATURE_NOT_PRESENT,
            ),
        };
        assert_eq!(result.err(), Some(expected));
        if variant == "retry" {
            let client = Client::new();
            let (data, add) =
                (client.buffer("counts", &[0; 4]), client.pipeline("add", &increment()));
            client.run(|commands| client.dispatch(commands, add, data));
        }
    })
    .on_own_device();
    program.exec_invalid("").exits(3).says("lacks `nullDescriptor`, `textureCompressionBC`");
    program.exec_invalid("extension").exits(3).says("VK_KHR_ray_query").says("did not use it");
    program.exec_invalid("retry").exits(0).says("note: `vkCreateDevice` was refused");
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn a_program_that_passes_the_device_over_is_told_what_it_asked() {
    let program = Program::without_client(|variant| unsafe {
        let entry = ash::Entry::load().unwrap();
        let about = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
        let info = vk::InstanceCreateInfo::default().application_info(&about);
        if variant == "window" {
            let names = [khr::xcb_surface::NAME.as_ptr()];
            return assert!(
                entry.create_instance(&info.enabled_extension_names(&names), None).is_err()
            );
        }
        let instance = entry.create_instance(&info, None).unwrap();
        let physical = instance.enumerate_physical_devices().unwrap()[0];
        let mut indexing = vk::PhysicalDeviceDescriptorIndexingFeatures::default();
        let mut all = vk::PhysicalDeviceFeatures2::default().push_next(&mut indexing);
        instance.get_physical_device_features2(physical, &mut all);
        let _ =
            instance.get_physical_device_format_properties(physical, vk::Format::BC7_UNORM_BLOCK);
    })
    .on_own_device();
    let report =
        program.exec_invalid("").exits(3).says("asked for Vulkan 1.3, and the device has 1.2");
    report.says("`BC7_UNORM_BLOCK` and `DESCRIPTOR_INDEXING_FEATURES`");
    program.exec_invalid("window").exits(3).says("VK_KHR_xcb_surface").says("made no instance");
}
