//! Findings of kinds `undefined-result`, `nan` and `non-uniform-index`.

use warpscope_findings::{Finding, Kind, Severity, Site, listed};
use warpscope_kernel::ops::Float;
use warpscope_kernel::{self as kernel, Check, Consequence, Op, Rule, Value};
use warpscope_shader::{Arithmetic, Scalar};

use super::undefined::effect;
use super::{Describer, counted, finding, in_dispatch, site_in};
use crate::dispatch::faults::{Counted, InvocationIndex};
use crate::dispatch::numeric::{BadUse, Cause, NumericFaults, Operands};
use crate::merge::Identity;

/// What there is to say of one bad operation.
struct Account {
    kind: Kind,
    /// Such as `an integer is divided by zero`.
    what: String,
    /// What one invocation does, such as `computes 7 / 0`.
    does: String,
    why: Option<&'static str>,
    help: String,
}

fn account(kind: Kind, what: impl Into<String>, does: String, help: impl Into<String>) -> Account {
    Account { kind, what: what.into(), does, why: None, help: help.into() }
}

impl Account {
    fn because(self, why: &'static str) -> Self {
        Self { why: Some(why), ..self }
    }
}

impl Describer<'_> {
    pub fn numeric(&self, faults: &NumericFaults) -> Vec<Finding> {
        let executed = faults.executed.0.iter().map(|(&check, it)| self.executed(check, it));
        let used = faults.used.0.iter().map(|(&cause, it)| self.used(cause, it));
        // Vectors, unrolling and inlining make many operations of one in the source.
        let mut all: Vec<Finding> = Vec::new();
        for new in executed.chain(used) {
            match all.iter_mut().find(|it| Identity::of_cause(it) == Identity::of_cause(&new)) {
                Some(known) => known.count += new.count,
                None => all.push(new),
            }
        }
        for each in &mut all {
            each.notes.push(format!("{} in this dispatch", counted(each.count, "time", "times")));
        }
        all
    }

    fn executed(&self, check: kernel::CheckId, executed: &Counted<Operands>) -> Finding {
        let check = self.kernel.function.check(check);
        let account = self.outside(check, executed.witness);
        let sites = vec![self.operation_site(check.word, executed.by, &account)];
        let message = account.what.clone();
        account.into_finding(Severity::Error, message, sites, executed.count)
    }

    fn used(&self, cause: Cause, used: &Counted<BadUse>) -> Finding {
        let BadUse { at, is_indirect, made: (maker, operands) } = used.witness;
        let (word, account, severity) = match cause {
            Cause::Outside(check) => {
                let check = self.kernel.function.check(check);
                let severity = match check.rule.consequence(self.dialect().arithmetic()) {
                    Some(Consequence::UndefinedBehaviour) => Severity::Error,
                    _ => Severity::Warning,
                };
                (check.word, self.outside(check, operands), severity)
            }
            Cause::NotFinite(value) => {
                let (word, op) = self.operation_of(value);
                let function = self.run.dispatch.shader.function_at(word);
                (word, not_finite(op, operands, function.as_deref()), Severity::Warning)
            }
        };
        let subject = if is_indirect { "a value that depends on it" } else { "the value" };
        let message = format!("{}, and {subject} {}", account.what, effect(at.1));
        let use_site =
            self.use_site(&Counted { count: used.count, by: used.by, witness: at }, false);
        let sites = vec![self.operation_site(word, maker, &account), use_site];
        account.into_finding(severity, message, sites, used.count)
    }

    /// A shader may leave a constant at zero for its program to set.
    fn zero_constants(&self) -> String {
        let constants = self.run.dispatch.shader.reflection.constants.iter();
        let zeros =
            constants.filter(|it| it.bits == 0 && it.scalar != Scalar::Bool && !it.name.is_empty());
        match listed(zeros.map(|it| format!("`{}`", it.name))) {
            names if names.is_empty() => names,
            names => format!("; if it comes from {names}, now 0, give that with `--spec`"),
        }
    }

    fn operation_of(&self, value: Value) -> (u32, Op) {
        let found = self.kernel.function.instructions().find_map(|i| match i.kind {
            kernel::Kind::Op(op) if i.results[0] == value => Some((i.word, op)),
            _ => None,
        });
        found.expect("only an operation makes an infinity or a NaN")
    }

    fn operation_site(&self, word: u32, by: InvocationIndex, account: &Account) -> Site {
        let by = self.run.invocation(by.0, by.1);
        let label = format!("{} {}", in_dispatch(self.run, by), account.does);
        Site { invocation: Some(by), ..site_in(&self.run.dispatch.shader, word, label, true) }
    }

    fn outside(&self, check: &Check, operands: Operands) -> Account {
        let [a, b] = [0, 1].map(|at| check.operands.get(at).map(|&it| number(it, operands[at])));
        let (a, b) = (a.unwrap_or_default(), b.unwrap_or_default());
        let undefined =
            |what: &str, does, help: &str| account(Kind::UndefinedResult, what, does, help);
        match check.rule {
            Rule::ZeroDivisor { is_remainder, .. } => {
                let (what, sign) = match is_remainder {
                    true => ("a remainder is taken by zero", '%'),
                    false => ("an integer is divided by zero", '/'),
                };
                let help = &format!(
                    "test the divisor first, with `if`, or keep it from zero with `max`{}",
                    self.zero_constants()
                );
                undefined(what, format!("computes {a} {sign} {b}"), help).because(
                    match self.dialect().arithmetic() {
                        Arithmetic::Spirv => {
                            "this is undefined behaviour even if the result is not used, so a \
                             compiler may drop later tests of the divisor"
                        }
                        _ => "the result differs between devices",
                    },
                )
            }
            Rule::QuotientOverflow => undefined(
                "a signed division overflows",
                format!("computes {a} / {b}"),
                "keep the dividend above the least integer, or divide in a wider type",
            ),
            Rule::NegativeRemainder => undefined(
                "a remainder has a negative operand",
                format!("computes {a} % {b}"),
                "add a multiple of the divisor first, as in `(x + n) % n`",
            )
            .because("the result is undefined; NVIDIA's drivers take the operands as unsigned"),
            Rule::LongShift(bits) => undefined(
                &format!("a {bits}-bit value is shifted by {bits} or more"),
                format!("shifts by {a}"),
                &format!("handle that case apart, or mask the count with `& {}`", bits - 1),
            )
            .because("some devices use the low bits of the count, and others shift every bit out"),
            Rule::BitField(bits) => undefined(
                &format!("a bit field does not lie within its {bits} bits"),
                format!("takes {b} bits from bit {a} on"),
                &format!("keep the offset plus the count at {bits} or below"),
            ),
            Rule::Conversion(to) => undefined(
                &format!("a float does not fit the {} that it is converted to", integer_name(to)),
                format!("converts {a}"),
                match to.is_signed() {
                    true => "clamp the float before the conversion",
                    false => "clamp the float first, or go through a signed integer if it is to wrap",
                },
            )
            .because("GPUs mostly give the nearest integer, while drivers for CPUs may wrap"),
            Rule::Power => undefined(
                match a.starts_with('-') && a != "-0" {
                    true => "`pow` has a negative base",
                    false => "`pow` has a base of zero and an exponent that is not positive",
                },
                format!("computes pow({a}, {b})"),
                "multiply a whole power out, or keep the base positive with `abs` or `max`",
            )
            .because("GPUs compute `exp2(y * log2(x))`, a NaN here, unless a compiler multiplies it out"),
            Rule::Angle => undefined(
                "the angle of the point (0, 0) is taken",
                format!("computes the arc tangent of {a} over {b}"),
                "choose an angle for the origin, with a test before the call",
            )
            .because("some devices give 0, and others a NaN or another angle"),
            Rule::ClampBounds { .. } => undefined(
                "the lower bound of `clamp` is above its upper bound",
                format!("clamps between {a} and {b}"),
                "put the bounds in order, or write `min` and `max` in the order that you mean",
            )
            .because("some devices give the upper bound, and others the median of the three values"),
            Rule::StepEdges => undefined(
                "the edges of `smoothstep` do not rise",
                format!("steps from {a} to {b}"),
                "keep the edges apart; a falling step is `1.0 - smoothstep(low, high, x)`",
            ),
            Rule::Component(count) => undefined(
                &format!("an index is outside a vector of {count} components"),
                format!("asks for component {a}"),
                &format!("keep the index below {count}"),
            ),
            Rule::Unreachable => undefined(
                "code that is marked as unreachable is reached",
                "gets here".to_owned(),
                "look for a `switch` with no default, or a function that can end without `return`",
            ),
            Rule::NonUniformIndex => account(
                Kind::NonUniformIndex,
                "an index into an array of resources differs within a subgroup, and is not marked so",
                format!("chooses element {a}, and another of its subgroup element {b}"),
                match self.dialect().vocabulary().non_uniform {
                    Some(mark) if self.dialect().arithmetic() != Arithmetic::Glsl => {
                        format!("put `{mark}(..)` around the index, inside the brackets")
                    }
                    _ => "loop over the elements with an index that is the same in all invocations"
                        .to_owned(),
                },
            )
            .because("on AMD's GPUs the whole subgroup then gets one invocation's resource"),
            Rule::HyperbolicTangent => account(
                Kind::Nan,
                "`tanh` of a large number is a NaN on some drivers",
                format!("computes tanh({a})"),
                "clamp the argument to between -10 and 10, beyond which the result is ±1 anyway",
            )
            .because("a driver may compute it from `exp`, which overflows past 88.7"),
            Rule::HalfTexel => account(
                Kind::Nan,
                "a channel overflows the 16-bit floats of its image",
                format!("stores {a}"),
                "clamp it to 65504, or use a 32-bit format",
            ),
        }
    }
}

impl Account {
    fn into_finding(
        self,
        severity: Severity,
        message: String,
        sites: Vec<Site>,
        count: u64,
    ) -> Finding {
        let notes = self.why.map(str::to_owned).into_iter().collect();
        Finding {
            count,
            sites,
            notes,
            help: Some(self.help),
            ..finding(self.kind, severity, message)
        }
    }
}

/// `function` is the one in the source of which the operation is a step.
fn not_finite(op: Op, operands: Operands, function: Option<&str>) -> Account {
    use Op::*;
    let values: Vec<_> =
        op.float_operands().zip(operands).map(|(it, bits)| float(it, bits)).collect();
    let [a, b, c] = [0, 1, 2].map(|at| values.get(at).map_or("", String::as_str));
    let to = op.float_result().unwrap_or(Float::Single);
    let result = op.evaluate(&operands);
    let overflow = "scale the values down, or clamp them before this";
    let call = |name: &str| (format!("`{name}`"), format!("{name}({})", values.join(", ")));
    let arithmetic = |name: &str, expression| (name.to_owned(), expression);
    let ((name, expression), help) = match op {
        FDiv | DDiv => (
            arithmetic("a division", format!("{a} / {b}")),
            match function {
                Some("normalize") => {
                    "test the vector's length first, and choose a direction for zero"
                }
                Some("inverse") => "test the determinant first",
                _ => "test the divisor first, or keep it away from zero with `max`",
            },
        ),
        FRem | DRem => (arithmetic("a remainder", format!("{a} % {b}")), "test the divisor first"),
        FAdd | DAdd => (arithmetic("a sum", format!("{a} + {b}")), overflow),
        FSub | DSub => (arithmetic("a difference", format!("{a} - {b}")), overflow),
        FMul | DMul => (arithmetic("a product", format!("{a} * {b}")), overflow),
        Fma | DFma | FMulAdd => {
            (arithmetic("a multiply-add", format!("{a} * {b} + {c}")), overflow)
        }
        FMulSub => (arithmetic("a multiply-add", format!("{a} * {b} - {c}")), overflow),
        FSubMul => (arithmetic("a multiply-add", format!("{c} - {a} * {b}")), overflow),
        FMulMul => (arithmetic("a product", format!("{a} * {b} * {c}")), overflow),
        FAddAdd => (arithmetic("a sum", format!("{a} + {b} + {c}")), overflow),
        FSqrt | DSqrt => {
            (call("sqrt"), "keep the argument from being negative, with `max(x, 0.0)`")
        }
        FInverseSqrt | DInverseSqrt => {
            (call("inversesqrt"), "keep the argument above zero, with `max`")
        }
        FLog | FLog2 => (
            call(if op == FLog { "log" } else { "log2" }),
            "keep the argument above zero, with `max`",
        ),
        FAsin | FAcos | FAtanh => {
            (call(&op_name(op)), "clamp the argument: rounding can carry it past -1 or 1")
        }
        FAcosh => (call("acosh"), "keep the argument at 1 or above"),
        FExp | FExp2 => {
            (call(&op_name(op)), "clamp the exponent, or subtract the largest one first")
        }
        FToH | DToHRounded => (
            arithmetic("rounding to 16 bits", format!("{a} as a 16-bit float")),
            "the largest 16-bit float is 65504: clamp to that, or compute and store in 32 bits",
        ),
        DToF | DToFRounded => {
            (arithmetic("rounding to 32 bits", format!("{a} as a float")), overflow)
        }
        FLdexp | DLdexp => (call("ldexp"), overflow),
        _ => (call(&op_name(op)), overflow),
    };
    let name = function.filter(|_| to != Float::Half).map_or(name, |it| format!("`{it}`"));
    let made = if to.value(result).is_nan() { "a NaN" } else { "an infinity" };
    let does = format!("computes {expression} = {}", float(to, result));
    account(Kind::Nan, format!("{name} makes {made}"), does, help)
}

/// Such as `acos`.
fn op_name(op: Op) -> String {
    format!("{op:?}")[1..].to_lowercase()
}

fn integer_name(scalar: Scalar) -> String {
    let sign = if scalar.is_signed() { "signed" } else { "unsigned" };
    format!("{sign} {}-bit integer", 8 * scalar.bytes())
}

fn number(scalar: Scalar, bits: u64) -> String {
    match scalar {
        Scalar::F32 => float(Float::Single, bits),
        Scalar::F64 => float(Float::Double, bits),
        Scalar::I32 => (bits as i32).to_string(),
        Scalar::I64 => (bits as i64).to_string(),
        _ => bits.to_string(),
    }
}

/// The shortest form that tells it from its neighbours.
fn float(float: Float, bits: u64) -> String {
    let text = match (float, float.value(bits)) {
        (Float::Double, value) => format!("{value:?}"),
        (_, value) => format!("{:?}", value as f32),
    };
    text.trim_end_matches(".0").to_owned()
}
