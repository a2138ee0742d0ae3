//! The state that a hardware context keeps from one batch to the next. It is sent only when it changes.

use std::sync::Arc;

use niobe_commands::{L1Policy, StateBaseAddress};

use super::Chunk;
use super::generation::{self, STALL};
use crate::{Adapter, AddressSpace, Memory, PAGE, Result};

const SMALLEST_SCRATCH: u32 = 1024;

/// Memory that is indexed by thread id, and grows to what the most demanding kernel needs.
#[derive(Debug, Default)]
pub struct PerThread {
    pub memory: Option<Arc<Memory>>,
    pub bytes: u32,
}

impl PerThread {
    /// Gives each thread of the space's GPU number `gpu` at least `bytes`, and returns whether the memory has moved.
    pub fn grow(&mut self, bytes: u32, space: &Arc<AddressSpace>, gpu: usize) -> Result<bool> {
        if bytes <= self.bytes {
            return Ok(false);
        }
        let adapter = space.gpu(gpu).adapter;
        let size = bytes as usize * adapter.product().thread_ids as usize;
        // A kernel is slower with it in system memory, but buffers that fill VRAM must not keep it from running.
        let in_vram = (space.vram_gpu() == Some(gpu))
            .then(|| space.allocate_block(true, size).ok())
            .flatten();
        *self = Self {
            memory: Some(in_vram.map_or_else(|| space.allocate_block(false, size), Ok)?),
            bytes,
        };
        Ok(true)
    }
}

/// Scratch memory for spilled registers and, from Xe-HPG on, a second slot for private variables.
pub type Scratch = [PerThread; 2];

/// What a walker needs of the state that all walkers share.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mode {
    pub local_memory: bool,
    pub large_registers: bool,
    pub systolic: bool,
    /// No two threads run in lockstep.
    pub unfused: bool,
}

#[derive(Debug, Default)]
pub struct Pipeline {
    started: bool,
    /// Whether the base addresses name the current chunk and scratch memory.
    has_bases: bool,
    /// Whether the dispatcher has been set up, and if so whether with scratch memory.
    dispatcher_has_scratch: Option<bool>,
    mode: Option<Mode>,
    pub scratch: Scratch,
}

impl Pipeline {
    /// The state of a recording, which runs in a context that has been started.
    pub fn already_started() -> Self {
        Self {
            started: true,
            ..Self::default()
        }
    }

    pub fn forget_bases(&mut self) {
        self.has_bases = false;
    }

    /// Forgets whatever other commands may have changed.
    pub fn forget(&mut self) {
        (self.has_bases, self.dispatcher_has_scratch, self.mode) = (false, None, None);
    }

    pub fn reserve_scratch(&mut self, sizes: [u32; 2], space: &Arc<AddressSpace>, gpu: usize) -> Result<()> {
        for (slot, bytes) in self.scratch.iter_mut().zip(sizes) {
            if bytes > 0 && slot.grow(bytes.next_power_of_two().max(SMALLEST_SCRATCH), space, gpu)? {
                self.has_bases = false;
            }
        }
        Ok(())
    }

    /// Lets go of the scratch memory.
    pub fn trim(&mut self) {
        self.has_bases &= !self.has_scratch();
        self.scratch = Scratch::default();
    }

    fn has_scratch(&self) -> bool {
        self.scratch.iter().any(|slot| slot.bytes > 0)
    }

    pub fn start(&mut self, adapter: &Adapter, chunk: &mut Chunk) {
        if !std::mem::replace(&mut self.started, true) {
            generation::select(adapter).start(adapter, chunk);
        }
    }

    /// Sends what has changed for a walker whose state is in `chunk`.
    pub fn prepare(&mut self, adapter: &Adapter, chunk: &mut Chunk, mode: Mode) {
        if !self.has_bases || self.mode != Some(mode) {
            self.update(adapter, chunk, mode);
        }
    }

    fn update(&mut self, adapter: &Adapter, chunk: &mut Chunk, mode: Mode) {
        self.start(adapter, chunk);
        let generation = generation::select(adapter);
        let front_end = generation.sequences().front_end;
        let old_mode = self.mode.replace(mode);
        let mut dispatcher_is_stale = old_mode.is_some_and(|old| old.unfused != mode.unfused);
        if !std::mem::replace(&mut self.has_bases, true) {
            let general = front_end.general_base(chunk, &self.scratch);
            generation.set_bases(bases(chunk.memory(), general, adapter), chunk);
            // The dispatcher finds scratch memory through the base addresses.
            let has_scratch = self.has_scratch();
            dispatcher_is_stale |= self.dispatcher_has_scratch.replace(has_scratch) != Some(false) || has_scratch;
        } else if dispatcher_is_stale {
            // Walkers must not be running when the dispatcher's state changes. New base addresses end with a stall.
            chunk.emit(STALL);
        }
        if dispatcher_is_stale {
            front_end.set_dispatcher(adapter, &self.scratch, mode.unfused, chunk);
        }
        if old_mode != Some(mode) {
            generation.set_mode(adapter.product(), old_mode, mode, chunk);
        }
    }
}

fn bases(chunk: &Memory, general: u64, adapter: &Adapter) -> StateBaseAddress {
    let (address, pages) = (chunk.address(), (chunk.size() / PAGE) as u32);
    let (mocs, l1) = (adapter.buffer_surface.mocs(), adapter.buffer_surface.l1_policy());
    StateBaseAddress::new()
        .with_l1_policy(l1.unwrap_or(L1Policy::WriteBypass))
        .with_stateless_mocs(mocs)
        .with_bindless_surface_mocs(mocs)
        .with_general_modify(true)
        .with_general_mocs(mocs)
        .with_general_base(general)
        .with_surface_modify(true)
        .with_surface_mocs(mocs)
        .with_surface_base(address)
        .with_dynamic_modify(true)
        .with_dynamic_mocs(mocs)
        .with_dynamic_base(address)
        .with_indirect_modify(true)
        .with_indirect_mocs(mocs)
        .with_indirect_base(address)
        .with_instruction_modify(true)
        .with_instruction_mocs(mocs)
        .with_instruction_base(0)
        .with_general_size_modify(true)
        .with_general_pages(StateBaseAddress::MAX_PAGES)
        .with_dynamic_size_modify(true)
        .with_dynamic_pages(pages)
        .with_indirect_size_modify(true)
        .with_indirect_pages(pages)
        .with_instruction_size_modify(true)
        .with_instruction_pages(StateBaseAddress::MAX_PAGES)
}
