//! Memory as one batch sees it: the objects that it lists, and nothing else.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use niobe_commands::{Layout, MAX_DWORDS};
use niobe_eu::{AddressSpace, Mapping};

use super::Object;

/// An object at a GPU address.
#[derive(Clone, Debug)]
pub struct Binding {
    pub address: u64,
    /// What [`Object::pin`] gave.
    pub host: u64,
    pub object: Arc<Object>,
}

impl Binding {
    pub fn range(&self) -> Range<u64> {
        self.address..self.address + self.object.size
    }
}

/// An access that no listed object allows.
#[derive(Clone, Copy, Debug)]
pub struct Unlisted {
    address: u64,
    read_only: bool,
}

impl fmt::Display for Unlisted {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let problem = if self.read_only {
            "in a read-only object"
        } else {
            "outside the objects that the batch lists"
        };
        write!(out, "address {:#x} is {problem}", self.address)
    }
}

/// Disjoint bindings in the order of their addresses.
#[derive(Debug)]
pub struct BatchMemory(Vec<Binding>);

impl BatchMemory {
    /// Takes bindings in that order. Gives the first two that overlap, if any do.
    pub fn new(bindings: Vec<Binding>) -> Result<Self, [Range<u64>; 2]> {
        match bindings.windows(2).find(|pair| pair[0].range().end > pair[1].address) {
            Some(pair) => Err([pair[0].range(), pair[1].range()]),
            None => Ok(Self(bindings)),
        }
    }

    pub fn bindings(&self) -> &[Binding] {
        &self.0
    }

    /// Drops the userptr objects whose memory the program has unmapped since it submitted, and gives them.
    pub fn remove_unmapped(&mut self) -> Vec<Binding> {
        let is_gone = |binding: &mut Binding| {
            binding.object.is_userptr() && !super::host::is_mapped(binding.host, binding.object.size)
        };
        self.0.extract_if(.., is_gone).collect()
    }

    pub fn binding_at(&self, address: u64) -> Option<&Binding> {
        let after = self.0.partition_point(|binding| binding.address <= address);
        self.0[..after]
            .last()
            .filter(|binding| binding.range().contains(&address))
    }

    /// Whether listed objects cover all of `range`.
    pub fn holds(&self, mut range: Range<u64>) -> bool {
        while !range.is_empty() {
            let Some(binding) = self.binding_at(range.start) else {
                return false;
            };
            range.start = binding.range().end;
        }
        true
    }

    /// The host address of a range that lies in one object.
    pub fn host_address(&self, address: u64, bytes: usize) -> Option<*mut u8> {
        let binding = self
            .binding_at(address)
            .filter(|binding| bytes as u64 <= binding.range().end - address)?;
        Some(std::ptr::with_exposed_provenance_mut(
            (binding.host + (address - binding.address)) as usize,
        ))
    }

    /// Fills `out` from a range that may run on into a neighbouring object.
    pub fn read_into(&self, mut address: u64, mut out: &mut [u8]) -> Result<(), Unlisted> {
        while !out.is_empty() {
            let unlisted = Unlisted {
                address,
                read_only: false,
            };
            let room = self.binding_at(address).ok_or(unlisted)?.range().end - address;
            let (part, rest) = out.split_at_mut(out.len().min(room as usize));
            let host = self.host_address(address, part.len()).ok_or(unlisted)?;
            // SAFETY: the range is in an object that `self` keeps mapped. The program may be writing it, and then
            // the GPU gets a mix of old and new bytes, as hardware would.
            unsafe { host.copy_to_nonoverlapping(part.as_mut_ptr(), part.len()) };
            (address, out) = (address + part.len() as u64, rest);
        }
        Ok(())
    }

    /// Writes a range that may run on into a neighbouring object.
    pub fn write_from(&self, mut address: u64, mut bytes: &[u8]) -> Result<(), Unlisted> {
        while !bytes.is_empty() {
            let host = self.writable::<u8>(address)?;
            let room = self
                .binding_at(address)
                .map_or(0, |binding| binding.range().end - address);
            let (part, rest) = bytes.split_at(bytes.len().min(room as usize));
            // SAFETY: the range is in a writable object that `self` keeps mapped.
            unsafe { host.copy_from_nonoverlapping(part.as_ptr(), part.len()) };
            (address, bytes) = (address + part.len() as u64, rest);
        }
        Ok(())
    }

    pub fn read<T: Layout>(&self, address: u64) -> Result<T, Unlisted> {
        let mut buffer = [0; MAX_DWORDS * size_of::<u32>()];
        self.read_into(address, &mut buffer[..T::BYTES])?;
        Ok(T::from_bytes(&buffer))
    }

    pub fn read_dword(&self, address: u64) -> Result<u32, Unlisted> {
        let mut bytes = [0; 4];
        self.read_into(address, &mut bytes)?;
        std::sync::atomic::fence(Ordering::Acquire);
        Ok(u32::from_le_bytes(bytes))
    }

    /// Writes a dword, after all that the GPU wrote before. The low two bits of the address are ignored.
    pub fn write_dword(&self, address: u64, value: u32) -> Result<(), Unlisted> {
        let host = self.writable::<u32>(address)?;
        // SAFETY: `writable` gives an aligned word of an object that `self` keeps mapped.
        unsafe { AtomicU32::from_ptr(host) }.store(value, Ordering::Release);
        Ok(())
    }

    /// Writes a qword likewise, in one piece if it is aligned.
    pub fn write_qword(&self, address: u64, value: u64) -> Result<(), Unlisted> {
        if !address.is_multiple_of(8) {
            self.write_dword(address, value as u32)?;
            return self.write_dword(address + 4, (value >> 32) as u32);
        }
        let host = self.writable::<u64>(address)?;
        // SAFETY: as in `write_dword`.
        unsafe { AtomicU64::from_ptr(host) }.store(value, Ordering::Release);
        Ok(())
    }

    fn writable<T>(&self, address: u64) -> Result<*mut T, Unlisted> {
        let address = address - address % size_of::<T>() as u64;
        let read_only = self
            .binding_at(address)
            .is_some_and(|binding| binding.object.is_read_only());
        let host = self.host_address(address, size_of::<T>()).filter(|_| !read_only);
        host.map(<*mut u8>::cast).ok_or(Unlisted { address, read_only })
    }

    /// The same memory for the execution units.
    ///
    /// # Safety
    /// Launches may run in the result only while `self` lives.
    pub unsafe fn address_space(&self) -> AddressSpace {
        let mappings = self.0.iter().map(|Binding { address, host, object }| Mapping {
            address: *address,
            size: object.size,
            host: std::ptr::with_exposed_provenance_mut(*host as usize),
            writable: !object.is_read_only(),
        });
        // SAFETY: `self` keeps the objects mapped, and nothing here holds a reference into their memory.
        unsafe { AddressSpace::new(mappings) }
    }
}
