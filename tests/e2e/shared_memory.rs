//! Memory that kernels reach by pointer: coarse-grained SVM and Intel's unified shared memory.

use niobe_tests::prelude::*;

fn svm(gpu: &Gpu, size: usize) -> Pointer {
    let memory = cl!(clSVMAlloc(gpu.context.raw(), CL_MEM_READ_WRITE, size, 0));
    assert!(!memory.is_null());
    Pointer(memory)
}

fn mapped<R>(gpu: &Gpu, memory: Pointer, size: usize, access: impl FnOnce() -> R) -> R {
    let flags = CL_MAP_READ | CL_MAP_WRITE;
    gpu.queue
        .enqueue(|q, n, waits, event| cl!(clEnqueueSVMMap(q, CL_BLOCKING, flags, memory.0, size, n, waits, event)));
    let result = access();
    gpu.queue
        .enqueue(|q, n, waits, event| cl!(clEnqueueSVMUnmap(q, memory.0, n, waits, event)));
    result
}

#[test]
fn svm_is_filled_copied_and_given_to_kernels_from_any_offset() {
    run(|| {
        let gpu = Gpu::open();
        let (a, b, mut host) = (svm(&gpu, 64), svm(&gpu, 64), [0u32; 6]);
        let pattern = [7u32].as_ptr().cast();
        gpu.queue
            .enqueue(|q, n, waits, event| cl!(clEnqueueSVMMemFill(q, a.0, pattern, 4, 64, n, waits, event)));
        gpu.queue.launch(gpu.common_kernel("add").args(&[&a.at(12), &1u32]), 2);
        for (to, from) in [(b.0, a.0), (host.as_mut_ptr().cast(), b.0)] {
            gpu.queue
                .enqueue(|q, n, waits, event| cl!(clEnqueueSVMMemcpy(q, CL_FALSE, to, from, 24, n, waits, event)));
        }
        gpu.queue.finish();
        assert_eq!(host, [7, 7, 7, 8, 8, 7]);
        [a, b]
            .into_iter()
            .for_each(|memory| cl!(clSVMFree(gpu.context.raw(), memory.0)));
    });
}

#[test]
fn a_pointer_to_bytes_may_have_any_alignment() {
    run(|| {
        let gpu = Gpu::open();
        let kernel = gpu.kernel(
            "kernel void set(global uchar *bytes, uchar to) { bytes[get_local_id(0)] = to; }",
            "set",
        );
        let memory = svm(&gpu, 8);
        (0..8).for_each(|at| gpu.queue.launch(kernel.args(&[&memory.at(at.into()), &(at + 1u8)]), 1));
        assert_eq!(
            mapped(&gpu, memory, 8, || memory.load::<u8>(8)),
            [1, 2, 3, 4, 5, 6, 7, 8]
        );
    });
}

#[test]
fn a_kernel_follows_a_host_pointer_into_other_svm() {
    run(|| {
        let gpu = Gpu::open();
        let (link, target, out) = (svm(&gpu, 8), svm(&gpu, 8 << 20), gpu.zeros::<u32>(1));
        mapped(&gpu, target, 64, || target.at(20).store(&[41u32]));
        mapped(&gpu, link, 8, || link.store(&[target.at(20).0 as u64]));
        let kernel = gpu.common_kernel("follow");
        ok(cl!(clSetKernelExecInfo(
            kernel.raw(),
            CL_KERNEL_EXEC_INFO_SVM_PTRS,
            8,
            (&raw const target.0).cast()
        )));
        gpu.queue.launch(kernel.args(&[&link, &out]), 1);
        assert_eq!(mapped(&gpu, target, 64, || target.at(20).load::<u32>(1)), [42]);
        assert_eq!(gpu.read::<u32>(&out), [41]);
    });
}

#[test]
fn a_buffer_over_svm_shares_its_memory() {
    run(|| {
        let gpu = Gpu::open();
        let memory = svm(&gpu, 256);
        let buffer = gpu.context.buffer(CL_MEM_USE_HOST_PTR, 100, memory.0).unwrap();
        assert_eq!(buffer.info::<cl_bool>(CL_MEM_USES_SVM_POINTER), CL_TRUE);
        gpu.queue.write(&buffer, 0, &[5u32]);
        gpu.queue.launch(gpu.common_kernel("add").args(&[&memory, &1u32]), 1);
        assert_eq!(gpu.read::<u32>(&buffer)[0], 6);
    });
}

#[test]
fn an_enqueued_free_calls_back_in_its_turn() {
    run_both_ways(|| {
        extern "C" fn freed(_: cl_command_queue, count: cl_uint, pointers: *mut *mut c_void, journal: *mut c_void) {
            // SAFETY: the test's journal outlives the callback, which it waits for.
            let journal = unsafe { &*journal.cast::<Journal<Vec<usize>>>() }.clone();
            journal.push(Pointer(pointers.cast()).load(count as usize));
        }
        let gpu = Gpu::open();
        let (gate, memory, journal) = (gpu.user_event(), svm(&gpu, 64), Journal::<Vec<usize>>::default());
        let done = gpu.queue.after(&[&gate]).enqueue(|q, n, waits, event| {
            let (pointers, journal) = ([memory.0.cast_const()], (&raw const journal).cast_mut().cast());
            cl!(clEnqueueSVMFree(
                q,
                1,
                pointers.as_ptr(),
                Some(freed),
                journal,
                n,
                waits,
                event
            ))
        });
        linger();
        assert!(journal.entries().is_empty());
        gate.complete();
        done.wait().unwrap();
        assert_eq!(journal.entries(), [[memory.0 as usize]]);
    });
}

const USM_KINDS: [cl_uint; 3] = [
    CL_MEM_TYPE_HOST_INTEL,
    CL_MEM_TYPE_DEVICE_INTEL,
    CL_MEM_TYPE_SHARED_INTEL,
];

fn usm(gpu: &Gpu, kind: cl_uint, size: usize, alignment: cl_uint) -> Result<Pointer, cl_int> {
    let (context, device, mut status) = (gpu.context.raw(), gpu.device.raw(), 1);
    let memory = match kind {
        CL_MEM_TYPE_HOST_INTEL => ext!(clHostMemAllocINTEL_t(context, null(), size, alignment, &mut status)),
        CL_MEM_TYPE_DEVICE_INTEL => {
            ext!(clDeviceMemAllocINTEL_t(
                context,
                device,
                null(),
                size,
                alignment,
                &mut status
            ))
        }
        _ => ext!(clSharedMemAllocINTEL_t(
            context,
            device,
            null(),
            size,
            alignment,
            &mut status
        )),
    };
    check(status).map(|()| Pointer(memory))
}

fn usm_info(gpu: &Gpu, memory: Pointer) -> impl Info {
    move |name, size, value, size_ret| {
        ext!(clGetMemAllocInfoINTEL_t(
            gpu.context.raw(),
            memory.0,
            name,
            size,
            value,
            size_ret
        ))
    }
}

fn usm_copy(gpu: &Gpu, to: *mut c_void, from: *const c_void, size: usize) {
    gpu.queue
        .enqueue(|q, n, waits, event| ext!(clEnqueueMemcpyINTEL_t(q, CL_BLOCKING, to, from, size, n, waits, event)));
}

#[test]
fn every_kind_of_usm_is_filled_copied_and_given_to_kernels() {
    run(|| {
        let gpu = Gpu::open();
        let kernel = gpu.common_kernel("add");
        for kind in USM_KINDS {
            let (memory, mut host) = (usm(&gpu, kind, 4000, 64).unwrap(), [0u32; 4]);
            let pattern = [3u32].as_ptr().cast();
            gpu.queue.enqueue(|q, n, waits, event| {
                ext!(clEnqueueMemFillINTEL_t(q, memory.0, pattern, 4, 4000, n, waits, event))
            });
            kernel.args(&[&Value(0usize), &10u32]);
            ok(ext!(clSetKernelArgMemPointerINTEL_t(kernel.raw(), 0, memory.at(4).0)));
            gpu.queue.launch(&kernel, 2);
            usm_copy(&gpu, host.as_mut_ptr().cast(), memory.0, 16);
            assert_eq!(host, [3, 13, 13, 3]);
            assert!(kind == CL_MEM_TYPE_DEVICE_INTEL || memory.load::<u32>(4) == host);
            ok(ext!(clMemBlockingFreeINTEL_t(gpu.context.raw(), memory.0)));
        }
    });
}

#[test]
fn usm_is_found_from_any_pointer_into_it_until_it_is_freed() {
    run(|| {
        let gpu = Gpu::open();
        for kind in USM_KINDS {
            assert_eq!(usm(&gpu, kind, 0, 0), Err(CL_INVALID_BUFFER_SIZE));
            assert_eq!(usm(&gpu, kind, 64, 3), Err(CL_INVALID_VALUE));
            let memory = usm(&gpu, kind, 4000, 128).unwrap();
            let info = usm_info(&gpu, memory.at(3999));
            assert_eq!(info.info::<cl_uint>(CL_MEM_ALLOC_TYPE_INTEL), kind);
            assert_eq!(
                [CL_MEM_ALLOC_BASE_PTR_INTEL, CL_MEM_ALLOC_SIZE_INTEL].map(|name| info.info::<usize>(name)),
                [memory.0 as usize, 4000]
            );
            let free = |memory: Pointer| ext!(clMemFreeINTEL_t(gpu.context.raw(), memory.0));
            assert_eq!(
                [memory.at(4), memory, memory].map(free),
                [CL_INVALID_VALUE, CL_SUCCESS, CL_INVALID_VALUE]
            );
            assert_eq!(info.info::<cl_uint>(CL_MEM_ALLOC_TYPE_INTEL), CL_MEM_TYPE_UNKNOWN_INTEL);
        }
    });
}

#[test]
fn indirect_access_reaches_usm_that_no_argument_names() {
    run(|| {
        let gpu = Gpu::open();
        let (kernel, out) = (gpu.common_kernel("follow"), gpu.zeros::<u32>(1));
        let access = CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL;
        ok(cl!(clSetKernelExecInfo(
            kernel.raw(),
            access,
            4,
            [CL_TRUE].as_ptr().cast()
        )));
        // Made after the call above, which must cover later allocations too.
        let target = usm(&gpu, CL_MEM_TYPE_DEVICE_INTEL, 8 << 20, 0).unwrap();
        usm_copy(&gpu, target.0, [77u32].as_ptr().cast(), 4);
        let link = gpu.buffer(&[target.0 as u64]);
        gpu.queue.launch(kernel.args(&[&link, &out]), 1);
        assert_eq!(gpu.read::<u32>(&out), [77]);
    });
}

#[test]
fn a_buffer_on_an_unaligned_svm_address_starts_there() {
    for gpu in ["tgl", "dg2"] {
        Run::new().gpu(gpu).test(|| {
            let gpu = Gpu::open();
            let source = "kernel void set(global uchar *bytes, uchar to) { bytes[get_local_id(0)] = to; }";
            let (kernel, memory) = (gpu.kernel(source, "set"), svm(&gpu, 8));
            for at in 0..8u8 {
                let buffer = gpu
                    .context
                    .buffer(CL_MEM_USE_HOST_PTR, 1, memory.at(at.into()).0)
                    .unwrap();
                gpu.queue.launch(kernel.args(&[&buffer, &(at + 1)]), 1);
            }
            assert_eq!(
                mapped(&gpu, memory, 8, || memory.load::<u8>(8)),
                [1, 2, 3, 4, 5, 6, 7, 8]
            );
        });
    }
}
