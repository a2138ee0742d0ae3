//! Waiting for events, completing them, and closures as their callbacks.

use std::ffi::c_void;

use cl3::ext::{CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS, cl_event, cl_int};

use crate::{Event, Info, check, cl, ok};

impl Event {
    /// The execution status.
    #[track_caller]
    pub fn status(&self) -> cl_int {
        self.info(CL_EVENT_COMMAND_EXECUTION_STATUS)
    }

    /// Waits until the command has completed or failed.
    pub fn wait(&self) -> Result<(), cl_int> {
        check(cl!(clWaitForEvents(1, &self.raw())))
    }

    /// Sets a user event's status.
    #[track_caller]
    pub fn set_status(&self, status: cl_int) {
        ok(cl!(clSetUserEventStatus(self.raw(), status)));
    }

    /// Completes a user event.
    #[track_caller]
    pub fn complete(&self) {
        self.set_status(CL_COMPLETE);
    }

    /// The queries of `clGetEventProfilingInfo`.
    pub fn profiling(&self) -> impl Info {
        move |name, size, value, size_ret| cl!(clGetEventProfilingInfo(self.raw(), name, size, value, size_ret))
    }

    /// Registers a callback, which is given the status that the driver passes.
    #[track_caller]
    pub fn on<F: FnOnce(cl_int) + Send + 'static>(&self, status: cl_int, callback: F) {
        extern "C" fn call<F: FnOnce(cl_int)>(_: cl_event, status: cl_int, callback: *mut c_void) {
            // SAFETY: this is the box that `on` leaked, and a driver calls each callback once.
            let callback = unsafe { Box::from_raw(callback.cast::<F>()) };
            callback(status);
        }
        let callback = Box::into_raw(Box::new(callback));
        ok(cl!(clSetEventCallback(
            self.raw(),
            status,
            Some(call::<F>),
            callback.cast()
        )));
    }
}
