//! What a context holds of the kernel's.

use std::sync::{Arc, OnceLock, Weak};

use niobe_host::Mutex;
use niobe_hw::{Ferry, Priority, Space, Stream};

use super::backlog::Backlog;
use crate::builtin::Builtins;
use crate::memory::{SharedAllocations, SharedMaps};
use crate::{Device, Ref, Result};

/// How many streams of released queues are kept, since a hardware context is slow to make.
const IDLE_STREAMS: usize = 4;

pub struct Resources {
    pub space: Arc<Space>,
    pub ferry: Arc<Ferry>,
    pub shared: SharedAllocations,
    pub shared_maps: SharedMaps,
    /// One for each device.
    pub builtins: Vec<OnceLock<Builtins>>,
    pub(super) backlog: Backlog,
    streams: Mutex<Streams>,
}

#[derive(Default)]
struct Streams {
    all: Vec<Weak<Stream>>,
    /// Those that no queue has, and their devices.
    idle: Vec<(usize, Arc<Stream>)>,
}

impl Resources {
    #[cold]
    pub fn new(devices: &[Ref<Device>]) -> Result<Box<Self>> {
        let space = Space::new(devices.iter().map(|device| device.adapter()))?;
        Ok(Box::new(Self {
            ferry: Arc::new(Ferry::new(space.clone())),
            space,
            shared: SharedAllocations::default(),
            shared_maps: SharedMaps::default(),
            builtins: devices.iter().map(|_| OnceLock::new()).collect(),
            backlog: Backlog::default(),
            streams: Mutex::default(),
        }))
    }

    /// A stream on the context's device number `gpu`.
    pub fn take_stream(&self, gpu: usize, priority: Priority) -> Result<Arc<Stream>> {
        let mut streams = self.streams.lock();
        if let Some(index) = streams
            .idle
            .iter()
            .position(|idle| idle.0 == gpu && priority == Priority::default())
        {
            return Ok(streams.idle.swap_remove(index).1);
        }
        let stream = Stream::new(&self.space, gpu, priority)?;
        streams.all.retain(|stream| stream.strong_count() > 0);
        streams.all.push(Arc::downgrade(&stream));
        Ok(stream)
    }

    /// Takes back a stream whose commands have all run.
    pub fn return_stream(&self, gpu: usize, priority: Priority, stream: Arc<Stream>) {
        let mut streams = self.streams.lock();
        if priority == Priority::default() && streams.idle.len() < IDLE_STREAMS {
            stream.trim();
            streams.idle.push((gpu, stream));
        }
    }

    pub fn streams(&self) -> Vec<Arc<Stream>> {
        let of_copies = self.ferry.streams();
        self.streams
            .lock()
            .all
            .iter()
            .filter_map(Weak::upgrade)
            .chain(of_copies)
            .collect()
    }
}
