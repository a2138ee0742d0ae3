//! Maps of images. The application sees plain rows: the image's own if it is linear and in plain memory, and otherwise a copy.

use niobe_commands::tiling::Tiling;
use opencl_sys::CL_INVALID_VALUE;

use super::{ImageCopy, ImageRef, Pitches, Pixels, Region};
use crate::memory::MapAccess;
use crate::queue::{Marker, Order};
use crate::transfer::{Operand, Side};
use crate::{Event, Queue, Ref, Result};

/// A region that the application has mapped.
#[derive(Clone)]
pub struct Mapped {
    /// What the application was given.
    address: usize,
    /// The image's own pixels.
    own: Pixels,
    /// The copy of them that the application sees, if it does not see themselves.
    copy: Option<Pixels>,
    access: MapAccess,
}

impl ImageRef<'_> {
    /// How many maps are open.
    pub fn map_count(self) -> usize {
        self.image.maps.lock().len()
    }

    /// Enqueues a map, and returns its address and pitches.
    pub fn map(
        self,
        queue: &Ref<Queue>,
        order: Order<'_>,
        access: MapAccess,
        region: Region,
    ) -> Result<(usize, Pitches, Option<Ref<Event>>)> {
        let (own, description) = (self.pixels(region)?, self.description());
        let host = self.mem.host();
        let on_host = |span| Pixels::new(Operand::Host(span), description.host_layout(), own.region);
        let (seen, is_copy) = match host {
            Some(host) => (on_host(host.span), host.is_copied),
            None if own.layout.rows.tiling == Tiling::Linear && self.mem.memory().is_plain() => (own.clone(), false),
            None => (own.scratch(queue.context().space()?)?, true),
        };
        let address = seen.memory.span().address() + seen.layout.offset(seen.region.origin);
        let pitches = if host.is_some() {
            description.pitches
        } else {
            Pitches::of(description.shape.kind, seen.layout)
        };

        let copy = is_copy.then_some(seen);
        let admitted = match (copy.clone().filter(|_| access.sees), own.clone()) {
            (None, _) => Queue::admit_owned(queue, order, Marker),
            (Some(copy), own) => Queue::admit_owned(queue, order, ImageCopy::for_map(queue, own, copy)?),
        }?;
        self.image.maps.lock().push(Mapped {
            address,
            own,
            copy,
            access,
        });
        Ok((address, pitches, admitted.finish()?))
    }

    /// Enqueues the end of the map at `address`.
    pub fn unmap(self, queue: &Ref<Queue>, order: Order<'_>, address: usize) -> Result<Option<Ref<Event>>> {
        let mut maps = self.image.maps.lock();
        let index = maps.iter().rposition(|mapped| mapped.address == address);
        let mapped =
            maps.remove(index.ok_or_else(|| error!(CL_INVALID_VALUE, "{address:#x} is not a map of the image"))?);
        drop(maps);
        let admitted = match mapped.copy.clone().filter(|_| mapped.access.changes) {
            None => Queue::admit_unmap(queue, order, || mapped.clone()),
            Some(copy) => ImageCopy::for_map(queue, copy, mapped.own.clone())
                .and_then(|back| Queue::admit_owned(queue, order, back)),
        };
        admitted.inspect_err(|_| self.image.maps.lock().push(mapped))?.finish()
    }
}
