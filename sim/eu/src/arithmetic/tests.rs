//! The arithmetic agrees with independent implementations: LLVM's software floats, `half`, and the host's library.

use rustc_apfloat::ieee::{Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

use super::rounding::{add_to_odd, half_to_single};
use super::{Rounding, transcendental};

const MODES: [(Rounding, Round); 4] = [
    (Rounding::NearestEven, Round::NearestTiesToEven),
    (Rounding::Up, Round::TowardPositive),
    (Rounding::Down, Round::TowardNegative),
    (Rounding::Zero, Round::TowardZero),
];

/// Floats of every magnitude, many with few bits set so that ties and exact results occur.
fn floats(seed: u64) -> impl Iterator<Item = f32> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let edges = [
        0.0,
        -0.0,
        f32::INFINITY,
        f32::NEG_INFINITY,
        f32::MAX,
        65504.0,
        65520.0,
        1.0,
        -1.0,
        f32::NAN,
    ];
    let random = std::iter::repeat_with(move || {
        let bits = rng.u32(..) & u32::MAX << rng.u32(..24);
        f32::from_bits(if rng.bool() {
            bits
        } else {
            bits & 0x87ff_ffff | 0x3800_0000
        })
    });
    edges.into_iter().chain(random).take(200_000)
}

fn soft(value: f32) -> Single {
    Single::from_bits(value.to_bits().into())
}

#[track_caller]
fn assert_same(actual: u32, expected: impl Float, case: impl std::fmt::Debug) {
    assert!(
        expected.is_nan() || u128::from(actual) == expected.to_bits(),
        "{actual:#x} is not {expected} for {case:?}"
    );
}

#[test]
fn every_half_widens_exactly() {
    for bits in 0..=u16::MAX {
        let (actual, expected) = (half_to_single(bits.into()), half::f16::from_bits(bits).to_f32());
        assert!(
            actual.to_bits() == expected.to_bits() || actual.is_nan() && expected.is_nan(),
            "{bits:#x}"
        );
    }
}

#[test]
fn narrowing_rounds_correctly_in_every_mode() {
    for (rounding, round) in MODES {
        for (x, y) in floats(1).zip(floats(2)) {
            let half: Half = soft(x).convert_r(round, &mut false).value;
            assert_same(rounding.single_to_half(x), half, (x, rounding));

            let double = f64::from(x) * f64::from(y);
            let single: Single = Double::from_bits(double.to_bits().into())
                .convert_r(round, &mut false)
                .value;
            assert_same(rounding.double_to_single(double).to_bits(), single, (double, rounding));

            let integer = i64::from(x.to_bits().cast_signed()) << (y.to_bits() % 32);
            let rounded = rounding.integer_to_float(integer.into(), integer as f32);
            assert_same(
                rounded.to_bits(),
                Single::from_i128_r(integer.into(), round).value,
                (integer, rounding),
            );
        }
    }
}

#[test]
fn a_fused_product_rounds_once_in_every_mode() {
    for (rounding, round) in MODES {
        for ((a, b), c) in floats(3).zip(floats(4)).zip(floats(5)) {
            for c in [c, -(a * b)] {
                let expected = soft(a).mul_add_r(soft(b), soft(c), round).value;
                assert_same(
                    rounding.single_mul_add(a, b, c).to_bits(),
                    expected,
                    (a, b, c, rounding),
                );
            }
        }
    }
}

#[test]
fn a_fused_product_of_halves_rounds_once() {
    let mut rng = fastrand::Rng::with_seed(6);
    for _ in 0..500_000 {
        let halves = [(); 3].map(|()| rng.u32(..1 << 16));
        let ([a, b, c], [x, y, z]) = (
            halves.map(half_to_single),
            halves.map(|bits| Half::from_bits(bits.into())),
        );
        assert_same(
            Rounding::NearestEven.single_to_half(add_to_odd(c, a * b)),
            x.mul_add(y, z).value,
            halves,
        );
    }
}

#[test]
fn math_functions_are_within_an_ulp() {
    let check = |name, x: f32, actual: f64, expected: f64| {
        let (actual, expected) = (actual as f32, expected as f32);
        let close = actual.to_bits().abs_diff(expected.to_bits()) <= 1 || actual.is_nan() && expected.is_nan();
        assert!(close, "{name}({x:e}) is {actual:e}, not {expected:e}");
    };
    for (x, y) in floats(7).zip(floats(8)) {
        let wide = f64::from(x);
        check("exp2", x, transcendental::exp2(wide), wide.exp2());
        check("log2", x, transcendental::log2(wide), wide.log2());
        check("pow", x, transcendental::pow(wide, y.into()), wide.abs().powf(y.into()));
        if x.abs() < 100.0 || !x.is_finite() {
            check("sin", x, transcendental::sin(wide), wide.sin());
            check("cos", x, transcendental::cos(wide), wide.cos());
        }
    }
}
