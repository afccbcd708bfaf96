//! SPIR-V to a [`Function`]: calls are inlined, composites become lists of scalars, and pointers
//! are followed while lowering wherever their variable is known.
//!
//! Nothing here trusts the module. Counts are checked before they index anything, and the types
//! of what is emitted are checked afterwards by `passes::verify`.

mod access;
mod arithmetic;
mod as_written;
mod atomic;
mod bits;
mod builtin;
mod clock;
mod composite;
mod control;
mod convert;
mod cooperative;
mod domain;
mod emit;
mod glsl;
mod image;
mod instruction;
mod linear;
mod marks;
mod number;
mod object;
mod order;
mod packing;
mod padding;
mod pointer;
mod subgroup;
mod types;
mod variable;

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use warpscope_shader::spirv::{Id, Instruction as Spirv, Malformed, Module};
use warpscope_shader::{DebugInfo, Shader};

pub(crate) use self::marks::select as select_marks;
use crate::{Batching, Block, Error, Function, Mark, Options};

/// How deep calls may nest.
const MAX_CALL_DEPTH: usize = 128;
/// The instructions and scalar operands of the entry point once every call is inlined.
const MAX_SIZE: usize = 1 << 22;
/// The conditional branches among them.
const MAX_BRANCHES: usize = 1 << 15;
/// The scalars in one value, such as an array that is copied whole.
const MAX_SCALARS: u64 = 1 << 16;
/// The bytes of one private variable, and of all shared variables together.
const MAX_VARIABLE_BYTES: u64 = 1 << 26;

type Result<T> = std::result::Result<T, Error>;

struct Lowering<'m> {
    shader: &'m Shader,
    module: &'m Module<'m>,
    subgroup_size: u32,
    float_controls: number::FloatControls,
    /// How the instruction being lowered rounds.
    rounding: spirv::FPRoundingMode,
    function: Function,
    /// The block that instructions are added to.
    block: usize,
    /// The offset of the SPIR-V instruction being lowered.
    word: u32,
    /// The call that stands for all instructions of a function that has no source.
    library_call: Option<u32>,
    /// The variable behind the shader clock, once it has been read.
    clock: Option<crate::VariableId>,
    /// What counts against `MAX_SIZE` so far.
    size: usize,
    branches: usize,
    /// The results in the innermost call.
    locals: FxHashMap<Id, object::Typed>,
    /// The constants and global variables that have been used.
    globals: FxHashMap<Id, object::Typed>,
    /// The functions being inlined, outermost first.
    calls: Vec<Id>,
    bodies: FxHashMap<Id, Rc<order::Body<'m>>>,
    leaves: FxHashMap<(Id, types::Placement), Rc<[types::Leaf]>>,
    /// A pointer to coherent memory has become a value, so any variable pointer may be that one.
    coherent_pointer_escaped: bool,
    as_written: as_written::AsWritten,
    /// The pointers and images that are marked as differing between invocations, once it matters.
    non_uniform: Option<FxHashSet<Id>>,
    /// Present if the kernel is for a debugger.
    marking: Option<marks::Marking<'m>>,
}

pub(crate) fn lower(
    shader: &Shader,
    options: Options,
    info: Option<&DebugInfo>,
) -> Result<Function> {
    let (subgroup_size, is_checked) =
        (options.subgroup_size, options.batching == Batching::Checked);
    let module = Module::parse_for_subgroups_of(&shader.words, subgroup_size)?;
    let Some(entry) = module.entry_point(&shader.entry) else {
        return Err(invalid(format!("there is no compute entry point `{}`", shader.entry)));
    };
    let mut lowering = Lowering {
        shader,
        module: &module,
        subgroup_size,
        float_controls: number::FloatControls::of(&module, entry.function),
        rounding: spirv::FPRoundingMode::RTE,
        function: Function { blocks: vec![Block::default()], is_checked, ..Function::default() },
        block: 0,
        word: 0,
        library_call: None,
        clock: None,
        size: 0,
        branches: 0,
        locals: FxHashMap::default(),
        globals: FxHashMap::default(),
        calls: Vec::new(),
        bodies: FxHashMap::default(),
        leaves: FxHashMap::default(),
        coherent_pointer_escaped: false,
        as_written: as_written::AsWritten::of(&module, shader.dialect),
        non_uniform: None,
        marking: info.map(marks::Marking::new),
    };
    lowering.mark_call(entry.function);
    for (block, _) in lowering.inline(entry.function, Vec::new())? {
        lowering.block = block;
        lowering.mark(Mark::End, &[]);
    }
    Ok(lowering.function)
}

impl Lowering<'_> {
    fn grow(&mut self, size: usize) -> Result<()> {
        self.size += size;
        if self.size > MAX_SIZE {
            return Err(invalid(format!(
                "with its calls inlined, the shader has over {MAX_SIZE} instructions and operands"
            )));
        }
        Ok(())
    }
}

fn invalid(cause: impl Into<String>) -> Error {
    Error::Invalid { cause: cause.into(), word: None }
}

fn unsupported(feature: impl Into<String>) -> Error {
    Error::Unsupported { feature: feature.into(), word: None }
}

fn mismatch() -> Error {
    invalid("an instruction's operands or result have the wrong type")
}

impl Error {
    /// Names the instruction at fault, unless one inside a call already is.
    fn at(mut self, offset: u32) -> Self {
        let (Self::Invalid { word, .. } | Self::Unsupported { word, .. }) = &mut self;
        word.get_or_insert(offset);
        self
    }
}

impl From<Malformed> for Error {
    fn from(Malformed { cause, word }: Malformed) -> Self {
        Self::Invalid { cause, word }
    }
}
