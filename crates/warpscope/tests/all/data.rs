//! Data that people can read: `--show`, and NumPy's structured arrays.

use std::fs;

use crate::support::{Folder, shader};

const BODIES: &str = "struct Body { vec3 pos; vec3 vel; uint id; };
    layout(std430, binding = 1) buffer Bodies { Body bodies[]; };";

fn npy(descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': {descr}, 'fortran_order': False, 'shape': ({shape})}}\n");
    [b"\x93NUMPY\x01\0", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

fn floats(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

/// Four bodies in packed records, with the fields in another order than the shader's.
fn bodies() -> Folder {
    let folder = Folder::with(&[("s.comp", &shader(BODIES, "bodies[i].pos += bodies[i].vel;"))]);
    let record = |id: u8| {
        [&u64::from(id).to_le_bytes()[..], &floats(&[1.0, 2.0, 3.0, 0.5, 0.0, id.into()])].concat()
    };
    let descr = "[('id', '<i8'), ('pos', '<f4', (3,)), ('vel', '<f4', (3,))]";
    folder.write("in.npy", npy(descr, "4,", &(0..4).flat_map(record).collect::<Vec<_>>()));
    folder
}

#[test]
fn records_go_in_by_field_and_are_shown_by_member() {
    let ended = bodies().run("run s.comp --buffer bodies=in.npy --show bodies[2..4]").exits(0);
    let shown = "bodies: 4 of { pos: vec3<f32>, vel: vec3<f32>, id: u32 }
  [2] = { pos: (1.5, 2.0, 5.0), vel: (0.5, 0.0, 2.0), id: 2 }
  [3] = { pos: (1.5, 2.0, 6.0), vel: (0.5, 0.0, 3.0), id: 3 }\n";
    ended.says(shown).says("laid out by name").says("from i64 to u32");
}

#[test]
fn structures_are_saved_as_records_that_read_back() {
    let folder = bodies();
    folder.run("run s.comp --buffer bodies=in.npy --save bodies=out.npy").exits(0);
    let file = fs::read(folder.path("out.npy")).unwrap();
    let header = String::from_utf8_lossy(&file).replace(' ', "");
    assert!(
        header.contains("('pos','<f4',(3,)),('','|V4'),('vel','<f4',(3,)),('id','<u4')"),
        "{header}"
    );
    assert_eq!(file[file.len() - 32..][..12], floats(&[1.5, 2.0, 6.0]));
    folder.run("run s.comp --buffer bodies=in.npy --expect bodies=out.npy").exits(0);
    folder
        .run("run s.comp --buffer bodies=out.npy --expect bodies=out.npy")
        .exits(1)
        .says("bodies[0].pos");
}

#[test]
fn records_with_other_names_must_have_the_shaders_size() {
    let folder = bodies();
    folder.write("short.npy", npy("[('p', '<f4', (3,)), ('v', '<f4', (3,))]", "4,", &[0; 96]));
    folder
        .run("run s.comp --buffer bodies=short.npy")
        .exits(2)
        .says("short.npy")
        .says("no field `pos`");
    folder.write(
        "whole.npy",
        npy("[('p', '<f4', (4,)), ('v', '<f4', (3,)), ('n', '<u4')]", "4,", &floats(&[2.0; 32])),
    );
    folder
        .run("run s.comp --buffer bodies=whole.npy --show bodies[0]")
        .exits(0)
        .says("pos: (4.0, 4.0, 4.0)");
}

#[test]
fn a_numpy_file_is_recognised_under_another_name_and_padding_is_mentioned() {
    let points = "layout(std430, binding = 1) buffer Points { vec3 points[]; };";
    let folder = Folder::with(&[("s.comp", &shader(points, "points[i] *= 2;"))]);
    folder.write("points.bin", npy("'<f4'", "4, 3", &floats(&[1.5; 12])));
    let ended = folder.run("run s.comp --buffer points=points.bin --show points").exits(0);
    ended
        .says("points: 4 of vec3<f32>")
        .says("[3] = (3.0, 3.0, 3.0)")
        .says("padded to the shader's");
}

#[test]
fn long_arrays_are_cut_off_and_bad_ranges_are_refused() {
    let folder = Folder::with(&[("s.comp", &shader("", "data[i] = i;"))]);
    let run = |key: &str| folder.run(&format!("run s.comp --buffer data=zero:100 --show {key}"));
    run("data").exits(0).says("[63] = 63\n  and 36 more");
    run("data[98..]").exits(0).says("data: 100 of u32\n  [98] = 98\n  [99] = 99\n");
    run("data[100]").exits(2).says("no element 100");
    run("data[8..4]").exits(2).says("not an index or a range");
    run("date").exits(2).says("did you mean");
}

#[test]
fn blocks_are_shown_member_by_member_and_images_by_texel() {
    let declarations = "layout(std430, binding = 1) buffer List { uint count; int items[]; } list;
        layout(binding = 2, rg32f) uniform image2D picture;";
    let body = "list.items[i] = -int(i); atomicAdd(list.count, 1);
        imageStore(picture, ivec2(i % 2, i / 2), vec4(i, 0.5, 0, 0));";
    let folder = Folder::with(&[("s.comp", &shader(declarations, body))]);
    let ended = folder.run("run s.comp --groups 1 --image picture=2x2 --show list --show picture");
    let ended = ended.exits(0).says("list.count: u32 = 4\nlist.items: ").says("[3] = -3");
    ended.says("picture: 2 × 2 texels of rg32f").says("(1, 1) = (3.0, 0.5)");
}

#[test]
fn records_with_other_names_must_have_the_shaders_types() {
    let folder = bodies();
    for (first, code) in
        [("('a', '<f4', (4,))", 0), ("('a', '<f8', (2,))", 2), ("('a', '<i4', (4,))", 2)]
    {
        let descr = format!("[{first}, ('b', '<f4', (3,)), ('c', '<i4')]");
        folder.write("in.npy", npy(&descr, "4,", &[0; 128]));
        let ended = folder.run("run s.comp --buffer bodies=in.npy").exits(code);
        assert_eq!(ended.stderr.contains("the shader has f32 for `[0].pos[0]`"), code == 2);
    }
}

#[test]
fn rows_that_have_their_padding_are_not_taken_for_packed_data() {
    let points = "layout(std430, binding = 1) buffer Points { vec3 points[]; };";
    let folder = Folder::with(&[("s.comp", &shader(points, "points[i] *= 2;"))]);
    let values = floats(&Vec::from_iter((1..=48u8).map(f32::from)));
    for (shape, code) in [("12, 4", 0), ("16, 3", 0), ("48,", 1)] {
        folder.write("in.npy", npy("'<f4'", shape, &values));
        folder.run("check s.comp --groups 1 --buffer points=in.npy --deny warnings").exits(code);
    }
}
