//! The software GPU's counters.

use std::ops::{Index, Sub};

macro_rules! counters {
    ($($(#[$doc:meta])* $name:ident,)+) => {
        /// Something that the software GPU counts. The `Live` ones and `DeviceBytes` go down again.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Counter {
            $($(#[$doc])* $name,)+
        }

        impl Counter {
            /// Every counter, in order.
            pub const ALL: &[Self] = &[$(Self::$name),+];
        }
    };
}

counters! {
    /// Open render nodes.
    LiveFiles,
    /// GEM handles.
    LiveHandles,
    /// CPU mappings of GEM objects.
    LiveMappings,
    /// Hardware contexts, apart from each file's default one.
    LiveContexts,
    /// Sync objects.
    LiveSyncobjs,
    /// Bytes of objects that lie in device memory.
    DeviceBytes,
    /// Objects that had to leave their place in device memory: for another object, the CPU or another GPU.
    Migrations,
    /// Ioctls on render nodes, failed ones included.
    Ioctls,
    /// Faults that the settings injected.
    InjectedFaults,
    /// Broken rules.
    Findings,
    /// Batches accepted.
    Batches,
    /// Those for the render engine.
    RenderBatches,
    /// Those for the compute engine.
    ComputeBatches,
    /// Those for the copy engine.
    CopyBatches,
    /// Copies and fills that the copy engine ran.
    Blits,
    /// The bytes that they wrote.
    BlitBytes,
    /// Walkers run.
    Walkers,
    /// `PIPE_CONTROL`s that stall the command streamer.
    Stalls,
    /// `PIPE_CONTROL`s that flush the data cache or the data port.
    Flushes,
    /// `PIPE_CONTROL`s that invalidate a read-only cache.
    Invalidations,
    /// Hardware threads dispatched.
    Threads,
    /// Instructions executed.
    Instructions,
    /// Send instructions executed.
    Messages,
}

/// The counters at one moment; index it with a [`Counter`]. Subtracting an earlier value gives what happened between.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Statistics {
    /// In the order of [`Counter::ALL`].
    pub counters: [i64; Counter::ALL.len()],
    /// Ioctls by the low byte of their request code.
    pub ioctls: [i64; 256],
}

impl Statistics {
    /// How many ioctls had this request code.
    pub fn ioctls_of(&self, request: libc::Ioctl) -> i64 {
        self.ioctls[usize::from(request as u8)]
    }
}

impl Default for Statistics {
    fn default() -> Self {
        Self {
            counters: [0; _],
            ioctls: [0; _],
        }
    }
}

impl Index<Counter> for Statistics {
    type Output = i64;

    fn index(&self, counter: Counter) -> &i64 {
        &self.counters[counter as usize]
    }
}

impl Sub for Statistics {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        Self {
            counters: std::array::from_fn(|index| self.counters[index] - earlier.counters[index]),
            ioctls: std::array::from_fn(|index| self.ioctls[index] - earlier.ioctls[index]),
        }
    }
}
