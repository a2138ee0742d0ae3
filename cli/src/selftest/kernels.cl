kernel void nothing(void) {}

kernel void indices(global uint *out) {
    out[get_global_id(0)] = get_global_id(0) * 3 + 1;
}

kernel void reverse_in_groups(global uint *out, local uint *shared) {
    shared[get_local_id(0)] = get_global_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = shared[get_local_size(0) - 1 - get_local_id(0)];
}

kernel void count(global uint *out) {
    atomic_inc(&out[get_global_id(0) % 16]);
}

// The array is indexed at run time and is too large for registers, so IGC puts it in scratch space.
kernel void scratch(global uint *out, uint step) {
    uint array[128];
    for (uint i = 0; i < 128; i++)
        array[i * step % 128] = get_global_id(0) + i;
    out[get_global_id(0)] = array[get_global_id(0) % 128];
}

// Recursion takes real calls, with a stack in private memory that the driver provides.
uint fibonacci(uint n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

kernel void calls(global uint *out) {
    out[get_global_id(0)] = fibonacci(get_global_id(0) % 6);
}

kernel void paint(write_only image2d_t picture) {
    int2 at = (int2)(get_global_id(0) % 64, get_global_id(0) / 64);
    write_imageui(picture, at, (uint4)(at.x, at.y, 0, 0));
}

kernel void sample(global uint *out, read_only image2d_t picture) {
    const sampler_t clamping = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
    uint4 texel = read_imageui(picture, clamping, (int2)(get_global_id(0) % 64 + 1, get_global_id(0) / 64));
    out[get_global_id(0)] = texel.y * 64 + texel.x;
}

kernel void stream(global uint4 *out, global const uint4 *in) {
    out[get_global_id(0)] = in[get_global_id(0)];
}

#ifdef cl_intel_subgroup_matrix_multiply_accumulate
// A row of 32 ones times a column of 32 bytes that are all the work-item's lane, added to its index.
__attribute__((intel_reqd_sub_group_size(8))) kernel void matrices(global int *out) {
    int item = get_global_id(0);
    out[item] = intel_sub_group_i8_i8_matrix_mad_k32(0x01010101, (int8)(item % 8 * 0x01010101), item);
}
#endif
