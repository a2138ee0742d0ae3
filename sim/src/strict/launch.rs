//! What a walker and the state that it uses must agree on.

use niobe_commands::{DeviceInfo, Generation, InterfaceDescriptor, Layout, Product, register};

use super::{REGISTER_BYTES, Site, demand, encoding, is_cautious, policy};
use crate::engine::{Dispatch, State};
use crate::memory::BatchMemory;
use crate::memory::host::PAGE;

const MAX_THREADS_PER_GROUP: u32 = 64;
const MAX_SCRATCH_PER_THREAD: u32 = 2 << 20;

pub fn check(site: Site<'_>, dispatch: &Dispatch, state: &State, memory: &BatchMemory) {
    encoding::check_structure(site, &dispatch.descriptor);
    policy::check_bases(site, &dispatch.bases);
    group_shape(site, dispatch);
    payload(site, dispatch, memory);
    heaps(site, dispatch);
    scratch(site, dispatch, memory);
    preemption(site, dispatch, state, memory);
    if site.device.product == Product::GeminiLake && dispatch.descriptor.barrier() {
        let mode = state.register(register::SLICE_COMMON_ECO_CHICKEN1);
        demand!(site, BarrierMode, mode == Some(register::COMPUTE_BARRIER_MODE), "it has a barrier");
    }
    match site.device.generation() {
        Generation::Gen9 if dispatch.descriptor.slm_size() != 0 => {
            let has_partition =
                state.register(register::L3_CONTROL).is_some_and(|l3| l3 & register::L3_SLM_ENABLE != 0);
            demand!(site, L3Partition, has_partition, "it uses local memory, and L3 has none");
        }
        Generation::Gen11 => {
            demand!(site, SamplerPrefetch, dispatch.descriptor.sampler_count() == 0, "the sampler count is not 0");
        }
        _ => {}
    }
}

fn group_shape(site: Site<'_>, dispatch: &Dispatch) {
    let (threads, declared) = (dispatch.threads_per_group(), dispatch.descriptor.threads_per_group());
    demand!(site, GroupShape, threads == declared, "the walker has {threads} threads and the descriptor {declared}");
    let in_subslice = site.device.topology.eus_per_subslice * site.device.product.threads_per_eu();
    let limit = in_subslice.min(MAX_THREADS_PER_GROUP);
    demand!(site, GroupShape, threads <= limit, "a work-group has {threads} threads, and {limit} fit");
    let local = dispatch.descriptor.slm_bytes();
    demand!(
        site,
        GroupShape,
        local <= InterfaceDescriptor::MAX_SLM_BYTES.into(),
        "it has {local} bytes of local memory"
    );
}

/// How much of its payload a walker's threads depend on.
pub fn used_payload_bytes(dispatch: &Dispatch) -> u32 {
    let own = match dispatch.descriptor.per_thread_registers() {
        // A kernel without local ids gets one register that it ignores, for which Intel's driver provides nothing.
        1 if !is_cautious() => 0,
        registers => registers,
    };
    (dispatch.descriptor.cross_thread_registers() + own * dispatch.threads_per_group()) * REGISTER_BYTES
}

fn payload(site: Site<'_>, dispatch: &Dispatch, memory: &BatchMemory) {
    let Dispatch { walker, vfe, .. } = dispatch;
    let (read, given) = (used_payload_bytes(dispatch), walker.indirect_data_length());
    demand!(site, PayloadSize, read <= given, "its threads read {read} bytes of {given}");
    demand!(site, PayloadSize, memory.holds(dispatch.payload()), "its payload of {given} bytes is not all listed");
    let entry = if vfe.urb_entries() == 0 { 0 } else { vfe.urb_entry_allocation_size() * REGISTER_BYTES };
    demand!(site, PayloadSize, given <= entry, "its payload has {given} bytes and a URB entry {entry}");
}

fn heaps(site: Site<'_>, dispatch: &Dispatch) {
    let bases = &dispatch.bases;
    let within = |what: &str, end: u64, base: u64, pages: u32| {
        let heap_end = base + u64::from(pages) * PAGE;
        demand!(site, HeapBounds, end <= heap_end, "its {what} reaches {end:#x} and the heap {heap_end:#x}");
    };
    let descriptor_end = dispatch.descriptor_address + InterfaceDescriptor::BYTES as u64;
    within("descriptor", descriptor_end, bases.dynamic_base(), bases.dynamic_pages());
    within("payload", dispatch.payload().end, bases.indirect_base(), bases.indirect_pages());
    within("code", dispatch.kernel_address() + 1, bases.instruction_base(), bases.instruction_pages());
    if let Some(scratch) = dispatch.scratch() {
        let size = u64::from(scratch.per_thread) * u64::from(scratch_slots(site.device));
        within("scratch memory", scratch.offset + size, 0, bases.general_pages());
    }
}

/// Scratch memory that the batch does not list is left alone: a kernel that uses it faults.
fn scratch(site: Site<'_>, dispatch: &Dispatch, memory: &BatchMemory) {
    let Some(scratch) = dispatch.scratch() else { return };
    let (start, per_thread) = (dispatch.bases.general_base() + scratch.offset, scratch.per_thread);
    demand!(site, ScratchSize, per_thread <= MAX_SCRATCH_PER_THREAD, "each thread has {per_thread} bytes");
    if let Some(binding) = memory.binding_at(start) {
        let (room, slots) = ((binding.range().end - start) / u64::from(per_thread), scratch_slots(site.device));
        demand!(site, ScratchSize, room >= slots.into(), "the memory at {start:#x} holds {room} of {slots} threads");
    }
}

/// How many thread ids there are. They count the units that are fused off, and from Gen11 on 8 threads in each.
/// Mesa also allows for a larger unfused part than Intel's driver does.
fn scratch_slots(device: DeviceInfo) -> u32 {
    let shape = device.topology;
    let (threads_per_eu, mesa_subslices) = match device.generation() {
        Generation::Gen9 => (device.product.threads_per_eu(), 4 * shape.slices),
        Generation::Gen11 => (8, 8),
        Generation::Gen12Lp | Generation::XeHpg => (8, shape.subslices()),
    };
    (if is_cautious() { mesa_subslices } else { shape.subslices() }) * shape.eus_per_subslice * threads_per_eu
}

fn preemption(site: Site<'_>, dispatch: &Dispatch, state: &State, memory: &BatchMemory) {
    let generation = site.device.generation();
    let default =
        if generation == Generation::Gen9 { register::PREEMPT_COMMAND } else { register::PREEMPT_THREAD_GROUP };
    let level = state.register(register::CS_CHICKEN1).unwrap_or(default);
    let is = |value: u32| (level ^ value) & register::PREEMPTION_MASK == 0;
    demand!(
        site,
        Preemption,
        !is(register::PREEMPT_COMMAND),
        "the walker cannot be preempted, so a long one resets the GPU"
    );
    let may_stop_in_thread = !dispatch.descriptor.preemption_disable();
    if generation == Generation::Gen12Lp && is_cautious() {
        // Intel's driver 22.43 sets this bit; its later releases rely on the register alone.
        demand!(site, Preemption, !may_stop_in_thread, "the descriptor allows preemption within a thread");
    } else if is(register::PREEMPT_MID_THREAD) && may_stop_in_thread {
        let routine = state.system_routine.map(|offset| dispatch.bases.instruction_base() + offset);
        let is_listed = |address: Option<u64>| address.is_some_and(|address| memory.binding_at(address).is_some());
        demand!(site, Preemption, is_listed(routine) && is_listed(state.save_area), "no system routine or save area");
    }
}
