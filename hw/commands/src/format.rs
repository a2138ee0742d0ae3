//! Surface formats: the code that RENDER_SURFACE_STATE holds, and what a texel of each looks like.
//!
//! Only the formats that OpenCL can reach are listed. In all of them every component has the same width, and
//! components lie in memory in the order of the format's name.

/// How the bits of one component stand for a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numeric {
    /// An unsigned integer scaled to 0.0..=1.0.
    Unorm,
    /// A signed integer scaled to -1.0..=1.0.
    Snorm,
    /// Like `Unorm`, with the sRGB curve applied to all but alpha.
    Srgb,
    /// An unsigned integer.
    Uint,
    /// A signed integer.
    Sint,
    /// An IEEE half or single.
    Float,
}

impl Numeric {
    /// Whether a kernel sees integers, not floats.
    #[inline]
    pub const fn is_integer(self) -> bool {
        matches!(self, Self::Uint | Self::Sint)
    }
}

/// Which components a texel stores, in memory order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Components {
    /// Red.
    R,
    /// Red and green.
    Rg,
    /// Red, green, blue and alpha.
    Rgba,
    /// Blue, green, red and alpha.
    Bgra,
    /// Alpha.
    A,
    /// One value for red, green and blue.
    Luminance,
    /// One value for all four channels.
    Intensity,
    /// Luma, then one of the two chroma values that a pair of texels shares. The fields are byte positions in the pair.
    Packed422 {
        /// The first texel's luma; the second's is two bytes on.
        y: u8,
        /// Cb.
        u: u8,
        /// Cr.
        v: u8,
    },
    /// A plane of luma, above a plane of interleaved Cb and Cr with half the width and height.
    Planar420,
}

impl Components {
    /// How many components one texel occupies (in the first plane).
    #[inline]
    pub const fn count(self) -> usize {
        match self {
            Self::R | Self::A | Self::Luminance | Self::Intensity | Self::Planar420 => 1,
            Self::Rg | Self::Packed422 { .. } => 2,
            Self::Rgba | Self::Bgra => 4,
        }
    }

    /// For red, green, blue and alpha, the component that holds it. A missing colour reads as 0, missing alpha as 1.
    ///
    /// YUV texels count as the components Y, U and V, which the sampler returns in green, blue and red.
    pub const fn sources(self) -> [Option<usize>; 4] {
        match self {
            Self::R => [Some(0), None, None, None],
            Self::Rg => [Some(0), Some(1), None, None],
            Self::Rgba => [Some(0), Some(1), Some(2), Some(3)],
            Self::Bgra => [Some(2), Some(1), Some(0), Some(3)],
            Self::A => [None, None, None, Some(0)],
            Self::Luminance => [Some(0), Some(0), Some(0), None],
            Self::Intensity => [Some(0); 4],
            Self::Packed422 { .. } | Self::Planar420 => [Some(2), Some(0), Some(1), None],
        }
    }

    /// The channel (0 is red) from which a write takes `component`.
    pub fn channel_of(self, component: usize) -> Option<usize> {
        self.sources().iter().position(|&source| source == Some(component))
    }
}

/// The layout of one texel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Texel {
    /// What it stores.
    pub components: Components,
    /// The width of each component: 8, 16 or 32.
    pub bits: u32,
    /// What the bits mean.
    pub numeric: Numeric,
}

impl Texel {
    /// The size in bytes: a power of two up to 16.
    #[inline]
    pub const fn size(self) -> usize {
        self.components.count() * self.bits as usize / 8
    }
}

macro_rules! formats {
    ($($name:ident = $code:literal: $components:expr, $bits:literal, $numeric:ident;)*) => {
        /// A value of RENDER_SURFACE_STATE's format field, named as in Intel's manuals.
        #[allow(missing_docs, non_camel_case_types, reason = "the manuals' names say it all")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum SurfaceFormat {
            $($name = $code,)*
        }

        impl SurfaceFormat {
            /// Every format.
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            /// The format with this code, if it is a typed format that we know.
            pub const fn from_code(code: u32) -> Option<Self> {
                match code {
                    $($code => Some(Self::$name),)*
                    _ => None,
                }
            }

            /// The layout of a texel.
            pub const fn texel(self) -> Texel {
                use Components::*;
                match self {
                    $(Self::$name => Texel { components: $components, bits: $bits, numeric: Numeric::$numeric },)*
                }
            }
        }
    };
}

formats! {
    R32G32B32A32_FLOAT = 0x000: Rgba, 32, Float;
    R32G32B32A32_SINT = 0x001: Rgba, 32, Sint;
    R32G32B32A32_UINT = 0x002: Rgba, 32, Uint;
    R16G16B16A16_UNORM = 0x080: Rgba, 16, Unorm;
    R16G16B16A16_SNORM = 0x081: Rgba, 16, Snorm;
    R16G16B16A16_SINT = 0x082: Rgba, 16, Sint;
    R16G16B16A16_UINT = 0x083: Rgba, 16, Uint;
    R16G16B16A16_FLOAT = 0x084: Rgba, 16, Float;
    R32G32_FLOAT = 0x085: Rg, 32, Float;
    R32G32_SINT = 0x086: Rg, 32, Sint;
    R32G32_UINT = 0x087: Rg, 32, Uint;
    B8G8R8A8_UNORM = 0x0C0: Bgra, 8, Unorm;
    B8G8R8A8_UNORM_SRGB = 0x0C1: Bgra, 8, Srgb;
    R8G8B8A8_UNORM = 0x0C7: Rgba, 8, Unorm;
    R8G8B8A8_UNORM_SRGB = 0x0C8: Rgba, 8, Srgb;
    R8G8B8A8_SNORM = 0x0C9: Rgba, 8, Snorm;
    R8G8B8A8_SINT = 0x0CA: Rgba, 8, Sint;
    R8G8B8A8_UINT = 0x0CB: Rgba, 8, Uint;
    R16G16_UNORM = 0x0CC: Rg, 16, Unorm;
    R16G16_SNORM = 0x0CD: Rg, 16, Snorm;
    R16G16_SINT = 0x0CE: Rg, 16, Sint;
    R16G16_UINT = 0x0CF: Rg, 16, Uint;
    R16G16_FLOAT = 0x0D0: Rg, 16, Float;
    R32_SINT = 0x0D6: R, 32, Sint;
    R32_UINT = 0x0D7: R, 32, Uint;
    R32_FLOAT = 0x0D8: R, 32, Float;
    I32_FLOAT = 0x0E3: Intensity, 32, Float;
    L32_FLOAT = 0x0E4: Luminance, 32, Float;
    A32_FLOAT = 0x0E5: A, 32, Float;
    R8G8_UNORM = 0x106: Rg, 8, Unorm;
    R8G8_SNORM = 0x107: Rg, 8, Snorm;
    R8G8_SINT = 0x108: Rg, 8, Sint;
    R8G8_UINT = 0x109: Rg, 8, Uint;
    R16_UNORM = 0x10A: R, 16, Unorm;
    R16_SNORM = 0x10B: R, 16, Snorm;
    R16_SINT = 0x10C: R, 16, Sint;
    R16_UINT = 0x10D: R, 16, Uint;
    R16_FLOAT = 0x10E: R, 16, Float;
    I16_UNORM = 0x111: Intensity, 16, Unorm;
    L16_UNORM = 0x112: Luminance, 16, Unorm;
    A16_UNORM = 0x113: A, 16, Unorm;
    I16_FLOAT = 0x115: Intensity, 16, Float;
    L16_FLOAT = 0x116: Luminance, 16, Float;
    A16_FLOAT = 0x117: A, 16, Float;
    R8_UNORM = 0x140: R, 8, Unorm;
    R8_SNORM = 0x141: R, 8, Snorm;
    R8_SINT = 0x142: R, 8, Sint;
    R8_UINT = 0x143: R, 8, Uint;
    A8_UNORM = 0x144: A, 8, Unorm;
    I8_UNORM = 0x145: Intensity, 8, Unorm;
    L8_UNORM = 0x146: Luminance, 8, Unorm;
    YCRCB_NORMAL = 0x182: Packed422 { y: 0, u: 1, v: 3 }, 8, Unorm;
    YCRCB_SWAPUVY = 0x183: Packed422 { y: 1, u: 2, v: 0 }, 8, Unorm;
    YCRCB_SWAPUV = 0x18F: Packed422 { y: 0, u: 3, v: 1 }, 8, Unorm;
    YCRCB_SWAPY = 0x190: Packed422 { y: 1, u: 0, v: 2 }, 8, Unorm;
    PLANAR_420_8 = 0x1A5: Planar420, 8, Unorm;
}

impl SurfaceFormat {
    /// The value for the surface state.
    pub const fn code(self) -> u32 {
        self as u32
    }

    /// Whether typed surface messages can write this format. The sampler reads them all.
    pub const fn is_writable(self) -> bool {
        let Texel {
            components,
            bits,
            numeric,
        } = self.texel();
        match components {
            Components::R | Components::Rg | Components::Rgba | Components::Bgra => !matches!(numeric, Numeric::Srgb),
            Components::A => bits == 8,
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The manuals number the formats in blocks by size.
    #[test]
    fn texel_size_agrees_with_the_block_of_codes() {
        for format in SurfaceFormat::ALL {
            let size = match format.code() {
                0x000..0x040 => 16,
                0x080..0x0C0 => 8,
                0x0C0..0x100 => 4,
                0x100..0x140 | 0x182..=0x190 => 2,
                _ => 1,
            };
            assert_eq!(format.texel().size(), size, "{format:?}");
        }
    }

    #[test]
    fn numeric_type_agrees_with_the_name() {
        for format in SurfaceFormat::ALL.iter().filter(|format| format.code() < 0x180) {
            let suffix = format!("_{:?}", format.texel().numeric).to_uppercase();
            assert!(format!("{format:?}").ends_with(&suffix), "{format:?}");
        }
    }
}
