//! Tests of an instruction's operands against its domain, for a kernel that is checked.

use rustc_hash::FxHashSet;
use spirv::{Decoration, GlslStd450Op as Glsl, Op as S};
use warpscope_shader::spirv::{Id, Module};
use warpscope_shader::{Arithmetic, Scalar};

use super::{Lowering, Result, Spirv};
use crate::{Check, CheckId, Consequence, Kind, Op, Rule, Source, Value};

/// Past this, `exp` overflows an `f32`.
const LARGEST_EXPONENT: f64 = 88.72;
/// From here on, rounding to an `f16` gives infinity.
const HALF_OVERFLOW: f64 = 65520.0;

/// How an instruction takes its operands.
#[derive(Clone, Copy, PartialEq)]
enum Number {
    Unsigned,
    Signed,
    Float,
}

/// The ids that are decorated `NonUniform`, or that lead to one as an image or a pointer does.
pub(super) fn marked_non_uniform(module: &Module) -> FxHashSet<Id> {
    let mut marked = FxHashSet::default();
    for i in module.instructions.iter().rev() {
        let sources = match i.op {
            S::SampledImage => 2,
            S::AccessChain | S::InBoundsAccessChain | S::Load | S::CopyObject => 1,
            S::Image | S::ImageTexelPointer => 1,
            _ => continue,
        };
        if let [_, result, operands @ ..] = i.operands
            && (marked.contains(result) || module.has(*result, Decoration::NonUniform))
        {
            marked.extend([result].into_iter().chain(operands.iter().take(sources)));
        }
    }
    marked
}

impl Lowering<'_> {
    /// The results of an instruction of the core set, made to depend on their tests.
    pub(super) fn within_domain(
        &mut self,
        i: &Spirv,
        mut results: Vec<Value>,
    ) -> Result<Vec<Value>> {
        if !self.function.is_checked {
            return Ok(results);
        }
        let all = &mut results;
        match i.op {
            S::UDiv | S::UMod | S::SDiv | S::SRem | S::SMod => self.check_division(i, all)?,
            S::ShiftLeftLogical | S::ShiftRightLogical | S::ShiftRightArithmetic => {
                let bits = self.bits_of(i, 2)?;
                self.check(
                    i,
                    3,
                    (Rule::LongShift(bits), Number::Unsigned),
                    all,
                    |this, [count]| this.exceeds(count, bits - 1),
                )?;
            }
            S::BitFieldInsert | S::BitFieldUExtract | S::BitFieldSExtract => {
                let (bits, first) =
                    (self.bits_of(i, 2)?, 3 + usize::from(i.op == S::BitFieldInsert));
                let rule = (Rule::BitField(bits), Number::Unsigned);
                self.check(i, first, rule, all, |this, field: [_; 2]| {
                    let [offset, count] = field.map(|part| this.saturate_to_word(part));
                    let end = this.op(Op::Add, [offset, count]);
                    let furthest = this.reduce(Op::UMax, &[offset, count, end]);
                    this.exceeds(furthest, bits)
                })?;
            }
            S::ConvertFToU | S::ConvertFToS => self.check_conversion(i, all)?,
            S::VectorExtractDynamic | S::VectorInsertDynamic => {
                let count = self.scalars(i.operand(2)?)?.len() as u32;
                let at = 3 + usize::from(i.op == S::VectorInsertDynamic);
                self.check(
                    i,
                    at,
                    (Rule::Component(count), Number::Signed),
                    all,
                    |this, [index]| this.exceeds(index, count.saturating_sub(1)),
                )?;
            }
            _ => {}
        }
        Ok(results)
    }

    /// As `within_domain`, for a function of `GLSL.std.450`.
    pub(super) fn glsl_within_domain(
        &mut self,
        i: &Spirv,
        mut results: Vec<Value>,
    ) -> Result<Vec<Value>> {
        let function = Glsl::from_u32(i.operand(3)?).filter(|_| self.function.is_checked);
        let (all, arithmetic) = (&mut results, self.shader.dialect.arithmetic());
        let bounds = |number| (Rule::ClampBounds { is_float: number == Number::Float }, number);
        let inverted =
            |less| move |this: &mut Self, [low, high]: [Value; 2]| this.op(less, [high, low]);
        match function {
            Some(Glsl::Pow) => {
                self.check(i, 4, (Rule::Power, Number::Float), all, Self::has_no_power)
            }
            Some(Glsl::Atan2) => {
                self.check(i, 4, (Rule::Angle, Number::Float), all, |this, at: [_; 2]| {
                    let are_zero = at.map(|side| this.float_op(Op::FEq, side, 0.0));
                    this.op(Op::BoolAnd, are_zero)
                })
            }
            Some(Glsl::FClamp | Glsl::NClamp) => {
                self.check(i, 5, bounds(Number::Float), all, inverted(Op::FLess))
            }
            Some(Glsl::UClamp) => {
                self.check(i, 5, bounds(Number::Unsigned), all, inverted(Op::ULess))
            }
            Some(Glsl::SClamp) => {
                self.check(i, 5, bounds(Number::Signed), all, inverted(Op::SLess))
            }
            Some(Glsl::SmoothStep) => {
                // WGSL lets the edges fall.
                let test = if arithmetic == Arithmetic::Wgsl { Op::FEq } else { Op::FLessEq };
                self.check(i, 4, (Rule::StepEdges, Number::Float), all, inverted(test))
            }
            Some(Glsl::Tanh) => {
                self.check(i, 4, (Rule::HyperbolicTangent, Number::Float), all, |this, [x]| {
                    this.is_finite_from(x, LARGEST_EXPONENT)
                })
            }
            _ => Ok(()),
        }?;
        Ok(results)
    }

    /// A channel on its way to an image of 16-bit floats.
    pub(super) fn within_half(&mut self, mut channel: Value) -> Value {
        if self.function.is_checked {
            let (overflows, shown) = (self.is_finite_from(channel, HALF_OVERFLOW), [channel]);
            let rule = (Rule::HalfTexel, Number::Float);
            self.add_check(rule, overflows, &shown, std::slice::from_mut(&mut channel));
        }
        channel
    }

    pub(super) fn check_unreachable(&mut self) {
        if self.function.is_checked {
            let always = self.function.values.constant(crate::Type::Bool, 1);
            self.add_check((Rule::Unreachable, Number::Unsigned), always, &[], &mut []);
        }
    }

    /// `index` chooses a descriptor, in the access chain `chain`.
    pub(super) fn check_uniform(&mut self, chain: Id, (id, index): (Id, Value)) {
        let (rule, module) = (Rule::NonUniformIndex, self.module);
        if self.function.is_checked
            && self.function.values.source(index) == Source::Computed
            && rule.consequence(self.shader.dialect.arithmetic()).is_some()
            && !module.has(id, Decoration::NonUniform)
            && !self.non_uniform.get_or_insert_with(|| marked_non_uniform(module)).contains(&chain)
        {
            let check = self.new_check(rule, vec![Scalar::I32; 2]);
            self.emit(Kind::RequireUniform(check), &[index], []);
        }
    }

    fn check_division(&mut self, i: &Spirv, results: &mut [Value]) -> Result<()> {
        let (is_signed, is_remainder) =
            (!matches!(i.op, S::UDiv | S::UMod), !matches!(i.op, S::UDiv | S::SDiv));
        let number = if is_signed { Number::Signed } else { Number::Unsigned };
        let rule = Rule::ZeroDivisor { is_remainder, is_signed };
        self.check(i, 2, (rule, number), results, |this, [_, by]| this.op_with(Op::Eq, by, 0))?;
        let least = u64::MAX << (self.bits_of(i, 2)? - 1);
        match i.op {
            S::SDiv => {
                self.check(i, 2, (Rule::QuotientOverflow, number), results, |this, [a, by]| {
                    let both = [this.op_with(Op::Eq, a, least), this.op_with(Op::Eq, by, !0)];
                    this.op(Op::BoolAnd, both)
                })
            }
            S::SRem | S::SMod => self.check(
                i,
                2,
                (Rule::NegativeRemainder, number),
                results,
                |this, both: [_; 2]| {
                    let signs = this.op(Op::Or, both);
                    this.op_with(Op::SLess, signs, 0)
                },
            ),
            _ => Ok(()),
        }
    }

    fn check_conversion(&mut self, i: &Spirv, results: &mut [Value]) -> Result<()> {
        let (bytes, is_signed) = (self.scalar_of(i.operand(0)?)?.bytes(), i.op == S::ConvertFToS);
        let to = match is_signed {
            true => [Scalar::I8, Scalar::I16, Scalar::I32, Scalar::I64],
            false => [Scalar::U8, Scalar::U16, Scalar::U32, Scalar::U64],
        }[bytes.ilog2() as usize];
        let above = f64::from(8 * bytes - u32::from(is_signed)).exp2();
        let least = if is_signed { -above } else { 0.0 };
        self.check(i, 2, (Rule::Conversion(to), Number::Float), results, |this, [x]| {
            // The fraction is dropped, so all fits that is above the next whole number down.
            let next_float = if this.is_double(x) {
                least.next_down()
            } else {
                (least as f32).next_down().into()
            };
            let is_too_low = this.float_op(Op::FLessEq, x, next_float.min(least - 1.0));
            let is_low_enough = this.float_op(Op::FLess, x, above);
            let is_too_high = this.not(is_low_enough);
            this.op(Op::BoolOr, [is_too_low, is_too_high])
        })
    }

    fn has_no_power(&mut self, [base, exponent]: [Value; 2]) -> Value {
        let is_singular =
            [self.float_op(Op::FEq, base, 0.0), self.float_op(Op::FLessEq, exponent, 0.0)];
        let is_singular = self.op(Op::BoolAnd, is_singular);
        // Direct3D's compilers multiply a small whole power out.
        let constant = self.function.values.bits(exponent).map(|bits| f32::from_bits(bits as u32));
        if self.shader.dialect.arithmetic() == Arithmetic::Direct3d
            && constant.is_some_and(|power| power.fract() == 0.0)
        {
            return is_singular;
        }
        let is_negative = self.float_op(Op::FLess, base, 0.0);
        self.op(Op::BoolOr, [is_negative, is_singular])
    }

    /// Whether a float is finite, and its magnitude at least `least`.
    fn is_finite_from(&mut self, float: Value, least: f64) -> Value {
        let (magnitude, least) = (self.magnitude(float), self.float_like(float, least));
        let is_finite = self.float_op(Op::FLess, magnitude, f64::INFINITY);
        let is_large = self.op(Op::FLessEq, [least, magnitude]);
        self.op(Op::BoolAnd, [is_large, is_finite])
    }

    fn exceeds(&mut self, value: Value, most: u32) -> Value {
        let most = self.bits_like(value, most.into());
        self.op(Op::ULess, [most, value])
    }

    fn bits_of(&mut self, i: &Spirv, operand: usize) -> Result<u32> {
        Ok(8 * self.operand_scalar(i, operand)?.bytes())
    }

    /// Tests each component of `N` operands from `first` on. `breaks` gives whether it is outside.
    fn check<const N: usize>(
        &mut self,
        i: &Spirv,
        first: usize,
        (rule, number): (Rule, Number),
        results: &mut [Value],
        mut breaks: impl FnMut(&mut Self, [Value; N]) -> Value,
    ) -> Result<()> {
        if rule.consequence(self.shader.dialect.arithmetic()).is_none() {
            return Ok(());
        }
        let operands = self.operands::<N>(i, first, number == Number::Signed)?;
        // One scalar operand may serve all components of the result.
        let shares = results.chunks_mut(results.len().div_ceil(operands[0].len()).max(1));
        for (at, results) in shares.enumerate() {
            let shown = std::array::from_fn(|operand| operands[operand][at]);
            let is_outside = breaks(self, shown);
            self.add_check((rule, number), is_outside, &shown, results);
        }
        Ok(())
    }

    fn add_check(
        &mut self,
        (rule, number): (Rule, Number),
        is_outside: Value,
        shown: &[Value],
        results: &mut [Value],
    ) {
        if self.function.values.bits(is_outside) == Some(0) {
            return;
        }
        let types = match number {
            Number::Unsigned => [Scalar::U32, Scalar::U64],
            Number::Signed => [Scalar::I32, Scalar::I64],
            Number::Float => [Scalar::F32, Scalar::F64],
        };
        let types = shown.iter().map(|&value| types[usize::from(self.is_double(value))]).collect();
        let (check, args) = (self.new_check(rule, types), [&[is_outside], shown].concat());
        // Shaders often convert or index first and select afterwards, which drivers have to bear.
        // A division by zero they do not: on a CPU it traps.
        let traps = rule.consequence(self.shader.dialect.arithmetic())
            == Some(Consequence::UndefinedBehaviour)
            && !matches!(rule, Rule::Conversion(_) | Rule::Component(_));
        if traps {
            self.emit(Kind::Trap(check), &args, []);
            return;
        }
        for result in results {
            let (args, ty) = ([&[*result], &args[..]].concat(), self.type_of(*result));
            *result = self.emit(Kind::Poison(check), &args, [ty])[0];
        }
    }

    fn new_check(&mut self, rule: Rule, operands: Vec<Scalar>) -> CheckId {
        self.function.checks.push(Check { word: self.word, rule, operands });
        CheckId(self.function.checks.len() as u32 - 1)
    }
}
