//! Vulkan's rules: execution dependencies, their chains, availability and visibility.
//!
//! Whatever orders an access also orders the earlier ones of its stage. So each relation is kept
//! as the time before which it holds, and a barrier costs the same however much came before it.

use std::collections::BTreeMap;
use std::ops::Range;

use warpscope_commands::{Accesses, Dependency, Stages};

use super::StepNumber;
use super::history::{AccessHistory, AccessInfo, PastAccess};

/// The stages that are told apart, in logical order. The graphics shaders count as one.
const STAGES: [Stages; 11] = [
    Stages::TOP_OF_PIPE,
    Stages::DRAW_INDIRECT,
    Stages::INDEX_INPUT,
    Stages::VERTEX_ATTRIBUTE_INPUT,
    Stages::FRAGMENT_SHADER,
    Stages::COLOR_ATTACHMENT_OUTPUT,
    Stages::COMPUTE_SHADER,
    Stages::COPY,
    Stages::CLEAR,
    Stages::BOTTOM_OF_PIPE,
    Stages::HOST,
];

/// Each pipeline's stages in logical order, by position in `STAGES`.
const PIPELINES: [&[usize]; 4] = [&[0, 1, 2, 3, 4, 5, 9], &[0, 1, 6, 9], &[0, 7, 9], &[0, 8, 9]];

const WRITES: [(Stages, Accesses); 4] = [
    (Stages::COMPUTE_SHADER, Accesses::SHADER_STORAGE_WRITE),
    (Stages::COPY, Accesses::TRANSFER_WRITE),
    (Stages::CLEAR, Accesses::TRANSFER_WRITE),
    (Stages::COLOR_ATTACHMENT_OUTPUT, Accesses::COLOR_ATTACHMENT_WRITE),
];

const READS: [(Stages, Accesses); 11] = [
    (Stages::COMPUTE_SHADER, Accesses::SHADER_STORAGE_READ),
    (Stages::COMPUTE_SHADER, Accesses::SHADER_SAMPLED_READ),
    (Stages::COMPUTE_SHADER, Accesses::UNIFORM_READ),
    (Stages::FRAGMENT_SHADER, Accesses::SHADER_STORAGE_READ),
    (Stages::FRAGMENT_SHADER, Accesses::SHADER_SAMPLED_READ),
    (Stages::FRAGMENT_SHADER, Accesses::UNIFORM_READ),
    (Stages::DRAW_INDIRECT, Accesses::INDIRECT_COMMAND_READ),
    (Stages::INDEX_INPUT, Accesses::INDEX_READ),
    (Stages::VERTEX_ATTRIBUTE_INPUT, Accesses::VERTEX_ATTRIBUTE_READ),
    (Stages::COPY, Accesses::TRANSFER_READ),
    (Stages::HOST, Accesses::HOST_READ),
];

fn stage_position(stage: Stages) -> usize {
    STAGES.iter().position(|&known| known == stage).expect("usages have single stages")
}

fn position(table: &[(Stages, Accesses)], info: &AccessInfo) -> usize {
    let key = (info.usage.stage(), info.usage.access(info.wrote));
    table.iter().position(|&known| known == key).expect("every usage is in its table")
}

/// The stages that a mask names, which are those whose accesses it can cover.
fn named(mask: Stages) -> Stages {
    let groups = [
        (Stages::ALL_COMMANDS, Stages::all() - Stages::HOST),
        (Stages::ALL_GRAPHICS, STAGES[1..6].iter().copied().collect()),
        (Stages::TRANSFER, Stages::COPY | Stages::CLEAR),
        (Stages::VERTEX_INPUT, Stages::INDEX_INPUT | Stages::VERTEX_ATTRIBUTE_INPUT),
        (Stages::VERTEX_SHADER, Stages::FRAGMENT_SHADER),
    ];
    let members = groups.into_iter().filter(|&(group, _)| mask.contains(group));
    members.fold(mask, |all, (_, stages)| all | stages)
}

/// A mask's synchronisation scope: the stages that it names, and the logically `later` ones, or
/// else the earlier ones.
fn scope(mask: Stages, later: bool) -> Stages {
    let named = named(mask);
    let of_pipeline = |pipeline: &&[usize]| {
        let stages = pipeline.iter().map(|&position| STAGES[position]);
        let outside = |stage: &Stages| !named.contains(*stage);
        if later {
            stages.skip_while(outside).collect()
        } else {
            stages.rev().skip_while(outside).collect::<Stages>()
        }
    };
    named | PIPELINES.iter().map(of_pipeline).collect()
}

fn covers(stages: Stages, mask: Accesses, (stage, access): (Stages, Accesses)) -> bool {
    let is_write = WRITES.iter().any(|&(_, write)| write == access);
    let mut names = access | if is_write { Accesses::MEMORY_WRITE } else { Accesses::MEMORY_READ };
    if access == Accesses::SHADER_STORAGE_WRITE {
        names |= Accesses::SHADER_WRITE;
    } else if (Accesses::SHADER_STORAGE_READ | Accesses::SHADER_SAMPLED_READ).contains(access) {
        names |= Accesses::SHADER_READ;
    }
    stages.contains(stage) && mask.intersects(names)
}

/// By kind of write and kind of read.
type Pairs = [[StepNumber; READS.len()]; WRITES.len()];

/// The times before which writes to some bytes are available, and visible.
#[derive(Clone, Default, PartialEq)]
struct WriteStatus {
    available: [StepNumber; WRITES.len()],
    visible: Pairs,
}

/// What buffer and image barriers did to an allocation, by offset. Each status holds for the bytes
/// up to the next offset.
#[derive(Default)]
pub struct RangeStatus(BTreeMap<u32, WriteStatus>);

impl RangeStatus {
    fn update(&mut self, range: Range<u32>, change: impl Fn(&mut WriteStatus)) {
        for edge in [range.start, range.end] {
            let before = self.0.range(..=edge).next_back().map(|(_, status)| status.clone());
            self.0.insert(edge, before.unwrap_or_default());
        }
        let (mut previous, mut repeats) = (None, Vec::new());
        for (&start, status) in self.0.range_mut(range) {
            change(status);
            if previous.replace(&*status) == Some(status) {
                repeats.push(start);
            }
        }
        for start in repeats {
            self.0.remove(&start);
        }
    }

    fn all(&self, range: Range<u32>, holds: impl Fn(&WriteStatus) -> bool) -> bool {
        let Some((&first, _)) = self.0.range(..=range.start).next_back() else { return false };
        self.0.range(first..range.end).all(|(_, status)| holds(status))
    }
}

/// What the barriers between two accesses fail to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BarrierGap {
    Execution,
    Availability,
    Visibility,
}

#[derive(Default)]
pub struct VulkanBarriers {
    /// `finished[a][b]`: stage `a` of the commands before this step has ended before stage `b` of
    /// any later command starts.
    finished: [[StepNumber; STAGES.len()]; STAGES.len()],
    global: WriteStatus,
    /// The writes that global barriers would have made visible, had they been available, and the
    /// time of the last such barrier. This joins them to barriers with a range.
    exposed: Pairs,
    exposed_at: Pairs,
    pub last: StepNumber,
}

impl VulkanBarriers {
    pub fn add_full(&mut self, time: StepNumber) {
        self.finished = [[time; STAGES.len()]; STAGES.len()];
        self.global =
            WriteStatus { available: [time; WRITES.len()], visible: [[time; READS.len()]; _] };
        self.last = time;
    }

    pub fn add(
        &mut self,
        time: StepNumber,
        parts: &[Dependency],
        history: &mut AccessHistory<RangeStatus>,
    ) {
        // The parts of one barrier form no chain with each other.
        let before = self.finished;
        for part in parts {
            let (source, destination) =
                (scope(part.source_stages, false), scope(part.destination_stages, true));
            let awaited: [StepNumber; STAGES.len()] = std::array::from_fn(|first| {
                let links = (0..STAGES.len()).filter(|&link| source.intersects(STAGES[link]));
                let chained = links.map(|link| before[first][link]).max().unwrap_or(0);
                if source.intersects(STAGES[first]) { time } else { chained }
            });
            for (row, awaited) in self.finished.iter_mut().zip(awaited) {
                for (mark, _) in row.iter_mut().zip(STAGES).filter(|m| destination.intersects(m.1))
                {
                    *mark = awaited.max(*mark);
                }
            }
            self.add_memory_dependency(time, part, &awaited, history);
        }
        self.last = time;
    }

    fn add_memory_dependency(
        &mut self,
        time: StepNumber,
        part: &Dependency,
        awaited: &[StepNumber],
        history: &mut AccessHistory<RangeStatus>,
    ) {
        let (source, destination) = (named(part.source_stages), named(part.destination_stages));
        let flushed = WRITES.map(|write| covers(source, part.source_access, write));
        let exposed: Pairs = WRITES.map(|(stage, _)| {
            let reaches = |read| covers(destination, part.destination_access, read);
            READS.map(|read| if reaches(read) { awaited[stage_position(stage)] } else { 0 })
        });
        let globally = self.global.available;
        let apply = |status: &mut WriteStatus| {
            for write in 0..WRITES.len() {
                if flushed[write] {
                    status.available[write] = time;
                }
                let available = status.available[write].max(globally[write]);
                for (visible, &exposed) in status.visible[write].iter_mut().zip(&exposed[write]) {
                    *visible = exposed.min(available).max(*visible);
                }
            }
        };
        let pairs = || (0..WRITES.len()).flat_map(|w| (0..READS.len()).map(move |r| (w, r)));
        let Some(range) = &part.range else {
            apply(&mut self.global);
            for (w, r) in pairs().filter(|&(w, r)| exposed[w][r] > 0) {
                self.exposed[w][r] = self.exposed[w][r].max(exposed[w][r]);
                self.exposed_at[w][r] = time;
            }
            return;
        };
        if let Some(record) = history.get_mut(range.allocation.id()).filter(|_| range.len > 0) {
            record.extra.update(range.offset..range.offset + range.len, |status| {
                pairs().for_each(|(w, r)| status.visible[w][r] = self.visible(status, w, r));
                apply(status);
            });
        }
    }

    fn visible(&self, status: &WriteStatus, write: usize, read: usize) -> StepNumber {
        let available = status.available[write];
        let since = self.exposed_at[write][read] > available;
        let joined = if since { available.min(self.exposed[write][read]) } else { 0 };
        status.visible[write][read].max(joined)
    }

    /// What is missing between two accesses to these bytes, of which at least one writes.
    pub fn gap(
        &self,
        earlier: &PastAccess,
        later: &AccessInfo,
        ranged: &RangeStatus,
        bytes: Range<u32>,
    ) -> Option<BarrierGap> {
        let stages = [&earlier.info, later].map(|info| stage_position(info.usage.stage()));
        if self.finished[stages[0]][stages[1]] <= earlier.time {
            return Some(BarrierGap::Execution);
        }
        if !earlier.info.wrote {
            return None;
        }
        let write = position(&WRITES, &earlier.info);
        let passed = |before: &dyn Fn(&WriteStatus) -> StepNumber| {
            let holds = |status: &WriteStatus| before(status) > earlier.time;
            holds(&self.global) || ranged.all(bytes.clone(), holds)
        };
        if !passed(&|status| status.available[write]) {
            return Some(BarrierGap::Availability);
        }
        // By the memory model's location order, a later write needs no visibility.
        let read = (!later.wrote).then(|| position(&READS, later))?;
        (!passed(&|status| self.visible(status, write, read))).then_some(BarrierGap::Visibility)
    }
}

/// A small number for each way of using memory that barriers tell apart.
pub fn usage_number(info: &AccessInfo) -> usize {
    if info.wrote {
        READS.len() + stage_position(info.usage.stage())
    } else {
        position(&READS, info)
    }
}
