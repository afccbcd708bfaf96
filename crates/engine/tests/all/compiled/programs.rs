//! Seeded shaders that branch, loop, overrun and read undefined values.

use super::*;
use crate::support::Buffers;

const GROUPS: u32 = 5;
const INPUT_WORDS: u32 = 1001;

fn subgroup_statement(random: &mut fastrand::Rng) -> String {
    let exchanges = [
        "subgroupAdd(x)",
        "subgroupMin(int(x))",
        "subgroupXor(x)",
        "subgroupInclusiveAdd(y)",
        "subgroupExclusiveMax(x)",
        "subgroupClusteredAdd(x, 4)",
        "floatBitsToUint(subgroupAdd(float(x % 999) * 0.1))",
        "subgroupBallot(x % 3 == 0).x",
        "uint(subgroupElect())",
        "subgroupBroadcastFirst(x)",
        "subgroupShuffleXor(x, 9 % gl_SubgroupSize)",
        "subgroupShuffle(x, y % gl_SubgroupSize)",
        "mix(0u, subgroupShuffleUp(x, 2), gl_SubgroupInvocationID >= 2)",
        "subgroupBroadcast(x, 1)",
        "uint(subgroupAny(x % 9 == 0))",
        "gl_SubgroupID",
    ];
    format!("y += {};\n", pick(random, &exchanges))
}

/// In the invocation's own elements.
fn store_statement(random: &mut fastrand::Rng) -> String {
    let stores = [
        "bytes[i] = uint8_t(x);",
        "bytes[4096 + 3 * i] = uint8_t(x); bytes[4097 + 3 * i] = uint8_t(y);",
        "shorts[i] = uint16_t(y);",
        "shorts[2048 + 2 * i] = uint16_t(x); shorts[2049 + 2 * i] = uint16_t(y);",
        "flat_[i] = x;",
        "flat_[i] += y;",
        "flat_[2048 + (i ^ 7)] = x;",
        "flat_[4096 + i * 2] = x; flat_[4097 + i * 2] = y;",
        "flat_[8192 + k % 2 * 2048 + i] = x + k;",
        "flat_[12288 + at.y * 256 + gl_WorkGroupID.x * 32 + at.x % 32 + at.x / 32 * 1024] = y;",
        "wide[i] = wide[i] * 3 + big;",
        "mine[t] = x;",
        "mine[t] += y; x ^= mine[t];",
        "y += mine[t];",
        "cells[t][k % 3] = uvec2(x, y);",
        "x += cells[t][y % 3].y;",
    ];
    pick(random, &stores) + "\n"
}

fn number_statement(random: &mut fastrand::Rng) -> String {
    let statements = [
        "f = f * 1.5 + float(x % 100);",
        "f = exp(float(x % 95)); y += uint(f > 2.0);",
        "f += sqrt(float(int(y % 50) - 1));",
        "if (f < 1e20) x += uint(f);",
        "f = max(f, -1.0 / 0.0 + float(k));",
        "big = big * 5 + x; y ^= uint(big >> 33);",
        "d = d * 0.75lf + f; if (d > 40.0lf) d -= double(t);",
        "y += x / (y % 40);",
        "h = h * float16_t(1.5) + float16_t(x % 7);",
    ];
    pick(random, &statements) + "\n"
}

fn statement(random: &mut fastrand::Rng, depth: u32, is_in_loop: bool) -> String {
    let indices = [
        "i",
        "i + k",
        "t",
        "t - 3",
        "i * 2",
        "i / 16",
        "t ^ 5",
        "k",
        "x % 300",
        "i % n",
        "at.x",
        "at.y * n + at.x",
        "min(i, 255)",
        "t * 37 % 256",
        "255 - t",
        "k * 700",
        "(i + k) * 3 - i * 2",
        "t % 24 + t / 8",
        "(t & 7) + (t >> 3 << 4)",
        "(at.y + k) * 20 + at.x + n",
    ];
    let index = pick(random, &indices);
    let loads = [
        format!("words[{index}]"),
        format!("words[{index}]"),
        format!("(quads[{index}].y ^ quads[{index}].w)"),
        format!("uint(halves[{index}])"),
        format!("tile[{index}]"),
        format!("grid[at.y][({index}) % 9]"),
        "own[i].z".to_owned(),
        format!("TABLE[({index}) % 6]"),
        format!("local[({index}) % 5]"),
        format!("local[{}]", random.u32(..5)),
        format!("(pairs[({index}) % 7].x - pairs[k][({index}) % 2])"),
        format!("LONG[({index}) % 30].y"),
        format!("large[large[{index}] >> 13]"),
    ];
    let load = &loads[random.usize(..loads.len())];
    let inner = |random: &mut fastrand::Rng, is_in_loop| -> String {
        (0..random.u32(1..4)).map(|_| statement(random, depth + 1, is_in_loop)).collect()
    };
    match random.u32(..if depth < 3 { 24 } else { 17 }) {
        11 => subgroup_statement(random),
        12..15 => store_statement(random),
        15 => number_statement(random),
        16 => {
            let condition = pick(
                random,
                &["x % 23 == 0", "t >= 200", "n == 13 && k == 1", "gl_WorkGroupID.x == 3"],
            );
            let leave = if is_in_loop {
                pick(random, &["break", "continue", "return"])
            } else {
                "return".into()
            };
            format!("if ({condition}) {{ y++; {leave}; }}\n")
        }
        17 => format!(
            "switch ({}) {{\ncase 0: {}case 1: {}break;\ndefault: {}}}\n",
            pick(random, &["x % 4", "n % 3", "k"]),
            inner(random, false),
            inner(random, false),
            inner(random, false),
        ),
        18 => {
            let condition = pick(random, &["++k < 2", "++k < t % 3", "++k < 4 && x % 2 == 0"]);
            format!(
                "{{ uint k = 0; do {{\n{}}} while ({condition}); y += k; }}\n",
                inner(random, true)
            )
        }
        0..3 => format!("x = x * 3 + {load};\n"),
        3 => {
            let function = pick(random, &["", "bitCount", "findMSB", "bitfieldReverse"]);
            format!("y = (y ^ {function}({load})) / (k + 3); local[y % 4] = x;\n")
        }
        4 if random.bool() => format!("atomicAdd(bins[({index}) % 9], {load});\n"),
        4 => "{ uint z = x; x = y; y = z; }\n".to_owned(),
        5 => format!("own[i].{} += y;\n", pick(random, &["x", "z"])),
        6 => format!("own[i] += uvec4(x, y, k, {load});\n"),
        7 => pick(random, &["if (x % 7 == 0) maybe = y;\n", "if (t == 9) y += maybe;\n", "y++;\n"]),
        8 => {
            let to = pick(random, &["local[3]", "local[k]", "local[x % 5]", "pairs[y % 6].y"]);
            format!("{to} = {};\n", pick(random, &["x", load, "0xffa5c3d1u + t % 99"]))
        }
        9 => format!("pairs[({index}) % 6] += uvec2(x, {load});\n"),
        10 => "if (x % 4 == 1) y += x * 3; else if (y > x) x = y >> 1;\n".to_owned(),
        19..22 => {
            let condition = pick(
                random,
                &["t < 40", "x % 2 == 0", "i < 333", "k == 1", "t == 0", "n == 48", "at.y < 2"],
            );
            format!(
                "if ({condition}) {{\n{}}} else {{\n{}}}\n",
                inner(random, is_in_loop),
                inner(random, is_in_loop)
            )
        }
        _ => {
            let count = pick(random, &["3", "n % 5", "t % 4", "gl_WorkGroupID.x % 3"]);
            format!("for (uint k = 0; k < {count}; ++k) {{\n{}}}\n", inner(random, true))
        }
    }
}

/// Brings indices into bounds, and keeps operations in their domains.
fn tamed(body: &str) -> String {
    let changes = [
        ("words[", "words[511u & "),
        ("quads[", "quads[127u & "),
        ("halves[", "halves[1023u & "),
        ("tile[", "tile[255u & "),
        ("large[large[", "large[262143u & large[1023u & "),
        (") % 9]", ") % 8]"),
        ("TABLE[(", "TABLE[3u & ("),
        (") % 7].x - pairs[k]", ") % 6].x - pairs[k % 6]"),
        (") % 30]", ") % 29]"),
        ("0xffa5c3d1u", "77u"),
        ("% 50) - 1", "% 50)"),
        ("(y % 40)", "(y % 40 + 1)"),
        ("x % 95", "x % 9"),
    ];
    changes.iter().fold(body.to_owned(), |body, (from, to)| body.replace(from, to))
}

/// Leaves out the statements that use shared memory. Each is a line, perhaps after a case label.
fn without_shared(body: &str) -> String {
    let is_shared = |line: &&str| {
        ["tile[", "grid[", "bins[", "mine[", "cells["].iter().any(|it| line.contains(it))
    };
    let kept = |line| {
        if is_shared(&line) { &line[..line.find(": ").map_or(0, |at| at + 1)] } else { line }
    };
    body.lines().map(|line| format!("{};\n", kept(line))).collect()
}

/// No invocation stores where another does, or loads what another stores without a barrier.
fn source(random: &mut fastrand::Rng) -> (String, u32) {
    let [width, height] =
        [[256, 1], [8, 8], [16, 16], [100, 1], [32, 10], [4, 4], [24, 3], [32, 1], [8, 1], [3, 1]]
            [random.usize(..10)];
    let body: String = (0..random.u32(2..9)).map(|_| statement(random, 0, false)).collect();
    // Without shared memory, small workgroups share a batch.
    let shares = random.u32(..3) > 0;
    let (scope, barrier) = if shares { ("shared", "barrier();") } else { ("", "") };
    let body = if shares { body } else { without_shared(&body) };
    // A strip that meets a fault is interpreted, so half the shaders have few.
    let is_tame = random.bool();
    let body = if is_tame { tamed(&body) } else { body };
    let first_values = if is_tame {
        format!(
            "maybe = local[3] = local[4] = 2; {}",
            if shares { "mine[t] = 1; cells[t] = uvec2[](at, at, at);" } else { "" }
        )
    } else {
        String::new()
    };
    let long = (0..29).map(|at| format!("uvec2({at}, {})", at * 77 % 31));
    let long = Vec::from_iter(long).join(", ");
    let source = format!(
        "#version 450
        #extension GL_EXT_shader_explicit_arithmetic_types : require
        #extension GL_KHR_shader_subgroup_arithmetic : require
        #extension GL_KHR_shader_subgroup_ballot : require
        #extension GL_KHR_shader_subgroup_clustered : require
        #extension GL_KHR_shader_subgroup_shuffle : require
        #extension GL_KHR_shader_subgroup_shuffle_relative : require
        #extension GL_KHR_shader_subgroup_vote : require
        layout(local_size_x = {width}, local_size_y = {height}) in;
        layout(binding = 0) readonly buffer Words {{ uint words[]; }};
        layout(binding = 1) readonly buffer Quads {{ uvec4 quads[]; }};
        layout(binding = 2) readonly buffer Halves {{ uint16_t halves[]; }};
        layout(binding = 3) buffer Own {{ uvec4 own[]; }};
        layout(binding = 4) readonly buffer Large {{ uint large[]; }};
        layout(binding = 5) buffer Bytes {{ uint8_t bytes[]; }};
        layout(binding = 6) buffer Shorts {{ uint16_t shorts[]; }};
        layout(binding = 7) buffer Flat {{ uint flat_[]; }};
        layout(binding = 8) buffer Wide {{ uint64_t wide[]; }};
        const uint TABLE[5] = uint[](3, 1, 4, 15, 92);
        const uvec2 LONG[29] = uvec2[]({long});
        {scope} uint tile[256], grid[16][8], bins[8], mine[{width} * {height}];
        {scope} uvec2 cells[{width} * {height}][3];
        void main() {{
            float f = 1.0; float16_t h = float16_t(2); double d = 0.5lf; uint64_t big = 3;
            uint t = gl_LocalInvocationIndex, i = gl_WorkGroupID.x * {width} * {height} + t;
            uvec2 at = gl_LocalInvocationID.xy;
            uint n = words[0], k = 0, x = i, y = 7, maybe, local[5];
            local[0] = local[1] = local[2] = i;
            {first_values}
            uvec2 pairs[6];
            for (uint cell = 0; cell < 6; ++cell) pairs[cell] = uvec2(i, cell);
            for (uint cell = t; cell < {}; cell += {width} * {height}) {{
                tile[cell] = words[cell];
                if (cell < 128) grid[cell / 8][cell % 8] = cell;
            }}
            for (uint bin = {first_bin}; bin < 8; bin += {bin_step}) bins[bin] = 0;
            {barrier}
            {body}
            {barrier}
            own[i].xy += uvec2(x + uint(big), y + bins[t % 8] + uint(f + float(d) + float(h) < 99.0));
        }}",
        if shares { 128 << u32::from(is_tame || random.bool()) } else { 0 },
        first_bin = if shares { "t" } else { "0" },
        bin_step = if shares { width * height } else { 1 },
    );
    (source, width * height)
}

#[test]
fn machine_code_gives_the_interpreter_s_results_and_events() {
    let (mut tally, mut random) = (Tally::default(), fastrand::Rng::with_seed(0));
    let large: Vec<_> = (0..500_000).map(|_| random.u32(..)).collect();
    for seed in support::seeds(0..100) {
        let mut random = fastrand::Rng::with_seed(seed);
        let (source, size) = source(&mut random);
        let ignored = if random.bool() { !0 } else { random.u64(..) | random.u64(..) };
        let mut input: Vec<_> = (0..INPUT_WORDS).map(|_| random.u32(..)).collect();
        input[0] = [48, 13][random.usize(..2)];
        // The last few invocations have no element.
        let own = vec![1u32; 4 * (GROUPS * size - random.u32(..3)) as usize];
        let resources = &|| {
            let stored = [2500, 1500, 16_384, 3200].map(|words| buffer(&vec![5u32; words]));
            [&input, &input, &input, &own, &large]
                .map(|it| buffer(it))
                .into_iter()
                .chain(stored)
                .collect()
        };
        let subgroup_size = [4, 8, 16, 32, 32, 64][random.usize(..6)];
        let unwritten =
            [None, None, Some((0, 1200)), Some((7, 40)), Some((6, 90))][random.usize(..5)];
        let source = &format!("{source}\n// seed {seed}");
        Case { source, groups: [GROUPS, 1, 1], subgroup_size, ignored, resources, unwritten }
            .assert_agreement(&mut tally);
    }
    let kinds = ["access", "barrier", "divergent", "not finite", "outside", "overrun", "undefined"];
    assert!(kinds.iter().all(|kind| tally.kinds.contains(kind)), "{:?}", tally.kinds);
    tally.assert_mostly_compiled(0.3);
}

fn assert_machine_code_stores(expected: [u32; 32], source: &str) {
    let shader = support::shader(source);
    for simd in Simd::available() {
        let program = support::compiling(&shader, Default::default(), simd, Compiling::Always);
        let buffers = Buffers::new(&[&[0; 32]]);
        program.run(&Launch::new([1, 1, 1], &buffers.bindings(&shader)));
        assert_eq!(buffers.words(0), expected, "{simd:?}");
    }
}

#[test]
fn a_batch_stays_in_step_between_stores() {
    assert_machine_code_stores(
        [2; 32],
        "#version 450
        layout(local_size_x = 32) in;
        layout(binding = 0) buffer Data { uint data[]; };
        void main() { uint t = gl_LocalInvocationIndex; data[t] = 1; data[(t + 1) % 32] = 2; }",
    );
}

#[test]
fn a_batch_stays_in_step_between_a_store_and_an_atomic_addition() {
    assert_machine_code_stores(
        [32; 32],
        "#version 450
        layout(local_size_x = 32) in;
        layout(binding = 0) buffer Data { uint data[]; };
        shared uint count;
        void main() {
            count = 0;
            atomicAdd(count, 1);
            barrier();
            data[gl_LocalInvocationIndex] = count;
        }",
    );
}

#[test]
fn a_long_loop_goes_on_after_each_allowance_until_the_budget_is_spent() {
    let shader = support::shader(
        "#version 450
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer Data { uint count, data[]; };
        layout(binding = 1) buffer Results { uint results[]; };
        void main() {
            uint x = gl_LocalInvocationIndex;
            for (uint k = 0; k < count; ++k) x = x * 3 + k;
            results[gl_LocalInvocationIndex] = x;
        }",
    );
    let expected = Vec::from_iter(
        (0..64).map(|x| (0..50_000u32).fold(x, |x: u32, k| x.wrapping_mul(3).wrapping_add(k))),
    );
    for simd in Simd::available() {
        let program = support::compiling(&shader, Default::default(), simd, Compiling::Always);
        let buffers = Buffers::new(&[&[50_000], &[0; 64]]);
        let bindings = buffers.bindings(&shader);
        let launch = Launch::new([1, 1, 1], &bindings);
        let steps = program.run(&launch).steps;
        assert_eq!(buffers.words(1), expected, "{simd:?}");
        let stop = program.run(&Launch { budget: steps / 2, ..launch }).stop;
        assert!(matches!(stop, Some(Stop::Budget { .. })), "{simd:?}");
    }
}
