//! What a library needs to live in another program's process: it may be forked at any moment, its threads must not
//! take the program's signals, and its locks must outlive a panic.

mod fork;
mod lock;
pub mod stdio;
mod thread;

pub use fork::{Epoch, PerProcess};
pub use lock::Mutex;
pub use thread::spawn;
