//! What the compiler does only for Xe-HPG and Xe-LPG.

use super::*;

/// Each of these GPUs with each IGC that supports it.
fn on_each_compiler(body: fn()) {
    for run in [
        Run::new().gpu("dg2"),
        Run::new().gpu("dg2").newest(),
        Run::new().gpu("mtl"),
    ] {
        run.test(body);
    }
}

#[test]
fn the_large_register_file_is_used_when_asked_for_and_ignored_where_there_is_none() {
    let body = || {
        // So many values are alive at once that they fit only in 256 registers.
        const SOURCE: &str = "
            __attribute__((intel_reqd_sub_group_size(16))) kernel void k(global uint *data) {
                uint kept[90], sum = 0;
                __attribute__((opencl_unroll_hint)) for (int i = 0; i < 90; i++) kept[i] = data[16 * i + get_local_id(0)];
                barrier(CLK_GLOBAL_MEM_FENCE);
                __attribute__((opencl_unroll_hint)) for (int i = 0; i < 90; i++) sum = sum * data[1440] + kept[i];
                data[get_local_id(0)] = sum;
            }";
        let gpu = Gpu::open();
        let messages = ["", "-cl-intel-256-GRF-per-thread", "-ze-opt-large-register-file"].map(|options| {
            let (data, kernel) = (gpu.buffer(&[1u32; 1441]), gpu.build(SOURCE, options).kernel("k"));
            gpu.queue.finish();
            let work = counted(|| {
                gpu.queue.launch(kernel.args(&[&data]), NdRange::grouped([16], [16]));
                gpu.queue.finish();
            });
            assert_eq!(gpu.read::<u32>(&data)[..16], [90; 16]);
            work[Counter::Messages]
        });
        let has_large_file = !gpu.device.info_text(CL_DEVICE_NAME).contains("Iris");
        assert_eq!(
            (messages[1] < messages[0], messages[1]),
            (has_large_file, messages[2]),
            "{messages:?}"
        );
    };
    on_each_compiler(body);
    Run::new().gpu("tgl").test(body);
}

#[test]
fn a_function_that_is_really_called_knows_its_work_item() {
    const SOURCE: &str = "
        uint depth(uint n) { return n ? 2 * depth(n - 1) - depth(0) + 1000 : get_global_id(0) + get_local_size(0); }
        kernel void k(global uint *out, uint n) { out[get_global_id(0)] = depth(n); }";
    // IGC 1 crashes on this.
    for gpu in ["tgl", "dg2", "mtl"] {
        Run::new().gpu(gpu).newest().test(|| {
            let gpu = Gpu::open();
            let out = gpu.zeros::<u32>(96);
            gpu.queue.launch(
                gpu.build(SOURCE, "").kernel("k").args(&[&out, &2u32]),
                NdRange::grouped([96], [48]),
            );
            assert_eq!(
                gpu.read::<u32>(&out),
                Vec::from_iter((0..96).map(|item| item + 48 + 3000))
            );
        });
    }
}

#[test]
fn only_the_gpus_with_doubles_or_matrix_units_offer_them() {
    for (gpu, expected) in [
        ("dg2", "false true"),
        ("mtl", "true false"),
        ("arl-s", "true false"),
        ("arl-h", "true true"),
    ] {
        let outcome = Run::new().gpu(gpu).test(|| {
            let gpu = Gpu::open();
            let builds = |source| gpu.context.program(source).unwrap().build("").is_ok();
            let doubles = builds("kernel void k(global double *x) { x[0] += x[1]; }");
            let matrices = builds(
                "__attribute__((intel_reqd_sub_group_size(8))) kernel void k(global int *x, int8 b) {
                    *x = intel_sub_group_i8_i8_matrix_mad_k32(x[1], b, x[2]);
                }",
            );
            print!("{doubles} {matrices}");
        });
        assert_eq!(outcome.stdout, expected, "{gpu}");
    }
}

#[test]
fn meteor_lake_with_only_igc_1_says_what_it_needs() {
    let run = Run::new().gpu("mtl").flag("IgcDirectory", "/usr/lib/x86_64-linux-gnu");
    run.test(|| {
        let (status, log) = failure_of(&Gpu::open(), ANSWER, "");
        assert_eq!(
            (status, log.contains("version 2") && log.contains("libigc2")),
            (CL_COMPILER_NOT_AVAILABLE, true)
        );
    });
    let doctor = run.program(built("niobe"), &["doctor"]).stdout;
    assert!(
        doctor.contains("version 2, which Xe-LPG needs") && doctor.contains("install libigc2"),
        "{doctor}"
    );
}
