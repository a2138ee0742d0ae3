//! Memory that the application or the GPU may use behind Rust's back.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{ptr, slice};

/// A range of the process's memory. Every access is checked against its bounds.
///
/// It is not a slice, because others may change it, and two spans may overlap. OpenCL leaves it to the application to
/// order such accesses; one that does not gets unspecified bytes.
#[derive(Clone, Copy, Debug)]
pub struct Span<'a> {
    start: *mut u8,
    length: usize,
    memory: PhantomData<&'a [u8]>,
}

// SAFETY: a span is a range of plain bytes that belongs to no thread.
unsafe impl Send for Span<'_> {}
// SAFETY: as above.
unsafe impl Sync for Span<'_> {}

impl<'a> Span<'a> {
    /// The `length` bytes at `start`.
    ///
    /// # Safety
    /// They must stay readable while the span is read, and writable while it is written.
    #[inline]
    pub unsafe fn new(start: *mut u8, length: usize) -> Self {
        Self {
            start,
            length,
            memory: PhantomData,
        }
    }

    /// A span over `bytes`.
    pub fn of(bytes: &'a mut [u8]) -> Self {
        Self {
            start: bytes.as_mut_ptr(),
            length: bytes.len(),
            memory: PhantomData,
        }
    }

    /// Its start.
    #[inline]
    pub fn as_ptr(self) -> *mut u8 {
        self.start
    }

    /// Its start, as a number.
    #[inline]
    pub fn address(self) -> usize {
        self.start.expose_provenance()
    }

    /// Its length in bytes.
    #[inline]
    pub fn len(self) -> usize {
        self.length
    }

    /// Whether it has no bytes.
    pub fn is_empty(self) -> bool {
        self.length == 0
    }

    /// Whether the byte at `address` is one of its own.
    pub fn contains(self, address: usize) -> bool {
        address.wrapping_sub(self.address()) < self.length
    }

    /// The `length` bytes from `offset` on.
    #[inline]
    pub fn slice(self, offset: usize, length: usize) -> Self {
        assert!(
            length <= self.length && offset <= self.length - length,
            "a slice leaves its span"
        );
        Self {
            start: self.start.wrapping_add(offset),
            length,
            memory: PhantomData,
        }
    }

    /// The whole pages that it touches.
    pub(super) fn pages(self) -> Self {
        let before = self.address() % super::PAGE;
        Self {
            start: self.start.wrapping_sub(before),
            length: (before + self.length).next_multiple_of(super::PAGE),
            ..self
        }
    }

    /// The range `whole`, which holds it and lives as long.
    pub(super) fn widened(self, whole: Span<'_>) -> Self {
        assert!(whole.contains(self.address()));
        Self {
            start: whole.start,
            length: whole.length,
            ..self
        }
    }

    /// Overwrites it with `source`, which has the same length.
    #[inline]
    pub fn copy_from(self, source: Span<'_>) {
        assert_eq!(self.length, source.length);
        // SAFETY: both are valid for their common length, and `copy` allows overlap.
        unsafe { ptr::copy(source.start, self.start, self.length) };
    }

    /// Like [`Span::copy_from`], but writes nothing if it is the same already, and then it may be read-only.
    pub fn refresh_from(self, source: Span<'_>) {
        if !self.with_bytes(|old| source.with_bytes(|new| old == new)) {
            self.copy_from(source);
        }
    }

    /// Overwrites it with `bytes`, which have the same length.
    #[inline]
    pub fn write(self, bytes: &[u8]) {
        self.copy_from(Span {
            start: bytes.as_ptr().cast_mut(),
            length: bytes.len(),
            memory: PhantomData,
        });
    }

    /// Fills it with copies of `pattern`, whose length divides its own.
    pub fn fill(self, pattern: &[u8]) {
        /// Doubling stops here, so that the source of each copy stays in the cache.
        const LONGEST_COPY: usize = 16 << 10;
        let mut filled = pattern.len().min(self.length);
        self.slice(0, filled).write(&pattern[..filled]);
        let mut unit = filled;
        while filled < self.length {
            let length = unit.min(self.length - filled);
            self.slice(filled, length).copy_from(self.slice(0, length));
            filled += length;
            unit = if unit < LONGEST_COPY { filled } else { unit };
        }
    }

    /// Lends its bytes to `read`. Nothing may write them meanwhile.
    #[inline]
    pub fn with_bytes<R>(self, read: impl FnOnce(&[u8]) -> R) -> R {
        // SAFETY: the range is readable, and commands are ordered so that none writes what another is reading.
        read(unsafe { slice::from_raw_parts(self.start, self.length) })
    }

    /// Lends its bytes to `write`. Nothing else may use them meanwhile.
    #[inline]
    pub fn with_bytes_mut<R>(self, write: impl FnOnce(&mut [u8]) -> R) -> R {
        // SAFETY: the range is writable, and commands are ordered so that none uses what another is writing.
        write(unsafe { slice::from_raw_parts_mut(self.start, self.length) })
    }

    /// The qword number `index`, which the GPU may be writing.
    #[inline]
    pub(crate) fn load(self, index: usize) -> u64 {
        let word = self
            .slice(index * size_of::<u64>(), size_of::<u64>())
            .start
            .cast::<u64>();
        assert!(word.is_aligned());
        // SAFETY: the word is inside the span and aligned, and the GPU writes it whole.
        unsafe { AtomicU64::from_ptr(word) }.load(Ordering::Acquire)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fill_repeats_its_pattern_to_the_end() {
        for (pattern, copies) in [(&[7u8][..], 1), (&[1, 2, 3], 5), (&[1, 2, 3, 4, 5, 6], 40_001)] {
            let mut bytes = vec![0; pattern.len() * copies];
            Span::of(&mut bytes).fill(pattern);
            assert_eq!(bytes, pattern.repeat(copies));
        }
    }
}
