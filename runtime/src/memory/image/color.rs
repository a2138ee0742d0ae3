//! A fill colour in the bytes of a format, converted as a kernel's write would be.

use half::f16;
use niobe_commands::format::{Numeric, Texel};

/// A pattern holds whole pixels of any format.
pub const PATTERN_SIZE: usize = super::limits::PIXEL;

/// The channel that sRGB formats store without the curve.
const ALPHA: usize = 3;

/// As many pixels of `color` as fit a pattern. The colour is the bits of four floats or integers.
pub fn pattern(texel: Texel, color: [u32; 4]) -> [u8; PATTERN_SIZE] {
    let (mut pattern, count) = ([0; PATTERN_SIZE], texel.components.count());
    for (index, bytes) in pattern.chunks_exact_mut(texel.bits as usize / 8).enumerate() {
        let channel = texel.components.channel_of(index % count).unwrap_or(0);
        bytes.copy_from_slice(&convert(texel, channel, color[channel]).to_le_bytes()[..bytes.len()]);
    }
    pattern
}

fn convert(texel: Texel, channel: usize, bits: u32) -> u32 {
    let (value, max) = (f32::from_bits(bits), u32::MAX >> (u32::BITS - texel.bits));
    let signed_max = (max / 2).cast_signed();
    // NaN survives the clamp, and the cast makes it 0.
    let scaled =
        |value: f32, low, max: u32| ((value.clamp(low, 1.0) * max as f32).round_ties_even() as i32).cast_unsigned();
    match texel.numeric {
        Numeric::Srgb if channel != ALPHA => scaled(to_srgb(value), 0.0, max),
        Numeric::Unorm | Numeric::Srgb => scaled(value, 0.0, max),
        Numeric::Snorm => scaled(value, -1.0, max / 2),
        Numeric::Uint => bits.min(max),
        Numeric::Sint => bits.cast_signed().clamp(-signed_max - 1, signed_max).cast_unsigned(),
        Numeric::Float if texel.bits == 16 => f16::from_f32(value).to_bits().into(),
        Numeric::Float => bits,
    }
}

fn to_srgb(linear: f32) -> f32 {
    // Not `f32::powf`: every program would load the C math library for it at start-up.
    if linear < 0.003_130_8 {
        12.92 * linear
    } else {
        1.055 * libm::powf(linear, 1.0 / 2.4) - 0.055
    }
}
