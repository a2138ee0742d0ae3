//! Skylake to Comet Lake, Apollo Lake and Gemini Lake.

use niobe_commands::{AluOperation, LoadRegisterReg, Math};

use super::*;

/// Values of the L3 control register, with and without a part for local memory.
const L3_WITH_LOCAL_MEMORY: u32 = 0x6000_0321;
const L3_WITHOUT_LOCAL_MEMORY: u32 = 0x8000_0340;

/// Gemini Lake hangs unless its barriers are switched to compute mode, by clearing bit 7 of SLICE_COMMON_ECO_CHICKEN1.
/// i915 calls it WA #0862.
const COMPUTE_BARRIER_MODE: LoadRegisterImm =
    load_register(register::SLICE_COMMON_ECO_CHICKEN1, register::COMPUTE_BARRIER_MODE);

/// Threads take turns, so that one that spins cannot starve the one that it waits for.
const ROUND_ROBIN: LoadRegisterImm = load_register(register::DEBUG_CONTROL2, 0x100);

/// L3SQCREG4, which has no write mask, and its bit that switches off the L3 cache's shortcut for read-only data.
const L3_QUEUE_CONTROL: u32 = 0xb118;
const NO_READ_ONLY_SHORTCUT: u32 = 1 << 27;

const MEDIA: Media = Media {
    descriptor: InterfaceDescriptor::new().with_denorm_set_by_kernel(true),
    prefetched_bindings: 31,
    urb_entry_size: 0x782,
    spare_thread_ids: 0,
    // WaSendMIFLUSHBeforeVFE, from Intel's driver.
    before_dispatcher: Some(FLUSH_3D),
};

#[derive(Debug)]
pub struct Gen9;

impl Generation for Gen9 {
    fn sequences(&self) -> &'static Sequences {
        const { &Sequences::before_gen12(&MEDIA) }
    }

    fn start(&self, adapter: &Adapter, out: &mut Chunk) {
        flush_and_select(select_pipeline(Pipeline::Gpgpu), out);
        if adapter.product().has_barrier_mode {
            out.emit(COMPUTE_BARRIER_MODE);
        }
        out.emit(ROUND_ROBIN);
        out.emit(PREEMPT_BETWEEN_GROUPS);
    }

    fn set_bases(&self, bases: StateBaseAddress, out: &mut Chunk) {
        flush_and_set_bases(bases.shortened(), out);
    }

    /// Makes room for local memory in the L3 cache, or gives the room back.
    fn set_mode(&self, _: &ProductInfo, _: Option<Mode>, Mode { local_memory, .. }: Mode, out: &mut Chunk) {
        out.emit(FLUSH);
        let partition = if local_memory {
            L3_WITH_LOCAL_MEMORY
        } else {
            L3_WITHOUT_LOCAL_MEMORY
        };
        out.emit(load_register(register::L3_CONTROL, partition));
    }

    /// WaDisableLSQCROPERFforOCL, from Intel's driver. i915 opens the register to batches on Skylake and Kaby Lake.
    fn allow_image_rereads(&self, adapter: &Adapter, allowed: bool, out: &mut Chunk) {
        if !adapter.product().has_lsqc_workaround {
            return;
        }
        let (operation, mask) = if allowed {
            (AluOperation::Or, NO_READ_ONLY_SHORTCUT)
        } else {
            (AluOperation::And, !NO_READ_ONLY_SHORTCUT)
        };
        let copy = |from, to| LoadRegisterReg::new().with_source(from).with_destination(to);
        out.emit(STALL);
        out.emit(copy(L3_QUEUE_CONTROL, register::gpr(0)));
        out.emit(load_register(register::gpr(1), mask));
        out.emit(Math::binary(operation, 0, 0, 1));
        out.emit(copy(register::gpr(0), L3_QUEUE_CONTROL));
        out.emit(INVALIDATE_STATE.with_dc_flush(true).with_pipe_control_flush(true));
    }
}
