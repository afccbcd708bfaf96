#version 450
// Moves each vertex by two of 256 matrices, which all workgroups share.
#define WG 256
layout(local_size_x = WG) in;
layout(std430, binding = 0) readonly buffer A { float a[]; };
layout(std430, binding = 1) readonly buffer B { float b[]; };
layout(std430, binding = 2) buffer Result { float result[]; };

void main() {
    uint first = 4 * gl_GlobalInvocationID.x, bone = uint(a[first + 3] * 255.0);
    vec4 position = vec4(a[first], a[first + 1], a[first + 2], 1.0);
    for (uint row = 0; row < 3; row++) {
        float sum = 0.0;
        for (uint i = 0; i < 8; i++) sum += position[i % 4] * b[(bone + i / 4) * 12 + row * 4 + i % 4];
        result[3 * gl_GlobalInvocationID.x + row] = sum;
    }
}
