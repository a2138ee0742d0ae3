//! Whole pages with a place on the CPU and on each GPU of a space.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use niobe_host::{Mutex, rank};
use smallvec::SmallVec;

use super::DEVICE_PAGE;
use super::addresses::{Reservation, VmLayout, Zone};
use super::movable::Movable;
use super::pinner::Pinner;
use super::vram::{Charge, Vram};
use crate::cpu::{Mapping, PAGE, Span};
use crate::kmd::{DmaBuf, Object, Region};
use crate::{Error, Result};

#[derive(Debug)]
enum Pages {
    Own(Mapping),
    /// VRAM, and its shadow pages.
    Device(Arc<Mapping>),
    /// A range of another block's shadow pages.
    Shadow(Arc<Mapping>, Range<usize>),
    Application(Span<'static>),
    Foreign(Box<DmaBuf>),
}

impl Pages {
    fn span(&self) -> Span<'_> {
        match self {
            Self::Own(mapping) => mapping.span(),
            Self::Device(mapping) => mapping.span(),
            Self::Shadow(mapping, range) => mapping.span().slice(range.start, range.len()),
            Self::Application(span) => *span,
            Self::Foreign(dma_buf) => dma_buf.span(),
        }
    }
}

/// What the GPUs know a block by.
#[derive(Debug)]
pub enum Objects {
    /// One on each GPU.
    Fixed(SmallVec<[Object; 1]>),
    /// VRAM of an address space's only GPU. It has no pages until a batch `has_listed` it.
    InVram {
        object: Object,
        has_listed: AtomicBool,
        _charge: Charge,
    },
    /// VRAM of an address space with other GPUs too.
    Movable(Box<Movable>),
}

impl Objects {
    fn one(object: Object) -> Self {
        Self::Fixed([object].into())
    }

    fn over(addresses: &VmLayout, pages: Span<'_>) -> Result<Self> {
        let objects = addresses.gpus.iter().map(|gpu| Object::userptr(&gpu.vm, pages));
        objects.collect::<Result<_>>().map(Self::Fixed)
    }
}

/// The fields drop in order: the objects leave the GPU before their addresses can be given out again.
#[derive(Debug)]
pub struct Block {
    pub objects: Objects,
    pages: Pages,
    /// The span of `pages`, which every command that is encoded goes through.
    span: Span<'static>,
    address: u64,
    is_device_local: bool,
    addresses: Arc<VmLayout>,
    _reservation: Option<Reservation>,
    pinner: Option<Arc<Pinner>>,
    /// A userptr over all its shadow pages, once one was needed.
    pub shadow: Mutex<Option<Arc<Block>>, rank::Shadow>,
}

impl Block {
    /// At least `size` bytes.
    pub fn new(addresses: &Arc<VmLayout>, zone: Zone, region: Region, size: usize) -> Result<Self> {
        let whole = |page| size.checked_next_multiple_of(page).ok_or(Error::AddressSpace(size));
        let block = match (region, &addresses.vram, &addresses.gpus[..]) {
            (Region::DeviceLocal, Some(vram), _) => Self::in_vram(addresses, vram, whole(DEVICE_PAGE)?)?,
            (Region::BarVisible, Some(vram), [_]) => {
                let size = whole(DEVICE_PAGE)?;
                let object = vram.create_visible(size)?;
                let (mapping, place) = (object.map(size)?, addresses.reserve(zone, size)?);
                Self::assemble(addresses, Objects::one(object), Pages::Own(mapping), Some(place))
            }
            _ => Self::in_system(addresses, zone, whole(PAGE)?)?,
        };
        Ok(block.written())
    }

    fn in_system(addresses: &Arc<VmLayout>, zone: Zone, size: usize) -> Result<Self> {
        let (objects, mapping) = if let [gpu] = &addresses.gpus[..] {
            let object = Object::allocate(&gpu.vm, Region::System, size)?;
            let mapping = object.map(size)?;
            (Objects::one(object), mapping)
        } else {
            // Ordinary memory can back an object of each GPU.
            let mapping = Mapping::anonymous(size)?;
            (Objects::over(addresses, mapping.span())?, mapping)
        };
        let keeps_address = zone == Zone::Data && addresses.can_share(mapping.span());
        let place = (!keeps_address).then(|| addresses.reserve(zone, size)).transpose()?;
        Ok(Self::assemble(addresses, objects, Pages::Own(mapping), place))
    }

    fn in_vram(addresses: &Arc<VmLayout>, vram: &Arc<Vram>, size: usize) -> Result<Self> {
        let objects = match addresses.gpus.len() {
            1 => {
                let (object, _charge) = vram.create_device_local(size)?;
                Objects::InVram {
                    object,
                    has_listed: AtomicBool::new(false),
                    _charge,
                }
            }
            gpus => Objects::Movable(Box::new(Movable::new(vram, gpus, size)?)),
        };
        let shadow = Mapping::sparse(size, DEVICE_PAGE)?;
        let place = (!addresses.can_share(shadow.span()))
            .then(|| addresses.reserve(Zone::Data, size))
            .transpose()?;
        let pages = Pages::Device(Arc::new(shadow));
        Ok(Self::assemble(addresses, objects, pages, place))
    }

    /// A userptr over the application's whole `pages`.
    pub fn from_host(addresses: &Arc<VmLayout>, pages: Span<'static>) -> Result<Self> {
        Self::userptr(addresses, Pages::Application(pages))
    }

    /// A userptr over the shadow pages that hold the bytes `range` of this block.
    pub fn over_shadow(&self, range: Range<usize>) -> Result<Self> {
        let Pages::Device(shadow) = &self.pages else {
            return Err(Error::DeviceLocal);
        };
        let pages = range.start / PAGE * PAGE..range.end.next_multiple_of(PAGE);
        Self::userptr(&self.addresses, Pages::Shadow(shadow.clone(), pages))
    }

    /// It gets a GPU address of its own, since two userptrs may overlap.
    fn userptr(addresses: &Arc<VmLayout>, pages: Pages) -> Result<Self> {
        let place = addresses.reserve(Zone::Data, pages.span().len())?;
        let objects = Objects::over(addresses, pages.span())?;
        Ok(Self::assemble(addresses, objects, pages, Some(place)))
    }

    /// Another driver's memory, which `objects` are the imports of.
    pub fn from_dma_buf(addresses: &Arc<VmLayout>, objects: Vec<Object>, dma_buf: DmaBuf) -> Result<Self> {
        let place = addresses.reserve(Zone::Data, dma_buf.span().len())?;
        let objects = Objects::Fixed(objects.into());
        Ok(Self::assemble(addresses, objects, Pages::Foreign(Box::new(dma_buf)), Some(place)).written())
    }

    fn assemble(addresses: &Arc<VmLayout>, objects: Objects, pages: Pages, place: Option<Reservation>) -> Self {
        let address = place
            .as_ref()
            .map_or(pages.span().address() as u64, |place| place.range.start);
        // Another driver's memory may be in VRAM too.
        let is_device_local = matches!(pages, Pages::Device(_) | Pages::Foreign(_)) && addresses.vram.is_some();
        // SAFETY: mappings do not move with their owner, and `Block::span` ties the span to the block, which keeps them.
        let span = unsafe { Span::new(pages.span().as_ptr(), pages.span().len()) };
        Self {
            objects,
            pages,
            span,
            address,
            is_device_local,
            addresses: addresses.clone(),
            _reservation: place,
            pinner: None,
            shadow: Mutex::default(),
        }
    }

    /// Notes that a GPU may write it.
    pub fn written(self) -> Self {
        self.addresses.add_reach(self.span(), self.address);
        self
    }

    /// Notes that an execbuffer of `pinner` has listed it.
    pub fn with_pinner(mut self, pinner: Arc<Pinner>) -> Self {
        self.pinner = Some(pinner);
        self
    }

    /// The object on each GPU of a block that is not in VRAM.
    pub fn fixed_objects(&self) -> &[Object] {
        if let Objects::Fixed(objects) = &self.objects {
            objects
        } else {
            &[]
        }
    }

    pub fn dma_buf(&self) -> Option<&DmaBuf> {
        if let Pages::Foreign(dma_buf) = &self.pages {
            Some(dma_buf)
        } else {
            None
        }
    }

    pub fn is_device_local(&self) -> bool {
        self.is_device_local
    }

    /// Whether it was made in VRAM, and is in system memory for another GPU's sake.
    pub fn has_moved(&self) -> bool {
        matches!(&self.objects, Objects::Movable(movable) if movable.has_moved())
    }

    /// Lets i915 discard its pages when VRAM runs short. Returns false for a block that cannot be kept that way.
    pub fn make_purgeable(&self) -> bool {
        let Pages::Device(shadow) = &self.pages else {
            return false;
        };
        let pinned = self.shadow.lock().take();
        drop(pinned);
        self.if_it_has_pages(|object| {
            shadow.discard();
            object.set_purgeable(true)
        })
    }

    /// Undoes [`Block::make_purgeable`]. Returns false if the block is of no more use.
    pub fn reclaim(&self) -> bool {
        self.if_it_has_pages(|object| object.set_purgeable(false))
    }

    /// `MADV_DONTNEED` purges a GEM object that has no pages yet.
    fn if_it_has_pages(&self, advise: impl FnOnce(&Object) -> bool) -> bool {
        let Objects::InVram { object, has_listed, .. } = &self.objects else {
            return false;
        };
        !has_listed.load(Ordering::Relaxed) || advise(object)
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn span(&self) -> Span<'_> {
        self.span
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        self.addresses.remove_reach(self.span(), self.address);
        self.pinner.iter().for_each(|pinner| pinner.wait());
    }
}
