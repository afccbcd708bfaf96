//! Building and timing the probes' dispatches.

use std::sync::Arc;

use warpscope_commands::{Command, Dispatch, Groups, Origin, Step, Workload};
use warpscope_memory::{Allocation, BufferRange, Descriptor};
use warpscope_shader::{Api, Language, Options, Resource, Shader};

use crate::error::{Error, Result};
use crate::{Gpu, Repeats};

const PRELUDE: &str = include_str!("shaders/prelude.glsl");

/// The text of a file in `shaders`.
macro_rules! source {
    ($name:literal) => {
        include_str!(concat!("shaders/", $name, ".glsl"))
    };
}
pub(super) use source;

pub(super) fn buffer(bytes: u32) -> Result<BufferRange> {
    let allocation =
        Allocation::zeroed("probe", bytes.into()).map_err(|_| Error::OutOfMemory("host"))?;
    Ok(BufferRange::whole(Arc::new(allocation)))
}

/// A probe's shader, with the buffers at its bindings 0 and 1.
pub(super) struct Experiment {
    shader: Arc<Shader>,
    pub result: BufferRange,
    pub source: BufferRange,
}

impl Experiment {
    pub fn new(source: &str, size: [u32; 3], defines: &[(&str, u32)]) -> Result<Self> {
        let options = Options {
            api: Some(Api::Vulkan),
            workgroup_size: Some(size),
            defines: defines
                .iter()
                .map(|(name, value)| ((*name).to_owned(), value.to_string()))
                .collect(),
            ..Options::default()
        };
        let shader = warpscope_shader::compile(
            "probe",
            &format!("{PRELUDE}{source}"),
            Language::Glsl,
            &options,
        );
        let shader = Arc::new(shader.map_err(|error| Error::Invalid(error.to_string()))?);
        Ok(Self { shader, result: buffer(16)?, source: buffer(16)? })
    }

    pub fn dispatch(&self, groups: [u32; 2], arguments: [u32; 2]) -> Result<Command> {
        let pushed = buffer(8)?;
        pushed.allocation.write(0, arguments.map(u32::to_ne_bytes).as_flattened());
        let bind = |resource: &Resource| {
            let range = match resource.binding {
                Some(0) => &self.result,
                Some(_) => &self.source,
                None => &pushed,
            };
            vec![Descriptor::Buffer(range.clone())]
        };
        let bindings = self.shader.reflection.resources.iter().map(bind).collect();
        let groups = Groups::Direct([groups[0], groups[1], 1]);
        Ok(Command::Dispatch(Dispatch::new(Arc::clone(&self.shader), groups, bindings)))
    }

    /// The median seconds of one dispatch.
    pub fn time(&self, gpu: &Gpu, groups: u32, arguments: [u32; 2]) -> Result<f64> {
        time(gpu, vec![self.dispatch([groups, 1], arguments)?])
    }

    /// Runs once, from a result of zeros, and gives the result's first two words.
    pub fn count(&self, gpu: &Gpu, groups: u32, arguments: [u32; 2]) -> Result<[u32; 2]> {
        self.result.allocation.write(0, &[0; 16]);
        gpu.run(&workload(vec![self.dispatch([groups, 1], arguments)?]), Repeats::ONCE)?;
        let mut words = [[0; 4]; 2];
        self.result.allocation.read(0, words.as_flattened_mut());
        Ok(words.map(u32::from_ne_bytes))
    }
}

pub(super) fn workload(commands: Vec<Command>) -> Workload {
    let step = |command| Step { command, origin: Origin { label: "a probe".into(), place: None } };
    Workload {
        api: Api::Vulkan,
        steps: commands.into_iter().map(step).collect(),
        defaults: Vec::new(),
        blank: Vec::new(),
        laid_out: Vec::new(),
    }
}

pub(super) fn time(gpu: &Gpu, commands: Vec<Command>) -> Result<f64> {
    let enough = std::time::Duration::from_millis(200);
    Ok(gpu.run(&workload(commands), Repeats { timed: 9, enough, ..Repeats::default() })?.seconds)
}

/// The seconds that one more unit of work takes, from the times of `units` and of twice that.
/// What every dispatch costs cancels out.
pub(super) fn slope(units: u32, time: impl Fn(u32) -> Result<f64>) -> Result<f64> {
    let (once, twice) = (time(units)?, time(2 * units)?);
    // Noise can hide the difference, and the mean is then an upper bound.
    Ok(if twice > 1.1 * once { twice - once } else { twice / 2.0 } / f64::from(units))
}
