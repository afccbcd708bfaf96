//! One shader of an input, with the data and the invocations that each candidate gets.

use std::path::Path;
use std::sync::Arc;

use warpscope::Error;
use warpscope::session::{Profiling, Result, Session, Setup};
use warpscope_commands::Command;
use warpscope_job::{
    Binding, BufferSource, Contents, DeclaredResource, Fill, Holds, ImageSource, Inputs, Job,
    Member, Recipe, Series, WrittenDispatch, analysed, path_covers, uniform_key,
};
use warpscope_kernel::{Builtin, Kernel, Kind};
use warpscope_memory::Descriptor;
use warpscope_search::{Purpose, Typical, typical_inputs};
use warpscope_shader::{Scalar, Shader, entry_points, nearest_name, suggestion};

use super::candidates::{Candidate, Changed, INVOCATIONS, Varied, sizes};

/// Of a job's shaders, so many of the costliest are tuned unless one is named.
const MOST_SHADERS: usize = 3;

/// What the user asked for.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub path: &'a Path,
    pub inputs: &'a Inputs,
    pub size: Option<[u32; 3]>,
    pub shader: Option<&'a str>,
    pub varied: &'a [Varied],
    /// For choosing the open inputs.
    pub search_seconds: f64,
}

#[derive(Clone)]
pub struct Problem<'a> {
    pub request: Request<'a>,
    /// The user's, with the entry point.
    pub inputs: Inputs,
    pub typical: Typical,
    /// The same inputs, with their fills done once for all candidates.
    filled: Inputs,
    /// What reports call it.
    pub name: String,
    pub shader: Arc<Shader>,
    /// `None` if the shader cannot run, which its check will explain.
    pub kernel: Option<Arc<Kernel>>,
    /// Among the job's shaders.
    pub position: usize,
    /// Those of this shader.
    pub dispatches: Vec<WrittenDispatch>,
    /// Its uniforms that hold whole numbers, by their keys for `--uniform`.
    pub uniforms: Vec<(String, u64)>,
    /// The varied names that are specialisation constants. The others are macros.
    constants: Vec<String>,
    /// It is one of several in a job, all of which the varied values reach.
    is_whole_job: bool,
}

/// A candidate that compiles.
pub struct Opened {
    pub session: Session,
    pub workgroup_size: [u32; 3],
    /// Where there is one dispatch.
    pub groups: Option<[u32; 3]>,
}

impl<'a> Problem<'a> {
    /// One for each entry point of a shader, or for each of a job's costliest shaders.
    pub fn all(request: Request<'a>, setup: &Setup) -> Result<Vec<Self>> {
        let Request { path, inputs, .. } = request;
        let is_open = inputs.entry.is_none() && !Recipe::is_job(path);
        let entries = is_open.then(|| entry_points(path, &inputs.shader_options()).ok());
        let Some(entries) = entries.flatten().filter(|entries| entries.len() > 1) else {
            return Self::of_input(request, inputs.clone(), setup);
        };
        let mut all = Vec::new();
        for entry in entries {
            let inputs = Inputs { entry: Some(entry), ..inputs.clone() };
            all.extend(Self::of_input(request, inputs, setup)?);
        }
        Ok(all)
    }

    fn of_input(request: Request<'a>, inputs: Inputs, setup: &Setup) -> Result<Vec<Self>> {
        let mut recipe = Recipe::open(request.path, &inputs)?;
        let constants = varied_constants(&recipe, request.varied)?;
        let only = only_shader(&recipe, request)?;
        let mut job = recipe.build()?;
        if let Some((size, only)) = request.size.zip(only) {
            let own = dispatches_of(&recipe, &job, only);
            let groups = |it: &WrittenDispatch| covering(size, it.shader.reflection.workgroup_size);
            let step_groups = own.iter().map(|it| (it.number, groups(it))).collect();
            recipe = recipe.with(&Inputs { step_groups, ..Inputs::default() })?;
            job = recipe.build()?;
        }
        let mut typical = Typical::default();
        if request.search_seconds > 0.0 && !job.has_outputs() {
            let effort = (&setup.options, request.search_seconds);
            let chosen = typical_inputs((&recipe, &job.outline), effort, Purpose::Comparing)?;
            typical = chosen.unwrap_or_default();
            job = recipe.with(&typical.inputs)?.build()?;
        }
        let mut filled = prefilled(&typical.inputs, &recipe, &job);
        if typical.chosen.is_empty() && typical.inputs.fills.is_empty() && !job.has_expectations() {
            typical.inputs.fills.extend(random_floats(&job));
            filled.fills.extend(random_floats(&job));
        }
        let is_whole_job = only.is_none() && !request.varied.is_empty();
        let problem = |position: usize| {
            let dispatches = dispatches_of(&recipe, &job, position);
            let (name, shader) = recipe.shader_names().zip(recipe.shaders()).nth(position)?;
            let kernel =
                warpscope_kernel::compile(shader, analysed(setup.settings().subgroup_size));
            Some(Self {
                request,
                inputs: inputs.clone(),
                typical: typical.clone(),
                filled: filled.clone(),
                name: if Recipe::is_job(request.path) { name } else { &shader.entry }.to_owned(),
                shader: shader.clone(),
                kernel: kernel.ok().map(Arc::new),
                position,
                uniforms: dispatches.iter().flat_map(|it| whole_uniforms(&job, it)).collect(),
                dispatches,
                constants: constants.clone(),
                is_whole_job,
            })
        };
        let positions = match only {
            Some(only) => vec![only],
            None if is_whole_job => vec![0],
            None => costliest(&recipe, &job, setup)?,
        };
        let all: Vec<_> = positions.into_iter().filter_map(problem).collect();
        if all.is_empty() {
            return Err(Error::bad_input(format!("{}: it has no shader", request.path.display())));
        }
        Ok(all)
    }

    pub fn own_size(&self) -> [u32; 3] {
        self.shader.reflection.workgroup_size
    }

    /// Whether other sizes are wanted, beside the varied values.
    pub fn is_resized(&self) -> bool {
        self.request.size.is_some() || self.request.varied.is_empty()
    }

    /// The other sizes that suit it. Counts that come from memory cannot follow a new size.
    pub fn sizes(&self) -> Vec<[u32; 3]> {
        if !self.is_resized() || self.dispatches.iter().any(|it| it.is_indirect) {
            return Vec::new();
        }
        let own = self.own_size();
        let extent = |axis: usize| match self.tells_apart(axis) {
            true => {
                let groups = self.dispatches.iter().map(|it| it.groups[axis]).max();
                groups.unwrap_or(1).saturating_mul(own[axis]).max(1)
            }
            false if own[axis] > 1 => *INVOCATIONS.end(),
            false => 1,
        };
        let mut all = sizes(self.request.size.unwrap_or([0, 1, 2].map(extent)));
        all.retain(|size| *size != own);
        all
    }

    /// Whether the workgroups along an axis can do different work.
    fn tells_apart(&self, axis: usize) -> bool {
        let id = Kind::Builtin(Builtin::WorkgroupId(axis as u8));
        self.dispatches.iter().any(|it| it.groups[axis] > 1)
            || self.kernel.iter().any(|it| it.function.instructions().any(|it| it.kind == id))
    }

    /// The workgroups of this size that cover the invocations of a dispatch.
    pub fn recounted(&self, dispatch: &WrittenDispatch, size: [u32; 3]) -> [u32; 3] {
        let recount = |axis: usize| match self.tells_apart(axis) {
            true => {
                let all = u64::from(dispatch.groups[axis]) * u64::from(self.own_size()[axis]);
                u32::try_from(all.div_ceil(size[axis].into())).unwrap_or(u32::MAX)
            }
            false => dispatch.groups[axis],
        };
        self.request.size.map_or_else(|| [0, 1, 2].map(recount), |all| covering(all, size))
    }

    fn compile(&self, candidate: &Candidate) -> Result<(Recipe, Inputs)> {
        let mut inputs = Inputs {
            workgroup_size: candidate.workgroup_size,
            resized_shader: Some(self.position),
            ..self.inputs.clone()
        };
        for (name, value) in &candidate.values {
            let list =
                if self.constants.contains(name) { &mut inputs.spec } else { &mut inputs.defines };
            list.retain(|(known, _)| known != name);
            list.push((name.clone(), value.clone()));
        }
        inputs.numbers.extend(candidate.changes.iter().filter_map(|change| match &change.target {
            Changed::Number(place) => Some((place.clone(), change.to)),
            Changed::Uniform(_) => None,
        }));
        Ok((Recipe::open(self.request.path, &inputs)?, inputs))
    }

    /// The size that a candidate's values give the shader.
    pub fn size_of(&self, candidate: &Candidate) -> Option<[u32; 3]> {
        self.compile(candidate).ok().map(|(recipe, _)| self.size_in(&recipe))
    }

    fn size_in(&self, recipe: &Recipe) -> [u32; 3] {
        recipe.shaders().nth(self.position).map_or([1; 3], |it| it.reflection.workgroup_size)
    }

    pub fn open(&self, candidate: &Candidate, setup: &Setup) -> Result<Opened> {
        let (recipe, inputs) = self.compile(candidate)?;
        let (workgroup_size, mut more) = (self.size_in(&recipe), self.filled.clone());
        let direct = self.dispatches.iter().filter(|it| !it.is_indirect && !self.is_whole_job);
        let own: Vec<_> = direct
            .map(|it| match candidate.keeps_groups {
                true => (it.number, it.groups),
                false => (it.number, self.recounted(it, workgroup_size)),
            })
            .collect();
        let groups = own.first().filter(|_| self.dispatches.len() == 1).map(|(_, groups)| *groups);
        more.step_groups.extend(own);
        more.uniforms.extend(candidate.changes.iter().filter_map(|change| match &change.target {
            Changed::Uniform(key) => Some((key.clone(), change.to.to_string())),
            Changed::Number(_) => None,
        }));
        let mut recipe = recipe.with(&more)?;
        recipe.forget_saves();
        let session = Session::of_recipe(self.request.path, recipe, &inputs, setup);
        Ok(Opened { session, workgroup_size, groups })
    }
}

fn covering(invocations: [u32; 3], size: [u32; 3]) -> [u32; 3] {
    [0, 1, 2].map(|axis| invocations[axis].div_ceil(size[axis]))
}

/// For the open buffers that hold only floats. Zeros would hide most changes in the results.
fn random_floats(job: &Job) -> impl Iterator<Item = Fill> {
    let holds_floats = |it: &&DeclaredResource| matches!(&it.holds, Holds::Elements(layout) if layout.only_scalar().is_some_and(Scalar::is_float));
    let open = job.outline.resources.iter().filter(|it| it.contents_are_open);
    open.filter(holds_floats).map(|it| Fill { path: it.name.clone(), series: Series::Random(None) })
}

/// The chosen inputs, with the bytes that `job` starts from in place of the fills. Device addresses
/// differ from build to build, so there the fills stay.
fn prefilled(chosen: &Inputs, recipe: &Recipe, job: &Job) -> Inputs {
    let mut inputs = chosen.clone();
    if recipe.shaders().any(|shader| shader.uses_device_addresses()) {
        return inputs;
    }
    for DeclaredResource { name, holds, extent, sources, .. } in &job.outline.resources {
        let is_own = |fill: &Fill| path_covers(name, &fill.path);
        let is_filled = sources.is_empty() && inputs.fills.iter().any(is_own);
        let Some(whole) = job.memory(name).ok().filter(|_| is_filled) else { continue };
        let contents = Contents::Bytes(whole.allocation.to_vec().into());
        inputs.fills.retain(|fill| !is_own(fill));
        match holds {
            Holds::Elements(_) => {
                inputs.buffers.push((name.clone(), BufferSource { contents, count: None }));
            }
            Holds::Texels(..) => {
                let (contents, size) = (Some(contents), Some(*extent));
                inputs.images.push((name.clone(), ImageSource { contents, size, format: None }));
            }
        }
    }
    inputs
}

/// The position of the shader that the user named, or of the only one.
fn only_shader(recipe: &Recipe, request: Request<'_>) -> Result<Option<usize>> {
    match request.shader {
        Some(name) => recipe.shader_names().position(|it| it == name).map(Some).ok_or_else(|| {
            let hint = suggestion(name, recipe.shader_names());
            Error::bad_input(format!("--shader: the job has no shader `{name}`{hint}"))
        }),
        None if recipe.shaders().count() == 1 => Ok(Some(0)),
        None if request.size.is_some() => Err(Error::bad_input(
            "--size needs one shader; name it with --shader, or leave --size out",
        )),
        None => Ok(None),
    }
}

fn dispatches_of(recipe: &Recipe, job: &Job, position: usize) -> Vec<WrittenDispatch> {
    let shader = recipe.shaders().nth(position);
    let is_own = |it: &&WrittenDispatch| shader.is_some_and(|own| Arc::ptr_eq(own, &it.shader));
    job.outline.dispatches.iter().filter(is_own).cloned().collect()
}

/// The positions of the shaders that take longest, by the model.
fn costliest(recipe: &Recipe, job: &Job, setup: &Setup) -> Result<Vec<usize>> {
    let options = setup.profiler(Profiling::default());
    let profile = warpscope_profile::profile(&job.workload, &options)?.profile;
    let seconds = |shader: &Arc<Shader>| -> f64 {
        let own = profile.shaders.iter().filter(|it| Arc::ptr_eq(&it.shader, shader));
        own.map(|it| it.seconds).sum()
    };
    let mut all: Vec<_> = recipe.shaders().map(seconds).enumerate().collect();
    all.sort_by(|a, b| b.1.total_cmp(&a.1));
    let dispatched = all.iter().filter(|(_, seconds)| *seconds > 0.0).count();
    Ok(all.iter().take(dispatched.clamp(1, MOST_SHADERS)).map(|(at, _)| *at).collect())
}

/// The 32-bit integers in the blocks that the job leaves to the dispatch.
fn whole_uniforms(job: &Job, written: &WrittenDispatch) -> Vec<(String, u64)> {
    let step = job.workload.steps.iter().find(|step| step.origin == written.origin);
    let Some(Command::Dispatch(dispatch)) = step.map(|step| &step.command) else {
        return Vec::new();
    };
    let mut all = Vec::new();
    for (at, resource) in written.shader.reflection.resources.iter().enumerate() {
        let (Binding::Uniforms { .. }, Some(layout), [Descriptor::Buffer(range)]) =
            (&written.bindings[at], resource.kind.layout(), &dispatch.bindings[at][..])
        else {
            continue;
        };
        let bytes = range.to_vec();
        layout.for_each_scalar(bytes.len() as u64, &mut |offset, scalar| {
            let value = || {
                let value = u32::from_le_bytes(*bytes.get(offset as usize..)?.first_chunk()?);
                let member = Member::at(layout, offset, &[]).filter(|_| value > 1)?;
                let key = uniform_key(&written.shader, at, &member.path, offset)?;
                Some((format!("{key}@{}", written.number), value.into()))
            };
            all.extend(matches!(scalar, Scalar::U32 | Scalar::I32).then(value).flatten());
        });
    }
    all
}

/// Of the varied names, those that are specialisation constants. The others must be macros.
fn varied_constants(recipe: &Recipe, varied: &[Varied]) -> Result<Vec<String>> {
    let mut constants = Vec::new();
    for Varied { name, .. } in varied {
        let mut declared = recipe.shaders().flat_map(|shader| &shader.reflection.constants);
        if declared.any(|c| c.name == *name || c.id.is_some_and(|id| name.parse() == Ok(id))) {
            constants.push(name.clone());
        } else {
            require_macro(recipe, name)?;
        }
    }
    Ok(constants)
}

fn require_macro(recipe: &Recipe, name: &str) -> Result<()> {
    let files: Vec<_> = recipe.shaders().flat_map(|shader| shader.sources.files.iter()).collect();
    let texts = files.iter().filter_map(|file| file.text.as_deref());
    let mut words = texts.flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_'));
    if words.clone().any(|word| word == name) {
        return Ok(());
    }
    let hint = nearest_name(name, &mut words).map(|near| format!("; did you mean `{near}`?"));
    Err(Error::bad_input(format!(
        "--vary: the source has no macro or constant `{name}`{}",
        hint.unwrap_or_default()
    )))
}
