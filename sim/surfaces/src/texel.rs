//! Conversions between a component's bits in memory and its value in a register.

use std::sync::LazyLock;

use niobe_commands::format::{Numeric, Texel};

use crate::lanes::{self, Lanes, each, limit, round};

/// The component that holds alpha in the sRGB formats, and is stored without the curve.
const SRGB_ALPHA: usize = 3;

/// The linear value of each sRGB code.
static SRGB: LazyLock<[f32; 256]> = LazyLock::new(|| {
    std::array::from_fn(|code| {
        let value = code as f64 / 255.0;
        (if value <= 0.04045 {
            value / 12.92
        } else {
            ((value + 0.055) / 1.055).powf(2.4)
        }) as f32
    })
});

/// The largest unsigned value of a component.
#[inline(always)]
fn unsigned_max(texel: Texel) -> u32 {
    u32::MAX >> (32 - texel.bits)
}

/// The values of one component, taken from the texels' dwords.
#[inline(always)]
pub fn decode(texel: Texel, dwords: &[Lanes<u32>; 4], component: usize) -> Lanes<u32> {
    let position = component as u32 * texel.bits;
    let (dword, spare) = (&dwords[position as usize / 32], 32 - texel.bits);
    let on_top = each(|lane| dword[lane] << (spare - position % 32));
    let unsigned = |lane: usize| on_top[lane] >> spare;
    let signed = |lane: usize| on_top[lane] as i32 >> spare;
    let max = unsigned_max(texel);
    match texel.numeric {
        Numeric::Srgb if component != SRGB_ALPHA => {
            let table = &*SRGB;
            each(|lane| table[usize::from(unsigned(lane) as u8)].to_bits())
        }
        Numeric::Unorm | Numeric::Srgb => each(|lane| (unsigned(lane) as i32 as f32 / max as f32).to_bits()),
        Numeric::Snorm => each(|lane| limit(signed(lane) as f32 / (max / 2) as f32, -1.0, 1.0).to_bits()),
        Numeric::Sint => each(|lane| signed(lane) as u32),
        Numeric::Float if texel.bits == 16 => lanes::from_half(&each(unsigned)),
        Numeric::Uint | Numeric::Float => each(unsigned),
    }
}

/// Adds one component to the texels' dwords. Values saturate and round to nearest; NaN gives 0 in a normalised format.
#[inline(always)]
pub fn encode(texel: Texel, dwords: &mut [Lanes<u32>; 4], component: usize, values: &Lanes<u32>) {
    let max = unsigned_max(texel);
    let signed_max = (max / 2) as i32;
    let float = |lane: usize| {
        Some(f32::from_bits(values[lane]))
            .filter(|value| !value.is_nan())
            .unwrap_or(0.0)
    };
    let bits = match texel.numeric {
        Numeric::Unorm => each(|lane| round(limit(float(lane), 0.0, 1.0) * max as f32) as u32),
        Numeric::Snorm => each(|lane| round(limit(float(lane), -1.0, 1.0) * signed_max as f32) as u32),
        Numeric::Uint => each(|lane| values[lane].min(max)),
        Numeric::Sint => each(|lane| (values[lane] as i32).min(signed_max).max(-signed_max - 1) as u32),
        Numeric::Float if texel.bits == 16 => lanes::to_half(values),
        Numeric::Float => *values,
        Numeric::Srgb => unreachable!("sRGB formats are not writable"),
    };
    let position = component as u32 * texel.bits;
    let dword = &mut dwords[position as usize / 32];
    *dword = each(|lane| dword[lane] | (bits[lane] & max) << (position % 32));
}
