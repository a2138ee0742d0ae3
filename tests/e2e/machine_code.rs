//! Kernels that make the compiler emit what the kernel suite does not, on each generation of the software GPU.

use niobe_tests::prelude::*;
use niobe_tests::suite::Group;

const ITEMS: usize = 256;

fn on_each_gpu(body: fn()) {
    for gpu in ["tgl", "skl", "icl", "dg2", "mtl"] {
        println!("on {gpu}");
        Run::new().gpu(gpu).flag("EnableFP64Emulation", 1).test(body);
    }
}

/// Runs a kernel `k(const global I *, global O *)` with one work-item for each input.
fn apply<I: bytemuck::Pod, O: bytemuck::Pod>(source: &str, options: &str, inputs: &[I]) -> Vec<O> {
    let gpu = Gpu::open();
    let (from, to) = (gpu.buffer(inputs), gpu.zeros::<O>(inputs.len()));
    gpu.queue.launch(
        gpu.build(source, options).kernel("k").args(&[&from, &to]),
        NdRange::grouped([inputs.len()], [64]),
    );
    gpu.read(&to)
}

fn random<T>(mut value: impl FnMut(&mut fastrand::Rng) -> T) -> Vec<T> {
    let mut rng = fastrand::Rng::with_seed(1);
    (0..ITEMS).map(|_| value(&mut rng)).collect()
}

#[test]
fn unoptimised_kernels_give_the_same_results() {
    on_each_gpu(|| {
        Group {
            options: "-cl-opt-disable",
            ..*Group::named("control")
        }
        .check(&Gpu::open())
    });
}

#[test]
fn double_arithmetic_is_correctly_rounded_whether_native_or_emulated() {
    const SOURCE: &str = "
        #pragma OPENCL EXTENSION cl_khr_fp64 : enable
        kernel void k(const global double2 *in, global double8 *out) {
            double x = in[get_global_id(0)].x, y = in[get_global_id(0)].y;
            out[get_global_id(0)] = (double8)(x + y, x * y, x / y, sqrt(fabs(x)), fma(x, y, x), floor(x), as_long(y), (float)x);
        }";
    on_each_gpu(|| {
        let inputs = random(|rng| [(); 2].map(|()| (rng.f64() - 0.5) * 2f64.powi(rng.i32(-60..60))));
        for ([x, y], results) in inputs.iter().zip(apply::<_, [f64; 8]>(SOURCE, "", &inputs)) {
            let expected = [
                x + y,
                x * y,
                x / y,
                x.abs().sqrt(),
                x.mul_add(*y, *x),
                x.floor(),
                y.to_bits().cast_signed() as f64,
                (*x as f32).into(),
            ];
            assert_eq!(results, expected, "for {x} and {y}");
        }
    });
}

#[test]
fn single_division_and_square_root_are_correctly_rounded_on_request() {
    const SOURCE: &str = "
        kernel void k(const global float2 *in, global float2 *out) {
            float2 pair = in[get_global_id(0)];
            out[get_global_id(0)] = (float2)(pair.x / pair.y, sqrt(pair.x));
        }";
    on_each_gpu(|| {
        let inputs = random(|rng| [(); 2].map(|()| f32::from_bits(rng.u32(1..f32::INFINITY.to_bits()))));
        let results = apply::<_, [f32; 2]>(SOURCE, "-cl-fp32-correctly-rounded-divide-sqrt", &inputs);
        assert_same(&results, &Vec::from_iter(inputs.iter().map(|[x, y]| [x / y, x.sqrt()])));
    });
}

#[test]
fn conversions_round_in_the_direction_that_they_name() {
    const SOURCE: &str = "
        kernel void k(const global long *in, global float8 *out) {
            long wide = in[get_global_id(0)];
            int narrow = wide >> 32;
            out[get_global_id(0)] = (float8)(
                convert_float_rte(wide), convert_float_rtn(wide), convert_float_rtp(wide), convert_float_rtz(wide),
                convert_float_rte(narrow), convert_float_rtn(narrow), convert_float_rtp(narrow), convert_float_rtz(narrow));
        }";
    on_each_gpu(|| {
        let rounded = |value: i64| {
            let nearest = value as f32;
            let down = if nearest as i128 > value.into() {
                nearest.next_down()
            } else {
                nearest
            };
            let up = if (nearest as i128) < value.into() {
                nearest.next_up()
            } else {
                nearest
            };
            [nearest, down, up, if value < 0 { up } else { down }]
        };
        let inputs = random(|rng| rng.i64(..));
        let expected = Vec::from_iter(inputs.iter().map(|&wide| [rounded(wide), rounded(wide >> 32)]));
        assert_same(&apply::<_, [[f32; 4]; 2]>(SOURCE, "", &inputs), &expected);
    });
}

#[test]
fn subgroup_block_reads_and_writes_interleave_lanes() {
    const SOURCE: &str = "
        __attribute__((intel_reqd_sub_group_size(16)))
        kernel void k(const global uint *in, global uint *out) {
            size_t first = get_global_id(0) / 16 * 64;
            uint4 column = intel_sub_group_block_read4(in + first);
            intel_sub_group_block_write4(out + first, column.wzyx);
        }";
    on_each_gpu(|| {
        let inputs = random(|rng| [(); 4].map(|()| rng.u32(..)));
        let blocks = inputs.as_flattened().chunks(64);
        let expected = Vec::from_iter(blocks.flat_map(|block| block.chunks(16).rev().flatten().copied()));
        assert_same(apply::<_, [u32; 4]>(SOURCE, "", &inputs).as_flattened(), &expected);
    });
}

#[test]
fn subgroups_take_turns_at_a_spin_lock() {
    const SOURCE: &str = "
        __attribute__((intel_reqd_sub_group_size(16)))
        kernel void k(const global uint *in, volatile global uint *out) {
            if (get_global_id(0) % 16 == 0) {
                while (atomic_cmpxchg(&out[0], 0, 1) != 0) {}
                out[1] += in[get_global_id(0)];
                mem_fence(CLK_GLOBAL_MEM_FENCE);
                atomic_xchg(&out[0], 0);
            }
        }";
    on_each_gpu(|| {
        let inputs = random(|rng| rng.u32(..1000));
        assert_eq!(
            apply::<_, u32>(SOURCE, "", &inputs)[..2],
            [0, inputs.iter().step_by(16).sum()]
        );
    });
}

#[test]
fn saturating_and_wide_integer_builtins_are_exact_near_the_ends_of_their_range() {
    const SOURCE: &str = "
        kernel void k(const global long2 *in, global long8 *out) {
            long x = in[get_global_id(0)].x, y = in[get_global_id(0)].y;
            int a = x >> 32, b = y >> 32;
            out[get_global_id(0)] = (long8)(add_sat(x, y), sub_sat(x, y), add_sat((ulong)x, (ulong)y), sub_sat((ulong)x, (ulong)y),
                                            mul_hi(x, y), mad_sat(a, b, a), sub_sat((uint)a, (uint)b), hadd(a, b));
        }";
    on_each_gpu(|| {
        let edges = [i64::MIN, i64::MIN + 1, i64::MAX, -1, 0, 1 << 32];
        let inputs = random(|rng| [(); 2].map(|()| edges.get(rng.usize(..8)).copied().unwrap_or_else(|| rng.i64(..))));
        let expected = inputs.iter().map(|&[x, y]| {
            let ([ux, uy], [a, b]) = ([x, y].map(i64::cast_unsigned), [x >> 32, y >> 32]);
            [
                x.saturating_add(y),
                x.saturating_sub(y),
                ux.saturating_add(uy).cast_signed(),
                ux.saturating_sub(uy).cast_signed(),
                ((i128::from(x) * i128::from(y)) >> 64) as i64,
                (a * b + a).clamp(i32::MIN.into(), i32::MAX.into()),
                (a as u32).saturating_sub(b as u32).into(),
                (a + b) >> 1,
            ]
        });
        assert_same(&apply::<_, [i64; 8]>(SOURCE, "", &inputs), &Vec::from_iter(expected));
    });
}

#[test]
fn signed_and_unsigned_divisions_of_the_same_values_stay_apart() {
    const SOURCE: &str = "
        kernel void k(const global int2 *in, global int8 *out) {
            int2 pair = in[get_global_id(0)];
            int a = pair.x, b = pair.y;
            out[get_global_id(0)] = (int8)(a / b, (uint)a / (uint)b, (uint)a % (uint)b, a % b, pair.yx / (pair & ~1), pair.yx % (pair & ~1));
        }";
    on_each_gpu(|| {
        let inputs = random(|rng| {
            [
                if rng.bool() { i32::MIN } else { rng.i32(..) },
                (rng.i32(..) >> rng.u32(..28) | 2) & !1,
            ]
        });
        let expected = inputs.iter().map(|&[a, b]| {
            let [ua, ub] = [a, b].map(i32::cast_unsigned);
            [
                a / b,
                (ua / ub).cast_signed(),
                (ua % ub).cast_signed(),
                a % b,
                b / (a & !1),
                a / b,
                b % (a & !1),
                a % b,
            ]
        });
        assert_same(&apply::<_, [i32; 8]>(SOURCE, "", &inputs), &Vec::from_iter(expected));
    });
}

/// Gen9 has an instruction of its own for it.
#[test]
fn mix_interpolates_on_skylake() {
    Run::new().gpu("skl").test(|| {
        let gpu = Gpu::open();
        let source = "kernel void blend(global float *a, global const float *x, global const float *y) {
            size_t i = get_global_id(0);
            a[i] = mix(x[i], y[i], a[i]);
        }";
        let [a, x, y] = [[0.0f32, 0.25, 1.0], [2.0, 4.0, 6.0], [10.0, 20.0, 30.0]].map(|values| gpu.buffer(&values));
        gpu.queue.launch(gpu.kernel(source, "blend").args(&[&a, &x, &y]), 3);
        assert_eq!(gpu.read::<f32>(&a), [2.0, 8.0, 30.0]);
    });
}
