//! Ways to damage a good stream, each with the finding that it must draw.

use std::sync::atomic::Ordering::SeqCst;

use niobe_commands::*;
use niobe_i915_sys::*;
use niobe_probe::Enforcement;
use niobe_probe::Rule::{self, *};
use niobe_tests::i915::{PAGE, pinned};
use niobe_tests::prelude::{Counter, HostMemory, eventually, statistics};

use super::stream::{SPARE, SPARE_BYTES, Stream, Submission};
use super::workload::{self, GPU_IS_HELD};

#[derive(Clone, Copy)]
pub struct Mutation {
    pub rule: Rule,
    /// Words of the finding, which tell the rule's checks apart.
    pub evidence: &'static str,
    /// Only Niobe is held to the check that catches it.
    pub is_cautious: bool,
    pub gpu: &'static str,
    pub settings: &'static [(&'static str, &'static str)],
    pub workload: fn(),
    pub on_submit: fn(&mut Submission<'_>),
    pub on_command: fn(&mut Stream<'_>),
}

pub const fn breaks(rule: Rule, evidence: &'static str) -> Mutation {
    let (gpu, workload) = ("tgl", workload::reverse);
    let is_cautious = matches!(rule.enforcement(), Enforcement::Cautious);
    Mutation {
        rule,
        evidence,
        is_cautious,
        gpu,
        settings: &[],
        workload,
        on_submit: |_| {},
        on_command: |_| {},
    }
}

impl Mutation {
    pub fn is_caught_in(&self, findings: &str) -> bool {
        let name = format!("[{}]", self.rule.name());
        findings
            .lines()
            .any(|line| line.contains(&name) && line.contains(self.evidence))
    }

    pub const fn cautious(self) -> Self {
        Self {
            is_cautious: true,
            ..self
        }
    }

    pub const fn on(self, gpu: &'static str) -> Self {
        Self { gpu, ..self }
    }

    pub const fn with(self, settings: &'static [(&'static str, &'static str)]) -> Self {
        Self { settings, ..self }
    }

    pub const fn running(self, workload: fn()) -> Self {
        Self { workload, ..self }
    }

    pub const fn submit(self, on_submit: fn(&mut Submission<'_>)) -> Self {
        Self { on_submit, ..self }
    }

    pub const fn command(self, on_command: fn(&mut Stream<'_>)) -> Self {
        Self { on_command, ..self }
    }
}

/// Puts other commands in the place of each that matches.
macro_rules! rewrite {
    ($kind:ident($command:pat) $(if $guard:expr)? => $($replacement:expr),*) => {
        |stream| match stream.command {
            Command::$kind($command) $(if $guard)? => stream.replace(&[$($replacement.into()),*]),
            _ => {}
        }
    };
}
pub(super) use rewrite;

/// Puts commands before each walker, or after it.
macro_rules! insert {
    (before $stream:ident: $($command:expr),+) => {
        |$stream| $stream.around_walker(&[$($command.into()),+], &[])
    };
    (after $stream:ident: $($command:expr),+) => {
        |$stream| $stream.around_walker(&[], &[$($command.into()),+])
    };
}
pub(super) use insert;

pub const CONTROL: PipeControl = PipeControl::new();
pub const STALL: PipeControl = CONTROL.with_cs_stall(true);
pub const FLUSH: PipeControl = STALL.with_dc_flush(true);
pub const STATE_FLUSH: niobe_commands::MediaStateFlush = niobe_commands::MediaStateFlush::new();
const SELECT_3D: PipelineSelect = PipelineSelect::new().with_mask(3);
const SELECT_GPGPU: PipelineSelect = SELECT_3D.with_pipeline(Pipeline::Gpgpu);
const CHECK_KERNELS: &[(&str, &str)] = &[("CHECK_KERNELS", "1")];

pub const fn load(register: u32, data: u32) -> LoadRegisterImm {
    LoadRegisterImm::new().with_register(register).with_data(data)
}

/// One mutation a line reads better than what rustfmt makes of it.
#[rustfmt::skip]
pub const MUTATIONS: &[Mutation] = &[
    // The kernel's side.
    breaks(IoctlArguments, "flagged as written").submit(|s| s.batch.flags |= EXEC_OBJECT_WRITE),
    breaks(IoctlArguments, "canonical page address").submit(|s| s.objects[0].offset ^= 1 << 60),
    breaks(IoctlArguments, "multiple of 8").submit(|s| s.call.batch_start_offset += 4),
    breaks(IoctlArguments, "ends above 0x1000000000").on("ehl").submit(|s| s.objects[0].offset |= 1 << 36),
    breaks(IoctlArguments, "not whole pages").submit(|s| _ = s.node.userptr(HostMemory::new(64).start, 64, 0)),
    breaks(UnknownHandle, "GEM handle").submit(|s| s.objects[0].handle += 1000),
    breaks(ObjectOverlap, "overlaps").submit(|s| s.objects[0].offset = s.batch.offset),
    breaks(ListedTwice, "the object at").submit(|s| s.objects.push(s.objects[0])),
    breaks(BusyAddress, "evicts").running(workload::launch_again_while_held).submit(swap_a_busy_object).command(hold),
    breaks(RequestTimeLimit, "after 21").with(&[("WALKER_US", "21000000"), ("CLOCK_SCALE", "21000")]),
    breaks(IncoherentMapping, "0xedead0000").on("apl").submit(|s| s.objects.push(s.node.buffer(SPARE, PAGE).entry(0))),
    breaks(RecoverableContext, "is recoverable").submit(|s| s.node.set(s.call.rsvd1 as u32, I915_CONTEXT_PARAM_RECOVERABLE, 1).unwrap()),
    breaks(UserptrMemory, "Bad address").submit(list_read_only_memory),
    breaks(InheritedDescriptor, "on descriptor").submit(use_the_descriptor_in_a_child),
    breaks(UnlistedMemory, "outside the objects").submit(|s| s.objects.clear()),

    // Single commands and structures.
    breaks(WrongEngine, "CFE_STATE").command(insert!(before s: CfeState::new())),
    breaks(NotModelled, "7bff0000").command(|s| s.fetched.replace(&[0x7bff_0000, 0])),
    breaks(UnlistedMemory, "work-group").command(|s| s.edit_surface(|surface| surface.with_base_address(SPARE))),
    breaks(InvalidKernel, "not a buffer").command(|s| s.edit_surface(|surface| surface.with_surface_type(SurfaceType::Cube))),
    breaks(ReservedBits, "PIPE_CONTROL has 0x200").on("skl").command(insert!(before s: STALL.with_hdc_flush(true))),
    breaks(ReservedBits, "19 dwords").command(rewrite!(StateBaseAddress(bases) => bases.shortened())),
    breaks(ReservedBits, "INTERFACE_DESCRIPTOR_DATA").on("skl").command(|s| s.edit_descriptor(|d| d.with_preemption_disable(true))),
    breaks(ReservedBits, "RENDER_SURFACE_STATE").on("icl").command(|s| s.edit_surface(|surface| surface.with_depth_stencil_resource(true))),
    breaks(Alignment, "a qword").command(insert!(before s: STALL.with_timestamp(s.writable_address() + 4))),
    breaks(Alignment, "at offset").command(rewrite!(MediaInterfaceDescriptorLoad(load) => load.with_total_length(load.total_length() + 4))),
    breaks(RegisterAllowList, "0x20c0").command(insert!(before s: load(0x20c0, 0))),
    breaks(PipeControlBits, "TLB").command(insert!(before s: CONTROL.with_tlb_invalidate(true))),
    breaks(PipeControlBits, "texture").command(insert!(before s: CONTROL.with_texture_cache_invalidate(true))),
    breaks(PipeControlBits, "timestamp").command(insert!(before s: STALL.with_pixel_scoreboard_stall(true).with_timestamp(s.writable_address()))),
    breaks(PipeControlBits, "media state").command(insert!(before s: STALL.with_media_state_clear(true))),
    breaks(PipeControlBits, "depth stall").command(insert!(before s: STALL.with_depth_cache_flush(true))),
    breaks(PipeControlBits, "render target flush (").cautious().command(insert!(before s: STALL.with_render_target_flush(true))),
    breaks(CommandPadding, "MI_BATCH_BUFFER_END").submit(|s| s.add_spare()).command(|s| end_before_the_edge(s, 8)),
    breaks(CodePadding, "code ends").submit(|s| s.add_spare()).command(move_the_code_to_the_edge),
    breaks(ChangedAfterSubmit, "the command").command(change_the_next_command),
    breaks(ChangedAfterSubmit, "its descriptor").command(|s| s.edit_descriptor(|d| d.with_high_priority(true))),
    breaks(ChangedAfterSubmit, "its surface").command(|s| s.edit_surface(|surface| surface.with_mocs(3))),

    // The order of commands.
    breaks(WalkerState, "no VFE state").command(rewrite!(MediaVfeState(_) =>)),
    breaks(WalkerState, "no GPGPU pipeline").command(rewrite!(PipelineSelect(select) => select.with_mask(0))),
    breaks(StallBeforeVfe, "is running").command(insert!(after s: s.sent.vfe)),
    breaks(StallBeforeVfe, "not flushed").on("skl").command(insert!(after s: STALL, s.sent.vfe)),
    breaks(FlushBeforeStateChange, "STATE_BASE_ADDRESS").on("icl").command(insert!(after s: STALL, s.sent.bases)),
    breaks(FlushBeforeStateChange, "PIPELINE_SELECT").command(insert!(after s: SELECT_3D, SELECT_GPGPU)),
    breaks(FlushBeforeStateChange, "MI_LOAD_REGISTER_IMM").on("skl").command(insert!(after s: load(register::L3_CONTROL, 0x8000_0340))),
    breaks(Rule::MediaStateFlush, "none follows").command(rewrite!(MediaStateFlush(_) =>)),
    breaks(DescriptorReload, "last load").command(insert!(before s: SELECT_3D, SELECT_GPGPU)),
    breaks(StateIn3dPipeline, "STATE_BASE_ADDRESS").command(rewrite!(StateBaseAddress(bases) => SELECT_GPGPU, bases)),
    breaks(StallBeforePostSync, "no stall").on("skl").command(rewrite!(PipeControl(STALL) =>)),
    breaks(StallBeforePostSync, "no stall").on("adl-n").cautious().command(rewrite!(PipeControl(STALL) =>)),
    breaks(InvalidateAfterBaseChange, "old heap").command(insert!(after s: FLUSH, s.sent.bases.with_dynamic_base(s.sent.bases.dynamic_base() + PAGE), s.command)),

    // A walker and its state.
    breaks(GroupShape, "the descriptor").command(|s| s.edit_descriptor(|d| d.with_threads_per_group(d.threads_per_group() + 1))),
    breaks(GroupShape, "local memory").command(|s| s.edit_descriptor(|d| d.with_slm_size(8))),
    breaks(GroupShape, "36 fit").on("apl").command(rewrite!(GpgpuWalker(walker) => walker.with_thread_width_minus_one(36).with_groups_x(0))),
    breaks(PayloadSize, "bytes of 32").command(rewrite!(GpgpuWalker(walker) => walker.with_indirect_data_length(32))),
    breaks(PayloadSize, "URB entry 32").command(rewrite!(MediaVfeState(vfe) => vfe.with_urb_entry_allocation_size(1))),
    breaks(HeapBounds, "its descriptor").command(rewrite!(StateBaseAddress(bases) => bases.with_dynamic_pages(0))),
    breaks(HeapBounds, "its code").command(rewrite!(StateBaseAddress(bases) => bases.with_instruction_size_modify(false))),
    breaks(ScratchSize, "32 of 768").submit(|s| s.add_spare()).command(give_too_little_scratch),
    breaks(L3Partition, "L3 has none").on("skl").command(rewrite!(LoadRegisterImm(l3) if l3.register() == register::L3_CONTROL => l3.with_data(0x8000_0340))),
    breaks(L3Partition, "bit 9").on("icl").command(rewrite!(LoadRegisterImm(l3) if l3.register() == register::L3_CONTROL => l3.with_data(l3.data() & !register::L3_ERROR_DETECTION))),
    breaks(Preemption, "cannot be preempted").on("skl").command(rewrite!(LoadRegisterImm(level) if level.register() == register::CS_CHICKEN1 =>)),
    breaks(Preemption, "no system routine").on("skl").command(insert!(before s: load(register::CS_CHICKEN1, register::PREEMPT_MID_THREAD), CsrBaseAddress::new())),
    breaks(Preemption, "within a thread").cautious().command(|s| s.edit_descriptor(|d| d.with_preemption_disable(false))),
    breaks(BarrierMode, "a barrier").on("glk").command(rewrite!(LoadRegisterImm(mode) if mode.register() == register::SLICE_COMMON_ECO_CHICKEN1 =>)),
    breaks(SamplerPrefetch, "sampler count").on("icl").command(|s| s.edit_descriptor(|d| d.with_sampler_count(1))),

    // Caches.
    breaks(CachePolicy, "stateless policy is entry 0").command(rewrite!(StateBaseAddress(bases) => bases.with_stateless_mocs(0))),
    breaks(CachePolicy, "entry 16").on("ehl").command(|s| s.edit_surface(|surface| surface.with_mocs(16))),
    breaks(CachePolicy, "through L1").command(|s| s.edit_surface(|surface| surface.with_mocs(48))),
    breaks(SharedCacheLine, "the CPU writes").running(workload::beside_a_writer).command(|s| s.edit_surface(|surface| surface.with_buffer_length(surface.buffer_length() - 4))),
    breaks(MissingStall, "running walker writes").command(insert!(after s: STATE_FLUSH, s.command)),
    breaks(MissingFlush, "earlier walker wrote").command(insert!(after s: STATE_FLUSH, STALL, s.command)),
    breaks(StaleCache, "instruction cache").command(|s| store_again(s, s.kernel_address())),
    breaks(StaleCache, "state cache").command(|s| store_again(s, s.surface_address(0))),
    breaks(StaleCache, "texture cache").running(workload::sample).command(|s| store_again(s, s.surface().map(|image| image.base_address()))),
    breaks(StaleCache, "constant cache").on("skl").command(read_through_the_constant_cache),
    breaks(RedescribedSurface, "had format").on("skl").running(workload::sample).command(sample_again_in_another_format),
    breaks(EarlyFence, "unflushed").command(rewrite!(PipeControl(control) => control.with_dc_flush(false))),
    breaks(EarlyFence, "is running").command(rewrite!(PipeControl(control) => control.with_cs_stall(false))),

    // A kernel's own mistakes.
    breaks(BufferBounds, "64-byte buffer").with(CHECK_KERNELS).command(|s| s.edit_surface(|surface| surface.with_buffer_length(64))),
    breaks(LocalBounds, "0 bytes of local").with(CHECK_KERNELS).command(|s| s.edit_descriptor(|d| d.with_slm_size(0))),
    breaks(DivergentBarrier, "reach this barrier").with(CHECK_KERNELS).running(workload::half_a_barrier),
];

fn hold(stream: &mut Stream<'_>) {
    if stream.walker().is_some() {
        GPU_IS_HELD.store(true, SeqCst);
        eventually(|| statistics()[Counter::Findings] > 0);
    }
}

fn swap_a_busy_object(submission: &mut Submission<'_>) {
    if GPU_IS_HELD.load(SeqCst) {
        submission
            .objects
            .iter_mut()
            .for_each(|object| object.handle = submission.node.create(PAGE));
    }
}

fn list_read_only_memory(submission: &mut Submission<'_>) {
    let host = Box::leak(Box::new(HostMemory::new(PAGE as usize)));
    host.make_read_only();
    submission
        .objects
        .push(pinned(submission.node.userptr(host.start, PAGE, 0).unwrap(), SPARE, 0));
}

fn use_the_descriptor_in_a_child(submission: &mut Submission<'_>) {
    // SAFETY: the child makes one ioctl and leaves by `_exit`.
    unsafe {
        match libc::fork() {
            0 => libc::_exit(submission.node.context().is_ok().into()),
            child => libc::waitpid(child, std::ptr::null_mut(), 0),
        };
    }
}

pub fn end_before_the_edge(stream: &mut Stream<'_>, bytes: u64) {
    let edge = SPARE + SPARE_BYTES - bytes;
    if matches!(stream.command, Command::BatchBufferEnd(_)) && stream.fetched.address != edge {
        stream.fetched.write(edge, BatchBufferEnd::new().bytes());
        stream.replace(&[BatchBufferStart::new().with_ppgtt(true).with_address(edge).into()]);
    }
}

/// The code is taken to end at its first line of zeros.
fn move_the_code_to_the_edge(stream: &mut Stream<'_>) {
    let Some(start) = stream.kernel_address() else { return };
    let lines = (start..).step_by(64).map(|address| stream.fetched.read(address, 64));
    let code: Vec<u8> = lines
        .take_while(|line| line.iter().any(|&byte| byte != 0))
        .flatten()
        .collect();
    let offset = SPARE_BYTES - code.len() as u64;
    stream.fetched.write(SPARE + offset, &code);
    stream.edit_descriptor(|descriptor| descriptor.with_kernel_start(offset));
    stream.around_walker(&[stream.sent.bases.with_instruction_base(SPARE).into()], &[]);
}

fn change_the_next_command(stream: &mut Stream<'_>) {
    if stream.walker().is_some() {
        stream.fetched.write(
            stream.fetched.address + GpgpuWalker::BYTES as u64,
            STATE_FLUSH.with_flush_to_go(true).bytes(),
        );
    }
}

fn give_too_little_scratch(stream: &mut Stream<'_>) {
    let vfe = stream.sent.vfe.with_scratch_base(0).with_per_thread_scratch_bytes(2048);
    stream.around_walker(&[stream.sent.bases.with_general_base(SPARE).into(), vfe.into()], &[]);
}

/// Has the command streamer write a dword that the walker will read, with the value that it already has.
fn store_again(stream: &mut Stream<'_>, address: Option<u64>) {
    if let Some(address) = address {
        let value: u32 = bytemuck::pod_read_unaligned(&stream.fetched.read(address, 4));
        stream.around_walker(
            &[StoreDataImm::new()
                .shortened()
                .with_address(address)
                .with_data(value.into())
                .into()],
            &[],
        );
    }
}

/// IGC never uses the constant cache for OpenCL, so Gen9 code's reads of the first buffer become scattered reads there.
fn read_through_the_constant_cache(stream: &mut Stream<'_>) {
    const COMPACTED: u32 = 1 << 29;
    // An instruction's opcode and target, and a message's type, size and surface.
    const FIELDS: [u32; 2] = [0x0f00_007f, 0x0007_ffff];
    const UNTYPED_READ: [u32; 2] = [0x0c00_0031, 0x5e00];
    const CONSTANT_READ: [u32; 2] = [0x0900_0031, 0xc300];
    let Some(mut address) = stream.kernel_address() else {
        return;
    };
    while let [first @ 1..=u32::MAX, second, third, message] =
        bytemuck::pod_read_unaligned::<[u32; 4]>(&stream.fetched.read(address, 16))
    {
        if [first & FIELDS[0], message & FIELDS[1]] == UNTYPED_READ {
            let changed = [
                first & !FIELDS[0] | CONSTANT_READ[0],
                second,
                third,
                message & !FIELDS[1] | CONSTANT_READ[1],
            ];
            stream.fetched.write(address, bytemuck::bytes_of(&changed));
        }
        address += if first & COMPACTED == 0 { 16 } else { 8 };
    }
    store_again(stream, stream.surface().map(|buffer| buffer.base_address()));
}

/// The walker runs twice, and between the two the command streamer changes the image's format.
fn sample_again_in_another_format(stream: &mut Stream<'_>) {
    let Some((address, image)) = stream.surface_address(0).zip(stream.surface()) else {
        return;
    };
    let other = image.with_format(image.format() + 1).dwords()[0];
    let change = StoreDataImm::new()
        .shortened()
        .with_address(address)
        .with_data(other.into());
    stream.around_walker(&[], &[FLUSH.into(), change.into(), stream.command]);
}
