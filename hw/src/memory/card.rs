//! The GPU whose own memory holds a space's buffers, and the account of what they take of it.

use std::sync::Arc;

use niobe_host::Mutex;

use super::addresses::Gpu;
use crate::i915::{File, Object, Region};
use crate::{Error, Result};

/// The first of a space's GPUs that has memory of its own.
#[derive(Debug)]
pub struct Card {
    pub gpu: usize,
    file: Arc<File>,
    region: Region,
    taken: Mutex<u64>,
}

/// Some bytes of a card's account, given back on drop.
#[derive(Debug)]
pub struct Charge(Arc<Card>, u64);

impl Card {
    /// The GPU with this `number`, if it is a card.
    pub fn of(number: usize, gpu: &Gpu) -> Option<Arc<Self>> {
        let region = gpu.adapter.features.device_memory?;
        Some(Arc::new(Self {
            gpu: number,
            file: gpu.vm.file.clone(),
            region,
            taken: Mutex::default(),
        }))
    }

    /// An object that the CPU can map. There are few, so they are not counted.
    pub fn create_visible(&self, size: usize) -> Result<Object> {
        Object::create_on_card(&self.file, self.region, size, true)
    }

    /// An object for GPUs alone. i915 would give out any amount, and then page it to and fro in every batch.
    pub fn create_hidden(self: &Arc<Self>, size: usize) -> Result<(Object, Charge)> {
        let mut taken = self.taken.lock();
        let free = self.region.size - *taken;
        if size as u64 > free {
            return Err(Error::DeviceMemory { size, free });
        }
        *taken += size as u64;
        drop(taken);
        let charge = Charge(self.clone(), size as u64);
        Ok((Object::create_on_card(&self.file, self.region, size, false)?, charge))
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        *self.0.taken.lock() -= self.1;
    }
}
