//! Between a texel's bytes and its channels. Tests hold each format to `memory`'s conversions.

use warpscope_kernel::AccessKind;
use warpscope_memory::{Field, Format, Numeric};

use super::loads::Piece;
use super::operations::SIGN;
use super::*;
use crate::parameters::Parameter;

/// Adding this leaves a whole number's two's complement in a float's low bits.
const ROUNDER: f32 = 1.5 * (1 << 23) as f32;

pub(crate) fn can_convert(format: Format, kind: AccessKind) -> bool {
    let encodes = |field: Field| field.numeric != Numeric::Srgb && field.bits != 24;
    format.fields().is_some_and(|mut fields| kind == AccessKind::Load || fields.all(encodes))
}

/// Words, and what is left over.
pub(super) fn texel_pieces(format: Format) -> Vec<Piece> {
    (0..format.bytes())
        .step_by(4)
        .map(|offset| (offset, (format.bytes() - offset).min(4)))
        .collect()
}

fn fields(format: Format) -> impl Iterator<Item = Field> {
    format.fields().expect("only such formats are admitted")
}

impl Lowering<'_> {
    /// `words` are the texel's pieces.
    pub fn decode(&mut self, format: Format, words: &[Wide]) -> [Wide; 4] {
        let mut channels = format.blank().map(|word| self.splat(word));
        for (channel, field) in channels.iter_mut().zip(fields(format)) {
            *channel = self.decode_field(field, words[field.first as usize / 32]);
        }
        let constants = [0, format.blank()[3]].map(|word| self.splat(word));
        format.swizzle.apply(channels, constants)
    }

    fn decode_field(&mut self, Field { first, bits, numeric }: Field, word: Wide) -> Wide {
        if bits == 32 {
            return word;
        }
        let (raw, signed) =
            (self.field_of(word, first % 32, bits), self.sign_extend(word, first % 32, bits));
        match numeric {
            Numeric::Uint => raw,
            Numeric::Sint => signed,
            Numeric::Unorm => self.fraction(raw, bits),
            Numeric::Snorm => {
                let (fraction, least) = (self.fraction(signed, bits - 1), self.real(-1.0));
                self.float(FloatOp::Max, [fraction, least])
            }
            Numeric::Srgb => {
                let table =
                    Address { scale: 4, ..Address::at(self.parameter(Parameter::SrgbTable), 0) };
                let code = self.with(P::And, raw, 0xff);
                self.gather(table, code, 1)[0]
            }
            Numeric::Float => {
                let half = self.with(P::Shl, raw, 15u32.saturating_sub(bits));
                self.apply(P::HalfToFloat, [half])
            }
        }
    }

    /// An integer over the largest of so many bits.
    fn fraction(&mut self, integer: Wide, bits: u32) -> Wide {
        let (whole, largest) = (self.apply(P::ToFloat, [integer]), f64::from((1 << bits) - 1));
        if bits > 16 {
            let largest = self.real(largest as f32);
            return self.float(FloatOp::Div, [whole, largest]);
        }
        // With the reciprocal in two parts, the product rounds as the quotient does.
        let head = largest.recip() as f32;
        let (tail, head) = (self.real((largest.recip() - f64::from(head)) as f32), self.real(head));
        let rest = self.float(FloatOp::Mul, [whole, tail]);
        self.float(FloatOp::Fma, [whole, head, rest])
    }

    /// Returns the texel's pieces.
    pub fn encode(&mut self, format: Format, channels: [Wide; 4]) -> Vec<Wide> {
        let mut words = vec![self.splat(0); format.bytes().div_ceil(4) as usize];
        for (channel, field) in channels.into_iter().zip(fields(format)) {
            let raw = self.encode_field(field, channel);
            let (moved, word) =
                (self.with(P::Shl, raw, field.first % 32), field.first as usize / 32);
            words[word] = self.apply(P::Or, [words[word], moved]);
        }
        words
    }

    fn encode_field(&mut self, Field { bits, numeric, .. }: Field, value: Wide) -> Wide {
        if bits == 32 {
            return value;
        }
        let (largest, largest_signed) = ((1 << bits) - 1, (1 << (bits - 1)) - 1);
        let signed = match numeric {
            Numeric::Uint => return self.with(P::UMin, value, largest),
            Numeric::Float if bits == 16 => return self.apply(P::FloatToHalf, [value]),
            Numeric::Float => return self.unsigned_float(value, bits - 5),
            Numeric::Sint => {
                let capped = self.with(P::SMin, value, largest_signed);
                self.with(P::SMax, capped, !largest_signed)
            }
            Numeric::Snorm => {
                let number = self.chain(Op::FEq, Op::And, [value; 3]);
                self.scaled(number, -1.0, largest_signed)
            }
            Numeric::Unorm | Numeric::Srgb => self.scaled(value, 0.0, largest),
        };
        self.with(P::And, signed, largest)
    }

    /// Clamps, which gives a NaN the least value, and rounds the exact product.
    fn scaled(&mut self, value: Wide, least: f32, largest: u32) -> Wide {
        let [least, one, largest, rounder] =
            [least, 1.0, largest as f32, ROUNDER].map(|it| self.real(it));
        let raised = self.float(FloatOp::Max, [value, least]);
        let clamped = self.float(FloatOp::Min, [raised, one]);
        self.float(FloatOp::Fma, [clamped, largest, rounder])
    }

    /// With five bits of exponent. Finite values stay finite.
    fn unsigned_float(&mut self, value: Wide, mantissa: u32) -> Wide {
        let (infinity, dropped) = (31 << mantissa, 23 - mantissa);
        let positive = self.with(P::Single(FloatOp::Max), value, 0);
        let is_odd = self.field_of(positive, dropped, 1);
        let biased =
            self.with(P::Add, positive, ((1u32 << (dropped - 1)) - 1).wrapping_sub(112 << 23));
        let rounded = self.apply(P::Add, [biased, is_odd]);
        let normal = self.with(P::UShr, rounded, dropped);
        let normal = self.with(P::UMin, normal, infinity - 1);
        // This number's last place is that of a subnormal, so the addition does the rounding.
        let aligner = self.real((1 << (9 - mantissa)) as f32);
        let subnormal = self.chain(Op::FAdd, Op::Sub, [positive, aligner, aligner]);
        let is_subnormal = self.with(P::Single(FloatOp::Less), positive, 113 << 23);
        let finite = self.select(is_subnormal, subnormal, normal);
        let (is_infinite, infinity) =
            (self.with(P::Equal, value, f32::INFINITY.to_bits()), self.splat(infinity));
        let number = self.select(is_infinite, infinity, finite);
        let (magnitude, nan) =
            (self.with(P::And, value, !SIGN), self.with(P::Or, infinity, 1 << (mantissa - 1)));
        let is_nan = self.with(P::Greater, magnitude, f32::INFINITY.to_bits());
        self.select(is_nan, nan, number)
    }
}
