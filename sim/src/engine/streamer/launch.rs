//! Runs a walker on the execution units, and accounts for what it did.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use niobe_commands::{PostSync, WalkerPostSync};
use niobe_eu::{Cause, Checks, Fault, Launch, Mistake, Report};
use niobe_probe::{Counter, Rule};

use super::{Batch, Slice};
use crate::engine::problem::{Halt, Place, Problem};
use crate::engine::{self, Context, Dispatch, FrontEnd};
use crate::process::Process;
use crate::settings::SETTINGS;
use crate::{report, statistics};

impl Batch {
    pub(super) fn walk(&mut self, slice: &mut Slice<'_>, place: Place<'_>) -> Result<(), Halt> {
        let Some(dispatch) = Dispatch::of(place.command, slice.state, &self.memory)? else {
            return Ok(());
        };
        if let FrontEnd::Media(media) = &dispatch.front_end {
            report::trace(format_args!(
                "  {:012x}    {:?}",
                media.descriptor_address, media.descriptor
            ));
        }
        if let Some(checker) = &self.checker {
            checker.before_walker(place, &dispatch, slice.state, &self.memory);
        }
        let launch = dispatch.launch(self.gpu.device)?;
        self.start_work()?;
        let started = matches!(dispatch.front_end, FrontEnd::Compute(_)).then(|| self.gpu.clock.timestamp());
        let outcome = if SETTINGS.skip_kernels {
            Ok(Report::default())
        } else {
            self.launch(slice, &launch)
        };
        let Report {
            counters,
            findings,
            accesses,
        } = outcome.map_err(|fault| self.halt_for(&dispatch, &fault))?;
        if statistics::read()[Counter::Walkers] >= SETTINGS.quick_walkers.into() {
            self.gpu.clock.spend(SETTINGS.walker_time);
        }
        if let Some(checker) = &mut self.checker {
            checker.after_walker(place, &dispatch, &accesses, &self.memory);
        }
        self.end_work();

        for finding in findings {
            let rule = match finding.mistake {
                Mistake::BufferOutOfBounds { .. } => Rule::BufferBounds,
                Mistake::LocalOutOfBounds { .. } => Rule::LocalBounds,
                Mistake::DivergentBarrier { .. } => Rule::DivergentBarrier,
            };
            report::finding(
                rule,
                format_args!("{place}: {}: {finding}", dispatch.kernel(&self.memory)),
            );
        }
        statistics::add(Counter::Walkers, 1);
        statistics::add(Counter::Threads, counters.threads);
        statistics::add(Counter::Instructions, counters.instructions);
        statistics::add(Counter::Messages, counters.messages);
        if SETTINGS.report.is_some() {
            Process::current()
                .kernels
                .record(dispatch.kernel(&self.memory).to_string(), counters.instructions);
        }
        if let (FrontEnd::Compute(compute), Some(started)) = (&dispatch.front_end, started) {
            self.walker_post_sync(slice, &compute.walker.post_sync(), started)?;
        }
        Ok(())
    }

    fn walker_post_sync(&self, slice: &mut Slice<'_>, sync: &WalkerPostSync, started: u64) -> Result<(), Problem> {
        let address = sync.address();
        if sync.operation() == Some(PostSync::WriteTimestamp) {
            // The context's clock and the global one are the same here.
            let twice = |timestamp: u64| u64::from(timestamp as u32) * (1 << 32 | 1);
            self.memory.write_qword(address, twice(started))?;
            return self.post_sync(
                slice,
                Some(PostSync::WriteImmediate),
                address + 8,
                twice(self.gpu.clock.timestamp()),
            );
        }
        self.post_sync(slice, sync.operation(), address, sync.data())
    }

    fn launch(&self, slice: &mut Slice<'_>, launch: &Launch) -> Result<Report, Fault> {
        // SAFETY: the slice ends before the batch does, and the batch's memory does not change meanwhile.
        let space = slice
            .address_space
            .get_or_insert_with(|| unsafe { self.memory.address_space() });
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
    engine::spawn(move || {
        if dropped.recv_timeout(limit) == Err(mpsc::RecvTimeoutError::Timeout) {
            context.interrupt.store(true, SeqCst);
        }
    });
    guard
}
