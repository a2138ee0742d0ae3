//! Steps: the specialised operations that instructions are lowered to.
//!
//! A step does one thing for sixteen lanes of every thread in a gang, so the cost of choosing it is paid once for the
//! gang. Its meaning is written once, as a [`Work`], and compiled for each [`Tier`] of host.

mod host;
mod lane;
mod lanewise;
mod region;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use host::{Host, Portable, Tier, reset_float_environment};
pub use lane::{Domain, Lane};
pub use lanewise::{Compare, Fill, Input, Map, Place, Select, SlowMap};
pub use region::{Elements, Gather, Scatter};

use crate::Cause;
use crate::memory::Port;
use crate::registers::{Registers, Slot};
use crate::thread::{Gang, Thread};

/// The lanes of a vector. Wider instructions are lowered in halves.
pub const LANES: usize = 16;
pub const HALF: usize = LANES / 2;

/// Which lanes a step works on: some bits of a mask in the thread's registers.
#[derive(Clone, Copy, Debug)]
pub struct Enable {
    pub mask: Slot,
    /// The bit that belongs to the step's first lane.
    pub first_channel: u8,
    /// The lanes that the instruction has.
    pub lanes: u16,
}

impl Enable {
    pub const ALL: Self = Self {
        mask: Slot::ALL_LANES,
        first_channel: 0,
        lanes: u16::MAX,
    };

    /// Where the mask of `N` lanes can be read as it is, with nothing to shift or clear.
    #[inline(always)]
    pub fn whole_bytes<const N: usize>(self) -> Option<Slot> {
        let whole = self.first_channel.is_multiple_of(8) && self.lanes.trailing_ones() as usize >= N;
        whole.then(|| self.mask.plus(usize::from(self.first_channel / 8)))
    }

    #[inline(always)]
    pub fn of(self, registers: &Registers) -> u16 {
        (registers.read::<u32>(self.mask) >> self.first_channel) as u16 & self.lanes
    }
}

/// The numbers of the lanes in a mask, from the lowest.
#[inline(always)]
pub fn lanes_in(mut mask: u16) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = mask.trailing_zeros() as usize;
        (mask != 0).then(|| {
            mask &= mask - 1;
            lane % LANES
        })
    })
}

/// Where a step's result goes.
#[derive(Clone, Copy, Debug)]
pub struct Output {
    pub slot: Slot,
    pub enable: Enable,
}

impl Output {
    /// Writes the enabled lanes.
    #[inline(always)]
    pub fn write<T: Lane, const N: usize>(self, host: impl Host, registers: &mut Registers, lanes: [T; N]) {
        registers.write(
            self.slot,
            host.blend(self.enable.of(registers), lanes, registers.read(self.slot)),
        );
    }
}

/// Why a step failed, and in which work-group.
#[derive(Debug)]
pub struct Stop {
    pub cause: Cause,
    pub group: [u32; 3],
}

impl Stop {
    #[cold]
    pub fn new(cause: Cause, thread: &Thread) -> Box<Self> {
        Box::new(Self {
            cause,
            group: thread.group,
        })
    }
}

pub type Outcome = Result<(), Box<Stop>>;

/// The meaning of a step.
pub trait Work: Send + Sync + 'static {
    /// Implementations are `#[inline(always)]`, so that they are compiled with the instruction set of `host`.
    fn run<H: Host>(&self, host: H, output: Output, gang: &mut Gang, port: &mut Port) -> Outcome;
}

/// A [`Work`] compiled for one kind of host.
pub type Compiled = Box<dyn Fn(&Output, &mut Gang, &mut Port) -> Outcome + Send + Sync>;

/// One operation of a lowered block.
pub struct Step {
    pub work: Compiled,
    /// Kept apart from the work, so that lowering can send a result straight to its destination.
    pub output: Output,
    /// The instruction that it came from.
    pub ip: u32,
}
