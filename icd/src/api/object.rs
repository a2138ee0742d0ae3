//! Retain and release, which are the same for every type of object.

use niobe_runtime::{Ref, Result};

use crate::abi::{Named, Released};

pub fn retain<T: Named>(object: Ref<T>) -> Result<()> {
    object.into_handle();
    Ok(())
}

pub fn release<T: Named>(_: Released<T>) -> Result<()> {
    Ok(())
}
