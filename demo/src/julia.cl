// Without fused operations every step is exactly rounded, so the CPU gets the same pixels.
#pragma OPENCL FP_CONTRACT OFF

kernel void julia(global uchar *pixels, uint width, float2 corner, float step, float2 c, uint limit) {
    uint x = get_global_id(0), y = get_global_id(1);
    float2 z = corner + (float2)(x, y) * step;
    uint n = 0;
    for (; n < limit && z.x * z.x + z.y * z.y < 4; n++)
        z = (float2)(z.x * z.x - z.y * z.y, 2 * z.x * z.y) + c;
    uint3 colour = n == limit ? (uint3)0 : (uint3)(n * n / 24, 3 * n + 8, 40 + 6 * n - n * n / 32);
    vstore3(convert_uchar3_sat(colour), y * width + x, pixels);
}
