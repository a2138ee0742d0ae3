//! Reference-counted objects whose handles can be checked.
//!
//! Each type of object lives in its own [`Slab`]. A handle is the address of a slot: the ICD dispatch pointer, a magic
//! tag, the counts, then the object. An address is checked against the slab before anything is read through it, so a
//! wild pointer gives an error and not a crash.
//!
//! The application's references are counted apart from the driver's own ([`Ref`]). The object is dropped, and the tag
//! cleared, when the last of either kind goes.

mod reference;
mod slab;
mod slot;

pub use reference::{Borrowed, Ref, Weak};
pub use slab::Slab;
pub use slot::set_dispatch_table;

/// What the application holds: the address of a slot, or so it claims.
pub type Handle = *mut std::ffi::c_void;

/// A type that the application holds handles to. Implement it with [`object!`].
pub trait Object: Send + Sync + Sized + 'static {
    /// The tag of a live object.
    const MAGIC: u32;
    /// Whether a forked child may use its parent's objects. If not, their handles are invalid there.
    const SURVIVES_FORK: bool;

    /// Where all objects of the type live.
    fn slab() -> &'static Slab<Self>;
}

/// Implements [`Object`] with a four-letter tag.
#[macro_export]
macro_rules! object {
    ($type:ty, $magic:literal) => {
        $crate::object!($type, $magic, survives_fork = false);
    };
    ($type:ty, $magic:literal, survives_fork = $survives:literal) => {
        impl $crate::Object for $type {
            const MAGIC: u32 = u32::from_le_bytes(*$magic);
            const SURVIVES_FORK: bool = $survives;

            #[inline]
            fn slab() -> &'static $crate::Slab<Self> {
                static SLAB: $crate::Slab<$type> = $crate::Slab::new();
                &SLAB
            }
        }
    };
}

#[cfg(test)]
mod tests;
