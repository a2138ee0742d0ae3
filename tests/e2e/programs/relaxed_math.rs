//! The options for unsafe math relax only some functions of floats. The others keep their accuracy.

use super::repairs::on_each_compiler;
use super::*;

const ITEMS: usize = 64;

unsafe extern "C" {
    safe fn erf(x: f64) -> f64;
    safe fn erfc(x: f64) -> f64;
    safe fn tgamma(x: f64) -> f64;
}

/// An expression of `x` and `y`, its value, and the error in units of the last place that OpenCL allows.
type Function = (&'static str, fn(f64, f64) -> f64, f64);

/// Builds a program of this function alone, since each program gets the options that suit it.
fn check(gpu: &Gpu, ty: &str, options: &str, (expression, exact, ulps): Function) {
    let source = format!(
        "kernel void k(const global float2 *in, global {ty} *out) {{
             {ty} x = in[get_global_id(0)].x, y = in[get_global_id(0)].y;
             out[get_global_id(0)] = {expression};
         }}"
    );
    let mut rng = fastrand::Rng::with_seed(1);
    let inputs = [(); ITEMS].map(|()| [(); 2].map(|()| (rng.f32() * 9.0 - 6.0).exp2()));
    let (input, out) = (gpu.buffer(&inputs), gpu.zeros::<f64>(ITEMS));
    gpu.queue
        .launch(gpu.build(&source, options).kernel("k").args(&[&input, &out]), ITEMS);
    let (results, epsilon) = match ty {
        "float" => (
            gpu.read::<f32>(&out).into_iter().map(f64::from).collect(),
            f32::EPSILON.into(),
        ),
        _ => (gpu.read::<f64>(&out), f64::EPSILON),
    };
    for ([x, y], result) in inputs.into_iter().zip(results) {
        let exact = exact(x.into(), y.into());
        assert!(
            (result - exact).abs() <= ulps * epsilon * exact.abs(),
            "{expression} of {x}, {y} is {result}, not {exact}, under {options}"
        );
    }
}

#[test]
fn functions_of_floats_that_may_not_be_relaxed_are_not() {
    on_each_compiler(|| {
        let gpu = Gpu::open();
        let functions: [Function; 4] = [
            ("erf(x)", |x, _| erf(x), 16.0),
            ("erfc(x)", |x, _| erfc(x), 16.0),
            ("tgamma(x)", |x, _| tgamma(x), 16.0),
            ("fmod(x * -64, y)", |x, y| x * -64.0 % y, 0.0),
        ];
        functions
            .into_iter()
            .for_each(|function| check(&gpu, "float", "-cl-fast-relaxed-math", function));
        let functions: [Function; 2] = [
            ("pow(x, y)", f64::powf, 8192.0),
            ("fma(x, y, -x)", |x, y| x * y - x, 0.5),
        ];
        functions
            .into_iter()
            .for_each(|function| check(&gpu, "float", "-cl-unsafe-math-optimizations", function));
    });
}

#[test]
fn no_function_of_doubles_is_relaxed() {
    for run in [Run::new().gpu("skl"), Run::new().gpu("mtl")] {
        run.test(|| {
            let gpu = Gpu::open();
            // The host's functions have an error of their own.
            let functions: [Function; 3] = [
                ("pow(x, y)", f64::powf, 17.0),
                ("atan(x)", |x, _| x.atan(), 6.0),
                ("tan(x)", |x, _| x.tan(), 6.0),
            ];
            for options in ["-cl-fast-relaxed-math", "-cl-unsafe-math-optimizations"] {
                functions
                    .into_iter()
                    .for_each(|function| check(&gpu, "double", options, function));
            }
        });
    }
}
