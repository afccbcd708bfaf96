//! Loads and stores in every format, and sampling with every kind of sampler.

use warpscope_memory::{Dimension, Filter, Format, ImageShape, ImageView, Numeric, Sampler, Wrap};

use super::*;

fn prefix(format: Format) -> &'static str {
    match format.numeric {
        Numeric::Uint => "u",
        Numeric::Sint => "i",
        _ => "",
    }
}

fn image(format: Format, shape: ImageShape, byte: impl FnMut(usize) -> u8) -> ImageView {
    let view = ImageView::zeroed("image", format, shape).unwrap();
    let allocation = &view.levels[0].bytes.allocation;
    allocation.write(0, &Vec::from_iter((0..allocation.len()).map(byte)));
    view
}

fn formats() -> impl Iterator<Item = Format> {
    let names =
        Format::names().filter(|name| !name.contains("64")).chain(["rgba8.bgr1", "rg16ui.g01r"]);
    names.map(|name| Format::from_name(name).unwrap())
}

#[test]
fn every_format_is_loaded_and_stored_alike() {
    let (mut random, mut tally) = (fastrand::Rng::with_seed(2), Tally::default());
    for format in formats() {
        // Every value of 16 bits comes up, and the last workgroups pass the edge.
        let rows = if format.fields().is_some_and(|mut it| it.any(|it| it.bits == 16)) {
            256 / format.channels() + 1
        } else {
            16
        };
        let shape = ImageShape { dimension: Dimension::D2, size: [257, rows, 1], levels: 1 };
        let [width, height] = [[8, 8], [32, 2], [4, 16]][random.usize(..3)];
        let (p, at) = (prefix(format), pick(&mut random, &["at", "at", "ivec2(at.x ^ 5, at.y)"]));
        let source = format!(
            "#version 450
            #extension GL_EXT_shader_image_load_formatted : require
            layout(local_size_x = {width}, local_size_y = {height}) in;
            layout(binding = 0) readonly uniform {p}image2D given;
            layout(binding = 1) writeonly uniform {p}image2D made[2];
            layout(binding = 2) readonly buffer Values {{ {p}vec4 values[]; }};
            layout(binding = 3) writeonly buffer Results {{ {p}vec4 results[]; }};
            void main() {{
                ivec2 at = ivec2(gl_GlobalInvocationID.xy);
                uint i = (gl_WorkGroupID.z * gl_NumWorkGroups.y * {height} + at.y) * 288 + at.x;
                results[i] = imageLoad(given, {at});
                if (at.y < imageSize(made[gl_WorkGroupID.z]).y) imageStore(made[gl_WorkGroupID.z], {at}, values[i % 4096]);
            }}"
        );
        let value = |_| match random.u32(..5) {
            0 => random.u32(..),
            1 => random.i32(-300..300) as u32,
            2 => (random.f32().powi(30) * 1e5).to_bits(),
            3 => [f32::NAN, f32::INFINITY, -0.0, 0.5, 65024.0][random.usize(..5)].to_bits(),
            _ => (random.f32() * 2.5 - 1.25).to_bits(),
        };
        let values = Vec::from_iter((0..4 * 4096).map(value));
        let groups = [257u32.div_ceil(width), rows.div_ceil(height), 2];
        let resources = &|| {
            let counting = |at: usize| (at / 2 * 40_503).to_le_bytes()[at % 2];
            let made = |_| Descriptor::Image(image(format, shape, |_| 7));
            let results = vec![[0u32; 4]; 288 * (2 * groups[1] * height) as usize];
            let given = vec![Descriptor::Image(image(format, shape, counting))];
            vec![given, (0..2).map(made).collect(), buffer(&values), buffer(&results)]
        };
        let unwritten = [None, Some((0, 3000)), Some((1, 100))][random.usize(..3)];
        Case { source: &source, groups, subgroup_size: 32, ignored: !0, resources, unwritten }
            .assert_agreement(&mut tally);
    }
    tally.assert_mostly_compiled(0.4);
}

fn sampler(random: &mut fastrand::Rng) -> Sampler {
    let wraps = [
        Wrap::Repeat,
        Wrap::MirroredRepeat,
        Wrap::ClampToEdge,
        Wrap::ClampToBorder,
        Wrap::MirrorClampToEdge,
    ];
    let [magnify, other, mip] =
        [(); 3].map(|()| [Filter::Nearest, Filter::Linear][random.usize(..2)]);
    Sampler {
        magnify,
        minify: if random.u32(..4) == 0 { other } else { magnify },
        mip,
        wrap: [(); 3].map(|()| wraps[random.usize(..wraps.len())]),
        border: [0.25, 3.0, 0.0, 1.0],
        lod_bias: [0.0, 0.75][random.usize(..2)],
        min_lod: [0.0, 0.0, 0.5][random.usize(..3)],
        max_lod: [1000.0, 2.25][random.usize(..2)],
        compare: None,
        unnormalized: random.u32(..8) == 0,
    }
}

#[test]
fn samples_are_the_interpreter_s() {
    let (mut tally, formats) = (Tally::default(), Vec::from_iter(formats()));
    for seed in support::seeds(0..150) {
        let mut random = fastrand::Rng::with_seed(seed);
        let (format, sampler) = (formats[random.usize(..formats.len())], sampler(&mut random));
        let (kind, dimension, size, at, offset) = [
            ("1D", Dimension::D1, [700, 1, 1], "p.x", "-3"),
            ("1DArray", Dimension::D1, [37, 3, 1], "p.xy", "1"),
            ("2D", Dimension::D2, [37, 16, 1], "p.xy", "ivec2(1, -2)"),
            ("2DArray", Dimension::D2, [16, 9, 3], "p.xyz", "ivec2(0)"),
            ("3D", Dimension::D3, [8, 5, 7], "p.xyz", "ivec3(1, 0, -1)"),
        ][random.usize(..5)];
        let shape = ImageShape { dimension, size, levels: [1, 4, 10][random.usize(..3)] };
        let (p, lod) =
            (prefix(format), pick(&mut random, &["0.0", "1.0", "1.6", "p.w", "points[0].w"]));
        let combined = format!("{p}sampler{kind}(given, how)");
        let read = match random.u32(..6) {
            0 if dimension == Dimension::D2 => format!("textureGather({combined}, {at}, 1)"),
            1 if kind == "2D" => {
                format!("texelFetch({combined}, ivec2(abs(p.xy) * 1.5), int(abs({lod})))")
            }
            2 if kind == "2D" => format!("{p}vec4(textureSize({combined}, int(abs({lod}))), 0, 0)"),
            _ => format!("textureLodOffset({combined}, {at}, {lod}, {offset})"),
        };
        let bits =
            if p.is_empty() { "mix(floatBitsToUint(r), uvec4(1), isnan(r))" } else { "uvec4(r)" };
        let source = format!(
            "#version 450
            layout(local_size_x = 64) in;
            layout(binding = 0) uniform {p}texture{kind} given;
            layout(binding = 1) uniform sampler how;
            layout(binding = 2) readonly buffer Points {{ vec4 points[]; }};
            layout(binding = 3) writeonly buffer Results {{ uvec4 results[]; }};
            void main() {{
                vec4 p = points[gl_GlobalInvocationID.x];
                {p}vec4 r = {read};
                results[gl_GlobalInvocationID.x] = {bits};
            }}"
        );
        let mut coordinate = |_| match random.u32(..2000) {
            0 => [f32::NAN, 1e30, -3e6][random.usize(..3)],
            1..500 => random.i32(-64..96) as f32 / 32.0,
            _ => random.f32() * 6.0 - 2.5,
        };
        let points = Vec::from_iter((0..4 * 512).map(&mut coordinate));
        let resources = &|| {
            let mut random = fastrand::Rng::with_seed(seed);
            let given = Descriptor::Image(image(format, shape, |_| random.u8(..)));
            vec![
                vec![given],
                vec![Descriptor::Sampler(sampler)],
                buffer(&points),
                buffer(&[[0u32; 4]; 512]),
            ]
        };
        let unwritten = (random.u32(..8) == 0).then_some((0, 200));
        Case {
            source: &source,
            groups: [8, 1, 1],
            subgroup_size: 32,
            ignored: !0,
            resources,
            unwritten,
        }
        .assert_agreement(&mut tally);
    }
    tally.assert_mostly_compiled(0.6);
}
