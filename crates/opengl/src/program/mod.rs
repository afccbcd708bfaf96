//! Shader and program objects, and warpscope's own compilations of them.

mod layout;
mod slots;
mod uniform;

use std::ffi::CStr;
use std::sync::Arc;

use rustc_hash::FxHashMap;
pub use uniform::Uniform;
use warpscope_shader::{Api, ConstantValue, Options, Shader};

use crate::bindings::DescriptorSource;
use crate::driver::{self, Program};
use crate::{Name, Result};

#[derive(Clone, PartialEq, Eq, Hash)]
enum Code {
    Source(String),
    Spirv(Arc<[u8]>, Box<Options>),
    /// From `glProgramBinary`.
    Opaque,
}

pub struct Compiled {
    pub shader: Arc<Shader>,
    /// By resource.
    pub slots: Vec<Vec<DescriptorSource>>,
}

impl Compiled {
    pub fn integer_uniforms(&self) -> impl Iterator<Item = u64> {
        self.slots.iter().flatten().filter_map(|slot| match slot {
            DescriptorSource::Loose(uniform) => uniform.integer(),
            _ => None,
        })
    }
}

#[derive(Default)]
struct Linked {
    /// Of its compute shaders.
    code: Vec<Code>,
    /// By the workgroup size, where the dispatch gives it.
    compiled: FxHashMap<Option<[u32; 3]>, Result<Arc<Compiled>>>,
    draw_slots: Option<Arc<[DescriptorSource]>>,
}

#[derive(Default)]
pub struct Programs {
    /// What each compute shader was last compiled from.
    shaders: FxHashMap<Name, Code>,
    linked: FxHashMap<Name, Linked>,
    /// How many different programs have had each name, which findings must keep apart.
    namesakes: FxHashMap<String, (Vec<Code>, u32)>,
}

impl Programs {
    pub fn compile(&mut self, shader: Name) {
        if driver::is_compute_shader(shader) {
            self.shaders.insert(shader, Code::Source(driver::shader_source(shader)));
        }
    }

    pub fn give_binary(&mut self, shaders: &[Name], bytes: &[u8]) {
        let computes = shaders.iter().filter(|&&shader| driver::is_compute_shader(shader));
        self.shaders
            .extend(computes.map(|&shader| (shader, Code::Spirv(bytes.into(), Box::default()))));
    }

    pub fn specialise(&mut self, shader: Name, entry: &CStr, ids: &[u32], values: &[u32]) {
        if let Some(Code::Spirv(_, options)) = self.shaders.get_mut(&shader) {
            let constant = |(id, value): (&u32, &u32)| {
                (id.to_string(), ConstantValue::Bytes(value.to_le_bytes().into()))
            };
            options.entry = Some(entry.to_string_lossy().into_owned());
            options.constants = ids.iter().zip(values).map(constant).collect();
        }
    }

    pub fn link(&mut self, program: Name) {
        let attached =
            Program(program).attached().into_iter().filter(|&one| driver::is_compute_shader(one));
        let code =
            attached.map(|shader| self.shaders.get(&shader).cloned().unwrap_or(Code::Opaque));
        self.replace(program, code.collect());
    }

    pub fn create(&mut self, program: Name, stage: u32, source: String) {
        let code = (stage == gl::COMPUTE_SHADER).then_some(Code::Source(source));
        self.replace(program, code.into_iter().collect());
    }

    pub fn load_binary(&mut self, program: Name) {
        self.replace(program, vec![Code::Opaque]);
    }

    /// After a failed link, a program that is in use keeps its last executable.
    fn replace(&mut self, program: Name, code: Vec<Code>) {
        if program != 0 && Program(program).is_linked() {
            self.linked.insert(program, Linked { code, ..Linked::default() });
        }
    }

    pub fn delete(&mut self, name: Name) {
        if !driver::is_alive(name) {
            self.shaders.remove(&name);
            self.linked.remove(&name);
        }
    }

    pub fn draw_slots(&mut self, program: Name) -> Arc<[DescriptorSource]> {
        let Some(linked) = self.linked.get_mut(&program) else { return Arc::default() };
        linked.draw_slots.get_or_insert_with(|| slots::of_graphics(Program(program)).into()).clone()
    }

    /// `None` if the program has no compute shader.
    pub fn compiled(
        &mut self,
        program: Name,
        size: Option<[u32; 3]>,
    ) -> Result<Option<Arc<Compiled>>> {
        let Linked { code, compiled, .. } = match self.linked.get_mut(&program) {
            _ if program == 0 => return Ok(None),
            Some(linked) if linked.code.is_empty() => return Ok(None),
            Some(linked) => linked,
            None => {
                return Err(format!(
                    "program {program} was linked by a call that warpscope did not see"
                ));
            }
        };
        let build = || {
            let mut name = driver::label(gl::PROGRAM, "program", program);
            let (last, count) = self.namesakes.entry(name.clone()).or_default();
            *count += u32::from(std::mem::replace(last, code.clone()) != *code);
            if *count > 1 {
                name += &format!(" (version {count})");
            }
            build(&name, Program(program), code, size).map(Arc::new)
        };
        compiled.entry(size).or_insert_with(build).clone().map(Some)
    }
}

fn build(
    name: &str,
    program: Program,
    code: &[Code],
    workgroup_size: Option<[u32; 3]>,
) -> Result<Compiled> {
    let api = Some(Api::OpenGl);
    let mut files = Vec::new();
    for (position, part) in code.iter().enumerate() {
        match part {
            Code::Source(text) if position == 0 => files.push((name.to_owned(), text.as_str())),
            Code::Source(text) => files.push((format!("{name}, shader {}", position + 1), text)),
            Code::Spirv(bytes, options) => {
                let options = Options { api, workgroup_size, ..(**options).clone() };
                let shader =
                    warpscope_shader::from_spirv(name, bytes, &options).map_err(refusal)?;
                return Ok(Compiled {
                    slots: slots::of_compute(&shader, program, false)?,
                    shader: shader.into(),
                });
            }
            Code::Opaque => {
                return Err(format!(
                    "`{name}` was loaded as a driver's binary; turn the program's shader cache off"
                ));
            }
        }
    }
    let files: Vec<_> = files.iter().map(|(file, text)| (file.as_str(), *text)).collect();
    let options = Options { api, workgroup_size, ..Options::default() };
    let mut shader = warpscope_shader::link_glsl(name, &files, &options).map_err(refusal)?;
    layout::adopt(&mut shader, program)?;
    Ok(Compiled { slots: slots::of_compute(&shader, program, true)?, shader: shader.into() })
}

fn refusal(error: warpscope_shader::Error) -> String {
    format!("the driver compiled its shader, but warpscope cannot: {error}")
}
