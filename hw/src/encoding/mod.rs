//! Turns launches into batches of GPU commands.

mod batch;
mod blit;
mod chunk;
mod dispatch;
mod encoder;
mod generation;
mod load;
mod local_ids;
mod pipeline;
mod recording;
mod timer;

pub(crate) use batch::Batch;
use chunk::Chunk;
pub use dispatch::{Dispatch, DispatchState, KernelShape, RepeatKey};
use dispatch::{REGISTER_BYTES, StateLayout};
pub use encoder::Encoder;
pub(crate) use encoder::FenceWords;
pub use load::DurationEstimate;
pub(crate) use load::Load;
use pipeline::{Mode, Scratch};
pub use recording::Recording;
pub use timer::GpuTimer;
