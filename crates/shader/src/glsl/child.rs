//! Runs a piece of work in a copy of this process, so that a crash ends only the copy.
//!
//! A handler for faults could not do this job: a library must leave its host's signals alone, and
//! nothing is known of a process's memory after C++ code has gone astray in it.
//!
//! Safety argument: the child has only the calling thread, so it must take no lock that another
//! thread may have held. The allocator's are reset by `fork`, and the caller holds the one around
//! glslang. The child leaves by `_exit`, so it never returns into the host or runs its handlers.
#![allow(unsafe_code)]

use std::io::{self, PipeWriter, Read, Write};
use std::panic::{self, AssertUnwindSafe};
use std::ptr;

/// The bytes that `work` returned, or `None` if it crashed. The error means that it never started.
pub(super) fn run(work: impl FnOnce() -> Vec<u8>) -> io::Result<Option<Vec<u8>>> {
    let (mut reader, writer) = io::pipe()?;
    // SAFETY: see the module's safety argument.
    let child = match unsafe { libc::fork() } {
        ..0 => return Err(io::Error::last_os_error()),
        0 => serve(work, writer),
        child => child,
    };
    drop(writer);
    // The answer states its length, since the host may collect the child's status before we do.
    let mut receive = || {
        let mut length = [0; size_of::<usize>()];
        reader.read_exact(&mut length)?;
        let mut answer = vec![0; usize::from_ne_bytes(length)];
        reader.read_exact(&mut answer).map(|()| answer)
    };
    let answer = receive().ok();
    // SAFETY: the status may be null.
    while unsafe { libc::waitpid(child, ptr::null_mut(), 0) } < 0
        && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
    {}
    Ok(answer)
}

fn serve(work: impl FnOnce() -> Vec<u8>, mut writer: PipeWriter) -> ! {
    leave_host_behind();
    if let Ok(answer) = panic::catch_unwind(AssertUnwindSafe(work)) {
        let _ = writer.write_all(&answer.len().to_ne_bytes());
        let _ = writer.write_all(&answer);
    }
    // SAFETY: it has no preconditions.
    unsafe { libc::_exit(0) }
}

/// Keeps the host's signal handlers, crash reporters among them, from running in the child. A
/// fault whose signal is blocked still ends the process.
fn leave_host_behind() {
    // SAFETY: the set is filled before it is read, and the other arguments are plain numbers.
    unsafe {
        let mut all: libc::sigset_t = std::mem::zeroed();
        libc::sigfillset(&raw mut all);
        libc::sigprocmask(libc::SIG_BLOCK, &raw const all, ptr::null_mut());
        // `abort` unblocks its signal.
        libc::signal(libc::SIGABRT, libc::SIG_DFL);
        // The child dumps no core of the host's memory, and is killed if the host ends.
        libc::prctl(libc::PR_SET_DUMPABLE, 0 as libc::c_ulong);
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
    }
}
