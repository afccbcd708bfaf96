//! Lets a program's input and output reach mapped memory that warpscope's libraries guard.
//!
//! They see the host's reads by making pages inaccessible and catching the faults. A system
//! call does not fault on such a page: it fails. So `exec` preloads this library, which wraps the
//! C library's calls that hand a buffer to the system. Each asks them for another address of
//! the same bytes. In a process with no guarded pages, a wrapper only passes its arguments on.
//!
//! A fault in a thread that has blocked `SIGSEGV` kills the process, whatever its handlers. Threads
//! and handlers often block every signal, so the wrappers of those calls leave that one out, and
//! `SIGTRAP` too. When the program sets a handler for either, the libraries put theirs in front.
//!
//! # Safety
//! Each wrapper has the signature and the contract of the function that it is named after.
#![cfg(all(target_os = "linux", target_pointer_width = "64"))]
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use libc::{FILE, c_uint, iovec, msghdr, off_t, sighandler_t, sigset_t, sockaddr, socklen_t};

/// What the wrappers call in a library that guards pages.
struct Library {
    /// Takes a buffer's address, and how many of its bytes the call reads. Gives the address to use.
    redirect: extern "C" fn(usize, usize) -> usize,
    after_new_handler: extern "C" fn(),
}

/// One for Vulkan and one for OpenGL, in the order of their calls.
static LIBRARIES: [OnceLock<Library>; 2] = [const { OnceLock::new() }; _];

/// A fault on a guarded page, and the stop after its instruction.
const NEEDED_SIGNALS: [c_int; 2] = [libc::SIGSEGV, libc::SIGTRAP];

/// A library calls this before it first guards a page.
#[unsafe(no_mangle)]
extern "C" fn warpscope_join_wrappers(
    redirect: extern "C" fn(usize, usize) -> usize,
    after_new_handler: extern "C" fn(),
) {
    _ = LIBRARIES.iter().any(|slot| slot.set(Library { redirect, after_new_handler }).is_ok());
}

fn libraries() -> impl Iterator<Item = &'static Library> {
    LIBRARIES.iter().filter_map(OnceLock::get)
}

fn buffer(start: *mut c_void, len: usize, is_read: bool) -> *mut c_void {
    let bytes_read = if is_read { len } else { 0 };
    let moved = libraries().fold(start.expose_provenance(), |at, it| (it.redirect)(at, bytes_read));
    std::ptr::with_exposed_provenance_mut(moved)
}

/// Lives for as long as a call that sets this signal's handler.
struct NewHandler(c_int);

impl Drop for NewHandler {
    fn drop(&mut self) {
        if NEEDED_SIGNALS.contains(&self.0) {
            libraries().for_each(|library| (library.after_new_handler)());
        }
    }
}

/// A copy of the list with its buffers redirected, or `None` if it can stay as it is.
///
/// # Safety
/// `list` is null, or valid for `count` items.
unsafe fn buffers(list: *const iovec, count: c_int, is_read: bool) -> Option<Vec<iovec>> {
    let count =
        usize::try_from(count).ok().filter(|_| LIBRARIES[0].get().is_some() && !list.is_null())?;
    // SAFETY: the caller's promise.
    let given = unsafe { std::slice::from_raw_parts(list, count) };
    let moved = |it: &iovec| iovec { iov_base: buffer(it.iov_base, it.iov_len, is_read), ..*it };
    // A signal handler may be the caller, so nothing is allocated for other memory.
    let moves = given.iter().any(|it| buffer(it.iov_base, 0, false) != it.iov_base);
    moves.then(|| given.iter().map(moved).collect())
}

/// A copy of a message's header with its buffers redirected, and the list that it points to.
///
/// # Safety
/// `header` is null or valid.
unsafe fn message(header: *const msghdr, is_read: bool) -> Option<(msghdr, Vec<iovec>)> {
    // SAFETY: the caller's promise.
    unsafe {
        let mut copy = *header.as_ref()?;
        let mut list = buffers(copy.msg_iov, copy.msg_iovlen.try_into().ok()?, is_read)?;
        copy.msg_iov = list.as_mut_ptr();
        Some((copy, list))
    }
}

/// Gives the program's header what `recvmsg` has written to the copy.
struct Received(*mut msghdr, (msghdr, Vec<iovec>));

impl Drop for Received {
    fn drop(&mut self) {
        // SAFETY: it is the header that the copy was made from, which the call may write.
        unsafe { *self.0 = msghdr { msg_iov: (*self.0).msg_iov, ..self.1.0 } };
    }
}

/// A copy of the signals that a call would block, without the needed ones.
///
/// # Safety
/// `set` is null or valid.
unsafe fn without_faults(how: c_int, set: *const sigset_t) -> Option<sigset_t> {
    // SAFETY: the caller's promise.
    unsafe {
        let mut kept = *set.as_ref().filter(|_| how != libc::SIG_UNBLOCK)?;
        NEEDED_SIGNALS.iter().for_each(|signal| _ = libc::sigdelset(&mut kept, *signal));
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
    sigaction c"sigaction" (number: c_int, new: *const libc::sigaction, old: *mut libc::sigaction) -> c_int {
        let kept = new.as_ref().and_then(|new| {
            Some(libc::sigaction { sa_mask: without_faults(libc::SIG_BLOCK, &new.sa_mask)?, ..*new })
        });
        let new = kept.as_ref().map_or(new, std::ptr::from_ref);
        let _call = kept.is_some().then(|| NewHandler(number));
    }
    signal c"signal" (number: c_int, new: sighandler_t) -> sighandler_t { let _call = NewHandler(number); }
    __sysv_signal c"__sysv_signal" (number: c_int, new: sighandler_t) -> sighandler_t {
        let _call = NewHandler(number);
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
    preadv c"preadv" (file: c_int, list: *const iovec, count: c_int, at: off_t) -> isize {
        let moved = buffers(list, count, false);
        let list = moved.as_deref().map_or(list, <[iovec]>::as_ptr);
    }
    preadv64 c"preadv64" (file: c_int, list: *const iovec, count: c_int, at: off_t) -> isize {
        let moved = buffers(list, count, false);
        let list = moved.as_deref().map_or(list, <[iovec]>::as_ptr);
    }
    preadv2 c"preadv2" (file: c_int, list: *const iovec, count: c_int, at: off_t, flags: c_int) -> isize {
        let moved = buffers(list, count, false);
        let list = moved.as_deref().map_or(list, <[iovec]>::as_ptr);
    }
    preadv64v2 c"preadv64v2" (file: c_int, list: *const iovec, count: c_int, at: off_t, flags: c_int) -> isize {
        let moved = buffers(list, count, false);
        let list = moved.as_deref().map_or(list, <[iovec]>::as_ptr);
    }
    pwritev c"pwritev" (file: c_int, list: *const iovec, count: c_int, at: off_t) -> isize {
        let moved = buffers(list, count, true);
        let list = moved.as_deref().map_or(list, <[iovec]>::as_ptr);
    }
    pwritev64 c"pwritev64" (file: c_int, list: *const iovec, count: c_int, at: off_t) -> isize {
        let moved = buffers(list, count, true);
        let list = moved.as_deref().map_or(list, <[iovec]>::as_ptr);
    }
    pwritev2 c"pwritev2" (file: c_int, list: *const iovec, count: c_int, at: off_t, flags: c_int) -> isize {
        let moved = buffers(list, count, true);
        let list = moved.as_deref().map_or(list, <[iovec]>::as_ptr);
    }
    pwritev64v2 c"pwritev64v2" (file: c_int, list: *const iovec, count: c_int, at: off_t, flags: c_int) -> isize {
        let moved = buffers(list, count, true);
        let list = moved.as_deref().map_or(list, <[iovec]>::as_ptr);
    }
    sendmsg c"sendmsg" (socket: c_int, header: *const msghdr, flags: c_int) -> isize {
        let moved = message(header, true);
        let header = moved.as_ref().map_or(header, |(copy, _)| copy);
    }
    recvmsg c"recvmsg" (socket: c_int, header: *mut msghdr, flags: c_int) -> isize {
        let mut moved = message(header, false).map(|copy| Received(header, copy));
        let header = moved.as_mut().map_or(header, |it| &mut it.1.0);
    }
    getrandom c"getrandom" (to: Bytes, len: usize, flags: c_uint) -> isize {
        let to = buffer(to, len, false);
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

/// The C library's version loads whole vectors that start before the bytes it is given, which would
/// pass for a read of those. So it is made to search the unguarded view.
#[unsafe(no_mangle)]
unsafe extern "C" fn memrchr(start: Bytes, byte: c_int, len: usize) -> Bytes {
    static NEXT: Next = Next(c"memrchr", AtomicPtr::new(std::ptr::null_mut()));
    type Function = unsafe extern "C" fn(Bytes, c_int, usize) -> Bytes;
    let moved = buffer(start, len, true);
    // SAFETY: as for the other wrappers.
    let found = unsafe { std::mem::transmute::<Bytes, Function>(NEXT.get())(moved, byte, len) };
    if found.is_null() { found } else { start.wrapping_byte_add(found.addr() - moved.addr()) }
}
