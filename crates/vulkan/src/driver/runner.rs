//! Runs and checks steps, together with what the host does to memory between them.
//!
//! The host writes mapped memory with no call. To learn which bytes it has written, new memory of
//! that kind is filled with a pattern, and a word counts as written once it holds anything else.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use warpscope_check::Checker;
use warpscope_commands::{Command, Step};
use warpscope_exec::{Mapping, Monitor, Options, ranges_used, report_gap};
use warpscope_memory::{Allocation, AllocationId, BufferRange, OutOfMemory};
use warpscope_shader::Api;

use super::watch::Watch;
use crate::tracker::report_misuse;

/// Nearly zero as one `f32` or two 16-bit floats, so that a stray read changes results little.
const PATTERN: [u8; 4] = 0x0093_00c1_u32.to_ne_bytes();

/// A large range that stays unwritten is searched at each submission that binds it. After this
/// much searching in an allocation, which takes seconds, the search is given up.
const MOST_SEARCHED: u64 = 64 << 30;

/// In this many bytes of real data, a word may well equal the pattern by chance.
const CHANCE_BYTES: u32 = 64 << 10;

pub struct Runner {
    monitor: Monitor,
    reports_unwritten: bool,
    mappings: FxHashMap<AllocationId, Arc<Mapping>>,
    /// The mappings that work in flight uses.
    watches: FxHashMap<AllocationId, Watch>,
    /// How many bytes of each have been compared with the pattern.
    searched: FxHashMap<AllocationId, u64>,
}

impl Runner {
    /// wgpu clears whatever memory it hands out, and places all barriers itself.
    pub fn new(options: &Options, is_wgpu: bool) -> Self {
        let mut monitor = Monitor::new(Api::Vulkan, options, None);
        if is_wgpu {
            monitor.with_checker(Checker::excuse_host_barriers);
        }
        let (mappings, watches, searched) = Default::default();
        Self { monitor, reports_unwritten: !is_wgpu, mappings, watches, searched }
    }

    pub fn add_memory(
        &mut self,
        allocation: &Arc<Allocation>,
        mapping: Option<Arc<Mapping>>,
    ) -> Result<(), OutOfMemory> {
        if self.reports_unwritten {
            self.monitor.with_checker(|it| it.definedness().start_undefined(allocation))?;
            let filled = if mapping.is_some() { allocation.len() } else { 0 };
            let piece = PATTERN.repeat(1024);
            for start in (0..filled).step_by(piece.len()) {
                allocation.write(start, &piece[..piece.len().min(filled - start)]);
            }
        }
        self.mappings.extend(mapping.map(|mapping| (allocation.id(), mapping)));
        Ok(())
    }

    pub fn free_memory(&mut self, allocation: AllocationId) {
        self.mappings.remove(&allocation);
        self.searched.remove(&allocation);
        self.monitor.with_checker(|checker| {
            self.watches.remove(&allocation).into_iter().for_each(|mut it| it.check_all(checker));
            if let Some(user) = checker.user_in_flight(allocation) {
                report_misuse(format!(
                    "memory was freed while {} may still be using it",
                    user.label
                ));
            }
        });
    }

    pub fn run(&mut self, steps: &[Step]) {
        let is_wait = |step: &Step| matches!(step.command, Command::Finish | Command::WaitFence(_));
        let (used, has_wait) = (self.mapped_ranges(steps), steps.iter().any(is_wait));
        // What the host did must be judged before these steps change the verdict.
        self.monitor.with_checker(|checker| {
            if has_wait {
                self.watches.values_mut().for_each(|watch| watch.check_all(checker));
            }
            for (id, ranges) in &used {
                self.watches.get_mut(id).into_iter().for_each(|watch| watch.check(checker, ranges));
                let searched = self.searched.entry(*id).or_default();
                ranges.iter().for_each(|range| define_host_writes(checker, range, searched));
            }
        });
        steps.iter().for_each(|step| self.note_caller(step));
        self.monitor.run(steps);
        self.monitor.with_checker(|checker| {
            for to in steps.iter().flat_map(copy_targets) {
                if self.mappings.contains_key(&to.allocation.id()) {
                    restore_pattern(checker, to);
                }
            }
            if has_wait {
                self.watches.retain(|_, watch| watch.release(checker));
            }
            for (id, ranges) in &used {
                let new = || Watch::new(self.mappings[id].clone());
                self.watches.entry(*id).or_insert_with(new).add(checker, ranges);
            }
        });
    }

    /// Checks what the host has done since its last call, and records the totals.
    pub fn close(&mut self) {
        let watches = std::mem::take(&mut self.watches).into_values();
        self.monitor.with_checker(|checker| watches.for_each(|mut watch| watch.check_all(checker)));
        self.monitor.record();
    }

    fn note_caller(&mut self, step: &Step) {
        if let (Command::Dispatch(dispatch), Some((file, line))) =
            (&step.command, &step.origin.place)
        {
            let name = &dispatch.shader.name;
            self.monitor
                .annotate(name, || format!("`{name}` was first dispatched at {file}:{line}"));
        }
    }

    /// The distinct ranges of host-visible memory that the steps may use.
    fn mapped_ranges(&self, steps: &[Step]) -> FxHashMap<AllocationId, Vec<BufferRange>> {
        let mut used = FxHashMap::<_, Vec<_>>::default();
        for (range, _) in steps.iter().flat_map(|step| ranges_used(&step.command)) {
            if self.mappings.contains_key(&range.allocation.id()) {
                used.entry(range.allocation.id()).or_default().push(range);
            }
        }
        for ranges in used.values_mut() {
            ranges.sort_by_key(|range| (range.offset, range.len));
            ranges.dedup_by_key(|range| (range.offset, range.len));
        }
        used
    }
}

fn copy_targets(step: &Step) -> impl Iterator<Item = &BufferRange> {
    let regions = match &step.command {
        Command::Copy { regions, .. } => &regions[..],
        _ => &[],
    };
    regions.iter().map(|(_, to)| to)
}

/// A copy of unwritten device-local memory brings zeros, which would pass for the host's writes.
fn restore_pattern(checker: &mut Checker, range: &BufferRange) {
    for offset in checker.definedness().unwritten_words(range) {
        range.allocation.write(offset as usize, &PATTERN);
    }
}

fn define_host_writes(checker: &mut Checker, range: &BufferRange, searched: &mut u64) {
    let record = checker.definedness();
    let parts: Vec<_> = record.unwritten_parts(range).collect();
    *searched += parts.iter().map(|part| u64::from(part.len)).sum::<u64>();
    let written = match *searched > MOST_SEARCHED {
        true => {
            report_gap(
                format!(
                    "the use of unwritten bytes in `{}` was not checked to the end, since large \
                     parts of it stay unwritten",
                    range.name()
                ),
                Some("clear the memory once, or bind only the part that is used"),
            );
            parts
        }
        false => parts.iter().flat_map(|part| written_by_host(part, range)).collect(),
    };
    // The record exists, so this needs no memory.
    written.iter().for_each(|written| _ = record.define(written));
}

/// The runs in a part of a range that do not hold the pattern.
fn written_by_host(part: &BufferRange, range: &BufferRange) -> Vec<BufferRange> {
    // With a word more on each side.
    let start = (part.offset / 4 * 4).saturating_sub(4);
    let around = BufferRange::whole(part.allocation.clone())
        .within(start..part.bytes().end.saturating_add(7));
    let bytes = around.map(|around| around.to_vec()).unwrap_or_default();
    if bytes.starts_with(&PATTERN) && bytes[4..] == bytes[..bytes.len() - 4] {
        return Vec::new();
    }
    let differs: Vec<_> = bytes.chunks(4).map(|word| *word != PATTERN[..word.len()]).collect();
    let mut runs: Vec<std::ops::Range<u32>> = Vec::new();
    for (at, (offset, &is_written)) in (start..).step_by(4).zip(&differs).enumerate() {
        let follows_data = at > 0 && differs[at - 1] && offset > range.offset;
        let is_chance =
            follows_data && range.len >= CHANCE_BYTES && differs.get(at + 1) == Some(&true);
        // The last byte or two of narrow data may equal the pattern's first. At the start of 16
        // bytes, counting them as written would make the rest pass for padding.
        let may_end_data = follows_data && offset % 16 != 0;
        let end = offset + if is_written || is_chance { 4 } else { 2 * u32::from(may_end_data) };
        match runs.last_mut().filter(|last| last.end == offset) {
            Some(last) => last.end = end,
            None if end > offset => runs.push(offset..end),
            None => {}
        }
    }
    runs.into_iter().filter_map(|run| part.within(run)).collect()
}
