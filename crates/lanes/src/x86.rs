//! AVX2 and AVX-512.

use std::arch::asm;
use std::arch::x86_64::*;
use std::mem::transmute;

use crate::CHUNK;
use crate::simd::{Active, Routine};
use crate::vector::{Isa, OCTET, Vector};

macro_rules! instruction_set {
    ($isa:ident, $has:ident, $with:ident, $within:ident: $($feature:tt)*) => {
        pub(crate) fn $has() -> bool {
            true $(&& is_x86_feature_detected!($feature))*
        }

        #[inline(never)]
        $(#[target_feature(enable = $feature)])*
        pub(crate) fn $within<T>(work: impl FnOnce() -> T) -> T {
            work()
        }

        $(#[target_feature(enable = $feature)])*
        pub(crate) unsafe fn $with<R: Routine>(
            target: *mut R::Target,
            operands: &R::Operands,
            active: &Active,
        ) {
            // SAFETY: the caller vouches for the instruction set and the arguments.
            unsafe { R::run::<$isa>(target, operands, active) }
        }
    };
}

instruction_set!(Avx2, has_avx2, with_avx2, within_avx2: "avx2" "fma" "f16c" "bmi1" "bmi2" "lzcnt" "popcnt");
instruction_set!(Avx512, has_avx512, with_avx512, within_avx512:
    "avx2" "fma" "f16c" "bmi1" "bmi2" "lzcnt" "popcnt" "avx512f" "avx512vl" "avx512dq" "avx512bw" "avx512cd");

#[inline(always)]
pub(crate) fn nonzero_words(words: [u32; 8]) -> u32 {
    let [low, high]: [__m128i; 2] = bytemuck::cast(words);
    // SAFETY: every x86-64 processor has SSE2.
    unsafe {
        // Packing saturates, so a word that is not zero gives a byte that is not.
        let zero = _mm_setzero_si128();
        let bytes = _mm_packs_epi16(_mm_packs_epi32(low, high), zero);
        !_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, zero)) as u32 & 0xff
    }
}

/// Moves in assembly, which the compiler may not assume to be free of races.
macro_rules! racy_moves {
    ($($feature:literal: $name:ident($($arg:ident: $Arg:ty),*) $(-> $out:ident: $Out:ty)?
        { $($assembly:tt)* })*) => {$(
        #[inline]
        #[target_feature(enable = $feature)]
        unsafe fn $name($($arg: $Arg),*) $(-> $Out)? {
            $(let $out;)?
            // SAFETY: the caller vouches for the pointer.
            unsafe { asm!($($assembly)*, options(nostack, preserves_flags)) };
            $($out)?
        }
    )*};
}

racy_moves! {
    "avx2": load_4(from: *mut u32) -> words: __m128i
        { "vmovdqu {}, [{}]", out(xmm_reg) words, in(reg) from }
    "avx2": load_8(from: *mut u32) -> words: __m256i
        { "vmovdqu {}, [{}]", out(ymm_reg) words, in(reg) from }
    "avx512f": load_16(from: *mut u32) -> words: __m512i
        { "vmovdqu32 {}, [{}]", out(zmm_reg) words, in(reg) from }
    "avx2": store_4(to: *mut u32, words: __m128i)
        { "vmovdqu [{}], {}", in(reg) to, in(xmm_reg) words }
    "avx2": store_8(to: *mut u32, words: __m256i)
        { "vmovdqu [{}], {}", in(reg) to, in(ymm_reg) words }
    "avx2": store_some_8(to: *mut u32, words: __m256i, signs: __m256i)
        { "vpmaskmovd [{}], {}, {}", in(reg) to, in(ymm_reg) signs, in(ymm_reg) words }
    "avx512f": store_some_16(to: *mut u32, words: __m512i, bits: u16)
        { "vmovdqu32 [{}] {{{}}}, {}", in(reg) to, in(kreg) bits, in(zmm_reg) words }
}

/// Functions whose bodies need only what their trait asks of the caller.
macro_rules! intrinsics {
    ($(fn $name:ident($($arguments:tt)*) $(-> $Out:ty)? $body:block)*) => {$(
        #[inline(always)]
        unsafe fn $name($($arguments)*) $(-> $Out)? {
            // SAFETY: the caller vouches for the instruction set and the pointers.
            unsafe { $body }
        }
    )*};
}

/// Each lane's bit as its sign.
#[inline]
#[target_feature(enable = "avx2")]
fn signs(bits: u32) -> __m256i {
    _mm256_sllv_epi32(
        _mm256_set1_epi32(bits as i32),
        _mm256_set_epi32(24, 25, 26, 27, 28, 29, 30, 31),
    )
}

#[inline]
#[target_feature(enable = "avx2")]
fn by_sign(signs: __m256i, set: __m256i, clear: __m256i) -> __m256i {
    bytemuck::cast(_mm256_blendv_ps(
        bytemuck::cast(clear),
        bytemuck::cast(set),
        bytemuck::cast(signs),
    ))
}

/// Transposes the 4 × 4 words in each half.
#[inline]
#[target_feature(enable = "avx2")]
fn transpose([a, b, c, d]: [__m256i; 4]) -> [__m256i; 4] {
    let (ab_low, ab_high) = (_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b));
    let (cd_low, cd_high) = (_mm256_unpacklo_epi32(c, d), _mm256_unpackhi_epi32(c, d));
    [
        _mm256_unpacklo_epi64(ab_low, cd_low),
        _mm256_unpackhi_epi64(ab_low, cd_low),
        _mm256_unpacklo_epi64(ab_high, cd_high),
        _mm256_unpackhi_epi64(ab_high, cd_high),
    ]
}

impl Vector for __m256i {
    intrinsics! {
        fn load(from: *mut u32) -> Self { load_8(from) }
        fn store_lanes(self, to: *mut u32, bits: u32) {
            // Some processors are slow at masked stores.
            match bits as u8 {
                0 => {}
                u8::MAX => store_8(to, self),
                _ => store_some_8(to, self, signs(bits)),
            }
        }
        fn splat(word: u32) -> Self { _mm256_set1_epi32(word as i32) }
        fn blend(self, bits: u32, clear: Self) -> Self { by_sign(signs(bits), self, clear) }
        fn pick(self, from: [Self; 2]) -> Self {
            let low = _mm256_permutevar8x32_epi32(from[0], self);
            by_sign(_mm256_slli_epi32(self, 28), _mm256_permutevar8x32_epi32(from[1], self), low)
        }
        fn sub(self, other: Self) -> Self { _mm256_sub_epi32(self, other) }
        fn mul(self, other: Self) -> Self { _mm256_mullo_epi32(self, other) }
        fn or(self, other: Self) -> Self { _mm256_or_si256(self, other) }
        fn min(self, other: Self) -> Self { _mm256_min_epu32(self, other) }
        fn max(self, other: Self) -> Self { _mm256_max_epu32(self, other) }
    }
}

impl Vector for __m512i {
    intrinsics! {
        fn load(from: *mut u32) -> Self { load_16(from) }
        fn store_lanes(self, to: *mut u32, bits: u32) { store_some_16(to, self, bits as u16) }
        fn splat(word: u32) -> Self { _mm512_set1_epi32(word as i32) }
        fn blend(self, bits: u32, clear: Self) -> Self { _mm512_mask_blend_epi32(bits as u16, clear, self) }
        fn pick(self, from: [Self; 2]) -> Self { _mm512_permutex2var_epi32(from[0], self, from[1]) }
        fn sub(self, other: Self) -> Self { _mm512_sub_epi32(self, other) }
        fn mul(self, other: Self) -> Self { _mm512_mullo_epi32(self, other) }
        fn or(self, other: Self) -> Self { _mm512_or_si512(self, other) }
        fn min(self, other: Self) -> Self { _mm512_min_epu32(self, other) }
        fn max(self, other: Self) -> Self { _mm512_max_epu32(self, other) }
    }
}

struct Avx2;
struct Avx512;

impl Isa for Avx2 {
    type Wide = __m256i;
    type Octet = __m256i;

    intrinsics! {
        fn pack(lanes: &[u32; CHUNK]) -> u32 {
            let [a, b, c, d] = transmute::<[u32; CHUNK], [__m256i; 4]>(*lanes);
            let bytes = _mm256_packs_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d));
            let order = _mm256_set_epi32(7, 3, 6, 2, 5, 1, 4, 0);
            _mm256_movemask_epi8(_mm256_permutevar8x32_epi32(bytes, order)) as u32
        }
        fn load_quads(from: [*mut u32; OCTET]) -> [__m256i; 4] {
            let mut pairs = [_mm256_setzero_si256(); 4];
            for (lane, pair) in pairs.iter_mut().enumerate() {
                *pair = _mm256_set_m128i(load_4(from[lane + 4]), load_4(from[lane]));
            }
            transpose(pairs)
        }
        fn store_quads(to: [*mut u32; OCTET], parts: [__m256i; 4]) {
            let pairs = transpose(parts);
            for lane in 0..4 {
                store_4(to[lane], _mm256_castsi256_si128(pairs[lane]));
            }
            for lane in 0..4 {
                store_4(to[lane + 4], _mm256_extracti128_si256(pairs[lane], 1));
            }
        }
    }
}

impl Isa for Avx512 {
    type Wide = __m512i;
    type Octet = __m256i;

    intrinsics! {
        fn pack(lanes: &[u32; CHUNK]) -> u32 {
            let [low, high] = transmute::<[u32; CHUNK], [__m512i; 2]>(*lanes);
            u32::from(_mm512_movepi32_mask(low)) | u32::from(_mm512_movepi32_mask(high)) << 16
        }
        fn load_quads(from: [*mut u32; OCTET]) -> [__m256i; 4] { Avx2::load_quads(from) }
        fn store_quads(to: [*mut u32; OCTET], parts: [__m256i; 4]) { Avx2::store_quads(to, parts) }
    }
}
