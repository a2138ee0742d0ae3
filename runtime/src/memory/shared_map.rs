//! Maps of shared virtual memory.
//!
//! The CPU sees plain memory as it is, so a map of that only waits. At the addresses of hidden memory the CPU has pages
//! of its own, which a map fills and an unmap writes back.

use niobe_host::Mutex;

use super::MapAccess;
use crate::queue::{Marker, Order};
use crate::transfer::{Copy, Operand, Part};
use crate::{Event, Queue, Ref, Result, Span};

/// A context's open maps of hidden memory.
#[derive(Default)]
pub struct SharedMaps(Mutex<Vec<(Span<'static>, MapAccess)>>);

impl SharedMaps {
    /// Whether the CPU's pages hold what the application has at `address`.
    pub(super) fn cover(&self, address: usize) -> bool {
        self.0.lock().iter().any(|(span, _)| span.contains(address))
    }

    /// Forgets those of an allocation that is freed.
    pub(super) fn forget(&self, allocation: Span<'_>) {
        self.0.lock().retain(|(span, _)| !allocation.contains(span.address()));
    }

    fn take(&self, address: usize) -> Option<(Span<'static>, MapAccess)> {
        let mut maps = self.0.lock();
        let index = maps.iter().rposition(|(span, _)| span.address() == address)?;
        Some(maps.swap_remove(index))
    }
}

/// The CPU's pages `span` at the addresses of `own`, as GPU memory if that pays.
fn stand_in(queue: &Queue, own: &Part, span: Span<'static>) -> Result<Operand> {
    let pinned = queue.context().space()?.borrow_stand_in(&own.memory, span);
    Ok(pinned.map_or(Operand::Host(span), |memory| {
        Operand::Gpu(Part::new(memory, 0, span.len()))
    }))
}

impl Queue {
    /// Enqueues a map of `span`.
    pub fn map_shared(
        queue: &Ref<Self>,
        order: Order<'_>,
        access: MapAccess,
        span: Span<'static>,
    ) -> Result<Option<Ref<Event>>> {
        let Some(own) = queue
            .context()
            .shared_part(span)?
            .map(Operand::Gpu)
            .filter(Operand::is_hidden)
        else {
            return Self::enqueue(queue, order, Marker);
        };
        let admitted = if access.sees {
            Self::admit_owned(
                queue,
                order,
                Copy::for_map(queue, own.clone(), stand_in(queue, own.part(), span)?)?,
            )
        } else {
            Self::admit_owned(queue, order, Marker)
        }?;
        queue.context().resources()?.shared_maps.0.lock().push((span, access));
        admitted.finish()
    }

    /// Enqueues the end of the map at `address`.
    pub fn unmap_shared(queue: &Ref<Self>, order: Order<'_>, address: usize) -> Result<Option<Ref<Event>>> {
        let (context, maps) = (queue.context(), &queue.context().resources()?.shared_maps);
        let map = maps.take(address);
        let admit = || match map.filter(|(_, access)| access.changes).map(|(span, _)| span) {
            Some(span) if let Some(own) = context.shared_part(span)? => Self::admit_owned(
                queue,
                order,
                Copy::for_map(queue, stand_in(queue, &own, span)?, Operand::Gpu(own))?,
            ),
            _ => Self::admit_owned(queue, order, Marker),
        };
        admit().inspect_err(|_| maps.0.lock().extend(map))?.finish()
    }
}
