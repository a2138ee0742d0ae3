//! Accesses by all lanes of a vector, with one bounds check for them all.

use super::Window;
use crate::step::{HALF, Host, LANES, Lane, lanes_in};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pattern {
    /// All lanes are enabled and access one element after another.
    Contiguous,
    /// The first eight do, and the others are disabled.
    ContiguousHalf,
    Uniform,
    Scattered,
}

/// An offset for each lane, after each of which `extent` bytes lie inside a window.
///
/// A disabled lane has the offset of the first enabled one.
#[derive(Clone, Copy)]
pub struct Reach<'a> {
    window: Window<'a>,
    offsets: [u32; LANES],
    mask: u16,
    extent: u64,
    pattern: Pattern,
}

impl<'a> Window<'a> {
    /// Checks the lanes of a `mask` that is not empty, for elements of type `T`.
    #[inline(always)]
    pub fn reach<T>(self, host: impl Host, offsets: [u32; LANES], mask: u16, extent: u64) -> Option<Reach<'a>> {
        let last = u32::try_from(self.size.checked_sub(extent)?).ok()?;
        if host.above(offsets, [last; LANES]) & mask != 0 {
            return None;
        }
        let reach = |offsets, pattern| {
            Some(Reach {
                window: self,
                offsets,
                mask,
                extent,
                pattern,
            })
        };
        let in_step = host.contiguous::<T>(offsets) & mask;
        if in_step == u16::MAX {
            return reach(offsets, Pattern::Contiguous);
        }
        let first = [offsets[lanes_in(mask).next()?]; LANES];
        let offsets = host.blend(mask, offsets, first);
        match (mask, in_step) {
            (0x00ff, 0x00ff) => reach(offsets, Pattern::ContiguousHalf),
            _ if host.equal(offsets, first) == u16::MAX => reach(offsets, Pattern::Uniform),
            _ => reach(offsets, Pattern::Scattered),
        }
    }
}

impl Reach<'_> {
    /// The address of a lane's element, which is inside the window.
    #[inline(always)]
    fn elements<T>(&self, displacement: u32) -> impl Fn(usize) -> *mut T {
        assert!(u64::from(displacement) + size_of::<T>() as u64 <= self.extent);
        let start = self.window.start.wrapping_add(displacement as usize);
        move |lane| start.wrapping_add(self.offsets[lane] as usize).cast()
    }

    /// The elements that lie `displacement` bytes after the offsets.
    #[inline(always)]
    pub fn read<T: Lane>(&self, displacement: u32) -> [T; LANES] {
        let (element, first) = (
            self.elements::<T>(displacement),
            u64::from(self.offsets[0]) + u64::from(displacement),
        );
        let whole = match self.pattern {
            Pattern::Contiguous => self.window.read(first),
            Pattern::ContiguousHalf => self.window.read(first).map(|half: [T; HALF]| bytemuck::cast([half; 2])),
            Pattern::Uniform => self.window.read(first).map(|value| [value; LANES]),
            Pattern::Scattered => None,
        };
        whole.unwrap_or_else(
            #[inline(always)]
            || {
                let mut lanes = [T::zeroed(); LANES];
                for lane in 0..LANES {
                    // SAFETY: the element is inside the window, and any bytes are a valid `T`.
                    lanes[lane] = unsafe { element(lane).read_unaligned() };
                }
                lanes
            },
        )
    }

    /// Writes the enabled lanes in order, if the window is writable.
    #[inline(always)]
    pub fn write<T: Lane>(&self, displacement: u32, lanes: [T; LANES]) {
        let (element, first) = (
            self.elements::<T>(displacement),
            u64::from(self.offsets[0]) + u64::from(displacement),
        );
        match self.pattern {
            Pattern::Contiguous => _ = self.window.write(first, lanes),
            Pattern::ContiguousHalf => _ = self.window.write(first, bytemuck::cast::<_, [[T; HALF]; 2]>(lanes)[0]),
            _ if self.window.writable_size == 0 => {}
            // SAFETY: each element is inside the window, which is writable.
            _ => lanes_in(self.mask).for_each(|lane| unsafe { element(lane).write_unaligned(lanes[lane]) }),
        }
    }

    /// Calls `visit` with the offset and size of runs that together cover `size` bytes after each lane's offset.
    #[inline(always)]
    pub fn for_each_run(&self, size: u64, mut visit: impl FnMut(u64, u64)) {
        let (first_lanes, last) = match self.pattern {
            Pattern::Contiguous => (1, LANES - 1),
            Pattern::ContiguousHalf => (1, HALF - 1),
            Pattern::Uniform => (1, 0),
            Pattern::Scattered => (self.mask, 0),
        };
        let size = size + u64::from(self.offsets[last].wrapping_sub(self.offsets[0]));
        for lane in lanes_in(first_lanes) {
            visit(self.offsets[lane].into(), size);
        }
    }
}
