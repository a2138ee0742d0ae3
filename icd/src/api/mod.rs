//! The entry points, by the object that they work on. They check arguments and leave the work to the runtime.

#![forbid(unsafe_code)]
#![allow(clippy::too_many_arguments, reason = "OpenCL sets the parameters")]

pub mod absent;
pub mod buffer;
pub mod command_buffer;
pub mod context;
pub mod device;
pub mod event;
mod extensions;
pub mod external;
pub mod image;
pub mod kernel;
pub mod launch;
pub mod memory;
pub mod object;
pub mod platform;
pub mod program;
pub mod queue;
pub mod sampler;
pub mod svm;
pub mod transfer;
pub mod usm;
pub mod va;

use std::fmt::LowerHex;

use niobe_runtime::Result;
use opencl_sys::cl_int;

/// The names and values of a list of properties. A name that comes twice gives the error `code`.
fn pairs<T: Copy + PartialEq + LowerHex>(list: &[T], code: cl_int) -> impl Iterator<Item = Result<(T, T)>> {
    let (pairs, _end) = list.as_chunks();
    pairs.iter().enumerate().map(move |(index, &[name, value])| {
        ensure!(
            pairs[..index].iter().all(|earlier| earlier[0] != name),
            code,
            "the property {name:#x} is given twice"
        );
        Ok((name, value))
    })
}
