//! Reads and writes with an address for each lane.
//!
//! The general path translates and checks each element alone. The fast path translates once, and moves a whole vector
//! if the lanes are contiguous. It gives up, for the general path, when any lane lies outside that one view.

use std::marker::PhantomData;

use arrayvec::ArrayVec;

use super::Addresses;
use crate::memory::{Cursor, Port, Space, View, Window};
use crate::registers::{Registers, Slot};
use crate::step::{Compiled, Host, LANES, Lane, Outcome, Output, Stop, Tier, Work, lanes_in};
use crate::thread::{Gang, Thread};
use crate::{Cause, Path};

/// One of the elements that each lane accesses.
#[derive(Clone, Copy)]
pub struct Component {
    /// Its distance from the lane's address.
    pub displacement: u32,
    /// Its lanes in the registers, where elements smaller than a doubleword take a whole one.
    pub data: Slot,
}

#[derive(Clone)]
pub struct Scattered {
    pub space: Space,
    pub path: Path,
    /// The lanes that the message has room for.
    pub lanes: u16,
    pub addresses: Addresses,
    pub element_size: usize,
    pub components: ArrayVec<Component, 8>,
    pub shortcuts: bool,
}

impl Scattered {
    pub fn compile(self, tier: Tier) -> Compiled {
        match self.element_size {
            1 => self.compile_as::<u8, u32>(tier),
            2 => self.compile_as::<u16, u32>(tier),
            4 => self.compile_as::<u32, u32>(tier),
            _ => self.compile_as::<u64, u64>(tier),
        }
    }

    fn compile_as<M: Lane, R: Lane>(self, tier: Tier) -> Compiled {
        if self.path == Path::DataWrite {
            tier.compile(Transfer::<M, R, true>(self, PhantomData))
        } else {
            tier.compile(Transfer::<M, R, false>(self, PhantomData))
        }
    }
}

/// A [`Scattered`] whose elements are `M` in memory and `R` in registers.
struct Transfer<M, R, const WRITE: bool>(Scattered, PhantomData<(M, R)>);

impl<M: Lane, R: Lane, const WRITE: bool> Work for Transfer<M, R, WRITE> {
    #[inline(always)]
    fn run(&self, host: impl Host, output: Output, gang: &mut Gang, port: &mut Port) -> Outcome {
        let message = &self.0;
        let mut cursor = port.cursor(message.space, message.path);
        for thread in gang {
            let mask = output.enable.of(&thread.registers) & message.lanes;
            if mask != 0 {
                self.transfer(host, &mut cursor, thread, mask).map_err(|cause| Stop::new(cause, thread))?;
            }
        }
        Ok(())
    }
}

impl<M: Lane, R: Lane, const WRITE: bool> Transfer<M, R, WRITE> {
    #[inline(always)]
    fn transfer(&self, host: impl Host, cursor: &mut Cursor, thread: &mut Thread, mask: u16) -> Result<(), Cause> {
        let message = &self.0;
        let first_lane = mask.trailing_zeros() as usize % LANES;
        let first = message.addresses.of_lane(&thread.registers, first_lane);
        let view = cursor.view(first, thread)?;
        let lanes = Lanes::new::<M>(host, self.offsets(&view, &thread.registers), mask, view.offset(first) as u32);
        let last = message.components.last().map_or(0, |component| component.displacement);
        if !message.shortcuts || !lanes.end_within(host, view.window.size(), u64::from(last) + size_of::<M>() as u64) {
            return self.transfer_one_by_one(cursor, thread, mask);
        }
        for component in &message.components {
            let window = view.window.part(component.displacement.into(), u64::MAX);
            let data: [R; LANES] = thread.registers.read(component.data);
            if WRITE {
                lanes.write::<M, R>(window, data);
            } else {
                thread.registers.write(component.data, host.blend(mask, lanes.read::<M, R>(window), data));
            }
        }
        if Cursor::records(&view) {
            self.record(cursor, &view, &lanes);
        }
        Ok(())
    }

    /// Each lane's offset in a view, which is outside it if the address is.
    #[inline(always)]
    fn offsets(&self, view: &View, registers: &Registers) -> [u32; LANES] {
        let addresses = self.0.addresses;
        let mut offsets: [u32; LANES] = registers.read(addresses.slot);
        if addresses.wide {
            let wide: [u64; LANES] = registers.read(addresses.slot);
            for lane in 0..LANES {
                offsets[lane] = view.offset(wide[lane]).min(u32::MAX.into()) as u32;
            }
        } else {
            let displacement = addresses.displacement(registers);
            for offset in &mut offsets {
                let address = (*offset << addresses.unit_shift).wrapping_add(displacement) & addresses.significant;
                *offset = address.wrapping_sub(view.origin as u32);
            }
        }
        offsets
    }

    #[inline(never)]
    fn record(&self, cursor: &mut Cursor, view: &View, lanes: &Lanes) {
        let components = &self.0.components;
        let size = size_of::<M>();
        let gapless = components.last().is_some_and(|last| last.displacement as usize == (components.len() - 1) * size);
        let (pieces, size) =
            if gapless { (&components[..1], components.len() * size) } else { (&components[..], size) };
        for piece in pieces {
            let mut add =
                |offset: u32, size| cursor.record(view, u64::from(offset) + u64::from(piece.displacement), size);
            match lanes.pattern {
                Pattern::Uniform => add(lanes.offsets[0], size),
                Pattern::Contiguous(count) => add(lanes.offsets[0], (count - 1) * size_of::<M>() + size),
                Pattern::Scattered => lanes.offsets.iter().for_each(|&offset| add(offset, size)),
            }
        }
    }

    #[inline(never)]
    fn transfer_one_by_one(&self, cursor: &mut Cursor, thread: &mut Thread, mask: u16) -> Result<(), Cause> {
        // The response may overwrite the addresses.
        let addresses: ArrayVec<_, LANES> =
            lanes_in(mask).map(|lane| (lane, self.0.addresses.of_lane(&thread.registers, lane))).collect();
        for component in &self.0.components {
            for &(lane, address) in &addresses {
                let (address, slot) =
                    (address.wrapping_add(component.displacement.into()), component.data.plus(lane * size_of::<R>()));
                if WRITE {
                    let element = M::from_raw(thread.registers.read::<R>(slot).raw());
                    cursor.access(address, size_of::<M>(), thread, |window, offset| window.write(offset, element))?;
                } else {
                    let element =
                        cursor.access(address, size_of::<M>(), thread, |window, offset| window.read::<M>(offset))?;
                    thread.registers.write(slot, R::from_raw(element.map_or(0, M::raw)));
                }
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
enum Pattern {
    Uniform,
    /// The first 8 or 16 lanes, all enabled, access one element after another.
    Contiguous(usize),
    Scattered,
}

/// The offsets of a message's lanes in a view. A disabled lane has the offset of the first enabled one.
struct Lanes {
    offsets: [u32; LANES],
    mask: u16,
    pattern: Pattern,
}

impl Lanes {
    const HALF: usize = LANES / 2;

    #[inline(always)]
    fn new<M>(host: impl Host, offsets: [u32; LANES], mask: u16, first: u32) -> Self {
        let offsets = host.blend(mask, offsets, [first; LANES]);
        let stepping =
            |stride: usize| host.lanes_where(|lane| offsets[lane] == first.wrapping_add((lane * stride) as u32));
        let pattern = match (mask, stepping(size_of::<M>()) & mask) {
            (0xffff, 0xffff) => Pattern::Contiguous(LANES),
            (0x00ff, 0x00ff) => Pattern::Contiguous(Self::HALF),
            _ if stepping(0) == u16::MAX => Pattern::Uniform,
            _ => Pattern::Scattered,
        };
        Self { offsets, mask, pattern }
    }

    /// Whether `extent` bytes from each offset lie in the first `size` bytes.
    #[inline(always)]
    fn end_within(&self, host: impl Host, size: u64, extent: u64) -> bool {
        size.checked_sub(extent).is_some_and(|last| host.lanes_where(|lane| self.offsets[lane] > last as u32) == 0)
    }

    #[inline(always)]
    fn read<M: Lane, R: Lane>(&self, window: Window) -> [R; LANES] {
        let element = |lane: usize| window.read::<M>(self.offsets[lane].into()).unwrap_or(M::zeroed());
        let mut elements = [M::zeroed(); LANES];
        match self.pattern {
            Pattern::Uniform => elements = [element(0); LANES],
            Pattern::Contiguous(LANES) => elements = window.read(self.offsets[0].into()).unwrap_or(elements),
            Pattern::Contiguous(_) => {
                let half = window.read::<[M; Self::HALF]>(self.offsets[0].into()).unwrap_or([M::zeroed(); _]);
                elements = bytemuck::cast([half; 2]);
            }
            Pattern::Scattered => {
                for lane in 0..LANES {
                    elements[lane] = element(lane);
                }
            }
        }
        resize(elements)
    }

    #[inline(always)]
    fn write<M: Lane, R: Lane>(&self, window: Window, data: [R; LANES]) {
        let elements: [M; LANES] = resize(data);
        match self.pattern {
            Pattern::Contiguous(LANES) => _ = window.write(self.offsets[0].into(), elements),
            Pattern::Contiguous(_) => {
                _ = window.write(self.offsets[0].into(), bytemuck::cast::<_, [[M; Self::HALF]; 2]>(elements)[0]);
            }
            Pattern::Uniform | Pattern::Scattered => {
                for lane in lanes_in(self.mask) {
                    window.write(self.offsets[lane].into(), elements[lane]);
                }
            }
        }
    }
}

/// Zero-extends or truncates each lane.
#[inline(always)]
fn resize<A: Lane, B: Lane>(lanes: [A; LANES]) -> [B; LANES] {
    let mut resized = [B::zeroed(); LANES];
    for lane in 0..LANES {
        resized[lane] = B::from_raw(lanes[lane].raw());
    }
    resized
}
