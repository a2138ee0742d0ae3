//! The host's vector instruction sets, chosen at run time.
//!
//! The compiler vectorises loops over lanes by itself. Intrinsics are needed to move between lanes and bit masks, and
//! for addresses, whose lanes are also used one by one.

#[cfg(target_arch = "x86_64")]
use super::x86::X86;
use super::{Compiled, HALF, LANES, Lane, Work};

pub type Words = [u32; LANES];

/// Proof that the host has an instruction set, with the operations that depend on it.
pub trait Host: Copy + Send + Sync + 'static {
    /// Whether it has vectors that make specialised loops worth their size.
    const IS_VECTOR: bool = false;

    /// The lanes of `chosen` whose bit is set in `mask`, and the other lanes of `other`.
    #[inline(always)]
    fn blend<T: Lane, const N: usize>(self, mask: u16, chosen: [T; N], mut other: [T; N]) -> [T; N] {
        for lane in 0..N {
            other[lane] = if u32::from(mask) & Portable::BITS[lane] != 0 {
                chosen[lane]
            } else {
                other[lane]
            };
        }
        other
    }

    /// A bit for each lane that is -1 rather than 0.
    #[inline(always)]
    fn mask(self, lanes: [i32; HALF]) -> u8 {
        (0..HALF).fold(0, |mask, lane| {
            mask | lanes[lane].cast_unsigned() & Portable::BITS[lane]
        }) as u8
    }

    #[inline(always)]
    fn add(self, a: Words, b: Words) -> Words {
        std::array::from_fn(|lane| a[lane].wrapping_add(b[lane]))
    }

    #[inline(always)]
    fn and(self, a: Words, b: Words) -> Words {
        std::array::from_fn(|lane| a[lane] & b[lane])
    }

    #[inline(always)]
    fn equal(self, a: Words, b: Words) -> u16 {
        self.lanes_where::<LANES>(|lane| a[lane] == b[lane])
    }

    #[inline(always)]
    fn above(self, a: Words, b: Words) -> u16 {
        self.lanes_where::<LANES>(|lane| a[lane] > b[lane])
    }

    /// A bit for each lane whose address is where an array of `T` at the first lane's address has that element.
    #[inline(always)]
    fn contiguous<T>(self, addresses: Words) -> u16 {
        let ramp = std::array::from_fn(|lane| (lane * size_of::<T>()) as u32);
        self.equal(addresses, self.add(ramp, [addresses[0]; LANES]))
    }

    /// How far each address lies after `origin`, or `u32::MAX` if that is negative or does not fit.
    #[inline(always)]
    fn distances(self, addresses: [u64; LANES], origin: u64) -> Words {
        std::array::from_fn(|lane| addresses[lane].wrapping_sub(origin).min(u32::MAX.into()) as u32)
    }

    /// A bit for each of the first `N` lanes that passes a test.
    #[inline(always)]
    fn lanes_where<const N: usize>(self, test: impl Fn(usize) -> bool) -> u16 {
        let mut lanes = [[0; HALF]; 2];
        for lane in 0..N {
            lanes[lane / HALF][lane % HALF] = -i32::from(test(lane));
        }
        u16::from_le_bytes([self.mask(lanes[0]), self.mask(lanes[1])])
    }
}

/// Any host.
#[derive(Clone, Copy, Debug)]
pub struct Portable;

impl Host for Portable {}

impl Portable {
    const BITS: [u32; LANES] = [
        1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768,
    ];

    pub fn compile(work: impl Work) -> Compiled {
        Box::new(move |output, gang, port| work.run(Self, *output, gang, port))
    }
}

/// An instruction set that this host has.
#[derive(Clone, Copy, Debug)]
pub enum Tier {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2(X86<false>),
    #[cfg(target_arch = "x86_64")]
    Avx512(X86<true>),
}

impl Tier {
    /// All that the host has, from the fastest.
    pub fn available() -> impl Iterator<Item = Self> {
        [
            #[cfg(target_arch = "x86_64")]
            X86::<true>::detect().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            X86::<false>::detect().map(Self::Avx2),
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
