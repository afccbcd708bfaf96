//! Shaders' writes to mappings that the host may read at any time.
//!
//! Such a read makes no call, and a program may well leave its last frames unread. So a mapping is
//! reported only if no write to it was ever made safe to read.

use std::collections::BTreeMap;

use warpscope_commands::{GlBarrierBits, Origin};
use warpscope_findings::{Finding, Kind, Severity, StepSite};

use crate::Name;

/// The first write to a mapping, and what has followed it.
struct Written {
    name: String,
    origin: Origin,
    moment: u64,
    /// When a barrier made it visible to the host. In a coherent mapping it is at once.
    published: Option<u64>,
    is_awaited: bool,
    is_readable: bool,
}

#[derive(Default)]
pub struct Mappings {
    clock: u64,
    written: BTreeMap<Name, Written>,
}

impl Mappings {
    pub fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    pub fn write(&mut self, buffer: Name, name: &str, origin: &Origin, is_coherent: bool) {
        let moment = self.tick();
        self.written.entry(buffer).or_insert_with(|| Written {
            name: name.to_owned(),
            origin: origin.clone(),
            moment,
            published: is_coherent.then_some(moment),
            is_awaited: false,
            is_readable: false,
        });
    }

    pub fn barrier(&mut self, bits: GlBarrierBits) {
        if bits.contains(GlBarrierBits::CLIENT_MAPPED_BUFFER) {
            let now = self.tick();
            self.written.values_mut().for_each(|one| one.published = one.published.or(Some(now)));
        }
    }

    pub fn wait_until(&mut self, moment: u64) {
        for one in self.written.values_mut() {
            one.is_awaited |= one.moment < moment;
            one.is_readable |= one.published.is_some_and(|published| published < moment);
        }
    }

    pub fn end(&mut self, buffer: Name) -> Option<Finding> {
        self.written.remove(&buffer)?.finding()
    }

    pub fn end_all(&mut self) -> Vec<Finding> {
        std::mem::take(&mut self.written).into_values().filter_map(Written::finding).collect()
    }
}

impl Written {
    fn finding(self) -> Option<Finding> {
        let (kind, fault) = match (self.is_readable, self.is_awaited) {
            (true, _) => return None,
            (_, true) => (Kind::MissingBarrier, "were never made visible to the host"),
            (_, false) => (Kind::HostRace, "were never waited for"),
        };
        let mut help = "wait with `glFenceSync` and `glClientWaitSync`, or `glFinish`".to_owned();
        if self.published != Some(self.moment) {
            help =
                format!("call `glMemoryBarrier(GL_CLIENT_MAPPED_BUFFER_BARRIER_BIT)`, then {help}");
        }
        let Origin { label: step, place } = self.origin;
        let note = "it is mapped for reading, and a read through it waits for nothing, even after \
                    `glFlush`";
        Some(Finding {
            kind,
            severity: Severity::Warning,
            count: 1,
            message: format!(
                "a shader's writes to the persistent mapping of `{}` {fault}",
                self.name
            ),
            sites: Vec::new(),
            steps: vec![StepSite { step, place, label: "writes it".into() }],
            notes: vec![note.into()],
            help: Some(format!("before reading, {help}")),
            chosen: None,
        })
    }
}
