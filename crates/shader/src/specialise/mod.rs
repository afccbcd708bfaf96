//! Choosing an entry point, and turning specialisation constants into plain ones.

mod constants;
mod operations;

use ::spirv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, Op};

use self::constants::{EvaluatedConstant, ModuleWriter};
use crate::error::{Error, Result};
use crate::options::tie_to_size;
use crate::spirv::{ConstantKind, EntryPoint, HEADER_WORDS, Id, Instruction, Module};
use crate::{Constant, Options};

pub(crate) struct Specialised {
    pub words: Vec<u32>,
    pub entry: String,
    pub constants: Vec<Constant>,
    pub workgroup_size: [u32; 3],
    pub size_constants: [Option<String>; 3],
}

pub(crate) fn specialise(words: &[u32], options: &Options) -> Result<Specialised> {
    let module = Module::parse(words)?;
    let entry = choose_entry(&module, options)?;
    let size = DeclaredSize::find(&module, entry.function)?;
    let (constants, mut given) = assign(&module, &size, options)?;
    let unset = [0, 1, 2].map(|axis| {
        let id = module.decoration(*size.axes.get(axis)?, Decoration::SpecId)?;
        let constant = constants.iter().find(|constant| constant.id == Some(id))?;
        given.iter().all(|(known, _)| *known != id).then_some((id, constant))
    });
    let size_constants = unset.map(|unset| match unset? {
        (id, constant) if constant.name.is_empty() => Some(id.to_string()),
        (_, constant) => Some(constant.name.clone()),
    });
    let meant = unset.into_iter().flatten().filter(|(_, it)| options.defaults_size && it.bits > 0);
    given.extend(meant.map(|(id, constant)| (id, constant.bits)));
    let mut writer = ModuleWriter::new(&module, &words[..HEADER_WORDS]);
    let mut size_mode = None;
    for instruction in &module.instructions {
        match (instruction.op, instruction.operands) {
            (Op::Decorate, &[_, decoration, ..]) if decoration == Decoration::SpecId as u32 => {}
            (Op::ExecutionMode | Op::ExecutionModeId, &[function, mode, _, _, _])
                if function == entry.function && is_size(mode) =>
            {
                writer
                    .emit(Op::ExecutionMode, &[function, ExecutionMode::LocalSize as u32, 1, 1, 1]);
                size_mode = Some(writer.words.len() - 3);
            }
            (op, &[ty, id, ..]) if op.is_constant() || op == Op::Undef => {
                let number = module.decoration(id, Decoration::SpecId);
                let given = given.iter().find(|(known, _)| Some(*known) == number);
                match (given, options.workgroup_size) {
                    (Some(&(_, bits)), _) => {
                        writer.define(ty, id, EvaluatedConstant::Scalar(bits))?
                    }
                    (_, Some(wanted)) if size.vector == Some(id) => {
                        writer.define_vector(ty, id, &wanted.map(u64::from))?;
                    }
                    _ => writer.constant(instruction)?,
                }
            }
            _ => writer.copy(instruction),
        }
    }
    let workgroup_size = options.workgroup_size.map_or_else(|| size.evaluate(&writer), Ok)?;
    if workgroup_size.contains(&0) {
        return Err(Error::bad(format!("the workgroup size {workgroup_size:?} has an axis of 0")));
    }
    if let Some(at) = size_mode {
        writer.words[at..at + 3].copy_from_slice(&workgroup_size);
    }
    let (words, entry) = (writer.words, entry.name.clone());
    Ok(Specialised { words, entry, constants, workgroup_size, size_constants })
}

fn is_size(mode: u32) -> bool {
    mode == ExecutionMode::LocalSize as u32 || mode == ExecutionMode::LocalSizeId as u32
}

fn choose_entry<'a>(module: &'a Module, options: &Options) -> Result<&'a EntryPoint<'a>> {
    let computes = |entry: &&EntryPoint| entry.model == Some(ExecutionModel::GLCompute);
    let entries: Vec<_> = module.entry_points.iter().filter(computes).collect();
    if entries.is_empty() {
        return Err(match module.entry_points.first().and_then(|entry| entry.model) {
            Some(ExecutionModel::Kernel) => Error::unsupported("OpenCL kernels are not supported"),
            Some(model) => {
                let stage = format!("{model:?}").to_lowercase();
                Error::bad(format!("warpscope runs compute shaders, and this is a {stage} shader"))
            }
            None => Error::bad("the module has no entry point"),
        });
    }
    let names: Vec<&str> = entries.iter().map(|entry| entry.name.as_str()).collect();
    Ok(entries[options.choose_entry(&names)?])
}

/// How a module gives its workgroup size. The built-in vector wins over the execution mode.
struct DeclaredSize<'a> {
    vector: Option<Id>,
    /// The constant of each axis, unless the size is in literals.
    axes: &'a [Id],
    literals: &'a [u32],
}

impl<'a> DeclaredSize<'a> {
    fn find(module: &Module<'a>, function: Id) -> Result<Self> {
        let mode = |wanted| module.modes(function).find(|mode| mode.0 == wanted).map(|mode| mode.1);
        let is_vector = |&id: &Id| {
            module.decoration(id, Decoration::BuiltIn) == Some(BuiltIn::WorkgroupSize as u32)
        };
        let vector = constant_ids(module).find(is_vector);
        let axes = match vector.and_then(|id| module.constant(id)).map(|constant| constant.value) {
            Some(ConstantKind::Composite(parts)) => parts,
            _ => mode(ExecutionMode::LocalSizeId).unwrap_or_default(),
        };
        let literals = mode(ExecutionMode::LocalSize).unwrap_or_default();
        if vector.is_none() && axes.len() != 3 && literals.len() != 3 {
            return Err(Error::bad("the entry point has no workgroup size"));
        }
        Ok(Self { vector, axes, literals })
    }

    fn evaluate(&self, writer: &ModuleWriter) -> Result<[u32; 3]> {
        let size: Vec<u64> = match self.vector {
            Some(vector) => writer.components(vector)?,
            None if self.axes.is_empty() => self.literals.iter().map(|&n| n.into()).collect(),
            None => self.axes.iter().map(|&id| writer.bits(id)).collect::<Result<_>>()?,
        };
        match size[..] {
            [x, y, z] => Ok([x, y, z].map(|axis| axis as u32)),
            _ => Err(Error::bad("the workgroup size does not have three axes")),
        }
    }
}

fn constant_ids(module: &Module) -> impl Iterator<Item = Id> {
    let is_constant = |instruction: &&Instruction| instruction.op.is_constant();
    module.instructions.iter().filter(is_constant).filter_map(|i| i.operands.get(1).copied())
}

/// The module's constants, and the bits that the caller gave some of them, by number.
///
/// glslang declares a second, nameless constant for `local_size_x_id`, so several may share one.
#[expect(clippy::type_complexity)]
fn assign(
    module: &Module,
    size: &DeclaredSize,
    options: &Options,
) -> Result<(Vec<Constant>, Vec<(u32, u64)>)> {
    const MOST: usize = 4096;
    let number = |id: Id| module.decoration(id, Decoration::SpecId);
    let mut constants: Vec<Constant> = Vec::new();
    for (id, number) in constant_ids(module).filter_map(|id| Some((id, number(id)?))) {
        let Some(declared) = module.constant(id) else { continue };
        let name = module.name(id).unwrap_or_default().to_owned();
        let scalar = constants::scalar_of(module, declared.ty)?;
        let constant = Constant { name, id: Some(number), scalar, bits: module.bits(id)? };
        match constants.iter().position(|known| known.id == constant.id) {
            Some(at) if constants[at].name.is_empty() => constants[at] = constant,
            Some(_) if constant.name.is_empty() => {}
            _ if constants.len() == MOST => {
                return Err(Error::bad(format!("there are over {MOST} specialisation constants")));
            }
            _ => constants.push(constant),
        }
    }
    options.check_constants_exist(&constants)?;
    let mut tied = Vec::new();
    for (&axis, wanted) in size.axes.iter().zip(options.workgroup_size.into_iter().flatten()) {
        number(axis).map_or(Ok(()), |number| tie_to_size(&mut tied, number, wanted))?;
    }
    let mut given: Vec<(u32, u64)> = tied.into_iter().map(|(id, size)| (id, size.into())).collect();
    for constant in &constants {
        given.extend(constant.id.zip(options.value_of(constant)?));
    }
    for constant in &mut constants {
        let value = given.iter().find(|(number, _)| constant.id == Some(*number));
        constant.bits = value.map_or(constant.bits, |&(_, bits)| bits);
    }
    Ok((constants, given))
}
