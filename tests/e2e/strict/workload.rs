//! The programs whose streams are mutated.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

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
    }
    kernel void count(global uint *data, local uint *staged) {
        atomic_inc(data);
    }";
pub const ITEMS: usize = 1024;
const GROUP: usize = 64;

/// Set by a mutation that holds the GPU at a walker.
pub static GPU_IS_HELD: AtomicBool = AtomicBool::new(false);

/// Gives `work` a way to launch a kernel that uses local memory and a barrier, in place on a page of host memory.
fn with_launcher(kernel: &str, work: impl FnOnce(&Gpu, &Mem, &dyn Fn())) {
    let (host, gpu) = (HostMemory::new(4 * ITEMS), Gpu::open());
    host.start.store(&Vec::from_iter(0..ITEMS as u32));
    let buffer = gpu
        .context
        .buffer(CL_MEM_USE_HOST_PTR, 4 * ITEMS, host.start.0)
        .unwrap();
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
        assert_same(
            &gpu.read::<u32>(buffer),
            &Vec::from_iter((0..ITEMS as u32).map(|i| i ^ (GROUP as u32 - 1))),
        );
    });
}

/// Has every work-item increment the first word, and gives that.
pub fn count() -> u32 {
    let mut total = 0;
    with_launcher("count", |gpu, buffer, launch| {
        launch();
        total = gpu.read::<u32>(buffer)[0];
    });
    total
}

/// Moves enough data for a card's copy engine to do it.
pub fn transfer() {
    let (gpu, words) = (Gpu::open(), Vec::from_iter(0..1u32 << 20));
    let buffer = gpu
        .context
        .buffer(CL_MEM_READ_WRITE, size_of_val(&words[..]), null_mut())
        .unwrap();
    gpu.queue.write(&buffer, 0, &words);
    assert_same(&gpu.read::<u32>(&buffer), &words);
}

pub fn launch_again_while_held() {
    with_launcher("reverse", |gpu, _, launch| {
        launch();
        eventually(|| GPU_IS_HELD.load(SeqCst));
        launch();
        gpu.queue.finish();
    });
}

/// Launches for ever, while another thread counts in the buffer's last word.
pub fn beside_a_writer() {
    with_launcher("reverse", |gpu, buffer, launch| {
        count_for_ever_at(Pointer(buffer.info::<usize>(CL_MEM_HOST_PTR) as *mut c_void).at(4 * (ITEMS - 1)));
        eventually(|| {
            launch();
            gpu.queue.finish();
            false
        });
    });
}

/// Starts a thread that keeps changing a word, which must stay mapped.
pub fn count_for_ever_at(word: Pointer) {
    // SAFETY: the caller's word is aligned and stays mapped.
    let word = unsafe { AtomicU32::from_ptr(word.0.cast()) };
    std::thread::spawn(move || {
        loop {
            word.fetch_add(1, SeqCst);
            std::thread::sleep(Duration::from_micros(10));
        }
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
        create(
            &gpu,
            CL_MEM_READ_ONLY,
            RGBA8,
            Shape::flat(1, 1).descriptor(),
            null_mut(),
        )
        .unwrap(),
        gpu.zeros::<u32>(4),
    );
    gpu.queue.launch(gpu.kernel(source, "sample").args(&[&image, &out]), 1);
    gpu.queue.finish();
}
