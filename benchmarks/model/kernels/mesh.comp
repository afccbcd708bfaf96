#version 450
// Averages six neighbours of each vertex, which a list names and which lie near it.
#define WG 256
layout(local_size_x = WG) in;
layout(std430, binding = 0) readonly buffer A { float a[]; };
layout(std430, binding = 1) readonly buffer B { float b[]; };
layout(std430, binding = 2) buffer Result { float result[]; };
const uint VERTICES = 2097152, REACH = 65536;

void main() {
    uint vertex = gl_GlobalInvocationID.x;
    float sum = 0.0;
    for (uint i = 0; i < 6; i++) sum += b[(vertex + uint(a[6 * vertex + i] * float(REACH))) % VERTICES];
    result[vertex] = sum / 6.0;
}
