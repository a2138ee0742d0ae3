//! Memory objects over other drivers' memory: dma-bufs, and planes of VA-API surfaces.
//!
//! Nothing is copied. The kernel orders the GPU's work on such memory against every other user's, so acquiring and
//! releasing an object have no work of their own.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use niobe_commands::tiling::Rows;
use niobe_hw::{Memory, VaDisplay, VaError};
use opencl_sys::*;

use super::{Mem, MemFlags};
use crate::image::{Description, Format, Image, Kind, Pitches, Shape};
use crate::queue::{Command, Venue};
use crate::{Context, Error, Ref, Result};

/// The errors of `cl_intel_va_api_media_sharing`.
#[allow(missing_docs, reason = "named as in the extension")]
pub mod va_errors {
    pub const CL_INVALID_VA_API_MEDIA_ADAPTER_INTEL: i32 = -1098;
    pub const CL_INVALID_VA_API_MEDIA_SURFACE_INTEL: i32 = -1099;
    pub const CL_VA_API_MEDIA_SURFACE_ALREADY_ACQUIRED_INTEL: i32 = -1100;
    pub const CL_VA_API_MEDIA_SURFACE_NOT_ACQUIRED_INTEL: i32 = -1101;
}
use va_errors::*;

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

/// The plane of a VA-API surface that an image stands for.
#[derive(Clone, Copy)]
pub struct VaSource {
    /// The surface's id.
    pub surface: u32,
    /// Where the application had the id.
    pub pointer: usize,
    /// 0 for luma, 1 for chroma.
    pub plane: u32,
}

/// What an object over foreign memory has beyond others.
pub struct Foreign {
    /// Its source, unless that is a dma-buf.
    pub va: Option<VaSource>,
    acquired: AtomicBool,
}

impl Foreign {
    /// Marks all `surfaces` as acquired or as released, or none of them.
    pub fn mark(surfaces: &[&Self], acquired: bool) -> Result<()> {
        let Some(failed) = surfaces
            .iter()
            .position(|surface| surface.acquired.swap(acquired, Ordering::Relaxed) == acquired)
        else {
            return Ok(());
        };
        surfaces[..failed]
            .iter()
            .for_each(|surface| surface.acquired.store(!acquired, Ordering::Relaxed));
        Err(if acquired {
            error!(
                CL_VA_API_MEDIA_SURFACE_ALREADY_ACQUIRED_INTEL,
                "object {failed} of the list is acquired already"
            )
        } else {
            error!(
                CL_VA_API_MEDIA_SURFACE_NOT_ACQUIRED_INTEL,
                "object {failed} of the list is not acquired"
            )
        })
    }
}

fn import(context: &Context, dma_buf: BorrowedFd<'_>, code: cl_int) -> Result<Arc<Memory>> {
    context
        .space()?
        .import_dma_buf(dma_buf)
        .map_err(|error| error!(code, "the dma-buf cannot be imported: {error}"))
}

impl Mem {
    /// A buffer over the first `size` bytes of `dma_buf`.
    pub fn import_buffer(
        context: Ref<Context>,
        flags: MemFlags,
        properties: &[cl_mem_properties],
        size: usize,
        dma_buf: BorrowedFd<'_>,
    ) -> Result<Ref<Self>> {
        let memory = import(&context, dma_buf, CL_INVALID_PROPERTY)?;
        let whole = memory.size();
        ensure!(
            (1..=whole).contains(&size),
            CL_INVALID_BUFFER_SIZE,
            "the dma-buf has 1 to {whole} bytes to give, not {size}"
        );
        Ok(Self::new(context, flags, properties, memory.slice(0, size), None).into_foreign(None))
    }

    /// An image over `dma_buf`, tiled as the kernel has it on record. The row pitch is padded to whole tiles unless it
    /// `has_pitch`.
    pub fn import_image(
        context: Ref<Context>,
        flags: MemFlags,
        properties: &[cl_mem_properties],
        (mut description, has_pitch): (Description, bool),
        dma_buf: BorrowedFd<'_>,
    ) -> Result<Ref<Self>> {
        let memory = import(&context, dma_buf, CL_INVALID_PROPERTY)?;
        let tiling = memory.recorded_tiling()?;
        if !has_pitch {
            description.pitches.row = description.pitches.row.next_multiple_of(tiling.tile_width());
        }
        let image = Image::in_rows(
            description,
            flags,
            &memory,
            Rows {
                tiling,
                pitch: description.pitches.row,
            },
        )?;
        Ok(Self::new(context, flags, properties, memory, None)
            .with_image(image)
            .into_foreign(None))
    }

    /// An image over a plane of one of `display`'s surfaces.
    pub fn from_va(context: Ref<Context>, flags: MemFlags, display: &VaDisplay, source: VaSource) -> Result<Ref<Self>> {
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
        let (shape, pitches) = (
            Shape::new(Kind::Image2d, [width, height, 1], 0)?,
            Pitches {
                row: plane.pitch,
                slice: 0,
            },
        );
        let description = Description::new(Format::new(order, data_type)?, shape, pitches)?;

        let whole = import(&context, plane.dma_buf.as_fd(), CL_OUT_OF_RESOURCES)?;
        let offset = plane.offset.min(whole.size());
        let memory = whole.slice(offset, whole.size() - offset);
        let image = Image::in_rows(
            description,
            flags,
            &memory,
            Rows {
                tiling: plane.tiling,
                pitch: plane.pitch,
            },
        )?;
        Ok(Self::new(context, flags, &[], memory, None)
            .with_image(image)
            .into_foreign(Some(source)))
    }

    /// What it has as an object that was made from foreign memory.
    pub fn foreign(&self) -> Option<&Foreign> {
        self.foreign.as_deref()
    }

    /// The plane of a VA-API surface that it was made from.
    pub fn va_source(&self) -> Result<VaSource> {
        let source = self.foreign().and_then(|foreign| foreign.va);
        source.ok_or_else(|| {
            error!(
                CL_INVALID_VA_API_MEDIA_SURFACE_INTEL,
                "the object is not a VA-API surface"
            )
        })
    }

    /// Fails if it is a VA-API surface, or an image over one, that is not acquired.
    pub fn check_acquired(&self) -> Result<()> {
        let is_released = self
            .va_surface()
            .is_some_and(|surface| !surface.acquired.load(Ordering::Relaxed));
        ensure!(
            !is_released,
            CL_VA_API_MEDIA_SURFACE_NOT_ACQUIRED_INTEL,
            "a command uses a surface that is not acquired"
        );
        Ok(())
    }

    /// The VA-API surface whose memory it uses.
    pub(crate) fn va_surface(&self) -> Option<&Foreign> {
        let mut lineage = std::iter::successors(Some(self), |mem| mem.parent().map(|(parent, _)| &**parent));
        lineage.find_map(|mem| mem.foreign().filter(|foreign| foreign.va.is_some()))
    }

    fn into_foreign(mut self, va: Option<VaSource>) -> Ref<Self> {
        self.foreign = Some(Box::new(Foreign {
            va,
            acquired: AtomicBool::new(false),
        }));
        Ref::new(self)
    }
}

/// The start or the end of a map of foreign memory, which the kernel must be told of.
pub(super) struct CpuAccess {
    pub memory: Arc<Memory>,
    pub begins: bool,
}

impl Command for CpuAccess {
    fn venue(&self, _: bool) -> Venue {
        Venue::Host
    }

    fn run(&self) -> Result<()> {
        Ok(if self.begins {
            self.memory.begin_cpu_access()
        } else {
            self.memory.end_cpu_access()
        }?)
    }
}
