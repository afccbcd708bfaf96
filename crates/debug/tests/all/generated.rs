//! Seeded shaders with nested divergent control flow, stepped beside an interpreter of their syntax
//! tree that shares no code with the engine.

use warpscope_debug::{Debugger, LaneState, Motion, Reason, Scope};

use crate::reference::{self, Invocation};
use crate::support::{Shorthand, WORK, Work};
use crate::syntax::INPUT_WORDS;

const SIZES: [u32; 6] = [1, 7, 32, 48, 100, 300];
const LANES_PER_BATCH: usize = 256;

/// What the reference was about to run for the chosen invocation, and who ran it too.
struct Expected {
    source: String,
    together: Vec<(usize, Invocation)>,
}

/// Whether the reference shows this statement. It runs the rest of a line's statements as one.
fn is_shown(debugger: &Debugger) -> bool {
    let frame = &debugger.frames()[0];
    let text = frame.span.text().unwrap();
    let is_test = text.starts_with('i') && text[2..].starts_with(" < ");
    let starts_line = frame.span.column == 1 || frame.span.column == 3 && text.starts_with("uint ");
    frame.function != "emit"
        && !is_constant(text)
        && !text.starts_with("uint array")
        && (starts_line || is_test)
}

/// The head of an `if` or a `switch` that the compiler decides, and that so has no code.
fn is_constant(source: &str) -> bool {
    let head = source.lines().next().unwrap_or_default();
    (head.starts_with("if") || head.starts_with("switch"))
        && ["v", "gl_", "flag", "array", "i0", "i1", "i2", "i3"]
            .iter()
            .all(|name| !head.contains(name))
}

fn compare(debugger: &Debugger, Expected { source, together }: &Expected, context: &str) {
    let span = &debugger.frames()[0].span;
    let (text, context) = (span.text().unwrap(), format!("line {} of {context}", span.line));
    assert!(
        source.trim_start_matches("{ ").starts_with(text) || text.starts_with(source),
        "`{text}` is not `{}`, {context}",
        source.lines().next().unwrap()
    );
    let lanes = debugger.lanes().into_iter().enumerate();
    let active = lanes.filter(|(_, lane)| lane.state == LaneState::Active).map(|(at, _)| at);
    assert_eq!(
        active.collect::<Vec<_>>(),
        together.iter().map(|it| it.0).collect::<Vec<_>>(),
        "{context}"
    );
    let agree = |expression: &str, expected: &dyn Fn(&Invocation) -> u32| {
        let shown = debugger.across(expression, 0).unwrap();
        for (at, own) in together {
            assert_eq!(
                shown[*at].number,
                Some(expected(own).into()),
                "`{expression}` in lane {at}, {context}"
            );
        }
    };
    agree("flag", &|own| own.flag.into());
    agree("results[gl_GlobalInvocationID.x]", &|own| own.result);
    (0..4).for_each(|at| agree(&format!("array[{at}]"), &|own| own.array[at]));
    (0..5).for_each(|at| agree(&format!("v{at}"), &|own| own.variables[at]));
    for depth in (0..8).filter(|depth| debugger.evaluate(&format!("i{depth}"), 0).is_ok()) {
        agree(&format!("i{depth}"), &|own| own.counters[depth]);
    }
}

/// All that the user can see.
fn everything(debugger: &Debugger) -> String {
    let frames = debugger.frames();
    let values = (0..frames.len()).flat_map(|frame| debugger.variables(Scope::Locals, frame));
    let mut all: Vec<_> = values.map(|value| format!("{} = {}", value.name, value.text)).collect();
    all.extend(frames.iter().map(|frame| format!("{:?}", frame.span.bytes)));
    for expression in ["array[1]", "ring[local_index]", "results[global_id.x]"] {
        all.extend(debugger.across(expression, 0).into_iter().flatten().map(|value| value.text));
    }
    all.join(", ")
}

#[test]
fn each_step_shows_the_reference_s_values_and_stepping_back_restores_them() {
    let seeds = std::env::var("WARPSCOPE_SEEDS").unwrap_or("0..40".to_owned());
    let [first, end] = [0, 1].map(|at| seeds.split("..").nth(at).unwrap().parse().unwrap());
    let (mut compared, mut divergent) = (0, 0);
    for seed in first..end {
        let mut random = fastrand::Rng::with_seed(seed);
        let (size, subgroup_size) = (SIZES[random.usize(..SIZES.len())], 4 << random.u32(..5));
        let (group, lane) = (random.u32(..3), random.usize(..size as usize));
        let input: Vec<_> = (0..INPUT_WORDS).map(|_| random.u32(..)).collect();
        let tree = crate::generate::shader(&mut random, size);
        let mut expected = Vec::new();
        let results =
            reference::run(&tree, &input, 3, subgroup_size as usize, &mut |id, next, here, all| {
                if id == group && here.contains(&lane) && !is_constant(&next.to_string()) {
                    let batch =
                        here.iter().filter(|&at| at / LANES_PER_BATCH == lane / LANES_PER_BATCH);
                    let together = batch.map(|&at| (at, all[at].clone())).collect();
                    expected.push(Expected { source: next.to_string(), together });
                }
            });

        let (source, buffers) = (tree.to_string(), &[&input[..], &vec![0; results.len()]]);
        let context = format!("seed {seed}, lane {lane}:\n{source}");
        let work = Work { groups: 3, subgroup_size, buffers, ..WORK };
        let mut debugger = work.open(&source, group * size + lane as u32);
        if seed % 4 == 0 {
            debugger.limit_memory(64 << 10).unwrap();
        }
        let (mut expected, mut seen) = (expected.iter(), Vec::new());
        loop {
            seen.push(everything(&debugger));
            // A call comes again once it has returned, to copy its arguments back.
            if is_shown(&debugger) && !debugger.is_within_statement() {
                let next =
                    expected.next().unwrap_or_else(|| panic!("too many steps for {context}"));
                compare(&debugger, next, &context);
                compared += 1;
                divergent += u32::from(next.together.len() < (size as usize).min(40));
            }
            if debugger.on(Motion::Into) == Reason::Finished {
                break;
            }
        }
        assert!(expected.next().is_none(), "too few steps for {context}");
        while let Some(earlier) = seen.pop() {
            assert_eq!(debugger.back(Motion::Into), Reason::Step, "{context}");
            assert_eq!(everything(&debugger), earlier, "line {} of {context}", debugger.line());
        }
        // With small windows, the way through an earlier batch is long enough to pause.
        let mut further = std::iter::repeat_with(|| debugger.back(Motion::Into));
        assert_eq!(further.find(|reason| *reason != Reason::Paused), Some(Reason::Start));
        assert_eq!(debugger.on(Motion::Continue), Reason::End);
        let shown = debugger.children(&debugger.evaluate("results", 0).unwrap(), 0..u64::MAX);
        assert!(shown.iter().map(|it| it.number.unwrap() as u32).eq(results), "{context}");
    }
    println!("{compared} steps were compared, {divergent} of them divergent");
    assert!(divergent > compared / 20, "only {divergent} of {compared} steps were divergent");
}
