//! The kernel driver, GPU memory, batches and fences.
//!
//! An [`Adapter`] is a GPU. [`Memory`] comes from an [`AddressSpace`] on one or more of them. A [`Stream`] runs
//! commands in order on one GPU, and a [`Fence`] says when they are done. A [`CopyEngine`] copies to and from VRAM.
//!
//! The modules are layers, each using only those after it: `submission`, `encoding`, `memory`, `adapter`, `kmd` (the
//! kernel-mode driver), `cpu` and `error`.

mod adapter;
mod cpu;
mod encoding;
mod error;
mod kmd;
mod memory;
mod submission;

pub use adapter::{Adapter, Clock, PciAddress};
pub use cpu::{CACHE_LINE, PAGE, Span};
pub use encoding::{Dispatch, DispatchState, DurationEstimate, Encoder, GpuTimer, KernelShape, Recording, RepeatKey};
pub use error::{Error, Result};
pub use kmd::{Priority, ProbeError, Units};
pub use memory::{AddressSpace, Memory, SPARSEST_PINNED};
pub use submission::{CopyEngine, Direction, Fence, FenceRef, Progress, Recorder, Stream, create_address_space};
