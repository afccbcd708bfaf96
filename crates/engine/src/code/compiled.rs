//! A kernel's instructions, with the regions that have machine code marked among them.

use warpscope_kernel::Kernel;
use warpscope_native::{Barriers, Conditions, Inputs, Module, Place, Subject};

use super::translate::Translator;
use super::{Code, Instruction};
use crate::Simd;

pub(crate) struct Compiled {
    pub module: Module,
    /// By block. A region's own instructions are there too, for the lanes that its code leaves.
    pub blocks: Vec<Vec<Instruction>>,
    /// By region: the position in its last block from which the interpreter goes on.
    pub resumes: Vec<usize>,
}

impl Compiled {
    pub fn new(
        kernel: &Kernel,
        code: &Code,
        simd: Simd,
        conditions: &Conditions,
        inputs: Inputs<'_, '_>,
    ) -> Option<Self> {
        let subject = Subject {
            kernel,
            layout: &code.slots.layout,
            slots: &code.slots.by_value,
            workgroup_ids: code.slots.workgroup_ids,
            rows: code.private,
            first_rows: &code.private_starts,
            tables: &code.tables,
        };
        let module = Module::compile(subject, conditions, inputs, simd)?;
        let (summaries, finite) = (code.summaries.without_sums(), code.finite.as_ref());
        let mut translator = Translator::new(kernel, simd, &code.slots, summaries, finite);
        let matters = |instruction: &Instruction| match instruction {
            Instruction::Barrier { stops_workgroup, .. } => match conditions.watching.barriers {
                Barriers::None => *stops_workgroup && kernel.geometry.batches_per_group > 1,
                Barriers::Divergent => *stops_workgroup,
                Barriers::All => true,
            },
            _ => true,
        };
        let regions = module.regions().iter().enumerate();
        let mut marks = regions
            .flat_map(|(number, it)| {
                [(it.start, Instruction::Region(number)), (it.end, Instruction::RegionEnd)]
            })
            .peekable();
        let (mut blocks, mut resumes) = (vec![Vec::new()], Vec::new());
        for (index, block) in kernel.function.blocks.iter().enumerate().skip(1) {
            let mut done = 0;
            while let Some((Place { position, .. }, mark)) = marks.next_if(|it| it.0.block == index)
            {
                translator.instructions(
                    &block.instructions[std::mem::replace(&mut done, position)..position],
                );
                translator.mark(mark);
            }
            translator.instructions(&block.instructions[done..]);
            let instructions: Vec<_> =
                translator.end_block(block).into_iter().filter(matters).collect();
            let ends =
                instructions.iter().enumerate().filter(|it| matches!(it.1, Instruction::RegionEnd));
            resumes.extend(ends.map(|(position, _)| position + 1));
            blocks.push(instructions);
        }
        drop(marks);
        Some(Self { module, blocks, resumes })
    }
}
