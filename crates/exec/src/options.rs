//! What the launcher tells the libraries.

use std::num::NonZero;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;
use std::{env, fs};

use serde::{Deserialize, Serialize};
use warpscope_device::Device;
use warpscope_queue::{PrintFilter, Settings};

/// Names the session's folder.
pub(crate) const VARIABLE: &str = "WARPSCOPE_EXEC";

pub(crate) const FILE: &str = "options.json";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Options {
    pub device: Device,
    pub subgroup_size: u32,
    /// Whether the user chose these two. If not, a program on a real driver is judged by its own.
    pub is_device_chosen: bool,
    pub is_subgroup_size_chosen: bool,
    pub threads: usize,
    pub budget: u64,
    pub print: PrintFilter,
    /// Check only the dispatches whose shader or call matches one of these. Empty for all.
    pub only: Vec<String>,
    /// The user's choice, in place of an allowance.
    pub sample: Option<Sample>,
    /// The time for checking every dispatch, if not the API's default.
    pub allowance: Option<Duration>,
    /// Check only the dispatches after this many frames have been presented.
    pub frames: Option<Range<u64>>,
    /// Compare the results of a Vulkan driver with the engine's.
    pub compares: bool,
    /// An absolute path to write jobs under.
    pub capture: Option<PathBuf>,
    /// The most jobs that one queue writes.
    pub capture_limit: usize,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Sample {
    All,
    /// This many runs of each distinct dispatch, and ever fewer after.
    First(NonZero<u64>),
}

impl Options {
    /// Those of the `exec` that this process runs under.
    pub fn inherited() -> Option<&'static Self> {
        static OPTIONS: OnceLock<Option<Options>> = OnceLock::new();
        let read = || serde_json::from_slice(&fs::read(session_folder()?.join(FILE)).ok()?).ok();
        OPTIONS.get_or_init(read).as_ref()
    }

    pub(crate) fn check_options(&self) -> warpscope_check::Options {
        let Self { subgroup_size, threads, budget, print, .. } = *self;
        warpscope_check::Options {
            settings: Settings { subgroup_size, threads, budget, print, ..Settings::default() },
            device: self.device.clone(),
            // The program adapts to the size that it is told.
            sweep: Vec::new(),
            ..Default::default()
        }
    }
}

pub(crate) fn session_folder() -> Option<&'static Path> {
    static FOLDER: OnceLock<Option<PathBuf>> = OnceLock::new();
    FOLDER.get_or_init(|| env::var_os(VARIABLE).map(PathBuf::from)).as_deref()
}
