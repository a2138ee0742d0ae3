//! Commands, each written once for three ways of enqueueing it.
//!
//! | Form | Wait list | Gives |
//! |---|---|---|
//! | `queue.marker()` | none | nothing: no event is asked for |
//! | `queue.after(&[&event]).marker()` | as given | the event |
//! | `queue.tried().marker()`, `queue.after(..).tried().marker()` | as given | the event or the error |

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use bytemuck::Pod;
use cl3::ext::{CL_BLOCKING, cl_command_queue, cl_event, cl_int, cl_map_flags, cl_uint};

use crate::{Event, Kernel, Mem, Pointer, Queue, check, cl, list, ok};

/// The sizes of a launch. A number or an array of numbers is a global size alone.
#[derive(Clone, Copy, Debug)]
pub struct NdRange<const N: usize> {
    global: [usize; N],
    local: Option<[usize; N]>,
    offset: Option<[usize; N]>,
}

impl<const N: usize> NdRange<N> {
    /// A global size with a chosen local size.
    pub fn grouped(global: [usize; N], local: [usize; N]) -> Self {
        Self {
            global,
            local: Some(local),
            offset: None,
        }
    }

    /// Adds a global offset.
    pub fn offset(self, offset: [usize; N]) -> Self {
        Self {
            offset: Some(offset),
            ..self
        }
    }
}

impl<const N: usize> From<[usize; N]> for NdRange<N> {
    fn from(global: [usize; N]) -> Self {
        Self {
            global,
            local: None,
            offset: None,
        }
    }
}

impl From<usize> for NdRange<1> {
    fn from(global: usize) -> Self {
        [global].into()
    }
}

/// A way of putting commands on a queue. Offsets and sizes are in bytes.
pub trait Enqueue {
    /// What enqueueing gives.
    type Output;

    /// Enqueues any command. `call` gets the queue and the three arguments that every `clEnqueue*` call ends with.
    #[track_caller]
    fn enqueue(
        &self,
        call: impl FnOnce(cl_command_queue, cl_uint, *const cl_event, *mut cl_event) -> cl_int,
    ) -> Self::Output;

    /// Launches a kernel.
    #[track_caller]
    fn launch<const N: usize>(&self, kernel: &Kernel, range: impl Into<NdRange<N>>) -> Self::Output {
        let NdRange { global, local, offset } = range.into();
        let [local, offset] = [&local, &offset].map(|sizes| sizes.as_ref().map_or(null(), |sizes| sizes.as_ptr()));
        self.enqueue(|queue, count, waits, event| {
            let (kernel, global) = (kernel.raw(), global.as_ptr());
            cl!(clEnqueueNDRangeKernel(
                queue,
                kernel,
                N as cl_uint,
                offset,
                global,
                local,
                count,
                waits,
                event
            ))
        })
    }

    /// Reads, blocking.
    #[track_caller]
    fn read<T: Pod>(&self, buffer: &Mem, offset: usize, values: &mut [T]) -> Self::Output {
        let (size, host) = (size_of_val(values), values.as_mut_ptr().cast());
        self.enqueue(|queue, count, waits, event| {
            cl!(clEnqueueReadBuffer(
                queue,
                buffer.raw(),
                CL_BLOCKING,
                offset,
                size,
                host,
                count,
                waits,
                event
            ))
        })
    }

    /// Writes, blocking.
    #[track_caller]
    fn write<T: Pod>(&self, buffer: &Mem, offset: usize, values: &[T]) -> Self::Output {
        let (size, host) = (size_of_val(values), values.as_ptr().cast());
        self.enqueue(|queue, count, waits, event| {
            cl!(clEnqueueWriteBuffer(
                queue,
                buffer.raw(),
                CL_BLOCKING,
                offset,
                size,
                host,
                count,
                waits,
                event
            ))
        })
    }

    /// Copies between buffers, each given with its offset.
    #[track_caller]
    fn copy(&self, from: (&Mem, usize), to: (&Mem, usize), size: usize) -> Self::Output {
        self.enqueue(|queue, count, waits, event| {
            cl!(clEnqueueCopyBuffer(
                queue,
                from.0.raw(),
                to.0.raw(),
                from.1,
                to.1,
                size,
                count,
                waits,
                event
            ))
        })
    }

    /// Fills part of a buffer with a pattern.
    #[track_caller]
    fn fill<T: Pod>(&self, buffer: &Mem, pattern: &[T], offset: usize, size: usize) -> Self::Output {
        let (pattern, length) = (pattern.as_ptr().cast(), size_of_val(pattern));
        self.enqueue(|queue, count, waits, event| {
            cl!(clEnqueueFillBuffer(
                queue,
                buffer.raw(),
                pattern,
                length,
                offset,
                size,
                count,
                waits,
                event
            ))
        })
    }

    /// Maps part of a buffer, blocking.
    #[track_caller]
    fn map(&self, buffer: &Mem, flags: cl_map_flags, offset: usize, size: usize) -> (Pointer, Self::Output) {
        let (mut mapped, buffer) = (null_mut(), buffer.raw());
        let output = self.enqueue(|queue, count, waits, event| {
            let mut status = 0;
            mapped = cl!(clEnqueueMapBuffer(
                queue,
                buffer,
                CL_BLOCKING,
                flags,
                offset,
                size,
                count,
                waits,
                event,
                &mut status
            ));
            status
        });
        (Pointer(mapped), output)
    }

    /// Ends a mapping.
    #[track_caller]
    fn unmap(&self, memory: &Mem, mapped: *mut c_void) -> Self::Output {
        self.enqueue(|queue, count, waits, event| {
            cl!(clEnqueueUnmapMemObject(
                queue,
                memory.raw(),
                mapped,
                count,
                waits,
                event
            ))
        })
    }

    /// Enqueues a marker.
    #[track_caller]
    fn marker(&self) -> Self::Output {
        self.enqueue(|queue, count, waits, event| cl!(clEnqueueMarkerWithWaitList(queue, count, waits, event)))
    }

    /// Enqueues a barrier.
    #[track_caller]
    fn barrier(&self) -> Self::Output {
        self.enqueue(|queue, count, waits, event| cl!(clEnqueueBarrierWithWaitList(queue, count, waits, event)))
    }
}

impl Queue {
    /// Enqueues with a wait list, which may be empty, and asks for an event.
    pub fn after<'a>(&'a self, waits: &[&Event]) -> After<'a> {
        After {
            queue: self,
            waits: waits.iter().map(|event| event.raw()).collect(),
        }
    }

    /// Enqueues a command that may be refused.
    pub fn tried(&self) -> Tried<'_> {
        self.after(&[]).tried()
    }

    /// Submits what is queued.
    #[track_caller]
    pub fn flush(&self) {
        ok(cl!(clFlush(self.raw())));
    }

    /// Waits for what is queued.
    #[track_caller]
    pub fn finish(&self) {
        ok(cl!(clFinish(self.raw())));
    }
}

impl Enqueue for Queue {
    type Output = ();

    fn enqueue(&self, call: impl FnOnce(cl_command_queue, cl_uint, *const cl_event, *mut cl_event) -> cl_int) {
        ok(call(self.raw(), 0, null(), null_mut()));
    }
}

/// See [`Queue::after`].
pub struct After<'a> {
    queue: &'a Queue,
    waits: Vec<cl_event>,
}

impl<'a> After<'a> {
    /// Enqueues a command that may be refused.
    pub fn tried(self) -> Tried<'a> {
        Tried(self)
    }

    fn call(
        &self,
        call: impl FnOnce(cl_command_queue, cl_uint, *const cl_event, *mut cl_event) -> cl_int,
    ) -> (cl_int, cl_event) {
        let mut event = null_mut();
        (
            call(
                self.queue.raw(),
                self.waits.len() as cl_uint,
                list(&self.waits),
                &raw mut event,
            ),
            event,
        )
    }
}

impl Enqueue for After<'_> {
    type Output = Event;

    fn enqueue(&self, call: impl FnOnce(cl_command_queue, cl_uint, *const cl_event, *mut cl_event) -> cl_int) -> Event {
        let (status, event) = self.call(call);
        ok(status);
        Event::from_raw(event)
    }
}

/// See [`Queue::tried`].
pub struct Tried<'a>(After<'a>);

impl Enqueue for Tried<'_> {
    type Output = Result<Event, cl_int>;

    fn enqueue(
        &self,
        call: impl FnOnce(cl_command_queue, cl_uint, *const cl_event, *mut cl_event) -> cl_int,
    ) -> Self::Output {
        let (status, event) = self.0.call(call);
        check(status).map(|()| Event::from_raw(event))
    }
}
