//! One layout of GPU addresses on each of some GPUs, and the account of what is taken.
//!
//! Where it can, a block has the same address on a GPU as on the CPU, which is all that shared virtual memory needs.
//! The rest get addresses far below those that `mmap` gives out.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use niobe_host::Mutex;
use range_alloc::RangeAllocator;

use super::DEVICE_PAGE;
use super::vram::Vram;
use crate::adapter::CPU_ADDRESS_END;
use crate::kmd::Vm;
use crate::{Adapter, Error, PAGE, Result, Span};

/// The instruction base address is 0, and kernels must lie within 4 GiB of it. The first 16 MiB stay empty, so that a
/// kernel's null pointer reaches no object.
const CODE_ADDRESSES: Range<u64> = 16 << 20..(4 << 30) - (1 << 20);
const DATA_ADDRESSES: Range<u64> = 4 << 30..1 << 42;
/// The CPU addresses that a block keeps on the GPU.
const CPU_ADDRESSES: Range<u64> = DATA_ADDRESSES.end..CPU_ADDRESS_END;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Zone {
    Code,
    Data,
}

#[derive(Debug)]
pub struct Gpu {
    pub adapter: &'static Adapter,
    pub vm: Arc<Vm>,
}

/// An address space on each of some GPUs, all with the same layout.
#[derive(Debug)]
pub struct VmLayout {
    pub gpus: Vec<Gpu>,
    pub vram: Option<Arc<Vram>>,
    free: [Mutex<RangeAllocator<u64>>; 2],
    reachable: Mutex<Reachable>,
}

/// The CPU addresses of the blocks that a GPU may write. Those of the application's memory may overlap.
#[derive(Debug, Default)]
struct Reachable {
    /// The end of each, by its start and its GPU address.
    ends: BTreeMap<(usize, u64), usize>,
    longest: usize,
}

impl VmLayout {
    pub fn new(adapters: impl Iterator<Item = &'static Adapter>) -> Result<Self> {
        let open = |adapter: &'static Adapter| {
            Ok(Gpu {
                adapter,
                vm: Arc::new(adapter.create_vm()?),
            })
        };
        let gpus: Vec<Gpu> = adapters.map(open).collect::<Result<_>>()?;
        let vram = gpus.iter().enumerate().find_map(|(number, gpu)| Vram::of(number, gpu));
        let end = gpus
            .iter()
            .map(|gpu| gpu.adapter.address_space_size)
            .fold(DATA_ADDRESSES.end, u64::min);
        let free = [CODE_ADDRESSES, DATA_ADDRESSES.start..end].map(|all| Mutex::new(RangeAllocator::new(all)));
        Ok(Self {
            gpus,
            vram,
            free,
            reachable: Mutex::default(),
        })
    }

    /// Whether such a block covers any of `host`.
    pub fn reach(&self, host: Span<'_>) -> bool {
        let reachable = self.reachable.lock();
        let starts = (host.address().saturating_sub(reachable.longest), 0)..(host.address() + host.len(), 0);
        reachable.ends.range(starts).rev().any(|(_, &end)| end > host.address())
    }

    /// Notes that the GPUs reach `pages` at `address`.
    pub fn add_reach(&self, pages: Span<'_>, address: u64) {
        let mut reachable = self.reachable.lock();
        reachable
            .ends
            .insert((pages.address(), address), pages.address() + pages.len());
        reachable.longest = reachable.longest.max(pages.len());
    }

    pub fn remove_reach(&self, pages: Span<'_>, address: u64) {
        self.reachable.lock().ends.remove(&(pages.address(), address));
    }

    /// Whether `pages` can have their own address on every GPU.
    pub fn can_share(&self, pages: Span<'_>) -> bool {
        CPU_ADDRESSES.contains(&(pages.address() as u64)) && self.gpus.iter().all(|gpu| gpu.adapter.shares_addresses())
    }

    /// Takes addresses for `size` bytes. With a discrete GPU, every range is whole VRAM pages, and so starts on one.
    pub fn reserve(self: &Arc<Self>, zone: Zone, size: usize) -> Result<Reservation> {
        let length = (size as u64).next_multiple_of(if self.vram.is_some() { DEVICE_PAGE } else { PAGE } as u64);
        let range = self.free[zone as usize]
            .lock()
            .allocate_range(length)
            .map_err(|_| Error::AddressSpace(size))?;
        Ok(Reservation {
            addresses: self.clone(),
            zone,
            range,
        })
    }
}

/// A range of GPU addresses, given back on drop.
#[derive(Debug)]
pub struct Reservation {
    addresses: Arc<VmLayout>,
    zone: Zone,
    pub range: Range<u64>,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.addresses.free[self.zone as usize]
            .lock()
            .free_range(self.range.clone());
    }
}
