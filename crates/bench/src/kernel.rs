//! A row of `kernels.csv`, as a workload.

use std::path::Path;
use std::sync::Arc;

use warpscope_commands::{Command, Dispatch, Groups, Origin, Step, Workload};
use warpscope_memory::{Allocation, BufferRange, Descriptor};
use warpscope_shader::{Api, Options, Resource, Scalar, Shader};

use crate::Result;

const RESULT_BINDING: u32 = 2;
const TOLERANCE: f32 = 1e-3;

pub struct Row {
    pub name: String,
    groups: [u32; 3],
    elements: usize,
}

pub fn read_table(folder: &Path) -> Result<Vec<Row>> {
    let path = folder.join("kernels.csv");
    let text =
        std::fs::read_to_string(&path).map_err(|why| format!("{}: {why}", path.display()))?;
    let parse = |line: &str| {
        let [name, x, y, elements] = line.split(',').map(str::trim).collect::<Vec<_>>()[..] else {
            return None;
        };
        let groups = [x.parse().ok()?, y.parse().ok()?, 1];
        Some(Row { name: name.to_owned(), groups, elements: elements.parse().ok()? })
    };
    let malformed =
        |line| format!("{}: `{line}` is not kernel,groups_x,groups_y,elements", path.display());
    let lines = text.lines().skip(1).filter(|line| !line.trim().is_empty());
    lines.map(|line| parse(line).ok_or_else(|| malformed(line).into())).collect()
}

pub struct Kernel {
    pub workload: Workload,
    result: BufferRange,
    has_floats: bool,
}

impl Kernel {
    pub fn load(folder: &Path, row: &Row) -> Result<Self> {
        let options = Options { api: Some(Api::Vulkan), ..Options::default() };
        let shader =
            warpscope_shader::compile_file(&folder.join(format!("{}.comp", row.name)), &options)?;
        let mut random = fastrand::Rng::with_seed(1);
        let mut buffer = |name: &str, is_random: bool| -> Result<BufferRange> {
            let mut allocation = Allocation::zeroed(name, row.elements as u64 * 4)?;
            if is_random {
                allocation.bytes_mut().as_chunks_mut().0.fill_with(|| random.f32().to_ne_bytes());
            }
            Ok(BufferRange::whole(Arc::new(allocation)))
        };
        let buffers = [buffer("a", true)?, buffer("b", true)?, buffer("result", false)?];
        let bind =
            |resource: &Resource| match resource.binding.and_then(|n| buffers.get(n as usize)) {
                Some(buffer) => Ok(vec![Descriptor::Buffer(buffer.clone())]),
                None => Err(format!("`{}` is not at binding 0, 1 or 2", resource.name)),
            };
        let bindings =
            shader.reflection.resources.iter().map(bind).collect::<std::result::Result<_, _>>()?;
        let has_floats = has_float_result(&shader);
        let dispatch = Dispatch::new(Arc::new(shader), Groups::Direct(row.groups), bindings);
        let origin = Origin { label: row.name.clone(), place: None };
        let steps = vec![Step { command: Command::Dispatch(dispatch), origin }];
        let workload = Workload::new(Api::Vulkan, steps);
        Ok(Self { workload, result: buffers[RESULT_BINDING as usize].clone(), has_floats })
    }

    pub fn clear_result(&self) {
        self.result.allocation.write(0, &vec![0; self.result.len as usize]);
    }

    pub fn result(&self) -> Vec<u8> {
        self.result.to_vec()
    }

    /// How many elements of the result differ from these by more than rounding.
    pub fn differing(&self, reference: &[u8]) -> usize {
        let own = self.result();
        let (own, reference) = (own.as_chunks::<4>().0, reference.as_chunks::<4>().0);
        let magnitudes = reference.iter().map(|bytes| f64::from(f32::from_ne_bytes(*bytes).abs()));
        let mean = (magnitudes.filter(|value| value.is_finite()).sum::<f64>()
            / reference.len() as f64) as f32;
        let is_close = |a: f32, b: f32| {
            (a - b).abs() <= TOLERANCE * b.abs().max(mean) || a.is_nan() && b.is_nan()
        };
        let agree = |(a, b): &(&[u8; 4], &[u8; 4])| {
            a == b || self.has_floats && is_close(f32::from_ne_bytes(**a), f32::from_ne_bytes(**b))
        };
        own.len() - own.iter().zip(reference).filter(agree).count()
    }
}

fn has_float_result(shader: &Shader) -> bool {
    let mut results =
        shader.reflection.resources.iter().filter(|r| r.binding == Some(RESULT_BINDING));
    results.any(|result| {
        result.kind.layout().and_then(|layout| layout.only_scalar()) == Some(Scalar::F32)
    })
}
