//! The line of a Python program that made the current call.
//!
//! Safety argument: the functions are CPython's, with its signatures. They are called only while
//! this thread holds the interpreter's lock, and each new reference is released once.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::LazyLock;

type Object = *mut c_void;
type Getter = unsafe extern "C" fn() -> Object;
type Link = unsafe extern "C" fn(Object) -> Object;

/// Frames in these are not the user's.
const LIBRARIES: [&str; 4] = ["/site-packages/", "/dist-packages/", "/lib/python3", "<frozen "];

struct Interpreter {
    running_thread: Getter,
    this_thread: Getter,
    pending_error: Getter,
    clear_error: unsafe extern "C" fn(),
    top_frame: Link,
    calling_frame: Link,
    code: Link,
    line: unsafe extern "C" fn(Object) -> c_int,
    attribute: unsafe extern "C" fn(Object, *const c_char) -> Object,
    utf8: unsafe extern "C" fn(Object) -> *const c_char,
    release: unsafe extern "C" fn(Object),
}

/// # Safety
/// `F` must be the type of a pointer to that function.
unsafe fn function<F>(name: &CStr) -> Option<F> {
    // SAFETY: the name ends in a zero, and the caller vouches for the type.
    unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        libc::dlerror();
        (!address.is_null()).then(|| std::mem::transmute_copy(&address))
    }
}

impl Interpreter {
    /// `None` unless this process is CPython 3.9 or later.
    fn find() -> Option<Self> {
        // SAFETY: the fields have CPython's signatures.
        unsafe {
            Some(Self {
                running_thread: function(c"PyThreadState_GetUnchecked")
                    .or_else(|| function(c"_PyThreadState_UncheckedGet"))?,
                this_thread: function(c"PyGILState_GetThisThreadState")?,
                pending_error: function(c"PyErr_Occurred")?,
                clear_error: function(c"PyErr_Clear")?,
                top_frame: function(c"PyThreadState_GetFrame")?,
                calling_frame: function(c"PyFrame_GetBack")?,
                code: function(c"PyFrame_GetCode")?,
                line: function(c"PyFrame_GetLineNumber")?,
                attribute: function(c"PyObject_GetAttrString")?,
                utf8: function(c"PyUnicode_AsUTF8")?,
                release: function(c"Py_DecRef")?,
            })
        }
    }

    /// # Safety
    /// The thread must hold the lock, have no pending exception, and own the frame.
    unsafe fn file(&self, frame: Object) -> Option<String> {
        // SAFETY: the caller's promise. The text lives as long as `name`, and null may be released.
        unsafe {
            let code = (self.code)(frame);
            let name = (self.attribute)(code, c"co_filename".as_ptr());
            let text = (!name.is_null()).then(|| (self.utf8)(name)).filter(|text| !text.is_null());
            let file = text.map(|text| CStr::from_ptr(text).to_string_lossy().into_owned());
            (self.clear_error)();
            (self.release)(name);
            (self.release)(code);
            file
        }
    }
}

/// The innermost frame outside installed packages. `None` if the calling extension has released
/// the interpreter's lock, as `ctypes` does: taking it here could deadlock.
pub fn place() -> Option<(String, u32)> {
    static INTERPRETER: LazyLock<Option<Interpreter>> = LazyLock::new(Interpreter::find);
    let python = INTERPRETER.as_ref()?;
    // SAFETY: the first two calls need no lock, and agree only if this thread holds it.
    unsafe {
        let thread = (python.running_thread)();
        if thread.is_null() || thread != (python.this_thread)() {
            return None;
        }
        if !(python.pending_error)().is_null() {
            return None;
        }
        let (mut frame, mut place) = ((python.top_frame)(thread), None);
        while !frame.is_null() && place.is_none() {
            let is_users = |file: &String| !LIBRARIES.iter().any(|part| file.contains(part));
            let file = python.file(frame).filter(is_users);
            place = file.map(|file| (file, (python.line)(frame).max(0) as u32));
            let caller = (python.calling_frame)(frame);
            (python.release)(std::mem::replace(&mut frame, caller));
        }
        (python.release)(frame);
        place
    }
}
