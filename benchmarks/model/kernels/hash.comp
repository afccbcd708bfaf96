#version 450
// Integer arithmetic alone: 64 rounds of a mixing function.
#ifndef WG
#define WG 256
#endif
layout(local_size_x = WG) in;
layout(std430, binding = 0) readonly buffer A { float a[]; };
layout(std430, binding = 1) readonly buffer B { float b[]; };
layout(std430, binding = 2) buffer Result { float result[]; };

void main() {
    uint x = gl_GlobalInvocationID.x, y = floatBitsToUint(a[x]);
    for (uint i = 0; i < 64; i++) {
        x += (y << 4 ^ y >> 5) + y ^ i * 0x9e3779b9u;
        y += (x << 4 ^ x >> 5) + x;
    }
    result[gl_GlobalInvocationID.x] = float((x ^ y) >> 8);
}
