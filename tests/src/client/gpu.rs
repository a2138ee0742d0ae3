//! From the platform down to a context and the objects that it makes.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null, null_mut};

use bytemuck::Pod;
use cl3::ext::{
    CL_BUFFER_CREATE_TYPE_REGION, CL_DEVICE_TYPE_ALL, CL_MEM_COPY_HOST_PTR, CL_MEM_READ_WRITE, CL_MEM_SIZE,
    CL_QUEUE_PROPERTIES, cl_command_queue_properties, cl_context_properties, cl_int, cl_mem_flags,
};

use crate::{Context, Device, Enqueue, Event, Info, Journal, Kernel, Mem, Platform, Program, Queue, create, list};

impl Platform {
    /// The one platform that `niobe run` shows.
    #[track_caller]
    pub fn only() -> Self {
        let platforms = cl3::platform::get_platform_ids().expect("the driver offers a platform");
        assert_eq!(platforms.len(), 1, "the number of platforms");
        Self::from_raw(platforms[0])
    }

    /// All its devices.
    pub fn devices(self) -> Vec<Device> {
        let devices = cl3::device::get_device_ids(self.raw(), CL_DEVICE_TYPE_ALL).expect("the platform lists devices");
        devices.into_iter().map(Device::from_raw).collect()
    }
}

impl Context {
    /// A context with no properties and no callback.
    pub fn new(devices: &[Device]) -> Result<Self, cl_int> {
        let devices: Vec<_> = devices.iter().map(Device::raw).collect();
        cl3::context::create_context(&devices, null(), None, null_mut()).map(Self::from_raw)
    }

    /// A context with these properties (none if empty) and a notify callback that writes to the journal.
    pub fn watched(device: Device, properties: &[cl_context_properties]) -> Result<(Self, Journal<String>), cl_int> {
        extern "C" fn notify(message: *const c_char, _: *const c_void, _: usize, journal: *mut c_void) {
            // SAFETY: the driver passes a C string, and the journal that `watched` leaked.
            let (message, journal) = unsafe { (CStr::from_ptr(message), &*journal.cast::<Journal<String>>()) };
            journal.push(message.to_string_lossy().into());
        }
        let journal = Journal::default();
        let leaked = Box::into_raw(Box::new(journal.clone())).cast();
        let context = cl3::context::create_context(&[device.raw()], list(properties), Some(notify), leaked)?;
        Ok((Self::from_raw(context), journal))
    }

    /// A new queue.
    pub fn queue(&self, device: Device, properties: cl_command_queue_properties) -> Result<Queue, cl_int> {
        let list = [CL_QUEUE_PROPERTIES.into(), properties, 0];
        create!(clCreateCommandQueueWithProperties(
            self.raw(),
            device.raw(),
            list.as_ptr()
        ))
        .map(Queue::from_raw)
    }

    /// A new buffer, with C's arguments.
    pub fn buffer(&self, flags: cl_mem_flags, size: usize, host: *mut c_void) -> Result<Mem, cl_int> {
        create!(clCreateBuffer(self.raw(), flags, size, host)).map(Mem::from_raw)
    }

    /// A program that is not built yet.
    pub fn program(&self, source: &str) -> Result<Program, cl_int> {
        cl3::program::create_program_with_source(self.raw(), &[source]).map(Program::from_raw)
    }
}

impl Mem {
    /// A part of this buffer.
    pub fn sub_buffer(&self, flags: cl_mem_flags, origin: usize, size: usize) -> Result<Self, cl_int> {
        let region = [origin, size];
        create!(clCreateSubBuffer(
            self.raw(),
            flags,
            CL_BUFFER_CREATE_TYPE_REGION,
            region.as_ptr().cast()
        ))
        .map(Self::from_raw)
    }
}

/// What most tests start from: a device with a context and an in-order queue.
#[derive(Clone, Debug)]
pub struct Gpu {
    /// An in-order queue without profiling.
    pub queue: Queue,
    /// A context that holds the device.
    pub context: Context,
    /// The device.
    pub device: Device,
    /// The platform.
    pub platform: Platform,
}

impl Gpu {
    /// Opens the first device.
    #[track_caller]
    pub fn open() -> Self {
        let device = Platform::only().devices()[0];
        Self::within(Context::new(&[device]).expect("a context"), device)
    }

    /// Uses a context that the test has made.
    #[track_caller]
    pub fn within(context: Context, device: Device) -> Self {
        Self {
            queue: context.queue(device, 0).expect("a queue"),
            context,
            device,
            platform: Platform::only(),
        }
    }

    /// Another queue.
    #[track_caller]
    pub fn new_queue(&self, properties: cl_command_queue_properties) -> Queue {
        self.context.queue(self.device, properties).expect("a queue")
    }

    /// A buffer that starts as a copy of `values`.
    #[track_caller]
    pub fn buffer<T: Pod>(&self, values: &[T]) -> Mem {
        let flags = CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR;
        self.context
            .buffer(flags, size_of_val(values), values.as_ptr().cast_mut().cast())
            .expect("a buffer")
    }

    /// A buffer of `count` zeros.
    #[track_caller]
    pub fn zeros<T: Pod>(&self, count: usize) -> Mem {
        self.buffer(&vec![T::zeroed(); count])
    }

    /// Reads a whole buffer, after all that is on the queue.
    #[track_caller]
    pub fn read<T: Pod>(&self, buffer: &Mem) -> Vec<T> {
        let mut values = vec![T::zeroed(); buffer.info::<usize>(CL_MEM_SIZE) / size_of::<T>()];
        self.queue.read(buffer, 0, &mut values);
        values
    }

    /// Builds a program, and panics with the log if that fails.
    #[track_caller]
    pub fn build(&self, source: &str, options: &str) -> Program {
        let program = self.context.program(source).expect("a program");
        if let Err(status) = program.build(options) {
            panic!("the build gave {status}:\n{}", program.log(self.device));
        }
        program
    }

    /// Builds a program and takes one kernel from it.
    #[track_caller]
    pub fn kernel(&self, source: &str, name: &str) -> Kernel {
        self.build(source, "").kernel(name)
    }

    /// A new user event.
    #[track_caller]
    pub fn user_event(&self) -> Event {
        Event::from_raw(create!(clCreateUserEvent(self.context.raw())).expect("a user event"))
    }
}
