#version 450
// The largest of each 2 by 2 block of a buffer.
#define WX 16
#define WY 16
layout(local_size_x = WX, local_size_y = WY) in;
layout(std430, binding = 0) readonly buffer A { float a[]; };
layout(std430, binding = 1) readonly buffer B { float b[]; };
layout(std430, binding = 2) buffer Result { float result[]; };
const uint N = 4096;

void main() {
    uvec2 at = gl_GlobalInvocationID.xy;
    uint first = 2 * (at.y * 2 * N + at.x);
    result[at.y * N + at.x] = max(max(a[first], a[first + 1]), max(a[first + 2 * N], a[first + 2 * N + 1]));
}
