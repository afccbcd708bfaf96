//! Descriptors whose contents are known only at submission.

use ash::vk::{self, DescriptorBindingFlags as Flags, DescriptorType as Type};

use super::{Client, Pipeline, SECRET, assert_probed, probe, program};
use crate::support::Ended;

/// With `data`, and a second binding of this type, count and flags.
unsafe fn pipeline_and_set(
    client: &Client,
    source: &str,
    (kind, count, flags): (Type, u32, Flags),
) -> (Pipeline, vk::DescriptorSet) {
    let (device, stage) = (&client.device, vk::ShaderStageFlags::COMPUTE);
    let binding = vk::DescriptorSetLayoutBinding::default().stage_flags(stage);
    let bindings = [
        binding.descriptor_type(Type::STORAGE_BUFFER).descriptor_count(1),
        binding.binding(1).descriptor_type(kind).descriptor_count(count),
    ];
    let flags = [Flags::empty(), flags];
    let mut flags = vk::DescriptorSetLayoutBindingFlagsCreateInfo::default().binding_flags(&flags);
    let info = vk::DescriptorSetLayoutCreateInfo::default()
        .flags(vk::DescriptorSetLayoutCreateFlags::UPDATE_AFTER_BIND_POOL)
        .bindings(&bindings)
        .push_next(&mut flags);
    let sets = [device.create_descriptor_set_layout(&info, None).unwrap()];
    let pipeline = client.pipeline_on("probe", source, sets[0]);

    let sizes = [(Type::STORAGE_BUFFER, 1), (kind, count)]
        .map(|(ty, descriptor_count)| vk::DescriptorPoolSize { ty, descriptor_count });
    let mut inline = vk::DescriptorPoolInlineUniformBlockCreateInfo::default()
        .max_inline_uniform_block_bindings(1);
    let info = vk::DescriptorPoolCreateInfo::default()
        .flags(vk::DescriptorPoolCreateFlags::UPDATE_AFTER_BIND);
    let pool = device
        .create_descriptor_pool(&info.max_sets(1).pool_sizes(&sizes).push_next(&mut inline), None);
    let counts = [count / 2];
    let mut counts =
        vk::DescriptorSetVariableDescriptorCountAllocateInfo::default().descriptor_counts(&counts);
    let info =
        vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool.unwrap()).set_layouts(&sets);
    (pipeline, device.allocate_descriptor_sets(&info.push_next(&mut counts)).unwrap()[0])
}

unsafe fn write(
    client: &Client,
    set: vk::DescriptorSet,
    [binding, element]: [u32; 2],
    buffer: vk::DescriptorBufferInfo,
) {
    let write = vk::WriteDescriptorSet::default()
        .dst_set(set)
        .dst_binding(binding)
        .dst_array_element(element);
    client.device.update_descriptor_sets(
        &[write.descriptor_type(Type::STORAGE_BUFFER).buffer_info(&[buffer])],
        &[],
    );
}

#[test]
#[ignore = "needs lavapipe"]
fn a_partly_bound_array_of_variable_length_is_updated_after_binding() {
    let program = program(|client, variant| unsafe {
        let array = "#extension GL_EXT_nonuniform_qualifier : require\n";
        let source = probe(
            variant,
            "layout(binding = 1) readonly buffer All { uint word; } all[];",
            "all[all[1].word].word",
        );
        let source = source.replacen('\n', &format!("\n{array}"), 1);
        let flags =
            Flags::UPDATE_AFTER_BIND | Flags::PARTIALLY_BOUND | Flags::VARIABLE_DESCRIPTOR_COUNT;
        let (pipeline, set) = pipeline_and_set(client, &source, (Type::STORAGE_BUFFER, 16, flags));
        let data = client.buffer("data", &[0; 4]);
        write(client, set, [0, 0], data.whole());
        write(client, set, [1, 5], client.buffer("old", &[1]).whole());
        client.run(|commands| {
            client.bind_set(commands, pipeline, set, &[]);
            client.device.cmd_dispatch(commands, 1, 1, 1);
            write(client, set, [1, 1], client.buffer("index", &[5]).whole());
            write(client, set, [1, 5], client.buffer("new", &[SECRET]).whole());
        });
        assert_probed(variant, data);
    });
    program.sees_the_secret();
}

#[test]
#[ignore = "needs lavapipe"]
fn an_inline_uniform_block_is_written_in_part() {
    let program = program(|client, variant| unsafe {
        let source =
            probe(variant, "layout(binding = 1) uniform Inline { uint unused, word; };", "word");
        let kind = Type::INLINE_UNIFORM_BLOCK;
        let (pipeline, set) = pipeline_and_set(client, &source, (kind, 16, Flags::empty()));
        let (data, bytes) = (client.buffer("data", &[0; 4]), SECRET.to_ne_bytes());
        write(client, set, [0, 0], data.whole());
        let mut block = vk::WriteDescriptorSetInlineUniformBlock::default().data(&bytes);
        let write =
            vk::WriteDescriptorSet::default().dst_set(set).dst_binding(1).dst_array_element(4);
        client.device.update_descriptor_sets(
            &[write.descriptor_type(kind).descriptor_count(4).push_next(&mut block)],
            &[],
        );
        client.run(|commands| {
            client.bind_set(commands, pipeline, set, &[]);
            client.device.cmd_dispatch(commands, 1, 1, 1);
        });
        assert_probed(variant, data);
    });
    program.sees_the_secret();
}

#[test]
#[ignore = "needs lavapipe"]
fn a_chain_of_the_drivers_addresses_is_followed_and_captured() {
    let program = program(|client, variant| unsafe {
        let types =
            "layout(buffer_reference, buffer_reference_align = 4) buffer Leaf { uint word; };
            layout(buffer_reference, buffer_reference_align = 8) buffer Node { Leaf leaf; };
            layout(push_constant) uniform Root { Node node; };";
        let source = probe(variant, types, "node.leaf.word");
        let source = source.replacen('\n', "\n#extension GL_EXT_buffer_reference : require\n", 1);
        let address = |words: &[u32]| {
            let info =
                vk::BufferDeviceAddressInfo::default().buffer(client.buffer("link", words).handle);
            client.device.get_buffer_device_address(&info)
        };
        let leaf = address(&[0, SECRET]) + 4;
        let root = address(&[leaf as u32, (leaf >> 32) as u32]).to_ne_bytes();
        let (pipeline, data) = (client.pipeline("probe", &source), client.buffer("data", &[0; 4]));
        client.run(|commands| {
            client.device.cmd_push_constants(
                commands,
                pipeline.layout,
                vk::ShaderStageFlags::COMPUTE,
                0,
                &root,
            );
            client.dispatch(commands, pipeline, data);
        });
        assert_probed(variant, data);
    });
    program.sees_the_secret();
    program.watch("--capture jobs", "").exits(0);
    program.0.run("check jobs/001/job.toml --save data=data.bin").exits(0);
    assert_eq!(program.0.words("data.bin"), [SECRET; 4]);
}

#[test]
#[ignore = "needs lavapipe"]
fn what_a_dispatch_in_flight_uses_must_stay() {
    let program = program(|client, variant| unsafe {
        let source = probe("", "layout(binding = 1) readonly buffer One { uint word; };", "word");
        let flags = Flags::UPDATE_AFTER_BIND | Flags::UPDATE_UNUSED_WHILE_PENDING;
        let (pipeline, set) = pipeline_and_set(client, &source, (Type::STORAGE_BUFFER, 1, flags));
        let [data, old, new] = ["data", "old", "new"].map(|it| client.buffer(it, &[SECRET; 4]));
        write(client, set, [0, 0], data.whole());
        write(client, set, [1, 0], old.whole());
        let fence = client.submit(|commands| {
            client.bind_set(commands, pipeline, set, &[]);
            client.device.cmd_dispatch(commands, 1, 1, 1);
        });
        if variant != "early" {
            client.wait(fence);
        }
        write(client, set, [1, 0], new.whole());
        client.device.destroy_buffer(old.handle, None);
        client.wait(fence);
    });
    program.watch("", "").exits(0).says("clean");
    program.watch("--only prob", "").exits(0);
    program.watch("--only Dispatch", "").exits(3);
    let mut invalid = program.command("--driver system", "early");
    let early = Ended::of(invalid.env_remove("VK_INSTANCE_LAYERS"));
    early.exits(3).says("a descriptor set was changed while").says("`old` was destroyed while");
}

#[test]
#[ignore = "needs lavapipe"]
fn only_the_unused_elements_of_an_array_may_change_in_flight() {
    let program = program(|client, element| unsafe {
        let array = "layout(binding = 1) readonly buffer All { uint word; } all[4];";
        let flags = Flags::UPDATE_UNUSED_WHILE_PENDING | Flags::PARTIALLY_BOUND;
        let source = probe("", array, "all[all[0].word].word");
        let (pipeline, set) = pipeline_and_set(client, &source, (Type::STORAGE_BUFFER, 4, flags));
        let [data, index, used, unused] = [(); 4].map(|()| client.buffer("b", &[1; 4]).whole());
        write(client, set, [0, 0], data);
        for (at, buffer) in (0..).zip([index, used, unused]) {
            write(client, set, [1, at], buffer);
        }
        let fence = client.submit(|commands| {
            client.bind_set(commands, pipeline, set, &[]);
            client.device.cmd_dispatch(commands, 1, 1, 1);
        });
        write(client, set, [1, element.parse().unwrap()], index);
        client.wait(fence);
    });
    program.watch("", "2").exits(0).says("clean");
    program.watch("", "1").exits(3).says("a descriptor set was changed while");
}
