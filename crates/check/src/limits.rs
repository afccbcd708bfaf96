//! What a dispatch asks for, against the device and against what the API guarantees.

use warpscope_commands::{Dispatch, Origin};
use warpscope_device::{Device, Limit, Limits};
use warpscope_findings::Finding;
use warpscope_shader::Api;

use crate::describe;

pub struct LimitCheck {
    api: Api,
    device: String,
    available: Limits,
    guaranteed: Limits,
}

/// A dispatch asks for more than a limit allows.
pub struct Excess<'a> {
    pub limit: Limit,
    pub axis: usize,
    pub asked: u64,
    pub allowed: u32,
    /// The device whose limit it is. `None` if it is only past what the API guarantees.
    pub device: Option<&'a str>,
}

impl LimitCheck {
    pub fn new(api: Api, device: &Device) -> Self {
        let guaranteed = match api {
            Api::OpenGl => Limits::opengl_minimum(),
            Api::Vulkan => Limits::vulkan_minimum(),
            Api::WebGpu => Limits::webgpu_minimum(),
            Api::Direct3d | Api::Direct3d11 => Limits::direct3d(),
        };
        Self { api, device: device.name.clone(), available: device.limits, guaranteed }
    }

    pub fn check(&self, origin: &Origin, dispatch: &Dispatch, groups: [u32; 3]) -> Vec<Finding> {
        let reflection = &dispatch.shader.reflection;
        let size = reflection.workgroup_size.map(u64::from);
        let asked = |limit| match limit {
            Limit::WorkgroupSize => size,
            Limit::WorkgroupInvocations => [size.into_iter().fold(1, u64::saturating_mul), 0, 0],
            Limit::SharedBytes => [reflection.shared_bytes, 0, 0],
            Limit::WorkgroupCount => std::array::from_fn(|axis| {
                u64::from(groups[axis]) + u64::from(dispatch.base_group[axis])
            }),
        };
        let mut all: Vec<Excess<'_>> = Vec::new();
        for limit in Limit::ALL {
            let Some(found) = self.judge(limit, asked(limit)) else { continue };
            // A workgroup that is too long is mostly too large as well: say the worse once.
            if limit == Limit::WorkgroupInvocations {
                all.retain(|size| size.device.is_some() && found.device.is_none());
                if !all.is_empty() {
                    continue;
                }
            }
            all.push(found);
        }
        let describe = |found| describe::limits::excess(self.api, origin, dispatch, groups, found);
        all.into_iter().map(describe).collect()
    }

    fn judge(&self, limit: Limit, asked: [u64; 3]) -> Option<Excess<'_>> {
        let past = |limits: &Limits, device| {
            let mut axes = limits.get(limit).iter().zip(asked).enumerate();
            let (axis, (&allowed, asked)) =
                axes.find(|&(_, (&allowed, asked))| asked > allowed.into())?;
            Some(Excess { limit, axis, asked, allowed, device })
        };
        past(&self.available, Some(&*self.device)).or_else(|| past(&self.guaranteed, None))
    }
}
