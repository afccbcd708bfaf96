//! When a thread uses machine code, and how it runs a segment.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use warpscope_kernel::Kernel;
use warpscope_lanes::Active;
use warpscope_memory::{BufferRange, Descriptor};
use warpscope_native::{BoundModule, Home, Progress};

use crate::code::{Candidate, Compiled, FIRST_TABLE, Instruction, Segment, Watching};
use crate::execute::{Executor, Position};
use crate::thread::Thread;
use crate::{Mask, Place, Simd};

/// Compiling an instruction takes about as long as interpreting it this often.
const STEPS_PER_INSTRUCTION: u64 = 100;
const MOST_VERSIONS: usize = 8;
/// About what a core's own cache holds.
const CACHE_BYTES: u32 = 1 << 20;

/// When a kernel becomes machine code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compiling {
    Never,
    /// Once it has run for as long as compiling takes.
    WhenHot,
    Always,
}

impl Compiling {
    /// As `WARPSCOPE_COMPILE` says.
    pub fn from_environment() -> Self {
        match std::env::var("WARPSCOPE_COMPILE").as_deref() {
            Ok("never") => Self::Never,
            Ok("always") => Self::Always,
            _ => Self::WhenHot,
        }
    }
}

struct Version {
    /// For each access that could be compiled: whether this version does.
    holds: Vec<bool>,
    watching: Watching,
    compiled: Option<Compiled>,
}

/// A kernel's machine code, for each set of accesses that nobody watches.
pub(crate) struct Versions {
    simd: Simd,
    /// The steps of the threads that have finished, and how many make compiling worthwhile.
    heat: AtomicU64,
    threshold: u64,
    candidates: OnceLock<Vec<Candidate>>,
    versions: [OnceLock<Version>; MOST_VERSIONS],
}

impl Versions {
    pub fn new(kernel: &Kernel, simd: Simd, when: Compiling) -> Self {
        let threshold = match when {
            Compiling::Never => u64::MAX,
            Compiling::WhenHot => {
                STEPS_PER_INSTRUCTION * kernel.function.instructions().count() as u64
            }
            Compiling::Always => 0,
        };
        let (heat, candidates, versions) = Default::default();
        Self { simd, heat, threshold, candidates, versions }
    }

    pub fn add_heat(&self, steps: u64) {
        self.heat.fetch_add(steps, Relaxed);
    }
}

/// The version that a thread runs.
pub(crate) struct Native<'a> {
    pub blocks: &'a [Vec<Instruction>],
    holds: &'a [bool],
    bound: BoundModule<'a>,
}

impl<'a> Thread<'a> {
    /// Turns to machine code if the kernel is hot, and otherwise looks again from time to time.
    pub fn warm_up(&mut self) {
        let Versions { heat, threshold, .. } = &self.program.versions;
        self.awaits_heat = heat.load(Relaxed).saturating_add(self.steps) < *threshold;
        if !self.awaits_heat {
            self.choose_version();
        }
    }

    /// Between workgroups: the observer may have come to ignore more.
    pub fn follow_observer(&mut self) {
        if self.native.is_some() && self.observer.is_some() {
            self.choose_version();
        }
    }

    fn choose_version(&mut self) {
        let (kernel, code, all) = (self.kernel, self.code, &self.program.versions);
        let candidates = all.candidates.get_or_init(|| Candidate::all(kernel, code));
        let holds: Vec<_> = candidates.iter().map(|candidate| self.allows(candidate)).collect();
        if self.native.as_ref().is_some_and(|native| native.holds == holds) {
            return;
        }
        let follows_undefined = self.interests.undefined_values;
        let watching = Watching { is_observed: self.observer.is_some(), follows_undefined };
        let compile = || {
            let held = candidates.iter().zip(&holds).filter(|(_, held)| **held);
            let accesses = held.map(|(access, _)| access);
            let is_large = |home| match home {
                Home::Buffer(number) => self.buffer(number).is_some_and(|it| it.len > CACHE_BYTES),
                Home::Shared { .. } | Home::Private { .. } => false,
            };
            let compiled = Compiled::new(kernel, code, all.simd, accesses, is_large, watching);
            Version { holds: holds.clone(), watching, compiled }
        };
        let mut versions = all.versions.iter().map(|version| version.get_or_init(compile));
        if let Some(Version { holds, compiled: Some(compiled), .. }) =
            versions.find(|version| version.holds == holds && version.watching == watching)
            && let Some(bound) = compiled.module.bind(|number| self.buffer(number))
        {
            self.native = Some(Native { blocks: &compiled.blocks, holds, bound });
        }
    }

    fn buffer(&self, number: u32) -> Option<&'a BufferRange> {
        if let Some(variable) = number.checked_sub(FIRST_TABLE) {
            return self.code.tables.get(variable as usize)?.as_ref();
        }
        match self.launch.bindings.get(number as usize)?.first()? {
            Descriptor::Buffer(range) => Some(range),
            _ => None,
        }
    }

    fn allows(&self, candidate: &Candidate) -> bool {
        let (place, len) = match candidate.access.home {
            Home::Private { len, .. } => return candidate.access.is_possible(true, len),
            Home::Shared { len, .. } => (Place::Shared, len),
            Home::Buffer(resource) => {
                let Some(range) = self.buffer(resource) else { return false };
                if range.offset % 4 != 0
                    || self.launch.written_record(&range.allocation, range.bytes()).is_some()
                {
                    return false;
                }
                (Place::Allocation(&range.allocation), range.len)
            }
        };
        self.observer.as_ref().is_none_or(|observer| observer.ignores(candidate.site, place))
            && candidate.access.is_possible(candidate.stores, len)
    }
}

impl Executor<'_, '_> {
    /// Goes on in machine code, if nothing has to be followed from instruction to instruction.
    #[inline(always)]
    pub fn advance(&mut self, at: &mut Position) {
        while !self.may_hold_undefined() && !self.thread.interests.control_flow {
            let (Thread { native, reached, steps, allowed, .. }, batch) =
                (&mut *self.thread, &mut *self.batch);
            let Some(native) = native.as_mut().filter(|native| native.bound.has_code(at.place))
            else {
                return;
            };
            let (place, lanes, parked) = (&mut at.place, &mut at.active.lanes, &mut batch.parked);
            let progress = Progress { place, lanes, parked, reached, steps, allowed: *allowed };
            let left = native.bound.advance(progress, &mut batch.registers, self.shared.bytes);
            at.active = at.active.lanes.into();
            let Some(left) = left else { return };
            let Instruction::Segment(segment) =
                &native.blocks[at.place.block as usize][at.place.position]
            else {
                unreachable!("only a segment leaves lanes undone");
            };
            self.finish_segment(segment, &left, &(at.active.lanes & !left));
            at.place.position += 1;
        }
    }

    #[inline(always)]
    fn may_hold_undefined(&self) -> bool {
        let taints = &self.batch.taints;
        taints.is_active() || !taints.private.is_empty() || self.shared.record.may_hold_undefined()
    }

    #[inline(always)]
    pub fn segment(&mut self, segment: &Segment, active: &Active) {
        if self.may_hold_undefined() && !self.settle_definedness(segment) {
            return self.run_straight(&segment.fallback, active);
        }
        let native = self.thread.native.as_mut().expect("only its blocks have segments");
        let registers = &mut self.batch.registers;
        if let Some(left) =
            native.bound.run(segment.id, registers, self.shared.bytes, &active.lanes)
        {
            self.finish_segment(segment, &left, &(active.lanes & !left));
        }
    }

    /// If all that a segment reads is defined, marks its outputs so and returns true.
    #[inline(never)]
    fn settle_definedness(&mut self, segment: &Segment) -> bool {
        let (taints, record) = (&mut self.batch.taints, &mut *self.shared.record);
        let is_defined = segment.inputs.iter().all(|&slot| taints.of(slot).is_empty())
            && (!segment.has_local_arrays || taints.private.is_empty())
            && !segment.shared_variables.iter().any(|&variable| record.may_be_undefined(variable));
        if is_defined {
            segment.outputs.iter().for_each(|&slot| taints.clear(slot));
        }
        is_defined
    }

    /// Interprets the lanes that are left. That overwrites lanes that are done, so they are saved.
    #[cold]
    fn finish_segment(&mut self, segment: &Segment, left: &Mask, done: &Mask) {
        let varying = segment.outputs.iter().filter(|slot| !slot.is_uniform());
        let places =
            || varying.clone().flat_map(|&slot| done.lanes().map(move |lane| (slot, lane)));
        let saved: Vec<_> =
            places().map(|(slot, lane)| self.batch.registers.get(slot, lane)).collect();
        self.run_straight(&segment.fallback, &(*left).into());
        for ((slot, lane), bits) in places().zip(saved) {
            self.batch.registers.set(slot, lane, bits);
        }
    }
}
