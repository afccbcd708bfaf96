//! A kernel with as much of it in machine code as can be.

use rustc_hash::FxHashMap;
use warpscope_kernel::{Kernel, Type};
use warpscope_native::{self as native, Compiler, Home, Module};

use super::segments::Divider;
use super::translate::Translator;
use super::{Candidate, Code, Exit, Instruction, Jump};
use crate::Simd;

/// What a thread's observer needs of the code, apart from accesses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Watching {
    pub is_observed: bool,
    pub follows_undefined: bool,
}

pub(crate) struct Compiled {
    pub module: Module,
    /// By block: its instructions, with segments among them.
    pub blocks: Vec<Vec<Instruction>>,
}

impl Compiled {
    /// `accesses` are those that segments may hold.
    pub fn new<'k>(
        kernel: &'k Kernel,
        code: &'k Code,
        simd: Simd,
        accesses: impl Iterator<Item = &'k Candidate>,
        is_large: impl Fn(Home) -> bool,
        watching: Watching,
    ) -> Option<Self> {
        let mut compiler = Compiler::new(simd)?;
        let divider = Divider::new(kernel, code, accesses, is_large, watching.follows_undefined);
        let (summaries, finite) = (code.summaries.without_sums(), code.finite.as_ref());
        let mut translator = Translator::new(kernel, simd, &code.slots, summaries, finite);
        // Within a batch that nobody watches, a barrier only ends a segment.
        let matters = |instruction: &Instruction| match instruction {
            Instruction::Barrier { stops_workgroup, .. } => {
                watching.is_observed || *stops_workgroup && kernel.geometry.batches_per_group > 1
            }
            Instruction::Forget(_) => watching.follows_undefined,
            _ => true,
        };
        let mut blocks = vec![Vec::new()];
        for (index, block) in kernel.function.blocks.iter().enumerate().skip(1) {
            let mut start = 0;
            while start < block.instructions.len() {
                let end = divider.segment_end(index, start);
                if end == start {
                    translator.instructions(&block.instructions[start..=start]);
                } else {
                    let ahead = divider.fetch_ahead(&mut compiler, (index, start));
                    translator.in_block.extend(ahead.map(|it| Instruction::Segment(it.into())));
                    let fallback = translator.aside(&block.instructions[start..end]);
                    let segment = divider.compile(&mut compiler, index, start..end, fallback);
                    translator.in_block.push(Instruction::Segment(segment.into()));
                }
                start = end.max(start + 1);
            }
            blocks.push(translator.end_block(block).into_iter().filter(matters).collect());
        }

        let segment = |instruction: &Instruction| match instruction {
            Instruction::Segment(segment) => Some(segment.id),
            _ => None,
        };
        let flow: Vec<_> = (code.blocks.iter().zip(&blocks))
            .map(|(block, instructions)| native::Block {
                steps: block.steps as u32,
                instructions: instructions.iter().map(segment).collect(),
                exit: exit(&mut compiler, &block.exit).unwrap_or(native::Exit::Interpreted),
            })
            .collect();
        Some(Self { module: compiler.finish(&flow)?, blocks })
    }
}

fn exit(compiler: &mut Compiler, exit: &Exit) -> Option<native::Exit> {
    Some(match exit {
        Exit::Return => native::Exit::Return,
        Exit::Jump(jump) => native::Exit::Jump(edge(compiler, jump)?),
        Exit::Branch(condition, jumps) => {
            let edges = [edge(compiler, &jumps[0])?, edge(compiler, &jumps[1])?];
            native::Exit::Branch(*condition, edges)
        }
    })
}

fn edge(compiler: &mut Compiler, jump: &Jump) -> Option<native::Edge> {
    if jump.reads_undefined || jump.moves.iter().any(|m| m.copy.result().ty() == Type::Double) {
        return None;
    }
    let (mut graph, mut written) = (compiler.graph(), FxHashMap::default());
    for step in &jump.moves {
        let (to, from) = (step.copy.result(), step.copy.operand(0));
        let value = written.get(&from).copied().unwrap_or_else(|| graph.input(from));
        written.insert(to, if step.masked { graph.keep(to, value) } else { value });
    }
    written.iter().for_each(|(&slot, &value)| graph.output(slot, value));
    let moves = (!written.is_empty()).then(|| compiler.compile(None, graph));
    Some(native::Edge { target: jump.target, moves })
}
