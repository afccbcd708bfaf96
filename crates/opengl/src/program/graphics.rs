//! What the shaders of a draw may read and write. They are not run, so their text decides.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Op, StorageClass};
use warpscope_shader::{Options, StaticUses};

use super::{Code, DescriptorSource, Unit};
use crate::driver::{self, Capabilities, Program, Target};
use crate::region::TO_END;

pub struct Graphics {
    pub resources: Vec<GraphicsResource>,
    /// It is not known which of its storage blocks, images and counters it writes.
    pub is_opaque: bool,
    /// The binding points of transform feedback.
    pub feedback: Vec<u32>,
}

pub struct GraphicsResource {
    pub source: DescriptorSource,
    /// Of a buffer, within the bound range.
    pub bytes: Range<usize>,
    pub is_written: bool,
}

/// A variable of a storage block.
struct Variable {
    /// The outermost member that holds it, spelt as in [`StaticUses`].
    member: String,
    offset: usize,
    is_unsized: bool,
}

struct Survey {
    program: Program,
    /// `None` if the names are unknown, so that all is taken to be read.
    uses: Option<StaticUses>,
    resources: Vec<GraphicsResource>,
}

impl Graphics {
    pub(super) fn of(program: Program, code: &[Code], context: &Capabilities) -> Self {
        let sources = code.iter().map(|code| match code {
            Code::Source(text) => Some(text.as_str()),
            _ => None,
        });
        let uses = sources.collect::<Option<Vec<_>>>().and_then(|sources| {
            let extensions = Some(context.extension_macros());
            let options = Options { extensions, ..Options::default() };
            has_storage(program).then(|| StaticUses::of_glsl(&sources, &options).ok())?
        });
        let only_reads = |code: &Code| matches!(code, Code::Spirv(bytes, _) if !may_store(bytes));
        let is_opaque = uses.is_none() && !code.iter().all(only_reads);
        let mut survey = Survey { program, uses, resources: Vec::new() };
        survey.add_uniform_blocks();
        survey.add_storage_blocks();
        (0..program.count(gl::UNIFORM)).for_each(|index| survey.add_uniform(index));
        Self { resources: survey.resources, is_opaque, feedback: program.feedback_bindings() }
    }
}

/// Whether it has anything that a shader can write.
fn has_storage(program: Program) -> bool {
    let is_image = |index| driver::image_target(program.property(gl::UNIFORM, index, gl::TYPE));
    program.count(gl::SHADER_STORAGE_BLOCK) + program.count(gl::ATOMIC_COUNTER_BUFFER) > 0
        || (0..program.count(gl::UNIFORM)).find_map(is_image).is_some()
}

/// The identifier with which a name such as `lights[0].colour` starts.
fn root(name: &str) -> &str {
    name.split(['.', '[']).next().unwrap_or(name)
}

impl Survey {
    fn is_written(&self, name: &str) -> bool {
        self.uses.as_ref().is_some_and(|uses| uses.written.contains(name))
    }

    fn add(&mut self, source: DescriptorSource, bytes: Range<usize>, is_written: bool) {
        self.resources.push(GraphicsResource { source, bytes, is_written });
    }

    fn add_uniform_blocks(&mut self) {
        let (program, interface) = (self.program, gl::UNIFORM_BLOCK);
        for index in 0..program.count(interface) {
            let bytes = program.property(interface, index, gl::BUFFER_DATA_SIZE) as usize;
            self.add(DescriptorSource::Block { program, interface, index }, 0..bytes, false);
        }
    }

    /// Each member that the text names is a resource of its own.
    fn add_storage_blocks(&mut self) {
        let (program, interface) = (self.program, gl::SHADER_STORAGE_BLOCK);
        let blocks = self.uses.as_ref().map(|_| self.variables_by_block()).unwrap_or_default();
        for index in 0..program.count(interface) {
            let source = || DescriptorSource::Block { program, interface, index };
            let Some(variables) = blocks.get(root(&program.name(interface, index))) else {
                self.add(source(), 0..TO_END, false);
                continue;
            };
            let end = match variables.iter().any(|variable| variable.is_unsized) {
                true => TO_END,
                false => program.property(interface, index, gl::BUFFER_DATA_SIZE) as usize,
            };
            let members: Vec<_> = variables.chunk_by(|a, b| a.member == b.member).collect();
            for (position, member) in members.iter().enumerate() {
                let Variable { member: name, offset, .. } = &member[0];
                let end = members.get(position + 1).map_or(end, |next| next[0].offset);
                if self.uses.as_ref().is_some_and(|uses| uses.used.contains(name)) {
                    self.add(source(), *offset..end, self.is_written(name));
                }
            }
        }
    }

    /// By the block's name, without subscripts, in the order of their offsets.
    fn variables_by_block(&self) -> FxHashMap<String, Vec<Variable>> {
        let (program, mut blocks) = (self.program, FxHashMap::<_, Vec<_>>::default());
        for index in 0..program.count(gl::BUFFER_VARIABLE) {
            let [block, offset, count, outer_count] =
                [gl::BLOCK_INDEX, gl::OFFSET, gl::ARRAY_SIZE, gl::TOP_LEVEL_ARRAY_SIZE]
                    .map(|what| program.property(gl::BUFFER_VARIABLE, index, what));
            let block = root(&program.name(gl::SHADER_STORAGE_BLOCK, block)).to_owned();
            let name = program.name(gl::BUFFER_VARIABLE, index);
            let member = match name.split_once('.').filter(|(first, _)| root(first) == block) {
                Some((_, rest)) => format!("{block}.{}", root(rest)),
                None => root(&name).to_owned(),
            };
            let (offset, is_unsized) = (offset as usize, count == 0 || outer_count == 0);
            blocks.entry(block).or_default().push(Variable { member, offset, is_unsized });
        }
        blocks.values_mut().for_each(|variables| variables.sort_by_key(|variable| variable.offset));
        blocks
    }

    /// If it is a sampler, an image or an atomic counter.
    fn add_uniform(&mut self, index: u32) {
        let program = self.program;
        let ask = |what| program.property(gl::UNIFORM, index, what);
        let [kind, location, count] = [gl::TYPE, gl::LOCATION, gl::ARRAY_SIZE].map(ask);
        let is_written = self.is_written(root(&program.name(gl::UNIFORM, index)));
        // A member of a block has no location.
        let locations = location..location.saturating_add(count);
        let units = locations.map(|location| Unit::Location(program, location));
        if let Some(target) = Target::sampled_by(kind) {
            units.for_each(|unit| {
                self.add(DescriptorSource::Sampler(unit, target), 0..TO_END, false)
            });
        } else if let Some(target) = driver::image_target(kind) {
            units.for_each(|unit| {
                self.add(DescriptorSource::Image(unit, target), 0..TO_END, is_written)
            });
        } else if kind == gl::UNSIGNED_INT_ATOMIC_COUNTER {
            let (interface, start) = (gl::ATOMIC_COUNTER_BUFFER, ask(gl::OFFSET) as usize);
            let binding = program.property(
                interface,
                ask(gl::ATOMIC_COUNTER_BUFFER_INDEX),
                gl::BUFFER_BINDING,
            );
            let bytes = start..start + 4 * count as usize;
            self.add(DescriptorSource::Fixed { interface, binding }, bytes, is_written);
        }
    }
}

/// Whether a SPIR-V module has an instruction that writes a buffer, an image or a counter.
fn may_store(bytes: &[u8]) -> bool {
    const SHARED: [u32; 2] = [StorageClass::Uniform as u32, StorageClass::StorageBuffer as u32];
    let words: Vec<_> = bytes.as_chunks().0.iter().map(|word| u32::from_ne_bytes(*word)).collect();
    let Ok(instructions) = warpscope_shader::spirv::decode(&words) else { return true };
    // Pointer types into buffers, and the values of those types.
    let mut pointers = FxHashSet::default();
    instructions.iter().any(|instruction| {
        match (instruction.op, instruction.operands) {
            (Op::TypePointer, &[id, class, _]) if SHARED.contains(&class) => pointers.extend([id]),
            (Op::Store | Op::CopyMemory, [to, ..]) => return pointers.contains(to),
            (Op::ImageWrite, _) => return true,
            (Op::AtomicLoad, _) => {}
            _ if instruction.name().starts_with("OpAtomic") => return true,
            (_, &[ty, id, ..]) if pointers.contains(&ty) => pointers.extend([id]),
            _ => {}
        }
        false
    })
}
