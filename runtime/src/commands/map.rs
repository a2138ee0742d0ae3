//! Maps and unmaps of buffers, images and SVM.
//!
//! A map that shows the object's own memory only waits. VRAM, tiled images and host pointers that could not be used in
//! place are shown through a copy, which the map fills and the unmap writes back.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use niobe_commands::tiling::Tiling;
use niobe_hw::{Encoder, Fence, Memory};
use opencl_sys::CL_INVALID_VALUE;

use super::{Copy, ImageCopy, Side, shadow};
use crate::builtin::Builtins;
use crate::memory::image::{ImageRef, Pitches, Pixels, Region};
use crate::memory::{Map, MapAccess, Maps, Operand, Part, View, shared};
use crate::scheduling::{Admitted, BoxedCommand, Command, EnqueueOptions, Executor, Keeping, Marker};
use crate::{Event, Mem, Queue, Ref, Result, Span};

type Enqueued = Option<Ref<Event>>;

/// Enqueues a map of a buffer, and returns its address.
pub fn buffer(
    queue: &Ref<Queue>,
    options: EnqueueOptions<'_>,
    mem: &Mem,
    access: MapAccess,
    offset: usize,
    size: usize,
) -> Result<(usize, Enqueued)> {
    ensure!(size > 0, CL_INVALID_VALUE, "the region to map is empty");
    mem.check_range(offset, size)?;
    let own = mem.memory().span().slice(offset, size);
    let host = mem.host().map(|host| host.span.slice(offset, size));
    let (range, view) = if mem.host().map_or(mem.memory().is_device_local(), |host| host.is_copied) {
        let pair = match mem.maps.take_spare(own) {
            Some(spare) => spare,
            None => with_copy(queue, mem.part(offset, size)?, host)?,
        };
        (pair[1].span().range(), View::Bytes(pair))
    } else {
        (host.unwrap_or(own).range(), View::Direct)
    };
    let address = range.start;
    let event = begin(queue, options, &mem.maps, mem.memory(), Map { range, access, view })?;
    Ok((address, event))
}

/// Enqueues a map of an image, and returns its address and pitches.
pub fn image(
    queue: &Ref<Queue>,
    options: EnqueueOptions<'_>,
    image: ImageRef<'_>,
    access: MapAccess,
    region: Region,
) -> Result<(usize, Pitches, Enqueued)> {
    let (own, description, mem) = (image.pixels(region)?, image.description(), image.mem);
    let (seen, is_copy) = match mem.host() {
        Some(host) => (
            Pixels::new(Operand::Host(host.span), description.host_layout(), own.region),
            host.is_copied,
        ),
        None if own.layout.rows.tiling == Tiling::Linear && mem.memory().is_plain() => (own.clone(), false),
        None => (own.staging(queue.context().space()?)?, true),
    };
    let pitches = match mem.host() {
        Some(_) => description.pitches,
        None => Pitches::of(description.shape.kind, seen.layout),
    };
    let address = seen.memory.span().address() + seen.layout.offset(seen.region.origin);
    let range = address..address + seen.layout.extent(seen.region.size);
    let view = if is_copy {
        View::Pixels(Box::new([own, seen]))
    } else {
        View::Direct
    };
    let event = begin(queue, options, &mem.maps, mem.memory(), Map { range, access, view })?;
    Ok((address, pitches, event))
}

/// Enqueues a map of SVM.
pub fn svm(
    queue: &Ref<Queue>,
    options: EnqueueOptions<'_>,
    access: MapAccess,
    span: Span<'static>,
) -> Result<Enqueued> {
    let (range, operand) = (span.range(), shared::operand(queue.context(), span)?);
    let (Operand::Gpu(own), Some(maps)) = (operand, shared::maps_at(queue.context(), range.start)) else {
        return Queue::enqueue(queue, options, Marker);
    };
    let (memory, view) = (own.memory.clone(), View::Bytes(with_copy(queue, own, Some(span))?));
    begin(queue, options, &maps, &memory, Map { range, access, view })
}

/// Enqueues the end of the map of a buffer or an image at `address`.
pub fn unmap(queue: &Ref<Queue>, options: EnqueueOptions<'_>, mem: &Mem, address: usize) -> Result<Enqueued> {
    let Some(map) = mem.maps.close(address) else {
        fail!(CL_INVALID_VALUE, "{address:#x} is not a map of the object");
    };
    let (view, admitted) = end(queue, options, &mem.maps, mem.memory(), map)?;
    mem.maps.recycle(view);
    admitted.finish()
}

/// Enqueues the end of the map of SVM at `address`.
pub fn unmap_svm(queue: &Ref<Queue>, options: EnqueueOptions<'_>, address: usize) -> Result<Enqueued> {
    if let Some(maps) = shared::maps_at(queue.context(), address)
        && let Some(allocation) = shared::find(queue.context(), address)
        && let Some(map) = maps.close(address)
    {
        return end(queue, options, &maps, &allocation.memory, map)?.1.finish();
    }
    Queue::enqueue(queue, options, Marker)
}

/// `own`, and the place for the copy of it: the application's memory `host` if there is any.
fn with_copy(queue: &Queue, own: Part, host: Option<Span<'static>>) -> Result<Box<[Operand; 2]>> {
    let own = Operand::Gpu(own);
    let copy = match host {
        // The GPU can fill shadow pages by itself, if they can be pinned.
        Some(host) if host.address() == own.span().address() => {
            shadow::pin(&Builtins::of(queue)?, own.part()).map_or(Operand::Host(host), Operand::Gpu)
        }
        Some(host) => Operand::Host(host),
        None => own.staging(queue.context().space()?)?,
    };
    Ok(Box::new([own, copy]))
}

/// The transfer from one side of `view` to the other, if it has two.
fn transfer(queue: &Queue, view: &View, [from, to]: [usize; 2]) -> Result<BoxedCommand> {
    Ok(match view {
        View::Direct => Box::new(Marker),
        View::Bytes(pair) => Box::new(Copy::for_map(queue, pair[from].clone(), pair[to].clone())?),
        View::Pixels(pair) => Box::new(ImageCopy::for_map(queue, pair[from].clone(), pair[to].clone())?),
    })
}

#[inline(always)]
fn begin(
    queue: &Ref<Queue>,
    options: EnqueueOptions<'_>,
    maps: &Maps,
    memory: &Arc<Memory>,
    map: Map,
) -> Result<Enqueued> {
    let admitted = match &map.view {
        View::Direct if memory.is_foreign() => {
            Queue::admit_owned(queue, options, CpuAccess(memory.clone(), Memory::begin_cpu_access))
        }
        View::Direct => Queue::admit_owned(queue, options, Marker),
        view => {
            let mut fill = transfer(queue, if map.access.sees { view } else { &View::Direct }, [0, 1])?;
            if let Some(effect) = Effect::of(queue, &map) {
                let own = match view {
                    View::Bytes(pair) if map.access.sees => Some((pair[0].part().clone(), Builtins::of(queue)?)),
                    _ => None,
                };
                fill = Box::new(ShadowMap {
                    fill,
                    effect,
                    own,
                    skips_written: AtomicBool::new(false),
                });
            }
            Queue::admit(queue, options, fill, Ok)
        }
    }?;
    maps.open(map);
    admitted.finish()
}

/// Gives back the view of `map`, which is opened again if the unmap is refused.
#[inline(always)]
fn end(
    queue: &Ref<Queue>,
    options: EnqueueOptions<'_>,
    maps: &Maps,
    memory: &Arc<Memory>,
    map: Map,
) -> Result<(View, Admitted)> {
    // Held commands may still have to read what the map shows.
    let keep = || -> BoxedCommand { Box::new(Keeping((memory.clone(), map.view.clone()))) };
    let admit = || match &map.view {
        View::Direct if memory.is_foreign() => {
            Queue::admit_owned(queue, options, CpuAccess(memory.clone(), Memory::end_cpu_access))
        }
        View::Direct => Queue::admit(queue, options, Marker, |_| Ok(keep())),
        view => {
            let mut write_back = if map.access.changes {
                transfer(queue, view, [1, 0])?
            } else {
                keep()
            };
            if let Some(effect) = Effect::of(queue, &map) {
                write_back = Box::new(ShadowUnmap { write_back, effect });
            }
            Queue::admit(queue, options, write_back, Ok)
        }
    };
    match admit() {
        Ok(admitted) => Ok((map.view, admitted)),
        Err(error) => {
            maps.open(map);
            Err(error)
        }
    }
}

/// Tells a dma-buf's exporter that the CPU's access begins or ends.
struct CpuAccess(Arc<Memory>, fn(&Memory) -> niobe_hw::Result<()>);

impl Command for CpuAccess {
    fn executor(&self, _: bool) -> Executor {
        Executor::Cpu
    }

    fn run(&self) -> Result<()> {
        Ok(self.1(&self.0)?)
    }
}

/// The entry that a map of shadow pages has in their allocation's table while it is in effect.
struct Effect {
    maps: Arc<Maps>,
    range: Range<usize>,
    is_for_writing: bool,
}

impl Effect {
    fn of(queue: &Queue, map: &Map) -> Option<Self> {
        Some(Self {
            maps: shared::maps_at(queue.context(), map.range.start)?,
            range: map.range.clone(),
            is_for_writing: map.access.changes,
        })
    }

    fn end(&self) {
        self.maps.end_effect(self.range.clone(), self.is_for_writing);
    }
}

/// A map of shadow pages. It ends on the CPU, and takes effect there once its bytes have arrived.
struct ShadowMap {
    fill: BoxedCommand,
    effect: Effect,
    /// The VRAM that it shows, if it is a range whose contents are wanted.
    own: Option<(Part, Builtins)>,
    /// Whether the host may have written some of it through another map, so that only the rest is filled.
    skips_written: AtomicBool,
}

impl Command for ShadowMap {
    fn executor(&self, busy: bool) -> Executor {
        let is_written = |(own, _): &(Part, _)| !self.effect.maps.mapped_within(own.span(), true).is_empty();
        let skips_written = self.own.as_ref().is_some_and(is_written);
        self.skips_written.store(skips_written, Ordering::Relaxed);
        match self.fill.executor(busy) {
            Executor::Gpu | Executor::GpuThenCpu if !skips_written => Executor::GpuThenCpu,
            _ => Executor::Cpu,
        }
    }

    fn encode(&self, encoder: &mut Encoder) -> Result<()> {
        self.fill.encode(encoder)
    }

    fn run(&self) -> Result<()> {
        let (effect, maps) = (&self.effect, &self.effect.maps);
        match &self.own {
            Some((own, builtins)) if self.skips_written.load(Ordering::Relaxed) => {
                let (mut start, mut written) = (0, maps.mapped_within(own.span(), true));
                written.push(own.size..own.size);
                for written in written {
                    let gap = own.span().slice(start, written.start - start);
                    let receive = |at, piece: Span<'_>| gap.slice(at, piece.len()).copy_from(piece);
                    let engine = builtins.copy_engine();
                    engine.download(&own.memory, own.offset + start, gap.len(), receive)?;
                    start = written.end;
                }
            }
            _ => self.fill.run()?,
        }
        maps.begin_effect(effect.range.clone(), effect.is_for_writing);
        Ok(())
    }
}

/// The end of such a map. Every command that is dispatched after it finds the newest bytes in VRAM.
struct ShadowUnmap {
    write_back: BoxedCommand,
    effect: Effect,
}

impl Command for ShadowUnmap {
    fn executor(&self, busy: bool) -> Executor {
        self.write_back.executor(busy)
    }

    fn encode(&self, encoder: &mut Encoder) -> Result<()> {
        self.write_back.encode(encoder)?;
        self.effect.end();
        Ok(())
    }

    fn start_copy(&self) -> Option<Fence> {
        let copy = self.write_back.start_copy()?;
        self.effect.end();
        Some(copy)
    }

    fn run(&self) -> Result<()> {
        self.write_back.run()?;
        self.effect.end();
        Ok(())
    }
}
