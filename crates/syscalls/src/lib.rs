//! Lets a program's input and output reach mapped memory that warpscope's libraries guard.
//!
//! They see the host's reads by making pages inaccessible and catching the faults. A system
//! call does not fault on such a page: it fails. So `exec` preloads this library, which wraps the
//! C library's calls that hand a buffer to the system. Each asks them for another address of
//! the same bytes. In a process with no guarded pages, a wrapper only passes its arguments on.
//!
//! A fault in a thread that has blocked `SIGSEGV` kills the process, whatever its handlers. Threads
//! often block every signal at their start, so the wrappers of those calls leave that one out.
//!
//! # Safety
//! Each wrapper has the signature and the contract of the function that it is named after.
#![cfg(all(target_os = "linux", target_pointer_width = "64"))]
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use libc::{FILE, iovec, off_t, sigset_t, sockaddr, socklen_t};

/// Takes a buffer's address, its length and whether the call reads it. Gives the address to use.
type Redirect = extern "C" fn(usize, usize, bool) -> usize;

/// One for the Vulkan driver and one for the OpenGL library, in the order of their calls.
static REDIRECTS: [OnceLock<Redirect>; 2] = [const { OnceLock::new() }; _];

/// A library calls this before it first guards a page.
#[unsafe(no_mangle)]
extern "C" fn warpscope_redirect_buffers(redirect: Redirect) {
    _ = REDIRECTS.iter().any(|slot| slot.set(redirect).is_ok());
}

fn buffer(start: *mut c_void, len: usize, is_read: bool) -> *mut c_void {
    REDIRECTS.iter().filter_map(OnceLock::get).fold(start, |start, redirect| {
        std::ptr::with_exposed_provenance_mut(redirect(start.expose_provenance(), len, is_read))
    })
}

/// A copy of the list with its buffers redirected, or `None` if it can stay as it is.
///
/// # Safety
/// `list` is null, or valid for `count` items.
unsafe fn buffers(list: *const iovec, count: c_int, is_read: bool) -> Option<Vec<iovec>> {
    let count =
        usize::try_from(count).ok().filter(|_| REDIRECTS[0].get().is_some() && !list.is_null())?;
    // SAFETY: the caller's promise.
    let given = unsafe { std::slice::from_raw_parts(list, count) };
    let moved = |it: &iovec| iovec { iov_base: buffer(it.iov_base, it.iov_len, is_read), ..*it };
    // A signal handler may be the caller, so nothing is allocated for other memory.
    let moves = given.iter().any(|it| buffer(it.iov_base, 0, false) != it.iov_base);
    moves.then(|| given.iter().map(moved).collect())
}

/// A copy of the signals that a call would block, without `SIGSEGV`.
///
/// # Safety
/// `set` is null or valid.
unsafe fn without_faults(how: c_int, set: *const sigset_t) -> Option<sigset_t> {
    // SAFETY: the caller's promise.
    unsafe {
        let mut kept = *set.as_ref().filter(|_| how != libc::SIG_UNBLOCK)?;
        libc::sigdelset(&mut kept, libc::SIGSEGV);
        Some(kept)
    }
}

/// The definition that a wrapper hides.
struct Next(&'static CStr, AtomicPtr<c_void>);

impl Next {
    fn get(&self) -> *mut c_void {
        if self.1.load(Relaxed).is_null() {
            // SAFETY: the name is a C string.
            self.1.store(unsafe { libc::dlsym(libc::RTLD_NEXT, self.0.as_ptr()) }, Relaxed);
        }
        self.1.load(Relaxed)
    }
}

/// After each signature stands the statement that redirects its arguments. Most calls are points of
/// cancellation, so they may unwind.
macro_rules! wrap {
    ($($name:ident $symbol:literal ($($argument:ident: $type:ty),*) -> $result:ty { $($redirect:tt)* })*) => {
        /// Looking a definition up is not safe in a signal handler, so that is done at the start.
        #[used]
        #[unsafe(link_section = ".init_array")]
        static LOOK_UP_ALL: extern "C" fn() = {
            extern "C" fn look_up_all() {
                $($name::NEXT.get();)*
            }
            look_up_all
        };

        $(mod $name {
            use super::*;

            pub static NEXT: Next = Next($symbol, AtomicPtr::new(std::ptr::null_mut()));

            #[unsafe(no_mangle)]
            unsafe extern "C-unwind" fn $name($($argument: $type),*) -> $result {
                type Function = unsafe extern "C-unwind" fn($($type),*) -> $result;
                // SAFETY: the C library defines it with this signature, and the caller keeps to its
                // contract. A redirected buffer is the same memory.
                unsafe {
                    $($redirect)*
                    std::mem::transmute::<*mut c_void, Function>(NEXT.get())($($argument),*)
                }
            }
        })*
    };
}

type Bytes = *mut c_void;

wrap! {
    sigprocmask c"sigprocmask" (how: c_int, set: *const sigset_t, old: *mut sigset_t) -> c_int {
        let kept = without_faults(how, set);
        let set = kept.as_ref().map_or(set, std::ptr::from_ref);
    }
    pthread_sigmask c"pthread_sigmask" (how: c_int, set: *const sigset_t, old: *mut sigset_t) -> c_int {
        let kept = without_faults(how, set);
        let set = kept.as_ref().map_or(set, std::ptr::from_ref);
    }
    read c"read" (file: c_int, to: Bytes, len: usize) -> isize { let to = buffer(to, len, false); }
    write c"write" (file: c_int, from: Bytes, len: usize) -> isize { let from = buffer(from, len, true); }
    pread c"pread" (file: c_int, to: Bytes, len: usize, at: off_t) -> isize {
        let to = buffer(to, len, false);
    }
    pread64 c"pread64" (file: c_int, to: Bytes, len: usize, at: off_t) -> isize {
        let to = buffer(to, len, false);
    }
    pwrite c"pwrite" (file: c_int, from: Bytes, len: usize, at: off_t) -> isize {
        let from = buffer(from, len, true);
    }
    pwrite64 c"pwrite64" (file: c_int, from: Bytes, len: usize, at: off_t) -> isize {
        let from = buffer(from, len, true);
    }
    readv c"readv" (file: c_int, list: *const iovec, count: c_int) -> isize {
        let moved = buffers(list, count, false);
        let list = moved.as_deref().map_or(list, <[iovec]>::as_ptr);
    }
    writev c"writev" (file: c_int, list: *const iovec, count: c_int) -> isize {
        let moved = buffers(list, count, true);
        let list = moved.as_deref().map_or(list, <[iovec]>::as_ptr);
    }
    recv c"recv" (socket: c_int, to: Bytes, len: usize, flags: c_int) -> isize {
        let to = buffer(to, len, false);
    }
    send c"send" (socket: c_int, from: Bytes, len: usize, flags: c_int) -> isize {
        let from = buffer(from, len, true);
    }
    recvfrom c"recvfrom" (
        socket: c_int, to: Bytes, len: usize, flags: c_int, peer: *mut sockaddr, room: *mut socklen_t
    ) -> isize {
        let to = buffer(to, len, false);
    }
    sendto c"sendto" (
        socket: c_int, from: Bytes, len: usize, flags: c_int, peer: *const sockaddr, room: socklen_t
    ) -> isize {
        let from = buffer(from, len, true);
    }
    fread c"fread" (to: Bytes, size: usize, count: usize, file: *mut FILE) -> usize {
        let to = buffer(to, size.saturating_mul(count), false);
    }
    fread_unlocked c"fread_unlocked" (to: Bytes, size: usize, count: usize, file: *mut FILE) -> usize {
        let to = buffer(to, size.saturating_mul(count), false);
    }
    fwrite c"fwrite" (from: Bytes, size: usize, count: usize, file: *mut FILE) -> usize {
        let from = buffer(from, size.saturating_mul(count), true);
    }
    fwrite_unlocked c"fwrite_unlocked" (from: Bytes, size: usize, count: usize, file: *mut FILE) -> usize {
        let from = buffer(from, size.saturating_mul(count), true);
    }
}
