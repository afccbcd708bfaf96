use crate::support::{Folder, PREFIX_SUM_FIXED, shader};

#[test]
fn results_are_saved_and_compared() {
    let folder = Folder::with(&[("sum.comp", PREFIX_SUM_FIXED)]);
    let run = |flags: &str| folder.run(&format!("run sum.comp --groups 1 {flags}"));
    run("--buffer values=iota --save values=out.bin --save 0=out.npy").exits(0);
    assert_eq!(folder.words("out.bin"), (0..64).map(|n| n * (n + 1) / 2).collect::<Vec<u32>>());
    run("--buffer 0.0=iota --expect values=out.npy").exits(0);
    run("--buffer values=1 --expect values=out.npy").exits(1).says("values[0]");
    run("--buffer values=1 --expect values=out.npy --tolerance 2000").exits(0);
    run("--buffer values=out.npy --save values=twice.bin").exits(0);
    assert_eq!(folder.words("twice.bin")[..4], [0, 1, 4, 10]);
}

#[test]
fn macros_constants_and_uniforms_reach_the_shader() {
    let declarations = "layout(constant_id = 3) const uint SCALE = 1; \
        layout(push_constant) uniform Push { uvec2 offset; } push;";
    let source = shader(declarations, "data[i] = i * SCALE + push.offset.y + EXTRA;");
    let folder = Folder::with(&[("a.comp", &source)]);
    let flags = "-D EXTRA=100 --spec SCALE=2 --uniform offset=0,10";
    folder.run(&format!("run a.comp --groups 1 {flags} --save data=out.bin")).exits(0);
    assert_eq!(folder.words("out.bin"), [110, 112, 114, 116]);
}

#[test]
fn a_run_grows_guessed_sizes_too() {
    let folder = Folder::with(&[("a.comp", &shader("", "data[i * 10] = i;"))]);
    folder.run("run a.comp --groups 1 --save data=out.bin").exits(0);
    assert_eq!(folder.words("out.bin")[30], 3);
}

#[test]
fn images_go_through_png() {
    let image = "layout(rgba8, binding = 0) uniform image2D picture;";
    let invert = "ivec2 at = ivec2(gl_GlobalInvocationID.xy);\n\
        imageStore(picture, at, 1.0 - imageLoad(picture, at));";
    let folder = Folder::with(&[("a.comp", &shader(image, invert))]);
    folder.run("run a.comp --image picture=8x2:random --save picture=one.png").exits(0);
    folder.run("run a.comp --image picture=one.png --save picture=two.png").exits(0);
    folder.run("run a.comp --image picture=two.png --expect picture=one.png").exits(0);
    folder.run("run a.comp --image picture=two.png --expect picture=two.png").exits(1);
}

#[test]
fn a_loop_on_a_plain_load_that_never_changes_is_endless_and_no_wait() {
    let source = shader("", "uint n = 0; while (data[i] < 5) n++; data[i] = n;");
    Folder::with(&[("a.comp", &source)]).run("check a.comp").exits(3).says("changes nothing");
}

#[test]
fn an_endless_loop_exhausts_its_budget() {
    let source = shader("", "for (uint n = 1; n != 0; n += 2) data[i] += n;");
    Folder::with(&[("a.comp", &source)]).run("run a.comp --budget 1e4").exits(3).says("budget");
}

#[test]
fn an_expectation_that_covers_too_little_says_so() {
    let source = shader("", "data[i] = 7;");
    let folder = Folder::with(&[("a.comp", &source), ("empty.bin", ""), ("one.bin", "\x07\0\0\0")]);
    assert_ne!(folder.run("run a.comp --expect data=empty.bin").code, 0);
    folder.run("run a.comp --expect data=one.bin").exits(0).says("only the first 4 bytes");
}

#[test]
fn a_picture_of_another_shape_is_refused() {
    let image = "layout(binding = 1, rgba8) uniform image2D picture;";
    let source = shader(image, "data[i] = 1; if (i == 0) imageStore(picture, ivec2(0), vec4(0));");
    let folder = Folder::with(&[("a.comp", &source)]);
    folder.run("run a.comp --image picture=2x3 --save picture=tall.png").exits(0);
    folder.run("run a.comp --image picture=3x2 --expect picture=tall.png").exits(2).says("2x3");
}

#[test]
fn each_of_thousands_of_exits_from_a_loop_keeps_its_own_lanes() {
    let exit = |n: u32| {
        let way = ["break", "continue", "return"][n as usize % 3];
        format!("if (i * 1000 + 999 - pass == {n}) {way}; data[i] = ++passed;\n")
    };
    let exits: String = (0..4000).map(exit).collect();
    let body = format!(
        "uint passed = 0; for (uint pass = 0; pass < 2; pass++) {{ {exits} }} data[i] = passed + 100000;"
    );
    let folder = Folder::with(&[("a.comp", &shader("", &body))]);
    folder.run("run a.comp --groups 1 --buffer data=zero:4 --save data=a.bin").exits(0);
    assert_eq!(folder.words("a.bin"), [100_999, 100_000 + 1999 + 1998, 2999, 103_999]);
}
