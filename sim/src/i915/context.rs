//! The ioctls that make and configure contexts.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use niobe_i915_sys::*;
use niobe_probe::Rule;

use super::address_space::AddressSpace;
use super::error::{Refusal, Result, ensure, require};
use super::query::{ENGINE_CLASSES, low_bits};
use super::user::UserMemory;
use super::{File, Tables};
use crate::engine::{Client, Context, Engine};
use crate::faults::Feature;
use crate::report;

/// The class of a gap in an engine map.
const NO_ENGINE: u16 = u16::MAX;

/// A context as its file sees it.
pub struct ContextEntry {
    engine: &'static Engine,
    pub context: Arc<Context>,
    pub address_space: Arc<Mutex<AddressSpace>>,
    /// The class of engine that each ring selector means, if the program chose them.
    engine_map: Option<Vec<u16>>,
    /// It has been used, so its address space and engines can no longer be set.
    is_final: bool,
    persistent: bool,
    priority: i64,
}

impl ContextEntry {
    fn new(engine: &'static Engine, client: &Arc<Client>, is_final: bool) -> Self {
        let context = Arc::new(Context::new(client.clone()));
        let priority = I915_CONTEXT_DEFAULT_PRIORITY;
        Self { engine, context, address_space: Arc::default(), engine_map: None, is_final, persistent: true, priority }
    }

    pub fn for_new_file(engine: &'static Engine, client: &Arc<Client>) -> Self {
        Self::new(engine, client, true)
    }

    /// Checks that an execbuffer's ring selector means the render engine.
    pub fn select_render_engine(&self, ring: u64) -> Result {
        let class = match (&self.engine_map, ring) {
            (Some(map), _) => map.get(ring as usize).copied().unwrap_or(NO_ENGINE),
            (None, I915_EXEC_DEFAULT | I915_EXEC_RENDER) => I915_ENGINE_CLASS_RENDER,
            (None, I915_EXEC_BLT) => I915_ENGINE_CLASS_COPY,
            (None, _) => NO_ENGINE,
        };
        ensure!(class != NO_ENGINE, "the context has no engine {ring}");
        if class != I915_ENGINE_CLASS_RENDER {
            report::stop(Rule::NotModelled, "a batch for the copy engine");
        }
        Ok(())
    }
}

impl Drop for ContextEntry {
    fn drop(&mut self) {
        if !self.persistent {
            self.engine.cancel(&self.context);
        }
    }
}

impl Tables {
    fn context_entry(&mut self, id: u32) -> Result<&mut ContextEntry> {
        if id == 0 { Ok(&mut self.default_context) } else { self.contexts.get_mut(id) }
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
            ensure!(!self.context_entry(id)?.is_final, "parameter {param} is set after the context's first use");
        }
        if param == I915_CONTEXT_PARAM_VM {
            require(Feature::SharedVm, libc::EINVAL)?;
            let shared = self.address_spaces.get(value.try_into().unwrap_or(0))?.clone();
            self.context_entry(id)?.address_space = shared;
            return Ok(());
        }
        let entry = self.context_entry(id)?;
        match param {
            I915_CONTEXT_PARAM_ENGINES => entry.engine_map = Some(engine_map(user, value, size)?),
            I915_CONTEXT_PARAM_RECOVERABLE => entry.context.recoverable.store(value != 0, Relaxed),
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
        ensure!(argument.flags & !known_flags == 0, "flags {:#x} are unknown", argument.flags);
        if self.client.is_banned() {
            return Err(Refusal::expected(libc::EIO));
        }
        let has_extensions = argument.flags & I915_CONTEXT_CREATE_FLAGS_USE_EXTENSIONS != 0;
        let extensions = user.extensions(if has_extensions { argument.extensions } else { 0 })?;

        let mut tables = self.tables();
        let id = tables.contexts.insert(ContextEntry::new(self.engine, &self.client, false));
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
            I915_CONTEXT_PARAM_GTT_SIZE => 1 << self.engine.device.product.address_bits(),
            I915_CONTEXT_PARAM_RECOVERABLE => entry.context.recoverable.load(Relaxed).into(),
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
        let (shape, size) = (self.engine.device.topology, size_of::<drm_i915_gem_context_param_sseu>() as u32);
        if param.size != 0 {
            ensure!(param.size >= size, "the buffer is too short");
            let sseu = drm_i915_gem_context_param_sseu {
                slice_mask: low_bits(shape.slices),
                subslice_mask: low_bits(shape.subslices_per_slice),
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
        ensure!(stats.flags == 0 && stats.pad == 0, "the flags or the padding are not zero");
        stats.batch_active = self.tables().use_context(stats.ctx_id)?.context.hangs();
        (stats.reset_count, stats.batch_pending) = (0, 0);
        Ok(())
    }
}

/// The priority, if a process without `CAP_SYS_NICE` may have it. The scheduler pays it no heed.
fn unprivileged_priority(priority: i64) -> Result<i64> {
    let range = I915_CONTEXT_MIN_USER_PRIORITY..=I915_CONTEXT_MAX_USER_PRIORITY;
    ensure!(range.contains(&priority), "there is no priority {priority}");
    if priority > I915_CONTEXT_DEFAULT_PRIORITY { Err(Refusal::expected(libc::EPERM)) } else { Ok(priority) }
}

/// Reads an `i915_context_param_engines`: a pointer to extensions, then the engines.
fn engine_map(user: &UserMemory, address: u64, size: u32) -> Result<Vec<u16>> {
    let (header, entry) = (size_of::<u64>() as u32, size_of::<i915_engine_class_instance>() as u32);
    ensure!(size >= header && (size - header).is_multiple_of(entry), "an engine map cannot have {size} bytes");
    let engines: Vec<i915_engine_class_instance> =
        user.read_array(address + u64::from(header), (size - header) / entry)?;
    let exists = |engine: &i915_engine_class_instance| {
        engine.engine_class == NO_ENGINE || ENGINE_CLASSES.contains(&engine.engine_class) && engine.engine_instance == 0
    };
    if !engines.iter().all(exists) {
        return Err(Refusal::expected(libc::ENOENT));
    }
    let classes: Vec<u16> = engines.iter().map(|engine| engine.engine_class).collect();
    let render_engines = classes.iter().filter(|&&class| class == I915_ENGINE_CLASS_RENDER).count();
    // VA-API drivers balance maps of video engines, on which nothing can run here anyway.
    if render_engines > 1 || render_engines == 1 && user.read::<u64>(address)? != 0 {
        report::stop(Rule::NotModelled, "an engine map with several render engines, or with one and extensions");
    }
    Ok(classes)
}
