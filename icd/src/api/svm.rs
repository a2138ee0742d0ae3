//! Coarse-grained shared virtual memory.

use std::ffi::c_void;

use niobe_runtime::commands::{Copy, Fill, Migration, map};
use niobe_runtime::memory::{AllocationKind, MapAccess, MemFlags, Operand, shared};
use niobe_runtime::scheduling::{Executor, OnCpu};
use niobe_runtime::{Context, Queue, Ref, Result};
use opencl_sys::*;

use super::transfer;
use crate::abi::{Enqueue, FreeCallback, In, Nothing, Out, UserData};

fn check_device(queue: &Queue) -> Result<()> {
    ensure!(
        queue.device().has_svm(),
        CL_INVALID_OPERATION,
        "the device has no shared virtual memory"
    );
    Ok(())
}

pub fn allocate(context: Ref<Context>, flags: cl_svm_mem_flags, size: usize, alignment: cl_uint) -> Result<usize> {
    let access = CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY;
    ensure!(
        flags & !access == 0,
        CL_INVALID_VALUE,
        "the flags {flags:#x} ask for more than coarse-grained memory"
    );
    MemFlags::new(flags)?;
    shared::allocate(&context, size, alignment as usize, AllocationKind::Svm, None, 0)
}

pub fn free(context: Ref<Context>, pointer: Out<c_void>) -> Result<Nothing> {
    shared::free(&context, pointer.address()).map(|()| Nothing)
}

pub fn enqueue_free(
    queue: Ref<Queue>,
    count: cl_uint,
    pointers: Out<*mut c_void>,
    callback: FreeCallback,
    data: UserData,
    enqueue: Enqueue,
) -> Result<()> {
    check_device(&queue)?;

    let addresses: In<usize> = pointers.into_input().cast();
    let addresses = addresses.optional_list(count, "the list of pointers")?.to_vec();
    let (own_queue, callback) = (queue.clone(), callback.bind(data));
    let executor = if callback.is_some() {
        Executor::Callback
    } else {
        Executor::Cpu
    };
    let free = move || match &callback {
        Some(callback) => callback(own_queue.handle(), &addresses),
        // Like clSVMFree, it has no way to refuse a pointer.
        None => addresses
            .iter()
            .for_each(|&address| _ = shared::free(own_queue.context(), address)),
    };
    enqueue.submit(&queue, CL_COMMAND_SVM_FREE, false, OnCpu(executor, free))
}

/// The `size` bytes at `pointer`, which may be shared or the application's own.
pub fn operand(queue: &Queue, pointer: In<c_void>, size: usize) -> Result<Operand> {
    check_device(queue)?;
    shared::operand(queue.context(), pointer.span(size)?)
}

pub fn copy_command(queue: &Queue, target: Out<c_void>, source: In<c_void>, size: usize) -> Result<Copy> {
    let source = operand(queue, source, size)?;
    Copy::new(queue, source, operand(queue, target.into_input(), size)?)
}

pub fn copy(
    queue: Ref<Queue>,
    blocking: bool,
    target: Out<c_void>,
    source: In<c_void>,
    size: usize,
    enqueue: Enqueue,
) -> Result<()> {
    let command = copy_command(&queue, target, source, size)?;
    enqueue.submit(&queue, CL_COMMAND_SVM_MEMCPY, blocking, command)
}

pub fn fill_command(queue: &Queue, target: Out<c_void>, pattern: &[u8], size: usize) -> Result<Fill> {
    let address = target.address();
    Fill::new(queue, operand(queue, target.into_input(), size)?, address, pattern)
}

pub fn fill(
    queue: Ref<Queue>,
    target: Out<c_void>,
    pattern: In<c_void>,
    pattern_size: usize,
    size: usize,
    enqueue: Enqueue,
) -> Result<()> {
    let fill = fill_command(&queue, target, transfer::pattern(pattern, pattern_size)?, size)?;
    enqueue.submit(&queue, CL_COMMAND_SVM_MEMFILL, false, fill)
}

pub fn map(
    queue: Ref<Queue>,
    blocking: bool,
    flags: cl_map_flags,
    pointer: Out<c_void>,
    size: usize,
    enqueue: Enqueue,
) -> Result<()> {
    check_device(&queue)?;
    let span = pointer.into_input().span(size)?;
    ensure!(size > 0, CL_INVALID_VALUE, "the region to map is empty");
    let options = enqueue.options(CL_COMMAND_SVM_MAP, blocking);
    map::svm(&queue, options, MapAccess::new(flags)?, span).map(|event| enqueue.deliver(event))
}

pub fn unmap(queue: Ref<Queue>, pointer: Out<c_void>, enqueue: Enqueue) -> Result<()> {
    let pointer = pointer.into_input();
    operand(&queue, pointer, 0)?;
    let options = enqueue.options(CL_COMMAND_SVM_UNMAP, false);
    map::unmap_svm(&queue, options, pointer.address()).map(|event| enqueue.deliver(event))
}

pub fn migrate(
    queue: Ref<Queue>,
    count: cl_uint,
    pointers: Out<*const c_void>,
    sizes: In<usize>,
    flags: cl_mem_migration_flags,
    enqueue: Enqueue,
) -> Result<()> {
    check_device(&queue)?;
    let mut migration = Migration::new(&queue, flags)?;
    let addresses: In<usize> = pointers.into_input().cast();
    for (index, &address) in addresses.list(count, "the list of pointers")?.iter().enumerate() {
        let size = sizes.slice(count as usize).map_or(0, |sizes| sizes[index]);
        let allocation = shared::find(queue.context(), address);
        let Some(allocation) = allocation.filter(|found| size <= found.address() + found.memory.size() - address)
        else {
            fail!(
                CL_INVALID_VALUE,
                "{size} bytes at {address:#x} are not within an allocation"
            );
        };
        migration.add(&allocation.memory);
    }
    enqueue.submit(&queue, CL_COMMAND_SVM_MIGRATE_MEM, false, migration)
}
