//! Computes y = a * x + y on the GPU.
//!
//! ```sh
//! cargo build --package saxpy && niobe run -- target/debug/saxpy
//! ```

use std::error::Error;
use std::ptr::null_mut;

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_GPU, Device, get_all_devices};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_READ_ONLY, CL_MEM_READ_WRITE};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

const SOURCE: &str = "
    kernel void saxpy(float a, global const float *x, global float *y) {
        size_t i = get_global_id(0);
        y[i] += a * x[i];
    }";
const COUNT: usize = 1024;

fn main() -> Result<(), Box<dyn Error>> {
    let x: Vec<f32> = (0..COUNT).map(|i| i as f32).collect();
    let mut y = vec![1.0_f32; COUNT];

    let device = Device::new(*get_all_devices(CL_DEVICE_TYPE_GPU)?.first().ok_or("there is no GPU")?);
    let context = Context::from_device(&device)?;
    let queue = CommandQueue::create_default(&context, 0)?;
    let program = Program::create_and_build_from_source(&context, SOURCE, "")?;
    let kernel = Kernel::create(&program, "saxpy")?;

    // SAFETY: the arguments have the kernel's types, the buffers cover its range, and every transfer blocks.
    unsafe {
        let mut x_buffer = Buffer::<f32>::create(&context, CL_MEM_READ_ONLY, COUNT, null_mut())?;
        let mut y_buffer = Buffer::<f32>::create(&context, CL_MEM_READ_WRITE, COUNT, null_mut())?;
        queue.enqueue_write_buffer(&mut x_buffer, CL_BLOCKING, 0, &x, &[])?;
        queue.enqueue_write_buffer(&mut y_buffer, CL_BLOCKING, 0, &y, &[])?;
        let mut launch = ExecuteKernel::new(&kernel);
        launch.set_arg(&2.0_f32).set_arg(&x_buffer).set_arg(&y_buffer);
        launch.set_global_work_size(COUNT).enqueue_nd_range(&queue)?;
        queue.enqueue_read_buffer(&y_buffer, CL_BLOCKING, 0, &mut y, &[])?;
    }
    println!("the sum is {}", y.iter().sum::<f32>());
    Ok(())
}
