//! The program's CPU mappings of GEM objects. Each keeps its object alive.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use niobe_probe::Counter;

use super::Object;
use super::host::{self, PAGE, Placement};
use crate::lock;
use crate::statistics::Live;

struct Mapping {
    end: u64,
    object: Arc<Object>,
    /// Made through the render node, which maps page frames that `get_user_pages` refuses.
    is_device_mapping: bool,
    _live: Live,
}

/// Disjoint mappings by their first address.
#[derive(Default)]
pub struct Mappings(Mutex<BTreeMap<u64, Mapping>>);

impl Mappings {
    pub fn insert(&self, address: u64, size: u64, object: Arc<Object>, is_device_mapping: bool) {
        self.remove(address, size);
        self.with_table(|table| add(table, address, end_of(address, size), object, is_device_mapping));
    }

    /// Forgets a range, which may cut mappings short or in two.
    pub fn remove(&self, address: u64, size: u64) {
        let end = end_of(address, size);
        // Freeing an object takes other locks, so that waits until the table is free.
        let mut removed = Vec::new();
        self.with_table(|table| {
            while let Some((&start, _)) = table
                .range(..end)
                .next_back()
                .filter(|(_, mapping)| mapping.end > address)
            {
                let Some(old) = table.remove(&start) else { break };
                for (start, end) in [(start, address), (end, old.end)]
                    .into_iter()
                    .filter(|(start, end)| start < end)
                {
                    add(table, start, end, old.object.clone(), old.is_device_mapping);
                }
                removed.push(old);
            }
        });
    }

    /// Makes every access through the mappings of `object` raise `SIGBUS`.
    pub fn revoke(&self, object: &Arc<Object>) {
        self.with_table(|table| {
            for (&start, mapping) in table.iter().filter(|(_, mapping)| Arc::ptr_eq(&mapping.object, object)) {
                let anywhere = Placement::anywhere(mapping.end - start);
                let placement = Placement {
                    at: start as *mut _,
                    flags: anywhere.flags | libc::MAP_FIXED,
                    ..anywhere
                };
                // SAFETY: the range is the program's mapping of the object, which the table's lock keeps in place.
                _ = unsafe { host::map_bus_error(placement) };
            }
        });
    }

    /// Whether the range is all mapped, and none of it through a render node.
    pub fn can_back_userptr(&self, address: u64, size: u64) -> bool {
        let has_device_mapping = self.with_table(|table| {
            let before_end = table.range(..address + size).rev().map(|(_, mapping)| mapping);
            before_end
                .take_while(|mapping| mapping.end > address)
                .any(|mapping| mapping.is_device_mapping)
        });
        has_device_mapping != Some(true) && host::is_mapped(address, size)
    }

    /// Does nothing when this thread holds the table already: that is an allocator's `munmap`, of its own memory.
    fn with_table<T>(&self, action: impl FnOnce(&mut BTreeMap<u64, Mapping>) -> T) -> Option<T> {
        thread_local!(static HELD: Cell<bool> = const { Cell::new(false) });
        if HELD.replace(true) {
            return None;
        }
        let result = action(&mut lock(&self.0));
        HELD.set(false);
        Some(result)
    }
}

fn add(table: &mut BTreeMap<u64, Mapping>, start: u64, end: u64, object: Arc<Object>, is_device_mapping: bool) {
    table.insert(
        start,
        Mapping {
            end,
            object,
            is_device_mapping,
            _live: Live::new(Counter::LiveMappings),
        },
    );
}

fn end_of(address: u64, size: u64) -> u64 {
    address
        .saturating_add(size)
        .checked_next_multiple_of(PAGE)
        .unwrap_or(u64::MAX)
}
