//! Whole pages with a place on the CPU and on each GPU of a space.

use std::os::fd::AsFd;
use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::addresses::{Addresses, Card, Reservation, Zone};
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

/// The object on each GPU. Another GPU gets the card's when it first needs it.
type Objects = SmallVec<[OnceLock<Result<Object>>; 1]>;

fn on_every_gpu(objects: impl Iterator<Item = Result<Object>>) -> Result<Objects> {
    objects.map(|object| Ok(OnceLock::from(Ok(object?)))).collect()
}

/// The fields drop in order: the objects leave the GPU before their addresses can be given out again.
#[derive(Debug)]
pub struct Block {
    objects: Objects,
    pages: Pages,
    address: u64,
    is_hidden: bool,
    addresses: Arc<Addresses>,
    _reservation: Option<Reservation>,
    import: Option<foreign::Entry>,
}

impl Block {
    /// At least `size` bytes.
    pub fn new(addresses: &Arc<Addresses>, zone: Zone, home: Home, size: usize) -> Result<Self> {
        let whole = |page| size.checked_next_multiple_of(page).ok_or(Error::AddressSpace(size));
        match (home, &addresses.card, &addresses.gpus[..]) {
            (Home::Device, Some(card), _) => Self::on_card(addresses, card, whole(DEVICE_PAGE)?),
            (Home::Window, Some(card), [gpu]) => {
                let size = whole(DEVICE_PAGE)?;
                let object = Object::create_on_card(&gpu.vm.file, card.region, size, true)?;
                let (mapping, place) = (object.map(gpu.adapter.features, size)?, addresses.reserve(zone, size)?);
                Ok(Self::register(addresses, on_every_gpu([Ok(object)].into_iter())?, Pages::Own(mapping), Some(place)))
            }
            _ => Self::in_system(addresses, zone, whole(PAGE)?),
        }
    }

    fn in_system(addresses: &Arc<Addresses>, zone: Zone, size: usize) -> Result<Self> {
        let (objects, mapping) = if let [gpu] = &addresses.gpus[..] {
            let (object, mapping) = Object::create(&gpu.vm.file, gpu.adapter.features, size)?;
            (on_every_gpu([Ok(object)].into_iter())?, mapping)
        } else {
            // Ordinary memory can back an object of each GPU.
            let mapping = Mapping::anonymous(size)?;
            (Self::objects_over(addresses, mapping.span())?, mapping)
        };
        let keeps_address = zone == Zone::Data && addresses.can_share(mapping.span());
        let place = (!keeps_address).then(|| addresses.reserve(zone, size)).transpose()?;
        Ok(Self::register(addresses, objects, Pages::Own(mapping), place))
    }

    fn on_card(addresses: &Arc<Addresses>, card: &Card, size: usize) -> Result<Self> {
        let stand_in = Mapping::sparse(size, DEVICE_PAGE)?;
        let place = (!addresses.can_share(stand_in.span())).then(|| addresses.reserve(Zone::Data, size)).transpose()?;
        let object = Object::create_on_card(&addresses.gpus[card.gpu].vm.file, card.region, size, false)?;
        let mut objects: Objects = addresses.gpus.iter().map(|_| OnceLock::new()).collect();
        objects[card.gpu] = OnceLock::from(Ok(object));
        card.charge(size)?;
        Ok(Self::register(addresses, objects, Pages::Device(stand_in), place))
    }

    /// The application's `pages`. They get an address of their own, since two such blocks may overlap.
    pub fn from_host(addresses: &Arc<Addresses>, pages: Span<'static>) -> Result<Self> {
        let place = addresses.reserve(Zone::Data, pages.len())?;
        Ok(Self::register(addresses, Self::objects_over(addresses, pages)?, Pages::Application(pages), Some(place)))
    }

    /// Another driver's memory, which `objects` are the imports of.
    pub fn from_dma_buf(addresses: &Arc<Addresses>, objects: Vec<Object>, dma_buf: DmaBuf) -> Result<Self> {
        let place = addresses.reserve(Zone::Data, dma_buf.span().len())?;
        let objects = on_every_gpu(objects.into_iter().map(Ok))?;
        Ok(Self::register(addresses, objects, Pages::Foreign(Box::new(dma_buf)), Some(place)))
    }

    fn objects_over(addresses: &Addresses, pages: Span<'_>) -> Result<Objects> {
        on_every_gpu(addresses.gpus.iter().map(|gpu| Object::from_host(&gpu.vm.file, gpu.adapter.features, pages)))
    }

    fn register(addresses: &Arc<Addresses>, objects: Objects, pages: Pages, place: Option<Reservation>) -> Self {
        let address = place.as_ref().map_or(pages.span().address() as u64, |place| place.range.start);
        addresses.add_reach(pages.span(), address);
        // Another driver's memory may be on the card too.
        let is_hidden = matches!(pages, Pages::Device(_) | Pages::Foreign(_)) && addresses.card.is_some();
        Self { objects, pages, address, is_hidden, addresses: addresses.clone(), _reservation: place, import: None }
    }

    pub fn with_entry(mut self, entry: foreign::Entry) -> Self {
        self.import = Some(entry);
        self
    }

    #[inline]
    pub fn dma_buf(&self) -> Option<&DmaBuf> {
        if let Pages::Foreign(dma_buf) = &self.pages { Some(dma_buf) } else { None }
    }

    #[inline]
    pub fn is_hidden(&self) -> bool {
        self.is_hidden
    }

    /// Whether it was made on the card, and has since moved to system memory for another GPU's sake.
    pub fn has_moved(&self) -> bool {
        self.is_hidden && self.objects.iter().filter_map(OnceLock::get).count() > 1
    }

    #[inline]
    pub fn address(&self) -> u64 {
        self.address
    }

    #[inline]
    pub fn span(&self) -> Span<'_> {
        self.pages.span()
    }

    /// Its object on the GPU number `gpu`.
    #[inline]
    pub fn object(&self, gpu: usize) -> Result<&Object> {
        self.objects[gpu].get_or_init(|| self.lend(gpu)).as_ref().map_err(|&error| error)
    }

    /// Gives the card's object to another GPU. i915 then moves its pages to system memory, where both reach them.
    #[cold]
    fn lend(&self, gpu: usize) -> Result<Object> {
        let card = self.addresses.card.as_ref().expect("only a card's blocks lack objects");
        Object::borrowed(&self.addresses.gpus[gpu].vm.file, self.object(card.gpu)?.export()?.as_fd())
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        self.addresses.remove_reach(self.span(), self.address);
        if let (Pages::Device(stand_in), Some(card)) = (&self.pages, &self.addresses.card) {
            card.refund(stand_in.span().len());
        }
    }
}
