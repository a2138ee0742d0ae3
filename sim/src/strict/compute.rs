//! What a `COMPUTE_WALKER` and the state that it uses must agree on.

use niobe_commands::{
    BindingTableEntry, Layout, PostSync, RenderSurfaceState, SlmPartition, SurfaceType, WalkOrder, WalkerPostSync,
};

use super::{Site, check_preemption, demand, group_fits, policy, within_heap};
use crate::engine::{ComputeFrontEnd, Dispatch, State, physical_thread_ids};
use crate::memory::BatchMemory;

const MAX_GENERATED_IDS: u32 = 1024;
const PAYLOAD_ALIGNMENT: u32 = 64;
const SCRATCH_PER_THREAD: std::ops::RangeInclusive<u32> = 64..=256 << 10;

pub fn check(site: Site<'_>, dispatch: &Dispatch, compute: &ComputeFrontEnd, state: &State, memory: &BatchMemory) {
    group_shape(site, compute);
    if compute.walker.generate_local_ids() {
        local_ids(site, compute);
    }
    heaps(site, dispatch, compute, memory);
    scratch(site, dispatch, compute, memory);
    post_sync(site, &compute.walker.post_sync());
    matrix_mode(site, compute);
    let is_mid_thread = check_preemption(site, state);
    demand!(
        site,
        Preemption,
        !is_mid_thread,
        "Xe-HPG cannot preempt within a thread"
    );
}

fn group_shape(site: Site<'_>, compute: &ComputeFrontEnd) {
    let (walker, descriptor) = (&compute.walker, compute.walker.descriptor());
    let in_subslice = site.device.topology.eus_per_subslice * site.device.product.info().threads_per_eu;
    let local = descriptor.slm_bytes();
    group_fits(
        site,
        descriptor.threads_per_group(),
        in_subslice >> u8::from(compute.large_registers),
        local,
    );
    let partition_kib = match descriptor.slm_partition() {
        Some(SlmPartition::None) | None => 0,
        Some(SlmPartition::Kib16) => 16,
        Some(SlmPartition::Kib32) => 32,
        Some(_) => u64::MAX,
    };
    demand!(
        site,
        GroupShape,
        local >> 10 <= partition_kib,
        "its local memory exceeds the partition of {partition_kib} KiB"
    );
    demand!(
        site,
        GroupShape,
        walker.message_simd() == walker.simd_size(),
        "its two SIMD sizes differ"
    );
}

/// The dispatcher counts through all dimensions but the slowest by shifting.
fn local_ids(site: Site<'_>, compute: &ComputeFrontEnd) {
    let (walker, size) = (&compute.walker, compute.local_size());
    let order = walker
        .walk_order()
        .unwrap_or(WalkOrder::Xyz)
        .dimensions()
        .map(|dimension| size[dimension]);
    let slowest = order.iter().rposition(|&length| length > 1).unwrap_or(0);
    let can_count = order[..slowest].iter().all(|length| length.is_power_of_two());
    demand!(
        site,
        LocalIds,
        can_count,
        "only the slowest of {order:?} may be no power of two"
    );
    let (items, lanes) = (
        size.iter().product::<u32>(),
        walker.simd_size().map_or(1, |simd| simd.lanes()),
    );
    let threads = walker.descriptor().threads_per_group();
    let fills = items <= MAX_GENERATED_IDS && items.div_ceil(lanes) == threads;
    demand!(
        site,
        LocalIds,
        fills,
        "{items} work-items are to fill {threads} threads"
    );
}

fn heaps(site: Site<'_>, dispatch: &Dispatch, compute: &ComputeFrontEnd, memory: &BatchMemory) {
    let (bases, pool, length) = (&dispatch.bases, &compute.pool, compute.walker.indirect_data_length());
    demand!(
        site,
        Alignment,
        length.is_multiple_of(PAYLOAD_ALIGNMENT),
        "the payload has {length} bytes"
    );
    demand!(
        site,
        PayloadSize,
        memory.holds(dispatch.payload()),
        "its payload of {length} bytes is not all listed"
    );
    within_heap(
        site,
        "payload",
        dispatch.payload().end,
        bases.general_base(),
        bases.general_pages(),
    );
    if pool.pages() != 0 {
        let [table, _] = dispatch.tables();
        within_heap(
            site,
            "binding table",
            table + BindingTableEntry::BYTES as u64,
            pool.base(),
            pool.pages(),
        );
        policy::check_entry(site, "binding table", pool.mocs());
    }
}

/// What is no scratch surface is left alone: a kernel that uses it faults.
fn scratch(site: Site<'_>, dispatch: &Dispatch, compute: &ComputeFrontEnd, memory: &BatchMemory) {
    let address = dispatch.bases.surface_base() + u64::from(compute.cfe.scratch_surface());
    let surface = memory.read::<RenderSurfaceState>(address).ok();
    let Some(surface) = surface.filter(|surface| surface.surface_type() == Some(SurfaceType::Scratch)) else {
        return;
    };
    let (start, per_thread) = (surface.base_address(), surface.pitch_minus_one() + 1);
    let Some(binding) = memory.binding_at(start) else {
        return;
    };
    let is_allowed = SCRATCH_PER_THREAD.contains(&per_thread) && per_thread.is_multiple_of(*SCRATCH_PER_THREAD.start());
    demand!(site, ScratchSize, is_allowed, "each thread has {per_thread} bytes");
    let room = ((binding.range().end - start) / u64::from(per_thread)).min(surface.buffer_length());
    let slots = physical_thread_ids(site.device);
    demand!(
        site,
        ScratchSize,
        room >= slots.into(),
        "the memory at {start:#x} holds {room} of {slots} threads"
    );
}

fn post_sync(site: Site<'_>, sync: &WalkerPostSync) {
    let alignment = match sync.operation() {
        Some(PostSync::WriteImmediate) => 8,
        Some(PostSync::WriteTimestamp) => 16,
        _ => return,
    };
    demand!(
        site,
        Alignment,
        sync.address().is_multiple_of(alignment),
        "its post-sync goes to {:#x}",
        sync.address()
    );
    policy::check_entry(site, "post-sync", sync.mocs());
}

/// Intel's driver does this in releases after 22.43, by the number of work-items.
fn matrix_mode(site: Site<'_>, compute: &ComputeFrontEnd) {
    let walker = &compute.walker;
    if site.device.product.info().has_vram && walker.systolic_mode() && !compute.cfe.fused_eu_dispatch_disable() {
        let in_last_thread =
            (walker.execution_mask() << (32 - walker.simd_size().map_or(32, |simd| simd.lanes()))).count_ones();
        let is_single = in_last_thread == 1 && walker.descriptor().threads_per_group() == 1;
        let paired = if is_single { walker.groups_x() } else { in_last_thread };
        demand!(
            site,
            FusedMatrix,
            paired.is_multiple_of(2),
            "its execution units are fused"
        );
    }
}
