//! Which bits of an operation's result are undefined, given those of its operands.
//!
//! The rules are those of Valgrind's Memcheck. A bit of the result counts as defined only if
//! no choice of the operands' undefined bits could change it.

use crate::{Op, Type};

/// One lane of an operand.
#[derive(Clone, Copy, Debug, Default)]
pub struct PartlyDefined {
    /// Anything may stand in the places of the undefined bits.
    pub bits: u64,
    pub undefined: u64,
}

impl PartlyDefined {
    /// The least that it may be as an unsigned number. These bits are surely set.
    fn least(self) -> u64 {
        self.bits & !self.undefined
    }

    /// The greatest that it may be as an unsigned number. All other bits are surely clear.
    fn greatest(self) -> u64 {
        self.bits | self.undefined
    }
}

impl Type {
    /// All the bits that a value has.
    pub fn mask(self) -> u64 {
        match self {
            Self::Bool => 1,
            Self::Word => u32::MAX.into(),
            Self::Double => u64::MAX,
        }
    }
}

impl Op {
    /// Whether some of its result may be defined although an operand is wholly undefined. If not,
    /// and no operand is partly defined, [`Op::undefined_bits`] need not be asked.
    pub fn can_define_bits(self) -> bool {
        use Op::*;
        self.is_select()
            || matches!(self, BoolAnd | BoolOr | And | And64 | Or | Or64 | Mul | Mul64 | MulAdd)
            || matches!(self, Shl | Shl64 | UShr | UShr64 | Join | FToH)
    }

    /// The undefined bits of the result. Operands that the operation lacks must be defined.
    pub fn undefined_bits(self, [a, b, c]: [PartlyDefined; 3]) -> u64 {
        use Op::*;
        let on_masks = |second| self.evaluate(&[a.undefined, second]);
        let undefined = match self {
            _ if a.undefined | b.undefined | c.undefined == 0 => 0,
            SelectBool | Select | Select64 => match (a.undefined, a.bits) {
                (0, 0) => c.undefined,
                (0, _) => b.undefined,
                _ => !0,
            },
            BoolAnd | And | And64 => (a.undefined | b.undefined) & a.greatest() & b.greatest(),
            BoolOr | Or | Or64 => (a.undefined | b.undefined) & !a.least() & !b.least(),
            Xor | Xor64 => a.undefined | b.undefined,
            // These only move or copy bits, so they do the same to the masks.
            Shl | Shl64 | UShr | UShr64 | SShr | SShr64 if b.undefined == 0 => on_masks(b.bits),
            SignExtend8 | SignExtend16 | SignExtend32 | BitReverse | BitReverse64 | Low | High
            | Join => on_masks(b.undefined),
            Add | Add64 => sum(a, b),
            Sub | Sub64 => {
                let least = a.least().wrapping_sub(b.greatest());
                (least ^ a.greatest().wrapping_sub(b.least())) | a.undefined | b.undefined
            }
            Mul | Mul64 => product(a, b).undefined,
            MulAdd => sum(product(a, b), c),
            // A difference in a defined bit settles it.
            Eq | Eq64 | Ne | Ne64 if (a.bits ^ b.bits) & !(a.undefined | b.undefined) != 0 => 0,
            // A half takes the low 16 bits of its word.
            HToF if a.undefined & 0xffff == 0 => 0,
            FToH => 0xffff,
            _ => !0,
        };
        undefined & self.signature().result.mask()
    }
}

/// A carry is undefined where the least and the greatest sums disagree.
fn sum(a: PartlyDefined, b: PartlyDefined) -> u64 {
    let least = a.least().wrapping_add(b.least());
    (least ^ a.greatest().wrapping_add(b.greatest())) | a.undefined | b.undefined
}

fn product(a: PartlyDefined, b: PartlyDefined) -> PartlyDefined {
    // What the undefined bits of `x` reach. The optimiser turns left shifts into products.
    let reach = |x: PartlyDefined, factor: PartlyDefined| {
        if factor.undefined == 0 && factor.bits.is_power_of_two() {
            return x.undefined << factor.bits.trailing_zeros();
        }
        let lowest = x.undefined.trailing_zeros() + factor.greatest().trailing_zeros();
        u64::MAX.checked_shl(lowest).unwrap_or(0)
    };
    PartlyDefined { bits: a.bits.wrapping_mul(b.bits), undefined: reach(a, b) | reach(b, a) }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATTERNS: [u64; 7] = [0, 1, 0x100, 0xff00, 0x8000_0005, 0x5a5a_1234_0000_f00f, !0];

    /// Operands of the operation's types, with each pattern as the bits and as the mask.
    fn samples(op: Op) -> impl Iterator<Item = [PartlyDefined; 3]> {
        let masks: Vec<_> = op.signature().operands().map(Type::mask).collect();
        let count = PATTERNS.len();
        (0..count.pow(2 * masks.len() as u32)).step_by(masks.len().pow(2) | 1).map(move |mut n| {
            std::array::from_fn(|position| {
                let mask = masks.get(position).copied().unwrap_or(0);
                let [bits, undefined] = [n % count, n / count % count].map(|i| PATTERNS[i] & mask);
                n /= count * count;
                PartlyDefined { bits, undefined }
            })
        })
    }

    #[test]
    fn no_undefined_bit_changes_a_defined_one() {
        for &op in Op::ALL {
            for operands in samples(op) {
                let defined = !op.undefined_bits(operands);
                let result = op.evaluate(&operands.map(|operand| operand.bits));
                for flips in PATTERNS {
                    let other = op.evaluate(&operands.map(|x| x.bits ^ (x.undefined & flips)));
                    assert_eq!((result ^ other) & defined, 0, "{op:?} {operands:x?}");
                }
            }
        }
    }

    #[test]
    fn the_other_operations_leave_nothing_of_an_undefined_operand_defined() {
        for &op in Op::ALL.iter().filter(|op| !op.can_define_bits()) {
            let (types, result) = (|| op.signature().operands(), op.signature().result);
            for operands in samples(op) {
                let masks = || operands.iter().zip(types()).filter(|(x, _)| x.undefined != 0);
                if masks().count() > 0 && masks().all(|(x, ty)| x.undefined == ty.mask()) {
                    assert_eq!(op.undefined_bits(operands), result.mask(), "{op:?} {operands:x?}");
                }
            }
        }
    }
}
