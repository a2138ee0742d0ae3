//! What a launch gives its kernel: local arguments, global ids and the dispatcher's mode.

use std::sync::LazyLock;

use niobe_commands::Command;
use niobe_tests::prelude::*;

use crate::strict::stream;

/// Reports the address of each local pointer, after filling all of them and reading them back.
const LOCALS: &str = "
    typedef struct __attribute__((aligned(64))) { char c; } Padded;
    kernel void locals(global uint *out, local char *c, local long16 *v, local char *d, local Padded *p) {
        local char own[35];
        uint at = out[0];
        own[at + 34] = 1, c[at] = c[at + 4] = 2, v[at] = 3, d[at] = 4, p[at].c = 5;
        barrier(CLK_LOCAL_MEM_FENCE);
        at = out[1];
        out[0] = own[at + 34] * 10000 + c[at] * 1000 + v[at].sf * 100 + d[at] * 10 + p[at].c;
        out[1] = (size_t)own, out[2] = (size_t)c, out[3] = (size_t)v, out[4] = (size_t)d, out[5] = (size_t)p;
    }";

fn check_local_arguments(gpu: &Gpu, program: &Program) {
    let (kernel, out) = (program.kernel("locals"), gpu.zeros::<u32>(6));
    kernel.args(&[&out, &Local(5), &Local(128), &Local(1), &Local(64)]);
    gpu.queue.launch(&kernel, 1);
    let [digits, own, c, v, d, p] = gpu.read::<u32>(&out).try_into().unwrap();
    assert_eq!(digits, 12345);
    assert_eq!((v % 128, p % 64), (0, 0));
    assert!(own + 35 <= c && c + 5 <= v && v + 128 <= d && d < p);
    let size: u64 = kernel.work_group_info(gpu.device).info(CL_KERNEL_LOCAL_MEM_SIZE);
    assert_eq!(size, u64::from(p + 64 - own));
}

#[test]
fn local_arguments_are_aligned_and_counted_from_source_and_from_a_binary() {
    for run in [Run::new(), Run::new().newest(), Run::new().gpu("dg2").newest()] {
        run.test(|| {
            let gpu = Gpu::open();
            let program = gpu.build(LOCALS, "");
            check_local_arguments(&gpu, &program);

            let binaries = cl3::program::get_program_info(program.raw(), CL_PROGRAM_BINARIES).unwrap();
            let binary = &binaries.to_vec_vec_uchar()[0];
            // SAFETY: the handles are live.
            let loaded =
                unsafe { cl3::program::create_program_with_binary(gpu.context.raw(), &[gpu.device.raw()], &[binary]) };
            let loaded = Program::from_raw(loaded.unwrap());
            loaded.build("").unwrap();
            check_local_arguments(&gpu, &loaded);
        });
    }
}

#[test]
fn global_ids_reach_the_limit_of_32_bits_and_no_further() {
    run(|| {
        let gpu = Gpu::open();
        let kernel = gpu.kernel("kernel void id(global ulong *out) { *out = get_global_id(0); }", "id");
        let (out, last) = (gpu.zeros::<u64>(1), u32::MAX as usize);
        kernel.args(&[&out]);
        let launch = |size, offset| {
            gpu.queue
                .tried()
                .launch(&kernel, NdRange::from(size).offset([offset]))
                .err()
        };
        assert_eq!(launch(last + 1, 0), Some(CL_INVALID_GLOBAL_WORK_SIZE));
        assert_eq!(launch(2, last), Some(CL_INVALID_GLOBAL_OFFSET));
        assert_eq!(launch(1, last), None);
        assert_eq!(gpu.read::<u64>(&out), [last as u64]);
    });
}

/// IGC 2 marks a SIMD32 kernel with nested stack calls `require_disable_eufusion`.
const NESTED_CALLS: &str = "
    __attribute__((noinline)) uint inner(uint x) { return x < 2 ? x : inner(x - 1) + inner(x - 2); }
    __attribute__((noinline)) uint outer(uint x) { return x & 1 ? inner(x & 7) + inner(x / 8) : x; }
    __attribute__((intel_reqd_sub_group_size(32)))
    kernel void calls(global uint *out) { out[get_global_id(0)] = outer(get_global_id(0)); }
    kernel void plain(global uint *out) { out[get_global_id(0)] = 1; }";

#[test]
fn gen12lp_turns_eu_fusion_off_only_for_a_kernel_that_requires_it() {
    Run::new().gpu("tgl").newest().test(|| {
        static UNFUSED: LazyLock<Journal<bool>> = LazyLock::new(Journal::default);
        stream::intercept(
            |_| {},
            |stream| {
                if let Command::GpgpuWalker(_) = stream.command {
                    UNFUSED.push(stream.sent.vfe.disable_slice0_subslice2());
                }
            },
        );
        let gpu = Gpu::open();
        let program = gpu.build(NESTED_CALLS, "");
        // Out of order and in one batch, so that only the change of mode calls for a stall.
        let (queue, gate) = (gpu.new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE), gpu.user_event());
        queue.after(&[&gate]).barrier();
        let launches = ["plain", "plain", "calls", "plain"].map(|name| (program.kernel(name), gpu.zeros::<u32>(32)));
        for (kernel, out) in &launches {
            queue.launch(kernel.args(&[out]), 32);
        }
        gate.complete();
        queue.finish();
        assert_eq!(UNFUSED.entries(), [false, false, true, false]);
        assert_eq!(gpu.read::<u32>(&launches[2].1)[4..8], [4, 5, 6, 13]);
    });
}
