//! Strict mode: the rules of real hardware that a functional model would forgive. `niobe_probe::Rule` lists them.
//!
//! A [`Checker`] follows one batch and changes nothing that the batch does. It starts afresh for each, because i915
//! stalls, flushes and invalidates everything between batches. The kernel's own rules are checked in [`crate::i915`].

mod caches;
mod encoding;
mod launch;
mod order;
mod policy;
mod ranges;
mod snapshot;

use std::fmt::Display;
use std::sync::atomic::Ordering::Relaxed;

use niobe_commands::{Command, DeviceInfo, Generation, Layout, RenderSurfaceState};
use niobe_eu::Access;
use niobe_probe::Rule;

use self::caches::{Caches, Footprint};
use self::order::Order;
pub use self::snapshot::Snapshot;
use crate::engine::{Context, Dispatch, Place, State};
use crate::memory::BatchMemory;
use crate::report;
use crate::settings::SETTINGS;

/// How far past the last command or instruction the hardware may read.
const READ_AHEAD_BYTES: u64 = 512;
/// The size of an execution unit's register, in which payloads are counted.
const REGISTER_BYTES: u32 = 32;

/// Where a check is made, and on which part.
#[derive(Clone, Copy)]
struct Site<'a> {
    device: DeviceInfo,
    place: Place<'a>,
    walker: Option<(&'a Dispatch, &'a BatchMemory)>,
}

impl Site<'_> {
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

pub struct Checker {
    device: DeviceInfo,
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
                report::finding(Rule::IncoherentMapping, format_args!("the object at {:#x}", binding.address));
            }
        }
        let is_recoverable = context.recoverable.load(Relaxed);
        Self { device, is_recoverable, snapshot, order: Order::default(), caches: Caches::default() }
    }

    fn site<'a>(&self, place: Place<'a>, walker: Option<(&'a Dispatch, &'a BatchMemory)>) -> Site<'a> {
        Site { device: self.device, place, walker }
    }

    /// Checks the memory that a command has just come from.
    pub fn fetched(&self, place: Place<'_>, memory: &BatchMemory) {
        let (site, end) = (self.site(place, None), place.address + size_of_val(place.command.dwords()) as u64);
        self.snapshot.verify(site, memory, "the command", place.address..end);
        if matches!(place.command, Command::BatchBufferEnd(_) | Command::BatchBufferStart(_)) {
            demand!(site, CommandPadding, memory.holds(end..end + READ_AHEAD_BYTES), "its object ends too soon");
        }
    }

    /// Checks a command against the state before it.
    pub fn command(&mut self, place: Place<'_>, state: &State) {
        let site = self.site(place, None);
        encoding::check(site, state);
        self.order.command(site, state);
        self.caches.command(site);
    }

    pub fn before_walker(&self, place: Place<'_>, dispatch: &Dispatch, state: &State, memory: &BatchMemory) {
        let site = self.site(place, Some((dispatch, memory)));
        demand!(site, RecoverableContext, !self.is_recoverable, "its context is recoverable");
        launch::check(site, dispatch, state, memory);
    }

    pub fn after_walker(&mut self, place: Place<'_>, dispatch: &Dispatch, accesses: &[Access], memory: &BatchMemory) {
        let site = self.site(place, Some((dispatch, memory)));
        let footprint = Footprint::new(accesses);
        self.snapshot.verify_walker(site, dispatch, &footprint, memory);
        for code in &footprint.code {
            let padding = code.end..code.end + READ_AHEAD_BYTES;
            demand!(site, CodePadding, memory.holds(padding), "its code ends at {:#x}", code.end);
        }
        let addresses =
            footprint.surface_states.iter().flat_map(|states| states.clone().step_by(RenderSurfaceState::BYTES));
        let surfaces: Vec<RenderSurfaceState> = addresses.filter_map(|address| memory.read(address).ok()).collect();
        for surface in &surfaces {
            encoding::check_structure(site, surface);
            policy::check_surface(site, surface, &footprint.writes, memory);
        }
        if self.device.generation() == Generation::Gen9 {
            self.caches.sampled_images(site, &surfaces, &footprint.texels);
        }
        self.caches.walker(site, footprint);
    }
}
