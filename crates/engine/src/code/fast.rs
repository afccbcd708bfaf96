//! Picks out the accesses that are simple enough for the fast path.

use warpscope_kernel::{AccessKind, Function, Storage, Target, Type, VariableId};
use warpscope_lanes::Slot;

use super::{AccessPlan, Piece};

/// A load or store of one word at a varying index, or a load of adjacent words at a uniform one.
pub(crate) struct FastAccess {
    pub home: Home,
    pub index: Option<FastIndex>,
}

#[derive(Clone, Copy)]
pub(crate) enum Home {
    Shared {
        variable: VariableId,
        start: u32,
        len: u32,
    },
    /// The first descriptor of a resource.
    Buffer {
        resource: usize,
    },
}

pub(crate) struct FastIndex {
    /// What is loaded or stored.
    pub value: Slot,
    pub slot: Slot,
    pub stride: u32,
    pub summary: usize,
    last: u32,
}

impl FastIndex {
    /// The largest index that leaves the access within `room` bytes of its base.
    #[inline(always)]
    pub fn limit(&self, room: u32) -> u32 {
        match self.stride {
            4 => self.last.min(room / 4),
            _ if u64::from(self.last) * u64::from(self.stride) <= room.into() => self.last,
            stride => room / stride,
        }
    }
}

impl FastAccess {
    /// `selector` is the access's first argument, if that is a constant.
    pub fn of(plan: &AccessPlan, function: &Function, selector: Option<u64>) -> Option<Self> {
        let (Target::Variable(variable), Some(0)) = (plan.target, selector) else { return None };
        let home = match &function.variable(variable).storage {
            Storage::Shared { bytes, .. } => {
                Home::Shared { variable, start: bytes.start, len: bytes.end - bytes.start }
            }
            Storage::Resource(id) => Home::Buffer { resource: id.0 as usize },
            _ => return None,
        };
        let is_word = |(i, piece): (u32, &Piece)| {
            (piece.offset, piece.bytes) == (4 * i, 4)
                && piece.slot.is_none_or(|slot| slot.ty() == Type::Word)
        };
        if !(0..).zip(&plan.pieces).all(is_word) {
            return None;
        }
        let index = match (&plan.address.varying[..], &plan.pieces[..], plan.kind) {
            ([], [_, ..], AccessKind::Load) => None,
            ([term], [piece], AccessKind::Load | AccessKind::Store) => Some(FastIndex {
                value: piece.slot?,
                slot: term.slot,
                stride: term.stride,
                summary: plan.address.summary?,
                last: term.bound.map_or(Some(u32::MAX), |bound| bound.checked_sub(1))?,
            }),
            _ => return None,
        };
        Some(Self { home, index })
    }
}
