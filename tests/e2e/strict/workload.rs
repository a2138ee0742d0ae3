//! The programs whose streams are mutated.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use niobe_tests::prelude::*;

use crate::images::{RGBA8, Shape, create};

const SOURCE: &str = "
    kernel void reverse(global uint *data, local uint *staged) {
        uint i = get_local_id(0);
        staged[i] = data[get_global_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        data[get_global_id(0)] = staged[get_local_size(0) - 1 - i];
    }
    kernel void half_a_barrier(global uint *data, local uint *staged) {
        staged[get_local_id(0)] = data[get_global_id(0)];
        if (get_local_id(0) < 32) barrier(CLK_LOCAL_MEM_FENCE);
        data[get_global_id(0)] = staged[0];
    }";
const ITEMS: usize = 1024;
const GROUP: usize = 64;

/// Set by a mutation that holds the GPU at a walker.
pub static GPU_IS_HELD: AtomicBool = AtomicBool::new(false);

/// Gives `work` a way to launch a kernel that uses local memory and a barrier, in place on a page of host memory.
fn with_launcher(kernel: &str, work: impl FnOnce(&Gpu, &Mem, &dyn Fn())) {
    let (host, gpu) = (HostMemory::new(4 * ITEMS), Gpu::open());
    host.start.store(&Vec::from_iter(0..ITEMS as u32));
    let buffer = gpu.context.buffer(CL_MEM_USE_HOST_PTR, 4 * ITEMS, host.start.0).unwrap();
    let kernel = gpu.kernel(SOURCE, kernel);
    kernel.args(&[&buffer, &Local(4 * GROUP)]);
    work(&gpu, &buffer, &|| {
        gpu.queue.launch(&kernel, NdRange::grouped([ITEMS], [GROUP]));
        gpu.queue.flush();
    });
}

pub fn reverse() {
    with_launcher("reverse", |gpu, buffer, launch| {
        launch();
        assert_same(&gpu.read::<u32>(buffer), &Vec::from_iter((0..ITEMS as u32).map(|i| i ^ (GROUP as u32 - 1))));
    });
}

pub fn launch_again_while_held() {
    with_launcher("reverse", |gpu, _, launch| {
        launch();
        eventually(|| GPU_IS_HELD.load(SeqCst));
        launch();
        gpu.queue.finish();
    });
}

pub fn half_a_barrier() {
    with_launcher("half_a_barrier", |gpu, _, launch| {
        launch();
        gpu.queue.finish();
    });
}

pub fn sample() {
    let gpu = Gpu::open();
    let source =
        "kernel void sample(read_only image2d_t image, global uint4 *out) { *out = read_imageui(image, (int2)0); }";
    let (image, out) = (
        create(&gpu, CL_MEM_READ_ONLY, RGBA8, Shape::flat(1, 1).descriptor(), null_mut()).unwrap(),
        gpu.zeros::<u32>(4),
    );
    gpu.queue.launch(gpu.kernel(source, "sample").args(&[&image, &out]), 1);
    gpu.queue.finish();
}
