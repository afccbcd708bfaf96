//! Shader and program objects, and warpscope's own compilations of them.

mod graphics;
mod layout;
mod slots;
mod source;
mod uniform;

use std::ffi::CStr;
use std::sync::Arc;

pub use graphics::{Graphics, GraphicsResource};
use rustc_hash::FxHashMap;
pub use source::{DescriptorSource, Unit};
pub use uniform::Uniform;
use warpscope_exec::Callers;
use warpscope_shader::{Api, ConstantValue, Options, Shader};

use crate::driver::{self, Capabilities, Program};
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
        let loose = self.slots.iter().flatten().filter_map(|slot| match slot {
            DescriptorSource::Loose(uniform) => Some(uniform),
            _ => None,
        });
        loose.flat_map(Uniform::integers)
    }
}

#[derive(Default)]
struct Linked {
    /// Of its compute shaders.
    code: Vec<Code>,
    /// By the workgroup size, where the dispatch gives it.
    compiled: FxHashMap<Option<[u32; 3]>, Result<Arc<Compiled>>>,
    /// Of its other shaders.
    graphics_code: Vec<Code>,
    graphics: Option<Arc<Graphics>>,
    /// The call that linked it.
    place: Option<(String, u32)>,
}

#[derive(Default)]
pub struct Programs {
    /// What each shader was last compiled from.
    shaders: FxHashMap<Name, Code>,
    linked: FxHashMap<Name, Linked>,
    /// How many different programs have had each name, which findings must keep apart.
    namesakes: FxHashMap<String, (Vec<Code>, u32)>,
}

impl Programs {
    pub fn compile(&mut self, shader: Name) {
        self.shaders.insert(shader, Code::Source(driver::shader_source(shader)));
    }

    pub fn give_binary(&mut self, shaders: &[Name], bytes: &[u8]) {
        let code = Code::Spirv(bytes.into(), Box::default());
        self.shaders.extend(shaders.iter().map(|&shader| (shader, code.clone())));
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

    pub fn link(&mut self, program: Name, callers: &mut Callers) {
        let code = |shader| {
            let code = self.shaders.get(&shader).cloned().unwrap_or(Code::Opaque);
            (driver::is_compute_shader(shader), code)
        };
        let shaders = Program(program).attached().into_iter().map(code).collect();
        self.replace(program, shaders, callers);
    }

    pub fn create(&mut self, program: Name, stage: u32, source: String, callers: &mut Callers) {
        self.replace(program, vec![(stage == gl::COMPUTE_SHADER, Code::Source(source))], callers);
    }

    pub fn load_binary(&mut self, program: Name, callers: &mut Callers) {
        self.replace(program, vec![(true, Code::Opaque), (false, Code::Opaque)], callers);
    }

    /// Each shader comes with whether it is a compute shader. After a failed link, a program that
    /// is in use keeps its last executable.
    fn replace(&mut self, program: Name, shaders: Vec<(bool, Code)>, callers: &mut Callers) {
        if program == 0 || !Program(program).is_linked() {
            return;
        }
        let mut linked = Linked::default();
        for (is_compute, code) in shaders {
            if is_compute { &mut linked.code } else { &mut linked.graphics_code }.push(code);
        }
        if !linked.code.is_empty() {
            linked.place = callers.current().place;
        }
        self.linked.insert(program, linked);
    }

    pub fn place(&self, program: Name) -> Option<&(String, u32)> {
        self.linked.get(&program)?.place.as_ref()
    }

    pub fn delete(&mut self, name: Name) {
        if !driver::is_alive(name) {
            self.shaders.remove(&name);
            self.linked.remove(&name);
        }
    }

    pub fn graphics(&mut self, program: Name, context: &Capabilities) -> Arc<Graphics> {
        let unseen = || Linked {
            code: vec![Code::Opaque],
            graphics_code: vec![Code::Opaque],
            ..Linked::default()
        };
        let Linked { graphics, graphics_code, .. } =
            self.linked.entry(program).or_insert_with(unseen);
        let survey = || Graphics::of(Program(program), graphics_code, context).into();
        graphics.get_or_insert_with(survey).clone()
    }

    /// `None` if the program has no compute shader.
    pub fn compiled(
        &mut self,
        program: Name,
        size: Option<[u32; 3]>,
        context: &Capabilities,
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
            build(&name, Program(program), code, size, context).map(Arc::new)
        };
        compiled.entry(size).or_insert_with(build).clone().map(Some)
    }
}

fn build(
    name: &str,
    program: Program,
    code: &[Code],
    workgroup_size: Option<[u32; 3]>,
    context: &Capabilities,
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
    let extensions = Some(context.extension_macros());
    let options = Options { api, workgroup_size, extensions, ..Options::default() };
    let mut shader = warpscope_shader::link_glsl(name, &files, &options).map_err(refusal)?;
    layout::adopt(&mut shader, program)?;
    Ok(Compiled { slots: slots::of_compute(&shader, program, true)?, shader: shader.into() })
}

fn refusal(error: warpscope_shader::Error) -> String {
    format!("the driver compiled its shader, but warpscope cannot: {error}")
}
