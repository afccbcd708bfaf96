//! The contexts that share objects, which are checked as one queue, and what orders their work.

use rustc_hash::FxHashMap;
use warpscope_commands::{Barrier, Command, GlBarrierBits, Origin, Step};
use warpscope_exec::{Monitor, Options};
use warpscope_shader::Api;

use crate::caller::Callers;
use crate::dispatch::Repeats;
use crate::mirror::Mirrors;
use crate::program::Programs;

/// How many runs of each distinct dispatch are checked before sampling starts.
const FIRST_RUNS: u64 = 4;

pub struct Group {
    pub options: &'static Options,
    pub monitor: Monitor,
    pub programs: Programs,
    pub mirrors: Mirrors,
    pub repeats: Repeats,
    pub callers: Callers,
    /// The name of the call that is being watched.
    pub call: &'static str,
    /// By sync object: its number in the checker.
    fences: FxHashMap<usize, usize>,
    /// Numbers are reused, so that fences that nobody waits for do not pile up.
    spare_numbers: Vec<usize>,
}

impl Group {
    pub fn new(options: &'static Options) -> Self {
        Self {
            options,
            monitor: Monitor::new(Api::OpenGl, options, Some(FIRST_RUNS)),
            programs: Programs::default(),
            mirrors: Mirrors::default(),
            repeats: Repeats::default(),
            callers: Callers::default(),
            call: "",
            fences: FxHashMap::default(),
            spare_numbers: Vec::new(),
        }
    }

    pub fn note(&mut self, command: Command) {
        let is_order = matches!(
            command,
            Command::Barrier(_)
                | Command::Flush
                | Command::Finish
                | Command::SignalFence(_)
                | Command::WaitFence(_)
        );
        // Findings name only the calls that use memory, so the others save the walk up the stack.
        let origin = match is_order {
            true => Origin::default(),
            false => Origin { label: self.call.into(), place: self.callers.current().place },
        };
        self.monitor.note(&Step { command, origin });
    }

    pub fn barrier(&mut self, bits: u32) {
        let bits = GlBarrierBits::from_bits_truncate(bits);
        self.note(Command::Barrier(Barrier::OpenGl(bits)));
    }

    pub fn finish(&mut self) {
        self.note(Command::Finish);
    }

    pub fn fence(&mut self, sync: usize) {
        self.delete_fence(sync);
        let number = self.spare_numbers.pop().unwrap_or(self.fences.len());
        self.fences.insert(sync, number);
        self.note(Command::SignalFence(number.to_string()));
    }

    pub fn wait(&mut self, sync: usize) {
        if let Some(number) = self.fences.get(&sync) {
            self.note(Command::WaitFence(number.to_string()));
        }
    }

    pub fn delete_fence(&mut self, sync: usize) {
        self.spare_numbers.extend(self.fences.remove(&sync));
    }

    /// The program is done with these objects.
    pub fn end(&mut self) {
        self.monitor.with_checker(|checker| checker.end_mappings());
        self.monitor.record();
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.end();
    }
}
