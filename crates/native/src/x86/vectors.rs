//! The code of operations on vectors.

use warpscope_ops::{FloatOp, Primitive as P};

use super::*;

/// How an instruction takes its operands.
enum Encoding {
    Unary(Opcode),
    Binary(Opcode),
    Commuting(Opcode),
    /// By a count for each lane, and by a constant.
    Shift(Opcode, Opcode),
    Compare(Opcode),
    /// Whether it is on `f64`.
    Fma(bool),
    Select,
    HalfToFloat,
    /// With what then widens the halves.
    FloatToHalf(Opcode),
}

fn encoding(op: P) -> Encoding {
    use Encoding::*;
    match op {
        P::And => Commuting(VPAND),
        P::AndNot => Binary(VPANDN),
        P::Or => Commuting(VPOR),
        P::Xor => Commuting(VPXOR),
        P::Select => Select,
        P::Add => Commuting(VPADDD),
        P::Sub => Binary(VPSUBD),
        P::Mul => Commuting(VPMULLD),
        P::UMin => Commuting(VPMINUD),
        P::UMax => Commuting(VPMAXUD),
        P::SMin => Commuting(VPMINSD),
        P::SMax => Commuting(VPMAXSD),
        P::Abs => Unary(VPABSD),
        P::Shl => Shift(VPSLLVD, VPSLLD),
        P::UShr => Shift(VPSRLVD, VPSRLD),
        P::SShr => Shift(VPSRAVD, VPSRAD),
        P::Equal => Compare(VPCMPEQD),
        P::Greater => Compare(VPCMPGTD),
        P::Single(op) => float_encoding(op, false),
        P::ToFloat => Unary(VCVTDQ2PS),
        P::Truncate => Unary(VCVTTPS2DQ),
        P::HalfToFloat => HalfToFloat,
        P::FloatToHalf => FloatToHalf(VPMOVZXWD),
        P::RoundToHalf => FloatToHalf(VCVTPH2PS),
        P::Add64 => Commuting(VPADDQ),
        P::Sub64 => Binary(VPSUBQ),
        P::Shl64 => Shift(VPSLLVQ, VPSLLQ),
        P::UShr64 => Shift(VPSRLVQ, VPSRLQ),
        P::Equal64 => Compare(VPCMPEQQ),
        P::Greater64 => Compare(VPCMPGTQ),
        P::UProduct => Commuting(VPMULUDQ),
        P::SProduct => Commuting(VPMULDQ),
        P::Double(op) => float_encoding(op, true),
        P::Widen => Unary(VCVTPS2PD),
        P::Narrow => Unary(VCVTPD2PS),
    }
}

fn float_encoding(op: FloatOp, is_double: bool) -> Encoding {
    use Encoding::*;
    let sized = |opcode: Opcode| if is_double { opcode.doubled() } else { opcode };
    match op {
        FloatOp::Add => Commuting(sized(VADDPS)),
        FloatOp::Sub => Binary(sized(VSUBPS)),
        FloatOp::Mul => Commuting(sized(VMULPS)),
        FloatOp::Div => Binary(sized(VDIVPS)),
        FloatOp::Sqrt => Unary(sized(VSQRTPS)),
        FloatOp::Fma => Fma(is_double),
        FloatOp::Min => Binary(sized(VMINPS)),
        FloatOp::Max => Binary(sized(VMAXPS)),
        FloatOp::RoundEven => Unary(sized(VROUNDPS).with(8)),
        FloatOp::Floor => Unary(sized(VROUNDPS).with(9)),
        FloatOp::Ceil => Unary(sized(VROUNDPS).with(10)),
        FloatOp::Trunc => Unary(sized(VROUNDPS).with(11)),
        FloatOp::Equal => Compare(sized(VCMPPS).with(0)),
        FloatOp::Less => Compare(sized(VCMPPS).with(1)),
        FloatOp::LessEq => Compare(sized(VCMPPS).with(2)),
        FloatOp::Unequal => Compare(sized(VCMPPS).with(4)),
    }
}

impl Emitter<'_> {
    pub(super) fn move_vector(&mut self, to: Operand, value: Value) {
        if self.graph.word(value) == Some(0) {
            return self.backend.sized(Size::Xmm, VPXOR, [to; 3]);
        }
        let from = self.operand(value);
        if from != to {
            self.backend.vector(VMOVUPS, [to, ABSENT, from]);
        }
    }

    fn is_in_register(&self, value: Value) -> bool {
        matches!(self.locations[value.index()], Location::Register(_))
    }

    /// Its own register, or else the scratch one with a copy.
    pub(super) fn in_vector(&mut self, value: Value, scratch: Operand) -> Operand {
        if self.is_in_register(value) {
            return self.operand(value);
        }
        self.move_vector(scratch, value);
        scratch
    }

    /// Has `work` compute a result in the register that it is given, which may be the first scratch
    /// one or an operand's.
    pub(super) fn vector_result(&mut self, result: Value, work: impl FnOnce(&mut Self, Operand)) {
        let own = self.operand(result);
        work(self, if own.is_memory() { SCRATCH[0] } else { own });
        if own.is_memory() {
            self.backend.vector(VMOVUPS_TO, [SCRATCH[0], ABSENT, own]);
        }
    }

    /// As `in_vector`, for a node's only use of that scratch register. The vectors of a strip often
    /// want the same constant one after another.
    fn sole_in_vector(&mut self, value: Value, scratch: Operand, to: Operand) -> Operand {
        let is_constant = matches!(self.graph.source(value), Source::Splat(_) | Source::Table(_));
        self.held[1] = (is_constant && to != scratch).then_some((value, scratch));
        if self.held[0] == Some((value, scratch)) {
            scratch
        } else {
            self.in_vector(value, scratch)
        }
    }

    fn unary(&mut self, opcode: Opcode, to: Operand, a: Value) {
        let a = self.operand(a);
        self.backend.vector(opcode, [to, ABSENT, a]);
    }

    fn binary(&mut self, opcode: Opcode, to: Operand, [a, b]: [Value; 2]) {
        let first = self.sole_in_vector(a, SCRATCH[0], if to == MASK { SCRATCH[0] } else { to });
        let second = if a == b { first } else { self.operand(b) };
        self.backend.vector(opcode, [to, first, second]);
    }

    /// With one that is in a register first.
    fn ordered(&self, a: Value, b: Value) -> [Value; 2] {
        if self.is_in_register(a) { [a, b] } else { [b, a] }
    }

    pub(super) fn lanewise(&mut self, op: P, result: Value, [a, b, c]: [Value; 3]) {
        self.vector_result(result, |this, to| match encoding(op) {
            Encoding::Unary(opcode) => this.unary(opcode, to, a),
            Encoding::Commuting(opcode) => this.binary(opcode, to, this.ordered(a, b)),
            Encoding::Shift(_, fixed) if let Source::Splat(count) = this.graph.source(b) => {
                let from = this.in_vector(a, SCRATCH[0]);
                this.backend.vector(fixed.with(count as u8), [ABSENT, to, from]);
            }
            Encoding::Compare(opcode) if this.backend.has_masks => {
                this.binary(opcode, MASK, [a, b]);
                this.backend.vector(Opcode { w: opcode.w, ..VPMOVM2D }, [to, ABSENT, MASK]);
            }
            Encoding::Binary(opcode) | Encoding::Shift(opcode, _) | Encoding::Compare(opcode) => {
                this.binary(opcode, to, [a, b]);
            }
            Encoding::Fma(is_double) => this.fma(is_double, to, [a, b, c]),
            Encoding::Select if this.backend.has_masks => this.select_bits(to, [a, b, c]),
            Encoding::Select => this.blend(to, [a, b, c]),
            Encoding::HalfToFloat => {
                let halves = this.pack_halves(a);
                this.backend.vector(VCVTPH2PS, [to, ABSENT, halves]);
            }
            Encoding::FloatToHalf(widen) => {
                let from = this.in_vector(a, SCRATCH[0]);
                this.backend.vector(VCVTPS2PH, [from, ABSENT, to]);
                this.backend.vector(widen, [to, ABSENT, to]);
            }
        });
    }

    /// The lanes side by side in 16 bits each, in a scratch register.
    pub(super) fn pack_halves(&mut self, value: Value) -> Operand {
        let (from, packed) = (self.in_vector(value, SCRATCH[0]), SCRATCH[1]);
        if self.backend.has_masks {
            self.backend.vector(VPMOVDW, [from, ABSENT, packed]);
        } else {
            self.backend.vector(VEXTRACT_QUAD.with(1), [from, ABSENT, packed]);
            self.backend.sized(Size::Xmm, VPACKUSDW, [packed, from, packed]);
        }
        packed
    }

    /// For an instruction that overwrites one of three operands. Returns which is in `to`.
    fn overwritten(&mut self, to: Operand, operands: [Value; 3]) -> usize {
        operands.iter().position(|&value| self.operand(value) == to).unwrap_or_else(|| {
            let chosen = operands.iter().rposition(|&it| !self.is_in_register(it)).unwrap_or(0);
            self.move_vector(to, operands[chosen]);
            chosen
        })
    }

    fn fma(&mut self, is_double: bool, to: Operand, [a, b, c]: [Value; 3]) {
        let (opcode, [second, third]) = match self.overwritten(to, [a, b, c]) {
            2 => (VFMADD231PS, self.ordered(a, b)),
            factor => match [b, a][factor] {
                other if self.is_in_register(other) => (VFMADD213PS, [other, c]),
                other => (VFMADD132PS, [c, other]),
            },
        };
        let (second, third) = (self.sole_in_vector(second, SCRATCH[1], to), self.operand(third));
        self.backend.vector(Opcode { w: is_double, ..opcode }, [to, second, third]);
    }

    fn select_bits(&mut self, to: Operand, operands: [Value; 3]) {
        let first = self.overwritten(to, operands);
        let mut order = [first, (first + 1) % 3, (first + 2) % 3];
        if !self.is_in_register(operands[order[1]]) {
            order.swap(1, 2);
        }
        // The truth table of each of the instruction's operands.
        let mut tables = [0u8; 3];
        order
            .iter()
            .zip([0xf0, 0xcc, 0xaa])
            .for_each(|(&position, table)| tables[position] = table);
        let table = tables[0] & tables[1] | !tables[0] & tables[2];
        let (second, third) =
            (self.in_vector(operands[order[1]], SCRATCH[1]), self.operand(operands[order[2]]));
        self.backend.vector(VPTERNLOGD.with(table), [to, second, third]);
    }

    fn blend(&mut self, to: Operand, [condition, set, clear]: [Value; 3]) {
        let opcode = match self.graph.source(condition) {
            Source::Table(at) => {
                let lanes = self.graph.tables[at as usize][..8].iter();
                VPBLENDD.with(lanes.rfold(0, |bits, word| bits << 1 | (word >> 31) as u8))
            }
            _ => VBLENDVPS.with(self.in_vector(condition, SCRATCH[1]).number() << 4),
        };
        self.binary(opcode, to, [clear, set]);
    }

    pub(super) fn shuffle(&mut self, shuffle: Shuffle, result: Value, [a, b]: [Value; 2]) {
        self.vector_result(result, |this, to| match shuffle {
            Shuffle::Broadcast => this.broadcast(to, a),
            Shuffle::Permute => match this.order_within_quads(b) {
                Some(order) => this.unary(VPSHUFD.with(order), to, a),
                None => this.binary(VPERMD, to, [b, a]),
            },
            Shuffle::LookUpBytes => this.binary(VPSHUFB, to, [a, b]),
            Shuffle::InterleaveLow => this.binary(VUNPCKLPS, to, [a, b]),
            Shuffle::InterleaveHigh => this.binary(VUNPCKHPS, to, [a, b]),
            Shuffle::LowPairs => this.binary(VSHUFPS.with(0x44), to, [a, b]),
            Shuffle::HighPairs => this.binary(VSHUFPS.with(0xee), to, [a, b]),
            Shuffle::Extract(part) => {
                let (from, opcode) = (this.in_vector(a, SCRATCH[0]), extraction(part));
                this.backend.vector(opcode, [from, ABSENT, to]);
            }
            Shuffle::Insert(part) => this.binary(insertion(part), to, [a, b]),
        });
    }

    /// For constant positions that reorder every quad alike, which is quicker than crossing them.
    fn order_within_quads(&self, positions: Value) -> Option<u8> {
        let Source::Table(at) = self.graph.source(positions) else { return None };
        let table = &self.graph.tables[at as usize][..self.backend.lanes()];
        let is_alike = |lane: usize| table[lane] == table[lane % 4] % 4 + (lane & !3) as u32;
        let order = table[..4].iter().rfold(0, |order, &position| order << 2 | position as u8);
        (0..table.len()).all(is_alike).then_some(order)
    }

    fn broadcast(&mut self, to: Operand, scalar: Value) {
        let (from, backend) = (self.operand(scalar), &mut *self.backend);
        if from.is_memory() {
            backend.vector(VPBROADCASTD, [to, ABSENT, from]);
        } else if backend.has_masks {
            backend.vector(VPBROADCASTD_SCALAR, [to, ABSENT, from]);
        } else {
            backend.sized(Size::Xmm, VMOVD, [to, ABSENT, from]);
            backend.vector(VPBROADCASTD, [to, ABSENT, to]);
        }
    }
}

pub(super) fn extraction(part: Part) -> Opcode {
    if part.lanes == 4 { VEXTRACT_QUAD } else { VEXTRACT_OCTET }.with(part.index)
}

pub(super) fn insertion(part: Part) -> Opcode {
    if part.lanes == 4 { VINSERT_QUAD } else { VINSERT_OCTET }.with(part.index)
}
