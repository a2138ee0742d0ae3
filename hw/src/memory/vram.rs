//! The VRAM that holds an address space's buffers, and how much of it they take.

use std::sync::Arc;

use niobe_host::Mutex;

use super::addresses::Gpu;
use crate::kmd::{Object, Region, Vm};
use crate::{Error, Result};

/// That of the first discrete GPU of an address space.
#[derive(Debug)]
pub struct Vram {
    pub gpu: usize,
    vm: Arc<Vm>,
    size: u64,
    taken: Mutex<u64>,
}

/// Some bytes that are counted as taken, given back on drop.
#[derive(Debug)]
pub struct Charge(Arc<Vram>, u64);

impl Vram {
    /// That of the GPU with this `number`, if it has any.
    pub fn of(number: usize, gpu: &Gpu) -> Option<Arc<Self>> {
        let (size, _) = gpu.adapter.device_memory()?;
        Some(Arc::new(Self {
            gpu: number,
            vm: gpu.vm.clone(),
            size,
            taken: Mutex::default(),
        }))
    }

    /// An object that the CPU can map. There are few, so they are not counted.
    pub fn create_visible(&self, size: usize) -> Result<Object> {
        Object::allocate(&self.vm, Region::BarVisible, size)
    }

    /// An object for GPUs alone. i915 would overcommit VRAM, and then evict objects in every execbuffer.
    pub fn create_device_local(self: &Arc<Self>, size: usize) -> Result<(Object, Charge)> {
        let mut taken = self.taken.lock();
        let free = self.size - *taken;
        if size as u64 > free {
            return Err(Error::DeviceMemory { size, free });
        }
        *taken += size as u64;
        drop(taken);
        let charge = Charge(self.clone(), size as u64);
        Ok((Object::allocate(&self.vm, Region::DeviceLocal, size)?, charge))
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        *self.0.taken.lock() -= self.1;
    }
}
