//! The least kernel of each kind that IGC has been seen to get wrong, with the result that OpenCL C demands.

use super::repairs::on_each_compiler;
use super::*;

const FUNCTIONS: &str = "
    #pragma OPENCL EXTENSION cl_khr_fp16 : enable
    #pragma OPENCL FP_CONTRACT OFF
    #define NOINLINE __attribute__((noinline))
    typedef struct { long whole; uint spare; char bytes[3]; } Small;
    NOINLINE Small small(int x) { Small made = {1, 2, {3, 4, 5}}; made.whole = x; return made; }
    NOINLINE int from_array(int x, int y) {
        int4 rows[24];
        for (int i = 0; i < 24; i++) rows[i] = (int4)(i, x, y, i * 10);
        rows[x].w++;
        return rows[y].w;
    }
    NOINLINE int from_uniform_array(void) {
        int values[3] = {7, 0, 9};
        values[1] = 8;
        return values[get_group_id(0) + 2];
    }";

/// What is tried; statements that compute the `long` `r` from the `uint`s `x` and `y`; those two; and `r`.
type Case = (&'static str, &'static str, [u32; 2], i64);

const NEGATIVE_ZERO: u32 = 1 << 31;

#[rustfmt::skip]
const CASES: &[Case] = &[
    ("rotation of a vector", "uint2 v = (uint2)(x, y); r = (v << 1 | v >> 31).y;", [1, 0x8000_0003], 7),
    ("byte swap of a vector", "ushort2 v = (ushort2)(x, y); r = (v << (ushort2)8 | v >> (ushort2)8).y;", [1, 0x1234], 0x3412),
    ("magnitude of a vector", "float2 v = -(float2)(x, y); r = (v > 0.f ? v : 0.f - v).y;", [1, 2], 2),
    ("difference or zero", "uint2 v = (uint2)(x, y), w = v.yx; r = as_long(v > w ? v - w : 0);", [5, 7], 2 << 32),
    ("power of two", "ulong v = upsample(x, y); r = (v & v - 1) == 0;", [1, 4], 0),
    ("trailing zeros", "r = popcount(~x & x - 1) + 100 * popcount((uchar)(~y & y - 1));", [8, 0], 803),
    ("test for overflow", "ushort2 v = (ushort2)(x, y), w = v.yx, zero = 0, one = 1;
                           r = (v != zero && v * w / (v == zero ? one : v) != w).y;", [300, 400], -1),
    ("negation before an extension", "r = (ushort)as_char2(-convert_uchar2((uint2)(x, y))).x;", [128, 0], 65408),
    ("negation before a maximum", "short v = -x; r = max(v, (short)1);", [0x8000, 0], 1),
    ("negation before a comparison", "r = (int)y < as_int(-x);", [1 << 31, 5], 0),
    ("sign of a product of bytes", "char2 v = convert_char2((int2)(x, y)) * (char)y; r = (v ? (char2)0 : v).x;", [17, 16], 16),
    ("division of a short by a ushort", "r = (short)x / (int)(ushort)(y & 15 | 1);", [-35_i32 as u32, 7], -5),
    ("both conversions of a float", "float f = -(float)x; r = ((uint)(int)f > 0xffffff00u) + 2 * convert_uint_sat(f);", [1, 0], 1),
    ("saturation of a constant", "float2 v = 2.3e18f; r = convert_uint_sat(v.x) ? x : y;", [1, 2], 1),
    ("mad_sat of constants", "r = mad_sat(1l, 0x5000000000000000l, 0x5000000000000000l);", [0, 0], i64::MAX),
    ("a high word of ones", "r = (float)~(long)x;", [5, 0], -6),
    ("zero less zero", "r = as_uint(0.0f - as_float(x));", [0, 0], 0),
    ("magnitude of -0", "float f = as_float(x); r = as_uint(f < 0 ? -f : f);", [NEGATIVE_ZERO, 0], 1 << 31),
    ("maximum of -0", "float f = as_float(x); r = as_uint(f >= 0 ? f : 0);", [NEGATIVE_ZERO, 0], 1 << 31),
    ("greater of a number and NaN", "float f = x, g = as_float(y); r = isnan(f > g ? f : g);", [1, 0x7fc0_0000], 1),
    ("round of -0", "r = as_uint(round(as_float(x)));", [NEGATIVE_ZERO, 0], 1 << 31),
    ("end of an interpolation", "float a = y, f = x; r = f * (1 - a) + (f - x + 3) * a;", [1 << 30, 1], 3),
    ("rounding to half", "r = (float)((half)(float)x * (half)(float)y);", [2049, 2], 4096),
    ("array of triples", "int3 v[4] = {(int3)(1, 2, 3), (int3)(4, 5, 6), (int3)(7, 8, 9), (int3)(10, 11, 12)};
                          v[x] = -1; r = v[y].x;", [0, 3], 10),
    ("lane with an index of 64 bits", "uint4 v = (uint4)(x, x + 1, x + 2, x + 3); size_t lane = get_global_id(0) % 4;
                                       v[lane] = y; r = v.x + v.y + v.z + v.w + lane;", [0, 10], 16),
    ("initialised array of vectors", "int4 v[16] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16};
                                      v[x] = -1; r = v[y].w;", [0, 11], 12),
    ("cleared array of vectors", "int4 v[20] = {0}; v[x] = -1; r = v[y].w;", [0, 19], 0),
    ("returned struct", "r = small(x).bytes[y];", [0, 2], 5),
    ("array in a called function", "r = from_array(x, y);", [20, 20], 201),
    ("uniform array in a called function", "r = from_uniform_array();", [0, 0], 9),
    ("round trip through half", "r = (float)(half)(float)x;", [2049, 0], 2048),
    ("fma of a vector", "float2 v = (float2)(x, y); r = fma(v, v, v).y;", [1, 3], 12),
    ("rotation of a truth value", "r = rotate((uint)((int)get_group_id(0) < (int)get_local_size(0)), x);", [4, 0], 16),
    ("average of the greatest ulongs", "r = rhadd(~(ulong)x, ~(ulong)y);", [0, 0], -1),
    ("ceiling of a small double", "r = as_long(ceil((double)x * -0.25));", [1, 0], i64::MIN),
    ("fmax of a double NaN", "r = fmax((double)as_float(x), 2.0);", [0x7fc0_0000, 0], 2),
    ("byte swaps in a loop", "for (uint i = 0; i < y; i++) x = x << 24 | (x & 0xff00) << 8 | x >> 8 & 0xff00 | x >> 24; r = x;", [0x0102_0304, 3], 0x0403_0201),
    ("swizzled bytes in a loop", "for (uint i = 0; i < y; i++) x = as_uint(as_uchar4(x).wzyx); r = x;", [0x0102_0304, 3], 0x0403_0201),
    ("rotated bytes in a loop", "ushort v = x; for (uint i = 0; i < y; i++) v = rotate(v, (ushort)8); r = v;", [0x0102, 3], 0x0201),
    ("product less a byte", "char c = in[get_group_id(0)].x; r = c * 5 - (c & 3);", [111, 0], 552),
    ("lesser of a NaN", "float a = x, b = as_float(y); r = as_int(a < b ? a : b);", [1, 0x7fc0_0000], 0x7fc0_0000),
    ("NaN kept as the greatest", "float a = x, b = as_float(y); if (a >= b) b = a; r = as_int(b);", [1, 0x7fc0_0000], 0x7fc0_0000),
    ("lesser of a vector of NaNs", "float2 a = (float2)(x, y), b = as_float2((uint2)(y, x)); r = as_long(a < b ? a : b);", [0, 0x7fc0_0000], 0x7fc0_0000),
    ("selection by equality", "float a = as_float(x), b = as_float(y); r = as_uint(a == b ? a : b);", [NEGATIVE_ZERO, 0x7fc0_0000], 0x7fc0_0000),
    ("rounding mode in a loop", "float f = 0; for (uint i = 0; i < y; i++) f = convert_float_rtn(x - i); r = f;", [!0, 2], 0xffff_ff00),
    ("saturation in a loop", "uchar a = 0, b = 0; char c = 0; for (uint i = 0; i < y; i++) { a = x; b = convert_uchar_sat(x); c = convert_char_sat_rtp(as_float(x)); } r = a << 16 | b << 8 | c;", [0x4400_0001, 2], 0x01_ff_7f),
    ("double to int", "r = convert_int_sat((double)x + 0.5);", [1 << 20 | 3, 0], 1 << 20 | 3),
    ("zero less a double zero", "r = as_long(0.0 - (double)x);", [0, 0], 0),
];

#[test]
fn each_kind_of_expression_gives_the_right_value() {
    const ITEMS: usize = 32;
    on_each_compiler(|| {
        let kernels = CASES.iter().enumerate().map(|(index, (_, statements, ..))| {
            format!(
                "kernel void k{index}(const global uint2 *in, global long *out) {{
                     uint x = in[get_global_id(0)].x, y = in[get_global_id(0)].y;
                     long r;
                     {statements}
                     out[get_global_id(0)] = r;
                 }}\n"
            )
        });
        let gpu = Gpu::open();
        let program = gpu.build(&(FUNCTIONS.to_string() + &String::from_iter(kernels)), "");
        for (index, &(name, _, input, expected)) in CASES.iter().enumerate() {
            let (input, out) = (gpu.buffer(&[input; ITEMS]), gpu.buffer(&[-99_i64; ITEMS]));
            let kernel = program.kernel(&format!("k{index}"));
            gpu.queue
                .launch(kernel.args(&[&input, &out]), NdRange::grouped([ITEMS], [ITEMS]));
            assert_eq!(gpu.read::<i64>(&out), [expected; ITEMS], "{name}");
        }
    });
}

#[test]
fn a_remainder_of_a_local_id_is_subtracted() {
    const BODY: &str = "(global uint *out, local uint *table) {
        uint row = get_local_id(1), rest = get_local_id(1) % 12, value = table[5 * get_local_id(1) + get_local_id(0)];
        value *= table[rest] * table[rest + 12];
        uint again = row % 12, index = 5 * ((row - again) * 4 + again) + get_local_id(0);
        table[index] = value;
        out[get_local_id(1) * 4 + get_local_id(0)] = index;
    }";
    on_each_compiler(|| {
        let gpu = Gpu::open();
        let (kernel, out) = (
            gpu.kernel(&format!("kernel void k{BODY} kernel void twin{BODY}"), "k"),
            gpu.zeros::<u32>(16),
        );
        gpu.queue
            .launch(kernel.args(&[&out, &Local(4000)]), NdRange::grouped([4, 4], [4, 4]));
        assert_eq!(
            gpu.read::<u32>(&out),
            Vec::from_iter((0..16).map(|item| item / 4 * 5 + item % 4))
        );
    });
}

#[test]
fn restrict_does_not_carry_a_value_across_a_barrier() {
    const SOURCE: &str = "
        int relay(local int *restrict shared, int item) {
            shared[item] = 1;
            barrier(CLK_LOCAL_MEM_FENCE);
            shared[item ^ 63] = 2;
            barrier(CLK_LOCAL_MEM_FENCE);
            return shared[item];
        }
        int peek(local int *restrict shared, global int *restrict flag, int item) {
            int before = shared[0] + *flag;
            barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
            if (item == 63) shared[0] = 10, *flag = 100;
            barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
            return item == 63 ? 108 : shared[0] + *flag - before;
        }
        int own(local int *restrict shared, int item) {
            shared[2 * item] = 5;
            barrier(CLK_LOCAL_MEM_FENCE);
            if (item == 0) shared[126] = 6;
            barrier(CLK_LOCAL_MEM_FENCE);
            return item == 63 ? shared[2 * item] : 6;
        }
        kernel void k(global int *out, global int *restrict flag, local int *restrict shared) {
            int item = get_local_id(0), sum = relay(shared, item);
            sum += peek(shared, flag, item);
            barrier(CLK_LOCAL_MEM_FENCE);
            out[item] = sum + own(shared, item);
        }";
    on_each_compiler(|| {
        let gpu = Gpu::open();
        let (out, flag) = (gpu.zeros::<i32>(64), gpu.zeros::<i32>(1));
        gpu.queue.launch(
            gpu.kernel(SOURCE, "k").args(&[&out, &flag, &Local(512)]),
            NdRange::grouped([64], [64]),
        );
        assert_eq!(gpu.read::<i32>(&out), [116; 64]);
    });
}

#[test]
fn an_unoptimised_call_under_a_branch_is_made() {
    const SOURCE: &str = "
        int next(int value) { return value + 1; }
        kernel void k(global int *out) { int item = get_local_id(0); if (item < 8) out[item] = next(item); }
        kernel void other(global int *out) { *out = next(*out); }";
    on_each_compiler(|| {
        let gpu = Gpu::open();
        let out = gpu.zeros::<i32>(10);
        gpu.queue.launch(
            gpu.build(SOURCE, "-cl-opt-disable").kernel("k").args(&[&out]),
            NdRange::grouped([64], [64]),
        );
        assert_eq!(gpu.read::<i32>(&out), [1, 2, 3, 4, 5, 6, 7, 8, 0, 0]);
    });
}

/// Stored by 6433422 with IGC 1 for the software Tiger Lake, from
/// `kernel void k(global uint2 *a) { uint2 x = a[0]; a[1] = x << 1 | x >> 31; }`. Its code leaves the last lane 0.
const STORED_ROTATION: &[u8] = include_bytes!("rotation-format-6.bin");

fn rotate_with_stored_binary() -> (Vec<u32>, String) {
    let gpu = Gpu::open();
    let (program, data) = (
        from_binary(&gpu, STORED_ROTATION).unwrap(),
        gpu.buffer(&[1, 0x8000_0003_u32, 0, 0]),
    );
    program.build("").unwrap();
    gpu.queue.launch(program.kernel("k").args(&[&data]), 1);
    (gpu.read(&data), program.log(gpu.device))
}

#[test]
fn a_stored_binary_gets_the_repairs_that_came_after_it() {
    Run::new()
        .gpu("tgl")
        .test(|| assert_eq!(rotate_with_stored_binary().0[2..], [2, 7]));
}

#[test]
fn without_a_compiler_such_a_binary_runs_as_it_is_and_its_log_says_so() {
    Run::new().gpu("tgl").flag("IgcDirectory", "/nonexistent").test(|| {
        let (data, log) = rotate_with_stored_binary();
        assert_eq!(data[2], 2);
        assert!(log.contains("without this driver's repairs"), "{log}");
    });
}

#[test]
fn private_data_is_aligned_to_its_type() {
    const SOURCE: &str = "
        typedef struct { long16 wide; int n; } Wide;
        __attribute__((noinline)) int low_bits(Wide given, int mask) {
            char odd[3] = {0};
            float16 own = odd[mask % 3];
            return (size_t)&given & mask | (size_t)&own & mask / 2 | given.n;
        }
        kernel void k(global int *data, char odd, Wide given) {
            int mask = data[get_global_id(0)];
            Wide own = given;
            data[get_global_id(0)] = low_bits(own, mask) | ((size_t)&own | (size_t)&given) & mask;
        }";
    on_each_compiler(|| {
        let gpu = Gpu::open();
        for options in ["", "-cl-opt-disable", "-cl-opt-disable -g"] {
            let (data, kernel) = (gpu.buffer(&[127; 256]), gpu.build(SOURCE, options).kernel("k"));
            gpu.queue.launch(kernel.args(&[&data, &0_i8, &Value([1024; 64])]), 256);
            assert_eq!(gpu.read::<i32>(&data), [1024; 256], "{options}");
        }
    });
}

#[test]
fn emulated_doubles_with_32_lanes_are_refused() {
    const SOURCE: &str =
        "__attribute__((intel_reqd_sub_group_size(32))) kernel void k(global double *x) { *x = rsqrt(*x); }";
    Run::new().gpu("tgl").flag("EnableFP64Emulation", 1).test(|| {
        let (status, log) = failure_of(&Gpu::open(), SOURCE, "");
        assert_eq!(status, CL_BUILD_PROGRAM_FAILURE);
        assert!(
            log.contains("kernel k: emulated doubles do not work with sub-groups of 32"),
            "{log}"
        );
    });
}

#[test]
fn recursion_that_asks_for_an_id_is_right_or_refused() {
    const SOURCE: &str = "
        int sum(int depth) { return depth == 0 ? get_local_size(0) : sum(depth - 1) * 2 + sum(0); }
        kernel void answer(global int *out) { *out = sum(*out + 2); }";
    on_each_compiler(|| {
        let gpu = Gpu::open();
        let program = gpu.context.program(SOURCE).unwrap();
        assert!(matches!(
            program.build("").map(|()| answer_of(&gpu, &program)),
            Ok(7) | Err(CL_BUILD_PROGRAM_FAILURE)
        ));
    });
}

#[test]
fn a_build_leaves_no_file_in_the_working_directory() {
    on_each_compiler(|| {
        let folder = tempfile::tempdir().unwrap();
        std::env::set_current_dir(&folder).unwrap();
        // The folder's name keeps the program out of the cache.
        Gpu::open().build(
            &format!("kernel void k(global char *x) {{ *x = -*x; }} // {folder:?}"),
            "",
        );
        assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 0);
    });
}

#[test]
fn a_kernel_that_is_built_again_does_not_slow_its_neighbours() {
    const PLAIN: &str = "kernel void plain(global short *x) { x[get_global_id(0)] = x[get_global_id(0)] * 3 + 1; }";
    const HAZARDOUS: &str =
        "kernel void hazardous(global short *x) { x[get_global_id(0)] = max((short)-x[get_global_id(0)], (short)1); }";
    on_each_compiler(|| {
        let gpu = Gpu::open();
        let [alone, before, after] = [[PLAIN, ""], [PLAIN, HAZARDOUS], [HAZARDOUS, PLAIN]].map(|parts| {
            let (kernel, data) = (gpu.kernel(&parts.concat(), "plain"), gpu.zeros::<i16>(32));
            gpu.queue.finish();
            let work = counted(|| {
                gpu.queue.launch(kernel.args(&[&data]), 32);
                gpu.queue.finish();
            });
            work[Counter::Instructions]
        });
        assert_eq!([before, after], [alone; 2]);
    });
}

#[test]
fn packed_members_of_constant_memory_are_read_where_they_are() {
    const SOURCE: &str = "
        typedef struct __attribute__((packed, aligned(4))) { uint first; uchar tag; uint second, third; } Packed;
        kernel void k(constant Packed *in, global uint *out) {
            out[get_global_id(0)] = in->first + in->second * 3 + in->third * 5;
        }";
    on_each_compiler(|| {
        let gpu = Gpu::open();
        let input = gpu.buffer(&[1_u8, 0, 0, 0, 0xff, 10, 0, 0, 0, 100, 0, 0, 0, 0, 0, 0]);
        let (kernel, out) = (gpu.kernel(SOURCE, "k"), gpu.zeros::<u32>(1));
        gpu.queue.launch(kernel.args(&[&input, &out]), 1);
        assert_eq!(gpu.read::<u32>(&out), [531]);
    });
}
