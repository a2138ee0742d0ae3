//! GPU memory as a launch sees it.

mod port;
mod record;
mod window;

pub use port::{Cursor, Port, Space};
pub use record::merge_accesses;
pub use window::{Atomic, LocalMemory, Reach, Window};

use crate::Cause;

/// GPU addresses have 48 bits. The rest may or may not be a sign extension.
const ADDRESS_MASK: u64 = (1 << 48) - 1;

/// An object that a batch lists: GPU addresses and the host memory behind them.
#[derive(Clone, Copy, Debug)]
pub struct Mapping {
    /// The GPU address of the first byte, without sign extension.
    pub address: u64,
    /// The size in bytes.
    pub size: u64,
    /// The host address of the first byte.
    pub host: *mut u8,
    /// Whether the GPU may write to it.
    pub writable: bool,
}

/// The objects that a batch lists.
#[derive(Debug, Default)]
pub struct AddressSpace {
    /// Sorted by address.
    mappings: Vec<Mapping>,
}

// SAFETY: the pointers are only used through `Window`, which makes no reference to what they point at.
unsafe impl Send for AddressSpace {}
// SAFETY: as for `Send`. Threads race on GPU memory only as the kernel that they run makes them.
unsafe impl Sync for AddressSpace {}

impl AddressSpace {
    /// Makes an address space from mappings in any order, whose GPU addresses do not overlap.
    ///
    /// # Safety
    /// While a launch runs in the result, each mapping's host memory must be readable, and writable if it says so.
    /// No Rust reference to it may be in use meanwhile.
    pub unsafe fn new(mappings: impl IntoIterator<Item = Mapping>) -> Self {
        let mut mappings: Vec<_> = mappings.into_iter().collect();
        mappings.sort_unstable_by_key(|mapping| mapping.address);
        Self { mappings }
    }

    /// The object that holds `address`, and the offset of the address in it.
    pub(crate) fn object_at(&self, address: u64, write: bool) -> Result<(Window<'_>, u64), Cause> {
        let address = address & ADDRESS_MASK;
        let before = &self.mappings[..self.mappings.partition_point(|mapping| mapping.address <= address)];
        match before.last().filter(|mapping| address - mapping.address < mapping.size) {
            None => Err(Cause::Unmapped { address }),
            Some(mapping) if write && !mapping.writable => Err(Cause::ReadOnly { address }),
            // SAFETY: the caller of `new` vouched for this memory.
            Some(mapping) => Ok((
                unsafe { Window::new(mapping.host, mapping.size, write) },
                address - mapping.address,
            )),
        }
    }

    /// The bytes from `address` to the end of its object, which are at least `size`.
    pub(crate) fn starting_at(&self, address: u64, size: u64, write: bool) -> Result<Window<'_>, Cause> {
        let (object, offset) = self.object_at(address, write)?;
        let rest = object.part(offset, u64::MAX);
        if rest.size() < size {
            Err(Cause::Unmapped {
                address: (address + rest.size()) & ADDRESS_MASK,
            })
        } else {
            Ok(rest)
        }
    }
}
