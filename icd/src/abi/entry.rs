//! Turns a safe function into an entry point.
//!
//! The C signature follows from the function's: one argument for each [`Argument`], several for a final [`TrailingArguments`], and
//! a place for the status if the function creates something. The compiler checks it against the dispatch table's.
//! The entry point stops panics, and tells the cause of an error to the context and the log.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering};

use niobe_debug_flags as flags;
use niobe_handles::{Handle, Object};
use niobe_runtime::{Error, Ref, Result};
use opencl_sys::{CL_OUT_OF_RESOURCES, CL_SUCCESS, cl_int};

use super::argument::{Argument, context_of};

/// The C function `$name` that calls `$function`.
macro_rules! entry {
    ($name:ident, $function:expr) => {{
        struct Name;
        impl $crate::abi::entry::CallName for Name {
            const NAME: &str = stringify!($name);
        }
        $crate::abi::entry::Entry::<Name, _>::export($function)
    }};
}

pub trait CallName {
    const NAME: &str;
}

/// The last arguments of a family of calls, as one parameter.
pub trait TrailingArguments: Sized {
    type Arguments;

    fn new(arguments: Self::Arguments) -> Result<Self>;
}

/// A result that is all that the C function returns.
pub trait Returned: Sized {
    type C;

    fn to_c(result: std::result::Result<Self, cl_int>) -> Self::C;
}

/// A result whose status goes in a last argument.
pub trait Created {
    /// The pointer to return, and an error that comes with it.
    fn to_c(self) -> (*mut c_void, Option<Error>);
}

/// An address that is returned with its status.
pub struct Address(pub usize);

/// The result of a function that returns `void`.
pub struct Nothing;

impl Returned for () {
    type C = cl_int;

    fn to_c(result: std::result::Result<(), cl_int>) -> cl_int {
        result.err().unwrap_or(CL_SUCCESS)
    }
}

impl Returned for Nothing {
    type C = ();

    fn to_c(_: std::result::Result<Self, cl_int>) {}
}

/// An address that has no status, and is null on failure.
impl Returned for usize {
    type C = *mut c_void;

    fn to_c(result: std::result::Result<usize, cl_int>) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(result.unwrap_or(0))
    }
}

impl Created for Address {
    fn to_c(self) -> (*mut c_void, Option<Error>) {
        (std::ptr::with_exposed_provenance_mut(self.0), None)
    }
}

impl<T: Object> Created for Ref<T> {
    fn to_c(self) -> (*mut c_void, Option<Error>) {
        (self.into_handle(), None)
    }
}

/// An object that the application gets even if the call fails.
impl<T: Object> Created for (Ref<T>, Result<()>) {
    fn to_c(self) -> (*mut c_void, Option<Error>) {
        (self.0.into_handle(), self.1.err())
    }
}

/// Runs the `body` of the call `name`, whose first argument is `subject`.
fn guard<R>(name: &'static str, subject: Handle, body: impl FnOnce() -> Result<R>) -> std::result::Result<R, cl_int> {
    let observation = IS_OBSERVED.load(Ordering::Relaxed).then(|| Observation::start(name));
    let result = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|_| Err(internal_error()));
    let result = result.map_err(|error| report(name, subject, error));
    if let Some(observation) = observation {
        observation.end(*result.as_ref().err().unwrap_or(&CL_SUCCESS));
    }
    result
}

/// Whether calls are logged or traced. It stands for both flags, so that a call pays for one test.
static IS_OBSERVED: AtomicBool = AtomicBool::new(false);

/// Reads the flags that concern every call.
pub fn read_flags() {
    IS_OBSERVED.store(flags::LogApiCalls.get() || niobe_trace::is_on(), Ordering::Relaxed);
}

/// A call that is logged or traced.
struct Observation {
    name: &'static str,
    _span: Option<niobe_trace::Span>,
}

impl Observation {
    #[cold]
    fn start(name: &'static str) -> Box<Self> {
        Box::new(Self {
            name,
            _span: niobe_trace::span(niobe_trace::Category::Call, name),
        })
    }

    #[cold]
    #[allow(clippy::boxed_local, reason = "the box is freed here, off the path of every call")]
    fn end(self: Box<Self>, status: cl_int) {
        if flags::LogApiCalls.get() {
            flags::report!("{} returned {status}", self.name);
        }
    }
}

#[cold]
fn internal_error() -> Error {
    error!(
        CL_OUT_OF_RESOURCES,
        "the driver has a bug, which it has described on stderr"
    )
}

#[cold]
fn report(name: &str, subject: Handle, error: Error) -> cl_int {
    let code = error.code();
    if flags::PrintDebugMessages.get() {
        flags::report!("{name} failed with {code}: {error}");
    }
    if let Some(context) = context_of(error.subject().unwrap_or(subject)) {
        context
            .diagnostics
            .report(format_args!("{name} failed with {code}: {error}"));
    }
    code
}

/// Like [`guard`], for a call that writes its status to `status`.
///
/// # Safety
/// `status` must be null or writable.
unsafe fn create<R: Created>(
    name: &'static str,
    subject: Handle,
    status: *mut cl_int,
    body: impl FnOnce() -> Result<R>,
) -> Handle {
    let mut created = null_mut();
    let result = guard(name, subject, || {
        let error;
        (created, error) = body()?.to_c();
        error.map_or(Ok(()), Err)
    });
    if !status.is_null() {
        // SAFETY: as promised.
        unsafe { status.write_unaligned(Returned::to_c(result)) };
    }
    created
}

/// The function whose type is `F`.
fn function<F: Copy>() -> F {
    const {
        assert!(
            size_of::<F>() == 0,
            "an entry point must be a function, not a pointer or a closure with state"
        )
    };
    // SAFETY: it has no bytes, and `Entry::export` was given a value of it.
    unsafe { std::mem::zeroed() }
}

/// A function that can be an entry point. `Shape` only keeps the implementations apart.
pub trait Entry<Name, Shape> {
    type Pointer;

    fn export(self) -> Option<Self::Pointer>;
}

/// A type of entry point that is never offered.
pub trait Refusal {
    /// One that fails with `CODE` whatever it is passed.
    fn refuse<const CODE: cl_int>() -> Self;
}

/// The first of some handles, or null.
macro_rules! first {
    () => {
        null_mut()
    };
    ($first:expr $(, $rest:expr)*) => {
        $first
    };
}

/// Implements [`Entry`] for functions with these arguments, and with the trailing ones in brackets if there are any.
macro_rules! shape {
    ($($A:ident $a:ident)* [$($S:ident: $($T:ident $t:ident)*)?]) => {
        impl<Name, F, R, $($A,)* $($S, $($T,)*)?> Entry<Name, (fn($($A,)*) -> R, ($($S, $($T,)*)?))> for F
        where
            Name: CallName, F: Fn($($A,)* $($S)?) -> Result<R> + Copy, R: Returned,
            $($A: Argument,)* $($S: TrailingArguments<Arguments = ($($T,)*)>, $($T: Argument,)*)?
        {
            type Pointer = unsafe extern "C" fn($($A::C,)* $($($T::C,)*)?) -> R::C;

            fn export(self) -> Option<Self::Pointer> {
                unsafe extern "C" fn call<Name, F, R, $($A,)* $($S, $($T,)*)?>($($a: $A::C,)* $($($t: $T::C,)*)?) -> R::C
                where
                    Name: CallName, F: Fn($($A,)* $($S)?) -> Result<R> + Copy, R: Returned,
                    $($A: Argument,)* $($S: TrailingArguments<Arguments = ($($T,)*)>, $($T: Argument,)*)?
                {
                    // SAFETY: these are the arguments of the running call, and the function gets them by value.
                    #[allow(unused_unsafe, reason = "a call may have no arguments")]
                    let body = || unsafe { function::<F>()($($A::from_c($a)?,)* $($S::new(($($T::from_c($t)?,)*))?)?) };
                    R::to_c(guard(Name::NAME, first!($($A::handle($a)),*), body))
                }
                Some(call::<Name, F, R, $($A,)* $($S, $($T,)*)?>)
            }
        }

        impl<Name, F, R, $($A,)* $($S, $($T,)*)?> Entry<Name, (fn($($A,)*) -> R, ($($S, $($T,)*)?), cl_int)> for F
        where
            Name: CallName, F: Fn($($A,)* $($S)?) -> Result<R> + Copy, R: Created,
            $($A: Argument,)* $($S: TrailingArguments<Arguments = ($($T,)*)>, $($T: Argument,)*)?
        {
            type Pointer = unsafe extern "C" fn($($A::C,)* $($($T::C,)*)? *mut cl_int) -> Handle;

            fn export(self) -> Option<Self::Pointer> {
                unsafe extern "C" fn call<Name, F, R, $($A,)* $($S, $($T,)*)?>(
                    $($a: $A::C,)* $($($t: $T::C,)*)? status: *mut cl_int,
                ) -> Handle
                where
                    Name: CallName, F: Fn($($A,)* $($S)?) -> Result<R> + Copy, R: Created,
                    $($A: Argument,)* $($S: TrailingArguments<Arguments = ($($T,)*)>, $($T: Argument,)*)?
                {
                    // SAFETY: these are the arguments of the running call, and the function gets them by value.
                    unsafe {
                        let body = || function::<F>()($($A::from_c($a)?,)* $($S::new(($($T::from_c($t)?,)*))?)?);
                        create(Name::NAME, first!($($A::handle($a)),*), status, body)
                    }
                }
                Some(call::<Name, F, R, $($A,)* $($S, $($T,)*)?>)
            }
        }
    };
}

/// Implements [`Entry`] and [`Refusal`] for this many arguments and for each smaller number.
macro_rules! shapes {
    () => {
        shape!([]);
    };
    ($First:ident $first:ident $($A:ident $a:ident)*) => {
        shape!($First $first $($A $a)* []);
        shape!($First $first $($A $a)* [S: X x Y y Z z]);
        shape!($First $first $($A $a)* [S: W w X x Y y Z z]);

        impl<$First, $($A,)*> Refusal for Option<unsafe extern "C" fn($First, $($A,)*) -> cl_int> {
            fn refuse<const CODE: cl_int>() -> Self {
                extern "C" fn call<const CODE: cl_int, $First, $($A,)*>(_: $First, $(_: $A,)*) -> cl_int {
                    CODE
                }
                Some(call::<CODE, $First, $($A,)*>)
            }
        }

        impl<$First, $($A,)*> Refusal for Option<unsafe extern "C" fn($First, $($A,)* *mut cl_int) -> Handle> {
            fn refuse<const CODE: cl_int>() -> Self {
                unsafe extern "C" fn call<const CODE: cl_int, $First, $($A,)*>(_: $First, $(_: $A,)* status: *mut cl_int) -> Handle {
                    // SAFETY: it is an argument of the running call.
                    _ = unsafe { super::Out::from_c(status) }.map(|status| status.set(CODE));
                    null_mut()
                }
                Some(call::<CODE, $First, $($A,)*>)
            }
        }

        shapes!($($A $a)*);
    };
}

shapes!(A a B b C c D d E e G g H h I i J j K k L l M m N n O o P p);
