//! What the loader calls, and how it chains layers together.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

use ash::vk::{self, Handle};

use super::commands::Layer;
use super::device::{self, Device};
use super::instance::{self, Instance};
use super::{commands, memory, objects, queues, swapchain, sync, unknown};
use crate::calls::{self, core_name};
use crate::ffi::{Function, InChain, text};

const LOADER_INTERFACE: u32 = 2;

/// What a [`LoaderInfo`] holds.
pub const LINK: u32 = 0;
pub const DATA_CALLBACK: u32 = 1;

pub type GetAddress = unsafe extern "system" fn(u64, *const c_char) -> Function;

/// `VkNegotiateLayerInterface`.
#[repr(C)]
struct Negotiation {
    header: vk::BaseOutStructure<'static>,
    version: u32,
    instance_address: GetAddress,
    device_address: GetAddress,
    physical_device_address: Function,
}

/// `VkLayerInstanceCreateInfo` and `VkLayerDeviceCreateInfo`.
#[repr(C)]
pub struct LoaderInfo {
    header: vk::BaseOutStructure<'static>,
    kind: u32,
    pub data: *mut c_void,
}

/// `VkLayerInstanceLink` and `VkLayerDeviceLink`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Link {
    next: *mut c_void,
    pub instance_address: GetAddress,
    /// In an instance's link this is another function, or null.
    pub device_address: Option<GetAddress>,
}

/// # Safety
/// `next` is the chain that the loader made, and `tag` is that of one of its structures.
pub unsafe fn loader_info(
    next: &*const c_void,
    tag: vk::StructureType,
    kind: u32,
) -> Option<*mut LoaderInfo> {
    // SAFETY: the caller's promise.
    unsafe {
        let chain = InChain::new(next);
        let infos = chain.links().filter(|(_, own)| *own == tag);
        infos.map(|(link, _)| link.cast::<LoaderInfo>()).find(|info| (**info).kind == kind)
    }
}

/// Takes this layer's link out of the chain, as each layer must.
///
/// # Safety
/// As for [`loader_info`].
pub unsafe fn take_link(next: &*const c_void, tag: vk::StructureType) -> Option<Link> {
    // SAFETY: the caller's promise.
    unsafe {
        let info = loader_info(next, tag, LINK)?;
        let link = *(*info).data.cast::<Link>().as_ref()?;
        (*info).data = link.next;
        Some(link)
    }
}

/// Objects by the loader's table, which an instance or a device shares with all its children.
pub struct Registry<T> {
    all: RwLock<Vec<(usize, Arc<T>)>>,
    added: AtomicUsize,
}

/// # Safety
/// The handle is dispatchable, and so points to a pointer to that table.
unsafe fn key(handle: impl Handle) -> usize {
    // SAFETY: the caller's promise.
    unsafe { *std::ptr::with_exposed_provenance(handle.as_raw() as usize) }
}

/// Each method's handle must be a dispatchable one that is alive.
impl<T> Registry<T> {
    pub const fn new() -> Self {
        Self { all: RwLock::new(Vec::new()), added: AtomicUsize::new(0) }
    }

    pub unsafe fn add(&self, handle: impl Handle, object: T) {
        // SAFETY: the caller's promise.
        let entry = (unsafe { key(handle) }, Arc::new(object));
        self.all.write().unwrap_or_else(PoisonError::into_inner).push(entry);
        self.added.fetch_add(1, Ordering::Release);
    }

    /// Equal stamps belong to the same object, even if a later one is given its table's address.
    pub unsafe fn stamp(&self, handle: impl Handle) -> [usize; 2] {
        // SAFETY: the caller's promise.
        [unsafe { key(handle) }, self.added.load(Ordering::Acquire)]
    }

    pub unsafe fn remove(&self, handle: impl Handle) {
        // SAFETY: the caller's promise.
        let key = unsafe { key(handle) };
        self.all.write().unwrap_or_else(PoisonError::into_inner).retain(|(own, _)| *own != key);
    }

    pub unsafe fn get(&self, handle: impl Handle) -> Arc<T> {
        // SAFETY: the caller's promise.
        let (key, all) =
            (unsafe { key(handle) }, self.all.read().unwrap_or_else(PoisonError::into_inner));
        let found = all.iter().find(|(own, _)| *own == key);
        found
            .expect("the loader passes on only handles that were made through this layer")
            .1
            .clone()
    }

    pub fn all(&self) -> Vec<Arc<T>> {
        self.all
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .iter()
            .map(|it| it.1.clone())
            .collect()
    }
}

#[unsafe(export_name = "warpscope_negotiate_layer")]
extern "system" fn negotiate(interface: &mut std::mem::MaybeUninit<Negotiation>) -> vk::Result {
    let interface = interface.as_mut_ptr();
    // SAFETY: the loader has set the version, and the functions are only written.
    unsafe {
        if (*interface).version < LOADER_INTERFACE {
            return vk::Result::ERROR_INITIALIZATION_FAILED;
        }
        (*interface).version = LOADER_INTERFACE;
        (&raw mut (*interface).instance_address).write(instance_address);
        (&raw mut (*interface).device_address).write(device_address);
        (*interface).physical_device_address = null();
    }
    vk::Result::SUCCESS
}

unsafe extern "system" fn instance_address(handle: u64, name: *const c_char) -> Function {
    // SAFETY: valid usage.
    unsafe {
        match CStr::from_ptr(name).to_str().unwrap_or_default() {
            "vkGetInstanceProcAddr" => instance_address as Function,
            "vkGetDeviceProcAddr" => device_address as Function,
            "vkCreateInstance" => instance::create as Function,
            "vkCreateDevice" => device::create as Function,
            _ if handle == 0 => null(),
            own => {
                let next = Instance::of(vk::Instance::from_raw(handle)).address(name);
                // These belong to an extension of the instance, so the loader asks for them here.
                let own = instance::find(core_name(own)).or(commands::find_debug(core_name(own)));
                own.filter(|_| !next.is_null()).unwrap_or(next)
            }
        }
    }
}

unsafe extern "system" fn device_address(handle: u64, name: *const c_char) -> Function {
    // SAFETY: valid usage.
    let (next, is_own, name) = unsafe {
        let device = Device::of(vk::Device::from_raw(handle));
        (device.address(name), device.is_own, text(name))
    };
    let tables = [
        calls::compute::find::<Layer>,
        calls::graphics::find::<Layer>,
        commands::find,
        commands::find_debug,
        memory::find,
        objects::find,
        queues::find,
        swapchain::find,
        sync::find,
    ];
    match name.as_str() {
        "vkGetDeviceProcAddr" => device_address as Function,
        "vkDestroyDevice" => device::destroy as Function,
        _ if next.is_null() || is_own => next,
        _ => {
            let own = tables.iter().find_map(|table| table(core_name(&name)));
            own.or_else(|| unknown::stand_in(&name)).unwrap_or(next)
        }
    }
}
