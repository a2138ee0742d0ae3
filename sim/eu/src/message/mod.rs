//! Messages to the shared functions: the data ports, the load/store cache, the sampler, the gateway and the thread spawner.

mod atomic;
mod block;
mod decode;
mod image;
mod scattered;

use std::collections::hash_map::Entry;
use std::rc::Rc;
use std::sync::atomic::{Ordering, fence};

use niobe_isa::{Descriptor, Isa, Send};

use crate::Cause;
use crate::lower::Strategy;
use crate::memory::Port;
use crate::registers::{Registers, Slot};
use crate::step::{Compiled, Host, LANES, Outcome, Output, Portable, Stop, Work};
use crate::thread::{Gang, Thread};

/// A decoded message.
enum Message {
    Scattered(scattered::Scattered),
    Atomic(atomic::Atomic),
    Block(block::Block),
    Image(image::Image),
    /// Orders this host thread's accesses to global memory.
    Fence,
    SignalBarrier,
    /// A fence within a work-group, which runs on one host thread, or the end of a thread.
    Nothing,
}

/// A `send` instruction, with all but its descriptors known.
pub struct Sender {
    pub isa: Isa,
    pub strategy: Strategy,
    pub ip: u32,
    pub send: Send,
    pub lanes: u8,
    pub no_mask: bool,
}

impl Sender {
    /// Compiles the message, or if its descriptors are in registers, a step that compiles it when it runs.
    pub fn compile(self) -> Result<Compiled, Cause> {
        if usize::from(self.lanes) > LANES {
            return Err(Cause::NotModelled("a message with 32 lanes".into()));
        }
        match (self.send.descriptor, self.send.extended) {
            (Descriptor::Immediate(descriptor), Descriptor::Immediate(extended)) => {
                self.compile_with([descriptor, extended])
            }
            _ => Ok(Portable::compile(self)),
        }
    }

    fn compile_with(&self, [descriptor, extended]: [u32; 2]) -> Result<Compiled, Cause> {
        Ok(match decode::decode(self, descriptor, extended)? {
            Message::Scattered(message) => message.compile(self.strategy.tier),
            Message::Atomic(message) => Box::new(move |output, gang, port| message.run(output.enable, gang, port)),
            Message::Block(message) => Box::new(move |output, gang, port| message.run(output.enable, gang, port)),
            Message::Image(message) => Box::new(move |output, gang, port| message.run(output.enable, gang, port)),
            Message::Fence => Box::new(|_, _, _| {
                fence(Ordering::SeqCst);
                Ok(())
            }),
            Message::SignalBarrier => Box::new(signal_barrier),
            Message::Nothing => Box::new(|_, _, _| Ok(())),
        })
    }

    #[inline(always)]
    fn descriptors(&self, thread: &Thread) -> [u32; 2] {
        [self.send.descriptor, self.send.extended].map(|descriptor| match descriptor {
            Descriptor::Immediate(bits) => bits,
            Descriptor::Address(index) => thread.registers.read(Slot::ADDRESS.plus(4 * usize::from(index))),
        })
    }
}

impl Work for Sender {
    fn run<H: Host>(&self, _: H, output: Output, gang: &mut Gang, port: &mut Port) -> Outcome {
        for threads in gang.chunk_by_mut(|a, b| self.descriptors(a) == self.descriptors(b)) {
            let descriptors = self.descriptors(&threads[0]);
            let message = match port.messages.entry((self.ip, descriptors)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(Rc::new(
                    self.compile_with(descriptors)
                        .map_err(|cause| Stop::new(cause, &threads[0]))?,
                )),
            };
            Rc::clone(message)(&output, threads, port)?;
        }
        Ok(())
    }
}

fn signal_barrier(output: &Output, gang: &mut Gang, port: &mut Port) -> Outcome {
    if !port.launch.descriptor.barrier {
        return Err(Stop::new(
            Cause::Invalid("the interface descriptor gives the kernel no barrier".into()),
            &gang[0],
        ));
    }
    gang.iter_mut()
        .for_each(|thread| thread.signalled |= output.enable.of(&thread.registers) != 0);
    Ok(())
}

/// The first register of a payload, where a message has one that is not for its lanes.
#[derive(Clone, Copy)]
struct Header(Slot);

impl Header {
    /// An offset for all lanes, in the message's own unit.
    #[inline(always)]
    fn global_offset(self, registers: &Registers) -> u32 {
        registers.read(self.0.plus(8))
    }

    /// What a 32-bit stateless message adds to its addresses. A copy of `r0` has the thread's scratch space here.
    #[inline(always)]
    fn base(self, registers: &Registers) -> u32 {
        registers.read::<u32>(self.0.plus(20)) & !0x3ff
    }
}

/// Where a message with an address for each lane keeps them.
#[derive(Clone, Copy)]
struct Addresses {
    slot: Slot,
    /// 64 bits each rather than 32.
    wide: bool,
    /// They count units of this many bytes, as a power of two.
    unit_shift: u32,
    /// The bits of a 32-bit address that count.
    significant: u32,
    /// A header, and whether its global offset and its base count.
    header: Option<(Header, [bool; 2])>,
}

impl Addresses {
    /// What to add to each lane's scaled address.
    #[inline(always)]
    fn displacement(&self, registers: &Registers) -> u32 {
        self.header.map_or(0, |(header, [has_offset, has_base])| {
            let offset = if has_offset {
                header.global_offset(registers) << self.unit_shift
            } else {
                0
            };
            offset.wrapping_add(if has_base { header.base(registers) } else { 0 })
        })
    }

    #[inline(always)]
    fn of_lane(self, registers: &Registers, lane: usize) -> u64 {
        if self.wide {
            return registers.read(self.slot.plus(8 * lane));
        }
        let scaled = registers.read::<u32>(self.slot.plus(4 * lane)) << self.unit_shift;
        (scaled.wrapping_add(self.displacement(registers)) & self.significant).into()
    }
}
