use std::fs;
use std::path::PathBuf;
use std::process::Command;

use super::*;

/// What Intel's offline compiler makes of [`ANSWER`].
fn ocloc(arguments: &[&str]) -> Vec<u8> {
    ocloc_of(ANSWER, arguments)
}

fn ocloc_of(source: &str, arguments: &[&str]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("answer.cl"), source).unwrap();
    let mut command = Command::new("ocloc");
    command.current_dir(&folder).env_remove("LD_PRELOAD");
    Outcome::of(
        command
            .args(["compile", "-q", "-file", "answer.cl", "-output", "out"])
            .args(arguments),
    )
    .passed();
    let mut outputs = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
    let is_binary = |path: &PathBuf| {
        path.extension()
            .is_none_or(|extension| extension == "bin" || extension == "ar")
    };
    fs::read(outputs.find(is_binary).expect("ocloc writes a binary")).unwrap()
}

#[track_caller]
fn answer_of_binary(gpu: &Gpu, bytes: &[u8]) -> i32 {
    let program = from_binary(gpu, bytes).unwrap();
    assert_eq!(binary_type(gpu, &program), CL_PROGRAM_BINARY_TYPE_EXECUTABLE);
    program.build("").unwrap();
    answer_of(gpu, &program)
}

#[test]
fn a_saved_binary_runs_where_there_is_no_compiler() {
    let folder = tempfile::tempdir().unwrap();
    let run = Run::new().input(folder.path().join("binary").display());
    run.test(|| fs::write(input::<PathBuf>(), binary_of(&Gpu::open().build(ANSWER, "-DANSWER=1"))).unwrap());
    run.flag("IgcDirectory", "/nonexistent").test(|| {
        let (gpu, saved) = (Gpu::open(), fs::read(input::<PathBuf>()).unwrap());
        assert_eq!(answer_of_binary(&gpu, &saved), 1);
        assert_eq!(binary_of(&from_binary(&gpu, &saved).unwrap()), saved);
    });
}

#[test]
fn a_truncated_or_foreign_binary_is_invalid() {
    run(|| {
        let gpu = Gpu::open();
        let (ours, zebin) = (
            binary_of(&gpu.build(ANSWER, "")),
            ocloc(&["-device", "tgllp", "--format", "zebin"]),
        );
        for whole in [&ours, &zebin] {
            for size in [1, 20, whole.len() / 2, whole.len() - 1] {
                assert_eq!(
                    from_binary(&gpu, &whole[..size]),
                    Err(CL_INVALID_BINARY),
                    "{size} bytes"
                );
            }
        }
        let for_skylake = [
            ocloc(&["-device", "skl"]),
            ocloc(&["-device", "skl", "--format", "zebin"]),
        ];
        for foreign in for_skylake
            .into_iter()
            .chain([ANSWER.into(), fs::read("/bin/true").unwrap()])
        {
            assert_eq!(from_binary(&gpu, &foreign), Err(CL_INVALID_BINARY));
        }
    });
}

#[test]
fn oclocs_zebin_runs_without_a_compiler() {
    Run::new().flag("IgcDirectory", "/nonexistent").test(|| {
        assert_eq!(
            answer_of_binary(&Gpu::open(), &ocloc(&["-device", "tgllp", "--format", "zebin"])),
            42
        );
    });
}

/// A zebin with no SPIR-V and no declarations of arguments, like those that oneDNN generates.
fn bare_zebin(options: &str) -> Vec<u8> {
    const SOURCE: &str = "kernel void k(global char *out, long unused, char small, local int *shared, int2 pair) {
        shared[get_local_id(0)] = small + pair.y;
        barrier(CLK_LOCAL_MEM_FENCE);
        out[get_global_id(0)] = shared[0];
    }";
    let mut zebin = ocloc_of(
        SOURCE,
        &[
            "-device",
            "tgllp",
            "--format",
            "zebin",
            "-exclude_ir",
            "-options",
            options,
        ],
    );
    let find = |zebin: &[u8], text: &[u8]| zebin.windows(text.len()).position(|window| window == text);
    let start = find(&zebin, b"kernels_misc_info:").unwrap();
    let end = start + find(&zebin[start..], b"\n...").unwrap();
    zebin[start..end].fill(b' ');
    assert_eq!(find(&zebin, b".spv"), None);
    zebin
}

/// Runs the kernel of [`bare_zebin`] and gives it, after `set_out` has set its first argument.
fn run_bare_zebin(gpu: &Gpu, options: &str, set_out: impl FnOnce(&Kernel)) -> Kernel {
    let program = from_binary(gpu, &bare_zebin(options)).unwrap();
    program.build("-cl-std=CL2.0").unwrap();
    let kernel = program.kernel("k");
    kernel.args(&[&gpu.zeros::<u8>(1), &7i64, &2i8, &Local(16), &Value([1i32, 40])]);
    set_out(&kernel);
    gpu.queue.launch(&kernel, 4);
    gpu.queue.finish();
    kernel
}

#[test]
fn a_zebin_that_declares_no_arguments_runs_as_under_intels_driver() {
    for driver in [Driver::Niobe, Driver::Intel] {
        Run::new().driver(driver).test(|| {
            let gpu = Gpu::open();
            let out = gpu.zeros::<u8>(4);
            run_bare_zebin(&gpu, "-cl-std=CL2.0", |kernel| _ = kernel.args(&[&out]));
            assert_eq!(gpu.read::<u8>(&out), [42; 4]);
        });
    }
}

#[test]
fn a_stateless_zebin_takes_any_pointer_without_a_rebuild_and_has_no_argument_info() {
    run(|| {
        let gpu = Gpu::open();
        let (shared, mut written) = (
            Pointer(cl!(clSVMAlloc(gpu.context.raw(), CL_MEM_READ_WRITE, 8, 0))),
            [0u8; 4],
        );
        let options = "-cl-intel-greater-than-4GB-buffer-required";
        let kernel = run_bare_zebin(&gpu, options, |kernel| _ = kernel.args(&[&shared.at(1)]));
        let (to, from) = (written.as_mut_ptr().cast(), shared.at(1).0);
        gpu.queue
            .enqueue(|q, n, waits, event| cl!(clEnqueueSVMMemcpy(q, CL_TRUE, to, from, 4, n, waits, event)));
        assert_eq!(written, [42; 4]);
        let status = cl!(clGetKernelArgInfo(
            kernel.raw(),
            0,
            CL_KERNEL_ARG_NAME,
            0,
            null_mut(),
            &mut 0
        ));
        assert_eq!(status, CL_KERNEL_ARG_INFO_NOT_AVAILABLE);
    });
}

/// oneDNN puts its matrix kernels into those of OpenCL C in this way.
/// Where an immediate operand first occurs in a zebin, whose code comes first.
fn place_of(operand: u32, zebin: &[u8]) -> usize {
    zebin.windows(4).position(|word| word == operand.to_le_bytes()).unwrap()
}

#[test]
fn the_binary_of_a_program_with_inline_assembly_is_a_zebin_whose_code_can_be_edited() {
    run(|| {
        const SOURCE: &str =
            r#"kernel void answer(global int *out) { __asm__ volatile("fence_sw"); *out = 0x7654321; }"#;
        let gpu = Gpu::open();
        // The second comes from the cache.
        for mut binary in [(); 2].map(|()| binary_of(&gpu.build(SOURCE, ""))) {
            let place = place_of(0x765_4321, &binary);
            binary[place..][..4].copy_from_slice(&42_i32.to_le_bytes());
            assert_eq!(answer_of_binary(&gpu, &binary), 42);
            assert!(binary_of(&from_binary(&gpu, &binary).unwrap()) == binary);
        }
    });
}

#[test]
fn a_reloaded_binary_with_inline_assembly_takes_an_unaligned_pointer_unless_it_was_edited() {
    run(|| {
        const SOURCE: &str = r#"kernel void mark(global uchar *out, uint x) {
            __asm__ volatile("fence_sw");
            out[get_global_id(0)] = 0x7654321 / x;
        }"#;
        let gpu = Gpu::open();
        let memory = cl!(clSVMAlloc(gpu.context.raw(), CL_MEM_READ_WRITE, 4, 0));
        let launch = |binary: &[u8]| {
            let program = from_binary(&gpu, binary).unwrap();
            program.build("").unwrap();
            let kernel = program.kernel("mark");
            ok(cl!(clSetKernelArgSVMPointer(
                kernel.raw(),
                0,
                memory.wrapping_byte_add(1)
            )));
            ok(0x100_0000_u32.set(&kernel, 1));
            let (queue, size) = (gpu.queue.raw(), 1);
            cl!(clEnqueueNDRangeKernel(
                queue,
                kernel.raw(),
                1,
                null(),
                &size,
                null(),
                0,
                null(),
                null_mut()
            ))
        };
        let copy = |to, from| {
            ok(cl!(clEnqueueSVMMemcpy(
                gpu.queue.raw(),
                CL_TRUE,
                to,
                from,
                4,
                0,
                null(),
                null_mut()
            )));
        };
        let mut bytes = [0_u8; 4];
        let mut binary = binary_of(&gpu.build(SOURCE, ""));
        copy(memory, bytes.as_ptr().cast());
        ok(launch(&binary));
        copy(bytes.as_mut_ptr().cast(), memory);
        assert_eq!(bytes, [0, 7, 0, 0]);

        let place = place_of(0x765_4321, &binary);
        binary[place] ^= 1;
        assert_eq!(launch(&binary), CL_OUT_OF_RESOURCES);
    });
}

#[test]
fn igc_is_told_the_render_block_id_that_selects_its_workarounds() {
    // 12.70.4, 12.71.4 and 12.74.0, which Intel's driver derives from the PCI ids of these GPUs.
    for (gpu, id) in [("mtl-u", 0x0311_8004), ("mtl", 0x0311_c004), ("arl-h", 0x0312_8000)] {
        Run::new().gpu(gpu).input(id).test(|| {
            const NOTE_PRODUCT_CONFIG: u32 = 6;
            let source = r#"kernel void k() { __asm__ volatile("fence_sw"); }"#;
            let note = [
                &NOTE_PRODUCT_CONFIG.to_le_bytes()[..],
                b"IntelGT\0",
                &input::<u32>().to_le_bytes(),
            ]
            .concat();
            let zebin = binary_of(&Gpu::open().build(source, ""));
            assert!(zebin.windows(note.len()).any(|bytes| bytes == note));
        });
    }
}

#[test]
fn oclocs_patch_tokens_and_archives_are_rebuilt_from_their_spirv() {
    run(|| {
        let gpu = Gpu::open();
        assert_eq!(
            answer_of_binary(&gpu, &ocloc(&["-device", "tgllp", "-options", "-DANSWER=3"])),
            3
        );
        assert_eq!(answer_of_binary(&gpu, &ocloc(&["-device", "skl,tgllp"])), 42);
    });
}

#[test]
fn intels_driver_refuses_our_binary_so_that_applications_compile_again() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let run = Run::new().input(file.path().display());
    run.test(|| fs::write(input::<PathBuf>(), binary_of(&Gpu::open().build(ANSWER, ""))).unwrap());
    run.driver(Driver::Intel).test(|| {
        // Intel's driver gives the binary's own status as success even so, so only the call's is asked for.
        let (gpu, bytes) = (Gpu::open(), fs::read(input::<PathBuf>()).unwrap());
        let (device, size, start) = (gpu.device.raw(), bytes.len(), bytes.as_ptr());
        let loaded = create!(clCreateProgramWithBinary(
            gpu.context.raw(),
            1,
            &device,
            &size,
            &start,
            null_mut()
        ));
        assert_eq!(loaded, Err(CL_INVALID_BINARY));
    });
}
