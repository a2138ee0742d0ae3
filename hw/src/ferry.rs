//! Carries bytes between the CPU and hidden memory on the card's copy engine, while kernels run on.
//!
//! The engine reaches the application's own pages if the kernel will pin them. Otherwise the bytes are staged in plain
//! memory. Either way they go in pieces, so that the engine moves one while the CPU prepares the next. The caller sees
//! to it that no batch is using them.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use niobe_host::Mutex;

use crate::batch::FenceWords;
use crate::{Error, Fence, Memory, Result, Space, Span, Stream};

/// Large enough that a batch for each costs little, and small enough to stay in the CPU's cache.
const STAGED_PIECE: usize = 2 << 20;
/// How many staged pieces are under way at once.
const DEPTH: usize = 3;
/// The most pieces in which pages are pinned. The engine waits only for the first.
const PINNED_PIECES: usize = 4;
const LEAST_PINNED_PIECE: usize = 8 << 20;

/// The way to and from one space's hidden memory.
#[derive(Debug)]
pub struct Ferry {
    space: Arc<Space>,
    /// The streams that no thread is adding to.
    idle: Mutex<Vec<Arc<Stream>>>,
    /// The host address that last could not be pinned. Each try costs a hardware context.
    refused: AtomicUsize,
}

/// Which way bytes go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Direction {
    ToCard,
    ToHost,
}

/// Memory and an offset in it.
type Place<'a> = (&'a Arc<Memory>, usize);

fn pieces(size: usize, piece: usize) -> impl Iterator<Item = Range<usize>> {
    (0..size)
        .step_by(piece)
        .map(move |start| start..size.min(start + piece))
}

impl Ferry {
    /// It takes nothing from the kernel before its first use.
    pub fn new(space: Arc<Space>) -> Self {
        Self {
            space,
            idle: Mutex::default(),
            refused: AtomicUsize::new(0),
        }
    }

    /// The space that it serves.
    #[inline]
    pub fn space(&self) -> &Arc<Space> {
        &self.space
    }

    /// The streams on which copies may be running with no thread to wait for them.
    pub fn streams(&self) -> Vec<Arc<Stream>> {
        self.idle.lock().clone()
    }

    /// Starts a copy between the application's own pages and `hidden`, and gives its end. If the kernel will not pin
    /// them, it gives nothing, and leaves nothing running.
    pub fn start(&self, direction: Direction, host: Span<'static>, hidden: Place<'_>) -> Option<Fence> {
        if self.refused.load(Ordering::Relaxed) == host.address() || self.space.reaches(host) {
            return None;
        }
        let started = self.with_stream(|stream| {
            // With room for every piece, and for one that is split, the kernel has answered by the end.
            stream.wait(
                stream
                    .last_seqno()
                    .saturating_sub((FenceWords::COUNT - PINNED_PIECES - 1) as u64),
            )?;
            for piece in pieces(host.len(), host.len().div_ceil(PINNED_PIECES).max(LEAST_PINNED_PIECE)) {
                let pages = self
                    .space
                    .borrow_unpinned(host.slice(piece.start, piece.len()), direction == Direction::ToHost)?;
                let (near, far) = ((&pages, 0), (hidden.0, hidden.1 + piece.start));
                let (source, target) = if direction == Direction::ToCard {
                    (near, far)
                } else {
                    (far, near)
                };
                send(stream, source, target, piece.len())?;
            }
            Ok(())
        });
        started
            .inspect_err(|_| self.refused.store(host.address(), Ordering::Relaxed))
            .ok()
    }

    /// Copies `size` bytes between two places in GPU memory, and waits.
    pub fn copy(&self, source: Place<'_>, target: Place<'_>, size: usize) -> Result<()> {
        self.with_stream(|stream| send(stream, source, target, size).map(drop))?
            .wait()
    }

    /// Stages `source` and writes it to `target` from `offset` on, and waits.
    pub fn upload(&self, source: Span<'_>, target: &Arc<Memory>, offset: usize) -> Result<()> {
        let end = self.with_stream(|stream| {
            for piece in pieces(source.len(), STAGED_PIECE) {
                stream.wait(stream.last_seqno().saturating_sub(DEPTH as u64 - 1))?;
                let staged = self.space.allocate(piece.len())?;
                staged.span().copy_from(source.slice(piece.start, piece.len()));
                send(stream, (&staged, 0), (target, offset + piece.start), piece.len())?;
            }
            Ok(())
        });
        end?.wait()
    }

    /// Stages `size` bytes of `source` from `offset` on. `receive` is given each piece and its place among them.
    pub fn download(
        &self,
        source: &Arc<Memory>,
        offset: usize,
        size: usize,
        mut receive: impl FnMut(usize, Span<'_>),
    ) -> Result<()> {
        let end = self.with_stream(|stream| {
            let (mut pieces, mut under_way) = (pieces(size, STAGED_PIECE), VecDeque::new());
            loop {
                for piece in pieces.by_ref().take(DEPTH - under_way.len()) {
                    let staged = self.space.allocate(piece.len())?;
                    let seqno = send(stream, (source, offset + piece.start), (&staged, 0), piece.len())?;
                    under_way.push_back((seqno, piece.start, staged));
                }
                let Some((seqno, start, staged)) = under_way.pop_front() else {
                    return Ok(());
                };
                stream.wait(seqno)?;
                receive(start, staged.span());
            }
        });
        end.map(drop)
    }

    /// Lends `work` a stream of its own, and gives the end of all that it has added. If it fails, that has ended.
    fn with_stream(&self, work: impl FnOnce(&Arc<Stream>) -> Result<()>) -> Result<Fence> {
        let idle = self.idle.lock().pop().filter(|stream| stream.check().is_ok());
        let stream = idle.map_or_else(
            || Stream::for_copies(&self.space, self.space.card().ok_or(Error::Hidden)?),
            Ok,
        )?;
        let worked = work(&stream);
        let end = stream.fence(stream.last_seqno()).to_owned();
        if worked.is_err() {
            end.wait()?;
        }
        self.idle.lock().push(stream);
        worked.map(|()| end)
    }
}

fn send(stream: &Arc<Stream>, source: Place<'_>, target: Place<'_>, size: usize) -> Result<u64> {
    let mut recorder = stream.record()?;
    let added = recorder.blit(source, target, size);
    let seqno = recorder.commit();
    stream.flush();
    added.and_then(|()| stream.check()).map(|()| seqno)
}
