//! Generated programs. `WARPSCOPE_SEEDS=FIRST..END` runs others than the usual ones.

use std::collections::BTreeSet;
use std::ops::Range;

use warpscope_check::Shortcut;
use warpscope_findings::{Finding, Kind, Severity};

use crate::program::{FIRST_LINE, MEMORIES, Program, SUBGROUP_SIZE, Statement};
use crate::reference;
use crate::support::{Job, compile, options, text};

const THREADS: usize = 3;

#[derive(Default)]
struct Seen {
    racy: u64,
    clean: u64,
    taken: BTreeSet<&'static str>,
}

/// The statements of a race.
fn statements(race: &Finding) -> [usize; 2] {
    let line = |side: usize| race.sites[side].location.span.as_ref().unwrap().line as usize;
    [line(0).min(line(1)) - FIRST_LINE, line(0).max(line(1)) - FIRST_LINE]
}

/// Only real races are reported, and in each memory at least one of the worst.
fn compare_with_reference(program: &Program, findings: &[Finding], seen: &mut Seen) {
    for memory in MEMORIES {
        let is_here = |race: &&Finding| matches!(program.statements[statements(race)[0]].1, Statement::Access(m, ..) if m == memory);
        let races = || findings.iter().filter(|one| one.kind == Kind::Race).filter(is_here);
        // Only hand-offs can make the order matter.
        for is_reversed in [false, true].into_iter().take(1 + usize::from(program.has_signals())) {
            let needs_reverse = |race: &Finding| race.notes.iter().any(|it| it.contains("reverse"));
            let found: BTreeSet<_> =
                races().filter(|race| needs_reverse(race) == is_reversed).map(statements).collect();
            let real = reference::races(program, memory, is_reversed);
            let worst = races().map(|race| race.severity).max();
            assert!(
                found.is_subset(&real.pairs)
                    && (real.pairs.is_empty() || worst.is_some())
                    && (!real.has_error || worst == Some(Severity::Error)),
                "{memory:?}, reversed {is_reversed}: found {found:?} of {real:?} in\n{}",
                program.glsl()
            );
        }
        *(if races().next().is_none() { &mut seen.clean } else { &mut seen.racy }) += 1;
    }
}

fn check(program: &Program, seen: &mut Seen) {
    let side = program.size.max(program.groups + 1) as u32;
    let job = Job::new(&[compile(&program.glsl())], program.groups, side);
    let options = |threads, off: &[Shortcut]| options(threads, SUBGROUP_SIZE as u32, off);
    let exact = job.check(&options(1, &Shortcut::ALL));
    assert!(exact.incomplete.is_empty(), "{:?}", exact.incomplete);
    compare_with_reference(program, &exact.findings, seen);

    let results = job.results();
    let each_off = Shortcut::ALL.map(|off| (THREADS, vec![off]));
    for (threads, off) in [(1, vec![]), (THREADS, vec![])].into_iter().chain(each_off) {
        let options = options(threads, &off);
        let outcome = job.check(&options);
        let about = || format!("on {threads} threads without {off:?} in\n{}", program.glsl());
        assert_eq!(text(&outcome.findings), text(&exact.findings), "{}", about());
        assert!(program.has_signals() || job.results() == results, "results differ {}", about());
        let taken = Shortcut::ALL.into_iter().filter(|&one| options.shortcuts.has_taken(one));
        assert!(!off.iter().any(|&one| options.shortcuts.has_taken(one)), "{}", about());
        seen.taken.extend(taken.map(Shortcut::name));
    }
}

pub fn seeds(usual_count: u64) -> Range<u64> {
    std::env::var("WARPSCOPE_SEEDS").map_or(1..usual_count + 1, |range| {
        let (first, end) = range.split_once("..").expect("FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    })
}

fn check_many(usual_count: u64, generate: fn(u64) -> Program) -> Seen {
    let seeds = seeds(usual_count);
    let (count, mut seen) = (seeds.end - seeds.start, Seen::default());
    seeds.for_each(|seed| check(&generate(seed), &mut seen));
    let Seen { racy, clean, .. } = seen;
    assert!(racy > count / 2 && clean > count / 2, "{racy} racy and {clean} clean");
    seen
}

#[test]
fn small_dispatches_agree_with_the_reference_whatever_the_shortcuts() {
    check_many(200, Program::small);
}

#[test]
fn large_dispatches_do_too_and_take_every_shortcut() {
    let mut taken = check_many(40, Program::large).taken;
    // Only a job with outputs needs this one, which `indices` tests.
    taken.insert(Shortcut::WholeStores.name());
    assert_eq!(taken, Shortcut::ALL.map(Shortcut::name).into());
}
