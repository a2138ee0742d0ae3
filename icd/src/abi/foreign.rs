//! Other APIs' handles, which the application vouches for as it does for its pointers.

use std::os::fd::{BorrowedFd, FromRawFd, OwnedFd, RawFd};

use niobe_runtime::Result;
use niobe_va::VaDisplay;
use opencl_sys::{CL_INVALID_PROPERTY, cl_mem_properties};

/// The VA display at `address`, which is an argument of the running call or a property of its context.
pub fn va_display(address: usize) -> Result<VaDisplay> {
    // SAFETY: the extension has the application keep a display that it names for as long as it shares its surfaces.
    Ok(unsafe { VaDisplay::new(address) }?)
}

/// Calls `import` with the descriptor that a property names. If that succeeds the descriptor is the driver's, and is closed.
pub fn consume_descriptor<T>(value: cl_mem_properties, import: impl FnOnce(BorrowedFd<'_>) -> Result<T>) -> Result<T> {
    let fd = RawFd::try_from(value).map_err(|_| error!(CL_INVALID_PROPERTY, "{value:#x} is not a file descriptor"))?;
    // SAFETY: the application keeps it open during the call, and gives it up if the call succeeds.
    unsafe { import(BorrowedFd::borrow_raw(fd)).inspect(|_| drop(OwnedFd::from_raw_fd(fd))) }
}
