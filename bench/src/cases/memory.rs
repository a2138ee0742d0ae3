//! Buffers, images, SVM and USM: making them and moving their bytes.

use niobe_tests::prelude::*;

use super::{Case, REFERENCE, case};
use crate::measure::{each, enqueued};

const SIZES: [(usize, &str); 3] = [(16, "16 B"), (1 << 20, "1 MiB"), (1 << 30, "1 GiB")];

fn buffer(gpu: &Gpu, size: usize) -> Mem {
    gpu.context.buffer(0, size, null_mut()).unwrap()
}

/// Many calls to a round when they are short.
fn calls(size: usize) -> usize {
    if size < 4096 { 100 } else { 1 }
}

fn buffers(size: usize, label: &str) -> [Case; 4] {
    [
        case(format!("Make a buffer, {label}"), move |gpu| each(calls(size), || buffer(gpu, size))),
        case(format!("Write, {label}"), move |gpu| {
            let (buffer, host) = (buffer(gpu, size), vec![1u8; size]);
            each(calls(size), || gpu.queue.write(&buffer, 0, &host))
        }),
        case(format!("Read, {label}"), move |gpu| {
            let (buffer, mut host) = (buffer(gpu, size), vec![1u8; size]);
            each(calls(size), || gpu.queue.read(&buffer, 0, &mut host))
        }),
        case(format!("Map and unmap, {label}"), move |gpu| {
            let buffer = buffer(gpu, size);
            enqueued(&gpu.queue, |_| gpu.queue.unmap(&buffer, gpu.queue.map(&buffer, CL_MAP_WRITE, 0, size).0.0))
        }),
    ]
}

fn on_the_device(size: usize, label: &str) -> [Case; 2] {
    [
        case(format!("Enqueue a copy, {label}"), move |gpu| {
            let (from, to) = (buffer(gpu, size), buffer(gpu, size));
            enqueued(&gpu.queue, |_| gpu.queue.copy((&from, 0), (&to, 0), size))
        }),
        case(format!("Enqueue a fill, {label}"), move |gpu| {
            let buffer = buffer(gpu, size);
            enqueued(&gpu.queue, |_| gpu.queue.fill(&buffer, &[1u32], 0, size))
        }),
    ]
}

fn image(gpu: &Gpu, side: usize) -> Mem {
    let mut format = cl_image_format { image_channel_order: CL_RGBA, image_channel_data_type: CL_UNORM_INT8 };
    Mem::from_raw(create!(clCreateImage2D(gpu.context.raw(), 0, &mut format, side, side, 0, null_mut())).unwrap())
}

fn images(side: usize) -> [Case; 3] {
    let (origin, region) = ([0; 3], [side, side, 1]);
    [
        case(format!("Make an image, {side}²"), move |gpu| each(10, || image(gpu, side))),
        case(format!("Write an image, {side}²"), move |gpu| {
            let (image, mut host) = (image(gpu, side), vec![1u32; side * side]);
            let (image, origin, region, host) =
                (image.raw(), origin.as_ptr(), region.as_ptr(), host.as_mut_ptr().cast());
            each(10, || {
                gpu.queue.enqueue(|q, n, waits, event| {
                    cl!(clEnqueueWriteImage(q, image, CL_BLOCKING, origin, region, 0, 0, host, n, waits, event))
                })
            })
        }),
        case(format!("Enqueue an image copy, {side}²"), move |gpu| {
            let (from, to, origin, region) = (image(gpu, side), image(gpu, side), origin.as_ptr(), region.as_ptr());
            enqueued(&gpu.queue, |_| {
                gpu.queue.enqueue(|q, n, waits, event| {
                    cl!(clEnqueueCopyImage(q, from.raw(), to.raw(), origin, origin, region, n, waits, event))
                })
            })
        }),
    ]
}

fn svm(gpu: &Gpu) -> Pointer {
    Pointer(cl!(clSVMAlloc(gpu.context.raw(), CL_MEM_READ_WRITE, 4096, 0)))
}

fn usm(gpu: &Gpu) -> *mut c_void {
    ext!(clDeviceMemAllocINTEL_t(gpu.context.raw(), gpu.device.raw(), null(), 4096, 0, null_mut()))
}

fn others() -> [Case; 7] {
    [
        case("Make a buffer over host memory, 1 MiB", |gpu| {
            let host = HostMemory::new(1 << 20);
            each(10, || gpu.context.buffer(CL_MEM_USE_HOST_PTR, 1 << 20, host.start.0).unwrap())
        }),
        case("Read a rectangle, 16 rows of 64 B", |gpu| {
            let (buffer, mut host, origin, region) = (buffer(gpu, 4096), [0u8; 1024], [0; 3], [64, 16, 1]);
            let (buffer, host, origin, region) =
                (buffer.raw(), host.as_mut_ptr().cast(), origin.as_ptr(), region.as_ptr());
            each(100, || {
                gpu.queue.enqueue(|q, n, waits, event| {
                    cl!(clEnqueueReadBufferRect(
                        q,
                        buffer,
                        CL_BLOCKING,
                        origin,
                        origin,
                        region,
                        256,
                        0,
                        0,
                        0,
                        host,
                        n,
                        waits,
                        event
                    ))
                })
            })
        }),
        case("Migrate a buffer", |gpu| {
            let buffer = buffer(gpu, 4096);
            enqueued(&gpu.queue, |_| {
                gpu.queue.enqueue(|q, n, waits, event| {
                    cl!(clEnqueueMigrateMemObjects(q, 1, &buffer.raw(), 0, n, waits, event))
                })
            })
        }),
        case("Allocate and free SVM, 4 KiB", |gpu| each(100, || cl!(clSVMFree(gpu.context.raw(), svm(gpu).0)))),
        case("Set an SVM argument and launch", |gpu| {
            let (kernel, memories) = (gpu.common_kernel("add"), [(); 100].map(|()| svm(gpu)));
            enqueued(&gpu.queue, |round| gpu.queue.launch(kernel.args(&[&memories[round], &1u32]), 1024))
        }),
        case("Allocate and free USM, 4 KiB", |gpu| {
            each(100, || ok(ext!(clMemFreeINTEL_t(gpu.context.raw(), usm(gpu)))))
        }),
        case("Copy to USM, 4 KiB", |gpu| {
            let (memory, host) = (usm(gpu), [1u8; 4096]);
            each(100, || {
                gpu.queue.enqueue(|q, n, waits, event| {
                    ext!(clEnqueueMemcpyINTEL_t(q, CL_BLOCKING, memory, host.as_ptr().cast(), 4096, n, waits, event))
                })
            })
        }),
    ]
}

/// The pace that large transfers are held against.
fn memcpy(size: usize, label: &str) -> Case {
    case(format!("{REFERENCE}: `memcpy`, {label}"), move |_| {
        let (from, mut to) = (vec![1u8; size], vec![1u8; size]);
        each(1, || std::hint::black_box(&mut to).copy_from_slice(&from))
    })
}

pub fn cases() -> Vec<Case> {
    let mut cases = Vec::from_iter(SIZES.into_iter().flat_map(|(size, label)| buffers(size, label)));
    cases.extend(SIZES[1..].iter().map(|&(size, label)| memcpy(size, label)));
    cases.extend(SIZES[..2].iter().flat_map(|&(size, label)| on_the_device(size, label)));
    cases.extend([16, 1024].into_iter().flat_map(images));
    cases.extend(others());
    cases
}
