//! Devices.

use std::ops::Deref;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, Once, Weak};
use std::time::Instant;

use ash::vk;
use rustc_hash::FxHashMap;
use warpscope_exec::Mapping;

use super::ffi::{Callbacks, Dispatchable, InChain, Out, guard, guard_void, lock, slice, text};
use super::physical::{PhysicalDevice, features};
use super::refusals;
use super::runner::Runner;
use crate::tracker::{Queue, Result, Settings, Tracker};

pub type Device = Dispatchable<DeviceObject>;

/// A queue or a command buffer.
pub type Child = Dispatchable<Arc<State>>;

pub struct DeviceObject {
    state: Arc<State>,
    queue: Arc<Child>,
    pub command_buffers: Mutex<FxHashMap<vk::CommandBuffer, Arc<Child>>>,
    pub mappings: Mutex<FxHashMap<vk::DeviceMemory, Arc<Mapping>>>,
}

/// What a device shares with its children. No call holds both locks.
pub struct State {
    tracker: Mutex<Tracker>,
    pub work: Mutex<Work>,
    /// Notified whenever a waiting thread may be able to go on.
    pub changed: Condvar,
}

pub struct Work {
    pub queue: Queue,
    pub runner: Runner,
    /// That of the latest submission, until the host first asks about it.
    pub latest_fence: Option<(vk::Fence, Instant)>,
}

impl State {
    pub fn tracker(&self) -> MutexGuard<'_, Tracker> {
        lock(&self.tracker)
    }
}

impl Deref for DeviceObject {
    type Target = Arc<State>;

    fn deref(&self) -> &Arc<State> {
        &self.state
    }
}

static DEVICES: Mutex<Vec<Weak<State>>> = Mutex::new(Vec::new());

/// Many programs never destroy their device.
extern "C" fn close_all() {
    guard_void(|| {
        for device in lock(&DEVICES).iter().filter_map(Weak::upgrade) {
            // Another thread may be in the middle of a long dispatch.
            device.work.try_lock().into_iter().for_each(|mut work| work.close());
        }
        Ok(())
    });
}

fn close_at_exit(device: &Arc<State>) {
    static HOOK: Once = Once::new();
    // SAFETY: the library is never unloaded.
    HOOK.call_once(|| _ = unsafe { libc::atexit(close_all) });
    let mut devices = lock(&DEVICES);
    devices.retain(|device| device.strong_count() > 0);
    devices.push(Arc::downgrade(device));
}

pub unsafe extern "system" fn create_device(
    physical: &PhysicalDevice,
    info: &vk::DeviceCreateInfo,
    _: Callbacks,
    out: Out<vk::Device>,
) -> vk::Result {
    // SAFETY: valid usage.
    let (extensions, chain, core) = unsafe {
        let names = slice(info.pp_enabled_extension_names, info.enabled_extension_count);
        let names: Vec<_> = names.iter().map(|name| text(*name)).collect();
        (names, InChain::new(&info.p_next), info.p_enabled_features.as_ref())
    };
    let core = core.or(chain.find::<vk::PhysicalDeviceFeatures2>().map(|all| &all.features));
    let out = out.write(vk::Device::null());
    guard(|| {
        refuse_what_is_missing(physical, extensions, features::missing(core, &chain))?;
        // wgpu always asks for robustness, but WGSL promises no one result for an overrun.
        let settings = match physical.is_wgpu {
            true => Settings { is_wgpu: true, ..Settings::default() },
            false => features::robustness(core, &chain),
        };
        let runner = Runner::new(physical.options, physical.is_wgpu);
        let tracker = Tracker::new(settings);
        let state = Arc::new(State {
            work: Mutex::new(Work { queue: tracker.new_queue(), runner, latest_fence: None }),
            tracker: Mutex::new(tracker),
            changed: Condvar::new(),
        });
        close_at_exit(&state);
        refusals::device_was_made();
        let (queue, (command_buffers, mappings)) = (Child::new(state.clone()), Default::default());
        *out = Device::new(DeviceObject { state, queue, command_buffers, mappings }).into_handle();
        Ok(())
    })
}

fn refuse_what_is_missing(
    physical: &PhysicalDevice,
    mut extensions: Vec<String>,
    features: Vec<String>,
) -> Result {
    extensions.retain(|name| !physical.extensions().any(|it| it.0.to_bytes() == name.as_bytes()));
    let status = match (extensions.is_empty(), features.is_empty()) {
        (true, true) => return Ok(()),
        (true, false) => vk::Result::ERROR_FEATURE_NOT_PRESENT,
        (false, _) => vk::Result::ERROR_EXTENSION_NOT_PRESENT,
    };
    refusals::device_was_refused([extensions, features].concat());
    Err(status.into())
}

pub unsafe extern "system" fn destroy_device(device: vk::Device, _: Callbacks) {
    // SAFETY: valid usage.
    let device = unsafe { Device::from_handle(device) };
    guard_void(|| {
        device.into_iter().for_each(|device| lock(&device.work).close());
        Ok(())
    });
}

pub extern "system" fn queue(device: &Device, _family: u32, _index: u32, out: Out<vk::Queue>) {
    out.write(device.queue.handle());
}

pub extern "system" fn queue2(device: &Device, _: &vk::DeviceQueueInfo2, out: Out<vk::Queue>) {
    queue(device, 0, 0, out);
}
