//! Messages to the shared functions: the data ports, the sampler, the gateway and the thread spawner.

mod atomic;
mod block;
mod decode;
mod image;
mod scattered;

use std::sync::atomic::{Ordering, fence};

use niobe_isa::{Descriptor, Instruction, Send};

use crate::Cause;
use crate::lower::Strategy;
use crate::memory::Port;
use crate::registers::{Registers, Slot};
use crate::step::{Compiled, Host, LANES, Outcome, Output, Portable, Stop, Tier, Work};
use crate::thread::Gang;

/// A decoded message.
enum Message {
    Scattered(scattered::Scattered),
    Atomic(atomic::Atomic),
    Block(block::Block),
    Image(image::Image),
    /// Orders this host thread's accesses to global memory.
    Fence,
    SignalBarrier,
    /// A fence on local memory, which one host thread has to itself, or the end of a thread.
    Nothing,
}

/// Compiles the message of a `send`, or if its descriptors are in registers, a step that decodes it when it runs.
pub fn compile(strategy: Strategy, instruction: &Instruction, send: &Send) -> Result<Compiled, Cause> {
    if usize::from(instruction.lanes) > LANES {
        return Err(Cause::NotModelled("a message with 32 lanes".into()));
    }
    let sender =
        Sender { send: *send, lanes: instruction.lanes, no_mask: instruction.no_mask, shortcuts: strategy.shortcuts };
    let (Descriptor::Immediate(descriptor), Descriptor::Immediate(extended)) = (send.descriptor, send.extended) else {
        return Ok(Portable::compile(sender));
    };
    Ok(match decode::decode(&sender, descriptor, extended)? {
        Message::Scattered(scattered) => scattered.compile(strategy.tier),
        message => Portable::compile(message),
    })
}

/// A `send` instruction, with all but its descriptors known.
struct Sender {
    send: Send,
    lanes: u8,
    no_mask: bool,
    shortcuts: bool,
}

impl Work for Sender {
    fn run<H: Host>(&self, host: H, output: Output, gang: &mut Gang, port: &mut Port) -> Outcome {
        for thread in gang.chunks_mut(1) {
            let [descriptor, extended] =
                [self.send.descriptor, self.send.extended].map(|descriptor| match descriptor {
                    Descriptor::Immediate(bits) => bits,
                    Descriptor::Address(index) => thread[0].registers.read(Slot::ADDRESS.plus(4 * usize::from(index))),
                });
            let message = decode::decode(self, descriptor, extended).map_err(|cause| Stop::new(cause, &thread[0]))?;
            message.run(host, output, thread, port)?;
        }
        Ok(())
    }
}

impl Work for Message {
    fn run<H: Host>(&self, _: H, output: Output, gang: &mut Gang, port: &mut Port) -> Outcome {
        match self {
            Self::Scattered(message) => message.clone().compile(Tier::Portable)(&output, gang, port),
            Self::Atomic(message) => message.run(output.enable, gang, port),
            Self::Block(message) => message.run(output.enable, gang, port),
            Self::Image(message) => message.run(output.enable, gang, port),
            Self::Fence => {
                fence(Ordering::SeqCst);
                Ok(())
            }
            Self::SignalBarrier if !port.launch.descriptor.barrier => {
                Err(Stop::new(Cause::Invalid("the interface descriptor gives the kernel no barrier".into()), &gang[0]))
            }
            Self::SignalBarrier => {
                gang.iter_mut().for_each(|thread| thread.signalled |= output.enable.of(&thread.registers) != 0);
                Ok(())
            }
            Self::Nothing => Ok(()),
        }
    }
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
            let offset = if has_offset { header.global_offset(registers) << self.unit_shift } else { 0 };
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
