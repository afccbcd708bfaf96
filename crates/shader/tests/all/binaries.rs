use warpscope_shader::{Dialect, Language, Options, compile, from_spirv};

use crate::{assert_refused, glsl, resource};

fn module() -> Vec<u32> {
    glsl(
        "uniform mat2 m = mat2(2); shared uint s[4]; uniform sampler2D t[2];\n\
          void main() { s[1] = uint(m[1].x + texture(t[1], vec2(0)).x); data[0] = s[1]; }",
    )
    .unwrap()
    .words
}

fn little_endian(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

#[test]
fn either_byte_order_gives_the_same_shader() {
    let words = module();
    for bytes in [little_endian(&words), words.iter().flat_map(|word| word.to_be_bytes()).collect()]
    {
        let shader = from_spirv("a.spv", &bytes, &Options::default()).unwrap();
        assert_eq!((&shader.words, shader.dialect), (&words, Dialect::Spirv));
        assert_eq!(resource(&shader, "data").binding, Some(0));
        assert_eq!(shader.locate(5).to_string(), "a.spv: OpCapability at word 5");
    }
}

#[test]
fn a_binary_from_naga_keeps_the_rules_of_wgsl() {
    let text = "@compute @workgroup_size(1) fn main() {}";
    let words = compile("a.wgsl", text, Language::Wgsl, &Options::default()).unwrap().words;
    let shader = from_spirv("a.spv", &little_endian(&words), &Options::default()).unwrap();
    assert_eq!(shader.dialect, Dialect::WgslSpirv);
}

#[test]
fn so_does_one_from_tint() {
    let mut words = module();
    words[2] = 23 << 16 | 1;
    let shader = from_spirv("a.spv", &little_endian(&words), &Options::default()).unwrap();
    assert_eq!(shader.dialect, Dialect::WgslSpirv);
}

#[test]
fn a_binary_that_is_cut_off_is_refused() {
    let bytes = little_endian(&module());
    for length in 4..bytes.len() {
        assert_refused(from_spirv("a.spv", &bytes[..length], &Options::default()), "a.spv: ");
    }
}

#[test]
fn damaged_binaries_are_read_or_refused_without_a_panic() {
    let (original, mut random) = (module(), fastrand::Rng::with_seed(7));
    let damaged = |_: &u32| {
        let mut words = original.clone();
        for _ in 0..random.usize(1..4) {
            let values = [
                random.u32(..64),
                random.u32(..),
                u32::MAX,
                original[random.usize(..original.len())],
            ];
            words[random.usize(..original.len())] = values[random.usize(..values.len())];
        }
        from_spirv("a.spv", &little_endian(&words), &Options::default()).is_err()
    };
    assert!((100..2900).contains(&(0..3000).filter(damaged).count()));
}
