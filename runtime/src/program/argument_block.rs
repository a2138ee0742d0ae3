//! The block from which functions that are not inlined read a launch's sizes. Its layout is version 0 of
//! `ImplicitArgs` in Intel's driver.

use std::sync::Arc;

use niobe_compiler::kernel::{Implicit, Kernel};
use niobe_hw::{AddressSpace, KernelShape, Memory};

use super::Grid;
use crate::Result;

/// The bytes of the fields that are written.
const SIZE: usize = 92;

/// One walker's block.
pub struct ArgumentBlock {
    /// The block if the kernel takes its address, or else the table of local ids that it points at.
    pub memory: Arc<Memory>,
    /// The block if the kernel looks for it before its payload, as from Xe-HPG on.
    pub prefix: Vec<u8>,
}

impl ArgumentBlock {
    /// The block for groups of the size `local`, if `kernel` needs one.
    #[inline]
    pub fn new(
        space: &Arc<AddressSpace>,
        (kernel, shape): (&Kernel, &KernelShape),
        grid: &Grid,
        local: [u32; 3],
        printf: Option<&Arc<Memory>>,
    ) -> Result<Option<Self>> {
        let store = |bytes: &[u8]| space.allocate(bytes.len()).inspect(|memory| memory.span().write(bytes));
        let block = |local_ids| {
            fields(
                shape.simd,
                grid,
                local,
                [printf.map_or(0, |buffer| buffer.address()), local_ids],
            )
        };
        Ok(if kernel.argument_block_size > 0 {
            let memory = store(bytemuck::cast_slice(&shape.local_id_table(local)))?;
            let mut prefix = block(memory.address());
            prefix.resize(kernel.argument_block_size as usize, 0);
            Some(Self { memory, prefix })
        } else if kernel.implicit_field(Implicit::ArgumentBlock).is_some() {
            Some(Self {
                memory: store(&block(0))?,
                prefix: Vec::new(),
            })
        } else {
            None
        })
    }
}

fn fields(simd: u32, grid: &Grid, local: [u32; 3], [printf, local_ids]: [u64; 2]) -> Vec<u8> {
    let (global, offset) = (grid.global.map(u64::from), grid.offset.map(u64::from));
    let parts: [&[u8]; 7] = [
        &[SIZE as u8, 0, grid.dimensions as u8, simd as u8],
        bytemuck::bytes_of(&local),
        bytemuck::bytes_of(&global),
        &printf.to_le_bytes(),
        bytemuck::bytes_of(&offset),
        &local_ids.to_le_bytes(),
        bytemuck::bytes_of(&grid.groups),
    ];
    parts.concat()
}
