//! The child's side of a [`Run`](crate::Run): the same executable, started again to call one function.
//!
//! The function is called before `main`, so the child has one thread and prints only what the test prints.

use std::fmt::Debug;
use std::str::FromStr;
use std::{env, mem, panic, process};

pub(crate) const BODY_VARIABLE: &str = "E2E_BODY";
pub(crate) const INPUT_VARIABLE: &str = "E2E_INPUT";
const PANIC_STATUS: i32 = 101;

#[used]
#[unsafe(link_section = ".init_array")]
static ENTER: extern "C" fn() = enter;

/// Names a function by its distance from [`ENTER`], which is the same wherever the executable is loaded.
pub(crate) fn offset_of(body: fn()) -> usize {
    (body as usize).wrapping_sub(anchor())
}

fn anchor() -> usize {
    (&raw const ENTER).expose_provenance()
}

extern "C" fn enter() {
    let Some(offset) = env::var(BODY_VARIABLE).ok().and_then(|offset| offset.parse().ok()) else {
        return;
    };
    // SAFETY: the parent is this same executable, and took the offset from a `fn()` with `offset_of`.
    let body = unsafe { mem::transmute::<usize, fn()>(anchor().wrapping_add(offset)) };
    process::exit(if panic::catch_unwind(body).is_ok() {
        0
    } else {
        PANIC_STATUS
    });
}

/// In a test's body: the value that was given to [`Run::input`](crate::Run::input).
pub fn input<T: FromStr<Err: Debug>>() -> T {
    env::var(INPUT_VARIABLE)
        .expect("the run has an input")
        .parse()
        .expect("the input has this type")
}
