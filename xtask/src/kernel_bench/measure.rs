//! The child's side: runs kernels under one driver, checks their results, and prints how long they take.

use std::time::Instant;

use niobe_tests::prelude::*;

use super::workloads::{GROUP, WORKLOADS};

/// Launches are repeated for this long, and the fastest counts.
const DURATION: Duration = Duration::from_millis(150);

/// Its input is `CORES ITEMS NAME...`, where 0 cores means all. It prints the seconds of each launch on a line.
pub fn child() {
    let request = input::<String>();
    let mut words = request.split_whitespace();
    let [cores, items] = [(); 2].map(|()| words.next().and_then(|word| word.parse().ok()).expect("a number"));
    if cores == 1 {
        keep_to_one_core();
    }
    let gpu = Gpu::open();
    let program = gpu.build(include_str!("kernels.cl"), "");
    let mut rng = fastrand::Rng::with_seed(1);
    let values: Vec<u32> = (0..items).map(|_| rng.u32(..)).collect();
    words.for_each(|name| println!("{}", measure(&gpu, &program, name, &values).as_secs_f64()));
}

fn measure(gpu: &Gpu, program: &Program, name: &str, values: &[u32]) -> Duration {
    let (kernel, from, to) = (program.kernel(name), gpu.buffer(values), gpu.zeros::<u32>(values.len()));
    let image = name.starts_with("image").then(|| image_of(gpu, values));
    match &image {
        Some(image) => kernel.args(&[&from, &to, image]),
        None => kernel.args(&[&from, &to]),
    };
    let launch = || {
        let start = Instant::now();
        gpu.queue.launch(&kernel, NdRange::grouped([values.len()], [GROUP]));
        gpu.queue.finish();
        start.elapsed()
    };

    let mut best = launch();
    if let Some(workload) = WORKLOADS.iter().find(|workload| workload.name == name) {
        for (item, result) in gpu.read::<u32>(&to).into_iter().enumerate() {
            assert!(
                workload.expected.admits(values, item, result),
                "{name} gives {result:#x} for work-item {item}"
            );
        }
    }
    let started = Instant::now();
    loop {
        best = best.min(launch());
        if started.elapsed() > DURATION {
            return best;
        }
    }
}

fn image_of(gpu: &Gpu, texels: &[u32]) -> Mem {
    let format = cl_image_format {
        image_channel_order: CL_RGBA,
        image_channel_data_type: CL_UNORM_INT8,
    };
    let (flags, host) = (
        CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR,
        texels.as_ptr().cast_mut().cast(),
    );
    let image = create!(clCreateImage2D(
        gpu.context.raw(),
        flags,
        (&raw const format).cast_mut(),
        GROUP,
        texels.len() / GROUP,
        0,
        host
    ));
    Mem::from_raw(image.expect("an image"))
}

fn keep_to_one_core() {
    let mut cores = rustix::thread::CpuSet::new();
    cores.set(rustix::thread::sched_getcpu());
    rustix::thread::sched_setaffinity(None, &cores).expect("the process can be kept to one core");
}
