//! Takes kernels out of the modules in which they were generated, and packs them into new ones.
//!
//! IGC may reach a module's data from the start of its segment, so data cannot be moved. Kernels share a module only if
//! they have the same data, or use none.

use std::ops::Range;

use super::{KernelCode, Module, Parts, Relocation, Segment, SegmentImage};
use crate::InvalidBinary;
use crate::kernel::{CODE_ALIGNMENT, Implicit, Kernel};

const DATA: [Segment; 2] = [Segment::Constants, Segment::Globals];

/// Stored modules with `kernels`, in their order, and nothing else.
pub(crate) fn gather(kernels: &[KernelCode]) -> Result<Vec<Vec<u8>>, InvalidBinary> {
    let mut packs: Vec<Pack<'_>> = Vec::new();
    for excerpt in kernels.iter().map(Excerpt::new) {
        match packs.last_mut().filter(|pack| pack.accepts(&excerpt)) {
            Some(pack) => pack.excerpts.push(excerpt),
            None => packs.push(Pack {
                excerpts: vec![excerpt],
            }),
        }
    }
    packs.into_iter().map(Pack::store).collect()
}

/// A kernel, and what it needs of its module.
struct Excerpt<'a> {
    module: &'a Module,
    kernel: &'a Kernel,
    /// Its instructions and the label before them; or all code, if it calls functions elsewhere.
    code: Range<u32>,
    /// Whether the code can go to another offset.
    is_movable: bool,
    uses_data: bool,
}

impl<'a> Excerpt<'a> {
    fn new(
        KernelCode {
            module,
            description: kernel,
        }: &'a KernelCode,
    ) -> Self {
        let relocations = || module.index.relocations.iter();
        let is_own =
            |relocation: &&Relocation| relocation.segment == Segment::Code && kernel.code.contains(&relocation.offset);
        let own_code = u64::from(kernel.code.start)..u64::from(kernel.code.end);
        let is_movable = relocations()
            .filter(|relocation| relocation.target == Segment::Code)
            .all(|relocation| {
                relocation.segment == Segment::Code
                    && (!is_own(&relocation) || own_code.contains(&relocation.target_offset))
            });
        // The runtime finds printf's formats among the constants.
        let is_about_data = |value| {
            matches!(
                value,
                Implicit::ConstantBase | Implicit::GlobalBase | Implicit::PrintfBuffer | Implicit::ArgumentBlock
            )
        };
        Self {
            module,
            kernel,
            code: match is_movable {
                true => kernel.code.start.saturating_sub(CODE_ALIGNMENT)..kernel.code.end,
                false => 0..module.segment_size(Segment::Code) as u32,
            },
            is_movable,
            uses_data: !is_movable
                || !kernel.segment_bindings.is_empty()
                || kernel.implicit.iter().any(|&(value, _)| is_about_data(value))
                || relocations()
                    .filter(is_own)
                    .any(|relocation| relocation.target != Segment::Code),
        }
    }
}

/// The kernels of one new module.
struct Pack<'a> {
    excerpts: Vec<Excerpt<'a>>,
}

impl Pack<'_> {
    fn accepts(&self, excerpt: &Excerpt<'_>) -> bool {
        let has_other_data = |data: &Module| excerpt.uses_data && !has_same_data(data, excerpt.module);
        excerpt.is_movable && !self.data().is_some_and(has_other_data)
    }

    /// The module whose data the kernels use.
    fn data(&self) -> Option<&Module> {
        Some(self.excerpts.iter().find(|excerpt| excerpt.uses_data)?.module)
    }

    fn store(self) -> Result<Vec<u8>, InvalidBinary> {
        let (mut code, mut kernels) = (Vec::new(), Vec::new());
        let mut relocations = Vec::from_iter(self.data().into_iter().flat_map(data_relocations).copied());
        for Excerpt {
            module,
            kernel,
            code: range,
            ..
        } in &self.excerpts
        {
            let start = code.len().next_multiple_of(CODE_ALIGNMENT as usize);
            let bytes = module.segment_bytes(Segment::Code);
            code.resize(start, 0);
            code.extend_from_slice(&bytes[bytes.len().min(range.start as usize)..bytes.len().min(range.end as usize)]);
            code.resize(start + range.len(), 0);

            let moved = |offset: u32| (offset - range.start).wrapping_add(start as u32);
            let is_in_range =
                |relocation: &&Relocation| relocation.segment == Segment::Code && range.contains(&relocation.offset);
            relocations.extend(
                module
                    .index
                    .relocations
                    .iter()
                    .filter(is_in_range)
                    .map(|&relocation| Relocation {
                        offset: moved(relocation.offset),
                        target_offset: match relocation.target {
                            Segment::Code => moved(relocation.target_offset as u32).into(),
                            _ => relocation.target_offset,
                        },
                        ..relocation
                    }),
            );
            kernels.push(Kernel {
                code: moved(kernel.code.start)..moved(kernel.code.end),
                ..Kernel::clone(kernel)
            });
        }
        let [constants, globals] = DATA.map(|segment| {
            self.data().map_or_else(SegmentImage::default, |module| SegmentImage {
                bytes: module.segment_bytes(segment).into(),
                size: module.segment_size(segment) as u64,
            })
        });
        let code = SegmentImage {
            size: code.len() as u64,
            bytes: code,
        };
        Parts {
            segments: [code, constants, globals],
            relocations,
            kernels,
        }
        .store()
    }
}

fn data_relocations(module: &Module) -> impl Iterator<Item = &Relocation> {
    module
        .index
        .relocations
        .iter()
        .filter(|relocation| relocation.segment != Segment::Code)
}

fn has_same_data(one: &Module, other: &Module) -> bool {
    std::ptr::eq(one, other)
        || (DATA.into_iter().all(|segment| one.has_segment_of(other, segment))
            && data_relocations(one).eq(data_relocations(other)))
}
