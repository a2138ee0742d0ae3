//! The types and numbers of the ioctls that a compute driver makes on an i915 render node.
//!
//! Items keep the names of the kernel's `i915_drm.h` and `drm.h`, which document them; a test compiles those headers
//! and compares every size, offset and value. The types that all DRM drivers share come from `drm-sys`.

#![allow(
    missing_docs,
    non_camel_case_types,
    non_snake_case,
    reason = "the kernel's headers name and document these items"
)]

#[macro_use]
mod declare;
mod constants;
#[cfg(test)]
mod header_test;
mod requests;
mod structs;

pub use constants::*;
pub use drm_sys::{
    DRM_CAP_SYNCOBJ, DRM_CAP_SYNCOBJ_TIMELINE, DRM_SYNCOBJ_CREATE_SIGNALED, DRM_SYNCOBJ_WAIT_FLAGS_WAIT_ALL,
    DRM_SYNCOBJ_WAIT_FLAGS_WAIT_FOR_SUBMIT, drm_gem_close, drm_get_cap, drm_prime_handle, drm_syncobj_array,
    drm_syncobj_create, drm_syncobj_destroy, drm_syncobj_wait, drm_version,
};
pub use requests::*;
pub use structs::*;
