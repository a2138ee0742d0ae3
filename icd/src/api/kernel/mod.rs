//! Creating kernels and setting their arguments.

mod info;

use std::ffi::{c_char, c_void};
use std::sync::Arc;

pub use info::{get_argument_info, get_info, get_sub_group_info, get_work_group_info};
use niobe_compiler::kernel::ArgumentKind;
use niobe_runtime::kernel::Value;
use niobe_runtime::memory::image::ImageRef;
use niobe_runtime::memory::{AllocationKind, shared};
use niobe_runtime::{Context, Kernel, Mem, Program, Ref, Result, Sampler};
use opencl_sys::*;

use crate::abi::{Borrowed, Handle, In, Named, Out, lookup};

pub fn create(program: Ref<Program>, name: In<c_char>) -> Result<Ref<Kernel>> {
    let name = name
        .string()
        .ok_or_else(|| error!(CL_INVALID_VALUE, "the kernel's name is null"))?;
    let not_text = |_| error!(CL_INVALID_KERNEL_NAME, "the name {name:?} is not UTF-8");
    Kernel::new(program, name.to_str().map_err(not_text)?)
}

pub fn create_all(program: Ref<Program>, room: cl_uint, kernels: Out<Handle>, count: Out<cl_uint>) -> Result<()> {
    let (names, total) = program.with_kernel_names(|names| (names.text().to_owned(), names.count()))?;
    if !kernels.is_null() {
        ensure!(
            total <= room as usize,
            CL_INVALID_VALUE,
            "the program has {total} kernels, and there is room for {room}"
        );
        // This generates the kernels on all cores, where each in its turn would not.
        program.binaries()?;
        let created: Vec<_> = names
            .split_terminator(';')
            .map(|name| Kernel::new(program.clone(), name))
            .collect::<Result<_>>()?;
        kernels.list(room, &count, created.into_iter().map(Ref::into_handle));
    }
    count.set(total as cl_uint);
    Ok(())
}

pub fn clone(kernel: Borrowed<Kernel>) -> Result<Ref<Kernel>> {
    Ok(kernel.duplicate())
}

/// The low word of a 64-bit integer that fits one. oneDNN passes those for `int`s, as Intel's driver allows.
fn narrowed(long: &[u8]) -> Option<&[u8]> {
    let number = i64::from_le_bytes(long.try_into().ok()?);
    (i32::try_from(number).is_ok() || u32::try_from(number).is_ok()).then(|| &long[..size_of::<u32>()])
}

pub fn set_argument(kernel: Borrowed<Kernel>, index: cl_uint, size: usize, value: In<c_void>) -> Result<()> {
    let argument = kernel.argument(index)?;
    let name = &argument.info.name;
    let check_size = |expected: usize| {
        ensure!(
            size == expected,
            CL_INVALID_ARG_SIZE,
            "argument {index} ({name}) has {expected} bytes, not {size}"
        );
        Ok(())
    };
    let null = || error!(CL_INVALID_ARG_VALUE, "the value of argument {index} ({name}) is null");
    let handle = || value.cast::<Handle>().read().ok_or_else(null);
    let value = match argument.kind {
        ArgumentKind::Value { size: read, .. } if !argument.info.is_known() => {
            let given = value.bytes(size).or((read == 0).then_some(&[])).ok_or_else(null)?;
            let padded = given.iter().copied().chain(std::iter::repeat(0)).take(read as usize);
            Value::Bytes(padded.collect())
        }
        ArgumentKind::Value { size: 4, .. }
            if size == 8
                && let Some(word) = value.bytes(size).and_then(narrowed) =>
        {
            Value::Bytes(word.into())
        }
        ArgumentKind::Value { size: expected, .. } => {
            check_size(expected as usize)?;
            kernel.set_bytes(index, value.bytes(size).ok_or_else(null)?);
            return Ok(());
        }
        ArgumentKind::Buffer(_) => {
            check_size(size_of::<Handle>())?;
            match value.cast::<Handle>().read().filter(|handle| !handle.is_null()) {
                Some(handle) => return set_buffer(&kernel, index, handle),
                None => Value::Null,
            }
        }
        ArgumentKind::Local { .. } => {
            ensure!(
                value.is_null(),
                CL_INVALID_ARG_VALUE,
                "argument {index} ({name}) is local memory, which takes no value"
            );
            ensure!(
                size > 0,
                CL_INVALID_ARG_SIZE,
                "argument {index} ({name}) is given no local memory"
            );
            Value::Local(size)
        }
        ArgumentKind::Image(_) => {
            check_size(size_of::<Handle>())?;
            let mem = lookup_in(kernel.context(), handle()?, Mem::context)?;
            ImageRef::of(&mem)?.check_access(argument.info.access)?;
            Value::image(&mem)
        }
        ArgumentKind::Sampler { .. } => {
            check_size(size_of::<Handle>())?;
            Value::Sampler(lookup_in(kernel.context(), handle()?, |sampler: &Sampler| &sampler.context)?.sampling)
        }
    };
    kernel.set_argument(index, value);
    Ok(())
}

/// The object that `handle` names, whose context must be `context`.
fn lookup_in<T: Named>(context: &Ref<Context>, handle: Handle, own: impl Fn(&T) -> &Ref<Context>) -> Result<Ref<T>> {
    let (object, name) = (lookup(handle)?, T::NAME);
    ensure!(
        own(&object) == context,
        T::INVALID,
        "the {name} belongs to another context"
    );
    Ok(object)
}

fn set_buffer(kernel: &Kernel, index: cl_uint, handle: Handle) -> Result<()> {
    let mem = lookup_in(kernel.context(), handle, Mem::context)?;
    mem.check_buffer()?;
    kernel.set_argument(index, Value::buffer(&mem));
    Ok(())
}

pub fn set_pointer_argument(kernel: Borrowed<Kernel>, index: cl_uint, pointer: In<c_void>) -> Result<()> {
    check_svm(&kernel)?;
    let is_pointer = matches!(kernel.argument(index)?.kind, ArgumentKind::Buffer(_));
    ensure!(
        is_pointer,
        CL_INVALID_ARG_VALUE,
        "argument {index} is not a pointer to global or constant memory"
    );
    let address = pointer.address();
    let value = match shared::find(kernel.context(), address) {
        Some(allocation) => Value::pointer(&allocation.memory, address),
        None if address == 0 => Value::Null,
        None => fail!(
            CL_INVALID_ARG_VALUE,
            "{address:#x} is not in an allocation of the context"
        ),
    };
    kernel.set_argument(index, value);
    Ok(())
}

fn check_svm(kernel: &Kernel) -> Result<()> {
    let has_svm = kernel.context().devices().iter().any(|device| device.has_svm());
    ensure!(
        has_svm,
        CL_INVALID_OPERATION,
        "no device of the context has shared virtual memory"
    );
    Ok(())
}

pub fn set_exec_info(
    kernel: Borrowed<Kernel>,
    name: cl_kernel_exec_info,
    size: usize,
    value: In<c_void>,
) -> Result<()> {
    check_svm(&kernel)?;
    let flag = || {
        ensure!(
            size == size_of::<cl_bool>(),
            CL_INVALID_VALUE,
            "the value is a cl_bool, not {size} bytes"
        );
        Ok(value.cast::<cl_bool>().required("the value")? != CL_FALSE)
    };
    let list = |which: usize| {
        ensure!(
            size.is_multiple_of(size_of::<usize>()),
            CL_INVALID_VALUE,
            "{size} bytes are not a list of pointers"
        );
        ensure!(
            size == 0 || !value.is_null(),
            CL_INVALID_VALUE,
            "the list of pointers is null"
        );
        let addresses = value
            .cast::<usize>()
            .slice(size / size_of::<usize>())
            .unwrap_or_default();
        let find = |&address: &usize| match shared::find(kernel.context(), address) {
            Some(allocation) => Ok(Arc::downgrade(&allocation.memory)),
            None => fail!(CL_INVALID_VALUE, "{address:#x} is not in an allocation of the context"),
        };
        let listed = addresses
            .iter()
            .filter(|&&address| address != 0)
            .map(find)
            .collect::<Result<_>>()?;
        kernel.set_indirect(|indirect| indirect.listed[which] = listed);
        Ok(())
    };
    let all_of = |kind: AllocationKind| {
        let is_reached = flag()?;
        kernel.set_indirect(|indirect| {
            indirect.kinds.retain(|&other| other != kind);
            indirect.kinds.extend(is_reached.then_some(kind));
        });
        Ok(())
    };
    match name {
        CL_KERNEL_EXEC_INFO_SVM_PTRS => list(0),
        CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL => list(1),
        CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL => all_of(AllocationKind::Host),
        CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL => all_of(AllocationKind::Device),
        CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL => all_of(AllocationKind::Shared),
        CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM if flag()? => {
            fail!(CL_INVALID_OPERATION, "no device reaches all of the process's memory")
        }
        CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM => Ok(()),
        _ => fail!(CL_INVALID_VALUE, "{name:#x} is not a parameter of a kernel"),
    }
}
