//! Creating and querying images.

mod transfer;

use std::ffi::c_void;

use niobe_runtime::memory::MemFlags;
use niobe_runtime::memory::image::{Description, Format, Image, ImageRef, Kind, Pitches, Shape};
use niobe_runtime::{Context, Mem, Ref, Result};
use opencl_sys::*;
pub use transfer::*;

use super::external::{self, Properties};
use super::va::CL_IMAGE_VA_API_PLANE_INTEL;
use crate::abi::{Borrowed, In, Out, Reply, consume_descriptor, lookup};

/// The flags that say how kernels will use an image.
const USAGE: cl_mem_flags = !CL_MEM_KERNEL_READ_AND_WRITE;

pub fn create(
    context: Ref<Context>,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    descriptor: In<cl_image_desc>,
    host: Out<c_void>,
) -> Result<Ref<Mem>> {
    let (properties, host) = (Properties::default(), host.into_input());
    create_from(context, properties, flags, format, descriptor.read(), host)
}

pub fn create_with_properties(
    context: Ref<Context>,
    properties: In<cl_mem_properties>,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    descriptor: In<cl_image_desc>,
    host: Out<c_void>,
) -> Result<Ref<Mem>> {
    let properties = Properties::read(&context, properties)?;
    create_from(context, properties, flags, format, descriptor.read(), host.into_input())
}

pub fn create_2d(
    context: Ref<Context>,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    width: usize,
    height: usize,
    row: usize,
    host: Out<c_void>,
) -> Result<Ref<Mem>> {
    let (size, pitches) = ([width, height, 1], Pitches { row, slice: 0 });
    create_by_size(context, flags, format, Kind::Image2d, size, pitches, host)
}

pub fn create_3d(
    context: Ref<Context>,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    width: usize,
    height: usize,
    depth: usize,
    row: usize,
    slice: usize,
    host: Out<c_void>,
) -> Result<Ref<Mem>> {
    ensure!(
        depth > 1,
        CL_INVALID_IMAGE_SIZE,
        "this call makes images of two slices or more, not {depth}"
    );
    let (size, pitches) = ([width, height, depth], Pitches { row, slice });
    create_by_size(context, flags, format, Kind::Image3d, size, pitches, host)
}

/// The calls of OpenCL 1.1, which have no descriptor to blame.
fn create_by_size(
    context: Ref<Context>,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    kind: Kind,
    [image_width, image_height, image_depth]: [usize; 3],
    pitches: Pitches,
    host: Out<c_void>,
) -> Result<Ref<Mem>> {
    let descriptor = cl_image_desc {
        image_type: kind as cl_mem_object_type,
        image_width,
        image_height,
        image_depth,
        image_array_size: 0,
        image_row_pitch: pitches.row,
        image_slice_pitch: pitches.slice,
        num_mip_levels: 0,
        num_samples: 0,
        buffer: std::ptr::null_mut(),
    };
    let (properties, host) = (Properties::default(), host.into_input());
    create_from(context, properties, flags, format, Some(descriptor), host).map_err(|error| match error.code() {
        CL_INVALID_IMAGE_DESCRIPTOR => error.with_code(CL_INVALID_IMAGE_SIZE),
        _ => error,
    })
}

fn create_from(
    context: Ref<Context>,
    properties: Properties<'_>,
    bits: cl_mem_flags,
    format: In<cl_image_format>,
    descriptor: Option<cl_image_desc>,
    host: In<c_void>,
) -> Result<Ref<Mem>> {
    let (flags, dma_buf, properties) = (MemFlags::new(bits)?, properties.dma_buf, properties.list);
    let format = format
        .read()
        .ok_or_else(|| error!(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "the format is null"))?;
    let descriptor = descriptor.ok_or_else(|| error!(CL_INVALID_IMAGE_DESCRIPTOR, "the descriptor is null"))?;
    let format = Format::new(format.image_channel_order, format.image_channel_data_type)?;
    if let Some(dma_buf) = dma_buf {
        external::check_no_host_memory(flags, host)?;
        ensure!(
            descriptor.buffer.is_null(),
            CL_INVALID_IMAGE_DESCRIPTOR,
            "an imported image cannot have a parent"
        );
        let description = (describe(format, &descriptor)?, descriptor.image_row_pitch != 0);
        return consume_descriptor(dma_buf, |dma_buf| {
            niobe_runtime::interop::import_image(context, flags, properties, description, dma_buf)
        });
    }
    if !descriptor.buffer.is_null() {
        let parent = lookup::<Mem>(descriptor.buffer).map_err(|error| error.with_code(CL_INVALID_IMAGE_DESCRIPTOR))?;
        context.owns(parent.context(), "the object that the image is made from")?;
        ensure!(
            host.is_null() || flags.needs_host_pointer(),
            CL_INVALID_HOST_PTR,
            "the host pointer has no flag"
        );
        let is_planar = |image: &Image| image.description().format.is_planar();
        return if parent.image().is_some_and(is_planar) {
            Mem::plane_of(&parent, bits, properties, format, descriptor.image_depth)
        } else {
            Mem::image_over(&parent, bits, properties, describe(format, &descriptor)?)
        };
    }

    let description = describe(format, &descriptor)?;
    flags.check_host_pointer(host.address())?;
    let has_pitches =
        descriptor.image_row_pitch != 0 || descriptor.image_slice_pitch != 0 && description.shape.kind.has_slices();
    ensure!(
        !(host.is_null() && has_pitches),
        CL_INVALID_IMAGE_DESCRIPTOR,
        "the image has pitches but no host pointer"
    );
    let host = (!host.is_null())
        .then(|| host.span(description.host_size()))
        .transpose()?;
    Mem::new_image(context, flags, properties, description, host)
}

fn describe(format: Format, descriptor: &cl_image_desc) -> Result<Description> {
    let kind = Kind::new(descriptor.image_type).map_err(|error| error.with_code(CL_INVALID_IMAGE_DESCRIPTOR))?;
    // One sample is the same as none.
    ensure!(
        descriptor.num_samples <= 1,
        CL_INVALID_IMAGE_DESCRIPTOR,
        "the device has no multisampled images"
    );
    let sides = [descriptor.image_width, descriptor.image_height, descriptor.image_depth];
    let pitches = Pitches {
        row: descriptor.image_row_pitch,
        slice: descriptor.image_slice_pitch,
    };
    Description::new(format, Shape::new(kind, sides, descriptor.image_array_size)?, pitches)?
        .with_levels(descriptor.num_mip_levels)
}

pub fn get_supported_formats(
    _: Ref<Context>,
    flags: cl_mem_flags,
    kind: cl_mem_object_type,
    room: cl_uint,
    formats: Out<cl_image_format>,
    count: Out<cl_uint>,
) -> Result<()> {
    ensure!(
        formats.is_null() || room > 0,
        CL_INVALID_VALUE,
        "the list has room for no entry"
    );
    // Whatever a kernel can write, it can also read back.
    let supported = Format::supported(Kind::new(kind)?, MemFlags::new(flags & USAGE)?);
    let listed = supported.map(|format| cl_image_format {
        image_channel_order: format.order,
        image_channel_data_type: format.data_type,
    });
    formats.list(room, &count, Vec::from_iter(listed).into_iter());
    Ok(())
}

pub fn get_info(mem: Borrowed<Mem>, name: cl_image_info, reply: Reply) -> Result<()> {
    let Description {
        format,
        shape,
        pitches,
        levels,
    } = *ImageRef::of(&mem)?.description();
    match name {
        CL_IMAGE_FORMAT => reply.list(&[format.order, format.data_type]),
        CL_IMAGE_ELEMENT_SIZE => reply.size(format.size()),
        CL_IMAGE_ROW_PITCH => reply.size(pitches.row),
        CL_IMAGE_SLICE_PITCH => reply.size(pitches.slice),
        CL_IMAGE_WIDTH => reply.size(shape.side(0)),
        CL_IMAGE_HEIGHT => reply.size(shape.side(1)),
        CL_IMAGE_DEPTH => reply.size(shape.side(2)),
        CL_IMAGE_ARRAY_SIZE => reply.size(shape.layers()),
        CL_IMAGE_BUFFER => reply.object(mem.parent().map(|(parent, _)| parent)),
        CL_IMAGE_NUM_MIP_LEVELS => reply.uint(levels),
        CL_IMAGE_NUM_SAMPLES => reply.uint(0),
        CL_IMAGE_VA_API_PLANE_INTEL => reply.uint(mem.va_source()?.plane),
        _ => reply.unknown(name),
    }
}
