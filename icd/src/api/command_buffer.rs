//! `cl_khr_command_buffer`, revision 0.9.8. Each command is checked and made as for the call that enqueues it.

use std::ffi::c_void;

use niobe_runtime::commands::launch::snapshot;
use niobe_runtime::scheduling::{BoxedCommand, Command, Marker};
use niobe_runtime::{CommandBuffer, Kernel, Mem, Queue, Ref, Result};
use opencl_sys::*;

use super::{image, launch, pairs, svm, transfer};
use crate::abi::entry::TrailingArguments;
use crate::abi::{Enqueue, Handle, In, Out, Reply, lookup};

/// The flags of the extensions that build on this one, none of which is offered.
const LAYERED_FLAGS: cl_command_buffer_flags_khr =
    CL_COMMAND_BUFFER_SIMULTANEOUS_USE_KHR | CL_COMMAND_BUFFER_MUTABLE_KHR | CL_COMMAND_BUFFER_DEVICE_SIDE_SYNC_KHR;

pub fn create(
    count: cl_uint,
    queues: In<Handle>,
    properties: In<cl_command_buffer_properties_khr>,
) -> Result<Ref<CommandBuffer>> {
    let queue = only_queue(count, queues)?;
    let properties = properties.properties();
    check_properties(properties).map_err(|error| error.about(queue.context()))?;
    Ok(CommandBuffer::new(queue, properties))
}

fn only_queue(count: cl_uint, queues: In<Handle>) -> Result<Ref<Queue>> {
    ensure!(
        count == 1,
        CL_INVALID_VALUE,
        "a command buffer takes one queue, not {count}"
    );
    lookup(queues.required("the list of queues")?)
}

fn check_properties(properties: &[cl_command_buffer_properties_khr]) -> Result<()> {
    for (name, flags) in pairs(properties, CL_INVALID_VALUE).collect::<Result<Vec<_>>>()? {
        ensure!(
            name == CL_COMMAND_BUFFER_FLAGS_KHR,
            CL_INVALID_VALUE,
            "the property {name:#x} is unknown"
        );
        ensure!(
            flags & !LAYERED_FLAGS == 0,
            CL_INVALID_VALUE,
            "the flags {flags:#x} are unknown"
        );
        ensure!(
            flags == 0,
            CL_INVALID_PROPERTY,
            "the device does not offer the flags {flags:#x}"
        );
    }
    Ok(())
}

pub fn finalize(buffer: Ref<CommandBuffer>) -> Result<()> {
    buffer.finalize()
}

pub fn enqueue(count: cl_uint, queues: Out<Handle>, buffer: Ref<CommandBuffer>, enqueue: Enqueue) -> Result<()> {
    let replay = || {
        let substitute = (count > 0 || !queues.is_null())
            .then(|| only_queue(count, queues.into_input()))
            .transpose()?;
        buffer.enqueue(
            substitute.as_ref().unwrap_or(buffer.queue()),
            enqueue.options(CL_COMMAND_COMMAND_BUFFER_KHR, false),
        )
    };
    replay()
        .map(|event| enqueue.deliver(event))
        .map_err(|error| error.about(buffer.context()))
}

pub fn get_info(buffer: Ref<CommandBuffer>, name: cl_command_buffer_info_khr, reply: Reply) -> Result<()> {
    match name {
        CL_COMMAND_BUFFER_QUEUES_KHR => reply.object(buffer.queue()),
        CL_COMMAND_BUFFER_NUM_QUEUES_KHR => reply.uint(1),
        CL_COMMAND_BUFFER_REFERENCE_COUNT_KHR => reply.uint(buffer.application_count()),
        CL_COMMAND_BUFFER_STATE_KHR if buffer.is_finalized() => reply.uint(CL_COMMAND_BUFFER_STATE_EXECUTABLE_KHR),
        CL_COMMAND_BUFFER_STATE_KHR => reply.uint(CL_COMMAND_BUFFER_STATE_RECORDING_KHR),
        CL_COMMAND_BUFFER_PROPERTIES_ARRAY_KHR => reply.list(buffer.properties()),
        CL_COMMAND_BUFFER_CONTEXT_KHR => reply.object(buffer.context()),
        _ => reply.unknown(name),
    }
}

/// The sync points that end the arguments of every recording call.
pub struct Record<'a> {
    waits: Vec<cl_sync_point_khr>,
    point: Out<'a, cl_sync_point_khr>,
}

impl<'a> TrailingArguments for Record<'a> {
    type Arguments = (
        cl_uint,
        In<'a, cl_sync_point_khr>,
        Out<'a, cl_sync_point_khr>,
        Out<'a, Handle>,
    );

    fn new((count, list, point, mutable): Self::Arguments) -> Result<Self> {
        let waits = list.optional_list(count, "the list of sync points").map(Vec::from);
        let waits = waits.map_err(|error| error.with_code(CL_INVALID_SYNC_POINT_WAIT_LIST_KHR))?;
        ensure!(
            mutable.is_null(),
            CL_INVALID_VALUE,
            "recorded commands cannot be changed, so they have no handle"
        );
        Ok(Self { waits, point })
    }
}

impl Record<'_> {
    fn add(self, buffer: &CommandBuffer, command: impl Command + Send + Sync + 'static) -> Result<()> {
        self.add_boxed(buffer, Box::new(command), false)
    }

    fn add_boxed(self, buffer: &CommandBuffer, command: BoxedCommand, is_barrier: bool) -> Result<()> {
        buffer
            .record(command, &self.waits, is_barrier)
            .map(|point| self.point.set(point))
    }
}

type Properties<'a> = In<'a, cl_command_properties_khr>;

/// The queue that a command is recorded for, given the three arguments that start every recording call.
fn queue_of<'a>(buffer: &'a CommandBuffer, queue: Handle, properties: Properties) -> Result<&'a Queue> {
    ensure!(
        queue.is_null(),
        CL_INVALID_COMMAND_QUEUE,
        "a command buffer has one queue, so a command names none"
    );
    ensure!(
        properties.read().is_none_or(|name| name == 0),
        CL_INVALID_VALUE,
        "a recorded command has no properties"
    );
    Ok(buffer.queue())
}

pub fn barrier(buffer: Ref<CommandBuffer>, queue: Handle, properties: Properties, record: Record) -> Result<()> {
    queue_of(&buffer, queue, properties)?;
    record.add_boxed(&buffer, Box::new(Marker), true)
}

pub fn nd_range(
    buffer: Ref<CommandBuffer>,
    queue: Handle,
    properties: Properties,
    kernel: Ref<Kernel>,
    dimensions: cl_uint,
    offset: In<usize>,
    global: In<usize>,
    local: In<usize>,
    record: Record,
) -> Result<()> {
    let queue = queue_of(&buffer, queue, properties)?;
    let range = launch::range(dimensions, offset, global, local)?;
    record.add_boxed(&buffer, snapshot(queue, &kernel, &range)?, false)
}

pub fn copy(
    buffer: Ref<CommandBuffer>,
    queue: Handle,
    properties: Properties,
    source: Ref<Mem>,
    target: Ref<Mem>,
    from: usize,
    to: usize,
    size: usize,
    record: Record,
) -> Result<()> {
    let command = transfer::copy_command(queue_of(&buffer, queue, properties)?, &source, &target, from, to, size)?;
    record.add(&buffer, command)
}

pub fn copy_rect(
    buffer: Ref<CommandBuffer>,
    queue: Handle,
    properties: Properties,
    source: Ref<Mem>,
    target: Ref<Mem>,
    source_origin: In<usize>,
    target_origin: In<usize>,
    region: In<usize>,
    source_row: usize,
    source_slice: usize,
    target_row: usize,
    target_slice: usize,
    record: Record,
) -> Result<()> {
    let queue = queue_of(&buffer, queue, properties)?;
    let from = transfer::rect(source_origin, region, source_row, source_slice)?;
    let to = transfer::rect(target_origin, region, target_row, target_slice)?;
    record.add(&buffer, transfer::copy_rect_command(queue, &source, &target, from, to)?)
}

pub fn fill(
    buffer: Ref<CommandBuffer>,
    queue: Handle,
    properties: Properties,
    target: Ref<Mem>,
    pattern: In<c_void>,
    pattern_size: usize,
    offset: usize,
    size: usize,
    record: Record,
) -> Result<()> {
    let queue = queue_of(&buffer, queue, properties)?;
    let pattern = transfer::pattern(pattern, pattern_size)?;
    record.add(&buffer, transfer::fill_command(queue, &target, pattern, offset, size)?)
}

pub fn copy_image(
    buffer: Ref<CommandBuffer>,
    queue: Handle,
    properties: Properties,
    source: Ref<Mem>,
    target: Ref<Mem>,
    from: In<usize>,
    to: In<usize>,
    size: In<usize>,
    record: Record,
) -> Result<()> {
    let queue = queue_of(&buffer, queue, properties)?;
    record.add(&buffer, image::copy_command(queue, &source, &target, [from, to], size)?)
}

pub fn copy_image_to_buffer(
    buffer: Ref<CommandBuffer>,
    queue: Handle,
    properties: Properties,
    source: Ref<Mem>,
    target: Ref<Mem>,
    origin: In<usize>,
    size: In<usize>,
    offset: usize,
    record: Record,
) -> Result<()> {
    let queue = queue_of(&buffer, queue, properties)?;
    let command = image::to_buffer_command(queue, &source, &target, image::region(&source, origin, size)?, offset)?;
    record.add(&buffer, command)
}

pub fn copy_buffer_to_image(
    buffer: Ref<CommandBuffer>,
    queue: Handle,
    properties: Properties,
    source: Ref<Mem>,
    target: Ref<Mem>,
    offset: usize,
    origin: In<usize>,
    size: In<usize>,
    record: Record,
) -> Result<()> {
    let queue = queue_of(&buffer, queue, properties)?;
    let command = image::from_buffer_command(queue, &source, &target, offset, image::region(&target, origin, size)?)?;
    record.add(&buffer, command)
}

pub fn fill_image(
    buffer: Ref<CommandBuffer>,
    queue: Handle,
    properties: Properties,
    target: Ref<Mem>,
    color: In<c_void>,
    origin: In<usize>,
    size: In<usize>,
    record: Record,
) -> Result<()> {
    let queue = queue_of(&buffer, queue, properties)?;
    let command = image::fill_command(queue, &target, color, image::region(&target, origin, size)?)?;
    record.add(&buffer, command)
}

pub fn copy_svm(
    buffer: Ref<CommandBuffer>,
    queue: Handle,
    properties: Properties,
    target: Out<c_void>,
    source: In<c_void>,
    size: usize,
    record: Record,
) -> Result<()> {
    let command = svm::copy_command(queue_of(&buffer, queue, properties)?, target, source, size)?;
    record.add(&buffer, command)
}

pub fn fill_svm(
    buffer: Ref<CommandBuffer>,
    queue: Handle,
    properties: Properties,
    target: Out<c_void>,
    pattern: In<c_void>,
    pattern_size: usize,
    size: usize,
    record: Record,
) -> Result<()> {
    let queue = queue_of(&buffer, queue, properties)?;
    let pattern = transfer::pattern(pattern, pattern_size)?;
    record.add(&buffer, svm::fill_command(queue, target, pattern, size)?)
}
