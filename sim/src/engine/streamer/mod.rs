//! The command streamer: runs one batch's commands, in order and each to its end.

mod launch;

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use niobe_commands::{Command, Comparison, PipeControl, PostSync, SemaphoreWait, register};
use niobe_eu::{AddressSpace, ExecutionUnits};
use niobe_probe::{Counter, Rule};

use super::cursor::{self, Cursor};
use super::problem::{Halt, Place, Problem};
use super::state::State;
use super::{Context, Engine, Fence, Submission};
use crate::memory::BatchMemory;
use crate::settings::SETTINGS;
use crate::strict::{Checker, Snapshot};
use crate::{lock, probe, report, statistics};

/// i915 cancels a request this long after it became ready, in its default configuration.
const REQUEST_TIME_LIMIT: Duration = Duration::from_secs(20);
const LONGEST_LATE_PAUSE_MICROSECONDS: u64 = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Ended,
    /// It waits at a semaphore.
    Blocked,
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
            let command = self
                .cursor
                .fetch(&self.memory, address)
                .map_err(|problem| problem.at(format_args!("fetching from {address:#x}")))?;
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
            Halt::Stopped(problem) => problem.at(place).into(),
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
}
