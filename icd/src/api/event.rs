//! Events.

use niobe_runtime::scheduling::{Callback, Status, Trigger};
use niobe_runtime::{Context, Event, Ref, Result};
use opencl_sys::*;
use smallvec::SmallVec;

use crate::abi::{EventCallback, Handle, In, Released, Reply, UserData, lookup_all};

pub fn create_user(context: Ref<Context>) -> Result<Ref<Event>> {
    Ok(Event::user(context))
}

pub fn set_user_status(event: Ref<Event>, code: cl_int) -> Result<()> {
    let status =
        Status::end(code).ok_or_else(|| error!(CL_INVALID_VALUE, "{code} is neither CL_COMPLETE nor an error"))?;
    Event::set_user_status(&event, status)
}

pub fn set_callback(event: Ref<Event>, code: cl_int, callback: EventCallback, data: UserData) -> Result<()> {
    let trigger =
        Trigger::new(code).ok_or_else(|| error!(CL_INVALID_VALUE, "a callback cannot wait for the status {code}"))?;
    let callback = callback.bind(data)?;
    let callback: Callback = Box::new(move |event, status| callback(event.handle(), status.code()));
    Event::on(&event, trigger, callback);
    Ok(())
}

pub fn wait(count: cl_uint, handles: In<Handle>) -> Result<()> {
    let events: SmallVec<[Ref<Event>; 4]> = lookup_all(count, handles)?;
    let context = events[0].context();
    events
        .iter()
        .try_for_each(|event| context.owns(event.context(), "an event"))
        .map_err(|error| error.about(context))?;
    Event::wait_for_all(&events)
}

pub fn release(event: Released<Event>) -> Result<()> {
    if event.was_last {
        Event::abandon(&event.object);
    }
    Ok(())
}

pub fn get_info(event: Ref<Event>, name: cl_event_info, reply: Reply) -> Result<()> {
    match name {
        CL_EVENT_COMMAND_QUEUE => reply.object(event.queue()),
        CL_EVENT_CONTEXT => reply.object(event.context()),
        CL_EVENT_COMMAND_TYPE => reply.uint(event.kind()),
        CL_EVENT_COMMAND_EXECUTION_STATUS => reply.value(Event::status(&event).code()),
        CL_EVENT_REFERENCE_COUNT => reply.uint(event.application_count()),
        _ => reply.unknown(name),
    }
}

pub fn get_profiling_info(event: Ref<Event>, name: cl_profiling_info, reply: Reply) -> Result<()> {
    let times = || Event::times(&event);
    match name {
        CL_PROFILING_COMMAND_QUEUED => reply.ulong(times()?.queued),
        CL_PROFILING_COMMAND_SUBMIT => reply.ulong(times()?.submitted),
        CL_PROFILING_COMMAND_START => reply.ulong(times()?.started),
        CL_PROFILING_COMMAND_END | CL_PROFILING_COMMAND_COMPLETE => reply.ulong(times()?.ended),
        _ => reply.unknown(name),
    }
}
