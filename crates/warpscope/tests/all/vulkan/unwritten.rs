//! Device memory that nothing wrote.

use ash::vk;

use super::{Program, increment};
use crate::support::shader;

#[test]
#[ignore = "needs the Vulkan loader"]
fn device_memory_is_defined_by_fills_copies_and_stores() {
    let program = Program::new(|client, variant| unsafe {
        let (device, add) = (&client.device, client.pipeline("add", &increment()));
        let [data, other] = ["sums", "other"].map(|name| client.unwritten_buffer(name, 8, false));
        let store = |body| client.pipeline("start", &shader("", body));
        client.run(|commands| match variant {
            "fill" => device.cmd_fill_buffer(commands, data.handle, 0, 16, 0),
            "short fill" => device.cmd_fill_buffer(commands, data.handle, 0, 12, 0),
            "store" => client.dispatch(commands, store("data[i] = 0;"), data),
            "short store" => client.dispatch(commands, store("if (i > 0) data[i] = 0;"), data),
            "copy" | "copy of nothing" => {
                let from = if variant == "copy" { client.buffer("zeros", &[0; 8]) } else { other };
                let all = vk::BufferCopy::default().size(32);
                device.cmd_copy_buffer(commands, from.handle, data.handle, &[all]);
            }
            _ => {}
        });
        client.run(|commands| client.dispatch(commands, add, data));
    });
    program.are_clean(&["fill", "store", "copy"]);
    program.report("[uninitialized]", &["", "short fill", "short store", "copy of nothing"]);
    // What a dispatch that is left out may write counts as written.
    program.exec("--only add", "store").exits(0);
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn mapped_memory_is_defined_where_the_host_wrote_it() {
    let program = Program::new(|client, variant| unsafe {
        let (data, add) =
            (client.unwritten_buffer("sums", 8, true), client.pipeline("add", &increment()));
        (0..4).filter(|word| variant != word.to_string()).for_each(|word| data.write(word, 0));
        client.run(|commands| client.dispatch(commands, add, data));
        if variant != "second half" {
            (4..8).for_each(|word| data.write(word, 0));
        }
        client.run(|commands| {
            client.bind(commands, add, data.whole());
            client.device.cmd_dispatch(commands, 2, 1, 1);
        });
    });
    program.is_clean();
    program.report("[uninitialized]", &["0", "2", "3", "second half"]);
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn all_three_indirect_counts_must_be_written() {
    let program = Program::new(|client, variant| unsafe {
        let (data, add) = (client.buffer("data", &[0; 4]), client.pipeline("add", &increment()));
        let counts = client.unwritten_buffer("counts", 3, false);
        client.run(|commands| {
            let len = if variant == "only x" { 4 } else { 12 };
            client.device.cmd_fill_buffer(commands, counts.handle, 0, len, 1);
            client.full_barrier(commands);
            client.bind(commands, add, data.whole());
            client.device.cmd_dispatch_indirect(commands, counts.handle, 0);
        });
    });
    program.is_clean();
    program.report("`counts` is read as indirect arguments before it is written", &["only x"]);
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn vectors_may_reach_into_padding() {
    let program = Program::new(|client, variant| unsafe {
        let source =
            shader("layout(binding = 0) buffer Quads { uvec4 quads[]; };", "quads[i] *= 2;");
        let (data, double) =
            (client.unwritten_buffer("data", 16, true), client.pipeline("double", &source));
        let is_written = |word: &usize| match variant {
            "rounded up" => *word < 14,
            "vec3" => word % 4 < 3,
            "gap" => *word != 5,
            _ => *word < 12,
        };
        (0..16).filter(is_written).for_each(|word| data.write(word, 1));
        client.run(|commands| client.dispatch(commands, double, data));
    });
    program.are_clean(&["rounded up", "vec3"]);
    program.report("[uninitialized]", &["gap", "whole vector"]);
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn push_constants_must_be_pushed() {
    let program = Program::new(|client, variant| unsafe {
        let block = "layout(push_constant) uniform Push { uint from; uint by; uint unused; };";
        let copy = client.pipeline("copy", &shader(block, "data[i] = by;"));
        let (data, stage) = (client.buffer("data", &[0; 4]), vk::ShaderStageFlags::COMPUTE);
        client.run(|commands| {
            if let Ok(offset) = variant.parse() {
                client.device.cmd_push_constants(commands, copy.layout, stage, offset, &[1; 4]);
            }
            client.dispatch(commands, copy, data);
        });
    });
    program.exec_invalid("4").exits(0);
    for variant in ["", "0", "8"] {
        program.exec_invalid(variant).exits(1).says("[uninitialized]").says("`by` is at byte 4");
    }
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn a_copy_of_unwritten_bytes_into_mapped_memory_is_unwritten() {
    let program = Program::new(|client, variant| unsafe {
        let add = client.pipeline("add", &increment());
        let from = client.unwritten_buffer("local", 4, false);
        let data = client.unwritten_buffer("sums", 4, true);
        let all = vk::BufferCopy::default().size(16);
        client.run(|it| client.device.cmd_copy_buffer(it, from.handle, data.handle, &[all]));
        if variant == "cleared" {
            (0..4).for_each(|word| data.write(word, 0));
        }
        client.run(|commands| client.dispatch(commands, add, data));
    });
    program.are_clean(&["cleared"]);
    program.report("[uninitialized]", &[""]);
}
