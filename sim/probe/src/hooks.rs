//! What an intercepting test is shown.

use std::ffi::{c_int, c_ulong, c_void};

/// Sees an ioctl on the calling thread, and may change its argument. Ioctls that the hook makes itself are not shown.
pub type IoctlHook = extern "C" fn(fd: c_int, request: c_ulong, argument: *mut c_void);

/// Sees a command on the command streamer's thread, and may put any commands in its place.
pub type CommandHook = extern "C" fn(command: &mut Fetched);

/// A copy of a command that is about to run.
#[repr(C)]
pub struct Fetched {
    /// The GPU address that it came from.
    pub address: u64,
    /// How many of `dwords` will run.
    pub length: usize,
    /// The command, and room for more.
    pub dwords: [u32; Self::CAPACITY],
    /// The first argument of `resolve`.
    pub memory: *const c_void,
    /// Gives the host address of a range of GPU addresses, or null if no listed object holds all of it.
    pub resolve: unsafe extern "C" fn(memory: *const c_void, address: u64, bytes: usize) -> *mut u8,
}

impl Fetched {
    /// The most dwords that can take a command's place.
    pub const CAPACITY: usize = 256;

    /// The dwords that will run.
    pub fn dwords(&self) -> &[u32] {
        &self.dwords[..self.length]
    }

    /// Runs `dwords` in place of the command.
    pub fn replace(&mut self, dwords: &[u32]) {
        self.dwords[..dwords.len()].copy_from_slice(dwords);
        self.length = dwords.len();
    }

    /// Reads the batch's memory.
    pub fn read(&self, address: u64, bytes: usize) -> Vec<u8> {
        // SAFETY: `host` vouches for the range, which stays mapped while the hook runs.
        unsafe { std::slice::from_raw_parts(self.host(address, bytes), bytes) }.to_vec()
    }

    /// Writes the batch's memory.
    pub fn write(&mut self, address: u64, bytes: &[u8]) {
        // SAFETY: as in `read`; no walker runs meanwhile.
        unsafe {
            self.host(address, bytes.len())
                .copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
        };
    }

    /// Whether the batch lists an object at `address`.
    pub fn is_listed(&self, address: u64) -> bool {
        self.find(address, 1).is_some()
    }

    fn host(&self, address: u64, bytes: usize) -> *mut u8 {
        self.find(address, bytes)
            .unwrap_or_else(|| panic!("the batch lists no object at {address:#x}"))
    }

    fn find(&self, address: u64, bytes: usize) -> Option<*mut u8> {
        // SAFETY: `memory` is the value that the software GPU paired with `resolve`.
        Some(unsafe { (self.resolve)(self.memory, address, bytes) }).filter(|host| !host.is_null())
    }
}
