//! The stalls, flushes and workarounds that must come between commands.

use niobe_commands::{
    Command, Generation, PipeControl, Pipeline, PostSync, Product, StateBaseAddress, WalkerPostSync, register,
};
use rustc_hash::FxHashMap;

use super::{Site, demand, flushes_data_port, is_cautious};
use crate::engine::{Engine, State};

/// How far the batch's walkers or blits so far have certainly come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Walkers {
    Running,
    Finished,
    /// Their writes have left the data port, and other walkers see them.
    PortFlushed,
    /// Their writes are in memory, and the CPU sees them.
    #[default]
    CacheFlushed,
}

#[derive(Default)]
pub struct Order {
    walkers: Walkers,
    has_walked: bool,
    needs_media_state_flush: bool,
    needs_state_invalidation: bool,
    needs_texture_invalidation: bool,
    /// The command before this one, if it is a `PIPE_CONTROL` that stalls.
    stall: Option<PipeControl>,
    /// For each dword that a walker's post-sync writes last, whether it also flushes the data port.
    post_syncs: FxHashMap<u64, bool>,
    needs_dummy_blit: bool,
}

impl Order {
    pub fn command(&mut self, site: Site<'_>, state: &State) {
        let command = site.place.command;
        self.preceding_stall(site);
        match command {
            Command::Noop(_) => return,
            Command::PipeControl(control) => self.pipe_control(site, state, control),
            Command::StoreDataImm(_) => self.fence(site),
            Command::GpgpuWalker(_) => self.walker(site, state),
            Command::ComputeWalker(walker) => {
                self.walker(site, state);
                self.note_post_sync(&walker.post_sync());
            }
            Command::FlushDw(flush) => {
                let writes = flush.post_sync() != Some(PostSync::None);
                demand!(site, DummyBlit, !(writes && self.needs_dummy_blit), "it follows a blit");
                self.walkers = Walkers::CacheFlushed;
            }
            Command::BindingTablePool(_) => self.state_change(site),
            Command::MediaStateFlush(_) => self.needs_media_state_flush = false,
            Command::MediaInterfaceDescriptorLoad(_) | Command::BatchBufferEnd(_) => {
                demand!(
                    site,
                    MediaStateFlush,
                    !self.needs_media_state_flush,
                    "none follows the last walker"
                );
            }
            Command::MediaVfeState(_) | Command::CfeState(_) => {
                demand!(
                    site,
                    StallBeforeVfe,
                    self.walkers > Walkers::Running,
                    "a walker is running"
                );
                let lacks_flush = site.device.generation() == Generation::Gen9 && self.walkers == Walkers::Finished;
                demand!(site, StallBeforeVfe, !lacks_flush, "a walker is not flushed");
            }
            Command::PipelineSelect(select) if select.pipeline() != state.pipeline => self.state_change(site),
            Command::PipelineSelect(select) if select.systolic_mode() != state.systolic_mode && is_cautious() => {
                demand!(
                    site,
                    FlushBeforeStateChange,
                    self.walkers > Walkers::Running,
                    "a walker is running"
                );
            }
            Command::LoadRegisterImm(load)
                if [register::L3_CONTROL, register::L3_ALLOCATION].contains(&load.register()) =>
            {
                self.state_change(site);
            }
            Command::StateBaseAddress(bases) => self.base_addresses(site, state, bases),
            Command::StateComputeMode(_) if site.is_xe_hpg() => self.state_change(site),
            Command::StateComputeMode(_) => outside_gpgpu_pipeline(site, state),
            _ => {}
        }
        self.stall = match command {
            Command::PipeControl(control) if control.cs_stall() => Some(*control),
            _ => None,
        };
    }

    pub fn blit(&mut self, is_dummy: bool) {
        (self.walkers, self.needs_dummy_blit) = (Walkers::Running, !is_dummy);
    }

    fn note_post_sync(&mut self, sync: &WalkerPostSync) {
        let offsets: &[u64] = match sync.operation() {
            Some(PostSync::WriteImmediate) => &[0],
            Some(PostSync::WriteTimestamp) => &[8, 12],
            _ => &[],
        };
        let flushes = sync.hdc_flush() && sync.untyped_cache_flush();
        self.post_syncs
            .extend(offsets.iter().map(|offset| (sync.address() + offset, flushes)));
    }

    /// If the command waits for a walker's post-sync, whether that flushes. It counts as a stall for all walkers.
    pub fn awaits_walker(&mut self, site: Site<'_>) -> Option<bool> {
        let Command::SemaphoreWait(wait) = site.place.command else {
            return None;
        };
        let flushes = *self.post_syncs.get(&wait.address())?;
        self.walkers = self.walkers.max(if flushes {
            Walkers::PortFlushed
        } else {
            Walkers::Finished
        });
        Some(flushes)
    }

    /// The workarounds that want a `PIPE_CONTROL` right before a command, whatever has run.
    fn preceding_stall(&self, site: Site<'_>) {
        let (stall, product) = (self.stall.unwrap_or_default(), site.device.product);
        match site.place.command {
            Command::PipelineSelect(_) if product == Product::ArrowLakeH => {
                demand!(site, FlushBeforeMode, stall.cs_stall(), "no stall precedes it");
            }
            Command::StateComputeMode(_) if product.info().has_vram && site.engine == Engine::Compute => {
                demand!(
                    site,
                    FlushBeforeMode,
                    flushes_data_port(&stall, Generation::XeHpg),
                    "no flush precedes it"
                );
                let invalidates = stall.state_cache_invalidate()
                    && stall.constant_cache_invalidate()
                    && stall.texture_cache_invalidate()
                    && stall.instruction_cache_invalidate();
                demand!(
                    site,
                    FlushBeforeMode,
                    invalidates || !site.device.is_flex(),
                    "a Flex card needs all invalidations"
                );
            }
            _ => {}
        }
    }

    fn pipe_control(&mut self, site: Site<'_>, state: &State, control: &PipeControl) {
        if control.cs_stall() {
            let left_port =
                self.walkers >= Walkers::PortFlushed || flushes_data_port(control, site.device.generation());
            self.walkers = self.walkers.max(match (left_port, control.dc_flush()) {
                (true, true) => Walkers::CacheFlushed,
                (true, false) => Walkers::PortFlushed,
                (false, _) => Walkers::Finished,
            });
        }
        self.needs_state_invalidation &= !control.state_cache_invalidate();
        self.needs_texture_invalidation &= !control.texture_cache_invalidate();

        // Intel's driver does this for Alder Lake-N only in releases after 22.43.
        let needs_own_stall =
            site.device.generation() == Generation::Gen9 || site.device.product == Product::AlderLakeN && is_cautious();
        if needs_own_stall && control.post_sync() != Some(PostSync::None) && state.pipeline == Some(Pipeline::Gpgpu) {
            demand!(
                site,
                StallBeforePostSync,
                self.stall.is_some(),
                "the command before it is no stall"
            );
        }
        if control.post_sync() == Some(PostSync::WriteImmediate) {
            self.fence(site);
        }
    }

    fn fence(&self, site: Site<'_>) {
        let problem = if self.walkers == Walkers::Running {
            "is running"
        } else {
            "has unflushed writes"
        };
        let work = if site.engine == Engine::Copy { "blit" } else { "walker" };
        // Intel's driver 26.27 flushes L3 only before some of its fences.
        let needed = if site.is_xe_hpg() && !is_cautious() {
            Walkers::PortFlushed
        } else {
            Walkers::CacheFlushed
        };
        demand!(site, EarlyFence, self.walkers >= needed, "a {work} {problem}");
    }

    fn state_change(&self, site: Site<'_>) {
        demand!(
            site,
            FlushBeforeStateChange,
            self.walkers >= Walkers::PortFlushed,
            "a walker is not flushed"
        );
    }

    fn base_addresses(&mut self, site: Site<'_>, state: &State, new: &StateBaseAddress) {
        self.state_change(site);
        outside_gpgpu_pipeline(site, state);
        let old = state.bases.unwrap_or_default();
        let moves_state = new.surface_modify() && new.surface_base() != old.surface_base()
            || new.dynamic_modify() && new.dynamic_base() != old.dynamic_base();
        if moves_state && self.has_walked {
            (self.needs_state_invalidation, self.needs_texture_invalidation) = (true, true);
        }
    }

    fn walker(&mut self, site: Site<'_>, state: &State) {
        let has_old_state = self.needs_state_invalidation || self.needs_texture_invalidation;
        demand!(
            site,
            InvalidateAfterBaseChange,
            !has_old_state,
            "state from the old heap may be cached"
        );
        let lost_descriptors = site.device.generation() == Generation::Gen12Lp && state.left_pipeline_since_load;
        demand!(
            site,
            DescriptorReload,
            !lost_descriptors,
            "the pipeline has changed since the last load"
        );
        (self.walkers, self.has_walked, self.needs_media_state_flush) = (Walkers::Running, true, !site.is_xe_hpg());
        (self.needs_state_invalidation, self.needs_texture_invalidation) = (false, false);
    }
}

/// Intel's driver applies this workaround to Tiger and Rocket Lake, and Mesa to all of Gen12LP.
fn outside_gpgpu_pipeline(site: Site<'_>, state: &State) {
    let applies = match site.device.product {
        Product::TigerLake | Product::RocketLake => true,
        product => product.generation() == Generation::Gen12Lp && is_cautious(),
    };
    demand!(
        site,
        StateIn3dPipeline,
        !applies || state.pipeline != Some(Pipeline::Gpgpu),
        "the pipeline is GPGPU"
    );
}
