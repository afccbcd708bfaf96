//! The pseudocode that stands in for missing source.

use warpscope_shader::{Excerpt, Options, Shader, from_spirv, spirv};

use crate::glsl;

const PROGRAM: &str = "layout(binding = 1) uniform Sizes { uint rows; uint pitch; } sizes;
    shared float tile[64];
    uint twice(uint x) { return 2 * x; }
    void main() {
        uint at = gl_GlobalInvocationID.x * sizes.pitch;
        for (uint row = 0; row < sizes.rows; row++) {
            if (row == 3) continue;
            if (at > 7) { tile[row] = 0.5; } else { barrier(); }
        }
        switch (at) { case 1: atomicAdd(data[0], 1); break; default: return; }
        data[at + 1] = twice(data[at]);
    }";

fn binary(words: &[u32]) -> Option<Shader> {
    let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    from_spirv("a.spv", &bytes, &Options::default()).ok()
}

fn excerpts(shader: &Shader) -> Vec<Excerpt> {
    let instructions = spirv::decode(&shader.words).unwrap();
    instructions.iter().filter_map(|instruction| shader.excerpt(instruction.word)).collect()
}

fn underlined(excerpt: &Excerpt) -> &str {
    let (_, line) = excerpt.lines.iter().find(|(number, _)| *number == excerpt.line).unwrap();
    &line[excerpt.bytes.clone()]
}

#[test]
fn a_module_reads_like_its_source() {
    let source = glsl(PROGRAM).unwrap();
    assert!(excerpts(&source).iter().all(|excerpt| !underlined(excerpt).contains("data")));
    let excerpts = excerpts(&binary(&source.words).unwrap());
    let lines: std::collections::BTreeMap<_, _> =
        excerpts.iter().flat_map(|it| it.lines.clone()).collect();
    let text = lines.into_values().collect::<Vec<_>>().join("\n");
    assert_eq!(text, include_str!("listing.txt").trim_end(), "\n{text}");

    let store = excerpts.iter().find(|it| underlined(it) == "data[%87]").unwrap();
    assert!(store.lines[0].1.contains("at = "), "{store:?}");
    let legend =
        ["`data` is the storage buffer at set 0, binding 0", "`pitch` is at byte 4 of `sizes`"];
    assert!(legend.iter().all(|entry| store.legend.iter().any(|it| it == entry)), "{store:?}");
}

#[test]
fn a_damaged_module_has_a_listing_or_none() {
    let (words, mut random) = (glsl(PROGRAM).unwrap().words, fastrand::Rng::with_seed(1));
    let mut listed = 0;
    for _ in 0..1000 {
        let mut words = words.clone();
        for _ in 0..3 {
            let at = random.usize(words.len() / 3..words.len());
            words[at] = words[at] & !0xffff | random.u32(..120);
        }
        let excerpts = binary(&words).map(|shader| excerpts(&shader)).unwrap_or_default();
        listed += usize::from(excerpts.iter().filter(|it| !underlined(it).is_empty()).count() > 0);
    }
    assert!(listed > 100, "{listed}");
}
