//! `cl_intel_split_work_group_barrier`, which OpenVINO's attention kernels use without asking.

use niobe_tests::prelude::*;

#[test]
fn what_was_written_before_arriving_is_seen_after_waiting() {
    const SOURCE: &str = "kernel void k(global uint *out) {
        local uint shared[256];
        uint item = get_local_id(0), sum = 0;
        for (uint round = 1; round <= 3; round++) {
            shared[item] = item * round;
            intel_work_group_barrier_arrive(CLK_LOCAL_MEM_FENCE);
            sum += out[item];
            intel_work_group_barrier_wait(CLK_LOCAL_MEM_FENCE);
            sum += shared[255 - item];
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        out[item] = sum;
    }";
    for gpu in ["dg2", "mtl"] {
        Run::new().gpu(gpu).newest().test(|| {
            let gpu = Gpu::open();
            for attribute in [
                "",
                "__attribute__((intel_reqd_sub_group_size(16)))",
                "__attribute__((intel_reqd_sub_group_size(32)))",
            ] {
                let out = gpu.buffer(&[1u32; 256]);
                gpu.queue.launch(
                    gpu.kernel(&format!("{attribute} {SOURCE}"), "k").args(&[&out]),
                    NdRange::grouped([256], [256]),
                );
                assert_eq!(
                    gpu.read::<u32>(&out),
                    Vec::from_iter((0..256).map(|item| 3 + 6 * (255 - item)))
                );
            }
        });
    }
}
