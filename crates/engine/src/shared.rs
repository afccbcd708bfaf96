//! A workgroup's shared memory, and which of it has been written.

use std::ops::Range;

use warpscope_kernel::{Storage, VariableId};
use warpscope_memory::Allocation;

use crate::thread::Thread;
use crate::{CHUNK, Mask, Undefined, set_bits};

pub(crate) struct SharedMemory<'a> {
    pub bytes: &'a Allocation,
    pub record: &'a mut SharedRecord,
}

/// Where the active lanes' elements start.
#[derive(Clone, Copy)]
pub(crate) struct Elements<'a> {
    pub lanes: &'a Mask,
    pub base: u32,
    pub scale: u32,
    pub index: &'a [u32],
}

impl Elements<'_> {
    #[inline(always)]
    fn for_each(self, mut each: impl FnMut(usize)) {
        for (indices, bits) in self.index.as_chunks::<CHUNK>().0.iter().zip(self.lanes.0) {
            let lane =
                |lane: usize| each((self.base + indices[lane % CHUNK] * self.scale) as usize);
            if bits == !0 { (0..CHUNK).for_each(lane) } else { set_bits(bits).for_each(lane) }
        }
    }
}

/// Which shared memory is undefined.
pub(crate) struct SharedRecord {
    /// The same bytes again, with the bits set that are defined. Empty if nobody asks.
    shadow: Allocation,
    /// Some of those bits may be clear.
    is_dirty: bool,
    /// Why memory is undefined, for each `1 << shift` bytes. Empty until an undefined value is stored.
    origins: Vec<Undefined>,
    shift: u32,
    /// By variable: its bytes from the first that may be undefined. Empty while none may be.
    maybe_undefined: Vec<Range<usize>>,
    whole: Vec<Range<usize>>,
    /// Some load in this workgroup found an undefined byte.
    found_undefined: bool,
    /// An earlier workgroup loaded only what it had written, and all make the same accesses.
    proven: bool,
}

impl SharedRecord {
    /// `None` if there is not the memory for it.
    pub fn new(thread: &Thread<'_>) -> Option<Self> {
        let (function, follows) = (&thread.kernel.function, thread.interests.undefined_values);
        let bytes = |variable: &warpscope_kernel::Variable| match &variable.storage {
            Storage::Shared { bytes, .. } if follows => bytes.start as usize..bytes.end as usize,
            _ => 0..0,
        };
        let mut whole: Vec<_> = function.variables.iter().map(bytes).collect();
        while whole.pop_if(|bytes| Range::is_empty(bytes)).is_some() {}
        let len = if follows { function.shared_bytes } else { 0 };
        Some(Self {
            shadow: Allocation::zeroed("", len.into()).ok()?,
            is_dirty: true,
            origins: Vec::new(),
            shift: thread.code.shared_shift,
            maybe_undefined: Vec::new(),
            whole,
            found_undefined: true,
            proven: false,
        })
    }

    pub fn reset(&mut self, thread: &Thread<'_>) {
        self.proven |= thread.kernel.facts.shared_pattern_repeats && !self.found_undefined;
        self.found_undefined = false;
        self.origins.clear();
        self.maybe_undefined.clear();
        if self.proven || self.whole.is_empty() {
            if std::mem::take(&mut self.is_dirty) {
                self.shadow.bytes_mut().fill(!0);
            }
            return;
        }
        self.shadow.bytes_mut().fill(0);
        self.track_all();
        for (variable, bytes) in thread.kernel.function.variables.iter().zip(&self.whole) {
            if matches!(variable.storage, Storage::Shared { zeroed: true, .. }) {
                self.shadow.bytes_mut()[bytes.clone()].fill(!0);
            }
        }
    }

    fn track_all(&mut self) {
        self.is_dirty = true;
        self.maybe_undefined.clone_from(&self.whole);
    }

    pub fn shadow(&self) -> &Allocation {
        &self.shadow
    }

    /// False only if all of it is defined.
    #[inline(always)]
    pub fn may_hold_undefined(&self) -> bool {
        !self.maybe_undefined.is_empty()
    }

    /// Whether any of a variable may be undefined.
    #[inline]
    pub fn may_be_undefined(&mut self, variable: VariableId) -> bool {
        let Some(maybe_undefined) = self.maybe_undefined.get_mut(variable.index()) else {
            return false;
        };
        let marks = &self.shadow.bytes_mut()[maybe_undefined.clone()];
        let lines = 32 * marks.as_chunks().0.iter().take_while(|&&line| line == [!0; 32]).count();
        let defined = lines + marks[lines..].iter().take_while(|&&mark| mark == !0).count();
        maybe_undefined.start += defined;
        let may_be_undefined = !Range::is_empty(maybe_undefined);
        if defined > 0 && self.maybe_undefined.iter().all(Range::is_empty) {
            self.maybe_undefined.clear();
        }
        may_be_undefined
    }

    /// A scalar's undefined bits and their origin, if it has any.
    #[inline]
    pub fn load(&mut self, address: u32, bytes: u32) -> Option<(u64, Undefined)> {
        let marks = &self.shadow.bytes_mut()[address as usize..][..bytes as usize];
        let first = address as usize + marks.iter().position(|&mark| mark != !0)?;
        self.found_undefined = true;
        let bits = marks.iter().rfold(0, |bits, mark| bits << 8 | u64::from(!mark));
        Some((bits, self.origins.get(first >> self.shift).copied().unwrap_or(Undefined::Unnamed)))
    }

    /// The fast path to load elements of so many bytes.
    #[inline(always)]
    pub fn are_defined(&mut self, elements: Elements<'_>, bytes: u32) -> bool {
        let (marks, mut all) = (self.shadow.bytes_mut(), true);
        match bytes {
            4 => elements.for_each(|at| all &= marks[at..][..4] == [!0; 4]),
            _ => elements
                .for_each(|at| all &= marks[at..][..bytes as usize].iter().all(|&it| it == !0)),
        }
        all
    }

    /// The fast path to store defined elements.
    #[inline(always)]
    pub fn define(&mut self, elements: Elements<'_>, bytes: u32) {
        let marks = self.shadow.bytes_mut();
        match bytes {
            4 => elements.for_each(|at| marks[at..][..4].fill(!0)),
            _ => elements.for_each(|at| marks[at..][..bytes as usize].fill(!0)),
        }
    }

    /// `undefined` is what [`Self::load`] will give.
    #[inline]
    pub fn store(&mut self, address: u32, bytes: u32, undefined: Option<(u64, Undefined)>) {
        let (start, len) = (address as usize, bytes as usize);
        if let Some((_, origin)) = undefined {
            self.track_all();
            self.origins.resize(self.shadow.len().div_ceil(1 << self.shift), Undefined::Unnamed);
            self.origins[start >> self.shift..=(start + len - 1) >> self.shift].fill(origin);
        }
        let marks = !undefined.map_or(0, |(bits, _)| bits);
        self.shadow.bytes_mut()[start..][..len].copy_from_slice(&marks.to_le_bytes()[..len]);
    }
}
