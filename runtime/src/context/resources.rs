//! What a context holds once it has used a GPU.

use std::any::Any;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Weak};

use niobe_host::{Mutex, rank};
use niobe_hw::{AddressSpace, CopyEngine, Fence, Priority, Stream, create_address_space};
use once_cell::sync::OnceCell;

use super::allocation::Backlog;
use crate::{Device, Ref, Result};

/// How many streams of released queues are kept, since a hardware context is slow to make.
const IDLE_STREAMS: usize = 4;

pub struct Resources {
    pub space: Arc<AddressSpace>,
    pub copy_engine: Arc<CopyEngine>,
    /// How many released memory objects have destructor callbacks that wait for the GPU.
    pub deferred_destructors: AtomicUsize,
    pub(super) backlog: Backlog,
    /// See [`Resources::extension`].
    extensions: [OnceCell<Box<dyn Any + Send + Sync>>; 2],
    streams: Mutex<Streams, rank::StreamPool>,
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
        let space = create_address_space(devices.iter().map(|device| device.adapter()))?;
        Ok(Box::new(Self {
            copy_engine: Arc::new(CopyEngine::new(space.clone())),
            space,
            deferred_destructors: AtomicUsize::new(0),
            backlog: Backlog::default(),
            extensions: Default::default(),
            streams: Mutex::default(),
        }))
    }

    /// The context's one value of a type from a higher layer, which `new` makes on first use.
    pub fn extension<T: Any + Send + Sync>(&self, new: impl Fn() -> T) -> &T {
        let mut values = self.extensions.iter().map(|slot| slot.get_or_init(|| Box::new(new())));
        values
            .find_map(|value| value.downcast_ref())
            .expect("each type of extension has a slot")
    }

    /// A stream on the context's device number `gpu`.
    pub fn take_stream(&self, gpu: usize, priority: Priority) -> Result<Arc<Stream>> {
        let mut streams = self.streams.lock();
        if priority == Priority::default()
            && let Some(index) = streams.idle.iter().position(|idle| idle.0 == gpu)
        {
            return Ok(streams.idle.swap_remove(index).1);
        }
        let stream = Stream::new(&self.space, gpu, priority)?;
        streams.all.retain(|stream| stream.strong_count() > 0);
        streams.all.push(Arc::downgrade(&stream));
        Ok(stream)
    }

    /// Takes back a stream whose commands have all ended.
    pub fn return_stream(&self, gpu: usize, priority: Priority, stream: Arc<Stream>) {
        let mut streams = self.streams.lock();
        if priority == Priority::default() && streams.idle.len() < IDLE_STREAMS && stream.check().is_ok() {
            stream.trim();
            streams.idle.push((gpu, stream));
        }
    }

    /// Every stream that may have commands.
    pub fn streams(&self) -> Vec<Arc<Stream>> {
        let mut streams = self.copy_engine.streams();
        streams.extend(self.streams.lock().all.iter().filter_map(Weak::upgrade));
        streams
    }

    /// The end of all that each of those has been given.
    pub fn last_fences(&self) -> Vec<Fence> {
        self.streams()
            .iter()
            .map(|stream| stream.last_fence().to_owned())
            .collect()
    }
}
