//! Times commands on the GPU.

use std::sync::Arc;

use super::Encoder;
use crate::adapter::{Clock, Reading};
use crate::{Error, Memory};

/// The timestamps around some commands.
#[derive(Debug)]
pub struct GpuTimer {
    stamps: Arc<Memory>,
    clock: &'static Clock,
    /// A reading from before the start.
    reading: Reading,
}

impl GpuTimer {
    /// Times what `encode` adds to `encoder`. Also returns the present time.
    pub fn time<E: From<Error>>(
        encoder: &mut Encoder,
        encode: impl FnOnce(&mut Encoder) -> Result<(), E>,
    ) -> Result<(Self, u64), E> {
        let clock = &encoder.adapter().clock;
        let (now_ns, reading) = clock.now()?;
        let stamps = encoder.space().allocate(2 * size_of::<u64>())?;
        encoder.timestamp(&stamps, 0)?;
        encode(encoder)?;
        encoder.timestamp(&stamps, size_of::<u64>())?;
        Ok((Self { stamps, clock, reading }, now_ns))
    }

    /// The times of the start and the end, once the commands have run.
    pub fn read(&self) -> [u64; 2] {
        self.clock
            .interval(self.reading, [0, 1].map(|index| self.stamps.span().load(index)))
    }
}
