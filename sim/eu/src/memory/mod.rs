//! GPU memory as a launch sees it.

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
    _mappings: Vec<Mapping>,
}

impl AddressSpace {
    /// Makes an address space from mappings in any order, whose GPU addresses do not overlap.
    ///
    /// # Safety
    /// While a launch runs in the result, each mapping's host memory must be readable, and writable if it says so.
    /// No Rust reference to it may be in use meanwhile.
    pub unsafe fn new(mappings: impl IntoIterator<Item = Mapping>) -> Self {
        Self { _mappings: mappings.into_iter().collect() }
    }
}
