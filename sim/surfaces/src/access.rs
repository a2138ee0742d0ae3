//! Reading and writing texels at integer coordinates.

use niobe_commands::format::Components;
use niobe_commands::tiling::{Rows, Tiling};

use crate::lanes::{Color, LANES, Lanes, each, enabled, vectorised};
use crate::surface::{Source, Surface};
use crate::texel;

/// A position per lane on each of the three axes. Negative ones are huge, and so outside every surface.
pub type Position = [Lanes<u32>; 3];

impl Surface<'_> {
    /// Whether each lane's position is inside the surface.
    #[inline(always)]
    fn contains(&self, [x, y, z]: &Position) -> Lanes<bool> {
        let [width, height, depth] = self.geometry.size;
        each(|lane| (x[lane] < width) & (y[lane] < height) & (z[lane] < depth))
    }

    /// The offsets of the bytes `x` in the rows `y` of the slices `z`, all counted from the surface's origin.
    #[inline(always)]
    fn offsets(&self, x: &Lanes<u32>, y: &Lanes<u32>, z: &Lanes<u32>) -> Lanes<usize> {
        let geometry = &self.geometry;
        if geometry.large_tile.is_some() {
            // No surface is this large, and the lanes outside it must not overflow.
            let [x, y, z] = [x, y, z].map(|axis| axis.map(|value| value as usize % (1 << 20)));
            return each(|lane| geometry.offset(x[lane], y[lane], z[lane]));
        }
        let ([left, top], pitch) = (geometry.origin, geometry.rows.pitch as u32 as usize);
        let x = each(|lane| x[lane].wrapping_add(left) as usize);
        let y = each(|lane| {
            z[lane]
                .wrapping_mul(geometry.slice_rows)
                .wrapping_add(y[lane])
                .wrapping_add(top) as usize
        });
        // One loop per tiling, so that its divisions are by constants.
        match geometry.rows.tiling {
            Tiling::Linear => each(|lane| {
                Rows {
                    tiling: Tiling::Linear,
                    pitch,
                }
                .offset(x[lane], y[lane])
            }),
            Tiling::X => each(|lane| {
                Rows {
                    tiling: Tiling::X,
                    pitch,
                }
                .offset(x[lane], y[lane])
            }),
            Tiling::Y => each(|lane| {
                Rows {
                    tiling: Tiling::Y,
                    pitch,
                }
                .offset(x[lane], y[lane])
            }),
            Tiling::Four => each(|lane| {
                Rows {
                    tiling: Tiling::Four,
                    pitch,
                }
                .offset(x[lane], y[lane])
            }),
        }
    }

    /// The offsets of the texels at a position.
    #[inline(always)]
    fn texel_offsets(&self, [x, y, z]: &Position) -> Lanes<usize> {
        let shift = self.texel.size().trailing_zeros();
        self.offsets(&each(|lane| x[lane] << shift), y, z)
    }

    /// One `N`-byte value per lane, `skip` bytes after its offset.
    #[inline(always)]
    fn gather<const N: usize>(&self, offsets: &Lanes<usize>, skip: usize) -> Lanes<u32> {
        each(|lane| {
            let mut bytes = [0; 4];
            bytes[..N].copy_from_slice(&self.memory.read::<N>(offsets[lane] + skip));
            u32::from_le_bytes(bytes)
        })
    }

    /// The dwords of the texels at a position. A YUV texel is gathered into the bytes Y, U and V.
    #[inline(always)]
    fn texels(&self, position: &Position) -> [Lanes<u32>; 4] {
        let offsets = self.texel_offsets(position);
        let [x, y, _] = position;
        let mut dwords = [[0; LANES]; 4];
        match (self.texel.components, self.texel.size()) {
            (Components::Packed422 { y: luma, u, v }, _) => {
                let pair = self.gather::<4>(&each(|lane| offsets[lane].saturating_sub(x[lane] as usize % 2 * 2)), 0);
                let byte = |lane: usize, index: u8| pair[lane] >> (8 * index) & 0xFF;
                dwords[0] =
                    each(|lane| byte(lane, luma + x[lane] as u8 % 2 * 2) | byte(lane, u) << 8 | byte(lane, v) << 16);
            }
            (Components::Planar420, _) => {
                let at = self.offsets(
                    &each(|lane| x[lane] & !1),
                    &each(|lane| y[lane] / 2 + self.geometry.chroma_row),
                    &[0; LANES],
                );
                let (luma, chroma) = (self.gather::<1>(&offsets, 0), self.gather::<2>(&at, 0));
                dwords[0] = each(|lane| luma[lane] | chroma[lane] << 8);
            }
            (_, 1) => dwords[0] = self.gather::<1>(&offsets, 0),
            (_, 2) => dwords[0] = self.gather::<2>(&offsets, 0),
            (_, size) => {
                for (index, dword) in dwords.iter_mut().enumerate().take(size / 4) {
                    *dword = self.gather::<4>(&offsets, index * 4);
                }
            }
        }
        dwords
    }

    /// Hands `take` each component of the texels at a position, with `border` for those outside the surface.
    #[inline(always)]
    pub fn fetch(&self, position: &Position, border: &[u32; 4], mut take: impl FnMut(usize, Lanes<u32>)) {
        let (inside, dwords) = (self.contains(position), self.texels(position));
        for (component, &border) in border.iter().enumerate().take(self.components) {
            let values = texel::decode(self.texel, &dwords, component);
            take(component, each(|lane| if inside[lane] { values[lane] } else { border }));
        }
    }

    /// Arranges components as the red, green, blue and alpha that a kernel sees.
    #[inline(always)]
    pub fn channels(&self, components: &Color) -> Color {
        let mut channels = [[0; LANES]; 4];
        for (channel, source) in channels.iter_mut().zip(self.sources) {
            *channel = match source {
                Source::Component(component) => components[component],
                Source::Constant(bits) => [bits; LANES],
            };
        }
        channels
    }
}

vectorised! {
    /// The colours at a position. Outside the surface every stored component reads as zero.
    pub fn load(surface: &Surface, position: &Position) -> Color {
        let mut components = [[0; LANES]; 4];
        surface.fetch(position, &[0; 4], |component, values| components[component] = values);
        surface.channels(&components)
    }
}

vectorised! {
    /// Writes the colours of the lanes in `mask`, lowest lane first. Writes outside the surface are dropped.
    pub fn store(surface: &Surface, position: &Position, color: &Color, mask: u16) {
        let mut dwords = [[0; LANES]; 4];
        for component in 0..surface.components {
            texel::encode(surface.texel, &mut dwords, component, &color[surface.channel_of[component]]);
        }
        let (inside, offsets) = (surface.contains(position), surface.texel_offsets(position));
        for lane in enabled(mask).filter(|&lane| inside[lane]) {
            let bytes = [dwords[0][lane], dwords[1][lane], dwords[2][lane], dwords[3][lane]].map(u32::to_le_bytes);
            let bytes = bytes.as_flattened();
            // Constant lengths make each write a single move.
            match surface.texel.size() {
                1 => surface.memory.write(offsets[lane], &bytes[..1]),
                2 => surface.memory.write(offsets[lane], &bytes[..2]),
                4 => surface.memory.write(offsets[lane], &bytes[..4]),
                8 => surface.memory.write(offsets[lane], &bytes[..8]),
                _ => surface.memory.write(offsets[lane], bytes),
            }
        }
    }
}
