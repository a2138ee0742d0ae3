//! Renders the picture with OpenCL: one launch per tile, whose event's callback reports the progress.
//!
//! The program renders once and ends, so it leaves its OpenCL objects to the end of the process.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::mpsc::{self, Sender};

use anyhow::{Context, Result, anyhow, bail};
use cl3::ext::{
    CL_BLOCKING, CL_COMPLETE, CL_DEVICE_NAME, CL_DEVICE_TYPE_ALL, CL_MEM_WRITE_ONLY, CL_PLATFORM_NAME,
    CL_PROGRAM_BUILD_LOG, cl_command_queue, cl_context, cl_device_id, cl_event, cl_int, cl_kernel, cl_mem, cl_uint,
};
use cl3::{command_queue, context, device, event, kernel, memory, platform, program};
use indicatif::ProgressBar;

use crate::picture::{BYTES, C, CORNER, HEIGHT, LIMIT, STEP, WIDTH};

const TILE: usize = 64;

/// Gives an OpenCL status its name.
trait Named<T> {
    fn doing(self, what: &str) -> Result<T>;
}

impl<T> Named<T> for Result<T, cl_int> {
    fn doing(self, what: &str) -> Result<T> {
        self.map_err(|status| anyhow!("cannot {what}: {}", cl3::error_codes::error_text(status)))
    }
}

/// The red, green and blue bytes of all pixels, row by row.
pub fn render() -> Result<Vec<u8>> {
    let device = first_device()?;
    let context = context::create_context(&[device], null(), None, null_mut()).doing("make a context")?;
    // SAFETY: the device belongs to the context.
    let queue = unsafe { command_queue::create_command_queue(context, device, 0) }.doing("make a queue")?;
    // SAFETY: no host pointer is given.
    let buffer = unsafe { memory::create_buffer(context, CL_MEM_WRITE_ONLY, BYTES, null_mut()) };
    let buffer = buffer.doing("make a buffer")?;
    draw_tiles(queue, julia_kernel(context, device, buffer)?)?;

    let mut pixels = vec![0u8; BYTES];
    let host = pixels.as_mut_ptr().cast();
    // SAFETY: `pixels` holds the bytes that are read, and the call blocks until they are there.
    unsafe { command_queue::enqueue_read_buffer(queue, buffer, CL_BLOCKING, 0, BYTES, host, 0, null()) }
        .doing("read the picture")?;
    Ok(pixels)
}

fn first_device() -> Result<cl_device_id> {
    let platforms = platform::get_platform_ids().doing("list the platforms")?;
    let &platform = platforms.first().context("there is no OpenCL platform")?;
    let devices = device::get_device_ids(platform, CL_DEVICE_TYPE_ALL).doing("list the devices")?;
    let &device = devices.first().context("the platform has no device")?;
    println!(
        "Platform: {}",
        platform::get_platform_info(platform, CL_PLATFORM_NAME).doing("name the platform")?
    );
    println!(
        "Device:   {}",
        device::get_device_info(device, CL_DEVICE_NAME).doing("name the device")?
    );
    Ok(device)
}

fn julia_kernel(context: cl_context, device: cl_device_id, pixels: cl_mem) -> Result<cl_kernel> {
    fn set<T>(kernel: cl_kernel, index: cl_uint, value: T) -> Result<()> {
        // SAFETY: the pointer and the size describe `value`.
        unsafe { kernel::set_kernel_arg(kernel, index, size_of::<T>(), (&raw const value).cast()) }
            .doing("set an argument")
    }

    let program = program::create_program_with_source(context, &[include_str!("julia.cl")]).doing("load the source")?;
    if let Err(error) = program::build_program(program, &[device], c"", None, null_mut()).doing("build the kernel") {
        bail!(
            "{error}\n{}",
            program::get_program_build_info(program, device, CL_PROGRAM_BUILD_LOG).doing("say why")?
        );
    }
    let kernel = kernel::create_kernel(program, c"julia").doing("make the kernel")?;
    set(kernel, 0, pixels)?;
    set(kernel, 1, WIDTH)?;
    set(kernel, 2, CORNER)?;
    set(kernel, 3, STEP)?;
    set(kernel, 4, C)?;
    set(kernel, 5, LIMIT)?;
    Ok(kernel)
}

/// What a tile's callback is given.
struct Progress {
    bar: ProgressBar,
    statuses: Sender<cl_int>,
}

extern "C" fn tile_done(_: cl_event, status: cl_int, progress: *mut c_void) {
    // SAFETY: this is the box that `draw_tiles` made for this callback, which runs once.
    let progress = unsafe { Box::from_raw(progress.cast::<Progress>()) };
    progress.bar.inc(1);
    // Nobody listens once another tile has failed.
    progress.statuses.send(status).ok();
}

fn draw_tiles(queue: cl_command_queue, kernel: cl_kernel) -> Result<()> {
    let steps = |size: u32| (0..size as usize).step_by(TILE);
    let corners: Vec<_> = steps(HEIGHT).flat_map(|y| steps(WIDTH).map(move |x| [x, y])).collect();
    let (bar, (statuses, finished)) = (ProgressBar::new(corners.len() as u64), mpsc::channel());
    for corner in &corners {
        let (offset, size) = (corner.as_ptr(), [TILE; 2]);
        // SAFETY: the offset and the size have two dimensions, and the tile lies within the picture.
        let launched = unsafe {
            command_queue::enqueue_nd_range_kernel(queue, kernel, 2, offset, size.as_ptr(), null(), 0, null())
        };
        let progress = Box::into_raw(Box::new(Progress {
            bar: bar.clone(),
            statuses: statuses.clone(),
        }));
        event::set_event_callback(
            launched.doing("launch a tile")?,
            CL_COMPLETE,
            tile_done,
            progress.cast(),
        )
        .doing("follow a tile")?;
    }
    command_queue::finish(queue).doing("wait for the tiles")?;
    if let Some(status) = finished
        .iter()
        .take(corners.len())
        .find(|&status| status != CL_COMPLETE)
    {
        return Err(status).doing("draw a tile");
    }
    bar.finish();
    println!("Callbacks reported {} tiles.", bar.position());
    Ok(())
}
