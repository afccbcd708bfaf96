//! The place in the program that made the current call.

use std::cell::OnceCell;
use std::ffi::c_void;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use warpscope_exec::python;

#[derive(Default)]
pub struct Callers {
    /// By return address. `None` for this library's own frames.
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
        if let Some((file, line)) = python::place() {
            return Caller { address: 0, place: Some((self.shorten(Path::new(&file)), line)) };
        }
        let mut found = None;
        backtrace::trace(|frame| {
            let address = frame.ip();
            if !self.known.contains_key(&address.addr()) {
                let is_own = module_of(address) == module_of(module_of as *mut _);
                let caller = (!is_own)
                    .then(|| Caller { address: address.addr(), place: self.place_of(address) });
                self.known.insert(address.addr(), caller);
            }
            found = self.known[&address.addr()].clone();
            found.is_none()
        });
        found.unwrap_or_default()
    }

    fn place_of(&self, address: *mut c_void) -> Option<(String, u32)> {
        let mut place = None;
        backtrace::resolve(address, |symbol| {
            let own = || Some((self.shorten(symbol.filename()?), symbol.lineno()?));
            place = place.take().or_else(own);
        });
        place
    }

    fn shorten(&self, path: &Path) -> String {
        let here = self.folder.get_or_init(|| std::env::current_dir().unwrap_or_default());
        path.strip_prefix(here).unwrap_or(path).display().to_string()
    }
}

#[allow(unsafe_code)]
fn module_of(address: *mut c_void) -> *mut c_void {
    // SAFETY: all zeros is a valid `Dl_info`, and `dladdr` takes any address.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(address, &mut info);
        info.dli_fbase
    }
}
