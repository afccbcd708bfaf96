#version 450
// A seven-point stencil over a cube of 256, each invocation marching through 16 layers.
#ifndef WX
#define WX 16
#endif
#ifndef WY
#define WY 16
#endif
layout(local_size_x = WX, local_size_y = WY) in;
layout(std430, binding = 0) readonly buffer A { float a[]; };
layout(std430, binding = 1) readonly buffer B { float b[]; };
layout(std430, binding = 2) buffer Result { float result[]; };
const int N = 256, LAYERS = 16;

float at(int x, int y, int z) {
    return a[((z & (N - 1)) * N + (y & (N - 1))) * N + (x & (N - 1))];
}

void main() {
    int x = int(gl_GlobalInvocationID.x), y = int(gl_GlobalInvocationID.y) % N;
    int first = int(gl_GlobalInvocationID.y) / N * LAYERS;
    float below = at(x, y, first - 1), here = at(x, y, first);
    for (int z = first; z < first + LAYERS; z++) {
        float above = at(x, y, z + 1);
        float around = at(x - 1, y, z) + at(x + 1, y, z) + at(x, y - 1, z) + at(x, y + 1, z);
        result[(z * N + y) * N + x] = 0.4 * here + 0.1 * (around + below + above);
        below = here;
        here = above;
    }
}
