//! Bytes that any thread may read and write at any time.
//!
//! Safety argument: no Rust reference to the bytes exists while an allocation is shared, except
//! through the `unsafe` [`Allocation::as_slice`]. Host copies and the engine use relaxed atomics,
//! or vector moves in assembly, which behave as those do. A shader's race therefore gives
//! unspecified values and nothing worse.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::fmt;
use std::ops::Range;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};

/// Offsets within an allocation are 32 bits wide.
pub const MAX_ALLOCATION_BYTES: u64 = u32::MAX as u64;

/// Vulkan promises mappings this alignment, and vector moves are fastest on it.
const ALIGNMENT: usize = 64;

/// Bytes past the end of an allocation that may be read, so that two vectors can start at any word.
pub const SLACK: usize = 128;

/// Unique in the process, and never 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct AllocationId(pub u32);

/// The storage behind buffers and images. Resources that alias share one allocation.
pub struct Allocation {
    id: AllocationId,
    name: String,
    /// The bytes whose initial contents no shader may rely on.
    undefined: Vec<Range<u32>>,
    /// Frees the bytes when it is dropped.
    _owner: Box<dyn Send + Sync + RefUnwindSafe + UnwindSafe>,
    start: NonNull<u8>,
    len: usize,
}

/// Memory from the system's allocator.
struct HeapBlock(NonNull<u8>, Layout);

// SAFETY: it only frees the block, which any thread may do.
unsafe impl Send for HeapBlock {}
// SAFETY: a shared reference gives access to nothing.
unsafe impl Sync for HeapBlock {}

// SAFETY: the block is owned, and shared access follows the module's safety argument.
unsafe impl Send for Allocation {}
// SAFETY: as for `Send`.
unsafe impl Sync for Allocation {}

/// An allocation was past [`MAX_ALLOCATION_BYTES`], or the system refused it.
#[derive(Clone, Debug)]
pub struct OutOfMemory {
    pub name: String,
    pub bytes: u64,
}

impl fmt::Display for OutOfMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = if self.bytes > MAX_ALLOCATION_BYTES {
            "a resource must be smaller than 4 GiB"
        } else {
            "there is not that much memory"
        };
        // Sizes saturate.
        let over = if self.bytes == u64::MAX { "over " } else { "" };
        write!(f, "`{}` needs {over}{} bytes, but {cause}", self.name, self.bytes)
    }
}

impl std::error::Error for OutOfMemory {}

/// Strided and scattered accesses to small pages spend most of their time translating addresses.
#[cfg(target_os = "linux")]
fn prefer_huge_pages(start: NonNull<u8>, len: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = start.addr().get().wrapping_neg() % HUGE_PAGE;
    let whole = len.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if whole > 0 {
        // SAFETY: the range lies in the allocation, and this advice changes no contents.
        unsafe { libc::madvise(start.as_ptr().add(skipped).cast(), whole, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages(_: NonNull<u8>, _: usize) {}

impl Allocation {
    pub fn zeroed(name: impl Into<String>, bytes: u64) -> Result<Self, OutOfMemory> {
        let name = name.into();
        let refused = || OutOfMemory { name: name.clone(), bytes };
        let len = u32::try_from(bytes).map_err(|_| refused())? as usize;
        // Aligned by hand: the system zeroes lazily only at its natural alignment.
        let padded = len.checked_add(ALIGNMENT + SLACK).ok_or_else(refused)?;
        let layout = Layout::array::<u8>(padded).map_err(|_| refused())?;
        // Not the global allocator, which may end the process rather than refuse.
        // SAFETY: the layout is not empty.
        let block = NonNull::new(unsafe { System.alloc_zeroed(layout) }).ok_or_else(refused)?;
        // SAFETY: the block has `ALIGNMENT` spare bytes.
        let start = unsafe { block.add(block.addr().get().wrapping_neg() % ALIGNMENT) };
        prefer_huge_pages(start, len);
        // SAFETY: the block is zeroed, has room for the slack, and lives until it is dropped.
        Ok(unsafe { Self::from_raw(name, start, len as u32, HeapBlock(block, layout)) })
    }

    /// An allocation in memory that `owner` provides.
    ///
    /// # Safety
    /// `start` must be aligned to 64 bytes. The `len` bytes from there and [`SLACK`] more must be
    /// initialised, stay readable and writable until `owner` is dropped, and have no references.
    pub unsafe fn from_raw(
        name: String,
        start: NonNull<u8>,
        len: u32,
        owner: impl Send + Sync + RefUnwindSafe + UnwindSafe + 'static,
    ) -> Self {
        static NEXT_ID: AtomicU32 = AtomicU32::new(1);
        let id = AllocationId(NEXT_ID.fetch_add(1, Relaxed));
        Self { id, name, undefined: Vec::new(), _owner: Box::new(owner), start, len: len as usize }
    }

    pub fn from_bytes(name: impl Into<String>, bytes: &[u8]) -> Result<Self, OutOfMemory> {
        let mut allocation = Self::zeroed(name, bytes.len() as u64)?;
        allocation.bytes_mut().copy_from_slice(bytes);
        Ok(allocation)
    }

    /// Marks the initial contents as something that no shader may rely on.
    #[must_use]
    pub fn undefined(self) -> Self {
        let all = 0..self.len as u32;
        self.undefined_in(Vec::from([all]))
    }

    /// As [`Self::undefined`], for only these bytes, which are in ascending order.
    #[must_use]
    pub fn undefined_in(mut self, parts: Vec<Range<u32>>) -> Self {
        self.undefined = parts;
        self
    }

    pub fn undefined_parts(&self) -> &[Range<u32>] {
        &self.undefined
    }

    pub fn starts_undefined(&self) -> bool {
        !self.undefined.is_empty()
    }

    pub fn id(&self) -> AllocationId {
        self.id
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The device address of byte 0. The id is its high half, so an overrun never lands in
    /// another allocation by accident.
    pub fn device_address(&self) -> u64 {
        u64::from(self.id.0) << 32
    }

    /// Aligned to 64 bytes, and valid for `len` bytes while the allocation lives.
    pub fn as_ptr(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the bytes are initialised, and `&mut self` excludes other access.
        unsafe { std::slice::from_raw_parts_mut(self.as_ptr(), self.len) }
    }

    /// # Safety
    /// Nothing may write the allocation while the slice lives.
    pub unsafe fn as_slice(&self) -> &[u8] {
        // SAFETY: the bytes are initialised, and the caller excludes writers.
        unsafe { std::slice::from_raw_parts(self.as_ptr(), self.len) }
    }

    /// A range as unaligned head, whole words and tail. Panics if it is out of range.
    fn cells(&self, offset: usize, len: usize) -> (&[AtomicU8], &[AtomicU32], &[AtomicU8]) {
        // SAFETY: the bytes are initialised, and atomics allow shared mutation.
        let all = unsafe { std::slice::from_raw_parts(self.as_ptr().cast::<AtomicU8>(), self.len) };
        // SAFETY: any four atomic bytes are a valid atomic word.
        unsafe { all[offset..][..len].align_to() }
    }

    /// Panics if the range is outside the allocation.
    pub fn read(&self, offset: usize, into: &mut [u8]) {
        let (head, words, tail) = self.cells(offset, into.len());
        let (into_head, rest) = into.split_at_mut(head.len());
        let (into_words, into_tail) = rest.split_at_mut(words.len() * 4);
        for (byte, cell) in into_head.iter_mut().zip(head).chain(into_tail.iter_mut().zip(tail)) {
            *byte = cell.load(Relaxed);
        }
        for (bytes, cell) in into_words.as_chunks_mut().0.iter_mut().zip(words) {
            *bytes = cell.load(Relaxed).to_ne_bytes();
        }
    }

    /// Panics if the range is outside the allocation.
    pub fn write(&self, offset: usize, from: &[u8]) {
        let (head, words, tail) = self.cells(offset, from.len());
        let (from_head, rest) = from.split_at(head.len());
        let (from_words, from_tail) = rest.split_at(words.len() * 4);
        for (byte, cell) in from_head.iter().zip(head).chain(from_tail.iter().zip(tail)) {
            cell.store(*byte, Relaxed);
        }
        for (bytes, cell) in from_words.as_chunks().0.iter().zip(words) {
            cell.store(u32::from_ne_bytes(*bytes), Relaxed);
        }
    }

    pub fn to_vec(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.len];
        self.read(0, &mut bytes);
        bytes
    }
}

impl Drop for HeapBlock {
    fn drop(&mut self) {
        // SAFETY: the block was allocated with this layout.
        unsafe { System.dealloc(self.0.as_ptr(), self.1) }
    }
}

impl fmt::Debug for Allocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` ({} bytes)", self.name, self.len)
    }
}

/// Part of an allocation, seen as a buffer. It must lie inside the allocation.
#[derive(Clone, Debug)]
pub struct BufferRange {
    pub allocation: Arc<Allocation>,
    pub offset: u32,
    pub len: u32,
    /// The buffer's own name, where several share the allocation.
    pub label: Option<Arc<str>>,
}

/// A buffer that shaders can reach through pointers, with the device address of its first byte.
#[derive(Clone, Debug)]
pub struct Addressable {
    pub address: u64,
    pub range: BufferRange,
}

/// At warpscope's own address, as opposed to one that another driver chose.
impl From<BufferRange> for Addressable {
    fn from(range: BufferRange) -> Self {
        Self { address: range.device_address(), range }
    }
}

impl Addressable {
    pub fn end(&self) -> u64 {
        self.address.saturating_add(self.range.len.into())
    }

    /// The buffer that a pointer lies in, or else the one that it seems to have overrun.
    pub fn find(all: &[Self], pointer: u64) -> Option<&Self> {
        let is_near = |it: &&Self| pointer < it.end() || it.address >> 32 == pointer >> 32;
        all.iter().filter(|it| it.address <= pointer).filter(is_near).max_by_key(|it| it.end())
    }
}

impl BufferRange {
    pub fn whole(allocation: Arc<Allocation>) -> Self {
        Self { len: allocation.len() as u32, allocation, offset: 0, label: None }
    }

    /// A part of this range, or `None` if it does not fit.
    pub fn slice(&self, offset: u64, len: u64) -> Option<Self> {
        (offset.checked_add(len)? <= u64::from(self.len)).then(|| Self {
            offset: self.offset + offset as u32,
            len: len as u32,
            ..self.clone()
        })
    }

    /// Its bytes, as offsets into the allocation.
    pub fn bytes(&self) -> Range<u32> {
        self.offset..self.offset + self.len
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.allocation.id() == other.allocation.id()
            && self.offset < other.bytes().end
            && other.offset < self.bytes().end
    }

    /// The part of it that lies in these bytes of the allocation, unless that is empty.
    pub fn within(&self, bytes: Range<u32>) -> Option<Self> {
        let (start, end) = (bytes.start.max(self.offset), bytes.end.min(self.bytes().end));
        (start < end).then(|| Self { offset: start, len: end - start, ..self.clone() })
    }

    pub fn name(&self) -> &str {
        self.label.as_deref().unwrap_or(self.allocation.name())
    }

    pub fn device_address(&self) -> u64 {
        self.allocation.device_address() + u64::from(self.offset)
    }

    pub fn to_vec(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.len as usize];
        self.allocation.read(self.offset as usize, &mut bytes);
        bytes
    }
}
