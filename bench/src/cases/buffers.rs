//! Buffers: making them and moving their bytes.

use niobe_tests::prelude::*;

use super::{Case, REFERENCE, case};
use crate::measure::{each, enqueued};

const SIZES: [(usize, &str); 4] = [
    (16, "16 B"),
    (1 << 20, "1 MiB"),
    (24 << 20, "24 MiB"),
    (1 << 30, "1 GiB"),
];

fn buffer(gpu: &Gpu, size: usize) -> Mem {
    gpu.context.buffer(0, size, null_mut()).unwrap()
}

/// Many calls to a round when they are short.
fn calls(size: usize) -> usize {
    if size < 4096 { 100 } else { 1 }
}

fn buffers(size: usize, label: &str) -> [Case; 5] {
    [
        case(format!("Make a buffer and launch on it, {label}"), move |gpu| {
            let kernel = gpu.common_kernel("add");
            each(1, || {
                gpu.queue.launch(kernel.args(&[&buffer(gpu, size), &1u32]), 4);
                gpu.queue.finish();
            })
        }),
        case(format!("Make a buffer, {label}"), move |gpu| {
            each(calls(size), || buffer(gpu, size))
        }),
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
            enqueued(&gpu.queue, |_| {
                gpu.queue
                    .unmap(&buffer, gpu.queue.map(&buffer, CL_MAP_WRITE, 0, size).0.0)
            })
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

fn read_rectangle(rows: usize, width: usize, label: &str) -> Case {
    case(format!("Read a rectangle, {label}"), move |gpu| {
        let (buffer, mut host) = (buffer(gpu, 4 * width * rows), vec![1u8; width * rows]);
        let (origin, region) = ([0; 3], [width, rows, 1]);
        let (from, to, at, size) = (buffer.raw(), host.as_mut_ptr().cast(), origin.as_ptr(), region.as_ptr());
        each(calls(width * rows), || {
            gpu.queue.enqueue(|q, n, waits, event| {
                cl!(clEnqueueReadBufferRect(
                    q,
                    from,
                    CL_TRUE,
                    at,
                    at,
                    size,
                    4 * width,
                    0,
                    0,
                    0,
                    to,
                    n,
                    waits,
                    event
                ))
            })
        })
    })
}

fn others() -> [Case; 5] {
    [
        case("Make a buffer over host memory, 1 MiB", |gpu| {
            let host = HostMemory::new(1 << 20);
            each(10, || {
                gpu.context.buffer(CL_MEM_USE_HOST_PTR, 1 << 20, host.start.0).unwrap()
            })
        }),
        case("Make a buffer with a destructor callback", |gpu| {
            extern "C" fn farewell(_: cl_mem, _: *mut c_void) {}
            each(100, || {
                ok(cl!(clSetMemObjectDestructorCallback(
                    buffer(gpu, 16).raw(),
                    Some(farewell),
                    null_mut()
                )))
            })
        }),
        read_rectangle(16, 64, "16 rows of 64 B"),
        read_rectangle(1500, 4000, "1,500 rows of 4,000 B"),
        case("Migrate a buffer", |gpu| {
            let buffer = buffer(gpu, 4096);
            enqueued(&gpu.queue, |_| {
                gpu.queue.enqueue(|q, n, waits, event| {
                    cl!(clEnqueueMigrateMemObjects(q, 1, &buffer.raw(), 0, n, waits, event))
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
    cases.extend(others());
    cases
}
