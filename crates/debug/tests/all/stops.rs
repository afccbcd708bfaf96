//! Motions, breakpoints and watchpoints.

use std::sync::atomic::Ordering::Relaxed;

use warpscope_debug::Motion::*;
use warpscope_debug::{Direction, LaneState, Reason};

use crate::support::{Shorthand, WORK, Work, glsl};

const CALLS: &str = "#version 450
layout(local_size_x = 4) in;
layout(binding = 0) buffer Data { uint data[]; };
uint twice(uint x) {
    return x * 2u;
}
uint more(uint y) {
    uint z = twice(y);
    return z + 1u;
}
void main() {
    uint i = gl_GlobalInvocationID.x;
    uint a = more(i);
    data[i] = a;
}";

#[test]
fn steps_go_over_into_and_out_of_inlined_calls_both_ways() {
    let mut it = WORK.open(CALLS, 3);
    let mut lines = |motions: &[(_, Direction)]| -> Vec<_> {
        motions
            .iter()
            .map(|&(motion, way)| (it.resume(motion, way).unwrap(), it.line()).1)
            .collect()
    };
    let (on, back) = (Direction::Forward, Direction::Back);
    assert_eq!(
        lines(&[(Over, on), (Over, on), (Over, back), (Into, on), (Into, on)]),
        [13, 14, 13, 8, 5]
    );
    assert_eq!(lines(&[(Out, on), (Out, on), (Into, back), (Out, back)]), [8, 13, 9, 13]);
    it.run_to(5);
    let frames: Vec<_> = it.frames().into_iter().map(|it| (it.function, it.span.line)).collect();
    assert_eq!(frames, [("twice".into(), 5), ("more".into(), 8), ("main".into(), 13)]);
    assert_eq!((it.text("x"), it.evaluate("i + 1", 2).unwrap().text), ("3".into(), "4".into()));
    assert_eq!(it.text("i"), "`i` is not in scope here");
}

#[test]
fn a_body_without_braces_is_apart_from_its_head() {
    let body = "float x = float(i);\nif (i > 0u) x += 2.0;\nfor (int k = 0; k < 1; ++k) x *= x;";
    let steps = WORK.open(&glsl(4, "", body), 1).path(99).unwrap().steps;
    let texts: Vec<_> = steps[2..].iter().map(|it| it.frame.span.text().unwrap()).collect();
    assert_eq!(
        texts,
        ["if (i > 0u)", "x += 2.0", "for (int k = 0", "k < 1", "x *= x", "++k", "k < 1"]
    );
}

#[test]
fn a_branch_on_a_constant_does_not_borrow_another_case_s_statement() {
    let body =
        "switch (i) {\ncase 0u: return;\ndefault: if (1 > 2) data[0] = 1u; else data[1] = 2u;\n}";
    let lines = |id| -> Vec<_> {
        let steps = WORK.open(&glsl(4, "", body), id).path(99).unwrap().steps;
        steps.iter().map(|it| it.frame.span.line).collect()
    };
    assert_eq!([lines(0), lines(1)], [[5, 6, 7], [5, 6, 8]]);
}

#[test]
fn stepping_over_a_call_stops_at_a_breakpoint_inside_it() {
    let mut it = WORK.open(CALLS, 1);
    let breakpoint = it.add_breakpoint(Some("test"), 4, None).unwrap();
    assert_eq!(breakpoint.line, 5);
    assert_eq!([it.on(Over), it.on(Over)], [Reason::Step, Reason::Breakpoint(breakpoint.id)]);
}

#[test]
fn a_condition_finds_its_invocation_in_any_workgroup_and_dispatch() {
    let source =
        glsl(64, "shared uint s[64];", "s[i % 64u] = i; data[i] += i;\nbarrier();\ndata[i] += 1u;");
    let conditions = [
        "i == 4000",
        "gl_GlobalInvocationID.x == 4000u",
        "data[i] % 4001 == 4000",
        "s[local_index] == 4000",
    ];
    for condition in conditions {
        let mut it = Work { groups: 64, dispatches: 2, ..WORK }.open(&source, 0);
        let stop = Reason::Breakpoint(it.add_breakpoint(None, 8, Some(condition)).unwrap().id);
        for (dispatch, value) in [(1, "4000"), (2, "8001")] {
            assert_eq!(
                (it.on(Continue), it.id(), it.dispatch().number),
                (stop, 4000, dispatch),
                "{condition}"
            );
            assert_eq!(it.text("data[i]"), value);
            if condition.starts_with("data") {
                break;
            }
        }
        if !condition.starts_with("data") {
            assert_eq!((it.on(Continue), it.text("data[4095]")), (Reason::End, "8192".into()));
            assert_eq!([it.back(Continue), it.back(Continue)], [stop; 2]);
            assert_eq!(
                (it.dispatch().number, it.text("data[3000]"), it.text("data[4095]")),
                (1, "3001".into(), "0".into())
            );
        }
        assert_eq!((it.back(Continue), it.line()), (Reason::Start, 5));
    }
}

#[test]
fn a_plain_breakpoint_waits_for_the_chosen_invocation_if_that_gets_there() {
    let source = glsl(300, "", "if (i == 700u)\ndata[0] = 1u;\ndata[i] += 2u;");
    let mut it = Work { groups: 3, dispatches: 2, ..WORK }.open(&source, 299);
    let own = it.add_breakpoint(None, 8, None).unwrap().id;
    for dispatch in [1, 2] {
        assert_eq!(
            (it.on(Continue), it.id(), it.dispatch().number),
            (Reason::Breakpoint(own), 299, dispatch)
        );
    }
    let others = it.add_breakpoint(None, 7, None).unwrap().id;
    assert_eq!((it.on(Continue), it.id()), (Reason::Breakpoint(others), 700));
}

#[test]
fn a_watchpoint_stops_before_each_store_with_its_writer_chosen() {
    let body = "s[i % 8u] = i;\nbarrier();\nif (i % 100u == 3u) atomicAdd(data[7], s[2]);";
    let mut it = Work { groups: 30, ..WORK }.open(&glsl(8, "shared uint s[8];", body), 0);
    let (shared, buffer) =
        (it.add_watchpoint("s[5]").unwrap(), it.add_watchpoint("data[7]").unwrap());
    assert_eq!(
        (it.on(Continue), it.id(), it.text("s[5]")),
        (Reason::Watchpoint(shared), 5, "unset".into())
    );
    for (id, before) in [(3, "0"), (103, "2"), (203, "100")] {
        assert_eq!(
            (it.on(Continue), it.id(), it.text("data[7]")),
            (Reason::Watchpoint(buffer), id, before.into())
        );
    }
    let stop = it.resume(Continue, Direction::Back).unwrap();
    assert_eq!((it.id(), &*stop.text), (103, "watchpoint 2: this stores data[7] = 100"));
    assert!(it.add_watchpoint("i").unwrap_err().to_string().contains("not in a buffer"));
}

#[test]
fn the_first_nan_is_found_in_a_variable() {
    let body =
        "float x = 900.0 - float(i);\nfloat y = sqrt(x);\ndata[i] = floatBitsToUint(y + 1.0);";
    let mut it = Work { groups: 64, ..WORK }.open(&glsl(64, "", body), 0);
    it.stop_at_nan(true);
    assert_eq!(
        (it.on(Continue), it.id(), it.line(), it.text("x")),
        (Reason::Nan, 901, 7, "-1.0".into())
    );
}

#[test]
fn lanes_show_who_runs_who_waits_and_who_has_finished() {
    let body = "s[i] = i;\nbarrier();\nif (i >= 500u) return;\nif (i < 2u)\ndata[i] = 1u;\ndata[i] += s[511u - i];";
    let mut it = WORK.open(&glsl(512, "shared uint s[512];", body), 300);
    let states = |it: &warpscope_debug::Debugger, at: [usize; 3]| {
        let lanes = it.lanes();
        at.map(|at| (lanes[at].state, lanes[at].line))
    };
    use LaneState::{Active, Finished, Inactive};
    let waits = (LaneState::Barrier, Some(7));
    assert_eq!(states(&it, [0, 255, 256]), [waits, waits, (Active, Some(5))]);
    assert_eq!(
        (it.on(Barrier), it.text("s[511]"), states(&it, [0, 300, 511])),
        (Reason::Barrier, "511".into(), [waits; 3])
    );
    it.choose(None, [0; 3]).unwrap();
    it.run_to(10);
    assert_eq!(
        states(&it, [1, 2, 300]),
        [(Active, Some(10)), (Inactive, Some(11)), (Inactive, Some(8))]
    );
    it.choose(None, [300, 0, 0]).unwrap();
    it.run_to(11);
    assert_eq!(
        states(&it, [0, 300, 500]),
        [(Finished, None), (Active, Some(11)), (Finished, None)]
    );
}

#[test]
fn workgroups_that_wait_for_later_ones_can_be_stepped() {
    let body =
        "atomicAdd(data[0], 1u);\nwhile (atomicAdd(data[0], 0u) < 4u) {}\ndata[1u + i] = data[0];";
    let mut it = Work { groups: 4, ..WORK }.open(&glsl(1, "", body), 1);
    assert_eq!(it.text("data[0]"), "1");
    it.run_to(8);
    assert_eq!(it.text("data[0]"), "4");
    assert_eq!((it.back(Continue), it.text("data[0]")), (Reason::Start, "1".into()));
    it.add_breakpoint(None, 8, Some("i == 3")).unwrap();
    assert!(matches!((it.on(Continue), it.id()), (Reason::Breakpoint(_), 3)));
}

#[test]
fn an_endless_loop_can_be_stepped_and_stops_a_long_motion() {
    let mut it =
        WORK.open(&glsl(1, "", "uint n = 0u;\nwhile (n != 7u)\nn += 2u;\ndata[0] = n;"), 0);
    it.limit_memory(1 << 20).unwrap();
    let id = it.add_breakpoint(None, 8, Some("n == 20000")).unwrap().id;
    while it.on(Continue) == Reason::Paused {}
    assert_eq!(
        (it.back(Into), it.back(Into), it.text("n")),
        (Reason::Step, Reason::Step, "19998".into())
    );
    it.remove(id);
    let error = it.resume(Continue, Direction::Forward).unwrap_err().to_string();
    assert!(error.contains("used up its budget") && [7, 8].contains(&it.line()), "{error}");
    it.interrupter().store(true, Relaxed);
    assert_eq!([it.on(Continue), it.on(Into)], [Reason::Paused, Reason::Step]);
}

#[test]
fn a_neighbour_s_endless_loop_is_named_and_shown() {
    let source = glsl(4, "", "uint n = 0u;\nwhile (i == 6u) n++;\ndata[i] = n;");
    let work = Work { groups: 2, ..WORK };
    let cut = work.open(&source, 5).path(99).unwrap().cut;
    assert!(format!("{cut:?}").contains("used up its budget"), "{cut:?}");
    let mut it = work.open(&source, 0);
    assert!(it.resume(Continue, Direction::Forward).is_err());
    let active: Vec<_> = it.lanes().iter().map(|it| it.state == LaneState::Active).collect();
    assert_eq!((it.id(), it.line(), active), (6, 7, vec![false, false, true, false]));
}

#[test]
fn out_arguments_have_their_values_after_a_step_out() {
    let function = "void bump(inout uint v, out uint w) { v += 3u; w = v * 2u; }";
    let mut it = WORK.open(&glsl(4, function, "uint w;\nbump(i, w);\ndata[0] = w + i;"), 1);
    it.run_to(4);
    it.on(Out);
    assert_eq!([it.text("i"), it.text("w")], ["4", "8"]);
}
