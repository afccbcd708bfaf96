//! A file that stands for as long as a guard's log has not been read.
//!
//! A signal handler cannot word a finding, and a process may end with no further call, as by
//! `_exit`. The file then tells the launcher that the verdict is not "clean".

use std::ffi::CString;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::{fs, io, process};

use warpscope_findings::Incomplete;

use crate::options::session_folder;

const EXTENSION: &str = "pending";

#[derive(Default)]
pub struct Marker(CString);

impl Marker {
    /// `number` tells it from the process's other markers.
    pub fn new(number: usize) -> Self {
        let name = format!("{}-{number:x}.{EXTENSION}", process::id());
        let path = session_folder().map(|folder| folder.join(name).into_os_string().into_vec());
        Self(path.and_then(|path| CString::new(path).ok()).unwrap_or_default())
    }

    /// This is safe in a signal handler.
    pub fn raise(&self) {
        // SAFETY: the path is a C string.
        unsafe { libc::mknod(self.0.as_ptr(), libc::S_IFREG | 0o600, 0) };
    }

    pub fn lower(&self) {
        // SAFETY: the path is a C string.
        unsafe { libc::unlink(self.0.as_ptr()) };
    }
}

/// For the launcher, when the program has ended.
pub fn left_pending(folder: &Path) -> io::Result<Option<Incomplete>> {
    let paths = fs::read_dir(folder)?.map(|it| Ok(it?.path())).collect::<io::Result<Vec<_>>>()?;
    let is_left = paths.iter().any(|path| path.extension().is_some_and(|it| it == EXTENSION));
    let message = "the host used mapped memory that work in flight may write, and its process \
                   ended before that could be traced";
    let help = "wait for the work first; to see which it is, let the process end by `exit`";
    Ok(is_left.then(|| Incomplete {
        message: message.into(),
        location: None,
        help: Some(help.into()),
    }))
}
