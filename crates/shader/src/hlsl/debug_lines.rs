//! Turns the debug information of slangc's `-g2` into the plain lines of its `-g1`.
//!
//! All that a debugger needs beyond those is the copy that `-g2` keeps of each variable.

use ::spirv::Op;
use rustc_hash::FxHashMap;

use crate::binary::{DEBUG_LINE, DEBUG_NO_LINE, DEBUG_SOURCE, debug_instruction};
use crate::error::Result;
use crate::spirv::{HEADER_WORDS, Module};

pub(super) fn simplify(words: &[u32]) -> Result<Vec<u32>> {
    let module = Module::parse(words)?;
    let (mut output, mut names) = (words[..HEADER_WORDS].to_vec(), FxHashMap::default());
    let number = |id| module.bits(id).map(|bits| bits as u32);
    for instruction in &module.instructions {
        match debug_instruction(&module, instruction) {
            None => {
                output.extend(&words[instruction.word as usize..][..=instruction.operands.len()]);
            }
            Some((DEBUG_SOURCE, &[name, ..])) => drop(names.insert(instruction.operand(1)?, name)),
            Some((DEBUG_LINE, &[source, line, _, column, ..])) => {
                let name = names.get(&source).copied().unwrap_or(0);
                output.extend([4 << 16 | Op::Line as u32, name, number(line)?, number(column)?]);
            }
            Some((DEBUG_NO_LINE, _)) => output.push(1 << 16 | Op::NoLine as u32),
            Some(_) => {}
        }
    }
    Ok(output)
}
