//! Creating and mapping buffers.

use std::ffi::c_void;

use niobe_runtime::commands::map;
use niobe_runtime::interop;
use niobe_runtime::memory::{MapAccess, MemFlags};
use niobe_runtime::{Context, Mem, Queue, Ref, Result};
use opencl_sys::*;

use super::external::{self, Properties};
use crate::abi::{Address, Enqueue, In, Out, consume_descriptor};

/// Fails unless `mem` is a buffer that `queue` can use.
pub fn check(queue: &Queue, mem: &Mem) -> Result<()> {
    queue.context().owns(mem.context(), "the buffer")?;
    mem.check_buffer()
}

pub fn create(context: Ref<Context>, flags: cl_mem_flags, size: usize, host: Out<c_void>) -> Result<Ref<Mem>> {
    create_from(context, &[], flags, size, host.into_input())
}

pub fn create_with_properties(
    context: Ref<Context>,
    properties: In<cl_mem_properties>,
    flags: cl_mem_flags,
    size: usize,
    host: Out<c_void>,
) -> Result<Ref<Mem>> {
    let Properties { list, dma_buf } = Properties::read(&context, properties)?;
    let Some(dma_buf) = dma_buf else {
        return create_from(context, list, flags, size, host.into_input());
    };
    let flags = MemFlags::new(flags)?;
    external::check_no_host_memory(flags, host.into_input())?;
    consume_descriptor(dma_buf, |dma_buf| {
        interop::import_buffer(context, flags, list, size, dma_buf)
    })
}

fn create_from(
    context: Ref<Context>,
    properties: &[cl_mem_properties],
    flags: cl_mem_flags,
    size: usize,
    host: In<c_void>,
) -> Result<Ref<Mem>> {
    let flags = MemFlags::new(flags)?;
    flags.check_host_pointer(host.address())?;
    let host = flags.needs_host_pointer().then(|| host.span(size)).transpose();
    let host = host.map_err(|error| error.with_code(CL_INVALID_BUFFER_SIZE))?;
    Mem::buffer(context, flags, properties, size, host)
}

pub fn create_sub_buffer(
    parent: Ref<Mem>,
    flags: cl_mem_flags,
    kind: cl_buffer_create_type,
    info: In<c_void>,
) -> Result<Ref<Mem>> {
    ensure!(
        kind == CL_BUFFER_CREATE_TYPE_REGION,
        CL_INVALID_VALUE,
        "{kind:#x} is not a type of sub-buffer"
    );
    let region: cl_buffer_region = info.cast().required("the region")?;
    Mem::sub_buffer(&parent, flags, region.origin, region.size)
}

pub fn map(
    queue: Ref<Queue>,
    buffer: Ref<Mem>,
    blocking: bool,
    flags: cl_map_flags,
    offset: usize,
    size: usize,
    enqueue: Enqueue,
) -> Result<Address> {
    check(&queue, &buffer)?;
    let access = MapAccess::of(flags, buffer.flags())?;
    let options = enqueue.options(CL_COMMAND_MAP_BUFFER, blocking);
    let (address, event) = map::buffer(&queue, options, &buffer, access, offset, size)?;
    enqueue.deliver(event);
    Ok(Address(address))
}
