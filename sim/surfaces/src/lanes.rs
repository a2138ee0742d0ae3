//! One value per SIMD lane, and its place in a message's registers.
//!
//! Everything works on all sixteen lanes, enabled or not, in loops without branches that the compiler turns into
//! host vector code. So each step must be harmless on the garbage that a disabled lane holds.

use std::num::NonZero;

use half::f16;
use half::slice::HalfFloatSliceExt;

/// The most lanes that a message has.
pub const LANES: usize = 16;

/// The size of a register in bytes.
pub const REGISTER: usize = 32;

/// One `T` per lane.
pub type Lanes<T> = [T; LANES];

/// Four channels or components, as the bits of floats or integers.
pub type Color = [Lanes<u32>; 4];

/// The lanes whose values `f` gives. Unlike `array::from_fn`, this always takes on its caller's target features.
#[inline(always)]
pub fn each<T: Copy + Default>(f: impl Fn(usize) -> T) -> Lanes<T> {
    let mut lanes = [T::default(); LANES];
    for (lane, value) in lanes.iter_mut().enumerate() {
        *value = f(lane);
    }
    lanes
}

/// Declares a function that is compiled for several levels of host SIMD, of which the best is chosen at run time.
macro_rules! vectorised {
    ($function:item) => {
        #[multiversion::multiversion(targets("x86_64+avx512f+avx512vl+avx512bw+avx512dq", "x86_64+avx2"))]
        $function
    };
}
pub(crate) use vectorised;

/// Widens halves, held in the low bits, to the bits of singles.
#[inline(always)]
pub fn from_half(bits: &Lanes<u32>) -> Lanes<u32> {
    let mut singles = [0.0; LANES];
    each(|lane| f16::from_bits(bits[lane] as u16)).convert_to_f32_slice(&mut singles);
    each(|lane| singles[lane].to_bits())
}

/// Rounds the bits of singles to the nearest halves.
#[inline(always)]
pub fn to_half(bits: &Lanes<u32>) -> Lanes<u32> {
    let mut halves = [f16::ZERO; LANES];
    halves.convert_from_f32_slice(&each(|lane| f32::from_bits(bits[lane])));
    each(|lane| u32::from(halves[lane].to_bits()))
}

/// Limits `value` to `low..=high`. NaN gives `low`.
#[inline(always)]
pub fn limit(value: f32, low: f32, high: f32) -> f32 {
    let above = if value > low { value } else { low };
    if above < high { above } else { high }
}

/// Rounds to the nearest integer, ties to even, saturating at ±2²². `as i32` would not vectorise.
#[inline(always)]
pub fn round(value: f32) -> i32 {
    const RANGE: f32 = (1 << 22) as f32;
    // Near this number the last bit of a float is worth 1.
    const SHIFT: f32 = 3.0 * RANGE;
    (limit(value, -RANGE, RANGE) + SHIFT).to_bits() as i32 - SHIFT.to_bits() as i32
}

/// A payload that holds one dword per lane for each of its parameters.
#[derive(Clone, Copy)]
pub struct Parameters<'a> {
    /// The registers after the header.
    pub bytes: &'a [u8],
    /// The message's lanes: 8 or 16.
    pub lanes: usize,
}

impl Parameters<'_> {
    /// Parameter `index`. Trailing parameters may be left out of a message, and are then zero.
    #[inline(always)]
    pub fn get(self, index: usize) -> Lanes<u32> {
        const HALF: usize = LANES / 2;
        let mut values = [0; LANES];
        let registers = self
            .bytes
            .as_chunks::<REGISTER>()
            .0
            .iter()
            .skip(index * self.lanes / HALF);
        for (half, register) in values
            .as_chunks_mut::<HALF>()
            .0
            .iter_mut()
            .zip(registers)
            .take(self.lanes / HALF)
        {
            for (value, bytes) in half.iter_mut().zip(register.as_chunks().0) {
                *value = u32::from_le_bytes(*bytes);
            }
        }
        values
    }
}

/// Stores the low `N` bytes of the values of the lanes in `mask`, side by side.
#[inline(always)]
pub fn store<const N: usize>(values: &Lanes<u32>, mask: u16, registers: &mut [u8]) {
    let low = |lane: usize| -> [u8; N] { std::array::from_fn(|byte| values[lane].to_le_bytes()[byte]) };
    let slots = registers.as_chunks_mut::<N>().0;
    if let (u16::MAX, Some(slots)) = (mask, slots.first_chunk_mut::<LANES>()) {
        slots.iter_mut().enumerate().for_each(|(lane, slot)| *slot = low(lane));
    } else {
        enabled(mask).for_each(|lane| slots[lane] = low(lane));
    }
}

/// The lanes in `mask`, lowest first.
#[inline(always)]
pub fn enabled(mut mask: u16) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = NonZero::new(mask)?.trailing_zeros() as usize;
        mask &= mask - 1;
        Some(lane)
    })
}
