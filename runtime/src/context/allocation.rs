//! Memory for the application's objects, and their first contents.

use std::sync::Arc;

use niobe_hw::{Direction, Error, Memory};
use opencl_sys::CL_MEM_OBJECT_ALLOCATION_FAILURE;

use super::Context;
use crate::transfer::{Operand, Part, STAGED};
use crate::{Result, Span};

/// Whom memory should be near.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// The CPU, which can then use it directly.
    Host,
    /// The kernels. It is hidden if one of the context's devices has memory of its own.
    Device,
}

impl Context {
    /// Memory for an object of the application's.
    #[inline]
    pub fn allocate(&self, placement: Placement, size: usize) -> Result<Arc<Memory>> {
        self.limit_backlog();
        let space = self.space()?;
        let allocate = || {
            if placement == Placement::Host {
                space.allocate(size)
            } else {
                space.allocate_for_kernels(size)
            }
        };
        let memory = match allocate() {
            // Commands may still hold memory that the application has released.
            Err(Error::DeviceMemory { .. }) => {
                self.wait_for_gpus();
                allocate()
            }
            memory => memory,
        };
        memory.map_err(|error| error!(CL_MEM_OBJECT_ALLOCATION_FAILURE, "{error}"))
    }

    /// Gives new `memory` the bytes of `contents`.
    #[inline]
    pub(crate) fn fill_new(&self, memory: &Arc<Memory>, contents: &Operand) -> Result<()> {
        if !memory.is_hidden() {
            memory.span().copy_from(contents.span());
            return Ok(());
        }
        let ferry = &self.resources()?.ferry;
        Ok(match *contents {
            Operand::Gpu(ref part) => ferry.copy((&part.memory, part.offset), (memory, 0), part.size),
            Operand::Host(host) => {
                let pinned = (host.len() > STAGED).then(|| ferry.start(Direction::ToCard, host, (memory, 0)));
                pinned
                    .flatten()
                    .map_or_else(|| ferry.upload(host, memory, 0), |copy| copy.wait())
            }
        }?)
    }

    /// Gives new `memory` what `write` puts into plain memory of its size.
    pub(crate) fn initialize(&self, memory: &Arc<Memory>, write: impl FnOnce(&Arc<Memory>)) -> Result<()> {
        if !memory.is_hidden() {
            write(memory);
            return Ok(());
        }
        let plain = self.allocate(Placement::Host, memory.size())?;
        write(&plain);
        self.fill_new(memory, &Operand::Gpu(Part::new(plain, 0, memory.size())))
    }

    /// The bytes at the application's pointer where the CPU can read them: a copy, if that is to hidden memory.
    #[inline]
    pub(crate) fn plain_view(&self, host: Span<'static>) -> Result<Operand> {
        let shared = self.space()?.card().map(|_| self.operand(host)).transpose()?;
        let Some(Operand::Gpu(Part { memory, offset, size })) = shared.filter(Operand::is_hidden) else {
            return Ok(Operand::Host(host));
        };
        let copy = Part::new(self.allocate(Placement::Host, size)?, 0, size);
        self.resources()?
            .ferry
            .copy((&memory, offset), (&copy.memory, 0), size)?;
        Ok(Operand::Gpu(copy))
    }
}
