//! Start-up, and what is left of a driver's cost once the GPU sets the pace.

use std::time::Instant;

use niobe_tests::prelude::*;

use super::{Case, case};
use crate::measure::{each, processor_seconds};

fn start_up() -> f64 {
    let started = Instant::now();
    let _gpu = Gpu::open();
    started.elapsed().as_secs_f64()
}

/// Returns a function that makes so many launches and waits for them.
fn launcher(gpu: &Gpu) -> impl Fn(u32) {
    let (kernel, values) = (gpu.common_kernel("add"), gpu.zeros::<u32>(64));
    move |launches| {
        (0..launches).for_each(|round| gpu.queue.launch(kernel.args(&[&values, &round]), 64));
        gpu.queue.finish();
    }
}

fn paced_launch(gpu: &Gpu) -> f64 {
    let launch = launcher(gpu);
    each(1, || launch(200)) / 200.0
}

fn processor_time_of_a_wait(gpu: &Gpu) -> f64 {
    let launch = launcher(gpu);
    launch(1);
    let before = processor_seconds();
    (0..50).for_each(|_| launch(1));
    (processor_seconds() - before) / 50.0
}

pub fn cases() -> Vec<Case> {
    vec![
        Case {
            name: "Start-up, to the first queue".into(),
            kernel_us: 0,
            time: Box::new(start_up),
        },
        Case {
            kernel_us: 100,
            ..case("Launch and run kernels of 100 µs", paced_launch)
        },
        Case {
            kernel_us: 5000,
            ..case("CPU time to wait for a kernel of 5 ms", processor_time_of_a_wait)
        },
    ]
}
