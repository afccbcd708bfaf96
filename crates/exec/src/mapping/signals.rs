//! Catches the faults on guarded pages, and passes every other one to the program's own handler.

use std::ffi::{c_int, c_void};
use std::mem::{transmute, zeroed};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, Once, OnceLock};

use libc::{SIGSEGV, SIGTRAP, sigaction, siginfo_t, ucontext_t};

use super::{guards, lock, processor};

type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

/// A handler that the program installs over one of these may pass signals back to it. So the next
/// to be installed is another, which remembers what it displaced, and no signal goes in a circle.
#[rustfmt::skip]
const HANDLERS: [Handler; 8] = [
    handle::<0>, handle::<1>, handle::<2>, handle::<3>,
    handle::<4>, handle::<5>, handle::<6>, handle::<7>,
];

type Displaced = [OnceLock<sigaction>; HANDLERS.len()];

static DISPLACED_SEGV: Displaced = [const { OnceLock::new() }; _];
static DISPLACED_TRAP: Displaced = [const { OnceLock::new() }; _];

/// Not under a debugger, which would take the traps for its own.
static MAY_STEP: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    /// The C library's `sigaction`, by a name that the preloaded library does not wrap.
    fn __sigaction(signal: c_int, new: *const sigaction, old: *mut sigaction) -> c_int;
}

fn displaced(signal: c_int) -> &'static Displaced {
    if signal == SIGSEGV { &DISPLACED_SEGV } else { &DISPLACED_TRAP }
}

/// Sets the thread's blocked signals, as the kernel's bits, and returns the old ones. The wrappers
/// of the C library's calls for this would leave `SIGSEGV` out.
fn set_blocked(signals: u64) -> u64 {
    let mut old = 0_u64;
    // SAFETY: both sets have the size that is given.
    unsafe { libc::syscall(libc::SYS_rt_sigprocmask, libc::SIG_SETMASK, &signals, &mut old, 8) };
    old
}

pub fn with_signals_blocked<T>(work: impl FnOnce() -> T) -> T {
    let old = set_blocked(!0);
    let result = work();
    set_blocked(old);
    result
}

/// Returns whether faults are caught from now on.
pub fn install() -> bool {
    static FIRST_TIME: Once = Once::new();
    static IS_TRACED: OnceLock<bool> = OnceLock::new();
    static INSTALLING: Mutex<()> = Mutex::new(());
    let is_traced = IS_TRACED.get_or_init(|| {
        let status = std::fs::read_to_string("/proc/self/status");
        status.is_ok_and(|status| !status.contains("TracerPid:\t0\n"))
    });
    FIRST_TIME.call_once(|| {
        processor::prepare();
        join_wrappers();
        // SAFETY: the function is never unloaded, and takes no lock.
        unsafe { libc::pthread_atfork(None, None, Some(guards::forget_all)) };
    });
    with_signals_blocked(|| {
        let _alone = lock(&INSTALLING);
        MAY_STEP.store(processor::CAN_STEP && !is_traced && take_over(SIGTRAP), Relaxed);
        take_over(SIGSEGV)
    })
}

fn take_over(signal: c_int) -> bool {
    // SAFETY: zeros are a valid action, and this only reads the current one.
    let current = unsafe {
        let mut current: sigaction = zeroed();
        __sigaction(signal, null(), &mut current);
        current
    };
    if HANDLERS.iter().any(|own| *own as usize == current.sa_sigaction) {
        return true;
    }
    let mut all = HANDLERS.iter().zip(displaced(signal));
    let free =
        all.find(|(_, old)| old.get_or_init(|| current).sa_sigaction == current.sa_sigaction);
    free.is_some_and(|(handler, _)| {
        let sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | current.sa_flags & libc::SA_RESTART;
        let mut own = sigaction { sa_sigaction: *handler as usize, sa_flags, ..current };
        // SAFETY: the handler has the form that `SA_SIGINFO` asks for, and is never unloaded.
        unsafe {
            libc::sigfillset(&mut own.sa_mask);
            __sigaction(signal, &own, null_mut()) == 0
        }
    })
}

extern "C" fn handle<const N: usize>(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the system passes a valid description and context. The interrupted code's `errno` is
    // put back.
    unsafe {
        let errno = *libc::__errno_location();
        let is_own = match (info.as_ref(), context.cast::<ucontext_t>().as_mut()) {
            (Some(info), Some(context)) if signal == SIGSEGV => {
                let may_trap = libc::sigismember(&context.uc_sigmask, SIGTRAP) == 0;
                info.si_code > 0 && admit(info.si_addr().addr(), context, may_trap)
            }
            (Some(info), Some(context)) if info.si_code == libc::TRAP_TRACE => {
                processor::stop_after_one(context, false);
                guards::close_ajar_pages();
                true
            }
            _ => false,
        };
        *libc::__errno_location() = errno;
        if let Some(action) = displaced(signal)[N].get().filter(|_| !is_own) {
            pass_on(action, signal, info, context);
        }
    }
}

/// Returns whether the fault was on a guarded page.
fn admit(address: usize, context: &mut ucontext_t, may_trap: bool) -> bool {
    let Some(guard) = guards::find(address) else { return false };
    let Some(access) = processor::access(context, address) else { return false };
    if processor::finish_string_instruction(context) {
        return true;
    }
    let admitted = guard.admit(address, access, may_trap && MAY_STEP.load(Relaxed));
    if admitted == Some(true) {
        processor::stop_after_one(context, true);
    }
    admitted.is_some()
}

/// Does what the system would have done.
///
/// # Safety
/// The last three arguments are those of a signal handler.
unsafe fn pass_on(action: &sigaction, signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the caller's promise, and the action's flags give the form of its handler. Zeros are
    // the default action, and a set of signals starts with the kernel's bits.
    unsafe {
        let restore_default = || __sigaction(signal, &zeroed(), null_mut());
        let bits = |set: &libc::sigset_t| std::ptr::from_ref(set).cast::<u64>().read();
        let was_sent = info.as_ref().is_none_or(|info| info.si_code <= 0);
        if action.sa_flags & libc::SA_RESETHAND != 0 {
            restore_default();
        }
        if let Some(context) = context.cast::<ucontext_t>().as_ref() {
            let own = u64::from(action.sa_flags & libc::SA_NODEFER == 0) << (signal - 1);
            set_blocked(bits(&context.uc_sigmask) | bits(&action.sa_mask) | own);
        }
        match action.sa_sigaction {
            libc::SIG_IGN if was_sent => {}
            libc::SIG_DFL | libc::SIG_IGN => {
                restore_default();
                // A fault comes again by itself, with its own address for a core dump.
                if was_sent || signal != SIGSEGV {
                    libc::raise(signal);
                }
            }
            handler if action.sa_flags & libc::SA_SIGINFO != 0 => {
                transmute::<usize, Handler>(handler)(signal, info, context);
            }
            handler => transmute::<usize, extern "C" fn(c_int)>(handler)(signal),
        }
    }
}

/// Joins up with the wrappers of the C library's calls that `exec` preloads, if they are there.
fn join_wrappers() {
    type Join = extern "C" fn(extern "C" fn(usize, usize) -> usize, extern "C" fn());
    extern "C" fn redirect(address: usize, bytes_read: usize) -> usize {
        let reach = address..address.saturating_add(bytes_read);
        guards::find(address).and_then(|guard| guard.redirect(reach, false)).unwrap_or(address)
    }
    extern "C" fn after_new_handler() {
        if !install() {
            guards::give_up_all();
        }
    }
    // SAFETY: the `syscalls` crate exports a function of this name and type.
    let join = unsafe {
        let found = libc::dlsym(libc::RTLD_DEFAULT, c"warpscope_join_wrappers".as_ptr());
        transmute::<*mut c_void, Option<Join>>(found)
    };
    join.inspect(|join| join(redirect, after_new_handler));
}
