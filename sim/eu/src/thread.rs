//! A hardware thread: its registers, and which of its lanes run or wait.

use arrayvec::ArrayVec;

use crate::arithmetic::FloatMode;
use crate::registers::{Registers, Slot};

/// One hardware thread.
#[derive(Clone, Default)]
#[repr(C)]
pub struct Thread {
    /// The next instruction, in bytes from the instruction base. Stale while the thread is in a running gang.
    pub ip: u32,
    pub status: Status,
    /// Whether the thread has signalled a barrier that it has not yet waited for.
    pub signalled: bool,
    /// The instruction at which it last waited for a barrier.
    pub barrier: u32,
    /// Whether the thread has run in the wave's current time slice.
    pub has_run: bool,
    /// Which of the wave's work-groups the thread belongs to.
    pub group_in_wave: u8,
    /// The id of that work-group.
    pub group: [u32; 3],
    /// The thread's position in that work-group.
    pub index: u8,
    /// The thread's id in the GPU.
    pub id: u32,
    /// The bits of `cr0.0` that the interface descriptor overrides with zero.
    pub ignored_control: u32,
    /// The lanes that entered the current function. No other lane can wake.
    pub call_mask: u32,
    /// Lanes that wait, by the address at which they resume. The masks are disjoint and never empty.
    waiting: ArrayVec<Waiting, 32>,
    pub registers: Registers,
}

/// Whether a thread can run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Status {
    Ready,
    /// Ready, but standing back so that starved threads get their turn.
    Yielded,
    AtBarrier,
    #[default]
    Ended,
}

#[derive(Clone, Copy)]
struct Waiting {
    ip: u32,
    lanes: u32,
}

impl Thread {
    /// Makes the thread ready to run `lanes` from `ip`.
    pub fn start(&mut self, ip: u32, lanes: u32) {
        (self.ip, self.status, self.signalled, self.call_mask) = (ip, Status::Ready, false, lanes);
        self.waiting.clear();
        self.set_active(lanes);
    }

    #[inline(always)]
    pub fn float_mode(&self) -> FloatMode {
        FloatMode::from_control(self.registers.read::<u32>(Slot::CONTROL) & !self.ignored_control)
    }

    /// The execution mask.
    #[inline(always)]
    pub fn active(&self) -> u32 {
        self.registers.read(Slot::ACTIVE)
    }

    #[inline(always)]
    fn set_active(&mut self, lanes: u32) {
        self.registers.write(Slot::ACTIVE, lanes);
    }

    /// Makes those of `lanes` that are active wait until the thread reaches `ip`. Returns the lanes that remain.
    #[inline(always)]
    pub fn park(&mut self, lanes: u32, ip: u32) -> u32 {
        let active = self.active();
        let lanes = lanes & active;
        if lanes != 0 {
            self.set_active(active & !lanes);
            match self.waiting.iter_mut().find(|waiting| waiting.ip == ip) {
                Some(waiting) => waiting.lanes |= lanes,
                None => self.waiting.push(Waiting { ip, lanes }),
            }
        }
        active & !lanes
    }

    /// Activates the lanes of the current function that wait at `ip`. Returns all active lanes.
    #[inline(always)]
    pub fn wake(&mut self, ip: u32) -> u32 {
        let mut active = self.active();
        if let Some(index) = self.waiting.iter().position(|waiting| waiting.ip == ip) {
            let waiting = &mut self.waiting[index];
            active |= waiting.lanes & self.call_mask;
            waiting.lanes &= !self.call_mask;
            if waiting.lanes == 0 {
                self.waiting.swap_remove(index);
            }
            self.set_active(active);
        }
        active
    }

    /// The first address at which lanes of the current function wait.
    pub fn first_waiting(&self) -> Option<u32> {
        self.waiting
            .iter()
            .filter(|waiting| waiting.lanes & self.call_mask != 0)
            .map(|waiting| waiting.ip)
            .min()
    }
}

/// Threads that are at the same instruction in the same floating-point mode, and run it together.
pub type Gang = [Box<Thread>];
