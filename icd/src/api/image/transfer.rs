//! Reads, writes, copies, fills and maps of images.

use std::ffi::c_void;

use niobe_runtime::commands::{ImageCopy, ImageFill, map};
use niobe_runtime::memory::image::{Image, ImageRef, Pitches, Pixels, Region};
use niobe_runtime::memory::{MapAccess, Operand};
use niobe_runtime::{Mem, Queue, Ref, Result};
use opencl_sys::*;

use crate::abi::{Address, Enqueue, In, Out};
use crate::api::buffer;

/// Fails unless `mem` is an image that `queue` can use.
fn check<'a>(queue: &Queue, mem: &'a Mem) -> Result<ImageRef<'a>> {
    queue.context().owns(mem.context(), "the image")?;
    mem.check_acquired()?;
    ImageRef::of(mem)
}

/// The origin in a mipmapped image names the level after its last axis, which may take a fourth number.
pub fn region(mem: &Mem, numbers: In<usize>, size: In<usize>) -> Result<Region> {
    let mut origin = numbers.triple("an origin")?;
    let mipmapped = mem
        .image()
        .map(Image::description)
        .filter(|description| description.is_mipmapped());
    let level = match mipmapped.map(|description| origin.get_mut(description.shape.kind.region_axes())) {
        None => 0,
        Some(Some(level)) => std::mem::take(level),
        Some(None) => numbers.cast::<[usize; 4]>().required("an origin")?[3],
    };
    Ok(Region {
        origin,
        size: size.triple("the region")?,
        level,
    })
}

/// A region of an image, and the same in the application's memory.
fn with_host(queue: &Queue, mem: &Mem, region: Region, pitches: Pitches, host: In<c_void>) -> Result<(Pixels, Pixels)> {
    let image = check(queue, mem)?;
    Ok((
        image.pixels(region)?,
        image.plain(region, pitches, |size| host.span(size).map(Operand::Host))?,
    ))
}

/// A region of an image, and the same without gaps in a buffer.
fn with_buffer(queue: &Queue, mem: &Mem, region: Region, buffer: &Mem, offset: usize) -> Result<(Pixels, Pixels)> {
    let image = check(queue, mem)?;
    buffer::check(queue, buffer)?;
    let is_own = mem.parent().is_some_and(|(parent, _)| std::ptr::eq(&**parent, buffer));
    ensure!(
        !is_own,
        CL_INVALID_MEM_OBJECT,
        "the image was made from the very buffer"
    );
    Ok((
        image.pixels(region)?,
        image.plain(region, Pitches::default(), |size| {
            buffer.part(offset, size).map(Operand::Gpu)
        })?,
    ))
}

pub fn read(
    queue: Ref<Queue>,
    image: Ref<Mem>,
    blocking: bool,
    origin: In<usize>,
    size: In<usize>,
    row: usize,
    slice: usize,
    host: Out<c_void>,
    enqueue: Enqueue,
) -> Result<()> {
    let (region, pitches) = (region(&image, origin, size)?, Pitches { row, slice });
    let (source, target) = with_host(&queue, &image, region, pitches, host.into_input())?;
    image.flags().check_host_read()?;
    let command = ImageCopy::unchecked(&queue, source, target)?;
    enqueue.submit(&queue, CL_COMMAND_READ_IMAGE, blocking, command)
}

pub fn write(
    queue: Ref<Queue>,
    image: Ref<Mem>,
    blocking: bool,
    origin: In<usize>,
    size: In<usize>,
    row: usize,
    slice: usize,
    host: In<c_void>,
    enqueue: Enqueue,
) -> Result<()> {
    let (region, pitches) = (region(&image, origin, size)?, Pitches { row, slice });
    let (target, source) = with_host(&queue, &image, region, pitches, host)?;
    image.flags().check_host_write()?;
    let command = ImageCopy::unchecked(&queue, source, target)?;
    enqueue.submit(&queue, CL_COMMAND_WRITE_IMAGE, blocking, command)
}

pub fn fill_command(queue: &Queue, image: &Mem, color: In<c_void>, region: Region) -> Result<ImageFill> {
    let image = check(queue, image)?;
    let color = match image.description().format.order {
        // A depth is a single float.
        CL_DEPTH => [color.cast().required("the colour")?; 4],
        _ => color.cast().required("the colour")?,
    };
    ImageFill::new(queue, image, region, color)
}

pub fn fill(
    queue: Ref<Queue>,
    image: Ref<Mem>,
    color: In<c_void>,
    origin: In<usize>,
    size: In<usize>,
    enqueue: Enqueue,
) -> Result<()> {
    let command = fill_command(&queue, &image, color, region(&image, origin, size)?)?;
    enqueue.submit(&queue, CL_COMMAND_FILL_IMAGE, false, command)
}

pub fn copy_command(
    queue: &Queue,
    source: &Mem,
    target: &Mem,
    [from, to]: [In<usize>; 2],
    size: In<usize>,
) -> Result<ImageCopy> {
    let (from, to) = (region(source, from, size)?, region(target, to, size)?);
    ImageCopy::between(queue, check(queue, source)?, from, check(queue, target)?, to)
}

pub fn copy(
    queue: Ref<Queue>,
    source: Ref<Mem>,
    target: Ref<Mem>,
    from: In<usize>,
    to: In<usize>,
    size: In<usize>,
    enqueue: Enqueue,
) -> Result<()> {
    let command = copy_command(&queue, &source, &target, [from, to], size)?;
    enqueue.submit(&queue, CL_COMMAND_COPY_IMAGE, false, command)
}

pub fn to_buffer_command(queue: &Queue, image: &Mem, buffer: &Mem, region: Region, offset: usize) -> Result<ImageCopy> {
    let (source, target) = with_buffer(queue, image, region, buffer, offset)?;
    ImageCopy::unchecked(queue, source, target)
}

pub fn copy_to_buffer(
    queue: Ref<Queue>,
    image: Ref<Mem>,
    buffer: Ref<Mem>,
    origin: In<usize>,
    size: In<usize>,
    offset: usize,
    enqueue: Enqueue,
) -> Result<()> {
    let copy = to_buffer_command(&queue, &image, &buffer, region(&image, origin, size)?, offset)?;
    enqueue.submit(&queue, CL_COMMAND_COPY_IMAGE_TO_BUFFER, false, copy)
}

pub fn from_buffer_command(
    queue: &Queue,
    buffer: &Mem,
    image: &Mem,
    offset: usize,
    region: Region,
) -> Result<ImageCopy> {
    let (target, source) = with_buffer(queue, image, region, buffer, offset)?;
    ImageCopy::unchecked(queue, source, target)
}

pub fn copy_from_buffer(
    queue: Ref<Queue>,
    buffer: Ref<Mem>,
    image: Ref<Mem>,
    offset: usize,
    origin: In<usize>,
    size: In<usize>,
    enqueue: Enqueue,
) -> Result<()> {
    let copy = from_buffer_command(&queue, &buffer, &image, offset, region(&image, origin, size)?)?;
    enqueue.submit(&queue, CL_COMMAND_COPY_BUFFER_TO_IMAGE, false, copy)
}

pub fn map(
    queue: Ref<Queue>,
    mem: Ref<Mem>,
    blocking: bool,
    flags: cl_map_flags,
    origin: In<usize>,
    size: In<usize>,
    row_pitch: Out<usize>,
    slice_pitch: Out<usize>,
    enqueue: Enqueue,
) -> Result<Address> {
    let image = check(&queue, &mem)?;
    let is_missing = row_pitch.is_null() || slice_pitch.is_null() && image.description().shape.kind.has_slices();
    ensure!(
        !is_missing,
        CL_INVALID_VALUE,
        "there is no place for a pitch of the map"
    );
    let access = MapAccess::of(flags, mem.flags())?;
    let options = enqueue.options(CL_COMMAND_MAP_IMAGE, blocking);
    let (address, pitches, event) = map::image(&queue, options, image, access, region(&mem, origin, size)?)?;
    row_pitch.set(pitches.row);
    slice_pitch.set(pitches.slice);
    enqueue.deliver(event);
    Ok(Address(address))
}
