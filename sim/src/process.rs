//! All that one process has of the software GPU.
//!
//! A forked child has none of its parent's threads, and its copies of the locks may be held. So it abandons the
//! parent's [`Process`] without dropping anything, and makes its own on first need.

use std::collections::HashMap;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, Mutex, Once};

use crate::engine::{Gpu, Waiters};
use crate::faults::Faults;
use crate::i915::File;
use crate::memory::{Arena, Export, Mappings};
use crate::report;
use crate::settings::SETTINGS;
use crate::statistics::{self, KernelLog};

static CURRENT: AtomicPtr<Process> = AtomicPtr::new(null_mut());

pub struct Process {
    /// A `vfork` child runs no fork handler, and shares this structure under another id.
    pub id: u32,
    /// In the order of their render nodes.
    pub gpus: Vec<Gpu>,
    pub waiters: Waiters,
    /// The open render nodes, by the inode behind their descriptors.
    pub files: Mutex<HashMap<libc::ino_t, Arc<File>>>,
    /// The exported objects, by the inode behind their dma-bufs.
    pub dma_bufs: Mutex<HashMap<libc::ino_t, Export>>,
    pub arena: Arena,
    pub mappings: Mappings,
    pub faults: Faults,
    pub kernels: KernelLog,
}

impl Process {
    /// This process's state, if it has used the software GPU.
    pub fn existing() -> Option<&'static Self> {
        // SAFETY: the pointer is null or comes from a box that is never freed.
        unsafe { CURRENT.load(Ordering::Acquire).as_ref() }
    }

    pub fn current() -> &'static Self {
        loop {
            if let Some(process) = Self::existing() {
                return process;
            }
            register_handlers();
            let fresh = Box::into_raw(Box::new(Self::new()));
            if CURRENT
                .compare_exchange(null_mut(), fresh, Ordering::AcqRel, Ordering::Acquire)
                .is_err()
            {
                // SAFETY: another thread came first, so nobody has seen this box.
                drop(unsafe { Box::from_raw(fresh) });
            }
        }
    }

    fn new() -> Self {
        Self {
            id: std::process::id(),
            waiters: Waiters::default(),
            gpus: SETTINGS.gpus.iter().copied().map(Gpu::new).collect(),
            files: Mutex::default(),
            dma_bufs: Mutex::default(),
            arena: Arena::new().unwrap_or_else(|error| report::exit(format_args!("cannot make GPU memory: {error}"))),
            mappings: Mappings::default(),
            faults: Faults::default(),
            kernels: KernelLog::default(),
        }
    }
}

fn register_handlers() {
    extern "C" fn abandon_parent() {
        CURRENT.store(null_mut(), Ordering::Release);
        statistics::reset();
    }

    extern "C" fn write_report() {
        if let (Some(process), Some(path)) = (Process::existing(), &SETTINGS.report) {
            report::append(path, &process.kernels.report());
        }
    }

    static REGISTERED: Once = Once::new();
    // SAFETY: a preloaded library is never unloaded, so the handlers stay valid.
    REGISTERED.call_once(|| unsafe {
        libc::pthread_atfork(None, None, Some(abandon_parent));
        libc::atexit(write_report);
    });
}
