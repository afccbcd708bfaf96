//! Machine code against the interpreter, on seeded shaders that overrun and read undefined values.

use std::collections::BTreeSet;

use warpscope_engine::*;
use warpscope_kernel::SiteId;

use crate::support::{self, Buffers};

const GROUPS: u32 = 5;
const INPUT_WORDS: u32 = 1001;

/// What happened, at which site or instruction, in which invocation.
type Event = (&'static str, u32, u64, usize);

/// Ignores the sites whose bit is set, and counts the events that it gets for them all the same.
struct Recorder {
    ignored: u64,
    events: BTreeSet<Event>,
    unwanted: usize,
}

impl Recorder {
    fn record(&mut self, what: &'static str, at: u32, batch: &Batch, lanes: &Mask) {
        let first = batch.first_lane as usize;
        self.events.extend(lanes.lanes().map(|lane| (what, at, batch.first_group, first + lane)));
    }
}

impl Observer for Recorder {
    fn interests(&self) -> Interests {
        Interests { undefined_values: true, ..Interests::default() }
    }

    fn ignores(&self, site: SiteId, _: Place<'_>) -> bool {
        self.ignored >> (site.0 % 64) & 1 != 0
    }

    fn access(&mut self, batch: &Batch, event: &AccessEvent<'_>) {
        match self.ignores(event.site, event.place) {
            true => self.unwanted += 1,
            false => self.record("access", event.site.0, batch, event.lanes),
        }
    }

    fn barrier(&mut self, batch: &Batch, site: SiteId, lanes: &Mask) {
        self.record("barrier", site.0, batch, lanes);
    }

    fn overrun(&mut self, batch: &Batch, overrun: &Overrun<'_>) {
        self.record("overrun", overrun.site.0, batch, &overrun.lanes);
    }

    fn undefined_use(&mut self, batch: &Batch, word: u32, _: ValueUse, _: Undefined, lanes: &Mask) {
        self.record("undefined", word, batch, lanes);
    }
}

fn pick(random: &mut fastrand::Rng, choices: &[&str]) -> String {
    choices[random.usize(..choices.len())].to_owned()
}

fn statement(random: &mut fastrand::Rng, depth: u32) -> String {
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
    let inner = |random: &mut fastrand::Rng| -> String {
        (0..random.u32(1..4)).map(|_| statement(random, depth + 1)).collect()
    };
    match random.u32(..if depth < 2 { 15 } else { 11 }) {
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
        11 | 12 => {
            let condition = pick(random, &["t < 40", "x % 2 == 0", "i < 333", "k == 1", "t == 0"]);
            format!("if ({condition}) {{\n{}}} else {{\n{}}}\n", inner(random), inner(random))
        }
        _ => {
            let count = pick(random, &["3", "n % 5", "t % 4"]);
            format!("for (uint k = 0; k < {count}; ++k) {{\n{}}}\n", inner(random))
        }
    }
}

/// No invocation stores where another does, or loads what another stores without a barrier.
fn source(random: &mut fastrand::Rng) -> (String, u32) {
    let [width, height] =
        [[256, 1], [8, 8], [16, 16], [100, 1], [32, 10], [4, 4], [24, 3]][random.usize(..7)];
    let body: String = (0..random.u32(2..9)).map(|_| statement(random, 0)).collect();
    let long = (0..29).map(|at| format!("uvec2({at}, {})", at * 77 % 31));
    let long = Vec::from_iter(long).join(", ");
    let source = format!(
        "#version 450
        #extension GL_EXT_shader_16bit_storage : require
        layout(local_size_x = {width}, local_size_y = {height}) in;
        layout(binding = 0) readonly buffer Words {{ uint words[]; }};
        layout(binding = 1) readonly buffer Quads {{ uvec4 quads[]; }};
        layout(binding = 2) readonly buffer Halves {{ uint16_t halves[]; }};
        layout(binding = 3) buffer Own {{ uvec4 own[]; }};
        layout(binding = 4) readonly buffer Large {{ uint large[]; }};
        const uint TABLE[5] = uint[](3, 1, 4, 15, 92);
        const uvec2 LONG[29] = uvec2[]({long});
        shared uint tile[256], grid[16][8], bins[8];
        void main() {{
            uint t = gl_LocalInvocationIndex, i = gl_WorkGroupID.x * {width} * {height} + t;
            uvec2 at = gl_LocalInvocationID.xy;
            uint n = words[0], k = 0, x = i, y = 7, maybe, local[5];
            local[0] = local[1] = local[2] = i;
            uvec2 pairs[6];
            for (uint cell = 0; cell < 6; ++cell) pairs[cell] = uvec2(i, cell);
            for (uint cell = t; cell < {}; cell += {width} * {height}) {{
                tile[cell] = words[cell];
                grid[cell / 8][cell % 8] = cell;
            }}
            if (t < 8) bins[t] = 0;
            barrier();
            {body}
            barrier();
            own[i].xy += uvec2(x, y + bins[t % 8]);
        }}",
        pick(random, &["128", "256"]),
    );
    (source, width * height)
}

#[test]
fn machine_code_gives_the_interpreter_s_results_and_events() {
    let (mut spared, mut kinds) = (0, BTreeSet::new());
    let mut random = fastrand::Rng::with_seed(0);
    let large: Vec<_> = (0..500_000).map(|_| random.u32(..)).collect();
    for seed in support::seeds(0..60) {
        let mut random = fastrand::Rng::with_seed(seed);
        let (source, size) = source(&mut random);
        let (shader, ignored) = (support::shader(&source), random.u64(..) | random.u64(..));
        let mut input: Vec<_> = (0..INPUT_WORDS).map(|_| random.u32(..)).collect();
        input[0] = [48, 13][random.usize(..2)];
        // The last few invocations have no element.
        let own = vec![1; 4 * (GROUPS * size - random.u32(..3)) as usize];
        let run = |simd, when, is_observed: bool| {
            let program = support::compiling(&shader, Default::default(), simd, when);
            let buffers = Buffers::new(&[&input, &input, &input, &own, &large]);
            let bindings = buffers.bindings(&shader);
            let launch = Launch::new([GROUPS, 1, 1], &bindings);
            let mut observers = [Recorder { ignored, events: BTreeSet::new(), unwanted: 0 }];
            let ran = match is_observed {
                true => program.observe(&launch, &mut observers),
                false => program.run(&launch),
            };
            let [Recorder { events, unwanted, .. }] = observers;
            ((buffers.words(3), ran.steps, ran.reached), events, unwanted)
        };
        let (results, events, unwanted) = run(Simd::Portable, Compiling::Never, true);
        kinds.extend(events.iter().map(|event| event.0));
        for simd in Simd::available() {
            let context = format!("seed {seed}, {simd:?}:\n{source}");
            assert!(run(simd, Compiling::Always, false).0 == results, "{context}");
            let compiled = run(simd, Compiling::Always, true);
            assert_eq!(compiled.1.symmetric_difference(&events).next(), None, "{context}");
            assert!(compiled.0 == results, "{context}");
            spared += unwanted.saturating_sub(compiled.2);
        }
    }
    assert_eq!(Vec::from_iter(kinds), ["access", "barrier", "overrun", "undefined"]);
    assert_eq!(spared > 0, Simd::available().contains(&Simd::Avx2), "whether any code was made");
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
