//! Copies to and from the memory that an ioctl's argument points at.

use niobe_i915_sys::{Request, i915_user_extension, request_size};
use niobe_probe::Rule;

use super::error::{Refusal, Result, ensure};

/// The kernel follows no longer chain of extensions.
const MAX_EXTENSIONS: usize = 512;
/// The bit of a request code that asks for the argument to be copied back.
const COPY_OUT: libc::Ioctl = 1 << 31;

/// Permission to follow the pointers of one ioctl. Every `T` here is a C structure of integers and pointers.
pub struct UserMemory(());

impl UserMemory {
    /// # Safety
    /// Each address given to the result, unless it is null, must be valid for the access.
    pub unsafe fn new() -> Self {
        Self(())
    }

    /// Runs `handler` on a copy of the argument. As in the kernel, the caller's structure may be an older and
    /// shorter one, and it is copied back even after a failure.
    pub fn with_argument<T: Copy + Default>(
        &self,
        _: Request<T>,
        code: libc::Ioctl,
        address: u64,
        handler: impl FnOnce(&mut T) -> Result,
    ) -> Result {
        let (caller, size) = (pointer::<u8>(address)?, request_size(code).min(size_of::<T>()));
        let mut argument = T::default();
        // SAFETY: the caller's structure has at least `size` bytes, and any bytes make a `T`.
        unsafe { caller.copy_to_nonoverlapping((&raw mut argument).cast(), size) };
        let result = handler(&mut argument);
        if code & COPY_OUT != 0 {
            // SAFETY: as above.
            unsafe { caller.copy_from_nonoverlapping((&raw const argument).cast(), size) };
        }
        result
    }

    pub fn read<T: Copy>(&self, address: u64) -> Result<T> {
        // SAFETY: the promise of `new`.
        Ok(unsafe { pointer::<T>(address)?.read_unaligned() })
    }

    pub fn read_array<T: Copy>(&self, address: u64, count: u32) -> Result<Vec<T>> {
        (0..u64::from(count))
            .map(|index| self.read(address + index * size_of::<T>() as u64))
            .collect()
    }

    /// Writes `values` and gives the address after them.
    pub fn write<T: Copy>(&self, address: u64, values: &[T]) -> Result<u64> {
        // SAFETY: the promise of `new`.
        unsafe { pointer::<u8>(address)?.copy_from_nonoverlapping(values.as_ptr().cast(), size_of_val(values)) };
        Ok(address + size_of_val(values) as u64)
    }

    /// The name and address of each extension in a chain.
    pub fn extensions(&self, mut address: u64) -> Result<Vec<(u32, u64)>> {
        let mut chain = Vec::new();
        while address != 0 {
            let extension: i915_user_extension = self.read(address)?;
            ensure!(chain.len() < MAX_EXTENSIONS, "the chain of extensions has no end");
            ensure!(
                extension.flags == 0 && extension.rsvd == [0; 4],
                "an extension has reserved bits set"
            );
            chain.push((extension.name, address));
            address = extension.next_extension;
        }
        Ok(chain)
    }
}

fn pointer<T>(address: u64) -> Result<*mut T> {
    if address == 0 {
        return Err(Refusal::mistake(
            libc::EFAULT,
            Rule::IoctlArguments,
            "a pointer is null",
        ));
    }
    Ok(std::ptr::with_exposed_provenance_mut(address as usize))
}
