use std::sync::atomic::{AtomicI32, Ordering};
use std::{fs, thread};

use super::*;

#[test]
fn bad_source_fails_with_the_compilers_log() {
    run(|| {
        let gpu = Gpu::open();
        let program = gpu.context.program("kernel void k() { undeclared_thing; }").unwrap();
        assert_eq!(program.build(""), Err(CL_BUILD_PROGRAM_FAILURE));
        assert!(
            program
                .log(gpu.device)
                .contains("undeclared identifier 'undeclared_thing'")
        );
        assert_eq!(
            program.build_info(gpu.device).info::<cl_int>(CL_PROGRAM_BUILD_STATUS),
            CL_BUILD_ERROR
        );
        assert_eq!(
            create!(clCreateKernel(program.raw(), c"k".as_ptr())),
            Err(CL_INVALID_PROGRAM_EXECUTABLE)
        );
    });
}

#[test]
fn a_program_describes_itself() {
    run(|| {
        let gpu = Gpu::open();
        let source = "global int table[100]; kernel void one(global int *o) { *o = table[*o]++; } kernel void two() {}";
        let program = gpu.context.program(source).unwrap();
        let build = program.build_info(gpu.device);
        assert_eq!(build.info::<cl_int>(CL_PROGRAM_BUILD_STATUS), CL_BUILD_NONE);
        assert_eq!(program.info_list::<usize>(CL_PROGRAM_BINARY_SIZES), [0]);
        assert_eq!(
            program.query(CL_PROGRAM_NUM_KERNELS, 0, null_mut(), null_mut()),
            CL_INVALID_PROGRAM_EXECUTABLE
        );

        program.build("-cl-std=CL3.0").unwrap();
        assert_eq!(program.info_text(CL_PROGRAM_SOURCE), source);
        assert_eq!(program.info_text(CL_PROGRAM_KERNEL_NAMES), "one;two");
        assert_eq!(program.info::<usize>(CL_PROGRAM_NUM_KERNELS), 2);
        assert_eq!(build.info_text(CL_PROGRAM_BUILD_OPTIONS), "-cl-std=CL3.0");
        assert_eq!(build.info::<usize>(CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE), 400);
        assert_eq!(binary_type(&gpu, &program), CL_PROGRAM_BINARY_TYPE_EXECUTABLE);
    });
}

#[test]
fn source_is_taken_as_editors_and_applications_give_it() {
    run(|| {
        let gpu = Gpu::open();
        let parts = ["\u{feff}#define ANSWER \\\r\n 7\r\n\0", ANSWER];
        let (starts, lengths) = (parts.map(|part| part.as_ptr().cast()), parts.map(str::len));
        let program = create!(clCreateProgramWithSource(
            gpu.context.raw(),
            2,
            starts.as_ptr(),
            lengths.as_ptr()
        ));
        let program = Program::from_raw(program.unwrap());
        program.build("").unwrap();
        assert_eq!(answer_of(&gpu, &program), 7);
    });
}

#[test]
fn options_of_intels_driver_are_accepted_and_wrong_ones_named() {
    run(|| {
        let gpu = Gpu::open();
        let options = "-cl-no-subgroup-ifp\t-cl-intel-256-GRF-per-thread\r\n-D ANSWER=\"2 + 3\"";
        assert_eq!(answer_of(&gpu, &gpu.build(ANSWER, options)), 5);
        assert_eq!(failure_of(&gpu, ANSWER, "-cmc").0, CL_BUILD_PROGRAM_FAILURE);
        for wrong in ["-O9", "-cl-no-such-option"] {
            let (status, log) = failure_of(&gpu, ANSWER, wrong);
            assert_eq!((status, log.contains(wrong)), (CL_INVALID_BUILD_OPTIONS, true), "{log}");
        }
    });
}

#[test]
fn an_include_path_may_hold_spaces_and_look_like_an_option() {
    run(|| {
        let (gpu, folder) = (Gpu::open(), tempfile::tempdir().unwrap());
        let headers = folder.path().join("my-cmc headers");
        fs::create_dir(&headers).unwrap();
        fs::write(headers.join("answer.h"), "#define ANSWER 9").unwrap();
        let program = gpu.build(
            &format!("#include <answer.h>\n{ANSWER}"),
            &format!("-I \"{}\"", headers.display()),
        );
        assert_eq!(answer_of(&gpu, &program), 9);
    });
}

#[test]
fn a_program_is_rebuilt_only_once_its_kernels_are_gone() {
    run(|| {
        let gpu = Gpu::open();
        let program = gpu.build(ANSWER, "");
        let kernel = program.kernel("answer");
        assert_eq!(program.build("-DANSWER=1"), Err(CL_INVALID_OPERATION));
        drop(kernel);
        program.build("-DANSWER=1").unwrap();
        assert_eq!(answer_of(&gpu, &program), 1);
    });
}

#[test]
fn the_callback_sees_the_finished_build_whether_or_not_it_failed() {
    static STATUS: AtomicI32 = AtomicI32::new(CL_BUILD_NONE);
    extern "C" fn finished(program: cl_program, device: *mut c_void) {
        let status = cl3::program::get_program_build_info(program, device, CL_PROGRAM_BUILD_STATUS);
        STATUS.store(status.unwrap().into(), Ordering::Relaxed);
    }
    run(|| {
        let gpu = Gpu::open();
        for (source, expected) in [(ANSWER, CL_BUILD_SUCCESS), ("nonsense", CL_BUILD_ERROR)] {
            let program = gpu.context.program(source).unwrap();
            cl!(clBuildProgram(
                program.raw(),
                0,
                null(),
                null(),
                Some(finished),
                gpu.device.raw()
            ));
            eventually(|| STATUS.load(Ordering::Relaxed) != CL_BUILD_NONE);
            assert_eq!(STATUS.swap(CL_BUILD_NONE, Ordering::Relaxed), expected);
        }
    });
}

#[test]
fn each_device_has_its_own_build() {
    Run::new().gpus(&["tgl", "tgl"]).test(|| {
        let devices = Platform::only().devices();
        let context = Context::new(&devices).unwrap();
        let program = context.program(ANSWER).unwrap();
        let build = |device: Device, options: &std::ffi::CStr| {
            ok(cl!(clBuildProgram(
                program.raw(),
                1,
                &device.raw(),
                options.as_ptr(),
                None,
                null_mut()
            )));
        };
        build(devices[1], c"-DANSWER=1");
        assert_eq!(
            program.build_info(devices[0]).info::<cl_int>(CL_PROGRAM_BUILD_STATUS),
            CL_BUILD_NONE
        );
        build(devices[0], c"");
        let answers = devices
            .iter()
            .map(|&device| answer_of(&Gpu::within(context.clone(), device), &program));
        assert_eq!(answers.collect::<Vec<_>>(), [42, 1]);
    });
}

#[test]
fn threads_build_at_once() {
    Run::new().flag("CachePersistent", 0).test(|| {
        let gpu = &Gpu::open();
        let programs = thread::scope(|scope| {
            let start = |answer| scope.spawn(move || gpu.build(ANSWER, &format!("-DANSWER={answer}")));
            [0, 1, 2].map(start).map(|thread| thread.join().unwrap())
        });
        assert_eq!(programs.map(|program| answer_of(gpu, &program)), [0, 1, 2]);
    });
}

#[test]
fn program_variables_start_as_declared_and_keep_their_values() {
    run(|| {
        let gpu = Gpu::open();
        let source = "
            constant int steps[] = { 1, 10, 100 };
            global int totals[] = { 0, 5 }, calls;
            global int *global total = &totals[1];
            kernel void answer(global int *out) { *out = *total += steps[calls++]; }";
        let program = gpu.build(source, "-cl-std=CL3.0");
        assert_eq!([(); 3].map(|()| answer_of(&gpu, &program)), [6, 16, 116]);
    });
}

const DOUBLES: &str = "kernel void answer(global int *out) { double big = *out + 0x1p40; *out = (big + 3) - 0x1p40; }";

#[test]
fn doubles_need_the_flag_that_the_log_names() {
    run(|| {
        assert!(
            failure_of(&Gpu::open(), DOUBLES, "")
                .1
                .contains("NIOBE_EnableFP64Emulation=1")
        )
    });
    Run::new().flag("EnableFP64Emulation", 1).test(|| {
        let gpu = Gpu::open();
        assert!(gpu.device.info_text(CL_DEVICE_EXTENSIONS).contains("cl_khr_fp64"));
        assert_eq!(answer_of(&gpu, &gpu.build(DOUBLES, "")), 3);
    });
}

#[test]
fn injected_options_reach_the_compiler() {
    Run::new().flag("InjectApiBuildOptions", "-DANSWER=8").test(|| {
        let gpu = Gpu::open();
        assert_eq!(answer_of(&gpu, &gpu.build(ANSWER, "")), 8);
    });
}

#[test]
fn dumped_kernels_hold_the_source_and_its_code() {
    Run::new().flag("DumpKernels", 1).test(|| {
        let folder = tempfile::tempdir().unwrap();
        std::env::set_current_dir(&folder).unwrap();
        Gpu::open().build(ANSWER, "-w");
        let dumped = |extension| fs::read(format!("niobe-{}-0.{extension}", std::process::id())).unwrap();
        assert_eq!((dumped("cl"), dumped("options")), (ANSWER.into(), "-w".into()));
        assert!(dumped("0.spv").starts_with(&0x0723_0203_u32.to_le_bytes()) && !dumped("isa").is_empty());
    });
}

#[test]
fn the_rebuild_for_a_huge_buffer_shares_the_programs_variables_and_works_from_a_binary() {
    run(|| {
        const WORDS: usize = (1 << 30) + 1;
        let gpu = Gpu::open();
        let source = "global int calls; kernel void answer(global int *out) { out[get_global_id(0)] = ++calls; }";
        let program = from_binary(&gpu, &binary_of(&gpu.build(source, "-cl-std=CL3.0"))).unwrap();
        program.build("").unwrap();
        assert_eq!(answer_of(&gpu, &program), 1);

        let (huge, mut last) = (gpu.context.buffer(0, 4 * WORDS, null_mut()).unwrap(), [0]);
        gpu.queue.launch(
            program.kernel("answer").args(&[&huge]),
            NdRange::from(1).offset([WORDS - 1]),
        );
        gpu.queue.read(&huge, 4 * (WORDS - 1), &mut last);
        assert_eq!((last, answer_of(&gpu, &program)), ([2], 3));
    });
}

#[test]
fn a_long_is_taken_for_an_int_argument_only_if_it_fits() {
    run(|| {
        let gpu = Gpu::open();
        let (out, kernel) = (
            gpu.zeros::<i32>(1),
            gpu.kernel("kernel void k(global int *o, int n) { *o = n; }", "k"),
        );
        gpu.queue.launch(kernel.args(&[&out, &-7i64]), 1);
        assert_eq!(gpu.read::<i32>(&out), [-7]);
        assert_eq!(
            [(1i64 << 32).set(&kernel, 1), 1f64.set(&kernel, 1)],
            [CL_INVALID_ARG_SIZE; 2]
        );
    });
}

#[test]
fn an_include_path_may_hold_any_bytes() {
    use std::os::unix::ffi::OsStrExt;
    run(|| {
        let (gpu, folder) = (Gpu::open(), tempfile::tempdir().unwrap());
        std::env::set_current_dir(&folder).unwrap();
        let cases: [(&[u8], &[u8]); _] = [
            (b"it's", b"-I it's -DUNUSED"),
            (b"bob's and al's", b"-I\"bob's and al's\""),
            (b"my headers", b"-I 'my headers'"),
            (b"caf\xe9", b"-Icaf\xe9"),
            ("a\u{3000}b".as_bytes(), "-I a\u{3000}b\u{3000}-w".as_bytes()),
        ];
        for (answer, (name, options)) in (1..).zip(cases) {
            let headers = folder.path().join(std::ffi::OsStr::from_bytes(name));
            fs::create_dir(&headers).unwrap();
            fs::write(headers.join("answer.h"), format!("#define ANSWER {answer}")).unwrap();
            let program = gpu.context.program(&format!("#include <answer.h>\n{ANSWER}")).unwrap();
            assert_eq!(program.build(options), Ok(()), "{}", program.log(gpu.device));
            assert_eq!(answer_of(&gpu, &program), answer);
            let reported = program.build_info(gpu.device).info_list::<u8>(CL_PROGRAM_BUILD_OPTIONS);
            assert_eq!(reported, [options, b"\0"].concat());
        }
    });
}
