//! OpenGL's rules: a use after a shader's write needs the barrier bit of that later use.

use warpscope_commands::{DrawUse, GlBarrierBits, HostPath};

use super::history::{AccessInfo, PastAccess};
use super::host::Host;
use super::usage::Usage;
use super::{StepNumber, SyncVerdict};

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
        let fence = host.waited(earlier.queue);
        let (first, waited) = (&earlier.info, fence.time > earlier.time);
        if let Usage::Host(_, HostPath::Mapped { coherent }) = later.usage {
            return match (waited, first.wrote && !coherent) {
                (false, _) => SyncVerdict::InFlight,
                (true, false) => SyncVerdict::Implicit,
                (true, true) if fence.published > earlier.time => SyncVerdict::Ordered,
                (true, true) => SyncVerdict::Unpublished,
            };
        }
        if !needs_barrier(first, later) {
            SyncVerdict::Implicit
        } else if sufficient_bits(later.usage).iter().any(|bit| self.last(bit) > earlier.time) {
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

/// At least one of the two writes.
fn needs_barrier(first: &AccessInfo, later: &AccessInfo) -> bool {
    use DrawUse::{FramebufferRead, Indices, Indirect, MipmapSource, Vertices};
    match (first.usage, later.usage) {
        (Usage::Shader(_), _) if first.wrote => true,
        // The shaders of two draws are not judged against each other. They may be ordered by
        // `glMemoryBarrierByRegion` or an interlock, or only add to the same lists.
        (Usage::Draw(how), Usage::Draw(then)) if how.is_shader_write() => {
            matches!(then, Vertices | Indices | Indirect | MipmapSource | FramebufferRead)
        }
        (Usage::Draw(how), _) if how.is_shader_write() => true,
        // These are transfers, which the driver orders before what follows.
        (Usage::Draw(FramebufferRead | MipmapSource), _) => false,
        (Usage::Shader(_) | Usage::Draw(_) | Usage::Arguments, Usage::Shader(_)) => !first.wrote,
        (Usage::Shader(_) | Usage::Arguments, Usage::Draw(then)) => then.is_shader_write(),
        _ => false,
    }
}

/// Any one of these orders the use. The specification names no bit for generating mipmaps, which
/// drivers do by a transfer, or by sampling one level and drawing to the next.
fn sufficient_bits(usage: Usage) -> GlBarrierBits {
    match usage {
        Usage::Draw(DrawUse::MipmapSource | DrawUse::Mipmaps) => {
            usage.barrier_bit() | GlBarrierBits::TEXTURE_FETCH | GlBarrierBits::FRAMEBUFFER
        }
        _ => usage.barrier_bit(),
    }
}
