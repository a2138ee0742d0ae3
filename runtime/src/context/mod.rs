//! A context: some devices, and the address space that they share.
//!
//! Creating one makes no system call. What it needs of the kernel driver is made on first use.

mod allocation;
mod diagnostics;
mod resources;

use std::sync::Arc;

pub use allocation::Placement;
pub use diagnostics::{Diagnostics, HintLevel, Notify};
use niobe_commands::tiling::Tiling;
use niobe_handles::{Handle, object};
use niobe_host::Mutex;
use niobe_hw::AddressSpace;
use once_cell::sync::OnceCell;
use opencl_sys::{CL_INVALID_CONTEXT, CL_INVALID_DEVICE, cl_context_properties};
use resources::Resources;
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
    resources: OnceCell<Box<Resources>>,
    /// Its destructor callbacks.
    pub destructors: Destructors,
}

object!(Context, b"CTXT");

impl Context {
    /// A context on `devices`, of which there is at least one.
    #[inline(always)]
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
    pub fn devices(&self) -> &[Ref<Device>] {
        &self.devices
    }

    /// Its properties as they were given.
    pub fn properties(&self) -> &[cl_context_properties] {
        &self.properties
    }

    /// The place of `device` among its devices.
    pub fn index_of(&self, device: &Ref<Device>) -> Result<usize> {
        let index = self.devices.iter().position(|own| own == device);
        index.ok_or_else(|| error!(CL_INVALID_DEVICE, "the device is not one of the context's"))
    }

    /// Fails unless `what`, whose context is `other`, belongs to this one.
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
    pub fn space(&self) -> Result<&Arc<AddressSpace>> {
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

    pub(crate) fn resources_if_made(&self) -> Option<&Resources> {
        self.resources.get().map(|resources| &**resources)
    }

    pub(crate) fn resources(&self) -> Result<&Resources> {
        self.resources
            .get_or_try_init(|| Resources::new(&self.devices))
            .map(|resources| &**resources)
    }
}
