//! The command streamer: runs one batch's commands, in order and each to its end.

mod blit;
mod launch;

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use niobe_commands::{Command, Comparison, Generation, PipeControl, PostSync, SemaphoreWait, register};
use niobe_eu::{AddressSpace, ExecutionUnits};
use niobe_probe::{Counter, Rule};

pub use self::blit::{Blit, Rectangle};
use super::cursor::{self, Cursor};
use super::problem::{Halt, Place, Problem};
use super::state::State;
use super::{Context, Engine, Fence, Gpu, Submission};
use crate::memory::BatchMemory;
use crate::process::Process;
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
    gpu: &'static Gpu,
    context: Arc<Context>,
    fence: Arc<Fence>,
    awaited: Vec<Arc<Fence>>,
    memory: BatchMemory,
    cursor: Cursor,
    /// The modelled time at which it became ready.
    ready_at: Option<Duration>,
    has_started_work: bool,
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
    pub fn new(gpu: &'static Gpu, submission: Submission) -> Self {
        let Submission {
            context,
            fence,
            awaited,
            memory,
            start,
        } = submission;
        let cursor = Cursor::new(start);
        let checker = SETTINGS.strict.then(|| {
            let snapshot = Snapshot::take(&memory, cursor.clone(), &mut lock(&context.submitted_state));
            fence.work_left.store(snapshot.work, SeqCst);
            Box::new(Checker::new(gpu.device, &context, &memory, snapshot))
        });
        let mut batch = Self {
            gpu,
            context,
            fence,
            awaited,
            memory,
            cursor,
            ready_at: None,
            has_started_work: false,
            checker,
        };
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
        self.ready_at.get_or_insert(self.gpu.clock.modelled());
    }

    /// Lets go of its objects, then signals its fence.
    pub fn retire(self) {
        drop(self.memory);
        self.gpu
            .inbox(self.context.engine)
            .dependants
            .fetch_sub(usize::from(!self.awaited.is_empty()), SeqCst);
        self.context.signal(&self.fence);
    }

    pub fn run(&mut self, units: &mut ExecutionUnits, late: Option<&mut fastrand::Rng>) -> Progress {
        for binding in self.memory.remove_unmapped() {
            let address = binding.address;
            report::finding(
                Rule::UserptrMemory,
                format_args!("the userptr at {address:#x} was unmapped while busy"),
            );
        }
        let context = self.context.clone();
        let halt = self.run_commands(&mut Slice {
            state: &mut lock(&context.state),
            units,
            address_space: None,
            late,
        });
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
                checker.fetched(
                    Place {
                        address,
                        command: &command,
                    },
                    &self.memory,
                );
            }
            let Some(replacement) = probe::show_command(address, command.dwords(), &self.memory) else {
                self.step(
                    slice,
                    Place {
                        address,
                        command: &command,
                    },
                )?;
                continue;
            };
            let mut rest = replacement.dwords();
            while !rest.is_empty() {
                let command = cursor::decode(rest)?;
                self.step(
                    slice,
                    Place {
                        address,
                        command: &command,
                    },
                )?;
                rest = &rest[command.dwords().len()..];
            }
        }
        Ok(())
    }

    fn check_still_wanted(&self, address: u64) -> Result<(), Halt> {
        if self.context.is_banned() {
            return Err(Halt::Cancelled);
        }
        let age = self
            .ready_at
            .map_or(Duration::ZERO, |ready_at| self.gpu.clock.modelled() - ready_at);
        if age > REQUEST_TIME_LIMIT {
            report::finding(
                Rule::RequestTimeLimit,
                format_args!("cancelled at {address:#x} after {age:.1?}"),
            );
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
        let (generation, engine) = (self.gpu.device.generation(), self.context.engine);
        if !has_command(generation, engine, place.command) {
            return Err(Problem::new(
                Rule::WrongEngine,
                format_args!("{generation:?}'s {engine:?} engine lacks it"),
            )
            .into());
        }
        if let Some(checker) = &mut self.checker {
            checker.command(place, slice.state);
        }
        slice.state.apply(place.command);
        self.cursor.follow(place.command)?;
        match place.command {
            Command::GpgpuWalker(_) | Command::ComputeWalker(_) => self.walk(slice, place)?,
            Command::BlockCopy(copy) => self.blit(place, &Blit::copy(copy)?)?,
            Command::ColorFill(fill) => self.blit(place, &Blit::fill(fill)?)?,
            Command::FlushDw(flush) => self.post_sync(slice, flush.post_sync(), flush.address(), flush.data())?,
            Command::PipeControl(control) => self.pipe_control(slice, control)?,
            Command::SemaphoreWait(wait) if !self.is_open(wait)? => return Err(Halt::Blocked),
            Command::StoreDataImm(store) if store.store_qword() => {
                self.memory.write_qword(store.address(), store.data())?
            }
            Command::StoreDataImm(store) => self.memory.write_dword(store.address(), store.data() as u32)?,
            Command::Math(math) => {
                slice
                    .state
                    .compute(math)
                    .ok_or_else(|| Problem::new(Rule::NotModelled, "this arithmetic"))?;
            }
            Command::StoreRegisterMem(store) => {
                self.memory
                    .write_dword(store.address(), self.read_register(slice.state, store.register())?)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Before a walker, a copy or a fill. A hang that was asked for comes at the batch's first.
    fn start_work(&mut self) -> Result<(), Halt> {
        let is_first = !std::mem::replace(&mut self.has_started_work, true);
        if is_first && Process::current().faults.batch_hangs() {
            Err(Halt::Hung)
        } else {
            Ok(())
        }
    }

    fn end_work(&self) {
        _ = self
            .fence
            .work_left
            .fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1));
    }

    fn pipe_control(&self, slice: &mut Slice<'_>, control: &PipeControl) -> Result<(), Problem> {
        let invalidates = control.texture_cache_invalidate()
            || control.constant_cache_invalidate()
            || control.state_cache_invalidate()
            || control.instruction_cache_invalidate();
        statistics::add(Counter::Stalls, control.cs_stall().into());
        statistics::add(Counter::Flushes, (control.dc_flush() || control.hdc_flush()).into());
        statistics::add(Counter::Invalidations, invalidates.into());
        self.post_sync(slice, control.post_sync(), control.address(), control.data())
    }

    fn post_sync(
        &self,
        slice: &mut Slice<'_>,
        operation: Option<PostSync>,
        address: u64,
        data: u64,
    ) -> Result<(), Problem> {
        let value = match operation {
            Some(PostSync::None) => return Ok(()),
            Some(PostSync::WriteImmediate) => data,
            Some(PostSync::WriteTimestamp) => self.gpu.clock.timestamp(),
            None => return Err(Problem::new(Rule::NotModelled, "this post-sync operation")),
        };
        self.memory.write_qword(address, value)?;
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
        match Engine::common_name(offset) {
            register::TIMESTAMP | register::CONTEXT_TIMESTAMP => Ok(self.gpu.clock.timestamp() as u32),
            TIMESTAMP_HIGH => Ok((self.gpu.clock.timestamp() >> 32) as u32),
            _ => state
                .register(offset)
                .ok_or_else(|| Problem::new(Rule::NotModelled, format_args!("register {offset:#x}"))),
        }
    }
}

/// Whether an engine knows a command at all. One that it does not know hangs it.
fn has_command(generation: Generation, engine: Engine, command: &Command) -> bool {
    use Command::*;
    match command {
        BlockCopy(_) | ColorFill(_) | FlushDw(_) => engine == Engine::Copy,
        GpgpuWalker(_) | MediaVfeState(_) | MediaStateFlush(_) | MediaInterfaceDescriptorLoad(_) => {
            generation < Generation::XeHpg
        }
        ComputeWalker(_) | CfeState(_) | BindingTablePool(_) => {
            generation == Generation::XeHpg && engine != Engine::Copy
        }
        PipeControl(_) | PipelineSelect(_) | StateComputeMode(_) | StateBaseAddress(_) | StateSip(_)
        | CsrBaseAddress(_) => engine != Engine::Copy,
        _ => true,
    }
}
