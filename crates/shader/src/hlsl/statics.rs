//! Starts HLSL's `static` variables as zero, which slangc leaves undefined.
//!
//! The zeros go into the module, so that a real device runs what was checked.

use ::spirv::{Op, StorageClass};

use crate::error::Result;
use crate::spirv::{HEADER_WORDS, Module};

/// The header's word that is above every id.
const BOUND: usize = 3;

pub(super) fn zero(words: &[u32]) -> Result<Vec<u32>> {
    let module = Module::parse(words)?;
    let mut output = words[..HEADER_WORDS].to_vec();
    for instruction in &module.instructions {
        if let (Op::Variable, &[pointer, id, class]) = (instruction.op, instruction.operands)
            && class == StorageClass::Private as u32
            && let pointee = module.variable(instruction)?.pointee
            && module.layout(pointee).is_ok()
        {
            let null = output[BOUND];
            output[BOUND] += 1;
            output.extend([3 << 16 | Op::ConstantNull as u32, pointee, null]);
            output.extend([5 << 16 | Op::Variable as u32, pointer, id, class, null]);
        } else {
            output.extend(&words[instruction.word as usize..][..=instruction.operands.len()]);
        }
    }
    Ok(output)
}
