//! The contexts that share objects, which are checked as one queue, and what orders their work.

use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;
use warpscope_commands::{Barrier, Command, DrawUse, GlBarrierBits, Origin, Step};
use warpscope_device::Limits;
use warpscope_exec::{Callers, Monitor, Options, ranges_used};
use warpscope_memory::BufferRange;
use warpscope_shader::Api;

use crate::blind_spots::BlindSpots;
use crate::draw::Draws;
use crate::driver::Capabilities;
use crate::mirror::Mirrors;
use crate::program::Programs;
use crate::region::Object;
use crate::transfer::{Mappings, Reach};

/// It is short because the program has a driver of its own, and may be interactive.
const ALLOWANCE: Duration = Duration::from_secs(10);

pub struct Group {
    pub options: &'static Options,
    pub monitor: Monitor,
    pub programs: Programs,
    pub mirrors: Mirrors,
    pub mappings: Mappings,
    pub draws: Draws,
    pub blind_spots: BlindSpots,
    pub callers: Callers,
    /// The name of the call that is being watched, and what its context offers.
    pub call: &'static str,
    pub context: Arc<Capabilities>,
    /// By sync object.
    fences: FxHashMap<usize, Fence>,
    /// Numbers are reused, so that fences that nobody waits for do not pile up.
    spare_numbers: Vec<usize>,
}

#[derive(Clone, Copy)]
struct Fence {
    /// Its name in the checker.
    number: usize,
    /// The time of [`Mappings`] when it was made.
    time: u64,
}

/// With the context's limits, or the lower of those and the chosen device's.
fn judged_by(options: &Options, context: &Capabilities) -> Options {
    let mut options = options.clone();
    let (device, own) = (&mut options.device, context.limits);
    let lower = |one: [u32; 3], other: [u32; 3]| [0, 1, 2].map(|axis| one[axis].min(other[axis]));
    (device.name, device.limits) = match (options.is_device_chosen, device.limits) {
        (false, _) => (context.renderer.clone(), own),
        (true, chosen) => {
            let limits = Limits {
                workgroup_size: lower(own.workgroup_size, chosen.workgroup_size),
                workgroup_invocations: own.workgroup_invocations.min(chosen.workgroup_invocations),
                workgroup_count: lower(own.workgroup_count, chosen.workgroup_count),
                shared_bytes: own.shared_bytes.min(chosen.shared_bytes),
            };
            (format!("{} on {}", device.name, context.renderer), limits)
        }
    };
    options
}

impl Group {
    /// Stands for the call when there is none left.
    pub const END: &str = "the end of the context";

    pub fn new(options: &'static Options, context: Arc<Capabilities>) -> Self {
        Self {
            options,
            monitor: Monitor::new(Api::OpenGl, &judged_by(options, &context), Some(ALLOWANCE)),
            programs: Programs::default(),
            mirrors: Mirrors::default(),
            mappings: Mappings::default(),
            draws: Draws::default(),
            blind_spots: BlindSpots::default(),
            callers: Callers::default(),
            call: "",
            context,
            fences: FxHashMap::default(),
            spare_numbers: Vec::new(),
        }
    }

    /// Notes what the current call does with memory.
    pub fn note(&mut self, commands: impl IntoIterator<Item = Command>) {
        let mut origin = None;
        for command in commands {
            let here = || Origin { label: self.call.into(), place: self.callers.current().place };
            let step = Step { origin: origin.get_or_insert_with(here).clone(), command };
            self.observe(&step.command);
            self.draws.forget_noted();
            self.monitor.note(&step);
        }
    }

    fn observe(&mut self, command: &Command) {
        if self.blind_spots.sharer.is_none() && !self.mappings.is_watching() {
            return;
        }
        for (range, writes) in ranges_used(command) {
            self.blind_spots.share(self.call, &range, writes);
        }
        let exact = |range: &BufferRange, writes| (range.clone(), writes, Reach::Exact);
        match command {
            Command::HostWrite { range, .. } => self.expect_write(range),
            Command::Fill { range, .. } => self.used_mapped(&[exact(range, true)]),
            Command::Copy { regions, .. } => {
                let sides = regions.iter().flat_map(|(a, b)| [exact(a, false), exact(b, true)]);
                self.used_mapped(&sides.collect::<Vec<_>>());
            }
            // A real draw reports its own uses, since it knows how exact they are.
            Command::Draw(uses) => {
                let results = uses.iter().filter(|one| one.how == DrawUse::QueryResult);
                self.used_mapped(&results.map(|one| exact(&one.range, true)).collect::<Vec<_>>());
            }
            _ => {}
        }
    }

    /// Findings name only the calls that use memory, so these save the walk up the stack.
    fn note_order(&mut self, command: Command) {
        self.draws.forget_noted();
        self.monitor.note(&Step { command, origin: Origin::default() });
    }

    pub fn barrier(&mut self, bits: u32) {
        let bits = GlBarrierBits::from_bits_truncate(bits);
        self.draws.order_reads(bits);
        self.note_order(Command::Barrier(Barrier::OpenGl(bits)));
    }

    pub fn flush(&mut self) {
        self.note_order(Command::Flush);
    }

    pub fn finish(&mut self) {
        self.host_has_waited(self.mappings.time());
        self.note_order(Command::Finish);
    }

    pub fn fence(&mut self, sync: usize) {
        self.delete_fence(sync);
        let number = self.spare_numbers.pop().unwrap_or(self.fences.len());
        self.fences.insert(sync, Fence { number, time: self.mappings.fence() });
        self.note_order(Command::SignalFence(number.to_string()));
    }

    pub fn wait(&mut self, sync: usize) {
        if let Some(&Fence { number, time }) = self.fences.get(&sync) {
            self.host_has_waited(time);
            self.note_order(Command::WaitFence(number.to_string()));
        }
    }

    fn host_has_waited(&mut self, time: u64) {
        self.settle_mappings(time);
        self.draws.forget_reads();
        self.blind_spots.synchronise();
    }

    pub fn delete_fence(&mut self, sync: usize) {
        self.spare_numbers.extend(self.fences.remove(&sync).map(|fence| fence.number));
    }

    pub fn delete(&mut self, object: Object) {
        if let Object::Buffer(buffer) = object {
            self.end_mapping(buffer);
        }
        self.mirrors.remove(object);
        self.draws.forget_read_of(object);
        self.blind_spots.remove(object);
    }

    /// The program is done with these objects.
    pub fn end(&mut self) {
        self.call = Self::END;
        self.find_early_reads();
        self.monitor.with_checker(|checker| checker.end_mappings());
        self.monitor.record();
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.end();
    }
}
