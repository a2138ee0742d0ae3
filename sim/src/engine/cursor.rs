//! Fetches a batch's commands and follows its jumps.

use niobe_commands::{Command, MAX_DWORDS, header};
use niobe_probe::Rule;

use super::problem::Problem;
use crate::memory::BatchMemory;

#[derive(Clone, Debug)]
pub struct Cursor {
    /// The address of the next command; `None` after the batch's end.
    pub address: Option<u64>,
    /// Where a second-level batch returns to.
    caller: Option<u64>,
}

impl Cursor {
    pub fn new(start: u64) -> Self {
        Self {
            address: Some(start),
            caller: None,
        }
    }

    /// Reads the command at `address`, which should be [`Self::address`], and moves past it.
    pub fn fetch(&mut self, memory: &BatchMemory, address: u64) -> Result<Command, Problem> {
        let mut buffer = [0; MAX_DWORDS];
        let dwords = &mut buffer[..header::length(memory.read_dword(address)?).min(MAX_DWORDS)];
        memory.read_into(address, bytemuck::cast_slice_mut(dwords))?;
        self.address = Some(address + size_of_val(dwords) as u64);
        decode(dwords)
    }

    /// Takes the jump, if `command` is one.
    pub fn follow(&mut self, command: &Command) -> Result<(), Problem> {
        match command {
            Command::BatchBufferEnd(_) => self.address = self.caller.take(),
            Command::BatchBufferStart(jump) => {
                if !jump.ppgtt() || jump.predicated() || jump.second_level() && self.caller.is_some() {
                    return Err(Problem::new(
                        Rule::NotModelled,
                        "a global, predicated or third-level jump",
                    ));
                }
                if jump.second_level() {
                    self.caller = self.address;
                }
                self.address = Some(jump.address());
            }
            _ => {}
        }
        Ok(())
    }
}

/// Decodes the command at the start of `dwords`.
pub fn decode(dwords: &[u32]) -> Result<Command, Problem> {
    Command::decode(dwords).ok_or_else(|| Problem::new(Rule::NotModelled, format_args!("the command {dwords:08x?}")))
}
