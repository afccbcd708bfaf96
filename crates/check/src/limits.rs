//! `limit`: what a dispatch asks for, against the device and against what the API guarantees.

use warpscope_commands::{Dispatch, Origin};
use warpscope_device::{Device, Limit, Limits};
use warpscope_findings::{Finding, Kind, Severity, Site};
use warpscope_shader::{Api, Location, Shader, Span};

use crate::merge::{finding, step_site};

pub struct LimitCheck {
    api: Api,
    device: String,
    available: Limits,
    guaranteed: Limits,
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
        let mut findings: Vec<Finding> = Vec::new();
        for limit in Limit::ALL {
            let Some(mut found) = self.judge(limit, asked(limit)) else { continue };
            // A workgroup that is too long is mostly too large as well: say the worse once.
            if limit == Limit::WorkgroupInvocations {
                findings.retain(|size| size.severity > found.severity);
                if !findings.is_empty() {
                    continue;
                }
            }
            match declaration(&dispatch.shader, limit) {
                Some(location) => {
                    found.sites.push(Site {
                        location,
                        label: "declared here".into(),
                        primary: true,
                    });
                }
                None if limit == Limit::WorkgroupCount => {
                    let [x, y, z] = groups;
                    found
                        .steps
                        .push(step_site(origin, format!("asks for {x} × {y} × {z} workgroups")));
                }
                None => {
                    found.steps.push(step_site(origin, format!("runs `{}`", dispatch.shader.name)))
                }
            }
            findings.push(found);
        }
        findings
    }

    fn judge(&self, limit: Limit, asked: [u64; 3]) -> Option<Finding> {
        let past = |limits: &Limits| {
            let mut axes = limits.get(limit).iter().zip(asked).zip(["x", "y", "z"]);
            let ((&most, asked), axis) = axes.find(|&((&most, asked), _)| asked > most.into())?;
            Some((describe(limit, asked, axis), most))
        };
        let (api, name) = match self.api {
            Api::OpenGl => ("OpenGL", limit.opengl_name()),
            Api::Vulkan => ("Vulkan", limit.vulkan_name()),
            Api::WebGpu => ("WebGPU", limit.webgpu_name()),
            Api::Direct3d | Api::Direct3d11 => ("Direct3D", limit.direct3d_name()),
        };
        if let Some((what, most)) = past(&self.available) {
            let message = format!("{what}, but `{}` allows {most}", self.device);
            return Some(Finding {
                notes: vec![format!("{api} calls this limit `{name}`")],
                help: Some(remedy(limit).to_owned()),
                ..finding(Kind::Limit, Severity::Error, message)
            });
        }
        let (what, most) = past(&self.guaranteed)?;
        let message = format!("{what}, and {api} guarantees only {most}");
        let help = match self.api {
            Api::WebGpu => {
                format!("ask for a higher `{name}` when the program requests its device")
            }
            api if api.is_direct3d() => remedy(limit).to_owned(),
            _ => format!("have the program query `{name}` before it relies on more"),
        };
        Some(Finding { help: Some(help), ..finding(Kind::Limit, Severity::Note, message) })
    }
}

fn describe(limit: Limit, asked: u64, axis: &str) -> String {
    match limit {
        Limit::WorkgroupSize => format!("a workgroup has {asked} invocations along {axis}"),
        Limit::WorkgroupInvocations => format!("a workgroup has {asked} invocations"),
        Limit::WorkgroupCount => format!("a dispatch has {asked} workgroups along {axis}"),
        Limit::SharedBytes => format!("a workgroup has {asked} bytes of shared memory"),
    }
}

fn remedy(limit: Limit) -> &'static str {
    match limit {
        Limit::WorkgroupSize | Limit::WorkgroupInvocations => {
            "make the workgroup smaller, and dispatch more of them or give each invocation a loop"
        }
        Limit::WorkgroupCount => "spread the workgroups over another axis, or split the dispatch",
        Limit::SharedBytes => "work on a smaller tile at a time, or keep part of it in a buffer",
    }
}

/// SPIR-V gives execution modes no line, so the declaration is looked up in the text.
/// One that is there twice, as with several entry points, gives no place.
fn declaration(shader: &Shader, limit: Limit) -> Option<Location> {
    let (keywords, instruction): (&[&str], _) = match limit {
        Limit::WorkgroupSize | Limit::WorkgroupInvocations => {
            (&["local_size_", "@workgroup_size", "numthreads"], "OpExecutionMode")
        }
        Limit::SharedBytes => (&["shared ", "var<workgroup>"], "OpVariable"),
        Limit::WorkgroupCount => return None,
    };
    let mut spans = shader.sources.files.iter().flat_map(|file| {
        let mut start = 0;
        let lines = file.text.as_deref().unwrap_or("").split_inclusive('\n').zip(1..);
        lines.filter_map(move |(text, line)| {
            let code = text.split("//").next().unwrap_or(text).trim_end();
            let indent = code.len() - code.trim_start().len();
            let bytes = start + indent..start + code.len();
            start += text.len();
            let declares = !code.trim_start().starts_with(['#', '*'])
                && keywords.iter().any(|keyword| code.contains(keyword));
            declares.then(|| Span { file: file.clone(), line, column: indent as u32 + 1, bytes })
        })
    });
    let span = spans.next().filter(|_| spans.next().is_none())?;
    Some(Location {
        shader: shader.name.clone(),
        span: Some(span),
        instruction: instruction.into(),
    })
}
