//! `exec` on OpenGL programs, on whichever driver EGL and GLX give.

mod context;
mod persistent;
mod sampling;
mod uses;

use std::process::Command;

use crate::support::{Ended, Folder};

const CLIENTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/clients/opengl");

/// A program that has been built in a folder of its own.
struct Client(Folder);

impl Client {
    fn build(source: &str, libraries: &[&str]) -> Self {
        let folder = Folder::with(&[]);
        let mut compiler = Command::new("cc");
        compiler.args(["-g", &format!("{CLIENTS}/{source}"), "-o"]).arg(folder.path("client"));
        Ended::of(compiler.args(libraries)).exits(0);
        Self(folder)
    }

    fn headless(source: &str) -> Self {
        Self::build(source, &["-lEGL", "-lOpenGL", "-pthread"])
    }

    fn egl() -> Self {
        Self::headless("egl.c")
    }

    fn exec(&self, words: &str) -> Ended {
        self.0.run(&format!("exec --deny warnings -- ./client {words}"))
    }

    /// It is clean, and prints what it prints alone.
    #[track_caller]
    fn is_clean(&self, words: &str) {
        let alone = Ended::of(Command::new(self.0.path("client")).args(words.split(' '))).exits(0);
        assert_eq!(self.exec(words).exits(0).stdout, alone.stdout);
    }
}

/// Such as `egl.c:31`, for the line with this comment.
fn place(comment: &str) -> String {
    let source = std::fs::read_to_string(format!("{CLIENTS}/egl.c")).unwrap();
    format!("egl.c:{}", source.lines().position(|line| line.ends_with(comment)).unwrap() + 1)
}

#[test]
#[ignore = "needs an OpenGL driver"]
fn correct_programs_are_clean_and_undisturbed() {
    let client = Client::egl();
    for scene in
        ["chain", "chain es", "chain shared", "reuse", "inputs", "inputs es", "image", "mapped"]
    {
        client.is_clean(scene);
    }
}

#[test]
#[ignore = "needs an OpenGL driver"]
fn planted_faults_are_found() {
    let client = Client::egl();
    for (scene, finding) in [
        ("chain no-barrier", "error[race]"),
        ("chain no-barrier es", "error[race]"),
        ("chain no-memory-barrier shared", "GL_SHADER_STORAGE_BARRIER_BIT"),
        ("chain no-update-bit", "GL_BUFFER_UPDATE_BARRIER_BIT"),
        ("reuse overrun", "error[out-of-bounds]"),
        ("inputs wrong", "error[out-of-bounds]"),
        ("image no-texture-bit", "GL_TEXTURE_UPDATE_BARRIER_BIT"),
        ("image no-framebuffer-bit", "GL_FRAMEBUFFER_BARRIER_BIT"),
        ("mapped flush", "warning[host-race]"),
        ("mapped not-coherent", "GL_CLIENT_MAPPED_BUFFER_BARRIER_BIT"),
    ] {
        client.exec(scene).exits(1).says(finding);
    }
    let missing = client.exec("chain no-memory-barrier").exits(1);
    missing
        .says("`program 1` was linked at")
        .says(&place("the first dispatch"))
        .says(&place("the second dispatch"));
}

#[test]
#[ignore = "needs an OpenGL driver"]
fn the_host_s_writes_through_a_mapping_need_a_wait() {
    let client = Client::egl();
    for mapping in ["persistent", "persistent in-place", "unsynchronised", "unsynchronised flushed"]
    {
        client.exec(&format!("stream {mapping}")).exits(1).says("error[host-race]");
        for remedy in ["fence", "ring", "read-back"] {
            client.is_clean(&format!("stream {mapping} {remedy}"));
        }
    }
}

#[test]
#[ignore = "needs an OpenGL driver"]
fn two_threads_contexts_without_a_fence_are_not_called_clean() {
    let client = Client::egl();
    client.exec("threads").exits(3).says("another thread's context");
    client.is_clean("threads fence");
}

#[test]
#[ignore = "needs an OpenGL driver"]
fn a_library_that_binds_to_its_own_dependencies_is_followed() {
    // Only the program's own run path leads to the library.
    let host = Client::build("deep.c", &["-ldl", "-Wl,--enable-new-dtags,-rpath,$ORIGIN/plugins"]);
    for binding in ["-Wl,-z,lazy", "-Wl,-z,now,-z,relro"] {
        let library = Client::build("egl.c", &["-shared", "-fPIC", binding, "-lEGL", "-lOpenGL"]);
        host.0.write("plugins/scenes.so", std::fs::read(library.0.path("client")).unwrap());
        host.exec("scenes.so chain").exits(0).says("2 dispatches");
        host.exec("$ORIGIN/plugins/scenes.so chain no-barrier").exits(1).says("error[race]");
    }
}

#[test]
#[ignore = "needs an OpenGL driver"]
fn a_capture_replays_its_finding() {
    let Client(folder) = Client::egl();
    folder.run("exec --capture jobs -- ./client chain no-barrier").exits(1);
    folder.run("check jobs/001/job.toml").exits(0);
    folder.run("check jobs/002/job.toml").exits(1).says("tile[63u - gl_LocalInvocationID.x]");
    folder.run("exec --capture more -- ./client inputs").exits(0);
    folder.run("check more/001/job.toml").exits(0);
}

#[test]
#[ignore = "needs an OpenGL driver and an X server"]
fn a_frame_loop_draws_what_it_computes() {
    let client = Client::build("particles.c", &["-lGL", "-lX11"]);
    client.is_clean("");
    client
        .exec("wrong-bit")
        .exits(1)
        .says("GL_VERTEX_ATTRIB_ARRAY_BARRIER_BIT")
        .says("glDrawArrays");
    client.0.run("exec --frames 17..19 -- ./client").exits(0).says("2 dispatches");
    client.0.run("exec --frames 20.. -- ./client").exits(3).says("--frames");
}
