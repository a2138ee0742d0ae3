//! The slots of one type of object.
//!
//! Slots lie in a few chunks of growing size that are never freed, so checking an address takes no lock.

use std::alloc::{Layout, alloc_zeroed, dealloc, handle_alloc_error};
use std::cell::Cell;
use std::collections::VecDeque;
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};

use niobe_host::{Mutex, PerProcess};

use crate::slot::Slot;
use crate::{Handle, Object};

const FIRST_CHUNK: usize = 4096;
/// Each chunk is four times the last, so these hold more than any memory does.
const CHUNKS: usize = 12;
/// A freed slot waits behind this many others, so that a stale handle is refused and not mistaken for a new object.
pub(crate) const QUARANTINE: usize = 1024;
/// Threads take new slots in runs, so that neighbouring slots belong to one thread. It divides every chunk's size.
const RUN: usize = 64;
const SHARDS: usize = 16;

/// The slots of one type of object.
pub struct Slab<T: 'static> {
    chunks: [AtomicPtr<Slot<T>>; CHUNKS],
    used: AtomicUsize,
    shards: PerProcess<[Shard<T>; SHARDS]>,
}

/// The free slots of some threads, on cache lines of its own.
#[repr(align(128))]
struct Shard<T: 'static>(Mutex<FreeSlots<T>>);

struct FreeSlots<T: 'static> {
    freed: VecDeque<&'static Slot<T>>,
    fresh: Range<usize>,
}

impl<T> Default for Shard<T> {
    fn default() -> Self {
        Self(Mutex::new(FreeSlots {
            freed: VecDeque::new(),
            fresh: 0..0,
        }))
    }
}

const fn chunk_length(chunk: usize) -> usize {
    FIRST_CHUNK << (2 * chunk)
}

#[inline]
fn this_threads_shard() -> usize {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    // It has no destructor, so it still works in `atexit` handlers.
    thread_local!(static SHARD: Cell<usize> = const { Cell::new(SHARDS) });
    SHARD.with(|shard| {
        if shard.get() == SHARDS {
            shard.set(THREADS.fetch_add(1, Ordering::Relaxed) % SHARDS);
        }
        shard.get()
    })
}

impl<T: Object> Slab<T> {
    /// An empty slab.
    #[expect(clippy::new_without_default, reason = "a slab is only ever a static")]
    pub const fn new() -> Self {
        Self {
            chunks: [const { AtomicPtr::new(null_mut()) }; CHUNKS],
            used: AtomicUsize::new(0),
            shards: PerProcess::new(),
        }
    }

    /// The slot at `handle`, if that is the address of one that holds an object.
    #[inline]
    pub(crate) fn find(&self, handle: Handle) -> Option<&'static Slot<T>> {
        self.find_in(0, handle)
            .or_else(|| self.find_further(handle))
            .filter(|slot| slot.is_live())
    }

    #[inline(never)]
    fn find_further(&self, handle: Handle) -> Option<&'static Slot<T>> {
        (1..CHUNKS).find_map(|chunk| self.find_in(chunk, handle))
    }

    #[inline]
    fn find_in(&self, chunk: usize, handle: Handle) -> Option<&'static Slot<T>> {
        let start = self.chunks[chunk].load(Ordering::Acquire);
        let offset = handle.addr().wrapping_sub(start.addr());
        let is_inside = !start.is_null() && offset < chunk_length(chunk) * size_of::<Slot<T>>();
        // SAFETY: it is the start of a slot of the chunk, which was zeroed and is never freed.
        (is_inside && offset.is_multiple_of(size_of::<Slot<T>>())).then(|| unsafe { &*start.byte_add(offset) })
    }

    /// An empty slot, which is the caller's alone.
    #[inline]
    pub(crate) fn take(&self) -> &'static Slot<T> {
        let home = this_threads_shard();
        let mut free = self.shards.get()[home].0.lock();
        if free.freed.len() > QUARANTINE
            && let Some(slot) = free.freed.pop_front()
        {
            return slot;
        }
        if free.fresh.is_empty() {
            let start = self.used.fetch_add(RUN, Ordering::Relaxed);
            free.fresh = start..start + RUN;
        }
        let slot = self.slot(free.fresh.start);
        free.fresh.start += 1;
        slot.home.store(home as u32, Ordering::Relaxed);
        slot
    }

    /// Takes back an empty slot. It goes to the thread that made it, or one that only frees would hoard them all.
    #[inline]
    pub(crate) fn give_back(&self, slot: &'static Slot<T>) {
        self.shards.get()[slot.home.load(Ordering::Relaxed) as usize]
            .0
            .lock()
            .freed
            .push_back(slot);
    }

    fn slot(&self, mut index: usize) -> &'static Slot<T> {
        let mut chunk = 0;
        while index >= chunk_length(chunk) {
            index -= chunk_length(chunk);
            chunk += 1;
        }
        // SAFETY: the index is inside the chunk, which was zeroed and is never freed.
        unsafe { &*self.chunk(chunk).add(index) }
    }

    fn chunk(&self, chunk: usize) -> *mut Slot<T> {
        let existing = self.chunks[chunk].load(Ordering::Acquire);
        if !existing.is_null() {
            return existing;
        }
        let layout = Layout::array::<Slot<T>>(chunk_length(chunk)).expect("a chunk is smaller than the address space");
        // SAFETY: a slot is never of size zero.
        let made = unsafe { alloc_zeroed(layout) };
        if made.is_null() {
            handle_alloc_error(layout);
        }
        match self.chunks[chunk].compare_exchange(existing, made.cast(), Ordering::AcqRel, Ordering::Acquire) {
            Ok(_) => made.cast(),
            Err(winner) => {
                // SAFETY: it was allocated above with this layout, and never published.
                unsafe { dealloc(made, layout) };
                winner
            }
        }
    }
}
