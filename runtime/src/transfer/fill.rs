//! A fill with a pattern.

use niobe_hw::Encoder;
use opencl_sys::CL_INVALID_VALUE;
use smallvec::SmallVec;

use super::{Operand, on_cpu, venue_on_gpu};
use crate::builtin::{Builtins, LONGEST_PATTERN};
use crate::queue::{Command, Venue};
use crate::{Queue, Result};

/// A fill with a pattern.
pub struct Fill {
    target: Operand,
    pattern: SmallVec<[u8; 16]>,
    builtins: Builtins,
}

impl Fill {
    /// Fails unless a pattern may have `size` bytes.
    pub fn check_pattern_size(size: usize) -> Result<()> {
        let is_valid = size.is_power_of_two() && size <= LONGEST_PATTERN;
        ensure!(
            is_valid,
            CL_INVALID_VALUE,
            "a pattern's size is a power of two up to {LONGEST_PATTERN}, not {size}"
        );
        Ok(())
    }

    /// A fill on `queue`. The target's place, which is an offset or an address, and size must suit the pattern.
    pub fn new(queue: &Queue, target: Operand, place: usize, pattern: &[u8]) -> Result<Self> {
        let (size, unit) = (target.span().len(), pattern.len());
        ensure!(
            (place | size).is_multiple_of(unit),
            CL_INVALID_VALUE,
            "{size} bytes at {place:#x} are not whole patterns of {unit}"
        );
        Ok(Self {
            target,
            pattern: SmallVec::from_slice(pattern),
            builtins: Builtins::of(queue)?,
        })
    }
}

impl Command for Fill {
    fn venue(&self, busy: bool) -> Venue {
        match &self.target {
            Operand::Gpu(target) => venue_on_gpu(target.size, busy, [target]),
            Operand::Host(_) => Venue::Host,
        }
    }

    fn encode(&self, encoder: &mut Encoder) -> Result<()> {
        self.builtins.fill(encoder, self.target.part(), &self.pattern)
    }

    fn run(&self) -> Result<()> {
        on_cpu([&self.target], || self.target.span().fill(&self.pattern))
    }
}
