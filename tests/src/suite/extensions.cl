#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL FP_CONTRACT OFF

kernel void half_arithmetic(const global half2 *in, global half4 *out) {
    half a = in[get_global_id(0)].x, b = in[get_global_id(0)].y;
    out[get_global_id(0)] = (half4)(a + b, a * b, fmax(a, b), floor(a));
}

kernel void long_atomics(const global ulong *in, global atomic_ulong *sum) {
    atomic_fetch_add_explicit(sum, in[get_global_id(0)], memory_order_relaxed, memory_scope_device);
}

__attribute__((intel_reqd_sub_group_size(16)))
kernel void subgroups(const global uint *in, global uint4 *out) {
    uint value = intel_sub_group_block_read(in + get_global_id(0) - get_sub_group_local_id());
    out[get_global_id(0)] = (uint4)(sub_group_reduce_add(value), sub_group_scan_exclusive_add(value),
                                    sub_group_broadcast(value, 5), intel_sub_group_shuffle(value, value % 16));
}

kernel void collectives(const global uint *in, global uint4 *out) {
    uint value = in[get_global_id(0)];
    out[get_global_id(0)] = (uint4)(work_group_reduce_max(value), work_group_scan_inclusive_add(value),
                                    work_group_broadcast(value, 70), work_group_any(value < 5) != 0);
}

kernel void uneven_groups(global uint2 *out) {
    out[get_global_linear_id()] = (uint2)(get_local_size(0) * 100 + get_local_size(1), work_group_reduce_add(1));
}

__attribute__((noinline)) uint take(uint *anywhere) {
    return (*anywhere)++;
}

kernel void generic_pointers(global uint *values) {
    local uint shared[32];
    uint own = 1000;
    size_t i = get_global_id(0);
    shared[i] = 2000;
    uint *chosen = i % 3 == 0 ? (uint *)&own : i % 3 == 1 ? (uint *)&shared[i] : (uint *)&values[i];
    uint first = take(chosen);
    values[i] = first + take(chosen);
}

global uint launches = 40;
global uint *global counter = &launches;

kernel void program_variables(global uint *out) {
    *out = ++*counter;
}
