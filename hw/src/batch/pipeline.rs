//! The state that a hardware context keeps from one batch to the next. It is sent only when it changes.

use std::sync::Arc;

use niobe_commands::{MediaVfeState, StateBaseAddress};

use super::Chunk;
use crate::generation::CACHED_MOCS;
use crate::{Adapter, Memory, PAGE, Result, Space};

const SMALLEST_SCRATCH: u32 = 1024;
/// Scratch memory lies this far above the general state base, since a pointer of 0 means that there is none.
const SCRATCH_OFFSET: u64 = PAGE as u64;

/// Memory that is indexed by thread id, and grows to what the greediest kernel needs.
#[derive(Debug, Default)]
pub struct PerThread {
    pub memory: Option<Arc<Memory>>,
    bytes: u32,
}

impl PerThread {
    /// Gives each thread at least `bytes`, and returns whether the memory has moved.
    #[inline]
    pub fn grow(&mut self, bytes: u32, space: &Arc<Space>, adapter: &Adapter) -> Result<bool> {
        if bytes <= self.bytes {
            return Ok(false);
        }
        let size = bytes as usize * adapter.generation.thread_ids(adapter) as usize;
        *self = Self { memory: Some(space.allocate_block(size)?), bytes };
        Ok(true)
    }
}

#[derive(Debug, Default)]
pub struct Pipeline {
    started: bool,
    /// Whether the base addresses name the current chunk and scratch memory.
    has_bases: bool,
    /// The bytes of scratch memory that the dispatcher gives each thread.
    dispatcher_scratch: Option<u32>,
    has_local_memory: Option<bool>,
    pub scratch: PerThread,
}

impl Pipeline {
    /// The state of a recording, which runs in a context that has been started.
    pub fn already_started() -> Self {
        Self { started: true, ..Self::default() }
    }

    pub fn forget_bases(&mut self) {
        self.has_bases = false;
    }

    /// Forgets whatever other commands may have changed.
    pub fn forget(&mut self) {
        (self.has_bases, self.dispatcher_scratch, self.has_local_memory) = (false, None, None);
    }

    #[inline]
    pub fn reserve_scratch(&mut self, bytes: u32, space: &Arc<Space>, adapter: &Adapter) -> Result<()> {
        if bytes > 0 && self.scratch.grow(bytes.next_power_of_two().max(SMALLEST_SCRATCH), space, adapter)? {
            self.forget_bases();
        }
        Ok(())
    }

    pub fn start(&mut self, adapter: &Adapter, chunk: &mut Chunk) {
        if !std::mem::replace(&mut self.started, true) {
            adapter.generation.start(adapter, chunk);
        }
    }

    /// Sends what has changed for a walker whose state is in `chunk`.
    #[inline]
    pub fn prepare(&mut self, adapter: &Adapter, chunk: &mut Chunk, local_memory: bool) {
        if !self.has_bases {
            self.send_bases(adapter, chunk);
        }
        if self.has_local_memory.replace(local_memory) != Some(local_memory) {
            adapter.generation.partition_cache(local_memory, chunk);
        }
    }

    #[cold]
    fn send_bases(&mut self, adapter: &Adapter, chunk: &mut Chunk) {
        self.start(adapter, chunk);
        let general = self.scratch.memory.as_ref().map_or(0, |scratch| scratch.address() - SCRATCH_OFFSET);
        adapter.generation.set_bases(bases(chunk.memory(), general), chunk);
        self.has_bases = true;
        if self.dispatcher_scratch.replace(self.scratch.bytes) != Some(self.scratch.bytes) {
            adapter.generation.set_dispatcher(dispatcher(adapter, self.scratch.bytes), chunk);
        }
    }
}

fn bases(chunk: &Memory, general: u64) -> StateBaseAddress {
    let (address, pages) = (chunk.address(), (chunk.size() / PAGE) as u32);
    let bases = StateBaseAddress::new().with_stateless_mocs(CACHED_MOCS).with_bindless_surface_mocs(CACHED_MOCS);
    let bases = bases.with_general_modify(true).with_general_mocs(CACHED_MOCS).with_general_base(general);
    let bases = bases.with_surface_modify(true).with_surface_mocs(CACHED_MOCS).with_surface_base(address);
    let bases = bases.with_dynamic_modify(true).with_dynamic_mocs(CACHED_MOCS).with_dynamic_base(address);
    let bases = bases.with_indirect_modify(true).with_indirect_mocs(CACHED_MOCS).with_indirect_base(address);
    let bases = bases.with_instruction_modify(true).with_instruction_mocs(CACHED_MOCS).with_instruction_base(0);
    let bases = bases.with_general_size_modify(true).with_general_pages(StateBaseAddress::MAX_PAGES);
    let bases = bases.with_dynamic_size_modify(true).with_dynamic_pages(pages);
    let bases = bases.with_indirect_size_modify(true).with_indirect_pages(pages);
    bases.with_instruction_size_modify(true).with_instruction_pages(StateBaseAddress::MAX_PAGES)
}

fn dispatcher(adapter: &Adapter, scratch_bytes: u32) -> MediaVfeState {
    let facts = adapter.generation.facts();
    let state = MediaVfeState::new()
        .with_max_threads_minus_one(adapter.units.eus * (adapter.threads_per_eu() + facts.spare_thread_ids) - 1)
        .with_urb_entries(1)
        .with_urb_entry_allocation_size(facts.urb_entry_size);
    if scratch_bytes == 0 {
        return state;
    }
    let state = state.with_scratch_base(SCRATCH_OFFSET).with_per_thread_scratch_bytes(scratch_bytes);
    state.with_stack_size(state.per_thread_scratch())
}
