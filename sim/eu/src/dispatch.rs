//! Spreads the work-groups of a launch over the host's cores.
//!
//! Work-groups are handed out in order, so one that waits for an earlier one makes progress. The calling thread starts
//! alone and only wakes the others once a time slice has passed, which keeps short launches cheap.

use std::num::NonZero;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;
use rayon_core::{ThreadPool, ThreadPoolBuilder};

use crate::code::{Cache, Code};
use crate::memory::{AddressSpace, LocalMemory, Port, merge_accesses};
use crate::payload::Payload;
use crate::step::reset_float_environment;
use crate::thread::Thread;
use crate::wave::{self, Executor};
use crate::{Cause, Checks, Fault, Launch, Report, Site};

/// The threads that a wave aims for: enough to spread the cost of a step, and few enough for the first-level cache.
const WAVE_THREADS: u64 = 16;
/// The most waves that a worker claims at once.
const LARGEST_CLAIM: u64 = 32;

/// All execution units of one GPU. They start host threads on first need, so a forked child makes its own.
#[derive(Default)]
pub struct ExecutionUnits {
    code: Cache,
    /// One for each core.
    workspaces: Vec<Workspace>,
    /// A thread for each core but one, or nothing if the system refuses them.
    helpers: OnceLock<Option<ThreadPool>>,
}

/// The memory that a worker keeps between launches.
#[derive(Default)]
struct Workspace {
    /// Boxed, because gangs are formed by reordering them.
    threads: Vec<Box<Thread>>,
    local: LocalMemory,
}

impl ExecutionUnits {
    /// Runs a launch to its end, on the calling thread and, if it is long enough, on the other cores.
    ///
    /// Decoded kernels are kept, and compared with memory at each launch. Setting `cancel` stops the launch promptly.
    pub fn run(
        &mut self,
        launch: &Launch,
        memory: &AddressSpace,
        checks: Checks,
        cancel: &AtomicBool,
    ) -> Result<Report, Fault> {
        if self.workspaces.is_empty() {
            self.workspaces.resize_with(
                std::thread::available_parallelism().map_or(1, NonZero::get),
                Workspace::default,
            );
        }
        let helper_count = self.workspaces.len() - 1;
        let job = Job::new(launch, memory, checks, cancel, &self.code, self.workspaces.len())?;
        let (own, others) = self.workspaces[..job.workers as usize].split_at_mut(1);
        let start_helpers = || {
            ThreadPoolBuilder::new()
                .num_threads(helper_count)
                .thread_name(|index| format!("niobe-eu-{index}"))
        };
        let helpers = (!others.is_empty()).then(|| self.helpers.get_or_init(|| start_helpers().build().ok()));
        match helpers.and_then(Option::as_ref) {
            None => job.work(0, &mut own[0], || {}),
            Some(helpers) => helpers.in_place_scope(|scope| {
                let (job, mut idle) = (&job, (1..).zip(others));
                job.work(0, &mut own[0], || {
                    idle.by_ref()
                        .for_each(|(worker, workspace)| scope.spawn(move |_| job.work(worker, workspace, || {})));
                });
            }),
        }
        job.finish()
    }
}

/// A launch, as its workers share it.
struct Job<'a> {
    launch: &'a Launch,
    memory: &'a AddressSpace,
    checks: Checks,
    code: &'a Cache,
    payload: Payload<'a>,
    groups: u64,
    groups_per_wave: u64,
    workers: u64,
    next_group: AtomicU64,
    cancel: &'a AtomicBool,
    failed: AtomicBool,
    /// The sum of the workers' reports, or the first fault.
    outcome: Mutex<Result<Report, Fault>>,
}

impl<'a> Job<'a> {
    fn new(
        launch: &'a Launch,
        memory: &'a AddressSpace,
        checks: Checks,
        cancel: &'a AtomicBool,
        code: &'a Cache,
        cores: usize,
    ) -> Result<Self, Fault> {
        let at_start = |cause| {
            let group = launch.walker.groups.clone().map(|ids| ids.start);
            Fault {
                site: Site {
                    kernel: launch.kernel(),
                    offset: 0,
                    instruction: String::new(),
                    group,
                },
                cause,
            }
        };
        let payload = Payload::new(launch, memory, checks).map_err(at_start)?;
        let groups = launch
            .walker
            .groups
            .iter()
            .try_fold(1u64, |product, ids| product.checked_mul(ids.len() as u64));
        let groups = groups.ok_or_else(|| at_start(Cause::NotModelled("a launch of 2^64 work-groups".into())))?;
        let threads_per_group = u64::from(launch.walker.threads_per_group);
        let resident_groups = u64::from(payload.thread_ids) / threads_per_group;
        let workers = (cores as u64).min(groups).min(resident_groups).max(1);
        let share = groups.div_ceil(workers).min(resident_groups / workers);
        Ok(Self {
            launch,
            memory,
            checks,
            code,
            payload,
            groups,
            groups_per_wave: (WAVE_THREADS / threads_per_group)
                .min(share)
                .clamp(1, wave::MAX_GROUPS as u64),
            workers,
            next_group: AtomicU64::new(0),
            cancel,
            failed: AtomicBool::new(false),
            outcome: Mutex::new(Ok(Report::default())),
        })
    }

    /// Takes the next work-groups. Claims shrink towards the end, so that the workers finish together.
    fn claim(&self) -> Option<Range<u64>> {
        let end_of_claim = |first: u64| {
            let waves = (self.groups - first) / (self.groups_per_wave * self.workers * 4);
            self.groups
                .min(first.saturating_add(waves.clamp(1, LARGEST_CLAIM) * self.groups_per_wave))
        };
        let advance = |first| (first < self.groups).then(|| end_of_claim(first));
        let first = self
            .next_group
            .try_update(Ordering::Relaxed, Ordering::Relaxed, advance)
            .ok()?;
        Some(first..end_of_claim(first))
    }

    /// Runs work-groups until none is left, and calls `recruit` between time slices while some are unclaimed.
    fn work(&self, worker: u32, workspace: &mut Workspace, mut recruit: impl FnMut()) {
        reset_float_environment();
        let wave_size = self.groups_per_wave as usize * self.launch.walker.threads_per_group as usize;
        workspace
            .threads
            .resize_with(workspace.threads.len().max(wave_size), Box::default);
        let local = workspace
            .local
            .window(self.groups_per_wave as usize * self.launch.descriptor.local_memory_size as usize);
        // The highest ids are used, which shows up scratch or private memory that a driver has made too small.
        let first_id = self.payload.thread_ids - (worker + 1) * wave_size as u32;
        let mut keep_going = || {
            if self.next_group.load(Ordering::Relaxed) < self.groups {
                recruit();
            }
            !self.cancel.load(Ordering::Relaxed) && !self.failed.load(Ordering::Relaxed)
        };
        let port = Port::new(self.launch, self.memory, local, self.checks);
        let mut executor = Executor::new(Code::new(self.code), port, &mut keep_going);
        let outcome = std::iter::from_fn(|| self.claim()).try_for_each(|claim| {
            claim
                .clone()
                .step_by(self.groups_per_wave as usize)
                .try_for_each(|first| {
                    let groups = first..claim.end.min(first + self.groups_per_wave);
                    let started = self.start_wave(groups, &mut workspace.threads, first_id, executor.port());
                    executor.run(&mut workspace.threads[..started])
                })
        });
        self.hand_in(outcome.map(|()| executor.into_report()));
    }

    /// Starts the threads of some work-groups, with ids from `first_id`. Returns how many they are.
    fn start_wave(&self, groups: Range<u64>, threads: &mut [Box<Thread>], first_id: u32, port: &Port) -> usize {
        let (walker, mut started) = (&self.launch.walker, 0);
        let mut rest = groups.start;
        let mut id = walker.groups.clone().map(|ids| {
            let position = rest % ids.len() as u64;
            rest /= ids.len() as u64;
            ids.start + position as u32
        });
        for group_in_wave in 0..(groups.end - groups.start) as u8 {
            self.payload.prepare_local_memory(port.local_memory(group_in_wave));
            for index in 0..walker.threads_per_group {
                let thread = &mut threads[started];
                (thread.group, thread.group_in_wave, thread.id) = (id, group_in_wave, first_id + started as u32);
                self.payload.start(thread, index);
                started += 1;
            }
            advance(&mut id, &walker.groups);
        }
        started
    }

    fn hand_in(&self, outcome: Result<Report, Fault>) {
        let mut total = self.outcome.lock();
        match (&mut *total, outcome) {
            (Ok(total), Ok(report)) => {
                total.counters += report.counters;
                total.accesses.extend(report.accesses);
                total.findings.extend(report.findings);
            }
            (Ok(_), fault) => {
                *total = fault;
                self.failed.store(true, Ordering::Relaxed);
            }
            (Err(_), _) => {}
        }
    }

    fn finish(self) -> Result<Report, Fault> {
        let mut report = self.outcome.into_inner()?;
        merge_accesses(&mut report.accesses);
        report
            .findings
            .sort_by_key(|finding| (finding.site.offset, finding.site.group));
        report.findings.dedup_by_key(|finding| finding.site.offset);
        Ok(report)
    }
}

/// Steps to the next work-group id, with x the fastest.
fn advance(id: &mut [u32; 3], ranges: &[Range<u32>; 3]) {
    for (position, ids) in id.iter_mut().zip(ranges) {
        *position += 1;
        if *position < ids.end {
            return;
        }
        *position = ids.start;
    }
}
