//! Host-visible memory, of which the host's accesses can be seen.
//!
//! The memory is mapped twice. The library has one view, and the program the other. A page of the
//! program's view can be *guarded*: it is made inaccessible, so that touching it faults. An access
//! to forbidden bytes is logged, and each then goes ahead.
//!
//! Another driver's memory has only the one view. Its guard must be lifted before the library or
//! that driver uses it.
//!
//! Safety argument: only the program's view is ever made inaccessible, and only once a handler for
//! its faults is installed.
#![allow(unsafe_code)]

mod guards;
mod pending;
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(not(target_arch = "x86_64"), path = "portable.rs")]
mod processor;
mod signals;

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::FromRawFd;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use memmap2::MmapRaw;
use warpscope_memory::{Allocation, BufferRange, SLACK};

use self::guards::Guard;
pub(crate) use self::pending::left_pending;
use crate::report_gap;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The forbidden bytes of an access.
pub struct HostAccess {
    pub bytes: Range<u32>,
    pub is_write: bool,
}

pub struct Mapping {
    /// The addresses of the program's view and of the library's.
    host: usize,
    device: usize,
    len: u32,
    /// The bytes from the start that are whole pages, and hold nothing else.
    guardable: usize,
    /// `None` for another driver's memory.
    views: Option<[MmapRaw; 2]>,
    /// Claimed when a page is first guarded.
    guard: OnceLock<&'static Guard>,
}

impl Mapping {
    /// Of zeros.
    pub fn new(len: u32) -> io::Result<Arc<Self>> {
        // SAFETY: the name is a C string, and the new descriptor has no other owner.
        let file = unsafe {
            match libc::memfd_create(c"warpscope".as_ptr(), libc::MFD_CLOEXEC) {
                -1 => return Err(io::Error::last_os_error()),
                descriptor => File::from_raw_fd(descriptor),
            }
        };
        file.set_len((len as usize + SLACK).next_multiple_of(guards::page_bytes()) as u64)?;
        let views = [MmapRaw::map_raw(&file)?, MmapRaw::map_raw(&file)?];
        let [host, device] = views.each_ref().map(|view| view.as_mut_ptr().expose_provenance());
        let (guardable, views) = (views[0].len(), Some(views));
        Ok(Arc::new(Self { host, device, len, guardable, views, guard: OnceLock::new() }))
    }

    /// Of another driver's memory. `has_last_page` says that nothing else lies after it in its page.
    ///
    /// # Safety
    /// `start` is aligned to a word, and valid for `len` bytes until the mapping is dropped.
    pub unsafe fn in_place(start: *mut u8, len: u32, has_last_page: bool) -> Arc<Self> {
        let (host, page) = (start.expose_provenance(), guards::page_bytes());
        let guardable = match has_last_page {
            _ if !host.is_multiple_of(page) => 0,
            true => (len as usize).next_multiple_of(page),
            false => len as usize / page * page,
        };
        Arc::new(Self { host, device: host, len, guardable, views: None, guard: OnceLock::new() })
    }

    pub fn page_bytes() -> u64 {
        guards::page_bytes() as u64
    }

    /// Its whole words, through the library's view.
    pub fn words(&self) -> &[AtomicU32] {
        // SAFETY: the view is aligned and lives as long as this, and atomics allow shared mutation.
        unsafe {
            std::slice::from_raw_parts(self.unguarded_pointer().cast(), self.len as usize / 4)
        }
    }

    /// The start and length of those of the bytes that it has, in the library's view.
    fn locate(&self, bytes: Range<u32>) -> (*const u8, usize) {
        let start = self.unguarded_pointer().wrapping_add(bytes.start as usize);
        (start, (bytes.start..bytes.end.min(self.len)).len())
    }

    /// Those of the bytes that it has, through the library's view.
    pub fn read(&self, bytes: Range<u32>) -> Vec<u8> {
        let mut copy = Vec::new();
        self.read_into(bytes, &mut copy);
        copy
    }

    /// As `read`, in place of what `copy` held.
    pub fn read_into(&self, bytes: Range<u32>, copy: &mut Vec<u8>) {
        let (start, len) = self.locate(bytes);
        copy.clear();
        copy.reserve_exact(len);
        // SAFETY: the bytes lie in the view, and the vector has room for them. A racing write by
        // the program gives unspecified values.
        unsafe {
            start.copy_to_nonoverlapping(copy.as_mut_ptr(), len);
            copy.set_len(len);
        }
    }

    /// Whether `read` would give this.
    pub fn holds(&self, bytes: Range<u32>, copy: &[u8]) -> bool {
        let (start, len) = self.locate(bytes);
        // SAFETY: both have `len` bytes. A racing write by the program gives either answer.
        len == copy.len() && unsafe { libc::memcmp(start.cast(), copy.as_ptr().cast(), len) } == 0
    }

    /// Gives a range of another allocation the bytes that this has at the same offsets.
    pub fn copy_to(&self, mirror: &BufferRange) {
        let (start, len) = self.locate(mirror.bytes());
        assert!(mirror.bytes().end as usize <= mirror.allocation.len());
        // SAFETY: the bytes lie in the view and in the allocation, whose contents may always change.
        unsafe { start.copy_to(mirror.allocation.as_ptr().add(mirror.offset as usize), len) };
    }

    /// The library's view, for the engine.
    pub fn allocation(self: &Arc<Self>, name: &str) -> Allocation {
        let view = self.views.as_ref().map(|[_, device]| device.as_mut_ptr());
        let start = view.and_then(NonNull::new).expect("the memory is warpscope's own");
        // SAFETY: the view starts on a page, includes the slack, and is never guarded.
        unsafe { Allocation::from_raw(name.to_owned(), start, self.len, self.clone()) }
    }

    pub fn host_pointer(&self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.host)
    }

    /// The start of the library's view.
    pub fn unguarded_pointer(&self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.device)
    }

    /// Forbids the host these bytes and no others. They ascend, and do not overlap.
    pub fn guard(&self, bytes: impl IntoIterator<Item = Range<u32>>) {
        let mut bytes: Vec<_> = bytes.into_iter().collect();
        while bytes.pop_if(|last| last.end as usize > self.guardable).is_some() {
            let message = "the host's reads of mapped memory were not all seen, since the driver \
                           keeps other data on the same pages";
            report_gap(
                message,
                Some("`--driver warpscope` sees them, in a program that only computes"),
            );
        }
        if bytes.is_empty() {
            return self.guard.get().into_iter().for_each(|guard| guard.set(Vec::new()));
        }
        if !signals::install() {
            let message = "the host's reads of mapped memory were not all seen, since the program \
                           keeps replacing the handler of SIGSEGV";
            return report_gap(message, None);
        }
        // SAFETY: both views are whole pages, and the guard is released before they are unmapped.
        let claim = || unsafe {
            Guard::claim(self.host_pointer(), self.unguarded_pointer(), self.guardable)
        };
        self.guard.get_or_init(claim).set(bytes);
    }

    /// The host's accesses to forbidden bytes since it was last asked. One stands for its page.
    pub fn take_races(&self) -> Vec<HostAccess> {
        let log = self.guard.get().map(|guard| guard.take_log()).unwrap_or_default();
        if log.is_incomplete {
            report_gap(
                "the host's accesses to mapped memory were not all checked, on pages that also \
                 hold bytes which work in flight writes",
                Some("keep what the host uses meanwhile on other pages, of 4 KiB, or wait first"),
            );
        }
        log.races
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        self.take_races();
        self.guard.get().inspect(|guard| guard.release());
    }
}
