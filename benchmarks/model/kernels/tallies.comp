#version 450
// Each invocation counts its own values in a local array, at indices that depend on them.
#define WG 256
layout(local_size_x = WG) in;
layout(std430, binding = 0) readonly buffer A { float a[]; };
layout(std430, binding = 1) readonly buffer B { float b[]; };
layout(std430, binding = 2) buffer Result { float result[]; };
const uint ROWS = 262144;

void main() {
    uint row = gl_GlobalInvocationID.x, counts[32], most = 0;
    for (uint k = 0; k < 32; k++) counts[k] = 0;
    for (uint i = 0; i < 96; i++) counts[uint(a[i * ROWS + row] * 32.0) & 31]++;
    for (uint k = 0; k < 32; k++) most = max(most, counts[k]);
    result[row] = float(most);
}
