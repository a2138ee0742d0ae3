//! Copies between system memory and VRAM on a discrete GPU's copy engine, while kernels run on.
//!
//! The engine reaches the application's own pages if i915 will pin them. Otherwise the bytes are staged in system
//! memory. Either way they go in pieces, so that the engine moves one while the CPU prepares the next. The caller
//! ensures that no batch is using them.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use niobe_host::{Mutex, rank};

use crate::encoding::FenceWords;
use crate::kmd::{Engine, HardwareContext, Object, Priority};
use crate::{Adapter, AddressSpace, Encoder, Error, Fence, Memory, Result, Span, Stream};

/// Large enough that a batch for each costs little, and small enough to stay in the CPU's cache.
const STAGED_PIECE: usize = 2 << 20;
/// How many staged pieces are under way at once.
const DEPTH: usize = 3;
/// The most pieces in which pages are pinned. The engine waits only for the first.
const PINNED_PIECES: usize = 4;
const LEAST_PINNED_PIECE: usize = 8 << 20;

/// An address space on `adapters`, which are numbered in this order. The copy engine moves its memory back to VRAM.
pub fn create_address_space(adapters: impl Iterator<Item = &'static Adapter>) -> Result<Arc<AddressSpace>> {
    AddressSpace::new(adapters, copy_objects).map(Arc::new)
}

/// It runs under a stream's lock, so it has a hardware context of its own instead of a stream.
fn copy_objects(space: &Arc<AddressSpace>, gpu: usize, ends: [(&Object, u64); 2], size: usize) -> Result<()> {
    let words = FenceWords::new(space)?;
    let mut encoder = Encoder::new(space, gpu, Engine::Copy, Some(words.clone()))?;
    encoder.blit_objects(ends, size)?;
    encoder.close();
    let context = HardwareContext::new(&space.gpu(gpu).vm, Engine::Copy, Priority::default())?;
    let done = context.new_syncobj()?;
    for batch in &encoder.closed {
        context.submit(&batch.objects, batch.commands.clone(), [], &done)?;
        done.wait_for_end();
        if !words.show(batch.seqno) {
            return Err(Error::Hang);
        }
    }
    Ok(())
}

/// The copy engine of one address space's discrete GPU.
#[derive(Debug)]
pub struct CopyEngine {
    space: Arc<AddressSpace>,
    /// The streams that no thread is adding to.
    idle: Mutex<Vec<Arc<Stream>>, rank::StreamPool>,
    /// The host address that last could not be pinned. Each try costs a hardware context.
    refused: AtomicUsize,
}

/// Which way bytes go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Direction {
    ToDevice,
    ToHost,
}

/// Memory and an offset in it.
type Place<'a> = (&'a Arc<Memory>, usize);

fn pieces(size: usize, piece: usize) -> impl Iterator<Item = Range<usize>> {
    (0..size)
        .step_by(piece)
        .map(move |start| start..size.min(start + piece))
}

impl CopyEngine {
    /// It makes no ioctl before its first use.
    pub fn new(space: Arc<AddressSpace>) -> Self {
        Self {
            space,
            idle: Mutex::default(),
            refused: AtomicUsize::new(0),
        }
    }

    /// The space that it serves.
    pub fn space(&self) -> &Arc<AddressSpace> {
        &self.space
    }

    /// The streams on which copies may be running with no thread to wait for them.
    pub fn streams(&self) -> Vec<Arc<Stream>> {
        self.idle.lock().clone()
    }

    /// Starts a copy between the application's own pages and `vram`, and gives its end. If i915 will not pin
    /// them, it gives nothing, and leaves nothing running.
    pub fn start(&self, direction: Direction, host: Span<'static>, vram: Place<'_>) -> Option<Fence> {
        if self.refused.load(Ordering::Relaxed) == host.address() || self.space.reaches(host) {
            return None;
        }
        let started = self.with_stream(|stream| {
            // Make room for every piece, and for one that is split, so that every execbuffer is made, and any `EFAULT`
            // seen, before this returns.
            let may_stay = (FenceWords::COUNT - PINNED_PIECES - 1) as u64;
            stream.wait(stream.last_seqno().saturating_sub(may_stay))?;
            for piece in pieces(host.len(), host.len().div_ceil(PINNED_PIECES).max(LEAST_PINNED_PIECE)) {
                let pages = self
                    .space
                    .userptr_for_transfer(host.slice(piece.start, piece.len()), direction == Direction::ToHost)?;
                let (near, far) = ((&pages, 0), (vram.0, vram.1 + piece.start));
                let (source, target) = if direction == Direction::ToDevice {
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

    /// Calls `work` with an idle stream, and returns the fence of what it has added. After a failure nothing is left running.
    fn with_stream(&self, work: impl FnOnce(&Arc<Stream>) -> Result<()>) -> Result<Fence> {
        let idle = self.idle.lock().pop().filter(|stream| stream.check().is_ok());
        let stream = idle.map_or_else(
            || Stream::for_copies(&self.space, self.space.vram_gpu().ok_or(Error::DeviceLocal)?),
            Ok,
        )?;
        let worked = work(&stream);
        let end = stream.last_fence().to_owned();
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
