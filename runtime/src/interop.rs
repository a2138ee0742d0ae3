//! Memory objects over other drivers' memory: dma-bufs, and planes of VA-API surfaces.
//!
//! Nothing is copied. Implicit synchronisation orders the GPU's work on such memory against every other user's, so
//! acquiring and releasing an object have no work of their own.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use niobe_commands::tiling::Rows;
use niobe_hw::Memory;
use niobe_va::{VaDisplay, VaError};
use opencl_sys::*;

use crate::memory::image::{Description, Format, Image, Kind, Pitches, Shape};
use crate::memory::va_errors::*;
use crate::memory::{MemFlags, VaSource};
use crate::{Context, Error, Mem, Ref, Result};

/// The surface formats that can be shared, and their channel types. Each has a plane of luma and one of chroma.
const VA_FORMATS: [(&[u8; 4], cl_channel_type); 3] = [
    (b"NV12", CL_UNORM_INT8),
    (b"P010", CL_UNORM_INT16),
    (b"P016", CL_UNORM_INT16),
];

impl From<VaError> for Error {
    fn from(error: VaError) -> Self {
        let code = match error {
            VaError::Library(_) | VaError::Display => CL_INVALID_VA_API_MEDIA_ADAPTER_INTEL,
            VaError::Call(..) => CL_INVALID_VA_API_MEDIA_SURFACE_INTEL,
            VaError::NoPlane(_) => CL_INVALID_VALUE,
            VaError::Layout(_) => CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
        };
        error!(code, "{error}")
    }
}

fn import(context: &Context, dma_buf: BorrowedFd<'_>, code: cl_int) -> Result<Arc<Memory>> {
    context
        .space()?
        .import_dma_buf(dma_buf)
        .map_err(|error| error!(code, "the dma-buf cannot be imported: {error}"))
}

/// A buffer over the first `size` bytes of `dma_buf`.
pub fn import_buffer(
    context: Ref<Context>,
    flags: MemFlags,
    properties: &[cl_mem_properties],
    size: usize,
    dma_buf: BorrowedFd<'_>,
) -> Result<Ref<Mem>> {
    let memory = import(&context, dma_buf, CL_INVALID_PROPERTY)?;
    let whole = memory.size();
    ensure!(
        (1..=whole).contains(&size),
        CL_INVALID_BUFFER_SIZE,
        "the dma-buf has 1 to {whole} bytes to give, not {size}"
    );
    Ok(Mem::new(context, flags, properties, memory.slice(0, size), None).into_foreign(None))
}

/// An image over `dma_buf`, tiled as i915 has it on record. The row pitch is padded to whole tiles unless it
/// `has_pitch`.
pub fn import_image(
    context: Ref<Context>,
    flags: MemFlags,
    properties: &[cl_mem_properties],
    (mut description, has_pitch): (Description, bool),
    dma_buf: BorrowedFd<'_>,
) -> Result<Ref<Mem>> {
    let memory = import(&context, dma_buf, CL_INVALID_PROPERTY)?;
    let tiling = memory.recorded_tiling()?;
    if !has_pitch {
        description.pitches.row = description.pitches.row.next_multiple_of(tiling.tile_width());
    }
    let pitch = description.pitches.row;
    let image = Image::in_rows(description, flags, &memory, Rows { tiling, pitch })?;
    let mem = Mem::new(context, flags, properties, memory, None);
    Ok(mem.with_image(image).into_foreign(None))
}

/// An image over a plane of one of `display`'s surfaces.
pub fn import_va_surface(
    context: Ref<Context>,
    flags: MemFlags,
    display: &VaDisplay,
    source: VaSource,
) -> Result<Ref<Mem>> {
    let plane = display.export(source.surface, source.plane)?;
    let Some(&(_, data_type)) = VA_FORMATS.iter().find(|(fourcc, _)| **fourcc == plane.fourcc) else {
        let name = plane.fourcc.escape_ascii();
        fail!(
            CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
            "a surface of the format {name} cannot be shared; NV12, P010 and P016 can"
        );
    };
    let (order, step) = if source.plane == 0 { (CL_R, 1) } else { (CL_RG, 2) };
    let [width, height] = plane.size.map(|side| side.div_ceil(step));
    let shape = Shape::new(Kind::Image2d, [width, height, 1], 0)?;
    let pitches = Pitches {
        row: plane.pitch,
        slice: 0,
    };
    let description = Description::new(Format::new(order, data_type)?, shape, pitches)?;

    let whole = import(&context, plane.dma_buf.as_fd(), CL_OUT_OF_RESOURCES)?;
    let offset = plane.offset.min(whole.size());
    let memory = whole.slice(offset, whole.size() - offset);
    let (tiling, pitch) = (plane.tiling, plane.pitch);
    let image = Image::in_rows(description, flags, &memory, Rows { tiling, pitch })?;
    let mem = Mem::new(context, flags, &[], memory, None);
    Ok(mem.with_image(image).into_foreign(Some(source)))
}
