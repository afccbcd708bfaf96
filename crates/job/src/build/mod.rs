//! A recipe to resources and commands.

mod barriers;
mod buffers;
mod contents;
mod dispatch;
mod fills;
mod guess;
mod images;
mod layouts;
mod outline;
mod queues;
mod room;
mod steps;
mod survey;
mod targets;
pub(crate) mod uniforms;

use std::collections::HashMap;

use warpscope_commands::{Defaulted, DeviceQueue, Step, Workload};
use warpscope_memory::{AllocationId, BufferRange, Dimension, ImageView, Sampler};
use warpscope_shader::Layout;

pub(crate) use self::guess::Guess;
pub(crate) use self::images::format_for;
use self::room::Room;
use self::survey::Survey;
use crate::data::Meaning;
use crate::error::{Context, Result};
use crate::link::{self, Sort};
use crate::outputs::{Expected, Output, Source};
use crate::syntax::{self, Target};
use crate::{Job, Outline, Recipe};

enum Resource {
    Buffer { range: BufferRange, layout: Layout, sized_by_user: bool },
    Image { view: ImageView, dimension: Dimension },
    Sampler(Sampler),
}

struct Builder<'a> {
    recipe: &'a Recipe,
    survey: Survey<'a>,
    room: Room,
    resources: HashMap<&'a str, Resource>,
    /// Which resource a name stands for, while a repeat has swapped them.
    swapped: HashMap<&'a str, &'a str>,
    /// The uniforms that repeats set in this round.
    varied: Vec<(&'a str, &'a syntax::Value)>,
    fences: Vec<&'a str>,
    signals: Vec<&'a str>,
    queues: Vec<DeviceQueue>,
    /// Some image has been given a layout, so that the layouts of storage images are checked.
    has_layouts: bool,
    reads: usize,
    steps: Vec<Step>,
    defaults: Vec<Defaulted>,
    blank: Vec<BufferRange>,
    laid_out: Vec<AllocationId>,
    /// The rows and columns of each array from a file that has two axes or more.
    shapes: Vec<[u64; 2]>,
    remarks: Vec<String>,
    guesses: Vec<Guess>,
    outputs: Vec<Output>,
    outline: Outline,
}

pub(crate) fn build(recipe: &Recipe) -> Result<Job> {
    let mut builder = Builder {
        recipe,
        survey: Survey::new(recipe)?,
        room: Room::new(recipe.inputs.most_bytes),
        resources: HashMap::new(),
        swapped: HashMap::new(),
        varied: Vec::new(),
        fences: Vec::new(),
        signals: Vec::new(),
        queues: Vec::new(),
        has_layouts: false,
        reads: 0,
        steps: Vec::new(),
        defaults: Vec::new(),
        blank: Vec::new(),
        laid_out: Vec::new(),
        shapes: Vec::new(),
        remarks: recipe.shaders().flat_map(|shader| shader.notes.clone()).collect(),
        guesses: Vec::new(),
        outputs: Vec::new(),
        outline: Outline::default(),
    };
    builder.make_resources()?;
    builder.start_queues()?;
    builder.add_steps(&recipe.document.steps)?;
    builder.add_final_outputs()?;
    let (memory, resources) = (builder.memory_by_key()?, builder.contents());
    let Builder {
        steps,
        defaults,
        blank,
        laid_out,
        shapes,
        remarks,
        guesses,
        outputs,
        outline,
        ..
    } = builder;
    let workload = Workload { api: recipe.api, steps, defaults, blank, laid_out };
    Ok(Job {
        workload,
        outline,
        is_abandoned: false,
        outputs,
        guesses,
        remarks,
        memory,
        resources,
        shapes,
    })
}

impl Builder<'_> {
    /// Sizes that the user gave decide the default number of workgroups, which decides the rest.
    fn make_resources(&mut self) -> Result<()> {
        let document = &self.recipe.document;
        let buffers = document.buffers.iter().map(|b| self.plan_buffer(b).within(&b.place));
        let buffers = buffers.collect::<Result<Vec<_>>>()?;
        let images = document.images.iter().map(|i| self.plan_image(i).within(&i.place));
        let images = images.collect::<Result<Vec<_>>>()?;
        self.choose_groups(&buffers, &images);
        let (aliases, owners) = buffers.into_iter().partition::<Vec<_>, _>(|plan| plan.is_alias());
        for plan in owners.into_iter().chain(aliases) {
            let place = &plan.declared.place;
            self.make_buffer(plan).within(place)?;
        }
        for plan in images {
            let place = &plan.declared.place;
            self.make_image(plan).within(place)?;
        }
        for sampler in &document.samplers {
            self.make_sampler(sampler).within(&sampler.place)?;
        }
        for buffer in &document.buffers {
            self.write_addresses(buffer).within(&buffer.place)?;
        }
        self.apply_fills(&document.fills)
    }

    fn add_default(&mut self, name: &str, value: String, guessed_size: Option<AllocationId>) {
        if !self.defaults.iter().any(|known| known.name == name && known.value == value) {
            self.defaults.push(Defaulted { name: name.to_owned(), value, guessed_size });
        }
    }

    fn add_remark(&mut self, remark: String) {
        if !self.remarks.contains(&remark) {
            self.remarks.push(remark);
        }
    }

    fn add_final_outputs(&mut self) -> Result<()> {
        let inputs = &self.recipe.inputs;
        let saves = inputs.saves.iter().map(|(name, path)| (name, path, true));
        let expects = inputs.expects.iter().map(|(name, path)| (name, path, false));
        for (name, path, is_save) in saves.chain(expects) {
            let flag = if is_save { "--save" } else { "--expect" };
            let memory = self.memory(&Target::Name(name.clone())).within(flag)?;
            let mut output = memory.output(Source::Final(memory.range.clone()));
            if is_save {
                output.meaning.check_savable(path).within(flag)?;
                output.save = Some(path.clone());
            } else {
                output.expected = Some(Expected {
                    origin: path.display().to_string(),
                    bytes: self.load(path, &memory.meaning).within(flag)?,
                    tolerance: inputs.tolerance.unwrap_or(0.0),
                    is_prefix: !memory.sized_by_user,
                });
            }
            self.outputs.push(output);
        }
        Ok(())
    }

    fn contents(&self) -> Vec<(BufferRange, Meaning)> {
        let mut names: Vec<_> = self.resources.keys().collect();
        names.sort_unstable();
        let memories =
            names.iter().filter_map(|name| self.memory(&Target::Name(name.to_string())).ok());
        memories.map(|memory| (memory.range, memory.meaning)).collect()
    }

    fn memory_by_key(&self) -> Result<HashMap<String, BufferRange>> {
        let mut by_key = HashMap::new();
        for step in syntax::dispatches(&self.recipe.document.steps) {
            let shader = self.recipe.shaders.get(&step.dispatch)?;
            for (resource, targets) in shader.reflection.resources.iter().zip(&step.bound) {
                let Some(Ok(memory)) = targets.first().map(|t| self.memory(t)) else { continue };
                let numbers = (resource.binding.iter()).flat_map(|binding| {
                    [binding.to_string(), format!("{}.{binding}", resource.set)]
                });
                for key in numbers.chain(resource.aliases.clone()).chain([resource.name.clone()]) {
                    let meant = link::find_resource(shader, &key, Some(Sort::Buffer));
                    if meant
                        .is_some_and(|at| std::ptr::eq(&shader.reflection.resources[at], resource))
                    {
                        by_key.insert(key, memory.range.clone());
                    }
                }
            }
        }
        for name in self.resources.keys() {
            if let Ok(memory) = self.memory(&Target::Name(name.to_string())) {
                by_key.insert(name.to_string(), memory.range);
            }
        }
        Ok(by_key)
    }
}
