//! Outputs that are left unwritten, results that are not as expected, and their pictures.

use serde_json::{Value, json};

use crate::support::{Folder, shader};

fn painter(body: &str) -> Folder {
    let source = format!(
        "#version 450
        layout(local_size_x = 8, local_size_y = 8) in;
        layout(set = 0, binding = 0, rgba16f) writeonly uniform image2D canvas;
        layout(set = 0, binding = 1) readonly buffer Keys {{ uint keys[]; }};
        layout(push_constant) uniform Open {{ int width; }};
        void main() {{
            ivec2 at = ivec2(gl_GlobalInvocationID.xy), size = imageSize(canvas);
            if (any(greaterThanEqual(at, size))) return;
            {body}
        }}"
    );
    Folder::with(&[("s.comp", &source)])
}

const PAINT: &str = "imageStore(canvas, at, vec4(at, 0, 1));";
const CHECK: &str = "check s.comp --image canvas=20x12 --deny warnings";

#[test]
fn a_short_dispatch_is_told_the_count_that_covers_the_output() {
    let ended = painter(PAINT).run(&format!("{CHECK} --groups 2,1")).exits(1);
    ended.says("columns 16 to 19 and rows 8 to 11").says("3 × 2 × 1 would cover it");
    painter(PAINT).run(&format!("{CHECK} --groups 3,2")).exits(0);
    for guard in ["if (keys[at.x] > 5) imageStore(canvas, at, vec4(1)); else", "if (at.x < width)"]
    {
        let ended = painter(&format!("{guard} {PAINT}")).run(&format!("{CHECK} --groups 2,2"));
        ended.exits(1).says("3 × 2 × 1 would cover it");
    }
    let guarded = painter(&format!("if (at.x < 18) {PAINT}")).run(&format!("{CHECK} --groups 3,2"));
    guarded.exits(1).says("columns 18 to 19").says("check the index and its guard");

    let folder = Folder::with(&[("s.comp", &shader("", "data[2 * i] = data[2 * i + 1] = i;"))]);
    let check = "check s.comp --buffer data=undefined:24 --deny warnings";
    let ended = folder.run(&format!("{check} --groups 2")).exits(1);
    ended.says("elements 16 to 23").says("3 × 1 × 1 would cover it");
    folder.run(&format!("{check} --groups 3")).exits(0);
}

#[test]
fn only_the_shaders_own_gaps_count_when_inputs_are_open() {
    let guarded = |guard| painter(&format!("if ({guard}) {PAINT}")).run(CHECK);
    guarded("at.x < size.x - 1").exits(1).says("nothing stores column 19");
    guarded("at.x != at.y").exits(1).says("12 of the 240 texels").says("texel (0, 0)");
    guarded("at.x < width").exits(0);
    guarded("keys[at.x] > 5").exits(0);

    let sums = shader("", "if (gl_LocalInvocationIndex == 0) data[gl_WorkGroupID.x] = 1;");
    let folder = Folder::with(&[("s.comp", &sums)]);
    folder.run("check s.comp --buffer data=undefined:64 --deny warnings").exits(0);
}

#[test]
fn outputs_that_are_meant_to_be_sparse_are_clean() {
    let compaction = shader(
        "layout(std430, binding = 1) buffer Count { uint count; };",
        "if (i % 2 == 0) data[atomicAdd(count, 1)] = i;",
    );
    let folder = Folder::with(&[("s.comp", &compaction)]);
    let flags = "--buffer data=undefined:8 --buffer count=zero --groups 2 --deny warnings";
    folder.run(&format!("check s.comp {flags}")).exits(0);

    let job = "shaders.paint.path = 's.comp'
        images.canvas = { size = [20, 12], fill = 'zero' }
        buffers.keys = { count = 1 }
        steps = [{ dispatch = 'paint', groups = [1, 1, 1] }]";
    let folder = painter(PAINT);
    folder.write("job.toml", job);
    folder.run("check job.toml --deny warnings").exits(0);
    folder.write("job.toml", job.replace(", fill = 'zero'", ""));
    folder.run("check job.toml --deny warnings").exits(1).says("[unwritten-output]");
}

#[test]
fn a_channel_can_overflow_its_image() {
    let ended = painter("imageStore(canvas, at, vec4(4000 * at.x));").run(CHECK).exits(1);
    ended.says("a channel overflows the 16-bit floats of its image").says("stores 68000");
    painter("imageStore(canvas, at, vec4(3000 * at.x));").run(CHECK).exits(0);
}

fn words(values: &[u32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

#[test]
fn a_failed_expectation_names_the_last_store_to_the_first_wrong_element() {
    let body = "if (i < 7) data[i] = i;\nif (i == 5) data[i] += 1;";
    let folder = Folder::with(&[("s.comp", &shader("", body))]);
    let flags = "s.comp --groups 2 --buffer data=zero:8 --expect data=expected.bin";
    for command in ["run", "check"] {
        folder.write("expected.bin", words(&[0, 1, 2, 3, 4, 5, 6, 7]));
        let ended = folder.run(&format!("{command} {flags}")).exits(1);
        ended.says("data[5] was stored at s.comp:7:13 by global invocation (5, 0, 0)");
        folder.write("expected.bin", words(&[0, 1, 2, 3, 4, 6, 6, 7]));
        folder.run(&format!("{command} {flags}")).exits(1).says("data[7] was never stored");
    }
}

#[test]
fn a_wrong_element_is_followed_back_through_copies() {
    let job = "api = 'webgpu'
        shaders.count.path = 's.comp'
        buffers = { data = { count = 4 }, staging = { type = 'u32', count = 4 } }
        steps = [
            { dispatch = 'count', groups = [1, 1, 1] },
            { copy = 'data', to = 'staging' },
            { fill = 'data' },
            { read = 'staging', expect = [0, 1, 9, 3] },
        ]";
    let folder = Folder::with(&[("s.comp", &shader("", "data[i] = i;")), ("job.toml", job)]);
    folder
        .run("run job.toml")
        .exits(1)
        .says("staging[2] was stored at s.comp:6:1 by global invocation (2, 0, 0)");
}

/// The pictures on the page that a check writes.
fn pictures(folder: &Folder, arguments: &str) -> Value {
    folder.run(&format!("{arguments} --html page.html"));
    let page = std::fs::read_to_string(folder.path("page.html")).unwrap();
    let data = page.split_once(r#"id="data">"#).unwrap().1.split_once("</script>").unwrap().0;
    serde_json::from_str::<Value>(data).unwrap()["resources"].take()
}

#[test]
fn an_image_is_shown_with_its_nans_and_unwritten_texels() {
    let folder = painter("imageStore(canvas, at, vec4(normalize(vec2(at - 3)), 0, 1));");
    let shown = &pictures(&folder, &format!("{CHECK} --groups 2,2"))[0];
    assert_eq!((&shown["size"], &shown["counts"]), (&json!([20, 12]), &json!([191, 0, 48, 1])));
    assert_eq!(&shown["marks"].as_str().unwrap()[60..80], "00030000000000002222");
}

#[test]
fn a_buffer_as_large_as_the_dispatch_is_shown_with_its_mismatches() {
    let source = shader("", "data[gl_GlobalInvocationID.y * 8 + i] = i;");
    let folder = Folder::with(&[("s.comp", &source)]);
    let expected: Vec<_> = (0..48).map(|at| if at == 9 { 7 } else { at % 8 }).collect();
    folder.write("expected.bin", words(&expected));
    let shown = &pictures(&folder, "check s.comp --groups 2,6 --expect data=expected.bin")[0];
    assert_eq!((&shown["size"], &shown["range"]), (&json!([8, 6]), &json!([0.0, 7.0])));
    assert_eq!(shown["marks"].as_str().unwrap().find('1'), Some(9));
    assert_eq!(&shown["colours"].as_str().unwrap()[42..54], "ffffff000000");
}
