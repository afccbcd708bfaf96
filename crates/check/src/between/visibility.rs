//! Which writes one Vulkan queue's barriers have made available, and visible to which reads.

use std::ops::Range;

use warpscope_commands::{Accesses, Dependency, Stages};

use super::clock::Ended;
use super::history::{AccessInfo, PastAccess};
use super::ranges::RangeMap;
use super::stages::{ANY_SHADER, named, stage_position};
use super::{BarrierGap, StepNumber};

const WRITES: [(Stages, Accesses); 10] = [
    (Stages::COMPUTE_SHADER, Accesses::SHADER_STORAGE_WRITE),
    (Stages::VERTEX_SHADER, Accesses::SHADER_STORAGE_WRITE),
    (Stages::FRAGMENT_SHADER, Accesses::SHADER_STORAGE_WRITE),
    (ANY_SHADER, Accesses::SHADER_STORAGE_WRITE),
    (Stages::COPY, Accesses::TRANSFER_WRITE),
    (Stages::CLEAR, Accesses::TRANSFER_WRITE),
    (Stages::BLIT, Accesses::TRANSFER_WRITE),
    (Stages::RESOLVE, Accesses::TRANSFER_WRITE),
    (Stages::COLOR_ATTACHMENT_OUTPUT, Accesses::COLOR_ATTACHMENT_WRITE),
    (Stages::LATE_FRAGMENT_TESTS, Accesses::DEPTH_STENCIL_ATTACHMENT_WRITE),
];

const READS: [(Stages, Accesses); 22] = [
    (Stages::COMPUTE_SHADER, Accesses::SHADER_STORAGE_READ),
    (Stages::COMPUTE_SHADER, Accesses::SHADER_SAMPLED_READ),
    (Stages::COMPUTE_SHADER, Accesses::UNIFORM_READ),
    (Stages::VERTEX_SHADER, Accesses::SHADER_STORAGE_READ),
    (Stages::VERTEX_SHADER, Accesses::SHADER_SAMPLED_READ),
    (Stages::VERTEX_SHADER, Accesses::UNIFORM_READ),
    (Stages::FRAGMENT_SHADER, Accesses::SHADER_STORAGE_READ),
    (Stages::FRAGMENT_SHADER, Accesses::SHADER_SAMPLED_READ),
    (Stages::FRAGMENT_SHADER, Accesses::UNIFORM_READ),
    (Stages::FRAGMENT_SHADER, Accesses::INPUT_ATTACHMENT_READ),
    (ANY_SHADER, Accesses::SHADER_STORAGE_READ),
    (ANY_SHADER, Accesses::SHADER_SAMPLED_READ),
    (ANY_SHADER, Accesses::UNIFORM_READ),
    (Stages::DRAW_INDIRECT, Accesses::INDIRECT_COMMAND_READ),
    (Stages::INDEX_INPUT, Accesses::INDEX_READ),
    (Stages::VERTEX_ATTRIBUTE_INPUT, Accesses::VERTEX_ATTRIBUTE_READ),
    (Stages::COLOR_ATTACHMENT_OUTPUT, Accesses::COLOR_ATTACHMENT_READ),
    (Stages::LATE_FRAGMENT_TESTS, Accesses::DEPTH_STENCIL_ATTACHMENT_READ),
    (Stages::COPY, Accesses::TRANSFER_READ),
    (Stages::BLIT, Accesses::TRANSFER_READ),
    (Stages::RESOLVE, Accesses::TRANSFER_READ),
    (Stages::HOST, Accesses::HOST_READ),
];

fn position(table: &[(Stages, Accesses)], info: &AccessInfo) -> usize {
    let key = (info.stage, info.usage.access(info.wrote));
    table.iter().position(|&known| known == key).expect("every usage is in its table")
}

/// A small number for each way of using memory that barriers tell apart.
pub fn usage_number(info: &AccessInfo) -> usize {
    if info.wrote { READS.len() + stage_position(info.stage) } else { position(&READS, info) }
}

/// Which rows of a table one side of a barrier covers. `any` is the flag that stands for them all.
fn covered<const N: usize>(
    table: [(Stages, Accesses); N],
    any: Accesses,
    (stages, mut mask): (Stages, Accesses),
) -> [bool; N] {
    let mut stages = named(stages);
    // The two stages of depth and stencil tests count as one.
    if stages.contains(Stages::EARLY_FRAGMENT_TESTS) {
        stages |= Stages::LATE_FRAGMENT_TESTS;
    }
    if mask.contains(Accesses::SHADER_WRITE) {
        mask |= Accesses::SHADER_STORAGE_WRITE;
    }
    if mask.contains(Accesses::SHADER_READ) {
        mask |= Accesses::SHADER_STORAGE_READ | Accesses::SHADER_SAMPLED_READ;
    }
    table.map(|(stage, access)| stages.contains(stage) && mask.intersects(access | any))
}

/// By kind of write and kind of read.
type Pairs = [[StepNumber; READS.len()]; WRITES.len()];

/// The times before which writes to some bytes are available, and visible.
#[derive(Clone, Default, PartialEq)]
pub struct WriteStatus {
    available: [StepNumber; WRITES.len()],
    visible: Pairs,
}

/// What one dependency does to the writes that it follows.
pub struct Effect {
    /// By kind of write: the time before which it follows them.
    ended: [StepNumber; WRITES.len()],
    flushes: [bool; WRITES.len()],
    reaches: [bool; READS.len()],
}

impl Effect {
    /// A semaphore covers every access on the device, whatever its wait names.
    pub fn new(part: &Dependency, follows: &Ended, is_semaphore: bool) -> Self {
        let ended = WRITES.map(|(stage, _)| follows[stage_position(stage)]);
        if is_semaphore {
            let reaches = READS.map(|(stage, _)| stage != Stages::HOST);
            return Self { ended, flushes: [true; WRITES.len()], reaches };
        }
        let source = (part.source_stages, part.source_access);
        let destination = (part.destination_stages, part.destination_access);
        Self {
            ended,
            flushes: covered(WRITES, Accesses::MEMORY_WRITE, source),
            reaches: covered(READS, Accesses::MEMORY_READ, destination),
        }
    }

    fn reads(&self) -> impl Iterator<Item = usize> {
        (0..READS.len()).filter(|&read| self.reaches[read])
    }

    /// `globally` is what barriers over all memory have made available.
    fn apply(&self, status: &mut WriteStatus, globally: &[StepNumber; WRITES.len()]) {
        for (write, &ended) in self.ended.iter().enumerate().filter(|(_, ended)| **ended > 0) {
            if self.flushes[write] {
                status.available[write] = status.available[write].max(ended);
            }
            let exposed = ended.min(status.available[write].max(globally[write]));
            for read in self.reads() {
                status.visible[write][read] = status.visible[write][read].max(exposed);
            }
        }
    }
}

/// What the barriers over all memory have done.
#[derive(Default)]
pub struct Visibility {
    global: WriteStatus,
    /// The writes that they would have made visible, had they been available, and the time of the
    /// last such barrier. This joins them to barriers with a range.
    exposed: Pairs,
    exposed_at: Pairs,
}

impl Visibility {
    pub fn add_full(&mut self, time: StepNumber) {
        self.global =
            WriteStatus { available: [time; WRITES.len()], visible: [[time; READS.len()]; _] };
    }

    pub fn add_global(&mut self, time: StepNumber, effect: &Effect) {
        let globally = self.global.available;
        effect.apply(&mut self.global, &globally);
        for (write, &ended) in effect.ended.iter().enumerate().filter(|(_, ended)| **ended > 0) {
            for read in effect.reads() {
                self.exposed[write][read] = self.exposed[write][read].max(ended);
                self.exposed_at[write][read] = time;
            }
        }
    }

    pub fn add_ranged(&self, status: &mut WriteStatus, effect: &Effect) {
        for write in 0..WRITES.len() {
            if status.available[write] > 0 {
                status.visible[write] =
                    std::array::from_fn(|read| self.visible(status, write, read));
            }
        }
        effect.apply(status, &self.global.available);
    }

    fn visible(&self, status: &WriteStatus, write: usize, read: usize) -> StepNumber {
        let available = status.available[write];
        let since = self.exposed_at[write][read] > available;
        let joined = if since { available.min(self.exposed[write][read]) } else { 0 };
        status.visible[write][read].max(joined)
    }

    /// What is missing between a write and an access that executes after it.
    pub fn gap(
        &self,
        earlier: &PastAccess,
        later: &AccessInfo,
        ranged: Option<&RangeMap<WriteStatus>>,
        bytes: Range<u32>,
    ) -> Option<BarrierGap> {
        let write = position(&WRITES, &earlier.info);
        let passed = |before: &dyn Fn(&WriteStatus) -> StepNumber| {
            let holds = |status: &WriteStatus| before(status) > earlier.time;
            holds(&self.global) || ranged.is_some_and(|ranged| ranged.all(bytes.clone(), holds))
        };
        if !passed(&|status| status.available[write]) {
            return Some(BarrierGap::Availability);
        }
        // By the memory model's location order, a later write needs no visibility.
        let read = (!later.wrote).then(|| position(&READS, later))?;
        (!passed(&|status| self.visible(status, write, read))).then_some(BarrierGap::Visibility)
    }
}
