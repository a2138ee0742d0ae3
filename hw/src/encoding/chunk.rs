//! One piece of memory for commands and all the state that they point at.
//!
//! The base addresses of state and payloads all name the chunk's start. Binding tables come first, since their
//! pointers have only 16 bits. Commands grow up from there, and the rest of the state grows down from the end. Nothing
//! is written twice, so earlier batches can run while later ones are encoded.

use std::ops::Range;
use std::sync::Arc;

use niobe_commands::Layout;

use crate::{AddressSpace, Memory, Result, Span};

/// The share of a chunk that holds binding tables.
const TABLE_SHARE: usize = 16;
const TABLE_ALIGNMENT: usize = 32;
pub const STATE_ALIGNMENT: usize = 64;
/// The command streamer reads ahead, so commands end at least this far from the chunk's end.
const PREFETCH: usize = 4096;
/// Room for the commands and shared state around any one launch, and for ending the batch after it.
const COMMAND_ROOM: usize = 1536;

#[derive(Debug)]
pub struct Chunk {
    memory: Arc<Memory>,
    /// Where the next binding table goes.
    table: usize,
    /// Where the next command goes.
    command: usize,
    /// Where the last state starts.
    state: usize,
}

impl Chunk {
    /// The size of a stream's first chunk, which keeps a short program small. It holds the largest launch.
    pub const FIRST_SIZE: usize = 64 << 10;
    pub const SIZE: usize = 256 << 10;

    pub fn new(space: &Arc<AddressSpace>, size: usize) -> Result<Self> {
        Ok(Self {
            memory: space.allocate_block(false, size)?,
            table: 0,
            command: size / TABLE_SHARE,
            state: size,
        })
    }

    pub fn memory(&self) -> &Arc<Memory> {
        &self.memory
    }

    /// Where the next command goes.
    pub fn position(&self) -> u32 {
        self.command as u32
    }

    /// Whether there is room for one launch with this much table and aligned state.
    pub fn fits(&self, table_bytes: usize, state_bytes: usize) -> bool {
        let (size, commands_end) = (self.memory.size(), self.command + COMMAND_ROOM);
        self.table + table_bytes <= size / TABLE_SHARE
            && commands_end + state_bytes <= self.state
            && commands_end + PREFETCH <= size
    }

    pub fn emit(&mut self, command: impl Layout) {
        let bytes = command.bytes();
        self.memory.span().slice(self.command, bytes.len()).write(bytes);
        self.command += bytes.len();
    }

    /// Adds earlier `commands` again.
    pub fn repeat(&mut self, commands: Range<u32>) {
        self.span(self.command, commands.len())
            .copy_from(self.span(commands.start as usize, commands.len()));
        self.command += commands.len();
    }

    /// Takes room for a binding table, and returns its offset.
    pub fn take_table(&mut self, bytes: usize) -> usize {
        let offset = self.table;
        self.table += bytes.next_multiple_of(TABLE_ALIGNMENT);
        offset
    }

    /// Takes room for state, a multiple of [`STATE_ALIGNMENT`], and returns its offset.
    pub fn take_state(&mut self, bytes: usize) -> usize {
        self.state -= bytes;
        self.state
    }

    pub fn span(&self, offset: usize, length: usize) -> Span<'_> {
        self.memory.span().slice(offset, length)
    }
}
