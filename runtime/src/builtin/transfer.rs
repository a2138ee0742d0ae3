//! Copies and fills on the GPU.
//!
//! The target is split at cache lines. Its body is written in vectors, and the bytes before and after one by one.

use std::ops::Range;
use std::sync::Arc;

use niobe_hw::{CACHE_LINE, Encoder, Memory};

use super::Argument::{self, Value};
use super::{Builtins, LARGEST_SURFACE, in_pieces};
use crate::Result;
use crate::memory::{Part, Rect};

/// The size of the largest OpenCL type.
pub const LONGEST_PATTERN: usize = 128;
/// What one work-item of a vector kernel writes.
const ITEM_BYTES: usize = 32;
const GROUP_SIZE: u32 = 256;
const WORD: usize = size_of::<u32>();

/// The offsets in `target` of the head, the pieces of the body and the tail. Any of them may be empty.
fn split(target: &Part) -> (Range<usize>, impl Iterator<Item = Range<usize>>, Range<usize>) {
    let head = ((target.address().wrapping_neg() as usize) % CACHE_LINE).min(target.size);
    let tail = target.size - (target.size - head) % CACHE_LINE;
    let body = (head..tail)
        .step_by(LARGEST_SURFACE)
        .map(move |start| start..tail.min(start + LARGEST_SURFACE));
    (0..head, body, tail..target.size)
}

fn within<'a>(part: &'a Part, range: &Range<usize>) -> Argument<'a> {
    Argument::Memory(&part.memory, part.offset + range.start, range.len())
}

impl Builtins {
    /// Adds a copy between two ranges of one size that do not overlap.
    pub fn copy(&self, encoder: &mut Encoder, source: &Part, target: &Part) -> Result<()> {
        let (head, body, tail) = split(target);
        for piece in body {
            let shift = 8 * ((source.address() + piece.start as u64) % WORD as u64) as u32;
            let name = if shift == 0 { "copy_vectors" } else { "copy_shifted" };
            self.write_vectors(encoder, name, within(source, &piece), target, &piece, shift)?;
        }
        [head, tail]
            .iter()
            .try_for_each(|edge| self.write_bytes(encoder, within(source, edge), target, edge))
    }

    /// Adds a fill of `target` with `pattern`, whose size divides the target's and [`LONGEST_PATTERN`].
    pub fn fill(&self, encoder: &mut Encoder, target: &Part, pattern: &[u8]) -> Result<()> {
        let (head, body, tail) = split(target);
        // The pattern is laid out from the body's start, and repeated so that the edges can be copied from it.
        let mut rotated: [u8; LONGEST_PATTERN] = std::array::from_fn(|index| pattern[index & (pattern.len() - 1)]);
        rotated.rotate_left(head.end);
        let repeated: Arc<Memory> = encoder.space().allocate(LONGEST_PATTERN)?;
        repeated.span().write(&rotated);
        for piece in body {
            let source = Argument::Memory(&repeated, 0, LONGEST_PATTERN);
            self.write_vectors(encoder, "fill_vectors", source, target, &piece, 0)?;
        }
        [head.clone(), tail].iter().try_for_each(|edge| {
            let phase = (edge.start + LONGEST_PATTERN - head.end) % LONGEST_PATTERN;
            self.write_bytes(encoder, Argument::Memory(&repeated, phase, edge.len()), target, edge)
        })
    }

    /// Adds a copy between two boxes of one size.
    pub fn copy_rect(
        &self,
        encoder: &mut Encoder,
        (source, from): (&Part, Rect),
        (target, to): (&Part, Rect),
    ) -> Result<()> {
        let extent = |size| from.within([0; 3], size).extent.max(to.within([0; 3], size).extent);
        in_pieces(from.size, extent, |origin, size| {
            let [from, to] = [from, to].map(|rect| rect.within(origin, size));
            let pitches = [from.pitches[0], from.pitches[1], to.pitches[0], to.pitches[1]];
            let starts = (source.address() as usize + from.start) | (target.address() as usize + to.start);
            let in_words = pitches
                .iter()
                .fold(starts | size[0], |all, pitch| all | pitch)
                .is_multiple_of(WORD);
            let (name, unit) = if in_words {
                ("copy_rect_words", WORD)
            } else {
                ("copy_rect_bytes", 1)
            };
            let global = [size[0] / unit, size[1], size[2]].map(|count| count as u32);
            let pitches = pitches.map(|pitch| (pitch / unit) as u32);
            let [source, target] = [(source, from), (target, to)]
                .map(|(part, rect)| within(part, &(rect.start..rect.start + rect.extent)));
            self.launch(encoder, name, global, None, &[source, target, Value(&pitches)])
        })
    }

    fn write_vectors(
        &self,
        encoder: &mut Encoder,
        name: &str,
        source: Argument<'_>,
        target: &Part,
        piece: &Range<usize>,
        shift: u32,
    ) -> Result<()> {
        let count = (piece.len() / ITEM_BYTES) as u32;
        let group = count.min(GROUP_SIZE);
        let arguments = [source, within(target, piece), Value(&[count]), Value(&[shift])];
        let global = [count.next_multiple_of(group), 1, 1];
        self.launch(encoder, name, global, Some([group, 1, 1]), &arguments)
    }

    fn write_bytes(
        &self,
        encoder: &mut Encoder,
        source: Argument<'_>,
        target: &Part,
        edge: &Range<usize>,
    ) -> Result<()> {
        if edge.is_empty() {
            return Ok(());
        }
        let size = [edge.len() as u32, 1, 1];
        self.launch(encoder, "copy_bytes", size, Some(size), &[source, within(target, edge)])
    }
}
