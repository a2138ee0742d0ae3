//! The order of all the driver's locks.
//!
//! A thread may wait for a lock only if that is listed below every lock that it holds, so two locks of one rank never
//! nest. Debug builds check this at each [`Mutex::lock`](crate::Mutex::lock).

use std::cell::Cell;

/// A place in the order.
pub trait Rank {
    /// Its bit in the set of ranks that a thread holds. Outer ranks have lower bits.
    const BIT: u32;
}

macro_rules! ranks {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        #[derive(Debug)]
        enum Order { $($name,)* }
        const ALL: &[Order] = &[$(Order::$name,)*];
        $(
            $(#[$doc])*
            #[derive(Debug)]
            pub enum $name {}

            impl Rank for $name {
                const BIT: u32 = 1 << Order::$name as u32;
            }
        )*
    };
}

ranks! {
    /// The commands of a command buffer that is being recorded.
    CommandBuffer,
    /// A kernel's arguments.
    Kernel,
    /// A program's builds.
    Program,
    /// A queue's held commands.
    Queue,
    /// The graph that `EventsTrackerEnable` keeps.
    EventGraph,
    /// The traced commands that are not on the timeline yet.
    Undrawn,
    /// The fences that the async events handler watches.
    Watches,
    /// A context's list of streams, or a copy engine's.
    StreamPool,
    /// A stream's encoder and batches.
    Stream,
    /// The work in flight on an engine.
    EngineBudget,
    /// A command buffer's encoded commands.
    Recording,
    /// A context's SVM and USM allocations.
    Allocations,
    /// Where a buffer lies in a context with several GPUs.
    Residency,
    /// The pinned shadow pages of a block of VRAM.
    Shadow,
    /// The hardware context that pins user pages on a discrete GPU.
    Pinning,
    /// An address space's imported dma-bufs.
    Imports,
    /// Every other lock. Under one of these a file may be opened, but no other lock be taken.
    Leaf,
    /// The placeholders for closed standard streams, while a file is opened.
    Descriptors,
}

thread_local!(static HELD: Cell<u32> = const { Cell::new(0) });

/// In a debug build, panics if this thread holds a lock. The application's code is called only after this.
#[inline]
#[track_caller]
pub fn assert_none_held() {
    assert_none_from(1, "calling the application");
}

#[inline]
#[track_caller]
pub(crate) fn assert_none_from(bit: u32, action: &str) {
    debug_assert!(
        HELD.get() < bit,
        "{action} under a lock of rank {:?}",
        ALL[HELD.get().ilog2() as usize]
    );
}

/// Records, in a debug build, that this thread holds a rank.
#[derive(Debug)]
pub(crate) struct Held(#[cfg(debug_assertions)] u32);

impl Held {
    #[inline]
    pub fn new(_bit: u32) -> Self {
        // A `try_lock` may take a rank that is held already. The outer guard keeps the bit then.
        Self(
            #[cfg(debug_assertions)]
            (_bit & !HELD.replace(HELD.get() | _bit)),
        )
    }
}

#[cfg(debug_assertions)]
impl Drop for Held {
    fn drop(&mut self) {
        HELD.set(HELD.get() & !self.0);
    }
}
