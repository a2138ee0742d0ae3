//! Maps. One that shows the object's own memory only waits. Hidden memory, and memory that the application's could
//! not be used for in place, are shown through a copy.

use opencl_sys::*;

use super::foreign::CpuAccess;
use super::{Mem, MemFlags};
use crate::image::ImageRef;
use crate::queue::{Admitted, Marker, Order};
use crate::transfer::{Copy, Operand, Side};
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
        ensure!(
            is_valid,
            CL_INVALID_VALUE,
            "the map flags {bits:#x} are unknown or contradict each other"
        );
        Ok(Self {
            sees: bits != CL_MAP_WRITE_INVALIDATE_REGION,
            changes: bits != CL_MAP_READ,
        })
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
struct Mapped {
    /// What the application was given.
    address: usize,
    /// The part, and the copy of it that the application sees, if it does not see the part itself.
    copied: Option<Box<[Operand; 2]>>,
    access: MapAccess,
}

/// A buffer's maps.
#[derive(Default)]
pub struct Maps {
    open: Vec<Mapped>,
    /// The copy of the last large map to end. Fresh pages would cost the next map of that part more than its bytes do.
    spare: Option<Box<[Operand; 2]>>,
}

/// Smaller copies are recycled well enough as any memory is.
const LEAST_SPARE: usize = 64 << 20;

impl Mem {
    /// How many maps are open.
    pub fn map_count(&self) -> usize {
        ImageRef::of_any(self).map_or_else(|| self.maps.lock().open.len(), ImageRef::map_count)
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
        let copied = self.copy_for_map(offset, size)?;
        let admitted = match copied.as_deref().filter(|_| access.sees) {
            None if self.is_shown_foreign() => self.mark_access(queue, order, true),
            None => Queue::admit_owned(queue, order, Marker),
            Some([own, copy]) => Queue::admit_owned(queue, order, Copy::for_map(queue, own.clone(), copy.clone())?),
        }?;
        let own_address = || self.host.map_or(self.memory.span(), |host| host.span).address() + offset;
        let address = copied
            .as_ref()
            .map_or_else(own_address, |pair| pair[1].span().address());
        self.maps.lock().open.push(Mapped {
            address,
            copied,
            access,
        });
        Ok((address, admitted.finish()?))
    }

    /// Enqueues the end of the map at `address`.
    pub fn unmap(&self, queue: &Ref<Queue>, order: Order<'_>, address: usize) -> Result<Option<Ref<Event>>> {
        if let Some(image) = ImageRef::of_any(self) {
            return image.unmap(queue, order, address);
        }
        let mapped = self.take_map(address)?;
        let admitted = match mapped.copied.as_deref().filter(|_| mapped.access.changes) {
            None if self.is_shown_foreign() => self.mark_access(queue, order, false),
            None => Queue::admit_unmap(queue, order, || (self.memory.clone(), mapped.copied.clone())),
            Some([own, copy]) => {
                Copy::for_map(queue, copy.clone(), own.clone()).and_then(|back| Queue::admit_owned(queue, order, back))
            }
        };
        if admitted.is_err() {
            self.maps.lock().open.push(mapped);
        } else if let Some(copied) = mapped.copied.filter(|pair| pair[0].cost() >= LEAST_SPARE) {
            self.maps.lock().spare = Some(copied);
        }
        admitted?.finish()
    }

    /// The part to be mapped and the place for its copy, if it needs one.
    #[inline]
    fn copy_for_map(&self, offset: usize, size: usize) -> Result<Option<Box<[Operand; 2]>>> {
        if !self.host.map_or(self.memory.is_hidden(), |host| host.is_copied) {
            return Ok(None);
        }
        let own = Operand::Gpu(self.part(offset, size)?);
        let is_same_part = |pair: &[Operand; 2]| pair[0].part().offset == offset && pair[0].cost() == size;
        if let Some(spare) = self.maps.lock().spare.take().filter(|pair| is_same_part(pair)) {
            return Ok(Some(spare));
        }
        let in_host = self.host.map(|host| Ok(Operand::Host(host.span.slice(offset, size))));
        let copy = in_host.unwrap_or_else(|| own.scratch(self.context.space()?))?;
        Ok(Some(Box::new([own, copy])))
    }

    /// Whether its maps show another driver's memory itself, which the kernel must be told of.
    #[inline]
    fn is_shown_foreign(&self) -> bool {
        self.memory.is_foreign() && !self.memory.is_hidden()
    }

    fn mark_access(&self, queue: &Ref<Queue>, order: Order<'_>, begins: bool) -> Result<Admitted> {
        Queue::admit_owned(
            queue,
            order,
            CpuAccess {
                memory: self.memory.clone(),
                begins,
            },
        )
    }

    fn take_map(&self, address: usize) -> Result<Mapped> {
        let maps = &mut self.maps.lock().open;
        let index = maps.iter().rposition(|mapped| mapped.address == address);
        index
            .map(|index| maps.swap_remove(index))
            .ok_or_else(|| error!(CL_INVALID_VALUE, "{address:#x} is not a map of the object"))
    }
}
