//! A large program's kernels are generated apart: when they are asked for, in the background, or from the cache.

use std::fs;
use std::path::PathBuf;

use niobe_tests::Igc;
use niobe_tests::programs::library;

use super::*;

const KERNELS: usize = 6;

/// A run in which kernels are generated only when they are needed, since one job leaves no room for the background.
fn on_demand(folder: &tempfile::TempDir) -> Run {
    with_cache(folder.path()).flag("CompilerProcesses", 1)
}

/// The kernels for which a run called the back end, in order of their names.
fn generated(outcome: Outcome) -> String {
    let groups = outcome
        .stderr
        .lines()
        .filter_map(|line| Some(line.split_once("generating code for ")?.1.split_once(" with ")?.0));
    let mut names = Vec::from_iter(groups.flat_map(|group| group.split(", ")));
    names.sort_unstable();
    names.join(" ")
}

/// What the kernel `name` makes of 3.
fn result_of(gpu: &Gpu, program: &Program, name: &str) -> i32 {
    let values = gpu.buffer(&[3, 0, 0, 0]);
    gpu.queue.launch(program.kernel(name).args(&[&values]), 1);
    gpu.read(&values)[0]
}

#[track_caller]
fn check_library(gpu: &Gpu, program: &Program) {
    for index in 0..KERNELS {
        assert_eq!(result_of(gpu, program, &format!("k{index}")), index as i32 + 9);
    }
}

#[test]
fn a_build_generates_only_what_is_asked_for_and_the_next_run_needs_no_compiler_for_that() {
    let folder = tempfile::tempdir().unwrap();
    let use_one = || {
        let gpu = Gpu::open();
        let program = gpu.build(&library(KERNELS, 0), "");
        assert_eq!(program.info_text(CL_PROGRAM_KERNEL_NAMES), "k0;k1;k2;k3;k4;k5");
        assert_eq!(result_of(&gpu, &program, "k4"), 13);
    };
    assert_eq!(generated(on_demand(&folder).test(use_one)), "k4");
    let again = with_cache(folder.path()).test(use_one).stderr;
    assert!(!again.contains(FRONT_END) && !again.contains(BACK_END), "{again}");
}

#[test]
fn the_background_completes_a_program_that_nobody_asks_for() {
    let folder = tempfile::tempdir().unwrap();
    with_cache(folder.path()).input(folder.path().display()).test(|| {
        let _program = Gpu::open().build(&library(KERNELS, 0), "");
        let is_entry = |file: &fs::DirEntry| !file.file_name().to_str().unwrap().starts_with(['.', 's']);
        let entries = || {
            fs::read_dir(input::<PathBuf>().join("niobe"))
                .unwrap()
                .flatten()
                .filter(is_entry)
                .count()
        };
        eventually(|| entries() == KERNELS + 1);
    });
    let outcome = with_cache(folder.path()).test(|| {
        let gpu = Gpu::open();
        check_library(&gpu, &gpu.build(&library(KERNELS, 0), ""));
    });
    assert_eq!(generated(outcome), "");
}

#[test]
fn an_edit_generates_only_the_kernels_that_it_touches() {
    let folder = tempfile::tempdir().unwrap();
    let run = with_cache(folder.path());
    run.test(|| drop(binary_of(&Gpu::open().build(&library(KERNELS, 0), ""))));
    let outcome = run.test(|| {
        let (gpu, added) = (Gpu::open(), "kernel void added(global int *x) { *x *= 11; }");
        let program = gpu.build(&format!("{added}{}", library(KERNELS, 0).replace("2 + 0u", "70")), "");
        let results = ["added", "k1", "k2", "k3"].map(|name| result_of(&gpu, &program, name));
        assert_eq!(results, [33, 10, 79, 12]);
    });
    assert_eq!(generated(outcome), "added k2");
}

#[test]
fn a_binary_has_every_kernel_with_its_own_constants() {
    let gpus = Igc::serving("tgl")
        .iter()
        .map(|&igc| ("tgl", igc))
        .chain([("dg2", Igc::Newest), ("skl", Igc::Debian12)]);
    for (gpu, igc) in gpus {
        let folder = tempfile::tempdir().unwrap();
        let run = with_cache(folder.path())
            .gpu(gpu)
            .igc(igc)
            .input(folder.path().join("binary").display());
        run.test(|| {
            let others = r#"constant int cubes[4] = { 0, 1, 8, 27 };
                kernel void cube(global int *x) { *x = cubes[*x]; }
                kernel void outer(global int *x) { cube(x); *x += 1; }
                kernel void say(global int *x) { printf("%s %d\n", "given", *x); }"#;
            let gpu = Gpu::open();
            let program = gpu.build(&(library(KERNELS, 0) + others), "");
            assert_eq!(result_of(&gpu, &program, "outer"), 28);
            fs::write(input::<PathBuf>(), binary_of(&program)).unwrap();
        });
        let outcome = run.flag("CachePersistent", 0).test(|| {
            let gpu = Gpu::open();
            let program = from_binary(&gpu, &fs::read(input::<PathBuf>()).unwrap()).unwrap();
            program.build("").unwrap();
            assert_eq!(
                program.info_text(CL_PROGRAM_KERNEL_NAMES),
                "k0;k1;k2;k3;k4;k5;cube;outer;say"
            );
            check_library(&gpu, &program);
            assert_eq!(
                ["cube", "outer", "say"].map(|name| result_of(&gpu, &program, name)),
                [27, 28, 3]
            );
        });
        assert_eq!(outcome.stdout, "given 3\n");
        assert!(!outcome.stderr.contains(BACK_END));
    }
}

#[test]
fn kernels_share_their_programs_variables() {
    run(|| {
        let source = "global int total = 5;
            kernel void add(global int *x) { total += *x; }
            kernel void get(global int *x) { *x = total; }";
        let gpu = Gpu::open();
        let program = gpu.build(&format!("{source}{}", library(3, 0)), "-cl-std=CL3.0");
        assert_eq!(["add", "get"].map(|name| result_of(&gpu, &program, name)), [3, 8]);
    });
}

#[test]
fn a_program_that_loses_a_math_option_loses_it_in_every_kernel() {
    let folder = tempfile::tempdir().unwrap();
    let outcome = on_demand(&folder).test(|| {
        let source = library(2, 0) + "kernel void gamma(global float *x) { *x = tgamma(*x); }";
        Gpu::open().build(&source, "-cl-fast-relaxed-math");
    });
    outcome.says("generating code with");
}

#[test]
fn what_can_be_known_to_fail_fails_the_build() {
    let folder = tempfile::tempdir().unwrap();
    on_demand(&folder).test(|| {
        let gpu = Gpu::open();
        for (kernel, reason) in [
            ("int f(int n) { return n ? f(n - 1) * get_global_id(0) : 1; } kernel void k(global int *o) { *o = f(*o); }", "recursive"),
            (
                "int missing(void); kernel void k(global int *o) { *o = missing(); }",
                "missing",
            ),
            (
                "extern constant int absent[4]; kernel void k(global int *o) { *o = absent[*o]; }",
                "absent",
            ),
            (
                "kernel void k(global int *o) { local int a[100000]; a[o[0]] = 1; barrier(1); *o = a[o[1]]; }",
                "local memory",
            ),
            (
                "__attribute__((intel_reqd_sub_group_size(4))) kernel void k(global int *o) { *o = 1; }",
                "sub group size",
            ),
        ] {
            let (status, log) = failure_of(&gpu, &(library(KERNELS, 0) + kernel), "");
            assert!(status == CL_BUILD_PROGRAM_FAILURE && log.contains(reason), "{log}");
        }
    });
}

#[test]
fn a_late_failure_reaches_the_call_the_log_and_the_contexts_callback() {
    let folder = tempfile::tempdir().unwrap();
    on_demand(&folder).newest().env("IGC_ForceOCLSIMDWidth", "4").test(|| {
        const REASON: &str = "SIMD size of 4 has been forced";
        let device = Gpu::open().device;
        let (context, messages) = Context::watched(device, &[]).unwrap();
        let program = Gpu::within(context, device).build(&library(KERNELS, 0), "");
        let created = create!(clCreateKernel(program.raw(), c"k1".as_ptr()));
        assert_eq!(created, Err(CL_INVALID_PROGRAM_EXECUTABLE));
        let log = program.log(device);
        assert!(log.contains("k1") && log.contains(REASON), "{log}");
        assert!(messages.entries()[0].contains(REASON));
        let mut size = 0_usize;
        let status = program.query(
            CL_PROGRAM_BINARY_SIZES,
            size_of_val(&size),
            (&raw mut size).cast(),
            null_mut(),
        );
        assert_eq!(status, CL_INVALID_PROGRAM_EXECUTABLE);
    });
}

#[test]
fn an_unaligned_pointer_rebuilds_only_its_kernel() {
    let folder = tempfile::tempdir().unwrap();
    let outcome = on_demand(&folder).test(|| {
        let (gpu, mark) = (
            Gpu::open(),
            "kernel void mark(global char *x) { x[get_global_id(0)] = 1; }",
        );
        let kernel = gpu.kernel(&(library(KERNELS, 0) + mark), "mark");
        let memory = cl!(clSVMAlloc(gpu.context.raw(), CL_MEM_READ_WRITE, 4, 0));
        ok(cl!(clSetKernelArgSVMPointer(
            kernel.raw(),
            0,
            memory.wrapping_byte_add(1)
        )));
        gpu.queue.launch(&kernel, 1);
        gpu.queue.finish();
    });
    assert_eq!(generated(outcome), "mark mark");
}

#[test]
fn threads_that_ask_for_different_kernels_each_get_theirs() {
    Run::new()
        .flag("CachePersistent", 0)
        .flag("CompilerProcesses", 3)
        .test(|| {
            let gpu = Gpu::open();
            let program = gpu.build(&library(KERNELS, 0), "");
            std::thread::scope(|scope| {
                for index in 0..KERNELS {
                    let program = &program;
                    scope.spawn(move || drop(program.kernel(&format!("k{index}"))));
                }
                scope.spawn(|| binary_of(&program));
            });
            check_library(&gpu, &program);
        });
}
