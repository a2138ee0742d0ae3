//! Shared virtual memory and unified shared memory.

use niobe_tests::prelude::*;

use super::{Case, case};
use crate::measure::{each, enqueued};

const SIZE: usize = 4096;

fn svm(gpu: &Gpu, size: usize) -> Pointer {
    Pointer(cl!(clSVMAlloc(gpu.context.raw(), CL_MEM_READ_WRITE, size, 0)))
}

fn usm(gpu: &Gpu) -> *mut c_void {
    ext!(clDeviceMemAllocINTEL_t(
        gpu.context.raw(),
        gpu.device.raw(),
        null(),
        SIZE,
        0,
        null_mut()
    ))
}

fn map_svm(size: usize, label: &str) -> Case {
    case(format!("Map and unmap SVM, {label}"), move |gpu| {
        let (queue, memory) = (&gpu.queue, svm(gpu, size));
        each(10, || {
            queue.enqueue(|q, n, waits, event| {
                cl!(clEnqueueSVMMap(
                    q,
                    CL_BLOCKING,
                    CL_MAP_WRITE,
                    memory.0,
                    size,
                    n,
                    waits,
                    event
                ))
            });
            queue.enqueue(|q, n, waits, event| cl!(clEnqueueSVMUnmap(q, memory.0, n, waits, event)));
            queue.finish();
        })
    })
}

pub fn cases() -> Vec<Case> {
    vec![
        case("Allocate and free SVM, 4 KiB", |gpu| {
            each(100, || cl!(clSVMFree(gpu.context.raw(), svm(gpu, SIZE).0)))
        }),
        case("Set an SVM argument and launch", |gpu| {
            let (kernel, memories) = (gpu.common_kernel("add"), [(); 100].map(|()| svm(gpu, SIZE)));
            enqueued(&gpu.queue, |round| {
                gpu.queue.launch(kernel.args(&[&memories[round], &1u32]), 1024)
            })
        }),
        map_svm(SIZE, "4 KiB"),
        map_svm(24 << 20, "24 MiB"),
        case("Allocate and free USM, 4 KiB", |gpu| {
            each(100, || ok(ext!(clMemFreeINTEL_t(gpu.context.raw(), usm(gpu)))))
        }),
        case("Copy to USM, 4 KiB", |gpu| {
            let (memory, host) = (usm(gpu), [1u8; SIZE]);
            each(100, || {
                gpu.queue.enqueue(|q, n, waits, event| {
                    ext!(clEnqueueMemcpyINTEL_t(
                        q,
                        CL_BLOCKING,
                        memory,
                        host.as_ptr().cast(),
                        SIZE,
                        n,
                        waits,
                        event
                    ))
                })
            })
        }),
        case("Enqueue a fill of USM, 4 KiB", |gpu| {
            let (memory, pattern) = (usm(gpu), [1u8; 4]);
            enqueued(&gpu.queue, |_| {
                gpu.queue.enqueue(|q, n, waits, event| {
                    ext!(clEnqueueMemFillINTEL_t(
                        q,
                        memory,
                        pattern.as_ptr().cast(),
                        4,
                        SIZE,
                        n,
                        waits,
                        event
                    ))
                })
            })
        }),
        case("Query a USM pointer", |gpu| {
            let (context, memory) = (gpu.context.raw(), usm(gpu));
            let about = |name, size, value, size_ret| {
                ext!(clGetMemAllocInfoINTEL_t(context, memory, name, size, value, size_ret))
            };
            each(1000, || about.info::<usize>(CL_MEM_ALLOC_SIZE_INTEL))
        }),
    ]
}
