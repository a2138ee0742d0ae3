use std::fs;

use super::*;

#[test]
fn a_missing_compiler_is_named_in_the_log() {
    Run::new().flag("IgcDirectory", "/nonexistent").test(|| {
        let gpu = Gpu::open();
        assert_eq!(gpu.device.info::<cl_bool>(CL_DEVICE_COMPILER_AVAILABLE), CL_FALSE);
        let (status, log) = failure_of(&gpu, ANSWER, "");
        assert_eq!(
            (status, log.contains("libigc1")),
            (CL_COMPILER_NOT_AVAILABLE, true),
            "{log}"
        );
    });
}

#[test]
fn a_compiler_that_does_not_load_is_named_in_the_log() {
    let folder = tempfile::tempdir().unwrap();
    ["libigc.so.1", "libigdfcl.so.1"]
        .iter()
        .for_each(|name| fs::write(folder.path().join(name), "").unwrap());
    Run::new().env("NIOBE_IgcDirectory", folder.path()).test(|| {
        let (status, log) = failure_of(&Gpu::open(), ANSWER, "");
        assert_eq!(
            (status, log.contains("cannot load")),
            (CL_COMPILER_NOT_AVAILABLE, true),
            "{log}"
        );
    });
}

#[test]
fn a_crash_or_exit_of_the_compiler_is_a_failed_build() {
    run(|| {
        let gpu = Gpu::open();
        let exits = "kernel void k(global ulong *out) { *out = __builtin_readcyclecounter(); }";
        for source in [
            "#pragma clang __debug crash\n",
            "#pragma clang __debug llvm_fatal_error\n",
            exits,
        ] {
            let (status, log) = failure_of(&gpu, source, "");
            assert_eq!(
                (status, log.contains("error")),
                (CL_BUILD_PROGRAM_FAILURE, true),
                "{log}"
            );
        }
        assert_eq!(answer_of(&gpu, &gpu.build(ANSWER, "")), 42);
    });
}

#[test]
fn programs_that_the_gpu_cannot_run_fail_to_build() {
    run(|| {
        let gpu = Gpu::open();
        let undefined = "int missing(void); kernel void k(global int *o) { *o = missing(); }";
        assert!(failure_of(&gpu, undefined, "").1.contains("missing"));
        let greedy = "kernel void k(global int *o) { local int a[100000]; a[o[0]] = 1; barrier(1); *o = a[o[1]]; }";
        assert!(failure_of(&gpu, greedy, "").1.contains("local memory"));
    });
}

#[test]
fn the_compiler_stays_out_of_an_application_that_reaps_children_and_closes_its_streams() {
    Run::new().flag("CachePersistent", 0).test(|| {
        let gpu = Gpu::open();
        // SAFETY: nothing in this process reads its input or waits for a child.
        unsafe {
            libc::signal(libc::SIGCHLD, libc::SIG_IGN);
            libc::close(libc::STDIN_FILENO);
        }
        assert_eq!(answer_of(&gpu, &gpu.build(ANSWER, "")), 42);
        assert_eq!(
            failure_of(&gpu, "#pragma clang __debug crash\n", "").0,
            CL_BUILD_PROGRAM_FAILURE
        );
        assert!(!fs::read_to_string("/proc/self/maps").unwrap().contains("libigc"));
    });
}
