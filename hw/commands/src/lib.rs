//! GPU commands, state structures, surface formats and tiling as data.
