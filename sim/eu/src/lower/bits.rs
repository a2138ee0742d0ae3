//! The meanings of instructions on the bits and bytes of a doubleword.

use niobe_isa::{Alu, AluOp, Source};

use super::operand::unsigned;
use super::{Lowering, Result, Value, not_modelled};
use crate::step::Domain;

impl Lowering<'_> {
    pub(super) fn dp4a(&mut self, sources: &[Source]) -> Result<Value> {
        let signed = [1, 2].map(|index| sources[index].ty.is_signed());
        let values = self.load_all(sources, Domain::I64)?;
        Ok(self.map_slowly(values, move |[sum, a, b]: [i64; 3]| {
            let byte = |packed: i64, index: u32, signed| {
                let byte = (packed >> (8 * index)) as u8;
                if signed {
                    i64::from(byte.cast_signed())
                } else {
                    i64::from(byte)
                }
            };
            (0..4).fold(sum, |sum, index| {
                sum + byte(a, index, signed[0]) * byte(b, index, signed[1])
            })
        }))
    }

    pub(super) fn bfn(&mut self, sources: &[Source], table: u8) -> Result<Value> {
        let rows: [u32; 8] = std::array::from_fn(|row| u32::from(table >> row & 1).wrapping_neg());
        let values = self.load_all(sources, Domain::U32)?;
        Ok(self.map(
            values,
            #[inline(always)]
            move |[a, b, c]: [u32; 3]| {
                let choose = |bit: u32, clear: u32, set: u32| clear ^ bit & (clear ^ set);
                let by_a = |row: usize| choose(a, rows[row], rows[row + 1]);
                choose(c, choose(b, by_a(0), by_a(2)), choose(b, by_a(4), by_a(6)))
            },
        ))
    }

    pub(super) fn bit_operation(&mut self, alu: &Alu) -> Result<Value> {
        let (ty, signed) = (alu.sources[0].ty, alu.destination.ty.is_signed());
        let mut sources = alu.sources.clone();
        sources[0].ty = unsigned(ty);
        let [a, b, c] = self.load_all(&sources, Domain::U32)?;
        let none_if_zero = |value: u32, position| if value == 0 { u32::MAX } else { position };
        Ok(match (alu.op, ty.size()) {
            (_, 8) => return not_modelled("this instruction on 64-bit integers"),
            (AluOp::Rol | AluOp::Ror, size) => {
                let count = Value {
                    negate: b.negate != (alu.op == AluOp::Ror),
                    ..b
                };
                match size {
                    4 => self.map([a, count], |[x, count]: [u32; 2]| x.rotate_left(count)),
                    _ => self.map([a, count], |[x, count]: [u32; 2]| {
                        (x << 16 | x & 0xffff).rotate_left(count) >> 16
                    }),
                }
            }
            (AluOp::Lzd, _) => self.map([a], |[x]: [u32; 1]| x.leading_zeros()),
            (AluOp::Cbit, _) => self.map([a], |[x]: [u32; 1]| x.count_ones()),
            (AluOp::Bfrev, _) => self.map_slowly([a], |[x]: [u32; 1]| x.reverse_bits()),
            (AluOp::Fbl, _) => self.map_slowly([a], move |[x]: [u32; 1]| none_if_zero(x, x.trailing_zeros())),
            (AluOp::Fbh, _) => self.map_slowly([a], move |[x]: [u32; 1]| {
                let differing = if ty.is_signed() && x.cast_signed() < 0 { !x } else { x };
                none_if_zero(differing, differing.leading_zeros())
            }),
            (AluOp::Bfi1, _) => {
                self.map_slowly([a, b], |[width, offset]: [u32; 2]| low_bits(width).wrapping_shl(offset))
            }
            (AluOp::Bfi2, _) => self.map_slowly([a, b, c], |[mask, field, rest]: [u32; 3]| {
                field.unbounded_shl(mask.trailing_zeros()) & mask | rest & !mask
            }),
            (AluOp::Bfe, _) => self.map_slowly([a, b, c], move |[width, offset, x]: [u32; 3]| {
                let shifted = if signed {
                    x.cast_signed().wrapping_shr(offset).cast_unsigned()
                } else {
                    x.wrapping_shr(offset)
                };
                let sign = if signed { low_bits(width).div_ceil(2) } else { 0 };
                (shifted & low_bits(width) ^ sign).wrapping_sub(sign)
            }),
            _ => return not_modelled("this instruction on integers"),
        })
    }
}

/// As many ones as the low five bits of `width` say.
fn low_bits(width: u32) -> u32 {
    1u32.wrapping_shl(width) - 1
}
