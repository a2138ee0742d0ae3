//! Whole pages with a place on the CPU and on each GPU of a space.
//!
//! Where it can, a block has the same address on both, which is all that shared virtual memory needs. The rest get
//! addresses far below those that `mmap` gives out.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use niobe_host::Mutex;
use range_alloc::RangeAllocator;
use smallvec::SmallVec;

use super::{Mapping, Span, foreign};
use crate::i915::{DmaBuf, File, Object, Vm};
use crate::{Adapter, Error, Result};

/// The instruction base address is 0, and kernels must lie within 4 GiB of it. The first 16 MiB stay empty, so that a
/// kernel's null pointer reaches no object.
const CODE_ADDRESSES: Range<u64> = 16 << 20..(4 << 30) - (1 << 20);
const DATA_ADDRESSES: Range<u64> = 4 << 30..1 << 42;
/// The CPU addresses that a block keeps on the GPU.
pub const CPU_ADDRESSES: Range<u64> = DATA_ADDRESSES.end..1 << 47;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Zone {
    Code,
    Data,
}

#[derive(Debug)]
pub struct Gpu {
    pub adapter: &'static Adapter,
    pub vm: Vm,
}

/// An address space on each of some GPUs, all with the same layout.
#[derive(Debug)]
pub struct Addresses {
    pub gpus: Vec<Gpu>,
    free: [Mutex<RangeAllocator<u64>>; 2],
    reachable: Mutex<Reachable>,
    pub(super) imports: Mutex<foreign::Imports>,
}

/// The CPU addresses of the blocks. Those of the application's memory may overlap.
#[derive(Debug, Default)]
struct Reachable {
    /// The end of each, by its start and its GPU address.
    ends: BTreeMap<(usize, u64), usize>,
    longest: usize,
}

impl Addresses {
    pub fn new(adapters: impl Iterator<Item = &'static Adapter>) -> Result<Self> {
        let open = |adapter: &'static Adapter| Ok(Gpu { adapter, vm: Vm::new(File::open(&adapter.path)?)? });
        let gpus: Vec<Gpu> = adapters.map(open).collect::<Result<_>>()?;
        let end = gpus.iter().map(|gpu| gpu.adapter.address_space_size).fold(DATA_ADDRESSES.end, u64::min);
        let free = [CODE_ADDRESSES, DATA_ADDRESSES.start..end].map(|all| Mutex::new(RangeAllocator::new(all)));
        Ok(Self { gpus, free, reachable: Mutex::default(), imports: Mutex::default() })
    }

    /// Whether a block covers any of `host`.
    pub fn reach(&self, host: Span<'_>) -> bool {
        let reachable = self.reachable.lock();
        let starts = (host.address().saturating_sub(reachable.longest), 0)..(host.address() + host.len(), 0);
        reachable.ends.range(starts).rev().any(|(_, &end)| end > host.address())
    }

    fn reserve(self: &Arc<Self>, zone: Zone, size: usize) -> Result<Reservation> {
        let range =
            self.free[zone as usize].lock().allocate_range(size as u64).map_err(|_| Error::AddressSpace(size))?;
        Ok(Reservation { addresses: self.clone(), zone, range })
    }

    fn import(&self, pages: Span<'_>) -> Result<SmallVec<[Object; 1]>> {
        self.gpus.iter().map(|gpu| Object::from_host(&gpu.vm.file, pages)).collect()
    }
}

#[derive(Debug)]
struct Reservation {
    addresses: Arc<Addresses>,
    zone: Zone,
    range: Range<u64>,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.addresses.free[self.zone as usize].lock().free_range(self.range.clone());
    }
}

#[derive(Debug)]
enum Pages {
    Own(Mapping),
    Application(Span<'static>),
    Foreign(Box<DmaBuf>),
}

impl Pages {
    #[inline]
    fn span(&self) -> Span<'_> {
        match self {
            Self::Own(mapping) => mapping.span(),
            Self::Application(span) => *span,
            Self::Foreign(dma_buf) => dma_buf.span(),
        }
    }
}

/// The fields drop in order: the objects leave the GPU before their addresses can be given out again.
#[derive(Debug)]
pub struct Block {
    objects: SmallVec<[Object; 1]>,
    pages: Pages,
    address: u64,
    addresses: Arc<Addresses>,
    _reservation: Option<Reservation>,
    import: Option<foreign::Entry>,
}

impl Block {
    /// `size` is a multiple of the page size.
    pub fn new(addresses: &Arc<Addresses>, zone: Zone, size: usize) -> Result<Self> {
        let (objects, mapping) = if let [gpu] = &addresses.gpus[..] {
            let (object, mapping) = Object::create(&gpu.vm.file, gpu.adapter.features, size)?;
            (SmallVec::from_buf([object]), mapping)
        } else {
            // One GPU's objects cannot back another's, but ordinary memory can back both.
            let mapping = Mapping::anonymous(size)?;
            (addresses.import(mapping.span())?, mapping)
        };
        let cpu_address = mapping.span().address() as u64;
        let keeps_address = zone == Zone::Data
            && CPU_ADDRESSES.contains(&cpu_address)
            && addresses.gpus.iter().all(|gpu| gpu.adapter.shares_addresses());
        let reservation = (!keeps_address).then(|| addresses.reserve(zone, size)).transpose()?;
        Ok(Self::register(addresses, objects, Pages::Own(mapping), reservation))
    }

    /// The application's `pages`. They get an address of their own, since two such blocks may overlap.
    pub fn from_host(addresses: &Arc<Addresses>, pages: Span<'static>) -> Result<Self> {
        let reservation = addresses.reserve(Zone::Data, pages.len())?;
        Ok(Self::register(addresses, addresses.import(pages)?, Pages::Application(pages), Some(reservation)))
    }

    /// Another driver's memory, which `objects` are the imports of.
    pub fn from_dma_buf(addresses: &Arc<Addresses>, objects: SmallVec<[Object; 1]>, dma_buf: DmaBuf) -> Result<Self> {
        let reservation = addresses.reserve(Zone::Data, dma_buf.span().len().next_multiple_of(super::PAGE))?;
        Ok(Self::register(addresses, objects, Pages::Foreign(Box::new(dma_buf)), Some(reservation)))
    }

    pub fn with_entry(mut self, entry: foreign::Entry) -> Self {
        self.import = Some(entry);
        self
    }

    #[inline]
    pub fn dma_buf(&self) -> Option<&DmaBuf> {
        if let Pages::Foreign(dma_buf) = &self.pages { Some(dma_buf) } else { None }
    }

    fn register(
        addresses: &Arc<Addresses>,
        objects: SmallVec<[Object; 1]>,
        pages: Pages,
        place: Option<Reservation>,
    ) -> Self {
        let span = pages.span();
        let address = place.as_ref().map_or(span.address() as u64, |place| place.range.start);
        let mut reachable = addresses.reachable.lock();
        reachable.ends.insert((span.address(), address), span.address() + span.len());
        reachable.longest = reachable.longest.max(span.len());
        Self { objects, pages, address, addresses: addresses.clone(), _reservation: place, import: None }
    }

    #[inline]
    pub fn address(&self) -> u64 {
        self.address
    }

    #[inline]
    pub fn span(&self) -> Span<'_> {
        self.pages.span()
    }

    #[inline]
    pub fn object(&self, gpu: usize) -> &Object {
        &self.objects[gpu]
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        self.addresses.reachable.lock().ends.remove(&(self.span().address(), self.address));
    }
}
