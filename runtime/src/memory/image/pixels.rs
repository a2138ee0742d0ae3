//! Boxes of bytes in any layout, and the CPU's copies between them.

use std::sync::Arc;

use niobe_commands::tiling::{Area, Tiling};
use niobe_hw::AddressSpace;

use super::{Layout, Region};
use crate::memory::{Operand, Part};
use crate::{Result, Span};

/// How many rows pass through the CPU's scratch memory at a time.
const BAND: usize = Tiling::Y.tile_height();

/// A slice of a box, a first row and the most rows.
type Band = [usize; 3];

/// One side of a transfer: a box of bytes, rows and slices that lies inside its memory.
#[derive(Clone)]
pub struct Pixels {
    pub(crate) memory: Operand,
    pub(crate) layout: Layout,
    pub(crate) region: Region,
}

impl Pixels {
    pub(crate) fn new(memory: Operand, layout: Layout, region: Region) -> Self {
        Self { memory, layout, region }
    }

    /// The memory from the box's slice `z` on, and the area there of its rows from `y` on, `count` at most.
    fn slice(&self, z: usize, y: usize, count: usize) -> (Span<'_>, Area) {
        let (Region { origin, size, .. }, span) = (self.region, self.memory.span());
        let start = self.layout.offset([0, 0, origin[2] + z]);
        let area = Area {
            x: origin[0]..origin[0] + size[0],
            y: origin[1] + y..origin[1] + size[1].min(y + count),
        };
        (span.slice(start, span.len() - start), area)
    }

    /// Calls `copy` with each contiguous run of a band, and its offset in linear rows that lie `pitch` apart.
    fn for_each_run(&self, [z, y, count]: Band, pitch: usize, mut copy: impl FnMut(Span<'_>, usize)) {
        let (span, area) = self.slice(z, y, count);
        self.layout.rows.for_each_run(&area, pitch, |tiled, linear, length| {
            copy(span.slice(tiled, length), linear)
        });
    }

    fn read(&self, band: Band, rows: &mut [u8], pitch: usize) {
        self.for_each_run(band, pitch, |run, at| run.read(&mut rows[at..][..run.len()]));
    }

    /// Overwrites a band with `rows`. A pitch of 0 repeats one row.
    pub(crate) fn write(&self, band: Band, rows: &[u8], pitch: usize) {
        self.for_each_run(band, pitch, |run, at| run.write(&rows[at..][..run.len()]));
    }

    /// In a linear layout, the memory from the first byte of the box's slice `z` on.
    fn plain_slice(&self, z: usize) -> Span<'_> {
        let (span, area) = self.slice(z, 0, 1);
        let start = self.layout.rows.offset(area.x.start, area.y.start);
        span.slice(start, span.len() - start)
    }

    fn bands(&self) -> impl Iterator<Item = Band> {
        let [_, rows, slices] = self.region.size;
        (0..slices).flat_map(move |z| (0..rows).step_by(BAND).map(move |y| [z, y, BAND]))
    }

    /// The number of its bytes.
    pub(crate) fn size(&self) -> usize {
        self.region.size.iter().product()
    }

    /// Overwrites it with `source`, which has the same size.
    pub(crate) fn copy_from(&self, source: &Self) {
        let [bytes, rows, slices] = self.region.size;
        let (to, from) = (self.memory.span(), source.memory.span());
        let are_apart = to.address() >= from.address() + from.len() || from.address() >= to.address() + to.len();
        if are_apart && source.layout.rows.tiling == Tiling::Linear {
            for z in 0..slices {
                let linear = source.plain_slice(z);
                self.for_each_run([z, 0, rows], source.layout.rows.pitch, |run, at| {
                    run.copy_from(linear.slice(at, run.len()))
                });
            }
        } else if are_apart && self.layout.rows.tiling == Tiling::Linear {
            for z in 0..slices {
                let linear = self.plain_slice(z);
                source.for_each_run([z, 0, rows], self.layout.rows.pitch, |run, at| {
                    linear.slice(at, run.len()).copy_from(run)
                });
            }
        } else {
            let mut scratch = vec![0; bytes * rows.min(BAND)];
            for band in self.bands() {
                source.read(band, &mut scratch, bytes);
                self.write(band, &scratch, bytes);
            }
        }
    }

    /// Like [`Pixels::copy_from`], but writes only the bands that differ.
    pub(crate) fn refresh_from(&self, source: &Self) {
        let [bytes, rows, _] = self.region.size;
        let [mut old, mut new] = [(); 2].map(|()| vec![0; bytes * rows.min(BAND)]);
        for band in self.bands() {
            self.read(band, &mut old, bytes);
            source.read(band, &mut new, bytes);
            if old != new {
                self.write(band, &new, bytes);
            }
        }
    }

    /// New system memory for as many bytes, in linear rows without gaps.
    pub(crate) fn staging(&self, space: &Arc<AddressSpace>) -> Result<Self> {
        let size @ [bytes, rows, _] = self.region.size;
        let memory = Operand::Gpu(Part::whole(space.allocate(self.size())?));
        let layout = Layout::linear(bytes, bytes * rows);
        Ok(Self::new(memory, layout, Region::whole(size)))
    }
}
