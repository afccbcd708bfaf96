//! Host-visible memory, of which the host's reads can be seen.
//!
//! The memory is mapped twice. The library has one view, and the program the other. A page of the
//! program's view can be *guarded*: it is made inaccessible, so that touching it faults. The fault
//! is logged, and the access then goes ahead.
//!
//! Safety argument: only the program's view is ever made inaccessible, and only once a handler for
//! its faults is installed.
#![allow(unsafe_code)]

mod guards;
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
use crate::report_gap;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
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

    /// Guards the pages with these ascending bytes and no others, and forgets the reads so far.
    pub fn guard(&self, bytes: impl IntoIterator<Item = Range<u32>>) {
        let mut bytes = bytes.into_iter().peekable();
        if bytes.peek().is_none() {
            return self.guard.get().into_iter().for_each(|guard| guard.set([]));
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

    /// The bytes that the host has read in guarded pages. Of an instruction's, only the first.
    pub fn take_reads(&self) -> Vec<Range<u32>> {
        self.guard.get().map(|guard| guard.take_reads()).unwrap_or_default()
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        self.guard.get().inspect(|guard| guard.release());
    }
}
