//! From a specialised module to what it needs from its caller.

use ::spirv::{Decoration, Op, StorageClass};
use rustc_hash::FxHashSet;
use warpscope_memory::Format;

use crate::error::{Error, Result};
use crate::specialise::Specialised;
use crate::spirv::{ConstantKind, Id, Image, Instruction, Module, Type, Variable};
use crate::{Dialect, ImageType, Layout, Reflection, Resource, ResourceKind, Shader, SourceMap};

/// The largest loose uniform that may have an initialiser.
const INITIAL_BYTES: u64 = 1 << 24;

pub(crate) fn shader(
    name: &str,
    from: Specialised,
    dialect: Dialect,
    sources: SourceMap,
) -> Result<Shader> {
    let Specialised { words, entry, constants, workgroup_size, size_constants } = from;
    let module = Module::parse(&words)?;
    let function = module.entry_point(&entry).map_or(0, |entry| entry.function);
    let used = pointers_used(&module, function)?;
    let mut resources = Vec::new();
    for variable in &module.variables {
        match resource(&module, variable, used.contains(&variable.id)) {
            Err(error) if error.is_unsupported() && !used.contains(&variable.id) => {}
            Err(error) if error.is_unsupported() => {
                return Err(error.at(sources.span(variable.word).cloned()));
            }
            resource => resources.extend(resource?),
        }
    }
    if dialect.wraps_types() {
        resources.iter_mut().for_each(|resource| unwrap_block(&mut resource.kind));
    }
    let shared_bytes = shared_bytes(&module, &used, dialect)?;
    let reflection = Reflection {
        workgroup_size,
        size_constants,
        subgroup_size: None,
        shared_bytes,
        resources,
        constants,
    };
    Ok(Shader {
        name: name.to_owned(),
        words,
        entry,
        dialect,
        sources,
        reflection,
        declarations: Default::default(),
        notes: Vec::new(),
        listing: Default::default(),
    })
}

/// The operands that may name a variable.
fn pointer_operands<'a>(module: &Module, instruction: &Instruction<'a>) -> &'a [Id] {
    let range = match instruction.op {
        Op::Store | Op::CopyMemory => 0..2,
        Op::CooperativeMatrixStoreKHR => 0..1,
        Op::CooperativeMatrixMulAddKHR => 0..0,
        Op::Load | Op::ArrayLength | Op::CooperativeMatrixLoadKHR => 2..3,
        Op::ExtInst => {
            let set = instruction.operands.get(2).and_then(|&set| module.string(set));
            if set == Some("GLSL.std.450") { 4..usize::MAX } else { 0..0 }
        }
        // These hold literals, which could be taken for ids.
        Op::Line | Op::CompositeExtract | Op::CompositeInsert | Op::VectorShuffle | Op::Switch => {
            0..0
        }
        Op::LoopMerge | Op::SelectionMerge | Op::BranchConditional | Op::Variable => 0..0,
        Op::ImageTexelPointer => 2..3,
        op if (Op::SampledImage as u32..=Op::ImageQuerySamples as u32).contains(&(op as u32)) => {
            0..0
        }
        op if (Op::GroupNonUniformElect as u32..=Op::GroupNonUniformQuadSwap as u32)
            .contains(&(op as u32)) =>
        {
            0..0
        }
        _ => 0..usize::MAX,
    };
    let operands = instruction.operands;
    operands.get(range.start..range.end.min(operands.len())).unwrap_or_default()
}

/// Includes every variable that an entry point, or a function that it calls, refers to.
fn pointers_used(module: &Module, entry: Id) -> Result<FxHashSet<Id>> {
    let (mut used, mut called) = (FxHashSet::default(), FxHashSet::from_iter([entry]));
    let mut pending = vec![entry];
    while let Some(function) = pending.pop() {
        for instruction in module.body(module.function(function)?) {
            used.extend(pointer_operands(module, instruction));
            if instruction.op == Op::FunctionCall && called.insert(instruction.operand(2)?) {
                pending.push(instruction.operand(2)?);
            }
        }
    }
    Ok(used)
}

/// Blocks in shared memory alias one another; other variables follow one another. WebGPU
/// counts each variable as a multiple of 16 bytes.
fn shared_bytes(module: &Module, used: &FxHashSet<Id>, dialect: Dialect) -> Result<u64> {
    let (mut blocks, mut end) = (0u64, 0u64);
    let is_shared = |v: &&Variable| v.class == StorageClass::Workgroup && used.contains(&v.id);
    for variable in module.variables.iter().filter(is_shared) {
        let extent = module.extent(variable.pointee)?;
        if dialect == Dialect::Wgsl {
            end = end.saturating_add(extent.bytes.checked_next_multiple_of(16).unwrap_or(u64::MAX));
        } else if module.has(variable.pointee, Decoration::Block) {
            blocks = blocks.max(extent.bytes);
        } else {
            let start = end.checked_next_multiple_of(extent.alignment.max(1)).unwrap_or(u64::MAX);
            end = start.saturating_add(extent.bytes);
        }
    }
    Ok(end.saturating_add(blocks))
}

fn resource(module: &Module, variable: &Variable, used: bool) -> Result<Option<Resource>> {
    use StorageClass::{AtomicCounter, PushConstant, StorageBuffer, Uniform, UniformConstant};
    if !matches!(
        variable.class,
        AtomicCounter | PushConstant | StorageBuffer | Uniform | UniformConstant
    ) {
        return Ok(None);
    }
    if let Some(part) = module.unsupported_part(variable.pointee) {
        return Err(Error::unsupported(format!("{part} is not supported")));
    }
    let decoration = |decoration| module.decoration(variable.id, decoration);
    let (element, mut count) = without_arrays(module, variable.pointee)?;
    let layout = |ty: Id| module.layout(ty);
    let kind = match (variable.class, module.ty(element)?) {
        (_, Type::Image(image)) if image.storage => ResourceKind::StorageImage(image_type(image)?),
        (_, Type::Image(image)) => ResourceKind::Texture(image_type(image)?),
        (_, Type::SampledImage(image)) => ResourceKind::CombinedSampler(image_type(image)?),
        (_, Type::Sampler) => ResourceKind::Sampler,
        (PushConstant, _) => ResourceKind::PushConstants(layout(element)?),
        (Uniform, _) if !module.has(element, Decoration::BufferBlock) => {
            ResourceKind::UniformBuffer(layout(element)?)
        }
        (Uniform | StorageBuffer, _) => ResourceKind::StorageBuffer(layout(element)?),
        (AtomicCounter, _) => {
            count = Some(1);
            let offset = decoration(Decoration::Offset).unwrap_or(0);
            ResourceKind::AtomicCounters { layout: layout(variable.pointee)?, offset }
        }
        _ => {
            count = Some(1);
            loose_uniform(module, variable)?
        }
    };
    let (name, aliases) = names(module, variable, element, &kind);
    let may_write = matches!(
        kind,
        ResourceKind::StorageBuffer(_)
            | ResourceKind::StorageImage(_)
            | ResourceKind::AtomicCounters { .. }
    );
    let has_binding =
        !matches!(kind, ResourceKind::LooseUniform { .. } | ResourceKind::PushConstants(_));
    Ok(Some(Resource {
        variable: variable.id,
        name,
        aliases,
        set: decoration(Decoration::DescriptorSet).unwrap_or(0),
        binding: decoration(Decoration::Binding).filter(|_| has_binding),
        kind,
        count,
        used,
        read_only: !may_write || is_read_only(module, variable, element)?,
    }))
}

/// The type within any arrays, and how many there are of it.
fn without_arrays(module: &Module, mut ty: Id) -> Result<(Id, Option<u32>)> {
    let mut count = Some(1u32);
    while let Type::Array { element, length, .. } = *module.ty(ty)? {
        count = count.zip(module.length(length)?).map(|(outer, inner)| outer.saturating_mul(inner));
        ty = element;
    }
    Ok((ty, count))
}

fn is_read_only(module: &Module, variable: &Variable, block: Id) -> Result<bool> {
    let members =
        if let Type::Struct(fields) = module.ty(block)? { fields.len() as u32 } else { 0 };
    Ok(module.has(variable.id, Decoration::NonWritable)
        || members > 0
            && (0..members).all(|n| module.member_has(block, n, Decoration::NonWritable)))
}

fn names(
    module: &Module,
    variable: &Variable,
    block: Id,
    kind: &ResourceKind,
) -> (String, Vec<String>) {
    let members = match (kind, module.ty(block)) {
        (ResourceKind::LooseUniform { .. }, _) => 0,
        (_, Ok(Type::Struct(fields))) => fields.len() as u32,
        _ => 0,
    };
    let block_name = module.name(block).filter(|_| members > 0);
    let only_member = module.member_name(block, 0).filter(|_| members == 1);
    let name = module.name(variable.id).or(only_member).or(block_name).unwrap_or_default();
    let aliases =
        block_name.into_iter().chain((0..members).filter_map(|n| module.member_name(block, n)));
    (name.to_owned(), aliases.filter(|alias| *alias != name).map(str::to_owned).collect())
}

/// naga and slangc put a buffer's type in a block of their own making, and slangc its arrays too.
fn unwrap_block(kind: &mut ResourceKind) {
    use ResourceKind::{PushConstants, StorageBuffer, UniformBuffer};
    if let StorageBuffer(layout) | UniformBuffer(layout) | PushConstants(layout) = kind {
        unwrap(layout);
    }
}

fn unwrap(layout: &mut Layout) {
    match layout {
        Layout::Array { element, .. } => unwrap(element),
        Layout::Struct(members) => {
            members.iter_mut().for_each(|member| unwrap(&mut member.layout));
            if let [only] = &members[..]
                && only.name == "_0"
                && only.offset == 0
            {
                *layout = only.layout.clone();
            }
        }
        _ => {}
    }
}

fn image_type(image: &Image) -> Result<ImageType> {
    if image.multisampled {
        return Err(Error::unsupported("multisampled images are not supported"));
    }
    let dimension = image
        .dimension()
        .ok_or_else(|| Error::unsupported("input attachments are not supported"))?;
    let &Image { arrayed, depth, sampled, .. } = image;
    Ok(ImageType { dimension, arrayed, depth, sampled, format: Format::from_spirv(image.format) })
}

fn loose_uniform(module: &Module, variable: &Variable) -> Result<ResourceKind> {
    let Ok(layout) = module.layout(variable.pointee) else {
        return Err(Error::unsupported("samplers and images inside a structure are not supported"));
    };
    let mut initial = None;
    if let Some(constant) = variable.initializer {
        if layout.size() > INITIAL_BYTES {
            return Err(Error::bad(format!(
                "a uniform's initialiser is over {INITIAL_BYTES} bytes"
            )));
        }
        let mut bytes = vec![0; layout.size() as usize];
        write_constant(module, constant, &layout, &mut bytes);
        initial = Some(bytes);
    }
    let location = module.decoration(variable.id, Decoration::Location);
    Ok(ResourceKind::LooseUniform { layout, location, initial })
}

fn write_constant(module: &Module, id: Id, layout: &Layout, bytes: &mut [u8]) {
    match (module.constant(id).map(|constant| constant.value), layout) {
        (Some(ConstantKind::Scalar(bits)), Layout::Scalar(scalar)) => {
            let value = bits.to_le_bytes().into_iter().take(scalar.bytes() as usize);
            bytes.iter_mut().zip(value).for_each(|(byte, value)| *byte = value);
        }
        (Some(ConstantKind::Composite(parts)), _) => {
            for (&part, (offset, layout)) in parts.iter().zip((0..).map_while(|n| layout.part(n))) {
                write_constant(
                    module,
                    part,
                    &layout,
                    bytes.get_mut(offset as usize..).unwrap_or_default(),
                );
            }
        }
        _ => {}
    }
}
