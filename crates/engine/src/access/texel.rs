//! Converts the texels of whole batches between their bytes and their channels.

use warpscope_kernel::ops::{f16_to_f32, f32_to_f16};
use warpscope_lanes::{CHUNK, Registers, Slot};
use warpscope_memory::{Format, Numeric, Packing, Swizzle};

use crate::Mask;

/// A texel's bytes in registers.
pub(super) struct TexelBytes<'a> {
    pub format: Format,
    pub slots: &'a [Slot],
    /// In each register.
    pub bytes: usize,
}

impl TexelBytes<'_> {
    /// The bits of a channel, for the common formats that have loops of their own.
    fn common_bits(&self) -> Option<u32> {
        match (self.format.packing, self.format.numeric) {
            _ if self.format.swizzle != Swizzle::NONE => None,
            (Packing::Plain { bits: bits @ (8 | 16), .. }, Numeric::Unorm | Numeric::Uint)
            | (Packing::Plain { bits: bits @ 16, .. }, Numeric::Float) => Some(bits.into()),
            _ => None,
        }
    }

    /// The register that holds a channel, and the bit at which it starts.
    fn place(&self, channel: u32, bits: u32) -> (Slot, u32) {
        let width = 8 * self.bytes as u32;
        (self.slots[(channel * bits / width) as usize], channel * bits % width)
    }

    /// It may overwrite other lanes if it is `alone`.
    #[inline(always)]
    pub fn decode(
        &self,
        registers: &mut Registers,
        results: &[Option<Slot>],
        lanes: &Mask,
        alone: bool,
    ) {
        let Some(bits) = self.common_bits().filter(|_| alone) else {
            return self.decode_lanes(registers, results, lanes);
        };
        let largest = (1 << bits) - 1;
        for ((channel, result), blank) in (0..).zip(results).zip(self.format.blank()) {
            let Some(result) = *result else { continue };
            if channel >= self.format.channels() {
                registers.fill(result, blank.into());
                continue;
            }
            let (slot, shift) = self.place(channel, bits);
            let (values, words) = registers.split(result, slot);
            let raws = words[span(lanes)].iter().map(|word| word >> shift & largest);
            let pairs = values[span(lanes)].iter_mut().zip(raws);
            match self.format.numeric {
                Numeric::Unorm => {
                    for (value, raw) in pairs {
                        *value = (raw as i32 as f32 / largest as f32).to_bits();
                    }
                }
                Numeric::Float => {
                    for (value, raw) in pairs {
                        *value = f16_to_f32(raw).to_bits();
                    }
                }
                _ => {
                    for (value, raw) in pairs {
                        *value = raw;
                    }
                }
            }
        }
    }

    #[inline(always)]
    pub fn encode(&self, registers: &mut Registers, data: &[Slot], lanes: &Mask) {
        let Some(bits) = self.common_bits() else {
            return self.encode_lanes(registers, data, lanes);
        };
        let (largest, numeric) = ((1 << bits) - 1, self.format.numeric);
        self.slots.iter().for_each(|&slot| registers.fill(slot, 0));
        for (channel, &value) in (0..self.format.channels()).zip(data) {
            let (slot, shift) = self.place(channel, bits);
            if value.is_uniform() {
                let raw = encoded(numeric, largest, registers.word(value, 0));
                registers.words_mut(slot).iter_mut().for_each(|word| *word |= raw << shift);
                continue;
            }
            let (words, values) = registers.split(slot, value);
            for (word, &value) in words[span(lanes)].iter_mut().zip(&values[span(lanes)]) {
                *word |= encoded(numeric, largest, value) << shift;
            }
        }
    }

    fn decode_lanes(&self, registers: &mut Registers, results: &[Option<Slot>], lanes: &Mask) {
        for lane in lanes.lanes() {
            let mut bytes = [0; 20];
            for (i, &slot) in self.slots.iter().enumerate() {
                bytes[i * self.bytes..][..4]
                    .copy_from_slice(&registers.word(slot, lane).to_le_bytes());
            }
            for (result, value) in results.iter().zip(self.format.decode(&bytes)) {
                result.iter().for_each(|&result| registers.set(result, lane, value.into()));
            }
        }
    }

    fn encode_lanes(&self, registers: &mut Registers, data: &[Slot], lanes: &Mask) {
        let mask = u32::MAX >> (32 - 8 * self.bytes);
        for lane in lanes.lanes() {
            let mut bytes = [0; 20];
            self.format.encode(std::array::from_fn(|i| registers.word(data[i], lane)), &mut bytes);
            for (i, &slot) in self.slots.iter().enumerate() {
                let word = *bytes[i * self.bytes..].first_chunk().expect("there are spare bytes");
                registers.set(slot, lane, u64::from(u32::from_le_bytes(word) & mask));
            }
        }
    }
}

/// The lanes from the first chunk that has any of these to the last.
#[inline(always)]
fn span(lanes: &Mask) -> std::ops::Range<usize> {
    let end = (u32::BITS - lanes.chunks().leading_zeros()) as usize;
    end.min(lanes.chunks().trailing_zeros() as usize) * CHUNK..end * CHUNK
}

#[inline(always)]
fn encoded(numeric: Numeric, largest: u32, value: u32) -> u32 {
    let float = f32::from_bits(value);
    match numeric {
        Numeric::Unorm => {
            let unit = if float > 0.0 { if float < 1.0 { float } else { 1.0 } } else { 0.0 };
            // Adding 2^52 rounds the exact product, and leaves it in the low bits.
            (f64::from(unit) * f64::from(largest) + (1u64 << 52) as f64).to_bits() as u32
        }
        Numeric::Float => f32_to_f16(float),
        _ => value.min(largest),
    }
}

#[cfg(test)]
mod tests {
    use warpscope_kernel::Type;
    use warpscope_lanes::Layout;

    use super::*;

    #[test]
    fn the_loops_agree_with_single_texels() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut layout = Layout::new(256);
        let [data, words, results] =
            [(); 3].map(|()| [(); 4].map(|()| layout.add(Type::Word, false)));
        let mut registers = Registers::new(&layout);
        let contents = |registers: &Registers, slots: &[Slot]| -> Vec<Vec<u32>> {
            slots.iter().map(|&slot| registers.words(slot).to_vec()).collect()
        };
        for format in Format::names().filter_map(Format::from_name) {
            let bytes = 1 << format.bytes().trailing_zeros().min(2);
            let raw =
                TexelBytes { format, slots: &words[..format.bytes() as usize / bytes], bytes };
            for slot in data {
                registers.words_mut(slot).fill_with(|| match random.bool() {
                    true => (random.f32() * 1.5 - 0.25).to_bits(),
                    false => random.u32(..70_000),
                });
            }
            raw.encode_lanes(&mut registers, &data, &Mask::ALL);
            raw.decode_lanes(&mut registers, &results.map(Some), &Mask::ALL);
            let expected = (contents(&registers, raw.slots), contents(&registers, &results));
            results.iter().for_each(|&slot| registers.fill(slot, 77));
            raw.encode(&mut registers, &data, &Mask::ALL);
            raw.decode(&mut registers, &results.map(Some), &Mask::ALL, true);
            let found = (contents(&registers, raw.slots), contents(&registers, &results));
            assert_eq!(found, expected, "{}", format.name());
        }
    }
}
