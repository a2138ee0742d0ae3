//! A context: some devices, and the address space that they share.
//!
//! Creating one makes no system call. What it needs of the kernel is made on first use and goes when it does.

mod allocation;
mod backlog;
mod diagnostics;
mod resources;

use std::sync::{Arc, OnceLock};

pub use allocation::Placement;
pub use diagnostics::{Diagnostics, Notify, Verdict};
use niobe_commands::tiling::Tiling;
use niobe_handles::{Handle, object};
use niobe_host::Mutex;
use niobe_hw::{Space, Stream};
use opencl_sys::{CL_INVALID_CONTEXT, CL_INVALID_DEVICE, cl_context_properties};
pub(crate) use resources::Resources;
use smallvec::SmallVec;

use crate::{Device, Ref, Result};

/// The devices of a context, each once.
pub type Devices = SmallVec<[Ref<Device>; 1]>;

/// The callbacks that run when an object is destroyed: the last registered first.
#[derive(Default)]
pub struct Destructors(Mutex<Vec<Box<dyn FnOnce() + Send>>>);

impl Destructors {
    /// Adds one for the object with this handle.
    pub fn add(&self, handle: Handle, callback: impl FnOnce(Handle) + Send + 'static) {
        let address = handle.expose_provenance();
        self.0.lock().push(Box::new(move || {
            callback(std::ptr::with_exposed_provenance_mut(address))
        }));
    }

    pub(crate) fn is_empty(&mut self) -> bool {
        self.0.get_mut().is_empty()
    }
}

impl Drop for Destructors {
    #[inline]
    fn drop(&mut self) {
        while let Some(callback) = self.0.get_mut().pop() {
            callback();
        }
    }
}

/// A context. Its fields drop in order, so the destructors run last.
pub struct Context {
    devices: Devices,
    properties: SmallVec<[cl_context_properties; 3]>,
    /// Where its errors and hints go.
    pub diagnostics: Diagnostics,
    resources: OnceLock<Box<Resources>>,
    /// Its destructor callbacks.
    pub destructors: Destructors,
}

object!(Context, b"CTXT");

impl Context {
    /// A context on `devices`, of which there is at least one.
    pub fn new(devices: Devices, properties: &[cl_context_properties], diagnostics: Diagnostics) -> Ref<Self> {
        let (resources, destructors) = Default::default();
        Ref::new(Self {
            devices,
            properties: SmallVec::from_slice(properties),
            diagnostics,
            resources,
            destructors,
        })
    }

    /// Its devices. Their order numbers the GPUs of its space.
    #[inline]
    pub fn devices(&self) -> &[Ref<Device>] {
        &self.devices
    }

    /// Its properties as they were given.
    pub fn properties(&self) -> &[cl_context_properties] {
        &self.properties
    }

    /// The place of `device` among its devices.
    #[inline]
    pub fn index_of(&self, device: &Ref<Device>) -> Result<usize> {
        let index = self.devices.iter().position(|own| own == device);
        index.ok_or_else(|| error!(CL_INVALID_DEVICE, "the device is not one of the context's"))
    }

    /// Fails unless `what`, whose context is `other`, belongs to this one.
    #[inline]
    pub fn owns(&self, other: &Self, what: &str) -> Result<()> {
        ensure!(
            std::ptr::eq(self, other),
            CL_INVALID_CONTEXT,
            "{what} belongs to another context"
        );
        Ok(())
    }

    /// The size of the largest memory object.
    pub fn max_allocation(&self) -> u64 {
        self.devices
            .iter()
            .map(|device| device.max_allocation())
            .min()
            .unwrap_or(0)
    }

    /// Its address space.
    #[inline]
    pub fn space(&self) -> Result<&Arc<Space>> {
        Ok(&self.resources()?.space)
    }

    /// The tiling that suits images on all its devices.
    pub(crate) fn tiling(&self) -> Tiling {
        let mut tilings = self.devices.iter().map(|device| device.adapter().tiling());
        tilings
            .next()
            .filter(|&first| tilings.all(|other| other == first))
            .unwrap_or(Tiling::Linear)
    }

    /// Every stream that may have commands.
    pub(crate) fn streams(&self) -> Vec<Arc<Stream>> {
        self.resources_if_made().map_or_else(Vec::new, Resources::streams)
    }

    pub(crate) fn resources_if_made(&self) -> Option<&Resources> {
        self.resources.get().map(|resources| &**resources)
    }

    #[inline]
    pub(crate) fn resources(&self) -> Result<&Resources> {
        if let Some(resources) = self.resources.get() {
            return Ok(resources);
        }
        let made = Resources::new(&self.devices)?;
        Ok(self.resources.get_or_init(|| made))
    }
}
