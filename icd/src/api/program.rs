//! Programs. A build or a compilation with a callback runs in a thread of its own; a link runs inside its call.

use std::ffi::{c_char, c_void};

use niobe_compiler::{Header, KernelNames};
use niobe_runtime::context::Devices;
use niobe_runtime::program::Notify;
use niobe_runtime::{Context, Device, Program, Ref, Result};
use opencl_sys::*;

use crate::abi::{Borrowed, Handle, In, ObjectCallback, Out, Reply, UserData, lookup_all, lookup_any};

pub fn create_with_source(
    context: Ref<Context>,
    count: cl_uint,
    strings: Out<*const c_char>,
    lengths: In<usize>,
) -> Result<Ref<Program>> {
    let mut source = Vec::new();
    let strings: In<In<c_char>> = strings.into_input().cast();
    for (index, string) in strings.list(count, "the list of strings")?.iter().enumerate() {
        let bytes = match lengths.slice(count as usize).map_or(0, |lengths| lengths[index]) {
            0 => string.string().map(|string| string.to_bytes()),
            length => string.cast().slice(length),
        };
        source.extend(bytes.ok_or_else(|| error!(CL_INVALID_VALUE, "string {index} is null"))?);
        // Applications often count the terminator in the length, and it would hide the strings that follow.
        while source.pop_if(|byte| *byte == 0).is_some() {}
    }
    Ok(Program::from_source(context, source))
}

pub fn create_with_il(context: Ref<Context>, il: In<c_void>, length: usize) -> Result<Ref<Program>> {
    let il = il
        .bytes(length)
        .ok_or_else(|| error!(CL_INVALID_VALUE, "the IL is null"))?;
    Program::from_spirv(context, il.to_vec())
}

pub fn create_with_binary(
    context: Ref<Context>,
    count: cl_uint,
    devices: In<Handle>,
    lengths: In<usize>,
    binaries: Out<*const u8>,
    statuses: Out<cl_int>,
) -> Result<Ref<Program>> {
    let devices: Devices = lookup_all(count, devices)?;
    let gpus = devices
        .iter()
        .map(|device| context.index_of(device))
        .collect::<Result<Vec<_>>>()?;
    let lengths = lengths.list(count, "the list of lengths")?;
    let binaries: In<In<u8>> = binaries.into_input().cast();
    let binaries = binaries.list(count, "the list of binaries")?;
    let load = |index: usize| {
        let bytes = binaries[index].slice(lengths[index]).filter(|bytes| !bytes.is_empty());
        let bytes = bytes.ok_or_else(|| error!(CL_INVALID_VALUE, "binary {index} is null or empty"));
        let binary = bytes.and_then(|bytes| Program::load_binary(&devices[index], bytes));
        statuses.set_at(index, binary.as_ref().map_or_else(|error| error.code(), |_| CL_SUCCESS));
        Ok((gpus[index], binary?))
    };
    // Every binary gets its status, even after one has failed.
    let loaded: Vec<Result<_>> = (0..devices.len()).map(load).collect();
    Ok(Program::from_binaries(
        context,
        &loaded.into_iter().collect::<Result<Vec<_>>>()?,
    ))
}

pub fn create_with_built_in_kernels(
    context: Ref<Context>,
    count: cl_uint,
    devices: In<Handle>,
    _: In<c_char>,
) -> Result<Ref<Program>> {
    lookup_all::<Device, Devices>(count, devices)?
        .iter()
        .try_for_each(|device| context.index_of(device).map(drop))?;
    fail!(CL_INVALID_VALUE, "the device has no built-in kernels")
}

pub fn set_specialization_constant(program: Ref<Program>, id: cl_uint, size: usize, value: In<c_void>) -> Result<()> {
    // No constant has no bytes, so a null value is refused in its turn, after the program and the id.
    program.specialize(id, value.bytes(size).unwrap_or_default())
}

pub fn build(
    program: Ref<Program>,
    count: cl_uint,
    devices: In<Handle>,
    options: In<c_char>,
    notify: ObjectCallback,
    data: UserData,
) -> Result<()> {
    let (devices, notify) = (
        lookup_any::<Device, Devices>(count, devices)?,
        notify.bind_optional(data)?,
    );
    Program::build(&program, &devices, bytes(options), notify.map(boxed))
}

pub fn compile(
    program: Ref<Program>,
    count: cl_uint,
    devices: In<Handle>,
    options: In<c_char>,
    header_count: cl_uint,
    headers: In<Handle>,
    names: Out<*const c_char>,
    notify: ObjectCallback,
    data: UserData,
) -> Result<()> {
    let (devices, notify) = (
        lookup_any::<Device, Devices>(count, devices)?,
        notify.bind_optional(data)?,
    );
    let names: In<In<c_char>> = names.into_input().cast();
    let names = names.optional_list(header_count, "the list of the headers' names")?;
    let header = |(program, name): (&Ref<Program>, &In<c_char>)| {
        let name = name
            .string()
            .ok_or_else(|| error!(CL_INVALID_VALUE, "a header's name is null"))?;
        let text = program
            .source()
            .ok_or_else(|| error!(CL_INVALID_OPERATION, "the header {name:?} has no source"))?;
        Ok(Header {
            name: name.to_bytes().into(),
            text: text.clone(),
        })
    };
    let headers = lookup_any::<Program, Vec<_>>(header_count, headers)?;
    let headers = headers.iter().zip(names).map(header).collect::<Result<Vec<_>>>()?;
    Program::compile(&program, &devices, bytes(options), headers, notify.map(boxed))
}

pub fn link(
    context: Ref<Context>,
    count: cl_uint,
    devices: In<Handle>,
    options: In<c_char>,
    input_count: cl_uint,
    inputs: In<Handle>,
    notify: ObjectCallback,
    data: UserData,
) -> Result<(Ref<Program>, Result<()>)> {
    let (devices, notify) = (
        lookup_any::<Device, Devices>(count, devices)?,
        notify.bind_optional(data)?,
    );
    let inputs: Vec<_> = lookup_all(input_count, inputs)?;
    let (program, outcome) = Program::link(&context, &devices, bytes(options), &inputs)?;
    notify.inspect(|notify| notify(program.handle()));
    Ok((program, outcome))
}

fn boxed(notify: impl Fn(Handle) + Send + 'static) -> Notify {
    Box::new(move |program| notify(program.handle()))
}

fn bytes<'a>(options: In<'a, c_char>) -> &'a [u8] {
    options.string().unwrap_or_default().to_bytes()
}

pub fn get_info(program: Borrowed<Program>, name: cl_program_info, reply: Reply) -> Result<()> {
    match name {
        CL_PROGRAM_REFERENCE_COUNT => reply.uint(program.application_count()),
        CL_PROGRAM_CONTEXT => reply.object(program.context()),
        CL_PROGRAM_NUM_DEVICES => reply.uint(program.devices().len() as cl_uint),
        CL_PROGRAM_DEVICES => reply.objects(&program.devices()),
        CL_PROGRAM_SOURCE => reply.text(program.source().map_or(&[][..], |source| source)),
        CL_PROGRAM_IL => reply.list(program.spirv().as_ref().map_or(&[][..], |spirv| spirv.bytes())),
        CL_PROGRAM_BINARY_SIZES => {
            let sizes = program
                .binaries()?
                .into_iter()
                .map(|binary| binary.map_or(0, |binary| binary.bytes().len()));
            reply.list(&sizes.collect::<Vec<_>>())
        }
        CL_PROGRAM_BINARIES => binaries(&program, reply),
        CL_PROGRAM_NUM_KERNELS => reply.size(program.with_kernel_names(KernelNames::count)?),
        CL_PROGRAM_KERNEL_NAMES => program.with_kernel_names(|names| reply.text(names.text()))?,
        CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT | CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT => {
            program.with_kernel_names(|_| reply.flag(false))?
        }
        _ => reply.unknown(name),
    }
}

/// This answer alone is not written where it is asked for: the application puts pointers there, and they get it.
fn binaries(program: &Program, reply: Reply) -> Result<()> {
    let binaries = program.binaries()?;
    let places = reply
        .reserve(binaries.len() * size_of::<Out<u8>>())?
        .cast::<Out<u8>>()
        .into_input();
    for (place, binary) in places.slice(binaries.len()).unwrap_or_default().iter().zip(binaries) {
        binary.inspect(|binary| place.set_bytes(binary.bytes()));
    }
    Ok(())
}

pub fn get_build_info(
    program: Borrowed<Program>,
    device: Borrowed<Device>,
    name: cl_program_build_info,
    reply: Reply,
) -> Result<()> {
    if name == CL_PROGRAM_BUILD_STATUS {
        return reply.value(program.status(&device)? as cl_build_status);
    }
    program.inspect(&device, |build| match name {
        CL_PROGRAM_BUILD_OPTIONS => reply.text(&build.options),
        CL_PROGRAM_BUILD_LOG => reply.text(build.log()),
        CL_PROGRAM_BINARY_TYPE => reply.uint(build.binary_type()),
        CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE => reply.size(build.globals_size()),
        _ => reply.unknown(name),
    })?
}
