//! Adding instructions to the current block.

use spirv::FPRoundingMode;

use super::Lowering;
use crate::*;

/// The operation that does to `Double`s what this one does to `Word`s.
pub(super) fn doubled(op: Op) -> Op {
    use Op::*;
    match op {
        Add => Add64,
        Sub => Sub64,
        Mul => Mul64,
        UMulHigh => UMulHigh64,
        SMulHigh => SMulHigh64,
        UDiv => UDiv64,
        SDiv => SDiv64,
        URem => URem64,
        SRem => SRem64,
        SMod => SMod64,
        And => And64,
        Or => Or64,
        Xor => Xor64,
        Shl => Shl64,
        UShr => UShr64,
        SShr => SShr64,
        UMin => UMin64,
        UMax => UMax64,
        SMin => SMin64,
        SMax => SMax64,
        SAbs => SAbs64,
        BitCount => BitCount64,
        BitReverse => BitReverse64,
        LowestBit => LowestBit64,
        HighestBit => HighestBit64,
        Eq => Eq64,
        Ne => Ne64,
        ULess => ULess64,
        ULessEq => ULessEq64,
        SLess => SLess64,
        SLessEq => SLessEq64,
        FAdd => DAdd,
        FSub => DSub,
        FMul => DMul,
        FDiv => DDiv,
        FAddToZero => DAddToZero,
        FSubToZero => DSubToZero,
        FMulToZero => DMulToZero,
        Fma => DFma,
        FRem => DRem,
        FMin => DMin,
        FMax => DMax,
        FFloor => DFloor,
        FCeil => DCeil,
        FTrunc => DTrunc,
        FRoundEven => DRoundEven,
        FSqrt => DSqrt,
        FInverseSqrt => DInverseSqrt,
        FLdexp => DLdexp,
        FSignificand => DSignificand,
        FExponent => DExponent,
        FEq => DEq,
        FNe => DNe,
        FLess => DLess,
        FLessEq => DLessEq,
        FToU => DToU,
        FToS => DToS,
        other => other,
    }
}

impl Lowering<'_> {
    pub(super) fn emit(
        &mut self,
        kind: Kind,
        args: &[Value],
        results: impl IntoIterator<Item = Type>,
    ) -> Values {
        let results: Values =
            results.into_iter().map(|ty| self.function.values.computed(ty)).collect();
        self.size += 1 + args.len() + results.len();
        let instruction =
            Instruction { kind, args: args.into(), results: results.clone(), word: self.word };
        self.function.blocks[self.block].instructions.push(instruction);
        results
    }

    pub(super) fn site(
        &mut self,
        action: Action,
        args: &[Value],
        results: impl IntoIterator<Item = Type>,
    ) -> Values {
        let site = SiteId(self.function.sites.len() as u32);
        self.function.sites.push(Site { word: self.word, action });
        let results = self.emit(Kind::Site(site), args, results);
        self.mark_access(site, args, &results);
        results
    }

    /// An operation, in its 64-bit form if the first argument is a `Double`. Constants fold at
    /// once, so that code which specialisation has switched off is never lowered.
    pub(super) fn op<const N: usize>(&mut self, op: Op, args: [Value; N]) -> Value {
        let op = match (op, self.rounding) {
            (Op::FAdd, FPRoundingMode::RTZ) => Op::FAddToZero,
            (Op::FSub, FPRoundingMode::RTZ) => Op::FSubToZero,
            (Op::FMul, FPRoundingMode::RTZ) => Op::FMulToZero,
            _ => op,
        };
        let op = if self.is_double(args[0]) { doubled(op) } else { op };
        let result = op.signature().result;
        let bits = args.map(|arg| self.function.values.bits(arg));
        if bits.contains(&None) {
            return self.emit(Kind::Op(op), &args, [result])[0];
        }
        self.function.values.constant(result, op.evaluate(&bits.map(Option::unwrap_or_default)))
    }

    /// A binary operation whose second operand is a constant of the first one's type.
    pub(super) fn op_with(&mut self, op: Op, value: Value, bits: u64) -> Value {
        let constant = self.bits_like(value, bits);
        self.op(op, [value, constant])
    }

    pub(super) fn shift(&mut self, op: Op, value: Value, count: u32) -> Value {
        let count = self.word(count);
        self.op(op, [value, count])
    }

    /// Combines values from the left. An empty list gives zero.
    pub(super) fn reduce(&mut self, op: Op, values: &[Value]) -> Value {
        let total = values.iter().copied().reduce(|a, b| self.op(op, [a, b]));
        total.unwrap_or_else(|| self.word(0))
    }

    pub(super) fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        self.op(Op::select(self.type_of(yes)), [condition, yes, no])
    }

    pub(super) fn not(&mut self, value: Value) -> Value {
        self.op(Op::BoolNot, [value])
    }

    pub(super) fn bool_to_word(&mut self, value: Value) -> Value {
        let (one, zero) = (self.word(1), self.word(0));
        self.select(value, one, zero)
    }

    pub(super) fn word_to_bool(&mut self, value: Value) -> Value {
        self.op_with(Op::Ne, value, 0)
    }

    pub(super) fn low_word(&mut self, value: Value) -> Value {
        if self.is_double(value) { self.op(Op::Low, [value]) } else { value }
    }

    pub(super) fn zero_extend(&mut self, value: Value) -> Value {
        let zero = self.word(0);
        if self.is_double(value) { value } else { self.op(Op::Join, [value, zero]) }
    }

    pub(super) fn sign_extend(&mut self, value: Value) -> Value {
        if self.is_double(value) { value } else { self.op(Op::SignExtend32, [value]) }
    }

    pub(super) fn word(&mut self, bits: u32) -> Value {
        self.function.values.word(bits)
    }

    /// A constant of another value's type, made of as many of these bits as fit.
    pub(super) fn bits_like(&mut self, like: Value, bits: u64) -> Value {
        let ty = self.type_of(like);
        self.function.values.constant(ty, bits & ty.mask())
    }

    pub(super) fn float_like(&mut self, like: Value, value: f64) -> Value {
        let single = (value as f32).to_bits().into();
        self.bits_like(like, if self.is_double(like) { value.to_bits() } else { single })
    }

    pub(super) fn type_of(&self, value: Value) -> Type {
        self.function.values.type_of(value)
    }

    pub(super) fn is_double(&self, value: Value) -> bool {
        self.type_of(value) == Type::Double
    }

    /// The bits in the register that holds a number.
    pub(super) fn width(&self, value: Value) -> u32 {
        if self.is_double(value) { 64 } else { 32 }
    }
}
