//! Runs and checks steps, together with what the host does to memory between them.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use warpscope_check::Checker;
use warpscope_commands::{Command, Step};
use warpscope_exec::{Mapping, Monitor, Options, report_gap};
use warpscope_memory::{Allocation, AllocationId, BufferRange, OutOfMemory};
use warpscope_shader::Api;

use crate::host::pattern::{PATTERN, written_by_host};
use crate::host::{Watch, check_free, note_caller, ranges_in};

/// A large range that stays unwritten is searched at each submission that binds it. After this
/// much searching in an allocation, which takes seconds, the search is given up.
const MOST_SEARCHED: u64 = 64 << 30;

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
            check_free(checker, allocation);
        });
    }

    pub fn run(&mut self, steps: &[Step]) {
        let is_wait = |step: &Step| matches!(step.command, Command::Finish | Command::WaitFence(_));
        let (used, has_wait) =
            (ranges_in(steps, |id| self.mappings.contains_key(&id)), steps.iter().any(is_wait));
        // What the host did must be judged before these steps change the verdict.
        self.monitor.with_checker(|checker| {
            if has_wait {
                self.watches.values_mut().for_each(|watch| watch.check_all(checker));
            }
            for (id, ranges) in &used {
                self.watches.get_mut(id).into_iter().for_each(|watch| watch.check(checker, ranges));
                let searched = self.searched.entry(*id).or_default();
                ranges.iter().for_each(|range| {
                    define_host_writes(checker, &self.mappings[id], range, searched)
                });
            }
        });
        steps.iter().for_each(|step| note_caller(&mut self.monitor, step));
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
            let changed = self.watches.iter().filter(|(id, _)| has_wait || used.contains_key(id));
            changed.for_each(|(_, watch)| watch.guard());
        });
    }

    /// Checks what the host has done since its last call, and records the totals.
    pub fn close(&mut self) {
        let watches = std::mem::take(&mut self.watches).into_values();
        self.monitor.with_checker(|checker| watches.for_each(|mut watch| watch.check_all(checker)));
        self.monitor.record();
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

fn define_host_writes(
    checker: &mut Checker,
    mapping: &Mapping,
    range: &BufferRange,
    searched: &mut u64,
) {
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
        false => parts.iter().flat_map(|part| written_by_host(mapping, part, range)).collect(),
    };
    // The record exists, so this needs no memory.
    written.iter().for_each(|written| _ = record.define(written));
}
