//! Steps to commands.

use std::path::{Path, PathBuf};

use warpscope_commands::{self as commands, Command, DrawAccess, HostPath, Origin};

use super::barriers::flags;
use super::contents::{at_most_one, is_undefined};
use super::targets::{Memory, slice};
use super::{Builder, room, uniforms};
use crate::data::{Meaning, layout};
use crate::error::{Context, Result, refuse, unknown};
use crate::outputs::{Expected, Source};
use crate::syntax::{
    self, Action, CopyStep, DrawStep, Fill, FillStep, Place, ReadStep, RepeatStep, Step,
    Submission, Value, WaitStep, WriteStep,
};

/// With repeats written out.
const MAX_STEPS: u64 = 250_000;

impl<'a> Builder<'a> {
    pub(super) fn add_steps(&mut self, steps: &'a [Step]) -> Result<()> {
        for step in steps {
            let name = (step.label.as_str(), &step.place);
            let command = match &step.action {
                Action::Repeat(repeat) => {
                    self.check_repeat(repeat).within(&step.place)?;
                    self.repeat(repeat, &step.place)?;
                    continue;
                }
                Action::Dispatch(keys) => self.dispatch(keys, &origin(name)).map(Command::Dispatch),
                Action::Barrier(keys) => self.barrier(keys).map(Command::Barrier),
                Action::Copy(keys) => self.copy(keys),
                Action::Fill(keys) => self.fill_step(keys),
                Action::Write(keys) => self.write(keys),
                Action::Read(keys) => self.read(keys, step),
                Action::Draw(keys) => self.draw(keys),
                Action::Sync(keys) => Ok(match keys.sync {
                    Submission::Flush => Command::Flush,
                    Submission::Finish => Command::Finish,
                }),
                Action::Fence(keys) => Ok(self.fence(&keys.fence)),
                Action::Signal(keys) => self.signal(keys).map(Command::Signal),
                Action::Wait(keys) => self.wait(keys),
                Action::Queue(keys) => self.queue(keys),
                Action::Layout(keys) => self.layout_step(keys),
            };
            let command = command.within(&step.place)?;
            if let Some(layouts) = self.expected_layouts(&step.action).within(&step.place)? {
                self.push(layouts, name)?;
            }
            self.push(command, name)?;
        }
        Ok(())
    }

    pub(super) fn push(&mut self, command: Command, name: (&str, &Place)) -> Result<()> {
        let built = commands::Step { command, origin: origin(name) };
        self.room.take(room::held_by(&built)).within(name.1)?;
        self.steps.push(built);
        Ok(())
    }

    fn check_repeat(&self, repeat: &RepeatStep) -> Result<()> {
        if written_out(repeat).saturating_add(self.steps.len() as u64) > MAX_STEPS {
            refuse!("with this repeat the job has more than the limit of {MAX_STEPS} steps");
        }
        repeat.swap.rings().iter().flatten().try_for_each(|name| self.resource(name).map(drop))?;
        for (key, values) in &repeat.vary {
            if values.len() != repeat.repeat as usize {
                refuse!("`{key}` has {} values for {} rounds", values.len(), repeat.repeat);
            }
            let found = syntax::dispatches(&repeat.steps).into_iter().map(|step| {
                uniforms::locate(self.recipe.shaders.get(&step.dispatch)?, key).map(drop)
            });
            found.reduce(Result::or).unwrap_or_else(|| Err("`vary` needs a dispatch".into()))?;
        }
        Ok(())
    }

    /// After the repeat each name means its own resource again.
    fn repeat(&mut self, repeat: &'a RepeatStep, place: &Place) -> Result<()> {
        let taken = self.room.taken();
        let (outer_swaps, outer_varied) = (self.swapped.clone(), self.varied.len());
        for round in 0..repeat.repeat as usize {
            self.varied
                .extend(repeat.vary.iter().map(|(key, values)| (key.as_str(), &values[round])));
            self.add_steps(&repeat.steps)?;
            if round == 0 {
                let rest = (self.room.taken() - taken).saturating_mul((repeat.repeat - 1).into());
                self.room.foresee(rest).within(place)?;
            }
            self.varied.truncate(outer_varied);
            for ring in repeat.swap.rings() {
                let names = ring.iter().map(String::as_str);
                let meant: Vec<_> = names
                    .clone()
                    .map(|name| self.swapped.get(name).copied().unwrap_or(name))
                    .collect();
                self.swapped.extend(names.zip(meant.into_iter().cycle().skip(1)));
            }
        }
        self.swapped = outer_swaps;
        Ok(())
    }

    fn copy(&mut self, step: &CopyStep) -> Result<Command> {
        self.outline_flow(step.copy.name(), step.to.name());
        let (from, to) = (self.memory(&step.copy)?, self.memory(&step.to)?);
        let everything = [[0, 0, from.range.len.into()]];
        let regions =
            step.regions.as_deref().unwrap_or(&everything).iter().map(|&[source, target, len]| {
                Ok((
                    slice(&from.range, Some(source), Some(len))?,
                    slice(&to.range, Some(target), Some(len))?,
                ))
            });
        Ok(Command::Copy {
            from: from.holder,
            to: to.holder,
            regions: regions.collect::<Result<_>>()?,
        })
    }

    fn fill_step(&mut self, step: &FillStep) -> Result<Command> {
        at_most_one(&[("value", step.value.is_some()), ("file", step.file.is_some())])?;
        let memory = self.memory(&step.fill)?;
        let pattern = match (&step.value, &step.file) {
            (Some(value), _) => self.generate(value, &memory, period(value, &memory))?,
            (_, Some(file)) => self.load(&self.path(file), &memory.meaning)?,
            (None, None) => vec![0; if memory.range.len.is_multiple_of(4) { 4 } else { 1 }],
        };
        if pattern.is_empty() {
            refuse!("there is nothing to fill `{}` with", step.fill.name());
        }
        Ok(Command::Fill { holder: memory.holder, range: self.all_memory(&step.fill)?, pattern })
    }

    fn generate(&self, fill: &Fill, memory: &Memory, len: u32) -> Result<Vec<u8>> {
        if is_undefined(fill) {
            refuse!("only the first contents of a resource can be \"undefined\"");
        }
        let mut bytes = vec![0; len as usize];
        let salt = format!("{} at {}", memory.range.name(), self.steps.len());
        self.fill(fill, &memory.meaning, &salt, &mut bytes)?;
        Ok(bytes)
    }

    fn write(&mut self, step: &WriteStep) -> Result<Command> {
        let WriteStep { value, values, file, .. } = step;
        at_most_one(&[
            ("value", value.is_some()),
            ("values", values.is_some()),
            ("file", file.is_some()),
        ])?;
        let memory = self.memory(&step.write)?;
        let bytes = match (value, values, file) {
            (Some(value), ..) => self.generate(value, &memory, memory.range.len)?,
            (_, Some(values), _) => memory.meaning.bytes_of_values(&self.numbers(values)?)?,
            (.., Some(file)) => self.load(&self.path(file), &memory.meaning)?,
            _ => refuse!("a write needs `value`, `values` or `file`"),
        };
        let range = slice(&memory.range, None, Some(bytes.len() as u64))?;
        let path = host_path(step.mapped, step.coherent)?;
        Ok(Command::HostWrite { holder: memory.holder, range, bytes, path })
    }

    fn read(&mut self, keys: &ReadStep, step: &Step) -> Result<Command> {
        let memory = self.memory(&keys.read)?;
        let mut output = memory.output(Source::Readback(self.reads));
        self.reads += 1;
        output.save = keys.save.as_ref().map(|file| self.path(file));
        output.save.iter().try_for_each(|path| memory.meaning.check_savable(path))?;
        if let Some(value) = &keys.expect {
            let mut origin = step.place.to_string();
            let bytes = match value {
                Value::Text(file) => {
                    let path = self.path(file);
                    origin = path.display().to_string();
                    self.load(&path, &memory.meaning)?
                }
                Value::Number(all) => {
                    self.generate(&Fill::Number(*all), &memory, memory.range.len)?
                }
                values => memory.meaning.bytes_of_values(&self.numbers(values)?)?,
            };
            self.room.take(bytes.len() as u64)?;
            let tolerance = keys.tolerance.or(self.recipe.inputs.tolerance).unwrap_or(0.0);
            let is_prefix = !memory.sized_by_user;
            output.expected = Some(Expected { origin, bytes, tolerance, is_prefix });
        }
        if output.save.is_some() || output.expected.is_some() {
            self.outputs.push(output);
        }
        let path = host_path(keys.mapped, keys.coherent)?;
        Ok(Command::HostRead { holder: memory.holder, range: memory.range, path })
    }

    fn draw(&self, step: &DrawStep) -> Result<Command> {
        let (stages, is_guess) = (flags("stage", &step.stage.0)?, step.guess);
        let uses = step.draw.targets().map(|(how, target)| {
            if how.is_vulkan_only() {
                self.require_vulkan("blits, resolves, presentation and such attachments")?;
            }
            Ok(DrawAccess { stages, is_guess, ..DrawAccess::new(how, self.all_memory(target)?) })
        });
        uses.collect::<Result<_>>().map(Command::Draw)
    }

    fn fence(&mut self, name: &'a str) -> Command {
        if !self.fences.contains(&name) {
            self.fences.push(name);
        }
        Command::SignalFence(name.to_owned())
    }

    fn wait(&self, WaitStep { wait: name, stage }: &WaitStep) -> Result<Command> {
        if let Some(stages) = stage {
            return self.queue_wait(name, &stages.0).map(Command::Barrier);
        }
        let known = self.fences.iter().chain(&self.signals).copied();
        if !known.clone().any(|known| known == name) {
            return Err(unknown("earlier fence", name, known));
        }
        Ok(Command::WaitFence(name.to_owned()))
    }

    fn path(&self, file: impl AsRef<Path>) -> PathBuf {
        self.recipe.document.folder.join(file)
    }
}

fn origin((label, place): (&str, &Place)) -> Origin {
    Origin { label: label.to_owned(), place: place.line.map(|line| (place.source.clone(), line)) }
}

fn written_out(repeat: &RepeatStep) -> u64 {
    let each = repeat.steps.iter().map(|step| match &step.action {
        Action::Repeat(inner) => written_out(inner).max(1),
        _ => 1,
    });
    each.fold(0, u64::saturating_add).saturating_mul(repeat.repeat.into())
}

/// The bytes after which a fill repeats itself.
fn period(fill: &Fill, memory: &Memory) -> u32 {
    let values = match fill {
        Fill::Number(_) => 1,
        Fill::Numbers(numbers) => numbers.len() as u32,
        Fill::Named(_) => return memory.range.len,
    };
    match &memory.meaning {
        Meaning::Texels { format, .. } => format.bytes(),
        Meaning::Elements(layout) => {
            layout::dense_scalar(layout).map_or(memory.range.len, |scalar| values * scalar.bytes())
        }
    }
}

fn host_path(mapped: bool, coherent: Option<bool>) -> Result<HostPath> {
    match (mapped, coherent) {
        (true, _) => Ok(HostPath::Mapped { coherent: coherent.unwrap_or(true) }),
        (false, None) => Ok(HostPath::Api),
        (false, Some(_)) => refuse!("`coherent` needs `mapped = true`"),
    }
}
