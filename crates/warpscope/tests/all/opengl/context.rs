//! A program is judged by its own context.

use super::Client;

#[test]
#[ignore = "needs an OpenGL driver"]
fn the_limits_are_the_driver_s() {
    let client = Client::headless("context.c");
    client.is_clean("limits");
    client.exec("limits past").exits(1).says("error[limit]");
    client.0.run("exec --device webgpu -- ./client limits").exits(1).says("`webgpu on ");
}

#[test]
#[ignore = "needs an OpenGL driver"]
fn shaders_see_the_driver_s_extensions_subgroups_and_texels() {
    let client = Client::headless("context.c");
    for scene in ["macros", "subgroups", "formats", "formats es"] {
        client.is_clean(&format!("{scene} debug"));
    }
}

#[test]
#[ignore = "needs an OpenGL driver"]
fn an_incomplete_texture_is_reported_and_gives_what_the_driver_gives() {
    let client = Client::headless("context.c");
    for complete in ["linear", "mipmaps", "one-level", "base-level mipmaps", "unread", "linear es"]
    {
        client.is_clean(&format!("completeness debug {complete}"));
    }
    for (words, cause) in [
        ("", "level 1 is missing"),
        ("es", "level 1 is missing"),
        ("base-level", "level 2 is missing"),
        ("integers linear", "cannot filter integers"),
    ] {
        let ended = client.exec(&format!("completeness debug incomplete {words}")).exits(1);
        ended.says(cause).says("failed: 1 warning;");
    }
}
