//! Images.
//!
//! An image is a [`Mem`] with an [`Image`] that says what its memory holds. Only applications' kernels reach it
//! through a typed surface. Transfers see bytes in a [`Layout`], and so need no case for each type and format.

pub(crate) mod color;
mod create;
mod format;
mod layout;
mod levels;
mod pixels;
mod shape;
mod state;

pub use create::Description;
pub use format::Format;
pub use layout::{Layout, Pitches};
use niobe_commands::RenderSurfaceState;
use niobe_commands::mipmap::MipChain;
use opencl_sys::*;
pub use pixels::Pixels;
pub use shape::{Kind, Region, Shape, limits};

use crate::memory::{Operand, Part};
use crate::{Mem, Result};

/// What makes a memory object an image.
pub struct Image {
    description: Description,
    layout: Layout,
    /// Where its levels lie in the layout, if it is mipmapped.
    chain: Option<MipChain>,
    surface: RenderSurfaceState,
}

impl Image {
    /// Its format, shape and pitches as the application sees them.
    pub fn description(&self) -> &Description {
        &self.description
    }
}

/// An image together with its memory object.
#[derive(Clone, Copy)]
pub struct ImageRef<'a> {
    /// The memory object.
    pub mem: &'a Mem,
    image: &'a Image,
}

impl<'a> ImageRef<'a> {
    /// Fails unless `mem` is an image.
    pub fn of(mem: &'a Mem) -> Result<Self> {
        Self::of_any(mem).ok_or_else(|| error!(CL_INVALID_MEM_OBJECT, "the object is a buffer, not an image"))
    }

    /// Gives nothing if `mem` is a buffer.
    pub fn of_any(mem: &'a Mem) -> Option<Self> {
        Some(Self {
            mem,
            image: mem.image()?,
        })
    }

    /// Its format, shape and pitches as the application sees them.
    pub fn description(self) -> &'a Description {
        &self.image.description
    }

    /// A region of it, as one side of a transfer.
    pub fn pixels(self, region: Region) -> Result<Pixels> {
        let format = self.description().format;
        ensure!(
            !format.is_planar(),
            CL_INVALID_OPERATION,
            "a planar image is transferred through images of its planes"
        );
        region.check_inside(self.description().level(region.level)?)?;
        let is_whole_blocks = (region.origin[0] | region.size[0]).is_multiple_of(format.block()[0]);
        ensure!(
            is_whole_blocks,
            CL_INVALID_VALUE,
            "a region of a packed YUV image must hold whole pairs of pixels"
        );
        let memory = Operand::Gpu(Part::whole(self.mem.memory().clone()));
        let region = self.image.chain.map_or(region, |chain| region.within(chain));
        let region = self.description().in_bytes(region);
        Ok(Pixels::new(memory, self.image.layout, region))
    }

    /// The plain rows at the other end of a transfer of `region`. `memory` is asked for as many bytes as they span.
    pub fn plain(
        self,
        region: Region,
        pitches: Pitches,
        memory: impl FnOnce(usize) -> Result<Operand>,
    ) -> Result<Pixels> {
        let (kind, size) = (self.description().shape.kind, self.description().in_bytes(region).size);
        let layout = pitches.resolve(kind, size)?.layout(kind);
        Ok(Pixels::new(memory(layout.extent(size))?, layout, Region::whole(size)))
    }
}
