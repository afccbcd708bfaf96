//! The names of variables, members, types and constants.

use ::spirv::{BuiltIn, Decoration, Op, StorageClass};
use rustc_hash::FxHashMap;

use super::Writer;
use super::code::Code;
use crate::spirv::{ConstantKind, Id, Module, Type, Variable};
use crate::{Resource, ResourceKind, Scalar};

const LONGEST_NAME: usize = 48;

/// A longer constant goes by its id.
const MOST_PARTS: usize = 4;

impl Writer<'_> {
    pub(super) fn name(&self, id: Id) -> String {
        if let Some(name) = self.namesakes.get(&id) {
            return name.clone();
        }
        // glslang adds the types of a function's parameters to its name.
        let given = self.module.name(id).and_then(|name| name.split('(').next());
        given.map_or_else(|| format!("%{id}"), shortened)
    }

    pub(super) fn name_globals(&mut self) {
        for variable in &self.module.variables {
            let code = Code { variable: Some(variable.id), ..self.global(variable) };
            self.values.insert(variable.id, code);
        }
    }

    fn global(&self, variable: &Variable) -> Code {
        let built_in = self.module.decoration(variable.id, Decoration::BuiltIn);
        if let Some(built_in) = built_in.and_then(BuiltIn::from_u32) {
            return format!("gl_{built_in:?}").into();
        }
        let mut resources = self.shader.reflection.resources.iter();
        if let Some(resource) = resources.find(|resource| resource.variable == variable.id) {
            return resource_name(resource);
        }
        let name = self.name(variable.id);
        let legend = format!("`{name}` is `{}` in shared memory", self.type_name(variable.pointee));
        match variable.class {
            StorageClass::Workgroup => Code::from(name).explained(legend),
            _ => name.into(),
        }
    }

    pub(super) fn type_name(&self, ty: Id) -> String {
        let name = |scalar: &Scalar| format!("{scalar:?}").to_lowercase();
        match self.module.ty(ty) {
            Ok(Type::Scalar(scalar)) => name(scalar),
            Ok(Type::Vector { scalar, count, .. }) => format!("vec{count}<{}>", name(scalar)),
            Ok(Type::Matrix { scalar, columns, rows, .. }) => {
                format!("mat{columns}x{rows}<{}>", name(scalar))
            }
            Ok(&Type::Array { element, length, .. }) => {
                let count = self.module.length(length).ok().flatten();
                let count = count.map_or(String::new(), |count| format!(", {count}"));
                format!("array<{}{count}>", self.type_name(element))
            }
            Ok(Type::Pointer { .. }) => "pointer".to_owned(),
            _ => self.name(ty),
        }
    }

    pub(super) fn constant(&self, id: Id) -> Option<String> {
        let constant = self.module.constant(id)?;
        let scalar = |id| match self.module.constant(id)?.value {
            ConstantKind::Scalar(bits) => Some(self.literal(self.module.constant(id)?.ty, bits)),
            _ => None,
        };
        Some(match constant.value {
            ConstantKind::Composite(parts) if parts.len() <= MOST_PARTS => {
                let parts: Vec<_> =
                    parts.iter().map(|&part| scalar(part)).collect::<Option<_>>()?;
                format!("{}({})", self.type_name(constant.ty), parts.join(", "))
            }
            ConstantKind::Null => format!("{}(0)", self.type_name(constant.ty)),
            ConstantKind::Undefined => "undefined".to_owned(),
            _ => scalar(id)?,
        })
    }

    fn literal(&self, ty: Id, bits: u64) -> String {
        let Ok(&Type::Scalar(scalar)) = self.module.ty(ty) else { return bits.to_string() };
        let unused = 64 - 8 * scalar.bytes();
        match scalar {
            Scalar::Bool => (bits != 0).to_string(),
            Scalar::F16 => format!("{:?}", half::f16::from_bits(bits as u16)),
            Scalar::BF16 => format!("{:?}", half::bf16::from_bits(bits as u16)),
            Scalar::F32 => format!("{:?}", f32::from_bits(bits as u32)),
            Scalar::F64 => format!("{:?}", f64::from_bits(bits)),
            Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64 => {
                ((bits << unused).cast_signed() >> unused).to_string()
            }
            _ => bits.to_string(),
        }
    }

    /// A part of a value or a place, and its type. `number` is the index, if that is constant.
    pub(super) fn part(&self, whole: Code, ty: Id, index: Code, number: Option<u32>) -> (Code, Id) {
        let whole = whole.enclosed();
        match (self.module.ty(ty), number) {
            (Ok(Type::Struct(fields)), Some(number)) if (number as usize) < fields.len() => {
                let field = fields[number as usize];
                // A block of one member adds nothing if that has no name, or lends the block its own.
                let only = self.module.member_name(ty, 0);
                if fields.len() == 1 && only.is_none_or(|name| name == whole.text) {
                    return (whole, field.ty);
                }
                let label = shortened(&self.module.member_label(ty, number));
                let is_placed = self.module.member_has(ty, number, Decoration::Offset);
                let legend = (is_placed && fields.len() > 1).then(|| {
                    let (offset, within) = (field.offset, &whole.text);
                    format!("`{label}` is at byte {offset} of `{within}`")
                });
                (legend.into_iter().fold(whole + "." + label, Code::explained), field.ty)
            }
            (Ok(&Type::Vector { component, .. }), Some(number @ 0..4)) => {
                (whole + "." + ["x", "y", "z", "w"][number as usize], component)
            }
            (Ok(&Type::Vector { component: inner, .. }), _)
            | (Ok(&Type::Matrix { column: inner, .. }), _)
            | (Ok(&Type::Array { element: inner, .. }), _) => (whole + "[" + index + "]", inner),
            _ => (whole + "[" + index + "]", 0),
        }
    }
}

fn shortened(name: &str) -> String {
    name.chars().filter(|c| !c.is_control()).take(LONGEST_NAME).collect()
}

/// The names of the variables that share one within a function, with their ids added: `x_12`.
pub(crate) fn namesakes(module: &Module) -> FxHashMap<Id, String> {
    let (mut function, mut all) = (0, Vec::new());
    for instruction in &module.instructions {
        match (instruction.op, instruction.operands) {
            (Op::Function, &[_, id, ..]) => function = id,
            (Op::Variable | Op::FunctionParameter, &[_, id, ..]) if function != 0 => {
                all.extend(module.name(id).map(|name| ((function, name), id)));
            }
            _ => {}
        }
    }
    all.sort_unstable();
    let alike = all.chunk_by(|a, b| a.0 == b.0).filter(|alike| alike.len() > 1).flatten();
    alike.map(|&((_, name), id)| (id, format!("{}_{id}", shortened(name)))).collect()
}

/// What the listing calls a resource.
pub(crate) fn listed_name(resource: &Resource) -> String {
    resource_name(resource).text
}

fn resource_name(resource: &Resource) -> Code {
    let (noun, stem) = match resource.kind {
        ResourceKind::StorageBuffer(_) => ("storage buffer", "buffer"),
        ResourceKind::UniformBuffer(_) => ("uniform buffer", "uniforms"),
        ResourceKind::StorageImage(_) => ("storage image", "image"),
        ResourceKind::Texture(_) | ResourceKind::CombinedSampler(_) => ("texture", "texture"),
        ResourceKind::Sampler => ("sampler", "sampler"),
        _ => return shortened(&resource.display_name()).into(),
    };
    let (set, binding) = (resource.set, resource.binding.unwrap_or(0));
    let name = match resource.name.as_str() {
        "" => format!("{stem}_{set}_{binding}"),
        given => shortened(given),
    };
    let legend = format!("`{name}` is the {noun} at set {set}, binding {binding}");
    Code::from(name).explained(legend)
}
