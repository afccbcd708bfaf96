//! A starting job, written from a shader's reflection.

use std::fmt::Write;
use std::path::Path;

use warpscope_shader::{Api, Scalar, Shader};

use crate::build::format_for;
use crate::data::layout;
use crate::link::sharing_binding;
use crate::syntax::{self, VERSION};
use crate::{
    Binding, DeclaredResource, Fill, Holds, Inputs, Number, Outline, Recipe, WrittenDispatch,
};

/// A job that dispatches the shader once and reads its results. `path` is how it finds the shader.
/// `chosen` has the inputs to start from, and `outline` is the job's with them.
pub fn starting_job(
    recipe: &Recipe,
    (path, inputs): (&Path, &Inputs),
    (chosen, outline): (&Inputs, &Outline),
) -> String {
    let (path, api) = (&portable(path), recipe.api);
    let WrittenDispatch { shader, groups, bindings, .. } = &outline.dispatches[0];
    let stem = path.rsplit(['/', '\\']).next().and_then(|file| file.split('.').next());
    let name = stem.filter(|stem| !stem.is_empty()).unwrap_or("shader");
    let api_name = format!("{api:?}").to_lowercase();
    let mut job = format!("version = {VERSION}\napi = \"{api_name}\"\n\n[shaders.{}]\n", key(name));
    job += &shader_table(shader, path, inputs);
    for resource in &outline.resources {
        job += &resource_table(resource, chosen);
    }
    for sampler in &recipe.document.samplers {
        let _ = writeln!(
            job,
            "\n[samplers.{}]\nfilter = \"nearest\"\nwrap = \"repeat\"",
            key(&sampler.name)
        );
    }
    if !chosen.fills.is_empty() {
        job += "\n[fills]\n";
    }
    for Fill { path, series } in &chosen.fills {
        let _ = writeln!(job, "{} = {}", key(path), literal(&series.to_string()));
    }
    let [x, y, z] = shader.reflection.workgroup_size;
    let _ = writeln!(job, "\n[[steps]]\ndispatch = {}", quoted(name));
    let _ = writeln!(job, "groups = {groups:?}  # of {x} by {y} by {z} invocations");
    job += &inline_table("bind", bound_names(recipe, shader));
    for (name, value) in &chosen.uniforms {
        let _ = writeln!(job, "uniforms.{} = {}", key(name), literal(value));
    }
    let mut written = Vec::new();
    for (resource, binding) in shader.reflection.resources.iter().zip(bindings) {
        if let (Binding::Resources(all), false) = (binding, resource.read_only) {
            written.extend(all.iter().map(|(at, _)| *at));
        }
    }
    written.sort_unstable();
    written.dedup();
    job + &readback(api, written.into_iter().map(|at| &outline.resources[at]).collect())
}

/// Of resources that share a binding, the first that is used stands for all.
fn bound_names(recipe: &Recipe, shader: &Shader) -> impl Iterator<Item = (String, String)> {
    let resources = &shader.reflection.resources;
    let steps = syntax::dispatches(&recipe.document.steps).into_iter();
    steps.flat_map(|step| step.bound.iter().enumerate()).filter_map(|(index, targets)| {
        let first = sharing_binding(shader, index).into_iter().find(|at| resources[*at].used);
        let names: Vec<_> = targets.iter().map(|target| quoted(target.name())).collect();
        let value = match &names[..] {
            [] => return None,
            [only] => only.clone(),
            several => format!("[{}]", several.join(", ")),
        };
        (first == Some(index)).then(|| (resources[index].display_name(), value))
    })
}

fn shader_table(shader: &Shader, path: &str, inputs: &Inputs) -> String {
    let mut table = format!("path = {}\n", quoted(path));
    if let Some(entry) = &inputs.entry {
        let _ = writeln!(table, "entry = {}", quoted(entry));
    }
    if !inputs.include.is_empty() {
        let folders: Vec<_> = inputs.include.iter().map(|folder| portable(folder)).collect();
        let _ = writeln!(table, "include = {}", toml::Value::from(folders));
    }
    if !inputs.prepend.is_empty() {
        let files: Vec<_> = inputs.prepend.iter().map(|file| portable(file)).collect();
        let _ = writeln!(table, "prepend = {}", toml::Value::from(files));
    }
    let defines = inputs.defines.iter().map(|(name, value)| (name.clone(), quoted(value)));
    let constants = shader.reflection.constants.iter().filter_map(|constant| {
        let name = Some(constant.name.clone()).filter(|name| !name.is_empty());
        let bytes = &constant.bits.to_le_bytes()[..constant.scalar.bytes() as usize];
        let value = match constant.scalar {
            Scalar::Bool => (constant.bits != 0).to_string(),
            scalar => Number::read(scalar, bytes).to_string(),
        };
        Some((name.or(constant.id.map(|id| id.to_string()))?, value))
    });
    table + &inline_table("defines", defines) + &inline_table("spec", constants)
}

fn resource_table(resource: &DeclaredResource, chosen: &Inputs) -> String {
    let DeclaredResource { name, holds, extent, .. } = resource;
    match holds {
        Holds::Elements(layout) => {
            let count = layout::tail(layout).map(|_| format!("count = {}\n", extent[0]));
            let contents = "fill = 0  # a number, \"iota\", \"random\" or \"undefined\"; or: file = \"data.npy\"";
            format!("\n[buffers.{}]\n{}{contents}\n", key(name), count.unwrap_or_default())
        }
        Holds::Texels(image, _) => {
            let mut table = format!("\n[images.{}]\n", key(name));
            if let Some(image) = image {
                let _ = writeln!(table, "format = \"{}\"", format_for(*image).name());
                if chosen.extents.iter().any(|(key, extent)| key == name && extent.mips) {
                    let widest = extent[..image.dimension.axes()].iter().max();
                    let _ = writeln!(table, "levels = {}", widest.map_or(1, |it| it.ilog2() + 1));
                }
            }
            format!("{table}size = {extent:?}\nfill = 0  # or: file = \"photo.png\"\n")
        }
    }
}

/// A number as it is, and anything else as a string.
fn literal(text: &str) -> String {
    if text.parse::<f64>().is_ok() { text.to_owned() } else { quoted(text) }
}

/// The steps that the API needs before the host may read what the shader wrote.
fn readback(api: Api, written: Vec<&DeclaredResource>) -> String {
    let mut bits: Vec<_> =
        (written.iter())
            .map(|r| {
                if matches!(r.holds, Holds::Texels(..)) {
                    "texture_update"
                } else {
                    "buffer_update"
                }
            })
            .collect();
    bits.sort_unstable();
    bits.dedup();
    let mut steps = match api {
        _ if written.is_empty() => return String::new(),
        Api::OpenGl => format!("\n[[steps]]\nbarrier = {bits:?}\n"),
        Api::Vulkan => {
            "\n[[steps]]\nbarrier = [\"all\"]\n\n[[steps]]\nsync = \"finish\"\n".to_owned()
        }
        Api::Direct3d => "\n[[steps]]\nsync = \"finish\"\n".to_owned(),
        Api::WebGpu | Api::Direct3d11 => String::new(),
    };
    for name in written.into_iter().map(|resource| &resource.name) {
        let file = quoted(&format!("{name}.npy"));
        let _ = write!(steps, "\n[[steps]]\nread = {}\n# save = {file}\n", quoted(name));
    }
    steps
}

fn inline_table(name: &str, pairs: impl Iterator<Item = (String, String)>) -> String {
    let pairs: Vec<_> = pairs.map(|(name, value)| format!("{} = {value}", key(&name))).collect();
    if pairs.is_empty() { String::new() } else { format!("{name} = {{ {} }}\n", pairs.join(", ")) }
}

fn portable(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

fn key(name: &str) -> String {
    let is_bare =
        !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-".contains(&b));
    if is_bare { name.to_owned() } else { quoted(name) }
}
