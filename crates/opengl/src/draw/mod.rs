//! What draws and framebuffer operations do to the memory that dispatches use.

mod framebuffer;
mod shaders;
mod vertices;

use rustc_hash::FxHashMap;
pub use vertices::Draw;
use warpscope_commands::{Command, DrawUse, GlBarrierBits, Origin, Step};

use crate::group::Group;
use crate::region::{Object, Region};

type Uses = Vec<(DrawUse, Region)>;

#[derive(Default)]
pub struct Draws {
    /// For objects with no mirror yet: the last read since a barrier or a wait, and its call.
    /// The first dispatch to write one must still be ordered after that read.
    early_reads: FxHashMap<Object, (DrawUse, Region, &'static str)>,
}

impl Draws {
    pub fn forget_reads(&mut self) {
        self.early_reads.clear();
    }

    /// Forgets those that a barrier orders before the usual kind of write.
    pub fn order_reads(&mut self, bits: GlBarrierBits) {
        self.early_reads.retain(|object, _| match object {
            Object::Buffer(_) => !bits.contains(GlBarrierBits::SHADER_STORAGE),
            Object::Texture(_) => !bits.contains(GlBarrierBits::SHADER_IMAGE_ACCESS),
        });
    }

    pub fn forget_read_of(&mut self, object: Object) {
        self.early_reads.remove(&object);
    }
}

impl Group {
    pub fn draw(&mut self, draws: impl IntoIterator<Item = Draw>) {
        let mut uses = Uses::new();
        if !self.add_vertex_uses(draws, &mut uses) {
            return;
        }
        self.add_shader_uses(&mut uses);
        uses.extend(self.drawn_attachments().into_iter().map(|it| (DrawUse::Framebuffer, it)));
        for (how, region) in uses.iter().filter(|(how, _)| !how.writes()) {
            if !self.mirrors.has(region.object()) {
                self.draws.early_reads.insert(region.object(), (*how, region.clone(), self.call));
            }
        }
        self.mappings.tick();
        self.monitor.annotate(self.call, || {
            "a draw's shaders are not run, so it counts as using all that they can reach".into()
        });
        self.note_uses(uses);
    }

    /// As one command of the current call.
    pub fn note_uses(&mut self, uses: impl IntoIterator<Item = (DrawUse, Region)>) {
        let command = self.command(uses);
        self.note(command);
    }

    /// `None` if none of the objects has a mirror.
    fn command(&self, uses: impl IntoIterator<Item = (DrawUse, Region)>) -> Option<Command> {
        let resolve =
            |(how, region)| self.mirrors.ranges(&region).into_iter().map(move |it| (how, it));
        let ranges: Vec<_> = uses.into_iter().flat_map(resolve).collect();
        (!ranges.is_empty()).then_some(Command::Draw(ranges))
    }

    /// Those of the objects that have a mirror by now.
    pub fn note_early_reads(&mut self) {
        let due = self.draws.early_reads.extract_if(|&object, _| self.mirrors.has(object));
        for (_, (how, region, call)) in due.collect::<Vec<_>>() {
            if let Some(command) = self.command([(how, region)]) {
                self.monitor
                    .note(&Step { command, origin: Origin { label: call.into(), place: None } });
            }
        }
    }
}
