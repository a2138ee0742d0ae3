//! The table of maps that each buffer, image and SVM allocation has.
//!
//! A map is *open* between the calls that enqueue it and its unmap, which is what the API counts and checks. A map of
//! SVM in VRAM is also *in effect* between the two commands. For that time the shadow pages of its range hold the
//! newest bytes, which other commands must allow for.

use std::ops::Range;

use niobe_host::Mutex;
use opencl_sys::*;

use super::image::Pixels;
use super::{MemFlags, Operand};
use crate::{Result, Span};

/// The staging memory of smaller maps is recycled well enough as any memory is.
const SMALLEST_SPARE: usize = 64 << 20;

/// What a map is for.
#[derive(Clone, Copy, Debug)]
pub struct MapAccess {
    /// The host must see the present contents.
    pub sees: bool,
    /// The host may change them.
    pub changes: bool,
}

impl MapAccess {
    /// Checks the map flags `bits`. None means reading and writing.
    pub fn new(bits: cl_map_flags) -> Result<Self> {
        let is_valid = bits == CL_MAP_WRITE_INVALIDATE_REGION || bits & !(CL_MAP_READ | CL_MAP_WRITE) == 0;
        ensure!(
            is_valid,
            CL_INVALID_VALUE,
            "the map flags {bits:#x} are unknown or contradict each other"
        );
        Ok(Self {
            sees: bits != CL_MAP_WRITE_INVALIDATE_REGION,
            changes: bits != CL_MAP_READ,
        })
    }

    /// Like [`MapAccess::new`], for an object with `flags`.
    pub fn of(bits: cl_map_flags, flags: MemFlags) -> Result<Self> {
        let access = Self::new(bits)?;
        if bits & CL_MAP_READ != 0 {
            flags.check_host_read()?;
        }
        if bits & !CL_MAP_READ != 0 {
            flags.check_host_write()?;
        }
        Ok(access)
    }
}

/// What the application sees through a map.
#[derive(Clone)]
pub enum View {
    /// The object's own memory.
    Direct,
    /// A range of the object, and the copy of it.
    Bytes(Box<[Operand; 2]>),
    /// The same for a region of an image.
    Pixels(Box<[Pixels; 2]>),
}

/// An open map.
#[derive(Clone)]
pub struct Map {
    /// The addresses that the application was given.
    pub range: Range<usize>,
    pub access: MapAccess,
    pub view: View,
}

/// The maps of one object or allocation.
#[derive(Default)]
pub struct Maps(Mutex<Table>);

#[derive(Default)]
struct Table {
    open: Vec<Map>,
    /// The addresses of each map in effect, and whether it is for writing.
    in_effect: Vec<(Range<usize>, bool)>,
    /// The view of the last large map to end. Fresh pages would cost the next map of that range more than its bytes do.
    spare: Option<Box<[Operand; 2]>>,
}

impl Maps {
    /// How many are open.
    pub fn count(&self) -> usize {
        self.0.lock().open.len()
    }

    #[inline(always)]
    pub(crate) fn open(&self, map: Map) {
        self.0.lock().open.push(map);
    }

    /// Takes out the latest open map at `address`.
    #[inline(always)]
    pub(crate) fn close(&self, address: usize) -> Option<Map> {
        let open = &mut self.0.lock().open;
        Some(open.remove(open.iter().rposition(|map| map.range.start == address)?))
    }

    /// Keeps the view of a map that has ended, if it is large.
    pub(crate) fn recycle(&self, view: View) {
        if let View::Bytes(pair) = view
            && pair[0].span().len() >= SMALLEST_SPARE
        {
            let replaced = self.0.lock().spare.replace(pair);
            drop(replaced);
        }
    }

    /// The kept view, if it is of the bytes `own`.
    pub(crate) fn take_spare(&self, own: Span<'_>) -> Option<Box<[Operand; 2]>> {
        let spare = self.0.lock().spare.take()?;
        (spare[0].span().range() == own.range()).then_some(spare)
    }

    pub(crate) fn begin_effect(&self, range: Range<usize>, is_for_writing: bool) {
        self.0.lock().in_effect.push((range, is_for_writing));
    }

    pub(crate) fn end_effect(&self, range: Range<usize>, is_for_writing: bool) {
        let (in_effect, entry) = (&mut self.0.lock().in_effect, (range, is_for_writing));
        if let Some(index) = in_effect.iter().position(|own| *own == entry) {
            in_effect.swap_remove(index);
        }
    }

    /// The parts of `span` under maps in effect, as disjoint offsets in rising order.
    pub(crate) fn mapped_within(&self, span: Span<'_>, only_for_writing: bool) -> Vec<Range<usize>> {
        let offset = |address: usize| address.saturating_sub(span.address()).min(span.len());
        let mut parts = Vec::new();
        for (range, is_for_writing) in &self.0.lock().in_effect {
            let part = offset(range.start)..offset(range.end);
            if !part.is_empty() && (*is_for_writing || !only_for_writing) {
                parts.push(part);
            }
        }
        parts.sort_unstable_by_key(|part| part.start);
        parts.dedup_by(|next, merged| {
            let touches = next.start <= merged.end;
            if touches {
                merged.end = merged.end.max(next.end);
            }
            touches
        });
        parts
    }
}
