//! GEM objects, the host memory behind them, and the CPU's and the GPU's views of it.

mod arena;
mod batch;
pub mod host;
mod mappings;
mod object;

pub use arena::Arena;
pub use batch::{BatchMemory, Binding, Unlisted};
pub use mappings::Mappings;
pub use object::{Object, Usage};
