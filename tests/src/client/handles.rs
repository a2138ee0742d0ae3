//! One type per kind of handle. A counted handle owns one reference: cloning retains and dropping releases.

use std::ffi::c_void;
use std::ptr::null_mut;

use bytemuck::Pod;
use cl3::ext::{cl_int, cl_uint};

use crate::{cl, ok};

/// An object with a `clGet*Info` call.
pub trait Info {
    /// The call itself.
    fn query(&self, parameter: cl_uint, size: usize, value: *mut c_void, size_ret: *mut usize) -> cl_int;

    /// A parameter that is an array. Ask for handles as `usize`.
    #[track_caller]
    fn info_list<T: Pod>(&self, parameter: cl_uint) -> Vec<T> {
        let mut size = 0;
        ok(self.query(parameter, 0, null_mut(), &raw mut size));
        assert_eq!(size % size_of::<T>(), 0, "parameter {parameter:#x} has {size} bytes");
        let mut values = vec![T::zeroed(); size / size_of::<T>()];
        if size > 0 {
            ok(self.query(parameter, size, values.as_mut_ptr().cast(), null_mut()));
        }
        values
    }

    /// A parameter that is one value.
    #[track_caller]
    fn info<T: Pod>(&self, parameter: cl_uint) -> T {
        let (mut value, mut size) = (T::zeroed(), 0);
        ok(self.query(parameter, size_of::<T>(), (&raw mut value).cast(), &raw mut size));
        assert_eq!(size, size_of::<T>(), "the size of parameter {parameter:#x}");
        value
    }

    /// A parameter that is a string.
    #[track_caller]
    fn info_text(&self, parameter: cl_uint) -> String {
        let mut bytes = self.info_list::<u8>(parameter);
        assert_eq!(bytes.pop(), Some(0), "parameter {parameter:#x} ends in a zero");
        String::from_utf8(bytes).expect("the text is UTF-8")
    }
}

/// A function with the last four arguments of a `clGet*Info` call serves for the queries that take more.
impl<F: Fn(cl_uint, usize, *mut c_void, *mut usize) -> cl_int> Info for F {
    fn query(&self, parameter: cl_uint, size: usize, value: *mut c_void, size_ret: *mut usize) -> cl_int {
        self(parameter, size, value, size_ret)
    }
}

macro_rules! handle {
    ($(#[$meta:meta])* $name:ident, $query:ident $(, $retain:ident, $release:ident)?) => {
        $(#[$meta])*
        #[derive(Debug, PartialEq, Eq)]
        #[repr(transparent)]
        pub struct $name(usize);

        impl $name {
            /// Takes over a handle, with one reference if it is counted.
            pub fn from_raw(handle: *mut c_void) -> Self {
                assert!(!handle.is_null(), "a successful call gave a null handle");
                Self(handle as usize)
            }

            /// The handle, for a direct call.
            pub fn raw(&self) -> *mut c_void {
                self.0 as *mut c_void
            }
        }

        impl Info for $name {
            fn query(&self, parameter: cl_uint, size: usize, value: *mut c_void, size_ret: *mut usize) -> cl_int {
                cl!($query(self.raw(), parameter, size, value, size_ret))
            }
        }

        $(
            impl $name {
                /// Gives up the reference without releasing it.
                pub fn into_raw(self) -> *mut c_void {
                    std::mem::ManuallyDrop::new(self).raw()
                }
            }

            impl Clone for $name {
                fn clone(&self) -> Self {
                    ok(cl!($retain(self.raw())));
                    Self(self.0)
                }
            }

            impl Drop for $name {
                fn drop(&mut self) {
                    // A release may wait for work that a failed test has left blocked.
                    if !std::thread::panicking() {
                        ok(cl!($release(self.raw())));
                    }
                }
            }
        )?
    };
}

handle! {
    /// A `cl_platform_id`.
    #[derive(Clone, Copy)]
    Platform, clGetPlatformInfo
}
handle! {
    /// A `cl_device_id`.
    #[derive(Clone, Copy)]
    Device, clGetDeviceInfo
}
handle! {
    /// A `cl_context`.
    Context, clGetContextInfo, clRetainContext, clReleaseContext
}
handle! {
    /// A `cl_command_queue`.
    Queue, clGetCommandQueueInfo, clRetainCommandQueue, clReleaseCommandQueue
}
handle! {
    /// A `cl_mem`.
    Mem, clGetMemObjectInfo, clRetainMemObject, clReleaseMemObject
}
handle! {
    /// A `cl_sampler`.
    Sampler, clGetSamplerInfo, clRetainSampler, clReleaseSampler
}
handle! {
    /// A `cl_program`.
    Program, clGetProgramInfo, clRetainProgram, clReleaseProgram
}
handle! {
    /// A `cl_kernel`.
    Kernel, clGetKernelInfo, clRetainKernel, clReleaseKernel
}
handle! {
    /// A `cl_event`.
    Event, clGetEventInfo, clRetainEvent, clReleaseEvent
}
