//! Tiger Lake to Raptor Lake.

use niobe_commands::{ForceNonCoherent, StateComputeMode};

use super::*;

/// Wa_14010840176: flush the data port's pipeline in place of invalidating the constant cache.
const INVALIDATE_STATE_AND_CONSTANTS: PipeControl = INVALIDATE_STATE.with_hdc_flush(true);

/// The stall that leaves the 3D pipeline. Wa_1409600907: a depth flush needs a depth stall.
const LEAVE_3D: PipeControl = FLUSH_3D.with_hdc_flush(true).with_depth_stall(true);

/// Kernels need not be coherent with the CPU while they run, and are faster for it.
const NON_COHERENT: StateComputeMode = StateComputeMode::new()
    .with_force_non_coherent(ForceNonCoherent::Gpu)
    .with_mask(0b1_1000);

const MEDIA: Media = Media {
    descriptor: InterfaceDescriptor::new()
        .with_denorm_set_by_kernel(true)
        .with_preemption_disable(true),
    // Wa_1606682166: prefetch neither samplers nor surfaces.
    prefetched_bindings: 0,
    urb_entry_size: 1024,
    spare_thread_ids: 1,
    before_dispatcher: None,
};

#[derive(Debug)]
pub struct Gen12Lp;

impl Generation for Gen12Lp {
    fn sequences(&self) -> &'static Sequences {
        const {
            &Sequences {
                front_end: &MEDIA,
                barrier: STALL.with_hdc_flush(true),
                invalidate_all: INVALIDATE_STATE_AND_CONSTANTS.with_instruction_cache_invalidate(true),
                flush: FLUSH,
            }
        }
    }

    fn start(&self, _: &Adapter, out: &mut Chunk) {
        out.emit(select_pipeline(Pipeline::ThreeD));
        out.emit(NON_COHERENT);
        out.emit(PREEMPT_BETWEEN_GROUPS.with_mmio_remap(true));
    }

    /// Wa_1607854226: the base addresses take effect only in the 3D pipeline.
    fn set_bases(&self, bases: StateBaseAddress, out: &mut Chunk) {
        out.emit(FLUSH.with_hdc_flush(true).with_texture_cache_invalidate(true));
        out.emit(select_pipeline(Pipeline::ThreeD));
        out.emit(bases.with_bindless_sampler_mocs(bases.surface_mocs()));
        out.emit(LEAVE_3D);
        out.emit(select_pipeline(Pipeline::Gpgpu));
        out.emit(INVALIDATE_STATE_AND_CONSTANTS);
    }
}
