//! The code of operations on scalars, and of comparisons for branches.

use super::*;

impl Emitter<'_> {
    pub(super) fn move_scalar(&mut self, to: Gpr, value: Value) {
        let opcode = match self.graph.source(value) {
            Source::Immediate(word) => {
                return self.backend.code.legacy(MOV_IMMEDIATE.with_word(word), ABSENT, to);
            }
            // The register file holds words.
            Source::Resident(Base::File | Base::Strip, _) => MOV,
            _ => MOV.w1(),
        };
        let from = self.operand(value);
        if from != to.into() {
            self.backend.code.legacy(opcode, to, from);
        }
    }

    fn gpr_of(&mut self, value: Value) -> Option<Gpr> {
        match self.graph.word(value).is_none().then(|| self.operand(value))? {
            Operand::Gpr(register) => Some(register),
            _ => None,
        }
    }

    /// Its own register, or else the scratch one with a copy.
    pub(super) fn in_gpr(&mut self, value: Value, scratch: Gpr) -> Gpr {
        self.gpr_of(value).unwrap_or_else(|| {
            self.move_scalar(scratch, value);
            scratch
        })
    }

    /// Has `work` compute a result in the register that it is given.
    pub(super) fn scalar_result(&mut self, result: Value, work: impl FnOnce(&mut Self, Gpr)) {
        let own = self.gpr_of(result);
        work(self, own.unwrap_or(RAX));
        if own.is_none() {
            let memory = self.operand(result);
            self.backend.code.legacy(MOV_TO.w1(), RAX, memory);
        }
    }

    pub(super) fn scalar(&mut self, op: ScalarOp, result: Value, [a, b]: [Value; 2]) {
        self.scalar_result(result, |this, to| match op {
            ScalarOp::Add => this.sum(ADD, LEA, to, [a, b]),
            ScalarOp::Add64 => this.sum(ADD.w1(), LEA.w1(), to, [a, b]),
            ScalarOp::Sub => this.in_place(SUB, to, [a, b]),
            ScalarOp::And => this.commuting(AND, to, [a, b]),
            ScalarOp::Or => this.commuting(OR, to, [a, b]),
            ScalarOp::Xor => this.commuting(XOR, to, [a, b]),
            ScalarOp::Mul => this.product(to, [a, b]),
            ScalarOp::Shl => this.shift([SHL, SHLX], to, [a, b]),
            ScalarOp::UShr => this.shift([SHR, SHRX], to, [a, b]),
            ScalarOp::SShr => this.shift([SAR, SARX], to, [a, b]),
            ScalarOp::Compare(condition) => {
                let (holds, code) = (this.compare(condition, a, b), &mut this.backend.code);
                code.legacy(SET.when(holds), ABSENT, RAX);
                code.legacy(MOVZX_8, to, RAX);
                code.legacy(NEG, ABSENT, to);
            }
            ScalarOp::Choose(condition) => {
                let (other, code) = (this.in_gpr(b, RDX), this.compare(condition.inverse(), a, b));
                let chosen = if other == to { RAX } else { to };
                this.move_scalar(chosen, a);
                this.backend.code.legacy(CMOV.when(code).w1(), chosen, other);
                this.move_between(to, chosen);
            }
            ScalarOp::LowestBit => {
                let from = this.in_gpr(a, RAX);
                this.backend.code.legacy(TZCNT, to, from);
            }
            ScalarOp::FirstLane => match this.operand(a) {
                memory @ Operand::Memory(_) => this.backend.code.legacy(MOV, to, memory),
                vector => this.backend.sized(Size::Xmm, VMOVD_TO, [vector, ABSENT, to.into()]),
            },
            ScalarOp::Signs => {
                let (vector, backend) = (this.in_vector(a, SCRATCH[0]), &mut *this.backend);
                if backend.has_masks {
                    backend.vector(VPMOVD2M, [MASK, ABSENT, vector]);
                    backend.code.vex(Size::Xmm, KMOVW_TO, [to.into(), ABSENT, MASK]);
                } else {
                    backend.vector(VMOVMSKPS, [to.into(), ABSENT, vector]);
                }
            }
        });
    }

    fn move_between(&mut self, to: Gpr, from: Gpr) {
        if to != from {
            self.backend.code.legacy(MOV.w1(), to, from);
        }
    }

    fn sum(&mut self, add: Opcode, lea: Opcode, to: Gpr, [a, b]: [Value; 2]) {
        let (index, offset) = (self.gpr_of(b).map(|index| (index, 1)), self.graph.word(b));
        match self.gpr_of(a).filter(|&base| base != to && (index.is_some() || offset.is_some())) {
            Some(base) => {
                let offset = offset.unwrap_or(0) as i32;
                self.backend.code.legacy(lea, to, Memory::At { base, index, offset });
            }
            None => self.commuting(add, to, [a, b]),
        }
    }

    fn product(&mut self, to: Gpr, [a, b]: [Value; 2]) {
        let Some(factor) = self.graph.word(b) else { return self.commuting(IMUL, to, [a, b]) };
        let from = self.in_gpr(a, RAX);
        self.backend.code.legacy(IMUL_IMMEDIATE.with_word(factor), to, from);
    }

    fn shift(&mut self, [fixed, variable]: [Opcode; 2], to: Gpr, [a, b]: [Value; 2]) {
        if let Some(count) = self.graph.word(b) {
            self.move_scalar(to, a);
            return self.backend.code.legacy(fixed.with(count as u8), ABSENT, to);
        }
        let (from, count) = (self.in_gpr(a, RAX), self.in_gpr(b, RDX));
        self.backend.code.vex(Size::Xmm, variable, [to.into(), count.into(), from.into()]);
    }

    fn commuting(&mut self, opcode: Opcode, to: Gpr, [a, b]: [Value; 2]) {
        let swaps = self.gpr_of(b) == Some(to) && self.graph.word(a).is_none();
        self.in_place(opcode, to, if swaps { [b, a] } else { [a, b] });
    }

    /// For an instruction that overwrites its first operand.
    fn in_place(&mut self, opcode: Opcode, to: Gpr, [a, b]: [Value; 2]) {
        let first = if self.gpr_of(b) == Some(to) && a != b { RAX } else { to };
        self.move_scalar(first, a);
        self.with_second(opcode, first, b);
        self.move_between(to, first);
    }

    fn with_second(&mut self, opcode: Opcode, first: Gpr, second: Value) {
        let second = match self.graph.source(second) {
            Source::Immediate(word) => {
                return self.backend.code.legacy(opcode.of_immediate(word), ABSENT, first);
            }
            Source::Resident(Base::File | Base::Strip, _) if opcode.w => {
                self.in_gpr(second, RDX).into()
            }
            _ => self.operand(second),
        };
        self.backend.code.legacy(opcode, first, second);
    }

    /// Sets the flags, and returns the condition code that tests them.
    pub(super) fn compare(&mut self, condition: Condition, a: Value, b: Value) -> u8 {
        use Condition::*;
        if let Meet | Disjoint = condition {
            let (a, b, backend) =
                (self.in_vector(a, SCRATCH[0]), self.operand(b), &mut *self.backend);
            if backend.has_masks {
                backend.vector(VPTESTMD, [MASK, a, b]);
                backend.code.vex(Size::Xmm, KORTESTW, [MASK, ABSENT, MASK]);
            } else {
                backend.vector(VPTEST, [a, ABSENT, b]);
            }
        } else {
            let opcode = if matches!(condition, Below64 | NotBelow64) { CMP.w1() } else { CMP };
            let first = self.in_gpr(a, RAX);
            self.with_second(opcode, first, b);
        }
        match condition {
            Below | Below64 => 0x2,
            NotBelow | NotBelow64 => 0x3,
            Equal | Disjoint => 0x4,
            Unequal | Meet => 0x5,
            Less => 0xc,
            NotLess => 0xd,
        }
    }
}
