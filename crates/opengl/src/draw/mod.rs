//! What draws and framebuffer operations do to the memory that dispatches use.

mod framebuffer;
mod indices;
mod shaders;
mod vertices;

use rustc_hash::{FxHashMap, FxHashSet};
pub use vertices::Draw;
use warpscope_commands::{Command, DrawAccess, DrawUse, GlBarrierBits, Origin, Step};
use warpscope_memory::{AllocationId, BufferRange};

use crate::group::Group;
use crate::region::{Object, Region, TO_END};
use crate::transfer::Reach;

type Uses = Vec<(DrawUse, Region)>;

#[derive(Default)]
pub struct Draws {
    /// For objects with no mirror yet: the last read since a barrier or a wait, and its call.
    /// The first dispatch to write one must still be ordered after that read.
    early_reads: FxHashMap<Object, (DrawUse, Region, &'static str)>,
    /// What the draws since any other command have used: by mirror, each use, offset and length.
    noted: FxHashMap<AllocationId, FxHashSet<(DrawUse, u32, u32)>>,
}

impl Draws {
    /// Call it for each command other than a draw.
    pub fn forget_noted(&mut self) {
        self.noted.clear();
    }

    /// The draws of a frame mostly use the same ranges, and a repeat tells the checker nothing.
    fn is_new(&mut self, how: DrawUse, range: &BufferRange) -> bool {
        let noted = self.noted.entry(range.allocation.id()).or_default();
        let key = (how, range.offset, range.len);
        if noted.contains(&key) {
            return false;
        }
        // A write changes what a use that comes again has to be checked against, so it is kept alone.
        if how.writes() || noted.iter().next().is_some_and(|(how, ..)| how.writes()) {
            noted.clear();
        }
        noted.insert(key)
    }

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

fn command(ranges: Vec<DrawAccess>) -> Option<Command> {
    (!ranges.is_empty()).then_some(Command::Draw(ranges))
}

fn reach(how: DrawUse, region: &Region) -> Reach {
    use DrawUse::{Indices, Indirect, Uniforms, Vertices};
    match (how, region) {
        (_, Region::Bytes { size: TO_END, .. }) => Reach::Possible,
        (Vertices | Indices | Indirect | Uniforms, _) => Reach::Exact,
        _ => Reach::Possible,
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
        if self.mappings.is_watching() {
            let buffers = uses.iter().filter(|(_, region)| matches!(region, Region::Bytes { .. }));
            let mapped = buffers.filter_map(|(how, region)| {
                Some((self.mirrors.ranges(region).pop()?, how.writes(), reach(*how, region)))
            });
            self.used_mapped(&mapped.collect::<Vec<_>>());
        }
        let mut ranges = self.resolve(uses);
        ranges.retain(|one| self.draws.is_new(one.how, &one.range));
        let noted = std::mem::take(&mut self.draws.noted);
        self.note(command(ranges));
        self.draws.noted = noted;
    }

    /// As one command of the current call.
    pub fn note_uses(&mut self, uses: impl IntoIterator<Item = (DrawUse, Region)>) {
        self.note(command(self.resolve(uses)));
    }

    /// Without the objects that have no mirror.
    fn resolve(&self, uses: impl IntoIterator<Item = (DrawUse, Region)>) -> Vec<DrawAccess> {
        let resolve = |(how, region)| {
            self.mirrors.ranges(&region).into_iter().map(move |it| DrawAccess::new(how, it))
        };
        uses.into_iter().flat_map(resolve).collect()
    }

    /// Those of the objects that have a mirror by now.
    pub fn note_early_reads(&mut self) {
        let due = self.draws.early_reads.extract_if(|&object, _| self.mirrors.has(object));
        for (_, (how, region, call)) in due.collect::<Vec<_>>() {
            if let Some(command) = command(self.resolve([(how, region)])) {
                self.monitor
                    .note(&Step { command, origin: Origin { label: call.into(), place: None } });
            }
        }
    }
}
