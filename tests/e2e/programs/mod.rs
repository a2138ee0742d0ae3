//! Programs: building, linking, binaries, SPIR-V, the cache, and what becomes of a compiler that fails.

mod arc;
mod binaries;
mod building;
mod cache;
mod faults;
mod front_end;
mod generation;
mod headers;
mod helpers;
mod linking;
mod miscompiles;
mod printf;
mod relaxed_math;
mod repairs;
mod spirv;

use niobe_tests::prelude::*;

/// Writes the macro `ANSWER`, or 42.
const ANSWER: &str = "
    #ifndef ANSWER
    #define ANSWER 42
    #endif
    kernel void answer(global int *out) { *out = ANSWER; }";

/// What the driver prints for each run of IGC's two halves, under [`with_cache`].
const FRONT_END: &str = "compiling OpenCL C";
const BACK_END: &str = "generating code";

/// A run with its cache in `folder`.
fn with_cache(folder: &std::path::Path) -> Run {
    Run::new().env("NEO_CACHE_DIR", folder).flag("PrintDebugMessages", 1)
}

/// What the program's kernel `answer` writes.
#[track_caller]
fn answer_of(gpu: &Gpu, program: &Program) -> i32 {
    let out = gpu.zeros::<i32>(1);
    gpu.queue.launch(program.kernel("answer").args(&[&out]), 1);
    gpu.read(&out)[0]
}

/// The status and log of a build that must fail.
#[track_caller]
fn failure_of(gpu: &Gpu, source: &str, options: &str) -> (cl_int, String) {
    let program = gpu.context.program(source).unwrap();
    (program.build(options).unwrap_err(), program.log(gpu.device))
}

fn binary_of(program: &Program) -> Vec<u8> {
    let mut bytes = vec![0_u8; program.info_list::<usize>(CL_PROGRAM_BINARY_SIZES)[0]];
    let mut start = bytes.as_mut_ptr();
    ok(program.query(
        CL_PROGRAM_BINARIES,
        size_of_val(&start),
        (&raw mut start).cast(),
        null_mut(),
    ));
    bytes
}

fn from_binary(gpu: &Gpu, bytes: &[u8]) -> Result<Program, cl_int> {
    let (device, size, start, mut status) = (gpu.device.raw(), bytes.len(), bytes.as_ptr(), i32::MAX);
    let program = create!(clCreateProgramWithBinary(
        gpu.context.raw(),
        1,
        &device,
        &size,
        &start,
        &mut status
    ));
    assert_eq!(status, program.err().unwrap_or(CL_SUCCESS), "the binary's own status");
    program.map(Program::from_raw)
}

fn binary_type(gpu: &Gpu, program: &Program) -> cl_program_binary_type {
    program.build_info(gpu.device).info(CL_PROGRAM_BINARY_TYPE)
}
