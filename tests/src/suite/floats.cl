#pragma OPENCL FP_CONTRACT OFF

kernel void exact_arithmetic(const global float4 *in, global float8 *out) {
    float a = in[get_global_id(0)].x, b = in[get_global_id(0)].y, c = in[get_global_id(0)].z;
    out[get_global_id(0)] = (float8)(a + b, a * b - c, fma(a, b, c), fmin(a, b), copysign(a, c), fmod(a, b), ldexp(a, 5),
                                     a < b ? fabs(c) : -c);
}

kernel void rounding(const global float *in, global int8 *out) {
    float a = in[get_global_id(0)];
    out[get_global_id(0)] = (int8)(floor(a), ceil(a), rint(a), round(a), convert_int_rtz(a), convert_int_rte(a),
                                   convert_uchar_sat_rtp(a), convert_int_sat(a * 1e8f));
}

kernel void math_builtins(const global float2 *in, global float16 *out) {
    float x = in[get_global_id(0)].x, y = in[get_global_id(0)].y;
    out[get_global_id(0)] = (float16)(sin(x), cos(x), tan(x), exp(x), exp2(x), log(y), log2(y), log10(y), sqrt(y), rsqrt(y),
                                      cbrt(x), pow(y, x), atan2(x, y), tanh(x), hypot(x, y), x / y);
}

kernel void native_math(const global float *in, global float8 *out) {
    float x = in[get_global_id(0)];
    out[get_global_id(0)] = (float8)(native_sin(x), native_cos(x), native_exp2(x), native_log2(x), native_sqrt(x),
                                     native_rsqrt(x), native_recip(x), native_powr(x, 1.5f));
}

kernel void half_storage(const global half *in, global half *out) {
    vstore_half(vload_half(get_global_id(0), in) * 1.7f, get_global_id(0), out);
}

kernel void mandelbrot(const global float2 *in, global uint *out) {
    float2 c = in[get_global_id(0)], z = 0;
    uint steps = 0;
    for (; steps < 64 && z.x * z.x + z.y * z.y <= 4; steps++)
        z = (float2)(z.x * z.x - z.y * z.y, 2 * z.x * z.y) + c;
    out[get_global_id(0)] = steps;
}

kernel void gravity(const global float4 *bodies, global float4 *pulls) {
    float3 here = bodies[get_global_id(0)].xyz, pull = 0;
    for (size_t i = 0; i < get_global_size(0); i++) {
        float3 towards = bodies[i].xyz - here;
        float nearness = rsqrt(dot(towards, towards) + 0.5f);
        pull += towards * (bodies[i].w * nearness * nearness * nearness);
    }
    pulls[get_global_id(0)] = (float4)(pull, 0);
}
