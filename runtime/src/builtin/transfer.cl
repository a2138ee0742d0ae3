// The driver's own copy and fill kernels. `cargo xtask builtins` compiles them into the .bin files beside this one.
//
// Each buffer's surface starts where the work does, and is under 4 GiB, so 32-bit indices are enough.
// A pointer is to a whole word, and `skips` holds the bytes from there to the start of the source and of the target.

#define INDEX(axis) ((uint)get_group_id(axis) * (uint)get_local_size(axis) + (uint)get_local_id(axis))

kernel void copy_bytes(global const uchar *restrict source, global uchar *restrict target, uint2 skips) {
    target[skips.s1 + (uint)get_local_id(0)] = source[skips.s0 + (uint)get_local_id(0)];
}

// Each work-item moves two vectors that lie `count` apart, so that every message covers whole cache lines.
kernel void copy_vectors(global const uint *restrict source, global uint *restrict target, uint count) {
    uint i = INDEX(0);
    if (i < count) {
        uint4 first = vload4(i, source), second = vload4(i + count, source);
        vstore4(first, i, target);
        vstore4(second, i + count, target);
    }
}

inline uint4 shifted(global const uint *source, uint i, uint shift) {
    uint4 low = vload4(i, source);
    uint4 high = (uint4)(low.s123, source[4 * i + 4]);
    return low >> shift | high << (32 - shift);
}

// The source lies `shift` bits, 8 to 24, above a word.
kernel void copy_shifted(global const uint *restrict source, global uint *restrict target, uint count, uint shift) {
    uint i = INDEX(0);
    if (i < count) {
        uint4 first = shifted(source, i, shift), second = shifted(source, i + count, shift);
        vstore4(first, i, target);
        vstore4(second, i + count, target);
    }
}

// The pattern has 128 bytes.
kernel void fill_vectors(global const uint *restrict pattern, global uint *restrict target, uint count) {
    uint i = INDEX(0);
    if (i < count) {
        uint4 first = vload4(i % 8, pattern), second = vload4((i + count) % 8, pattern);
        vstore4(first, i, target);
        vstore4(second, i + count, target);
    }
}

// Pitches are in elements: the source's row and slice, then the target's.
#define PLACE(row, slice) (INDEX(0) + INDEX(1) * (row) + INDEX(2) * (slice))

kernel void copy_rect_bytes(global const uchar *restrict source, global uchar *restrict target, uint4 pitches, uint2 skips) {
    target[skips.s1 + PLACE(pitches.s2, pitches.s3)] = source[skips.s0 + PLACE(pitches.s0, pitches.s1)];
}

kernel void copy_rect_words(global const uint *restrict source, global uint *restrict target, uint4 pitches) {
    target[PLACE(pitches.s2, pitches.s3)] = source[PLACE(pitches.s0, pitches.s1)];
}
