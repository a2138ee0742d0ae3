// Copies between boxes of bytes that may be tiled. A fill is a copy from a side that repeats its first bytes.
//
// A side is described by a uint8:
//   s0, s1  the box's first byte and row      s4  the bytes of a row that lie together in a tile, or 1
//   s2, s3  the row and the slice pitch       s5  the rows of a tile, or 1
//   s6      a mask for the position in a row    s7  1 if the tiles are Tile4

// The same sum as `Rows::offset`.
inline uint place(uint8 side, uint unit) {
    uint x = (side.s0 + (uint)get_global_id(0) * unit) & side.s6, y = side.s1 + (uint)get_global_id(1);
    uint in_run = x & (side.s4 - 1), in_tile = y & (side.s5 - 1);
    uint tile_row = (uint)get_global_id(2) * side.s3 + (y - in_tile) * side.s2;
    if (side.s7) {
        // From the top, the bits of an offset in the tile come from Y Y X Y X X Y Y X X X X.
        return tile_row + ((x & ~0x7f) << 5 | (y & 0x18) << 7 | (x & 0x40) << 3 | (y & 4) << 6 | (x & 0x30) << 2 | (y & 3) << 4 | in_run);
    }
    return tile_row + in_tile * side.s4 + (x - in_run) * side.s5 + in_run;
}

kernel void copy_pixel_bytes(global const uchar *source, global uchar *target, uint8 from, uint8 to, uint2 skips) {
    target[skips.s1 + place(to, 1)] = source[skips.s0 + place(from, 1)];
}

kernel void copy_pixel_words(global const uint *source, global uint *target, uint8 from, uint8 to) {
    target[place(to, 4) / 4] = source[place(from, 4) / 4];
}

kernel void copy_pixel_vectors(global const uint *source, global uint *target, uint8 from, uint8 to) {
    vstore4(vload4(0, source + place(from, 16) / 4), 0, target + place(to, 16) / 4);
}
