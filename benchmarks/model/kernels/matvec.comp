#version 450
// A matrix times a vector with one invocation for each row, so lanes read far apart.
#ifndef WG
#define WG 256
#endif
layout(local_size_x = WG) in;
layout(std430, binding = 0) readonly buffer A { float a[]; };
layout(std430, binding = 1) readonly buffer B { float b[]; };
layout(std430, binding = 2) buffer Result { float result[]; };
const uint COLUMNS = 64;

void main() {
    uint row = gl_GlobalInvocationID.x;
    float sum = 0.0;
    for (uint i = 0; i < COLUMNS; i++) sum += a[row * COLUMNS + i] * b[i];
    result[row] = sum;
}
