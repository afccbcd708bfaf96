//! Who is calling.

use std::hash::BuildHasher;
use std::path::Path;
use std::{env, fs};

use rustc_hash::FxBuildHasher;

/// Test runners name the running test in these.
const TEST_VARIABLES: [&str; 2] = ["PYTEST_CURRENT_TEST", "NEXTEST_TEST_NAME"];

const LONGEST_COMMAND: usize = 60;

/// Such as ``in `python train.py`, test `test_scan` ``.
pub(crate) fn describe_caller() -> String {
    let command = command();
    match (TEST_VARIABLES.iter().find_map(|name| env::var(name).ok()), thread()) {
        (Some(test), _) => format!("in `{command}`, test `{}`", test.trim_end_matches(" (call)")),
        (None, Some(thread)) => format!("in `{command}`, thread `{thread}`"),
        (None, None) => format!("in `{command}`"),
    }
}

/// A hash that differs between the tests of a runner which names them.
pub(crate) fn current_test() -> u64 {
    thread_local!(static THREAD: u64 = FxBuildHasher.hash_one(thread()));
    FxBuildHasher.hash_one((TEST_VARIABLES.map(env::var_os), THREAD.with(|name| *name)))
}

fn command() -> String {
    let line = fs::read("/proc/self/cmdline").unwrap_or_default();
    let line = String::from_utf8_lossy(&line);
    let mut words = line.split_terminator('\0');
    let program = words.next().and_then(|path| Path::new(path).file_name()?.to_str());
    let command = [program.unwrap_or("the program")].into_iter().chain(words);
    let command = command.collect::<Vec<_>>().join(" ").replace('\n', " ");
    match command.char_indices().nth(LONGEST_COMMAND) {
        Some((end, _)) => format!("{}...", &command[..end]),
        None => command,
    }
}

/// Rust's test harness names each thread after its test. Linux keeps 15 bytes of that.
fn thread() -> Option<String> {
    let name = fs::read_to_string("/proc/thread-self/comm").ok()?;
    (fs::read_to_string("/proc/self/comm").ok()? != name).then(|| name.trim_end().to_owned())
}
