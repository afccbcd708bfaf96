//! From a kernel's instructions to the engine's.

use warpscope_kernel::flow::Flow;
use warpscope_kernel::{self as ir, Action, Class, Kernel, Kind, Op, Source, Storage, Type, Value};
use warpscope_lanes::{IndexLoops, Loop, Transfers};
use warpscope_memory::{Allocation, BufferRange};

use super::edges::Edges;
use super::summaries::{SummaryPlan, only_varying};
use super::{
    AccessPlan, Block, Code, DomainTest, FastAccess, FiniteTests, Instruction, Move, Operands,
    Scratch, Slots,
};
use crate::Simd;
use crate::access::only_added_to;

impl Code {
    pub fn new(kernel: &Kernel, simd: Simd, traces: bool) -> Self {
        let function = &kernel.function;
        let flow = Flow::of(function);
        let mut edges = Edges { kernel, flow: &flow, simd, spares: [None; 6] };
        let mut slots = Slots::of(kernel);
        let exits: Vec<_> =
            (0..function.blocks.len()).map(|at| edges.exit(&mut slots, at)).collect();
        let finite = FiniteTests::of(function, &mut slots.layout);
        let summaries = SummaryPlan::new(function, &slots);
        let mut translator = Translator::new(kernel, simd, &slots, summaries, finite.as_ref());
        translator.traces = traces;
        let mut blocks: Vec<_> = (function.blocks.iter().zip(exits))
            .map(|(block, exit)| {
                translator.instructions(&block.instructions);
                let steps = block.instructions.len() as u64 + 1;
                Block { instructions: translator.end_block(block), exit, steps, word: block.word }
            })
            .collect();
        let summaries = translator.summaries;
        let lasting =
            summaries.lasting.iter().map(|&(slot, entry)| Instruction::Summarise(slot, entry));
        blocks[0].instructions.extend(lasting);

        let mut word = || slots.layout.add(Type::Word, false);
        let scratch = Scratch {
            index: word(),
            offset: word(),
            unread: word(),
            texel: [(); 4].map(|()| word()),
        };
        let (private_starts, private_words) = private_layout(kernel);
        let private = slots.layout.add_rows(private_words);
        let accesses = || function.live_sites().filter_map(|(_, site)| site.access());
        let shared = accesses().filter(|access| access.class == Class::Shared);
        let parts = shared.filter_map(|access| access.memory()).flat_map(|memory| &memory.parts);
        let shared_shift = parts.fold(4, |sizes, part| sizes | part.bytes).trailing_zeros();
        let table = |variable: &ir::Variable| match &variable.storage {
            Storage::Table(words) => {
                let table = Allocation::from_bytes(&variable.name, bytemuck::cast_slice(words));
                Some(BufferRange::whole(table.ok()?.into()))
            }
            _ => None,
        };
        let holds_barrier = |wait: &ir::WaitingLoop| {
            let body = &blocks[wait.blocks.start().index()..=wait.blocks.end().index()];
            (body.iter().flat_map(|block| &block.instructions))
                .any(|i| matches!(i, Instruction::Barrier { stops_workgroup: true, .. }))
        };
        Self {
            waits_at_barrier: kernel.facts.waiting_loops.iter().map(holds_barrier).collect(),
            slots,
            blocks,
            transfers: Transfers::new(simd),
            simd: simd.into(),
            index_loops: IndexLoops::new(simd),
            scratch,
            summaries,
            finite,
            private_starts,
            private,
            tables: function.variables.iter().map(table).collect(),
            shared_shift,
            only_added_to: only_added_to(kernel),
            sites: function.blocks.iter().map(|block| sites_of(function, block)).collect(),
        }
    }
}

fn sites_of(function: &ir::Function, block: &ir::Block) -> (Vec<ir::SiteId>, bool) {
    let sites =
        || block.instructions.iter().filter_map(|instruction| function.site_of(instruction));
    let stores = |access: &ir::Access| {
        access.kind.may_write() && !matches!(access.class, Class::Private | Class::Shared)
    };
    (
        sites().map(|(id, _)| id).collect(),
        sites().any(|(_, site)| site.access().is_some_and(stores)),
    )
}

/// Gives room to the private variables that are still in memory.
fn private_layout(kernel: &Kernel) -> (Vec<u32>, u32) {
    let function = &kernel.function;
    let mut used = vec![false; function.variables.len()];
    for access in function.live_sites().filter_map(|(_, site)| site.access()) {
        match access.target {
            ir::Target::Variable(variable) => used[variable.index()] = true,
            ir::Target::Pointer if access.class == Class::Private => used.fill(true),
            _ => {}
        }
    }
    let mut words = 0u32;
    let starts = function.variables.iter().zip(used).map(|(variable, used)| {
        let Storage::Private { bytes } = variable.storage else { return u32::MAX };
        if !used {
            return u32::MAX;
        }
        let start = words;
        words = words.saturating_add(bytes.div_ceil(4));
        start
    });
    (starts.collect(), words)
}

pub(super) struct Translator<'k> {
    kernel: &'k Kernel,
    simd: Simd,
    slots: &'k Slots,
    in_block: Vec<Instruction>,
    summaries: SummaryPlan,
    finite: Option<&'k FiniteTests>,
    /// Observers are told of each comparison.
    traces: bool,
}

impl<'k> Translator<'k> {
    pub fn new(
        kernel: &'k Kernel,
        simd: Simd,
        slots: &'k Slots,
        summaries: SummaryPlan,
        finite: Option<&'k FiniteTests>,
    ) -> Self {
        Self { kernel, simd, slots, in_block: Vec::new(), summaries, finite, traces: false }
    }

    fn is_undefined(&self, value: Value) -> bool {
        self.kernel.function.values.source(value) == Source::Undefined
    }

    pub fn instructions(&mut self, instructions: &[ir::Instruction]) {
        for instruction in instructions {
            if instruction.args.iter().any(|&arg| self.is_undefined(arg)) {
                self.in_block.push(Instruction::StartTracking);
            }
            let translated = self.instruction(instruction);
            self.in_block.extend(translated);
            if let (Kind::Op(op), &[a, b]) = (instruction.kind, &instruction.args[..])
                && self.traces
                && op.is_comparison()
                && let Some(holds) = self.slots.find(instruction.results[0])
            {
                let slots = [self.slots.operand(a), self.slots.operand(b), holds];
                self.in_block.push(Instruction::Trace(instruction.results[0], slots.into()));
            }
        }
    }

    /// Adds the start or the end of a region. The instructions between may not run, so nothing after
    /// them counts on their summaries.
    pub fn mark(&mut self, mark: Instruction) {
        self.summaries.start_block();
        self.in_block.push(mark);
    }

    pub fn end_block(&mut self, block: &ir::Block) -> Vec<Instruction> {
        if block.terminator.condition().is_some_and(|condition| self.is_undefined(condition)) {
            self.in_block.push(Instruction::StartTracking);
        }
        self.summaries.start_block();
        std::mem::take(&mut self.in_block)
    }

    fn instruction(&mut self, instruction: &ir::Instruction) -> Option<Instruction> {
        let operands = Operands {
            args: instruction.args.iter().map(|&arg| self.slots.operand(arg)).collect(),
            results: instruction.results.iter().map(|&result| self.slots.find(result)).collect(),
            word: instruction.word,
        };
        let result = operands.results.first().copied().flatten();
        let copy = |masked| Some(Move::new(self.simd, result?, operands.args[0], masked));
        Some(match instruction.kind {
            Kind::Op(op) => {
                let pass = Loop::operation(self.simd, op, result?, &operands.args);
                let value = instruction.results[0];
                if let Some(test) = self.finite.and_then(|it| it.test(self.simd, (op, pass), value))
                {
                    return Some(Instruction::ComputeFinite(test.into()));
                }
                if op == Op::Add {
                    self.summaries.before_sum(
                        value,
                        &instruction.args,
                        self.slots,
                        &mut self.in_block,
                    );
                }
                if let Some(Instruction::Compute(row)) = self.in_block.last_mut() {
                    row.push((op, pass));
                    return None;
                }
                Instruction::Compute(vec![(op, pass)])
            }
            Kind::Keep => Instruction::Copy(copy(true)?, None),
            Kind::Decide => Instruction::Decide(operands.args[0], copy(false), operands.word),
            Kind::Recall(site) => Instruction::Copy(copy(false)?, Some(site)),
            Kind::Poison(check) => Instruction::Poison(
                copy(false)?,
                DomainTest::new(check, &operands.args[1..]).into(),
            ),
            Kind::Trap(check) => Instruction::Trap(DomainTest::new(check, &operands.args).into()),
            Kind::RequireUniform(_) if operands.args[0].is_uniform() => return None,
            Kind::RequireUniform(check) => Instruction::RequireUniform(check, operands.args[0]),
            Kind::Builtin(ir::Builtin::WorkgroupId(axis)) => {
                let id = self.slots.workgroup_ids[usize::from(axis)];
                Instruction::Copy(Move::new(self.simd, result?, id?, false), None)
            }
            Kind::Builtin(builtin) => Instruction::Builtin(builtin, result?),
            Kind::BufferBytes(variable) => Instruction::BufferBytes(variable, operands.into()),
            Kind::ImageSize(variable) => Instruction::ImageSize(variable, operands.into()),
            Kind::Forget(variable) => Instruction::Forget(variable),
            Kind::Site(site) => match &self.kernel.function.site(site).action {
                Action::Access(access) => {
                    let indices = &instruction.args[1..];
                    let constant = |at: usize| self.kernel.function.values.bits(indices[at]);
                    let mut plan = AccessPlan::new(site, access, operands, constant);
                    plan.address.summary = only_varying(&indices[..plan.terms.len()], self.slots)
                        .map(|index| {
                            self.summaries.of(index, self.slots.operand(index), &mut self.in_block)
                        });
                    let function = &self.kernel.function;
                    plan.fast =
                        FastAccess::of(&plan, function, function.values.bits(instruction.args[0]));
                    Instruction::Access(plan.into())
                }
                Action::Barrier(barrier) => {
                    Instruction::Barrier { site, stops_workgroup: barrier.stops_workgroup() }
                }
                Action::Subgroup(op) => Instruction::Subgroup(*op, site, operands.into()),
                Action::Print { .. } => Instruction::Print(site, operands.into()),
                Action::Mark(_) => Instruction::Mark(site, operands.into()),
            },
        })
    }
}
