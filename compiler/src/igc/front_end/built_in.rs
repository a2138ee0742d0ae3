//! The front end's built-in headers, in the memory of its libraries.
//!
//! No option replaces these headers. But the libraries export them as writable data, and hand clang that memory for
//! each build: see `pch_mgr.cpp` in opencl-clang and `LoadBuffer.cpp` in IGC. So they are edited in place.

use std::ffi::{CStr, c_char};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::Path;

/// A built-in header that can be replaced.
pub(super) struct BuiltInHeader {
    pub original: &'static [u8],
    memory: &'static mut [u8],
}

impl BuiltInHeader {
    /// `opencl-c.h` and `CTHeader.h`, unless the front end at `path` keeps them in another way.
    ///
    /// # Safety
    /// It is called only once, and the front end never runs during [`BuiltInHeader::replace`].
    pub unsafe fn find(path: &Path) -> Option<[Self; 2]> {
        // SAFETY: `path` is IGC's front end, which stays loaded for ever. These symbols are two C strings and a size.
        unsafe {
            let library = std::mem::ManuallyDrop::new(libloading::Library::new(path).ok()?);
            let text = |name: &str| Self::at(*library.get::<*mut c_char>(name).ok()?);
            let (standard, intel) = (text("PCM_OPENCL_C_H")?, text("IDR_CTH_H_H_133")?);
            // opencl-clang would work on a copy of a header that does not end where its size says.
            let size = library.get::<*const u32>("PCM_OPENCL_C_H_size").ok()?.read();
            (standard.original.len() == size as usize).then_some([standard, intel])
        }
    }

    /// # Safety
    /// `start` is a C string that lives for ever, and to which there is no reference.
    unsafe fn at(start: *mut c_char) -> Option<Self> {
        let (reader, mut writer) = io::pipe().ok()?;
        // SAFETY: the caller vouches for the string. Reading its own first byte into it changes nothing, and fails with
        // `EFAULT` if the memory is read-only.
        unsafe {
            let original = CStr::from_ptr(start).to_bytes().to_vec();
            writer.write_all(original.get(..1)?).ok()?;
            (libc::read(reader.as_raw_fd(), start.cast(), 1) == 1).then(|| Self {
                memory: std::slice::from_raw_parts_mut(start.cast(), original.len()),
                original: original.leak(),
            })
        }
    }

    /// Makes `text` the header, if it fits. The size is fixed, so a comment fills the rest.
    pub fn replace(&mut self, text: &[u8]) -> Option<()> {
        let (start, rest) = self.memory.split_at_mut_checked(text.len())?;
        let (opening, rest) = rest.split_first_chunk_mut()?;
        let (filling, closing) = rest.split_last_chunk_mut()?;
        start.copy_from_slice(text);
        (*opening, *closing) = (*b"\n/*", *b"*/\n");
        filling.fill(b' ');
        Some(())
    }

    pub fn restore(&mut self) {
        self.memory.copy_from_slice(self.original);
    }
}
