//! C's pointers and Vulkan's conventions for them.

use std::any::Any;
use std::ffi::{CStr, c_char, c_void};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ash::vk::{self, Handle, TaggedStructure};
use warpscope_exec::report_gap;

use crate::tracker::{Error, MISUSE_HELP, Result};

/// An entry point, or null.
pub type Function = *const c_void;

/// Where a call puts its result.
pub type Out<'a, T> = &'a mut MaybeUninit<T>;

/// The program's allocation callbacks, which a driver may ignore.
pub type Callbacks = *const c_void;

/// An object whose handle is its address.
#[repr(C)]
pub struct Dispatchable<T> {
    /// The loader keeps a pointer of its own here.
    loader: AtomicUsize,
    object: T,
}

impl<T> Dispatchable<T> {
    pub fn new(object: T) -> Arc<Self> {
        const MAGIC: usize = 0x01CD_C0DE;
        Arc::new(Self { loader: AtomicUsize::new(MAGIC), object })
    }

    pub fn handle<H: Handle>(&self) -> H {
        H::from_raw(std::ptr::from_ref(self).expose_provenance() as u64)
    }

    /// A handle that owns the object.
    pub fn into_handle<H: Handle>(self: Arc<Self>) -> H {
        H::from_raw(Arc::into_raw(self).expose_provenance() as u64)
    }

    /// # Safety
    /// The handle is null, or came from [`Self::into_handle`] and is not used again.
    pub unsafe fn from_handle(handle: impl Handle) -> Option<Arc<Self>> {
        let object = std::ptr::with_exposed_provenance::<Self>(handle.as_raw() as usize);
        // SAFETY: the caller's promise.
        (!object.is_null()).then(|| unsafe { Arc::from_raw(object) })
    }
}

impl<T> Deref for Dispatchable<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.object
    }
}

/// One that is not dispatchable. None is used twice, so one that was destroyed is always noticed.
pub fn new_handle<H: Handle>() -> H {
    static LAST: AtomicU64 = AtomicU64::new(0);
    H::from_raw(LAST.fetch_add(1, Ordering::Relaxed) + 1)
}

/// The body of a `vkCreate` call. `add` makes the object for a new handle.
pub fn create<H: Handle + Copy>(out: Out<H>, add: impl FnOnce(H) -> Result) -> vk::Result {
    let (out, handle) = (out.write(H::from_raw(0)), new_handle());
    guard(|| add(handle).map(|()| *out = handle))
}

/// What a panic said.
pub fn cause_of(panic: &(dyn Any + Send)) -> &str {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic")
}

/// Runs the body of one of the driver's calls. No panic leaves it, and no failure goes unreported.
pub fn guard(body: impl FnOnce() -> Result) -> vk::Result {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => vk::Result::SUCCESS,
        Ok(Err(Error::Status(status))) => status,
        Ok(Err(Error::Unsupported(what))) => {
            report_gap(format!("the program needs {what}, which warpscope's driver lacks"), None);
            vk::Result::ERROR_FEATURE_NOT_PRESENT
        }
        Ok(Err(Error::Invalid(cause))) => {
            report_gap(format!("a Vulkan call was ignored: {cause}"), Some(MISUSE_HELP));
            vk::Result::ERROR_UNKNOWN
        }
        Err(panic) => {
            report_gap(format!("warpscope's driver failed: {}", cause_of(&*panic)), None);
            vk::Result::ERROR_DEVICE_LOST
        }
    }
}

/// As [`guard`], for a call that returns nothing.
pub fn guard_void(body: impl FnOnce() -> Result) {
    let _ = guard(body);
}

/// A panic has been reported already, so the others go on.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// # Safety
/// `start` is null, or valid for `count` items.
pub unsafe fn slice<'a, T>(start: *const T, count: impl TryInto<usize>) -> &'a [T] {
    match count.try_into() {
        // SAFETY: the caller's promise.
        Ok(count @ 1..) if !start.is_null() => unsafe { std::slice::from_raw_parts(start, count) },
        _ => &[],
    }
}

/// # Safety
/// `start` is null, or has room for `count` items.
pub unsafe fn out_slice<'a, T>(
    start: *mut T,
    count: impl TryInto<usize>,
) -> &'a mut [MaybeUninit<T>] {
    match count.try_into() {
        // SAFETY: the caller's promise.
        Ok(count @ 1..) if !start.is_null() => unsafe {
            std::slice::from_raw_parts_mut(start.cast(), count)
        },
        _ => &mut [],
    }
}

/// # Safety
/// `start` is null or a C string.
pub unsafe fn text(start: *const c_char) -> String {
    // SAFETY: the caller's promise.
    let text = (!start.is_null()).then(|| unsafe { CStr::from_ptr(start) });
    text.unwrap_or_default().to_string_lossy().into()
}

pub type Link = *mut vk::BaseOutStructure<'static>;

/// The structures of a `pNext` chain. `Pointer` says whether they may be written.
pub struct Chain<'a, Pointer>(Link, PhantomData<&'a Pointer>);

pub type InChain<'a> = Chain<'a, *const c_void>;
pub type OutChain<'a> = Chain<'a, *mut c_void>;

impl<'a, Pointer> Chain<'a, Pointer> {
    pub fn links(&self) -> impl Iterator<Item = (Link, vk::StructureType)> {
        let mut next = self.0;
        std::iter::from_fn(move || {
            // SAFETY: a chain is only made from a valid one.
            let (link, header) = (next, unsafe { next.as_ref() }?);
            next = header.p_next;
            Some((link, header.s_type))
        })
    }

    pub fn types(&self) -> impl Iterator<Item = vk::StructureType> {
        self.links().map(|(_, kind)| kind)
    }

    pub fn position<T: TaggedStructure>(&self) -> Option<*mut T> {
        self.links().find(|(_, kind)| *kind == T::STRUCTURE_TYPE).map(|(link, _)| link.cast())
    }
}

impl<'a> InChain<'a> {
    /// # Safety
    /// `next` is a valid chain.
    pub unsafe fn new(next: &'a *const c_void) -> Self {
        Self(next.cast_mut().cast(), PhantomData)
    }

    pub fn find<T: TaggedStructure>(&self) -> Option<&'a T> {
        // SAFETY: in a valid chain, the tag gives the type.
        self.position().map(|found: *mut T| unsafe { &*found })
    }
}

impl<'a> OutChain<'a> {
    /// # Safety
    /// `next` is a valid chain, which nothing else uses.
    pub unsafe fn new(next: &'a *mut c_void) -> Self {
        Self(next.cast(), PhantomData)
    }

    /// Overwrites the structure of this type, if there is one.
    pub fn fill<T: TaggedStructure + Copy>(&mut self, contents: T) {
        let Some(found) = self.position::<T>() else { return };
        let header: Link = found.cast();
        // SAFETY: in a valid chain, the tag gives the type. The link is put back.
        unsafe {
            let next = (*header).p_next;
            found.write(contents);
            (*header).p_next = next;
        }
    }
}

/// Gives the count if there is no array, and otherwise as many items as fit.
///
/// # Safety
/// `into` is null, or has room for `count` items.
pub unsafe fn enumerate<T: Copy>(items: &[T], count: &mut u32, into: *mut T) -> vk::Result {
    let room = if into.is_null() { items.len() } else { items.len().min(*count as usize) };
    *count = room as u32;
    // SAFETY: the caller's promise.
    let out = unsafe { out_slice(into, room) };
    out.iter_mut().zip(items).for_each(|(out, item)| _ = out.write(*item));
    if room < items.len() { vk::Result::INCOMPLETE } else { vk::Result::SUCCESS }
}

pub fn c_string<const N: usize>(text: &str) -> [c_char; N] {
    let mut bytes = text.bytes().take(N - 1);
    std::array::from_fn(|_| bytes.next().unwrap_or(0) as c_char)
}
