//! Operations on 64-bit values, which take two vectors where a word takes one.

use super::*;

type Halves = [Wide; 2];

fn primitive(op: Op) -> Option<P> {
    use Op::*;
    Some(match op {
        Add64 => P::Add64,
        Sub64 => P::Sub64,
        And64 => P::And,
        Or64 => P::Or,
        Xor64 => P::Xor,
        Eq64 => P::Equal64,
        DAdd => P::Double(FloatOp::Add),
        DSub => P::Double(FloatOp::Sub),
        DMul => P::Double(FloatOp::Mul),
        DDiv => P::Double(FloatOp::Div),
        DFma => P::Double(FloatOp::Fma),
        DSqrt => P::Double(FloatOp::Sqrt),
        DRoundEven => P::Double(FloatOp::RoundEven),
        DFloor => P::Double(FloatOp::Floor),
        DCeil => P::Double(FloatOp::Ceil),
        DTrunc => P::Double(FloatOp::Trunc),
        DEq => P::Double(FloatOp::Equal),
        DNe => P::Double(FloatOp::Unequal),
        DLess => P::Double(FloatOp::Less),
        DLessEq => P::Double(FloatOp::LessEq),
        _ => return None,
    })
}

impl Lowering<'_> {
    /// One with a 64-bit operand or result.
    pub fn double_operation(&mut self, op: Op, operands: [Lowered; 3]) -> Lowered {
        let words = operands
            .map(|it| if let Lowered::Doubles(it) = it { it[0] } else { self.as_words(it) });
        let [a, b, c] =
            operands.map(|it| if let Lowered::Doubles(it) = it { it } else { [words[0]; 2] });
        let result = match op {
            Op::Low | Op::High => {
                return Lowered::Words(self.unzip(a, usize::from(op == Op::High)));
            }
            Op::DToF => return Lowered::Words(self.narrow(a)),
            Op::FToD => self.widen(words[0]),
            Op::Join => self.zip(words[0], words[1]),
            Op::SignExtend32 => {
                let sign = self.with(P::SShr, words[0], 31);
                self.zip(words[0], sign)
            }
            Op::Select64 => {
                let condition = self.widen_mask(words[0]);
                self.doubled(P::Select, [condition, b, c])
            }
            Op::Shl64 | Op::UShr64 | Op::SShr64 => {
                let (count, zero) = (self.with(P::And, words[1], 63), self.splat(0));
                let count = self.zip(count, zero);
                self.between_doubles(op, [a, count, count])
            }
            _ => self.between_doubles(op, [a, b, c]),
        };
        if op.signature().result != Type::Bool {
            return Lowered::Doubles(result);
        }
        let truths = self.unzip(result, 0);
        self.wide_masks.insert(truths, result);
        Lowered::Words(truths)
    }

    fn between_doubles(&mut self, op: Op, [a, b, c]: [Halves; 3]) -> Halves {
        use Op::*;
        let (ones, sign) = (self.splat_double(!0), self.splat_double(1 << 63));
        match op {
            _ if let Some(primitive) = primitive(op) => self.doubled(primitive, [a, b, c]),
            Shl64 => self.doubled(P::Shl64, [a, b]),
            UShr64 => self.doubled(P::UShr64, [a, b]),
            SShr64 => {
                let zero = self.splat_double(0);
                let is_negative = self.doubled(P::Greater64, [zero, a]);
                let magnitude = self.doubled(P::Xor, [a, is_negative]);
                let shifted = self.doubled(P::UShr64, [magnitude, b]);
                self.doubled(P::Xor, [shifted, is_negative])
            }
            Mul64 => {
                let half = self.splat_double(32);
                let [high_a, high_b] = [a, b].map(|it| self.doubled(P::UShr64, [it, half]));
                let [low, x, y] =
                    [[a, b], [high_a, b], [a, high_b]].map(|it| self.doubled(P::UProduct, it));
                let crossed = self.doubled(P::Add64, [x, y]);
                let raised = self.doubled(P::Shl64, [crossed, half]);
                self.doubled(P::Add64, [low, raised])
            }
            SLess64 => self.doubled(P::Greater64, [b, a]),
            ULess64 => {
                let signed = [b, a].map(|it| self.doubled(P::Xor, [it, sign]));
                self.doubled(P::Greater64, signed)
            }
            Ne64 | SLessEq64 | ULessEq64 => {
                let opposite =
                    [(Ne64, Eq64), (SLessEq64, SLess64)].into_iter().find(|it| it.0 == op);
                let opposite = self.between_doubles(opposite.map_or(ULess64, |it| it.1), [b, a, a]);
                self.doubled(P::Xor, [opposite, ones])
            }
            UMin64 | UMax64 | SMin64 | SMax64 => {
                let less = if matches!(op, UMin64 | UMax64) { ULess64 } else { SLess64 };
                let is_less = self.between_doubles(less, [a, b, b]);
                self.doubled(
                    P::Select,
                    if matches!(op, UMin64 | SMin64) { [is_less, a, b] } else { [is_less, b, a] },
                )
            }
            DMin | DMax => {
                let chosen = self.doubled(
                    P::Double(if op == DMin { FloatOp::Min } else { FloatOp::Max }),
                    [a, b],
                );
                let is_nan = self.doubled(P::Double(FloatOp::Unequal), [b, b]);
                self.doubled(P::Select, [is_nan, a, chosen])
            }
            DInverseSqrt => {
                let (one, root) = (
                    self.splat_double(1f64.to_bits()),
                    self.doubled(P::Double(FloatOp::Sqrt), [a]),
                );
                self.doubled(P::Double(FloatOp::Div), [one, root])
            }
            _ => unreachable!("only operations that have machine code are admitted"),
        }
    }

    pub fn doubled<const N: usize>(&mut self, op: P, args: [Halves; N]) -> Halves {
        [0, 1].map(|half| self.apply(op, args.map(|arg| arg[half])))
    }

    pub fn splat_double(&mut self, bits: u64) -> Halves {
        [self.each(|this, _| this.g.given(Class::Vector, Source::Splat(bits))); 2]
    }

    /// Each word twice.
    fn repeat(&mut self, words: Wide) -> Halves {
        let lanes = self.g.lanes;
        [0, 1].map(|half| {
            self.each(|this, at| this.g.permute(words[at], |lane| (half * lanes + lane) / 2))
        })
    }

    pub fn widen_mask(&mut self, truths: Wide) -> Halves {
        self.wide_masks.get(&truths).copied().unwrap_or_else(|| self.repeat(truths))
    }

    pub fn zip(&mut self, low: Wide, high: Wide) -> Halves {
        if let (Some(low), Some(high)) = (self.word_of(low), self.word_of(high)) {
            return self.splat_double(u64::from(high) << 32 | u64::from(low));
        }
        let is_high = [self.table(|lane| (lane as u32 % 2).wrapping_neg()); 2];
        let (low, high) = (self.repeat(low), self.repeat(high));
        self.doubled(P::Select, [is_high, high, low])
    }

    /// The low words, or for 1 the high ones.
    pub fn unzip(&mut self, halves: Halves, word: usize) -> Wide {
        let lanes = self.g.lanes;
        let [first, second] = halves.map(|half| {
            self.each(|this, at| this.g.permute(half[at], |lane| (2 * lane + word) % lanes))
        });
        let is_second = self.table(|lane| u32::from(lane % lanes >= lanes / 2).wrapping_neg());
        self.select(is_second, second, first)
    }

    pub fn widen(&mut self, floats: Wide) -> Halves {
        let upper = Shuffle::Extract(Part::new(self.g.lanes / 2, 1));
        let second = self.each(|this, at| this.g.shuffle(upper, &[floats[at]]));
        self.doubled(P::Widen, [[floats, second]])
    }

    pub fn narrow(&mut self, halves: Halves) -> Wide {
        let (upper, [first, second]) =
            (Shuffle::Insert(Part::new(self.g.lanes / 2, 1)), self.doubled(P::Narrow, [halves]));
        self.each(|this, at| this.g.shuffle(upper, &[first[at], second[at]]))
    }
}
