#version 450
// A matrix product with 8 by 8 results in the registers of each invocation.
#define WX 16
#define WY 16
layout(local_size_x = WX, local_size_y = WY) in;
layout(std430, binding = 0) readonly buffer A { float a[]; };
layout(std430, binding = 1) readonly buffer B { float b[]; };
layout(std430, binding = 2) buffer Result { float result[]; };
const uint N = 4096, DEPTH = 128, STEP = N / 8;

void main() {
    uvec2 cell = gl_GlobalInvocationID.xy;
    float sums[64], left[8], right[8];
    for (uint i = 0; i < 64; i++) sums[i] = 0.0;
    for (uint k = 0; k < DEPTH; k++) {
        for (uint i = 0; i < 8; i++) {
            left[i] = a[k * N + i * STEP + cell.y];
            right[i] = b[k * N + i * STEP + cell.x];
        }
        for (uint i = 0; i < 64; i++) sums[i] += left[i / 8] * right[i % 8];
    }
    for (uint i = 0; i < 64; i++) result[(i / 8 * STEP + cell.y) * N + i % 8 * STEP + cell.x] = sums[i];
}
