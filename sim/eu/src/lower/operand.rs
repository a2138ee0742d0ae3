//! Loads and stores regions of the registers.
//!
//! A region whose lanes are evenly spaced, 8 bytes apart or less, is a plain vector of *containers* of that spacing,
//! each with the element in its low bits. Such a region takes one vector step at most. Any other moves lane by lane.

use std::marker::PhantomData;

use niobe_isa::{Destination, Location, Operation, REGISTER_SIZE, Region, Register, Source, SourceKind, Type};
use num_traits::{AsPrimitive, PrimInt};

use super::{Lowering, Result, Value, not_modelled};
use crate::Cause;
use crate::arithmetic::rounding::quarter_to_single;
use crate::registers::{ACCUMULATOR_SIZE, GENERAL_SIZE, Slot};
use crate::step::{Compiled, Domain, Elements, Fill, Gather, Input, LANES, Lane, Output, Place, Portable, Scatter};

/// Calls a generic method with the unsigned integer type of a size.
macro_rules! by_size {
    ($size:expr, $this:ident.$method:ident($($argument:expr),*)) => {
        match $size {
            1 => $this.$method::<u8>($($argument),*),
            2 => $this.$method::<u16>($($argument),*),
            4 => $this.$method::<u32>($($argument),*),
            _ => $this.$method::<u64>($($argument),*),
        }
    };
}

/// The unsigned integer type with the size of `ty`.
pub fn unsigned(ty: Type) -> Type {
    match ty.size() {
        1 => Type::Ub,
        2 => Type::Uw,
        4 => Type::Ud,
        _ => Type::Uq,
    }
}

/// The slot of `size` bytes that start `offset` bytes into a register, and may run on into the next ones.
pub fn register_slot(register: Register, offset: usize, size: usize) -> Result<Slot> {
    let (first, start, file_size) = match register {
        Register::General(number) => (Slot::GENERAL, usize::from(number) * REGISTER_SIZE, GENERAL_SIZE),
        Register::Accumulator(number) => (Slot::ACCUMULATOR, usize::from(number) * REGISTER_SIZE, ACCUMULATOR_SIZE),
        Register::Flag(number) => (Slot::FLAGS, usize::from(number) * 4, 8),
        Register::Address => (Slot::ADDRESS, 0, REGISTER_SIZE),
        Register::ChannelEnable => (Slot::ACTIVE, 0, 4),
        Register::Control => (Slot::CONTROL, 0, 12),
        Register::State => (Slot::STATE, 0, 16),
        Register::Timestamp => (Slot::TIMESTAMP, 0, 20),
        _ => return Err(Cause::NotModelled(format!("this use of {register}"))),
    };
    if start + offset + size > file_size {
        return Err(Cause::Invalid(format!(
            "an operand in {register} runs past the end of its register file"
        )));
    }
    Ok(first.plus(start + offset))
}

/// How a region's lanes lie.
enum Shape {
    /// All in the same element.
    Uniform(Slot),
    Containers {
        first: Slot,
        size: usize,
    },
    Irregular(Elements),
}

impl Lowering<'_> {
    fn shape(&self, location: Location, region: Region, ty: Type) -> Result<Shape> {
        let position = |lane| region.element(lane) * ty.size();
        let (start, last) = (self.lanes.start, self.lanes.end - 1);
        let lanes: [usize; LANES] = std::array::from_fn(|index| last.min(start + index));
        match location {
            Location::Direct { register, offset } => {
                let furthest = lanes.into_iter().map(position).max().unwrap_or(0);
                let origin = register_slot(register, offset.into(), furthest + ty.size())?;
                let spaced = |size| {
                    lanes
                        .into_iter()
                        .all(|lane| position(lane) == position(start) + (lane - start) * size)
                };
                Ok(
                    match [0, 1, 2, 4, 8]
                        .into_iter()
                        .find(|&size| self.strategy.shortcuts && spaced(size))
                    {
                        Some(0) => Shape::Uniform(origin.plus(position(start))),
                        Some(size) => Shape::Containers {
                            first: origin.plus(position(start)),
                            size,
                        },
                        None => Shape::Irregular(Elements::Direct(lanes.map(|lane| origin.plus(position(lane))))),
                    },
                )
            }
            Location::Indirect { address, offset } => {
                let row = |lane| {
                    if region.vertical.is_none() {
                        lane / usize::from(region.width)
                    } else {
                        0
                    }
                };
                let addresses = register_slot(Register::Address, 2 * usize::from(address), 2 * (row(last) + 1))?;
                let element = |lane| (addresses.plus(2 * row(lane)), offset + position(lane) as i16);
                Ok(Shape::Irregular(Elements::Indirect(lanes.map(element))))
            }
        }
    }

    /// A source's elements, without its modifiers, in the domain of its type. A half is left as its bits.
    pub(super) fn fetch(&mut self, source: &Source) -> Result<Value> {
        let ty = source.ty;
        let (place, container) = match source.kind {
            SourceKind::Immediate(bits) if ty.is_packed() => return Ok(self.unpack(bits as u32, ty)),
            SourceKind::Immediate(bits) => (Place::Constant(bits), ty.size()),
            SourceKind::Region(
                Location::Direct {
                    register: Register::InstructionPointer,
                    ..
                },
                _,
            ) => (Place::Constant(self.ip.into()), ty.size()),
            SourceKind::Region(location, region) => match self.shape(location, region, ty)? {
                Shape::Uniform(slot) => (Place::Scalar(slot), ty.size()),
                Shape::Containers { first, size } => (Place::Vector(first), size),
                Shape::Irregular(elements) => (by_size!(ty.size(), self.gather(elements)), ty.size()),
            },
        };
        let value = Value::new(place, Domain::of(ty));
        Ok(if container == value.domain.size() && container == ty.size() {
            value
        } else {
            by_size!(container, self.extract(value, ty))
        })
    }

    fn gather<T: Lane>(&mut self, elements: Elements) -> Place {
        let scalar = self.strategy.shortcuts && elements.are_all_the_same();
        let work = compile_at_width!(self, scalar, N => Gather::<N, T>(elements, PhantomData));
        self.push_temporary(work, scalar, T::DOMAIN).place
    }

    /// Extends the elements in the low bits of containers of type `C` to 32 bits.
    pub(super) fn extract<C: Lane + AsPrimitive<u32>>(&mut self, containers: Value, ty: Type) -> Value {
        let bits = u32::MAX >> (32 - 8 * ty.size());
        let sign = if ty.is_signed() { bits / 2 + 1 } else { 0 };
        let extend = move |[container]: [C; 1]| (container.as_() & bits ^ sign).wrapping_sub(sign);
        self.map([containers], extend).viewed_as(Domain::of(ty))
    }

    /// Packed integers are words that line up with the destination, so a wider one skips some.
    fn unpack(&mut self, packed: u32, ty: Type) -> Value {
        let words_per_lane = match &self.instruction.operation {
            Operation::Alu(alu) => (alu.destination.ty.size() * usize::from(alu.destination.stride)).div_ceil(2),
            _ => 1,
        };
        let lanes: [u32; LANES] = std::array::from_fn(|lane| {
            let nibble_on_top = packed << (28 - lane * words_per_lane % 8 * 4);
            match ty {
                Type::Uv => nibble_on_top >> 28,
                Type::V => (nibble_on_top.cast_signed() >> 28).cast_unsigned(),
                _ => quarter_to_single(packed.to_le_bytes()[lane % 4]).to_bits(),
            }
        });
        if self.lanes.len() == 1 {
            return Value::constant(lanes[0]).viewed_as(Domain::of(ty));
        }
        self.push_temporary(self.strategy.tier.compile(Fill(lanes)), false, Domain::of(ty))
    }

    /// Writes the low bits of a value, which has no pending negation. Returns where it can be read afterwards.
    pub(super) fn store(&mut self, value: Value, destination: &Destination) -> Result<Value> {
        let Destination { location, stride, ty } = *destination;
        match location {
            // Gen9 kernels start by clearing the count of barrier notifications, which here starts at zero.
            Location::Direct {
                register: Register::Null | Register::Notification,
                ..
            } => return Ok(value),
            _ if stride == 0 => return Err(Cause::Invalid("a destination has a stride of zero".into())),
            Location::Direct {
                register: Register::ChannelEnable,
                ..
            } => return not_modelled("a write to ce"),
            _ => {}
        }
        let (slot, container) = match self.shape(location, Region::linear(stride), ty)? {
            Shape::Uniform(slot) => (slot, ty.size()),
            Shape::Containers { first, size } => (first, size),
            Shape::Irregular(elements) => {
                by_size!(ty.size(), self.scatter(value, ty, elements));
                return Ok(value);
            }
        };
        let (output, scalar) = (
            Output {
                slot,
                enable: self.enable,
            },
            self.lanes.len() == 1,
        );
        let fits = ty.size() == container && container == value.domain.size() && (scalar || !value.is_uniform());
        if let Some(step) = self
            .steps
            .last_mut()
            .filter(|_| fits && self.latest == Some(value.place))
        {
            (step.output, self.latest) = (output, None);
            return Ok(Value {
                place: if scalar {
                    Place::Scalar(slot)
                } else {
                    Place::Vector(slot)
                },
                ..value
            });
        }
        by_size!(container, self.insert(value, ty, output, scalar));
        Ok(value)
    }

    /// Replaces the elements in the low bits of containers of type `C`.
    fn insert<C: Lane + PrimInt>(&mut self, value: Value, ty: Type, output: Output, scalar: bool) {
        let bits = C::from_raw(u64::MAX >> (64 - 8 * ty.size()));
        let work = match (ty.size(), size_of::<C>()) {
            (8, _) => self.compile_copy::<u64>(value, scalar),
            (4, 4) => self.compile_copy::<u32>(value, scalar),
            _ => self.compile_map([value], scalar, move |[x]: [u32; 1], old: C| {
                old & !bits | C::from_raw(x.into()) & bits
            }),
        };
        self.push(work, output);
    }

    fn compile_copy<T: Lane>(&self, value: Value, scalar: bool) -> Compiled {
        self.compile_map([value], scalar, |[element]: [T; 1], _| element)
    }

    fn scatter<T: Lane + PrimInt>(&mut self, value: Value, ty: Type, elements: Elements) {
        let mut place = value.place;
        if size_of::<T>() != value.domain.size() && !value.is_uniform() {
            let packed = Output {
                slot: self.new_temporary(),
                enable: self.enable,
            };
            self.insert::<T>(value, ty, packed, false);
            place = Place::Vector(packed.slot);
        }
        let output = Output {
            slot: Slot::GENERAL,
            enable: self.enable,
        };
        self.push(
            Portable::compile(Scatter::<T>(elements, Input::new(place, false))),
            output,
        );
    }
}
