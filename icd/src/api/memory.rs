//! What all memory objects have in common.

use std::ffi::c_void;

use niobe_runtime::commands::{Migration, map};
use niobe_runtime::{Mem, Queue, Ref, Result};
use opencl_sys::*;

use crate::abi::{Borrowed, Enqueue, Handle, In, ObjectCallback, Out, Reply, UserData, lookup_all};

pub fn get_info(mem: Borrowed<Mem>, name: cl_mem_info, reply: Reply) -> Result<()> {
    match name {
        CL_MEM_TYPE => reply.uint(
            mem.image()
                .map_or(CL_MEM_OBJECT_BUFFER, |image| image.description().shape.kind as _),
        ),
        CL_MEM_FLAGS => reply.ulong(mem.flags().bits()),
        CL_MEM_PROPERTIES => reply.list(mem.properties()),
        CL_MEM_SIZE => reply.size(mem.size()),
        CL_MEM_HOST_PTR => reply.size(mem.host().map_or(0, |host| host.span.address())),
        CL_MEM_MAP_COUNT => reply.uint(mem.maps.count() as cl_uint),
        CL_MEM_REFERENCE_COUNT => reply.uint(mem.application_count()),
        CL_MEM_CONTEXT => reply.object(mem.context()),
        CL_MEM_ASSOCIATED_MEMOBJECT => reply.object(mem.parent().map(|(parent, _)| parent)),
        CL_MEM_OFFSET => reply.size(mem.parent().map_or(0, |&(_, offset)| offset)),
        CL_MEM_USES_SVM_POINTER => reply.flag(mem.uses_shared_pointer()),
        super::va::CL_MEM_VA_API_MEDIA_SURFACE_INTEL => reply.size(mem.va_source()?.pointer),
        _ => reply.unknown(name),
    }
}

pub fn set_destructor(mem: Ref<Mem>, callback: ObjectCallback, data: UserData) -> Result<()> {
    mem.destructors.add(mem.handle(), callback.bind(data)?);
    Ok(())
}

pub fn unmap(queue: Ref<Queue>, mem: Ref<Mem>, mapped: Out<c_void>, enqueue: Enqueue) -> Result<()> {
    queue.context().owns(mem.context(), "the memory object")?;
    let options = enqueue.options(CL_COMMAND_UNMAP_MEM_OBJECT, false);
    map::unmap(&queue, options, &mem, mapped.address()).map(|event| enqueue.deliver(event))
}

pub fn migrate(
    queue: Ref<Queue>,
    count: cl_uint,
    objects: In<Handle>,
    flags: cl_mem_migration_flags,
    enqueue: Enqueue,
) -> Result<()> {
    let objects = lookup_all::<Mem, smallvec::SmallVec<[_; 4]>>(count, objects)?;
    let mut migration = Migration::new(&queue, flags)?;
    for mem in &objects {
        queue.context().owns(mem.context(), "a memory object")?;
        migration.add(mem.memory());
    }
    enqueue.submit(&queue, CL_COMMAND_MIGRATE_MEM_OBJECTS, false, migration)
}
