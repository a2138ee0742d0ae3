//! AVX2 and AVX-512.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::host::Words;
use super::{Compiled, Host, LANES, Lane, Portable, Work};

macro_rules! host {
        ($name:ident: $($feature:tt),*) => {
            /// Proof that the host has this instruction set: only `detect` makes one.
            #[derive(Clone, Copy, Debug)]
            pub struct $name(());

            impl $name {
                pub fn detect() -> Option<Self> {
                    ($(is_x86_feature_detected!($feature))&&*).then_some(Self(()))
                }

                pub fn compile(self, work: impl Work) -> Compiled {
                    // A closure is compiled with the features of the function that it stands in.
                    $(#[target_feature(enable = $feature)])*
                    fn compile(host: $name, work: impl Work) -> Compiled {
                        Box::new(move |output, gang, port| work.run(host, *output, gang, port))
                    }
                    // SAFETY: `self` proves that the host has these features.
                    unsafe { compile(self, work) }
                }
            }
        };
    }

host!(Avx2: "avx2", "fma", "bmi1", "bmi2", "lzcnt", "popcnt");
host!(Avx512: "avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl", "fma", "bmi1", "bmi2", "lzcnt", "popcnt");

impl Avx2 {
    #[inline(always)]
    fn in_halves(a: Words, b: Words, operation: impl Fn(__m256i, __m256i) -> __m256i) -> Words {
        let (a, b): ([__m256i; 2], [__m256i; 2]) = (cast(a), cast(b));
        cast([operation(a[0], b[0]), operation(a[1], b[1])])
    }
}

impl Host for Avx2 {
    #[inline(always)]
    fn add(self, a: Words, b: Words) -> Words {
        // SAFETY: `self` proves that the host has AVX2.
        Self::in_halves(
            a,
            b,
            #[inline(always)]
            |a, b| unsafe { _mm256_add_epi32(a, b) },
        )
    }

    #[inline(always)]
    fn and(self, a: Words, b: Words) -> Words {
        // SAFETY: `self` proves that the host has AVX2.
        Self::in_halves(
            a,
            b,
            #[inline(always)]
            |a, b| unsafe { _mm256_and_si256(a, b) },
        )
    }

    #[inline(always)]
    fn equal(self, a: Words, b: Words) -> u16 {
        // SAFETY: `self` proves that the host has AVX2.
        self.mask(cast(Self::in_halves(
            a,
            b,
            #[inline(always)]
            |a, b| unsafe { _mm256_cmpeq_epi32(a, b) },
        )))
    }

    #[inline(always)]
    fn above(self, a: Words, b: Words) -> u16 {
        // SAFETY: `self` proves that the host has AVX2.
        !self.equal(
            Self::in_halves(
                a,
                b,
                #[inline(always)]
                |a, b| unsafe { _mm256_max_epu32(a, b) },
            ),
            b,
        )
    }

    #[inline(always)]
    fn mask(self, lanes: [i32; LANES]) -> u16 {
        let [low, high]: [__m256; 2] = cast(lanes);
        // SAFETY: `self` proves that the host has AVX.
        unsafe { (_mm256_movemask_ps(low) | _mm256_movemask_ps(high) << 8) as u16 }
    }
}

impl Host for Avx512 {
    #[inline(always)]
    fn add(self, a: Words, b: Words) -> Words {
        // SAFETY: `self` proves that the host has AVX-512 F.
        cast(unsafe { _mm512_add_epi32(cast(a), cast(b)) })
    }

    #[inline(always)]
    fn and(self, a: Words, b: Words) -> Words {
        // SAFETY: `self` proves that the host has AVX-512 F.
        cast(unsafe { _mm512_and_si512(cast(a), cast(b)) })
    }

    #[inline(always)]
    fn equal(self, a: Words, b: Words) -> u16 {
        // SAFETY: `self` proves that the host has AVX-512 F.
        unsafe { _mm512_cmpeq_epu32_mask(cast(a), cast(b)) }
    }

    #[inline(always)]
    fn above(self, a: Words, b: Words) -> u16 {
        // SAFETY: `self` proves that the host has AVX-512 F.
        unsafe { _mm512_cmpgt_epu32_mask(cast(a), cast(b)) }
    }

    #[inline(always)]
    fn distances(self, addresses: [u64; LANES], origin: u64) -> Words {
        let [low, high]: [__m512i; 2] = cast(addresses);
        // SAFETY: `self` proves that the host has AVX-512 F.
        unsafe {
            let origin = _mm512_set1_epi64(origin.cast_signed());
            let (low, high) = (_mm512_sub_epi64(low, origin), _mm512_sub_epi64(high, origin));
            cast([_mm512_cvtusepi64_epi32(low), _mm512_cvtusepi64_epi32(high)])
        }
    }

    #[inline(always)]
    fn blend<T: Lane, const N: usize>(self, mask: u16, chosen: [T; N], other: [T; N]) -> [T; N] {
        // SAFETY: `self` proves that the host has AVX-512 F, BW and VL.
        unsafe {
            match (N, size_of::<T>()) {
                (LANES, 1) => cast(_mm_mask_blend_epi8(mask, cast(other), cast(chosen))),
                (LANES, 2) => cast(_mm256_mask_blend_epi16(mask, cast(other), cast(chosen))),
                (LANES, 4) => cast(_mm512_mask_blend_epi32(mask, cast(other), cast(chosen))),
                (LANES, 8) => {
                    let (chosen, other): ([__m512i; 2], [__m512i; 2]) = (cast(chosen), cast(other));
                    let low = _mm512_mask_blend_epi64(mask as u8, other[0], chosen[0]);
                    cast([low, _mm512_mask_blend_epi64((mask >> 8) as u8, other[1], chosen[1])])
                }
                _ => Portable.blend(mask, chosen, other),
            }
        }
    }

    #[inline(always)]
    fn mask(self, lanes: [i32; LANES]) -> u16 {
        // SAFETY: `self` proves that the host has AVX-512 DQ.
        unsafe { _mm512_movepi32_mask(cast(lanes)) }
    }
}
