//! Retain and release, which are the same for every type of object.

use niobe_runtime::{Ref, Result};

use crate::abi::{Borrowed, Named};

pub fn retain<T: Named>(object: Ref<T>) -> Result<()> {
    object.into_handle();
    Ok(())
}

pub fn release<T: Named>(object: Borrowed<T>) -> Result<()> {
    release_one(object).map(drop)
}

/// Takes away one of the application's references, and returns how many it has left.
#[inline]
pub fn release_one<T: Named>(object: Borrowed<T>) -> Result<u32> {
    let handle = object.handle();
    object.release().ok_or_else(|| {
        error!(
            T::INVALID,
            "the application has no reference to the {} {handle:p}",
            T::NAME
        )
    })
}
