//! Floating point: exact where OpenCL asks for that, and otherwise within its limits.

use half::f16;

use super::{apply, assert_close, check_each, group, random, random_floats};
use crate::{Gpu, Kernel};

group!("floats", "": exact_arithmetic, rounding, math_builtins, native_math, half_storage, mandelbrot, gravity);

fn exact_arithmetic(gpu: &Gpu, kernel: &Kernel) {
    check_each(
        gpu,
        kernel,
        random_floats(1, 2000, -100.0, 100.0).as_chunks().0,
        |[a, b, c, _]| {
            [
                a + b,
                a * b - c,
                a.mul_add(b, c),
                a.min(b),
                a.copysign(c),
                a % b,
                a * 32.0,
                if a < b { c.abs() } else { -c },
            ]
        },
    );
}

fn rounding(gpu: &Gpu, kernel: &Kernel) {
    check_each(
        gpu,
        kernel,
        &random(2, 500, |rng| rng.i32(-1200..1200) as f32 / 4.0),
        |a| {
            let (even, byte) = (a.round_ties_even(), a.ceil().clamp(0.0, 255.0));
            [a.floor(), a.ceil(), even, a.round(), a.trunc(), even, byte, a * 1e8].map(|rounded| rounded as i32)
        },
    );
}

fn math_builtins(gpu: &Gpu, kernel: &Kernel) {
    let inputs = random(3, 300, |rng| [rng.f32() * 20.0 - 10.0, rng.f32() * 30.0 + 0.01]);
    for (input, results) in inputs.iter().zip(apply::<_, [f32; 16]>(gpu, kernel, &inputs)) {
        let [x, y] = input.map(f64::from);
        // Each value with the error, in units in the last place, that the OpenCL C specification allows.
        let expected = [
            (x.sin(), 4.0),
            (x.cos(), 4.0),
            (x.tan(), 5.0),
            (x.exp(), 3.0),
            (x.exp2(), 3.0),
            (y.ln(), 3.0),
            (y.log2(), 3.0),
            (y.log10(), 3.0),
            (y.sqrt(), 3.0),
            (y.sqrt().recip(), 2.0),
            (x.cbrt(), 2.0),
            (y.powf(x), 16.0),
            (x.atan2(y), 6.0),
            (x.tanh(), 5.0),
            (x.hypot(y), 4.0),
            (x / y, 2.5),
        ];
        for (result, (value, ulps)) in results.into_iter().zip(expected) {
            let ulp = value.abs().log2().floor().exp2() * f64::from(f32::EPSILON);
            assert_close(result, value, ulps * ulp);
        }
    }
}

fn native_math(gpu: &Gpu, kernel: &Kernel) {
    let inputs = random_floats(4, 300, 0.1, 3.0);
    for (&x, results) in inputs.iter().zip(apply::<_, [f32; 8]>(gpu, kernel, &inputs)) {
        let x = f64::from(x);
        let expected = [
            x.sin(),
            x.cos(),
            x.exp2(),
            x.log2(),
            x.sqrt(),
            x.sqrt().recip(),
            x.recip(),
            x.powf(1.5),
        ];
        for (result, value) in results.into_iter().zip(expected) {
            assert_close(result, value, 1e-3);
        }
    }
}

fn half_storage(gpu: &Gpu, kernel: &Kernel) {
    let finite = Vec::from_iter(
        (0..=u16::MAX)
            .step_by(37)
            .filter(|&bits| f16::from_bits(bits).is_finite()),
    );
    check_each(gpu, kernel, &finite, |bits| {
        f16::from_f32(f16::from_bits(bits).to_f32() * 1.7).to_bits()
    });
}

fn mandelbrot(gpu: &Gpu, kernel: &Kernel) {
    check_each(
        gpu,
        kernel,
        random_floats(5, 4096, -1.5, 1.0).as_chunks().0,
        |[real, imaginary]| {
            let orbit = std::iter::successors(Some((0f32, 0f32)), |(x, y)| {
                Some((x * x - y * y + real, 2.0 * x * y + imaginary))
            });
            orbit.take(64).take_while(|(x, y)| x * x + y * y <= 4.0).count() as u32
        },
    );
}

fn gravity(gpu: &Gpu, kernel: &Kernel) {
    let values = random_floats(6, 4 * 128, 0.0, 4.0);
    let bodies = values.as_chunks::<4>().0;
    for (here, pull) in bodies.iter().zip(apply::<_, [f32; 4]>(gpu, kernel, bodies)) {
        for axis in 0..3 {
            let parts = bodies.iter().map(|body| {
                let towards = [0, 1, 2].map(|d| f64::from(body[d] - here[d]));
                towards[axis] * f64::from(body[3]) / (towards.iter().map(|d| d * d).sum::<f64>() + 0.5).powf(1.5)
            });
            assert_close(pull[axis], parts.sum(), 1e-3);
        }
    }
}
