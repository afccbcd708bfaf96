//! Reduces an access's indices to at most one that varies, and finds the lanes in bounds.

use warpscope_kernel::VariableId;
use warpscope_lanes::{Active, IndexSummary, Registers, Slot, Window};
use warpscope_memory::{Allocation, BufferRange};

use crate::code::{AccessPlan, Address, Piece, Term};
use crate::execute::Executor;
use crate::{AccessEvent, Mask, Place};

/// The memory that an access may reach.
#[derive(Clone, Copy)]
pub(super) struct Region<'a> {
    pub allocation: &'a Allocation,
    pub start: u32,
    pub len: u32,
    pub shared: Option<VariableId>,
}

impl<'a> Region<'a> {
    #[inline(always)]
    pub fn of(range: &'a BufferRange) -> Self {
        Self { allocation: &range.allocation, start: range.offset, len: range.len, shared: None }
    }

    #[inline(always)]
    pub fn window(&self, addresses: &LaneAddresses, piece: &Piece) -> Window<'a> {
        Window::new(
            self.allocation,
            addresses.base + piece.offset,
            addresses.scale,
            addresses.limit,
            piece.bytes,
        )
    }

    /// A number for the byte at this address that no other memory has.
    pub fn location(&self, address: u32) -> u64 {
        self.allocation.device_address() + u64::from(address)
    }

    pub fn place(&self) -> Place<'a> {
        if self.shared.is_some() { Place::Shared } else { Place::Allocation(self.allocation) }
    }
}

/// The lanes in bounds, each at `base + index * scale` with an index of at most `limit`.
pub(super) struct LaneAddresses<'s> {
    pub active: &'s Active,
    pub base: u32,
    pub scale: u32,
    pub limit: u32,
    pub index: Option<&'s Slot>,
    pub summary: IndexSummary,
    /// A load may overwrite the results of other lanes.
    pub alone: bool,
}

impl<'s> LaneAddresses<'s> {
    /// An empty one. The caller fills it in place, since moving one costs as much as computing it.
    #[inline(always)]
    pub fn new(active: &'s Active, alone: bool) -> Self {
        Self {
            active,
            base: 0,
            scale: 0,
            limit: 0,
            index: None,
            summary: IndexSummary::UNKNOWN,
            alone,
        }
    }

    #[inline(always)]
    pub fn index(&self, registers: &Registers, lane: usize) -> u32 {
        self.index.map_or(0, |&index| registers.word(index, lane))
    }

    #[inline(always)]
    pub fn address(&self, registers: &Registers, lane: usize) -> u32 {
        self.base + self.index(registers, lane) * self.scale
    }

    #[inline(always)]
    pub fn event<'a>(
        &'a self,
        plan: &AccessPlan,
        element: super::Element<'a>,
        region: &Region<'a>,
        registers: &'a Registers,
    ) -> AccessEvent<'a> {
        AccessEvent {
            site: plan.site,
            lanes: &self.active.lanes,
            place: region.place(),
            base: self.base,
            scale: self.scale,
            index: self.index.map(|&index| registers.words(index)),
            extents: element.extents,
            store: None,
            wrote: &Mask::NONE,
        }
    }
}

/// The largest index of a term that leaves an access within `room` bytes of its base.
#[inline(always)]
fn limit_of(bound: Option<u32>, stride: u32, room: u32) -> Option<u32> {
    let fits = match stride {
        stride if stride.is_power_of_two() => room >> stride.trailing_zeros(),
        stride => room.checked_div(stride).unwrap_or(u32::MAX),
    };
    Some(bound.map_or(Some(fits), |bound| bound.checked_sub(1))?.min(fits))
}

impl<'a> Executor<'_, 'a> {
    /// Fills in the addresses for memory of `len` bytes, and returns whether any lane is in bounds. If
    /// only some are, they go in `inside`.
    #[inline(always)]
    pub(super) fn locate<'s>(
        &mut self,
        addresses: &mut LaneAddresses<'s>,
        address: &'s Address,
        len: u32,
        inside: &'s mut Option<Active>,
    ) -> bool
    where
        'a: 's,
    {
        let mut base = address.offset;
        for term in &address.uniform {
            base = term.advance(base, self.batch.registers.word(term.slot, 0));
        }
        let Some(room) = u64::from(len).checked_sub(base.saturating_add(address.span.into()))
        else {
            return false;
        };
        addresses.base = base as u32;
        let code = self.thread.code;
        let (index, bound, stride) = match &address.varying[..] {
            [] => return true,
            [term] => (&term.slot, term.bound, term.stride),
            terms => {
                let (bound, stride) = self.combine(terms, room as u32, addresses.active);
                (&code.scratch.index, Some(bound), stride)
            }
        };
        let Some(limit) = limit_of(bound, stride, room as u32) else { return false };
        (addresses.index, addresses.scale, addresses.limit) = (Some(index), stride, limit);
        let indices = || self.batch.registers.words(*index);
        match address.summary {
            _ if !addresses.alone => {}
            Some(entry) => addresses.summary = self.batch.summaries[entry],
            None => addresses.summary = code.index_loops.summarise(indices(), addresses.active),
        }
        if addresses.summary.largest > limit {
            let outside = code.index_loops.exceeds(indices(), limit, addresses.active);
            if !outside.is_empty() {
                addresses.active = inside.insert((addresses.active.lanes & !outside).into());
            }
        }
        addresses.active.chunks() != 0
    }

    /// Sums the terms into the scratch index, which is `u32::MAX` where one is out of bounds.
    /// Returns its bound and stride.
    #[inline(never)]
    fn combine(&mut self, terms: &[Term], room: u32, active: &Active) -> (u32, u32) {
        let shift = terms.iter().map(|term| term.stride.trailing_zeros()).fold(31, u32::min);
        let (code, mut bound) = (self.thread.code, u32::MAX);
        for (position, term) in terms.iter().enumerate() {
            let arrays = self.batch.registers.split(code.scratch.index, term.slot);
            match limit_of(term.bound, term.stride, room) {
                Some(limit) => code.index_loops.accumulate(
                    arrays,
                    limit,
                    term.stride >> shift,
                    position == 0,
                    active,
                ),
                None => bound = 0,
            }
        }
        (bound, 1 << shift)
    }
}
