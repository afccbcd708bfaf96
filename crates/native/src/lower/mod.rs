//! From a region of a kernel to a graph: the loop over strips, and what goes in and out of it.

mod arrays;
mod bits;
mod checks;
mod division;
mod doubles;
mod flow;
mod formats;
mod gather;
mod images;
mod instructions;
mod loads;
mod locate;
mod operations;
mod routes;
mod sampling;
mod scatter;
mod stores;
mod subgroups;
mod uniform;
mod values;

use checks::Checks;
pub(crate) use formats::can_convert;
use rustc_hash::{FxHashMap, FxHashSet};
pub(crate) use sampling::can_sample;
use values::{Lanes, Lowered, Wide};
use warpscope_kernel::{self as ir, Source as Origin, Type, VariableId};
use warpscope_lanes::Slot;
use warpscope_ops::{FloatOp, Op, Primitive as P};

use crate::analysis::{Analysis, Extent, Sum};
use crate::frame::{self, Reservations};
use crate::graph::*;
use crate::parameters::Parameters;

/// Room for the offsets and four words of a strip's lanes, which scalars take one by one.
const SCRATCH_ROW: usize = 4 * crate::analysis::WIDEST_STRIP;
const SCRATCH_ROWS: usize = 5;

/// What a region exchanges with the interpreter.
#[derive(Default)]
pub(crate) struct Interface {
    pub inputs: Vec<Slot>,
    pub outputs: Vec<Slot>,
    /// Later strips still need the uniform inputs, so uniform outputs wait here in the frame.
    pub staged: Vec<(Slot, i32)>,
    pub shared: Vec<VariableId>,
    pub has_local_arrays: bool,
    /// Lanes may leave it by ending.
    pub has_returns: bool,
    /// Lanes in which this truth value is false pass through it untouched.
    pub condition: Option<Slot>,
}

struct Lowering<'a> {
    g: Builder,
    analysis: &'a Analysis<'a>,
    extent: &'a Extent,
    parameters: &'a mut Parameters,
    frame: &'a mut Reservations,
    interface: Interface,
    /// The vectors in a strip.
    count: usize,
    /// The strip's first lane in the batch.
    first_lane: Value,
    /// One bit for each lane that entered the region, and the lanes at the block at hand.
    entry_bits: Value,
    active: Lanes,
    give_up: Label,
    scratch: i32,
    /// Those that the region defines.
    values: FxHashMap<ir::Value, Lowered>,
    sums: FxHashMap<ir::Value, Sum>,
    /// For a value that may be undefined: the lanes in which it is.
    undefined: FxHashMap<ir::Value, Wide>,
    /// The values that are read after the region, and have yet to be written to the register file.
    outputs: FxHashSet<ir::Value>,
    /// The same word as a scalar, in every lane of a vector.
    splats: FxHashMap<Value, Value>,
    /// The same truth values as a mask, for lanes of 64 bits.
    wide_masks: FxHashMap<Wide, [Wide; 2]>,
    /// The same truth values as bits.
    bit_forms: FxHashMap<Wide, Value>,
    /// Where the strip's copy of a local array is in the frame.
    copies: Vec<(VariableId, i32)>,
    checks: Checks,
    /// The accesses that prefetch.
    streams: usize,
}

pub(crate) fn lower<'a>(
    analysis: &'a Analysis<'a>,
    extent: &'a Extent,
    parameters: &'a mut Parameters,
    frame: &'a mut Reservations,
) -> (Graph, Interface) {
    let mut g = Builder::new(analysis.lanes);
    let mut this = Lowering {
        analysis,
        extent,
        parameters,
        scratch: frame.reserve(SCRATCH_ROW * SCRATCH_ROWS),
        frame,
        interface: Interface::default(),
        count: extent.lanes / analysis.lanes,
        first_lane: g.variable(Class::Scalar, 1),
        entry_bits: Value::NONE,
        active: Lanes::default(),
        give_up: g.label(),
        g,
        values: FxHashMap::default(),
        sums: FxHashMap::default(),
        undefined: FxHashMap::default(),
        outputs: FxHashSet::default(),
        splats: FxHashMap::default(),
        wide_masks: FxHashMap::default(),
        bit_forms: FxHashMap::default(),
        copies: Vec::new(),
        checks: Checks::default(),
        streams: 0,
    };
    this.survey();
    this.for_each_strip();
    (this.g.finish(), this.interface)
}

impl<'a> Lowering<'a> {
    fn pieces(&self) -> impl Iterator<Item = (usize, std::ops::Range<usize>)> + use<'a> {
        self.analysis.pieces(self.extent.start, self.extent.end)
    }

    fn instructions(&self) -> impl Iterator<Item = &'a ir::Instruction> + use<'a> {
        let blocks = &self.analysis.function.blocks;
        self.pieces().flat_map(|(block, range)| &blocks[block].instructions[range])
    }

    /// Finds the inputs and outputs.
    fn survey(&mut self) {
        let (analysis, Extent { start, end, .. }) = (self.analysis, self.extent);
        let (function, subject) = (analysis.function, analysis.subject);
        let exits = function.blocks[start.block..end.block].iter().map(|block| &block.terminator);
        let params = function.blocks[start.block + 1..=end.block].iter().flat_map(|it| &it.params);
        let results = self.instructions().flat_map(|instruction| &instruction.results);
        let mut uses_left: FxHashMap<_, _> =
            params.chain(results).map(|&value| (value, analysis.uses[value.index()])).collect();
        let args = self.instructions().flat_map(|instruction| &instruction.args).copied();
        for value in args.chain(exits.clone().flat_map(ir::Terminator::uses)) {
            match uses_left.get_mut(&value) {
                Some(left) => *left -= 1,
                None if function.values.source(value) == Origin::Computed => {
                    self.interface.inputs.extend(subject.slot(value));
                }
                None => {}
            }
        }
        self.interface.inputs.sort_by_key(|slot| slot.id());
        self.interface.inputs.dedup();
        self.outputs = uses_left.into_iter().filter(|it| it.1 > 0).map(|it| it.0).collect();
        self.interface.outputs = self.outputs.iter().filter_map(|&it| subject.slot(it)).collect();
        self.interface.has_returns = exits.into_iter().any(|exit| exit.edges().is_empty());
        self.interface.condition = self.outer_condition().filter(|_| self.outputs.is_empty());
    }

    /// If the region is one `if` with no `else`, on a condition that is known before.
    fn outer_condition(&self) -> Option<Slot> {
        let (analysis, Extent { start, end, .. }) = (self.analysis, self.extent);
        let block = &analysis.function.blocks[start.block];
        let ir::Terminator::Branch { condition, edges: [_, skip] } = &block.terminator else {
            return None;
        };
        let is_barrier = |instruction| {
            let site = analysis.function.site_of(instruction);
            site.is_some_and(|(_, site)| matches!(site.action, ir::Action::Barrier(_)))
        };
        let is_whole = (skip.target.index(), 0) == (end.block, end.position)
            && block.instructions[start.position..].iter().all(is_barrier);
        analysis.subject.slot(*condition).filter(|slot| is_whole && !slot.is_uniform())
    }

    fn field(&mut self, offset: i32) -> Address {
        Address::at(self.g.base(Base::Frame), offset)
    }

    fn for_each_strip(&mut self) {
        let (top, next, first_lane) = (self.g.flow_label(), self.g.flow_label(), self.first_lane);
        let [first, end] = [frame::FIRST, frame::END]
            .map(|field| self.g.given(Class::Scalar, Source::Resident(Base::Frame, field)));
        let (file, strip) = (self.g.base(Base::File), self.g.base(Base::Strip));
        let offset = self.g.scalar_with(ScalarOp::Shl, first, 2);
        self.g.assign(first_lane, first);
        self.g.push(Kind::Scalar(ScalarOp::Add64), strip, &[file, offset]);

        self.g.open_loop();
        self.g.place(top);
        let (form, mask) = self.bits_in(Base::Frame, frame::LANES);
        let bits = self.g.load(form, mask);
        self.g.branch_on(bits, false, next);
        self.active = Lanes { vectors: self.spread(bits), bits: Some(bits) };
        self.entry_bits = bits;
        self.start_strip();
        self.blocks();
        self.g.place(next);
        let [lanes, bytes] = [1, 4].map(|size| self.g.immediate(size * self.extent.lanes as u32));
        self.g.push(Kind::Scalar(ScalarOp::Add64), strip, &[strip, bytes]);
        self.g.push(Kind::Scalar(ScalarOp::Add), first_lane, &[first_lane, lanes]);
        self.g.branch(Condition::Below, [first_lane, end], top);
        self.g.close_loop();

        let finished = self.g.immediate(frame::FINISHED);
        self.g.push(Kind::Return, Value::NONE, &[finished]);
        self.g.place(self.give_up);
        self.g.push(Kind::Return, Value::NONE, &[first_lane]);
    }

    /// Where the strip's bits are in a mask of the whole batch.
    fn bits_in(&mut self, base: Base, offset: i32) -> (Form, Address) {
        let index = self.g.scalar_with(ScalarOp::UShr, self.first_lane, 3);
        let address = Address { index, ..Address::at(self.g.base(base), offset) };
        (Form::Scalar(self.extent.lanes as u8 / 8), address)
    }

    /// The graph's loops around a block, that over the strips included.
    fn depth_of(&self, block: usize) -> usize {
        let loops = self.analysis.flow.loops_around(block);
        1 + loops.take_while(|it| it.header > self.extent.start.block).count()
    }

    fn start_strip(&mut self) {
        // Lanes that have left a loop around the region keep what they have.
        for (block, range) in self.pieces() {
            let instructions = &self.analysis.function.blocks[block].instructions[range];
            for keep in instructions.iter().filter(|it| it.kind == ir::Kind::Keep) {
                let (kept, depth) = (keep.results[0], self.depth_of(block));
                if self.outputs.contains(&kept) {
                    let (old, variable) = (self.input(kept), self.new_variable(kept, depth));
                    self.assign(variable, old, None);
                    self.values.insert(kept, variable);
                }
            }
        }
        self.copy_arrays_in();
    }

    /// The lanes that have come to the region's end.
    fn finish_strip(&mut self) {
        let mut outputs = Vec::from_iter(std::mem::take(&mut self.outputs));
        outputs.sort();
        outputs.iter().for_each(|&value| self.require_defined(value));
        self.test_checks();
        // One output's place may be where another's value is, so all are settled first.
        let settled =
            Vec::from_iter(outputs.into_iter().map(|value| (value, self.settled_output(value))));
        settled.into_iter().for_each(|(value, lowered)| self.output(value, lowered));
        self.copy_arrays_out();
    }

    fn define(&mut self, value: ir::Value, lowered: Lowered) {
        self.values.insert(value, lowered);
        // Written at once, an output need not be held. A strip that gives up needs its inputs, though.
        let is_free = |slot: Slot| !slot.is_uniform() && !self.interface.inputs.contains(&slot);
        if self.outputs.contains(&value)
            && self.g.depth() == 1
            && !self.undefined.contains_key(&value)
            && self.analysis.subject.slot(value).is_some_and(is_free)
        {
            self.outputs.remove(&value);
            self.output(value, lowered);
        }
    }

    fn type_of(&self, value: ir::Value) -> Type {
        self.analysis.function.values.type_of(value)
    }

    /// Runs `work` out of line, for the branches to `label` that come before. Both ways go on here.
    fn aside(&mut self, label: Label, work: impl FnOnce(&mut Self)) {
        let before = self.g.open_cold(label);
        self.with_own_checks(work);
        self.g.close_cold(before);
    }

    /// For code that may not run, whose values are therefore of no use after it.
    fn with_own_checks(&mut self, work: impl FnOnce(&mut Self)) {
        let outer = std::mem::take(&mut self.checks);
        work(self);
        self.test_checks();
        self.checks = outer;
    }

    /// Runs `work` with a count from 0 up to `end`, by `step`.
    fn repeat_with(&mut self, step: u32, end: u32, work: impl FnOnce(&mut Self, Value)) {
        let [zero, step, end] = [0, step, end].map(|word| self.g.immediate(word));
        if step == end {
            return work(self, zero);
        }
        let (count, top) = (self.g.variable(Class::Scalar, self.g.depth() + 1), self.g.label());
        self.g.assign(count, zero);
        self.g.open_loop();
        self.g.place(top);
        work(self, count);
        self.g.push(Kind::Scalar(ScalarOp::Add), count, &[count, step]);
        self.g.branch(Condition::Below, [count, end], top);
        self.g.close_loop();
    }

    /// Runs `work` with the first lane of each vector.
    fn for_each_vector(&mut self, work: impl FnOnce(&mut Self, Value)) {
        self.repeat_with(self.g.lanes as u32, self.extent.lanes as u32, work);
    }

    /// Runs `work` with the number of each active lane in the strip, lowest first.
    fn for_each_lane(&mut self, work: impl FnOnce(&mut Self, Value)) {
        let (bits, top) = (self.active_bits(), self.g.label());
        let left = self.g.variable(Class::Scalar, self.g.depth() + 1);
        let (done, scope) = (self.g.label(), self.g.scope());
        self.g.assign(left, bits);
        self.g.branch_on(bits, false, done);
        self.g.open_scope(scope);
        self.g.open_loop();
        self.g.place(top);
        let lane = self.g.scalar(ScalarOp::LowestBit, &[left]);
        work(self, lane);
        let below = self.g.scalar_with(ScalarOp::Add, left, !0);
        self.g.push(Kind::Scalar(ScalarOp::And), left, &[left, below]);
        self.g.branch_on(left, true, top);
        self.g.close_loop();
        self.g.place(done);
        self.g.return_to(scope);
    }

    /// The same for little work, which is unrolled for a strip whose lanes are all active.
    fn for_each_lane_unrolled(&mut self, work: impl Fn(&mut Self, Value)) {
        let unrolled = |this: &mut Self, partial| {
            this.branch_unless_full(partial);
            for lane in 0..this.extent.lanes as u32 {
                let lane = this.g.immediate(lane);
                work(this, lane);
            }
        };
        self.either(unrolled, |this| this.for_each_lane(&work));
    }

    /// The usual way, which may branch to the label that it is given, and the way from there.
    fn either(&mut self, usual: impl FnOnce(&mut Self, Label), otherwise: impl FnOnce(&mut Self)) {
        let (label, scope) = (self.g.label(), self.g.scope());
        self.g.open_scope(scope);
        self.with_own_checks(|this| usual(this, label));
        self.g.return_to(scope);
        self.aside(label, otherwise);
    }

    fn branch_unless_full(&mut self, label: Label) {
        let (bits, all) =
            (self.active_bits(), self.g.immediate(u32::MAX >> (32 - self.extent.lanes)));
        self.g.branch(Condition::Unequal, [bits, all], label);
    }

    /// The start of a row of scratch words, or with a lane its word.
    fn scratch(&mut self, row: usize, lane: Value) -> Address {
        assert!(row < SCRATCH_ROWS);
        let start = self.field(self.scratch).plus(row * SCRATCH_ROW);
        match self.g.graph.word(lane) {
            Some(lane) => start.plus(4 * lane),
            None => Address { index: lane, scale: 4, ..start },
        }
    }

    fn spill(&mut self, row: usize, words: Wide) {
        let start = self.scratch(row, Value::NONE);
        for (vector, &own) in words[..self.count].iter().enumerate() {
            self.g.store(Form::ForScalars, start.plus(4 * self.g.lanes * vector), own);
        }
    }

    /// The strip's words from an address on.
    fn load_row(&mut self, start: Address) -> Wide {
        self.each(|this, vector| this.g.load(Form::Vector, start.plus(4 * this.g.lanes * vector)))
    }
}
