// The driver's own copy and fill kernels. `cargo xtask builtins` compiles them into the .bin files beside this one.
//
// Each buffer's surface starts where the work does, and is under 4 GiB, so 32-bit indices are enough.

#define INDEX(axis) ((uint)get_group_id(axis) * (uint)get_local_size(axis) + (uint)get_local_id(axis))

kernel void copy_bytes(global const uchar *restrict source, global uchar *restrict target) {
    target[(uint)get_local_id(0)] = source[(uint)get_local_id(0)];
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
#define COPY_RECT(name, type)                                                                       \
    kernel void name(global const type *restrict source, global type *restrict target, uint4 pitches) { \
        uint x = INDEX(0), y = INDEX(1), z = INDEX(2);                                              \
        target[x + y * pitches.s2 + z * pitches.s3] = source[x + y * pitches.s0 + z * pitches.s1];  \
    }

COPY_RECT(copy_rect_bytes, uchar)
COPY_RECT(copy_rect_words, uint)
