//! Command queues, markers and barriers.

use niobe_hw::Priority;
use niobe_runtime::scheduling::{EnqueueOptions, Marker, Properties};
use niobe_runtime::{Context, Device, Event, Queue, Ref, Result};
use opencl_sys::*;

use super::pairs;
use crate::abi::{Borrowed, Enqueue, Handle, In, Out, Released, Reply, lookup_all};

pub const SUPPORTED_FLAGS: cl_command_queue_properties =
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;

pub fn create(
    context: Ref<Context>,
    device: Borrowed<Device>,
    flags: cl_command_queue_properties,
) -> Result<Ref<Queue>> {
    let mut properties = Properties::default();
    set_flags(&mut properties, flags)?;
    let gpu = context.index_of(&device)?;
    Ok(Queue::new(context, gpu, properties))
}

pub fn create_with_properties(
    context: Ref<Context>,
    device: Borrowed<Device>,
    list: In<cl_queue_properties>,
) -> Result<Ref<Queue>> {
    const FLAGS: cl_queue_properties = CL_QUEUE_PROPERTIES as cl_queue_properties;
    let list = list.properties();
    let mut properties = Properties {
        given: smallvec::SmallVec::from_slice(list),
        ..Properties::default()
    };
    let mut family_parts = 0;
    for pair in pairs(list, CL_INVALID_VALUE) {
        let (name, value) = pair?;
        match (name, cl_uint::try_from(value).unwrap_or(cl_uint::MAX)) {
            (FLAGS, _) => set_flags(&mut properties, value)?,
            (CL_QUEUE_PRIORITY_KHR, CL_QUEUE_PRIORITY_HIGH_KHR) => properties.priority = Priority::High,
            (CL_QUEUE_PRIORITY_KHR, CL_QUEUE_PRIORITY_MED_KHR) => properties.priority = Priority::Medium,
            (CL_QUEUE_PRIORITY_KHR, CL_QUEUE_PRIORITY_LOW_KHR) => properties.priority = Priority::Low,
            // i915 has no say over power for one context, and a hint may go unheeded.
            (
                CL_QUEUE_THROTTLE_KHR,
                CL_QUEUE_THROTTLE_HIGH_KHR | CL_QUEUE_THROTTLE_MED_KHR | CL_QUEUE_THROTTLE_LOW_KHR,
            ) => {}
            (CL_QUEUE_FAMILY_INTEL | CL_QUEUE_INDEX_INTEL, 0) => family_parts += 1,
            (CL_QUEUE_FAMILY_INTEL | CL_QUEUE_INDEX_INTEL, _) => {
                fail!(CL_INVALID_QUEUE_PROPERTIES, "the device has one family of one queue")
            }
            _ => fail!(
                CL_INVALID_VALUE,
                "a queue has no property {name:#x} with the value {value:#x}"
            ),
        }
    }
    ensure!(
        family_parts != 1,
        CL_INVALID_QUEUE_PROPERTIES,
        "a queue's family and its index are given together"
    );
    let gpu = context.index_of(&device)?;
    Ok(Queue::new(context, gpu, properties))
}

fn set_flags(properties: &mut Properties, flags: cl_command_queue_properties) -> Result<()> {
    const ON_DEVICE: cl_command_queue_properties = CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    let is_on_device = flags & !(CL_QUEUE_ON_DEVICE_DEFAULT | CL_QUEUE_PROFILING_ENABLE) == ON_DEVICE;
    ensure!(
        !is_on_device,
        CL_INVALID_QUEUE_PROPERTIES,
        "the device has no queues of its own"
    );
    ensure!(
        flags & !SUPPORTED_FLAGS == 0,
        CL_INVALID_VALUE,
        "the queue properties {flags:#x} are not valid"
    );
    properties.out_of_order = flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0;
    properties.profiling = flags & CL_QUEUE_PROFILING_ENABLE != 0;
    Ok(())
}

pub fn release(queue: Released<Queue>) -> Result<()> {
    // The reference goes even if the queue is lost.
    _ = queue.object.flush();
    Ok(())
}

pub fn get_info(queue: Borrowed<Queue>, name: cl_command_queue_info, reply: Reply) -> Result<()> {
    let properties = queue.properties();
    match name {
        CL_QUEUE_CONTEXT => reply.object(queue.context()),
        CL_QUEUE_DEVICE => reply.object(queue.device()),
        CL_QUEUE_REFERENCE_COUNT => reply.uint(queue.application_count()),
        CL_QUEUE_PROPERTIES => reply.ulong(
            u64::from(properties.out_of_order) * CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
                + u64::from(properties.profiling) * CL_QUEUE_PROFILING_ENABLE,
        ),
        CL_QUEUE_PROPERTIES_ARRAY => reply.list(&properties.given),
        CL_QUEUE_DEVICE_DEFAULT => reply.object::<Queue>(None),
        CL_QUEUE_SIZE => fail!(CL_INVALID_COMMAND_QUEUE, "only a queue on the device has a size"),
        _ if matches!(name.into(), CL_QUEUE_FAMILY_INTEL | CL_QUEUE_INDEX_INTEL) => reply.uint(0),
        _ => reply.unknown(name),
    }
}

pub fn flush(queue: Ref<Queue>) -> Result<()> {
    queue.flush()
}

pub fn finish(queue: Ref<Queue>) -> Result<()> {
    Queue::finish(&queue)
}

pub fn marker_with_wait_list(queue: Ref<Queue>, enqueue: Enqueue) -> Result<()> {
    enqueue.submit(&queue, CL_COMMAND_MARKER, false, Marker)
}

pub fn barrier_with_wait_list(queue: Ref<Queue>, enqueue: Enqueue) -> Result<()> {
    enqueue.submit(&queue, CL_COMMAND_BARRIER, false, Marker)
}

pub fn marker(queue: Ref<Queue>, event: Out<Handle>) -> Result<()> {
    ensure!(!event.is_null(), CL_INVALID_VALUE, "the place for the event is null");
    marker_with_wait_list(queue, Enqueue::without_waits(event))
}

pub fn barrier(queue: Ref<Queue>) -> Result<()> {
    barrier_after(&queue, &[])
}

pub fn wait_for_events(queue: Ref<Queue>, count: cl_uint, events: In<Handle>) -> Result<()> {
    barrier_after(&queue, &lookup_all::<Event, Vec<_>>(count, events)?)
}

fn barrier_after(queue: &Ref<Queue>, waits: &[Ref<Event>]) -> Result<()> {
    let options = EnqueueOptions::new(CL_COMMAND_BARRIER);
    Queue::enqueue(queue, EnqueueOptions { waits, ..options }, Marker).map(drop)
}
