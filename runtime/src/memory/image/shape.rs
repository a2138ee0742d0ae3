//! The kinds and sizes of images, and regions of them.
//!
//! Sizes and positions have three axes, as in a transfer's region: the layers of an array lie on the axis after the
//! image's own, and an axis that the image lacks has the size 1.

use niobe_commands::RenderSurfaceState;
use opencl_sys::*;

use crate::Result;

/// What every device allows. Sizes are in pixels.
pub mod limits {
    /// The width and height of a 1D or 2D image.
    pub const SIDE: usize = 16384;
    /// Each side of a 3D image.
    pub const SIDE_3D: usize = 2048;
    /// The mip levels of an image, which take the longest side down to one pixel.
    pub const LEVELS: u32 = SIDE.ilog2() + 1;
    /// The layers of an array.
    pub const LAYERS: usize = 2048;
    /// The width of a 1D image over a buffer.
    pub const BUFFER: usize = super::RenderSurfaceState::MAX_TEXELS as usize;
    /// The height of a planar image, whose second plane must start on a tile before row 16384.
    pub const PLANAR_HEIGHT: usize = 16352;
    /// The bytes of the largest pixel, which those of every other divide.
    pub const PIXEL: usize = 16;
    /// The image arguments of a kernel.
    pub const ARGUMENTS: u32 = 128;
    /// The samplers of a kernel.
    pub const SAMPLERS: u32 = 16;
    /// What the address and pitch of a 2D image over a buffer must be multiples of. As many bytes are enough.
    pub const ALIGNMENT: usize = 4;
}

/// An image type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "named as in OpenCL C")]
#[repr(u32)]
pub enum Kind {
    Image1d = CL_MEM_OBJECT_IMAGE1D,
    Image1dArray = CL_MEM_OBJECT_IMAGE1D_ARRAY,
    Image1dBuffer = CL_MEM_OBJECT_IMAGE1D_BUFFER,
    Image2d = CL_MEM_OBJECT_IMAGE2D,
    Image2dArray = CL_MEM_OBJECT_IMAGE2D_ARRAY,
    Image3d = CL_MEM_OBJECT_IMAGE3D,
}

impl Kind {
    /// The kind with this `cl_mem_object_type`.
    pub fn new(code: cl_mem_object_type) -> Result<Self> {
        use Kind::*;
        let all = [Image1d, Image1dArray, Image1dBuffer, Image2d, Image2dArray, Image3d];
        all.into_iter()
            .find(|&kind| kind as u32 == code)
            .ok_or_else(|| error!(CL_INVALID_VALUE, "{code:#x} is not an image type"))
    }

    /// The axes of one layer.
    pub fn axes(self) -> usize {
        match self {
            Self::Image1d | Self::Image1dArray | Self::Image1dBuffer => 1,
            Self::Image2d | Self::Image2dArray => 2,
            Self::Image3d => 3,
        }
    }

    /// Whether it has layers.
    pub fn is_array(self) -> bool {
        matches!(self, Self::Image1dArray | Self::Image2dArray)
    }

    /// The axes of a region, with that of the layers.
    pub fn region_axes(self) -> usize {
        self.axes() + usize::from(self.is_array())
    }

    /// Whether it has a slice pitch.
    pub fn has_slices(self) -> bool {
        self.is_array() || self == Self::Image3d
    }

    fn largest(self) -> [usize; 3] {
        use limits::*;
        match self {
            Self::Image1d => [SIDE, 1, 1],
            Self::Image1dArray => [SIDE, LAYERS, 1],
            Self::Image1dBuffer => [BUFFER, 1, 1],
            Self::Image2d => [SIDE, SIDE, 1],
            Self::Image2dArray => [SIDE, SIDE, LAYERS],
            Self::Image3d => [SIDE_3D; 3],
        }
    }
}

/// A kind, and a size that is within its limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// The kind.
    pub kind: Kind,
    /// The pixels along each axis.
    pub size: [usize; 3],
}

impl Shape {
    /// Takes from a descriptor's `sides` and `layers` those that `kind` has.
    pub fn new(kind: Kind, sides: [usize; 3], layers: usize) -> Result<Self> {
        let (mut size, axes, largest) = ([1; 3], kind.axes(), kind.largest());
        size[..axes].copy_from_slice(&sides[..axes]);
        if kind.is_array() {
            size[axes] = layers;
        }
        let fits = size
            .iter()
            .zip(largest)
            .all(|(size, largest)| (1..=largest).contains(size));
        ensure!(
            fits,
            CL_INVALID_IMAGE_SIZE,
            "the size of an {kind:?} is from [1, 1, 1] to {largest:?}, not {size:?}"
        );
        Ok(Self { kind, size })
    }

    /// The pixels along one of a layer's axes, or 0 if it has no such axis.
    pub fn side(self, axis: usize) -> usize {
        if axis < self.kind.axes() { self.size[axis] } else { 0 }
    }

    /// The layers, or 0 if it is not an array.
    pub fn layers(self) -> usize {
        if self.kind.is_array() {
            self.size[self.kind.axes()]
        } else {
            0
        }
    }
}

/// A box of pixels.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    /// Its first pixel.
    pub origin: [usize; 3],
    /// Its pixels along each axis.
    pub size: [usize; 3],
    /// The mip level that it lies in.
    pub level: usize,
}

impl Region {
    /// A box from the first pixel on.
    pub fn whole(size: [usize; 3]) -> Self {
        Self {
            origin: [0; 3],
            size,
            level: 0,
        }
    }

    pub(super) fn check_inside(self, shape: Shape) -> Result<()> {
        let (Self { origin, size, .. }, whole) = (self, shape.size);
        let fits =
            (0..3).all(|axis| (1..=whole[axis]).contains(&size[axis]) && origin[axis] <= whole[axis] - size[axis]);
        ensure!(
            fits,
            CL_INVALID_VALUE,
            "the region {size:?} at {origin:?} is empty or leaves an image of {whole:?}"
        );
        Ok(())
    }

    /// Whether it shares a pixel with another box of its size.
    pub(crate) fn overlaps(self, other: Self) -> bool {
        self.level == other.level && (0..3).all(|axis| self.origin[axis].abs_diff(other.origin[axis]) < self.size[axis])
    }
}
