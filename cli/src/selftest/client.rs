//! The OpenCL calls that the steps make, through the ICD loader, with errors that name the call.
//!
//! Nothing is released: the process exists for one pass over the steps.

use std::ffi::CStr;
use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};

use anyhow::{Context, Result, anyhow, ensure};
use cl3::ext::*;
use cl3::info_type::InfoType;
use cl3::{command_queue, context, device, event, kernel, memory, platform, program};

/// Turns the status of `call` into an error.
fn named<T>(call: &str, result: Result<T, cl_int>) -> Result<T> {
    result.map_err(|status| anyhow!("{call} gave {} ({status})", cl3::error_codes::error_text(status)))
}

/// A buffer of 32-bit words, or an image.
#[derive(Clone, Copy)]
pub struct Memory {
    handle: cl_mem,
    words: usize,
}

#[derive(Clone, Copy)]
pub enum Argument {
    Memory(Memory),
    LocalBytes(usize),
    Word(u32),
}

#[derive(Clone, Copy)]
pub struct Kernel(cl_kernel);

/// The first GPU, with a profiling queue.
pub struct Gpu {
    device: cl_device_id,
    context: cl_context,
    queue: cl_command_queue,
    program: cl_program,
}

impl Gpu {
    pub fn open() -> Result<Self> {
        let platforms = named("clGetPlatformIDs", platform::get_platform_ids())?;
        let platform = *platforms
            .first()
            .context("the driver offers no platform; `niobe doctor` says why")?;
        let devices = named("clGetDeviceIDs", device::get_device_ids(platform, CL_DEVICE_TYPE_GPU))?;
        let device = *devices.first().context("the platform has no GPU")?;
        let context = named(
            "clCreateContext",
            context::create_context(&[device], null(), None, null_mut()),
        )?;
        // SAFETY: the device is the context's.
        let queue = unsafe { command_queue::create_command_queue(context, device, CL_QUEUE_PROFILING_ENABLE) };
        Ok(Self {
            device,
            context,
            queue: named("clCreateCommandQueue", queue)?,
            program: null_mut(),
        })
    }

    fn ask(&self, parameter: cl_device_info) -> Result<InfoType> {
        named("clGetDeviceInfo", device::get_device_info(self.device, parameter))
    }

    pub fn describe(&self) -> Result<String> {
        let (name, version) = (
            String::from(self.ask(CL_DEVICE_NAME)?),
            String::from(self.ask(CL_DRIVER_VERSION)?),
        );
        Ok(format!(
            "{name}, {} EUs, driver {version}",
            u32::from(self.ask(CL_DEVICE_MAX_COMPUTE_UNITS)?)
        ))
    }

    pub fn is_niobes(&self) -> Result<bool> {
        Ok(String::from(self.ask(CL_DEVICE_VERSION)?).contains("Niobe"))
    }

    pub fn offers(&self, extension: &str) -> Result<bool> {
        let extensions = named(
            "clGetDeviceInfo",
            device::get_device_info(self.device, CL_DEVICE_EXTENSIONS),
        )?;
        Ok(String::from(extensions).split(' ').any(|offered| offered == extension))
    }

    pub fn build(&mut self, source: &str, options: &CStr) -> Result<()> {
        self.program = named(
            "clCreateProgramWithSource",
            program::create_program_with_source(self.context, &[source]),
        )?;
        let built = program::build_program(self.program, &[self.device], options, None, null_mut());
        named("clBuildProgram", built).with_context(|| {
            let log = program::get_program_build_info(self.program, self.device, CL_PROGRAM_BUILD_LOG);
            log.map(String::from).unwrap_or_default()
        })
    }

    pub fn buffer(&self, words: &[u32]) -> Result<Memory> {
        let (flags, host) = (
            CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR,
            words.as_ptr().cast_mut().cast(),
        );
        // SAFETY: the words are only read, during the call.
        let handle = unsafe { memory::create_buffer(self.context, flags, size_of_val(words), host) };
        Ok(Memory {
            handle: named("clCreateBuffer", handle)?,
            words: words.len(),
        })
    }

    /// A square image of four unsigned bytes to a pixel.
    pub fn image(&self, side: usize) -> Result<Memory> {
        let format = cl_image_format {
            image_channel_order: CL_RGBA,
            image_channel_data_type: CL_UNSIGNED_INT8,
        };
        // SAFETY: a description may be all zeros, both pointers are valid, and there is no host memory.
        let handle = unsafe {
            let (image_type, image_width, image_height) = (CL_MEM_OBJECT_IMAGE2D, side, side);
            let description = cl_image_desc {
                image_type,
                image_width,
                image_height,
                ..std::mem::zeroed()
            };
            memory::create_image(self.context, CL_MEM_READ_WRITE, &format, &description, null_mut())
        };
        Ok(Memory {
            handle: named("clCreateImage", handle)?,
            words: 0,
        })
    }

    pub fn kernel(&self, name: &str, arguments: &[Argument]) -> Result<Kernel> {
        let kernel = named(
            "clCreateKernel",
            kernel::create_kernel(self.program, &CString::new(name)?),
        )?;
        for (index, argument) in (0..).zip(arguments) {
            let (size, value): (_, *const c_void) = match argument {
                Argument::Memory(memory) => (size_of::<cl_mem>(), (&raw const memory.handle).cast()),
                Argument::LocalBytes(size) => (*size, null()),
                Argument::Word(word) => (size_of::<u32>(), std::ptr::from_ref(word).cast()),
            };
            // SAFETY: `value` is null or has `size` bytes.
            named("clSetKernelArg", unsafe {
                kernel::set_kernel_arg(kernel, index, size, value)
            })?;
        }
        Ok(Kernel(kernel))
    }

    pub fn launch(&self, kernel: Kernel, items: usize, group: Option<usize>) -> Result<cl_event> {
        let group = group.as_ref().map_or(null(), std::ptr::from_ref);
        // SAFETY: each size is null or has one dimension.
        let event = unsafe {
            command_queue::enqueue_nd_range_kernel(self.queue, kernel.0, 1, null(), &items, group, 0, null())
        };
        named("clEnqueueNDRangeKernel", event)
    }

    pub fn marker(&self) -> Result<cl_event> {
        // SAFETY: the wait list is empty.
        named("clEnqueueMarkerWithWaitList", unsafe {
            command_queue::enqueue_marker_with_wait_list(self.queue, 0, null())
        })
    }

    pub fn copy(&self, from: Memory, to: Memory) -> Result<cl_event> {
        let size = from.words * size_of::<u32>();
        // SAFETY: the wait list is empty.
        let event =
            unsafe { command_queue::enqueue_copy_buffer(self.queue, from.handle, to.handle, 0, 0, size, 0, null()) };
        named("clEnqueueCopyBuffer", event)
    }

    pub fn fill(&self, buffer: Memory, word: u32) -> Result<cl_event> {
        let (pattern, size) = ((&raw const word).cast(), buffer.words * size_of::<u32>());
        // SAFETY: the pattern is one word, and is copied during the call.
        let event = unsafe {
            command_queue::enqueue_fill_buffer(self.queue, buffer.handle, pattern, size_of::<u32>(), 0, size, 0, null())
        };
        named("clEnqueueFillBuffer", event)
    }

    pub fn read(&self, buffer: Memory) -> Result<Vec<u32>> {
        let mut words = vec![0_u32; buffer.words];
        let (size, host) = (size_of_val(&words[..]), words.as_mut_ptr().cast());
        // SAFETY: the read blocks, and `words` has room for it.
        let event = unsafe {
            command_queue::enqueue_read_buffer(self.queue, buffer.handle, CL_BLOCKING, 0, size, host, 0, null())
        };
        named("clEnqueueReadBuffer", event).map(|_| words)
    }
}

/// Waits for `event`, and gives the nanoseconds that it ran for by the GPU's clock.
pub fn wait(event: cl_event) -> Result<u64> {
    named("clWaitForEvents", event::wait_for_events(&[event]))?;
    let time = |which| named("clGetEventProfilingInfo", event::get_event_profiling_info(event, which)).map(u64::from);
    let (start, end) = (time(CL_PROFILING_COMMAND_START)?, time(CL_PROFILING_COMMAND_END)?);
    ensure!(
        start <= end,
        "the command ended at {end} ns, before its start at {start} ns"
    );
    Ok(end - start)
}
