//! One timed workload: a row of `kernels.csv`, or a job.

use std::path::Path;
use std::sync::Arc;

use warpscope_commands::{Command, Dispatch, Groups, Origin, Step, Workload};
use warpscope_job::{Inputs, Recipe};
use warpscope_memory::{Allocation, BufferRange, Descriptor};
use warpscope_shader::{Api, Options, Resource};

use crate::Result;
use crate::results::Results;
use crate::suite::{Entry, Row};

/// The buffer that a row is judged by. It may use the other two as it likes.
const RESULT: &str = "result";

pub struct Kernel {
    pub workload: Workload,
    pub results: Results,
    /// Other people's shaders may have faults. The project's own must check clean.
    pub may_have_findings: bool,
}

impl Kernel {
    pub fn load(folder: &Path, entry: &Entry) -> Result<Self> {
        let workload = match &entry.row {
            Some(row) => of_row(folder, &entry.name, row)?,
            None => {
                let job = folder.join(&entry.name).join("job.toml");
                Recipe::open(&job, &Inputs::default())?.build()?.workload
            }
        };
        let mut results = Results::of(&workload)?;
        if entry.row.is_some() {
            results.compare_only(RESULT);
        }
        Ok(Self { workload, results, may_have_findings: entry.row.is_none() })
    }
}

fn of_row(folder: &Path, name: &str, row: &Row) -> Result<Workload> {
    let options = Options { api: Some(Api::Vulkan), ..Options::default() };
    let shader = warpscope_shader::compile_file(&folder.join(format!("{name}.comp")), &options)?;
    let mut random = fastrand::Rng::with_seed(1);
    let mut buffer = |name: &str, is_random: bool| -> Result<BufferRange> {
        let mut allocation = Allocation::zeroed(name, row.elements as u64 * 4)?;
        if is_random {
            allocation.bytes_mut().as_chunks_mut().0.fill_with(|| random.f32().to_ne_bytes());
        }
        Ok(BufferRange::whole(Arc::new(allocation)))
    };
    let buffers = [buffer("a", true)?, buffer("b", true)?, buffer(RESULT, false)?];
    let bind = |resource: &Resource| match resource.binding.and_then(|n| buffers.get(n as usize)) {
        Some(buffer) => Ok(vec![Descriptor::Buffer(buffer.clone())]),
        None => Err(format!("`{}` is not at binding 0, 1 or 2", resource.name)),
    };
    let bindings =
        shader.reflection.resources.iter().map(bind).collect::<std::result::Result<_, _>>()?;
    let dispatch = Dispatch::new(Arc::new(shader), Groups::Direct(row.groups), bindings);
    let origin = Origin { label: name.to_owned(), place: None };
    Ok(Workload::new(Api::Vulkan, vec![Step { command: Command::Dispatch(dispatch), origin }]))
}
