//! Catches the faults on guarded pages, and passes every other one to the program's own handler.

use std::ffi::{c_int, c_void};
use std::mem::zeroed;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, Once, OnceLock};

use libc::{SIGSEGV, SIGTRAP, sigaction, siginfo_t, ucontext_t};

use super::{guards, lock};

type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

/// A handler that the program installs over one of these may pass signals back to it. So the next
/// to be installed is another, which remembers what it displaced, and no signal goes in a circle.
const HANDLERS: [Handler; 4] = [handle::<0>, handle::<1>, handle::<2>, handle::<3>];

type Displaced = [OnceLock<sigaction>; HANDLERS.len()];

static DISPLACED_SEGV: Displaced = [const { OnceLock::new() }; _];
static DISPLACED_TRAP: Displaced = [const { OnceLock::new() }; _];

/// Not under a debugger, which would take the traps for its own.
static MAY_STEP: AtomicBool = AtomicBool::new(false);

fn displaced(signal: c_int) -> &'static Displaced {
    if signal == SIGSEGV { &DISPLACED_SEGV } else { &DISPLACED_TRAP }
}

/// Returns whether faults are caught from now on.
pub fn install() -> bool {
    static FIRST_TIME: Once = Once::new();
    static IS_TRACED: OnceLock<bool> = OnceLock::new();
    static INSTALLING: Mutex<()> = Mutex::new(());
    FIRST_TIME.call_once(redirect_system_calls);
    let is_traced = IS_TRACED.get_or_init(|| {
        let status = std::fs::read_to_string("/proc/self/status");
        status.is_ok_and(|status| !status.contains("TracerPid:\t0\n"))
    });
    let _alone = lock(&INSTALLING);
    MAY_STEP.store(cfg!(target_arch = "x86_64") && !is_traced && take_over(SIGTRAP), Relaxed);
    take_over(SIGSEGV)
}

fn take_over(signal: c_int) -> bool {
    // SAFETY: zeros are a valid action, and this only reads the current one.
    let current = unsafe {
        let mut current: sigaction = zeroed();
        sigaction(signal, null(), &mut current);
        current
    };
    if HANDLERS.iter().any(|own| *own as usize == current.sa_sigaction) {
        return true;
    }
    let mut all = HANDLERS.iter().zip(displaced(signal));
    let free =
        all.find(|(_, old)| old.get_or_init(|| current).sa_sigaction == current.sa_sigaction);
    free.is_some_and(|(handler, _)| {
        let sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | current.sa_flags & libc::SA_NODEFER;
        let own = sigaction { sa_sigaction: *handler as usize, sa_flags, ..current };
        // SAFETY: the handler has the form that `SA_SIGINFO` asks for, and is never unloaded.
        unsafe { sigaction(signal, &own, null_mut()) == 0 }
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
    let admitted = guards::find(address).and_then(|guard| {
        guard.admit(address, processor::is_read(context)?, may_trap && MAY_STEP.load(Relaxed))
    });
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
    // SAFETY: the caller's promise, and the action's flags give the form of its handler.
    unsafe {
        let was_sent = info.as_ref().is_none_or(|info| info.si_code <= 0);
        if action.sa_flags & libc::SA_RESETHAND != 0 {
            libc::signal(signal, libc::SIG_DFL);
        }
        match action.sa_sigaction {
            libc::SIG_IGN if was_sent => {}
            libc::SIG_DFL | libc::SIG_IGN => {
                libc::signal(signal, libc::SIG_DFL);
                // A fault comes again by itself, with its own address for a core dump.
                if was_sent || signal != SIGSEGV {
                    libc::raise(signal);
                }
            }
            handler if action.sa_flags & libc::SA_SIGINFO != 0 => {
                std::mem::transmute::<usize, Handler>(handler)(signal, info, context);
            }
            handler => std::mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal),
        }
    }
}

/// Joins up with the library that `exec` preloads for this, if it is there.
fn redirect_system_calls() {
    type Redirect = extern "C" fn(usize, usize, bool) -> usize;
    extern "C" fn redirect(address: usize, len: usize, is_read: bool) -> usize {
        let alias = guards::find(address).and_then(|guard| guard.redirect(address, len, is_read));
        alias.unwrap_or(address)
    }
    // SAFETY: the `syscalls` crate exports a function of this name and type.
    unsafe {
        let found = libc::dlsym(libc::RTLD_DEFAULT, c"warpscope_redirect_buffers".as_ptr());
        if let Some(set) =
            std::mem::transmute::<*mut c_void, Option<extern "C" fn(Redirect)>>(found)
        {
            set(redirect);
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod processor {
    use libc::{REG_EFL, REG_ERR, ucontext_t};

    const TRAP_FLAG: i64 = 1 << 8;
    const WRITE: i64 = 1 << 1;
    const INSTRUCTION_FETCH: i64 = 1 << 4;

    /// `None` if the fault was no access to data.
    pub fn is_read(context: &ucontext_t) -> Option<bool> {
        let cause = context.uc_mcontext.gregs[REG_ERR as usize];
        (cause & INSTRUCTION_FETCH == 0).then_some(cause & WRITE == 0)
    }

    pub fn stop_after_one(context: &mut ucontext_t, stops: bool) {
        let flags = &mut context.uc_mcontext.gregs[REG_EFL as usize];
        *flags = if stops { *flags | TRAP_FLAG } else { *flags & !TRAP_FLAG };
    }
}

/// A program cannot step itself here. A write counts as a read, with which it races alike.
#[cfg(not(target_arch = "x86_64"))]
mod processor {
    use libc::ucontext_t;

    pub fn is_read(_: &ucontext_t) -> Option<bool> {
        Some(true)
    }

    pub fn stop_after_one(_: &mut ucontext_t, _: bool) {}
}
