//! Operations on words, in terms of primitives. Tests hold each to its meaning in `ops`.

use std::cell::RefCell;

use warpscope_ops::Machine;

use super::*;

pub(super) const SIGN: u32 = 1 << 31;

fn primitive(op: Op) -> Option<P> {
    use Op::*;
    Some(match op {
        And | BoolAnd => P::And,
        Or | BoolOr => P::Or,
        Xor | BoolXor => P::Xor,
        Select | SelectBool => P::Select,
        Add => P::Add,
        Sub => P::Sub,
        UMin => P::UMin,
        UMax => P::UMax,
        SMin => P::SMin,
        SMax => P::SMax,
        SAbs => P::Abs,
        Eq => P::Equal,
        SToF => P::ToFloat,
        FToH => P::FloatToHalf,
        FAdd => P::Single(FloatOp::Add),
        FSub => P::Single(FloatOp::Sub),
        FMul => P::Single(FloatOp::Mul),
        FDiv => P::Single(FloatOp::Div),
        Fma => P::Single(FloatOp::Fma),
        FSqrt => P::Single(FloatOp::Sqrt),
        FRoundEven => P::Single(FloatOp::RoundEven),
        FFloor => P::Single(FloatOp::Floor),
        FCeil => P::Single(FloatOp::Ceil),
        FTrunc => P::Single(FloatOp::Trunc),
        FEq => P::Single(FloatOp::Equal),
        FNe => P::Single(FloatOp::Unequal),
        FLess => P::Single(FloatOp::Less),
        FLessEq => P::Single(FloatOp::LessEq),
        _ => return None,
    })
}

/// Records the steps of an elementary function.
#[derive(Clone, Copy)]
struct Recorder<'r, 'l, 'a>(&'r RefCell<&'l mut Lowering<'a>>);

impl Machine for Recorder<'_, '_, '_> {
    type Value = Lowered;

    fn word(self, bits: u32) -> Lowered {
        Lowered::Words(self.0.borrow_mut().splat(bits))
    }

    fn double(self, bits: u64) -> Lowered {
        Lowered::Doubles(self.0.borrow_mut().splat_double(bits))
    }

    fn apply(self, op: P, operands: [Lowered; 3]) -> Lowered {
        let this = &mut *self.0.borrow_mut();
        match (op, operands) {
            (P::Narrow, [Lowered::Doubles(a), ..]) => Lowered::Words(this.narrow(a)),
            (_, [Lowered::Doubles(a), Lowered::Doubles(b), Lowered::Doubles(c)]) => {
                Lowered::Doubles(this.doubled(op, [a, b, c]))
            }
            _ => {
                let operands = operands.map(|operand| this.as_words(operand));
                match op {
                    P::Widen => Lowered::Doubles(this.widen(operands[0])),
                    _ => Lowered::Words(this.apply(op, operands)),
                }
            }
        }
    }
}

impl Lowering<'_> {
    pub fn compute(&mut self, op: Op, args: &[ir::Value], result: ir::Value) -> Lowered {
        let operands = [0, 1, 2].map(|at| self.lowered(args[at.min(args.len() - 1)]));
        if !self.analysis.varies(result)
            && let Some(scalar) = self.uniform_operation(op, &operands[..args.len()])
        {
            return Lowered::Scalar(scalar);
        }
        if self.type_of(result) == Type::Double
            || operands.iter().any(|it| matches!(it, Lowered::Doubles(_)))
        {
            return self.double_operation(op, operands);
        }
        // Below the sign bit, the signed forms give the same with less work.
        let is_small = |&arg: &ir::Value| self.analysis.ceiling(arg) < SIGN;
        let op = match op {
            Op::UToF if args.iter().all(is_small) => Op::SToF,
            Op::ULess if args.iter().all(is_small) => Op::SLess,
            _ => op,
        };
        let operands = operands.map(|operand| self.as_words(operand));
        Lowered::Words(self.operation(op, operands))
    }

    pub fn operation<const N: usize>(&mut self, op: Op, operands: [Wide; N]) -> Wide {
        use Op::*;
        let [a, b, c] = [0, 1, 2].map(|position| operands[position.min(N - 1)]);
        match op {
            SelectBool if a == c => self.apply(P::And, [a, b]),
            SelectBool if a == b => self.apply(P::Or, [a, c]),
            _ if let Some(primitive) = primitive(op) => self.apply(primitive, [a, b, c]),
            BoolNot => self.not(a),
            Mul => match self.word_of(b) {
                Some(factor) => self.times(a, factor),
                None => self.apply(P::Mul, [a, b]),
            },
            UMulHigh => self.high_product(P::UProduct, a, b),
            SMulHigh => self.high_product(P::SProduct, a, b),
            UDiv | URem | SDiv | SRem | SMod => self.divide(op, a, b),
            Shl | UShr | SShr => {
                let count = self.with(P::And, b, 31);
                let shift = [(Shl, P::Shl), (UShr, P::UShr)].into_iter().find(|it| it.0 == op);
                self.apply(shift.map_or(P::SShr, |it| it.1), [a, count])
            }
            SignExtend8 => self.sign_extend(a, 0, 8),
            SignExtend16 => self.sign_extend(a, 0, 16),
            Ne => {
                let is_equal = self.apply(P::Equal, [a, b]);
                self.not(is_equal)
            }
            SLess => self.apply(P::Greater, [b, a]),
            SLessEq => {
                let is_greater = self.apply(P::Greater, [a, b]);
                self.not(is_greater)
            }
            ULess => {
                let is_not_less = self.operation(ULessEq, [b, a]);
                self.not(is_not_less)
            }
            ULessEq => self.chain(UMin, Eq, [a, b, a]),
            MulAdd => self.chain(Mul, Add, [a, b, c]),
            FMulAdd => self.chain(FMul, FAdd, [a, b, c]),
            FMulSub => self.chain(FMul, FSub, [a, b, c]),
            FMulMul => self.chain(FMul, FMul, [a, b, c]),
            FAddAdd => self.chain(FAdd, FAdd, [a, b, c]),
            FSubMul => {
                let product = self.operation(FMul, [a, b]);
                self.operation(FSub, [c, product])
            }
            FMin | FMax => {
                let chosen =
                    self.float(if op == FMin { FloatOp::Min } else { FloatOp::Max }, [a, b]);
                let is_nan = self.operation(FNe, [b, b]);
                self.select(is_nan, a, chosen)
            }
            FInverseSqrt => {
                let (one, root) = (self.real(1.0), self.operation(FSqrt, [a]));
                self.operation(FDiv, [one, root])
            }
            HToF => {
                let half = self.with(P::And, a, 0xffff);
                self.apply(P::HalfToFloat, [half])
            }
            UToF => self.unsigned_to_float(a),
            FToS => self.float_to_signed(a),
            FToU => self.float_to_unsigned(a),
            BitCount => self.count_bits(a),
            BitReverse => self.reverse_bits(a),
            LowestBit => self.lowest_bit(a),
            HighestBit => self.highest_bit(a),
            _ => {
                let result =
                    op.expand(Recorder(&RefCell::new(self)), Lowered::Words(a), Lowered::Words(b));
                self.as_words(result.expect("only operations that have machine code are admitted"))
            }
        }
    }

    pub fn word_of(&self, words: Wide) -> Option<u32> {
        self.g.graph.word(words[0]).filter(|_| words[..self.count].iter().all(|&it| it == words[0]))
    }

    pub fn chain(&mut self, first: Op, second: Op, [a, b, c]: [Wide; 3]) -> Wide {
        let inner = self.operation(first, [a, b]);
        self.operation(second, [inner, c])
    }

    pub fn times(&mut self, a: Wide, factor: u32) -> Wide {
        match factor.count_ones() {
            1 => self.with(P::Shl, a, factor.ilog2()),
            2 if factor & 1 == 1 => {
                let high = self.with(P::Shl, a, factor.ilog2());
                self.apply(P::Add, [high, a])
            }
            _ => self.with(P::Mul, a, factor),
        }
    }

    /// So many bits from one on.
    pub fn field_of(&mut self, word: Wide, first: u32, bits: u32) -> Wide {
        let lowered = self.with(P::UShr, word, first);
        if first + bits < 32 { self.with(P::And, lowered, (1 << bits) - 1) } else { lowered }
    }

    pub fn sign_extend(&mut self, word: Wide, first: u32, bits: u32) -> Wide {
        let raised = self.with(P::Shl, word, 32 - first - bits);
        self.with(P::SShr, raised, 32 - bits)
    }

    /// The primitive multiplies the even lanes, into pairs of words.
    fn high_product(&mut self, product: P, a: Wide, b: Wide) -> Wide {
        let odd = |this: &mut Self, words: Wide| {
            this.each(|this, at| this.g.permute(words[at], |lane| lane | 1))
        };
        let (odd_a, odd_b) = (odd(self, a), odd(self, b));
        let (of_even, of_odd) = (self.apply(product, [a, b]), self.apply(product, [odd_a, odd_b]));
        let (of_even, is_odd) =
            (odd(self, of_even), self.table(|lane| (lane as u32 % 2).wrapping_neg()));
        self.select(is_odd, of_odd, of_even)
    }

    /// Both halves convert exactly, so only their sum rounds.
    fn unsigned_to_float(&mut self, a: Wide) -> Wide {
        let halves = [self.field_of(a, 16, 16), self.field_of(a, 0, 16)];
        let ([high, low], scale) =
            (halves.map(|half| self.apply(P::ToFloat, [half])), self.real(65536.0));
        self.float(FloatOp::Fma, [high, scale, low])
    }

    fn float_to_signed(&mut self, a: Wide) -> Wide {
        let (whole, top) = (self.apply(P::Truncate, [a]), self.real(SIGN as f32));
        let too_large = self.operation(Op::FLessEq, [top, a]);
        let is_number = self.operation(Op::FEq, [a, a]);
        self.chain(Op::Xor, Op::And, [whole, too_large, is_number])
    }

    fn float_to_unsigned(&mut self, a: Wide) -> Wide {
        let (a, top) = (self.with(P::Single(FloatOp::Max), a, 0), self.real(SIGN as f32));
        let rest = self.operation(Op::FSub, [a, top]);
        let [whole, rest] = [a, rest].map(|value| self.apply(P::Truncate, [value]));
        // From 2^31 on `whole` is the top bit alone, and from 2^32 on so is `rest`.
        let [is_large, overflows] = [whole, rest].map(|value| self.with(P::SShr, value, 31));
        let low_bits = self.chain(Op::Or, Op::And, [rest, overflows, is_large]);
        self.apply(P::Or, [whole, low_bits])
    }
}
