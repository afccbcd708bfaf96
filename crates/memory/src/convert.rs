//! Conversion between a texel's bytes and the values that shaders see.

use std::sync::LazyLock;

use half::f16;

use crate::{Format, Numeric, Packing, Texel};

/// Where a channel's bits are in a texel, and what they stand for.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub first: u32,
    pub bits: u32,
    pub numeric: Numeric,
}

/// The shift and width of each channel in a packed word, red first.
type Fields = &'static [(u32, u32)];

const RGB10_A2: Fields = &[(0, 10), (10, 10), (20, 10), (30, 2)];
const RG11_B10: Fields = &[(0, 11), (11, 11), (22, 10)];
const BGRA8: Fields = &[(16, 8), (8, 8), (0, 8), (24, 8)];
const RGB565: Fields = &[(11, 5), (5, 6), (0, 5)];
const DEPTH24: Fields = &[(0, 24)];

impl Format {
    /// What a shader sees in the channels that the format lacks: 0, 0, 0, 1.
    #[inline]
    pub fn blank(self) -> Texel {
        [0, 0, 0, if self.is_integer() { 1 } else { 1f32.to_bits() }]
    }

    /// Reads the texel at the start of `bytes`. Panics if they are fewer than [`Self::bytes`].
    #[inline]
    pub fn decode(self, bytes: &[u8]) -> Texel {
        let bytes = &bytes[..self.bytes() as usize];
        let mut texel = self.blank();
        match self.packing {
            Packing::Plain { bits: 8, .. } => {
                for (channel, (value, byte)) in texel.iter_mut().zip(bytes).enumerate() {
                    *value = self.channel(channel).decode(u32::from(*byte), 8);
                }
            }
            Packing::Plain { bits: 16, .. } => {
                for (value, pair) in texel.iter_mut().zip(bytes.as_chunks().0) {
                    *value = self.numeric.decode(u16::from_le_bytes(*pair).into(), 16);
                }
            }
            Packing::Plain { bits, .. } => {
                texel = if bits == 64 { [0; 4] } else { texel };
                for (value, word) in texel.iter_mut().zip(bytes.as_chunks().0) {
                    *value = u32::from_le_bytes(*word);
                }
            }
            Packing::Rgb9E5 => texel[..3].copy_from_slice(&decode_shared_exponent(word(bytes))),
            _ => {
                let word = word(bytes);
                for (channel, &(shift, bits)) in self.packed_fields().iter().enumerate() {
                    texel[channel] = self.channel(channel).decode(word >> shift & mask(bits), bits);
                }
            }
        }
        self.swizzled(texel)
    }

    /// Writes a texel to the start of `bytes`. Panics if they are fewer than [`Self::bytes`].
    /// Values round to nearest, and saturate where the format cannot hold them.
    #[inline]
    pub fn encode(self, texel: Texel, bytes: &mut [u8]) {
        let bytes = &mut bytes[..self.bytes() as usize];
        let word = match self.packing {
            Packing::Plain { bits: 8, .. } => {
                for (channel, (byte, value)) in bytes.iter_mut().zip(texel).enumerate() {
                    *byte = self.channel(channel).encode(value, 8) as u8;
                }
                return;
            }
            Packing::Plain { bits: 16, .. } => {
                for (pair, value) in bytes.as_chunks_mut().0.iter_mut().zip(texel) {
                    *pair = (self.numeric.encode(value, 16) as u16).to_le_bytes();
                }
                return;
            }
            Packing::Plain { .. } => {
                for (word, value) in bytes.as_chunks_mut().0.iter_mut().zip(texel) {
                    *word = value.to_le_bytes();
                }
                return;
            }
            Packing::Rgb9E5 => encode_shared_exponent([texel[0], texel[1], texel[2]]),
            _ => self.packed_fields().iter().enumerate().fold(
                0,
                |word, (channel, &(shift, bits))| {
                    word | self.channel(channel).encode(texel[channel], bits) << shift
                },
            ),
        };
        bytes.copy_from_slice(&word.to_le_bytes()[..bytes.len()]);
    }

    /// Alpha is linear even in an sRGB format.
    #[inline]
    fn channel(self, channel: usize) -> Numeric {
        if self.numeric == Numeric::Srgb && channel == 3 { Numeric::Unorm } else { self.numeric }
    }

    /// Red first. `None` unless each channel has up to 32 bits of its own.
    pub fn fields(self) -> Option<impl Iterator<Item = Field>> {
        let field = move |channel: u32| {
            let (first, bits) = match self.packing {
                Packing::Plain { bits, .. } => (channel * u32::from(bits), bits.into()),
                _ => self.packed_fields()[channel as usize],
            };
            Field { first, bits, numeric: self.channel(channel as usize) }
        };
        let has_fields = !matches!(self.packing, Packing::Rgb9E5 | Packing::Plain { bits: 64, .. });
        has_fields.then(|| (0..self.channels()).map(field))
    }

    fn packed_fields(self) -> Fields {
        match self.packing {
            Packing::Bgra8 => BGRA8,
            Packing::Rgb10A2 => RGB10_A2,
            Packing::Rg11B10 => RG11_B10,
            Packing::Rgb565 => RGB565,
            Packing::Depth24 => DEPTH24,
            Packing::Plain { .. } | Packing::Rgb9E5 => &[],
        }
    }
}

/// Channels narrower than 32 bits.
impl Numeric {
    #[inline]
    fn decode(self, raw: u32, bits: u32) -> u32 {
        let signed = (raw << (32 - bits)) as i32 >> (32 - bits);
        match self {
            Self::Uint => raw,
            Self::Sint => signed as u32,
            Self::Unorm => (raw as f32 / mask(bits) as f32).to_bits(),
            Self::Snorm => (signed as f32 / mask(bits - 1) as f32).max(-1.0).to_bits(),
            Self::Srgb => SRGB_TO_LINEAR[raw as u8 as usize].to_bits(),
            // The unsigned 10- and 11-bit floats are halves without the sign and low mantissa.
            Self::Float => {
                f16::from_bits((raw << 15u32.saturating_sub(bits)) as u16).to_f32().to_bits()
            }
        }
    }

    #[inline]
    fn encode(self, value: u32, bits: u32) -> u32 {
        let float = f32::from_bits(value);
        let largest_signed = mask(bits - 1) as i32;
        match self {
            Self::Uint => value.min(mask(bits)),
            Self::Sint => {
                (value as i32).clamp(-largest_signed - 1, largest_signed) as u32 & mask(bits)
            }
            Self::Unorm => scale(float.clamp(0.0, 1.0), mask(bits)) as u32,
            Self::Snorm => scale(float.clamp(-1.0, 1.0), mask(bits - 1)) as u32 & mask(bits),
            Self::Srgb => scale(linear_to_srgb(float.clamp(0.0, 1.0)), mask(bits)) as u32,
            Self::Float if bits == 16 => f16::from_f32(float).to_bits().into(),
            Self::Float => encode_unsigned_float(float, bits - 5),
        }
    }
}

#[inline]
fn mask(bits: u32) -> u32 {
    (1 << bits) - 1
}

fn word(bytes: &[u8]) -> u32 {
    bytes.iter().rev().fold(0, |word, byte| word << 8 | u32::from(*byte))
}

/// The product is exact in 64 bits, so this rounds once. NaN gives 0.
#[inline]
fn scale(value: f32, largest: u32) -> i32 {
    // Adding and removing 1.5 * 2^52 rounds to even, without a library call on baseline x86-64.
    const ROUNDER: f64 = (3u64 << 51) as f64;
    (f64::from(value) * f64::from(largest) + ROUNDER - ROUNDER) as i32
}

static SRGB_TO_LINEAR: LazyLock<[f32; 256]> = LazyLock::new(|| {
    std::array::from_fn(|code| {
        let value = code as f64 / 255.0;
        (if value <= 0.04045 { value / 12.92 } else { ((value + 0.055) / 1.055).powf(2.4) }) as f32
    })
});

/// By 8-bit code.
pub fn srgb_to_linear() -> &'static [f32; 256] {
    &SRGB_TO_LINEAR
}

fn linear_to_srgb(value: f32) -> f32 {
    if value <= 0.003_130_8 { value * 12.92 } else { 1.055 * value.powf(1.0 / 2.4) - 0.055 }
}

/// A float with five bits of exponent and no sign. Finite values stay finite.
fn encode_unsigned_float(value: f32, mantissa_bits: u32) -> u32 {
    let infinity = 31 << mantissa_bits;
    if value.is_nan() {
        return infinity | 1 << (mantissa_bits - 1);
    }
    if value == f32::INFINITY {
        return infinity;
    }
    if value <= 0.0 {
        return 0;
    }
    let exponent = exponent_of(value).clamp(-14, 16);
    let steps = (f64::from(value) * 2f64.powi(mantissa_bits as i32 - exponent)).round_ties_even();
    (((exponent + 14) as u32) << mantissa_bits).saturating_add(steps as u32).min(infinity - 1)
}

fn exponent_of(value: f32) -> i32 {
    (value.to_bits() >> 23 & 0xff) as i32 - 127
}

fn decode_shared_exponent(word: u32) -> [u32; 3] {
    let step = 2f32.powi((word >> 27) as i32 - 24);
    [0, 9, 18].map(|shift| ((word >> shift & 511) as f32 * step).to_bits())
}

fn encode_shared_exponent(rgb: [u32; 3]) -> u32 {
    const LARGEST: f32 = 65408.0;
    let rgb = rgb.map(f32::from_bits).map(|c| if c > 0.0 { c.min(LARGEST) } else { 0.0 });
    let brightest = rgb.into_iter().fold(0.0, f32::max);
    let steps = |value: f32, exponent: i32| (value * 2f32.powi(24 - exponent)).round() as u32;
    let mut exponent = exponent_of(brightest).max(-16) + 16;
    if steps(brightest, exponent) == 512 {
        exponent += 1;
    }
    rgb.into_iter().rev().fold(exponent as u32, |word, value| word << 9 | steps(value, exponent))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encoded(name: &str, values: [f32; 4]) -> u32 {
        let mut bytes = [0; 4];
        Format::from_name(name).unwrap().encode(values.map(f32::to_bits), &mut bytes);
        u32::from_le_bytes(bytes)
    }

    #[test]
    fn floats_round_and_saturate() {
        assert_eq!(encoded("rgba8", [0.5, 2.0, -1.0, f32::NAN]), 0x0000_ff80);
        assert_eq!(encoded("bgra8", [1.0, 0.0, 0.2, 0.0]), 0x00ff_0033);
        assert_eq!(encoded("rgba8_snorm", [-2.0, 1.0, -0.25, 0.0]), 0x00e0_7f81);
        assert_eq!(encoded("srgb8_alpha8", [0.5, 0.0, 1.0, 0.5]), 0x80ff_00bc);
        assert_eq!(encoded("rg16f", [1.0, -2.0, 0.0, 0.0]), 0xc000_3c00);
        assert_eq!(encoded("rgb10_a2", [1.0, 0.0, 0.0, 0.34]), 0x4000_03ff);
        assert_eq!(encoded("r11f_g11f_b10f", [1e30, -1.0, 1.0, 0.0]), 0x7bf | 0x1e0 << 22);
        assert_eq!(encoded("rgb9_e5", [1.0, 0.5, 0.0, 0.0]), 16 << 27 | 128 << 9 | 256);
    }

    #[test]
    fn integers_saturate_and_missing_channels_are_filled() {
        let format = Format::from_name("rg8i").unwrap();
        let mut bytes = [0; 2];
        format.encode([300, -300i32 as u32, 7, 7], &mut bytes);
        assert_eq!(format.decode(&bytes), [127, -128i32 as u32, 0, 1]);
        let red = Format::from_name("r8_snorm").unwrap().decode(&[0x80]);
        assert_eq!(red.map(f32::from_bits), [-1.0, 0.0, 0.0, 1.0]);
    }

    #[test]
    fn a_decoded_texel_survives_a_round_trip_in_every_format() {
        for format in Format::names().filter_map(Format::from_name) {
            for seed in 0..=255u8 {
                let bytes: [u8; 16] = std::array::from_fn(|i| seed.wrapping_mul(2 * i as u8 + 1));
                let (texel, mut again) = (format.decode(&bytes), [0; 16]);
                format.encode(texel, &mut again);
                if format.is_integer() || !texel.iter().any(|c| f32::from_bits(*c).is_nan()) {
                    assert_eq!(format.decode(&again), texel, "{} {bytes:?}", format.name());
                }
            }
        }
    }
}
