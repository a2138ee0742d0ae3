//! `cl_khr_command_buffer`, as far as both the tests and the benchmark need it.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use cl3::ext::{cl_int, cl_uint};

use crate::{Enqueue, Info, Kernel, Queue, check, ext, ok};

/// A `cl_command_buffer_khr`, which is released on drop.
#[derive(Debug)]
pub struct CommandBuffer(*mut c_void);

impl CommandBuffer {
    /// Starts to record for a queue.
    #[track_caller]
    pub fn new(queue: &Queue) -> Self {
        let mut status = 0;
        let handle = ext!(clCreateCommandBufferKHR_t(1, &queue.raw(), null(), &raw mut status));
        ok(status);
        Self(handle)
    }

    /// The handle, for a direct call.
    pub fn raw(&self) -> *mut c_void {
        self.0
    }

    /// Records a launch after the given sync points, and gives its own.
    pub fn launch(&self, kernel: &Kernel, global: usize, after: &[cl_uint]) -> Result<cl_uint, cl_int> {
        let (mut point, count, after) = (0, after.len() as cl_uint, crate::list(after));
        let (queue, properties, offset, local) = (null_mut(), null(), null(), null());
        check(ext!(clCommandNDRangeKernelKHR_t(
            self.0,
            queue,
            properties,
            kernel.raw(),
            1,
            offset,
            &global,
            local,
            count,
            after,
            &mut point,
            null_mut()
        )))?;
        Ok(point)
    }

    /// The queries of `clGetCommandBufferInfoKHR`.
    pub fn queries(&self) -> impl Info {
        move |name, size, value, size_ret| ext!(clGetCommandBufferInfoKHR_t(self.0, name, size, value, size_ret))
    }

    /// Ends the recording.
    pub fn finalize(&self) -> Result<(), cl_int> {
        check(ext!(clFinalizeCommandBufferKHR_t(self.0)))
    }

    /// Enqueues all that was recorded.
    #[track_caller]
    pub fn replay<E: Enqueue>(&self, on: &E) -> E::Output {
        on.enqueue(|mut queue, count, waits, event| {
            ext!(clEnqueueCommandBufferKHR_t(1, &mut queue, self.0, count, waits, event))
        })
    }
}

impl Drop for CommandBuffer {
    fn drop(&mut self) {
        ok(ext!(clReleaseCommandBufferKHR_t(self.0)));
    }
}
