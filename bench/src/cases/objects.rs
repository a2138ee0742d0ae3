//! Queries, and making and releasing objects.

use niobe_tests::prelude::*;

use super::{Case, case};
use crate::measure::each;

const LIVE: usize = 100_000;

fn small_buffer(gpu: &Gpu) -> Mem {
    gpu.context.buffer(0, 16, null_mut()).unwrap()
}

pub fn cases() -> Vec<Case> {
    vec![
        case("Query a device's number", |gpu| {
            each(1000, || gpu.device.info::<u32>(CL_DEVICE_MAX_COMPUTE_UNITS))
        }),
        case("Query a device's extensions", |gpu| {
            let mut text = [0u8; 8192];
            each(1000, || {
                gpu.device
                    .query(CL_DEVICE_EXTENSIONS, text.len(), text.as_mut_ptr().cast(), null_mut())
            })
        }),
        case("Query a buffer's size", |gpu| {
            let buffer = small_buffer(gpu);
            each(1000, || buffer.info::<usize>(CL_MEM_SIZE))
        }),
        case("Read the device and host timers", |gpu| {
            let (mut device, mut host) = (0, 0);
            each(100, || {
                ok(cl!(clGetDeviceAndHostTimer(gpu.device.raw(), &mut device, &mut host)))
            })
        }),
        case("Retain and release a buffer", |gpu| {
            let buffer = small_buffer(gpu);
            each(1000, || buffer.clone())
        }),
        case("Make a context", |gpu| each(10, || Context::new(&[gpu.device]))),
        case("Make a queue", |gpu| each(10, || gpu.new_queue(0))),
        case("Make a sampler", |gpu| {
            each(100, || {
                Sampler::from_raw(create!(clCreateSamplerWithProperties(gpu.context.raw(), null())).unwrap())
            })
        }),
        case("Make and complete a user event", |gpu| {
            each(100, || gpu.user_event().complete())
        }),
        case("Make and complete a user event with a callback", |gpu| {
            each(100, || {
                let event = gpu.user_event();
                event.on(CL_COMPLETE, drop);
                event.complete();
            })
        }),
        case("Make and complete a user event among 100,000", |gpu| {
            let _live = Vec::from_iter((0..LIVE).map(|_| gpu.user_event()));
            each(100, || gpu.user_event().complete())
        }),
        case("Make a buffer among 100,000 live ones", |gpu| {
            // Left to the end of the process, since releasing them is slow under Intel's driver.
            (0..LIVE).for_each(|_| _ = small_buffer(gpu).into_raw());
            each(100, || small_buffer(gpu))
        }),
        case("Make a sub-buffer", |gpu| {
            let parent = gpu.zeros::<u8>(4096);
            each(100, || parent.sub_buffer(0, 1024, 1024).unwrap())
        }),
    ]
}
