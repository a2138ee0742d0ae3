//! Memory that the application or the GPU may use behind Rust's back.

use std::marker::PhantomData;
use std::ops::Range;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};

/// A range of the process's memory. Every access is checked against its bounds.
///
/// It never gives out a slice, because others may change it, and two spans may overlap. OpenCL leaves it to the application to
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

impl Span<'_> {
    /// The `length` bytes at `start`.
    ///
    /// # Safety
    /// They must stay readable while the span is read, and writable while it is written.
    pub unsafe fn new(start: *mut u8, length: usize) -> Self {
        Self {
            start,
            length,
            memory: PhantomData,
        }
    }

    /// Its start.
    pub fn as_ptr(self) -> *mut u8 {
        self.start
    }

    /// Its start, as a number.
    pub fn address(self) -> usize {
        self.start.expose_provenance()
    }

    /// Its length in bytes.
    pub fn len(self) -> usize {
        self.length
    }

    /// Whether it has no bytes.
    pub fn is_empty(self) -> bool {
        self.length == 0
    }

    /// Its addresses.
    pub fn range(self) -> Range<usize> {
        self.address()..self.address() + self.length
    }

    /// The `length` bytes from `offset` on.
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
    pub(crate) fn pages(self) -> Self {
        let before = self.address() % super::PAGE;
        Self {
            start: self.start.wrapping_sub(before),
            length: (before + self.length).next_multiple_of(super::PAGE),
            ..self
        }
    }

    /// Overwrites it with `source`, which has the same length.
    pub fn copy_from(self, source: Span<'_>) {
        assert_eq!(self.length, source.length);
        // SAFETY: both are valid for their common length, and `copy` allows overlap.
        unsafe { ptr::copy(source.start, self.start, self.length) };
    }

    /// Like [`Span::copy_from`], but writes nothing if it is the same already, and then it may be read-only.
    pub fn refresh_from(self, source: Span<'_>) {
        assert_eq!(self.length, source.length);
        // SAFETY: both are readable for their common length.
        if unsafe { libc::memcmp(self.start.cast(), source.start.cast(), self.length) } != 0 {
            self.copy_from(source);
        }
    }

    /// Overwrites it with `bytes`, which have the same length.
    pub fn write(self, bytes: &[u8]) {
        self.copy_from(Span {
            start: bytes.as_ptr().cast_mut(),
            length: bytes.len(),
            memory: PhantomData,
        });
    }

    /// Copies it to `bytes`, which have the same length.
    pub fn read(self, bytes: &mut [u8]) {
        Span {
            start: bytes.as_mut_ptr(),
            length: bytes.len(),
            memory: PhantomData,
        }
        .copy_from(self);
    }

    /// A copy of its bytes.
    pub fn to_vec(self) -> Vec<u8> {
        let mut bytes = vec![0; self.length];
        self.read(&mut bytes);
        bytes
    }

    /// Fills it with zeros.
    pub(crate) fn zero(self) {
        // SAFETY: it is writable for its length.
        unsafe { self.start.write_bytes(0, self.length) };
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

    /// The qword number `index`, which the GPU may be writing.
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

    #[test]
    fn a_fill_repeats_its_pattern_to_the_end() {
        for (pattern, copies) in [(&[7u8][..], 1), (&[1, 2, 3], 5), (&[1, 2, 3, 4, 5, 6], 40_001)] {
            let mapping = crate::cpu::Mapping::anonymous(pattern.len() * copies).unwrap();
            mapping.span().fill(pattern);
            assert_eq!(mapping.span().to_vec(), pattern.repeat(copies));
        }
    }
}
