//! How each type of parameter is made from its C argument.

use niobe_handles::{Borrowed, Handle, Object};
use niobe_runtime::{
    CommandBuffer, Context, Device, Error, Event, Kernel, Mem, Platform, Program, Queue, Ref, Result, Sampler,
};
use opencl_sys::*;

use super::In;

/// A parameter of an entry point.
pub trait Argument: Sized {
    /// What the application passes.
    type C: Copy;

    /// # Safety
    /// `value` must be an argument of the running call, and the result must not outlive that. An entry point
    /// ensures this by leaving the lifetimes of its parameters elided, which makes it generic over them.
    unsafe fn from_c(value: Self::C) -> Result<Self>;

    /// The handle that `value` is, if it is one.
    fn handle(_value: Self::C) -> Handle {
        std::ptr::null_mut()
    }
}

/// An object with a name and an error of its own.
pub trait Named: Object {
    const NAME: &str;
    const INVALID: cl_int;
}

macro_rules! named {
    ($($type:ty: $name:literal, $invalid:ident;)*) => {
        $(impl Named for $type {
            const NAME: &str = $name;
            const INVALID: cl_int = $invalid;
        })*
    };
}

named! {
    Platform: "platform", CL_INVALID_PLATFORM;
    Device: "device", CL_INVALID_DEVICE;
    Context: "context", CL_INVALID_CONTEXT;
    Queue: "command queue", CL_INVALID_COMMAND_QUEUE;
    Mem: "memory object", CL_INVALID_MEM_OBJECT;
    Sampler: "sampler", CL_INVALID_SAMPLER;
    Program: "program", CL_INVALID_PROGRAM;
    Kernel: "kernel", CL_INVALID_KERNEL;
    Event: "event", CL_INVALID_EVENT;
    CommandBuffer: "command buffer", CL_INVALID_COMMAND_BUFFER_KHR;
}

/// The context of the object that `handle` names, whatever its type.
pub(super) fn context_of(handle: Handle) -> Option<Ref<Context>> {
    fn through<T: Object>(handle: Handle, context: fn(&T) -> &Ref<Context>) -> Option<Ref<Context>> {
        Ref::from_handle(handle).map(|object| context(&object).clone())
    }
    Ref::from_handle(handle)
        .or_else(|| through(handle, Queue::context))
        .or_else(|| through(handle, Mem::context))
        .or_else(|| through(handle, |sampler: &Sampler| &sampler.context))
        .or_else(|| through(handle, Program::context))
        .or_else(|| through(handle, Kernel::context))
        .or_else(|| through(handle, Event::context))
        .or_else(|| through(handle, CommandBuffer::context))
}

#[cold]
fn invalid<T: Named>(handle: Handle) -> Error {
    error!(T::INVALID, "{handle:p} is not a live {}", T::NAME)
}

/// The object that `handle` names.
pub fn lookup<T: Named>(handle: Handle) -> Result<Ref<T>> {
    Ref::from_handle(handle).ok_or_else(|| invalid::<T>(handle))
}

/// The objects of a list that must not be empty.
pub fn lookup_all<T: Named, List: FromIterator<Ref<T>>>(count: cl_uint, list: In<Handle>) -> Result<List> {
    list.list(count, "the list")?.iter().copied().map(lookup).collect()
}

/// The objects of a list that may be left out.
pub fn lookup_any<T: Named, List: FromIterator<Ref<T>>>(count: cl_uint, list: In<Handle>) -> Result<List> {
    let handles = list.optional_list(count, "the list")?;
    handles.iter().copied().map(lookup).collect()
}

impl<T: Named> Argument for Ref<T> {
    type C = Handle;

    unsafe fn from_c(handle: Handle) -> Result<Self> {
        lookup(handle)
    }

    fn handle(handle: Handle) -> Handle {
        handle
    }
}

impl<T: Named> Argument for Option<Ref<T>> {
    type C = Handle;

    unsafe fn from_c(handle: Handle) -> Result<Self> {
        (!handle.is_null()).then(|| lookup(handle)).transpose()
    }
}

/// For queries and other short calls that run none of the application's callbacks, since one could release the object.
impl<T: Named> Argument for Borrowed<'_, T> {
    type C = Handle;

    unsafe fn from_c(handle: Handle) -> Result<Self> {
        // SAFETY: the application keeps what it passes alive for the call, which the result does not outlive.
        unsafe { Ref::borrow(handle) }.ok_or_else(|| invalid::<T>(handle))
    }

    fn handle(handle: Handle) -> Handle {
        handle
    }
}

/// The reference that the application gives up in a `clRelease*` call.
pub struct Released<T: Named> {
    pub object: Ref<T>,
    /// Whether the application has no other.
    pub was_last: bool,
}

impl<T: Named> Argument for Released<T> {
    type C = Handle;

    unsafe fn from_c(handle: Handle) -> Result<Self> {
        // SAFETY: a release has no other argument, and the calls that borrow run no callback that could make one.
        let Some((object, left)) = (unsafe { Ref::take_from_application(handle) }) else {
            lookup::<T>(handle)?;
            fail!(
                T::INVALID,
                "the application has no reference to the {} {handle:p}",
                T::NAME
            );
        };
        Ok(Self {
            object,
            was_last: left == 0,
        })
    }

    fn handle(handle: Handle) -> Handle {
        handle
    }
}

/// An argument that the entry point has no use for.
pub struct Ignored<T>(std::marker::PhantomData<T>);

impl<T: Copy> Argument for Ignored<T> {
    type C = T;

    unsafe fn from_c(_: T) -> Result<Self> {
        Ok(Self(std::marker::PhantomData))
    }
}

impl Argument for bool {
    type C = cl_bool;

    unsafe fn from_c(value: cl_bool) -> Result<Self> {
        Ok(value != CL_FALSE)
    }
}

macro_rules! as_they_are {
    ($($type:ty),*) => {
        $(impl Argument for $type {
            type C = Self;

            unsafe fn from_c(value: Self) -> Result<Self> {
                Ok(value)
            }
        })*
    };
}

as_they_are!(i32, u32, u64, usize, Handle);
