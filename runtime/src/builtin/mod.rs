//! The driver's own kernels. They are embedded already compiled, so a transfer needs no compiler.

mod image;
mod transfer;

use std::sync::Arc;

use niobe_compiler::kernel::ArgumentKind;
use niobe_compiler::{Family, Module};
use niobe_hw::{AddressSpace, CopyEngine, Encoder, Memory};
use once_cell::sync::OnceCell;
use opencl_sys::CL_OUT_OF_RESOURCES;
pub use transfer::LONGEST_PATTERN;

use crate::kernel::payload;
use crate::program::{Executable, Grid};
use crate::{Device, Queue, Ref, Result};

/// The most that one launch reaches of a buffer.
const LARGEST_SURFACE: usize = 1 << 31;

/// The argument that a kernel writes.
const TARGET: usize = 1;

/// Calls `visit` with the origin and the size of each piece of a box, which is halved until the `extent` of a piece in
/// memory is at most [`LARGEST_SURFACE`].
fn in_pieces(
    size: [usize; 3],
    extent: impl Fn([usize; 3]) -> usize,
    mut visit: impl FnMut([usize; 3], [usize; 3]) -> Result<()>,
) -> Result<()> {
    let mut step = size;
    for axis in [2, 1, 0] {
        while step[axis] > 1 && extent(step) > LARGEST_SURFACE {
            step[axis] = step[axis].div_ceil(2);
        }
    }
    let starts = |axis: usize| (0..size[axis]).step_by(step[axis]);
    let mut origins = starts(2).flat_map(|z| starts(1).flat_map(move |y| starts(0).map(move |x| [x, y, z])));
    origins.try_for_each(|origin| {
        visit(
            origin,
            std::array::from_fn(|axis| step[axis].min(size[axis] - origin[axis])),
        )
    })
}

/// An argument of a built-in kernel.
pub enum Argument<'a> {
    /// Memory, an offset in it and a size. The kernel's pointer is to the word that holds the first byte, since IGC
    /// takes every pointer to be aligned so.
    Memory(&'a Arc<Memory>, usize, usize),
    /// A scalar or a vector.
    Value(&'a [u32]),
}

impl Argument<'_> {
    /// How far the first byte lies above the kernel's pointer.
    fn skip(&self) -> u32 {
        match self {
            Self::Memory(memory, offset, _) => {
                ((memory.address() + *offset as u64) % payload::SURFACE_ALIGNMENT) as u32
            }
            Self::Value(_) => 0,
        }
    }
}

/// The built-in kernels of one device of a context, which are put on the GPU when one is first needed.
#[derive(Clone)]
pub struct Builtins(Arc<Library>);

struct Library {
    copy_engine: Arc<CopyEngine>,
    family: Family,
    executable: OnceCell<Executable>,
}

impl Builtins {
    /// Those of `queue`'s device.
    pub fn of(queue: &Queue) -> Result<Self> {
        let resources = queue.context().resources()?;
        let new = |device: &Ref<Device>| {
            Self(Arc::new(Library {
                copy_engine: resources.copy_engine.clone(),
                family: device.target().product.family(),
                executable: OnceCell::new(),
            }))
        };
        let all: &Vec<Self> = resources.extension(|| queue.context().devices().iter().map(new).collect());
        Ok(all[queue.gpu()].clone())
    }

    /// The space that they run in.
    pub fn space(&self) -> &Arc<AddressSpace> {
        self.0.copy_engine.space()
    }

    /// That space's copy engine.
    pub fn copy_engine(&self) -> &CopyEngine {
        &self.0.copy_engine
    }

    /// Adds a launch of the kernel `name` over `global` work-items. Without `local` the group size is chosen.
    ///
    /// The arguments start with a source and a target. After them all, a kernel may declare a `uint2` for their skips.
    pub fn launch(
        &self,
        encoder: &mut Encoder,
        name: &str,
        global: [u32; 3],
        local: Option<[u32; 3]>,
        arguments: &[Argument<'_>],
    ) -> Result<()> {
        let executable = self.executable()?;
        let entry = executable.entry(
            executable
                .module()
                .names()
                .find(name)
                .expect("a built-in kernel's name"),
        )?;
        let local = local.unwrap_or_else(|| entry.choose_local_size(encoder.adapter(), global, 0));
        let skips = [0, 1].map(|side| arguments[side].skip());
        entry.encode(encoder, &Grid::new(3, [0; 3], global, local), 0, None, None, |state| {
            let (adapter, skips) = (state.adapter, Argument::Value(&skips));
            let given = arguments.iter().chain([&skips]).enumerate();
            for (declared, (index, argument)) in entry.description.arguments.iter().zip(given) {
                match (&declared.kind, argument) {
                    (ArgumentKind::Buffer(places), &Argument::Memory(memory, offset, size)) => {
                        let start = memory.address() + offset as u64;
                        let (reach, pointer) = (start..start + size as u64, start - u64::from(argument.skip()));
                        state.uses(memory);
                        payload::bind_pointer_with(state, places, reach, pointer, |surface| {
                            if index == TARGET && memory.is_transfer_userptr() {
                                adapter.bypassing_l3(surface)
                            } else {
                                surface
                            }
                        });
                    }
                    (ArgumentKind::Value { parts, .. }, Argument::Value(words)) => {
                        payload::write_value(state.payload, parts, bytemuck::cast_slice(words));
                    }
                    _ => unreachable!("a built-in kernel is given the arguments that it declares"),
                }
            }
            Ok(())
        })
    }

    fn executable(&self) -> Result<&Executable> {
        if let Some(executable) = self.0.executable.get() {
            return Ok(executable);
        }
        let stored: &'static [u8] = match self.0.family {
            Family::Gen9 => include_bytes!("gen9.bin"),
            Family::Gen11 => include_bytes!("gen11.bin"),
            Family::Gen12Lp => include_bytes!("gen12lp.bin"),
            Family::XeHpg => include_bytes!("xe_hpg.bin"),
            Family::XeLpg => include_bytes!("xe_lpg.bin"),
        };
        let module =
            Module::load(stored).map_err(|error| error!(CL_OUT_OF_RESOURCES, "the built-in kernels: {error}"))?;
        let uploaded = Executable::upload(self.space(), Arc::new(module))?;
        Ok(self.0.executable.get_or_init(|| uploaded))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_box_is_cut_across_its_slowest_axes_until_each_piece_is_within_reach() {
        let (mut pieces, row_pitch) = (Vec::new(), LARGEST_SURFACE / 2);
        let extent = |[bytes, rows, slices]: [usize; 3]| ((slices - 1) * 3 + rows - 1) * row_pitch + bytes;
        let note = |origin, size| {
            pieces.push((origin, size));
            Ok(())
        };
        in_pieces([9, 3, 2], extent, note).unwrap();
        let expected = [
            ([0, 0, 0], [9, 2, 1]),
            ([0, 2, 0], [9, 1, 1]),
            ([0, 0, 1], [9, 2, 1]),
            ([0, 2, 1], [9, 1, 1]),
        ];
        assert_eq!(pieces, expected);
    }
}
