//! Uses of memory that cannot be followed. One that meets a dispatch's leaves the check incomplete.

use std::thread::ThreadId;

use rustc_hash::FxHashMap;
use warpscope_exec::report_gap;
use warpscope_memory::{AllocationId, BufferRange};

use crate::process::Context;
use crate::region::Object;

/// How an object is reached unseen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unseen {
    TextureHandle,
    ImageHandle,
    Address,
    ExternalMemory,
    /// By a graphics shader of which it is not known what it writes.
    OpaqueShader,
}

#[derive(Default)]
struct Exposure {
    unseen: Option<Unseen>,
    /// If a dispatch has bound it: whether any could write it.
    dispatched: Option<bool>,
    is_reported: bool,
}

#[derive(Default)]
pub struct BlindSpots {
    objects: FxHashMap<Object, Exposure>,
    /// The context and thread of the current call, if other contexts share its objects.
    pub sharer: Option<(Context, ThreadId)>,
    /// Who wrote each mirror since the last wait.
    writers: FxHashMap<AllocationId, (Context, ThreadId)>,
}

impl Exposure {
    fn report(&mut self, object: Object) {
        let Some((unseen, is_written)) = self.unseen.zip(self.dispatched) else { return };
        let how = match unseen {
            _ if self.is_reported => return,
            Unseen::TextureHandle if !is_written => return,
            Unseen::TextureHandle | Unseen::ImageHandle => "shaders reach it by a bindless handle",
            Unseen::Address => "shaders reach it by its address",
            Unseen::ExternalMemory => "another API shares its memory",
            Unseen::OpaqueShader => "a graphics shader with no readable source may write it",
        };
        self.is_reported = true;
        let name = object.label();
        report_gap(
            format!("not every use of `{name}` was checked: a dispatch uses it, and {how}"),
            None,
        );
    }
}

impl BlindSpots {
    pub fn expose(&mut self, object: Object, unseen: Unseen) {
        let exposure = self.objects.entry(object).or_default();
        if unseen != Unseen::TextureHandle || exposure.unseen.is_none() {
            exposure.unseen = Some(unseen);
        }
        exposure.report(object);
    }

    pub fn dispatch(&mut self, object: Object, may_write: bool) {
        let exposure = self.objects.entry(object).or_default();
        *exposure.dispatched.get_or_insert(false) |= may_write;
        exposure.report(object);
    }

    pub fn remove(&mut self, object: Object) {
        self.objects.remove(&object);
    }

    /// Contexts are checked as one queue, which they are only while one thread takes turns with
    /// them, or while fences order their work.
    pub fn share(&mut self, call: &str, range: &BufferRange, writes: bool) {
        /// A program that never waits could otherwise fill the table with deleted objects.
        const REMEMBERED: usize = 1 << 12;
        let Some(user) = self.sharer.filter(|_| range.len > 0) else { return };
        let id = range.allocation.id();
        if self.writers.get(&id).is_some_and(|writer| writer.0 != user.0 && writer.1 != user.1) {
            let name = range.allocation.name();
            report_gap(
                format!(
                    "`{call}` uses `{name}` after another thread's context wrote it, with no \
                     fence between them; the order of two contexts was not checked"
                ),
                Some("call `glFenceSync` after the write, and `glWaitSync` in the other context"),
            );
        }
        if self.writers.len() >= REMEMBERED {
            self.writers.clear();
        }
        self.writers.extend(writes.then_some((id, user)));
    }

    /// The host or a context has waited.
    pub fn synchronise(&mut self) {
        self.writers.clear();
    }
}
