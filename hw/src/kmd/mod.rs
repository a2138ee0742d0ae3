//! The kernel-mode driver: one trait, with i915 behind it. No other module names an ioctl.
//!
//! The trait works on raw handles. The types of `objects` own them and free them on drop.

mod dma_buf;
mod i915;
mod ioctl;
mod objects;

use std::fmt::Debug;
use std::ops::Range;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::Path;
use std::time::Duration;

pub use dma_buf::DmaBuf;
use niobe_commands::DeviceInfo;
use niobe_commands::tiling::Tiling;
pub use objects::{HardwareContext, Node, Object, ObjectList, Syncobj, Vm};

use crate::cpu::{Mapping, Span};
use crate::{Error, Result};

/// The kernel driver ends a batch within this time of its submission, one way or another. It is the default of i915's
/// `request_timeout_ms`.
pub const REQUEST_LIMIT: Duration = Duration::from_secs(20);

/// Why a render node is of no use.
#[derive(Debug, thiserror::Error)]
pub enum ProbeError {
    /// It cannot be opened or queried.
    #[error(transparent)]
    System(#[from] Error),
    /// Another kernel driver serves it.
    #[error("its kernel driver is {0}, not i915")]
    OtherDriver(String),
    /// It is an Intel GPU of another generation.
    #[error("the GPU with PCI id {0:#06x} is not supported")]
    Unsupported(u16),
}

/// The parts of a GPU that are not fused off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Units {
    /// Slices.
    pub slices: u32,
    /// Subslices in all; dual subslices from Gen12 on.
    pub subslices: u32,
    /// Execution units in all.
    pub eus: u32,
}

/// What the kernel driver reports about a GPU.
pub struct Properties {
    pub info: DeviceInfo,
    pub revision: u16,
    pub units: Units,
    pub address_space_size: u64,
    pub timestamp_hertz: u64,
    /// The size of VRAM, and how much of it the BAR shows to the CPU.
    pub vram: Option<(u64, u64)>,
}

/// Where an object's pages lie. A space with no discrete GPU has them all in system memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Region {
    /// In system memory, coherent with the CPU's caches.
    System,
    /// In VRAM, where the CPU cannot map them.
    DeviceLocal,
    /// In the part of VRAM that the BAR shows. The CPU writes that quickly and reads it very slowly.
    BarVisible,
}

/// One of the parts of a GPU that run batches side by side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Render,
    Compute,
    Copy,
}

/// How the kernel driver's scheduler ranks a stream against others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Priority {
    Low,
    #[default]
    Medium,
    High,
}

/// An object that a batch needs, and the GPU address at which it must be bound.
#[derive(Clone, Copy, Debug)]
pub struct Binding {
    pub handle: u32,
    pub address: u64,
    /// Whether other drivers use it too, so that batches must follow its implicit fences.
    pub is_shared: bool,
}

/// One batch.
pub struct Submission<'a> {
    pub queue: u32,
    pub engine: Engine,
    /// The first holds the commands.
    pub bindings: &'a [Binding],
    /// Where the commands lie in that object.
    pub commands: Range<u32>,
    /// The syncobjs to wait for.
    pub waits: &'a [u32],
    /// The syncobj to signal.
    pub signal: u32,
}

/// An open render node.
pub trait KernelDriver: Debug + Send + Sync {
    /// Opens the same node again, with handles and a ban score of its own.
    fn reopen(&self) -> Result<Box<dyn KernelDriver>>;
    /// The GPU's clock in ticks. The call wakes the device.
    fn timestamp(&self) -> Result<u64>;

    fn create_vm(&self) -> Result<u32>;
    fn destroy_vm(&self, vm: u32);

    /// A new object for use in `vm`. `size` is whole pages of `region`.
    fn allocate(&self, vm: u32, region: Region, size: usize) -> Result<u32>;
    /// An object over the process's own whole pages, which are checked only when they are first pinned.
    fn create_userptr(&self, pages: Span<'_>) -> Result<u32>;
    /// Pins a userptr, and so fails unless its pages are all there and writable. Only for an integrated GPU.
    fn pin_userptr(&self, object: u32) -> Result<()>;
    /// A write-back mapping of system memory, or a write-combining one of VRAM.
    fn map(&self, object: u32, size: usize) -> Result<Mapping>;
    /// Says whether an object's pages may be discarded, and returns whether it still has them.
    fn set_purgeable(&self, object: u32, is_purgeable: bool) -> bool;
    /// The handle of a dma-buf. It is a new one only if the node has none for that memory yet.
    fn import(&self, dma_buf: BorrowedFd<'_>) -> Result<u32>;
    fn export(&self, object: u32) -> Result<OwnedFd>;
    /// The tiling that an imported object's maker has recorded.
    fn tiling(&self, object: u32) -> Result<Tiling>;
    fn close(&self, object: u32);

    /// A queue whose batches run in order, and which is never recovered after a reset.
    fn create_queue(&self, vm: u32, engine: Engine, priority: Priority) -> Result<u32>;
    /// Cancels what the queue has not finished.
    fn destroy_queue(&self, queue: u32);
    /// Binds the batch's objects and queues it.
    fn submit(&self, submission: &Submission<'_>) -> Result<()>;

    fn create_syncobj(&self) -> Result<u32>;
    fn destroy_syncobj(&self, syncobj: u32);
    /// Sleeps for at most `timeout`, and returns whether the syncobj's batch has ended or been killed.
    fn wait(&self, syncobj: u32, timeout: Duration) -> Result<bool>;
}

/// Opens the render node at `path` with the implementation that suits its kernel driver.
pub fn probe(path: &Path) -> std::result::Result<(Node, Properties), ProbeError> {
    let file = ioctl::File::open(path)?;
    let (driver, properties) = match file.driver_name()? {
        name if name == "i915" => i915::probe(file)?,
        name => return Err(ProbeError::OtherDriver(name)),
    };
    Ok((Node::new(driver), properties))
}
