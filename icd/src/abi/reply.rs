//! The answer to an info query. Every query follows the rules here for null pointers and short buffers.

use std::ffi::c_void;

use bytemuck::NoUninit;
use niobe_handles::Object;
use niobe_runtime::{Ref, Result};
use opencl_sys::*;

use super::Out;
use super::entry::TrailingArguments;

/// Where the answer to a query goes.
pub struct Reply<'a> {
    room: usize,
    value: Out<'a, u8>,
    size: Out<'a, usize>,
}

impl<'a> TrailingArguments for Reply<'a> {
    type Arguments = (usize, Out<'a, c_void>, Out<'a, usize>);

    fn new((room, value, size): Self::Arguments) -> Result<Self> {
        Ok(Self {
            room,
            value: value.cast(),
            size,
        })
    }
}

impl<'a> Reply<'a> {
    /// Says that the answer has `size` bytes, and gives the place for them, which may be null.
    pub fn reserve(self, size: usize) -> Result<Out<'a, u8>> {
        self.announce(size)?;
        Ok(self.value)
    }

    fn announce(&self, size: usize) -> Result<()> {
        let room = self.room;
        ensure!(
            self.value.is_null() || size <= room,
            CL_INVALID_VALUE,
            "the answer has {size} bytes, and there is room for {room}"
        );
        self.size.set(size);
        Ok(())
    }

    /// The bytes that there is room for, if the value is asked for.
    pub fn room(&self) -> Option<usize> {
        (!self.value.is_null()).then_some(self.room)
    }

    pub fn value<T: NoUninit>(&self, value: T) -> Result<()> {
        self.list(&[value])
    }

    pub fn list<T: NoUninit>(&self, values: &[T]) -> Result<()> {
        self.announce(size_of_val(values))?;
        self.value.set_bytes(bytemuck::cast_slice(values));
        Ok(())
    }

    pub fn uint(&self, value: cl_uint) -> Result<()> {
        self.value(value)
    }

    pub fn ulong(&self, value: cl_ulong) -> Result<()> {
        self.value(value)
    }

    pub fn size(&self, value: usize) -> Result<()> {
        self.value(value)
    }

    pub fn flag(&self, value: bool) -> Result<()> {
        self.uint(value.into())
    }

    pub fn text(&self, text: impl AsRef<[u8]>) -> Result<()> {
        let text = text.as_ref();
        self.announce(text.len() + 1)?;
        self.value.set_bytes(text);
        self.value.set_at(text.len(), 0);
        Ok(())
    }

    /// A handle, or null. The application gains no reference.
    pub fn object<'o, T: Object>(&self, object: impl Into<Option<&'o Ref<T>>>) -> Result<()> {
        self.size(object.into().map_or(0, |object| object.handle().expose_provenance()))
    }

    pub fn objects<T: Object>(&self, objects: &[Ref<T>]) -> Result<()> {
        let handles: Vec<_> = objects
            .iter()
            .map(|object| object.handle().expose_provenance())
            .collect();
        self.list(&handles)
    }

    /// The failure of a query that `name` is not a parameter of.
    #[cold]
    pub fn unknown(&self, name: cl_uint) -> Result<()> {
        fail!(CL_INVALID_VALUE, "{name:#x} is not a parameter of this query")
    }
}

/// The bytes of a `cl_name_version`.
pub fn name_version(name: &str, version: cl_version) -> [u8; size_of::<cl_name_version>()] {
    let mut bytes = [0; size_of::<cl_name_version>()];
    let (number, text) = bytes.split_at_mut(size_of::<cl_version>());
    number.copy_from_slice(&version.to_ne_bytes());
    text[..name.len()].copy_from_slice(name.as_bytes());
    bytes
}
