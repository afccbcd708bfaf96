//! SPIR-V to the flat, optimised program that the engine runs.

pub mod dependence;
mod domain;
pub mod flow;
mod intervals;
mod ir;
mod kernel;
mod lower;
mod marks;
mod passes;
mod site;
mod text;

pub use domain::*;
pub use ir::*;
pub use kernel::*;
pub use marks::*;
pub use ops::Op;
pub use site::*;
pub use warpscope_ops as ops;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// Valid SPIR-V that warpscope cannot run. `word` is the instruction's offset.
    #[error("{feature} is not supported")]
    Unsupported { feature: String, word: Option<u32> },
    /// Malformed, or past a stated limit.
    #[error("{cause}")]
    Invalid { cause: String, word: Option<u32> },
}

/// Lowers and optimises a shader's entry point.
pub fn compile(shader: &warpscope_shader::Shader, options: Options) -> Result<Kernel, Error> {
    compile_inspected(shader, options, &mut |_, _| {})
}

/// As [`compile`], for a debugger: with symbols, and with the marks that `keeps` accepts.
pub fn compile_marked(
    shader: &warpscope_shader::Shader,
    info: &warpscope_shader::DebugInfo,
    options: Options,
    keeps: &dyn Fn(&Function, &Mark) -> bool,
) -> Result<Kernel, Error> {
    let size = workgroup_size(shader)?;
    let mut function = lower::lower(shader, options, Some(info))?;
    lower::select_marks(&mut function, keeps);
    passes::optimise(function, size, options, &mut |_, _| {})
}

/// As [`compile`], for tests: it panics if a pass leaves the function malformed. `inspect` is given
/// the name and the result of each pass.
pub fn compile_verified(
    shader: &warpscope_shader::Shader,
    options: Options,
    mut inspect: impl FnMut(&str, &Function),
) -> Result<Kernel, Error> {
    compile_inspected(shader, options, &mut |pass, function| {
        if let Err(error) = passes::verify(&mut function.clone()) {
            panic!("after the pass `{pass}`, {error}:\n{function}");
        }
        inspect(pass, function);
    })
}

fn compile_inspected(
    shader: &warpscope_shader::Shader,
    options: Options,
    inspect: passes::Inspector<'_>,
) -> Result<Kernel, Error> {
    let size = workgroup_size(shader)?;
    passes::optimise(lower::lower(shader, options, None)?, size, options, inspect)
}

fn workgroup_size(shader: &warpscope_shader::Shader) -> Result<[u32; 3], Error> {
    let size = shader.reflection.workgroup_size;
    let invocations = size.iter().fold(1u64, |count, &n| count.saturating_mul(n.into()));
    if !(1..=MAX_INVOCATIONS.into()).contains(&invocations) {
        let cause = format!(
            "a workgroup has {invocations} invocations; it must have 1 to {MAX_INVOCATIONS}"
        );
        return Err(Error::Invalid { cause, word: None });
    }
    Ok(size)
}
