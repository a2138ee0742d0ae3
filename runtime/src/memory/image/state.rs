//! An image as a kernel's argument: its surface state, and the properties that `get_image_*` reads.

use niobe_commands::{ChannelSelect, RenderSurfaceState, SurfaceType};
use niobe_compiler::kernel::{Access, ImageArgument, ImageProperty, ImageType};
use niobe_hw::DispatchState;
use opencl_sys::CL_INVALID_ARG_VALUE;

use super::create::LARGEST_PITCH;
use super::{Description, ImageRef, Kind, Layout, Shape};
use crate::Result;

/// The unit of the distance between slices.
const QPITCH_STEP: usize = 4;

/// The surface state of an image at `address`, less what depends on the GPU.
pub fn surface(description: &Description, layout: Layout, address: u64) -> RenderSurfaceState {
    let (
        Description {
            format, shape, levels, ..
        },
        pitch,
    ) = (description, layout.rows.pitch);
    let state = outline(*shape)
        .with_base_address(address)
        .with_format(format.surface.code())
        .with_tile_mode(layout.rows.tiling.mode());
    let state = select_channels(state, description);
    if shape.kind == Kind::Image1dBuffer {
        return state.with_pitch_minus_one(less_one(format.size()));
    }

    // Slices are counted in rows, except that the layers of a 1D array are counted in pixels.
    let slice_distance = if shape.kind.axes() == 1 {
        pitch / format.size()
    } else {
        layout.slice_pitch / pitch
    };
    state
        // Only the levels of a 1D surface, which has no use for its pitch, can be wider than the field allows.
        .with_pitch_minus_one(less_one(pitch.min(LARGEST_PITCH)))
        .with_qpitch(if shape.kind.has_slices() {
            (slice_distance / QPITCH_STEP) as u32
        } else {
            0
        })
        .with_chroma_row(if format.is_planar() { slice_distance as u32 } else { 0 })
        .with_mip_count(levels.saturating_sub(1))
}

/// The part of a surface state that gives the type and the size.
pub fn outline(shape: Shape) -> RenderSurfaceState {
    let surface_type = match shape.kind {
        Kind::Image1dBuffer => {
            return RenderSurfaceState::new()
                .with_surface_type(SurfaceType::Buffer)
                .with_buffer_length(shape.size[0] as u64);
        }
        Kind::Image1d | Kind::Image1dArray => SurfaceType::Image1D,
        Kind::Image2d | Kind::Image2dArray => SurfaceType::Image2D,
        Kind::Image3d => SurfaceType::Image3D,
    };
    let slices = shape.layers().max(shape.side(2)).max(1);
    RenderSurfaceState::new()
        .with_surface_type(surface_type)
        .with_array(shape.kind.is_array())
        .with_width_minus_one(less_one(shape.side(0)))
        .with_height_minus_one(less_one(shape.side(1).max(1)))
        .with_depth_minus_one(less_one(slices))
        .with_view_extent_minus_one(less_one(slices))
}

fn less_one(value: usize) -> u32 {
    value as u32 - 1
}

/// Names each channel's source as Intel's driver does, which does not rely on what a missing colour reads as.
fn select_channels(state: RenderSurfaceState, description: &Description) -> RenderSurfaceState {
    use ChannelSelect::*;
    let sources = description.format.texel().components.sources();
    let select = |channel: usize, own| if sources[channel].is_some() { own } else { Zero };
    let is_luminance = description.format.order == opencl_sys::CL_LUMINANCE;
    state
        .with_select_red(select(0, Red))
        .with_select_green(if is_luminance { Red } else { select(1, Green) })
        .with_select_blue(if is_luminance { Red } else { select(2, Blue) })
        .with_select_alpha(if description.format.is_planar() { One } else { Alpha })
}

impl ImageRef<'_> {
    /// Fails unless the image's flags allow what an argument's qualifier asks for.
    pub fn check_access(self, access: Option<Access>) -> Result<()> {
        let (flags, access) = (self.mem.flags(), access.unwrap_or(Access::ReadOnly));
        let is_allowed = (access == Access::WriteOnly || flags.kernels_read())
            && (access == Access::ReadOnly || flags.kernels_write());
        ensure!(
            is_allowed,
            CL_INVALID_ARG_VALUE,
            "an image with the flags {:#x} cannot be a {access:?} argument",
            flags.bits()
        );
        Ok(())
    }

    /// Gives the image to a walker.
    pub(crate) fn bind(self, places: &ImageArgument, state: &mut DispatchState<'_>) {
        let Description { format, shape, .. } = self.description();
        state.uses(self.mem.memory());
        if let Some(index) = places.binding {
            let has_alpha = format.texel().components.sources()[3].is_some();
            let mut surface = state.adapter.image_surface(self.image.surface, has_alpha);
            if places.image_type == ImageType::Image2dInBlocks {
                // Media block messages take the width in dwords.
                surface = surface.with_width_minus_one(
                    (shape.size[0] * format.size()).div_ceil(4).min(super::limits::SIDE) as u32 - 1,
                );
            }
            state.bind(index, &surface);
        }
        for &(property, field) in &places.properties {
            let value = match property {
                ImageProperty::Width => shape.side(0) as u32,
                ImageProperty::Height => shape.side(1) as u32,
                ImageProperty::Depth => shape.side(2) as u32,
                ImageProperty::ArraySize => shape.layers() as u32,
                ImageProperty::ChannelDataType => format.data_type,
                ImageProperty::ChannelOrder => format.order,
                ImageProperty::MipLevels => self.description().levels,
                ImageProperty::Samples => 0,
            };
            field.write(state.payload, &value.to_le_bytes());
        }
    }
}
