// Every kernel reads one random word per work-item, writes one word per work-item, and does work that does not depend
// on how many work-items there are. That number is a power of two.
#define KERNEL(name) kernel void name(const global uint *in, global uint *out)
#define IMAGE_KERNEL(name) kernel void name(const global uint *in, global uint *out, read_only image2d_t image)
#define GROUP 256
#define TILE 16
#define DEPTH 64

float unit(uint bits) {
    return (bits >> 8) * 0x1p-24f;
}

KERNEL(empty) {}

KERNEL(stream) {
    size_t i = get_global_id(0);
    out[i] = as_uint(2.5f * unit(in[i]) + 1.0f);
}

KERNEL(stencil) {
    uint i = get_global_id(0), last = get_global_size(0) - 1, sum = 0;
    for (int row = -1; row <= 1; row++)
        for (int column = -1; column <= 1; column++)
            sum += in[(i + row * GROUP + column) & last] >> 4;
    out[i] = sum;
}

// Each work-group computes one tile of a product, from two strips of the input.
KERNEL(matrix_product) {
    local float a[TILE][TILE], b[TILE][TILE];
    uint item = get_local_id(0), x = item % TILE, y = item / TILE, last = get_global_size(0) - 1;
    float sum = 0;
    for (uint tile = 0; tile < DEPTH / TILE; tile++) {
        a[y][x] = in[(get_global_id(0) + tile * GROUP) & last] % 16;
        b[y][x] = in[(get_global_id(0) + (tile + 4) * GROUP) & last] % 16;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint k = 0; k < TILE; k++)
            sum += a[y][k] * b[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[get_global_id(0)] = sum;
}

KERNEL(reduction) {
    local uint sums[GROUP];
    uint item = get_local_id(0);
    sums[item] = in[get_global_id(0)];
    for (uint half_size = GROUP / 2; half_size > 0; half_size /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < half_size)
            sums[item] += sums[item + half_size];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = sums[0];
}

KERNEL(collatz) {
    uint n = in[get_global_id(0)] % 256 + 1, steps = 0;
    for (; n != 1; steps++)
        n = n % 2 ? 3 * n + 1 : n / 2;
    out[get_global_id(0)] = steps;
}

KERNEL(hash64) {
    ulong state = in[get_global_id(0)];
    for (int round = 0; round < 4; round++) {
        state = (state + 0x9e3779b97f4a7c15ul) * 0xbf58476d1ce4e5b9ul;
        state ^= state >> 31;
    }
    out[get_global_id(0)] = state >> 20;
}

// Each work-group counts in local memory, and then adds its counts to the output's first bins.
KERNEL(histogram) {
    local uint counts[GROUP];
    counts[get_local_id(0)] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&counts[in[get_global_id(0)] % GROUP]);
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&out[get_local_id(0)], counts[get_local_id(0)]);
}

KERNEL(math) {
    float x = unit(in[get_global_id(0)]) + 0.5f;
    out[get_global_id(0)] = as_uint(exp(x) + log(x) * sin(x) + pow(x, 1.7f) / sqrt(x));
}

KERNEL(private_array) {
    uint table[32], value = in[get_global_id(0)];
    for (uint k = 0; k < 32; k++)
        table[k] = value * (2 * k + 1) >> 7;
    for (uint k = 0; k < 16; k++)
        value += table[value % 32]++;
    out[get_global_id(0)] = value;
}

KERNEL(gather) {
    uint at = get_global_id(0), last = get_global_size(0) - 1;
    for (int hop = 0; hop < 4; hop++)
        at = in[at & last];
    out[get_global_id(0)] = at;
}

// The peers lack half arithmetic, but all can load and store halves.
KERNEL(halves) {
    size_t i = get_global_id(0);
    uint finite = in[i] & 0x3bff3bff;
    float2 pair = vload_half2(0, (const private half *)&finite);
    vstore_half2((float2)(pair.x + pair.y, pair.x * pair.y), i, (global half *)out);
}

// Sums within each 16 work-items. The peers have no subgroups and use local memory.
#ifdef cl_intel_required_subgroup_size
__attribute__((intel_reqd_sub_group_size(16))) KERNEL(subgroups) {
    uint value = in[get_global_id(0)];
    out[get_global_id(0)] = sub_group_reduce_add(value) ^ intel_sub_group_shuffle(value, value % 16);
}
#else
KERNEL(subgroups) {
    local uint values[GROUP];
    uint item = get_local_id(0), first = item / 16 * 16, sum = 0;
    values[item] = in[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint k = 0; k < 16; k++)
        sum += values[first + k];
    out[get_global_id(0)] = sum ^ values[first + values[item] % 16];
}
#endif

// The image is the input, as 8-bit RGBA in rows of GROUP texels.
float brightness(read_only image2d_t image, sampler_t sampler, float shift) {
    float2 at = (float2)(get_local_id(0), get_group_id(0)) + shift;
    return dot(read_imagef(image, sampler, at), (float4)1.0f);
}

IMAGE_KERNEL(image_nearest) {
    const sampler_t sampler = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
    out[get_global_id(0)] = as_uint(brightness(image, sampler, 0.5f));
}

IMAGE_KERNEL(image_linear) {
    const sampler_t sampler = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
    out[get_global_id(0)] = as_uint(brightness(image, sampler, 1.0f));
}
