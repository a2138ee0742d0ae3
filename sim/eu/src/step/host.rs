//! The host's vector instruction sets, chosen at run time.
//!
//! The compiler vectorises loops over lanes by itself. Only moving between lanes and bit masks needs intrinsics.

use super::{Compiled, LANES, Lane, Work};

/// Proof that the host has an instruction set, with the operations that depend on it.
pub trait Host: Copy + Send + Sync + 'static {
    /// The lanes of `chosen` whose bit is set in `mask`, and the other lanes of `other`.
    #[inline(always)]
    fn blend<T: Lane, const N: usize>(self, mask: u16, chosen: [T; N], other: [T; N]) -> [T; N] {
        Portable::blend(mask, chosen, other)
    }

    /// A bit for each lane that is -1 rather than 0.
    #[inline(always)]
    fn mask(self, lanes: [i32; LANES]) -> u16 {
        (0..LANES).fold(0, |mask, lane| mask | lanes[lane].cast_unsigned() & Portable::BITS[lane]) as u16
    }

    /// A bit for each lane that passes a test.
    #[inline(always)]
    fn lanes_where(self, test: impl Fn(usize) -> bool) -> u16 {
        let mut lanes = [0; LANES];
        for lane in 0..LANES {
            lanes[lane] = -i32::from(test(lane));
        }
        self.mask(lanes)
    }
}

/// Any host.
#[derive(Clone, Copy, Debug)]
pub struct Portable;

impl Host for Portable {}

impl Portable {
    const BITS: [u32; LANES] = [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768];

    pub fn compile(work: impl Work) -> Compiled {
        Box::new(move |output, gang, port| work.run(Self, *output, gang, port))
    }

    #[inline(always)]
    fn blend<T: Lane, const N: usize>(mask: u16, chosen: [T; N], mut other: [T; N]) -> [T; N] {
        for lane in 0..N {
            other[lane] = if u32::from(mask) & Self::BITS[lane] != 0 { chosen[lane] } else { other[lane] };
        }
        other
    }
}

/// An instruction set that this host has.
#[derive(Clone, Copy, Debug)]
pub enum Tier {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2(x86::Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(x86::Avx512),
}

impl Tier {
    /// All that the host has, from the fastest.
    pub fn available() -> impl Iterator<Item = Self> {
        [
            #[cfg(target_arch = "x86_64")]
            x86::Avx512::detect().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            x86::Avx2::detect().map(Self::Avx2),
            Some(Self::Portable),
        ]
        .into_iter()
        .flatten()
    }

    pub fn compile(self, work: impl Work) -> Compiled {
        match self {
            Self::Portable => Portable::compile(work),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(host) => host.compile(work),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(host) => host.compile(work),
        }
    }
}

/// Makes this thread round to nearest and keep denormals. It may have inherited other modes from the application.
pub fn reset_float_environment() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: this is the value that MXCSR has at start-up, and the one that Rust code assumes.
    unsafe {
        std::arch::asm!("ldmxcsr [{}]", in(reg) &0x1f80u32, options(nostack, readonly));
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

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

    impl Host for Avx2 {
        #[inline(always)]
        fn mask(self, lanes: [i32; LANES]) -> u16 {
            let [low, high]: [__m256; 2] = cast(lanes);
            // SAFETY: `self` proves that the host has AVX.
            unsafe { (_mm256_movemask_ps(low) | _mm256_movemask_ps(high) << 8) as u16 }
        }
    }

    impl Host for Avx512 {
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
                    _ => Portable::blend(mask, chosen, other),
                }
            }
        }

        #[inline(always)]
        fn mask(self, lanes: [i32; LANES]) -> u16 {
            // SAFETY: `self` proves that the host has AVX-512 DQ.
            unsafe { _mm512_movepi32_mask(cast(lanes)) }
        }
    }
}
