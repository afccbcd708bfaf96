//! Commands in the syntax of jobs.

use std::fmt::Debug;
use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use bitflags::Flags;
use toml::{Table, Value};
use warpscope_commands::{
    Barrier, Command, Dependency, DeviceQueue, Dispatch, DrawAccess, Groups, HostPath, ImageLayout,
    LayoutUse, Signal, Step,
};
use warpscope_memory::{BufferRange, Descriptor, ImageView, Sampler};
use warpscope_shader::{Api, Dialect, Language, Options, Resource, Shader};

use super::memory::{CapturedMemory, extent_of, hull};
use super::{table, unique_name};

pub(super) struct Writer<'a> {
    folder: &'a Path,
    memory: &'a CapturedMemory,
    subgroup_size: u32,
    shaders: Vec<(String, Arc<Shader>)>,
    samplers: Vec<Sampler>,
    /// And signals.
    fences: Vec<String>,
    queue: Option<DeviceQueue>,
    /// The queues are of more than one family.
    has_families: bool,
    steps: Vec<Table>,
}

impl<'a> Writer<'a> {
    pub fn new(folder: &'a Path, memory: &'a CapturedMemory, subgroup_size: u32) -> Self {
        let (shaders, samplers, fences, queue, has_families, steps) = Default::default();
        Self {
            folder,
            memory,
            subgroup_size,
            shaders,
            samplers,
            fences,
            queue,
            has_families,
            steps,
        }
    }

    /// The job's resources and its steps.
    pub fn finish(self) -> io::Result<(Table, Vec<Table>)> {
        let mut shaders = Table::new();
        for (name, shader) in &self.shaders {
            let binary = || shader.words.iter().flat_map(|word| word.to_le_bytes()).collect();
            let (path, bytes) = match glsl_source(shader) {
                Some(text) => (format!("{name}.comp"), text.as_bytes().to_vec()),
                None => (format!("{name}.spv"), binary()),
            };
            fs::write(self.folder.join(&path), bytes)?;
            shaders.insert(name.clone(), table! { "path": path, "entry": &*shader.entry }.into());
        }
        let samplers = self.samplers.iter().enumerate();
        let samplers: Table =
            samplers.map(|(n, s)| (sampler_name(n), sampler_keys(s).into())).collect();
        let buffers = self.memory.save(self.folder, self.has_families)?;
        Ok((table! { "shaders": shaders, "buffers": buffers, "samplers": samplers }, self.steps))
    }

    pub fn add(&mut self, step: &Step) -> io::Result<()> {
        for mut keys in self.steps_for(&step.command)? {
            keys.insert("label".to_owned(), step.origin.label.as_str().into());
            self.steps.push(keys);
        }
        Ok(())
    }

    fn steps_for(&mut self, command: &Command) -> io::Result<Vec<Table>> {
        let target = |range| self.memory.target(range);
        Ok(vec![match command {
            Command::Dispatch(dispatch) => self.dispatch(dispatch)?,
            Command::Copy { regions, .. } if regions.is_empty() => return Ok(Vec::new()),
            Command::Copy { regions, .. } => self.copy(regions),
            Command::Fill { range, pattern, .. } => {
                table! { "fill": target(range), "file": self.data_file(pattern)? }
            }
            Command::HostWrite { range, bytes, path, .. } => {
                through(*path, table! { "write": target(range), "file": self.data_file(bytes)? })
            }
            Command::HostRead { range, path, .. } => {
                through(*path, table! { "read": target(range) })
            }
            Command::Draw(uses) => return Ok(self.draws(uses)),
            Command::Barrier(barrier) => table! { "barrier": self.barrier(barrier) },
            Command::Signal(Signal { name, stages, is_semaphore }) => {
                self.fences.push(name.clone());
                table! { "signal": name.as_str(), "stage": names(*stages), "semaphore": *is_semaphore }
            }
            Command::Flush => table! { "sync": "flush" },
            Command::Finish => table! { "sync": "finish" },
            Command::SignalFence(name) => {
                self.fences.push(name.clone());
                table! { "fence": name.as_str() }
            }
            Command::WaitFence(name) if self.fences.contains(name) => {
                table! { "wait": name.as_str() }
            }
            Command::Queue(queue) if self.queue.as_ref() != Some(queue) => {
                let last = self.queue.replace(queue.clone());
                self.has_families |= last.is_some_and(|last| last.family != queue.family);
                table! { "queue": &*queue.name, "family": queue.family }
            }
            Command::Layouts(uses) => {
                return Ok(uses.iter().flat_map(|it| self.layout(it)).collect());
            }
            Command::WaitFence(_) | Command::Queue(_) | Command::Resource(_) => {
                return Ok(Vec::new());
            }
        }])
    }

    /// One step for each run of uses that agree in their stages and their certainty.
    fn draws(&self, uses: &[DrawAccess]) -> Vec<Table> {
        let step = |uses: &[DrawAccess]| {
            let mut draw = Table::new();
            for one in uses {
                let list = draw.entry(snake_case(&one.how)).or_insert(Value::Array(Vec::new()));
                let target = self.memory.target(&one.range);
                list.as_array_mut().into_iter().for_each(|list| list.push(target.clone().into()));
            }
            let mut keys = table! { "draw": draw };
            if !uses[0].stages.is_empty() {
                keys.extend(table! { "stage": names(uses[0].stages) });
            }
            if uses[0].is_guess {
                keys.extend(table! { "guess": true });
            }
            keys
        };
        uses.chunk_by(|a, b| (a.stages, a.is_guess) == (b.stages, b.is_guess)).map(step).collect()
    }

    fn layout(&self, used: &LayoutUse) -> impl Iterator<Item = Table> {
        let keys = layout_keys([used.expected, used.new]);
        let step = move |part| table! { "layout": part }.into_iter().chain(keys.clone()).collect();
        self.memory.parts(&used.range).map(step)
    }

    fn data_file(&self, bytes: &[u8]) -> io::Result<String> {
        let file = format!("step-{}.bin", self.steps.len() + 1);
        fs::write(self.folder.join(&file), bytes).map(|()| file)
    }

    fn dispatch(&mut self, dispatch: &Dispatch) -> io::Result<Table> {
        let mut bind = Table::new();
        for (resource, descriptors) in
            dispatch.shader.reflection.resources.iter().zip(&dispatch.bindings)
        {
            let targets = descriptors.iter().map(|descriptor| self.descriptor(descriptor));
            let targets = targets.collect::<io::Result<Vec<_>>>()?;
            match <[Table; 1]>::try_from(targets) {
                Ok([only]) => bind.insert(key_of(resource, dispatch.shader.dialect), only.into()),
                Err(none) if none.is_empty() => None,
                Err(several) => {
                    bind.insert(key_of(resource, dispatch.shader.dialect), several.into())
                }
            };
        }
        let mut keys = table! {
            "dispatch": self.shader_name(&dispatch.shader),
            "bind": bind,
            "subgroup_size": dispatch.subgroup_size.unwrap_or(self.subgroup_size),
        };
        keys.extend(match &dispatch.groups {
            Groups::Direct(groups) => table! { "groups": groups.to_vec() },
            Groups::Indirect(range) => table! { "indirect": self.memory.target(range) },
        });
        if dispatch.base_group != [0; 3] {
            keys.extend(table! { "base_group": dispatch.base_group.to_vec() });
        }
        if dispatch.robust {
            keys.extend(table! { "robust": true });
        }
        if dispatch.robust2 {
            keys.extend(table! { "robust2": true });
        }
        if dispatch.robust_images {
            keys.extend(table! { "robust_images": true });
        }
        Ok(keys)
    }

    fn shader_name(&mut self, shader: &Arc<Shader>) -> String {
        if let Some((name, _)) = self.shaders.iter().find(|(_, known)| Arc::ptr_eq(known, shader)) {
            return name.clone();
        }
        let is_taken = |name: &str| self.shaders.iter().any(|(known, _)| known == name);
        let name = unique_name(&shader.name, is_taken);
        self.shaders.push((name.clone(), shader.clone()));
        name
    }

    fn descriptor(&mut self, descriptor: &Descriptor) -> io::Result<Table> {
        Ok(match descriptor {
            Descriptor::Buffer(range) => self.memory.target(range),
            Descriptor::Image(view) => self.image(view)?,
            Descriptor::Sampler(sampler) => self.sampler(sampler),
            Descriptor::Combined(view, sampler) => {
                self.image(view)?.into_iter().chain(self.sampler(sampler)).collect()
            }
        })
    }

    fn image(&self, view: &ImageView) -> io::Result<Table> {
        let extent = extent_of(view);
        if view.levels.iter().map(|level| level.bytes.len).sum::<u32>() != extent.len {
            let name = extent.name();
            let cause = format!("a view of `{name}` has several levels of only some layers");
            return Err(io::Error::other(cause));
        }
        let mut keys = self.memory.target(&extent);
        keys.extend(table! {
            "format": view.format.to_string(),
            "size": view.levels[0].size.to_vec(),
            "levels": view.levels.len() as u32,
        });
        Ok(keys)
    }

    fn sampler(&mut self, sampler: &Sampler) -> Table {
        let index = self.samplers.iter().position(|known| known == sampler).unwrap_or_else(|| {
            self.samplers.push(*sampler);
            self.samplers.len() - 1
        });
        table! { "sampler": sampler_name(index) }
    }

    /// There must be some regions.
    fn copy(&self, regions: &[(BufferRange, BufferRange)]) -> Table {
        let from = hull(regions.iter().map(|(from, _)| from)).expect("there are regions");
        let to = hull(regions.iter().map(|(_, to)| to)).expect("there are regions");
        let parts = regions.iter().map(|(source, target)| {
            vec![source.offset - from.offset, target.offset - to.offset, source.len]
        });
        let (source, target) = (self.memory.target(&from), self.memory.target(&to));
        table! { "copy": source, "to": target, "regions": parts.collect::<Vec<_>>() }
    }

    fn barrier(&self, barrier: &Barrier) -> Value {
        match barrier {
            Barrier::Full => "all".into(),
            Barrier::OpenGl(bits) => names(*bits).into(),
            Barrier::Vulkan(dependencies) => dependencies
                .iter()
                .flat_map(|each| self.dependency(each))
                .collect::<Vec<_>>()
                .into(),
        }
    }

    /// One for memory that the job lacks still orders execution.
    fn dependency(&self, dependency: &Dependency) -> Vec<Table> {
        let mut stages = table! {
            "src_stage": names(dependency.source_stages),
            "dst_stage": names(dependency.destination_stages),
        };
        match &dependency.after {
            Some(name) if !self.fences.contains(name) => return Vec::new(),
            Some(name) => stages.extend(table! { "after": name.as_str() }),
            None => {}
        }
        let mut access = table! {
            "src_access": names(dependency.source_access),
            "dst_access": names(dependency.destination_access),
        };
        access
            .extend(dependency.transition.map(|it| ("transition".into(), snake_case(&it).into())));
        access.extend(layout_keys(dependency.layouts.map_or([None; 2], |both| both.map(Some))));
        if let Some([from, to]) = dependency.families {
            access.extend(table! { "src_family": from, "dst_family": to });
        }
        let scopes = match &dependency.range {
            Some(range) => self.memory.parts(range).collect(),
            None => vec![Table::new()],
        };
        if scopes.is_empty() {
            return vec![stages];
        }
        let whole =
            |scope: Table| scope.into_iter().chain(stages.clone()).chain(access.clone()).collect();
        scopes.into_iter().map(whole).collect()
    }
}

/// The source, if it alone gives this module. It does not if the driver chose other layouts.
fn glsl_source(shader: &Shader) -> Option<&str> {
    let file = shader.sources.files.first().filter(|_| shader.dialect.api() == Api::OpenGl)?;
    let text = file.text.as_deref()?;
    let options = Options { api: Some(Api::OpenGl), ..Options::default() };
    let again = warpscope_shader::compile(&shader.name, text, Language::Glsl, &options).ok()?;
    (again.words == shader.words).then_some(text)
}

/// OpenGL numbers each kind of resource on its own, so there names tell them apart.
fn key_of(resource: &Resource, dialect: Dialect) -> String {
    let binding = resource.binding.filter(|_| !dialect.numbers_bindings_by_kind());
    binding.map_or(resource.display_name(), |binding| format!("{}.{binding}", resource.set))
}

fn layout_keys(layouts: [Option<ImageLayout>; 2]) -> Table {
    let keys = ["old_layout", "new_layout"].into_iter().zip(layouts);
    keys.filter_map(|(key, it)| Some((key.to_owned(), it?.to_string().to_lowercase().into())))
        .collect()
}

fn through(path: HostPath, mut keys: Table) -> Table {
    if let HostPath::Mapped { coherent } = path {
        keys.extend(table! { "mapped": true, "coherent": coherent });
    }
    keys
}

fn names<F: Flags>(flags: F) -> Vec<String> {
    flags.iter_names().map(|(name, _)| name.to_lowercase()).collect()
}

fn sampler_name(index: usize) -> String {
    format!("sampler-{}", index + 1)
}

fn sampler_keys(sampler: &Sampler) -> Table {
    let mut keys = table! {
        "magnify": snake_case(&sampler.magnify),
        "minify": snake_case(&sampler.minify),
        "mip": snake_case(&sampler.mip),
        "wrap": sampler.wrap.iter().map(snake_case).collect::<Vec<_>>(),
        "border": sampler.border.to_vec(),
        "lod_bias": sampler.lod_bias,
        "min_lod": sampler.min_lod,
        "max_lod": sampler.max_lod,
        "unnormalized": sampler.unnormalized,
    };
    keys.extend(sampler.compare.map(|test| ("compare".to_owned(), snake_case(&test).into())));
    keys
}

/// A variant's name as jobs spell it.
fn snake_case(variant: &impl Debug) -> String {
    let marked = |c: char| c.is_uppercase().then_some('_').into_iter().chain(c.to_lowercase());
    format!("{variant:?}").chars().flat_map(marked).skip(1).collect()
}
