//! The accesses that machine code can make under the conditions at hand.

use smallvec::SmallVec;
use warpscope_kernel::{
    AccessKind, Atomic, Function, Instruction, MemoryShape, Op, Part, Shape, Storage, Target, Type,
    Value, VariableId,
};

use super::Analysis;
use crate::conditions::Binding;
use crate::lower::{can_convert, can_sample};

/// Constant offsets and distances stay below this, so that sums of a few fit a signed word.
const FURTHEST: u32 = 1 << 28;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Memory {
    Shared {
        variable: VariableId,
        start: u32,
        len: u32,
    },
    Private {
        variable: VariableId,
        len: u32,
    },
    Table {
        variable: VariableId,
        len: u32,
    },
    /// The element of a descriptor array is uniform.
    Bound {
        resource: u32,
        element: Value,
    },
}

/// An index that is not constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Term {
    pub index: Value,
    pub stride: u32,
    /// Only the first may have none.
    pub bound: Option<u32>,
}

pub(crate) type Terms = SmallVec<[Term; 2]>;

#[derive(Clone)]
pub(crate) struct Access<'a> {
    pub instruction: &'a Instruction,
    pub kind: AccessKind,
    pub memory: Memory,
    pub shape: &'a Shape,
    /// The rest is empty for an image.
    pub terms: Terms,
    pub offset: u32,
    pub parts: &'a [Part],
}

impl Access<'_> {
    /// The bytes from the start of the element to the end of the last part.
    pub fn end(&self) -> u32 {
        self.offset + self.parts.iter().map(|part| part.offset + part.bytes).max().unwrap_or(0)
    }

    /// A store's values, or an atomic's operands.
    pub fn data(&self) -> &[Value] {
        let first = match self.shape {
            Shape::Memory(memory) => 1 + memory.indices.len(),
            _ => 5,
        };
        &self.instruction.args[first..]
    }
}

/// The indices that are not constant, and the offset with the others added.
pub(crate) fn terms_of(
    function: &Function,
    instruction: &Instruction,
    memory: &MemoryShape,
) -> Option<(Terms, u32)> {
    let (mut terms, mut offset) = (Terms::new(), memory.offset);
    for (shape, &index) in memory.indices.iter().zip(&instruction.args[1..]) {
        match function.values.bits(index).map(|bits| bits as u32) {
            Some(constant) if shape.bound.is_some_and(|bound| constant >= bound) => return None,
            Some(constant) => offset = offset.checked_add(constant.checked_mul(shape.stride)?)?,
            None if !(1..FURTHEST).contains(&shape.stride) => return None,
            None if shape.bound.is_none() && !terms.is_empty() => return None,
            None => terms.push(Term { index, stride: shape.stride, bound: shape.bound }),
        }
    }
    (offset.checked_add(memory.span())? < FURTHEST).then_some((terms, offset))
}

impl<'a> Analysis<'a> {
    pub fn access(&self, instruction: &'a Instruction) -> Option<Access<'a>> {
        let (site, contents) = self.function.site_of(instruction)?;
        let (access, element) = (contents.access()?, instruction.args[0]);
        let Target::Variable(variable) = access.target else { return None };
        let memory = match &self.function.variable(variable).storage {
            &Storage::Private { bytes } => Memory::Private { variable, len: bytes },
            Storage::Table(words) => Memory::Table { variable, len: 4 * words.len() as u32 },
            _ if !self.conditions.is_unwatched[site.index()] => return None,
            Storage::Shared { bytes, .. } => {
                Memory::Shared { variable, start: bytes.start, len: bytes.end - bytes.start }
            }
            Storage::Resource(resource) => Memory::Bound { resource: resource.0, element },
        };
        let (terms, offset) = match &access.shape {
            Shape::Memory(shape) => terms_of(self.function, instruction, shape)?,
            _ => Default::default(),
        };
        let parts = access.memory().map_or(&[][..], |shape| &shape.parts);
        let access = Access {
            instruction,
            kind: access.kind,
            memory,
            shape: &access.shape,
            terms,
            offset,
            parts,
        };
        self.is_possible(&access).then_some(access)
    }

    pub fn bound(&self, variable: VariableId, element: Value) -> Option<Memory> {
        match self.function.variable(variable).storage {
            Storage::Resource(resource) => Some(Memory::Bound { resource: resource.0, element }),
            _ => None,
        }
    }

    /// What all the descriptors that an access may reach have in common.
    pub fn binding(&self, memory: Memory) -> Option<Binding> {
        let Memory::Bound { resource, element } = memory else { return None };
        let elements = self.conditions.elements(resource);
        match self.constant(element) {
            Some(element) => Some(elements.get(element as usize)?.1),
            None if self.varies(element) => None,
            None => elements.iter().all(|it| *it == elements[0]).then_some(elements.first()?.1),
        }
    }

    fn is_possible(&self, access: &Access<'a>) -> bool {
        let instruction = access.instruction;
        let mut values = instruction.args.iter().chain(&instruction.results);
        let are_words = values.all(|&value| self.function.values.type_of(value) == Type::Word);
        let fits = |len: u32| !access.terms.is_empty() || access.end() <= len;
        let is_plain = !access.kind.is_atomic();
        let binding = self.binding(access.memory).unwrap_or_default();
        let has_texels = binding.format.is_some_and(|(format, levels)| {
            can_convert(format, access.kind)
                && (levels == 1 || self.constant(instruction.args[0]).is_some())
        });
        match (access.memory, access.shape) {
            (Memory::Private { variable, len }, Shape::Memory(_)) => {
                let has_rows = self.subject.first_rows[variable.index()] != u32::MAX;
                let rows = self.subject.rows;
                are_words && is_plain && has_rows && fits(len) && rows.reach() < FURTHEST as usize
            }
            (Memory::Table { len, .. }, Shape::Memory(_)) => {
                are_words && access.kind == AccessKind::Load && fits(len)
            }
            (Memory::Shared { start, len, .. }, Shape::Memory(_)) => {
                let is_word = are_words && matches!(access.parts, [Part { bytes: 4, .. }]);
                (is_plain || is_word && can_update(access.kind)) && fits(len) && start < FURTHEST
            }
            (Memory::Bound { .. }, Shape::Memory(_)) => {
                is_plain && binding.covered.is_some_and(fits)
            }
            (Memory::Bound { .. }, Shape::Texel) => are_words && is_plain && has_texels,
            (Memory::Bound { .. }, Shape::Sample(sampling)) => {
                has_texels && can_sample(self, access, sampling)
            }
            _ => false,
        }
    }

    /// By term: how much greater the second's index is, if that is constant.
    pub fn distances(&self, a: &Access<'_>, b: &Access<'_>) -> Option<SmallVec<[i32; 2]>> {
        if a.memory != b.memory
            || a.terms.len() != b.terms.len()
            || a.parts.is_empty()
            || b.parts.is_empty()
        {
            return None;
        }
        let distance = |(a, b): (&Term, &Term)| {
            let (first, second) = (self.sum(a.index), self.sum(b.index));
            let distance = second.constant.wrapping_sub(first.constant) as i32;
            let is_near = distance.unsigned_abs() < FURTHEST / 8 / a.stride;
            ((a.stride, a.bound, first.atoms) == (b.stride, b.bound, second.atoms) && is_near)
                .then_some(distance)
        };
        a.terms.iter().zip(&b.terms).map(distance).collect()
    }
}

fn can_update(kind: AccessKind) -> bool {
    use Op::*;
    matches!(
        kind,
        AccessKind::Atomic(
            Atomic::Exchange
                | Atomic::Update(Add | Sub | And | Or | Xor | UMin | UMax | SMin | SMax)
        )
    )
}
