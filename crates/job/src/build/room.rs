//! Counts a job's memory as it is built. The system grants more than it has, and then kills.

use std::cell::Cell;
use std::fs;
use std::sync::LazyLock;

use warpscope_commands::{Command, Step};
use warpscope_memory::Descriptor;

use crate::error::{Result, refuse};

static MACHINE_BYTES: LazyLock<u64> = LazyLock::new(|| {
    let number = |path: &str, word: usize| -> Option<u64> {
        fs::read_to_string(path).ok()?.split_whitespace().nth(word)?.parse().ok()
    };
    let physical = number("/proc/meminfo", 1).map(|kibibytes| kibibytes << 10);
    let of_container = number("/sys/fs/cgroup/memory.max", 0);
    physical.into_iter().chain(of_container).min().unwrap_or(u64::MAX)
});

pub(super) struct Room {
    most: u64,
    taken: Cell<u64>,
}

impl Room {
    pub fn new(most: Option<u64>) -> Self {
        Self { most: most.unwrap_or(*MACHINE_BYTES), taken: Cell::new(0) }
    }

    pub fn taken(&self) -> u64 {
        self.taken.get()
    }

    pub fn take(&self, bytes: u64) -> Result<()> {
        self.foresee(bytes).inspect(|()| self.taken.set(self.taken().saturating_add(bytes)))
    }

    /// Refuses now what would not fit later.
    pub fn foresee(&self, bytes: u64) -> Result<()> {
        let needed = self.taken().saturating_add(bytes);
        if needed > self.most {
            refuse!(
                "with this the job needs {} MiB of memory, but there are {} MiB",
                needed.div_ceil(1 << 20),
                self.most >> 20
            );
        }
        Ok(())
    }
}

/// What a step holds until the run ends. That includes the bytes that a read will see.
pub(super) fn held_by(step: &Step) -> u64 {
    let data = match &step.command {
        Command::Fill { pattern: bytes, .. } | Command::HostWrite { bytes, .. } => bytes.len(),
        Command::HostRead { range, .. } => range.len as usize,
        Command::Copy { regions, .. } => size_of_val(&regions[..]),
        Command::Draw(uses) => size_of_val(&uses[..]),
        Command::Dispatch(dispatch) => {
            dispatch.bindings.iter().map(Vec::len).sum::<usize>() * size_of::<Descriptor>()
                + size_of_val(&dispatch.addressable[..])
        }
        _ => 0,
    };
    (size_of::<Step>() + step.origin.label.len() + data) as u64
}
