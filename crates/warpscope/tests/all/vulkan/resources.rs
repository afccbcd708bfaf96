use ash::vk::{self, DescriptorType as Type};

use super::client::{Buffer, Client, Pipeline};
use super::{Program, increment};

/// A pipeline that increments a buffer, and an allocated set that holds this one.
unsafe fn increment_with_set(client: &Client, buffer: Buffer) -> (Pipeline, vk::DescriptorSet) {
    let add =
        client.pipeline_with("add", &increment(), &[Type::STORAGE_BUFFER], Default::default());
    let set = client.new_set(add, Type::STORAGE_BUFFER);
    point_at(client, set, buffer);
    (add, set)
}

unsafe fn point_at(client: &Client, set: vk::DescriptorSet, buffer: Buffer) {
    let write =
        vk::WriteDescriptorSet::default().dst_set(set).descriptor_type(Type::STORAGE_BUFFER);
    client.device.update_descriptor_sets(&[write.buffer_info(&[buffer.whole()])], &[]);
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn templates_dynamic_offsets_and_indirect_dispatches_work() {
    let program = Program::new(|client, _| unsafe {
        let (device, kinds) = (&client.device, [Type::STORAGE_BUFFER_DYNAMIC]);
        let (data, counts) = (client.buffer("data", &[0; 16]), client.buffer("counts", &[0; 3]));
        let add = client.pipeline_with("add", &increment(), &kinds, Default::default());
        let set = client.new_set(add, kinds[0]);
        let entries = [vk::DescriptorUpdateTemplateEntry::default()
            .descriptor_type(kinds[0])
            .descriptor_count(1)];
        let info =
            vk::DescriptorUpdateTemplateCreateInfo::default().descriptor_set_layout(add.set_layout);
        let template = device
            .create_descriptor_update_template(&info.descriptor_update_entries(&entries), None);
        let half = data.whole().range(32);
        device.update_descriptor_set_with_template(
            set,
            template.unwrap(),
            (&raw const half).cast(),
        );
        client.run(|commands| {
            device.cmd_fill_buffer(commands, data.handle, 0, 32, 5);
            device.cmd_update_buffer(
                commands,
                counts.handle,
                0,
                bytemuck::cast_slice(&[2u32, 1, 1]),
            );
            client.full_barrier(commands);
            client.bind_set(commands, add, set, &[16]);
            device.cmd_dispatch_indirect(commands, counts.handle, 0);
        });
        assert_eq!(data.read(), [[5; 4], [6; 4], [1; 4], [0; 4]].concat());
    });
    program.is_clean();
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn a_shader_reaches_a_buffer_through_its_address() {
    let program = Program::new(|client, _| unsafe {
        let source = "#version 450
            #extension GL_EXT_buffer_reference : require
            layout(local_size_x = 4) in;
            layout(buffer_reference) buffer Words { uint at[]; };
            layout(binding = 0) buffer Table { Words words; };
            void main() { words.at[gl_LocalInvocationIndex] *= 2; }";
        let (data, double) =
            (client.buffer("data", &[1, 2, 3, 4]), client.pipeline("double", source));
        let address = client
            .device
            .get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(data.handle));
        let table = client.buffer("table", &[address as u32, (address >> 32) as u32]);
        client.run(|commands| client.dispatch(commands, double, table));
        assert_eq!(data.read(), [2, 4, 6, 8]);
    });
    program.is_clean();
    program.exec("--capture jobs", "").exits(0);
    program.0.run("check jobs/001/job.toml --deny warnings --save data=data.bin").exits(0);
    assert_eq!(program.0.words("data.bin"), [2, 4, 6, 8]);
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn a_changed_set_or_a_destroyed_buffer_is_not_clean() {
    let program = Program::new(|client, variant| unsafe {
        let device = &client.device;
        let [first, second] = ["first", "second"].map(|name| client.buffer(name, &[0; 4]));
        let (add, set) = increment_with_set(client, first);
        if variant == "destroyed" {
            device.destroy_buffer(first.handle, None);
        }
        client.run(|commands| {
            client.bind_set(commands, add, set, &[]);
            device.cmd_dispatch(commands, 1, 1, 1);
            if variant == "changed" {
                point_at(client, set, second);
            }
        });
    });
    program.is_clean();
    // A real driver may crash on these.
    let program = program.on_own_device();
    program.exec_invalid("changed").exits(3).says("between recording and submission");
    program.exec_invalid("destroyed").exits(3).says("its buffer has been destroyed");
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn objects_must_be_left_alone_until_the_host_has_waited() {
    let program = Program::new(|client, variant| unsafe {
        let device = &client.device;
        let [first, second] = ["first", "second"].map(|name| client.buffer(name, &[0; 4]));
        let (add, set) = increment_with_set(client, first);
        let fence = client.submit(|commands| {
            client.bind_set(commands, add, set, &[]);
            device.cmd_dispatch(commands, 1, 1, 1);
        });
        if variant.is_empty() {
            client.wait(fence);
        }
        point_at(client, set, second);
        device.reset_command_pool(client.pool, Default::default()).unwrap();
        device.destroy_pipeline(add.handle, None);
        device.free_memory(first.memory, None);
    });
    program.is_clean();
    let report = program.exec_invalid("early").exits(3).says("a descriptor set was changed while");
    report
        .says("a command buffer was reset while")
        .says("memory was freed while")
        .says("a pipeline was destroyed while");
}
