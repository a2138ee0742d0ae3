//! Writes values where a compiled kernel looks for them.

use std::ops::Range;

use niobe_commands::RenderSurfaceState;
use niobe_compiler::kernel::{BufferArgument, Field};
use niobe_hw::DispatchState;

/// The alignment of a buffer surface's base.
pub const SURFACE_ALIGNMENT: u64 = 4;

/// Writes the `parts` of `value` that the kernel uses.
pub fn write_value(payload: &mut [u8], parts: &[(u32, Field)], value: &[u8]) {
    for &(offset, field) in parts {
        field.write(payload, &value[offset as usize..]);
    }
}

/// Gives the kernel `pointer`, through which it reaches the GPU addresses `reach`.
pub fn bind_pointer(state: &mut DispatchState<'_>, places: &BufferArgument, reach: Range<u64>, pointer: u64) {
    bind_pointer_with(state, places, reach, pointer, |surface| surface);
}

/// Like [`bind_pointer`], with a change to the surface.
pub fn bind_pointer_with(
    state: &mut DispatchState<'_>,
    places: &BufferArgument,
    reach: Range<u64>,
    pointer: u64,
    adjust: impl FnOnce(RenderSurfaceState) -> RenderSurfaceState,
) {
    if let Some(field) = places.address {
        field.write(state.payload, &pointer.to_le_bytes());
    }
    // A kernel that takes no offset counts from the surface's base.
    let base = if places.offset.is_some() { reach.start } else { pointer } / SURFACE_ALIGNMENT * SURFACE_ALIGNMENT;
    if let Some(field) = places.offset {
        field.write(state.payload, &((pointer - base) as u32).to_le_bytes());
    }
    if let Some(index) = places.binding {
        state.bind(
            index,
            &adjust(state.adapter.buffer_surface(base, (reach.end - base) as usize)),
        );
    }
}
