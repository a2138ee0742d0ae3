//! Reads, writes, copies and fills of buffers.

use std::ffi::c_void;

use niobe_runtime::commands::{Copy, Fill, RectCopy, RectOperand};
use niobe_runtime::memory::{Operand, Rect};
use niobe_runtime::{Mem, Queue, Ref, Result};
use opencl_sys::*;

use super::buffer;
use crate::abi::{Enqueue, In, Out};

/// The `size` bytes of `buffer` from `offset` on.
fn part(queue: &Queue, buffer: &Mem, offset: usize, size: usize) -> Result<Operand> {
    buffer::check(queue, buffer)?;
    buffer.part(offset, size).map(Operand::Gpu)
}

pub fn read(
    queue: Ref<Queue>,
    buffer: Ref<Mem>,
    blocking: bool,
    offset: usize,
    size: usize,
    host: Out<c_void>,
    enqueue: Enqueue,
) -> Result<()> {
    let source = part(&queue, &buffer, offset, size)?;
    buffer.flags().check_host_read()?;
    let copy = Copy::unchecked(&queue, source, Operand::Host(host.into_input().span(size)?))?;
    enqueue.submit(&queue, CL_COMMAND_READ_BUFFER, blocking, copy)
}

pub fn write(
    queue: Ref<Queue>,
    buffer: Ref<Mem>,
    blocking: bool,
    offset: usize,
    size: usize,
    host: In<c_void>,
    enqueue: Enqueue,
) -> Result<()> {
    let target = part(&queue, &buffer, offset, size)?;
    buffer.flags().check_host_write()?;
    let copy = Copy::unchecked(&queue, Operand::Host(host.span(size)?), target)?;
    enqueue.submit(&queue, CL_COMMAND_WRITE_BUFFER, blocking, copy)
}

pub fn copy_command(queue: &Queue, source: &Mem, target: &Mem, from: usize, to: usize, size: usize) -> Result<Copy> {
    Copy::new(queue, part(queue, source, from, size)?, part(queue, target, to, size)?)
}

pub fn copy(
    queue: Ref<Queue>,
    source: Ref<Mem>,
    target: Ref<Mem>,
    from: usize,
    to: usize,
    size: usize,
    enqueue: Enqueue,
) -> Result<()> {
    let command = copy_command(&queue, &source, &target, from, to, size)?;
    enqueue.submit(&queue, CL_COMMAND_COPY_BUFFER, false, command)
}

/// The `size` bytes of a fill's pattern.
pub fn pattern<'a>(pattern: In<'a, c_void>, size: usize) -> Result<&'a [u8]> {
    Fill::check_pattern_size(size)?;
    pattern
        .bytes(size)
        .ok_or_else(|| error!(CL_INVALID_VALUE, "the pattern is null"))
}

pub fn fill_command(queue: &Queue, buffer: &Mem, pattern: &[u8], offset: usize, size: usize) -> Result<Fill> {
    Fill::new(queue, part(queue, buffer, offset, size)?, offset, pattern)
}

pub fn fill(
    queue: Ref<Queue>,
    buffer: Ref<Mem>,
    bytes: In<c_void>,
    pattern_size: usize,
    offset: usize,
    size: usize,
    enqueue: Enqueue,
) -> Result<()> {
    let fill = fill_command(&queue, &buffer, pattern(bytes, pattern_size)?, offset, size)?;
    enqueue.submit(&queue, CL_COMMAND_FILL_BUFFER, false, fill)
}

pub fn rect(origin: In<usize>, region: In<usize>, row_pitch: usize, slice_pitch: usize) -> Result<Rect> {
    let (origin, size) = (origin.triple("an origin")?, region.triple("the region")?);
    Rect::new(origin, size, row_pitch, slice_pitch)
}

fn buffer_box(queue: &Queue, buffer: &Mem, rect: Rect) -> Result<RectOperand> {
    Ok((part(queue, buffer, rect.start, rect.extent)?, rect))
}

fn host_box(host: In<c_void>, rect: Rect) -> Result<RectOperand> {
    let span = host.span(rect.start + rect.extent)?;
    Ok((Operand::Host(span.slice(rect.start, rect.extent)), rect))
}

pub fn read_rect(
    queue: Ref<Queue>,
    buffer: Ref<Mem>,
    blocking: bool,
    buffer_origin: In<usize>,
    host_origin: In<usize>,
    region: In<usize>,
    buffer_row: usize,
    buffer_slice: usize,
    host_row: usize,
    host_slice: usize,
    host: Out<c_void>,
    enqueue: Enqueue,
) -> Result<()> {
    let source = buffer_box(&queue, &buffer, rect(buffer_origin, region, buffer_row, buffer_slice)?)?;
    let target = host_box(host.into_input(), rect(host_origin, region, host_row, host_slice)?)?;
    buffer.flags().check_host_read()?;
    let command = RectCopy::new(&queue, source, target)?;
    enqueue.submit(&queue, CL_COMMAND_READ_BUFFER_RECT, blocking, command)
}

pub fn write_rect(
    queue: Ref<Queue>,
    buffer: Ref<Mem>,
    blocking: bool,
    buffer_origin: In<usize>,
    host_origin: In<usize>,
    region: In<usize>,
    buffer_row: usize,
    buffer_slice: usize,
    host_row: usize,
    host_slice: usize,
    host: In<c_void>,
    enqueue: Enqueue,
) -> Result<()> {
    let target = buffer_box(&queue, &buffer, rect(buffer_origin, region, buffer_row, buffer_slice)?)?;
    let source = host_box(host, rect(host_origin, region, host_row, host_slice)?)?;
    buffer.flags().check_host_write()?;
    let command = RectCopy::new(&queue, source, target)?;
    enqueue.submit(&queue, CL_COMMAND_WRITE_BUFFER_RECT, blocking, command)
}

pub fn copy_rect_command(
    queue: &Queue,
    source: &Ref<Mem>,
    target: &Ref<Mem>,
    from: Rect,
    to: Rect,
) -> Result<RectCopy> {
    let pitches_agree = source != target || from.pitches[0] == to.pitches[0] || from.pitches[1] == to.pitches[1];
    ensure!(
        pitches_agree,
        CL_INVALID_VALUE,
        "a copy within one buffer has two different row and slice pitches"
    );
    RectCopy::new(queue, buffer_box(queue, source, from)?, buffer_box(queue, target, to)?)
}

pub fn copy_rect(
    queue: Ref<Queue>,
    source: Ref<Mem>,
    target: Ref<Mem>,
    source_origin: In<usize>,
    target_origin: In<usize>,
    region: In<usize>,
    source_row: usize,
    source_slice: usize,
    target_row: usize,
    target_slice: usize,
    enqueue: Enqueue,
) -> Result<()> {
    let from = rect(source_origin, region, source_row, source_slice)?;
    let to = rect(target_origin, region, target_row, target_slice)?;
    let command = copy_rect_command(&queue, &source, &target, from, to)?;
    enqueue.submit(&queue, CL_COMMAND_COPY_BUFFER_RECT, false, command)
}
