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
