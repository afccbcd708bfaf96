use crate::support::{Folder, PREFIX_SUM_FIXED, shader};

fn job(api: &str, shader: &str, rest: &str) -> Folder {
    let job = format!("api = '{api}'\nshaders.main.path = 'a.comp'\n{rest}");
    Folder::with(&[("jobs/a.comp", shader), ("jobs/a.toml", &job)])
}

#[test]
fn a_repeat_swaps_bindings_and_varies_uniforms() {
    let declarations = "layout(std430, binding = 1) buffer Next { uint next[]; }; uniform uint by;";
    let steps = "
        buffers.a = { values = [1, 2, 3, 4] }
        buffers.b = { count = 4 }
        [[steps]]
        repeat = 3
        swap = ['a', 'b']
        vary = { by = [2, 3, 5] }
        steps = [{ dispatch = 'main', groups = 1, bind = { data = 'a', 1 = 'b' } }, { barrier = 'all' }]
        [[steps]]
        read = 'b'
        expect = [30, 60, 90, 120]
        save = 'b.bin'";
    let folder = job("opengl", &shader(declarations, "next[i] = data[i] * by;"), steps);
    folder.run("check jobs/a.toml").exits(0);
    assert_eq!(folder.words("jobs/b.bin"), [30, 60, 90, 120]);
}

#[test]
fn transfers_ranges_and_indirect_dispatches_take_effect() {
    let steps = "
        buffers.data = { type = 'u32', count = 12 }
        buffers.counts = { type = 'u32', count = 3 }
        buffers.tail = { alias = 'data', offset = 32, type = 'u32' }
        steps = [
            { write = 'counts', values = [2, 1, 1] },
            { fill = 'data', value = 7 },
            { barrier = 'all' },
            { dispatch = 'main', indirect = 'counts' },
            { barrier = 'all' },
            { copy = { buffer = 'data', offset = 24, bytes = 8 }, to = 'tail' },
            { barrier = 'all' },
            { fence = 'done' },
            { wait = 'done' },
            { read = 'data', expect = [7, 8, 9, 10, 11, 12, 13, 14, 13, 14, 7, 7] },
        ]";
    job("vulkan", &shader("", "data[i] += i;"), steps).run("check jobs/a.toml").exits(0);
}

#[test]
fn a_failed_expectation_shows_the_first_mismatch() {
    let steps = "buffers.data = { count = 4 }
        steps = [{ dispatch = 'main', groups = 1 }, { read = 'data', expect = [0, 1, 5, 3] }]";
    job("opengl", &shader("", "data[i] = i;"), steps)
        .run("run jobs/a.toml")
        .exits(1)
        .says("data[2]");
}

#[test]
fn init_writes_a_job_that_checks_clean() {
    let wgsl = "@group(0) @binding(0) var picture: texture_storage_2d<rgba8unorm, write>;
        @group(0) @binding(1) var<uniform> colour: vec4f;
        @compute @workgroup_size(2, 2) fn paint(@builtin(global_invocation_id) id: vec3u) {
            textureStore(picture, id.xy, colour);
        }";
    let folder =
        Folder::with(&[("a.comp", PREFIX_SUM_FIXED), ("b.wgsl", wgsl), ("jobs/.keep", "")]);
    for arguments in ["a.comp", "a.comp --api vulkan", "b.wgsl"] {
        folder.run(&format!("init {arguments} -o jobs/new.toml --force")).exits(0);
        folder.run("check jobs/new.toml --deny warnings").exits(0);
    }
    folder.run("init a.comp -o jobs/new.toml").exits(2).says("--force");
}

#[test]
fn a_starting_job_has_uniforms_that_let_the_shader_store() {
    let source =
        shader("uniform uint n;\nuniform vec2 scale;", "if (i < n) data[i] = uint(scale.x);");
    let folder = Folder::with(&[("a.comp", &source)]);
    folder.write("job.toml", folder.run("init a.comp").exits(0).says("n = 16").stdout);
    folder.run("check job.toml --search 0 --deny warnings").exits(0);
}

#[test]
fn the_schema_and_completions_know_the_keys_and_flags() {
    let folder = Folder::with(&[]);
    let schema = folder.run("schema").exits(0).json();
    assert!(schema["definitions"]["DispatchStep"]["properties"]["groups"].is_object());
    folder.run("completions bash").exits(0).says("--subgroup-size");
}
