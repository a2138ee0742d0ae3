//! Programs and kernels.

use niobe_tests::prelude::*;
use niobe_tests::programs::{assembled, compile, from_il, library, link, specialize};

use super::{Case, case};
use crate::measure::each;

fn source(kernels: usize) -> String {
    (0..kernels)
        .map(|index| format!("kernel void k{index}(global int *a) {{ a[get_global_id(0)] = {index}; }}\n"))
        .collect()
}

fn from_binary(gpu: &Gpu, binary: &[u8]) -> Program {
    let (context, device, size, bytes) = (gpu.context.raw(), gpu.device.raw(), binary.len(), binary.as_ptr());
    let program = Program::from_raw(
        create!(clCreateProgramWithBinary(
            context,
            1,
            &device,
            &size,
            &bytes,
            null_mut()
        ))
        .unwrap(),
    );
    program.build("").unwrap();
    program
}

fn binary_of(program: &Program) -> Vec<u8> {
    let mut binary = vec![0u8; program.info(CL_PROGRAM_BINARY_SIZES)];
    ok(program.query(
        CL_PROGRAM_BINARIES,
        size_of::<usize>(),
        [binary.as_mut_ptr()].as_mut_ptr().cast(),
        null_mut(),
    ));
    binary
}

/// The kernels of the library that stands for an application's.
const LIBRARY: usize = 24;

/// A number that no earlier build in any cache has had.
fn salt() -> u32 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_micros() as u32
}

/// Builds `source` and makes its last `count` kernels, which waits for their machine code.
fn build_and_use(gpu: &Gpu, source: &str, count: usize) {
    let program = gpu.build(source, "");
    (LIBRARY - count..LIBRARY).for_each(|index| drop(program.kernel(&format!("k{index}"))));
}

pub fn cases() -> Vec<Case> {
    let by_size = [(1, "1 kernel"), (500, "500 kernels")]
        .into_iter()
        .flat_map(|(kernels, size)| {
            [
                case(format!("Build from the cache, {size}"), move |gpu| {
                    let source = source(kernels);
                    // The binary is what has all kernels generated and cached.
                    binary_of(&gpu.build(&source, ""));
                    each(1, || gpu.build(&source, ""))
                }),
                case(format!("Load a binary, {size}"), move |gpu| {
                    let binary = binary_of(&gpu.build(&source(kernels), ""));
                    each(1, || from_binary(gpu, &binary))
                }),
                case(format!("Make a kernel, {size}"), move |gpu| {
                    let (program, name) = (gpu.build(&source(kernels), ""), format!("k{}", kernels - 1));
                    each(100, || program.kernel(&name))
                }),
            ]
        });
    let others = [
        case("Build a new program", |gpu| {
            each(1, || {
                gpu.build(&format!("// {:?}\n{}", std::time::SystemTime::now(), source(1)), "")
            })
        }),
        case("Build a new library and use one kernel", |gpu| {
            each(1, || build_and_use(gpu, &library(LIBRARY, salt()), 1))
        }),
        case("Build a new library and use every kernel", |gpu| {
            each(1, || build_and_use(gpu, &library(LIBRARY, salt()), LIBRARY))
        }),
        case("Build a library after an edit of one kernel", |gpu| {
            let source = library(LIBRARY, 0);
            build_and_use(gpu, &source, LIBRARY);
            each(1, || {
                build_and_use(gpu, &source.replacen("0u", &format!("{}u", salt()), 1), LIBRARY)
            })
        }),
        case("Build from the cache, with a header", |gpu| {
            let header = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&header, source(1)).unwrap();
            let source = format!("#include \"{}\"", header.path().display());
            each(1, || gpu.build(&source, "").kernel("k0"))
        }),
        case("Compile and link again", |gpu| {
            let source = source(1);
            each(1, || {
                link(
                    gpu,
                    &[&compile(gpu.context.program(&source).unwrap(), &[]).unwrap()],
                    "",
                )
                .1
                .unwrap()
            })
        }),
        case("Specialize and build SPIR-V again", |gpu| {
            let module = assembled();
            each(1, || {
                let program = from_il(gpu, &module).unwrap();
                ok(specialize(&program, 7, &9u32.to_le_bytes()));
                program.build("").unwrap();
            })
        }),
        case("Clone a kernel", |gpu| {
            let kernel = gpu.common_kernel("mix_two");
            each(100, || Kernel::from_raw(create!(clCloneKernel(kernel.raw())).unwrap()))
        }),
        case("Query an argument's name", |gpu| {
            let (kernel, mut name) = (gpu.build(&source(1), "-cl-kernel-arg-info").kernel("k0"), [0u8; 16]);
            let (kernel, text) = (kernel.raw(), name.as_mut_ptr().cast());
            each(1000, || {
                ok(cl!(clGetKernelArgInfo(
                    kernel,
                    0,
                    CL_KERNEL_ARG_NAME,
                    16,
                    text,
                    null_mut()
                )))
            })
        }),
        case("Query a kernel's subgroup size", |gpu| {
            let (kernel, group) = (gpu.common_kernel("add"), [64usize]);
            let about = |name, size, value, size_ret| {
                let (kernel, device, group) = (kernel.raw(), gpu.device.raw(), group.as_ptr().cast());
                cl!(clGetKernelSubGroupInfo(
                    kernel,
                    device,
                    name,
                    size_of::<usize>(),
                    group,
                    size,
                    value,
                    size_ret
                ))
            };
            each(1000, || about.info::<usize>(CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE))
        }),
        case("Suggest a local size", |gpu| {
            let (kernel, values, mut local) = (gpu.common_kernel("add"), gpu.zeros::<u32>(1), [0; 2]);
            let (queue, kernel) = (gpu.queue.raw(), kernel.args(&[&values, &1u32]).raw());
            each(100, || {
                let (global, local) = ([1920, 1080], local.as_mut_ptr());
                ok(ext!(clGetKernelSuggestedLocalWorkSizeKHR_t(
                    queue,
                    kernel,
                    2,
                    null(),
                    global.as_ptr(),
                    local
                )))
            })
        }),
        case("Set a scalar argument", |gpu| {
            let kernel = gpu.common_kernel("add");
            each(1000, || ok(7u32.set(&kernel, 1)))
        }),
        case("Set a buffer argument", |gpu| {
            let (kernel, buffers) = (gpu.common_kernel("add"), [(); 2].map(|()| gpu.zeros::<u32>(64)));
            each(500, || buffers.iter().for_each(|buffer| ok(buffer.set(&kernel, 0)))) / 2.0
        }),
    ];
    by_size.chain(others).collect()
}
