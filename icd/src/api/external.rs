//! `cl_khr_external_memory` with dma-bufs.

use niobe_runtime::memory::MemFlags;
use niobe_runtime::scheduling::Marker;
use niobe_runtime::{Context, Mem, Queue, Ref, Result};
use opencl_sys::*;

use crate::abi::{Enqueue, Handle, In, lookup, lookup_any};

/// The kinds of handle that can be imported.
pub const HANDLE_TYPES: [cl_external_memory_handle_type_khr; 1] = [CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR];

/// The properties of a buffer or an image.
#[derive(Clone, Copy, Default)]
pub struct Properties<'a> {
    /// The list as it was given, with its final zero.
    pub list: &'a [cl_mem_properties],
    /// The descriptor to import.
    pub dma_buf: Option<cl_mem_properties>,
}

impl<'a> Properties<'a> {
    /// Reads a list that is not all pairs, since one of its values is a list of devices.
    pub fn read(context: &Context, list: In<'a, cl_mem_properties>) -> Result<Self> {
        const DMA_BUF: cl_mem_properties = CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR as _;
        let (mut length, mut dma_buf, mut has_devices) = (0, None, false);
        let mut next = || {
            length += 1;
            list.slice(length).map_or(0, |list| list[length - 1])
        };
        loop {
            match next() {
                0 => break,
                DMA_BUF if dma_buf.is_none() => dma_buf = Some(next()),
                CL_MEM_DEVICE_HANDLE_LIST_KHR if !has_devices => {
                    has_devices = true;
                    while let device @ 1.. = next() {
                        context.index_of(&lookup(device as Handle)?)?;
                    }
                }
                name => fail!(
                    CL_INVALID_PROPERTY,
                    "the property {name:#x} is unknown or is given twice"
                ),
            }
        }
        ensure!(
            dma_buf.is_some() || !has_devices,
            CL_INVALID_PROPERTY,
            "a list of devices needs a dma-buf"
        );
        Ok(Self {
            list: list.slice(length).unwrap_or_default(),
            dma_buf,
        })
    }
}

/// Fails if an object that is imported asks for host memory too.
pub fn check_no_host_memory<T>(flags: MemFlags, host: In<T>) -> Result<()> {
    let asks = flags.needs_host_pointer() || flags.bits() & CL_MEM_ALLOC_HOST_PTR != 0;
    ensure!(!asks, CL_INVALID_VALUE, "an imported object cannot have host memory");
    flags.check_host_pointer(host.address())
}

/// The objects of an acquire or a release, of which there may be none.
pub fn objects(queue: &Queue, count: cl_uint, list: In<Handle>) -> Result<Vec<Ref<Mem>>> {
    let objects: Vec<Ref<Mem>> = lookup_any(count, list)?;
    for mem in &objects {
        queue.context().owns(mem.context(), "a memory object")?;
        ensure!(
            mem.foreign().is_some(),
            CL_INVALID_MEM_OBJECT,
            "a memory object was not made from another API's memory"
        );
    }
    Ok(objects)
}

pub fn acquire(queue: Ref<Queue>, count: cl_uint, list: In<Handle>, enqueue: Enqueue) -> Result<()> {
    objects(&queue, count, list)?;
    enqueue.submit(&queue, CL_COMMAND_ACQUIRE_EXTERNAL_MEM_OBJECTS_KHR, false, Marker)
}

pub fn release(queue: Ref<Queue>, count: cl_uint, list: In<Handle>, enqueue: Enqueue) -> Result<()> {
    objects(&queue, count, list)?;
    enqueue.submit(&queue, CL_COMMAND_RELEASE_EXTERNAL_MEM_OBJECTS_KHR, false, Marker)
}
