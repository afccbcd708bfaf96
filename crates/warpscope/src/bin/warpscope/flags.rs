//! The flags that several subcommands share.

use std::fmt::Display;
use std::num::NonZero;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;

use clap::{Args, ValueEnum};
use warpscope::Error;
use warpscope::session::{Choices, Result};
use warpscope_job::{
    BufferSource, Extent, Fill, ImageSource, Inputs, Series, parse_extent, read_text,
    valid_subgroup_size,
};
use warpscope_queue::PrintFilter;
use warpscope_report::Suppressions;
use warpscope_shader::Api;

use crate::output::Format;

type Parsed<T> = std::result::Result<T, String>;

/// How a shader is compiled and dispatched.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Shader", about = None, long_about = None)]
pub struct ShaderFlags {
    /// Workgroups to dispatch; `@2` after them means only a job's second dispatch [default: enough
    /// to cover the given data, or else a few]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_groups)]
    groups: Vec<(Option<usize>, [u32; 3])>,
    /// The entry point
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    /// Define a macro, a condition, or a value that the host supplies
    #[arg(short = 'D', long = "define", value_name = "NAME[=VALUE]", value_parser = parse_define)]
    defines: Vec<(String, String)>,
    /// A folder to search for includes and imports
    #[arg(short = 'I', long, value_name = "FOLDER")]
    include: Vec<PathBuf>,
    /// A file that the host puts before the shader's own
    #[arg(long, value_name = "FILE")]
    prepend: Vec<PathBuf>,
    /// Set a specialisation constant or WGSL override, by name or id
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_pair::<String>)]
    spec: Vec<(String, String)>,
    /// The API whose rules apply [default: inferred from the source]
    #[arg(long, value_enum, ignore_case = true)]
    api: Option<ApiName>,
}

/// All that may be said about an input. `B` is a name, `binding` or `set.binding`.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Data (B is a name, BINDING or SET.BINDING)")]
#[command(about = None, long_about = None)]
pub struct InputFlags {
    /// Set a loose uniform, or a member of a uniform or push-constant block
    #[arg(long = "uniform", value_name = "NAME=VALUE", value_parser = parse_pair::<String>)]
    uniforms: Vec<(String, String)>,
    /// Load a buffer from FILE.npy or FILE.bin, or fill it with zero, iota, random, undefined or a
    /// number; `iota:64` gives it 64 elements
    #[arg(long = "buffer", value_name = "B=SOURCE", value_parser = parse_pair::<BufferSource>)]
    buffers: Vec<(String, BufferSource)>,
    /// Load an image from a PNG or .npy file, or size it as WxH[xD]; `64x64:r32f:random` also
    /// gives a format and a fill
    #[arg(long = "image", value_name = "B=SOURCE", value_parser = parse_pair::<ImageSource>)]
    images: Vec<(String, ImageSource)>,
    /// Set part of a buffer, a uniform block or an image, such as `draws[].mesh`, to a number,
    /// `iota*STEP+START%MODULUS`, `random(LOW,HIGH)` or `&BUFFER`
    #[arg(long = "fill", value_name = "PATH=SERIES", value_parser = parse_pair::<Series>)]
    fills: Vec<(String, Series)>,
    /// Size a buffer in elements, or an image as WxH[xD][:mips], and leave its contents open
    #[arg(long = "extent", value_name = "B=SIZE", value_parser = parse_pair::<Extent>)]
    extents: Vec<(String, Extent)>,
    /// The size of run-time-sized buffers that nothing else sizes [default: guessed, and grown]
    #[arg(long, value_name = "N", value_parser = parse_count)]
    default_bytes: Option<u64>,
    /// Vary the `random` fills
    #[arg(long, value_name = "N", default_value_t = 0)]
    data_seed: u64,
    /// Afterwards, write a buffer or image as .npy, .png or raw .bin
    #[arg(long = "save", value_name = "B=FILE", value_parser = parse_pair::<PathBuf>)]
    saves: Vec<(String, PathBuf)>,
    /// Afterwards, compare a buffer or image with a file
    #[arg(long = "expect", value_name = "B=FILE", value_parser = parse_pair::<PathBuf>)]
    expects: Vec<(String, PathBuf)>,
    /// How far an expected value may be off: absolutely, and for floats above 1 relatively
    #[arg(long, value_name = "T", value_parser = parse_tolerance)]
    tolerance: Option<f64>,
    #[command(flatten)]
    shader: ShaderFlags,
}

/// The simulated device, and the work that a run may do.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Execution", about = None, long_about = None)]
pub struct EngineFlags {
    /// A device model from `warpscope devices`, or a model file [default: h200]
    #[arg(long, value_name = "NAME")]
    pub device: Option<String>,
    /// Fix the subgroup size, which turns off the sweep over sizes [default: the device's]
    #[arg(long, value_name = "N", value_parser = parse_subgroup_size)]
    pub subgroup_size: Option<u32>,
    /// Threads to run on [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<usize>>,
    /// The steps that one dispatch may take, such as 1e10; a step is one instruction for a batch
    /// of invocations
    #[arg(long, value_name = "STEPS", value_parser = parse_count)]
    budget: Option<u64>,
    /// Whose `debugPrintfEXT` lines to show: all, none, workgroup=X,Y,Z or invocation=X,Y,Z
    #[arg(long, value_name = "WHO", default_value = "all", value_parser = parse_print_filter)]
    print: PrintFilter,
}

/// How findings are judged and shown.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Report", about = None, long_about = None)]
pub struct ReportFlags {
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
    /// Exit with code 1 on warnings too
    #[arg(long, value_enum, value_name = "warnings", hide_possible_values = true)]
    deny: Option<Denied>,
    /// Silence the findings that this file's `[[allow]]` tables describe
    #[arg(long, value_name = "FILE.toml")]
    suppressions: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
#[value(rename_all = "lower")]
enum ApiName {
    OpenGl,
    Vulkan,
    WebGpu,
    Direct3d,
    Direct3d11,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Denied {
    Warnings,
}

impl ShaderFlags {
    pub fn to_inputs(&self) -> Inputs {
        let Self { groups, entry, defines, include, prepend, spec, api } = self.clone();
        let api = api.map(|name| match name {
            ApiName::OpenGl => Api::OpenGl,
            ApiName::Vulkan => Api::Vulkan,
            ApiName::WebGpu => Api::WebGpu,
            ApiName::Direct3d => Api::Direct3d,
            ApiName::Direct3d11 => Api::Direct3d11,
        });
        let step_groups = groups.iter().filter_map(|&(step, it)| Some((step?, it))).collect();
        let groups = groups.iter().rfind(|(step, _)| step.is_none()).map(|(_, groups)| *groups);
        Inputs {
            groups,
            step_groups,
            entry,
            defines,
            include,
            prepend,
            spec,
            api,
            ..Inputs::default()
        }
    }
}

impl InputFlags {
    pub fn to_inputs(&self) -> Inputs {
        Inputs {
            uniforms: self.uniforms.clone(),
            buffers: self.buffers.clone(),
            images: self.images.clone(),
            fills: self.fills.iter().cloned().map(|(path, series)| Fill { path, series }).collect(),
            extents: self.extents.clone(),
            default_bytes: self.default_bytes,
            data_seed: self.data_seed,
            saves: self.saves.clone(),
            expects: self.expects.clone(),
            tolerance: self.tolerance,
            ..self.shader.to_inputs()
        }
    }
}

impl EngineFlags {
    pub fn choices(&self) -> Choices {
        let Self { device, subgroup_size, threads, budget, print } = self.clone();
        let progress = Some(Arc::default());
        Choices { device, subgroup_size, threads, budget, print, progress, ..Choices::default() }
    }
}

impl ReportFlags {
    /// Those of the files. Read them before a run, so that a mistake in one does not waste it.
    pub fn suppressions(&self) -> Result<Suppressions> {
        read_suppressions(&self.suppressions)
    }

    pub fn denies_warnings(&self) -> bool {
        self.deny.is_some()
    }
}

pub fn read_suppressions(paths: &[PathBuf]) -> Result<Suppressions> {
    let mut suppressions = Suppressions::default();
    for path in paths {
        let added = suppressions.add_file(&path.display().to_string(), &read_text(path)?);
        added.map_err(Error::bad_input)?;
    }
    Ok(suppressions)
}

pub fn parse_subgroup_size(text: &str) -> Parsed<u32> {
    valid_subgroup_size(text.parse().unwrap_or(0)).map_err(|error| error.to_string())
}

fn parse_pair<T: FromStr<Err: Display>>(text: &str) -> Parsed<(String, T)> {
    match text.split_once('=').map(|(key, value)| (key.trim(), value.trim())) {
        Some((key, value)) if !key.is_empty() && !value.is_empty() => {
            Ok((key.to_owned(), value.parse().map_err(|error: T::Err| error.to_string())?))
        }
        _ => Err("write a name, then `=`, then a value".to_owned()),
    }
}

fn parse_groups(text: &str) -> Parsed<(Option<usize>, [u32; 3])> {
    let (groups, step) = text.split_once('@').map_or((text, None), |(a, b)| (a, Some(b)));
    let number = |step: &str| step.parse().map_err(|_| format!("`{step}` is no step's number"));
    Ok((step.map(number).transpose()?, parse_extent(groups).map_err(|error| error.to_string())?))
}

/// As for C compilers, a bare name stands for 1.
pub fn parse_define(text: &str) -> Parsed<(String, String)> {
    match text.split_once('=').unwrap_or((text, "1")) {
        ("", _) => Err("a macro needs a name".to_owned()),
        (name, value) => Ok((name.to_owned(), value.to_owned())),
    }
}

/// Takes `1_000_000` and `1e6` too.
fn parse_count(text: &str) -> Parsed<u64> {
    let digits = text.replace('_', "");
    let scientific = || digits.parse().ok().filter(|n: &f64| *n >= 0.0 && n.fract() == 0.0);
    let count = digits.parse().ok().or_else(|| scientific().map(|count| count as u64));
    count.ok_or_else(|| "expected a whole number, such as 4096 or 1e9".to_owned())
}

fn parse_tolerance(text: &str) -> Parsed<f64> {
    let tolerance = text.parse().ok().filter(|tolerance| *tolerance >= 0.0);
    tolerance.ok_or_else(|| "expected a number that is not negative, such as 1e-5".to_owned())
}

/// The axes that are left out are 0.
pub fn parse_id(axes: &str) -> Parsed<[u32; 3]> {
    let mut id = parse_extent(axes).map_err(|error| error.to_string())?;
    id[axes.split(',').count().min(3)..].fill(0);
    Ok(id)
}

fn parse_print_filter(text: &str) -> Parsed<PrintFilter> {
    match text.split_once('=').unwrap_or((text, "")) {
        ("all", "") => Ok(PrintFilter::All),
        ("none", "") => Ok(PrintFilter::None),
        ("workgroup", axes) => parse_id(axes).map(PrintFilter::Workgroup),
        ("invocation", axes) => parse_id(axes).map(PrintFilter::Invocation),
        _ => Err("expected all, none, workgroup=X,Y,Z or invocation=X,Y,Z".to_owned()),
    }
}
