//! SPIR-V that another compiler made, and the source positions that it carries.

use ::spirv::{ExecutionModel, MAGIC_NUMBER, Op};
use rustc_hash::FxHashMap;

use crate::error::{Error, Result};
use crate::spirv::{Id, Instruction, Module, decode};
use crate::text::Files;
use crate::{Dialect, Options, Shader, SourceMap};
use crate::{index_clamps, limits, loop_guards, numbers, reflect, specialise};

/// naga's registered generator number, which it writes in the half-word meant for a version.
const NAGA: u32 = 28;
const TINT: u32 = 23;

// Instructions of NonSemantic.Shader.DebugInfo.
pub(crate) const DEBUG_SOURCE: u32 = 35;
const DEBUG_SOURCE_CONTINUED: u32 = 102;
pub(crate) const DEBUG_LINE: u32 = 103;
pub(crate) const DEBUG_NO_LINE: u32 = 104;

pub(crate) fn has_magic(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC_NUMBER.to_le_bytes()) || bytes.starts_with(&MAGIC_NUMBER.to_be_bytes())
}

/// The words of a file, in native byte order.
pub(crate) fn words(bytes: &[u8]) -> Result<Vec<u32>> {
    if bytes.len() > limits::BINARY_BYTES {
        let limit = limits::BINARY_BYTES >> 20;
        return Err(Error::bad(format!("the module is larger than the limit of {limit} MiB")));
    }
    if !has_magic(bytes) {
        return Err(Error::bad("this is not SPIR-V: it does not start with the magic number"));
    }
    let (words, []) = bytes.as_chunks::<4>() else {
        return Err(Error::bad("malformed SPIR-V: it is cut off in the middle of a word"));
    };
    let little = words[0] == MAGIC_NUMBER.to_le_bytes();
    Ok(words
        .iter()
        .copied()
        .map(if little { u32::from_le_bytes } else { u32::from_be_bytes })
        .collect())
}

pub(crate) fn entry_points(words: &[u32]) -> Result<Vec<String>> {
    let entries = Module::parse(words)?.entry_points.into_iter();
    let computes = entries.filter(|entry| entry.model == Some(ExecutionModel::GLCompute));
    Ok(computes.map(|entry| entry.name).collect())
}

pub(crate) fn load(name: &str, words: &[u32], options: &Options) -> Result<Shader> {
    let mut specialised = specialise::specialise(&numbers::patched(words, options)?, options)?;
    let from_naga = words[2] == NAGA || words[2] >> 16 == NAGA;
    if from_naga {
        let mut patches = loop_guards::patches(&decode(&specialised.words)?);
        if options.is_from_wgpu {
            patches.extend(index_clamps::patches(&Module::parse(&specialised.words)?));
        }
        patches.into_iter().for_each(|(word, value)| specialised.words[word] = value);
    }
    let from_wgsl = from_naga || words[2] >> 16 == TINT;
    let dialect = if from_wgsl { Dialect::WgslSpirv } else { Dialect::Spirv };
    let sources = source_map(&Module::parse(&specialised.words)?);
    reflect::shader(name, specialised, dialect, sources)
}

/// The number and operands of an instruction of the debug information set.
pub(crate) fn debug_instruction<'a>(
    module: &Module,
    from: &Instruction<'a>,
) -> Option<(u32, &'a [u32])> {
    let (Op::ExtInst, &[_, _, set, number, ref operands @ ..]) = (from.op, from.operands) else {
        return None;
    };
    module.string(set)?.starts_with("NonSemantic.Shader.DebugInfo").then_some((number, operands))
}

/// The embedded text of each file, by the id of its name.
fn embedded_texts(module: &Module) -> FxHashMap<Id, String> {
    let mut texts: FxHashMap<Id, String> = FxHashMap::default();
    let mut current = 0;
    let mut room = limits::BINARY_BYTES;
    let string =
        |id: Option<&Id>| id.and_then(|&id| module.string(id)).unwrap_or_default().to_owned();
    for instruction in &module.instructions {
        let (file, text) = match (instruction.op, debug_instruction(module, instruction)) {
            (Op::Source, _) => (instruction.operands.get(2), instruction.string(3).0),
            (Op::SourceContinued, _) => (None, instruction.string(0).0),
            (_, Some((DEBUG_SOURCE, operands))) => (operands.first(), string(operands.get(1))),
            (_, Some((DEBUG_SOURCE_CONTINUED, operands))) => (None, string(operands.first())),
            _ => continue,
        };
        // One string can be named any number of times.
        let Some(left) = room.checked_sub(text.len()) else { break };
        room = left;
        current = file.copied().unwrap_or(current);
        match file {
            _ if text.is_empty() => {}
            Some(_) => drop(texts.insert(current, text)),
            None => texts.entry(current).or_default().push_str(&text),
        }
    }
    texts
}

/// For SPIR-V 1.0, glslang puts its own settings before the source.
fn without_preamble(text: &str) -> &str {
    let parts = text.split_once("#line 1\n").filter(|_| text.starts_with("// OpModuleProcessed"));
    parts.map_or(text, |(_, source)| source)
}

fn source_map(module: &Module) -> SourceMap {
    let texts = embedded_texts(module);
    let (mut files, mut known) = (Files::default(), FxHashMap::default());
    let mut names = FxHashMap::default();
    let mut spans = Vec::new();
    let number = |id: Id| module.bits(id).unwrap_or(0) as u32;
    for instruction in &module.instructions {
        let place =
            match (instruction.op, instruction.operands, debug_instruction(module, instruction)) {
                (Op::Line, &[name, line, column], _) => Some((name, line, column)),
                (_, _, Some((DEBUG_LINE, &[source, line, _, column, ..]))) => {
                    names.get(&source).map(|&name| (name, number(line), number(column)))
                }
                (Op::NoLine | Op::FunctionEnd, ..) | (_, _, Some((DEBUG_NO_LINE, _))) => None,
                (_, &[_, source, ..], Some((DEBUG_SOURCE, &[name, ..]))) => {
                    names.insert(source, name);
                    continue;
                }
                _ => continue,
            };
        let span = place.and_then(|(name, line, column)| {
            let path = module.string(name)?;
            let text = || texts.get(&name).map(|text| without_preamble(text).replace("\r\n", "\n"));
            let file = *known.entry(name).or_insert_with(|| files.add(path.to_owned(), text()));
            files.rest_of_line(file, line, column)
        });
        spans.push((instruction.word, span));
    }
    SourceMap { files: files.all(), spans }
}
