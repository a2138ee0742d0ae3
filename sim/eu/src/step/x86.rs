//! AVX2 and AVX-512.
//!
//! Registers are only aligned to 32 bytes, and an access that crosses a cache line takes more than twice as long. So
//! even AVX-512 works in 256-bit halves; its gain is mask registers and its wider choice of instructions.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::host::Words;
use super::{Compiled, HALF, Host, LANES, Lane, Portable, Work};

/// Proof that the host has AVX2, and AVX-512 too if the parameter says so: only `detect` makes one.
#[derive(Clone, Copy, Debug)]
pub struct X86<const AVX512: bool>(());

macro_rules! features {
    ($host:ty: $($feature:tt),*) => {
        impl $host {
            pub fn detect() -> Option<Self> {
                ($(is_x86_feature_detected!($feature))&&*).then_some(Self(()))
            }

            pub fn compile(self, work: impl Work) -> Compiled {
                // A closure is compiled with the features of the function that it stands in.
                $(#[target_feature(enable = $feature)])*
                fn compile(host: $host, work: impl Work) -> Compiled {
                    Box::new(move |output, gang, port| work.run(host, *output, gang, port))
                }
                // SAFETY: `self` proves that the host has these features.
                unsafe { compile(self, work) }
            }
        }
    };
}

features!(X86<false>: "avx2", "fma", "bmi1", "bmi2", "lzcnt", "popcnt");
features!(X86<true>: "avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl", "fma", "bmi1", "bmi2", "lzcnt", "popcnt");

/// Applies an AVX2 intrinsic to both halves of two vectors.
macro_rules! in_halves {
    ($intrinsic:ident($a:expr, $b:expr)) => {{
        let (a, b): ([__m256i; 2], [__m256i; 2]) = (cast($a), cast($b));
        // SAFETY: this is only used in methods of `X86`, which proves that the host has AVX2.
        cast(unsafe { [$intrinsic(a[0], b[0]), $intrinsic(a[1], b[1])] })
    }};
}

impl<const AVX512: bool> X86<AVX512> {
    /// Blends eight lanes.
    #[inline(always)]
    fn blend_half<T: Lane>(self, mask: u8, chosen: [T; HALF], other: [T; HALF]) -> [T; HALF] {
        let widen = |lanes: [T; HALF]| cast([lanes; 2]);
        // SAFETY: `self` proves that the host has AVX2, and AVX-512 F, BW and VL where they are used.
        unsafe {
            match (AVX512, size_of::<T>()) {
                (true, 1) => cast::<_, [_; 2]>(_mm_mask_blend_epi8(mask.into(), widen(other), widen(chosen)))[0],
                (true, 2) => cast(_mm_mask_blend_epi16(mask, cast(other), cast(chosen))),
                (true, 4) => cast(_mm256_mask_blend_epi32(mask, cast(other), cast(chosen))),
                (true, _) => cast(_mm512_mask_blend_epi64(mask, cast(other), cast(chosen))),
                (false, 4) => {
                    let signs =
                        _mm256_sllv_epi32(_mm256_set1_epi32(mask.into()), cast([31, 30, 29, 28, 27, 26, 25, 24]));
                    cast(_mm256_blendv_ps(cast(other), cast(chosen), cast(signs)))
                }
                (false, _) => Portable.blend(mask.into(), chosen, other),
            }
        }
    }
}

impl<const AVX512: bool> Host for X86<AVX512> {
    const IS_VECTOR: bool = true;

    #[inline(always)]
    fn blend<T: Lane, const N: usize>(self, mask: u16, chosen: [T; N], other: [T; N]) -> [T; N] {
        let [low, high] = mask.to_le_bytes();
        match N {
            HALF => cast(self.blend_half::<T>(low, cast(chosen), cast(other))),
            LANES => {
                let (chosen, other): ([[T; HALF]; 2], [[T; HALF]; 2]) = (cast(chosen), cast(other));
                cast([
                    self.blend_half(low, chosen[0], other[0]),
                    self.blend_half(high, chosen[1], other[1]),
                ])
            }
            _ => Portable.blend(mask, chosen, other),
        }
    }

    #[inline(always)]
    fn mask(self, lanes: [i32; HALF]) -> u8 {
        // SAFETY: `self` proves that the host has AVX, and AVX-512 DQ and VL where they are used.
        unsafe {
            if AVX512 {
                _mm256_movepi32_mask(cast(lanes))
            } else {
                _mm256_movemask_ps(cast(lanes)) as u8
            }
        }
    }

    #[inline(always)]
    fn add(self, a: Words, b: Words) -> Words {
        in_halves!(_mm256_add_epi32(a, b))
    }

    #[inline(always)]
    fn and(self, a: Words, b: Words) -> Words {
        in_halves!(_mm256_and_si256(a, b))
    }

    #[inline(always)]
    fn equal(self, a: Words, b: Words) -> u16 {
        let [low, high]: [[i32; HALF]; 2] = in_halves!(_mm256_cmpeq_epi32(a, b));
        u16::from_le_bytes([self.mask(low), self.mask(high)])
    }

    #[inline(always)]
    fn above(self, a: Words, b: Words) -> u16 {
        !self.equal(in_halves!(_mm256_max_epu32(a, b)), b)
    }

    #[inline(always)]
    fn distances(self, addresses: [u64; LANES], origin: u64) -> Words {
        if !AVX512 {
            return Portable.distances(addresses, origin);
        }
        let [low, high]: [__m512i; 2] = cast(addresses);
        // SAFETY: `self` proves that the host has AVX-512 F.
        unsafe {
            let origin = _mm512_set1_epi64(origin.cast_signed());
            let (low, high) = (_mm512_sub_epi64(low, origin), _mm512_sub_epi64(high, origin));
            cast([_mm512_cvtusepi64_epi32(low), _mm512_cvtusepi64_epi32(high)])
        }
    }
}
