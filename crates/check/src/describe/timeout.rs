//! Findings of kind `timeout`.

use warpscope_device::Device;
use warpscope_engine::{Ran, Stop};
use warpscope_findings::{Finding, Kind, Severity};
use warpscope_kernel::flow::Flow;
use warpscope_queue::DispatchRun;

use super::{finding, site, step_site};

pub fn too_long(run: &DispatchRun<'_>, ran: &Ran, device: &Device, seconds: f64) -> Finding {
    let has_ended = !matches!(ran.stop, Some(Stop::Budget { groups_ended: 0, .. }));
    let time = if seconds < 10.0 { format!("{seconds:.1}") } else { format!("{seconds:.0}") };
    let message = format!(
        "the dispatch takes {} {time} s on `{}`, and Windows resets the device after 2 s",
        if has_ended { "about" } else { "over" },
        device.name
    );
    let [x, y, z] = run.launch.groups;
    let function = &run.kernel().function;
    let flow = Flow::of(function);
    let outermost = flow.loops().filter(|it| flow.loops_around(it.header).count() == 1);
    let exits = outermost.filter_map(|around| {
        let mut blocks = function.blocks[around.header..=around.latch].iter();
        let exit = blocks.find(|it| it.terminator.condition().is_some())?;
        Some(run.dispatch.shader.locate(exit.word))
    });
    let mut exits: Vec<_> = exits.collect();
    exits.dedup();
    Finding {
        sites: exits.into_iter().take(3).map(|at| site(at, "a loop that it runs", false)).collect(),
        steps: vec![step_site(run.origin, format!("runs {x} × {y} × {z} workgroups"))],
        notes: vec!["the time is an estimate, and a smaller device takes longer".to_owned()],
        help: Some(
            "spread the work over more invocations, or split it over several submissions; \
             `warpscope profile` shows where the time goes"
                .to_owned(),
        ),
        ..finding(Kind::Timeout, Severity::Warning, message)
    }
}
