//! The mutations for what Xe-HPG adds.

use niobe_commands::*;
use niobe_i915_sys::*;
use niobe_probe::Rule::{self, *};
use niobe_tests::i915::{PAGE, pinned};

use super::mutations::{FLUSH, Mutation, STALL, breaks, end_before_the_edge, insert, load, rewrite};
use super::stream::{SPARE, SPARE_BYTES, Stream, Submission};
use super::workload;

const HDC_FLUSH: PipeControl = STALL.with_hdc_flush(true);
const PORT_FLUSH: PipeControl = HDC_FLUSH.with_untyped_cache_flush(true);
const MODE: StateComputeMode = StateComputeMode::new();
const LARGE_REGISTERS: StateComputeMode = MODE.with_large_grf(true).with_mask(1 << 15);
const FENCE: StoreDataImm = StoreDataImm::new().shortened().with_address(SPARE);

const fn dg2(rule: Rule, evidence: &'static str) -> Mutation {
    breaks(rule, evidence).on("dg2")
}

const fn copy_engine(rule: Rule, evidence: &'static str) -> Mutation {
    dg2(rule, evidence).running(workload::transfer)
}

/// One mutation a line reads better than what rustfmt makes of it.
#[rustfmt::skip]
pub const MUTATIONS: &[Mutation] = &[
    // The kernel's side.
    dg2(IoctlArguments, "64 KiB page").submit(|s| s.objects.push(pinned(in_device_memory(s), SPARE + PAGE, 0))),
    dg2(CpuAccess, "0x10000 bytes").with(&[("BAR_MIB", "256")]).submit(|s| _ = s.node.map(in_device_memory(s), SPARE, PAGE)),
    breaks(IncoherentMapping, "0xedead0000").on("mtl").submit(|s| s.objects.push(s.node.map(s.node.create_with_pat(0, PAGE).unwrap(), SPARE, PAGE).entry(0))),

    // Single commands.
    dg2(WrongEngine, "Compute engine").command(insert!(before s: FlushDw::new())),
    dg2(WrongEngine, "MEDIA_STATE_FLUSH").command(insert!(before s: niobe_commands::MediaStateFlush::new())),
    dg2(ReservedBits, "COMPUTE_WALKER has 0x1 in dword 25").command(|s| edit_descriptor(s, |mut d| { d.0[7] = 1; d })),
    dg2(RegisterAllowList, "another engine's").command(insert!(before s: load(register::gpr(0), 0))),
    dg2(PipeControlBits, "3D pipeline").command(insert!(before s: STALL.with_tile_cache_flush(true))),
    dg2(PipeControlBits, "needs an HDC flush").command(insert!(before s: STALL.with_untyped_cache_flush(true))),
    dg2(CommandPadding, "MI_BATCH_BUFFER_END").submit(|s| s.add_spare()).command(|s| end_before_the_edge(s, 1000)),
    dg2(CachePolicy, "stateless policy is entry 4").command(rewrite!(StateBaseAddress(bases) => bases.with_stateless_mocs(4))),
    breaks(CachePolicy, "stateless policy is entry 0").on("mtl").command(rewrite!(StateBaseAddress(bases) => bases.with_stateless_mocs(0))),

    // The order of commands.
    dg2(WalkerState, "no CFE state").command(rewrite!(CfeState(_) =>)),
    dg2(StallBeforeVfe, "CFE_STATE").command(insert!(after s: s.sent.cfe)),
    dg2(FlushBeforeStateChange, "STATE_COMPUTE_MODE").command(insert!(after s: HDC_FLUSH, MODE)),
    dg2(FlushBeforeStateChange, "BINDING_TABLE_POOL").command(insert!(after s: s.sent.pool)),
    dg2(FlushBeforeStateChange, "is running").cautious().command(insert!(after s: PipelineSelect::new().with_mask(0x83).with_pipeline(Pipeline::Gpgpu).with_systolic_mode(true))),
    dg2(FlushBeforeMode, "no flush").command(insert!(before s: STALL, MODE)),
    breaks(FlushBeforeMode, "Flex").on("0x56c0").command(insert!(before s: PORT_FLUSH, MODE)),
    breaks(FlushBeforeMode, "no stall").on("arl-h").command(rewrite!(PipelineSelect(select) => ArbCheck::new(), select)),
    dg2(MissingStall, "running walker writes").command(insert!(after s: s.command)),
    dg2(MissingFlush, "earlier walker wrote").command(insert!(after s: HDC_FLUSH, s.command)),
    dg2(EarlyFence, "unflushed").cautious().submit(|s| s.add_spare()).command(insert!(after s: PORT_FLUSH, FENCE)),
    dg2(EarlyFence, "unflushed").submit(|s| s.add_spare()).command(insert!(after s: FLUSH.with_hdc_flush(true), FENCE)),

    // A walker and its state.
    dg2(GroupShape, "64 fit").command(rewrite!(ComputeWalker(w) => PORT_FLUSH, LARGE_REGISTERS, w.with_groups_x(0).with_descriptor(w.descriptor().with_threads_per_group(65)))),
    dg2(GroupShape, "partition of 0").command(|s| edit_descriptor(s, |d| d.with_slm_partition(SlmPartition::None))),
    dg2(GroupShape, "SIMD sizes").command(rewrite!(ComputeWalker(w) => w.with_simd_size(SimdSize::Simd16).with_message_simd(SimdSize::Simd8).with_groups_x(0))),
    dg2(LocalIds, "power of two").command(rewrite!(ComputeWalker(w) => w.with_local_x_minus_one(30).with_local_y_minus_one(1).with_walk_order(WalkOrder::Xyz))),
    dg2(LocalIds, "128 work-items").command(rewrite!(ComputeWalker(w) => w.with_local_x_minus_one(127))),
    dg2(Alignment, "the payload").command(rewrite!(ComputeWalker(w) => w.with_indirect_data_length(w.indirect_data_length() + 32))),
    dg2(Alignment, "its post-sync").submit(|s| s.add_spare()).command(rewrite!(ComputeWalker(w) => w.with_post_sync(WalkerPostSync::new().with_operation(PostSync::WriteTimestamp).with_address(SPARE + 8)))),
    dg2(HeapBounds, "its payload").command(rewrite!(StateBaseAddress(bases) => bases.with_general_pages(0))),
    dg2(HeapBounds, "its binding table").command(rewrite!(ComputeWalker(w) => BindingTablePool::new().with_pages(1), w.with_groups_x(0).with_descriptor(w.descriptor().with_binding_table(4096)))),
    dg2(ScratchSize, "64 of 4096").submit(|s| s.add_spare()).command(give_too_little_scratch),
    dg2(Preemption, "within a thread").command(insert!(before s: load(register::CS_CHICKEN1, register::PREEMPT_MID_THREAD).with_mmio_remap(true))),
    dg2(FusedMatrix, "are fused").command(rewrite!(ComputeWalker(w) => w.with_systolic_mode(true).with_execution_mask(7))),

    // The copy engine.
    copy_engine(WrongEngine, "Copy engine").command(rewrite!(BlockCopy(_) => STALL)),
    copy_engine(Rule::BlitShape, "16385 by 1").command(rewrite!(BlockCopy(copy) => copy.with_right(16385).with_bottom(1))),
    copy_engine(Rule::BlitShape, "both reads and writes").command(rewrite!(BlockCopy(copy) => copy.with_source(copy.destination()))),
    copy_engine(Alignment, "pixels of 4").command(rewrite!(BlockCopy(copy) => copy.with_color_depth(ColorDepth::Bits32).with_right(1).with_source(copy.source().with_address(copy.source().address() | 1)))),
    copy_engine(CachePolicy, "source policy").command(rewrite!(BlockCopy(copy) => copy.with_source_layout(copy.source_layout().with_mocs(9)))),
    copy_engine(MissingStall, "running blit writes").command(rewrite!(BlockCopy(copy) => copy, copy)),
    copy_engine(EarlyFence, "a blit is running").submit(|s| s.add_spare()).command(rewrite!(BlockCopy(copy) => copy, FENCE)),
    copy_engine(DummyBlit, "follows a blit").command(rewrite!(ColorFill(_) =>)),
];

fn in_device_memory(submission: &Submission<'_>) -> u32 {
    submission.node.create_in(&[I915_MEMORY_CLASS_DEVICE], PAGE, 0).unwrap()
}

fn edit_descriptor(stream: &mut Stream<'_>, edit: fn(ComputeDescriptor) -> ComputeDescriptor) {
    if let Some(walker) = stream.compute_walker() {
        stream.replace(&[walker.with_descriptor(edit(walker.descriptor())).into()]);
    }
}

/// The spare object holds both the scratch surface's state and its memory.
fn give_too_little_scratch(stream: &mut Stream<'_>) {
    const PER_THREAD: u32 = SPARE_BYTES as u32 / 64;
    let Some(walker) = stream.compute_walker() else { return };
    let surface = RenderSurfaceState::new()
        .with_surface_type(SurfaceType::Scratch)
        .with_base_address(SPARE);
    stream.fetched.write(
        SPARE,
        surface
            .with_pitch_minus_one(PER_THREAD - 1)
            .with_buffer_length(4096)
            .bytes(),
    );
    let (bases, cfe) = (
        stream.sent.bases.with_surface_base(SPARE),
        stream.sent.cfe.with_scratch_surface(0),
    );
    stream.replace(&[
        bases.with_surface_modify(true).into(),
        cfe.into(),
        walker.with_groups_x(0).into(),
    ]);
}
