//! Turns a kernel's entry in `.ze_info` into a [`Kernel`].

use super::argument::Arguments;
use super::ze_info::{self, ArgInfo, ExecutionEnv, Function, PayloadArgument};
use crate::error::{invalid, require};
use crate::kernel::{Addressing, Attributes, CODE_ALIGNMENT, Field, Implicit, InlineSampler, Kernel, REGISTER_SIZE};
use crate::{InvalidBinary, Segment};

/// What a thread is given even if its kernel uses fewer.
const DEFAULT_REGISTER_COUNT: u32 = 128;

/// Everything but the place of the code, and what depends on the build's options.
pub(super) fn translate(
    described: &ze_info::Kernel,
    declared: Option<&[ArgInfo]>,
    functions: &[Function],
) -> Result<Kernel, InvalidBinary> {
    if let Some(reason) = &described.user_attributes.invalid_kernel {
        return Err(invalid!("the compiler marked it as invalid: {reason}"));
    }
    let environment = &described.execution_env;
    require!(
        matches!(environment.simd_size, 8 | 16 | 32),
        "SIMD{} is not supported",
        environment.simd_size
    );
    require!(
        environment.slm_alloc_mode == 0,
        "local arguments that the driver must move are not supported"
    );
    let callees = functions
        .iter()
        .filter(|_| environment.has_stack_calls)
        .map(|function| &function.execution_env);
    let anywhere = |has: fn(&ExecutionEnv) -> bool| has(environment) || callees.clone().any(has);
    let second_entry = environment.offset_to_skip_per_thread_data_load;
    let inline_data_size = u32::from(environment.inline_data_payload_size);
    let payload_end = described
        .payload_arguments
        .iter()
        .filter_map(field)
        .map(|field| field.range().end)
        .max();

    let mut kernel = Kernel {
        name: described.name.clone(),
        simd_size: environment.simd_size,
        register_count: environment.grf_count.max(DEFAULT_REGISTER_COUNT),
        // oneDNN's entry is unaligned, with `nop`s before it, and its code needs generated ids. Intel's driver rounds down.
        local_id_load_size: second_entry.map_or(0, |offset| offset - offset % CODE_ALIGNMENT),
        uses_dpas: anywhere(|environment| environment.has_dpas),
        needs_unfused_eus: anywhere(|environment| environment.require_disable_eufusion),
        slm_size: environment.slm_size,
        uses_barrier: anywhere(|environment| environment.barrier_count != 0),
        attributes: attributes(described),
        cross_thread_size: (payload_end.unwrap_or(0) as u32)
            .max(inline_data_size)
            .next_multiple_of(REGISTER_SIZE),
        inline_data_size,
        local_id_channels: local_id_channels(described)?,
        walk_order: walk_order(&environment.work_group_walk_order_dimensions),
        inline_samplers: described
            .inline_samplers
            .iter()
            .map(inline_sampler)
            .collect::<Result<_, _>>()?,
        ..Kernel::default()
    };
    add_memory(&mut kernel, described)?;
    add_payload(&mut kernel, described, declared)?;
    kernel.binding_count = kernel.bindings().map(|index| u32::from(index) + 1).max().unwrap_or(0);
    kernel.sampler_count = kernel.samplers().map(|index| u32::from(index) + 1).max().unwrap_or(0);
    Ok(kernel)
}

/// The entry's place in the payload. Entries that only describe an argument have none.
pub(super) fn field(entry: &PayloadArgument) -> Option<Field> {
    (entry.size != 0).then_some(Field {
        offset: entry.offset,
        size: entry.size,
    })
}

fn add_payload(
    kernel: &mut Kernel,
    described: &ze_info::Kernel,
    declared: Option<&[ArgInfo]>,
) -> Result<(), InvalidBinary> {
    let mut arguments = Arguments::new(declared, &described.payload_arguments)?;
    for entry in &described.payload_arguments {
        require!(entry.addrmode != "bindless", "bindless addressing is not supported");
        let Some(value) = implicit(&entry.arg_type) else {
            arguments.place(entry)?;
            continue;
        };
        kernel.implicit.extend(field(entry).map(|field| (value, field)));
        match (value, entry.bti_value) {
            (Implicit::ConstantBase, Some(index)) => kernel.segment_bindings.push((Segment::Constants, index)),
            (Implicit::GlobalBase, Some(index)) => kernel.segment_bindings.push((Segment::Globals, index)),
            _ => {}
        }
    }
    // Other generators than IGC mix both ways of addressing in a kernel for large buffers.
    let stateless = described.execution_env.has_4gb_buffers && declared.is_some();
    for binding in &described.binding_table_indices {
        arguments.bind(binding, stateless)?;
    }
    kernel.arguments = arguments.finish();
    Ok(())
}

fn implicit(kind: &str) -> Option<Implicit> {
    Some(match kind {
        "global_id_offset" => Implicit::GlobalOffset,
        "local_size" => Implicit::LocalSize,
        "enqueued_local_size" => Implicit::EnqueuedLocalSize,
        "global_size" => Implicit::GlobalSize,
        "group_count" => Implicit::GroupCount,
        "work_dimensions" => Implicit::WorkDimensions,
        "private_base_stateless" => Implicit::PrivateBase,
        "printf_buffer" => Implicit::PrintfBuffer,
        "implicit_arg_buffer" => Implicit::ArgumentBlock,
        "const_base" => Implicit::ConstantBase,
        "global_base" => Implicit::GlobalBase,
        _ => return None,
    })
}

fn add_memory(kernel: &mut Kernel, described: &ze_info::Kernel) -> Result<(), InvalidBinary> {
    for buffer in &described.per_thread_memory_buffers {
        let size = buffer
            .size
            .saturating_mul(if buffer.is_simt_thread { kernel.simd_size } else { 1 });
        match (buffer.r#type.as_str(), buffer.slot) {
            ("global", 0) => kernel.private_size = size,
            ("scratch", 0) => kernel.scratch_size = size,
            ("scratch", 1) => kernel.private_scratch_size = size,
            (kind, slot) => {
                return Err(invalid!(
                    "per-thread memory of type {kind} in slot {slot} is not supported"
                ));
            }
        }
    }
    Ok(())
}

fn local_id_channels(described: &ze_info::Kernel) -> Result<u32, InvalidBinary> {
    let channel_size = Kernel::local_id_channel_size(described.execution_env.simd_size);
    match &described.per_thread_payload_arguments[..] {
        [] => Ok(0),
        [ids] if ids.arg_type == "local_id" && ids.offset == 0 => Ok(u32::from(ids.size).div_ceil(channel_size)),
        _ => Err(invalid!("its per-thread payload is not supported")),
    }
}

/// IGC pads an order of fewer than three dimensions with zeros.
fn walk_order(given: &[u8]) -> [u8; 3] {
    let mut order = [0, 1, 2];
    order.sort_by_key(|dimension| given.iter().position(|other| other == dimension).unwrap_or(usize::MAX));
    order
}

/// The walk order is left out of the text, because IGC reports one that the user never wrote.
fn attributes(described: &ze_info::Kernel) -> Attributes {
    let (written, environment) = (&described.user_attributes, &described.execution_env);
    let sizes = |name, sizes: Option<[u32; 3]>| sizes.map(|[x, y, z]| format!("{name}({x},{y},{z})"));
    let text = [
        sizes("reqd_work_group_size", written.reqd_work_group_size),
        sizes("work_group_size_hint", written.work_group_size_hint),
        written
            .vec_type_hint
            .as_ref()
            .map(|name| format!("vec_type_hint({name})")),
        written
            .intel_reqd_sub_group_size
            .map(|size| format!("intel_reqd_sub_group_size({size})")),
    ];
    let work_group_size = environment.required_work_group_size.or(written.reqd_work_group_size);
    let sub_group_size = environment
        .required_sub_group_size
        .or(written.intel_reqd_sub_group_size);
    Attributes {
        required_work_group_size: work_group_size.filter(|sizes| !sizes.contains(&0)),
        required_sub_group_size: sub_group_size.filter(|&size| size != 0),
        text: text.into_iter().flatten().collect::<Vec<_>>().join(" "),
    }
}

fn inline_sampler(sampler: &ze_info::InlineSampler) -> Result<InlineSampler, InvalidBinary> {
    let addressing = match sampler.addrmode.as_str() {
        "none" => Addressing::None,
        "clamp_edge" => Addressing::ClampToEdge,
        "clamp_border" => Addressing::Clamp,
        "repeat" => Addressing::Repeat,
        "mirror" => Addressing::MirroredRepeat,
        other => return Err(invalid!("the addressing mode {other} is not supported")),
    };
    let linear = sampler.filtermode == "linear";
    Ok(InlineSampler {
        index: sampler.sampler_index,
        addressing,
        linear,
        normalized: sampler.normalized,
    })
}
