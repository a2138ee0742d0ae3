//! Ice Lake, Elkhart Lake and Jasper Lake.

use super::*;

/// The value of the L3 control register. Local memory is no longer a part of that cache. Wa_1406697149 sets the error
/// detection bit.
const L3_PARTITION: u32 = 0xa000_0520 | register::L3_ERROR_DETECTION;

/// The bit of PIPELINE_SELECT's mask for the media sampler's power gate.
const POWER_GATE_MASK: u32 = 1 << 6;

/// A thread gives way whenever it has to wait, so that one that spins cannot starve the one that it waits for.
const ROUND_ROBIN_AFTER_DEPENDENCY: LoadRegisterImm = load_register(register::ROW_CHICKEN4, 0x000c_0008);

/// Kernels need not be coherent with the CPU while they run, and are faster for it.
const NON_COHERENT: LoadRegisterImm = load_register(register::HDC_MODE, 0x0010_0010);

const MEDIA: Media = Media {
    descriptor: InterfaceDescriptor::new()
        .with_denorm_set_by_kernel(true)
        .with_preemption_disable(true),
    // Wa_1606682166: prefetch neither samplers nor surfaces.
    prefetched_bindings: 0,
    urb_entry_size: 0x782,
    spare_thread_ids: 1,
    before_dispatcher: None,
};

#[derive(Debug)]
pub struct Gen11;

impl Generation for Gen11 {
    fn sequences(&self) -> &'static Sequences {
        const { &Sequences::before_gen12(&MEDIA) }
    }

    fn start(&self, _: &Adapter, out: &mut Chunk) {
        let select = select_pipeline(Pipeline::Gpgpu);
        flush_and_select(select.with_mask(select.mask() | POWER_GATE_MASK), out);
        out.emit(load_register(register::L3_CONTROL, L3_PARTITION));
        out.emit(ROUND_ROBIN_AFTER_DEPENDENCY);
        out.emit(NON_COHERENT);
        out.emit(PREEMPT_BETWEEN_GROUPS);
    }

    fn set_bases(&self, bases: StateBaseAddress, out: &mut Chunk) {
        flush_and_set_bases(bases.with_bindless_sampler_mocs(bases.surface_mocs()), out);
    }
}
