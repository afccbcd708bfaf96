//! Collects the lines that shaders print.

use std::collections::BTreeMap;

use warpscope_engine::{Batch, Observer, Place};
use warpscope_findings::Printed;
use warpscope_kernel::{Action, Kernel, SiteId};

use crate::{DispatchRun, printf};

/// The most lines that a queue keeps.
pub const MAX_LINES: usize = 10_000;

/// Whose `debugPrintfEXT` lines to keep.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum PrintFilter {
    #[default]
    All,
    None,
    Workgroup([u32; 3]),
    /// By `gl_GlobalInvocationID`.
    Invocation([u32; 3]),
}

/// In order of workgroup, invocation and time, so that threads do not change the output.
#[derive(Default)]
pub struct PrintedLines {
    pub kept: BTreeMap<(u64, u32, u64), Printed>,
    pub count: u64,
}

/// An observer that formats printed lines. Hand it back with [`DispatchRun::keep_lines`].
pub struct Printer<'a> {
    run: &'a DispatchRun<'a>,
    pub(crate) lines: PrintedLines,
}

impl<'a> Printer<'a> {
    pub fn new(run: &'a DispatchRun<'a>) -> Self {
        Self { run, lines: PrintedLines::default() }
    }
}

/// Whether the kernel calls `debugPrintfEXT`.
pub(crate) fn prints(kernel: &Kernel) -> bool {
    kernel.function.sites.iter().any(|site| matches!(site.action, Action::Print { .. }))
}

impl Observer for Printer<'_> {
    fn ignores(&self, _: SiteId, _: Place<'_>) -> bool {
        true
    }

    fn print(&mut self, batch: &Batch, site: SiteId, lane: usize, arguments: &[u64]) {
        let kernel = self.run.kernel();
        let (group, local_index) = batch.invocation(&kernel.geometry, lane);
        let global_id = self.run.invocation(group, local_index).global_id;
        let wanted = match self.run.settings.print {
            PrintFilter::All => true,
            PrintFilter::None => false,
            PrintFilter::Workgroup(id) => id == self.run.group_id(group),
            PrintFilter::Invocation(id) => id == global_id,
        };
        let site = kernel.function.site(site);
        let (true, Action::Print { format, types }) = (wanted, &site.action) else { return };
        let PrintedLines { kept, count } = &mut self.lines;
        *count += 1;
        let key = (group, local_index, *count);
        if kept.len() == MAX_LINES {
            if kept.last_key_value().is_some_and(|(last, _)| *last < key) {
                return;
            }
            kept.pop_last();
        }
        let text = printf::format(format, types, arguments);
        let location = self.run.dispatch.shader.locate(site.word);
        kept.insert(key, Printed { location, global_id, text });
    }
}
