//! Jobs with several queues, transfers of ownership, image layouts and graphics stages.

use crate::support::{Ended, Folder};

const FILL: &str = "#version 450
layout(local_size_x = 64) in;
layout(binding = 0) writeonly buffer Data { uint data[]; };
void main() { data[gl_GlobalInvocationID.x] = 1; }";

const COPY: &str = "#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Data { uint data[]; };
layout(binding = 1) writeonly buffer Other { uint other[]; };
void main() { other[gl_GlobalInvocationID.x] = data[gl_GlobalInvocationID.x]; }";

const PAINT: &str = "#version 450
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0, r32ui) uniform writeonly uimage2D picture;
void main() { imageStore(picture, ivec2(gl_GlobalInvocationID.xy), uvec4(1)); }";

const SCAN: &str = "#version 450
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0, r32ui) uniform readonly uimage2D picture;
layout(binding = 1) writeonly buffer Other { uint other[]; };
void main() { other[gl_LocalInvocationIndex] = imageLoad(picture, ivec2(gl_GlobalInvocationID.xy)).x; }";

const WRITE: &str = "dispatch = 'fill', groups = 1";
const READ: &str = "dispatch = 'copy', groups = 1";
const PAINTING: &str = "dispatch = 'paint', groups = 1";
const SIGNAL: &str = "signal = 's', stage = 'all_commands', semaphore = true";
const WAIT: &str = "wait = 's', stage = 'compute_shader'";
const AFTER_WRITE: &str = "src_stage = 'compute_shader', src_access = 'shader_write'";

/// `keys` are further keys of the buffer `data` and the image `picture`.
fn check_with([buffer, image]: [&str; 2], steps: &[&str]) -> Ended {
    let steps: Vec<_> = steps.iter().map(|step| format!("{{ {step} }},\n")).collect();
    let job = format!(
        "api = 'vulkan'
        shaders = {{ fill.path = 'fill.comp', copy.path = 'copy.comp', paint.path = 'paint.comp', scan.path = 'scan.comp' }}
        buffers.data = {{ count = 64 {buffer} }}
        buffers.other = {{ count = 64 }}
        images.picture = {{ format = 'r32ui', size = [8, 8] {image} }}
        steps = [\n{}]",
        steps.concat()
    );
    let shaders =
        [("fill.comp", FILL), ("copy.comp", COPY), ("paint.comp", PAINT), ("scan.comp", SCAN)];
    let folder = Folder::with(&shaders);
    folder.write("job.toml", job);
    folder.run("check job.toml --deny warnings")
}

fn check(steps: &[&str]) -> Ended {
    check_with(["", ", layout = 'general'"], steps)
}

fn barrier_to(stage: &str, access: &str, rest: &str) -> String {
    format!("barrier = {{ {AFTER_WRITE}, dst_stage = '{stage}', dst_access = '{access}' {rest} }}")
}

#[test]
fn only_a_semaphore_or_the_host_orders_two_queues() {
    let other = "queue = 'other'";
    check(&[WRITE, SIGNAL, other, WAIT, READ]).exits(0);
    check(&[WRITE, "fence = 'f'", "wait = 'f'", other, READ]).exits(0);
    check(&[WRITE, "sync = 'finish'", other, READ]).exits(0);
    check(&[WRITE, other, READ]).exits(1).says("on another queue, with no semaphore");
    check(&[READ, other, WRITE]).exits(1).says("make `other` wait for it");
    check(&[WRITE, "barrier = 'all'", other, "barrier = 'all'", READ]).exits(1);
    check(&[WRITE, other, "sync = 'finish'", READ]).exits(1);
    check(&[SIGNAL, WRITE, other, WAIT, READ]).exits(1).says("signalled before the first");
    check(&[WRITE, "signal = 's', stage = 'all_commands'", other, WAIT, READ]).exits(1);
    let late = "wait = 's', stage = 'vertex_shader'";
    check(&[WRITE, SIGNAL, other, late, "draw.vertices = 'data'"]).exits(1).says("later stages");
}

#[test]
fn semaphores_chain_through_a_third_queue_and_to_the_host() {
    let (second, third) = ("queue = 'second'", "queue = 'third'");
    check(&[WRITE, SIGNAL, second, WAIT, SIGNAL, third, WAIT, READ]).exits(0);
    check(&[WRITE, SIGNAL, second, SIGNAL, third, WAIT, READ]).exits(1);
    let (finish, upload) = ("sync = 'finish'", "write = 'data', value = 1, mapped = true");
    check(&[READ, SIGNAL, second, WAIT, finish, upload]).exits(0);
    check(&[READ, second, finish, upload]).exits(1).says("[host-race]");
}

#[test]
fn another_family_must_acquire_what_was_released_to_it() {
    let other = "queue = 'other', family = 1";
    let transfer = |to: u32| {
        let families = format!(", buffer = 'data', src_family = 0, dst_family = {to}");
        barrier_to("compute_shader", "shader_read", &families)
    };
    let (right, wrong) = (&*transfer(1), &*transfer(2));
    check(&[WRITE, right, SIGNAL, other, WAIT, right, READ]).exits(0);
    check(&[WRITE, SIGNAL, other, WAIT, READ]).exits(1).says("does not own it");
    check(&[WRITE, right, SIGNAL, other, WAIT, READ]).exits(1).says("no matching barrier");
    check(&[WRITE, SIGNAL, other, WAIT, right, READ]).exits(1).says("on both queues");
    check(&[WRITE, wrong, SIGNAL, other, WAIT, right, READ]).exits(1).says("to family 2");
    // Neither shared contents nor those that are overwritten need a transfer.
    check_with([", sharing = 'concurrent'", ""], &[WRITE, SIGNAL, other, WAIT, READ]).exits(0);
    check(&[WRITE, SIGNAL, other, WAIT, WRITE]).exits(0);
}

#[test]
fn an_image_changes_its_layout_once_between_release_and_acquire() {
    let change = ", image = 'picture', src_family = 0, dst_family = 1, old_layout = 'general', \
                  new_layout = 'shader_read_only_optimal'";
    let transfer = &*barrier_to("fragment_shader", "shader_read", change);
    let (other, wait) = ("queue = 'other', family = 1", "wait = 's', stage = 'fragment_shader'");
    let draw = "stage = 'fragment_shader', \
                draw.texture = { image = 'picture', layout = 'shader_read_only_optimal' }";
    check(&[PAINTING, transfer, SIGNAL, other, wait, transfer, draw]).exits(0);
    check(&[PAINTING, transfer, SIGNAL, other, wait, draw]).exits(1).says("error[missing-barrier]");
}

#[test]
fn each_use_by_graphics_needs_its_own_stage_and_access() {
    let uses = [
        ("draw.vertices = 'data'", "vertex_input", "vertex_attribute_read"),
        ("draw.indices = 'data'", "vertex_input", "index_read"),
        ("draw.indirect = 'data'", "draw_indirect", "indirect_command_read"),
        ("draw.storage = 'data', stage = 'vertex_shader'", "vertex_shader", "shader_read"),
        ("draw.storage = 'data', stage = 'fragment_shader'", "fragment_shader", "shader_read"),
        ("draw.uniforms = 'data', stage = 'fragment_shader'", "fragment_shader", "uniform_read"),
        ("draw.input_attachment = 'picture'", "fragment_shader", "input_attachment_read"),
        ("draw.framebuffer_read = 'picture'", "color_attachment_output", "color_attachment_read"),
        ("draw.blit_source = 'picture'", "blit", "transfer_read"),
        ("draw.resolve_source = 'picture'", "resolve", "transfer_read"),
    ];
    for (index, (draw, stage, access)) in uses.into_iter().enumerate() {
        check(&[WRITE, PAINTING, &barrier_to(stage, access, ""), draw]).exits(0);
        let (_, stage, access) = uses[(index + 1) % uses.len()];
        check(&[WRITE, PAINTING, &barrier_to(stage, access, ""), draw])
            .exits(1)
            .says("error[missing-barrier]");
    }
}

#[test]
fn a_dispatch_follows_what_a_draw_writes_and_two_draws_are_not_judged() {
    let store = "draw.storage_write = 'data', stage = 'fragment_shader'";
    let from = |stage| {
        let barrier = barrier_to("compute_shader", "shader_read", "");
        barrier.replacen("compute_shader", stage, 1)
    };
    check(&[store, &from("fragment_shader"), READ]).exits(0);
    check(&[store, &from("vertex_shader"), READ]).exits(1).says("FRAGMENT_SHADER");
    check(&[store, "draw.vertices = 'data'"]).exits(0);
}

#[test]
fn a_guess_says_so_and_is_a_warning_if_the_draw_could_avoid_the_bytes() {
    let draw = "draw.vertices = 'data', guess = true";
    check(&[WRITE, draw]).says("error[missing-barrier]").says("it is a guess");
    let half = "dispatch = 'fill', groups = 1, bind.data = { buffer = 'data', bytes = 256 }";
    let ended = check_with([" ,type = 'u64'", ""], &[half, draw]);
    ended.says("warning[missing-barrier]").says("it is a guess");
}

#[test]
fn a_step_must_name_the_layout_that_the_image_is_in() {
    let change = |old: &str, new: &str| {
        let layouts = format!(", image = 'picture', old_layout = '{old}', new_layout = '{new}'");
        barrier_to("all_commands", "memory_read", &layouts)
    };
    let source = "transfer_src_optimal";
    let copy = "copy = { image = 'picture', layout = 'transfer_src_optimal' }, to = 'other'";
    check(&[PAINTING, &change("general", source), copy]).exits(0);
    check(&[PAINTING, &change("general", "general"), copy]).exits(1).says("but is in `GENERAL`");
    check(&[PAINTING, &change("transfer_dst_optimal", source), copy]).says("error[image-layout]");
    check(&[&change("general", source), PAINTING]).says("in the layout `GENERAL`, but is in");
    check(&["layout = 'picture', new_layout = 'transfer_src_optimal'", copy]).exits(0);
    check_with(["", ""], &[copy]).exits(0);
}

#[test]
fn a_transition_from_undefined_discards_a_result() {
    let layouts = ", image = 'picture', old_layout = 'undefined', new_layout = 'general'";
    let discard = &*barrier_to("all_commands", "memory_read", layouts);
    let (scan, full) = ("dispatch = 'scan', groups = 1", "barrier = 'all'");
    for read in [scan, "copy = 'picture', to = 'other'", "draw.texture = 'picture', guess = true"] {
        check(&[PAINTING, discard, read]).exits(1).says("error[image-layout]").says("discarded");
        check(&[PAINTING, discard, PAINTING, full, read]).exits(0);
    }
}

#[test]
fn faulty_keys_are_named() {
    check(&["queue = 'a'", "queue = 'a', family = 1"]).exits(2).says("already of family 0");
    check(&[WAIT]).exits(2).says("earlier signal");
    check_with(["", ", layout = 'genral'"], &[WRITE]).exits(2).says("did you mean `general`?");
    check(&[&barrier_to("none", "none", ", src_family = 0")]).exits(2).says("`dst_family`");
    check_with([", address = '12'", ""], &[WRITE]).exits(2).says("is not an address");
}

#[test]
fn a_buffer_keeps_the_address_that_it_states() {
    let shader = "#version 450
        #extension GL_EXT_buffer_reference : require
        layout(local_size_x = 4) in;
        layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint at[]; };
        layout(binding = 0) readonly buffer Table { Words words; };
        void main() { words.at[gl_LocalInvocationIndex] *= 2; }";
    // The buffer straddles a multiple of 4 GiB, and the pointer lies beyond it.
    let job = "api = 'vulkan'
        shaders.double.path = 'double.comp'
        buffers.data = { values = [1, 2, 3, 4, 5, 6], address = '0xffff8001fffffff8' }
        buffers.table = { type = 'u32', values = [0, 0xffff8002] }
        steps = [
            { dispatch = 'double', groups = 1, bind.0 = 'table' },
            { read = 'data', expect = [1, 2, 6, 8, 10, 12] },
        ]";
    Folder::with(&[("double.comp", shader), ("job.toml", job)]).run("check job.toml").exits(0);
}
