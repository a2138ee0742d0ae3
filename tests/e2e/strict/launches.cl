// Launches that between them use every part of a walker's state.

kernel void scalars(global float *out, const global float *in, float scale, char shift, int4 mask) {
    out[get_global_id(0)] = in[get_global_id(0)] * scale + shift + mask.w;
}

kernel void grid(global uint *out, constant uint *table) {
    size_t row = get_global_id(2) * get_global_size(1) + get_global_id(1);
    out[row * get_global_size(0) + get_global_id(0)] = table[get_num_groups(1)] + get_work_dim();
}

kernel void staged(global uint *data, local uint *given) {
    local uint own[700];
    given[get_local_id(0)] = own[get_local_id(0)] = data[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    data[get_global_id(0)] = given[0] + own[get_local_size(0) - 1];
}

kernel void private_array(global uint *data) {
    uint own[600];
    for (uint i = 0; i < 600; i++)
        own[i] = data[i];
    data[1024 + get_global_id(0)] = own[own[get_global_id(0)] % 600];
}

#define SAMPLE(type, coordinate) \
    kernel void sample_##type(read_only type##_t image, sampler_t sampler, global float4 *out) { \
        out[get_global_id(0)] = read_imagef(image, sampler, (coordinate)0.3f); \
    }
SAMPLE(image1d, float)
SAMPLE(image1d_array, float2)
SAMPLE(image2d, float2)
SAMPLE(image2d_array, float4)
SAMPLE(image3d, float4)

kernel void own_sampler(read_only image2d_t image, write_only image2d_t out) {
    const sampler_t sampler = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_LINEAR;
    write_imagef(out, (int2)get_global_id(0), read_imagef(image, sampler, (float2)0.3f));
}

kernel void texel_buffer(read_only image1d_buffer_t image, global float4 *out) {
    out[get_global_id(0)] = read_imagef(image, 1);
}
