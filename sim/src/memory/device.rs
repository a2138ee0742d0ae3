//! A card's own memory: which objects lie in it, and which of those the CPU reaches through the PCI BAR.
//!
//! This only keeps the books. An object's bytes stay in the arena wherever it is said to lie, and nothing fragments.
//! As in i915, an object takes device memory when a batch first lists it, from the top down unless the CPU needs it.

use std::ffi::c_int;
use std::sync::{Arc, Mutex, Weak};

use niobe_commands::DeviceInfo;
use niobe_probe::Counter;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Object;
use crate::lock;
use crate::settings::SETTINGS;
use crate::statistics::{self, Live};

/// The unit of the size and of the GPU address of an object that may lie in device memory.
pub const DEVICE_PAGE: u64 = 64 << 10;
/// The smallest Arc card has this much.
const DEFAULT_MIB: u32 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Region {
    System,
    Device,
}

/// An integrated GPU has one of size 0.
#[derive(Debug)]
pub struct DeviceMemory {
    pub size: u64,
    /// How much of it, from the bottom, the CPU can reach.
    pub visible_size: u64,
    books: Mutex<Books>,
}

#[derive(Debug, Default)]
struct Books {
    /// The objects that could lie in device memory and have a place, here or in system memory, by [`Home::key`].
    tenants: FxHashMap<usize, Tenant>,
    /// The objects whose pages are gone, and that can get no others.
    purged: FxHashSet<usize>,
    free: Share,
    /// Counts the occasions on which objects are used.
    now: u64,
}

/// Bytes of device memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Share {
    visible: u64,
    hidden: u64,
}

#[derive(Debug)]
struct Tenant {
    /// Nothing for an object that found no room and lies in system memory.
    share: Share,
    last_use: u64,
    is_needed: bool,
    object: Weak<Object>,
    _live: Live,
}

/// Where an object may lie.
#[derive(Debug)]
pub struct Home {
    /// That of the GPU that made it.
    pub memory: &'static DeviceMemory,
    /// In the order of preference.
    pub regions: Vec<Region>,
    pub needs_cpu_access: bool,
}

impl Home {
    pub fn in_system(memory: &'static DeviceMemory) -> Self {
        Self {
            memory,
            regions: vec![Region::System],
            needs_cpu_access: false,
        }
    }

    pub fn allows(&self, region: Region) -> bool {
        self.regions.contains(&region)
    }

    pub fn prefers_device(&self) -> bool {
        self.regions[0] == Region::Device
    }

    /// Unique while the object lives, since the object is in an `Arc` by the time it has a place.
    fn key(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        if self.prefers_device() {
            let mut books = lock(&self.memory.books);
            books.release(self.key());
            books.purged.remove(&self.key());
        }
    }
}

impl DeviceMemory {
    pub fn new(device: DeviceInfo) -> Self {
        let mib = SETTINGS
            .device_memory_mib
            .or(SETTINGS.memory_mib)
            .map_or(DEFAULT_MIB, |mib| mib.get());
        let size = if device.product.info().has_vram {
            u64::from(mib) << 20
        } else {
            0
        };
        let visible_size = SETTINGS
            .bar_mib
            .map_or(size, |mib| size.min(u64::from(mib.get()) << 20));
        let free = Share {
            visible: visible_size,
            hidden: size - visible_size,
        };
        Self {
            size,
            visible_size,
            books: Mutex::new(Books {
                free,
                ..Books::default()
            }),
        }
    }

    pub fn has_small_bar(&self) -> bool {
        self.visible_size < self.size
    }

    /// Whether this GPU made the object.
    pub fn owns(&self, object: &Object) -> bool {
        std::ptr::eq(self, object.home.memory)
    }

    /// Finds a place for each of a batch's objects, and gives the objects that had to leave. One that may lie in system
    /// memory goes there only if no eviction helps.
    pub fn place<'a>(&self, objects: impl Iterator<Item = &'a Arc<Object>>) -> Result<Vec<Weak<Object>>, c_int> {
        let mut books = lock(&self.books);
        books.now += 1;
        let wanted = objects.filter(|object| self.owns(object) && object.home.prefers_device());
        let homeless: Vec<_> = wanted.filter(|object| !books.touch(object.home.key())).collect();
        let mut evicted = Vec::new();
        for object in homeless {
            if books.purged.contains(&object.home.key()) {
                return Err(libc::EFAULT);
            }
            let most = if object.home.needs_cpu_access {
                self.visible_size
            } else {
                self.size
            };
            let room =
                (object.size <= most).then(|| books.make_room(object.size, object.home.needs_cpu_access, &mut evicted));
            let share = match room.flatten() {
                Some(share) => share,
                None if object.home.allows(Region::System) => Share::default(),
                None => return Err(if object.size > most { libc::E2BIG } else { libc::ENOMEM }),
            };
            books.admit(object, share);
        }
        Ok(evicted)
    }

    /// Notes whether an object's pages are needed, and returns whether it has them or can get them. Only device memory
    /// is ever short here.
    pub fn advise(&self, object: &Object, is_needed: bool) -> bool {
        let (mut books, key) = (lock(&self.books), object.home.key());
        match books.tenants.get_mut(&key) {
            Some(tenant) => tenant.is_needed = is_needed,
            None if !is_needed && object.home.prefers_device() => _ = books.purged.insert(key),
            None => {}
        }
        !books.purged.contains(&key)
    }

    /// Moves an object to where the CPU reaches it, as a page fault would. False if there is no such place.
    pub fn expose(&self, object: &Arc<Object>) -> bool {
        let (mut books, key) = (lock(&self.books), object.home.key());
        if books.tenants.get(&key).is_none_or(|tenant| tenant.share.hidden == 0) {
            return true;
        }
        if !self.can_expose(object) {
            return false;
        }
        books.now += 1;
        books.move_out(key);
        let fits = object.size <= self.visible_size;
        let share = fits
            .then(|| books.make_room(object.size, true, &mut Vec::new()))
            .flatten();
        books.admit(object, share.unwrap_or_default());
        true
    }

    /// Moves an object to system memory for good, where another GPU reaches it. False if it may not lie there.
    pub fn share(&self, object: &Arc<Object>) -> bool {
        if object.home.allows(Region::System) {
            let mut books = lock(&self.books);
            books.move_out(object.home.key());
            books.admit(object, Share::default());
        }
        object.home.allows(Region::System)
    }

    /// Whether the CPU can reach the object again once a batch has used it.
    pub fn can_expose(&self, object: &Object) -> bool {
        object.size <= self.visible_size || object.home.allows(Region::System)
    }
}

impl Books {
    /// Notes a use; false if the object has no place.
    fn touch(&mut self, key: usize) -> bool {
        self.tenants
            .get_mut(&key)
            .map(|tenant| tenant.last_use = self.now)
            .is_some()
    }

    fn find_room(&self, size: u64, must_be_visible: bool) -> Option<Share> {
        let hidden = if must_be_visible { 0 } else { size.min(self.free.hidden) };
        (size - hidden <= self.free.visible).then_some(Share {
            visible: size - hidden,
            hidden,
        })
    }

    /// Evicts the objects that are not needed and then those that were used longest ago, but none that is in use now.
    fn make_room(&mut self, size: u64, must_be_visible: bool, evicted: &mut Vec<Weak<Object>>) -> Option<Share> {
        if let Some(share) = self.find_room(size, must_be_visible) {
            return Some(share);
        }
        let helps = |share: Share| share.visible > 0 || share.hidden > 0 && !must_be_visible;
        let candidates = self
            .tenants
            .iter()
            .filter(|(_, tenant)| tenant.last_use < self.now && helps(tenant.share));
        let mut candidates: Vec<_> = candidates
            .map(|(&key, tenant)| (tenant.is_needed, tenant.last_use, key))
            .collect();
        candidates.sort_unstable_by(|first, second| second.cmp(first));
        while self.find_room(size, must_be_visible).is_none() {
            evicted.extend(self.move_out(candidates.pop()?.2));
        }
        self.find_room(size, must_be_visible)
    }

    fn admit(&mut self, object: &Arc<Object>, share: Share) {
        if object.home.prefers_device() {
            self.free = Share {
                visible: self.free.visible - share.visible,
                hidden: self.free.hidden - share.hidden,
            };
            let _live = Live::amount(Counter::DeviceBytes, share.visible + share.hidden);
            let tenant = Tenant {
                share,
                last_use: self.now,
                is_needed: true,
                object: Arc::downgrade(object),
                _live,
            };
            self.tenants.insert(object.home.key(), tenant);
        }
    }

    fn move_out(&mut self, key: usize) -> Option<Weak<Object>> {
        let tenant = self.release(key)?;
        if tenant.is_needed {
            statistics::add(Counter::Migrations, (tenant.share != Share::default()).into());
        } else {
            self.purged.insert(key);
        }
        Some(tenant.object)
    }

    fn release(&mut self, key: usize) -> Option<Tenant> {
        let tenant = self.tenants.remove(&key)?;
        self.free.visible += tenant.share.visible;
        self.free.hidden += tenant.share.hidden;
        Some(tenant)
    }
}
