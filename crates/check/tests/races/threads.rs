//! Dispatches that spread over threads, whose report must not depend on that.

use warpscope_check::Shortcut;
use warpscope_findings::{Kind, Severity};

use crate::support::{Job, compile, options, text, verdicts};

const GROUPS: usize = 2048;
const RACE: (Kind, Severity) = (Kind::Race, Severity::Error);

/// A dispatch for each body, in which `i` counts up to `n`.
fn job(bodies: &[&str]) -> Job {
    let source = |body| {
        format!(
            "#version 450
            layout(local_size_x = 64) in;
            layout(binding = 0) buffer Data {{ uint data[]; }};
            layout(binding = 1) buffer List {{ uint count, small[4], list[]; }};
            void main() {{ uint i = gl_GlobalInvocationID.x, n = gl_NumWorkGroups.x * 64; {body} }}"
        )
    };
    Job::new(&bodies.iter().map(|body| compile(&source(body))).collect::<Vec<_>>(), GROUPS, 400)
}

/// Asserts that findings and results are those of one thread with no shortcuts.
fn check(bodies: &[&str]) -> Vec<(Kind, Severity)> {
    let job = job(bodies);
    let (exact, results) = (job.check(&options(1, 32, &Shortcut::ALL)), job.results());
    for threads in [1, 2, 2, 3, 8] {
        assert_eq!(text(&job.check(&options(threads, 32, &[])).findings), text(&exact.findings));
        assert!(job.results() == results, "the results of {bodies:?} differ on {threads} threads");
    }
    verdicts(&exact)
}

#[test]
fn a_race_has_one_witness_and_count() {
    assert_eq!(check(&["data[i] = data[(i * 7919u + 64u) % n] + 1u;"]), [RACE]);
    assert_eq!(check(&["data[i % (n / 2)] = 7;"]), [(Kind::Race, Severity::Warning)]);
}

#[test]
fn a_race_that_decides_addresses_does_too() {
    assert!(check(&["data[(data[(i * 31u) % n] + i * 7u) % n] += i;"]).contains(&RACE));
}

#[test]
fn so_does_a_fault_that_a_ticket_decides() {
    let overrun = [(Kind::OutOfBounds, Severity::Error)];
    let draw = "uint ticket = atomicAdd(count, 1); list[ticket] = i;";
    assert_eq!(check(&[&format!("{draw} if (ticket == n / 2) small[i + 4] = 1;")]), overrun);
    assert_eq!(check(&[draw, "if (i == n / 2) small[list[i] + 4] = 1;"]), overrun);
    // Threads would seldom draw the tickets in order, and so would miss this.
    let in_order = "if (atomicAdd(count, 1) == n / 2 && i == n / 2) small[i] = 1;";
    assert_eq!(check(&[in_order]), overrun);
}

#[test]
fn atomics_that_leave_their_order_in_memory_give_the_same_results() {
    assert_eq!(check(&["list[atomicAdd(count, 1)] = i;"]), []);
    assert_eq!(check(&["atomicExchange(data[i % 9973], i);"]), []);
    assert_eq!(check(&["atomicAdd(data[i % 7], 3); atomicXor(data[i % 5], i);"]), []);
}

#[test]
fn a_run_that_is_thrown_away_leaves_no_trace() {
    // Each is clean, but breaks what is assumed of `data` only in its last workgroup.
    let update = "data[i * 40503u % n] += i; atomicAdd(count, 1); list[i] += 3;";
    assert_eq!(check(&[&format!("{update} if (i + 64 >= n) list[i] += data[n];")]), []);
    let turns = "if (i == n - 1) small[0] = data[n]; storageFence if (i == n - 2) data[n] = 5;";
    let turns = turns.replace("storageFence", "memoryBarrierBuffer(); barrier();");
    assert_eq!(check(&[&format!("{update} {turns}")]), []);
}

#[test]
fn a_warning_does_not_hide_an_error_on_the_same_word() {
    assert!(check(&["data[0] = 1; if (i == n - 1) data[0] = 2;"]).contains(&RACE));
    let reads = "uint t = i % 64, at = i / 64; if (t == 0) list[i] = data[at]; barrier();
        if (t >= 62) list[i] = data[at]; if (t == 63) data[at] = 1;";
    assert!(check(&[reads]).contains(&RACE));
}
