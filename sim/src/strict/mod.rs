//! Strict mode: the rules of real hardware that a functional model would forgive. `niobe_probe::Rule` lists them.
//!
//! A [`Checker`] follows one batch and changes nothing that the batch does. It starts afresh for each, because i915
//! stalls, flushes and invalidates everything between batches. The kernel's own rules are checked in [`crate::i915`].

mod blit;
mod caches;
mod compute;
mod encoding;
mod media;
mod order;
mod policy;
mod ranges;
mod snapshot;

use std::fmt::Display;
use std::sync::atomic::Ordering::Relaxed;

use niobe_commands::{
    Command, DeviceInfo, Generation, InterfaceDescriptor, Layout, PipeControl, RenderSurfaceState, register,
};
use niobe_eu::Access;
use niobe_probe::Rule;

use self::caches::{Caches, Footprint};
use self::order::Order;
pub use self::snapshot::Snapshot;
use crate::engine::{Blit, Context, Dispatch, Engine, FrontEnd, Place, State};
use crate::memory::BatchMemory;
use crate::memory::host::PAGE;
use crate::report;
use crate::settings::SETTINGS;

/// How far past a kernel's last instruction the hardware may read.
const CODE_READ_AHEAD_BYTES: u64 = 512;
/// The size of an execution unit's register, in which payloads are counted.
const REGISTER_BYTES: u32 = 32;

/// Where a check is made, and on which part.
#[derive(Clone, Copy)]
struct Site<'a> {
    device: DeviceInfo,
    engine: Engine,
    place: Place<'a>,
    walker: Option<(&'a Dispatch, &'a BatchMemory)>,
}

impl Site<'_> {
    fn is_xe_hpg(&self) -> bool {
        self.device.generation() == Generation::XeHpg
    }

    /// How far past its last command the engine may read, as Mesa has it.
    fn read_ahead_bytes(&self) -> u64 {
        match self.engine {
            _ if self.device.product.info().has_vram => 1024,
            Engine::Render if self.is_xe_hpg() => 2048,
            Engine::Compute => 1024,
            _ => 512,
        }
    }

    fn report(&self, rule: Rule, detail: impl Display) {
        let place = self.place;
        match self.walker {
            Some((dispatch, memory)) => {
                report::finding(rule, format_args!("{place}: {}: {detail}", dispatch.kernel(memory)))
            }
            None => report::finding(rule, format_args!("{place}: {detail}")),
        }
    }
}

/// Reports a rule at a site, with a formatted detail, unless the condition holds.
macro_rules! demand {
    ($site:expr, $rule:ident, $condition:expr, $($detail:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            $site.report(niobe_probe::Rule::$rule, format_args!($($detail)+));
        }
    };
}
use demand;

/// Whether to ask for what only Mesa or i915 does, and Intel's driver does without.
fn is_cautious() -> bool {
    !SETTINGS.foreign_driver
}

fn within_heap(site: Site<'_>, what: &str, end: u64, base: u64, pages: u32) {
    let heap_end = base + u64::from(pages) * PAGE;
    demand!(
        site,
        HeapBounds,
        end <= heap_end,
        "its {what} reaches {end:#x} and the heap {heap_end:#x}"
    );
}

/// Checks a work-group against the `limit` of threads that it may have.
fn group_fits(site: Site<'_>, threads: u32, limit: u32, local: u64) {
    demand!(
        site,
        GroupShape,
        (1..=limit).contains(&threads),
        "a work-group has {threads} threads, and {limit} fit"
    );
    demand!(
        site,
        GroupShape,
        local <= InterfaceDescriptor::MAX_SLM_BYTES.into(),
        "it has {local} bytes of local memory"
    );
}

/// Checks that a walker can be preempted, and says whether that may happen within a thread.
fn check_preemption(site: Site<'_>, state: &State) -> bool {
    let is_gen9 = site.device.generation() == Generation::Gen9;
    let default = if is_gen9 {
        register::PREEMPT_COMMAND
    } else {
        register::PREEMPT_THREAD_GROUP
    };
    let level = state.register(register::CS_CHICKEN1).unwrap_or(default);
    let is = |value: u32| (level ^ value) & register::PREEMPTION_MASK == 0;
    demand!(
        site,
        Preemption,
        !is(register::PREEMPT_COMMAND),
        "the walker cannot be preempted, so a long one resets the GPU"
    );
    is(register::PREEMPT_MID_THREAD)
}

/// Whether a `PIPE_CONTROL` lets other walkers see the writes of those that have ended.
fn flushes_data_port(control: &PipeControl, generation: Generation) -> bool {
    match generation {
        Generation::XeHpg => control.hdc_flush() && control.untyped_cache_flush(),
        _ => control.hdc_flush() || control.dc_flush(),
    }
}

pub struct Checker {
    device: DeviceInfo,
    engine: Engine,
    is_recoverable: bool,
    snapshot: Snapshot,
    order: Order,
    caches: Caches,
}

impl Checker {
    pub fn new(device: DeviceInfo, context: &Context, memory: &BatchMemory, snapshot: Snapshot) -> Self {
        for binding in memory.bindings() {
            let object = &binding.object;
            if object.mapped_write_back.load(Relaxed)
                && !object.coherent.load(Relaxed)
                && !object.exported.load(Relaxed)
            {
                report::finding(
                    Rule::IncoherentMapping,
                    format_args!("the object at {:#x}", binding.address),
                );
            }
        }
        let is_recoverable = context.standing.recoverable.load(Relaxed);
        let engine = context.engine;
        Self {
            device,
            engine,
            is_recoverable,
            snapshot,
            order: Order::default(),
            caches: Caches::default(),
        }
    }

    fn site<'a>(&self, place: Place<'a>, walker: Option<(&'a Dispatch, &'a BatchMemory)>) -> Site<'a> {
        Site {
            device: self.device,
            engine: self.engine,
            place,
            walker,
        }
    }

    /// Checks the memory that a command has just come from.
    pub fn fetched(&self, place: Place<'_>, memory: &BatchMemory) {
        let (site, end) = (
            self.site(place, None),
            place.address + size_of_val(place.command.dwords()) as u64,
        );
        self.snapshot.verify(site, memory, "the command", place.address..end);
        if matches!(place.command, Command::BatchBufferEnd(_) | Command::BatchBufferStart(_)) {
            demand!(
                site,
                CommandPadding,
                memory.holds(end..end + site.read_ahead_bytes()),
                "its object ends too soon"
            );
        }
    }

    /// Checks a command against the state before it.
    pub fn command(&mut self, place: Place<'_>, state: &State) {
        let site = self.site(place, None);
        encoding::check(site, state);
        self.order.command(site, state);
        self.caches.command(site);
        if let Some(is_flushed) = self.order.awaits_walker(site) {
            self.caches.finish_walkers(is_flushed);
        }
    }

    pub fn before_walker(&self, place: Place<'_>, dispatch: &Dispatch, state: &State, memory: &BatchMemory) {
        let site = self.site(place, Some((dispatch, memory)));
        demand!(
            site,
            RecoverableContext,
            !self.is_recoverable,
            "its context is recoverable"
        );
        policy::check_bases(site, &dispatch.bases);
        let (code, bases) = (dispatch.kernel_address(), &dispatch.bases);
        within_heap(
            site,
            "code",
            code + 1,
            bases.instruction_base(),
            bases.instruction_pages(),
        );
        match &dispatch.front_end {
            FrontEnd::Media(front_end) => media::check(site, dispatch, front_end, state, memory),
            FrontEnd::Compute(front_end) => compute::check(site, dispatch, front_end, state, memory),
        }
    }

    pub fn blit(&mut self, place: Place<'_>, blit: &Blit) {
        let site = self.site(place, None);
        self.order.blit(blit::is_dummy(blit));
        self.caches.work(site, blit::check(site, blit));
    }

    pub fn after_walker(&mut self, place: Place<'_>, dispatch: &Dispatch, accesses: &[Access], memory: &BatchMemory) {
        let site = self.site(place, Some((dispatch, memory)));
        let footprint = Footprint::new(accesses);
        self.snapshot.verify_walker(site, dispatch, &footprint, memory);
        for code in &footprint.code {
            let padding = code.end..code.end + CODE_READ_AHEAD_BYTES;
            demand!(
                site,
                CodePadding,
                memory.holds(padding),
                "its code ends at {:#x}",
                code.end
            );
        }
        let addresses = footprint
            .surface_states
            .iter()
            .flat_map(|states| states.clone().step_by(RenderSurfaceState::BYTES));
        let surfaces: Vec<RenderSurfaceState> = addresses.filter_map(|address| memory.read(address).ok()).collect();
        for surface in &surfaces {
            encoding::check_structure(site, surface);
            policy::check_surface(site, surface, [&footprint.writes, &footprint.atomics], memory);
        }
        if self.device.generation() == Generation::Gen9 {
            self.caches.sampled_images(site, &surfaces, &footprint.texels);
        }
        self.caches.work(site, footprint);
    }
}
