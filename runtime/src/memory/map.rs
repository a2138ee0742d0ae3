//! Maps. The CPU sees GPU memory as it is, so a map only waits, unless the application's own memory holds a copy.

use opencl_sys::*;

use super::foreign::CpuAccess;
use super::{Mem, MemFlags};
use crate::image::ImageRef;
use crate::queue::{Admitted, Marker, OnHost, Order, Venue};
use crate::{Event, Queue, Ref, Result};

/// What a map is for.
#[derive(Clone, Copy, Debug)]
pub struct MapAccess {
    /// The host must see the present contents.
    pub sees: bool,
    /// The host may change them.
    pub changes: bool,
}

impl MapAccess {
    /// Checks the map flags `bits`. None means reading and writing.
    #[inline]
    pub fn new(bits: cl_map_flags) -> Result<Self> {
        let is_valid = bits == CL_MAP_WRITE_INVALIDATE_REGION || bits & !(CL_MAP_READ | CL_MAP_WRITE) == 0;
        ensure!(is_valid, CL_INVALID_VALUE, "the map flags {bits:#x} are unknown or contradict each other");
        Ok(Self { sees: bits != CL_MAP_WRITE_INVALIDATE_REGION, changes: bits != CL_MAP_READ })
    }

    /// Like [`MapAccess::new`], for an object with `flags`.
    #[inline]
    pub fn of(bits: cl_map_flags, flags: MemFlags) -> Result<Self> {
        let access = Self::new(bits)?;
        if bits & CL_MAP_READ != 0 {
            flags.check_host_read()?;
        }
        if bits & !CL_MAP_READ != 0 {
            flags.check_host_write()?;
        }
        Ok(access)
    }
}

/// A part of an object that the application has mapped.
#[derive(Clone, Copy, Debug)]
pub struct Mapped {
    /// What the application was given.
    address: usize,
    offset: usize,
    size: usize,
    access: MapAccess,
}

impl Mem {
    /// How many maps are open.
    pub fn map_count(&self) -> usize {
        ImageRef::of_any(self).map_or_else(|| self.maps.lock().len(), ImageRef::map_count)
    }

    /// Enqueues a map, and returns its address.
    pub fn map(
        &self,
        queue: &Ref<Queue>,
        order: Order<'_>,
        access: MapAccess,
        offset: usize,
        size: usize,
    ) -> Result<(usize, Option<Ref<Event>>)> {
        ensure!(size > 0, CL_INVALID_VALUE, "the region to map is empty");
        self.check_range(offset, size)?;
        let admitted = match self.host.filter(|host| host.is_copied && access.sees) {
            None => self.mark_access(queue, order, true),
            Some(host) => {
                let (part, host) = (self.part(offset, size)?, host.span.slice(offset, size));
                let refresh = move || {
                    // The application's memory may be read-only, and then it has not changed.
                    if !host.with_bytes(|old| part.span().with_bytes(|new| old == new)) {
                        host.copy_from(part.span());
                    }
                };
                Queue::admit_owned(queue, order, OnHost(Venue::Host, refresh))
            }
        }?;
        let address = self.host.map_or(self.memory.span(), |host| host.span).address() + offset;
        self.maps.lock().push(Mapped { address, offset, size, access });
        Ok((address, admitted.finish()?))
    }

    /// Enqueues the end of the map at `address`.
    pub fn unmap(&self, queue: &Ref<Queue>, order: Order<'_>, address: usize) -> Result<Option<Ref<Event>>> {
        if let Some(image) = ImageRef::of_any(self) {
            return image.unmap(queue, order, address);
        }
        let mapped = self.take_map(address)?;
        let admitted = match self.host.filter(|host| host.is_copied && mapped.access.changes) {
            None => self.mark_access(queue, order, false),
            Some(host) => {
                let (part, host) =
                    (self.part(mapped.offset, mapped.size)?, host.span.slice(mapped.offset, mapped.size));
                Queue::admit_owned(queue, order, OnHost(Venue::Host, move || part.span().copy_from(host)))
            }
        };
        admitted.inspect_err(|_| self.maps.lock().push(mapped))?.finish()
    }

    /// Enqueues the start or the end of a map that shows the memory itself.
    #[inline]
    fn mark_access(&self, queue: &Ref<Queue>, order: Order<'_>, begins: bool) -> Result<Admitted> {
        if self.memory.is_foreign() {
            return Queue::admit_owned(queue, order, CpuAccess { memory: self.memory.clone(), begins });
        }
        Queue::admit_owned(queue, order, Marker)
    }

    fn take_map(&self, address: usize) -> Result<Mapped> {
        let mut maps = self.maps.lock();
        let index = maps.iter().rposition(|mapped| mapped.address == address);
        index
            .map(|index| maps.swap_remove(index))
            .ok_or_else(|| error!(CL_INVALID_VALUE, "{address:#x} is not a map of the object"))
    }
}
