//! The place in the program that made the current call.

use std::cell::OnceCell;
use std::ffi::{CStr, c_void};
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use crate::python;

/// Parts of the names of the Vulkan loader and its layers.
const GO_BETWEENS: [&str; 2] = ["libvulkan.so", "libVkLayer"];

/// Parts of the paths of source files that are not the user's, such as those of bindings.
const LIBRARIES: [&str; 4] = ["/registry/src/", "/rustc/", "/usr/include/", "/include/vulkan/"];

#[derive(Default)]
pub struct Callers {
    /// By return address. `None` for the frames between the program and this library.
    known: FxHashMap<usize, Option<Caller>>,
    /// The current one, when it was first needed.
    folder: OnceCell<PathBuf>,
}

#[derive(Clone, Default)]
pub struct Caller {
    pub address: usize,
    /// The file and line, where the program has debug info.
    pub place: Option<(String, u32)>,
}

impl Callers {
    pub fn current(&mut self) -> Caller {
        self.returning_to(0)
    }

    /// As `current`, but quick if the call's return address is known and lies in the program.
    pub fn returning_to(&mut self, address: usize) -> Caller {
        if let Some((file, line)) = python::place() {
            return Caller { address: 0, place: Some((self.shorten(Path::new(&file)), line)) };
        }
        let mut found = (address != 0).then(|| self.at(address as *mut c_void)).flatten();
        if found.is_none() {
            backtrace::trace(|frame| {
                found = self.at(frame.ip());
                found.is_none()
            });
        }
        found.unwrap_or_default()
    }

    fn at(&mut self, address: *mut c_void) -> Option<Caller> {
        if let Some(known) = self.known.get(&address.addr()) {
            return known.clone();
        }
        let (base, name) = module_of(address);
        let is_between = base == module_of(module_of as *mut _).0
            || GO_BETWEENS.iter().any(|part| name.contains(part));
        let places = if is_between { Vec::new() } else { places_of(address) };
        let is_users =
            |path: &Path| !LIBRARIES.iter().any(|part| path.to_string_lossy().contains(part));
        let place = places.iter().find(|(path, _)| is_users(path));
        let place = place.map(|(path, line)| (self.shorten(path), *line));
        let is_program = !is_between && (place.is_some() || places.is_empty());
        let caller = is_program.then_some(Caller { address: address.addr(), place });
        self.known.insert(address.addr(), caller.clone());
        caller
    }

    fn shorten(&self, path: &Path) -> String {
        let here = self.folder.get_or_init(|| std::env::current_dir().unwrap_or_default());
        path.strip_prefix(here).unwrap_or(path).display().to_string()
    }
}

/// The innermost first, where functions were inlined.
fn places_of(address: *mut c_void) -> Vec<(PathBuf, u32)> {
    let mut places = Vec::new();
    backtrace::resolve(address, |it| {
        places.extend(it.filename().map(Path::to_owned).zip(it.lineno()))
    });
    places
}

/// Its start, and its path.
#[allow(unsafe_code)]
fn module_of(address: *mut c_void) -> (*mut c_void, String) {
    // SAFETY: all zeros is a valid `Dl_info`, `dladdr` takes any address, and its names are C strings.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(address, &mut info);
        let name = info.dli_fname.as_ref().map(|name| CStr::from_ptr(name));
        (info.dli_fbase, name.unwrap_or_default().to_string_lossy().into())
    }
}
