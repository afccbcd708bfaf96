//! Findings of kind `limit`.

use warpscope_commands::{Dispatch, Origin};
use warpscope_device::Limit;
use warpscope_findings::{Finding, Kind, Severity};
use warpscope_shader::{Api, Location, Shader, Span};

use super::{finding, site, step_site};
use crate::limits::Excess;

pub fn excess(
    api: Api,
    origin: &Origin,
    dispatch: &Dispatch,
    [x, y, z]: [u32; 3],
    excess: Excess<'_>,
) -> Finding {
    let mut found = without_place(api, &excess);
    match declaration(&dispatch.shader, excess.limit) {
        Some(location) => found.sites.push(site(location, "declared here", true)),
        None if excess.limit == Limit::WorkgroupCount => {
            found.steps.push(step_site(origin, format!("asks for {x} × {y} × {z} workgroups")));
        }
        None => found.steps.push(step_site(origin, format!("runs `{}`", dispatch.shader.name))),
    }
    found
}

fn without_place(
    api: Api,
    &Excess { limit, axis, asked, allowed, device }: &Excess<'_>,
) -> Finding {
    let what = describe(limit, asked, ["x", "y", "z"][axis]);
    let (api_name, name) = match api {
        Api::OpenGl => ("OpenGL", limit.opengl_name()),
        Api::Vulkan => ("Vulkan", limit.vulkan_name()),
        Api::WebGpu => ("WebGPU", limit.webgpu_name()),
        Api::Direct3d | Api::Direct3d11 => ("Direct3D", limit.direct3d_name()),
    };
    if let Some(device) = device {
        return Finding {
            notes: vec![format!("{api_name} calls this limit `{name}`")],
            help: Some(remedy(limit).to_owned()),
            ..finding(
                Kind::Limit,
                Severity::Error,
                format!("{what}, but `{device}` allows {allowed}"),
            )
        };
    }
    let message = format!("{what}, and {api_name} guarantees only {allowed}");
    let help = match api {
        Api::WebGpu => format!("ask for a higher `{name}` when the program requests its device"),
        _ if api.is_direct3d() => remedy(limit).to_owned(),
        _ => format!("have the program query `{name}` before it relies on more"),
    };
    Finding { help: Some(help), ..finding(Kind::Limit, Severity::Note, message) }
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
