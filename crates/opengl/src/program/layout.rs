//! Gives a shader's blocks the offsets and strides that the driver chose. They may differ from
//! ours where a block is `shared`, as it is by default, or `packed`.

use rustc_hash::FxHashMap;
use spirv::{Decoration, Op};
use warpscope_shader::spirv::{Id, Module, Type};
use warpscope_shader::{Layout, ResourceKind, Shader};

use super::slots::elements;
use crate::Result;
use crate::driver::Program;

/// A type, its member if the decoration is on one, and the decoration.
type Key = (Id, Option<u32>, u32);

struct DriverLayout<'a> {
    module: &'a Module<'a>,
    program: Program,
    /// `GL_UNIFORM` or `GL_BUFFER_VARIABLE`.
    interface: u32,
    wanted: FxHashMap<Key, u32>,
    /// Two blocks share a type, but the driver lays them out differently.
    disagrees: bool,
}

pub fn adopt(shader: &mut Shader, program: Program) -> Result<()> {
    let original = shader.words.clone();
    let module = &Module::parse(&original).map_err(|error| error.to_string())?;
    let mut survey = DriverLayout {
        module,
        program,
        interface: 0,
        wanted: FxHashMap::default(),
        disagrees: false,
    };
    for resource in shader.reflection.resources.iter_mut().filter(|resource| resource.used) {
        let layout;
        (survey.interface, layout) = match &mut resource.kind {
            ResourceKind::StorageBuffer(layout) => (gl::BUFFER_VARIABLE, layout),
            ResourceKind::UniformBuffer(layout) => (gl::UNIFORM, layout),
            _ => continue,
        };
        let (block, _) = elements(module, resource.variable);
        // The driver puts the block's name before a member's only if the block has an instance.
        let has_instance = module.name(resource.variable).is_some();
        let prefix = module.name(block).filter(|_| has_instance).map(|name| format!("{name}."));
        survey.members(block, layout, &prefix.unwrap_or_default(), true);
    }
    if survey.disagrees {
        return Err(format!(
            "the driver lays out one type of `{}` in two ways; declare its blocks `std140` or `std430`",
            shader.name
        ));
    }
    for instruction in &module.instructions {
        let key = match (instruction.op, instruction.operands) {
            (Op::Decorate, &[ty, decoration, _]) => (ty, None, decoration),
            (Op::MemberDecorate, &[ty, member, decoration, _]) => (ty, Some(member), decoration),
            _ => continue,
        };
        if let Some(&value) = survey.wanted.get(&key) {
            shader.words[instruction.word as usize + instruction.operands.len()] = value;
        }
    }
    Ok(())
}

/// The driver's index of the first active variable in a part, and that part's offset in the block.
type Found = Option<(u32, u32)>;

impl DriverLayout<'_> {
    fn want(&mut self, ty: Id, member: Option<u32>, decoration: Decoration, value: u32) {
        let old = self.wanted.insert((ty, member, decoration as u32), value);
        self.disagrees |= old.is_some_and(|old| old != value);
    }

    fn property(&self, index: u32, what: u32) -> u32 {
        self.program.property(self.interface, index, what)
    }

    fn members(&mut self, ty: Id, layout: &mut Layout, prefix: &str, is_block: bool) -> Found {
        let (Ok(Type::Struct(fields)), Layout::Struct(members)) = (self.module.ty(ty), layout)
        else {
            return None;
        };
        let mut first = None;
        for (number, (field, member)) in (0..).zip(fields.iter().zip(members)) {
            let path = format!("{prefix}{}", member.name);
            let Some((index, offset)) = self.part(field.ty, &mut member.layout, &path, is_block)
            else {
                continue;
            };
            let start = if is_block { 0 } else { offset.saturating_sub(field.offset) };
            member.offset = offset.saturating_sub(first.get_or_insert((index, start)).1);
            self.want(ty, Some(number), Decoration::Offset, member.offset);
            if let Some(stride) = matrix_stride(&member.layout) {
                self.want(ty, Some(number), Decoration::MatrixStride, stride);
            }
        }
        first
    }

    fn part(&mut self, ty: Id, layout: &mut Layout, path: &str, is_top_level: bool) -> Found {
        let (element, stride) = match layout {
            Layout::Struct(_) => return self.members(ty, layout, &format!("{path}."), false),
            Layout::Array { element, stride, .. } => (element, stride),
            _ => {
                let index = self.program.index(self.interface, path)?;
                if let Layout::Matrix { stride, .. } = layout {
                    *stride = self.property(index, gl::MATRIX_STRIDE);
                }
                return Some((index, self.property(index, gl::OFFSET)));
            }
        };
        let &Type::Array { element: element_ty, .. } = self.module.ty(ty).ok()? else {
            return None;
        };
        let (index, offset) = self.part(element_ty, element, &format!("{path}[0]"), false)?;
        let found = if !matches!(**element, Layout::Struct(_) | Layout::Array { .. }) {
            Some(self.property(index, gl::ARRAY_STRIDE))
        } else if is_top_level && self.interface == gl::BUFFER_VARIABLE {
            Some(self.property(index, gl::TOP_LEVEL_ARRAY_STRIDE))
        } else {
            let second = self.part(element_ty, element, &format!("{path}[1]"), false);
            second.and_then(|(_, next)| next.checked_sub(offset))
        };
        if let Some(found) = found.filter(|&found| found > 0) {
            *stride = found;
            self.want(ty, None, Decoration::ArrayStride, found);
        }
        Some((index, offset))
    }
}

fn matrix_stride(layout: &Layout) -> Option<u32> {
    match layout {
        Layout::Matrix { stride, .. } => Some(*stride),
        Layout::Array { element, .. } => matrix_stride(element),
        _ => None,
    }
}
