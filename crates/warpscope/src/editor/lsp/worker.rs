//! A process that analyses documents, one at a time, and the server's handle on it.

use std::ffi::OsString;
use std::io::{self, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;

use super::analysis::{Checking, analyse};
use super::messages::{Task, Update};
use crate::editor::wire;

/// The worker's side. It ends, even in the middle of a task, when the server closes its input.
pub fn work(checking: &Checking) {
    let (sender, tasks) = mpsc::channel();
    thread::spawn(move || {
        let mut input = io::stdin().lock();
        while let Ok(Some(body)) = wire::read(&mut input)
            && let Ok(task) = serde_json::from_slice::<Task>(&body)
            && sender.send(task).is_ok()
        {}
        kill_group(std::process::id());
        std::process::exit(0);
    });
    tasks.into_iter().for_each(|task| analyse(task, checking));
}

/// Dropping it kills the process, and any compiler that it started.
pub struct Worker {
    /// Unlike a process id, it is never used again.
    pub id: u64,
    child: Child,
}

impl Worker {
    /// `heard` gets each update, on another thread, and at last `None`.
    pub fn start(
        id: u64,
        command: &[OsString],
        heard: impl Fn(Option<Update>) + Send + 'static,
    ) -> io::Result<Self> {
        let mut process = Command::new(&command[0]);
        process.args(&command[1..]).stdin(Stdio::piped()).stdout(Stdio::piped());
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut process, 0);
        let mut child = process.spawn()?;
        let mut output = BufReader::new(child.stdout.take().expect("it was asked for"));
        thread::spawn(move || {
            while let Ok(Some(body)) = wire::read(&mut output)
                && let Ok(update) = serde_json::from_slice(&body)
            {
                heard(Some(update));
            }
            heard(None);
        });
        Ok(Self { id, child })
    }

    pub fn assign(&mut self, task: &Task) -> io::Result<()> {
        wire::write(self.child.stdin.as_mut().expect("it was asked for"), task)
    }

    /// After its output has ended: how it died, such as `signal: 11 (SIGSEGV)`.
    pub fn cause_of_death(mut self) -> String {
        self.kill();
        self.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string())
    }

    fn kill(&mut self) {
        // Only once: after the wait, its id may be another process's.
        if let Some(_input) = self.child.stdin.take() {
            kill_group(self.child.id());
            let _ = self.child.kill();
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.kill();
        let _ = self.child.wait();
    }
}

/// Kills the group of processes that this one leads, if it leads any.
#[cfg(unix)]
fn kill_group(leader: u32) {
    use rustix::process::{Pid, Signal, kill_process_group};
    // For `kill`, the group 1 means every process.
    if let Some(leader) = Pid::from_raw(leader as i32).filter(|leader| !leader.is_init()) {
        let _ = kill_process_group(leader, Signal::KILL);
    }
}

#[cfg(not(unix))]
fn kill_group(_: u32) {}
