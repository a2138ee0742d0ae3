//! Integer arithmetic of every width, and atomics.

use fastrand::Rng;

use super::{check_each, group, random};
use crate::{Enqueue, Gpu, Kernel};

group!("integers", "":
    long_arithmetic, long_division, int_builtins, narrow_vectors, saturating_conversions, crc32, atomics,
);

/// Of any magnitude and either sign, but never zero.
fn any_long(rng: &mut Rng) -> i64 {
    (rng.i64(..) >> rng.u32(..62)) | 1
}

fn any_int(rng: &mut Rng) -> i32 {
    (rng.i32(..) >> rng.u32(..30)) | 2
}

fn long_arithmetic(gpu: &Gpu, kernel: &Kernel) {
    check_each(
        gpu,
        kernel,
        &random(1, 500, |rng| [any_long(rng), any_long(rng)]),
        |[a, b]| {
            let signed_high = ((i128::from(a) * i128::from(b)) >> 64) as i64;
            let unsigned_high = ((u128::from(a as u64) * u128::from(b as u64)) >> 64) as i64;
            let (sum, difference, product) = (a.wrapping_add(b), a.wrapping_sub(b), a.wrapping_mul(b));
            [
                sum,
                difference,
                product,
                signed_high,
                unsigned_high,
                a >> (b & 63),
                a << (b & 63),
                a.min(b),
            ]
        },
    );
}

fn long_division(gpu: &Gpu, kernel: &Kernel) {
    check_each(
        gpu,
        kernel,
        &random(2, 500, |rng| [any_long(rng), any_long(rng)]),
        |[a, b]| [a / b, a % b, (a as u64 / b as u64) as i64, (a as u64 % b as u64) as i64],
    );
}

fn int_builtins(gpu: &Gpu, kernel: &Kernel) {
    check_each(
        gpu,
        kernel,
        &random(3, 500, |rng| [any_int(rng), any_int(rng)]),
        |[a, b]| {
            let (x, y) = (i64::from(a), i64::from(b));
            [
                a.leading_zeros() as i32,
                a.count_ones() as i32,
                a.rotate_left(b as u32 % 32),
                a.saturating_add(b),
                (a as u32).saturating_sub(b as u32) as i32,
                a.abs_diff(b) as i32,
                ((x + y) >> 1) as i32,
                ((x + y + 1) >> 1) as i32,
                ((x * y) >> 32) as i32,
                (a >> 17) * (b >> 17),
                a.clamp(-1000, 1 << 20),
                a / b,
                a % b,
                (!a as u32 / b as u32) as i32,
                a & !0x0ff0_f00f | b & 0x0ff0_f00f,
                (x * y + x).clamp(i32::MIN.into(), i32::MAX.into()) as i32,
            ]
        },
    );
}

fn narrow_vectors(gpu: &Gpu, kernel: &Kernel) {
    check_each(
        gpu,
        kernel,
        &random(4, 300, |rng| [(); 16].map(|()| rng.u8(..))),
        |bytes| -> [i16; 8] {
            std::array::from_fn(|i| {
                let mixed = i16::from(bytes[i].saturating_add(bytes[i + 8])) * i16::from(bytes[2 * i] as i8);
                if bytes[2 * i + 1] > 127 { mixed >> 3 } else { mixed }
            })
        },
    );
}

fn saturating_conversions(gpu: &Gpu, kernel: &Kernel) {
    check_each(gpu, kernel, &random(5, 500, any_int), |a| {
        [
            a.clamp(-128, 127),
            a.clamp(0, 255),
            a.clamp(-32_768, 32_767),
            a.clamp(0, 65_535),
        ]
    });
}

fn crc32(gpu: &Gpu, kernel: &Kernel) {
    const POLYNOMIAL: u32 = 0xedb8_8320;
    check_each(
        gpu,
        kernel,
        &random(6, 300, |rng| [(); 21].map(|()| rng.u8(..))),
        |bytes| {
            !bytes.iter().fold(!0, |crc, &byte| {
                (0..8).fold(crc ^ u32::from(byte), |crc, _| {
                    (crc >> 1) ^ if crc & 1 == 1 { POLYNOMIAL } else { 0 }
                })
            })
        },
    );
}

fn atomics(gpu: &Gpu, kernel: &Kernel) {
    let values = random(7, 1024, |rng| rng.i32(-100_000..100_000));
    let (from, cells) = (gpu.buffer(&values), gpu.zeros::<i32>(8));
    gpu.queue.launch(kernel.args(&[&from, &cells]), values.len());
    let fold = |step: fn(i32, i32) -> i32| values.iter().copied().fold(0, step);
    let expected = [
        fold(|a, b| a + b),
        fold(|a, b| a - b),
        fold(i32::min),
        fold(|a, b| (a as u32).max(b as u32) as i32),
        fold(|a, b| a ^ b),
        fold(|a, b| a | b & 0x5555),
        -1024,
        3 * 1024,
    ];
    assert_eq!(gpu.read::<i32>(&cells), expected);
}
