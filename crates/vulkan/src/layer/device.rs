//! Devices.

use std::cell::Cell;
use std::ffi::c_char;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError, RwLock};

use ash::vk::{self, Handle};
use rustc_hash::{FxHashMap, FxHashSet};
use warpscope_device::Limits;
use warpscope_exec::{NoDevice, Options, report_gap, report_no_device};

use super::entry::{DATA_CALLBACK, GetAddress, Registry, loader_info, take_link};
use super::hooks::down;
use super::instance::{HIDDEN_EXTENSIONS, Instance, first_found};
use super::log::Logs;
use super::queues::DriverQueue;
use super::swapchain::Swapchain;
use super::work::Work;
use crate::calls::objects::{enabled_extensions, settings};
use crate::driver;
use crate::ffi::{Callbacks, Function, InChain, cause_of, lock, slice};
use crate::tracker::{Error, MISUSE_HELP, Result, Settings, Tracker};

/// A prime, since names are told apart by their addresses.
const QUICK_SLOTS: usize = 509;

static DEVICES: Registry<Device> = Registry::new();

/// Makes a command buffer that the layer allocated known to the layers below.
pub type SetLoaderData = unsafe extern "system" fn(vk::Device, vk::CommandBuffer) -> vk::Result;

pub struct Device {
    /// The next layer's functions, for this one's own calls.
    pub raw: ash::Device,
    get_address: GetAddress,
    /// Their addresses by core name, for the calls that it passes on.
    known: RwLock<FxHashMap<&'static str, usize>>,
    /// The first of those to take each slot, with the address of its name. Reading needs no lock.
    quick: [OnceLock<(usize, usize)>; QUICK_SLOTS],
    pub set_loader_data: Option<SetLoaderData>,
    pub instance: Arc<Instance>,
    pub physical: vk::PhysicalDevice,
    /// It needs no watching: it is warpscope's own, or the process is not under `exec`.
    pub is_own: bool,
    pub is_cpu: bool,
    pub has_imageless_framebuffers: bool,
    pub has_timelines: AtomicBool,
    pub memory: vk::PhysicalDeviceMemoryProperties,
    pub queues: Mutex<FxHashMap<vk::Queue, Arc<DriverQueue>>>,
    recording: Mutex<Recording>,
    work: Option<Mutex<Work>>,
    /// Notified whenever a batch that was held back may have gone to the driver.
    pub changed: Condvar,
}

/// All that the program's threads change while they record. No check holds it for long.
pub struct Recording {
    pub tracker: Tracker,
    pub logs: Logs,
    pub swapchains: FxHashMap<vk::SwapchainKHR, Swapchain>,
    /// The usage that the program gave, of the images to which the layer added some.
    pub usages: FxHashMap<vk::Image, vk::ImageUsageFlags>,
    /// Those to which the driver would not let it add any.
    pub unreadable: FxHashSet<vk::Image>,
}

/// Reports why something that the program did is not followed.
pub fn report(call: &str, error: Error) {
    match error {
        Error::Unsupported(what) => {
            report_gap(format!("{call} uses {what}, which warpscope cannot follow"), None)
        }
        Error::Invalid(cause) => {
            report_gap(format!("{call} was not followed: {cause}"), Some(MISUSE_HELP))
        }
        Error::Status(status) => {
            report_gap(format!("{call} was not fully checked: a call failed with {status:?}"), None)
        }
    }
}

/// Runs the layer's part of a call, and returns whether it succeeded. No panic leaves it.
pub fn follow(call: &str, body: impl FnOnce() -> Result) -> bool {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => return true,
        Ok(Err(error)) => report(call, error),
        Err(panic) => {
            report_gap(format!("warpscope's layer failed in {call}: {}", cause_of(&*panic)), None)
        }
    }
    false
}

impl Device {
    /// # Safety
    /// The handle is a device, a queue or a command buffer that is alive.
    pub unsafe fn of(handle: impl Handle) -> Arc<Self> {
        // SAFETY: the caller's promise.
        unsafe { DEVICES.get(handle) }
    }

    /// As `of`, with no lock or count, for the thousands of commands in a frame.
    ///
    /// # Safety
    /// The command buffer outlives the result.
    pub unsafe fn of_commands<'a>(buffer: vk::CommandBuffer) -> &'a Self {
        thread_local! {
            static LAST: Cell<([usize; 2], *const Device)> = const { Cell::new(([0; 2], std::ptr::null())) };
        }
        // SAFETY: the caller's promise. The registry holds a device while it has command buffers,
        // and a stamp never comes to mean another device.
        unsafe {
            let stamp = DEVICES.stamp(buffer);
            if LAST.get().0 != stamp {
                LAST.set((stamp, Arc::as_ptr(&Self::of(buffer))));
            }
            &*LAST.get().1
        }
    }

    /// # Safety
    /// The name is a C string.
    pub unsafe fn address(&self, name: *const c_char) -> Function {
        // SAFETY: the caller's promise.
        unsafe { (self.get_address)(self.raw.handle().as_raw(), name) }
    }

    /// The next layer's function of a core name. An extension's exists only if it is enabled, so
    /// that is the name which the program may use.
    pub fn next(&self, name: &'static str) -> Function {
        // A name may start another, at the same address.
        let key = name.as_ptr().addr() ^ name.len().rotate_right(8);
        let found = || (key, self.look_up(name).expose_provenance());
        match *self.quick[key % QUICK_SLOTS].get_or_init(found) {
            (own, address) if own == key => std::ptr::with_exposed_provenance(address),
            _ => self.look_up(name),
        }
    }

    fn look_up(&self, name: &'static str) -> Function {
        let known = self.known.read().unwrap_or_else(PoisonError::into_inner).get(name).copied();
        std::ptr::with_exposed_provenance(known.unwrap_or_else(|| {
            // SAFETY: the name is a C string.
            let own = first_found(name, &["EXT", "KHR", ""], |name| unsafe {
                self.address(name.as_ptr())
            });
            let found =
                if own.is_null() { self.instance.next(name) } else { own }.expose_provenance();
            self.known.write().unwrap_or_else(PoisonError::into_inner).insert(name, found);
            found
        }))
    }

    pub fn recording(&self) -> MutexGuard<'_, Recording> {
        lock(&self.recording)
    }

    pub fn work(&self) -> MutexGuard<'_, Work> {
        lock(self.work.as_ref().expect("only a watched device's calls come here"))
    }
}

/// The engine takes the real device's limits and subgroup size.
///
/// # Safety
/// The device is one of the instance's.
unsafe fn options_for(
    instance: &Instance,
    physical: vk::PhysicalDevice,
    given: &Options,
) -> Options {
    let mut subgroups = vk::PhysicalDeviceSubgroupProperties::default();
    // SAFETY: the caller's promise.
    let own = unsafe { instance.raw.get_physical_device_properties(physical) };
    if instance.version.min(own.api_version) >= vk::API_VERSION_1_1 {
        let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut subgroups);
        // SAFETY: both have the version for this call.
        unsafe { instance.raw.get_physical_device_properties2(physical, &mut all) };
    }
    let (mut options, name) = (given.clone(), own.device_name_as_c_str().unwrap_or_default());
    options.device.name = name.to_string_lossy().split(" (").next().unwrap_or_default().to_owned();
    options.device.limits = Limits {
        workgroup_size: own.limits.max_compute_work_group_size,
        workgroup_invocations: own.limits.max_compute_work_group_invocations,
        workgroup_count: own.limits.max_compute_work_group_count,
        shared_bytes: own.limits.max_compute_shared_memory_size,
    };
    if subgroups.subgroup_size >= 4 {
        options.subgroup_size = subgroups.subgroup_size;
    }
    options
}

pub unsafe extern "system" fn create(
    physical: vk::PhysicalDevice,
    info: &vk::DeviceCreateInfo,
    allocator: Callbacks,
    out: *mut vk::Device,
) -> vk::Result {
    const TAG: vk::StructureType = vk::StructureType::LOADER_DEVICE_CREATE_INFO;
    // SAFETY: valid usage, and the loader has put its structures in the chain.
    unsafe {
        let (instance, link) = (Instance::of(physical), take_link(&info.p_next, TAG));
        let Some((link, get_address)) = link.and_then(|it| Some((it, it.device_address?))) else {
            return vk::Result::ERROR_INITIALIZATION_FAILED;
        };
        let next =
            (link.instance_address)(instance.raw.handle().as_raw(), c"vkCreateDevice".as_ptr());
        let status = std::mem::transmute::<Function, vk::PFN_vkCreateDevice>(next)(
            physical,
            info,
            allocator.cast(),
            out,
        );
        let options = Options::inherited().filter(|_| !instance.is_warpscope(physical));
        if options.is_some() {
            note_creation(status, enabled_extensions(info));
        }
        if status == vk::Result::SUCCESS {
            let raw =
                ash::Device::load_with(|name| get_address((*out).as_raw(), name.as_ptr()), *out);
            let callback = loader_info(&info.p_next, TAG, DATA_CALLBACK);
            let set_loader_data = callback.and_then(|it| std::mem::transmute((*it).data));
            let functions = (raw, get_address, set_loader_data);
            DEVICES.add(*out, watch(instance, physical, info, options, functions));
        }
        status
    }
}

/// # Safety
/// The device was made from this physical device and this valid description.
unsafe fn watch(
    instance: Arc<Instance>,
    physical: vk::PhysicalDevice,
    info: &vk::DeviceCreateInfo,
    options: Option<&Options>,
    (raw, get_address, set_loader_data): (ash::Device, GetAddress, Option<SetLoaderData>),
) -> Device {
    // SAFETY: the caller's promise.
    unsafe {
        let (queues, chain) = (
            slice(info.p_queue_create_infos, info.queue_create_info_count),
            InChain::new(&info.p_next),
        );
        let has_families = queues.len() > 1;
        let tracker = Tracker::new(Settings {
            is_watching: true,
            has_families,
            ..settings(info, instance.is_wgpu)
        });
        let work = options
            .map(|it| Work::new(options_for(&instance, physical, it), &tracker, instance.is_wgpu));
        let imageless = [
            chain.find::<vk::PhysicalDeviceVulkan12Features>().map(|it| it.imageless_framebuffer),
            chain
                .find::<vk::PhysicalDeviceImagelessFramebufferFeatures>()
                .map(|it| it.imageless_framebuffer),
        ];
        let (logs, swapchains, usages, unreadable, known, queues, changed) = Default::default();
        Device {
            raw,
            get_address,
            known,
            quick: [const { OnceLock::new() }; _],
            set_loader_data,
            physical,
            is_own: work.is_none(),
            is_cpu: instance.raw.get_physical_device_properties(physical).device_type
                == vk::PhysicalDeviceType::CPU,
            has_imageless_framebuffers: imageless.contains(&Some(vk::TRUE)),
            has_timelines: false.into(),
            memory: instance.raw.get_physical_device_memory_properties(physical),
            instance,
            queues,
            recording: Mutex::new(Recording { tracker, logs, swapchains, usages, unreadable }),
            work: work.map(Mutex::new),
            changed,
        }
    }
}

fn note_creation(status: vk::Result, extensions: Vec<String>) {
    if status != vk::Result::SUCCESS {
        let message = format!("the system's driver refused `vkCreateDevice` with {status:?}");
        let help =
            "if the program only computes, `--driver warpscope` may have what it needs".to_owned();
        return report_no_device(Some(NoDevice::PassedOver { message, help }));
    }
    driver::device_was_made();
    PROCESS.get_or_init(|| {
        // SAFETY: the library is never unloaded.
        unsafe { libc::atexit(close_all) };
        std::process::id()
    });
    for name in extensions.iter().filter(|name| HIDDEN_EXTENSIONS.contains(&name.as_str())) {
        report_gap(format!("the program enabled `{name}`, which warpscope cannot follow"), None);
    }
}

/// The one that made a device. Its forked children must not report again.
static PROCESS: OnceLock<u32> = OnceLock::new();

/// Many programs never destroy their device.
extern "C" fn close_all() {
    for device in DEVICES.all().iter().filter(|_| PROCESS.get() == Some(&std::process::id())) {
        // Another thread may be in the middle of a long dispatch.
        if let Some(mut work) = device.work.as_ref().and_then(|work| work.try_lock().ok()) {
            follow("the program's exit", || work.close());
        }
    }
}

pub unsafe extern "system" fn destroy(handle: vk::Device, allocator: Callbacks) {
    // SAFETY: valid usage.
    unsafe {
        let device = Device::of(handle);
        if !device.is_own {
            follow("vkDestroyDevice", || device.work().destroy(&device));
            let graves = device.recording().logs.take_all_graves();
            graves.into_iter().for_each(|grave| grave.destroy(&device));
        }
        DEVICES.remove(handle);
        _ = down!(device, vkDestroyDevice(handle, allocator));
    }
}
