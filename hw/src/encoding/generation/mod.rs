//! The command sequences in which generations differ: one file each, chosen in [`select`].
//!
//! The sequences follow Intel's driver (compute-runtime) and Mesa's iris. Where the two disagree, the stricter wins.

mod compute;
mod gen11;
mod gen12lp;
mod gen9;
mod media;
mod xe_hpg;

use std::fmt::Debug;

use media::Media;
use niobe_commands::{
    InterfaceDescriptor, LoadRegisterImm, PipeControl, Pipeline, PipelineSelect, ProductInfo, StateBaseAddress,
    register,
};

use crate::Adapter;
use crate::encoding::{Chunk, Dispatch, Mode, Scratch, StateLayout};

/// Waits until all earlier commands have run.
pub const STALL: PipeControl = PipeControl::new().with_cs_stall(true);

/// Also writes the data cache back to memory.
const FLUSH: PipeControl = STALL.with_dc_flush(true);

/// Also writes back the caches of the 3D pipeline.
const FLUSH_3D: PipeControl = FLUSH.with_render_target_flush(true).with_depth_cache_flush(true);

/// Forgets what was read through the old base addresses. The sampler keeps surface states in its own cache.
const INVALIDATE_STATE: PipeControl = STALL
    .with_state_cache_invalidate(true)
    .with_texture_cache_invalidate(true);

/// A generation's front end, and its forms of `PIPE_CONTROL`.
#[derive(Debug)]
pub struct Sequences {
    pub front_end: &'static dyn FrontEnd,
    /// Makes a walker's writes visible to the next one.
    pub barrier: PipeControl,
    /// Makes them visible to the CPU and to other engines.
    pub flush: PipeControl,
    /// Invalidates every cache that kernels read through.
    pub invalidate_all: PipeControl,
}

impl Sequences {
    const fn before_gen12(front_end: &'static Media) -> Self {
        Self {
            front_end,
            barrier: FLUSH,
            flush: FLUSH,
            invalidate_all: INVALIDATE_ALL,
        }
    }
}

/// What differs between generations.
pub trait Generation: Debug + Sync {
    fn sequences(&self) -> &'static Sequences;

    /// Takes a new context to the compute pipeline.
    fn start(&self, adapter: &Adapter, out: &mut Chunk);

    /// Changes the base addresses, and ends with a stall.
    fn set_bases(&self, bases: StateBaseAddress, out: &mut Chunk);

    /// Prepares for walkers that need the mode `new`.
    fn set_mode(&self, _product: &ProductInfo, _old: Option<Mode>, _new: Mode, _out: &mut Chunk) {}

    /// Lets walkers read back, after a fence, what they write to images; or returns to the faster default.
    fn allow_image_rereads(&self, _adapter: &Adapter, _allowed: bool, _out: &mut Chunk) {}
}

/// The part of a GPU that turns walkers into threads.
pub trait FrontEnd: Debug + Sync {
    /// The general state base for walkers whose state is in `chunk`.
    fn general_base(&self, chunk: &Chunk, scratch: &Scratch) -> u64;

    /// Changes the dispatcher's state, after the base addresses. An `unfused` one runs no two threads in lockstep.
    fn set_dispatcher(&self, adapter: &Adapter, scratch: &Scratch, unfused: bool, out: &mut Chunk);

    /// Adds a walker whose state is written. The commands from the returned position on can run it again.
    fn walk(&self, adapter: &Adapter, dispatch: &Dispatch<'_>, layout: &StateLayout, out: &mut Chunk) -> u32;
}

pub fn select(adapter: &Adapter) -> &'static dyn Generation {
    match adapter.info.generation() {
        niobe_commands::Generation::Gen9 => &gen9::Gen9,
        niobe_commands::Generation::Gen11 => &gen11::Gen11,
        niobe_commands::Generation::Gen12Lp => &gen12lp::Gen12Lp,
        niobe_commands::Generation::XeHpg => &xe_hpg::XeHpg,
    }
}

const fn load_register(register: u32, value: u32) -> LoadRegisterImm {
    LoadRegisterImm::new().with_register(register).with_data(value)
}

/// Preempts between work-groups, which unlike mid-thread preemption needs no system routine or save area.
const PREEMPT_BETWEEN_GROUPS: LoadRegisterImm = load_register(register::CS_CHICKEN1, register::PREEMPT_THREAD_GROUP);

/// Switches pipelines, and lets the unused media sampler sleep.
const fn select_pipeline(pipeline: Pipeline) -> PipelineSelect {
    const PIPELINE_AND_CLOCK_GATE: u32 = 0b1_0011;
    PipelineSelect::new()
        .with_pipeline(pipeline)
        .with_media_sampler_dop_clock_gate(true)
        .with_mask(PIPELINE_AND_CLOCK_GATE)
}

/// Forgets all that kernels have read.
const INVALIDATE_ALL: PipeControl = INVALIDATE_STATE
    .with_constant_cache_invalidate(true)
    .with_instruction_cache_invalidate(true);

/// Before Gen12, a change of pipeline follows a flush and, in a command of its own, an invalidation.
fn flush_and_select(select: PipelineSelect, out: &mut Chunk) {
    out.emit(FLUSH_3D);
    out.emit(INVALIDATE_ALL);
    out.emit(select);
}

/// [`Generation::set_bases`] before Gen12.
fn flush_and_set_bases(bases: StateBaseAddress, out: &mut Chunk) {
    out.emit(FLUSH.with_texture_cache_invalidate(true));
    out.emit(bases);
    out.emit(INVALIDATE_STATE.with_constant_cache_invalidate(true));
}
