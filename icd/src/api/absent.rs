//! Optional features that no device has. Each call fails as OpenCL 3.0 says that it must then.

use niobe_runtime::{Context, Device, Mem, Program, Queue, Ref, Result};
use opencl_sys::*;

use crate::abi::{Enqueue, Ignored, Reply};

pub fn create_sub_devices<A, B, C, D>(
    _: Ref<Device>,
    _: Ignored<A>,
    _: Ignored<B>,
    _: Ignored<C>,
    _: Ignored<D>,
) -> Result<()> {
    fail!(CL_INVALID_VALUE, "the device cannot be partitioned")
}

pub fn set_queue_property<A, B, C>(_: Ref<Queue>, _: Ignored<A>, _: Ignored<B>, _: Ignored<C>) -> Result<()> {
    fail!(
        CL_INVALID_OPERATION,
        "a queue's properties cannot change since OpenCL 1.1"
    )
}

pub fn set_default_device_queue<A, B>(_: Ref<Context>, _: Ignored<A>, _: Ignored<B>) -> Result<()> {
    fail!(CL_INVALID_OPERATION, "the device has no queues of its own")
}

pub fn create_pipe<A, B, C, D>(
    _: Ref<Context>,
    _: Ignored<A>,
    _: Ignored<B>,
    _: Ignored<C>,
    _: Ignored<D>,
) -> Result<Ref<Mem>> {
    fail!(CL_INVALID_OPERATION, "no device of the context has pipes")
}

pub fn get_pipe_info(_: Ref<Mem>, _: cl_pipe_info, _: Reply) -> Result<()> {
    fail!(CL_INVALID_MEM_OBJECT, "the memory object is not a pipe")
}

pub fn enqueue_native_kernel<A, B, C, D, E, F>(
    _: Ref<Queue>,
    _: Ignored<A>,
    _: Ignored<B>,
    _: Ignored<C>,
    _: Ignored<D>,
    _: Ignored<E>,
    _: Ignored<F>,
    _: Enqueue,
) -> Result<()> {
    fail!(CL_INVALID_OPERATION, "the device cannot run native kernels")
}

pub fn set_program_release_callback<A, B>(_: Ref<Program>, _: Ignored<A>, _: Ignored<B>) -> Result<()> {
    fail!(
        CL_INVALID_OPERATION,
        "no device runs destructors of program-scope variables"
    )
}
