//! Writes commands into batches, and closes a batch when it is full.
//!
//! i915 flushes and invalidates every cache between batches, but does nothing inside one. So the encoder tracks
//! what each batch has run since its last stall.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use niobe_commands::{BatchBufferEnd, BatchBufferStart, Noop, PipeControl};
use niobe_debug_flags as flags;

use super::generation::{self, STALL, Sequences};
use super::local_ids::LocalIds;
use super::pipeline::{PerThread, Pipeline};
use super::{Batch, Chunk, Dispatch, DispatchState, KernelShape, Load, Recording, RepeatKey, StateLayout, blit};
use crate::kmd::{Engine, Object};
use crate::{Adapter, AddressSpace, Memory, Result};

/// How many cleared batches are kept for their vectors.
const SPARE_BATCHES: usize = 16;

/// The words in which a stream's batches report that they have run.
///
/// Each batch in flight has its own, because i915 can cancel one batch and still run the next. After them comes room
/// that the copy engine may overwrite.
#[derive(Clone, Debug)]
pub(crate) struct FenceWords(Arc<Memory>);

impl FenceWords {
    pub const COUNT: usize = 16;

    const BYTES: usize = Self::COUNT * size_of::<u64>();

    pub fn new(space: &Arc<AddressSpace>) -> Result<Self> {
        let memory = space.allocate(Self::BYTES + blit::DUMMY_BYTES)?;
        memory.span().zero();
        Ok(Self(memory))
    }

    /// Whether the batch `seqno` has run. Once its word is reused the answer is no again.
    pub fn show(&self, seqno: u64) -> bool {
        self.0.span().load(seqno as usize % Self::COUNT) == seqno
    }

    fn address(&self, seqno: u64) -> u64 {
        self.0.address() + seqno % Self::COUNT as u64 * size_of::<u64>() as u64
    }
}

/// What the open batch has done that later walkers must wait for.
#[derive(Clone, Copy, Debug, Default)]
struct Hazards {
    /// A walker may still be running.
    running: bool,
    /// The next walker depends on those before it.
    ordered: bool,
    /// The sampler's cache may hold what a walker has since overwritten.
    stale_sampler: bool,
}

/// The open batch's last walker, whose descriptor is still loaded.
#[derive(Clone, Copy, Debug)]
struct Repeatable {
    key: RepeatKey,
    /// Where its commands start and end in the chunk.
    commands: (u32, u32),
    items: u64,
    load: Load,
    /// Its entry in the batch's estimates.
    estimate: usize,
}

/// Writes one stream's commands.
#[derive(Debug)]
pub struct Encoder {
    space: Arc<AddressSpace>,
    gpu: usize,
    adapter: &'static Adapter,
    sequences: &'static Sequences,
    engine: Engine,
    /// A recording has none.
    fence: Option<FenceWords>,
    chunk: Chunk,
    pipeline: Pipeline,
    private: PerThread,
    local_ids: LocalIds,
    /// Where a walker's payload is built.
    payload: Vec<u8>,
    /// How many bytes of staging memory its commands have taken so far.
    pub(crate) staged_bytes: u64,
    hazards: Hazards,
    repeatable: Option<Repeatable>,
    pub(crate) open: Box<Batch>,
    /// Batches that are ready to be submitted, oldest first.
    pub(crate) closed: VecDeque<Box<Batch>>,
    #[expect(clippy::vec_box, reason = "batches are large and move between lists")]
    spare: Vec<Box<Batch>>,
}

impl Encoder {
    pub(crate) fn new(
        space: &Arc<AddressSpace>,
        gpu: usize,
        engine: Engine,
        fence: Option<FenceWords>,
    ) -> Result<Self> {
        let adapter = space.gpu(gpu).adapter;
        Ok(Self {
            space: space.clone(),
            gpu,
            adapter,
            sequences: generation::select(adapter).sequences(),
            engine,
            pipeline: if fence.is_some() {
                Pipeline::default()
            } else {
                Pipeline::already_started()
            },
            fence,
            chunk: Chunk::new(space, Chunk::FIRST_SIZE)?,
            private: PerThread::default(),
            local_ids: LocalIds::default(),
            payload: Vec::new(),
            staged_bytes: 0,
            hazards: Hazards::default(),
            repeatable: None,
            open: Box::new(Batch {
                seqno: 1,
                ..Batch::default()
            }),
            closed: VecDeque::new(),
            spare: Vec::new(),
        })
    }

    /// The space that the commands run in.
    pub fn space(&self) -> &Arc<AddressSpace> {
        &self.space
    }

    /// The GPU that they run on.
    pub fn adapter(&self) -> &'static Adapter {
        self.adapter
    }

    /// Notes that the next command keeps `bytes` of staging memory until it has run.
    pub fn count_staging(&mut self, bytes: usize) {
        self.staged_bytes += bytes as u64;
    }

    /// Makes later walkers wait for earlier ones, and see what they wrote.
    pub fn barrier(&mut self) {
        self.hazards.ordered = self.hazards.running;
    }

    /// Adds a walker, whose arguments `fill` supplies. If that fails, the walker is left out.
    pub fn dispatch<E: From<crate::Error>>(
        &mut self,
        dispatch: &Dispatch<'_>,
        fill: impl FnOnce(&mut DispatchState<'_>) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let (layout, private_address) = self.begin_dispatch(dispatch)?;
        let (target, payload) = ((&mut *self.open, self.gpu, self.adapter), &mut self.payload);
        let filled = DispatchState::with(&layout, &self.chunk, payload, target, private_address, fill);
        self.open.check_uses()?;
        filled?;
        self.end_dispatch(dispatch, &layout);
        Ok(())
    }

    #[inline(always)]
    fn begin_dispatch(&mut self, dispatch: &Dispatch<'_>) -> Result<(StateLayout, u64)> {
        let (kernel, layout) = (dispatch.kernel, StateLayout::new(dispatch));
        self.pipeline
            .reserve_scratch(kernel.scratch_sizes, &self.space, self.gpu)?;
        self.private.grow(kernel.private_size, &self.space, self.gpu)?;
        self.make_room(StateLayout::table_bytes(kernel), layout.end)?;
        for scratch in self.pipeline.scratch.iter().filter_map(|slot| slot.memory.as_ref()) {
            self.open.uses(scratch, self.gpu);
        }
        let private = self.private.memory.as_ref().filter(|_| kernel.private_size > 0);
        let private_address = private
            .inspect(|memory| self.open.uses(memory, self.gpu))
            .map_or(0, |memory| memory.address());
        let layout = layout.place(kernel, &mut self.local_ids, &mut self.chunk);
        Ok((layout, private_address))
    }

    #[inline(always)]
    fn end_dispatch(&mut self, dispatch: &Dispatch<'_>, layout: &StateLayout) {
        let kernel = dispatch.kernel;
        // Kernels lay their private memory out differently, so two must not use it at once.
        if kernel.private_size > 0 {
            self.barrier();
        }
        self.settle_hazards(kernel.uses_sampler);
        self.pipeline
            .prepare(self.adapter, &mut self.chunk, dispatch.mode(self.adapter));
        self.allow_rereads(kernel, true);
        let front_end = self.sequences.front_end;
        let start = front_end.walk(self.adapter, dispatch, layout, &mut self.chunk);
        let commands = (start, self.chunk.position());
        let items = dispatch.items();
        let (load, estimate) = (dispatch.estimate.load(items), self.open.runs(dispatch.estimate, items));
        let key = dispatch.key.filter(|_| !kernel.uses_sampler);
        self.repeatable = key.map(|key| Repeatable {
            key,
            commands,
            items,
            load,
            estimate,
        });
        self.note_walker(load);
        self.allow_rereads(kernel, false);
        self.close_if_full();
    }

    fn allow_rereads(&mut self, kernel: &KernelShape, allowed: bool) {
        if kernel.rereads_images {
            generation::select(self.adapter).allow_image_rereads(self.adapter, allowed, &mut self.chunk);
        }
    }

    /// Runs the last walker again if it had this key and its batch is still open. Returns whether it did.
    pub fn repeat(&mut self, key: RepeatKey) -> bool {
        let Some(last) = self.repeatable.filter(|last| last.key == key && self.chunk.fits(0, 0)) else {
            return false;
        };
        let items = &mut self.open.estimates[last.estimate].1;
        *items = items.saturating_add(last.items);
        self.settle_hazards(false);
        self.chunk.repeat(last.commands.0..last.commands.1);
        self.note_walker(last.load);
        self.close_if_full();
        true
    }

    fn settle_hazards(&mut self, uses_sampler: bool) {
        if self.hazards.ordered {
            self.chunk.emit(self.sequences.barrier);
            self.hazards = Hazards {
                running: false,
                ordered: false,
                stale_sampler: true,
            };
        }
        // A cache is invalidated when the command is parsed, so that must come after the stall and not with it.
        let stays_stale = || self.adapter.product().sampler_mixes_formats;
        if uses_sampler && mem::replace(&mut self.hazards.stale_sampler, stays_stale()) {
            self.chunk.emit(STALL.with_texture_cache_invalidate(true));
        }
    }

    fn note_walker(&mut self, load: Load) {
        self.hazards.running = true;
        self.open.load = self.open.load + load;
        if flags::FlushAllCaches.get() {
            self.chunk.emit(self.sequences.barrier.with_dc_flush(true));
            self.chunk.emit(self.sequences.invalidate_all);
        }
    }

    fn close_if_full(&mut self) {
        if self.open.load.reaches(Load::BATCH) {
            self.close();
        }
    }

    /// Writes the GPU's clock into `memory` once all earlier commands have run.
    pub(crate) fn timestamp(&mut self, memory: &Arc<Memory>, offset: usize) -> Result<()> {
        self.make_room(0, 0)?;
        self.open.uses(memory, self.gpu);
        self.write(STALL.with_timestamp(memory.address() + offset as u64));
        Ok(())
    }

    /// On the copy engine, copies `size` bytes between two offsets in memory.
    pub(crate) fn blit(
        &mut self,
        source: (&Arc<Memory>, usize),
        target: (&Arc<Memory>, usize),
        size: usize,
    ) -> Result<()> {
        let ends = [source, target];
        let addresses = ends.map(|(memory, offset)| memory.address() + offset as u64);
        self.blit_between(addresses, size, |batch, gpu| {
            ends.iter().for_each(|(memory, _)| batch.uses(memory, gpu));
        })
    }

    /// Like [`Encoder::blit`], between two objects at these addresses. The caller keeps both until it has run.
    pub(crate) fn blit_objects(&mut self, ends: [(&Object, u64); 2], size: usize) -> Result<()> {
        self.blit_between(ends.map(|(_, address)| address), size, |batch, _| {
            ends.iter()
                .for_each(|&(object, address)| batch.objects.add(object, address));
        })
    }

    fn blit_between(
        &mut self,
        [source, target]: [u64; 2],
        size: usize,
        list: impl Fn(&mut Batch, usize),
    ) -> Result<()> {
        assert!(self.engine == Engine::Copy);
        for start in (0..size).step_by(blit::LONGEST_COPY) {
            self.make_room(0, 0)?;
            list(&mut self.open, self.gpu);
            self.open.check_uses()?;
            let length = blit::LONGEST_COPY.min(size - start);
            blit::copy(source + start as u64, target + start as u64, length, &mut self.chunk);
        }
        Ok(())
    }

    /// Runs the commands of `recording` after all earlier ones.
    pub fn replay(&mut self, recording: &Arc<Recording>) -> Result<()> {
        for part in recording.parts() {
            self.make_room(0, 0)?;
            self.pipeline.start(self.adapter, &mut self.chunk);
            // Each part starts by setting the base addresses, which stalls, flushes and invalidates.
            self.chunk.emit(
                BatchBufferStart::new()
                    .with_ppgtt(true)
                    .with_second_level(true)
                    .with_address(part.address()),
            );
            self.pipeline.forget();
            self.repeatable = None;
            self.hazards = Hazards {
                running: true,
                ordered: false,
                stale_sampler: true,
            };
            self.open.calls(recording, part);
            self.close_if_full();
        }
        Ok(())
    }

    fn write(&mut self, command: PipeControl) {
        if self.adapter.revision < self.adapter.product().stalls_before_writes_until {
            self.chunk.emit(STALL);
        }
        self.chunk.emit(command);
    }

    /// Makes sure of an open batch with room for one more launch.
    pub(crate) fn make_room(&mut self, table_bytes: usize, state_bytes: usize) -> Result<()> {
        if !self.chunk.fits(table_bytes, state_bytes) {
            self.next_chunk()?;
        }
        if self.open.is_empty() {
            self.open.commands.start = self.chunk.position();
            self.open.staged_before = self.staged_bytes;
            self.open.uses(self.chunk.memory(), self.gpu);
        }
        Ok(())
    }

    #[cold]
    fn next_chunk(&mut self) -> Result<()> {
        let next = Chunk::new(&self.space, Chunk::SIZE)?;
        self.close();
        self.chunk = next;
        self.pipeline.forget_bases();
        Ok(())
    }

    /// Ends the open batch, unless it is empty.
    pub(crate) fn close(&mut self) {
        if self.open.is_empty() {
            return;
        }
        let seqno = self.open.seqno;
        if let Some(fence) = &self.fence {
            // The stream keeps the words alive, and system memory is on every GPU from the start.
            _ = fence.0.list(self.gpu, &mut self.open.objects);
            let (word, dummy) = (fence.address(seqno), fence.0.address() + FenceWords::BYTES as u64);
            match self.engine {
                Engine::Copy => blit::end(dummy, word, seqno, &mut self.chunk),
                Engine::Render | Engine::Compute => self.write(self.sequences.flush.with_write(word, seqno)),
            }
        } else {
            self.pipeline.forget();
        }
        self.chunk.emit(BatchBufferEnd::new());
        // i915 takes batches that start and end on a qword.
        if !self.chunk.position().is_multiple_of(8) {
            self.chunk.emit(Noop::new());
        }
        self.open.commands.end = self.chunk.position();
        let next = self.spare.pop().unwrap_or_default();
        self.closed.push_back(mem::replace(&mut self.open, next));
        self.open.seqno = seqno + 1;
        (self.hazards, self.repeatable) = (Hazards::default(), None);
    }

    /// The number of the last batch that has commands.
    pub(crate) fn last_seqno(&self) -> u64 {
        self.open.seqno - u64::from(self.open.is_empty())
    }

    /// Takes back a batch that the GPU is done with.
    pub(crate) fn recycle(&mut self, mut batch: Box<Batch>) {
        batch.clear();
        if self.spare.len() < SPARE_BATCHES {
            self.spare.push(batch);
        }
    }

    /// Lets go of the memory that past kernels needed.
    pub(crate) fn trim(&mut self) {
        self.private = PerThread::default();
        self.pipeline.trim();
    }
}
