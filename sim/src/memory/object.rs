//! A GEM object: its memory, and the batches that use it.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::Home;
use super::arena::Pages;
use super::host::{self, PAGE};
use crate::engine::Fence;
use crate::lock;
use crate::process::Process;

/// How many pages of a userptr are tried for writing. Trying all would fill a huge, barely used one.
const WRITE_PROBES: u64 = 16;

#[derive(Debug)]
enum Backing {
    Owned(Pages),
    User {
        address: u64,
        read_only: bool,
        found_writable: AtomicBool,
    },
}

/// What a batch does to an object, as far as it tells the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Usage {
    Read,
    Write,
}

#[derive(Debug)]
pub struct Object {
    pub size: u64,
    pub home: Home,
    /// Whether the GPU snoops the CPU's caches for it.
    pub coherent: AtomicBool,
    pub mapped_write_back: AtomicBool,
    /// Whether it has been a dma-buf, whose users keep their mappings coherent by an ioctl.
    pub exported: AtomicBool,
    /// Whether its creator chose its entry of the page attribute table.
    pub has_own_pat: bool,
    pub tiling: AtomicU32,
    backing: Backing,
    /// The last batch of each context for each usage.
    users: Mutex<Vec<(Arc<Fence>, Usage)>>,
}

impl Object {
    pub fn allocate(size: u64, home: Home, coherent: bool) -> Option<Self> {
        Some(Self::new(
            size,
            home,
            coherent,
            Backing::Owned(Process::current().arena.allocate(size)?),
        ))
    }

    pub fn from_user_memory(address: u64, size: u64, home: Home, read_only: bool) -> Self {
        Self::new(
            size,
            home,
            true,
            Backing::User {
                address,
                read_only,
                found_writable: AtomicBool::new(false),
            },
        )
    }

    fn new(size: u64, home: Home, coherent: bool, backing: Backing) -> Self {
        let (mapped_write_back, exported, tiling, users) = Default::default();
        Self {
            size,
            home,
            has_own_pat: false,
            coherent: coherent.into(),
            mapped_write_back,
            exported,
            tiling,
            backing,
            users,
        }
    }

    /// Its own memory; a userptr has none.
    pub fn pages(&self) -> Option<&Pages> {
        match &self.backing {
            Backing::Owned(pages) => Some(pages),
            Backing::User { .. } => None,
        }
    }

    pub fn is_userptr(&self) -> bool {
        self.pages().is_none()
    }

    pub fn is_read_only(&self) -> bool {
        matches!(self.backing, Backing::User { read_only: true, .. })
    }

    /// Makes the memory ready for the GPU and gives its host address. A userptr fails as it would when i915 pins it.
    pub fn pin(&self) -> Result<u64, c_int> {
        match &self.backing {
            Backing::Owned(pages) => pages.host_address(),
            Backing::User {
                address,
                read_only,
                found_writable,
            } => {
                let usable = Process::current().mappings.can_back_userptr(*address, self.size)
                    && (*read_only || found_writable.load(Relaxed) || self.seems_writable(*address));
                found_writable.fetch_or(usable, Relaxed);
                if usable { Ok(*address) } else { Err(libc::EFAULT) }
            }
        }
    }

    /// Whether it is a userptr whose pages once were fit for the GPU.
    pub fn has_been_pinned(&self) -> bool {
        matches!(&self.backing, Backing::User { found_writable, .. } if found_writable.load(Relaxed))
    }

    fn seems_writable(&self, address: u64) -> bool {
        let pages = self.size / PAGE;
        let sample = (0..pages)
            .step_by(pages.div_ceil(WRITE_PROBES) as usize)
            .chain([pages - 1]);
        sample.into_iter().all(|page| host::is_writable(address + page * PAGE))
    }

    pub fn add_user(&self, fence: &Arc<Fence>, usage: Usage) {
        let mut users = lock(&self.users);
        users.retain(|(old, old_usage)| !old.is_signalled() && (old.timeline != fence.timeline || *old_usage > usage));
        users.push((fence.clone(), usage));
    }

    /// The unfinished batches that a new user would have to wait for: writers, and for a writer readers too.
    pub fn conflicts(&self, usage: Usage) -> Vec<Arc<Fence>> {
        let users = lock(&self.users);
        let conflicting = users
            .iter()
            .filter(|(fence, other)| usage.max(*other) == Usage::Write && !fence.is_signalled());
        conflicting.map(|(fence, _)| fence.clone()).collect()
    }
}
