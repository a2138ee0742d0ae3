//! The boundary with C.
//!
//! The types here can only be made from the arguments of a call, and they rely on what OpenCL asks of every caller: a
//! pointer that is not null is valid for the count or size that is passed with it. Handles are not trusted at all.

mod argument;
mod callback;
#[macro_use]
pub mod entry;
mod foreign;
mod pointer;
mod reply;
mod sequel;

pub use argument::{Ignored, Named, borrow, lookup, lookup_all};
pub use callback::*;
pub use entry::{Address, Nothing};
pub use foreign::{consume_descriptor, va_display};
pub use niobe_handles::{Borrowed, Handle};
pub use pointer::{In, Out};
pub use reply::{Reply, name_version};
pub use sequel::Enqueue;
