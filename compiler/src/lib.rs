//! Intel's compiler in a helper process, its output format and the compile cache.

pub mod kernel;
mod module;
mod target;

pub use module::{InvalidBinary, Module, Placement, Segment};
pub use target::{Family, Product, Target, Topology};
