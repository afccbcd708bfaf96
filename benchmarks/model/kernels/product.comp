#version 450
// A matrix product with no tiles, which leaves all reuse to the caches.
#define WX 16
#define WY 16
layout(local_size_x = WX, local_size_y = WY) in;
layout(std430, binding = 0) readonly buffer A { float a[]; };
layout(std430, binding = 1) readonly buffer B { float b[]; };
layout(std430, binding = 2) buffer Result { float result[]; };
const uint N = 1024, DEPTH = 512;

void main() {
    uvec2 cell = gl_GlobalInvocationID.xy;
    float sum = 0.0;
    for (uint k = 0; k < DEPTH; k++) sum += a[cell.y * DEPTH + k] * b[k * N + cell.x];
    result[cell.y * N + cell.x] = sum;
}
