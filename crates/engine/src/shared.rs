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

/// The cells that one load of a `u64` tests.
const AT_ONCE: usize = 8;

/// Where the active lanes' elements start. Each is at the start of a cell.
#[derive(Clone, Copy)]
pub(crate) struct Elements<'a> {
    pub lanes: &'a Mask,
    pub base: u32,
    pub scale: u32,
    pub index: &'a [u32],
}

impl Elements<'_> {
    #[inline(always)]
    fn for_each(self, mut each: impl FnMut(u32)) {
        for (indices, bits) in self.index.as_chunks::<CHUNK>().0.iter().zip(self.lanes.0) {
            let lane = |lane: usize| each(self.base + indices[lane % CHUNK] * self.scale);
            if bits == !0 { (0..CHUNK).for_each(lane) } else { set_bits(bits).for_each(lane) }
        }
    }
}

/// Which shared memory is undefined. It is tracked in *cells*, each as wide as the narrowest access.
pub(crate) struct SharedRecord {
    bytes: usize,
    /// By cell: 1 if it is undefined. Empty while none is, or nobody asks. Otherwise it runs on by
    /// `AT_ONCE`.
    cells: Vec<u8>,
    /// By cell: why it is undefined. Empty until an undefined value is stored.
    origins: Vec<Undefined>,
    /// By byte of an undefined cell: its undefined bits. Empty while those are all of them.
    bits: Vec<u8>,
    /// A cell has `1 << shift` bytes.
    pub shift: u32,
    /// By variable: its cells from the first that may be undefined.
    maybe_undefined: Vec<Range<usize>>,
    whole: Vec<Range<usize>>,
    /// Some load in this workgroup found an undefined cell.
    found_undefined: bool,
    /// An earlier workgroup loaded only what it had written, and all make the same accesses.
    proven: bool,
}

impl SharedRecord {
    pub fn new(thread: &Thread<'_>) -> Self {
        let function = &thread.kernel.function;
        let shift = thread.code.shared_shift;
        let cells = |variable: &warpscope_kernel::Variable| match &variable.storage {
            Storage::Shared { bytes, .. } if thread.interests.undefined_values => {
                (bytes.start >> shift) as usize..bytes.end.div_ceil(1 << shift) as usize
            }
            _ => 0..0,
        };
        let mut whole: Vec<_> = function.variables.iter().map(cells).collect();
        while whole.pop_if(|cells| Range::is_empty(cells)).is_some() {}
        Self {
            bytes: function.shared_bytes as usize,
            cells: Vec::new(),
            origins: Vec::new(),
            bits: Vec::new(),
            shift,
            maybe_undefined: Vec::new(),
            whole,
            found_undefined: true,
            proven: false,
        }
    }

    pub fn reset(&mut self, thread: &Thread<'_>) {
        self.proven |= thread.kernel.facts.shared_pattern_repeats && !self.found_undefined;
        self.found_undefined = false;
        self.cells.clear();
        self.origins.clear();
        self.bits.clear();
        self.maybe_undefined.clear();
        if self.proven || self.whole.is_empty() {
            return;
        }
        self.track_all(true);
        for (variable, cells) in thread.kernel.function.variables.iter().zip(&self.whole) {
            if matches!(variable.storage, Storage::Shared { zeroed: true, .. }) {
                self.cells[cells.clone()].fill(0);
            }
        }
    }

    fn track_all(&mut self, are_new_cells_undefined: bool) {
        let count = self.bytes.div_ceil(1 << self.shift) + AT_ONCE;
        self.cells.resize(count, are_new_cells_undefined.into());
        self.maybe_undefined.clone_from(&self.whole);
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
        let defined =
            self.cells[maybe_undefined.clone()].iter().take_while(|&&cell| cell == 0).count();
        maybe_undefined.start += defined;
        let may_be_undefined = !Range::is_empty(maybe_undefined);
        if defined > 0 && self.maybe_undefined.iter().all(Range::is_empty) {
            self.maybe_undefined.clear();
        }
        may_be_undefined
    }

    #[inline]
    fn cells_of(&self, address: u32, bytes: u32) -> Range<usize> {
        (address >> self.shift) as usize..((address + bytes - 1) >> self.shift) as usize + 1
    }

    /// A scalar's undefined bits and their origin, if it has any.
    /// Only for a variable that may be undefined.
    #[inline]
    pub fn load(&mut self, address: u32, bytes: u32) -> Option<(u64, Undefined)> {
        let cell = self.cells_of(address, bytes).find(|&cell| self.cells[cell] != 0)?;
        self.found_undefined = true;
        let of_byte = |at: usize| match self.cells[at >> self.shift] {
            0 => 0,
            _ => self.bits.get(at).copied().unwrap_or(!0),
        };
        let all = (address as usize..).take(bytes as usize).map(of_byte);
        let bits = all.enumerate().fold(0, |bits, (at, byte)| bits | u64::from(byte) << (8 * at));
        (bits != 0).then(|| (bits, self.origins.get(cell).copied().unwrap_or(Undefined::Unnamed)))
    }

    /// The fast path to load elements of so many bytes. False unless all are surely defined. Only for
    /// a variable that may be undefined.
    #[inline(always)]
    pub fn are_defined(&self, elements: Elements<'_>, bytes: u32) -> bool {
        let (count, mut found) = ((bytes >> self.shift) as usize, 0);
        elements.for_each(|address| {
            let cells = self.cells[(address >> self.shift) as usize..].first_chunk();
            found |= cells.map_or(!0, |&cells| u64::from_le_bytes(cells));
        });
        (1..=AT_ONCE).contains(&count) && found << (8 * (AT_ONCE - count)) == 0
    }

    /// The fast path to store defined elements. Only for a variable that may be undefined.
    #[inline(always)]
    pub fn define(&mut self, elements: Elements<'_>, bytes: u32) {
        for offset in (0..bytes).step_by(1 << self.shift) {
            elements
                .for_each(|address| self.cells[((address + offset) >> self.shift) as usize] = 0);
        }
    }

    /// `undefined` is what [`Self::load`] will give.
    #[inline]
    pub fn store(&mut self, address: u32, bytes: u32, undefined: Option<(u64, Undefined)>) {
        let cells = self.cells_of(address, bytes);
        if let Some((bits, origin)) = undefined {
            self.track_all(false);
            self.origins.resize(self.cells.len(), Undefined::Unnamed);
            self.origins[cells.clone()].fill(origin);
            if bits != !0 || !self.bits.is_empty() {
                self.bits.resize(self.cells.len() << self.shift, !0);
                let bits = &bits.to_le_bytes()[..bytes as usize];
                self.bits[address as usize..][..bits.len()].copy_from_slice(bits);
            }
        }
        if self.may_hold_undefined() {
            self.cells[cells].fill(undefined.is_some().into());
        }
    }
}
