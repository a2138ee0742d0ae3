//! A small OpenCL client over `cl3`: handles that release themselves, and short forms of the common calls.
//!
//! Anything else is one [`cl!`](crate::cl) away, with a handle's `raw()`.

mod command_buffer;
mod common;
mod enqueue;
mod event;
mod gpu;
mod handles;
mod host;
mod kernel;

use cl3::ext::{CL_SUCCESS, cl_int};
pub use command_buffer::CommandBuffer;
pub use common::{Busy, COMMON_KERNELS, Digits};
pub use enqueue::{After, Enqueue, NdRange, Tried};
pub use gpu::Gpu;
pub use handles::{Context, Device, Event, Info, Kernel, Mem, Platform, Program, Queue, Sampler};
pub use host::{HostMemory, Pointer};
pub use kernel::{Argument, Local, Value};

/// The ICD loader's entry points.
pub fn loader() -> &'static cl3::OpenClRuntime {
    cl3::load_library().as_ref().expect("libOpenCL.so.1 is installed")
}

/// Calls an entry point of the ICD loader with C's arguments: `cl!(clFinish(queue.raw()))`.
#[macro_export]
macro_rules! cl {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::loader().$function($($argument),*).expect(concat!("the loader has ", stringify!($function)))
    };
}

/// Calls an entry point whose last argument is `errcode_ret`, which is left out here. Gives a `Result`.
#[macro_export]
macro_rules! create {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let mut status = i32::MAX;
        let object = $crate::cl!($function($($argument,)* &raw mut status));
        $crate::check(status).map(|()| object)
    }};
}

/// Calls an extension's function, named by its type: `ext!(clMemFreeINTEL_t(context, pointer))`.
#[macro_export]
macro_rules! ext {
    ($type:ident($($argument:expr),* $(,)?)) => {{
        static FUNCTION: std::sync::LazyLock<$crate::prelude::$type> = std::sync::LazyLock::new(|| {
            let address = $crate::extension_address(stringify!($type).trim_end_matches("_t"));
            // SAFETY: the type is the one that Khronos' headers give to the function of this name.
            unsafe { std::mem::transmute::<*mut std::ffi::c_void, $crate::prelude::$type>(address) }
        });
        let function = FUNCTION.expect(concat!("the driver has ", stringify!($type)));
        // SAFETY: as with `cl!`, the test vouches for its arguments.
        #[allow(clippy::macro_metavars_in_unsafe, reason = "tests make raw calls throughout")]
        unsafe { function($($argument),*) }
    }};
}

/// The address of an extension's function, or null.
pub fn extension_address(name: &str) -> *mut std::ffi::c_void {
    let name = std::ffi::CString::new(name).expect("the name holds no zero byte");
    cl!(clGetExtensionFunctionAddressForPlatform(
        Platform::only().raw(),
        name.as_ptr()
    ))
}

/// Turns a status code into a `Result`.
pub fn check(status: cl_int) -> Result<(), cl_int> {
    if status == CL_SUCCESS { Ok(()) } else { Err(status) }
}

/// Expects `CL_SUCCESS`.
#[track_caller]
pub fn ok(status: cl_int) {
    assert!(
        status == CL_SUCCESS,
        "the call gave {} ({status})",
        cl3::error_codes::error_text(status)
    );
}

/// The pointer that OpenCL wants for a list, which is null for an empty one.
pub fn list<T>(items: &[T]) -> *const T {
    if items.is_empty() {
        std::ptr::null()
    } else {
        items.as_ptr()
    }
}

/// Expects two long slices to be equal, and names only the first difference.
#[track_caller]
pub fn assert_same<T: PartialEq + std::fmt::Debug>(actual: &[T], expected: &[T]) {
    assert_eq!(actual.len(), expected.len(), "the lengths differ");
    if let Some(index) = actual
        .iter()
        .zip(expected)
        .position(|(actual, expected)| actual != expected)
    {
        panic!("element {index} is {:?}, not {:?}", actual[index], expected[index]);
    }
}
