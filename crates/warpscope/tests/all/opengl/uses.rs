//! Each kind of call needs its own barrier bit after a shader's write, and only where they overlap.

use warpscope_commands::GlBarrierBits as Bit;

use super::Client;

/// `calls` has the words for each call, and the bits of which any one is enough.
fn needs(scene: &str, calls: &[(&str, Bit)]) {
    let client = Client::headless("uses.c");
    for &(call, bits) in calls {
        println!("{call}");
        let exec = |given: Bit, more| {
            client.exec(&format!("{scene} {:x} {call} debug {more}", given.bits()))
        };
        let report = exec(Bit::all() - bits, "").exits(1).says("[missing-barrier]").stderr;
        assert!(
            bits.iter_names()
                .any(|(name, _)| report.contains(&format!("no `GL_{name}_BARRIER_BIT`")))
        );
        bits.iter().for_each(|bit| drop(exec(bit, "").exits(0)));
        exec(Bit::empty(), "elsewhere").exits(0);
    }
}

#[test]
#[ignore = "needs an OpenGL driver"]
fn uses_of_a_buffer() {
    let calls = [
        ("feedback", Bit::TRANSFORM_FEEDBACK),
        ("query", Bit::QUERY_BUFFER),
        ("pack", Bit::PIXEL_BUFFER),
        ("unpack", Bit::PIXEL_BUFFER),
        ("vertices", Bit::VERTEX_ATTRIB_ARRAY),
        ("fixed-vertices compatibility", Bit::VERTEX_ATTRIB_ARRAY),
        ("buffer-texture", Bit::TEXTURE_FETCH),
        ("counter", Bit::ATOMIC_COUNTER),
        ("member", Bit::SHADER_STORAGE),
    ];
    needs("buffer", &calls);
}

#[test]
#[ignore = "needs an OpenGL driver"]
fn uses_of_a_texture() {
    let mipmaps = Bit::TEXTURE_UPDATE | Bit::TEXTURE_FETCH | Bit::FRAMEBUFFER;
    let calls = [
        ("clear-buffer", Bit::FRAMEBUFFER),
        ("clear-named", Bit::FRAMEBUFFER),
        ("draw-to", Bit::FRAMEBUFFER),
        ("read-pixels", Bit::FRAMEBUFFER),
        ("blit", Bit::FRAMEBUFFER),
        ("blit es", Bit::FRAMEBUFFER),
        ("copy-to", Bit::TEXTURE_UPDATE),
        ("upload", Bit::TEXTURE_UPDATE),
        ("copy-image", Bit::TEXTURE_UPDATE),
        ("mipmaps", mipmaps),
        ("mutable-mipmaps", mipmaps),
        ("draw-samples", Bit::TEXTURE_FETCH),
        ("draw-samples es", Bit::TEXTURE_FETCH),
        ("mipmap-level", Bit::TEXTURE_FETCH),
        ("view-level", Bit::TEXTURE_FETCH),
        ("swizzled", Bit::TEXTURE_FETCH),
        ("immediate compatibility", Bit::TEXTURE_FETCH),
        ("list compatibility", Bit::TEXTURE_FETCH),
    ];
    needs("texture", &calls);
}

#[test]
#[ignore = "needs an OpenGL driver"]
fn a_dispatch_after_a_draw_s_shader() {
    let calls = [
        ("stored", Bit::SHADER_STORAGE),
        ("stored-image", Bit::SHADER_IMAGE_ACCESS),
        ("counted", Bit::SHADER_STORAGE),
        ("loaded", Bit::SHADER_STORAGE),
    ];
    needs("drawn", &calls);
}

#[test]
#[ignore = "needs an OpenGL driver"]
fn a_draw_with_no_source_is_named_if_it_meets_a_dispatch() {
    let client = Client::headless("uses.c");
    client.exec("drawn ffffffff stored binary").exits(3).says("no readable source may write it");
    client.exec("texture ffffffff draw-samples binary").exits(0);
}
