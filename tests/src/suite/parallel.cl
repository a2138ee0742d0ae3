kernel void reduction(const global uint *in, global uint *sums, local uint *partial) {
    size_t i = get_local_id(0);
    partial[i] = in[get_global_id(0)];
    for (size_t stride = get_local_size(0) / 2; stride; stride /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (i < stride)
            partial[i] += partial[i + stride];
    }
    if (i == 0)
        sums[get_group_id(0)] = partial[0];
}

kernel void scan(global uint *values) {
    local uint running[256];
    size_t i = get_local_id(0);
    running[i] = values[get_global_id(0)];
    for (size_t distance = 1; distance < 256; distance *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        uint before = i >= distance ? running[i - distance] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        running[i] += before;
    }
    values[get_global_id(0)] = running[i];
}

#define TILE 8

__attribute__((reqd_work_group_size(TILE, TILE, 1)))
kernel void matrix_product(const global float *a, const global float *b, global float *product, uint depth) {
    local float a_tile[TILE][TILE], b_tile[TILE][TILE];
    size_t x = get_local_id(0), y = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (uint start = 0; start < depth; start += TILE) {
        a_tile[y][x] = a[row * depth + start + x];
        b_tile[y][x] = b[(start + y) * get_global_size(0) + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < TILE; k++)
            sum += a_tile[y][k] * b_tile[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    product[row * get_global_size(0) + column] = sum;
}

kernel void transpose(const global ushort *in, global ushort *out) {
    local ushort tile[16][17];
    size_t x = get_local_id(0), y = get_local_id(1);
    tile[y][x] = in[get_global_id(1) * get_global_size(0) + get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[(get_group_id(0) * 16 + y) * get_global_size(1) + get_group_id(1) * 16 + x] = tile[x][y];
}

kernel void bitonic_sort(global int *values, uint run, uint distance) {
    uint i = get_global_id(0), partner = i ^ distance;
    if (partner > i && (values[i] > values[partner]) == !(i & run)) {
        int held = values[i];
        values[i] = values[partner];
        values[partner] = held;
    }
}

kernel void histogram(const global uchar *in, global uint *bins) {
    local uint counts[256];
    for (size_t i = get_local_id(0); i < 256; i += get_local_size(0))
        counts[i] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&counts[in[get_global_id(0)]]);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (size_t i = get_local_id(0); i < 256; i += get_local_size(0))
        atomic_add(&bins[i], counts[i]);
}

kernel void compaction(const global uint *in, global uint *kept, global uint *count) {
    uint value = in[get_global_id(0)];
    if (value % 3 == 0)
        kept[atomic_inc(count)] = value;
}

kernel void convolution(const global uchar *in, constant int *weights, global int *out) {
    int2 here = (int2)(get_global_id(0), get_global_id(1)), size = (int2)(get_global_size(0), get_global_size(1));
    int sum = 0;
    for (int i = 0; i < 9; i++) {
        int2 at = clamp(here + (int2)(i % 3 - 1, i / 3 - 1), (int2)0, size - 1);
        sum += weights[i] * in[at.y * size.x + at.x];
    }
    out[here.y * size.x + here.x] = sum;
}

kernel void async_copies(const global uint *in, global uint *out) {
    local uint staged[128];
    event_t copied = async_work_group_copy(staged, in + get_group_id(0) * 128, 128, 0);
    wait_group_events(1, &copied);
    out[get_global_id(0)] = staged[2 * get_local_id(0)] ^ staged[2 * get_local_id(0) + 1];
}
