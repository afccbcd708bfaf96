//! VkScript, as Amber's `docs/vk_script.md` describes it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use warpscope_commands::{Dispatch, Groups};
use warpscope_memory::{BufferRange, Descriptor};
use warpscope_shader::{Api, Shader};

use crate::Script;
use crate::bindings::{self, BindingPoint};
use crate::data::DataType;
use crate::error::{Error, Result};
use crate::expectation::{Relation, Tolerance, Values};
use crate::recorder::Recorder;
use crate::sections::{Section, sections};
use crate::shaders::{Build, Language, Source};
use crate::words::{self, Words};

/// More than any device offers.
const MAX_PUSH_CONSTANT_BYTES: usize = 4096;

enum Action<'a> {
    Write { slot: BindingPoint, offset: u32, bytes: Vec<u8> },
    Push { offset: u32, bytes: Vec<u8> },
    Entry(&'a str),
    Compute([u32; 3]),
    Probe(BindingPoint, Values),
}

/// What the whole script says about a buffer's size.
#[derive(Default)]
struct Extent {
    elements: u64,
    /// Of the first type that is written or probed.
    element_bytes: Option<u64>,
    written: u64,
}

/// The first pass, which finds the sizes of the buffers.
#[derive(Default)]
struct Plan<'a> {
    source: Option<Source>,
    requirements: Vec<&'a str>,
    extents: BTreeMap<BindingPoint, Extent>,
    tolerances: Vec<Tolerance>,
    actions: Vec<(u32, Action<'a>)>,
}

pub(crate) fn parse(path: &Path, lines: &[&str]) -> Result<Script> {
    let mut plan = Plan::default();
    for section in sections(lines) {
        plan.section(path, lines, &section).map_err(|error| error.at(section.line()))?;
    }
    let mut recorder = Recorder::new(Api::Vulkan, path);
    let mut buffers = BTreeMap::new();
    for (&(set, binding), extent) in &plan.extents {
        let bytes = extent.written.max(extent.elements * extent.element_bytes.unwrap_or(1));
        let buffer = recorder.allocate(&format!("buffer {set}:{binding}"), bytes, |_| {})?;
        buffers.insert((set, binding), buffer);
    }
    let mut player = Player {
        recorder,
        buffers,
        source: plan.source,
        build: Build::vulkan(&plan.requirements),
        robust: plan.requirements.contains(&"robustBufferAccess"),
        shader: None,
        push_constants: Vec::new(),
    };
    for (line, action) in plan.actions {
        player.recorder.line = line;
        player.play(action).map_err(|error| error.at(line))?;
    }
    if player.source.is_some() {
        player.shader()?;
    }
    Ok(player.recorder.finish())
}

impl<'a> Plan<'a> {
    fn section(&mut self, path: &Path, lines: &'a [&'a str], section: &Section) -> Result<()> {
        let language = match section.name {
            "comment" => return Ok(()),
            "require" => {
                self.requirements.extend(section.statements(lines).flatten());
                return Ok(());
            }
            "test" => {
                return section.statements(lines).try_for_each(|mut words| {
                    self.statement(&mut words).map_err(|error| error.at(words.line))
                });
            }
            "compute shader" => Language::Glsl,
            "compute shader spirv" => Language::Assembly,
            "compute shader spirv hex" => Language::Hex,
            name if section.is_graphics() => {
                return Err(Error::unsupported(format!("graphics, for `[{name}]`")));
            }
            name => {
                let known = ["require", "test", "compute shader", "compute shader spirv"];
                return Err(Error::unknown("section", name, known));
            }
        };
        self.source = Some(Source::within(path, lines, section.body.clone(), language));
        Ok(())
    }

    fn statement(&mut self, words: &mut Words<'a>) -> Result<()> {
        let action = if words.eat("ssbo") {
            let slot = slot(words)?;
            if !words.eat("subdata") {
                self.extents.entry(slot).or_default().elements = words.unsigned("a size")?.into();
                return words.finish();
            }
            self.write(slot, false, words)?
        } else if words.eat("uniform ubo") {
            self.write(slot(words)?, true, words)?
        } else if words.eat("uniform") {
            let (_, offset, bytes) = typed_bytes(words, false)?;
            Action::Push { offset, bytes }
        } else if words.eat("compute entrypoint") {
            Action::Entry(words.word("an entry point")?)
        } else if words.eat("compute") {
            Action::Compute(words.unsigneds("a number of workgroups")?)
        } else if words.eat("probe ssbo") {
            self.probe(words)?
        } else if words.eat("tolerance") {
            self.tolerances = Tolerance::parse_list(words)?;
            return words.finish();
        } else {
            return Err(match words.word("a command")? {
                word @ ("draw" | "clear" | "probe" | "relative" | "patch") => {
                    Error::unsupported(format!("graphics, for `{word}`"))
                }
                word => Error::unknown(
                    "command",
                    word,
                    ["ssbo", "uniform", "compute", "probe", "tolerance"],
                ),
            });
        };
        self.actions.push((words.line, action));
        words.finish()
    }

    fn write(&mut self, slot: BindingPoint, std140: bool, words: &mut Words) -> Result<Action<'a>> {
        let (data, offset, bytes) = typed_bytes(words, std140)?;
        let extent = self.extents.entry(slot).or_default();
        extent.element_bytes.get_or_insert(data.bytes() as u64);
        let end = u64::from(offset) + bytes.len() as u64;
        extent.written = extent.written.max(end.next_multiple_of(data.bytes() as u64));
        Ok(Action::Write { slot, offset, bytes })
    }

    fn probe(&mut self, words: &mut Words) -> Result<Action<'a>> {
        let data = DataType::from_glsl(words.word("a type")?)?;
        let (slot, offset) = (slot(words)?, words.unsigned("an offset")?);
        let (relation, tolerances) = if words.eat("~=") {
            (Relation::Equal, self.tolerances.clone())
        } else {
            (words.choice("comparison", &Relation::OPERATORS)?, Vec::new())
        };
        let expected = data.parse_all(words)?;
        self.extents.entry(slot).or_default().element_bytes.get_or_insert(data.bytes() as u64);
        Ok(Action::Probe(slot, Values { data, offset, relation, tolerances, expected }))
    }
}

/// `binding` or `set:binding`.
fn slot(words: &mut Words) -> Result<BindingPoint> {
    let parse = |word: &str| {
        let (set, binding) = word.split_once(':').unwrap_or(("0", word));
        let number = |part| words::integer(part)?.try_into().ok();
        Some((number(set)?, number(binding)?))
    };
    let slot = words.peek().and_then(parse).ok_or_else(|| words.wanted("a binding"))?;
    words.next();
    Ok(slot)
}

/// `type offset values`. The bytes end with the last value, so they spare what follows a `vec3`.
fn typed_bytes(words: &mut Words, std140: bool) -> Result<(DataType, u32, Vec<u8>)> {
    let mut data = DataType::from_glsl(words.word("a type")?)?;
    data.padded = std140 && data.columns > 1;
    let offset = words.unsigned("an offset")?;
    let numbers = data.parse_all(words)?;
    let mut bytes = data.pack(&numbers);
    bytes.truncate(data.span(numbers.len()));
    Ok((data, offset, bytes))
}

/// The second pass, which records the steps.
struct Player {
    recorder: Recorder,
    buffers: BTreeMap<BindingPoint, BufferRange>,
    source: Option<Source>,
    build: Build,
    robust: bool,
    shader: Option<Arc<Shader>>,
    push_constants: Vec<u8>,
}

impl Player {
    fn play(&mut self, action: Action) -> Result<()> {
        match action {
            Action::Write { slot, offset, bytes } => {
                self.recorder.write(&self.buffers[&slot], offset, bytes)
            }
            Action::Push { offset, bytes } => self.push(offset as usize, &bytes),
            Action::Entry(name) => {
                (self.build.entry, self.shader) = (Some(name.to_owned()), None);
                Ok(())
            }
            Action::Compute(groups) => self.compute(groups),
            Action::Probe(slot, values) => {
                self.recorder.expect_values(&self.buffers[&slot], values)
            }
        }
    }

    fn push(&mut self, offset: usize, bytes: &[u8]) -> Result<()> {
        let end = offset.saturating_add(bytes.len());
        if end > MAX_PUSH_CONSTANT_BYTES {
            let limit = MAX_PUSH_CONSTANT_BYTES;
            return Err(Error::invalid(format!("push constants may take at most {limit} bytes")));
        }
        self.push_constants.resize(end.max(self.push_constants.len()), 0);
        self.push_constants[offset..end].copy_from_slice(bytes);
        Ok(())
    }

    fn shader(&mut self) -> Result<Arc<Shader>> {
        if let Some(shader) = &self.shader {
            return Ok(shader.clone());
        }
        let missing = || Error::invalid("there is no `[compute shader]` section");
        let shader = self.source.as_ref().ok_or_else(missing)?.compile(&self.build)?;
        Ok(self.shader.insert(shader).clone())
    }

    fn compute(&mut self, groups: [u32; 3]) -> Result<()> {
        let shader = self.shader()?;
        let push_constants = self.recorder.allocate_copy("push constants", &self.push_constants)?;
        let push_constants = Some(&push_constants).filter(|range| range.len > 0);
        let bound = (self.buffers.iter())
            .map(|(slot, buffer)| (*slot, vec![Descriptor::Buffer(buffer.clone())]))
            .collect();
        let bindings = bindings::by_binding_point(&shader, &bound, push_constants)?;
        let dispatch = Dispatch::new(shader, Groups::Direct(groups), bindings);
        self.recorder.dispatch("compute", Dispatch { robust: self.robust, ..dispatch })
    }
}
