#version 450
// A banded sparse matrix times a vector. Rows have from 1 to 16 entries.
#ifndef WG
#define WG 256
#endif
layout(local_size_x = WG) in;
layout(std430, binding = 0) readonly buffer A { float a[]; };
layout(std430, binding = 1) readonly buffer B { float b[]; };
layout(std430, binding = 2) buffer Result { float result[]; };
const uint ROWS = 1048576, BAND = 4096;

void main() {
    uint row = gl_GlobalInvocationID.x, entries = 1 + uint(b[row] * 16.0);
    float sum = 0.0;
    for (uint i = 0; i < entries; i++) {
        float value = a[i * ROWS + row];
        sum += value * b[row + uint(value * float(BAND))];
    }
    result[row] = sum;
}
