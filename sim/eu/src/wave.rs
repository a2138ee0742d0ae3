//! Runs a wave: the threads of a few whole work-groups, on one host thread.
//!
//! The ready threads with the lowest instruction pointer form a gang and run together, until they part or catch up
//! with other threads. That brings threads back together after a branch. A thread that spins on another would starve
//! it, so at the end of each time slice the threads that ran stand back if any other has not.

use crate::arithmetic::FloatMode;
use crate::code::{Block, Code, Exit};
use crate::memory::Port;
use crate::step::Stop;
use crate::thread::{Gang, Status, Thread};
use crate::{Cause, Counters, Fault, Finding, Mistake, Report, Site};

/// The instructions in a time slice, summed over threads: some tens of microseconds.
const TIME_SLICE: u64 = 20_000;
/// The most work-groups in a wave.
pub const MAX_GROUPS: usize = 64;

/// One host thread's share of a launch.
pub struct Executor<'a> {
    code: Code<'a>,
    state: State<'a>,
    slice_end: u64,
    /// Called between time slices. The launch is abandoned when it returns false.
    keep_going: &'a mut dyn FnMut() -> bool,
}

/// What running a block changes, apart from the threads.
struct State<'a> {
    port: Port<'a>,
    counters: Counters,
    /// The first mistake of each instruction that made one.
    mistakes: Vec<(u32, Mistake, [u32; 3])>,
}

/// The threads at the front of a wave that run next.
struct Turn {
    size: usize,
    ip: u32,
    mode: FloatMode,
    /// The lowest instruction pointer of the other ready threads.
    limit: u32,
}

/// A [`Stop`] and the instruction that caused it.
type Failure = (u32, Box<Stop>);

impl<'a> Executor<'a> {
    pub fn new(code: Code<'a>, port: Port<'a>, keep_going: &'a mut dyn FnMut() -> bool) -> Self {
        let state = State {
            port,
            counters: Counters::default(),
            mistakes: Vec::new(),
        };
        Self {
            code,
            state,
            slice_end: TIME_SLICE,
            keep_going,
        }
    }

    pub fn port(&self) -> &Port<'a> {
        &self.state.port
    }

    pub fn into_report(self) -> Report {
        let finding = |&(ip, mistake, group)| Finding {
            site: self.site(ip, group),
            mistake,
        };
        let findings = self.state.mistakes.iter().map(finding).collect();
        Report {
            counters: self.state.counters,
            findings,
            accesses: self.state.port.into_accesses(),
        }
    }

    fn site(&self, ip: u32, group: [u32; 3]) -> Site {
        let launch = self.state.port.launch;
        let offset = i64::from(ip) - i64::from(launch.descriptor.kernel_start);
        Site {
            kernel: launch.kernel(),
            offset,
            instruction: self.code.disassemble(ip).unwrap_or_default(),
            group,
        }
    }

    /// Runs started threads until all have ended.
    pub fn run(&mut self, wave: &mut Gang) -> Result<(), Fault> {
        self.state.counters.threads += wave.len() as u64;
        self.schedule(wave).map_err(|(ip, stop)| Fault {
            site: self.site(ip, stop.group),
            cause: stop.cause,
        })
    }

    fn schedule(&mut self, wave: &mut Gang) -> Result<(), Failure> {
        loop {
            if self.state.counters.instructions >= self.slice_end {
                self.end_slice(wave)?;
            }
            if let Some(turn) = next_turn(wave) {
                self.run_gang(&mut wave[..turn.size], &turn)?;
            } else if !(self.state.open_barriers(wave) | change_status(wave, Status::Yielded, Status::Ready)) {
                return Ok(());
            }
        }
    }

    fn end_slice(&mut self, wave: &mut Gang) -> Result<(), Failure> {
        if !(self.keep_going)() {
            let running = wave
                .iter()
                .find(|thread| thread.status != Status::Ended)
                .unwrap_or(&wave[0]);
            return Err((running.ip, Stop::new(Cause::Cancelled, running)));
        }
        self.slice_end = self.state.counters.instructions + TIME_SLICE;
        self.state.open_barriers(wave);
        let starving = wave
            .iter()
            .any(|thread| thread.status == Status::Ready && !thread.has_run);
        for thread in wave {
            match thread.status {
                Status::Ready if starving && thread.has_run => thread.status = Status::Yielded,
                Status::Yielded if !starving => thread.status = Status::Ready,
                _ => {}
            }
            thread.has_run = false;
        }
        Ok(())
    }

    fn run_gang(&mut self, gang: &mut Gang, turn: &Turn) -> Result<(), Failure> {
        let Turn {
            mut ip,
            mut mode,
            limit,
            ..
        } = *turn;
        let function = self
            .code
            .function(&self.state.port, ip)
            .map_err(|cause| (ip, Stop::new(cause, &gang[0])))?;
        while let Some(block) = function.block(ip, mode) {
            let Some(next) = self.state.run_block(block, gang, &mut mode)? else {
                return Ok(());
            };
            ip = next;
            if ip >= limit || self.state.counters.instructions >= self.slice_end {
                break;
            }
        }
        gang.iter_mut().for_each(|thread| thread.ip = ip);
        Ok(())
    }
}

impl State<'_> {
    /// Returns where the gang goes on. If it breaks up, each thread's own state says what it does next.
    #[inline(always)]
    fn run_block(&mut self, block: &Block, gang: &mut Gang, mode: &mut FloatMode) -> Result<Option<u32>, Failure> {
        for step in &block.steps {
            (step.work)(&step.output, gang, &mut self.port).map_err(|stop| (step.ip, stop))?;
            if self.port.mistake.is_some() {
                self.keep_mistake(step.ip);
            }
        }
        self.counters.instructions += block.instructions * gang.len() as u64;
        self.counters.messages += block.messages * gang.len() as u64;
        let status = match &block.exit {
            Exit::FallThrough => return Ok(Some(block.end)),
            Exit::Branch(transfer) => return Ok(transfer.take(gang)),
            Exit::Fail(cause) => return Err((block.last, Stop::new(cause.clone(), &gang[0]))),
            Exit::ModeChange => {
                *mode = gang[0].float_mode();
                if gang.iter().all(|thread| thread.float_mode() == *mode) {
                    return Ok(Some(block.end));
                }
                Status::Ready
            }
            Exit::Barrier => {
                if let Some(thread) = gang.iter().find(|thread| !thread.signalled) {
                    let cause = Cause::Invalid("a thread waits for a barrier that it has not signalled".into());
                    return Err((block.last, Stop::new(cause, thread)));
                }
                gang.iter_mut().for_each(|thread| thread.barrier = block.last);
                Status::AtBarrier
            }
            Exit::End => Status::Ended,
        };
        gang.iter_mut()
            .for_each(|thread| (thread.ip, thread.status) = (block.end, status));
        Ok(None)
    }

    #[cold]
    fn keep_mistake(&mut self, ip: u32) {
        if let Some((mistake, group)) = self.port.mistake.take()
            && self.mistakes.iter().all(|earlier| earlier.0 != ip)
        {
            self.mistakes.push((ip, mistake, group));
        }
    }

    /// Frees each work-group whose threads all wait at a barrier or have ended. Returns whether there was one.
    fn open_barriers(&mut self, wave: &mut Gang) -> bool {
        let groups_with = |wanted: fn(Status) -> bool| {
            wave.iter().fold(0u64, |groups, thread| {
                groups | u64::from(wanted(thread.status)) << thread.group_in_wave
            })
        };
        let running = groups_with(|status| matches!(status, Status::Ready | Status::Yielded));
        let open = groups_with(|status| status == Status::AtBarrier) & !running;
        let is_freed = |thread: &Thread| thread.status == Status::AtBarrier && open >> thread.group_in_wave & 1 != 0;
        if open != 0 && self.port.notes_mistakes {
            wave.iter()
                .filter(|thread| is_freed(thread))
                .for_each(|thread| self.check_barrier(wave, thread));
        }
        for thread in wave.iter_mut().filter(|thread| is_freed(thread)) {
            (thread.status, thread.signalled) = (Status::Ready, false);
        }
        open != 0
    }

    fn check_barrier(&mut self, wave: &Gang, waiting: &Thread) {
        let place = |thread: &Thread| (thread.group_in_wave, thread.status, thread.barrier);
        let arrived = wave.iter().filter(|thread| place(thread) == place(waiting)).count() as u32;
        let threads = self.port.launch.walker.threads_per_group;
        if arrived < threads {
            self.port.note(Mistake::DivergentBarrier { arrived, threads }, waiting);
            self.keep_mistake(waiting.barrier);
        }
    }
}

/// Moves the ready threads with the lowest instruction pointer to the front.
fn next_turn(wave: &mut Gang) -> Option<Turn> {
    let key = |thread: &Thread| (thread.status == Status::Ready).then(|| (thread.ip, thread.float_mode()));
    let (ip, mode) = wave.iter().filter_map(|thread| key(thread)).min()?;
    let (mut size, mut limit) = (0, u32::MAX);
    for index in 0..wave.len() {
        match key(&wave[index]) {
            Some(key) if key == (ip, mode) => {
                wave[index].has_run = true;
                wave.swap(size, index);
                size += 1;
            }
            Some((other, _)) => limit = limit.min(other),
            None => {}
        }
    }
    Some(Turn { size, ip, mode, limit })
}

/// Returns whether any thread had the old status.
fn change_status(wave: &mut Gang, old: Status, new: Status) -> bool {
    wave.iter_mut()
        .filter(|thread| thread.status == old)
        .map(|thread| thread.status = new)
        .count()
        != 0
}
