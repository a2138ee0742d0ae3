//! `cl_intel_va_api_media_sharing`, whose names `opencl-sys` lacks.

use std::ffi::c_void;

use niobe_runtime::memory::va_errors::*;
use niobe_runtime::memory::{Foreign, MemFlags, VaSource};
use niobe_runtime::scheduling::Marker;
use niobe_runtime::{Context, Device, Mem, Platform, Queue, Ref, Result, interop};
use niobe_va::VaDisplay;
use opencl_sys::*;

use super::external;
use crate::abi::{Enqueue, Handle, In, Out, va_display};

const CL_VA_API_DISPLAY_INTEL: cl_uint = 0x4094;
const CL_PREFERRED_DEVICES_FOR_VA_API_INTEL: cl_uint = 0x4095;
const CL_ALL_DEVICES_FOR_VA_API_INTEL: cl_uint = 0x4096;
pub const CL_CONTEXT_VA_API_DISPLAY_INTEL: cl_context_properties = 0x4097;
pub const CL_MEM_VA_API_MEDIA_SURFACE_INTEL: cl_mem_info = 0x4098;
pub const CL_IMAGE_VA_API_PLANE_INTEL: cl_image_info = 0x4099;
const CL_COMMAND_ACQUIRE_VA_API_MEDIA_SURFACES_INTEL: cl_command_type = 0x409A;
const CL_COMMAND_RELEASE_VA_API_MEDIA_SURFACES_INTEL: cl_command_type = 0x409B;

pub type GetDevices =
    Option<unsafe extern "C" fn(Handle, cl_uint, *mut c_void, cl_uint, cl_uint, *mut Handle, *mut cl_uint) -> cl_int>;
pub type CreateImage = Option<unsafe extern "C" fn(Handle, cl_mem_flags, *const u32, cl_uint, *mut cl_int) -> Handle>;
pub type Exchange = clEnqueueAcquireExternalMemObjectsKHR_t;

/// The one of `devices` that is the GPU of the display at `address`.
fn device_of(devices: &[Ref<Device>], address: usize) -> Result<Option<&Ref<Device>>> {
    let place = va_display(address)?.pci_address()?;
    Ok(devices.iter().find(|device| device.adapter().pci_address() == place))
}

/// The value of a context's property, or 0.
fn property(properties: &[cl_context_properties], name: cl_context_properties) -> usize {
    let pair = properties.as_chunks().0.iter().find(|&&[own, _]| own == name);
    pair.map_or(0, |&[_, value]| value as usize)
}

/// Fails if a new context names a display that is on none of its devices.
pub fn check_display(properties: &[cl_context_properties], devices: &[Ref<Device>]) -> Result<()> {
    let address = property(properties, CL_CONTEXT_VA_API_DISPLAY_INTEL);
    let is_usable = address == 0 || device_of(devices, address)?.is_some();
    ensure!(
        is_usable,
        CL_INVALID_VA_API_MEDIA_ADAPTER_INTEL,
        "the VA display is on none of the context's devices"
    );
    Ok(())
}

/// The context's display. Without one the error is `code`.
fn display_of(context: &Context, code: cl_int) -> Result<VaDisplay> {
    let address = property(context.properties(), CL_CONTEXT_VA_API_DISPLAY_INTEL);
    ensure!(address != 0, code, "the context was not made with a VA display");
    va_display(address)
}

/// Whether the application orders its VA-API calls against its commands itself.
fn user_syncs(context: &Context) -> bool {
    property(context.properties(), CL_CONTEXT_INTEROP_USER_SYNC) != 0
}

pub fn get_devices(
    platform: Ref<Platform>,
    source: cl_uint,
    display: Out<c_void>,
    set: cl_uint,
    room: cl_uint,
    devices: Out<Handle>,
    count: Out<cl_uint>,
) -> Result<()> {
    ensure!(
        source == CL_VA_API_DISPLAY_INTEL,
        CL_INVALID_VALUE,
        "{source:#x} is not a type of media adapter"
    );
    let is_set = matches!(
        set,
        CL_PREFERRED_DEVICES_FOR_VA_API_INTEL | CL_ALL_DEVICES_FOR_VA_API_INTEL
    );
    ensure!(is_set, CL_INVALID_VALUE, "{set:#x} is not a set of devices");
    devices.check_list(room, &count)?;
    let device = device_of(platform.devices(), display.address());
    let device = device.map_err(|error| error.with_code(CL_DEVICE_NOT_FOUND))?;
    devices.list(room, &count, device.iter().map(|device| device.handle()));
    ensure!(
        device.is_some(),
        CL_DEVICE_NOT_FOUND,
        "the VA display is on none of the platform's devices"
    );
    Ok(())
}

pub fn create_image(context: Ref<Context>, flags: cl_mem_flags, surface: In<u32>, plane: cl_uint) -> Result<Ref<Mem>> {
    let is_access = matches!(flags, CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY | CL_MEM_READ_WRITE);
    ensure!(
        is_access,
        CL_INVALID_VALUE,
        "a surface's flags say only how kernels use it, unlike {flags:#x}"
    );
    let display = display_of(&context, CL_INVALID_VA_API_MEDIA_SURFACE_INTEL)?;
    let id = surface
        .required("the surface")
        .map_err(|error| error.with_code(CL_INVALID_VA_API_MEDIA_SURFACE_INTEL))?;
    let source = VaSource {
        surface: id,
        pointer: surface.address(),
        plane,
    };
    interop::import_va_surface(context, MemFlags::new(flags)?, &display, source)
}

/// Marks the listed images as acquired or released, if `enqueue` succeeds for their sources.
fn exchange(
    queue: &Queue,
    (count, list): (cl_uint, In<Handle>),
    acquired: bool,
    enqueue: impl FnOnce(&VaDisplay, &[VaSource]) -> Result<()>,
) -> Result<()> {
    let display = display_of(queue.context(), CL_INVALID_CONTEXT)?;
    let images = external::objects(queue, count, list)?;
    let sources = images.iter().map(|image| image.va_source()).collect::<Result<Vec<_>>>();
    let sources = sources.map_err(|error| error.with_code(CL_INVALID_MEM_OBJECT))?;
    let surfaces: Vec<&Foreign> = images.iter().filter_map(|image| image.foreign()).collect();
    Foreign::mark(&surfaces, acquired)?;
    enqueue(&display, &sources).inspect_err(|_| _ = Foreign::mark(&surfaces, !acquired))
}

/// Only the VA driver knows all the work that it has pending on a surface, so that is what waits for it.
pub fn acquire(queue: Ref<Queue>, count: cl_uint, list: In<Handle>, enqueue: Enqueue) -> Result<()> {
    exchange(&queue, (count, list), true, |display, sources| {
        if !user_syncs(queue.context()) {
            sources.iter().try_for_each(|source| display.sync(source.surface))?;
        }
        enqueue.submit(&queue, CL_COMMAND_ACQUIRE_VA_API_MEDIA_SURFACES_INTEL, false, Marker)
    })
}

/// VA-API calls after this one must follow all the queue's work, and cannot know of any that the host still holds.
pub fn release(queue: Ref<Queue>, count: cl_uint, list: In<Handle>, enqueue: Enqueue) -> Result<()> {
    let kind = CL_COMMAND_RELEASE_VA_API_MEDIA_SURFACES_INTEL;
    exchange(&queue, (count, list), false, |_, _| {
        enqueue.submit(&queue, kind, false, Marker)
    })?;
    if user_syncs(queue.context()) {
        Ok(())
    } else {
        Queue::finish(&queue)
    }
}
