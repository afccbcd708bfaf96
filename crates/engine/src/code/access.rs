//! What is known of an access before it runs.

use std::ops::Range;

use warpscope_kernel::{Access, AccessKind, Class, Sampling, Shape, SiteId, Target};
use warpscope_lanes::Slot;

use super::{FastAccess, Operands};

/// An index, and what it adds to the address.
#[derive(Clone, Copy)]
pub(crate) struct Term {
    pub slot: Slot,
    pub bound: Option<u32>,
    pub stride: u32,
}

impl Term {
    /// Adds an index to an address, which saturates if the index is out of bounds.
    #[inline(always)]
    pub fn advance(&self, address: u64, index: u32) -> u64 {
        match self.bound {
            Some(bound) if index >= bound => u64::MAX,
            _ => address.saturating_add(u64::from(index) * u64::from(self.stride)),
        }
    }
}

/// `span` bytes at `offset` plus the terms.
#[derive(Clone, Default)]
pub(crate) struct Address {
    pub offset: u64,
    pub span: u32,
    pub uniform: Vec<Term>,
    pub varying: Vec<Term>,
    /// The summary of the only varying term.
    pub summary: Option<usize>,
}

impl Address {
    /// With no terms, but with their room kept.
    pub fn emptied(mut self, span: u32) -> Self {
        self.uniform.clear();
        self.varying.clear();
        Self { span, ..self }
    }

    pub fn with(mut self, term: Term) -> Self {
        if term.slot.is_uniform() { &mut self.uniform } else { &mut self.varying }.push(term);
        Self { summary: None, ..self }
    }
}

/// One scalar in memory, and the register that it comes from or goes to.
#[derive(Clone, Copy)]
pub(crate) struct Piece {
    pub offset: u32,
    pub bytes: u32,
    pub slot: Option<Slot>,
}

pub(crate) struct AccessPlan {
    pub site: SiteId,
    pub kind: AccessKind,
    pub class: Class,
    pub target: Target,
    pub operands: Operands,
    first_data: usize,
    pub sampling: Option<Sampling>,
    /// The rest is for buffers and variables. An image's format gives it for a texel.
    pub is_texel: bool,
    pub offset: u32,
    pub terms: Vec<Term>,
    pub pieces: Vec<Piece>,
    pub extents: Vec<Range<u32>>,
    /// The data that is not padding, and so must be defined if it is stored to a buffer.
    pub payload: Vec<Slot>,
    /// The offset and the terms again, with constant indices folded.
    pub address: Address,
    pub fast: Option<FastAccess>,
}

impl AccessPlan {
    /// `constant` gives the value of the index at a position, if it has just one.
    pub fn new(
        site: SiteId,
        access: &Access,
        operands: Operands,
        constant: impl Fn(usize) -> Option<u64>,
    ) -> Self {
        let mut plan = Self {
            site,
            kind: access.kind,
            class: access.class,
            target: access.target,
            operands,
            first_data: access.first_data(),
            sampling: None,
            is_texel: matches!(access.shape, Shape::Texel),
            offset: 0,
            terms: Vec::new(),
            pieces: Vec::new(),
            extents: Vec::new(),
            payload: Vec::new(),
            address: Address::default(),
            fast: None,
        };
        match &access.shape {
            Shape::Memory(memory) => {
                plan.offset = memory.offset;
                plan.terms = (memory.indices.iter().zip(plan.coordinates()))
                    .map(|(index, &slot)| Term { slot, bound: index.bound, stride: index.stride })
                    .collect();
                plan.pieces = (memory.parts.iter().enumerate())
                    .map(|(i, p)| Piece { offset: p.offset, bytes: p.bytes, slot: plan.value(i) })
                    .collect();
                plan.extents = extents(&plan.pieces);
                plan.payload = (plan.data().iter().enumerate())
                    .filter(|(position, _)| memory.padding.binary_search(position).is_err())
                    .map(|(_, &slot)| slot)
                    .collect();
                let start = Address {
                    offset: memory.offset.into(),
                    span: memory.span(),
                    ..Address::default()
                };
                plan.address =
                    plan.terms.iter().enumerate().fold(start, |address, (position, term)| {
                        match constant(position) {
                            Some(index) => Address {
                                offset: term.advance(address.offset, index as u32),
                                ..address
                            },
                            None => address.with(*term),
                        }
                    });
            }
            Shape::Sample(sampling) => plan.sampling = Some(*sampling),
            Shape::Texel => {}
        }
        plan
    }

    pub fn selector(&self) -> Slot {
        self.operands.args[0]
    }

    /// The shape's operands.
    pub fn coordinates(&self) -> &[Slot] {
        &self.operands.args[1..self.first_data]
    }

    /// The selector and the shape's operands.
    pub fn address_operands(&self) -> &[Slot] {
        &self.operands.args[..self.first_data]
    }

    pub fn data(&self) -> &[Slot] {
        &self.operands.args[self.first_data..]
    }

    /// The register of one scalar that is stored or loaded.
    pub fn value(&self, position: usize) -> Option<Slot> {
        match self.kind {
            AccessKind::Store => self.data().get(position).copied(),
            _ => self.operands.results.get(position).copied().flatten(),
        }
    }

    pub fn results(&self) -> impl Iterator<Item = Slot> {
        self.operands.results.iter().flatten().copied()
    }
}

fn extents(pieces: &[Piece]) -> Vec<Range<u32>> {
    let mut extents: Vec<_> = pieces.iter().map(|p| p.offset..p.offset + p.bytes).collect();
    extents.sort_by_key(|extent| extent.start);
    extents.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    extents
}
