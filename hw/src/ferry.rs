//! Carries bytes between the CPU and hidden memory.
//!
//! They go in pieces through plain memory. The card's copy engine moves one piece while the CPU copies the next, and
//! kernels run on meanwhile. The caller waits, and sees to it that no batch is using the hidden bytes.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use niobe_host::Mutex;

use crate::{Error, Memory, Result, Space, Span, Stream};

/// Large enough that a batch for each costs little, and small enough to stay in the CPU's cache.
const PIECE: usize = 2 << 20;
/// How many pieces are under way at once.
const DEPTH: usize = 3;

/// The way to and from one space's hidden memory.
#[derive(Debug)]
pub struct Ferry {
    space: Arc<Space>,
    idle: Mutex<Vec<Arc<Stream>>>,
}

fn pieces(size: usize) -> impl Iterator<Item = Range<usize>> {
    (0..size).step_by(PIECE).map(move |start| start..size.min(start + PIECE))
}

impl Ferry {
    /// It takes nothing from the kernel before its first use.
    pub fn new(space: Arc<Space>) -> Self {
        Self { space, idle: Mutex::default() }
    }

    /// The space that it serves.
    #[inline]
    pub fn space(&self) -> &Arc<Space> {
        &self.space
    }

    /// Writes `source` to `target` from `offset` on.
    pub fn upload(&self, source: Span<'_>, target: &Arc<Memory>, offset: usize) -> Result<()> {
        self.with_stream(|stream| {
            for piece in pieces(source.len()) {
                stream.wait(stream.last_seqno().saturating_sub(DEPTH as u64 - 1))?;
                let staged = self.space.allocate(piece.len())?;
                staged.span().copy_from(source.slice(piece.start, piece.len()));
                send(stream, (&staged, 0), (target, offset + piece.start), piece.len())?;
            }
            Ok(())
        })
    }

    /// Reads `size` bytes of `source` from `offset` on. `receive` is given each piece and its place among them.
    pub fn download(
        &self,
        source: &Arc<Memory>,
        offset: usize,
        size: usize,
        mut receive: impl FnMut(usize, Span<'_>),
    ) -> Result<()> {
        self.with_stream(|stream| {
            let (mut pieces, mut under_way) = (pieces(size), VecDeque::new());
            loop {
                for piece in pieces.by_ref().take(DEPTH - under_way.len()) {
                    let staged = self.space.allocate(piece.len())?;
                    let seqno = send(stream, (source, offset + piece.start), (&staged, 0), piece.len())?;
                    under_way.push_back((seqno, piece.start, staged));
                }
                let Some((seqno, start, staged)) = under_way.pop_front() else { return Ok(()) };
                stream.wait(seqno)?;
                receive(start, staged.span());
            }
        })
    }

    /// Lends `work` a stream of its own, and waits for all that it has added, even if it fails.
    fn with_stream(&self, work: impl FnOnce(&Arc<Stream>) -> Result<()>) -> Result<()> {
        let idle = self.idle.lock().pop();
        let stream =
            idle.map_or_else(|| Stream::for_copies(&self.space, self.space.card().ok_or(Error::Hidden)?), Ok)?;
        let worked = work(&stream);
        stream.wait(stream.last_seqno())?;
        self.idle.lock().push(stream);
        worked
    }
}

fn send(
    stream: &Arc<Stream>,
    source: (&Arc<Memory>, usize),
    target: (&Arc<Memory>, usize),
    size: usize,
) -> Result<u64> {
    let mut recorder = stream.record()?;
    recorder.blit(source, target, size)?;
    let seqno = recorder.commit();
    stream.flush();
    Ok(seqno)
}
