//! Contexts.

use niobe_runtime::context::{Devices, Diagnostics, Notify};
use niobe_runtime::{Context, Platform, Ref, Result};
use opencl_sys::*;

use super::{device, pairs, platform, va};
use crate::abi::{Borrowed, ContextCallback, Handle, In, ObjectCallback, Reply, UserData, lookup};

pub fn create(
    properties: In<cl_context_properties>,
    count: cl_uint,
    handles: In<Handle>,
    notify: ContextCallback,
    data: UserData,
) -> Result<Ref<Context>> {
    create_with(properties, notify, data, || {
        let mut devices = Devices::new();
        for &handle in handles.list(count, "the list of devices")? {
            let device = lookup(handle)?;
            if !devices.contains(&device) {
                devices.push(device);
            }
        }
        Ok(devices)
    })
}

pub fn create_from_type(
    properties: In<cl_context_properties>,
    types: cl_device_type,
    notify: ContextCallback,
    data: UserData,
) -> Result<Ref<Context>> {
    create_with(properties, notify, data, || {
        Ok(device::of_type(&*platform::or_default(None)?, types)?.into())
    })
}

fn create_with(
    properties: In<cl_context_properties>,
    notify: ContextCallback,
    data: UserData,
    devices: impl FnOnce() -> Result<Devices>,
) -> Result<Ref<Context>> {
    let mut diagnostics = Diagnostics {
        notify: notify.bind(data)?.map(|notify| Box::new(notify) as Notify),
        hint_levels: 0,
    };
    let properties = properties.properties();
    let devices = read_properties(properties, &mut diagnostics).and_then(|()| devices());
    match devices.and_then(|devices| va::check_display(properties, &devices).map(|()| devices)) {
        Ok(devices) => Ok(Context::new(devices, properties, diagnostics)),
        Err(error) => {
            diagnostics.report(format_args!("no context was created: {error}"));
            Err(error)
        }
    }
}

fn read_properties(properties: &[cl_context_properties], diagnostics: &mut Diagnostics) -> Result<()> {
    const SHOW_DIAGNOSTICS: cl_context_properties = CL_CONTEXT_SHOW_DIAGNOSTICS_INTEL as _;
    for pair in pairs(properties, CL_INVALID_PROPERTY) {
        match pair? {
            (CL_CONTEXT_PLATFORM, handle) => _ = lookup::<Platform>(handle as Handle)?,
            (CL_CONTEXT_INTEROP_USER_SYNC, 0 | 1) | (va::CL_CONTEXT_VA_API_DISPLAY_INTEL, _) => {}
            (SHOW_DIAGNOSTICS, hint_levels) => diagnostics.hint_levels = hint_levels as u32,
            (name, value) => {
                fail!(
                    CL_INVALID_PROPERTY,
                    "a context has no property {name:#x} with the value {value:#x}"
                )
            }
        }
    }
    Ok(())
}

pub fn get_info(context: Borrowed<Context>, name: cl_context_info, reply: Reply) -> Result<()> {
    match name {
        CL_CONTEXT_REFERENCE_COUNT => reply.uint(context.application_count()),
        CL_CONTEXT_NUM_DEVICES => reply.uint(context.devices().len() as cl_uint),
        CL_CONTEXT_DEVICES => reply.objects(context.devices()),
        CL_CONTEXT_PROPERTIES => reply.list(context.properties()),
        _ => reply.unknown(name),
    }
}

pub fn set_destructor(context: Ref<Context>, callback: ObjectCallback, data: UserData) -> Result<()> {
    context.destructors.add(context.handle(), callback.bind(data)?);
    Ok(())
}
