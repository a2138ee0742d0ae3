//! Whole pages with a place on the CPU and on each GPU of a space.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use niobe_host::Mutex;
use smallvec::SmallVec;

use super::addresses::{Addresses, Reservation, Zone};
use super::card::{Card, Charge};
use super::movable::Movable;
use super::probe::Probe;
use super::{DEVICE_PAGE, Mapping, PAGE, Span, foreign};
use crate::i915::{DmaBuf, Object};
use crate::{Error, Result};

/// Where a block's pages are. A space with no card has them all in system memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Home {
    /// In system memory, which is coherent with the CPU's caches.
    System,
    /// In the card's memory, hidden from the CPU.
    Device,
    /// In the part of the card's memory that its BAR shows. The CPU writes that quickly and reads it very slowly.
    Window,
}

#[derive(Debug)]
enum Pages {
    Own(Mapping),
    /// The mapping is of other pages, which stand in for the block at its address.
    Device(Mapping),
    Application(Span<'static>),
    Foreign(Box<DmaBuf>),
}

impl Pages {
    #[inline]
    fn span(&self) -> Span<'_> {
        match self {
            Self::Own(mapping) | Self::Device(mapping) => mapping.span(),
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
    /// Hidden memory of a space's only GPU. It has no pages until a batch `has_listed` it.
    OnCard {
        object: Object,
        has_listed: AtomicBool,
        _charge: Charge,
    },
    /// Hidden memory of a space with other GPUs too.
    Movable(Box<Movable>),
}

impl Objects {
    fn one(object: Object) -> Self {
        Self::Fixed([object].into())
    }

    fn over(addresses: &Addresses, pages: Span<'_>) -> Result<Self> {
        addresses
            .gpus
            .iter()
            .map(|gpu| Object::from_host(&gpu.vm.file, pages))
            .collect::<Result<_>>()
            .map(Self::Fixed)
    }
}

/// The fields drop in order: the objects leave the GPU before their addresses can be given out again.
#[derive(Debug)]
pub struct Block {
    pub objects: Objects,
    pages: Pages,
    address: u64,
    is_hidden: bool,
    addresses: Arc<Addresses>,
    _reservation: Option<Reservation>,
    import: Option<foreign::Entry>,
    probe: Option<Arc<Probe>>,
    /// The pages that stand in for hidden ones, once GPUs have been given those too.
    pub stand_in: Mutex<Option<Arc<Block>>>,
}

impl Block {
    /// At least `size` bytes.
    pub fn new(addresses: &Arc<Addresses>, zone: Zone, home: Home, size: usize) -> Result<Self> {
        let whole = |page| size.checked_next_multiple_of(page).ok_or(Error::AddressSpace(size));
        let block = match (home, &addresses.card, &addresses.gpus[..]) {
            (Home::Device, Some(card), _) => Self::on_card(addresses, card, whole(DEVICE_PAGE)?)?,
            (Home::Window, Some(card), [gpu]) => {
                let size = whole(DEVICE_PAGE)?;
                let object = card.create_visible(size)?;
                let (mapping, place) = (object.map(gpu.adapter.features, size)?, addresses.reserve(zone, size)?);
                Self::assemble(addresses, Objects::one(object), Pages::Own(mapping), Some(place))
            }
            _ => Self::in_system(addresses, zone, whole(PAGE)?)?,
        };
        Ok(block.written())
    }

    fn in_system(addresses: &Arc<Addresses>, zone: Zone, size: usize) -> Result<Self> {
        let (objects, mapping) = if let [gpu] = &addresses.gpus[..] {
            let (object, mapping) = Object::create(&gpu.vm.file, gpu.adapter.features, size)?;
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

    fn on_card(addresses: &Arc<Addresses>, card: &Arc<Card>, size: usize) -> Result<Self> {
        let objects = match addresses.gpus.len() {
            1 => {
                let (object, _charge) = card.create_hidden(size)?;
                Objects::OnCard {
                    object,
                    has_listed: AtomicBool::new(false),
                    _charge,
                }
            }
            gpus => Objects::Movable(Box::new(Movable::new(card, gpus, size)?)),
        };
        let stand_in = Mapping::sparse(size, DEVICE_PAGE)?;
        let place = (!addresses.can_share(stand_in.span()))
            .then(|| addresses.reserve(Zone::Data, size))
            .transpose()?;
        Ok(Self::assemble(addresses, objects, Pages::Device(stand_in), place))
    }

    /// The application's `pages`. They get an address of their own, since two such blocks may overlap.
    pub fn from_host(addresses: &Arc<Addresses>, pages: Span<'static>) -> Result<Self> {
        let place = addresses.reserve(Zone::Data, pages.len())?;
        Ok(Self::assemble(
            addresses,
            Objects::over(addresses, pages)?,
            Pages::Application(pages),
            Some(place),
        ))
    }

    /// Another driver's memory, which `objects` are the imports of.
    pub fn from_dma_buf(addresses: &Arc<Addresses>, objects: Vec<Object>, dma_buf: DmaBuf) -> Result<Self> {
        let (place, objects) = (
            addresses.reserve(Zone::Data, dma_buf.span().len())?,
            Objects::Fixed(objects.into()),
        );
        Ok(Self::assemble(addresses, objects, Pages::Foreign(Box::new(dma_buf)), Some(place)).written())
    }

    fn assemble(addresses: &Arc<Addresses>, objects: Objects, pages: Pages, place: Option<Reservation>) -> Self {
        let address = place
            .as_ref()
            .map_or(pages.span().address() as u64, |place| place.range.start);
        // Another driver's memory may be on the card too.
        let is_hidden = matches!(pages, Pages::Device(_) | Pages::Foreign(_)) && addresses.card.is_some();
        let (addresses, (import, probe, stand_in)) = (addresses.clone(), Default::default());
        Self {
            objects,
            pages,
            address,
            is_hidden,
            addresses,
            _reservation: place,
            import,
            probe,
            stand_in,
        }
    }

    /// Notes that a GPU may write it.
    pub fn written(self) -> Self {
        self.addresses.add_reach(self.span(), self.address);
        self
    }

    /// Notes that `probe` has listed it.
    pub fn with_probe(mut self, probe: Arc<Probe>) -> Self {
        self.probe = Some(probe);
        self
    }

    /// The object on each GPU of a block that is not the card's.
    pub fn fixed_objects(&self) -> &[Object] {
        if let Objects::Fixed(objects) = &self.objects {
            objects
        } else {
            &[]
        }
    }

    pub fn with_entry(mut self, entry: foreign::Entry) -> Self {
        self.import = Some(entry);
        self
    }

    #[inline]
    pub fn dma_buf(&self) -> Option<&DmaBuf> {
        if let Pages::Foreign(dma_buf) = &self.pages {
            Some(dma_buf)
        } else {
            None
        }
    }

    #[inline]
    pub fn is_hidden(&self) -> bool {
        self.is_hidden
    }

    /// Whether it was made on the card, and is in system memory for another GPU's sake.
    pub fn has_moved(&self) -> bool {
        matches!(&self.objects, Objects::Movable(movable) if movable.has_moved())
    }

    /// Lets i915 take its pages whenever anyone needs the room. Returns false unless that costs others nothing.
    pub fn shelve(&self) -> bool {
        let Pages::Device(stand_in) = &self.pages else {
            return false;
        };
        self.stand_in.lock().take();
        self.if_it_has_pages(|object| {
            stand_in.discard();
            object.advise(false)
        })
    }

    /// Undoes [`Block::shelve`]. Returns false if the block is of no more use.
    pub fn unshelve(&self) -> bool {
        self.if_it_has_pages(|object| object.advise(true))
    }

    /// Advice would end an object that has none yet.
    fn if_it_has_pages(&self, advise: impl FnOnce(&Object) -> bool) -> bool {
        let Objects::OnCard { object, has_listed, .. } = &self.objects else {
            return false;
        };
        !has_listed.load(Ordering::Relaxed) || advise(object)
    }

    #[inline]
    pub fn address(&self) -> u64 {
        self.address
    }

    #[inline]
    pub fn span(&self) -> Span<'_> {
        self.pages.span()
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        self.addresses.remove_reach(self.span(), self.address);
        self.probe.iter().for_each(|probe| probe.wait());
    }
}
