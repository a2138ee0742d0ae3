//! What is still running, unflushed or stale within a batch, by the bytes that each walker touched.
//!
//! A write passes three stages: its walker runs until a stall, it lies in the data port until a stalling flush, and a
//! read-only cache may hold the old bytes until an invalidation. That happens as its command is parsed, so it covers
//! only what an earlier command flushed.

use std::ops::Range;

use niobe_commands::{Command, Generation, PipeControl, PostSync, RenderSurfaceState};
use niobe_eu::{Access, Path};
use niobe_probe::Rule;
use rustc_hash::FxHashMap;

use super::ranges::{RangeSet, Ranges, common_address, union};
use super::{Site, demand, flushes_data_port, is_cautious};

/// The bytes that a walker or blit touched, by the way that it took.
#[derive(Default)]
pub struct Footprint {
    pub reads: Ranges,
    pub writes: Ranges,
    pub atomics: Ranges,
    pub texels: Ranges,
    pub constants: Ranges,
    pub code: Ranges,
    pub state: Ranges,
    pub surface_states: Ranges,
}

impl Footprint {
    pub fn new(accesses: &[Access]) -> Self {
        let mut footprint = Self::default();
        for Access { path, range } in accesses {
            let ranges = match path {
                Path::DataRead => &mut footprint.reads,
                Path::DataWrite => &mut footprint.writes,
                Path::Atomic => &mut footprint.atomics,
                Path::Sampler => &mut footprint.texels,
                Path::Constant => &mut footprint.constants,
                Path::Instruction => &mut footprint.code,
                Path::State => &mut footprint.state,
                Path::SurfaceState => &mut footprint.surface_states,
            };
            ranges.push(range.clone());
        }
        footprint
    }
}

/// A read-only cache.
struct ReadCache {
    name: &'static str,
    serves: fn(&Footprint) -> &Ranges,
    is_invalidated_by: fn(&PipeControl, Generation) -> bool,
}

const READ_CACHES: [ReadCache; 4] = [
    ReadCache {
        name: "texture",
        serves: |footprint| &footprint.texels,
        is_invalidated_by: |control, _| control.texture_cache_invalidate(),
    },
    ReadCache {
        name: "constant",
        serves: |footprint| &footprint.constants,
        // Wa_14010840176: on Gen12 the constant cache's own bit does nothing, and the HDC flush stands in for it.
        is_invalidated_by: |control, generation| match generation {
            Generation::Gen12Lp => control.hdc_flush(),
            _ => control.constant_cache_invalidate(),
        },
    },
    ReadCache {
        name: "instruction",
        serves: |footprint| &footprint.code,
        is_invalidated_by: |control, _| control.instruction_cache_invalidate(),
    },
    ReadCache {
        name: "state",
        serves: |footprint| &footprint.state,
        is_invalidated_by: |control, _| control.state_cache_invalidate(),
    },
];

#[derive(Default)]
pub struct Caches {
    running_reads: RangeSet,
    running_writes: RangeSet,
    /// Atomic operations take effect in L3, one at a time, so they conflict only with other kinds of access.
    running_atomics: RangeSet,
    unflushed: RangeSet,
    /// For each of [`READ_CACHES`], the writes that it has not been told of.
    stale: [RangeSet; READ_CACHES.len()],
    /// The format in which each image has been sampled since the texture cache was invalidated, by its address.
    sampled_formats: FxHashMap<u64, u32>,
}

impl Caches {
    pub fn command(&mut self, site: Site<'_>) {
        match site.place.command {
            Command::PipeControl(control) => self.pipe_control(control, site.device.generation()),
            Command::StoreDataImm(store) => self.streamer_writes(store.address(), 4 << u8::from(store.store_qword())),
            Command::StoreRegisterMem(store) => self.streamer_writes(store.address(), 4),
            Command::FlushDw(_) => *self = Self::default(),
            _ => {}
        }
    }

    fn pipe_control(&mut self, control: &PipeControl, generation: Generation) {
        let unflushed = std::mem::take(&mut self.unflushed);
        let flushes = control.cs_stall() && flushes_data_port(control, generation);
        for (cache, stale) in READ_CACHES.iter().zip(&mut self.stale) {
            if (cache.is_invalidated_by)(control, generation) {
                stale.clone_from(&unflushed);
            }
        }
        if control.texture_cache_invalidate() {
            self.sampled_formats.clear();
        }
        if !flushes {
            self.unflushed = unflushed;
        }
        if control.cs_stall() {
            self.finish_walkers(false);
        }
        if control.post_sync() != Some(PostSync::None) {
            self.streamer_writes(control.address(), 8);
        }
    }

    /// The walkers so far have ended, and perhaps flushed their writes.
    pub fn finish_walkers(&mut self, is_flushed: bool) {
        [
            &mut self.running_reads,
            &mut self.running_writes,
            &mut self.running_atomics,
        ]
        .into_iter()
        .for_each(RangeSet::clear);
        if is_flushed {
            self.unflushed.clear();
        }
    }

    fn streamer_writes(&mut self, address: u64, bytes: u64) {
        let written = Range {
            start: address,
            end: address + bytes,
        };
        self.stale
            .iter_mut()
            .for_each(|stale| stale.add(std::slice::from_ref(&written)));
    }

    /// WaSamplerCacheFlushBetweenRedescribedSurfaceReads, from Intel's driver.
    pub fn sampled_images(&mut self, site: Site<'_>, surfaces: &[RenderSurfaceState], texels: &Ranges) {
        let is_sampled = |surface: &&RenderSurfaceState| {
            let bytes = u64::from(surface.pitch_minus_one() + 1) * u64::from(surface.height_minus_one() + 1);
            let first_slice = surface.base_address()..surface.base_address() + bytes;
            surface.format() != RenderSurfaceState::FORMAT_RAW && common_address(&[first_slice], texels).is_some()
        };
        let images = surfaces
            .iter()
            .filter(is_sampled)
            .map(|surface| (surface.base_address(), surface.format()));
        for (address, format) in images.clone() {
            let earlier = self.sampled_formats.get(&address).copied().unwrap_or(format);
            demand!(
                site,
                RedescribedSurface,
                earlier == format,
                "{address:#x} had format {earlier:#x}, now {format:#x}"
            );
        }
        self.sampled_formats.extend(images);
    }

    pub fn work(&mut self, site: Site<'_>, footprint: Footprint) {
        for (cache, stale) in READ_CACHES.iter().zip(&self.stale) {
            // Intel's driver 22.43 puts only a semaphore between writing an image and sampling it there.
            let is_excused = site.is_xe_hpg() && !is_cautious() && cache.name == "texture";
            if let Some(address) = stale.common_address((cache.serves)(&footprint)).filter(|_| !is_excused) {
                site.report(
                    Rule::StaleCache,
                    format_args!("it reads {address:#x} through the {} cache", cache.name),
                );
            }
        }
        let Footprint {
            reads,
            writes,
            atomics,
            texels,
            constants,
            ..
        } = footprint;
        let reads = [texels, constants]
            .iter()
            .filter(|more| !more.is_empty())
            .fold(reads, |all, more| union(all, more));
        let shared = |set: &RangeSet, lists: &[&Ranges]| lists.iter().find_map(|list| set.common_address(list));
        let other = if site.walker.is_some() { "walker" } else { "blit" };
        let written = shared(&self.running_writes, &[&reads, &writes, &atomics]);
        if let Some(address) = written.or_else(|| shared(&self.running_atomics, &[&reads, &writes])) {
            site.report(
                Rule::MissingStall,
                format_args!("it uses {address:#x}, which a running {other} writes"),
            );
        } else if let Some(address) = shared(&self.running_reads, &[&writes, &atomics]) {
            site.report(
                Rule::MissingStall,
                format_args!("it writes {address:#x}, which a running {other} reads"),
            );
        } else if let Some(address) = self.unflushed.common_address(&reads) {
            site.report(
                Rule::MissingFlush,
                format_args!("it reads {address:#x}, which an earlier walker wrote"),
            );
        }
        self.running_reads.add(&reads);
        self.running_writes.add(&writes);
        self.running_atomics.add(&atomics);
        for set in [&mut self.unflushed].into_iter().chain(&mut self.stale) {
            set.add(&writes);
            set.add(&atomics);
        }
    }
}
