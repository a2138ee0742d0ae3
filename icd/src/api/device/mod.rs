//! Devices.

mod info;

pub use info::get_info;
use niobe_hw::Clock;
use niobe_runtime::{Device, Platform, Ref, Result};
use opencl_sys::*;

use super::platform;
use crate::abi::{Borrowed, Handle, Out};

/// The devices of `platform` that have one of `types`. There is at least one.
pub fn of_type(platform: &Platform, types: cl_device_type) -> Result<&[Ref<Device>]> {
    const KNOWN: cl_device_type = CL_DEVICE_TYPE_DEFAULT
        | CL_DEVICE_TYPE_CPU
        | CL_DEVICE_TYPE_GPU
        | CL_DEVICE_TYPE_ACCELERATOR
        | CL_DEVICE_TYPE_CUSTOM;
    let is_valid = types == CL_DEVICE_TYPE_ALL || (types != 0 && types & !KNOWN == 0);
    ensure!(is_valid, CL_INVALID_DEVICE_TYPE, "{types:#x} is not a device type");
    ensure!(
        types & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_DEFAULT) != 0,
        CL_DEVICE_NOT_FOUND,
        "the platform has only GPUs"
    );
    Ok(if types & CL_DEVICE_TYPE_GPU == 0 {
        &platform.devices()[..1]
    } else {
        platform.devices()
    })
}

pub fn get_ids(
    platform: Option<Ref<Platform>>,
    types: cl_device_type,
    room: cl_uint,
    devices: Out<Handle>,
    count: Out<cl_uint>,
) -> Result<()> {
    let platform = platform::or_default(platform)?;
    devices.check_list(room, &count)?;
    count.set(0);
    devices.list(room, &count, of_type(&platform, types)?.iter().map(Ref::handle));
    Ok(())
}

/// Every device is a root device, whose count does not change.
pub fn retain_or_release(_: Borrowed<Device>) -> Result<()> {
    Ok(())
}

pub fn get_both_timers(device: Borrowed<Device>, device_time: Out<cl_ulong>, host_time: Out<cl_ulong>) -> Result<()> {
    ensure!(
        !device_time.is_null(),
        CL_INVALID_VALUE,
        "the place for the device's time is null"
    );
    device_time.set(device.adapter().clock.now_ns()?);
    get_host_timer(device, host_time)
}

pub fn get_host_timer(_: Borrowed<Device>, time: Out<cl_ulong>) -> Result<()> {
    ensure!(
        !time.is_null(),
        CL_INVALID_VALUE,
        "the place for the host's time is null"
    );
    time.set(Clock::host_ns());
    Ok(())
}
