//! OpenGL's rules: a use after a shader's write needs the barrier bit of that later use.

use warpscope_commands::{GlBarrierBits, HostPath};

use super::history::{AccessInfo, PastAccess};
use super::usage::Usage;
use super::{Host, StepNumber, SyncVerdict};

#[derive(Default)]
pub struct GlBarriers {
    /// By bit: when it was last given.
    given: [StepNumber; u16::BITS as usize],
}

fn position(bit: GlBarrierBits) -> usize {
    bit.bits().trailing_zeros() as usize
}

impl GlBarriers {
    pub fn add(&mut self, time: StepNumber, bits: GlBarrierBits) {
        let known = bits & GlBarrierBits::all();
        known.iter().for_each(|bit| self.given[position(bit)] = time);
    }

    pub fn last(&self, bit: GlBarrierBits) -> StepNumber {
        self.given[position(bit)]
    }

    pub fn given_since(&self, time: StepNumber) -> GlBarrierBits {
        GlBarrierBits::all().iter().filter(|&bit| self.last(bit) > time).collect()
    }

    /// At least one of the two writes.
    pub fn judge(&self, host: &Host, earlier: &PastAccess, later: &AccessInfo) -> SyncVerdict {
        let (first, waited) = (&earlier.info, host.waited.time > earlier.time);
        if let Usage::Host(_, HostPath::Mapped { coherent }) = later.usage {
            return match (waited, first.wrote && !coherent) {
                (false, _) => SyncVerdict::InFlight,
                (true, false) => SyncVerdict::Implicit,
                (true, true) if host.waited.published > earlier.time => SyncVerdict::Ordered,
                (true, true) => SyncVerdict::Unpublished,
            };
        }
        let needs_barrier = match first.usage {
            Usage::Shader(_) if first.wrote => true,
            Usage::Shader(_) | Usage::Draw(_) | Usage::Arguments => {
                !first.wrote && matches!(later.usage, Usage::Shader(_))
            }
            _ => false,
        };
        if !needs_barrier {
            SyncVerdict::Implicit
        } else if self.last(later.usage.barrier_bit()) > earlier.time {
            SyncVerdict::Ordered
        } else if !waited {
            SyncVerdict::Unordered
        } else if first.wrote {
            SyncVerdict::OnlyWaited
        } else {
            SyncVerdict::Implicit
        }
    }
}
