//! The application's functions, as closures that any thread may call.

use std::ffi::{CString, c_char, c_void};
use std::ptr;

use niobe_handles::Handle;
use niobe_host::rank::assert_none_held;
use niobe_runtime::Result;
use niobe_trace::{Category, span};
use opencl_sys::{CL_INVALID_VALUE, cl_int, cl_uint};

use super::argument::Argument;

/// A function of the application's, or null.
#[derive(Clone, Copy)]
pub struct Callback<F>(Option<F>);

/// What the application wants passed back to its function.
#[derive(Clone, Copy)]
pub struct UserData(usize);

pub type ContextCallback = Callback<unsafe extern "C" fn(*const c_char, *const c_void, usize, *mut c_void)>;
pub type EventCallback = Callback<unsafe extern "C" fn(Handle, cl_int, *mut c_void)>;
pub type ObjectCallback = Callback<unsafe extern "C" fn(Handle, *mut c_void)>;
pub type FreeCallback = Callback<unsafe extern "C" fn(Handle, cl_uint, *mut *mut c_void, *mut c_void)>;

impl<F: Copy> Argument for Callback<F> {
    type C = Option<F>;

    unsafe fn from_c(function: Option<F>) -> Result<Self> {
        Ok(Self(function))
    }
}

impl Argument for UserData {
    type C = *mut c_void;

    unsafe fn from_c(data: *mut c_void) -> Result<Self> {
        Ok(Self(data.expose_provenance()))
    }
}

impl UserData {
    fn pointer(self) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.0)
    }
}

impl<F> Callback<F> {
    fn required(self) -> Result<F> {
        self.0.ok_or_else(|| error!(CL_INVALID_VALUE, "the callback is null"))
    }

    fn optional(self, data: UserData) -> Result<Option<F>> {
        ensure!(
            self.0.is_some() || data.0 == 0,
            CL_INVALID_VALUE,
            "there is user data but no callback"
        );
        Ok(self.0)
    }
}

impl ContextCallback {
    pub fn bind(self, data: UserData) -> Result<Option<impl Fn(&str) + Send + Sync + 'static>> {
        Ok(self.optional(data)?.map(|function| {
            move |message: &str| {
                let message = CString::new(message.replace('\0', "")).unwrap_or_default();
                assert_none_held();
                // SAFETY: the application gave a function of this type, which OpenCL lets any thread call.
                unsafe { function(message.as_ptr(), ptr::null(), 0, data.pointer()) }
            }
        }))
    }
}

impl EventCallback {
    pub fn bind(self, data: UserData) -> Result<impl Fn(Handle, cl_int) + Send + 'static> {
        let function = self.required()?;
        Ok(move |event, status| {
            let _span = span(Category::Callback, "event callback");
            assert_none_held();
            // SAFETY: the application gave a function of this type, which OpenCL lets any thread call.
            unsafe { function(event, status, data.pointer()) }
        })
    }
}

impl ObjectCallback {
    pub fn bind(self, data: UserData) -> Result<impl Fn(Handle) + Send + 'static> {
        let function = self.required()?;
        Ok(move |object| {
            let _span = span(Category::Callback, "build or destructor callback");
            assert_none_held();
            // SAFETY: the application gave a function of this type, which OpenCL lets any thread call.
            unsafe { function(object, data.pointer()) }
        })
    }

    /// For a call that may go without one.
    pub fn bind_optional(self, data: UserData) -> Result<Option<impl Fn(Handle) + Send + 'static>> {
        self.optional(data)?.map(|_| self.bind(data)).transpose()
    }
}

impl FreeCallback {
    pub fn bind(self, data: UserData) -> Option<impl Fn(Handle, &[usize]) + Send + Sync + 'static> {
        let function = self.0?;
        Some(move |queue, addresses: &[usize]| {
            let mut pointers: Vec<*mut c_void> = addresses
                .iter()
                .map(|&address| ptr::with_exposed_provenance_mut(address))
                .collect();
            assert_none_held();
            // SAFETY: the application gave a function of this type, and the list has the stated length.
            unsafe { function(queue, pointers.len() as cl_uint, pointers.as_mut_ptr(), data.pointer()) }
        })
    }
}
