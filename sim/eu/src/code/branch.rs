//! The meanings of control-flow instructions.
//!
//! A thread has one instruction pointer. Lanes that go another way are parked at the address where they come back,
//! and woken by the instruction that brings the thread there. A thread that has no active lane left skips ahead.

use niobe_isa::{Branch, BranchOp, Instruction, Location, Predicate, Target};

use crate::Cause;
use crate::lower::{PredicateBits, register_slot};
use crate::registers::Slot;
use crate::thread::{Gang, Thread};

/// `while` has no compacted form.
const WHILE_LENGTH: u32 = 16;

/// A control-flow instruction, with its distances made into addresses.
pub struct Transfer {
    op: BranchOp,
    ip: u32,
    next: u32,
    /// The target, or what is added to `target_register` to give it.
    jump: u32,
    target_register: Option<Slot>,
    reconverge: u32,
    backward: bool,
    /// Where a call saves its return address and call mask.
    link: Slot,
    predicate: Option<PredicateBits>,
    /// The channels whose predicate counts.
    channels: u32,
    /// Whether one channel's predicate decides for all lanes.
    scalar: bool,
}

fn direct_slot(location: Location, size: usize) -> Result<Slot, Cause> {
    match location {
        Location::Direct { register, offset } => register_slot(register, offset.into(), size),
        Location::Indirect { .. } => Err(Cause::NotModelled("an indirect operand of a branch".into())),
    }
}

impl Transfer {
    pub fn new(ip: u32, instruction: &Instruction, branch: &Branch) -> Result<Self, Cause> {
        if branch.control && branch.op != BranchOp::Goto {
            return Err(Cause::NotModelled("branch control on a structured branch".into()));
        }
        let origin = if matches!(branch.op, BranchOp::Calla | BranchOp::Ret) {
            0
        } else {
            ip
        };
        let (jump, target_register) = match branch.jump {
            Target::Immediate(distance) => (origin.wrapping_add_signed(distance), None),
            Target::Register { location, bias } => (origin.wrapping_add(bias.into()), Some(direct_slot(location, 4)?)),
        };
        // A scalar `ret` has two lanes, one for each doubleword that it reads.
        let lanes = if branch.op == BranchOp::Ret && instruction.lanes == 2 {
            1
        } else {
            instruction.lanes
        };
        let predicate = match (instruction.predicate, branch.on_false) {
            (None, true) => return Err(Cause::NotModelled("a goto that no lane takes".into())),
            (predicate, on_false) => predicate.map(|predicate| Predicate {
                inverted: predicate.inverted != on_false,
                ..predicate
            }),
        };
        Ok(Self {
            op: branch.op,
            ip,
            next: ip.wrapping_add(instruction.length.into()),
            jump,
            target_register,
            reconverge: ip.wrapping_add_signed(branch.reconverge),
            backward: branch.control,
            link: branch.link.map_or(Ok(Slot::GENERAL), |link| direct_slot(link, 8))?,
            predicate: PredicateBits::of(&Instruction {
                predicate,
                ..instruction.clone()
            }),
            channels: (((1u64 << lanes) - 1) << instruction.first_channel) as u32,
            scalar: lanes == 1,
        })
    }

    /// Sets each thread's instruction pointer. Returns it if it is the same for all.
    pub fn take(&self, gang: &mut Gang) -> Option<u32> {
        let &Self {
            ip,
            next,
            jump,
            reconverge,
            ..
        } = self;
        let go_on = |active: u32| if active == 0 { jump } else { next };
        match self.op {
            BranchOp::If => self.each(gang, |thread, chosen| Self::leave(thread, !chosen, jump, next)),
            BranchOp::Else => self.each(gang, |thread, _| {
                thread.park(u32::MAX, jump);
                go_on(thread.wake(next))
            }),
            BranchOp::Endif | BranchOp::Join => self.each(gang, |thread, _| go_on(thread.wake(ip))),
            BranchOp::While => self.each(gang, |thread, chosen| {
                thread.wake(ip);
                Self::leave(thread, !chosen, next, jump)
            }),
            BranchOp::Goto if self.backward => {
                self.each(gang, |thread, chosen| Self::leave(thread, !chosen, next, reconverge))
            }
            BranchOp::Goto | BranchOp::Cont => self.each(gang, |thread, chosen| go_on(thread.park(chosen, reconverge))),
            BranchOp::Break => self.each(gang, |thread, chosen| {
                go_on(thread.park(chosen, reconverge.wrapping_add(WHILE_LENGTH)))
            }),
            BranchOp::Jmpi => self.each(
                gang,
                |thread, chosen| if chosen == 0 { next } else { self.target(thread) },
            ),
            BranchOp::Call | BranchOp::Calla => self.each(gang, |thread, chosen| self.call(thread, chosen)),
            BranchOp::Ret => self.each(gang, |thread, chosen| self.ret(thread, chosen)),
        }
    }

    #[inline(always)]
    fn each(&self, gang: &mut Gang, destination: impl Fn(&mut Thread, u32) -> u32) -> Option<u32> {
        let (mut any, mut all) = (0, u32::MAX);
        for thread in gang {
            let chosen = self.predicate.map_or(u32::MAX, |bits| {
                let channels = bits.enabled(&thread.registers) & self.channels;
                if self.scalar && channels != 0 {
                    u32::MAX
                } else {
                    channels
                }
            });
            thread.ip = destination(thread, chosen);
            (any, all) = (any | thread.ip, all & thread.ip);
        }
        (any == all).then_some(all)
    }

    /// Sends `lanes` to `exit` and the others to `stay`. The thread follows those that stay, if there are any.
    #[inline(always)]
    fn leave(thread: &mut Thread, lanes: u32, exit: u32, stay: u32) -> u32 {
        if thread.active() & !lanes == 0 {
            thread.wake(exit);
            return exit;
        }
        thread.park(lanes, exit);
        stay
    }

    fn target(&self, thread: &Thread) -> u32 {
        self.jump
            .wrapping_add(self.target_register.map_or(0, |slot| thread.registers.read(slot)))
    }

    fn call(&self, thread: &mut Thread, chosen: u32) -> u32 {
        if thread.active() & chosen == 0 {
            return self.next;
        }
        let target = self.target(thread);
        thread.registers.write(self.link, [self.next, thread.call_mask]);
        thread.call_mask = thread.park(!chosen, self.next);
        target
    }

    /// Lanes wait at the return address until the last one of the call returns.
    fn ret(&self, thread: &mut Thread, chosen: u32) -> u32 {
        let [address, callers_mask]: [u32; 2] = thread.registers.read(self.target_register.unwrap_or(Slot::GENERAL));
        thread.call_mask &= !(thread.active() & chosen);
        if thread.park(chosen, address) != 0 {
            return self.next;
        }
        let resume = thread.first_waiting().unwrap_or_else(|| {
            thread.call_mask = callers_mask;
            address
        });
        thread.wake(resume);
        resume
    }
}
