//! A progress bar for long runs, on a terminal only.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use warpscope::session::Setup;
use warpscope_queue::Progress;

/// A shorter run shows nothing.
const QUIET: Duration = Duration::from_millis(700);

const REFRESH: Duration = Duration::from_millis(100);

const TEMPLATE: &str = "{elapsed:>4} [{bar:24}] {human_pos}/{human_len} workgroups, {wide_msg}";

/// Calls `work`, and meanwhile shows how far the runs with this setup have come.
pub fn shown<T>(setup: &Setup, work: impl FnOnce() -> T) -> T {
    let progress = setup.settings().progress.as_deref();
    let Some(progress) = progress.filter(|_| io::stderr().is_terminal()) else {
        return work();
    };
    thread::scope(|scope| {
        let (_working, ended) = mpsc::channel();
        scope.spawn(move || draw(progress, &ended));
        work()
    })
}

/// Returns when the channel's sender is dropped.
fn draw(progress: &Progress, ended: &Receiver<()>) {
    let style = ProgressStyle::with_template(TEMPLATE).expect("the template is valid");
    let bar = ProgressBar::new(0).with_style(style.progress_chars("=> "));
    let mut pause = QUIET;
    while ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
        let position = progress.position();
        if position.dispatch > 0 {
            bar.set_length(position.groups);
            bar.set_position(position.groups_ended);
            bar.set_message(position.label);
        }
        pause = REFRESH;
    }
    bar.finish_and_clear();
}
