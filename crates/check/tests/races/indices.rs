//! Generated indices, guards and loops, on which the proofs must agree with the plain checker.
//! Each usual layout comes with near misses, in which one number or one guard is wrong.

use fastrand::Rng;
use warpscope_check::Shortcut;
use warpscope_commands::{Command, Holder, HostPath, Step};
use warpscope_findings::{Kind, Outcome};

use crate::generated::seeds;
use crate::support::{Job, compile, options, text};

const SIDE: u32 = 64;

/// A dispatch of `body`, once for each set of the parameters `p`.
struct Case {
    size: [u32; 2],
    groups: [u32; 2],
    body: String,
    parameters: Vec<[u32; 4]>,
}

impl Case {
    fn new(size: [u32; 2], groups: [u32; 2], body: &str, parameters: &[[u32; 4]]) -> Self {
        Self { size, groups, body: body.into(), parameters: parameters.to_vec() }
    }

    fn source(&self) -> String {
        let Self { size: [across, down], body, .. } = self;
        format!(
            "#version 450
            layout(local_size_x = {across}, local_size_y = {down}) in;
            layout(binding = 0) buffer Data {{ uint data[]; }};
            layout(binding = 1) buffer Given {{ uint p[4], other[]; }};
            layout(binding = 2, r32ui) uniform uimage2D image;
            shared uint tile[256];
            void main() {{
            uint x = gl_GlobalInvocationID.x, y = gl_GlobalInvocationID.y, t = gl_LocalInvocationIndex;
            uint w = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
            uint i = w * {across} * {down} + t, n = gl_NumWorkGroups.x * gl_NumWorkGroups.y * {across} * {down};
            {body}
            }}"
        )
    }

    fn job(&self) -> Job {
        let [across, down] = self.groups;
        let mut job = Job::on_grid(&[compile(&self.source())], [across, down, 1], SIDE);
        let dispatch = job.workload.steps.remove(0);
        for words in &self.parameters {
            let command = Command::HostWrite {
                holder: Holder::Buffer,
                range: job.memory[1].slice(0, 16).unwrap(),
                bytes: words.map(u32::to_le_bytes).concat(),
                path: HostPath::Api,
            };
            job.workload.steps.extend([Step { command, ..dispatch.clone() }, dispatch.clone()]);
        }
        job
    }

    /// Asserts that shortcuts change nothing. Returns the outcome, and whether this one was taken.
    fn check(&self, job: &Job, shortcut: Shortcut) -> (Outcome, bool) {
        let (exact, results) = (job.check(&options(1, 4, &Shortcut::ALL)), job.results());
        let options = options(2, 4, &[]);
        let quick = job.check(&options);
        let about = format!("{:?} {:?}\n{}", self.groups, self.parameters, self.source());
        assert_eq!(text(&quick.findings), text(&exact.findings), "{about}");
        assert!(quick.unwritten == exact.unwritten && job.results() == results, "{about}");
        (exact, options.shortcuts.has_taken(shortcut))
    }

    /// Whether it has a race, and whether the shortcut was taken.
    fn verdict(&self, shortcut: Shortcut) -> (bool, bool) {
        let (outcome, is_taken) = self.check(&self.job(), shortcut);
        (outcome.findings.iter().any(|finding| finding.kind == Kind::Race), is_taken)
    }
}

const PROVEN: (bool, bool) = (false, true);
const RACY: (bool, bool) = (true, false);

#[test]
fn usual_layouts_are_proven_and_their_near_misses_race() {
    // The grid is 24 by 8. In each body `$` is first the right text, and then the wrong one.
    for (body, right, wrong) in [
        ("data[i] += data[i $];", "", "+ 1"),
        ("data[2 * i] = data[2 * i + $];", "1", "2"),
        ("data[i << $] = i;", "2", "30"),
        ("data[i $] = i;", "^ 21", "& ~16"),
        ("if (x $ p[0]) data[y * p[0] + x] = i;", "<", "<="),
        ("if (x >= p[0] || y >= p[1]) return; data[x * $ + y] = i;", "p[1]", "(p[1] - 1)"),
        ("if (int(x) < int(p[0]) $ int(y) < int(p[1])) data[y * p[0] + x] = i;", "&&", "||"),
        ("data[i / p[0] * $ + i % p[0]] = i;", "32", "20"),
        ("uint low = 2 * i - (i & 3); data[low] += data[low + $];", "4", "5"),
        ("for (uint k = i; k < data.length(); k += $) data[k] += 1;", "n", "n - 1"),
        ("for (int k = int(i) + 960; k >= 0; k -= $) data[k] += 1;", "192", "96"),
        (
            "for (uint k = 1; k $ p[0]; k++) data[i * p[0] + k] += data[i * p[0] + k - 1];",
            "<",
            "<=",
        ),
        ("for (uint k = t; k < p[0] $; k += 16) data[w * p[0] + k] = i;", "", "+ 1"),
        ("for (uint k = 0; k < other[i] + 9 && k < $; k++) data[i * 8 + k] = i;", "8", "9"),
        ("if (t $) data[w] = i;", "== 3", ">= 14"),
        ("data[i] = 1; if (p[2] == $) data[0] = 2;", "1", "0"),
        ("if (i == 0) $ = 0; barrier(); data[i * p[1]] = i;", "tile[0]", "p[1]"),
        ("imageStore(image, ivec2(x, y $), uvec4(i));", "", "/ 2"),
        (
            "imageStore(image, ivec2(p[0] - x, y), imageLoad(image, ivec2(p[0] - x $, y)));",
            "",
            "+ 1",
        ),
    ] {
        let verdict = |text| {
            Case::new([4, 4], [6, 2], &body.replace('$', text), &[[21, 7, 0, 0]])
                .verdict(Shortcut::Owners)
        };
        assert_eq!(verdict(right), PROVEN, "{body}");
        assert!(verdict(wrong).0, "{body}");
    }
}

#[test]
fn so_are_usual_stores_to_shared_memory() {
    for (body, right, wrong) in [
        ("if (other[i] == 0) tile[t $] = i;", "", "/ 2"),
        ("for (uint k = t; k < p[0]; k += $) tile[k] = i;", "16", "15"),
        ("tile[t] = i; $; data[i] = tile[other[i]];", "barrier()", "memoryBarrierShared()"),
        ("tile[t] = i; tile[t] += tile[t $];", "", "^ 1"),
        ("tile[t] = i; if (w == p[$]) tile[0] = 1;", "0", "1"),
    ] {
        let verdict = |text| {
            let case = Case::new([4, 4], [6, 2], &body.replace('$', text), &[[21, 7, 0, 0]]);
            case.verdict(Shortcut::SharedOwners)
        };
        assert_eq!(verdict(right), PROVEN, "{body}");
        assert_eq!(verdict(wrong), RACY, "{body}");
    }
}

#[test]
fn the_first_workgroup_stands_for_all_only_if_the_parameters_make_them_alike() {
    let body = "tile[t * t] = i; if (w >= p[0]) tile[0] = i;";
    let verdict = |first| {
        Case::new([16, 1], [12, 1], body, &[[first, 0, 0, 0]]).verdict(Shortcut::FirstWorkgroup)
    };
    assert_eq!((verdict(12), verdict(11)), (PROVEN, RACY));
}

#[test]
fn a_repeat_with_other_parameters_is_proven_anew() {
    // More sets than are remembered.
    for clean in [1, 20] {
        let strides = (1..=clean).chain([0]);
        let parameters: Vec<_> = strides.map(|stride| [stride, 0, 0, 0]).collect();
        let case = Case::new([8, 1], [4, 1], "data[i * p[0]] = i;", &parameters);
        assert_eq!(case.verdict(Shortcut::Owners), (true, true));
    }
}

#[test]
fn a_race_that_workgroups_repeat_is_counted_in_each() {
    for (body, is_repeated) in [
        ("tile[t] = i; data[i] = tile[t ^ 1];", true),
        ("tile[t] = i; if (t < 16 - w % 5 / 4) data[i] = tile[t ^ 1];", true),
        ("tile[t] = i; data[i] = tile[t ^ (w + 1)];", false),
        ("tile[t / 2] = w == 7 ? i : 0;", false),
    ] {
        let case = Case::new([16, 1], [12, 1], body, &[[0; 4]]);
        assert_eq!(case.verdict(Shortcut::KnownRaces), (true, is_repeated), "{body}");
    }
}

#[test]
fn a_store_counts_as_whole_only_if_it_leaves_nothing_out() {
    let to_image = "imageStore(image, ivec2(X, Y), uvec4(1));";
    for (body, [x, y], groups, is_whole) in [
        ("$", ["x", "y"], [8, 16], true),
        ("$", ["y", "x"], [9, 17], true),
        ("if (x >= p[0] || y >= p[0]) return; $", ["x", "y"], [9, 17], true),
        (
            "if (i < data.length()) data[x + 512 * gl_LocalInvocationID.y] = 1;",
            ["", ""],
            [64, 1],
            false,
        ),
        ("data[i] = 1;", ["", ""], [128, 1], true),
        ("data[i] = 1;", ["", ""], [127, 1], false),
        ("$", ["x", "y"], [8, 15], false),
        ("$", ["x + 1", "y"], [9, 16], false),
        ("$", ["x", "x"], [8, 16], false),
        ("$", ["x + x / 8", "y"], [8, 16], false),
        ("$", ["x", "gl_WorkGroupID.y * 4 + t % 4"], [8, 16], false),
        ("if (x + 1 < p[0]) $", ["x", "y"], [8, 16], false),
        ("if (t == 9) return; $", ["x", "y"], [8, 16], false),
        ("for (uint k = 0; k < other[i] + x; k++) $", ["x", "y"], [8, 16], false),
    ] {
        let body = body.replace('$', &to_image.replace('X', x).replace('Y', y));
        let case = Case::new([8, 4], groups, &body, &[[SIDE, 0, 0, 0]]);
        let mut job = case.job();
        job.workload.blank = vec![job.memory[0].clone(), job.memory[2].clone()];
        let (outcome, is_taken) = case.check(&job, Shortcut::WholeStores);
        assert_eq!(is_taken, is_whole, "{body} {groups:?}");
        assert!(!is_whole || outcome.unwritten.iter().all(|(_, gaps)| gaps.is_empty()));
    }
}

fn pick<'a>(random: &mut Rng, among: &[&'a str]) -> &'a str {
    among[random.usize(..among.len())]
}

fn constant(random: &mut Rng) -> String {
    match random.usize(..10) {
        0 => pick(random, &["0x80000000u", "0xffffffffu", "0xfffffffcu", "0x40000001u"]).into(),
        1 | 2 => format!("p[{}]", random.usize(..4)),
        _ => format!("{}u", random.u32(1..13)),
    }
}

fn expression(random: &mut Rng, depth: u32) -> String {
    if depth == 0 {
        return pick(random, &["i", "i", "i", "x", "y", "t", "t", "w", "k", "other[i]"]).into();
    }
    let (a, c) = (expression(random, depth - 1), constant(random));
    let depth = random.u32(..depth);
    let b = expression(random, depth);
    match random.usize(..16) {
        0..3 => format!("({a} * {c} + {b})"),
        3 | 4 => format!("({a} {} {c})", pick(random, &["+", "-", "*"])),
        5 | 6 => format!("({a} {} {c})", pick(random, &["/", "%", "&", "|", "^"])),
        7 => format!("({a} {} {})", pick(random, &["<<", ">>"]), pick(random, &["1", "2", "29"])),
        8 => format!("({a} {} {b})", pick(random, &["+", "-", "|", "^", "&"])),
        9 => format!("(({a} << 2) {} {b})", pick(random, &["|", "^"])),
        10 => format!("uint(int({a} - {c}) {} 2)", pick(random, &["/", "%", ">>"])),
        11 => format!("{}({a}, {c})", pick(random, &["min", "max"])),
        12 => format!("uint({}(int({a} - 3), int({c})))", pick(random, &["min", "max"])),
        13 => format!("({} ? {a} : {b})", condition(random, 0)),
        14 => format!("({a} - {a} / {c} * {c} + {b} * {c})"),
        _ => format!("({c} * 8 - {a})"),
    }
}

fn condition(random: &mut Rng, depth: u32) -> String {
    if depth > 0 && random.bool() {
        let [a, b] = [(); 2].map(|()| condition(random, depth - 1));
        return format!("{}({a} {} {b})", pick(random, &["", "!"]), pick(random, &["&&", "||"]));
    }
    let depth = random.u32(..=depth.min(1));
    let (a, b) = (expression(random, depth), constant(random));
    let (cast, relation) =
        (pick(random, &["", "int"]), pick(random, &["<", "<=", ">", ">=", "==", "!="]));
    format!("({cast}({a}) {relation} {cast}({b}))")
}

/// So few invocations that they often keep apart by chance.
fn random_case(seed: u64) -> (Case, Shortcut) {
    let random = &mut Rng::with_seed(seed);
    let size = [random.u32(1..5), random.u32(1..3)];
    let groups = [random.u32(1..4), random.u32(1..3)];
    let is_shared = seed.is_multiple_of(3);
    let depth = random.u32(1..3);
    let first = expression(random, depth);
    let second = match random.usize(..3) {
        0 => expression(random, 1),
        1 => format!("{first} + {}", constant(random)),
        _ => first.clone(),
    };
    let access = match seed % 3 {
        0 => format!("tile[{first}] = i; if (p[0] > 4) data[i] = tile[{second}];"),
        1 => format!("data[{first}] = data[{second}] + i;"),
        _ => format!("imageStore(image, ivec2({first}, {second}), uvec4(i));"),
    };
    let guarded = match random.usize(..3) {
        0 => access,
        1 => format!("if ({}) {{ {access} }}", condition(random, 2)),
        _ => format!("if ({}) return; {access}", condition(random, 2)),
    };
    let (start, step) =
        (pick(random, &["0", "t", "i", "p[1]"]), pick(random, &["1", "3", "n", "p[2] + 1"]));
    let body = match random.usize(..5) {
        0 => format!(
            "for (uint k = {start}; k {} p[3] + 9; k += {step}) {{ {guarded} }}",
            pick(random, &["<", "<="])
        ),
        1 => format!("for (uint k = {start} + 9; int(k) > int(p[3]); k -= {step}) {{ {guarded} }}"),
        2 => format!("uint k = {start}; do {{ k += {step}; }} while (k < p[3]); {guarded}"),
        _ => format!("uint k = i; {guarded}"),
    };
    let parameters = [(); 4].map(|()| random.u32(..10));
    let shortcut = if is_shared { Shortcut::SharedOwners } else { Shortcut::Owners };
    (Case::new(size, groups, &body, &[parameters]), shortcut)
}

#[test]
fn random_indices_are_proven_only_if_they_have_no_race() {
    let (seeds, mut racy, mut proven) = (seeds(600), 0, 0);
    let count = seeds.end - seeds.start;
    for (case, shortcut) in seeds.map(random_case) {
        let (has_race, is_taken) = case.verdict(shortcut);
        racy += u64::from(has_race);
        proven += u64::from(is_taken && !has_race);
    }
    assert!(racy > count / 8 && proven > count / 4, "{racy} racy and {proven} proven");
}
