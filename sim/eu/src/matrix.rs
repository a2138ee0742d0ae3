//! The systolic array: `dpas` and `dpasw` add a product of two small matrices to a third.
//!
//! Each of the eight lanes computes one column. A stage of the array adds one dot product of two, four or eight terms.

use std::ops::{Add, Mul};

use bytemuck::Pod;
use niobe_isa::{Dpas, Factor, Location, REGISTER_SIZE, Register, Type};

use crate::Cause;
use crate::arithmetic::canonical;
use crate::arithmetic::rounding::{bfloat_to_single, half_to_single};
use crate::lower::register_slot;
use crate::memory::Port;
use crate::registers::{Registers, Slot};
use crate::step::{HALF, Host, Outcome, Output, Stop, Work};
use crate::thread::{Gang, Thread};

/// The stages of the array.
const DEPTH: usize = 8;
const COLUMNS: usize = HALF;
/// The most terms in a stage's dot product.
const MOST_TERMS: usize = 8;
/// The left factor has at most eight rows of one register each.
const LEFT_WORDS: usize = 8 * REGISTER_SIZE / 4;

/// A matrix of packed elements.
#[derive(Clone, Copy)]
struct Packed {
    slot: Slot,
    ty: Type,
    bits: usize,
}

impl Packed {
    /// The element with this `index` in a doubleword, without a sign.
    #[inline(always)]
    fn field(self, word: u32, index: usize) -> u32 {
        word >> (index * self.bits % 32) & u32::MAX >> (32 - self.bits)
    }
}

/// The type in which dot products are exact.
trait Term: Copy + Default + Add<Output = Self> + Mul<Output = Self> {
    /// The type of the result's elements.
    type Sum: Pod;

    fn unpack(matrix: Packed, word: u32, index: usize) -> Self;
    fn add_to(self, sum: Self::Sum) -> Self::Sum;
}

impl Term for i32 {
    type Sum = i32;

    #[inline(always)]
    fn unpack(matrix: Packed, word: u32, index: usize) -> Self {
        let sign = if matrix.ty.is_signed() {
            1 << (matrix.bits - 1)
        } else {
            0
        };
        (matrix.field(word, index).cast_signed() ^ sign) - sign
    }

    #[inline(always)]
    fn add_to(self, sum: i32) -> i32 {
        sum.wrapping_add(self)
    }
}

impl Term for f64 {
    type Sum = f32;

    #[inline(always)]
    fn unpack(matrix: Packed, word: u32, index: usize) -> Self {
        let bits = matrix.field(word, index);
        if matrix.ty == Type::Hf {
            half_to_single(bits)
        } else {
            bfloat_to_single(bits)
        }
        .into()
    }

    #[inline(always)]
    fn add_to(self, sum: f32) -> f32 {
        canonical((f64::from(sum) + self) as f32)
    }
}

/// One `dpas` or `dpasw`.
pub struct MatrixProduct {
    rows: usize,
    /// The terms in each stage's dot product.
    terms: usize,
    destination: Slot,
    addend: Option<Slot>,
    left: Packed,
    right: Packed,
    /// The bytes of the left factor.
    left_size: usize,
    /// For `dpasw`, how many of those the even thread of a pair holds. The odd one holds the rest.
    even_share: Option<usize>,
}

impl MatrixProduct {
    pub fn new(dpas: &Dpas, lanes: u8) -> Result<Self, Cause> {
        let Dpas {
            shared,
            depth,
            rows,
            destination,
            addend,
            left,
            right,
        } = *dpas;
        let is_float = left.ty.is_float();
        let is_sum = |(_, ty): (_, Type)| ty.size() == 4 && ty.is_float() == is_float;
        let types_agree = is_sum(destination) && is_sum(addend) && (!is_float || left.ty == right.ty);
        if usize::from(lanes) != COLUMNS || usize::from(depth) != DEPTH || !types_agree {
            return Err(Cause::Invalid("the systolic array has no such shape or types".into()));
        }
        let (rows, terms) = (
            usize::from(rows),
            MOST_TERMS.min(32 / usize::from(left.bits.max(right.bits))),
        );
        let bytes = |factor: Factor, count: usize| count * DEPTH * terms * usize::from(factor.bits) / 8;
        let packed = |factor: Factor, size| {
            Ok::<_, Cause>(Packed {
                slot: general(factor.location, size)?,
                ty: factor.ty,
                bits: factor.bits.into(),
            })
        };
        let left_size = bytes(left, rows);
        let even_share = shared.then(|| (left_size.div_ceil(2 * REGISTER_SIZE) * REGISTER_SIZE).min(left_size));
        Ok(Self {
            rows,
            terms,
            destination: general(destination.0, rows * REGISTER_SIZE)?,
            addend: (!addend.0.is_null())
                .then(|| general(addend.0, rows * REGISTER_SIZE))
                .transpose()?,
            left: packed(left, even_share.unwrap_or(left_size))?,
            right: packed(right, bytes(right, COLUMNS))?,
            left_size,
            even_share,
        })
    }

    /// The left factor as one of the gang's threads sees it.
    fn left_factor(&self, thread: &Thread, gang: &Gang) -> Result<[u32; LEFT_WORDS], Cause> {
        let mut words = [0; LEFT_WORDS];
        let bytes = &mut bytemuck::bytes_of_mut(&mut words)[..self.left_size];
        let Some(even_share) = self.even_share else {
            bytes.copy_from_slice(thread.registers.bytes(self.left.slot, self.left_size));
            return Ok(words);
        };
        let (even, odd) = bytes.split_at_mut(even_share);
        for (index, share) in [(thread.index & !1, even), (thread.index | 1, odd)] {
            let holder = gang
                .iter()
                .find(|other| (other.group_in_wave, other.index) == (thread.group_in_wave, index));
            let holder = holder.ok_or_else(|| Cause::Invalid("only one thread of a pair executes dpasw".into()))?;
            share.copy_from_slice(holder.registers.bytes(self.left.slot, share.len()));
        }
        Ok(words)
    }

    #[inline(always)]
    fn multiply<T: Term>(&self, left: &[u32; LEFT_WORDS], registers: &mut Registers, mask: u16) {
        let length = DEPTH * self.terms;
        let mut right = [[T::default(); COLUMNS]; DEPTH * MOST_TERMS];
        for (index, row) in right[..length].iter_mut().enumerate() {
            let words: [u32; COLUMNS] =
                registers.read(self.right.slot.plus(index * self.right.bits / 32 * REGISTER_SIZE));
            for lane in 0..COLUMNS {
                row[lane] = T::unpack(self.right, words[lane], index);
            }
        }
        for row in 0..self.rows {
            let offset = row * REGISTER_SIZE;
            let mut sums: [T::Sum; COLUMNS] = self
                .addend
                .map_or(bytemuck::Zeroable::zeroed(), |slot| registers.read(slot.plus(offset)));
            for stage in 0..DEPTH {
                let mut dot = [T::default(); COLUMNS];
                for term in stage * self.terms..(stage + 1) * self.terms {
                    let index = row * length + term;
                    let factor = T::unpack(self.left, left[index * self.left.bits / 32], index);
                    for lane in 0..COLUMNS {
                        dot[lane] = dot[lane] + factor * right[term][lane];
                    }
                }
                for lane in 0..COLUMNS {
                    sums[lane] = dot[lane].add_to(sums[lane]);
                }
            }
            let mut result: [T::Sum; COLUMNS] = registers.read(self.destination.plus(offset));
            for lane in 0..COLUMNS {
                result[lane] = if mask >> lane & 1 != 0 {
                    sums[lane]
                } else {
                    result[lane]
                };
            }
            registers.write(self.destination.plus(offset), result);
        }
    }
}

impl Work for MatrixProduct {
    #[inline(always)]
    fn run<H: Host>(&self, _: H, output: Output, gang: &mut Gang, port: &mut Port) -> Outcome {
        if !port.launch.systolic {
            return Err(Stop::new(
                Cause::Invalid("the GPU has no systolic array, or it is switched off".into()),
                &gang[0],
            ));
        }
        // A thread's result may replace what its partner has yet to read.
        let factors = gang
            .iter()
            .map(|thread| self.left_factor(thread, gang).map_err(|cause| Stop::new(cause, thread)));
        let factors = factors.collect::<Result<Vec<_>, _>>()?;
        for (thread, left) in gang.iter_mut().zip(&factors) {
            let mask = output.enable.of(&thread.registers);
            if self.left.ty.is_float() {
                self.multiply::<f64>(left, &mut thread.registers, mask);
            } else {
                self.multiply::<i32>(left, &mut thread.registers, mask);
            }
        }
        Ok(())
    }
}

fn general(location: Location, size: usize) -> Result<Slot, Cause> {
    match location {
        Location::Direct {
            register: register @ Register::General(_),
            offset,
        } => register_slot(register, offset.into(), size),
        _ => Err(Cause::Invalid("a matrix is not in the general registers".into())),
    }
}
