//! A command's first dword, which gives its opcode and its length.

const TYPE_SHIFT: u32 = 29;
const TYPE_MEMORY_INTERFACE: u32 = 0;
const TYPE_BLITTER: u32 = 2;
/// Memory-interface commands below this opcode are one dword long and have no length field.
const FIRST_LONG_MI_OPCODE: u32 = 0x10 << 23;
/// The type and subtype of the pipeline commands that are one dword long.
const SINGLE_DWORD_PIPELINE: u32 = 0b01101;
const LENGTH_MASK: u32 = 0xff;
/// The length field leaves out this many dwords.
const LENGTH_BIAS: usize = 2;

const fn opcode_mask(header: u32) -> u32 {
    match header >> TYPE_SHIFT {
        TYPE_MEMORY_INTERFACE => 0xff80_0000,
        TYPE_BLITTER => 0xffc0_0000,
        _ => 0xffff_0000,
    }
}

const fn has_length(header: u32) -> bool {
    header >= FIRST_LONG_MI_OPCODE && header >> 27 != SINGLE_DWORD_PIPELINE
}

/// The bits that say which command `header` opens.
#[inline]
pub const fn opcode(header: u32) -> u32 {
    header & opcode_mask(header)
}

/// The length in dwords of the command that `header` opens.
#[inline]
pub const fn length(header: u32) -> usize {
    if has_length(header) {
        (header & LENGTH_MASK) as usize + LENGTH_BIAS
    } else {
        1
    }
}

/// `header` for a command of `dwords` dwords.
pub(crate) const fn with_length(header: u32, dwords: usize) -> u32 {
    header & !LENGTH_MASK | (dwords - LENGTH_BIAS) as u32
}

/// The bits that the opcode and the length take.
pub(crate) const fn fixed_bits(header: u32) -> u32 {
    opcode_mask(header) | if has_length(header) { LENGTH_MASK } else { 0 }
}
