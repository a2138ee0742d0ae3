//! What a kernel says about itself.

use std::ffi::c_void;

use niobe_compiler::kernel::{Access, AddressSpace};
use niobe_runtime::{Device, Kernel, Ref, Result};
use opencl_sys::*;

use crate::abi::{Borrowed, In, Reply};

pub fn get_info(kernel: Borrowed<Kernel>, name: cl_kernel_info, reply: Reply) -> Result<()> {
    let description = kernel.description();
    match name {
        CL_KERNEL_FUNCTION_NAME => reply.text(&description.name),
        CL_KERNEL_NUM_ARGS => reply.uint(description.arguments.len() as cl_uint),
        CL_KERNEL_REFERENCE_COUNT => reply.uint(kernel.application_count()),
        CL_KERNEL_CONTEXT => reply.object(kernel.context()),
        CL_KERNEL_PROGRAM => reply.object(kernel.program()),
        CL_KERNEL_ATTRIBUTES => reply.text(&description.attributes.text),
        _ => reply.unknown(name),
    }
}

pub fn get_argument_info(
    kernel: Borrowed<Kernel>,
    index: cl_uint,
    name: cl_kernel_arg_info,
    reply: Reply,
) -> Result<()> {
    let info = &kernel.argument(index)?.info;
    ensure!(
        info.is_known(),
        CL_KERNEL_ARG_INFO_NOT_AVAILABLE,
        "the program's binary does not declare its arguments"
    );
    match name {
        CL_KERNEL_ARG_NAME => reply.text(&info.name),
        CL_KERNEL_ARG_TYPE_NAME => reply.text(&info.type_name),
        CL_KERNEL_ARG_ADDRESS_QUALIFIER => reply.uint(match info.address_space {
            AddressSpace::Global => CL_KERNEL_ARG_ADDRESS_GLOBAL,
            AddressSpace::Local => CL_KERNEL_ARG_ADDRESS_LOCAL,
            AddressSpace::Constant => CL_KERNEL_ARG_ADDRESS_CONSTANT,
            AddressSpace::Private => CL_KERNEL_ARG_ADDRESS_PRIVATE,
        }),
        CL_KERNEL_ARG_ACCESS_QUALIFIER => reply.uint(match info.access {
            Some(Access::ReadOnly) => CL_KERNEL_ARG_ACCESS_READ_ONLY,
            Some(Access::WriteOnly) => CL_KERNEL_ARG_ACCESS_WRITE_ONLY,
            Some(Access::ReadWrite) => CL_KERNEL_ARG_ACCESS_READ_WRITE,
            None => CL_KERNEL_ARG_ACCESS_NONE,
        }),
        CL_KERNEL_ARG_TYPE_QUALIFIER => reply.ulong(u64::from(
            u32::from(info.is_const) * CL_KERNEL_ARG_TYPE_CONST
                + u32::from(info.is_restrict) * CL_KERNEL_ARG_TYPE_RESTRICT
                + u32::from(info.is_volatile) * CL_KERNEL_ARG_TYPE_VOLATILE,
        )),
        _ => reply.unknown(name),
    }
}

pub fn get_work_group_info(
    kernel: Borrowed<Kernel>,
    device: Option<Ref<Device>>,
    name: cl_kernel_work_group_info,
    reply: Reply,
) -> Result<()> {
    let (entry, device) = kernel.entry_for(device.as_ref())?;
    let (description, adapter) = (&entry.description, device.adapter());
    match name {
        CL_KERNEL_WORK_GROUP_SIZE => reply.size(entry.max_group_size(adapter) as usize),
        CL_KERNEL_COMPILE_WORK_GROUP_SIZE => reply.value(
            description
                .attributes
                .required_work_group_size
                .unwrap_or_default()
                .map(|size| size as usize),
        ),
        CL_KERNEL_LOCAL_MEM_SIZE => reply.ulong(kernel.local_memory(entry) as u64),
        CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => {
            reply.size((description.simd_size * adapter.product().fused_threads) as usize)
        }
        CL_KERNEL_PRIVATE_MEM_SIZE => {
            let per_thread = description.private_size + description.scratch_size + description.private_scratch_size;
            reply.ulong((per_thread / description.simd_size).into())
        }
        CL_KERNEL_SPILL_MEM_SIZE_INTEL => reply.ulong(description.scratch_size.into()),
        _ => reply.unknown(name),
    }
}

/// A sub-group is a hardware thread.
pub fn get_sub_group_info(
    kernel: Borrowed<Kernel>,
    device: Option<Ref<Device>>,
    name: cl_kernel_sub_group_info,
    input_size: usize,
    input: In<c_void>,
    reply: Reply,
) -> Result<()> {
    const SIZE: usize = size_of::<usize>();
    let (entry, device) = kernel.entry_for(device.as_ref())?;
    let simd = entry.description.simd_size as usize;
    let largest = entry.max_group_size(device.adapter()) as usize;
    let product = |most: usize| {
        let sizes = input
            .cast::<usize>()
            .slice(input_size / SIZE)
            .filter(|sizes| (1..=most).contains(&sizes.len()));
        let sizes = sizes.filter(|_| input_size.is_multiple_of(SIZE));
        let sizes = sizes.ok_or_else(|| error!(CL_INVALID_VALUE, "the input is not a list of 1 to {most} sizes"))?;
        Result::Ok(sizes.iter().fold(1usize, |product, &size| product.saturating_mul(size)))
    };
    match name {
        CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE => product(3).and_then(|_| reply.size(simd)),
        CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE => reply.size(product(3)?.div_ceil(simd)),
        CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT => {
            let items = product(1)?.saturating_mul(simd);
            let local = if (1..=largest).contains(&items) {
                [items, 1, 1]
            } else {
                [0; 3]
            };
            reply.list(&local[..reply.room().map_or(3, |room| (room / SIZE).clamp(1, 3))])
        }
        CL_KERNEL_MAX_NUM_SUB_GROUPS => reply.size(largest.div_ceil(simd)),
        // OpenCL C has no attribute for it.
        CL_KERNEL_COMPILE_NUM_SUB_GROUPS => reply.size(0),
        CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL => {
            reply.size(entry.description.attributes.required_sub_group_size.unwrap_or(0) as usize)
        }
        _ => reply.unknown(name),
    }
}
