//! Sizes that the user left open.

use warpscope_memory::AllocationId;

/// No first guess is larger: a dispatch may be absurd.
pub(super) const MAX_FIRST_BYTES: u64 = 256 << 20;

/// Growth stops at this size, or at [`MAX_LARGE_GROWTH`] times the first guess if that is more.
const MAX_GROWN_BYTES: u64 = 64 << 20;

const MAX_LARGE_GROWTH: u64 = 4;

/// A resource whose size was guessed, and grows if a shader overruns it.
#[derive(Debug)]
pub(crate) struct Guess {
    pub name: String,
    pub allocation: AllocationId,
    pub bytes: u64,
    /// How many of its axes the growth multiplies.
    pub axes: u32,
}

impl Guess {
    /// `None` past the limit, which an index that moves with the size will reach.
    pub fn next_growth(&self, growth: u64, needed: u64) -> Option<u64> {
        let least = if self.axes == 1 { needed.div_ceil(self.bytes.max(1)) } else { 0 };
        // An overrun often shows only the first of many, so later steps are longer.
        let step = least.max(if growth < 8 { 2 } else { 4 }).checked_next_power_of_two()?;
        let bytes = self.bytes.checked_mul(step.checked_pow(self.axes)?)?;
        let growth = growth.checked_mul(step)?;
        let is_modest = growth.checked_pow(self.axes)? <= MAX_LARGE_GROWTH;
        (bytes <= MAX_GROWN_BYTES || is_modest).then_some(growth)
    }
}
