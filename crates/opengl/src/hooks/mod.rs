//! The functions that this library exports in place of the driver's.
//!
//! Safety argument: each has the signature that Khronos gives its name, passes its arguments on
//! unchanged, and reads through a pointer only what the driver reads in the same call.
#![allow(unsafe_code, non_snake_case, clippy::too_many_arguments)]

/// Declares hooks, and `find`, which looks one up. Each entry has its names, its signature, and a
/// closure that is given the call's name and a closure that makes the real call.
macro_rules! hooks {
    ($([$($name:ident)+] $arguments:tt -> $result:ty = $body:expr;)*) => {
        $($(hooks!(@one $name $arguments $result, $body);)+)*

        pub(super) fn find(name: &[u8]) -> Option<super::Hook> {
            $(hooks!(@find name [$($name)+] $arguments);)*
            None
        }
    };
    (@find $wanted:ident [$($name:ident)+] ($($argument:ident: $type:ty),*)) => {
        let parameters: &[&str] = &[$(stringify!($type)),*];
        $(if $wanted == stringify!($name).as_bytes() {
            return Some(super::Hook { address: $name as *mut _, real: &$name::REAL, parameters });
        })+
    };
    (@one $name:ident ($($argument:ident: $type:ty),*) $result:ty, $body:expr) => {
        mod $name {
            pub(super) static REAL: crate::hooks::DriverFunction = crate::hooks::DriverFunction::new();
        }

        #[unsafe(no_mangle)]
        #[allow(clippy::unused_unit)]
        unsafe extern "C" fn $name($($argument: $type),*) -> $result {
            type Function = unsafe extern "C" fn($($type),*) -> $result;
            let address = $name::REAL.get(stringify!($name));
            // SAFETY: the address is null, or that of the driver's function of this name.
            let function = unsafe { std::mem::transmute::<*mut c_void, Option<Function>>(address) };
            // SAFETY: the program vouches for its own arguments.
            let real = || function.map_or_else(Default::default, |f| unsafe { f($($argument),*) });
            crate::hooks::enter(stringify!($name), &real, $body)
        }
    };
}

mod buffers;
mod commands;
mod deep_binding;
mod draws;
mod extensions;
mod framebuffers;
mod legacy;
mod loading;
mod programs;
mod swiftshader;
mod textures;
mod window;

use std::cell::Cell;
use std::ffi::c_void;

pub use loading::{DriverFunction, lookup};

use crate::draw::Draw;
use crate::group::Group;
use crate::process;

struct Hook {
    address: *mut c_void,
    real: &'static DriverFunction,
    parameters: &'static [&'static str],
}

fn find(name: &[u8]) -> Option<Hook> {
    let tables = [
        buffers::find,
        commands::find,
        draws::find,
        extensions::find,
        framebuffers::find,
        legacy::find,
        programs::find,
        textures::find,
        window::find,
    ];
    let is_candidate = name.starts_with(b"gl") || name.starts_with(b"egl");
    tables.iter().filter(|_| is_candidate).find_map(|find| find(name))
}

/// The Rust types of a hook's parameters, so that a test can hold them to the registry's.
pub fn parameters_of_hook(name: &str) -> Option<&'static [&'static str]> {
    find(name.as_bytes()).map(|hook| hook.parameters)
}

/// One call of the program.
#[derive(Clone, Copy)]
struct Call<'a, T> {
    name: &'static str,
    real: &'a dyn Fn() -> T,
}

fn enter<T: Copy>(
    name: &'static str,
    real: &dyn Fn() -> T,
    body: impl FnOnce(Call<'_, T>) -> T,
) -> T {
    thread_local!(static INSIDE: Cell<bool> = const { Cell::new(false) });
    // A driver, or a debug callback, may come back through these same symbols.
    if INSIDE.replace(true) {
        return real();
    }
    // These use no memory, and some programs make them very often.
    let is_query = name == "glGetError" || name.contains("GetProcAddress");
    let call = Call { name, real };
    let has_mappings =
        !is_query && process::with_mappings(name, Group::catch_up_with_host).is_some();
    let result = body(call);
    if has_mappings && process::with_mappings(name, |g| g.has_stale_mappings()) == Some(true) {
        call.watch(Group::catch_up_with_device);
    }
    INSIDE.set(false);
    result
}

impl<T: Copy> Call<'_, T> {
    /// Watches the call, without making it.
    fn watch(self, watch: impl FnOnce(&mut Group)) {
        if legacy::allows_queries() {
            process::keep_error();
            process::with_group(self.name, watch);
        }
    }

    /// Watches the call before the driver sees it.
    fn before(self, watch: impl FnOnce(&mut Group)) -> T {
        self.watch(watch);
        (self.real)()
    }

    /// Watches the call if the driver accepts it.
    fn accepted(self, watch: impl FnOnce(&mut Group, T)) -> T {
        if !legacy::allows_queries() {
            return (self.real)();
        }
        process::keep_error();
        let result = (self.real)();
        if !process::keep_error() {
            process::with_group(self.name, |group| watch(group, result));
        }
        result
    }

    /// As `accepted`, for a call that matters only once some object has a mirror.
    fn with_result(self, watch: impl FnOnce(&mut Group, T)) -> T {
        if process::is_tracking() { self.accepted(watch) } else { (self.real)() }
    }

    fn after(self, watch: impl FnOnce(&mut Group)) -> T {
        self.with_result(|group, _| watch(group))
    }

    /// As `after`, for a call that matters from the start.
    fn always(self, watch: impl FnOnce(&mut Group)) -> T {
        self.accepted(|group, _| watch(group))
    }

    fn draws<I: IntoIterator<Item = Draw>>(self, draws: impl FnOnce() -> I) -> T {
        legacy::record_draw();
        self.always(|group| group.draw(draws()))
    }

    fn draw(self, draw: Draw) -> T {
        self.draws(|| [draw])
    }
}

/// # Safety
/// Unless the pointer is null, it must lead to `count` values.
unsafe fn slice<'a, T>(values: *const T, count: impl TryInto<usize>) -> &'a [T] {
    match count.try_into() {
        // SAFETY: the caller's promise.
        Ok(count) if !values.is_null() => unsafe { std::slice::from_raw_parts(values, count) },
        _ => &[],
    }
}
