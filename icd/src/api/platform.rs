//! The platform.

use std::ffi::c_char;

use niobe_debug_flags as flags;
use niobe_runtime::{Platform, Ref, Result};
use opencl_sys::*;

use super::extensions::{self, Versioned};
use crate::abi::{Handle, In, Out, Reply};
use crate::dispatch;

const NAME: &str = "Niobe for Intel GPUs";
pub const VENDOR: &str = "Intel(R) Corporation";
pub const PROFILE: &str = "FULL_PROFILE";
pub const VERSION: &str = "OpenCL 3.0 Niobe";
pub const NUMERIC_VERSION: cl_version = make_version(3, 0, 0);

/// The platform that a call names. Null stands for the only one.
pub fn or_default(platform: Option<Ref<Platform>>) -> Result<Ref<Platform>> {
    platform
        .or_else(|| Platform::get().cloned())
        .ok_or_else(|| error!(CL_INVALID_PLATFORM, "there is no supported GPU"))
}

pub fn get_ids(room: cl_uint, platforms: Out<Handle>, count: Out<cl_uint>) -> Result<()> {
    platforms.check_list(room, &count)?;
    let platform = Platform::get();
    platforms.list(room, &count, platform.iter().map(|platform| platform.handle()));
    ensure!(
        platform.is_some(),
        CL_PLATFORM_NOT_FOUND_KHR,
        "there is no supported GPU; `niobe doctor` says why"
    );
    Ok(())
}

pub fn get_info(platform: Option<Ref<Platform>>, name: cl_platform_info, reply: Reply) -> Result<()> {
    let platform = or_default(platform)?;
    match name {
        CL_PLATFORM_PROFILE => reply.text(PROFILE),
        CL_PLATFORM_VERSION => reply.text(VERSION),
        CL_PLATFORM_NUMERIC_VERSION => reply.uint(NUMERIC_VERSION),
        CL_PLATFORM_NAME => reply.text(
            &*flags::OverridePlatformName
                .get()
                .map_or(NAME.into(), |name| name.to_string_lossy()),
        ),
        CL_PLATFORM_VENDOR => reply.text(VENDOR),
        CL_PLATFORM_EXTENSIONS => reply.text(extensions::names(common_extensions(&platform))),
        CL_PLATFORM_EXTENSIONS_WITH_VERSION => extensions::reply_versions(&reply, common_extensions(&platform)),
        CL_PLATFORM_HOST_TIMER_RESOLUTION => reply.ulong(1),
        CL_PLATFORM_ICD_SUFFIX_KHR => reply.text("NIOBE"),
        CL_PLATFORM_EXTERNAL_MEMORY_IMPORT_HANDLE_TYPES_KHR => reply.list(&super::external::HANDLE_TYPES),
        _ => reply.unknown(name),
    }
}

fn common_extensions(platform: &Platform) -> impl Iterator<Item = Versioned> {
    let (first, others) = (&platform.devices()[0], &platform.devices()[1..]);
    extensions::of(first).filter(|wanted| {
        others
            .iter()
            .all(|device| extensions::of(device).any(|other| other == *wanted))
    })
}

pub fn get_function(name: In<c_char>) -> Result<usize> {
    Ok(name
        .string()
        .and_then(|name| name.to_str().ok())
        .map_or(0, dispatch::extension))
}

pub fn get_function_for(_: Ref<Platform>, name: In<c_char>) -> Result<usize> {
    get_function(name)
}

/// The compiler is never loaded into the application.
pub fn unload_compiler() -> Result<()> {
    Ok(())
}

pub fn unload_compiler_of(_: Ref<Platform>) -> Result<()> {
    unload_compiler()
}
