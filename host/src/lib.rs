//! What a library needs to live in another program's process: it may be forked at any moment, its threads must not
//! take the program's signals, and its locks must outlive a panic.

mod files;
mod fork;
mod lock;
pub mod rank;
pub mod stdio;
mod thread;
mod time;

pub use files::{above_standard_streams, without_file_size_signal};
pub use fork::{Epoch, PerProcess};
pub use lock::{Mutex, MutexGuard};
pub use thread::spawn;
pub use time::monotonic_ns;
