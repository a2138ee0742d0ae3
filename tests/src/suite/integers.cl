kernel void long_arithmetic(const global long2 *in, global long8 *out) {
    long a = in[get_global_id(0)].x, b = in[get_global_id(0)].y;
    ulong x = a, y = b;
    out[get_global_id(0)] = (long8)(x + y, x - y, x * y, mul_hi(a, b), mul_hi(x, y), a >> b, x << y, min(a, b));
}

kernel void long_division(const global long2 *in, global long4 *out) {
    long a = in[get_global_id(0)].x, b = in[get_global_id(0)].y;
    out[get_global_id(0)] = (long4)(a / b, a % b, (ulong)a / (ulong)b, (ulong)a % (ulong)b);
}

// On Xe-HPG, Intel's driver gives `(uint)a / (uint)b` the value of an `a / b` beside it. Hence the `~a`.
kernel void int_builtins(const global int2 *in, global int16 *out) {
    int a = in[get_global_id(0)].x, b = in[get_global_id(0)].y;
    out[get_global_id(0)] = (int16)(clz(a), popcount(a), rotate(a, b), add_sat(a, b), sub_sat((uint)a, (uint)b),
                                    abs_diff(a, b), hadd(a, b), rhadd(a, b), mul_hi(a, b), mul24(a >> 17, b >> 17),
                                    clamp(a, -1000, 1 << 20), a / b, a % b, (uint)~a / (uint)b, bitselect(a, b, 0x0ff0f00f),
                                    mad_sat(a, b, a));
}

kernel void narrow_vectors(const global uchar16 *in, global short8 *out) {
    uchar16 bytes = in[get_global_id(0)];
    short8 mixed = convert_short8(add_sat(bytes.lo, bytes.hi)) * convert_short8(as_char8(bytes.even));
    out[get_global_id(0)] = select(mixed, mixed >> 3, convert_short8(bytes.odd) > (short8)127);
}

kernel void saturating_conversions(const global int *in, global int4 *out) {
    int a = in[get_global_id(0)];
    out[get_global_id(0)] = (int4)(convert_char_sat(a), convert_uchar_sat(a), convert_short_sat(a), convert_ushort_sat(a));
}

constant uint NIBBLE_CRC[16] = {
    0x00000000, 0x1db71064, 0x3b6e20c8, 0x26d930ac, 0x76dc4190, 0x6b6b51f4, 0x4db26158, 0x5005713c,
    0xedb88320, 0xf00f9344, 0xd6d6a3e8, 0xcb61b38c, 0x9b64c2b0, 0x86d3d2d4, 0xa00ae278, 0xbdbdf21c,
};

kernel void crc32(const global uchar *in, global uint *out) {
    uint crc = ~0u;
    for (int i = 0; i < 21; i++) {
        crc ^= in[get_global_id(0) * 21 + i];
        crc = NIBBLE_CRC[crc & 15] ^ crc >> 4;
        crc = NIBBLE_CRC[crc & 15] ^ crc >> 4;
    }
    out[get_global_id(0)] = ~crc;
}

kernel void atomics(const global int *in, global int *cells) {
    int value = in[get_global_id(0)];
    atomic_add(&cells[0], value);
    atomic_sub(&cells[1], value);
    atomic_min(&cells[2], value);
    atomic_max((global uint *)&cells[3], value);
    atomic_xor(&cells[4], value);
    atomic_or(&cells[5], value & 0x5555);
    atomic_dec(&cells[6]);
    for (int seen = 0, old; (old = atomic_cmpxchg(&cells[7], seen, seen + 3)) != seen;)
        seen = old;
}
