//! Waits, and atomics that do not commute, which only other orders show.

use std::sync::Arc;

use warpscope_findings::{Kind, Outcome, Severity};
use warpscope_shader::Shader;

use crate::support::{Job, compile, options, text, verdicts};

/// `t` is the local index, `w` the workgroup and `i` the global index, which counts up to `n`.
fn shader(size: u32, body: &str) -> Arc<Shader> {
    let source = format!(
        "#version 450
        #extension GL_KHR_memory_scope_semantics : require
        layout(local_size_x = {size}) in;
        layout(binding = 0) coherent buffer State {{ uint a, b, slots[2], data[]; }};
        layout(binding = 1) buffer Results {{ uint results[]; }};
        shared uint s, bins[{size}];
        void main() {{
            uint t = gl_LocalInvocationIndex, w = gl_WorkGroupID.x, i = gl_GlobalInvocationID.x;
            uint n = gl_NumWorkGroups.x * {size};
            {body}
        }}"
    );
    compile(&source)
}

fn job(size: u32, groups: usize, body: &str) -> Job {
    Job::new(&[shader(size, body)], groups, 600)
}

fn check(size: u32, groups: usize, body: &str) -> Outcome {
    job(size, groups, body).check(&options(2, 32, &[]))
}

#[track_caller]
fn assert_clean(size: u32, groups: usize, body: &str) {
    let Outcome { findings, incomplete, .. } = check(size, groups, body);
    assert!(
        findings.is_empty() && incomplete.is_empty(),
        "{body}\n{}{incomplete:?}",
        text(&findings)
    );
}

#[test]
fn a_reset_or_a_load_among_updates_is_order_dependent() {
    let clear = "if (t == 0) s = 0; barrier();";
    for (groups, body) in [
        (1, "if (i == 0) atomicExchange(a, 0); atomicAdd(a, 1);".into()),
        (5000, "if (i == n - 1) atomicAnd(a, 0); atomicMax(a, n - i);".into()),
        (
            4,
            "if (i == 0) atomicExchange(a, 0); memoryBarrier(); barrier(); atomicAdd(a, 1);".into(),
        ),
        (4, "atomicExchange(data[i], 0); atomicAdd(data[i ^ 1], 1);".into()),
        (4, "atomicAdd(a, 1); barrier(); results[i] = atomicAdd(a, 0);".into()),
        (4, "atomicMax(a, i); barrier(); results[i] = atomicOr(a, 0);".into()),
        (1, "atomicExchange(a, atomicOr(a, 0) + 1);".into()),
        (
            2,
            format!(
                "{clear} data[w * 64 + atomicAdd(s, 1)] = t; if (t == 0) results[w] = atomicOr(s, 0);"
            ),
        ),
    ] {
        let outcome = check(64, groups, &body);
        assert_eq!(verdicts(&outcome), [(Kind::OrderDependent, Severity::Warning)], "{body}");
    }
}

#[test]
fn appends_tickets_retries_and_polls_are_not() {
    for body in [
        "data[atomicAdd(a, 1)] = i;",
        "if (atomicOr(a, 0) < 100) { uint at = atomicAdd(a, 1); if (at < 100) data[at] = i; }",
        "if (atomicOr(a, 0) < i) atomicMax(a, i); data[atomicAdd(b, 1)] = i;",
        "uint old = atomicOr(a, 0), seen; while ((seen = atomicCompSwap(a, old, old + i)) != old) old = seen;",
        "atomicAdd(b, i); if (atomicAdd(a, 1) == n - 1) { results[0] = atomicExchange(b, 0); atomicExchange(a, 0); }",
        "atomicAdd(b, i); if (atomicAdd(a, 1) == n - 1) results[0] = atomicOr(b, 0);",
        "if (t == 0) atomicExchange(data[w], 0); memoryBarrier(); barrier(); atomicAdd(data[w], 1);",
        "if (t == 0) atomicExchange(s, 0); barrier(); atomicAdd(s, t); barrier(); results[i] = atomicOr(s, 0);",
        "if (i == 0) { b = 7; memoryBarrier(); atomicAdd(a, 1); }
         if (i == n - 1 && atomicOr(a, 0) != 0) { memoryBarrier(); results[0] = b; }",
        // The order shows in nothing.
        "if (i == 0) atomicExchange(a, 1); atomicOr(a, 1); data[atomicAdd(b, 1)] = i;",
    ] {
        assert_clean(64, 4, body);
    }
}

#[test]
fn trials_leave_the_results_of_the_checked_run() {
    let job = job(64, 4, "if (i == 0) atomicExchange(a, 0); atomicAdd(a, 1);");
    assert_eq!(job.check(&options(1, 32, &[])).findings.len(), 1);
    assert_eq!(job.results()[0][..4], 256u32.to_ne_bytes());
}

#[test]
fn a_loop_that_changes_something_while_it_spins_is_a_wait() {
    for spin in [
        "uint k = 0; while (atomicOr(slots[k], 0) == 0) k ^= 1;",
        "uint k = 0; while (atomicOr(data[k], 0) == 0) k = (k + 1) % 37;",
        "while (atomicOr(slots[1], 0) == 0) atomicAdd(a, 1);",
        "while (atomicOr(slots[1], 0) == 0) results[w] += 1;",
        "uint tries = 0; while (atomicOr(slots[1], 0) == 0) results[w] = ++tries;",
        "uint delay = 0; while (atomicOr(slots[1], 0) == 0) if (++delay % 8 == 0) atomicAdd(a, delay);",
        "while (atomicAdd(slots[1], 1) == 0) atomicAdd(slots[1], -1);",
    ] {
        // Either workgroup may be the one that waits.
        for giver in 0..2 {
            let give = "atomicAdd(slots[1], 5); atomicExchange(data[20], 1);";
            let outcome = check(1, 2, &format!("if (w == {giver}) {{ {give} return; }} {spin}"));
            assert_eq!(verdicts(&outcome), [(Kind::WorkgroupWait, Severity::Error)], "{spin}");
            assert_eq!(outcome.incomplete, [], "{spin}");
        }
    }
}

#[test]
fn a_loop_that_gives_up_is_none_however_late() {
    let give = "if (w == 0) { atomicExchange(a, 1); return; }";
    assert_clean(
        1,
        8,
        &format!("{give} for (uint k = 0; k < 100000 && atomicOr(a, 0) == 0; k++) {{}}"),
    );
    assert_clean(1, 8, &format!("{give} while (atomicOr(a, 0) == 0) if (++data[w] > 300) break;"));
    let helps = "uint k = 0; while (atomicOr(a, 0) == 0) atomicOr(a, ++k / 300);";
    assert_clean(1, 8, &format!("{give} {helps}"));
}

#[test]
fn a_trial_that_never_ends_is_not_clean() {
    let body = "if (w == 0) atomicExchange(a, 1); else for (uint k = 1; k != 0 && atomicOr(a, 0) == 0; k += 2) {}";
    let mut options = options(1, 32, &[]);
    options.settings.budget = 100_000;
    let outcome = job(1, 2, body).check(&options);
    assert_eq!((outcome.findings.len(), outcome.incomplete.len()), (0, 1));
}

#[test]
fn code_after_a_stall_is_checked_or_said_not_to_be() {
    let locked = |inside| {
        format!("while (atomicCompSwap(a, 0, 1) != 0) {{}} {inside} atomicExchange(a, 0);")
    };
    let wait = (Kind::WorkgroupWait, Severity::Error);
    let fenced = job(64, 3, &locked("memoryBarrier(); b += 1; memoryBarrier();"));
    let outcome = fenced.check(&options(1, 32, &[]));
    assert_eq!((verdicts(&outcome), outcome.incomplete), (vec![wait], vec![]));
    assert_eq!(fenced.results()[0][4..8], 192u32.to_ne_bytes());

    let unfenced = verdicts(&check(64, 3, &locked("b += 1;")));
    assert!(unfenced.contains(&wait) && unfenced.contains(&(Kind::Race, Severity::Error)));

    let outcome = check(64, 3, "while (atomicOr(a, 0) == 0) {} b += 1;");
    assert_eq!((verdicts(&outcome), outcome.incomplete.len()), (vec![wait], 1));
}

#[test]
fn other_orders_are_checked_for_races() {
    // Workgroup 0 takes itself to be first, in a lock and then with no wait.
    let lock = "uint ticket = atomicAdd(a, 1); while (atomicOr(b, 0) != ticket) {}
        if (w != 0) memoryBarrier(); data[0] += 1; memoryBarrier(); atomicAdd(b, 1);";
    assert!(verdicts(&check(1, 2, lock)).contains(&(Kind::Race, Severity::Error)));

    let last = "data[w] = 1; memoryBarrier(); if (atomicAdd(a, 1) != 1) return;
        if (w != 0) memoryBarrier(); b = data[0] + data[1];";
    let race = [(Kind::Race, Severity::Error)];
    assert_eq!(verdicts(&check(1, 2, last)), race);

    // Here the middle one of three takes itself not to be last.
    let middle = "data[w] = 1; memoryBarrier(); if (atomicAdd(a, 1) != 2) return;
        if (w != 1) memoryBarrier(); b = data[0];";
    assert_clean(1, 3, middle);
    let shuffled = warpscope_check::Options { schedules: 20, ..options(1, 32, &[]) };
    assert_eq!(verdicts(&job(1, 3, middle).check(&shuffled)), race);
}

#[test]
fn a_hand_off_within_a_workgroup_is_checked_in_reverse_too() {
    // Invocation 0 takes itself not to be last.
    let body = |fence| {
        format!(
            "data[t] = 1; memoryBarrier(); if (atomicAdd(a, 1) == 63) {{ {fence} b = data[7]; }}"
        )
    };
    let outcome = check(64, 1, &body("if (t != 0) memoryBarrier();"));
    assert_eq!(verdicts(&outcome), [(Kind::Race, Severity::Error)]);

    let outcome = check(64, 1, &body("memoryBarrier();"));
    assert_eq!(verdicts(&outcome), []);
    assert!(outcome.remarks.concat().contains("tries more orders"), "{:?}", outcome.remarks);
}

#[test]
fn tickets_that_equal_the_invocations_own_indices_hide_no_race() {
    let append = "if (t == 0) s = 0; barrier(); bins[atomicAdd(s, 1)] = t;";
    for body in [
        &format!("{append} results[i] = bins[t];"),
        "uint value = results[i]; results[atomicAdd(a, 1)] = value + 1;",
        "if (t == 0) s = atomicAdd(a, 64); barrier(); data[s + t] = i; results[i] = data[i];",
        // The poll comes first in order, and sees nothing.
        "if (i == 0 && atomicOr(a, 0) != 0) results[0] = b; if (i == n - 1) { b = 1; atomicOr(a, 1); }",
    ] {
        assert!(verdicts(&check(64, 8, body)).contains(&(Kind::Race, Severity::Error)), "{body}");
    }
    assert_clean(64, 8, &format!("{append} barrier(); results[i] = bins[t];"));
    assert_clean(64, 8, "uint at = atomicAdd(a, 1); results[at] = i; results[at] += 1;");
}

#[test]
fn the_report_says_where_more_orders_could_show_more() {
    let append = job(64, 4, "results[atomicAdd(a, 1)] = i;");
    assert!(append.check(&options(1, 32, &[])).remarks.concat().contains("--schedules"));
    let counts = "atomicExchange(bins[t], 0); barrier(); atomicAdd(bins[t / 2], 1); barrier();
        atomicAdd(data[t], atomicOr(bins[t], 0));";
    assert_eq!(check(64, 4, counts).remarks, [""; 0]);
}

#[test]
fn schedules_are_checked_after_an_error() {
    let body = "results[0] = w; uint ticket = atomicAdd(a, 1); if (w == 1 && ticket == 0) slots[w + 4] = 1;";
    let shuffled = warpscope_check::Options { schedules: 20, ..options(1, 32, &[]) };
    let outcome = job(1, 3, body).check(&shuffled);
    assert_eq!(verdicts(&outcome), [Kind::Race, Kind::OutOfBounds].map(|it| (it, Severity::Error)));
    assert!(outcome.remarks.concat().contains("the results differ"), "{:?}", outcome.remarks);
}

#[test]
fn a_schedule_shows_an_overrun_of_a_buffer_and_a_deadlock() {
    let shuffled = warpscope_check::Options { schedules: 20, ..options(1, 32, &[]) };
    let second_is_first = "if (atomicAdd(a, 1) == 0 && w == 1)";
    for (fault, kind) in [
        ("results[1 << 24] = 1;", Kind::OutOfBounds),
        ("while (atomicOr(b, 0) == 0) {}", Kind::WorkgroupWait),
    ] {
        let outcome = job(1, 3, &format!("{second_is_first} {fault}")).check(&shuffled);
        assert_eq!(verdicts(&outcome), [(kind, Severity::Error)]);
    }
}

#[test]
fn the_report_says_which_atomics_were_not_tried() {
    let harmless = "if (i == 0) atomicExchange(a, 1); atomicOr(a, 1);";
    assert_eq!(check(64, 4, harmless).remarks, [""; 0]);
    assert!(check(64, 50_000, harmless).remarks.concat().contains("of 50000 workgroups"));
    assert!(check(64, 4, &format!("{harmless} b = i;")).remarks.concat().contains("not tried"));
}

#[test]
fn a_barrier_that_a_loop_skips_matters_only_if_another_lap_follows() {
    let body = |laps_with_barrier| {
        format!(
            "uint zero = results[300000]; if (t == 0) s = 0; barrier();
            for (uint k = 0; k < 2 + zero; k++) {{
                atomicAdd(s, 1); barrier(); results[i] = results[i] * 999 + atomicOr(s, 0);
                if (k < {laps_with_barrier} + zero) barrier();
            }}"
        )
    };
    // Enough workgroups for machine code, and for a remark if the atomics are tried.
    let ordered = check(64, 3000, &body(1));
    assert_eq!((verdicts(&ordered), ordered.remarks), (vec![], vec![]));
    assert_eq!(verdicts(&check(64, 2, &body(0))), [(Kind::OrderDependent, Severity::Warning)]);
}

#[test]
fn a_run_in_reverse_leaves_nothing_where_only_it_wrote() {
    let job =
        job(64, 80, "uint k = atomicAdd(a, 1); data[(k + 5200 - i) * 32 + i % 32] = data[0] + i;");
    job.check(&options(2, 32, &[]));
    let data = job.results().remove(0);
    let written = data.as_chunks::<4>().0.iter().enumerate().filter(|(_, word)| **word != [0; 4]);
    let expected = [0].into_iter().chain((0..32).map(|lane| 4 + 5200 * 32 + lane));
    assert!(written.map(|(place, _)| place).eq(expected));
}

#[test]
fn a_search_through_shared_memory_is_no_wait_but_a_poll_of_it_is() {
    for (body, waits) in [
        ("uint k = 0; while (peek == 0) k++; results[i] = k;", false),
        ("uint k = 0; while (k < 60) if (peek != 0) k++;", true),
        ("uint k = 0; while (peek == 0) k = (k + 1) % 64;", true),
        ("while (s < 9) { barrier(); data[atomicAdd(a, t)] = 1; s += 1; barrier(); }", false),
        ("while (s < 9) { barrier(); if (t == 0) s = atomicOr(a, 0); barrier(); }", true),
        ("while (s < 9) { barrier(); bins[t] = atomicOr(a, 0); barrier(); s = bins[0]; }", true),
    ] {
        let body = body.replace("peek", "atomicLoad(bins[k], gl_ScopeWorkgroup, 0, 0)");
        let kernel = warpscope_kernel::compile(&shader(64, &body), Default::default()).unwrap();
        assert_eq!(!kernel.facts.waiting_loops.is_empty(), waits, "{body}");
    }
}
