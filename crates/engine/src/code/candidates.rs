//! The accesses that machine code could make, if the bindings and the observer allow.

use smallvec::SmallVec;
use warpscope_kernel::{
    self as ir, AccessKind, Atomic, Class, Kernel, Op, SiteId, Storage, Target, Type, Value,
    VariableId,
};
use warpscope_native::{Home, Part, SegmentAccess, Term};

use super::Code;

/// Constant tables count as buffers, numbered by their variables from here.
pub(crate) const FIRST_TABLE: u32 = 1 << 31;

pub(crate) struct Candidate {
    /// The block, and the position in it.
    pub at: (usize, usize),
    pub site: SiteId,
    pub variable: VariableId,
    pub stores: bool,
    /// It is a store that adds atomically to shared memory, and whose result is not used.
    pub adds: bool,
    pub access: SegmentAccess,
    /// One for each term. Constant indices are part of the offset.
    pub indices: SmallVec<[Value; 2]>,
}

impl Candidate {
    pub fn all(kernel: &Kernel, code: &Code) -> Vec<Self> {
        let of_block = |(block, contents): (usize, &ir::Block)| -> Vec<_> {
            let instructions = contents.instructions.iter().enumerate();
            instructions.filter_map(|(at, i)| Self::of(kernel, code, i, (block, at))).collect()
        };
        kernel.function.blocks.iter().enumerate().flat_map(of_block).collect()
    }

    fn of(
        kernel: &Kernel,
        code: &Code,
        instruction: &ir::Instruction,
        at: (usize, usize),
    ) -> Option<Self> {
        let function = &kernel.function;
        let (site, contents) = function.site_of(instruction)?;
        let access = contents.access()?;
        let adds = access.kind == AccessKind::Atomic(Atomic::Update(Op::Add))
            && access.class == Class::Shared
            && !kernel.facts.result_used[site.index()];
        if access.kind.is_atomic() && !adds {
            return None;
        }
        let (Target::Variable(variable), Some(0), Some(memory)) =
            (access.target, function.values.bits(instruction.args[0]), access.memory())
        else {
            return None;
        };
        let home = match &function.variable(variable).storage {
            Storage::Shared { bytes, .. } => {
                Home::Shared { start: bytes.start, len: bytes.end - bytes.start }
            }
            Storage::Resource(id) => Home::Buffer(id.0),
            Storage::Table(_) if access.kind == AccessKind::Load => {
                Home::Buffer(FIRST_TABLE + variable.0)
            }
            &Storage::Private { bytes } => {
                let first = code.private_starts[variable.index()];
                Home::Private { rows: code.private, first, len: bytes }
            }
            Storage::Table(_) => return None,
        };
        let (mut offset, mut terms, mut indices) =
            (memory.offset, SmallVec::new(), SmallVec::new());
        for (&ir::Index { bound, stride }, &index) in
            memory.indices.iter().zip(&instruction.args[1..])
        {
            match function.values.bits(index).map(|bits| bits as u32) {
                Some(constant) if bound.is_some_and(|bound| constant >= bound) => return None,
                Some(constant) => offset = offset.checked_add(constant.checked_mul(stride)?)?,
                None => {
                    terms.push(Term { stride, bound });
                    indices.push(index);
                }
            }
        }
        // Truth values in memory are words, which only the interpreter turns into masks and back.
        let mut values = instruction.args.iter().chain(&instruction.results);
        if values.any(|&value| function.values.type_of(value) == Type::Bool) {
            return None;
        }
        let parts =
            memory.parts.iter().map(|p| Part { offset: p.offset, bytes: p.bytes }).collect();
        let stores = access.kind.may_write();
        Some(Self {
            at,
            site,
            variable,
            stores,
            adds,
            access: SegmentAccess { home, offset, terms, parts },
            indices,
        })
    }

    /// Each lane reaches the same element in both.
    pub fn shares_element(&self, other: &Self) -> bool {
        let (a, b) = (&self.access, &other.access);
        let stride = a.terms.iter().map(|term| term.stride).min().unwrap_or(u32::MAX);
        (a.home, &a.terms, &self.indices) == (b.home, &b.terms, &other.indices)
            && a.offset.abs_diff(b.offset) < stride
    }

    pub fn is_shared(&self) -> bool {
        matches!(self.access.home, Home::Shared { .. })
    }

    pub fn is_private(&self) -> bool {
        matches!(self.access.home, Home::Private { .. })
    }

    /// They name the same memory. Bindings that alias are not seen.
    pub fn may_meet(&self, other: &Self) -> bool {
        match (self.access.home, other.access.home) {
            (Home::Shared { start, len }, Home::Shared { start: from, len: count }) => {
                start < from + count && from < start + len
            }
            (a, b) => a == b,
        }
    }
}
