//! The command streamer: runs one batch's commands, in order and each to its end.

use std::fmt::{self, Display};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use niobe_commands::{Command, Comparison, GpgpuWalker, PipeControl, PostSync, SemaphoreWait, register};
use niobe_eu::{AddressSpace, Cause, Checks, ExecutionUnits, Fault, Launch, Mistake, Report};
use niobe_probe::{Counter, Rule};

use super::cursor::{self, Cursor};
use super::state::State;
use super::walker::Dispatch;
use super::{Context, Engine, Fence, Submission};
use crate::memory::{BatchMemory, Unlisted};
use crate::process::Process;
use crate::settings::SETTINGS;
use crate::strict::{Checker, Snapshot};
use crate::{lock, probe, report, statistics};

/// i915 cancels a request this long after it became ready, in its default configuration.
const REQUEST_TIME_LIMIT: Duration = Duration::from_secs(20);
const LONGEST_LATE_PAUSE_MICROSECONDS: u64 = 200;

/// A broken rule that the model cannot go on from.
#[derive(Debug)]
pub struct Problem {
    rule: Rule,
    detail: String,
}

impl Problem {
    pub fn new(rule: Rule, detail: impl Display) -> Self {
        Self { rule, detail: detail.to_string() }
    }
}

impl From<Unlisted> for Problem {
    fn from(unlisted: Unlisted) -> Self {
        Self::new(Rule::UnlistedMemory, unlisted)
    }
}

/// A command in a message.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub address: u64,
    pub command: &'a Command,
}

impl Display for Place<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} at {:#x}", self.command.schema().name, self.address)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Ended,
    /// It waits at a semaphore.
    Blocked,
}

/// Why a batch does not go on to its next command.
enum Halt {
    Blocked,
    Hung,
    /// The kernel took it off the engine.
    Cancelled,
    Stopped(Problem),
}

impl<T: Into<Problem>> From<T> for Halt {
    fn from(problem: T) -> Self {
        Self::Stopped(problem.into())
    }
}

/// A submitted batch and how far it has come.
pub struct Batch {
    engine: &'static Engine,
    context: Arc<Context>,
    fence: Arc<Fence>,
    awaited: Vec<Arc<Fence>>,
    memory: BatchMemory,
    cursor: Cursor,
    /// The modelled time at which it became ready.
    ready_at: Option<Duration>,
    has_run_walker: bool,
    checker: Option<Box<Checker>>,
}

/// What a batch borrows while it has the engine.
struct Slice<'a> {
    state: &'a mut State,
    units: &'a mut ExecutionUnits,
    address_space: Option<AddressSpace>,
    late: Option<&'a mut fastrand::Rng>,
}

impl Batch {
    pub fn new(engine: &'static Engine, submission: Submission) -> Self {
        let Submission { context, fence, awaited, memory, start } = submission;
        let cursor = Cursor::new(start);
        let checker = SETTINGS.strict.then(|| {
            let snapshot = Snapshot::take(&memory, cursor.clone(), &mut lock(&context.submitted_state));
            fence.walkers_left.store(snapshot.walkers, SeqCst);
            Box::new(Checker::new(engine.device, &context, &memory, snapshot))
        });
        let mut batch =
            Self { engine, context, fence, awaited, memory, cursor, ready_at: None, has_run_walker: false, checker };
        if batch.is_ready() {
            batch.arm();
        }
        batch
    }

    pub fn timeline(&self) -> u64 {
        self.fence.timeline
    }

    /// Whether it waits for no other context.
    pub fn is_ready(&self) -> bool {
        self.awaited.iter().all(|fence| fence.is_signalled())
    }

    /// Starts its time limit. Time behind its own context's earlier batches counts.
    pub fn arm(&mut self) {
        self.ready_at.get_or_insert(self.engine.clock.modelled());
    }

    /// Lets go of its objects, then signals its fence.
    pub fn retire(self) {
        drop(self.memory);
        self.context.signal(&self.fence);
    }

    pub fn run(&mut self, units: &mut ExecutionUnits, late: Option<&mut fastrand::Rng>) -> Progress {
        for binding in self.memory.remove_unmapped() {
            let address = binding.address;
            report::finding(Rule::UserptrMemory, format_args!("the userptr at {address:#x} was unmapped while busy"));
        }
        let context = self.context.clone();
        let halt = self.run_commands(&mut Slice { state: &mut lock(&context.state), units, address_space: None, late });
        match halt {
            Ok(()) | Err(Halt::Cancelled) => {}
            Err(Halt::Blocked) => return Progress::Blocked,
            Err(Halt::Hung) => context.reset_after_hang(),
            Err(Halt::Stopped(Problem { rule, detail })) => report::stop(rule, detail),
        }
        Progress::Ended
    }

    fn run_commands(&mut self, slice: &mut Slice<'_>) -> Result<(), Halt> {
        while let Some(address) = self.cursor.address {
            self.check_still_wanted(address)?;
            let command = self.cursor.fetch(&self.memory, address).map_err(|problem| {
                Problem::new(problem.rule, format_args!("fetching from {address:#x}: {}", problem.detail))
            })?;
            if let Some(checker) = &self.checker {
                checker.fetched(Place { address, command: &command }, &self.memory);
            }
            let Some(replacement) = probe::show_command(address, command.dwords(), &self.memory) else {
                self.step(slice, Place { address, command: &command })?;
                continue;
            };
            let mut rest = replacement.dwords();
            while !rest.is_empty() {
                let command = cursor::decode(rest)?;
                self.step(slice, Place { address, command: &command })?;
                rest = &rest[command.dwords().len()..];
            }
        }
        Ok(())
    }

    fn check_still_wanted(&self, address: u64) -> Result<(), Halt> {
        if self.context.is_banned() {
            return Err(Halt::Cancelled);
        }
        let age = self.ready_at.map_or(Duration::ZERO, |ready_at| self.engine.clock.modelled() - ready_at);
        if age > REQUEST_TIME_LIMIT {
            report::finding(Rule::RequestTimeLimit, format_args!("cancelled at {address:#x} after {age:.1?}"));
            return Err(Halt::Cancelled);
        }
        Ok(())
    }

    fn step(&mut self, slice: &mut Slice<'_>, place: Place<'_>) -> Result<(), Halt> {
        if !matches!(place.command, Command::Noop(_)) {
            report::trace(format_args!("  {:012x}  {:?}", place.address, place.command));
        }
        self.execute(slice, place).map_err(|halt| match halt {
            Halt::Stopped(problem) => Problem::new(problem.rule, format_args!("{place}: {}", problem.detail)).into(),
            Halt::Blocked => {
                self.cursor.address = Some(place.address);
                halt
            }
            _ => halt,
        })
    }

    fn execute(&mut self, slice: &mut Slice<'_>, place: Place<'_>) -> Result<(), Halt> {
        if let Some(checker) = &mut self.checker {
            checker.command(place, slice.state);
        }
        slice.state.apply(place.command);
        self.cursor.follow(place.command)?;
        match place.command {
            Command::GpgpuWalker(walker) => self.walk(slice, place, *walker)?,
            Command::PipeControl(control) => self.pipe_control(slice, control)?,
            Command::SemaphoreWait(wait) if !self.is_open(wait)? => return Err(Halt::Blocked),
            Command::StoreDataImm(store) if store.store_qword() => {
                self.memory.write_qword(store.address(), store.data())?
            }
            Command::StoreDataImm(store) => self.memory.write_dword(store.address(), store.data() as u32)?,
            Command::Math(math) => {
                slice.state.compute(math).ok_or_else(|| Problem::new(Rule::NotModelled, "this arithmetic"))?;
            }
            Command::StoreRegisterMem(store) => {
                self.memory.write_dword(store.address(), self.read_register(slice.state, store.register())?)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn pipe_control(&self, slice: &mut Slice<'_>, control: &PipeControl) -> Result<(), Problem> {
        let invalidates = control.texture_cache_invalidate()
            || control.constant_cache_invalidate()
            || control.state_cache_invalidate()
            || control.instruction_cache_invalidate();
        statistics::add(Counter::Stalls, control.cs_stall().into());
        statistics::add(Counter::Flushes, (control.dc_flush() || control.hdc_flush()).into());
        statistics::add(Counter::Invalidations, invalidates.into());
        let value = match control.post_sync() {
            Some(PostSync::None) => return Ok(()),
            Some(PostSync::WriteImmediate) => control.data(),
            Some(PostSync::WriteTimestamp) => self.engine.clock.timestamp(),
            None => return Err(Problem::new(Rule::NotModelled, "a write of the depth count")),
        };
        self.memory.write_qword(control.address(), value)?;
        // The CPU may act on a fence while the rest of its batch has yet to run.
        if let Some(random) = &mut slice.late {
            std::thread::sleep(Duration::from_micros(random.u64(..LONGEST_LATE_PAUSE_MICROSECONDS)));
        }
        Ok(())
    }

    fn is_open(&self, wait: &SemaphoreWait) -> Result<bool, Problem> {
        let order = self.memory.read_dword(wait.address())?.cmp(&wait.data());
        match wait.comparison().filter(|_| wait.polling()) {
            Some(Comparison::Greater) => Ok(order.is_gt()),
            Some(Comparison::GreaterOrEqual) => Ok(order.is_ge()),
            Some(Comparison::Less) => Ok(order.is_lt()),
            Some(Comparison::LessOrEqual) => Ok(order.is_le()),
            Some(Comparison::Equal) => Ok(order.is_eq()),
            Some(Comparison::NotEqual) => Ok(order.is_ne()),
            None => Err(Problem::new(Rule::NotModelled, "this form of semaphore")),
        }
    }

    fn read_register(&self, state: &State, offset: u32) -> Result<u32, Problem> {
        const TIMESTAMP_HIGH: u32 = register::TIMESTAMP + 4;
        match offset {
            register::TIMESTAMP | register::CONTEXT_TIMESTAMP => Ok(self.engine.clock.timestamp() as u32),
            TIMESTAMP_HIGH => Ok((self.engine.clock.timestamp() >> 32) as u32),
            _ => state
                .register(offset)
                .ok_or_else(|| Problem::new(Rule::NotModelled, format_args!("register {offset:#x}"))),
        }
    }

    fn walk(&mut self, slice: &mut Slice<'_>, place: Place<'_>, walker: GpgpuWalker) -> Result<(), Halt> {
        let dispatch = Dispatch::new(walker, slice.state, &self.memory)?;
        report::trace(format_args!("  {:012x}    {:?}", dispatch.descriptor_address, dispatch.descriptor));
        if let Some(checker) = &self.checker {
            checker.before_walker(place, &dispatch, slice.state, &self.memory);
        }
        let launch = dispatch.launch(self.engine.device)?;
        let process = Process::current();
        if !std::mem::replace(&mut self.has_run_walker, true) && process.faults.batch_hangs() {
            return Err(Halt::Hung);
        }
        let outcome = if SETTINGS.skip_kernels { Ok(Report::default()) } else { self.launch(slice, &launch) };
        let Report { counters, findings, accesses } = outcome.map_err(|fault| self.halt_for(&dispatch, &fault))?;
        self.engine.clock.spend(SETTINGS.walker_time);
        if let Some(checker) = &mut self.checker {
            checker.after_walker(place, &dispatch, &accesses, &self.memory);
            _ = self.fence.walkers_left.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1));
        }

        for finding in findings {
            let rule = match finding.mistake {
                Mistake::BufferOutOfBounds { .. } => Rule::BufferBounds,
                Mistake::LocalOutOfBounds { .. } => Rule::LocalBounds,
                Mistake::DivergentBarrier { .. } => Rule::DivergentBarrier,
            };
            report::finding(rule, format_args!("{place}: {}: {finding}", dispatch.kernel(&self.memory)));
        }
        statistics::add(Counter::Walkers, 1);
        statistics::add(Counter::Threads, counters.threads);
        statistics::add(Counter::Instructions, counters.instructions);
        statistics::add(Counter::Messages, counters.messages);
        if SETTINGS.report.is_some() {
            process.kernels.record(dispatch.kernel(&self.memory).to_string(), counters.instructions);
        }
        Ok(())
    }

    fn launch(&self, slice: &mut Slice<'_>, launch: &Launch) -> Result<Report, Fault> {
        // SAFETY: the slice ends before the batch does, and the batch's memory does not change meanwhile.
        let space = slice.address_space.get_or_insert_with(|| unsafe { self.memory.address_space() });
        let checks = Checks {
            record_accesses: SETTINGS.strict,
            kernel_mistakes: SETTINGS.check_kernels,
            garbage_seed: SETTINGS.strict.then(|| SETTINGS.late_seed.unwrap_or_default()),
        };
        let _watchdog = SETTINGS.hang_after.map(|limit| watchdog(self.context.clone(), limit));
        slice.units.run(launch, space, checks, &self.context.interrupt)
    }

    fn halt_for(&self, dispatch: &Dispatch, fault: &Fault) -> Halt {
        let rule = match fault.cause {
            Cause::Cancelled if self.context.is_banned() => return Halt::Cancelled,
            Cause::Cancelled => return Halt::Hung,
            Cause::Unmapped { .. } | Cause::ReadOnly { .. } => Rule::UnlistedMemory,
            Cause::Invalid(_) => Rule::InvalidKernel,
            Cause::NotModelled(_) => Rule::NotModelled,
        };
        Problem::new(rule, format_args!("{}: {fault}", dispatch.kernel(&self.memory))).into()
    }
}

/// Interrupts the context's walker unless the result is dropped within `limit`.
fn watchdog(context: Arc<Context>, limit: Duration) -> mpsc::Sender<()> {
    let (guard, dropped) = mpsc::channel();
    super::spawn(move || {
        if dropped.recv_timeout(limit) == Err(mpsc::RecvTimeoutError::Timeout) {
            context.interrupt.store(true, SeqCst);
        }
    });
    guard
}
