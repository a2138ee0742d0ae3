//! A fill with a pattern.

use niobe_hw::Encoder;
use opencl_sys::CL_INVALID_VALUE;
use smallvec::SmallVec;

use super::shadow::Shadow;
use super::transfer::{executor_for, on_cpu};
use crate::builtin::{Builtins, LONGEST_PATTERN};
use crate::memory::Operand;
use crate::scheduling::{Command, Executor};
use crate::{Queue, Result};

/// A fill with a pattern.
pub struct Fill {
    target: Operand,
    shadow: Shadow,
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
            shadow: Shadow::of(queue.context(), &target),
            target,
            pattern: SmallVec::from_slice(pattern),
            builtins: Builtins::of(queue)?,
        })
    }
}

impl Command for Fill {
    fn executor(&self, busy: bool) -> Executor {
        match &self.target {
            Operand::Gpu(target) => executor_for(target.size, busy, [target]),
            Operand::Host(_) => Executor::Cpu,
        }
    }

    fn encode(&self, encoder: &mut Encoder) -> Result<()> {
        if self.target.span().is_empty() {
            return Ok(());
        }
        self.builtins.fill(encoder, self.target.part(), &self.pattern)?;
        self.shadow.refresh(&self.target, &self.builtins, encoder)
    }

    fn is_recordable(&self) -> bool {
        matches!(self.target, Operand::Gpu(_)) && !self.shadow.exists()
    }

    fn run(&self) -> Result<()> {
        on_cpu([&self.target], || self.target.span().fill(&self.pattern))
    }
}
