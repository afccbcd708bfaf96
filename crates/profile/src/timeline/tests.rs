use warpscope_device::Device;

use super::*;
use crate::cost::Unit;

const US: f64 = 1e-6;

fn scheduler() -> Scheduler {
    let h200 = Device::default();
    Scheduler::new(&h200.multiprocessor.unwrap(), &h200.timing.unwrap(), true)
}

fn waiting(microseconds: f32) -> Cost {
    Cost { latency: microseconds * 1e-6, ..Cost::default() }
}

fn launch(workgroups: u64, costs: Vec<Cost>) -> Launch {
    Launch { workgroups, costs, resident: 8, occupancy_each: 0.125, has_phases: false }
}

fn alone(launch: Launch) -> Timeline {
    let mut scheduler = scheduler();
    scheduler.dispatch("only", launch);
    scheduler.into_timeline()
}

/// Two dispatches of 2,000 workgroups of 50 µs; one workgroup of the first takes 1,000 µs.
fn straggler(between: impl Fn(&mut Scheduler)) -> (Timeline, Activity) {
    let mut costs = vec![waiting(50.0); 2000];
    let second = launch(2000, costs.clone());
    costs[0] = waiting(1000.0);
    let mut scheduler = scheduler();
    scheduler.dispatch("first", launch(2000, costs));
    between(&mut scheduler);
    scheduler.dispatch("second", second);
    let timeline = scheduler.into_timeline();
    let second = timeline.of_kind(ActivityKind::Dispatch).last().unwrap().clone();
    (timeline, second)
}

fn assert_near(seconds: f64, microseconds: f64, tolerance: f64) {
    let error = seconds / US / microseconds - 1.0;
    assert!(error.abs() < tolerance, "{} µs, not {microseconds}", seconds / US);
}

#[test]
fn the_next_dispatch_flows_in_beside_a_straggler() {
    // An H200 ran the second from 63 to 229 µs.
    let (timeline, second) = straggler(|_| {});
    assert_near(second.start_seconds, 63.0, 0.2);
    assert_near(second.end_seconds, 229.0, 0.15);
    assert_near(timeline.end_seconds, 1000.0, 0.01);
}

#[test]
fn a_barrier_waits_for_the_straggler() {
    let (timeline, second) = straggler(|scheduler| scheduler.barrier("barrier"));
    assert_near(second.start_seconds, 1005.0, 0.01);
    assert_eq!(timeline.host_wait_seconds(), 0.0);
}

#[test]
fn flush_stalls_nothing_and_finish_stalls_both() {
    let (flushed, second) = straggler(|scheduler| scheduler.flush("flush"));
    assert!(second.end_seconds < 300.0 * US);
    assert_eq!((flushed.host_wait_seconds(), flushed.idle_seconds()), (0.0, 0.0));

    let (finished, second) = straggler(|scheduler| scheduler.finish("finish"));
    assert!(second.start_seconds > 1000.0 * US);
    assert_near(finished.host_wait_seconds(), 1000.0, 0.02);
    assert!(finished.idle_seconds() > 0.0);
}

#[test]
fn a_fence_waits_only_for_what_came_before_it() {
    let mut scheduler = scheduler();
    scheduler.dispatch("short", launch(1, vec![waiting(100.0)]));
    scheduler.signal("fence");
    scheduler.dispatch("long", launch(1, vec![waiting(1000.0)]));
    scheduler.wait_for("wait", "fence");
    assert_near(scheduler.into_timeline().host_wait_seconds(), 100.0, 0.1);
}

#[test]
fn tiny_workgroups_are_bound_by_the_launch_rate() {
    let timeline = alone(launch(1 << 24, vec![waiting(0.05)]));
    assert_near(timeline.end_seconds, 0.6e-3 * f64::from(1 << 24), 0.02);
    assert!(timeline.picture.unwrap().spans.is_none());
}

#[test]
fn multiprocessors_share_memory_but_not_schedulers() {
    let busy = |unit: Unit| {
        let mut cost = waiting(10.0);
        cost.busy[unit as usize] = 10e-6;
        alone(launch(132 * 80, vec![cost])).end_seconds
    };
    assert_near(busy(Unit::Issue), 800.0, 0.02);
    assert_near(busy(Unit::Memory), 132.0 * 800.0, 0.02);
}

#[test]
fn the_picture_holds_all_the_work() {
    let picture = alone(launch(3000, vec![waiting(50.0); 3000])).picture.unwrap();
    let cells = (0..132).flat_map(|row| (0..picture.columns()).map(move |column| (row, column)));
    let held: f64 = cells.map(|(row, column)| picture.cell(row, column).0).sum();
    assert_near(held * picture.column_seconds, 3000.0 * 50.0 / 8.0, 0.001);
    assert_eq!(picture.spans.unwrap().len(), 3000);
}

#[test]
fn an_empty_dispatch_takes_no_places() {
    let timeline = alone(launch(0, Vec::new()));
    assert!(timeline.end_seconds < 10.0 * US);
    assert_eq!(timeline.picture.unwrap().spans, Some(Vec::new()));
}

/// Two dispatches of 100 µs with a barrier between them, on each of two queues.
fn two_queues(waits: bool) -> Timeline {
    let mut scheduler = scheduler();
    for name in ["a", "b"] {
        scheduler.switch_to(&name.into());
        if waits {
            scheduler.wait_on_queue("wait", "done");
        }
        scheduler.dispatch("first", launch(1, vec![waiting(100.0)]));
        scheduler.barrier("barrier");
        scheduler.dispatch("second", launch(1, vec![waiting(100.0)]));
        scheduler.signal("done");
    }
    scheduler.into_timeline()
}

#[test]
fn queues_overlap_unless_a_semaphore_orders_them() {
    let free = two_queues(false);
    assert_eq!(free.queues(), ["a", "b"]);
    assert_near(free.end_seconds, 200.0, 0.06);
    assert_eq!(free.idle_seconds(), 0.0);

    let ordered = two_queues(true);
    assert_near(ordered.end_seconds, 400.0, 0.06);
    assert_near(ordered.of_kind(ActivityKind::QueueWait).next().unwrap().seconds(), 200.0, 0.06);
}

#[test]
fn queues_share_the_multiprocessors() {
    let mut scheduler = scheduler();
    for name in ["a", "b"] {
        scheduler.switch_to(&name.into());
        scheduler.dispatch("full", launch(132 * 8, vec![waiting(100.0)]));
    }
    assert_near(scheduler.into_timeline().end_seconds, 200.0, 0.06);
}
