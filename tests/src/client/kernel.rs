//! Building programs and setting kernel arguments.

use std::ffi::CString;
use std::ptr::{null, null_mut};

use bytemuck::Pod;
use cl3::ext::{CL_PROGRAM_BUILD_LOG, cl_int, cl_uint};

use crate::{Device, Info, Kernel, Mem, Program, Sampler, check, cl, create, ok};

impl Program {
    /// Builds for all devices of the context.
    pub fn build(&self, options: impl AsRef<[u8]>) -> Result<(), cl_int> {
        let options = CString::new(options.as_ref()).expect("the options hold no zero byte");
        check(cl!(clBuildProgram(
            self.raw(),
            0,
            null(),
            options.as_ptr(),
            None,
            null_mut()
        )))
    }

    /// The queries of `clGetProgramBuildInfo`.
    pub fn build_info(&self, device: Device) -> impl Info {
        move |name, size, value, size_ret| {
            cl!(clGetProgramBuildInfo(
                self.raw(),
                device.raw(),
                name,
                size,
                value,
                size_ret
            ))
        }
    }

    /// The build log.
    pub fn log(&self, device: Device) -> String {
        self.build_info(device).info_text(CL_PROGRAM_BUILD_LOG)
    }

    /// One of its kernels.
    #[track_caller]
    pub fn kernel(&self, name: &str) -> Kernel {
        let name = CString::new(name).expect("the name holds no zero byte");
        Kernel::from_raw(create!(clCreateKernel(self.raw(), name.as_ptr())).expect("the program has this kernel"))
    }
}

impl Kernel {
    /// Sets the arguments in order: `kernel.args(&[&buffer, &3u32, &Local(256)])`.
    #[track_caller]
    pub fn args(&self, arguments: &[&dyn Argument]) -> &Self {
        for (index, argument) in (0..).zip(arguments) {
            ok(argument.set(self, index));
        }
        self
    }

    /// The queries of `clGetKernelWorkGroupInfo`.
    pub fn work_group_info(&self, device: Device) -> impl Info {
        move |name, size, value, size_ret| {
            cl!(clGetKernelWorkGroupInfo(
                self.raw(),
                device.raw(),
                name,
                size,
                value,
                size_ret
            ))
        }
    }
}

/// Something that a kernel can be given.
pub trait Argument {
    /// Sets it as argument `index`.
    fn set(&self, kernel: &Kernel, index: cl_uint) -> cl_int;
}

/// So many bytes of local memory.
pub struct Local(pub usize);

impl Argument for Local {
    fn set(&self, kernel: &Kernel, index: cl_uint) -> cl_int {
        cl!(clSetKernelArg(kernel.raw(), index, self.0, null()))
    }
}

/// Any plain data, such as an array for a vector or a struct.
pub struct Value<T>(pub T);

impl<T: Pod> Argument for Value<T> {
    fn set(&self, kernel: &Kernel, index: cl_uint) -> cl_int {
        cl!(clSetKernelArg(
            kernel.raw(),
            index,
            size_of::<T>(),
            (&raw const self.0).cast()
        ))
    }
}

macro_rules! passed_by_value {
    ($($type:ty),*) => {$(
        impl Argument for $type {
            fn set(&self, kernel: &Kernel, index: cl_uint) -> cl_int {
                cl!(clSetKernelArg(kernel.raw(), index, size_of::<Self>(), std::ptr::from_ref(self).cast()))
            }
        }
    )*};
}

passed_by_value!(i8, u8, i16, u16, i32, u32, i64, u64, f32, f64, Mem, Sampler);
