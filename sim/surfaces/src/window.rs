//! A surface's memory. This is the crate's only unsafe code: every access is checked against the window.
//!
//! Hardware threads on several host cores share the memory, as they do on silicon, so it is never borrowed as a slice.

use std::marker::PhantomData;

use crate::Environment;

/// Host memory that stays valid for `'e`.
#[derive(Clone, Copy)]
pub struct Window<'e> {
    base: *mut u8,
    len: usize,
    writable: bool,
    environment: PhantomData<&'e ()>,
}

impl<'e> Window<'e> {
    /// Maps `len` bytes from a GPU address.
    pub fn map<E: Environment>(environment: &'e E, address: u64, len: usize, writable: bool) -> Result<Self, E::Error> {
        let base = environment.map(address, len as u64, writable)?;
        Ok(Self {
            base,
            len,
            writable,
            environment: PhantomData,
        })
    }

    /// The last offset at which `size` bytes fit.
    #[inline(always)]
    fn last(&self, size: usize) -> usize {
        self.len.checked_sub(size).expect("a surface holds at least one texel")
    }

    /// Reads the value at `offset`, or the window's last if that is too far on, which spares hot loops a branch.
    #[inline(always)]
    pub fn read<const N: usize>(&self, offset: usize) -> [u8; N] {
        // SAFETY: the `N` bytes lie inside the range that `Environment::map` vouches for.
        unsafe { self.base.add(offset.min(self.last(N))).cast::<[u8; N]>().read() }
    }

    /// Writes `bytes` at `offset`.
    #[inline(always)]
    pub fn write(&self, offset: usize, bytes: &[u8]) {
        assert!(
            self.writable && offset <= self.last(bytes.len()),
            "a write stays inside its surface"
        );
        // SAFETY: the bytes lie inside the range that `Environment::map` vouches for, which no reference covers.
        unsafe {
            self.base
                .add(offset)
                .copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
        }
    }
}
