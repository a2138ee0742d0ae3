//! A hardware thread's registers, as one array of bytes.
//!
//! Architecture registers and the interpreter's temporaries follow the general registers, so that every operand is a
//! [`Slot`]. A slot always leaves room for a whole vector, which lets reads and writes go unchecked.

use std::ops::Range;

use bytemuck::Pod;
use niobe_isa::REGISTER_SIZE;

/// The bytes in the most general registers that a thread can have.
pub const GENERAL_SIZE: usize = 256 * REGISTER_SIZE;
/// The most accumulators that a thread can have. As many again follow them, with the high halves of products.
pub const ACCUMULATORS: u8 = 8;
pub const ACCUMULATOR_SIZE: usize = 2 * ACCUMULATORS as usize * REGISTER_SIZE;
/// The bytes in the largest value that is read or written at once: sixteen 64-bit lanes.
const VECTOR_SIZE: usize = 128;
/// More than any instruction needs. This many also keeps threads from lying a multiple of 4 KiB apart, where the same
/// register of each would compete for one set of the host's cache.
const TEMPORARIES: usize = 33;

const SMALL_REGISTERS: usize = GENERAL_SIZE + ACCUMULATOR_SIZE;
const RARE_REGISTERS: usize = SMALL_REGISTERS + 64;
const FIRST_TEMPORARY: usize = RARE_REGISTERS + 64;
const SIZE: usize = FIRST_TEMPORARY + TEMPORARIES * VECTOR_SIZE;

/// A position in [`Registers`] that is at least [`VECTOR_SIZE`] bytes from their end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(u16);

impl Slot {
    /// `r0`.
    pub const GENERAL: Self = Self::new(0);
    /// `acc0`.
    pub const ACCUMULATOR: Self = Self::new(GENERAL_SIZE);
    /// The execution mask, which `ce` shows.
    pub const ACTIVE: Self = Self::new(SMALL_REGISTERS);
    /// A mask of all lanes.
    pub const ALL_LANES: Self = Self::new(SMALL_REGISTERS + 4);
    /// `f0` and `f1`.
    pub const FLAGS: Self = Self::new(SMALL_REGISTERS + 8);
    /// The lanes that a predicate enables for the current instruction.
    pub const PREDICATE: Self = Self::new(SMALL_REGISTERS + 20);
    /// `cr0`. Fused execution units share its third word, through which IGC passes the target of a call.
    pub const CONTROL: Self = Self::new(RARE_REGISTERS + 16);
    /// `a0`.
    pub const ADDRESS: Self = Self::new(SMALL_REGISTERS + 32);
    /// `sr0`.
    pub const STATE: Self = Self::new(RARE_REGISTERS);
    /// `tm0`.
    pub const TIMESTAMP: Self = Self::new(RARE_REGISTERS + 32);

    const fn new(position: usize) -> Self {
        assert!(position + VECTOR_SIZE <= SIZE);
        Self(position as u16)
    }

    /// One of the current instruction's temporaries.
    pub const fn temporary(index: usize) -> Self {
        Self::new(FIRST_TEMPORARY + index * VECTOR_SIZE)
    }

    /// A byte address in the general registers. It wraps at their end.
    #[inline(always)]
    pub const fn general(address: usize) -> Self {
        Self::new(address % GENERAL_SIZE)
    }

    /// The slot `bytes` further on, which the caller knows to exist.
    #[inline(always)]
    pub const fn plus(self, bytes: usize) -> Self {
        Self::new(self.0 as usize + bytes)
    }

    #[inline(always)]
    fn span(self, size: usize) -> Range<usize> {
        usize::from(self.0)..usize::from(self.0) + size
    }
}

/// The registers of one hardware thread.
#[derive(Clone)]
#[repr(C, align(64))]
pub struct Registers([u8; SIZE]);

impl Default for Registers {
    fn default() -> Self {
        let mut registers = Self([0; SIZE]);
        registers.write(Slot::ALL_LANES, u32::MAX);
        registers
    }
}

impl Registers {
    #[inline(always)]
    pub fn read<T: Pod>(&self, slot: Slot) -> T {
        const { assert!(size_of::<T>() <= VECTOR_SIZE) };
        // SAFETY: a slot has `VECTOR_SIZE` bytes after it, and any bytes are a valid `T`.
        unsafe { self.0.as_ptr().add(slot.0.into()).cast::<T>().read_unaligned() }
    }

    #[inline(always)]
    pub fn write<T: Pod>(&mut self, slot: Slot, value: T) {
        const { assert!(size_of::<T>() <= VECTOR_SIZE) };
        // SAFETY: a slot has `VECTOR_SIZE` bytes after it, and a `T` has no padding.
        unsafe {
            self.0
                .as_mut_ptr()
                .add(slot.0.into())
                .cast::<T>()
                .write_unaligned(value)
        }
    }

    #[inline(always)]
    pub fn bytes(&self, slot: Slot, size: usize) -> &[u8] {
        &self.0[slot.span(size)]
    }

    #[inline(always)]
    pub fn bytes_mut(&mut self, slot: Slot, size: usize) -> &mut [u8] {
        &mut self.0[slot.span(size)]
    }
}
