//! What a `GPGPU_WALKER` and the state that it uses must agree on.

use niobe_commands::{DeviceInfo, Generation, InterfaceDescriptor, Layout, Product, register};

use super::{REGISTER_BYTES, Site, check_preemption, demand, encoding, group_fits, is_cautious, within_heap};
use crate::engine::{Dispatch, MediaFrontEnd, State};
use crate::memory::BatchMemory;

const MAX_THREADS_PER_GROUP: u32 = 64;
const MAX_SCRATCH_PER_THREAD: u32 = 2 << 20;

pub fn check(site: Site<'_>, dispatch: &Dispatch, media: &MediaFrontEnd, state: &State, memory: &BatchMemory) {
    encoding::check_structure(site, &media.descriptor);
    group_shape(site, media);
    payload(site, dispatch, media, memory);
    heaps(site, dispatch, media);
    scratch(site, dispatch, media, memory);
    preemption(site, dispatch, media, state, memory);
    if site.device.product == Product::GeminiLake && media.descriptor.barrier() {
        let mode = state.register(register::SLICE_COMMON_ECO_CHICKEN1);
        demand!(
            site,
            BarrierMode,
            mode == Some(register::COMPUTE_BARRIER_MODE),
            "it has a barrier"
        );
    }
    match site.device.generation() {
        Generation::Gen9 if media.descriptor.slm_size() != 0 => {
            let has_partition = state
                .register(register::L3_CONTROL)
                .is_some_and(|l3| l3 & register::L3_SLM_ENABLE != 0);
            demand!(
                site,
                L3Partition,
                has_partition,
                "it uses local memory, and L3 has none"
            );
        }
        Generation::Gen11 => {
            demand!(
                site,
                SamplerPrefetch,
                media.descriptor.sampler_count() == 0,
                "the sampler count is not 0"
            );
        }
        _ => {}
    }
}

fn group_shape(site: Site<'_>, media: &MediaFrontEnd) {
    let (threads, declared) = (media.threads_per_group(), media.descriptor.threads_per_group());
    demand!(
        site,
        GroupShape,
        threads == declared,
        "the walker has {threads} threads and the descriptor {declared}"
    );
    let in_subslice = site.device.topology.eus_per_subslice * site.device.product.info().threads_per_eu;
    group_fits(
        site,
        threads,
        in_subslice.min(MAX_THREADS_PER_GROUP),
        media.descriptor.slm_bytes(),
    );
}

/// How much of its payload a walker's threads depend on.
pub fn used_payload_bytes(media: &MediaFrontEnd) -> u32 {
    let own = match media.descriptor.per_thread_registers() {
        // A kernel without local ids gets one register that it ignores, for which Intel's driver provides nothing.
        1 if !is_cautious() => 0,
        registers => registers,
    };
    (media.descriptor.cross_thread_registers() + own * media.threads_per_group()) * REGISTER_BYTES
}

fn payload(site: Site<'_>, dispatch: &Dispatch, media: &MediaFrontEnd, memory: &BatchMemory) {
    let MediaFrontEnd { walker, vfe, .. } = media;
    let (read, given) = (used_payload_bytes(media), walker.indirect_data_length());
    demand!(
        site,
        PayloadSize,
        read <= given,
        "its threads read {read} bytes of {given}"
    );
    demand!(
        site,
        PayloadSize,
        memory.holds(dispatch.payload()),
        "its payload of {given} bytes is not all listed"
    );
    let entry = if vfe.urb_entries() == 0 {
        0
    } else {
        vfe.urb_entry_allocation_size() * REGISTER_BYTES
    };
    demand!(
        site,
        PayloadSize,
        given <= entry,
        "its payload has {given} bytes and a URB entry {entry}"
    );
}

fn heaps(site: Site<'_>, dispatch: &Dispatch, media: &MediaFrontEnd) {
    let bases = &dispatch.bases;
    let descriptor_end = media.descriptor_address + InterfaceDescriptor::BYTES as u64;
    within_heap(
        site,
        "descriptor",
        descriptor_end,
        bases.dynamic_base(),
        bases.dynamic_pages(),
    );
    within_heap(
        site,
        "payload",
        dispatch.payload().end,
        bases.indirect_base(),
        bases.indirect_pages(),
    );
    if let Some(scratch) = media.scratch() {
        let size = u64::from(scratch.per_thread) * u64::from(scratch_slots(site.device));
        within_heap(site, "scratch memory", scratch.offset + size, 0, bases.general_pages());
    }
}

/// Scratch memory that the batch does not list is left alone: a kernel that uses it faults.
fn scratch(site: Site<'_>, dispatch: &Dispatch, media: &MediaFrontEnd, memory: &BatchMemory) {
    let Some(scratch) = media.scratch() else { return };
    let (start, per_thread) = (dispatch.bases.general_base() + scratch.offset, scratch.per_thread);
    demand!(
        site,
        ScratchSize,
        per_thread <= MAX_SCRATCH_PER_THREAD,
        "each thread has {per_thread} bytes"
    );
    if let Some(binding) = memory.binding_at(start) {
        let (room, slots) = (
            (binding.range().end - start) / u64::from(per_thread),
            scratch_slots(site.device),
        );
        demand!(
            site,
            ScratchSize,
            room >= slots.into(),
            "the memory at {start:#x} holds {room} of {slots} threads"
        );
    }
}

/// How many thread ids there are. They count the units that are fused off, and from Gen11 on 8 threads in each.
/// Mesa also allows for a larger unfused part than Intel's driver does.
fn scratch_slots(device: DeviceInfo) -> u32 {
    let shape = device.topology;
    let (threads_per_eu, mesa_subslices) = match device.generation() {
        Generation::Gen9 => (device.product.info().threads_per_eu, 4 * shape.slices),
        Generation::Gen11 => (8, 8),
        Generation::Gen12Lp | Generation::XeHpg => (8, shape.subslices()),
    };
    (if is_cautious() {
        mesa_subslices
    } else {
        shape.subslices()
    }) * shape.eus_per_subslice
        * threads_per_eu
}

fn preemption(site: Site<'_>, dispatch: &Dispatch, media: &MediaFrontEnd, state: &State, memory: &BatchMemory) {
    let is_mid_thread = check_preemption(site, state);
    let may_stop_in_thread = !media.descriptor.preemption_disable();
    if site.device.generation() == Generation::Gen12Lp && is_cautious() {
        // Intel's driver 22.43 sets this bit; its later releases rely on the register alone.
        demand!(
            site,
            Preemption,
            !may_stop_in_thread,
            "the descriptor allows preemption within a thread"
        );
    } else if is_mid_thread && may_stop_in_thread {
        let routine = state
            .system_routine
            .map(|offset| dispatch.bases.instruction_base() + offset);
        let is_listed = |address: Option<u64>| address.is_some_and(|address| memory.binding_at(address).is_some());
        demand!(
            site,
            Preemption,
            is_listed(routine) && is_listed(state.save_area),
            "no system routine or save area"
        );
    }
}
