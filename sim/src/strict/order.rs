//! The stalls, flushes and workarounds that must come between commands.

use niobe_commands::{Command, Generation, PipeControl, Pipeline, PostSync, Product, StateBaseAddress, register};

use super::{Site, demand, is_cautious};
use crate::engine::State;

/// How far the batch's walkers so far have certainly come.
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
    follows_stall: bool,
}

impl Order {
    pub fn command(&mut self, site: Site<'_>, state: &State) {
        let command = site.place.command;
        match command {
            Command::Noop(_) => return,
            Command::PipeControl(control) => self.pipe_control(site, state, control),
            Command::StoreDataImm(_) => self.fence(site),
            Command::GpgpuWalker(_) => self.walker(site, state),
            Command::MediaStateFlush(_) => self.needs_media_state_flush = false,
            Command::MediaInterfaceDescriptorLoad(_) | Command::BatchBufferEnd(_) => {
                demand!(site, MediaStateFlush, !self.needs_media_state_flush, "none follows the last walker");
            }
            Command::MediaVfeState(_) => {
                demand!(site, StallBeforeVfe, self.walkers > Walkers::Running, "a walker is running");
                let lacks_flush = site.device.generation() == Generation::Gen9 && self.walkers == Walkers::Finished;
                demand!(site, StallBeforeVfe, !lacks_flush, "a walker is not flushed");
            }
            Command::PipelineSelect(select) if select.pipeline() != state.pipeline => self.state_change(site),
            Command::LoadRegisterImm(load)
                if [register::L3_CONTROL, register::L3_ALLOCATION].contains(&load.register()) =>
            {
                self.state_change(site);
            }
            Command::StateBaseAddress(bases) => self.base_addresses(site, state, bases),
            Command::StateComputeMode(_) => outside_gpgpu_pipeline(site, state),
            _ => {}
        }
        self.follows_stall = matches!(command, Command::PipeControl(control) if control.cs_stall());
    }

    fn pipe_control(&mut self, site: Site<'_>, state: &State, control: &PipeControl) {
        if control.cs_stall() {
            self.walkers = self.walkers.max(match (control.dc_flush(), control.hdc_flush()) {
                (true, _) => Walkers::CacheFlushed,
                (false, true) => Walkers::PortFlushed,
                (false, false) => Walkers::Finished,
            });
        }
        self.needs_state_invalidation &= !control.state_cache_invalidate();
        self.needs_texture_invalidation &= !control.texture_cache_invalidate();

        // Intel's driver does this for Alder Lake-N only in releases after 22.43.
        let needs_own_stall =
            site.device.generation() == Generation::Gen9 || site.device.product == Product::AlderLakeN && is_cautious();
        if needs_own_stall && control.post_sync() != Some(PostSync::None) && state.pipeline == Some(Pipeline::Gpgpu) {
            demand!(site, StallBeforePostSync, self.follows_stall, "the command before it is no stall");
        }
        if control.post_sync() == Some(PostSync::WriteImmediate) {
            self.fence(site);
        }
    }

    fn fence(&self, site: Site<'_>) {
        let problem = if self.walkers == Walkers::Running { "is running" } else { "has unflushed writes" };
        demand!(site, EarlyFence, self.walkers == Walkers::CacheFlushed, "a walker {problem}");
    }

    fn state_change(&self, site: Site<'_>) {
        demand!(site, FlushBeforeStateChange, self.walkers >= Walkers::PortFlushed, "a walker is not flushed");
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
        demand!(site, InvalidateAfterBaseChange, !has_old_state, "state from the old heap may be cached");
        let lost_descriptors = site.device.generation() == Generation::Gen12Lp && state.left_pipeline_since_load;
        demand!(site, DescriptorReload, !lost_descriptors, "the pipeline has changed since the last load");
        *self = Self { walkers: Walkers::Running, has_walked: true, needs_media_state_flush: true, ..Self::default() };
    }
}

/// Intel's driver applies this workaround to Tiger and Rocket Lake, and Mesa to all of Gen12LP.
fn outside_gpgpu_pipeline(site: Site<'_>, state: &State) {
    let applies = match site.device.product {
        Product::TigerLake | Product::RocketLake => true,
        product => product.generation() == Generation::Gen12Lp && is_cautious(),
    };
    demand!(site, StateIn3dPipeline, !applies || state.pipeline != Some(Pipeline::Gpgpu), "the pipeline is GPGPU");
}
