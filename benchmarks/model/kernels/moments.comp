#version 450
// The sums of 96 powers, which do not fit in the registers of the largest workgroups.
#define WG 256
layout(local_size_x = WG) in;
layout(std430, binding = 0) readonly buffer A { float a[]; };
layout(std430, binding = 1) readonly buffer B { float b[]; };
layout(std430, binding = 2) buffer Result { float result[]; };
const uint POWERS = 96, ROWS = 262144;

void main() {
    uint row = gl_GlobalInvocationID.x;
    float sums[POWERS];
    for (uint k = 0; k < POWERS; k++) sums[k] = 0.0;
    for (uint i = 0; i < 100; i++) {
        float x = a[i * ROWS + row], power = 1.0;
        for (uint k = 0; k < POWERS; k++) sums[k] += power *= x;
    }
    for (uint k = 0; k < POWERS; k++) result[k * ROWS + row] = sums[k];
}
