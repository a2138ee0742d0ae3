//! GEM objects, the host memory behind them, and the CPU's and the GPU's views of it.

mod arena;
mod batch;
mod device;
mod dma_buf;
pub mod host;
mod mappings;
mod object;

pub use arena::Arena;
pub use batch::{BatchMemory, Binding, Unlisted};
pub use device::{DEVICE_PAGE, DeviceMemory, Home, Region};
pub use dma_buf::{DmaBuf, Export};
pub use mappings::Mappings;
pub use object::{Object, Usage};
