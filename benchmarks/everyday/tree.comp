#version 450
// Walks a binary tree with a local stack, as a ray walks a hierarchy of boxes.
layout(local_size_x = 64) in;
layout(std430, binding = 0) readonly buffer A { float a[]; };
layout(std430, binding = 1) readonly buffer B { float b[]; };
layout(std430, binding = 2) buffer Result { uint result[]; };
void main() {
    uint i = gl_GlobalInvocationID.x, stack[24], depth = 0, hits = 0;
    float ray = a[i];
    stack[depth++] = 1;
    while (depth > 0) {
        uint node = stack[--depth];
        if (node > 3 && abs(b[node] - ray) > 0.3) continue;
        if (node >= 2048) {
            hits += node;
        } else {
            stack[depth++] = 2 * node;
            stack[depth++] = 2 * node + 1;
        }
    }
    result[i] = hits;
}
