//! Moves memory to a queue's device ahead of its use. It would otherwise move when commands show the need.

use std::sync::Arc;

use niobe_hw::Memory;
use opencl_sys::*;

use crate::scheduling::{Command, Executor};
use crate::{Queue, Result};

/// A migration. Only a context with a discrete GPU and another one has memory that moves.
pub struct Migration {
    memory: Vec<Arc<Memory>>,
    /// There is none for the host, which has its own way to all memory.
    gpu: Option<usize>,
}

impl Migration {
    /// A migration of nothing yet, on `queue`.
    pub fn new(queue: &Queue, flags: cl_mem_migration_flags) -> Result<Self> {
        let known = CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED;
        ensure!(
            flags & !known == 0,
            CL_INVALID_VALUE,
            "the migration flags {flags:#x} have unknown bits"
        );
        Ok(Self {
            memory: Vec::new(),
            gpu: (flags & CL_MIGRATE_MEM_OBJECT_HOST == 0).then(|| queue.gpu()),
        })
    }

    /// Takes `memory` along.
    pub fn add(&mut self, memory: &Arc<Memory>) {
        if self.gpu.is_some() && memory.is_movable() {
            self.memory.push(memory.clone());
        }
    }
}

impl Command for Migration {
    fn executor(&self, _: bool) -> Executor {
        if self.memory.is_empty() {
            Executor::None
        } else {
            Executor::Cpu
        }
    }

    fn run(&self) -> Result<()> {
        let Some(gpu) = self.gpu else { return Ok(()) };
        Ok(self.memory.iter().try_for_each(|memory| memory.migrate(gpu))?)
    }
}
