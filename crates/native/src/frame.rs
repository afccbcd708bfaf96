//! The memory that a thread's machine code has to itself. Offsets are in bytes from its origin.
//!
//! Parameters lie before the origin, 8 bytes each. After the fields below come a flag for each
//! block that was reached, and then whatever the region that runs has reserved.

/// A [`Mask`](warpscope_lanes::Mask) of the active lanes. Those that return are taken out.
pub(crate) const LANES: i32 = 0;
/// The first lane of the first strip to run, and the end of the last.
pub(crate) const FIRST: i32 = 32;
pub(crate) const END: i32 = 40;
/// The most steps that any strip has taken, and how many one may take before it yields.
pub(crate) const STEPS: i32 = 48;
pub(crate) const ALLOWED: i32 = 56;
/// Pointers to shared memory and to its shadow, which is null while all is defined.
pub(crate) const SHARED: i32 = 64;
pub(crate) const SHARED_SHADOW: i32 = 72;
/// Where code that has yielded goes on, and its registers.
pub(crate) const RESUME: i32 = 80;
pub(crate) const SAVED_SCALARS: i32 = 128;
pub(crate) const SAVED_VECTORS: i32 = 384;
pub(crate) const REACHED: i32 = SAVED_VECTORS + 32 * LINE;

pub(crate) const LINE: i32 = 64;

/// What code returns once all strips have run. If one gives up, it returns that strip's first lane.
pub(crate) const FINISHED: u32 = u32::MAX;
/// Added to the block whose back edge has yielded.
pub(crate) const YIELDED: u32 = 1 << 30;

pub(crate) fn parameter(number: usize) -> i32 {
    -8 * (number as i32 + 1)
}

/// Hands out whole lines.
pub(crate) struct Reservations {
    pub end: i32,
}

impl Reservations {
    pub fn new(blocks: usize) -> Self {
        let mut this = Self { end: REACHED };
        this.reserve(blocks);
        this
    }

    pub fn reserve(&mut self, bytes: usize) -> i32 {
        let start = self.end;
        let bytes = i32::try_from(bytes.next_multiple_of(LINE as usize)).ok();
        self.end = bytes.and_then(|it| start.checked_add(it)).expect("regions are limited in size");
        start
    }
}
