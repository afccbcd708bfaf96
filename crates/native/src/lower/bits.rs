//! Counts, searches and reverses the bits of a word.

use super::*;

impl Lowering<'_> {
    /// The same sixteen bytes for every quad.
    fn bytes(&mut self, byte: impl Fn(u8) -> u8) -> Wide {
        self.table(|lane| u32::from_le_bytes([0, 1, 2, 3].map(|at| byte(lane as u8 % 4 * 4 + at))))
    }

    fn look_up_bytes(&mut self, bytes: Wide, positions: Wide) -> Wide {
        self.each(|this, at| this.g.shuffle(Shuffle::LookUpBytes, &[bytes[at], positions[at]]))
    }

    /// In each byte, the sum of what the functions give for its low and its high four bits.
    fn by_nibbles(&mut self, a: Wide, low: fn(u8) -> u8, high: fn(u8) -> u8) -> Wide {
        let lowered = self.with(P::UShr, a, 4);
        let parts = [(a, low), (lowered, high)].map(|(bits, function)| {
            let (table, nibbles) = (self.bytes(function), self.with(P::And, bits, 0x0f0f_0f0f));
            self.look_up_bytes(table, nibbles)
        });
        self.apply(P::Add, parts)
    }

    pub fn count_bits(&mut self, a: Wide) -> Wide {
        let count = |nibble: u8| nibble.count_ones() as u8;
        let by_byte = self.by_nibbles(a, count, count);
        let summed = self.with(P::Mul, by_byte, 0x0101_0101);
        self.with(P::UShr, summed, 24)
    }

    pub fn reverse_bits(&mut self, a: Wide) -> Wide {
        let by_byte = self.by_nibbles(a, u8::reverse_bits, |nibble| nibble.reverse_bits() >> 4);
        let backwards = self.bytes(|at| at ^ 3);
        self.look_up_bytes(by_byte, backwards)
    }

    pub fn lowest_bit(&mut self, a: Wide) -> Wide {
        let zero = self.splat(0);
        let lowest = self.chain(Op::Sub, Op::And, [zero, a, a]);
        let float = self.apply(P::ToFloat, [lowest]);
        // Without its sign, the top bit converts as the others do.
        let magnitude = self.with(P::And, float, !0 >> 1);
        self.exponent(magnitude)
    }

    pub fn highest_bit(&mut self, a: Wide) -> Wide {
        // With the next bit clear, the conversion cannot round up to another power of two.
        let lowered = self.with(P::UShr, a, 1);
        let thinned = self.apply(P::AndNot, [lowered, a]);
        let float = self.apply(P::ToFloat, [thinned]);
        // A sign makes it larger than 31.
        let exponent = self.exponent(float);
        self.with(P::SMin, exponent, 31)
    }

    /// All ones for zero.
    fn exponent(&mut self, float: Wide) -> Wide {
        let biased = self.with(P::UShr, float, 23);
        let exponent = self.with(P::Sub, biased, 127);
        self.with(P::SMax, exponent, !0)
    }
}
