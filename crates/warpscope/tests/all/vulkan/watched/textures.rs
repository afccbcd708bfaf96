//! The engine samples what the driver holds, whatever the format and the view.

use ash::vk::{self, ComponentSwizzle as Swizzle, Format, ImageUsageFlags as Usage};

use super::stage::Picture;
use super::{SECRET, assert_probed, probe, program, pushed_pipeline};

/// `texel` in the value's expression is the picture's, as a `vec4`.
fn samples(format: Format, words: &[u32], components: vk::ComponentMapping, value: &str) {
    let program = program(|client, variant| unsafe {
        let picture = Picture::new(client, format, Usage::SAMPLED | Usage::TRANSFER_DST);
        picture.upload(client, words);
        let value =
            format!("round({})", value.replace("texel", "texelFetch(picture, ivec2(i, 2), 0)"));
        let source = probe(variant, "layout(binding = 1) uniform sampler2D picture;", &value);
        let kind = vk::DescriptorType::COMBINED_IMAGE_SAMPLER;
        let (pipeline, data) =
            (pushed_pipeline(client, &source, kind), client.buffer("data", &[0; 4]));
        client.run(|commands| {
            picture.push(client, commands, (pipeline, kind), components);
            client.dispatch(commands, pipeline, data);
        });
        assert_probed(variant, data);
    });
    program.sees_the_secret();
}

#[test]
#[ignore = "needs lavapipe"]
fn a_compressed_texture() {
    // Every texel takes the first end of a block's range.
    samples(Format::BC4_UNORM_BLOCK, &[SECRET, 0], Default::default(), "texel.r * 255.0");
}

#[test]
#[ignore = "needs lavapipe"]
fn a_swizzled_view_of_reordered_channels() {
    let swizzle = vk::ComponentMapping::default().r(Swizzle::B).g(Swizzle::ONE);
    samples(Format::B8G8R8A8_UNORM, &[SECRET; 16], swizzle, "texel.r * texel.g * 255.0");
}

#[test]
#[ignore = "needs lavapipe"]
fn a_depth_texture() {
    let depth = (SECRET as f32 / 128.0).to_bits();
    samples(Format::D32_SFLOAT, &[depth; 16], Default::default(), "texel.r * 128.0");
}
