//! The image formats, which are those of Intel's driver, and the surface format behind each.

use niobe_commands::format::SurfaceFormat::{self, *};
use niobe_commands::format::{Components, Texel};
use opencl_sys::*;

use super::Kind;
use crate::Result;
use crate::memory::MemFlags;

/// A supported pair of a channel order and a channel type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    /// The channel order.
    pub order: cl_channel_order,
    /// The channel type.
    pub data_type: cl_channel_type,
    /// What the GPU calls it.
    pub surface: SurfaceFormat,
}

/// For each channel type, the surface formats of `CL_R`, `CL_RG` and `CL_RGBA`.
const PLAIN: [(cl_channel_type, [SurfaceFormat; 3]); 12] = [
    (CL_UNORM_INT8, [R8_UNORM, R8G8_UNORM, R8G8B8A8_UNORM]),
    (CL_UNORM_INT16, [R16_UNORM, R16G16_UNORM, R16G16B16A16_UNORM]),
    (CL_SNORM_INT8, [R8_SNORM, R8G8_SNORM, R8G8B8A8_SNORM]),
    (CL_SNORM_INT16, [R16_SNORM, R16G16_SNORM, R16G16B16A16_SNORM]),
    (CL_SIGNED_INT8, [R8_SINT, R8G8_SINT, R8G8B8A8_SINT]),
    (CL_SIGNED_INT16, [R16_SINT, R16G16_SINT, R16G16B16A16_SINT]),
    (CL_SIGNED_INT32, [R32_SINT, R32G32_SINT, R32G32B32A32_SINT]),
    (CL_UNSIGNED_INT8, [R8_UINT, R8G8_UINT, R8G8B8A8_UINT]),
    (CL_UNSIGNED_INT16, [R16_UINT, R16G16_UINT, R16G16B16A16_UINT]),
    (CL_UNSIGNED_INT32, [R32_UINT, R32G32_UINT, R32G32B32A32_UINT]),
    (CL_HALF_FLOAT, [R16_FLOAT, R16G16_FLOAT, R16G16B16A16_FLOAT]),
    (CL_FLOAT, [R32_FLOAT, R32G32_FLOAT, R32G32B32A32_FLOAT]),
];

/// Likewise for `CL_A`, `CL_LUMINANCE` and `CL_INTENSITY`.
const SINGLE: [(cl_channel_type, [SurfaceFormat; 3]); 4] = [
    (CL_UNORM_INT8, [A8_UNORM, L8_UNORM, I8_UNORM]),
    (CL_UNORM_INT16, [A16_UNORM, L16_UNORM, I16_UNORM]),
    (CL_HALF_FLOAT, [A16_FLOAT, L16_FLOAT, I16_FLOAT]),
    (CL_FLOAT, [A32_FLOAT, L32_FLOAT, I32_FLOAT]),
];

const OTHERS: [(cl_channel_order, cl_channel_type, SurfaceFormat); 10] = [
    (CL_BGRA, CL_UNORM_INT8, B8G8R8A8_UNORM),
    (CL_sRGBA, CL_UNORM_INT8, R8G8B8A8_UNORM_SRGB),
    (CL_sBGRA, CL_UNORM_INT8, B8G8R8A8_UNORM_SRGB),
    (CL_DEPTH, CL_UNORM_INT16, R16_UNORM),
    (CL_DEPTH, CL_FLOAT, R32_FLOAT),
    (CL_NV12_INTEL, CL_UNORM_INT8, PLANAR_420_8),
    (CL_YUYV_INTEL, CL_UNORM_INT8, YCRCB_NORMAL),
    (CL_UYVY_INTEL, CL_UNORM_INT8, YCRCB_SWAPY),
    (CL_YVYU_INTEL, CL_UNORM_INT8, YCRCB_SWAPUV),
    (CL_VYUY_INTEL, CL_UNORM_INT8, YCRCB_SWAPUVY),
];

impl Format {
    fn all() -> impl Iterator<Item = Self> {
        let table = |orders: [cl_channel_order; 3], rows: &'static [(cl_channel_type, [SurfaceFormat; 3])]| {
            rows.iter()
                .flat_map(move |&(data_type, surfaces)| [0, 1, 2].map(|at| (orders[at], data_type, surfaces[at])))
        };
        let tables = table([CL_R, CL_RG, CL_RGBA], &PLAIN).chain(table([CL_A, CL_LUMINANCE, CL_INTENSITY], &SINGLE));
        tables.chain(OTHERS).map(|(order, data_type, surface)| Self {
            order,
            data_type,
            surface,
        })
    }

    /// The format with this order and type.
    pub fn new(order: cl_channel_order, data_type: cl_channel_type) -> Result<Self> {
        Self::all()
            .find(|format| (format.order, format.data_type) == (order, data_type))
            .ok_or_else(|| {
                let code = if is_defined(order, data_type) {
                    CL_IMAGE_FORMAT_NOT_SUPPORTED
                } else {
                    CL_INVALID_IMAGE_FORMAT_DESCRIPTOR
                };
                error!(
                    code,
                    "there is no image format with the channel order {order:#x} and the channel type {data_type:#x}"
                )
            })
    }

    /// The formats that an image of this kind and with these flags can have.
    pub fn supported(kind: Kind, flags: MemFlags) -> impl Iterator<Item = Self> {
        Self::all().filter(move |format| format.suits(kind, flags))
    }

    pub(super) fn suits(self, kind: Kind, flags: MemFlags) -> bool {
        let has_kind = match self.order {
            CL_DEPTH => matches!(kind, Kind::Image2d | Kind::Image2dArray),
            _ => kind == Kind::Image2d || self.block() == [1, 1],
        };
        has_kind && (self.surface.is_writable() || !flags.kernels_write())
    }

    pub(crate) fn texel(self) -> Texel {
        self.surface.texel()
    }

    /// The size of a pixel in bytes. For a planar format, that in the first plane.
    pub fn size(self) -> usize {
        self.texel().size()
    }

    /// Whether chroma lies in a second plane.
    pub fn is_planar(self) -> bool {
        self.texel().components == Components::Planar420
    }

    /// What widths and heights must be multiples of.
    pub(crate) fn block(self) -> [usize; 2] {
        match self.texel().components {
            Components::Planar420 => [4, 4],
            Components::Packed422 { .. } => [2, 1],
            _ => [1, 1],
        }
    }

    /// Whether an image of this format can be made from one of the format `parent`.
    pub(super) fn can_view(self, parent: Self) -> bool {
        let pairs = [[CL_RGBA, CL_sRGBA], [CL_BGRA, CL_sBGRA], [CL_R, CL_DEPTH]];
        self.data_type == parent.data_type
            && pairs
                .iter()
                .any(|pair| pair.contains(&self.order) && pair.contains(&parent.order))
    }
}

/// Whether OpenCL defines the pair, supported or not.
#[expect(non_upper_case_globals, reason = "OpenCL's spelling")]
fn is_defined(order: cl_channel_order, data_type: cl_channel_type) -> bool {
    let is_in = |table: &[(cl_channel_type, _)]| table.iter().any(|&(listed, _)| listed == data_type);
    match order {
        CL_R | CL_A | CL_RG | CL_RA | CL_Rx | CL_RGx => is_in(&PLAIN),
        CL_RGBA => is_in(&PLAIN) || data_type == CL_UNORM_INT_101010_2,
        CL_LUMINANCE | CL_INTENSITY => is_in(&SINGLE) || matches!(data_type, CL_SNORM_INT8 | CL_SNORM_INT16),
        CL_RGB | CL_RGBx => matches!(data_type, CL_UNORM_SHORT_565 | CL_UNORM_SHORT_555 | CL_UNORM_INT_101010),
        CL_ARGB | CL_BGRA | CL_ABGR => {
            matches!(
                data_type,
                CL_UNORM_INT8 | CL_SNORM_INT8 | CL_SIGNED_INT8 | CL_UNSIGNED_INT8
            )
        }
        CL_sRGB | CL_sRGBx => data_type == CL_UNORM_INT8,
        _ => false,
    }
}
