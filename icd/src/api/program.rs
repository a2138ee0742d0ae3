//! Programs.

use std::ffi::c_char;

use niobe_runtime::{Context, Program, Ref, Result};
use opencl_sys::*;

use crate::abi::{Handle, In, ObjectCallback, Out, UserData};

pub fn create_with_source(
    context: Ref<Context>,
    count: cl_uint,
    strings: Out<*const c_char>,
    lengths: In<usize>,
) -> Result<Ref<Program>> {
    let mut source = Vec::new();
    for (index, string) in
        strings.as_input().cast::<In<c_char>>().list(count, "the list of strings")?.iter().enumerate()
    {
        let bytes = match lengths.slice(count as usize).map_or(0, |lengths| lengths[index]) {
            0 => string.string().map(|string| string.to_bytes()),
            length => string.cast().slice(length),
        };
        source.extend(bytes.ok_or_else(|| error!(CL_INVALID_VALUE, "string {index} is null"))?);
    }
    Ok(Program::from_source(context, source))
}

pub fn build(
    program: Ref<Program>,
    _: cl_uint,
    _: In<Handle>,
    options: In<c_char>,
    notify: ObjectCallback,
    data: UserData,
) -> Result<()> {
    let notify = notify.bind_optional(data)?;
    let built = program.build(&options.string().unwrap_or_default().to_string_lossy());
    notify.inspect(|notify| notify(program.handle()));
    built
}
