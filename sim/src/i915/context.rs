//! The ioctls that make and configure contexts.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use niobe_commands::{DeviceInfo, Generation};
use niobe_i915_sys::*;
use niobe_probe::Rule;
use rustc_hash::FxHashMap;

use super::address_space::AddressSpace;
use super::error::{Refusal, Result, ensure, require};
use super::query::{engine_classes, low_bits, reported_shape};
use super::user::UserMemory;
use super::{File, Tables};
use crate::engine::{Client, Context, Engine, Fence, Gpu, Standing};
use crate::faults::Feature;
use crate::report;

/// The class of a gap in an engine map.
const NO_ENGINE: u16 = u16::MAX;

/// A context as its file sees it.
pub struct ContextEntry {
    gpu: &'static Gpu,
    standing: Arc<Standing>,
    /// Its part on each engine that it has used, by the ring selector.
    rings: FxHashMap<u64, Arc<Context>>,
    /// Its last batch, if the batches of all its engines run in order.
    single_timeline: Option<Arc<Fence>>,
    pub address_space: Arc<Mutex<AddressSpace>>,
    /// The class of engine that each ring selector means, if the program chose them.
    engine_map: Option<Vec<u16>>,
    /// It has been used, so its address space and engines can no longer be set.
    is_final: bool,
    persistent: bool,
    priority: i64,
}

impl ContextEntry {
    fn new(gpu: &'static Gpu, client: &Arc<Client>, is_final: bool) -> Self {
        let (rings, single_timeline, address_space, engine_map) = Default::default();
        let (standing, priority) = (Arc::new(Standing::new(client.clone())), I915_CONTEXT_DEFAULT_PRIORITY);
        Self {
            gpu,
            standing,
            rings,
            single_timeline,
            address_space,
            engine_map,
            is_final,
            persistent: true,
            priority,
        }
    }

    pub fn for_new_file(gpu: &'static Gpu, client: &Arc<Client>) -> Self {
        Self::new(gpu, client, true)
    }

    /// What an execbuffer's ring selector means.
    pub fn on_ring(&mut self, ring: u64) -> Result<Arc<Context>> {
        let (ring, class) = match (&self.engine_map, ring) {
            (Some(map), _) => (ring, map.get(ring as usize).copied().unwrap_or(NO_ENGINE)),
            (None, I915_EXEC_DEFAULT | I915_EXEC_RENDER) => (I915_EXEC_RENDER, I915_ENGINE_CLASS_RENDER),
            (None, I915_EXEC_BLT) => (ring, I915_ENGINE_CLASS_COPY),
            (None, _) => (ring, NO_ENGINE),
        };
        ensure!(class != NO_ENGINE, "the context has no engine {ring}");
        let is_modelled =
            |&engine: &Engine| engine == Engine::Render || self.gpu.device.generation() == Generation::XeHpg;
        let Some(engine) = Engine::ALL
            .into_iter()
            .find(|engine| engine.class() == class)
            .filter(is_modelled)
        else {
            report::stop(
                Rule::NotModelled,
                "a batch for a video engine, or before Xe-HPG for the copy engine",
            );
        };
        Ok(self
            .rings
            .entry(ring)
            .or_insert_with(|| Arc::new(Context::new(engine, self.standing.clone())))
            .clone())
    }

    /// On a single timeline, the batch that a new one follows.
    pub fn predecessor_of(&mut self, fence: &Arc<Fence>) -> Option<Arc<Fence>> {
        self.single_timeline
            .as_mut()
            .map(|last| std::mem::replace(last, fence.clone()))
    }
}

impl Drop for ContextEntry {
    fn drop(&mut self) {
        if !self.persistent {
            self.rings.values().for_each(|context| self.gpu.cancel(context));
        }
    }
}

impl Tables {
    fn context_entry(&mut self, id: u32) -> Result<&mut ContextEntry> {
        if id == 0 {
            Ok(&mut self.default_context)
        } else {
            self.contexts.get_mut(id)
        }
    }

    /// Looks a context up for any use but setting a parameter, which makes it final.
    pub(super) fn use_context(&mut self, id: u32) -> Result<&mut ContextEntry> {
        let entry = self.context_entry(id)?;
        entry.is_final = true;
        Ok(entry)
    }

    fn set_param(&mut self, user: &UserMemory, id: u32, param: &drm_i915_gem_context_param) -> Result {
        let &drm_i915_gem_context_param { size, param, value, .. } = param;
        let is_structure = matches!(param, I915_CONTEXT_PARAM_ENGINES | I915_CONTEXT_PARAM_SSEU);
        ensure!(size == 0 || is_structure, "parameter {param} has no size");
        if matches!(param, I915_CONTEXT_PARAM_VM | I915_CONTEXT_PARAM_ENGINES) {
            ensure!(
                !self.context_entry(id)?.is_final,
                "parameter {param} is set after the context's first use"
            );
        }
        if param == I915_CONTEXT_PARAM_VM {
            require(Feature::SharedVm, libc::EINVAL)?;
            let shared = self.address_spaces.get(value.try_into().unwrap_or(0))?.clone();
            self.context_entry(id)?.address_space = shared;
            return Ok(());
        }
        let entry = self.context_entry(id)?;
        match param {
            I915_CONTEXT_PARAM_ENGINES => entry.engine_map = Some(engine_map(entry.gpu.device, user, value, size)?),
            I915_CONTEXT_PARAM_RECOVERABLE => entry.standing.recoverable.store(value != 0, Relaxed),
            I915_CONTEXT_PARAM_PERSISTENCE => entry.persistent = value != 0,
            I915_CONTEXT_PARAM_PRIORITY => entry.priority = unprivileged_priority(value.cast_signed())?,
            I915_CONTEXT_PARAM_BANNABLE if value == 0 => return Err(Refusal::expected(libc::EPERM)),
            I915_CONTEXT_PARAM_BANNABLE | I915_CONTEXT_PARAM_NO_ERROR_CAPTURE => {}
            I915_CONTEXT_PARAM_SSEU => return Err(Refusal::expected(libc::ENODEV)),
            _ => return Err(Refusal::expected(libc::EINVAL)),
        }
        Ok(())
    }
}

impl File {
    pub(super) fn create_context(&self, user: &UserMemory, argument: &mut drm_i915_gem_context_create_ext) -> Result {
        let known_flags = I915_CONTEXT_CREATE_FLAGS_USE_EXTENSIONS | I915_CONTEXT_CREATE_FLAGS_SINGLE_TIMELINE;
        ensure!(
            argument.flags & !known_flags == 0,
            "flags {:#x} are unknown",
            argument.flags
        );
        if self.client.is_banned() {
            return Err(Refusal::expected(libc::EIO));
        }
        let has_extensions = argument.flags & I915_CONTEXT_CREATE_FLAGS_USE_EXTENSIONS != 0;
        let extensions = user.extensions(if has_extensions { argument.extensions } else { 0 })?;

        let mut tables = self.tables();
        let mut entry = ContextEntry::new(self.gpu, &self.client, false);
        entry.single_timeline =
            (argument.flags & I915_CONTEXT_CREATE_FLAGS_SINGLE_TIMELINE != 0).then(Fence::signalled);
        let id = tables.contexts.insert(entry);
        let configured = extensions.into_iter().try_for_each(|(name, address)| {
            ensure!(name == I915_CONTEXT_CREATE_EXT_SETPARAM, "there is no extension {name}");
            let extension: drm_i915_gem_context_create_ext_setparam = user.read(address)?;
            ensure!(extension.param.ctx_id == 0, "an extension names a context");
            tables.set_param(user, id, &extension.param)
        });
        configured.inspect_err(|_| drop(tables.contexts.remove(id)))?;
        argument.ctx_id = id;
        Ok(())
    }

    pub(super) fn destroy_context(&self, argument: &mut drm_i915_gem_context_destroy) -> Result {
        ensure!(argument.pad == 0, "the padding is not zero");
        self.tables().contexts.remove(argument.ctx_id).map(drop)
    }

    pub(super) fn set_context_param(&self, user: &UserMemory, param: &mut drm_i915_gem_context_param) -> Result {
        self.tables().set_param(user, param.ctx_id, param)
    }

    pub(super) fn get_context_param(&self, user: &UserMemory, param: &mut drm_i915_gem_context_param) -> Result {
        let mut tables = self.tables();
        let entry = tables.use_context(param.ctx_id)?;
        param.value = match param.param {
            I915_CONTEXT_PARAM_GTT_SIZE => 1 << self.gpu.device.product.info().address_bits,
            I915_CONTEXT_PARAM_RECOVERABLE => entry.standing.recoverable.load(Relaxed).into(),
            I915_CONTEXT_PARAM_PERSISTENCE => entry.persistent.into(),
            I915_CONTEXT_PARAM_PRIORITY => entry.priority.cast_unsigned(),
            I915_CONTEXT_PARAM_BANNABLE => 1,
            I915_CONTEXT_PARAM_SSEU => return self.get_sseu(user, param),
            I915_CONTEXT_PARAM_VM if Feature::SharedVm.is_present() => {
                let shared = entry.address_space.clone();
                tables.address_spaces.insert(shared).into()
            }
            _ => return Err(Refusal::expected(libc::EINVAL)),
        };
        param.size = 0;
        Ok(())
    }

    fn get_sseu(&self, user: &UserMemory, param: &mut drm_i915_gem_context_param) -> Result {
        let (shape, subslice_mask) = reported_shape(self.gpu.device);
        let size = size_of::<drm_i915_gem_context_param_sseu>() as u32;
        if param.size != 0 {
            ensure!(param.size >= size, "the buffer is too short");
            let sseu = drm_i915_gem_context_param_sseu {
                slice_mask: low_bits(shape.slices),
                subslice_mask,
                min_eus_per_subslice: shape.eus_per_subslice as u16,
                max_eus_per_subslice: shape.eus_per_subslice as u16,
                ..user.read(param.value)?
            };
            user.write(param.value, &[sseu])?;
        }
        param.size = size;
        Ok(())
    }

    pub(super) fn reset_stats(&self, stats: &mut drm_i915_reset_stats) -> Result {
        ensure!(
            stats.flags == 0 && stats.pad == 0,
            "the flags or the padding are not zero"
        );
        stats.batch_active = self.tables().use_context(stats.ctx_id)?.standing.hangs();
        (stats.reset_count, stats.batch_pending) = (0, 0);
        Ok(())
    }
}

/// The priority, if a process without `CAP_SYS_NICE` may have it. The scheduler pays it no heed.
fn unprivileged_priority(priority: i64) -> Result<i64> {
    let range = I915_CONTEXT_MIN_USER_PRIORITY..=I915_CONTEXT_MAX_USER_PRIORITY;
    ensure!(range.contains(&priority), "there is no priority {priority}");
    if priority > I915_CONTEXT_DEFAULT_PRIORITY {
        Err(Refusal::expected(libc::EPERM))
    } else {
        Ok(priority)
    }
}

/// Reads an `i915_context_param_engines`: a pointer to extensions, then the engines.
fn engine_map(device: DeviceInfo, user: &UserMemory, address: u64, size: u32) -> Result<Vec<u16>> {
    let (header, entry) = (size_of::<u64>() as u32, size_of::<i915_engine_class_instance>() as u32);
    ensure!(
        size >= header && (size - header).is_multiple_of(entry),
        "an engine map cannot have {size} bytes"
    );
    let engines: Vec<i915_engine_class_instance> =
        user.read_array(address + u64::from(header), (size - header) / entry)?;
    let exists = |engine: &i915_engine_class_instance| {
        engine.engine_class == NO_ENGINE
            || engine_classes(device).contains(&engine.engine_class) && engine.engine_instance == 0
    };
    if !engines.iter().all(exists) {
        return Err(Refusal::expected(libc::ENOENT));
    }
    let classes: Vec<u16> = engines.iter().map(|engine| engine.engine_class).collect();
    let runs_batches = Engine::ALL.iter().any(|engine| classes.contains(&engine.class()));
    // VA-API drivers balance maps of video engines, on which nothing can run here anyway.
    if runs_batches && user.read::<u64>(address)? != 0 {
        report::stop(Rule::NotModelled, "an engine map with extensions");
    }
    Ok(classes)
}
