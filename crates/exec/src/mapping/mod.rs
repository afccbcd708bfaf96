//! Host-visible memory, of which the host's accesses can be seen.
//!
//! The memory is mapped twice. The library has one view, and the program the other. A page of the
//! program's view can be *guarded*: it is made inaccessible, so that touching it faults. An access
//! to forbidden bytes is logged, and each then goes ahead.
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
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use memmap2::MmapRaw;
use warpscope_memory::{Allocation, SLACK};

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
    host: MmapRaw,
    device: MmapRaw,
    len: u32,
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
        let (host, device) = (MmapRaw::map_raw(&file)?, MmapRaw::map_raw(&file)?);
        Ok(Arc::new(Self { host, device, len, guard: OnceLock::new() }))
    }

    /// The library's view, for the engine.
    pub fn allocation(self: &Arc<Self>, name: &str) -> Allocation {
        let start = NonNull::new(self.device.as_mut_ptr()).expect("nothing is mapped at zero");
        // SAFETY: the view starts on a page, includes the slack, and is never guarded.
        unsafe { Allocation::from_raw(name.to_owned(), start, self.len, self.clone()) }
    }

    pub fn host_pointer(&self) -> *mut u8 {
        self.host.as_mut_ptr()
    }

    /// The start of the library's view.
    pub fn unguarded_pointer(&self) -> *mut u8 {
        self.device.as_mut_ptr()
    }

    /// Forbids the host these bytes and no others. They ascend, and do not overlap.
    pub fn guard(&self, bytes: impl IntoIterator<Item = Range<u32>>) {
        let bytes: Vec<_> = bytes.into_iter().collect();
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
            Guard::claim(self.host_pointer(), self.device.as_mut_ptr(), self.host.len())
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
