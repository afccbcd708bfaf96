//! An input, parsed and compiled, from which fresh runs are built.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use warpscope_shader::{Api, ConstantValue, Options, Shader, SourceFile, compile_file};

use crate::error::{Context, Result, refuse, unknown};
use crate::shape::DefaultGroups;
use crate::syntax::{self, Action, ApiName, Declared, DispatchStep, Document, NameOr, Place, Step};
use crate::{Inputs, Job, build, files, link, overrides};

#[derive(Clone, Debug)]
pub struct Recipe {
    pub(crate) document: Document,
    pub(crate) shaders: Shaders,
    pub(crate) api: Api,
    pub(crate) inputs: Inputs,
    /// What the guessed size of each resource has been multiplied by.
    pub(crate) growth: HashMap<String, u64>,
    /// A run has shown that the guessed sizes are large enough.
    pub(crate) is_fitted: bool,
    /// By dispatch step, the workgroups that it gets by default. The first build works them out.
    pub(crate) default_groups: OnceLock<Vec<Option<DefaultGroups>>>,
    job_file: Option<Arc<SourceFile>>,
}

/// The compiled shaders, by their names in the job.
#[derive(Clone, Debug)]
pub(crate) struct Shaders(Vec<(String, Arc<Shader>)>);

impl Shaders {
    pub fn get(&self, name: &str) -> Result<&Arc<Shader>> {
        let found = self.0.iter().find(|(known, _)| known == name).map(|(_, shader)| shader);
        found.ok_or_else(|| unknown("shader", name, self.0.iter().map(|(name, _)| name.as_str())))
    }
}

impl Recipe {
    /// A job if the file is named `.toml`, and otherwise one shader.
    pub fn open(path: &Path, inputs: &Inputs) -> Result<Self> {
        if Self::is_job(path) {
            return Self::from_job_text(path, &files::read_text(path)?, inputs);
        }
        Self::from_shader(compile_file(path, &inputs.shader_options())?, inputs)
    }

    pub fn is_job(path: &Path) -> bool {
        files::extension(path) == "toml"
    }

    /// `path` names the job in messages, and its paths are relative to it.
    pub fn from_job_text(path: &Path, text: &str, inputs: &Inputs) -> Result<Self> {
        let mut document = syntax::parse(path, text)?;
        let buffers = document.buffers.iter_mut().map(|buffer| &mut buffer.keys.file);
        let images = document.images.iter_mut().map(|image| &mut image.keys.file);
        for file in buffers.chain(images).flatten() {
            *file = document.folder.join(&file);
        }
        let api = inputs.api.or(document.api.map(|name| match name {
            ApiName::OpenGl => Api::OpenGl,
            ApiName::Vulkan => Api::Vulkan,
            ApiName::WebGpu => Api::WebGpu,
            ApiName::Direct3d => Api::Direct3d,
            ApiName::Direct3d11 => Api::Direct3d11,
        }));
        let api = api.or_else(|| api_of_barriers(&document.steps));
        let shaders = compile_all(&document, api, inputs)?;
        let file = SourceFile { path: path.display().to_string(), text: Some(text.to_owned()) };
        Ok(Self { job_file: Some(Arc::new(file)), ..Self::new(document, shaders, api, inputs)? })
    }

    /// One dispatch of a shader that was compiled with [`Inputs::shader_options`].
    pub fn from_shader(shader: Shader, inputs: &Inputs) -> Result<Self> {
        let dispatch = DispatchStep { dispatch: shader.name.clone(), ..DispatchStep::default() };
        let label = format!("the dispatch of `{}`", shader.name);
        let step = Step { place: Place::default(), label, action: Action::Dispatch(dispatch) };
        let document = Document { steps: vec![step], ..Document::default() };
        let shaders = Shaders(vec![(shader.name.clone(), Arc::new(shader))]);
        Self::new(document, shaders, inputs.api, inputs)
    }

    fn new(
        mut document: Document,
        shaders: Shaders,
        api: Option<Api>,
        inputs: &Inputs,
    ) -> Result<Self> {
        link::link(&mut document, &shaders)?;
        let inputs = overrides::apply(&mut document, &shaders, inputs)?;
        let api = api.unwrap_or_else(|| infer_api(&shaders));
        Ok(Self {
            document,
            shaders,
            api,
            inputs,
            growth: HashMap::new(),
            is_fitted: false,
            default_groups: OnceLock::new(),
            job_file: None,
        })
    }

    /// The same job with more of its data and workgroups set. What it fills itself still wins.
    pub fn with(&self, more: &Inputs) -> Result<Self> {
        let (growth, default_groups) = Default::default();
        let mut recipe = Self { growth, default_groups, is_fitted: false, ..self.clone() };
        recipe.inputs.most_bytes = more.most_bytes.or(self.inputs.most_bytes);
        let own = std::mem::take(&mut recipe.document.fills);
        overrides::apply(&mut recipe.document, &self.shaders, more)?;
        recipe.document.fills.extend(own);
        Ok(recipe)
    }

    /// Runs of it will write no file. They still compare their results.
    pub fn forget_saves(&mut self) {
        fn forget(steps: &mut [Step]) {
            for step in steps {
                match &mut step.action {
                    Action::Read(read) => read.save = None,
                    Action::Repeat(repeat) => forget(&mut repeat.steps),
                    _ => {}
                }
            }
        }
        forget(&mut self.document.steps);
        self.inputs.saves.clear();
    }

    pub fn shaders(&self) -> impl Iterator<Item = &Arc<Shader>> {
        self.shaders.0.iter().map(|(_, shader)| shader)
    }

    /// What the job calls each of [`Self::shaders`].
    pub fn shader_names(&self) -> impl Iterator<Item = &str> {
        self.shaders.0.iter().map(|(name, _)| name.as_str())
    }

    /// Whether buffers that nothing sizes follow the dispatch, and not `--default-bytes`.
    pub fn guesses_sizes(&self) -> bool {
        self.inputs.default_bytes.is_none()
    }

    /// Loads and fills every resource afresh.
    pub fn build(&self) -> Result<Job> {
        build::build(self)
    }

    /// The files in which comments can silence findings.
    pub fn sources(&self) -> Vec<Arc<SourceFile>> {
        let of_shaders = self.shaders().flat_map(|shader| shader.sources.files.iter().cloned());
        self.job_file.iter().cloned().chain(of_shaders).collect()
    }
}

impl Inputs {
    pub fn shader_options(&self) -> Options {
        self.resized(self.options_as_written(), 0)
    }

    /// `position` is the shader's in its job.
    fn resized(&self, mut options: Options, position: usize) -> Options {
        if self.resized_shader.is_none_or(|only| only == position) {
            options.workgroup_size = self.workgroup_size;
            self.numbers.iter().for_each(|(place, value)| options.set_number(place, *value));
        }
        options
    }

    fn options_as_written(&self) -> Options {
        Options {
            api: self.api,
            entry: self.entry.clone(),
            defines: self.defines.clone(),
            constants: self.spec.iter().map(constant).collect(),
            include_dirs: self.include.clone(),
            prepend: self.prepend.clone(),
            defaults_size: true,
            keeps_variables: self.keeps_variables,
            ..Options::default()
        }
    }
}

fn constant((key, value): &(String, String)) -> (String, ConstantValue) {
    (key.clone(), ConstantValue::Text(value.clone()))
}

/// Flags win over the job. Each `--spec` goes to the shaders that declare it.
fn compile_all(document: &Document, api: Option<Api>, inputs: &Inputs) -> Result<Shaders> {
    if inputs.entry.is_some() && document.shaders.len() > 1 {
        refuse!("--entry: this job has several shaders; give each its `entry` in the job");
    }
    let mut shaders = Vec::new();
    let mut unclaimed: Vec<_> = inputs.spec.iter().collect();
    for (position, declared) in document.shaders.iter().enumerate() {
        let path = document.folder.join(&declared.keys.path);
        let mut options = Options { api, ..own_options(document, declared, inputs) };
        let compile = |options: &Options| match compile_file(
            &path,
            &inputs.resized(options.clone(), position),
        ) {
            Err(error) if error.span.is_none() => Err(error).within(&declared.place),
            compiled => Ok(compiled?),
        };
        let mut shader = compile(&options)?;
        let declares = |key: &str| {
            let mut constants = shader.reflection.constants.iter();
            constants.any(|c| c.name == key || c.id.is_some_and(|id| key.parse() == Ok(id)))
        };
        let own: Vec<_> = inputs.spec.iter().filter(|(key, _)| declares(key)).collect();
        unclaimed.retain(|flag| !own.contains(flag));
        if !own.is_empty() {
            options.constants.extend(own.into_iter().map(constant));
            shader = compile(&options)?;
        }
        shaders.push((declared.name.clone(), Arc::new(shader)));
    }
    if let Some((key, _)) = unclaimed.first() {
        let constants = shaders.iter().flat_map(|(_, shader)| &shader.reflection.constants);
        return Err(unknown("constant", key, constants.map(|c| c.name.as_str()))).within("--spec");
    }
    Ok(Shaders(shaders))
}

fn own_options(document: &Document, shader: &Declared<syntax::Shader>, inputs: &Inputs) -> Options {
    let syntax::Shader { entry, defines, spec, include, prepend, .. } = &shader.keys;
    let as_text = |(key, value): (&String, &syntax::Literal)| (key.clone(), value.to_string());
    let mut options = inputs.options_as_written();
    let overridden = |name: &String| inputs.defines.iter().any(|(flag, _)| flag == name);
    options.defines.extend(defines.iter().filter(|(name, _)| !overridden(name)).map(as_text));
    options.constants = spec.iter().map(|pair| constant(&as_text(pair))).collect();
    options.include_dirs.extend(include.iter().map(|folder| document.folder.join(folder)));
    options.prepend.extend(prepend.iter().map(|file| document.folder.join(file)));
    options.entry = options.entry.or(entry.clone());
    options
}

/// UAV barriers are Direct3D's, barrier bits OpenGL's, and dependencies Vulkan's.
fn api_of_barriers(steps: &[Step]) -> Option<Api> {
    steps.iter().find_map(|step| match &step.action {
        Action::Repeat(repeat) => api_of_barriers(&repeat.steps),
        Action::Signal(_) | Action::Queue(_) | Action::Layout(_) => Some(Api::Vulkan),
        Action::Barrier(step) => step.barrier.0.iter().find_map(|part| match part {
            NameOr::Name(name) if name.starts_with("uav") => Some(Api::Direct3d),
            NameOr::Name(name) => (name != "all").then_some(Api::OpenGl),
            NameOr::Table(_) => Some(Api::Vulkan),
        }),
        _ => None,
    })
}

/// OpenGL's GLSL mostly suits Vulkan too, so any other shader decides.
fn infer_api(shaders: &Shaders) -> Api {
    let mut apis = shaders.0.iter().map(|(_, shader)| shader.dialect.api());
    apis.find(|&api| api != Api::OpenGl).unwrap_or(Api::OpenGl)
}
