//! With no GPU, Chromium's Dawn opens SwiftShader's library as if it were the Vulkan loader, so no
//! layer would see its calls. It is given the loader instead, with SwiftShader among the drivers.
//! This is no part of OpenGL, but a process has only one hook for `dlopen`.
//!
//! Safety argument: changing the environment races with threads that read it outside Rust's lock.
//! glibc never frees a value, and Chromium itself sets these variables in the same way, for ANGLE.

use std::env;
use std::ffi::{CStr, CString, OsStr, c_char, c_int};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use super::deep_binding::{file_at, real_dlopen};
use super::loading::Address;

const LOADER: &str = "libvulkan.so.1";

/// The loader ignores this variable if one of the next two is set.
const ADDED_DRIVERS: &str = "VK_ADD_DRIVER_FILES";
const ONLY_DRIVERS: [&str; 2] = ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"];

pub(super) fn is_named(file: &CStr) -> bool {
    file.to_bytes().ends_with(b"/libvk_swiftshader.so")
}

/// `dlopen`, for a file that [`is_named`].
pub(super) unsafe extern "C" fn open(
    file: *const c_char,
    flags: c_int,
    caller: Address,
) -> Address {
    // SAFETY: these are the program's arguments to `dlopen`, with a name that is not null.
    unsafe {
        let library = Path::new(OsStr::from_bytes(CStr::from_ptr(file).to_bytes()));
        let manifest = library.with_file_name("vk_swiftshader_icd.json");
        if !is_loader(caller) && manifest.is_file() {
            let bundled = Some(library.with_file_name(LOADER)).filter(|it| it.is_file());
            let loader = CString::new(bundled.unwrap_or(LOADER.into()).into_os_string().into_vec());
            let handle = real_dlopen()(loader.unwrap_or_default().as_ptr(), flags);
            if !handle.is_null() {
                add_driver(&manifest);
                return handle;
            }
        }
        real_dlopen()(file, flags)
    }
}

fn is_loader(caller: Address) -> bool {
    let name = file_at(caller).and_then(|file| Some(file.file_name()?.to_owned()));
    name.is_some_and(|name| name.as_bytes().starts_with(b"libvulkan.so"))
}

fn add_driver(manifest: &Path) {
    let lists = ONLY_DRIVERS.into_iter().filter(|name| env::var_os(name).is_some());
    for name in lists.chain([ADDED_DRIVERS]) {
        let mut list = env::var_os(name).unwrap_or_default();
        if !env::split_paths(&list).any(|known| known == manifest) {
            list.push(if list.is_empty() { "" } else { ":" });
            list.push(manifest);
            // SAFETY: see the top of the file.
            unsafe { env::set_var(name, list) };
        }
    }
}
