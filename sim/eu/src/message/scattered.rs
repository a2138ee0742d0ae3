//! Reads and writes with an address for each lane.
//!
//! The general path translates and checks each element alone. The fast path translates once, and moves a whole vector
//! if the lanes are contiguous. It gives up, for the general path, when any lane lies outside that one view.

use std::marker::PhantomData;

use arrayvec::ArrayVec;

use super::Addresses;
use crate::memory::{Cursor, Port, Reach, Space};
use crate::registers::{Registers, Slot};
use crate::step::{Compiled, Enable, Host, LANES, Lane, Outcome, Output, Stop, Tier, Work, lanes_in};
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

impl Component {
    /// The elements that have a bit in `selection`. `data` gives the registers of the first, the second and so on.
    pub fn select(
        selection: u32,
        element_size: usize,
        mut data: impl FnMut(usize) -> Result<Slot, Cause>,
    ) -> Result<ArrayVec<Self, 8>, Cause> {
        let selected = (0..8).filter(|element| selection >> element & 1 != 0).enumerate();
        selected
            .map(|(index, element)| {
                Ok(Self {
                    displacement: element * element_size as u32,
                    data: data(index)?,
                })
            })
            .collect()
    }
}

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
        match (self.element_size, self.components.len()) {
            (1, _) => self.compile_as::<u8, u32, true>(tier),
            (2, _) => self.compile_as::<u16, u32, true>(tier),
            (4, 1) => self.compile_as::<u32, u32, true>(tier),
            (4, _) => self.compile_as::<u32, u32, false>(tier),
            _ => self.compile_as::<u64, u64, false>(tier),
        }
    }

    fn compile_as<M: Lane, R: Lane, const SINGLE: bool>(self, tier: Tier) -> Compiled {
        let extent = self.components.last().map_or(0, |last| u64::from(last.displacement)) + size_of::<M>() as u64;
        if self.path == Path::DataWrite {
            tier.compile(Transfer::<M, R, SINGLE, true> {
                message: self,
                extent,
                types: PhantomData,
            })
        } else {
            tier.compile(Transfer::<M, R, SINGLE, false> {
                message: self,
                extent,
                types: PhantomData,
            })
        }
    }
}

/// A [`Scattered`] whose elements are `M` in memory and `R` in registers, and which may have a `SINGLE` component.
struct Transfer<M, R, const SINGLE: bool, const WRITE: bool> {
    message: Scattered,
    /// The bytes from a lane's address to the end of its last component.
    extent: u64,
    types: PhantomData<(M, R)>,
}

impl<M: Lane, R: Lane, const SINGLE: bool, const WRITE: bool> Work for Transfer<M, R, SINGLE, WRITE> {
    #[inline(always)]
    fn run<H: Host>(&self, host: H, output: Output, gang: &mut Gang, port: &mut Port) -> Outcome {
        let message = &self.message;
        let enable = Enable {
            lanes: output.enable.lanes & message.lanes,
            ..output.enable
        };
        let plain = message.shortcuts && !message.addresses.wide && message.addresses.header.is_none();
        let mut cursor = port.cursor(message.space, message.path);
        for thread in gang {
            let mask = enable.of(&thread.registers);
            if SINGLE && mask == u16::MAX && plain && self.transfer_row(host, &mut cursor, thread).is_some() {
                continue;
            }
            let mut retried = false;
            while mask != 0 && !(message.shortcuts && self.transfer_in_view(host, &mut cursor, thread, mask)) {
                if self
                    .recover(&mut cursor, thread, mask, retried)
                    .map_err(|cause| Stop::new(cause, thread))?
                {
                    break;
                }
                retried = true;
            }
        }
        Ok(())
    }
}

impl<M: Lane, R: Lane, const SINGLE: bool, const WRITE: bool> Transfer<M, R, SINGLE, WRITE> {
    /// The commonest transfer, with the fewest checks: sixteen contiguous elements, at plain 32-bit addresses in the
    /// cursor's current view. Does nothing for any other.
    #[inline(always)]
    fn transfer_row(&self, host: impl Host, cursor: &mut Cursor, thread: &mut Thread) -> Option<()> {
        let (addresses, component) = (&self.message.addresses, self.message.components.first()?);
        let lanes: [u32; LANES] = thread.registers.read(addresses.slot);
        if host.contiguous::<M>(lanes) != u16::MAX {
            return None;
        }
        let (window, origin) = cursor.current_view(thread);
        let offset =
            (u64::from(lanes[0] & addresses.significant) + u64::from(component.displacement)).wrapping_sub(origin);
        if WRITE {
            window.write::<[M; LANES]>(offset, resize::<R, M>(thread.registers.read(component.data)))?;
        } else {
            thread
                .registers
                .write(component.data, resize::<M, R>(window.read(offset)?));
        }
        cursor.record(offset, size_of::<[M; LANES]>() as u64);
        Some(())
    }

    /// Does nothing and returns false unless all lanes lie in the cursor's current view.
    #[inline(always)]
    fn transfer_in_view(&self, host: impl Host, cursor: &mut Cursor, thread: &mut Thread, mask: u16) -> bool {
        let (window, origin) = cursor.current_view(thread);
        let offsets = self.offsets(host, origin, &thread.registers);
        let Some(lanes) = window.reach::<M>(host, offsets, mask, self.extent) else {
            return false;
        };
        for component in self.message.components.iter().take(if SINGLE { 1 } else { usize::MAX }) {
            let data: [R; LANES] = thread.registers.read(component.data);
            if WRITE {
                lanes.write::<M>(component.displacement, resize(data));
            } else {
                let elements = resize(lanes.read::<M>(component.displacement));
                thread.registers.write(component.data, host.blend(mask, elements, data));
            }
        }
        if cursor.is_recorded() {
            self.record(cursor, lanes);
        }
        true
    }

    /// Moves the cursor to the first lane, or if that has been `tried`, does the transfer slowly and returns true.
    #[cold]
    fn recover(&self, cursor: &mut Cursor, thread: &mut Thread, mask: u16, tried: bool) -> Result<bool, Cause> {
        if tried {
            self.transfer_one_by_one(cursor, thread, mask)?;
        } else {
            cursor.seek(
                self.message
                    .addresses
                    .of_lane(&thread.registers, mask.trailing_zeros() as usize),
                thread,
            )?;
        }
        Ok(tried)
    }

    /// Each lane's distance from `origin`. One that is negative or too large gives an offset outside any view.
    #[inline(always)]
    fn offsets(&self, host: impl Host, origin: u64, registers: &Registers) -> [u32; LANES] {
        let addresses = &self.message.addresses;
        if addresses.wide {
            return host.distances(registers.read(addresses.slot), origin);
        }
        let displaced = host.add(
            registers.read(addresses.slot),
            [addresses.displacement(registers); LANES],
        );
        host.add(
            host.and(displaced, [addresses.significant; LANES]),
            [(origin as u32).wrapping_neg(); LANES],
        )
    }

    #[inline(never)]
    fn record(&self, cursor: &mut Cursor, lanes: Reach) {
        let (components, size) = (&self.message.components, size_of::<M>());
        if self.extent == (components.len() * size) as u64 {
            lanes.for_each_run(self.extent, |offset, size| cursor.record(offset, size));
        } else {
            for component in components {
                lanes.for_each_run(size as u64, |offset, size| {
                    cursor.record(offset + u64::from(component.displacement), size)
                });
            }
        }
    }

    #[inline(never)]
    fn transfer_one_by_one(&self, cursor: &mut Cursor, thread: &mut Thread, mask: u16) -> Result<(), Cause> {
        // The response may overwrite the addresses.
        let addresses: ArrayVec<_, LANES> = lanes_in(mask)
            .map(|lane| (lane, self.message.addresses.of_lane(&thread.registers, lane)))
            .collect();
        for component in &self.message.components {
            for &(lane, address) in &addresses {
                let (address, slot) = (
                    address.wrapping_add(component.displacement.into()),
                    component.data.plus(lane * size_of::<R>()),
                );
                if WRITE {
                    let element = M::from_raw(thread.registers.read::<R>(slot).raw());
                    cursor.access(address, size_of::<M>(), thread, |window, offset| {
                        window.write(offset, element)
                    })?;
                } else {
                    let element = cursor.access(address, size_of::<M>(), thread, |window, offset| {
                        window.read::<M>(offset)
                    })?;
                    thread.registers.write(slot, R::from_raw(element.map_or(0, M::raw)));
                }
            }
        }
        Ok(())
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
