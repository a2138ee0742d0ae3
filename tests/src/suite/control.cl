kernel void collatz(const global uint *in, global uint *out) {
    uint n = in[get_global_id(0)], steps = 0;
    for (; n != 1; steps++)
        n = n & 1 ? 3 * n + 1 : n / 2;
    out[get_global_id(0)] = steps;
}

kernel void nested_loops(const global uint *in, global uint *out) {
    uint n = in[get_global_id(0)], primes = 0;
    if (n % 7 == 0)
        return;
    for (uint candidate = 2; candidate <= n; candidate++) {
        if (candidate % 10 == 3)
            continue;
        uint divisor = 2;
        while (divisor * divisor <= candidate && candidate % divisor)
            divisor++;
        primes += divisor * divisor > candidate;
        if (primes == n % 16 + 5)
            break;
    }
    out[get_global_id(0)] = primes;
}

kernel void interpreter(const global uint *in, global uint *out) {
    uint value = 1;
    for (uint code = in[get_global_id(0)]; code; code >>= 3) {
        switch (code & 7) {
        case 0: value += 17; break;
        case 1: value *= 31; break;
        case 2: value ^= value >> 3; // Falls through.
        case 3: value = ~value; break;
        case 5: value <<= 2; break;
        case 6: goto done;
        default: value -= code;
        }
    }
done:
    out[get_global_id(0)] = value;
}

__attribute__((noinline)) uint gcd(uint a, uint b) {
    while (b) {
        uint rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

__attribute__((noinline)) void reduce_fraction(uint *top, uint *bottom) {
    uint common = gcd(*top, *bottom);
    *top /= common;
    *bottom /= common;
}

kernel void calls(const global uint2 *in, global uint2 *out) {
    uint top = in[get_global_id(0)].x, bottom = in[get_global_id(0)].y;
    if (top & 2)
        reduce_fraction(&top, &bottom);
    else
        top = gcd(top, 360);
    out[get_global_id(0)] = (uint2)(top, bottom);
}

// Too large for registers, and indexed at run time.
kernel void private_array(const global uint *in, global uint *out) {
    uint counts[300], state = in[get_global_id(0)], sum = 0;
    for (int i = 0; i < 300; i++)
        counts[i] = i;
    for (int i = 0; i < 100; i++) {
        state = state * 1664525 + 1013904223;
        sum += counts[(state >> 8) % 300] += state >> 24;
    }
    out[get_global_id(0)] = sum;
}

// Small enough for registers, which are then addressed indirectly.
kernel void insertion_sort(const global int8 *in, global int8 *out) {
    int values[8];
    vstore8(in[get_global_id(0)], 0, values);
    for (int i = 1; i < 8; i++) {
        int value = values[i], j = i;
        for (; j > 0 && values[j - 1] > value; j--)
            values[j] = values[j - 1];
        values[j] = value;
    }
    out[get_global_id(0)] = vload8(0, values);
}

// 160 live values per work-item are more than the register file holds at any SIMD width.
kernel void spills(const global uint *in, global uint *out) {
    uint seed = in[get_global_id(0)], live[160], sum = 0;
#pragma unroll
    for (int i = 0; i < 160; i++)
        live[i] = seed + i * i;
    for (uint round = 0; round <= seed % 3; round++) {
#pragma unroll
        for (int i = 0; i < 160; i++)
            live[i] += live[(i + 53) % 160] >> 1;
    }
#pragma unroll
    for (int i = 0; i < 160; i++)
        sum ^= live[i];
    out[get_global_id(0)] = sum;
}

kernel void binary_search(const global uint *sorted, uint count, global uint *keys) {
    uint key = keys[get_global_id(0)], low = 0, high = count;
    while (low < high) {
        uint middle = (low + high) / 2;
        if (sorted[middle] < key)
            low = middle + 1;
        else
            high = middle;
    }
    keys[get_global_id(0)] = low;
}
