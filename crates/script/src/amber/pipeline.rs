//! `PIPELINE`, `DERIVE_PIPELINE` and `RUN`.

use std::collections::BTreeMap;
use std::sync::Arc;

use warpscope_commands::{Dispatch, Groups};
use warpscope_memory::{BufferRange, Descriptor};
use warpscope_shader::Shader;

use super::Parser;
use super::buffer::Buffer;
use super::sampler::SWITCH;
use super::types::ElementType;
use crate::bindings::{self, BindingPoint};
use crate::data::{number_bits, parse_number};
use crate::error::{Error, Result};
use crate::recorder::part;
use crate::shaders::Build;
use crate::words::Words;

const SMALLEST_SUBGROUP: u32 = 4;
const LARGEST_SUBGROUP: u32 = 128;

#[derive(Clone)]
pub(super) struct Pipeline<'a> {
    shader: Arc<Shader>,
    state: State<'a>,
}

#[derive(Clone)]
struct State<'a> {
    source: Option<&'a str>,
    build: Build,
    bound: BTreeMap<BindingPoint, Vec<Descriptor>>,
    push_constants: Option<BufferRange>,
    subgroup_size: Option<u32>,
}

#[derive(Clone, Copy, PartialEq)]
enum DescriptorKind {
    Buffer,
    Image,
    CombinedSampler,
    TexelBuffer,
    PushConstants,
}

const USES: [(&str, DescriptorKind); 10] = [
    ("uniform", DescriptorKind::Buffer),
    ("storage", DescriptorKind::Buffer),
    ("uniform_dynamic", DescriptorKind::Buffer),
    ("storage_dynamic", DescriptorKind::Buffer),
    ("storage_image", DescriptorKind::Image),
    ("sampled_image", DescriptorKind::Image),
    ("combined_image_sampler", DescriptorKind::CombinedSampler),
    ("uniform_texel_buffer", DescriptorKind::TexelBuffer),
    ("storage_texel_buffer", DescriptorKind::TexelBuffer),
    ("push_constant", DescriptorKind::PushConstants),
];

impl<'a> Parser<'a> {
    pub(super) fn pipeline(&mut self, words: &mut Words<'a>) -> Result<()> {
        match words.word("a pipeline type")? {
            "compute" => {}
            "graphics" => return Err(Error::unsupported("graphics, for a graphics pipeline")),
            "raytracing" => return Err(Error::unsupported("ray tracing")),
            other => return Err(Error::unknown("pipeline type", other, ["compute"])),
        }
        let (build, bound) = (Build::vulkan(&self.requirements), BTreeMap::new());
        let state = State { source: None, build, bound, push_constants: None, subgroup_size: None };
        self.pipeline_body(words.word("a name")?, state)
    }

    pub(super) fn derived_pipeline(&mut self, words: &mut Words<'a>) -> Result<()> {
        let name = words.word("a name")?;
        words.expect("FROM")?;
        self.pipeline_body(name, self.pipelines.get(words.word("a pipeline")?)?.state.clone())
    }

    fn pipeline_body(&mut self, name: &'a str, mut state: State<'a>) -> Result<()> {
        while let Some(words) = self.lines.within_block()? {
            self.statement(words, |parser, keyword, words| {
                parser.setting(keyword, words, &mut state)
            })?;
        }
        let missing = || Error::invalid(format!("no shader is attached to `{name}`"));
        let shader = self.shaders.get(state.source.ok_or_else(missing)?)?.compile(&state.build)?;
        self.pipelines.declare(name, Pipeline { shader, state })
    }

    fn setting(
        &mut self,
        keyword: &str,
        words: &mut Words<'a>,
        state: &mut State<'a>,
    ) -> Result<()> {
        match keyword {
            "ATTACH" => self.attach(words, state),
            "BIND" => self.bind(words, state),
            "SUBGROUP" => self.subgroup(words, state),
            "SHADER_OPTIMIZATION" => {
                self.shaders.name(words)?;
                self.lines.each_word_until_end(words, |pass| state.build.add_pass(pass))
            }
            "FRAMEBUFFER_SIZE" => words.unsigneds::<2>("a size").map(drop),
            _ => {
                let known = ["ATTACH", "BIND", "SUBGROUP", "SHADER_OPTIMIZATION"];
                Err(Error::unknown("compute pipeline setting", keyword, known))
            }
        }
    }

    fn attach(&mut self, words: &mut Words<'a>, state: &mut State<'a>) -> Result<()> {
        state.source = Some(self.shaders.name(words)?);
        words.eat("TYPE compute");
        if words.eat("ENTRY_POINT") {
            state.build.entry = Some(words.word("an entry point")?.to_owned());
        }
        while words.eat("SPECIALIZE") {
            let id = words.unsigned("a constant's id")?;
            words.expect("AS")?;
            let scalar = ElementType::parse(words.word("a type")?, false)?.data.scalar;
            let value = parse_number(words.word("a value")?, scalar)?;
            state.build.constants.insert(id, number_bits(value, scalar));
        }
        Ok(())
    }

    fn subgroup(&mut self, words: &mut Words<'a>, state: &mut State) -> Result<()> {
        self.shaders.name(words)?;
        while let Some(words) = self.lines.within_block()? {
            self.statement(words, |_, keyword, words| match keyword {
                // Subgroups are always filled in order, and all have one size.
                "FULLY_POPULATED" | "VARYING_SIZE" => words.choice("switch", &SWITCH).map(drop),
                "REQUIRED_SIZE" => {
                    subgroup_size(words).map(|size| state.subgroup_size = Some(size))
                }
                _ => {
                    let known = ["FULLY_POPULATED", "VARYING_SIZE", "REQUIRED_SIZE"];
                    Err(Error::unknown("subgroup setting", keyword, known))
                }
            })?;
        }
        Ok(())
    }

    fn bind(&mut self, words: &mut Words<'a>, state: &mut State) -> Result<()> {
        if words.eat("SAMPLER") || words.eat("SAMPLER_ARRAY") {
            let samplers = list_before("DESCRIPTOR_SET", words, |name| {
                self.samplers.get(name).map(|sampler| Descriptor::Sampler(*sampler))
            })?;
            state.bound.insert(slot(words)?, samplers);
            return Ok(());
        }
        if !words.eat("BUFFER_ARRAY") {
            words.expect("BUFFER")?;
        }
        let buffers = list_before("AS", words, |name| self.buffers.get(name))?;
        words.expect("AS")?;
        let usage = words.choice("buffer type", &USES)?;
        if usage == DescriptorKind::PushConstants {
            state.push_constants = Some(buffers[0].contents());
            return Ok(());
        }
        let mut sampler = Default::default();
        if usage == DescriptorKind::CombinedSampler {
            words.expect("SAMPLER")?;
            sampler = *self.samplers.get(words.word("a sampler")?)?;
        }
        let (slot, options) = (slot(words)?, BindOptions::parse(words, buffers.len())?);
        let descriptor = |(index, buffer): (usize, &Buffer)| match usage {
            DescriptorKind::Image => buffer.image(options.base_level).map(Descriptor::Image),
            DescriptorKind::CombinedSampler => {
                Ok(Descriptor::Combined(buffer.image(options.base_level)?, sampler))
            }
            DescriptorKind::TexelBuffer => buffer.texel_buffer().map(Descriptor::Image),
            DescriptorKind::Buffer | DescriptorKind::PushConstants => {
                options.range(index, buffer).map(Descriptor::Buffer)
            }
        };
        state
            .bound
            .insert(slot, buffers.into_iter().enumerate().map(descriptor).collect::<Result<_>>()?);
        Ok(())
    }

    pub(super) fn run(&mut self, words: &mut Words<'a>) -> Result<()> {
        words.eat("TIMED_EXECUTION");
        let name = words.word("a pipeline")?;
        let Pipeline { shader, state } = self.pipelines.get(name)?;
        let groups = Groups::Direct(words.unsigneds("a number of workgroups")?);
        let bindings =
            bindings::by_binding_point(shader, &state.bound, state.push_constants.as_ref())?;
        let dispatch = Dispatch {
            subgroup_size: state.subgroup_size,
            robust: self.requirements.contains(&"robustBufferAccess"),
            ..Dispatch::new(shader.clone(), groups, bindings)
        };
        self.recorder.dispatch(&format!("RUN {name}"), dispatch)
    }
}

fn subgroup_size(words: &mut Words) -> Result<u32> {
    if !words.number_is_next() {
        return words
            .choice("subgroup size", &[("MIN", SMALLEST_SUBGROUP), ("MAX", LARGEST_SUBGROUP)]);
    }
    match words.unsigned("a subgroup size")? {
        size @ SMALLEST_SUBGROUP..=LARGEST_SUBGROUP if size.is_power_of_two() => Ok(size),
        size => Err(Error::unsupported(format!("subgroups of {size} invocations"))),
    }
}

fn slot(words: &mut Words) -> Result<BindingPoint> {
    Ok((words.field("DESCRIPTOR_SET")?, words.field("BINDING")?))
}

/// One or more names, up to `keyword`.
fn list_before<T>(
    keyword: &str,
    words: &mut Words,
    find: impl Fn(&str) -> Result<T>,
) -> Result<Vec<T>> {
    let mut list = vec![find(words.word("a name")?)?];
    while words.peek() != Some(keyword) {
        list.push(find(words.word(&format!("`{keyword}`"))?)?);
    }
    Ok(list)
}

/// What may follow a binding's number. The lists have an entry for each buffer.
struct BindOptions {
    base_level: u32,
    offsets: Vec<u64>,
    /// `None` reaches to the end of the buffer.
    ranges: Vec<Option<u32>>,
}

impl BindOptions {
    fn parse(words: &mut Words, buffers: usize) -> Result<Self> {
        let mut options =
            Self { base_level: 0, offsets: vec![0; buffers], ranges: vec![None; buffers] };
        while let Some(option) = words.next() {
            match option {
                "BASE_MIP_LEVEL" => options.base_level = words.unsigned("a level")?,
                "OFFSET" | "DESCRIPTOR_OFFSET" => {
                    for offset in &mut options.offsets {
                        *offset += u64::from(words.unsigned("an offset for each buffer")?);
                    }
                }
                "DESCRIPTOR_RANGE" => {
                    for range in &mut options.ranges {
                        let bytes =
                            (!words.eat("-1")).then(|| words.unsigned("a range for each buffer"));
                        *range = bytes.transpose()?;
                    }
                }
                _ => {
                    let known =
                        ["BASE_MIP_LEVEL", "OFFSET", "DESCRIPTOR_OFFSET", "DESCRIPTOR_RANGE"];
                    return Err(Error::unknown("binding option", option, known));
                }
            }
        }
        Ok(options)
    }

    fn range(&self, index: usize, buffer: &Buffer) -> Result<BufferRange> {
        let (whole, offset) = (buffer.contents(), self.offsets[index]);
        let rest = u64::from(whole.len).saturating_sub(offset);
        part(&whole, offset, self.ranges[index].map_or(rest, u64::from))
    }
}
