#version 450
// Follows a chain through a table of 64 KiB, which all workgroups share.
#define WG 256
layout(local_size_x = WG) in;
layout(std430, binding = 0) readonly buffer A { float a[]; };
layout(std430, binding = 1) readonly buffer B { float b[]; };
layout(std430, binding = 2) buffer Result { float result[]; };

void main() {
    float x = a[gl_GlobalInvocationID.x];
    for (uint i = 0; i < 8; i++) x = b[(uint(x * 16384.0) + gl_GlobalInvocationID.x) & 16383];
    result[gl_GlobalInvocationID.x] = x;
}
