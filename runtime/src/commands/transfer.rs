//! The one command behind every read, write and copy, and the choice of who does its work.
//!
//! The CPU does most of what involves the application's memory, and small transfers on an idle queue. The built-in
//! kernels do the rest, so that the caller does not wait and later commands are not held behind it. For a large box
//! they reach the application's pages through a userptr.
//!
//! Between the application's memory and VRAM the bytes pass through staging memory. A large range goes by the copy engine.

use std::sync::Arc;

use niobe_host::Mutex;
use niobe_hw::{AddressSpace, Direction, Encoder, Fence, Memory, SPARSEST_PINNED};

use super::shadow::Shadow;
use crate::builtin::Builtins;
use crate::memory::{Operand, Part, STAGED, shared};
use crate::scheduling::{Command, Executor};
use crate::{Queue, Result, Span};

/// Up to this many bytes, the CPU is done sooner than a batch could be submitted.
const SMALL: usize = 16 << 10;

/// One end of a [`Transfer`]: some bytes of an operand, in some shape.
pub trait Side: Sized {
    /// Whether its bytes are all of the operand, so that any amount can pass through a little memory.
    const IS_WHOLE: bool = false;

    /// The memory that holds its bytes.
    fn operand(&self) -> &Operand;

    /// The same, to be replaced by another name for that memory.
    fn operand_mut(&mut self) -> &mut Operand;

    /// What copying it costs the CPU, in bytes.
    fn cost(&self) -> usize;

    /// New system memory for as many bytes.
    fn staging(&self, space: &Arc<AddressSpace>) -> Result<Self>;

    /// Adds a copy to `target`. Both are in GPU memory.
    fn encode_copy(&self, target: &Self, builtins: &Builtins, encoder: &mut Encoder) -> Result<()>;

    /// Overwrites it with `source`, on the CPU.
    fn copy_from(&self, source: &Self);

    /// Like [`Side::copy_from`], but leaves alone what is the same already, since that may be read-only.
    fn refresh_from(&self, source: &Self) {
        self.copy_from(source);
    }
}

/// Lets a kernel reach a side in the application's memory, if that can be done and is worth the pinning.
#[cold]
fn pin(space: &AddressSpace, side: &mut impl Side, is_target: bool) {
    let span = match *side.operand() {
        // A kernel that has those bytes at another address would not be kept in step.
        Operand::Host(span) if span.len() <= SPARSEST_PINNED * side.cost() && !space.reaches(span) => span,
        _ => return,
    };
    if let Ok(memory) = space.pin_for_transfer(span, is_target) {
        *side.operand_mut() = Operand::Gpu(Part::new(memory, 0, span.len()));
    }
}

/// A copy between two sides of one size.
pub struct Transfer<S> {
    source: S,
    target: S,
    /// Whether the target is written only where it differs.
    is_refresh: bool,
    /// What the GPU has copied for a read of VRAM, until the CPU takes it on.
    staged: Mutex<Option<Box<S>>>,
    /// For the source and the target.
    shadows: [Shadow; 2],
    builtins: Builtins,
}

impl<S: Side> Transfer<S> {
    /// A transfer on `queue`. A side in the application's memory may be the very memory that the other uses.
    #[inline(always)]
    pub fn unchecked(queue: &Queue, mut source: S, mut target: S) -> Result<Self> {
        let builtins = Builtins::of(queue)?;
        if builtins.space().vram_gpu().is_some() {
            // Programs also pass SVM and USM pointers here, and the CPU cannot reach those in VRAM.
            for operand in [source.operand_mut(), target.operand_mut()] {
                if let Operand::Host(span) = *operand {
                    *operand = shared::operand(queue.context(), span)?;
                }
            }
        }
        if !S::IS_WHOLE && source.cost() > STAGED {
            match (source.operand(), target.operand()) {
                (Operand::Host(_), Operand::Gpu(_)) => pin(builtins.space(), &mut source, false),
                (Operand::Gpu(_), Operand::Host(_)) => pin(builtins.space(), &mut target, true),
                _ => {}
            }
        }
        let shadows = [&source, &target].map(|side| Shadow::of(queue.context(), side.operand()));
        Ok(Self {
            source,
            target,
            is_refresh: false,
            staged: Mutex::default(),
            shadows,
            builtins,
        })
    }

    /// A transfer between an object and the copy of it that a map shows.
    pub(crate) fn for_map(queue: &Queue, source: S, target: S) -> Result<Self> {
        let is_refresh = matches!(target.operand(), Operand::Host(_));
        Ok(Self {
            source,
            target,
            is_refresh,
            staged: Mutex::default(),
            shadows: Default::default(),
            builtins: Builtins::of(queue)?,
        })
    }

    /// Whether it has no bytes, or both sides are the same ones.
    fn is_idle(&self) -> bool {
        let (source, target) = (self.source.operand(), self.target.operand());
        let is_same = || {
            source.span().address() == target.span().address() && source.is_device_local() == target.is_device_local()
        };
        source.span().is_empty() || (S::IS_WHOLE && is_same())
    }

    /// Whether it is large enough for the copy engine, should one side be VRAM.
    fn is_large(&self) -> bool {
        S::IS_WHOLE && self.source.cost() > STAGED
    }

    /// Only kernels keep shadow pages in step.
    fn uses_copy_engine(&self) -> bool {
        self.is_large()
            && !self.shadows[0].is_mapped(self.source.operand())
            && !self.shadows[1].is_mapped(self.target.operand())
    }

    fn copy_on_cpu(&self, source: &S) -> Result<()> {
        let copy = if self.is_refresh { S::refresh_from } else { S::copy_from };
        on_cpu([source.operand(), self.target.operand()], || copy(&self.target, source))
    }

    fn run_with_vram(&self) -> Result<()> {
        let (staged, engine) = (self.staged.lock().take(), self.builtins.copy_engine());
        match (self.source.operand(), self.target.operand(), staged) {
            (.., Some(staged)) => self.copy_on_cpu(&staged)?,
            _ if let Some(copy) = self.start_copy() => copy.wait()?,
            (Operand::Host(source), Operand::Gpu(target), _) if self.is_large() => {
                engine.upload(*source, &target.memory, target.offset)?
            }
            (Operand::Gpu(source), Operand::Host(target), _) if self.is_large() => {
                engine.download(&source.memory, source.offset, source.size, |start, piece| {
                    let place = target.slice(start, piece.len());
                    if self.is_refresh {
                        place.refresh_from(piece)
                    } else {
                        place.copy_from(piece)
                    }
                })?
            }
            // The GPU has done it all, or another run of the same recorded command has taken the staged bytes.
            _ => {}
        }
        Ok(())
    }
}

impl<S: Side> Command for Transfer<S> {
    fn executor(&self, busy: bool) -> Executor {
        // A write can copy its source before its turn only if no kernel can still be writing that.
        let may_stage = |source: Span<'_>| source.len() <= STAGED && !self.builtins.space().reaches(source);
        match (self.source.operand(), self.target.operand()) {
            _ if self.is_idle() => Executor::None,
            (Operand::Gpu(source), Operand::Gpu(target)) => executor_for(self.source.cost(), busy, [source, target]),
            (Operand::Host(source), Operand::Gpu(target)) => match target.memory.is_device_local() {
                in_vram if (busy || in_vram) && may_stage(*source) => Executor::Gpu,
                true if self.uses_copy_engine() => Executor::CopyEngine,
                true => Executor::GpuWhenReady,
                false => Executor::Cpu,
            },
            (source, Operand::Host(_)) if source.is_device_local() && self.uses_copy_engine() => Executor::CopyEngine,
            (source, Operand::Host(_)) if source.is_device_local() => Executor::GpuThenCpu,
            (_, Operand::Host(_)) => Executor::Cpu,
        }
    }

    fn is_recordable(&self) -> bool {
        let is_on_gpu = matches!(
            (self.source.operand(), self.target.operand()),
            (Operand::Gpu(_), Operand::Gpu(_))
        );
        is_on_gpu && !self.shadows.iter().any(Shadow::exists)
    }

    fn encode(&self, encoder: &mut Encoder) -> Result<()> {
        if self.is_idle() {
            return Ok(());
        }
        let (source, target, builtins) = (&self.source, &self.target, &self.builtins);
        self.shadows[0].write_back(source.operand(), builtins, encoder)?;
        if !S::IS_WHOLE {
            // The gaps between its rows will be refreshed too.
            self.shadows[1].write_back(target.operand(), builtins, encoder)?;
        }
        match (source.operand(), target.operand()) {
            (Operand::Gpu(_), Operand::Gpu(_)) => source.encode_copy(target, builtins, encoder)?,
            (Operand::Host(_), _) => {
                let staged = target.staging(encoder.space())?;
                staged.copy_from(source);
                staged.encode_copy(target, builtins, encoder)?;
                encoder.count_staging(staged.cost());
            }
            (_, Operand::Host(_)) => {
                let staged = source.staging(encoder.space())?;
                source.encode_copy(&staged, builtins, encoder)?;
                let unused = self.staged.lock().replace(Box::new(staged));
                drop(unused);
            }
        }
        self.shadows[1].refresh(target.operand(), builtins, encoder)
    }

    fn start_copy(&self) -> Option<Fence> {
        let (direction, host, vram) = match (self.source.operand(), self.target.operand()) {
            _ if !self.is_large() => return None,
            (Operand::Host(host), Operand::Gpu(vram)) => (Direction::ToDevice, host, vram),
            (Operand::Gpu(vram), Operand::Host(host)) => (Direction::ToHost, host, vram),
            _ => return None,
        };
        self.builtins
            .copy_engine()
            .start(direction, *host, (&vram.memory, vram.offset))
    }

    fn run(&self) -> Result<()> {
        match [&self.source, &self.target].map(|side| side.operand().is_device_local()) {
            _ if self.is_idle() => Ok(()),
            [false, false] => self.copy_on_cpu(&self.source),
            _ => self.run_with_vram(),
        }
    }
}

/// What runs a transfer of `size` bytes among `parts`. Foreign memory may be busy with work that no queue knows of.
pub fn executor_for<const N: usize>(size: usize, busy: bool, parts: [&Part; N]) -> Executor {
    match size {
        0 => Executor::None,
        ..=SMALL if !busy && parts.iter().all(|part| part.memory.is_plain()) => Executor::Cpu,
        _ => Executor::Gpu,
    }
}

/// Does the CPU's `work` on `operands`.
pub fn on_cpu<const N: usize>(operands: [&Operand; N], work: impl FnOnce()) -> Result<()> {
    let for_each = |call: fn(&Memory) -> niobe_hw::Result<()>| {
        operands.iter().try_for_each(|operand| match operand {
            Operand::Gpu(part) => call(&part.memory),
            Operand::Host(_) => Ok(()),
        })
    };
    for_each(Memory::begin_cpu_access)?;
    work();
    Ok(for_each(Memory::end_cpu_access)?)
}
