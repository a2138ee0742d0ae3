//! The boundary with C.
//!
//! The types here can only be made from the arguments of a call, and they rely on what OpenCL asks of every caller: a
//! pointer that is not null is valid for the count or size that is passed with it. Handles are not trusted at all.
//! What is read through a pointer has the lifetime of the call, and only memory that OpenCL has the application keep
//! valid for longer becomes a `Span<'static>`.

mod argument;
mod callback;
#[macro_use]
pub mod entry;
mod enqueue;
mod foreign;
mod pointer;
mod reply;

pub use argument::{Ignored, Named, Released, lookup, lookup_all, lookup_any};
pub use callback::*;
pub use enqueue::Enqueue;
pub use entry::{Address, Nothing};
pub use foreign::{consume_descriptor, va_display};
pub use niobe_handles::{Borrowed, Handle};
pub use pointer::{In, Out};
pub use reply::{Reply, name_version};
