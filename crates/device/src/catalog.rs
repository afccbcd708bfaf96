//! The built-in models, and finding a model by name or path.

use std::path::Path;
use std::sync::OnceLock;

use crate::{Device, Error, Limits};

macro_rules! models {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../models/", $name, ".toml")))),*] };
}

#[rustfmt::skip]
const MODELS: [(&str, &str); 21] = models![
    "h200", "h100", "sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_120",
    "gcn", "rdna2", "rdna2-wave64", "rdna3", "rdna3-wave64", "rdna4", "rdna4-wave64",
    "xe", "m1", "opengl", "vulkan", "webgpu", "direct3d"
];

/// The text of a built-in model.
pub(crate) fn source(name: &str) -> Option<&'static str> {
    MODELS.iter().find(|(known, _)| *known == name).map(|(_, text)| *text)
}

pub(crate) fn unknown(name: &str) -> Error {
    let lower = name.to_lowercase();
    let likeness = |known: &str| {
        if lower.contains(known) { known.len() as f64 } else { strsim::jaro_winkler(&lower, known) }
    };
    let nearest = MODELS.iter().map(|(known, _)| (likeness(known), *known));
    let nearest = nearest.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|(score, _)| *score > 0.75);
    Error::Unknown { name: name.to_owned(), suggestion: nearest.map(|(_, known)| known) }
}

/// Parsed on first use, so that a run pays only for the models that it needs.
fn built_in(name: &str) -> Option<&'static Device> {
    static PARSED: [OnceLock<Device>; MODELS.len()] = [const { OnceLock::new() }; MODELS.len()];
    let index = MODELS.iter().position(|(known, _)| *known == name)?;
    let parse = || Device::from_toml(MODELS[index].1, name).expect("built-in models are valid");
    Some(PARSED[index].get_or_init(parse))
}

fn shipped(name: &str) -> &'static Device {
    built_in(name).expect("the model is in the table")
}

impl Device {
    /// A built-in model by name, or a model file by path.
    pub fn find(name_or_path: &str) -> Result<Self, Error> {
        if let Some(device) = built_in(&name_or_path.to_lowercase()) {
            return Ok(device.clone());
        }
        let path = Path::new(name_or_path);
        if path.exists() || path.extension().is_some() || path.components().count() > 1 {
            Self::load(path)
        } else {
            Err(unknown(name_or_path))
        }
    }

    pub fn built_in() -> impl Iterator<Item = &'static Self> {
        MODELS.iter().map(|(name, _)| shipped(name))
    }
}

/// The H200, which is the model that was held against hardware.
impl Default for Device {
    fn default() -> Self {
        shipped("h200").clone()
    }
}

impl Limits {
    /// What every OpenGL 4.3 implementation offers.
    pub fn opengl_minimum() -> Self {
        shipped("opengl").limits
    }

    /// What every Vulkan 1.0 implementation offers.
    pub fn vulkan_minimum() -> Self {
        shipped("vulkan").limits
    }

    /// WebGPU's default limits.
    pub fn webgpu_minimum() -> Self {
        shipped("webgpu").limits
    }

    /// What Direct3D allows on every device.
    pub fn direct3d() -> Self {
        shipped("direct3d").limits
    }
}
