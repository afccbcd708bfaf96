//! The code of a segment: its loop over vectors, its arithmetic, and its way to the register file.

use warpscope_lanes::{CHUNK, Slot};
use warpscope_ops::Type;

use super::allocator::Allocator;
use super::assembler::{Assembler, Label, Masking, MemoryOperand, Operand, Scalar, Size, Transfer};
use super::opcodes::*;
use super::scattered::{Detour, Subroutines};
use super::transfers::Pointers;
use super::*;
use crate::graph::{Graph, Node, Value};

/// Makes the code of one segment after another.
pub(crate) struct Emitter {
    pub(super) code: Assembler,
    pub(super) tables: Tables,
    subroutines: Subroutines,
}

impl Emitter {
    /// The code starts with the function that calls all the rest.
    pub fn new(width: Width) -> Self {
        let (mut code, mut tables) = (Assembler::new(width), Tables::default());
        SAVED.into_iter().for_each(|register| code.push(register));
        code.scalar(Scalar::LOAD_64, RAX, RDX);
        code.scalar(Scalar::LOAD_64, MASK, RCX);
        code.call_address(RAX);
        code.scalar(Scalar::LOAD, RDX, LEFT);
        SAVED.into_iter().rev().for_each(|register| code.pop(register));
        code.zero_upper_halves();
        code.leave();
        tables.entry(Entry::Pointer(None));
        let subroutines = Subroutines::new(&mut code, &mut tables);
        Self { code, tables, subroutines }
    }

    /// A subroutine, which sets the zero flag unless it leaves vectors in `LEFT`.
    pub fn segment(&mut self, quick: Option<&mut Graph>, general: &mut Graph) -> Label {
        let (start, stop) = (self.code.start_function(), self.code.label());
        find_active_vectors(&mut self.code);
        if let Some(quick) = quick {
            let rest = self.code.label();
            self.form(quick, rest, true);
            self.code.place(rest);
        }
        self.form(general, stop, false);
        self.code.place(stop);
        self.code.test_bits(LEFT, !0);
        self.code.leave();
        start
    }

    pub fn offset(&self, label: Label) -> usize {
        self.code.offset(label)
    }

    /// Goes to `stop` if any vectors are left, and else returns. One that `skips` goes on past a
    /// vector that it gives up on.
    fn form(&mut self, graph: &mut Graph, stop: Label, skips: bool) {
        let schedule = graph.schedule();
        let order = [&schedule.before[..], &schedule.each_vector, &schedule.after].concat();
        let mut body = Body {
            values: Allocator::new((&mut self.code, &mut self.tables), graph, &order),
            graph,
            position: 0,
            give_up: stop,
            has_mask: false,
            in_rax: None,
            streams: 0,
            subroutines: self.subroutines,
            detours: Vec::new(),
            pointers: Pointers::default(),
        };
        body.nodes(&schedule.before);
        let skip = skips.then(|| (body.code().label(), body.code().label()));
        if !schedule.each_vector.is_empty() {
            body.for_each_vector(&schedule.each_vector, skip, stop);
        }
        body.nodes(&schedule.after);
        body.code().scalar(Scalar::XOR, LEFT, LEFT);
        body.code().leave();
        body.emit_detours();
        if let Some((skip, next)) = skip.filter(|_| !schedule.each_vector.is_empty()) {
            self.code.place(skip);
            self.code.scalar(Scalar::SET_BIT, VECTOR, SKIPPED);
            self.code.go(Transfer::Jump, next);
        }
    }

    pub fn finish(self) -> (Vec<u8>, Tables) {
        (self.code.finish(), self.tables)
    }
}

pub(super) struct Body<'a> {
    pub values: Allocator<'a>,
    pub graph: &'a Graph,
    position: usize,
    /// Where a guard goes if it fails.
    give_up: Label,
    /// The active lanes are in their register.
    pub has_mask: bool,
    /// A value whose first lane is in `RAX`, for as long as the code has this length.
    pub in_rax: Option<(Value, usize)>,
    /// The loads that have fetched ahead.
    pub streams: usize,
    pub subroutines: Subroutines,
    pub detours: Vec<Detour>,
    pub pointers: Pointers,
}

impl Body<'_> {
    pub fn code(&mut self) -> &mut Assembler {
        self.values.code
    }

    pub fn width(&self) -> Width {
        self.values.code.width
    }

    /// `skip` has the labels for giving up on one vector, and for going on with the next.
    fn for_each_vector(&mut self, nodes: &[Value], skip: Option<(Label, Label)>, stop: Label) {
        self.values.evict_all();
        if let Some((skip, _)) = skip {
            self.give_up = skip;
            self.code().scalar(Scalar::XOR, SKIPPED, SKIPPED);
        }
        let (top, code) = (self.code().here(), self.code());
        code.scalar(Scalar::LOWEST_BIT, VECTOR, LEFT);
        code.multiply(CURSOR, VECTOR, 4 * code.width.lanes() as u32);
        code.scalar(Scalar::ADD_64, CURSOR, FILE);
        let needs_mask = |value: &Value| {
            use Node::*;
            match self.graph.nodes[value.index()] {
                Store(..) | StorePrivate(..) => self.width().has_masks(),
                ref node => matches!(node, Active | Any(_) | Guard(..)),
            }
        };
        self.has_mask = nodes.iter().any(needs_mask);
        if self.has_mask {
            let bits = self.bits_at(MemoryOperand::at(MASK, 0));
            match self.width().has_masks() {
                true => self.code().vex(Size::Xmm, LOAD_MASK, ACTIVE_MASK, 0, bits),
                false => self.spread(SPARE, bits),
            }
        }
        self.nodes(nodes);
        let code = self.code();
        skip.into_iter().for_each(|(_, next)| code.place(next));
        code.vex(Size::Xmm, CLEAR_LOWEST_BIT, 1, LEFT, LEFT);
        code.go(Transfer::IfNotZero, top);
        if skip.is_some() {
            code.scalar(Scalar::XOR, LEFT, SKIPPED);
            code.go(Transfer::IfNotZero, stop);
        }
    }

    /// The current vector's bits in a mask.
    pub fn bits_at(&self, mask: MemoryOperand) -> MemoryOperand {
        mask.indexed(VECTOR, self.width().lanes() / 8)
    }

    /// Makes each bit a lane of all ones or zero.
    pub fn spread(&mut self, to: Register, bits: MemoryOperand) {
        if self.width().has_masks() {
            self.code().vex(Size::Xmm, LOAD_MASK, SCRATCH_MASK, 0, bits);
            return self.code().vector(SPREAD_MASK, to, 0, SCRATCH_MASK);
        }
        let own = self.values.tables.constant(std::array::from_fn(|lane| 1 << lane));
        self.code().vector(BROADCAST_BYTE, to, 0, bits);
        self.code().vector(AND, to, to, own);
        self.code().vector(EQUAL, to, to, own);
    }

    fn nodes(&mut self, nodes: &[Value]) {
        for &value in nodes {
            self.node(value);
            self.release(value);
            self.position += 1;
        }
    }

    /// From here on the result may take an operand's register.
    fn release(&mut self, value: Value) {
        self.values.release(self.position, &self.graph.nodes[value.index()].operands());
    }

    fn last_result(&mut self, value: Value) -> Register {
        self.release(value);
        self.values.result(value)
    }

    fn node(&mut self, value: Value) {
        match self.graph.nodes[value.index()] {
            Node::Input(slot) => self.input(value, slot),
            Node::Constant(pattern) | Node::Table(pattern) => {
                let memory = self.values.tables.constant(pattern);
                self.values.lodge(value, memory);
            }
            Node::Limit(limit) => {
                let memory = self.values.tables.entry(Entry::Limit(limit));
                self.values.lodge(value, memory);
            }
            Node::Active => {
                let to = self.values.result(value);
                match self.width().has_masks() {
                    true => self.code().vector(SPREAD_MASK, to, 0, ACTIVE_MASK),
                    false => self.code().vector(LOAD, to, 0, SPARE),
                }
            }
            Node::Unary(opcode, a) => {
                let a = self.values.operand(a);
                self.emit(value, opcode, 0, a);
            }
            Node::Binary(opcode, a, b) => {
                let (a, b) = (self.values.register(a), self.values.operand(b));
                self.emit(value, opcode, a, b);
            }
            Node::Compare(opcode, a, b) => {
                let (a, b) = (self.values.register(a), self.values.operand(b));
                if self.width().has_masks() {
                    self.code().vector(opcode, SCRATCH_MASK, a, b);
                    self.emit(value, SPREAD_MASK, 0, SCRATCH_MASK.into());
                } else {
                    self.emit(value, opcode, a, b);
                }
            }
            Node::Select(condition, set, clear) if self.width().has_masks() => {
                self.emit_over(value, CHOOSE, [condition, set, clear]);
            }
            Node::Select(condition, set, clear) => {
                let [condition, clear] = [condition, clear].map(|v| self.values.register(v));
                let set = self.values.operand(set);
                self.emit(value, BLEND_BY_SIGN.with(condition << 4), clear, set);
            }
            Node::Fma(a, b, c) => self.emit_over(value, ADD_PRODUCT, [c, a, b]),
            Node::Any(lanes) => {
                self.test(lanes);
                let flag = self.values.lodge_in_frame(value);
                self.code().scalar(Scalar::SET_IF_NOT_ZERO, 0, flag);
            }
            Node::Guard(a, b) => {
                self.test_equality([a, b], self.graph.varies(value));
                self.values.code.go(Transfer::IfNotZero, self.give_up);
            }
            Node::Full => {
                self.read_active_lanes();
                self.values.code.compare(RCX, (1 << self.width().lanes()) - 1);
                self.values.code.go(Transfer::IfNotZero, self.give_up);
            }
            Node::Output(slot, from) => self.output(slot, from),
            Node::Offsets(words) => self.offsets(value, words),
            Node::Scalar(ref addends) => self.scalar(value, addends),
            Node::AtMost(a, b) => {
                self.read_offset(a, 0);
                let highest = self.values.memory(b);
                self.code().scalar(Scalar::COMPARE, RAX, highest);
                self.values.code.go(Transfer::IfAbove, self.give_up);
                self.note_in_rax(a);
            }
            Node::Prefetch { addresses, far } => self.prefetch(addresses, far),
            Node::Broadcast(location, words) => self.broadcast(value, location, words),
            Node::Load(addresses) => self.load(value, addresses),
            Node::LoadNear { addresses, far, permutation } => {
                self.load_near(value, addresses, far, permutation);
            }
            Node::Quads(addresses, row) => self.load_quads(value, addresses, row),
            Node::Store(addresses, value) => self.store(addresses, value),
            Node::LoadPrivate(cells) => self.load_private(value, cells),
            Node::StorePrivate(cells, value) => self.store_private(cells, value),
            Node::AddEach(addresses, addends) => self.add_each(addresses, addends),
            Node::StoreAny { addresses, uneven, value } => self.store_any(addresses, uneven, value),
            Node::StoreQuads { addresses, rows, words } => self.store_quads(addresses, rows, words),
        }
    }

    fn emit(&mut self, value: Value, opcode: Opcode, source: Register, other: Operand) {
        // Making room may spill, which must not reuse the line that the operand is read from.
        let to = match other {
            Operand::Memory(_) => self.values.result(value),
            Operand::Register(_) => self.last_result(value),
        };
        self.code().vector(opcode, to, source, other);
    }

    /// For an instruction that overwrites its first operand.
    fn emit_over(&mut self, value: Value, opcode: Opcode, [first, second, third]: [Value; 3]) {
        let (second, third) = (self.values.register(second), self.values.operand(third));
        let to = self.values.result_over(value, first);
        self.code().vector(opcode, to, second, third);
    }

    /// Sets the zero flag unless some active lane is not zero.
    fn test(&mut self, value: Value) {
        let (lanes, code) = (self.values.register(value), self.code());
        if code.width.has_masks() {
            let masking = Masking { mask: ACTIVE_MASK, zeroes: false };
            code.evex(Size::Zmm, masking, MASK_OF_WORDS, [SCRATCH_MASK, lanes], lanes);
            code.vex(Size::Xmm, TEST_MASK, SCRATCH_MASK, 0, SCRATCH_MASK);
        } else {
            code.vector(TEST, lanes, 0, SPARE);
        }
    }

    /// Sets the zero flag if they are equal: in the active lanes, or in all if they are uniform.
    fn test_equality(&mut self, [a, b]: [Value; 2], varies: bool) {
        let (a, b, code) = (self.values.register(a), self.values.operand(b), self.code());
        if code.width.has_masks() {
            let masking = Masking { mask: if varies { ACTIVE_MASK } else { 0 }, zeroes: false };
            code.evex(Size::Zmm, masking, MASK_OF_UNEQUAL, [SCRATCH_MASK, a], b);
            code.vex(Size::Xmm, TEST_MASK, SCRATCH_MASK, 0, SCRATCH_MASK);
        } else {
            code.vector(XOR, SCRATCH[0], a, b);
            code.vector(TEST, SCRATCH[0], 0, if varies { SPARE } else { SCRATCH[0] });
        }
    }

    fn input(&mut self, value: Value, slot: Slot) {
        let memory = place_of(slot);
        if slot.ty() == Type::Word {
            return self.values.lodge(value, memory);
        }
        let to = self.values.result(value);
        match slot.is_uniform() {
            true => self.code().vector(BROADCAST, to, 0, memory),
            false => self.spread(to, self.bits_at(memory)),
        }
    }

    fn output(&mut self, slot: Slot, value: Value) {
        let (from, memory) = (self.values.register(value), place_of(slot));
        let (bits, lanes, code) = (self.bits_at(memory), self.width().lanes(), self.code());
        match (slot.ty(), slot.is_uniform()) {
            (Type::Bool, true) => return code.sized(Size::Ymm, STORE, from, 0, memory),
            (Type::Bool, false) if code.width.has_masks() => {
                code.vector(MASK_OF_SIGNS, SCRATCH_MASK, 0, from);
                return code.vex(Size::Xmm, STORE_MASK, SCRATCH_MASK, 0, bits);
            }
            (Type::Bool, false) => {
                code.vector(WORD_SIGNS, RAX, 0, from);
                return code.scalar(Scalar::STORE_8, RAX, bits);
            }
            (_, true) => (0..CHUNK).step_by(lanes).for_each(|lane| {
                code.vector(STORE, from, 0, memory.plus(4 * lane));
            }),
            (_, false) => code.vector(STORE, from, 0, memory),
        }
        if self.graph.varies(value) != slot.is_uniform() {
            self.values.lodge(value, memory);
        }
    }
}

fn find_active_vectors(code: &mut Assembler) {
    let [lanes, zero] = SCRATCH;
    code.vex(Size::Ymm, LOAD, lanes, 0, MemoryOperand::at(MASK, 0));
    if code.width.has_masks() {
        code.sized(Size::Ymm, MASK_OF_HALVES, SCRATCH_MASK, lanes, lanes);
        code.vex(Size::Xmm, READ_MASK, LEFT, 0, SCRATCH_MASK);
    } else {
        code.vector(XOR, zero, zero, zero);
        code.vector(EQUAL_BYTES, lanes, lanes, zero);
        code.vector(BYTE_SIGNS, LEFT, 0, lanes);
        code.invert(LEFT);
    }
}

pub(super) fn place_of(slot: Slot) -> MemoryOperand {
    let moves = slot.ty() == Type::Word && !slot.is_uniform();
    let bytes = i32::try_from(4 * slot.start(0)).expect("lowering limits a kernel's size");
    MemoryOperand::at(if moves { CURSOR } else { FILE }, bytes)
}
