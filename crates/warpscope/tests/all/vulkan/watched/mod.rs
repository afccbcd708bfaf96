//! Programs on the system's driver, under the layer. They need a lavapipe with descriptor indexing,
//! and `glslangValidator` for graphics shaders.

mod commands;
mod descriptors;
mod graphics;
mod passes;
mod stage;
mod textures;

use ash::{ext, khr, vk};

use super::Program;
use super::client::{Buffer, Client, Pipeline};
use crate::support::{Ended, shader};

/// The value that each test's shader should come to read.
const SECRET: u32 = 77;

/// A program whose device has every feature that these tests use.
fn program(main: impl FnOnce(&Client, &str)) -> Program {
    Program::without_client(|variant| main(&unsafe { client() }, variant))
}

unsafe fn client() -> Client {
    let mut client = Client::new();
    let extensions = [
        khr::push_descriptor::NAME,
        khr::dynamic_rendering::NAME,
        ext::inline_uniform_block::NAME,
        ext::conditional_rendering::NAME,
    ];
    let extensions = extensions.map(|name| name.as_ptr());
    let mut chain = (
        vk::PhysicalDeviceVulkan12Features::default(),
        vk::PhysicalDeviceDynamicRenderingFeatures::default(),
        vk::PhysicalDeviceInlineUniformBlockFeatures::default(),
        vk::PhysicalDeviceConditionalRenderingFeaturesEXT::default(),
    );
    let mut features = vk::PhysicalDeviceFeatures2::default()
        .push_next(&mut chain.0)
        .push_next(&mut chain.1)
        .push_next(&mut chain.2)
        .push_next(&mut chain.3);
    client.instance.get_physical_device_features2(client.physical, &mut features);
    features.features.robust_buffer_access = vk::FALSE;
    let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
    let info = vk::DeviceCreateInfo::default()
        .queue_create_infos(&queues)
        .enabled_extension_names(&extensions)
        .push_next(&mut features);
    client.device = client.instance.create_device(client.physical, &info, None).unwrap();
    client.queue = client.device.get_device_queue(0, 0);
    client.pool = client.device.create_command_pool(&Default::default(), None).unwrap();
    client
}

/// A shader that stores a value. In the variant `racy` it races, but only if that is the secret.
fn probe(variant: &str, declarations: &str, value: &str) -> String {
    let race = if variant == "racy" {
        format!("if (value == {SECRET}) data[0] = i; else")
    } else {
        String::new()
    };
    shader(declarations, &format!("uint value = uint({value}); {race} data[i] = value;"))
}

/// The driver ran the probe as it would have without warpscope.
unsafe fn assert_probed(variant: &str, data: Buffer) {
    assert!(variant == "racy" || data.read() == [SECRET; 4], "{:?}", data.read());
}

unsafe fn pushed_pipeline(client: &Client, source: &str, second: vk::DescriptorType) -> Pipeline {
    let pushed = vk::DescriptorSetLayoutCreateFlags::PUSH_DESCRIPTOR_KHR;
    client.pipeline_with("probe", source, &[vk::DescriptorType::STORAGE_BUFFER, second], pushed)
}

impl Program {
    fn watch(&self, flags: &str, variant: &str) -> Ended {
        println!("variant `{variant}`");
        self.exec(&format!("--driver system {flags}"), variant)
    }

    /// The engine read the same value as the driver, and its checks rest on that value.
    #[track_caller]
    fn sees_the_secret(&self) {
        self.watch("--compare --deny warnings", "").exits(0).says("clean");
        self.watch("", "racy").exits(1).says("error[race]");
    }
}
