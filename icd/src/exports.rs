//! The symbols that ICD loaders look for. All else is reached through the dispatch table.

#![allow(non_snake_case, reason = "the loaders know these names")]

use std::ffi::{c_char, c_void};

use opencl_sys::*;

use crate::dispatch::table;

const FILLED: &str = "the dispatch table has no null entry";

/// # Safety
/// As for the entry in the dispatch table.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clIcdGetPlatformIDsKHR(
    room: cl_uint,
    platforms: *mut cl_platform_id,
    count: *mut cl_uint,
) -> cl_int {
    // SAFETY: the arguments are passed on as they came.
    unsafe { table().clGetPlatformIDs.expect(FILLED)(room, platforms, count) }
}

/// # Safety
/// As for the entry in the dispatch table.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clGetPlatformInfo(
    platform: cl_platform_id,
    name: cl_platform_info,
    room: usize,
    value: *mut c_void,
    size: *mut usize,
) -> cl_int {
    // SAFETY: the arguments are passed on as they came.
    unsafe { table().clGetPlatformInfo.expect(FILLED)(platform, name, room, value, size) }
}

/// # Safety
/// As for the entry in the dispatch table.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clGetExtensionFunctionAddress(name: *const c_char) -> *mut c_void {
    // SAFETY: the argument is passed on as it came.
    unsafe { table().clGetExtensionFunctionAddress.expect(FILLED)(name) }
}
