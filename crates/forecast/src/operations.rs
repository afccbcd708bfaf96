//! The form of an operation's result, from those of its operands.

use warpscope_kernel::Op;

use super::linear::{Bounds, Linear, SIGNED, UNSIGNED, WORDS};
use super::symbols::{Meaning, Symbols};

/// A mask with more runs of ones than this is not taken apart.
const MOST_RUNS: u32 = 4;

/// How a comparison reads its operands: the least value of a word, and the differences between
/// them for which it holds. `None` for any other operation, `Eq` and `Ne` among them.
pub fn ordering(op: Op) -> Option<(i128, Bounds)> {
    let up_to = |most| Bounds { most, ..Bounds::ALL };
    match op {
        Op::ULess => Some((UNSIGNED, up_to(-1))),
        Op::ULessEq => Some((UNSIGNED, up_to(0))),
        Op::SLess => Some((SIGNED, up_to(-1))),
        Op::SLessEq => Some((SIGNED, up_to(0))),
        _ => None,
    }
}

/// Whether [`Symbols::operate`] can say anything of operands that are not constants.
pub fn is_understood(op: Op) -> bool {
    use Op::*;
    matches!(op, Add | Sub | Mul | MulAdd | Shl | UShr | SShr | And | Or | Xor | Eq | Ne)
        || matches!(op, UDiv | URem | SDiv | SRem | SMod | UMin | UMax | SMin | SMax)
        || matches!(op, BoolAnd | BoolOr)
        || ordering(op).is_some()
}

impl Symbols {
    /// `None` if nothing is known of the result.
    pub fn operate(&mut self, op: Op, operands: &[Linear]) -> Option<Linear> {
        let (a, b) = (operands.first()?, operands.get(1)?);
        let power = || Some(1i128 << (b.word()? % u32::BITS));
        let form = match op {
            Op::Add => self.simplified(a.clone().plus(1, b)),
            Op::Sub => self.simplified(a.clone().plus(-1, b)),
            Op::Mul => product(a, b)?,
            Op::MulAdd => self.simplified(product(a, b)?.plus(1, &operands[2])),
            Op::Shl => a.times(power()?),
            Op::UShr => self.bits(a, power()?, WORDS / power()?),
            Op::SShr => self.divided(a, Bounds::of_word(SIGNED), power()?, 0)?,
            Op::UDiv | Op::URem => {
                let part = usize::from(op == Op::URem);
                self.divided(a, Bounds::of_word(UNSIGNED), b.word()?.into(), part)?
            }
            Op::SDiv | Op::SRem | Op::SMod => {
                // These agree with the unsigned ones while both operands are positive.
                (self.word_bounds(a, SIGNED).least >= 0).then_some(())?;
                let divisor = b.word()?.cast_signed().into();
                self.divided(a, Bounds::of_word(SIGNED), divisor, usize::from(op != Op::SDiv))?
            }
            Op::And => self.common_bits(a, b)?,
            Op::Or => a.clone().plus(1, b).plus(-1, &self.common_bits(a, b)?),
            Op::Xor => a.clone().plus(1, b).plus(-2, &self.common_bits(a, b)?),
            Op::UMin | Op::UMax => self.extreme(a, b, UNSIGNED, op == Op::UMax),
            Op::SMin | Op::SMax => self.extreme(a, b, SIGNED, op == Op::SMax),
            Op::BoolAnd | Op::BoolOr => {
                let deciding = u32::from(op == Op::BoolOr);
                operands.iter().find(|it| it.word() == Some(deciding))?.clone()
            }
            _ => i128::from(self.compare(op, a, b)?).into(),
        };
        Some(form.wrapped())
    }

    /// `a - b` as integers, for words whose least value is `least`.
    pub fn difference(&self, a: &Linear, b: &Linear, least: i128) -> Option<Linear> {
        let [a, b] = [a, b].map(|form| self.exact(form, Bounds::of_word(least)));
        Some(a?.plus(-1, &b?))
    }

    /// A form that is zero just when the words are equal.
    pub fn inequality(&self, a: &Linear, b: &Linear) -> Option<Linear> {
        self.difference(a, b, UNSIGNED).or_else(|| self.difference(a, b, SIGNED))
    }

    /// One of the words, whichever it is.
    pub fn either(&mut self, forms: &[Linear]) -> Option<Linear> {
        let first = forms.first()?;
        if forms.iter().all(|form| form == first) {
            return Some(first.clone());
        }
        let each = forms.iter().map(|form| self.word_bounds(form, UNSIGNED));
        let bounds = each.reduce(Bounds::joined)?;
        Some(self.form(Meaning::Unknown, bounds))
    }

    fn compare(&self, op: Op, a: &Linear, b: &Linear) -> Option<bool> {
        let (difference, holding) = match op {
            Op::Eq | Op::Ne => (self.inequality(a, b)?, Bounds::ZERO),
            _ => {
                let (least, holding) = ordering(op)?;
                (self.difference(a, b, least)?, holding)
            }
        };
        let all = self.bounds(&difference);
        let common = all.within(holding);
        (common.is_empty() || common == all).then_some((common == all) != (op == Op::Ne))
    }

    /// Part 0 is the quotient, and part 1 the remainder.
    fn divided(&mut self, a: &Linear, word: Bounds, divisor: i128, part: usize) -> Option<Linear> {
        let exact = self.exact(a, word).filter(|_| divisor > 0)?;
        self.divide(&exact, divisor).into_iter().nth(part)
    }

    /// `a / unit % count`, for powers of two whose product is at most 2³². Wrapping changes no such
    /// bits.
    fn bits(&mut self, a: &Linear, unit: i128, count: i128) -> Linear {
        let [above, _] = self.divide(a, unit);
        let [_, bits] = self.divide(&above, count);
        bits
    }

    /// `a & b`.
    fn common_bits(&mut self, a: &Linear, b: &Linear) -> Option<Linear> {
        let possible = self.possible_bits(a) & self.possible_bits(b);
        if possible == 0 {
            return Some(Linear::default());
        }
        let (form, mut mask) = b.word().map(|mask| (a, mask)).or(a.word().map(|mask| (b, mask)))?;
        ((mask & !(mask << 1)).count_ones() <= MOST_RUNS).then_some(())?;
        let mut sum = Linear::default();
        while mask != 0 {
            let unit = 1 << mask.trailing_zeros();
            let count = 1 << (mask >> mask.trailing_zeros()).trailing_ones();
            sum = sum.plus(unit, &self.bits(form, unit, count));
            mask &= !((unit * (count - 1)) as u32);
        }
        Some(sum)
    }

    /// The bits that may be set in a word.
    fn possible_bits(&self, form: &Linear) -> u32 {
        let Some(exact) = self.exact(form, Bounds::of_word(UNSIGNED)) else { return u32::MAX };
        let up_to = |most: i128| u32::MAX.unbounded_shr((most as u32).leading_zeros());
        let from = |factor: i128| u32::MAX.unbounded_shl(factor.trailing_zeros());
        // The terms of a sum do not carry while their own bits are apart.
        let apart =
            exact.terms.iter().try_fold(exact.constant as u32, |bits, &(symbol, factor)| {
                let range = self.range(symbol).times(factor);
                let own = up_to(range.most) & from(factor);
                (range.least >= 0 && range.most < WORDS && own & bits == 0).then_some(own | bits)
            });
        let factors = exact.terms.iter().fold(exact.constant, |bits, term| bits | term.1);
        apart.unwrap_or(up_to(self.bounds(&exact).most) & from(factors))
    }

    fn extreme(&mut self, a: &Linear, b: &Linear, least: i128, is_max: bool) -> Linear {
        let [x, y] = [a, b].map(|form| self.word_bounds(form, least));
        let pick = if is_max { i128::max } else { i128::min };
        if x.most <= y.least || y.most <= x.least {
            return if (x.most <= y.least) == is_max { b } else { a }.clone();
        }
        self.form(Meaning::Unknown, Bounds::new(pick(x.least, y.least), pick(x.most, y.most)))
    }
}

fn product(a: &Linear, b: &Linear) -> Option<Linear> {
    let (form, factor) = b.word().map(|word| (a, word)).or(a.word().map(|word| (b, word)))?;
    Some(form.times(factor.cast_signed().into()))
}
