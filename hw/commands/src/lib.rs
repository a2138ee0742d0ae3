//! GPU commands, state structures, surface formats and tiling as data.

pub mod format;
pub mod tiling;
