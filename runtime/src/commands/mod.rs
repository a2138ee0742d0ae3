//! Commands: each turns objects into work for a queue.

mod command_buffer;
mod copy;
mod fill;
mod image;
pub mod launch;
pub mod map;
mod migration;
mod rect;
mod shadow;
mod transfer;

pub use command_buffer::CommandBuffer;
pub use copy::Copy;
pub use fill::Fill;
pub use image::{ImageCopy, ImageFill};
pub use migration::Migration;
pub use rect::{RectCopy, RectOperand};
use transfer::Side;
pub use transfer::Transfer;
