//! The OpenCL C interface: dispatch table, handles and argument checks.
//!
//! `api` has the entry points, as safe functions that read like their pages of the specification. `abi` turns them
//! into C functions, and holds all that touches the application's pointers.

#[macro_use]
extern crate niobe_runtime;

#[macro_use]
mod abi;
mod api;
mod compiler_helper;
mod dispatch;
mod exports;
