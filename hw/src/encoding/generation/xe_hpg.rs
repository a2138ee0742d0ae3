//! The Arc cards (DG2), and Meteor Lake and Arrow Lake, whose Xe-LPG is the same design without VRAM.

use niobe_commands::{BindingTablePool, ForceNonCoherent, StateComputeMode};

use super::compute::Compute;
use super::*;

/// Writes the L1 cache of buffer accesses back, and empties it.
const FLUSH_L1: PipeControl = STALL.with_hdc_flush(true).with_untyped_cache_flush(true);

/// What precedes state that is not pipelined: a flush for Wa_14015782607, and invalidations for Wa_14014427904. It also
/// follows new base addresses, for which Wa_16013000631 wants the instruction cache invalidated.
pub const AROUND_STATE: PipeControl = INVALIDATE_ALL.with_hdc_flush(true).with_untyped_cache_flush(true);

/// The bit of PIPELINE_SELECT's mask for the systolic array.
const SYSTOLIC_MASK: u32 = 1 << 7;
/// The bits of STATE_COMPUTE_MODE's mask for coherence and the large register file.
const COHERENCE_MASK: u32 = 0b1_1000;
const LARGE_REGISTERS_MASK: u32 = 1 << 15;

#[derive(Debug)]
pub struct XeHpg;

impl Generation for XeHpg {
    fn sequences(&self) -> &'static Sequences {
        const {
            &Sequences {
                front_end: &Compute,
                barrier: FLUSH_L1,
                flush: FLUSH_L1.with_dc_flush(true),
                invalidate_all: AROUND_STATE,
            }
        }
    }

    fn start(&self, _: &Adapter, out: &mut Chunk) {
        out.emit(AROUND_STATE);
        out.emit(select_pipeline(Pipeline::Gpgpu));
        out.emit(PREEMPT_BETWEEN_GROUPS.with_mmio_remap(true));
    }

    /// Binding tables count from a base of their own.
    fn set_bases(&self, bases: StateBaseAddress, out: &mut Chunk) {
        let mocs = bases.surface_mocs();
        out.emit(AROUND_STATE.with_dc_flush(true));
        out.emit(bases.with_bindless_sampler_mocs(mocs));
        out.emit(
            BindingTablePool::new()
                .with_mocs(mocs)
                .with_base(bases.surface_base())
                .with_pages(bases.dynamic_pages()),
        );
        out.emit(AROUND_STATE);
    }

    fn set_mode(&self, product: &ProductInfo, old: Option<Mode>, new: Mode, out: &mut Chunk) {
        if old.is_none_or(|old| old.systolic != new.systolic) {
            let select = select_pipeline(Pipeline::Gpgpu);
            out.emit(AROUND_STATE);
            out.emit(
                select
                    .with_systolic_mode(new.systolic)
                    .with_mask(select.mask() | SYSTOLIC_MASK),
            );
        }
        if old.is_none_or(|old| old.large_registers != new.large_registers) {
            let mut mode = StateComputeMode::new()
                .with_large_grf(new.large_registers)
                .with_mask(LARGE_REGISTERS_MASK);
            // Kernels need not be coherent with the CPU while they run. Intel's driver says so on discrete GPUs only.
            if product.has_vram {
                mode = mode
                    .with_force_non_coherent(ForceNonCoherent::Gpu)
                    .with_mask(mode.mask() | COHERENCE_MASK);
            }
            out.emit(AROUND_STATE);
            out.emit(mode);
        }
    }
}
