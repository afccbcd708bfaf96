//! Runs one batch until it has to pause.

use std::sync::atomic::{Ordering, fence};

use warpscope_kernel::{BlockId, SiteId, Value};
use warpscope_lanes::{Active, Slot};

use crate::batch::{BatchState, Pause};
use crate::code::{Block, Exit, Instruction, Jump, Move, Operands};
use crate::paths::Path;
use crate::shared::SharedMemory;
use crate::thread::Thread;
use crate::{Arrival, MarkEvent, Mask, ValueUse};

/// A batch on a thread.
pub(crate) struct Executor<'e, 'a> {
    pub thread: &'e mut Thread<'a>,
    pub batch: &'e mut BatchState,
    pub shared: SharedMemory<'e>,
}

/// The instruction that runs, and its lanes.
pub(crate) struct Position {
    pub block: u32,
    pub position: usize,
    pub active: Active,
}

impl From<Path> for Position {
    #[inline(always)]
    fn from(path: Path) -> Self {
        Self { block: path.block, position: 0, active: path.lanes.into() }
    }
}

impl Executor<'_, '_> {
    /// Runs the instructions of block 0, which hold for every workgroup. Returns whether any gave
    /// an undefined value.
    pub fn run_prologue(&mut self) -> bool {
        let lanes = self.thread.kernel.geometry.lanes_per_batch as usize;
        let (code, all) = (self.thread.code, Mask::range(0..lanes).into());
        code.simd.within(
            #[inline(always)]
            || code.blocks[0].instructions.iter().for_each(|it| _ = self.instruction(it, &all)),
        );
        self.batch.taints.is_active()
    }

    pub fn run(&mut self) -> Pause {
        self.thread.code.simd.within(
            #[inline(always)]
            || self.run_blocks(),
        )
    }

    #[inline(always)]
    fn run_blocks(&mut self) -> Pause {
        let blocks = &self.thread.code.blocks;
        let mut at = Position::from(self.batch.current);
        at.position = self.batch.next.take().unwrap_or_else(|| self.enter(&at));
        let pause = loop {
            let Position { block, position, .. } = at;
            let instructions = match &self.thread.native {
                Some(native) if self.batch.in_compiled => &native.compiled.blocks[block as usize],
                _ => &blocks[block as usize].instructions,
            };
            if let Some(instruction) = instructions.get(position) {
                at.position += 1;
                let pause = match *instruction {
                    Instruction::Region(number) => self.region(number, &mut at),
                    _ => self.instruction(instruction, &at.active),
                };
                if let Some(pause) = pause {
                    self.batch.next = Some(at.position);
                    break pause;
                }
            } else if let Some(pause) = self.leave(&blocks[block as usize], &mut at) {
                break pause;
            } else {
                at.position = self.enter(&at);
            }
        };
        self.batch.current = Path { block: at.block, lanes: at.active.lanes };
        pause
    }

    /// Returns the first instruction to run.
    #[inline(always)]
    pub fn enter(&mut self, at: &Position) -> usize {
        let (index, lanes) = (at.block, &at.active.lanes);
        self.thread.reached[index as usize] = true;
        if self.thread.interests.control_flow {
            self.thread.tell(|o| o.block(&self.batch.identity, BlockId(index), lanes));
        }
        self.batch.in_compiled = self.thread.native.is_some();
        if index == 0 {
            return usize::MAX;
        }
        self.thread.steps += self.thread.code.blocks[index as usize].steps;
        0
    }

    #[inline(always)]
    fn instruction(&mut self, instruction: &Instruction, active: &Active) -> Option<Pause> {
        match instruction {
            Instruction::Compute(row) if self.batch.taints.is_active() => {
                for (op, pass) in row {
                    self.batch.taints.compute(*op, pass, &self.batch.registers, &active.lanes);
                    pass.run(&mut self.batch.registers, active);
                    self.batch.taints.forget_finite(*op, pass.result(), &self.batch.registers);
                }
            }
            Instruction::Compute(row) => {
                row.iter().for_each(|(_, pass)| pass.run(&mut self.batch.registers, active));
            }
            Instruction::ComputeFinite(test) => self.compute_finite(test, active),
            Instruction::Poison(copy, test) => {
                self.copy(copy, None, active);
                self.poison(test, copy.copy.result(), &active.lanes);
            }
            Instruction::Trap(test) => self.trap(test, &active.lanes),
            &Instruction::RequireUniform(check, index) => {
                self.require_uniform(check, index, &active.lanes);
            }
            Instruction::Region(_) => {}
            Instruction::RegionEnd => {
                return self.batch.stops_at_region_end.then_some(Pause::Ready);
            }
            &Instruction::ShiftSummary { from, addend, to } => {
                let addend = self.batch.registers.word(addend, 0);
                self.batch.summaries[to] = self.batch.summaries[from].shifted(addend);
            }
            Instruction::Copy(copy, recalls) => self.copy(copy, *recalls, active),
            Instruction::Decide(condition, copy, word) => {
                self.decide(*condition, copy, *word, active)
            }
            Instruction::Summarise(slot, entry) => {
                let indices = self.batch.registers.words(*slot);
                self.batch.summaries[*entry] =
                    self.thread.code.index_loops.summarise(indices, active);
            }
            Instruction::Access(plan) => {
                self.access(plan, active);
                let interrupted = std::mem::take(&mut self.thread.watch.as_mut()?.interrupt);
                return interrupted.then_some(Pause::Ready);
            }
            &Instruction::Barrier { site, stops_workgroup } => {
                return self.barrier(site, stops_workgroup, &active.lanes);
            }
            Instruction::StartTracking => self.start_tracking(),
            Instruction::Builtin(builtin, slot) => self.builtin(*builtin, *slot),
            Instruction::Subgroup(op, site, operands) => {
                self.subgroup(*op, *site, operands, &active.lanes);
            }
            Instruction::Print(site, operands) => self.print(*site, operands, &active.lanes),
            Instruction::Mark(site, operands) => self.mark(*site, operands, &active.lanes),
            Instruction::BufferBytes(variable, operands) => {
                self.buffer_bytes(*variable, operands, &active.lanes);
            }
            Instruction::ImageSize(variable, operands) => {
                self.image_size(*variable, operands, &active.lanes);
            }
            Instruction::Forget(variable) => self.forget(*variable, &active.lanes),
            Instruction::Trace(value, slots) => self.trace(*value, slots, &active.lanes),
        }
        None
    }

    #[inline(always)]
    fn copy(&mut self, copy: &Move, recalls: Option<SiteId>, active: &Active) {
        if self.batch.taints.is_active() {
            self.batch.taints.copy(copy, recalls, &active.lanes);
        }
        copy.copy.run(&mut self.batch.registers, active);
    }

    #[inline(always)]
    fn decide(&mut self, condition: Slot, copy: &Option<Move>, word: u32, active: &Active) {
        if self.batch.taints.is_active() {
            self.require_defined(&[condition], word, ValueUse::Branch, &active.lanes);
        }
        if let Some(Move { copy, .. }) = copy {
            self.batch.taints.clear(copy.result());
            copy.run(&mut self.batch.registers, active);
        }
    }

    #[inline]
    fn barrier(&mut self, site: SiteId, stops_workgroup: bool, lanes: &Mask) -> Option<Pause> {
        fence(Ordering::AcqRel);
        let identity = &self.batch.identity;
        self.thread.tell(|o| o.barrier(identity, site, lanes));
        if !stops_workgroup {
            return None;
        }
        if self.thread.kernel.geometry.batches_per_group > 1 || self.thread.watch.is_some() {
            return Some(Pause::Barrier(site));
        }
        self.thread.tell(|o| {
            let arrival = Arrival { site, first_lane: 0, lanes: *lanes };
            o.release(identity, &[arrival], *lanes == self.batch.all);
        });
        None
    }

    #[inline(never)]
    fn trace(&mut self, value: Value, &[a, b, result]: &[Slot; 3], lanes: &Mask) {
        let registers = &self.batch.registers;
        let holds = match registers.mask(result) {
            mask if !result.is_uniform() => *lanes & mask,
            mask if mask.contains(0) => *lanes,
            _ => Mask::NONE,
        };
        let operands = |lane| [registers.get(a, lane), registers.get(b, lane)];
        self.thread.tell(|observer| observer.comparison(value, lanes, &holds, &operands));
    }

    #[inline(never)]
    fn mark(&mut self, site: SiteId, operands: &Operands, lanes: &Mask) {
        let BatchState { identity, registers, .. } = &*self.batch;
        let (shared, args) = (self.shared.bytes, &operands.args[..]);
        self.thread.tell(|o| o.mark(identity, &MarkEvent { site, lanes, shared, registers, args }));
    }

    fn print(&mut self, site: SiteId, operands: &Operands, lanes: &Mask) {
        let BatchState { identity, registers, .. } = &*self.batch;
        self.thread.tell(|observer| {
            for lane in lanes.lanes() {
                let bits: Vec<_> = operands.args.iter().map(|&a| registers.get(a, lane)).collect();
                observer.print(identity, site, lane, &bits);
            }
        });
    }

    #[inline(always)]
    fn leave(&mut self, block: &Block, at: &mut Position) -> Option<Pause> {
        let jump = match &block.exit {
            Exit::Jump(jump) => jump,
            Exit::Branch(condition, jumps) => self.branch(*condition, jumps, block.word, at),
            Exit::Return => return self.take_parked(at),
        };
        self.run_moves(jump, &at.active);
        at.block = jump.target;
        if jump.goes_back {
            // Parked lanes wait past the loop, so there are none to meet.
            if !self.thread.has_steps() {
                return Some(Pause::OutOfSteps(block.word));
            }
            return self.end_lap(jump.closes_wait?, &at.active.lanes);
        }
        if let Some(earliest) = self.batch.parked.take_up_to(at.block) {
            let own = Path { block: at.block, lanes: at.active.lanes };
            *at = self.batch.earlier_of(earliest, own).into();
        }
        None
    }

    /// The active lanes have ended.
    #[inline(always)]
    pub fn take_parked(&mut self, at: &mut Position) -> Option<Pause> {
        let Some(path) = self.batch.parked.take_up_to(u32::MAX) else { return Some(Pause::Ended) };
        *at = path.into();
        None
    }

    /// Returns the edge that the active lanes take, after parking any that take the other.
    #[inline(always)]
    fn branch<'j>(
        &mut self,
        condition: Slot,
        jumps: &'j [Jump; 2],
        word: u32,
        at: &mut Position,
    ) -> &'j Jump {
        let lanes = &at.active.lanes;
        if self.batch.taints.is_active() {
            self.require_defined(&[condition], word, ValueUse::Branch, lanes);
        }
        let holds = self.batch.registers.mask(condition);
        if self.thread.interests.control_flow {
            let identity = &self.batch.identity;
            self.thread.tell(|o| o.branch(identity, BlockId(at.block), lanes, &(*lanes & holds)));
        }
        if condition.is_uniform() {
            return &jumps[usize::from(holds.0[0] == 0)];
        }
        let (taken, others) = (*lanes & holds, *lanes & !holds);
        if others.is_empty() {
            return &jumps[0];
        }
        if taken.is_empty() {
            return &jumps[1];
        }
        // The moves of a back edge come last, since they overwrite what an exit's moves read.
        let [(later, parked), (sooner, running)] = match jumps[0].target < jumps[1].target {
            true => [(&jumps[1], others), (&jumps[0], taken)],
            false => [(&jumps[0], taken), (&jumps[1], others)],
        };
        self.run_moves(later, &parked.into());
        self.batch.parked.park(Path { block: later.target, lanes: parked });
        at.active = running.into();
        sooner
    }

    #[inline(always)]
    fn run_moves(&mut self, jump: &Jump, active: &Active) {
        if jump.reads_undefined {
            self.start_tracking();
        }
        if !self.batch.laps.is_empty() && !jump.goes_back {
            self.enter_loops(jump.target);
        }
        for copy in &jump.moves {
            self.copy(copy, None, active);
        }
    }
}
