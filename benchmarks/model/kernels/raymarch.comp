#version 450
// Sphere tracing through a rippled lattice: roots and sines, in a loop that lanes leave early.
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
const uint N = 2048;

float distanceTo(vec3 p) {
    return length(fract(p) - 0.5) - 0.2 + 0.02 * sin(20.0 * p.x) * sin(20.0 * p.y);
}

void main() {
    uvec2 pixel = gl_GlobalInvocationID.xy;
    vec3 direction = normalize(vec3(vec2(pixel) / float(N) - 0.5, 0.6));
    float travelled = 0.0;
    for (uint i = 0; i < 64; i++) {
        float gap = distanceTo(direction * travelled);
        if (gap < 0.002) break;
        travelled += gap;
    }
    result[pixel.y * N + pixel.x] = travelled;
}
