kernel void add_vectors(const global int *a, const global int *b, global int *sum) {
    size_t i = get_global_id(0);
    sum[i] = a[i] + b[i];
}

kernel void work_item_ids(global uint *out) {
    size_t i = 0;
    for (int d = 2; d >= 0; d--)
        i = i * get_global_size(d) + get_global_id(d) - get_global_offset(d);
    for (int d = 0; d < 3; d++) {
        global uint *row = out + (i * 3 + d) * 6;
        row[0] = get_global_id(d);
        row[1] = get_local_id(d);
        row[2] = get_group_id(d);
        row[3] = get_local_size(d);
        row[4] = get_num_groups(d);
        row[5] = get_work_dim();
    }
}

kernel void visit_once(global uint *visits) {
    atomic_inc(&visits[(get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) + get_global_id(0)]);
}

kernel void scalar_arguments(char a, ulong b, ushort c, float d, uchar e, int f, short g, long h, global long *out) {
    out[0] = a, out[1] = b, out[2] = c, out[3] = as_uint(d), out[4] = e, out[5] = f, out[6] = g, out[7] = h;
}

kernel void vector_arguments(uchar4 a, int16 b, short3 c, long2 d, global long *out) {
    vstore4(convert_long4(a), 0, out);
    vstore16(convert_long16(b), 0, out + 4);
    vstore3(convert_long3(c), 0, out + 20);
    vstore2(d, 0, out + 23);
}

typedef struct {
    uint scale;
    ushort table[6];
    ulong bias;
} Mapping;

kernel void struct_argument(uchar extra, Mapping mapping, global ulong *out) {
    size_t i = get_global_id(0);
    out[i] = (ulong)mapping.table[i % 6] * mapping.scale + mapping.bias + extra;
}

kernel void local_arguments(local uchar *bytes, global uint *out, local uint4 *vectors) {
    local ushort fixed[64];
    size_t i = get_local_id(0), mirror = get_local_size(0) - 1 - i;
    bytes[i] = i;
    vectors[i] = (uint4)(get_global_id(0), 0, 0, 1 << 24);
    fixed[i] = 3 * i;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = bytes[mirror] + 1000 * vectors[mirror].x + vectors[mirror].w + fixed[mirror];
}

kernel void large_local_memory(global uint *out, local uint *words, uint count) {
    for (uint i = get_local_id(0); i < count; i += get_local_size(0))
        words[i] = i + get_group_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = words[count - 1 - get_local_id(0) * 61];
}

// The two arrays together fill a power of two, so a wrong offset runs into the other or off the end.
kernel void mixed_local_memory(global uint *out, local uint *given) {
    local uint own[768];
    size_t i = get_local_id(0);
    own[i] = own[256 + i] = own[512 + i] = i;
    given[i] = 1000 * i;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = own[255 - i] + own[511 - i] + own[767 - i] + given[255 - i];
}

kernel void null_buffer(const global uint *optional, global uint *out) {
    out[get_global_id(0)] = optional ? optional[get_global_id(0)] : 7;
}

kernel void unaligned_vectors(const global uchar *in, global uchar *out) {
    size_t i = get_global_id(0);
    vstore8(vload8(i, in + 3).s76543210, i, out + 1);
}
