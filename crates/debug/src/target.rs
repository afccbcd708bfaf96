//! A dispatch, with its shader compiled for the debugger.

use std::sync::Arc;

use warpscope_commands::Dispatch;
use warpscope_engine::{Compiling, Program, Simd};
use warpscope_kernel::{self as kernel, Batching, Function, Mark, Options, Point};
use warpscope_shader::{DebugInfo, Layout, Shader, Statement};

use crate::names::{Declared, Global, globals};
use crate::spelling::Spelling;
use crate::{Error, Result};

/// A shader at one subgroup size.
pub(crate) struct Compiled {
    pub shader: Arc<Shader>,
    pub info: DebugInfo,
    /// It has every mark, and tests operations as the checker's does.
    pub marked: Program,
    subgroup_size: u32,
    simd: Simd,
}

impl Compiled {
    pub fn new(shader: &Arc<Shader>, subgroup_size: u32, simd: Simd) -> Result<Self> {
        let info = DebugInfo::of(shader).map_err(|it| refused(shader, it.into()))?;
        let options = Options { subgroup_size, batching: Batching::Checked };
        let kernel = kernel::compile_marked(shader, &info, options, &|_, _| true);
        let kernel = Arc::new(kernel.map_err(|error| refused(shader, error))?);
        let marked = Program::compiling(kernel, simd, Compiling::Never);
        Ok(Self { shader: shader.clone(), info, marked, subgroup_size, simd })
    }

    /// A program at full speed, but for the few marks that it keeps.
    pub fn with_marks(&self, keeps: &dyn Fn(&Function, &Mark) -> bool) -> Result<Program> {
        let options = Options { subgroup_size: self.subgroup_size, batching: Batching::Fastest };
        let kernel = kernel::compile_marked(&self.shader, &self.info, options, keeps);
        Ok(Program::new(Arc::new(kernel.map_err(|it| refused(&self.shader, it))?), self.simd))
    }
}

fn refused(shader: &Shader, error: kernel::Error) -> Error {
    let message = format!("`{}` cannot be debugged: {error}", shader.name);
    match error {
        kernel::Error::Unsupported { .. } => Error::Incomplete(message),
        kernel::Error::Invalid { .. } => Error::Invalid(message),
    }
}

pub(crate) struct Target {
    /// Among the workload's dispatches, from 0.
    pub index: usize,
    pub compiled: Arc<Compiled>,
    pub globals: Vec<Global>,
    /// The names that the job has for its resources.
    pub declared: Vec<String>,
    spelling: Spelling,
}

impl Target {
    pub fn new(
        index: usize,
        dispatch: &Dispatch,
        declared: &[Declared],
        compiled: Arc<Compiled>,
    ) -> Self {
        let spelling = Spelling::of(dispatch.shader.dialect);
        let globals = globals(dispatch, declared, &compiled, spelling);
        let declared = declared.iter().map(|it| it.global().name).collect();
        let mut this = Self { index, compiled, globals, declared, spelling };
        this.define_constants();
        this
    }

    pub fn type_name(&self, layout: &Layout) -> String {
        self.spelling.type_name(layout, &self.compiled.info.structures)
    }

    pub fn function(&self) -> &Function {
        &self.compiled.marked.kernel().function
    }

    pub fn statement(&self, point: Point) -> &Statement {
        &self.compiled.info.statements[point.statement as usize]
    }

    /// Every inlined statement, in the order of the code.
    pub fn points(&self) -> impl Iterator<Item = Point> {
        self.function().sites.iter().filter_map(|site| match site.mark()? {
            &Mark::Statement(point) => Some(point),
            _ => None,
        })
    }

    pub fn points_of(&self, statement: u32) -> impl Iterator<Item = Point> {
        self.points().filter(move |point| point.statement == statement)
    }
}
