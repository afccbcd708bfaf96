//! A run, described in Rust.

use std::fmt::Display;
use std::path::PathBuf;

use bytemuck::NoUninit;
use warpscope_job::{BufferSource, Contents, ImageSource, Inputs};
use warpscope_shader::Language;

use crate::session::{Choices, Profiling, Session};
use crate::{Error, Profile, Report};

/// A shader, job or test script, and its inputs. The methods mirror the command line's flags.
///
/// A resource's key is its name in the shader, its `"binding"` or its `"set.binding"`.
#[derive(Clone, Debug)]
#[must_use = "nothing runs until `check`, `execute` or `profile` is called"]
pub struct Run {
    source: Source,
    inputs: Inputs,
    choices: Choices,
}

#[derive(Clone, Debug)]
enum Source {
    File(PathBuf),
    Text(Language, String),
}

impl Run {
    /// A shader (GLSL, WGSL, HLSL, Slang or SPIR-V), a job (`.toml`) or a test script (`.amber`,
    /// `.vkscript`, `.shader_test`). A script describes its own shaders and data.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self::new(Source::File(path.into()))
    }

    /// GLSL source, which reports call `shader.comp`.
    pub fn glsl(source: impl Into<String>) -> Self {
        Self::new(Source::Text(Language::Glsl, source.into()))
    }

    /// WGSL source, which reports call `shader.wgsl`.
    pub fn wgsl(source: impl Into<String>) -> Self {
        Self::new(Source::Text(Language::Wgsl, source.into()))
    }

    fn new(source: Source) -> Self {
        Self { source, inputs: Inputs::default(), choices: Choices::default() }
    }

    /// The workgroups to dispatch. The default is a few, so that they can meet.
    pub fn groups(mut self, x: u32, y: u32, z: u32) -> Self {
        self.inputs.groups = Some([x, y, z]);
        self
    }

    /// The entry point, where there are several.
    pub fn entry(mut self, name: &str) -> Self {
        self.inputs.entry = Some(name.to_owned());
        self
    }

    /// Defines a macro, or a condition or value of WGSL.
    pub fn define(mut self, name: &str, value: impl Display) -> Self {
        self.inputs.defines.push((name.to_owned(), value.to_string()));
        self
    }

    /// Sets a specialisation constant or WGSL override, by name or id.
    pub fn spec(mut self, name: &str, value: impl Display) -> Self {
        self.inputs.spec.push((name.to_owned(), value.to_string()));
        self
    }

    /// Sets a loose uniform, or a member of a uniform or push-constant block.
    /// Write a vector or matrix as text: `"1, 0, 0"`.
    pub fn uniform(mut self, name: &str, value: impl Display) -> Self {
        self.inputs.uniforms.push((name.to_owned(), value.to_string()));
        self
    }

    /// Gives a buffer its size and contents, laid out as the shader expects them.
    pub fn buffer<T: NoUninit>(mut self, key: &str, contents: &[T]) -> Self {
        let source = BufferSource { contents: bytes_of(contents), count: None };
        self.inputs.buffers.push((key.to_owned(), source));
        self
    }

    /// Gives an image its size and its texels, in the format that the shader declares.
    /// Where it declares none, a texel is four 32-bit channels.
    pub fn image<T: NoUninit>(mut self, key: &str, size: [u32; 3], texels: &[T]) -> Self {
        let source =
            ImageSource { contents: Some(bytes_of(texels)), size: Some(size), format: None };
        self.inputs.images.push((key.to_owned(), source));
        self
    }

    /// The device model, by name or by the path of its file. The default is `h200`.
    pub fn device(mut self, name: &str) -> Self {
        self.choices.device = Some(name.to_owned());
        self
    }

    /// Fixes the subgroup size, which turns off the sweep over sizes.
    pub fn subgroup_size(mut self, size: u32) -> Self {
        self.choices.subgroup_size = Some(size);
        self
    }

    /// The most seconds that [`check`](Self::check) spends on choosing the inputs that were not
    /// given. At 0 it makes one run, on plain defaults.
    pub fn search(mut self, seconds: f64) -> Self {
        self.choices.search = Some(seconds);
        self
    }

    /// Runs with every check on. Faults in the shader are in the report, and are no error.
    pub fn check(&self) -> Result<Report, Error> {
        self.open()?.check().map(Report::new)
    }

    /// Runs for the results alone, which is faster.
    pub fn execute(&self) -> Result<Report, Error> {
        self.open()?.execute().map(Report::new)
    }

    /// Counts what the run does, and estimates its time on the device model. It checks nothing.
    pub fn profile(&self) -> Result<Profile, Error> {
        let profiling = Profiling { picture: true, ..Profiling::default() };
        let (ran, profile) = self.open()?.profile(profiling)?;
        Ok(Profile { profile, judged: ran.report })
    }

    fn open(&self) -> Result<Session, Error> {
        let setup = self.choices.settle()?;
        match &self.source {
            Source::File(path) => Session::open(path, &self.inputs, &setup),
            Source::Text(language, text) => {
                let name = if *language == Language::Wgsl { "shader.wgsl" } else { "shader.comp" };
                Session::of_source(name, text, *language, &self.inputs, &setup)
            }
        }
    }
}

fn bytes_of<T: NoUninit>(values: &[T]) -> Contents {
    Contents::Bytes(bytemuck::cast_slice(values).into())
}
