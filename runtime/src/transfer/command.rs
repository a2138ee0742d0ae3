//! The one command behind every read, write and copy, and the choice of who does its work.

use std::sync::Arc;

use niobe_host::Mutex;
use niobe_hw::{Direction, Encoder, Fence, SPARSEST_PINNED, Space};

use super::{Operand, Part, STAGED, can_stage, on_cpu, venue_on_gpu};
use crate::builtin::Builtins;
use crate::queue::{Command, Venue};
use crate::{Queue, Result};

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

    /// New plain GPU memory for as many bytes.
    fn scratch(&self, space: &Arc<Space>) -> Result<Self>;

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
fn lend(space: &Space, side: &mut impl Side, is_target: bool) {
    let span = match *side.operand() {
        // A kernel that has those bytes at another address would not be kept in step.
        Operand::Host(span) if span.len() <= SPARSEST_PINNED * side.cost() && !space.reaches(span) => span,
        _ => return,
    };
    if let Ok(memory) = space.borrow(span, is_target) {
        *side.operand_mut() = Operand::Gpu(Part::new(memory, 0, span.len()));
    }
}

/// A copy between two sides of one size.
pub struct Transfer<S> {
    source: S,
    target: S,
    /// Whether the target is written only where it differs.
    is_refresh: bool,
    /// What a read of hidden memory has had the GPU copy, until the CPU takes it on.
    relay: Mutex<Option<Box<S>>>,
    builtins: Builtins,
}

impl<S: Side> Transfer<S> {
    /// A transfer on `queue`. A side in the application's memory may be the very memory that the other uses.
    #[inline]
    pub fn unchecked(queue: &Queue, mut source: S, mut target: S) -> Result<Self> {
        let builtins = Builtins::of(queue)?;
        if builtins.space().card().is_some() {
            // Programs also pass pointers to shared allocations here, and the CPU cannot follow all of those.
            for operand in [source.operand_mut(), target.operand_mut()] {
                if let Operand::Host(span) = *operand {
                    *operand = queue.context().operand(span)?;
                }
            }
        }
        if !S::IS_WHOLE && source.cost() > STAGED {
            match (source.operand(), target.operand()) {
                (Operand::Host(_), Operand::Gpu(_)) => lend(builtins.space(), &mut source, false),
                (Operand::Gpu(_), Operand::Host(_)) => lend(builtins.space(), &mut target, true),
                _ => {}
            }
        }
        Ok(Self::with(queue, builtins, source, target))
    }

    /// A transfer between an object and the copy of it that a map shows.
    pub(crate) fn for_map(queue: &Queue, source: S, target: S) -> Result<Self> {
        let is_refresh = matches!(target.operand(), Operand::Host(_));
        Ok(Self {
            is_refresh,
            ..Self::with(queue, Builtins::of(queue)?, source, target)
        })
    }

    #[inline]
    fn with(queue: &Queue, builtins: Builtins, source: S, target: S) -> Self {
        source.operand().expect_staging(queue.context());
        Self {
            source,
            target,
            is_refresh: false,
            relay: Mutex::default(),
            builtins,
        }
    }

    /// Whether it has no bytes, or both sides are the same ones.
    #[inline]
    fn is_idle(&self) -> bool {
        let (source, target) = (self.source.operand(), self.target.operand());
        let is_same = || source.span().address() == target.span().address() && source.is_hidden() == target.is_hidden();
        source.span().is_empty() || (S::IS_WHOLE && is_same())
    }

    /// Whether it is so large that, to or from hidden memory, it goes by the ferry.
    #[inline]
    fn is_ferried(&self) -> bool {
        S::IS_WHOLE && self.source.cost() > STAGED
    }

    #[inline]
    fn copy_on_cpu(&self, source: &S) -> Result<()> {
        let copy = if self.is_refresh { S::refresh_from } else { S::copy_from };
        on_cpu([source.operand(), self.target.operand()], || copy(&self.target, source))
    }

    fn run_with_hidden(&self) -> Result<()> {
        let (relay, ferry) = (self.relay.lock().take(), self.builtins.ferry());
        match (self.source.operand(), self.target.operand(), relay) {
            (.., Some(relay)) => self.copy_on_cpu(&relay),
            _ if let Some(copy) = self.embark() => Ok(copy.wait()?),
            (Operand::Host(source), Operand::Gpu(target), _) if self.is_ferried() => {
                Ok(ferry.upload(*source, &target.memory, target.offset)?)
            }
            (Operand::Gpu(source), Operand::Host(target), _) if self.is_ferried() => {
                Ok(
                    ferry.download(&source.memory, source.offset, source.size, |start, piece| {
                        let place = target.slice(start, piece.len());
                        if self.is_refresh {
                            place.refresh_from(piece)
                        } else {
                            place.copy_from(piece)
                        }
                    })?,
                )
            }
            // Another run of the same recorded command has taken the relay, and writes the same bytes.
            _ => Ok(()),
        }
    }
}

impl<S: Side> Command for Transfer<S> {
    #[inline]
    fn venue(&self, busy: bool) -> Venue {
        let may_stage = |source| can_stage(self.builtins.space(), source);
        match (self.source.operand(), self.target.operand()) {
            _ if self.is_idle() => Venue::Nowhere,
            (Operand::Gpu(source), Operand::Gpu(target)) => venue_on_gpu(self.source.cost(), busy, [source, target]),
            (Operand::Host(source), Operand::Gpu(target)) => match target.memory.is_hidden() {
                hidden if (busy || hidden) && may_stage(*source) => Venue::Device,
                true if self.is_ferried() => Venue::Ferry,
                true => Venue::DeviceWhenReady,
                false => Venue::Host,
            },
            (source, Operand::Host(_)) if source.is_hidden() && self.is_ferried() => Venue::Ferry,
            (source, Operand::Host(_)) if source.is_hidden() => Venue::DeviceThenHost,
            (_, Operand::Host(_)) => Venue::Host,
        }
    }

    fn is_recordable(&self) -> bool {
        matches!(
            (self.source.operand(), self.target.operand()),
            (Operand::Gpu(_), Operand::Gpu(_))
        )
    }

    fn encode(&self, encoder: &mut Encoder) -> Result<()> {
        let Self {
            source,
            target,
            builtins,
            ..
        } = self;
        match (source.operand(), target.operand()) {
            _ if self.is_idle() => Ok(()),
            (Operand::Gpu(_), Operand::Gpu(_)) => source.encode_copy(target, builtins, encoder),
            (Operand::Host(_), _) => {
                let staged = target.scratch(encoder.space())?;
                staged.copy_from(source);
                staged.encode_copy(target, builtins, encoder)
            }
            (_, Operand::Host(_)) => {
                let relay = source.scratch(encoder.space())?;
                source.encode_copy(&relay, builtins, encoder)?;
                *self.relay.lock() = Some(Box::new(relay));
                Ok(())
            }
        }
    }

    fn embark(&self) -> Option<Fence> {
        let (direction, host, hidden) = match (self.source.operand(), self.target.operand()) {
            _ if !self.is_ferried() => return None,
            (Operand::Host(host), Operand::Gpu(hidden)) => (Direction::ToCard, host, hidden),
            (Operand::Gpu(hidden), Operand::Host(host)) => (Direction::ToHost, host, hidden),
            _ => return None,
        };
        self.builtins
            .ferry()
            .start(direction, *host, (&hidden.memory, hidden.offset))
    }

    #[inline]
    fn run(&self) -> Result<()> {
        match [&self.source, &self.target].map(|side| side.operand().is_hidden()) {
            _ if self.is_idle() => Ok(()),
            [false, false] => self.copy_on_cpu(&self.source),
            _ => self.run_with_hidden(),
        }
    }
}
