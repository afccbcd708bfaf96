//! Why a program found no device to use, as far as a driver can tell.
//!
//! Programs often ask for more than they need, and go on with less. So what was refused is only
//! held against a process for as long as it has made no device.

use std::collections::BTreeSet;
use std::sync::Mutex;

use ash::vk;
use warpscope_exec::{NoDevice, report_no_device};
use warpscope_findings::listed;

use crate::ffi::lock;

/// The loader turns these away itself, before the driver hears of them.
const EXTENSIONS: &str = "if it asked for an extension that warpscope lacks, such as a surface or a \
                          swapchain, `VK_LOADER_DEBUG=error` makes the Vulkan loader name that";

const FEATURES: &str = "The device only computes: it has one queue, is no GPU by its type, and lacks \
                        descriptor indexing, compressed textures, anisotropic filtering and sparse \
                        memory. `warpscope exec --driver warpscope -- vulkaninfo` lists what it has.\n\
                        If the program took the system's device and \
                        that one lacks something, try `--driver warpscope`";

struct Asked {
    has_instance: bool,
    has_device: bool,
    /// The version that it wanted, and the lower one that it got.
    version: Option<(u32, u32)>,
    /// What it asked about, and was told that the device lacks.
    lacked: BTreeSet<String>,
    /// What `vkCreateDevice` refused, and whether a device was made after that.
    refused: BTreeSet<String>,
    has_recovered: bool,
}

static ASKED: Mutex<Asked> = Mutex::new(Asked {
    has_instance: false,
    has_device: false,
    version: None,
    lacked: BTreeSet::new(),
    refused: BTreeSet::new(),
    has_recovered: false,
});

fn update(change: impl FnOnce(&mut Asked)) {
    let mut asked = lock(&ASKED);
    change(&mut asked);
    report_no_device(asked.account());
}

pub fn driver_was_loaded() {
    update(|_| {});
}

pub fn instance_was_made(wanted: u32, offered: u32) {
    let is_higher = vk::api_version_minor(wanted) > vk::api_version_minor(offered);
    update(|asked| {
        (asked.has_instance, asked.version) = (true, is_higher.then_some((wanted, offered)))
    });
}

pub fn was_asked_about(lacked: impl IntoIterator<Item = String>) {
    let mut lacked = lacked.into_iter().peekable();
    if lacked.peek().is_some() && !lock(&ASKED).has_device {
        update(|asked| asked.lacked.extend(lacked));
    }
}

pub fn device_was_refused(missing: Vec<String>) {
    update(|asked| {
        asked.refused.extend(missing);
        asked.has_recovered = false;
    });
}

pub fn device_was_made() {
    update(|asked| (asked.has_device, asked.has_recovered) = (true, true));
}

impl Asked {
    fn account(&self) -> Option<NoDevice> {
        if !self.refused.is_empty() {
            let names: Vec<_> = self.refused.iter().map(|name| format!("`{name}`")).collect();
            let message = format!(
                "`vkCreateDevice` was refused, since warpscope's device lacks {}",
                names.join(", ")
            );
            let help = "ask only for what the device reports, and do without the rest".to_owned();
            return Some(match self.has_recovered {
                true => NoDevice::Recovered { message },
                false => NoDevice::Refused { message, help },
            });
        }
        let (message, help) = match (self.has_device, self.has_instance) {
            (true, _) => return None,
            (false, false) => {
                ("the program loaded Vulkan, but made no instance", EXTENSIONS.into())
            }
            (false, true) => {
                ("the program saw warpscope's Vulkan device, but did not use it", self.questions())
            }
        };
        Some(NoDevice::PassedOver { message: message.to_owned(), help })
    }

    fn questions(&self) -> String {
        let version = self.version.map(|versions| {
            let [wanted, offered] = <[u32; 2]>::from(versions).map(vk::api_version_minor);
            format!("it asked for Vulkan 1.{wanted}, and the device has 1.{offered}")
        });
        let lacked = (!self.lacked.is_empty()).then(|| {
            format!(
                "it asked about {}, which the device lacks",
                listed(self.lacked.iter().cloned())
            )
        });
        let lines: Vec<_> = version.into_iter().chain(lacked).chain([EXTENSIONS.into()]).collect();
        format!("{}.\n{FEATURES}", lines.join(";\n"))
    }
}
