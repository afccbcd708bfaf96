//! Finds the driver's functions, and gives the program ours however it asks for them.

use std::arch::naked_asm;
use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

pub type Address = *mut c_void;
type Dlsym = unsafe extern "C" fn(Address, *const c_char) -> Address;

const LIBRARIES: [&CStr; 5] =
    [c"libOpenGL.so.0", c"libGL.so.1", c"libGLESv2.so.2", c"libEGL.so.1", c"libGLX.so.0"];

/// Where the driver's function of some name is, once that is known.
pub struct DriverFunction(AtomicPtr<c_void>);

impl DriverFunction {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(null_mut()))
    }

    pub fn known(&self) -> Address {
        self.0.load(Relaxed)
    }

    pub fn get(&self, name: &str) -> Address {
        if self.0.load(Relaxed).is_null() {
            self.offer(lookup(name));
        }
        self.0.load(Relaxed)
    }

    /// The first address stays. Dispatching libraries give addresses that suit any context.
    fn offer(&self, address: Address) {
        if self.0.compare_exchange(null_mut(), address, Relaxed, Relaxed).is_ok() {
            keep_loaded(address);
        }
    }
}

fn keep_loaded(address: Address) {
    // SAFETY: all zeros is a valid `Dl_info`, and `dladdr` gives the name of a loaded library.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(address, &mut info) != 0 {
            libc::dlopen(info.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        }
    }
}

pub fn real_dlsym() -> Dlsym {
    static FOUND: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
    for version in [c"GLIBC_2.34", c"GLIBC_2.17", c"GLIBC_2.2.5"] {
        if FOUND.load(Relaxed).is_null() {
            // SAFETY: both strings end in a zero.
            let found =
                unsafe { libc::dlvsym(libc::RTLD_NEXT, c"dlsym".as_ptr(), version.as_ptr()) };
            FOUND.store(found, Relaxed);
        }
    }
    // SAFETY: the address is null or that of `dlsym`.
    let found = unsafe { std::mem::transmute::<Address, Option<Dlsym>>(FOUND.load(Relaxed)) };
    found.expect("glibc has dlsym")
}

/// An exported function of the libraries that are loaded, other than this one.
fn exported(name: &CStr) -> Option<Address> {
    // SAFETY: the names end in a zero, and no library is loaded anew.
    let open =
        |file: &&CStr| unsafe { libc::dlopen(file.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
    let loaded = LIBRARIES.iter().map(open).filter(|handle| !handle.is_null());
    // SAFETY: the handles are valid.
    let find = |handle| unsafe { real_dlsym()(handle, name.as_ptr()) };
    let found = std::iter::once(libc::RTLD_NEXT).chain(loaded).map(find).find(|a| !a.is_null());
    // SAFETY: it only clears the message that a failed search has left.
    unsafe { libc::dlerror() };
    found
}

/// The driver's function, or null.
pub fn lookup(name: &str) -> Address {
    let Ok(name) = CString::new(name) else { return null_mut() };
    let ask = |loader: &CStr| {
        type Loader = unsafe extern "C" fn(*const c_char) -> Address;
        // SAFETY: both loaders have this signature.
        let address =
            unsafe { std::mem::transmute::<Address, Loader>(exported(loader)?)(name.as_ptr()) };
        (!address.is_null()).then_some(address)
    };
    // Loaders make up a stub for any name, so they are asked only for OpenGL's own.
    let is_core = name.to_bytes().starts_with(b"gl") && !name.to_bytes().starts_with(b"glX");
    let loaders = [c"eglGetProcAddress", c"glXGetProcAddressARB"];
    let found = exported(&name).or_else(|| loaders.into_iter().filter(|_| is_core).find_map(ask));
    found.unwrap_or(null_mut())
}

/// What to give a program that asked for `name`, where the driver's answer was `real`.
///
/// # Safety
/// Unless `real` is null, `name` must be a C string.
pub unsafe fn substitute(name: *const c_char, real: Address) -> Address {
    // SAFETY: the caller's promise.
    let hook = (!real.is_null()).then(|| super::find(unsafe { CStr::from_ptr(name) }.to_bytes()));
    let Some(hook) = hook.flatten() else { return real };
    if real != hook.address {
        hook.real.offer(real);
    }
    hook.address
}

unsafe extern "C" fn hooked_dlsym(handle: Address, name: *const c_char) -> Address {
    // SAFETY: these are the program's arguments to `dlsym`.
    unsafe {
        let mut found = real_dlsym()(handle, name);
        // Our own exports must not make a program believe that OpenGL is loaded.
        if super::find(CStr::from_ptr(name).to_bytes()).is_some_and(|hook| hook.address == found) {
            found = real_dlsym()(libc::RTLD_NEXT, name);
        }
        substitute(name, found)
    }
}

/// Another interposer that asks for the next definition must get that one.
unsafe extern "C" fn choose_dlsym(handle: Address, name: *const c_char) -> Dlsym {
    let is_plain = handle == libc::RTLD_NEXT || name.is_null();
    // SAFETY: `dlsym` is given a C string.
    if is_plain || super::find(unsafe { CStr::from_ptr(name) }.to_bytes()).is_none() {
        return real_dlsym();
    }
    hooked_dlsym
}

/// The real `dlsym` searches from its return address, so this jumps to it rather than calls it.
#[unsafe(naked)]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dlsym(handle: Address, name: *const c_char) -> Address {
    #[cfg(target_arch = "x86_64")]
    naked_asm!(
        "push rdi", "push rsi", "push rax", "call {choose}", "pop rsi", "pop rsi", "pop rdi",
        "jmp rax",
        choose = sym choose_dlsym,
    );
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        "stp x29, x30, [sp, #-32]!", "stp x0, x1, [sp, #16]", "bl {choose}", "mov x16, x0",
        "ldp x0, x1, [sp, #16]", "ldp x29, x30, [sp], #32", "br x16",
        choose = sym choose_dlsym,
    );
}
