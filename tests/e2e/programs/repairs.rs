//! Programs that IGC miscompiles unless the driver rewrites their SPIR-V.

use bytemuck::Pod;
use half::f16;

use niobe_tests::programs::{compile, link};

use super::*;

/// The vector widths, as OpenCL C ends the names of their types.
const WIDTHS: [&str; 6] = ["", "2", "3", "4", "8", "16"];

type Rounding = (&'static str, fn(f64) -> f64);
const ROUNDINGS: [Rounding; 5] = [
    ("", f64::trunc),
    ("_rtz", f64::trunc),
    ("_rte", f64::round_ties_even),
    ("_rtp", f64::ceil),
    ("_rtn", f64::floor),
];

/// Each generation with each IGC that supports it.
pub(super) fn on_each_compiler(body: fn()) {
    let run = |gpu| Run::new().gpu(gpu).flag("EnableFP64Emulation", 1);
    for gpu in ["tgl", "skl", "icl", "dg2"] {
        println!("on {gpu} with IGC 1");
        run(gpu).test(body);
    }
    for gpu in ["skl", "icl"] {
        println!("on {gpu} with the last IGC 1");
        run(gpu).igc(Igc::Legacy).test(body);
    }
    for gpu in ["tgl", "dg2", "mtl"] {
        println!("on {gpu} with IGC 2");
        run(gpu).newest().test(body);
    }
}

/// An expression of `x`, a vector of this width, and what it is to give if that is defined.
struct Case<O> {
    width: &'static str,
    expression: String,
    expected: Box<dyn Fn(f64) -> Option<O>>,
}

impl<O> Case<O> {
    fn new(width: &'static str, expression: String, expected: impl Fn(f64) -> Option<O> + 'static) -> Self {
        Self {
            width,
            expression,
            expected: Box::new(expected),
        }
    }
}

/// Gives each case each of the `inputs` in its last lane, with others beside it. `types` names theirs and `O`.
fn check<O: Pod + PartialEq + std::fmt::Debug>(types: [&str; 2], cases: &[Case<O>], inputs: &[f64]) {
    let ([from, to], count) = (types, inputs.len());
    let statements = cases.iter().enumerate().map(|(index, Case { width, expression, .. })| {
        let (load, last) = match width.parse::<usize>() {
            Ok(lanes) => (
                format!("vload{lanes}(0, in - {})", lanes - 1),
                format!(".s{:x}", lanes - 1),
            ),
            Err(_) => ("*in".into(), String::new()),
        };
        format!("{{ {from}{width} x = {load}, spare; out[{index} * {count}] = ({expression}){last}; }}\n")
    });
    let source = format!(
        "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
         kernel void k(const global {from} *in, global {to} *out) {{
             in += 15 + get_global_id(0), out += get_global_id(0);
             {}
         }}",
        String::from_iter(statements)
    );
    let gpu = Gpu::open();
    let padded = [&inputs[..15], inputs].concat();
    let from = match from {
        "half" => gpu.buffer(&Vec::from_iter(padded.iter().map(|&x| f16::from_f64(x).to_bits()))),
        _ => gpu.buffer(&padded),
    };
    let to = gpu.zeros::<O>(cases.len() * count);
    gpu.queue
        .launch(gpu.build(&source, "").kernel("k").args(&[&from, &to]), count);
    for (case, results) in cases.iter().zip(gpu.read::<O>(&to).chunks(count)) {
        for (&x, &result) in inputs.iter().zip(results) {
            assert_eq!(
                result,
                (case.expected)(x).unwrap_or(result),
                "{} of {x:e}",
                case.expression
            );
        }
    }
}

fn halves() -> Vec<f64> {
    let sizes = [
        0.0,
        6e-8,
        1e-4,
        0.000_244_2,
        0.000_5,
        0.5,
        0.9995,
        1.0,
        1.5,
        2.5,
        65504.0,
        f32::INFINITY,
        f32::NAN,
    ];
    sizes
        .into_iter()
        .flat_map(|size| [size, -size])
        .map(|x| f16::from_f32(x).to_f64())
        .collect()
}

/// Each power of two that matters to a 64-bit integer, with its neighbours, ties and a random number above it.
fn doubles() -> Vec<f64> {
    let mut rng = fastrand::Rng::with_seed(1);
    let near = |x: f64| {
        [
            x,
            x.next_up(),
            x.next_down(),
            x - 0.5,
            x + 0.5,
            x + 1.5,
            x * (1.0 + rng.f64()),
        ]
    };
    let sizes = (-2..66).map(|exponent| 2_f64.powi(exponent)).flat_map(near);
    sizes
        .chain([0.0, 1e-310, f64::MAX, f64::INFINITY, f64::NAN])
        .flat_map(|size| [size, -size])
        .collect()
}

#[test]
fn the_fraction_of_a_half_is_below_one() {
    on_each_compiler(|| {
        let fraction = |x: f64| match x {
            _ if x.is_nan() => -1.0,
            _ if x.is_infinite() => 0.0,
            _ => f16::from_f64(x - x.floor()).to_f32().min(2047.0 / 2048.0),
        };
        // `fmax` turns a NaN into -1.
        let case = |n| {
            Case::new(
                n,
                format!("fmax(convert_float{n}(fract(x, &spare)), -1.0f)"),
                move |x| Some(fraction(x)),
            )
        };
        check(["half", "float"], &WIDTHS.map(case), &halves());
    });
}

#[test]
fn an_infinite_half_saturates_to_the_largest_ulong() {
    on_each_compiler(|| {
        let cases = WIDTHS
            .into_iter()
            .zip(ROUNDINGS.into_iter().cycle())
            .map(|(n, (mode, round))| {
                Case::new(n, format!("convert_ulong{n}_sat{mode}(x)"), move |x| {
                    Some(round(x) as u64)
                })
            });
        check(["half", "ulong"], &Vec::from_iter(cases), &halves());
    });
}

#[test]
fn a_constant_half_saturates_too() {
    on_each_compiler(|| {
        let limits = [("char", 8), ("short", 16), ("int", 32), ("long", 64)]
            .into_iter()
            .flat_map(|(name, bits)| {
                [
                    (name.into(), -1_i128 << (bits - 1), (1 << (bits - 1)) - 1),
                    (format!("u{name}"), 0, (1 << bits) - 1),
                ]
            });
        let cases = limits.flat_map(|(name, least, most): (String, i128, i128)| {
            [("INFINITY", most), ("-INFINITY", least), ("NAN", 0)].map(|(x, expected)| {
                Case::new("", format!("convert_{name}_sat((half){x})"), move |_| {
                    Some(expected as i64)
                })
            })
        });
        check(["half", "long"], &Vec::from_iter(cases), &halves());
    });
}

#[test]
fn doubles_convert_to_64_bit_integers_in_each_rounding_mode() {
    on_each_compiler(|| {
        let mut cases = vec![Case::new("", "(uint)(ulong)x".into(), |x| {
            (0.0..1e19).contains(&x).then_some(x as u64 & 0xffff_ffff)
        })];
        for (name, least, most) in [
            ("long", i64::MIN.into(), i64::MAX.into()),
            ("ulong", 0, i128::from(u64::MAX)),
        ] {
            for ((mode, round), n) in ROUNDINGS.into_iter().zip(["", "2", "3", "", ""]) {
                let whole = move |x| round(x) as i128;
                cases.push(Case::new(n, format!("convert_{name}{n}_sat{mode}(x)"), move |x| {
                    Some(whole(x).clamp(least, most) as u64)
                }));
                cases.push(Case::new("", format!("convert_{name}{mode}(x)"), move |x| {
                    (!x.is_nan() && (least..=most).contains(&whole(x))).then_some(whole(x) as u64)
                }));
            }
        }
        check(["double", "ulong"], &cases, &doubles());
    });
}

#[test]
fn a_double_rounds_to_the_even_neighbour() {
    on_each_compiler(|| {
        let even = |x: f64| (!x.is_nan()).then_some(x.round_ties_even().to_bits());
        check(
            ["double", "ulong"],
            &["", "3"].map(|n| Case::new(n, format!("as_ulong{n}(rint(x))"), even)),
            &doubles(),
        );
    });
}

#[test]
fn work_item_functions_have_a_value_in_any_dimension() {
    const SOURCE: &str = "
        #define ALL(d) (ulong8)(get_global_size(d), get_local_size(d), get_enqueued_local_size(d), get_num_groups(d), \\
                                get_global_id(d), get_local_id(d), get_group_id(d), get_global_offset(d))
        kernel void k(global ulong8 *out, const global uint *dimensions) {
            if (get_global_linear_id() != 4 * 9 * 20 - 1) return;
            for (int i = 0; i < 6; i++) out[i] = ALL(dimensions[i]);
            out[6] = ALL(3), out[7] = ALL(-1);
        }";
    on_each_compiler(|| {
        let gpu = Gpu::open();
        let (out, dimensions) = (gpu.zeros::<u64>(64), gpu.buffer(&[0, 1, 2, 3, 1 << 16, u32::MAX]));
        let range = NdRange::grouped([4, 9, 20], [2, 3, 4]).offset([100, 200, 300]);
        gpu.queue.launch(
            gpu.build(SOURCE, "-cl-std=CL3.0")
                .kernel("k")
                .args(&[&out, &dimensions]),
            range,
        );
        let results = gpu.read::<[u64; 8]>(&out);
        assert_eq!(
            results[..3],
            [
                [4, 2, 2, 2, 103, 1, 1, 100],
                [9, 3, 3, 3, 208, 2, 2, 200],
                [20, 4, 4, 5, 319, 3, 4, 300]
            ]
        );
        assert_eq!(results[3..], [[1, 1, 1, 1, 0, 0, 0, 0]; 5]);
    });
}

#[test]
fn a_function_has_its_own_copy_of_a_struct() {
    const HEADER: &str = "
        typedef struct { int values[4]; char index; } Row;
        int change(Row row), change_original(Row row, Row *original);";
    const FUNCTIONS: &str = "
        __attribute__((noinline)) int change(Row row) { return row.values[row.index] += 100; }
        __attribute__((noinline)) int change_original(Row row, Row *original) {
            original->values[row.index] = 0;
            return row.values[row.index];
        }";
    const KERNEL: &str = "
        int forward(Row *row) { return change(*row); }
        kernel void k(global int *out, Row given) {
            Row own = {{5, 6, 7, 8}, given.index};
            for (int i = 0; i < given.index; i++) *out++ = forward(&own), *out++ = change(given);
            *out++ = own.values[2], *out++ = given.values[2];
            *out++ = change_original(own, &own), *out++ = own.values[2];
        }";
    on_each_compiler(|| {
        let gpu = Gpu::open();
        let [functions, kernel] = [FUNCTIONS, KERNEL]
            .map(|part| compile(gpu.context.program(&[HEADER, part].concat()).unwrap(), &[]).unwrap());
        let linked = link(&gpu, &[&functions, &kernel], "").1.unwrap();
        let whole = |options| gpu.build(&[HEADER, FUNCTIONS, KERNEL].concat(), options);
        for (how, program) in [
            ("built", whole("")),
            ("unoptimised", whole("-cl-opt-disable -g")),
            ("linked", linked),
        ] {
            let out = gpu.zeros::<i32>(8);
            gpu.queue
                .launch(program.kernel("k").args(&[&out, &Value([1, 2, 3, 4, 2])]), 1);
            assert_eq!(gpu.read::<i32>(&out), [107, 103, 107, 103, 7, 3, 7, 0], "{how}");
        }
    });
}

#[test]
fn the_copy_of_a_struct_costs_nothing_where_the_call_is_inlined() {
    const SOURCE: &str = "
        typedef struct { int values[32]; } Row;
        void pick(Row row, int index, int *picked) { row.values[index + 1]++; *picked = row.values[index]; }
        kernel void k(global int *data, Row given) {
            Row own = *(global Row *)data;
            int first, second;
            pick(own, data[1], &first), pick(given, data[2], &second);
            *data = first + second + own.values[data[3]];
        }";
    for run in [Run::new(), Run::new().newest()] {
        let [ours, intels] = [Driver::Niobe, Driver::Intel].map(|driver| {
            let outcome = run.clone().driver(driver).test(|| {
                let gpu = Gpu::open();
                let (data, kernel) = (gpu.zeros::<i32>(32), gpu.kernel(SOURCE, "k"));
                gpu.queue.finish();
                let work = counted(|| {
                    gpu.queue.launch(kernel.args(&[&data, &Value([0; 32])]), 1);
                    gpu.queue.finish();
                });
                print!("{}", work[Counter::Instructions]);
            });
            outcome.stdout.parse::<u64>().unwrap()
        });
        assert!((1..=intels).contains(&ours), "{ours} instructions against {intels}");
    }
}

#[test]
fn the_option_that_flushes_denormal_floats_leaves_halves_alone() {
    on_each_compiler(|| {
        let gpu = Gpu::open();
        let doublings = [
            "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\nkernel void twice(global half *x) { *x += *x; }",
            "kernel void twice(global half *x) { vstore_half(2 * vload_half(0, x), 0, x); }",
        ];
        for source in doublings {
            let object = compile(gpu.context.program(source).unwrap(), &[]).unwrap();
            let linked = link(&gpu, &[&object], "-cl-denorms-are-zero").1.unwrap();
            for program in [gpu.build(source, "-cl-denorms-are-zero"), linked] {
                let bits = gpu.buffer(&[3u16]);
                gpu.queue.launch(program.kernel("twice").args(&[&bits]), 1);
                assert_eq!(gpu.read::<u16>(&bits), [6], "{source}");
            }
        }
    });
}
