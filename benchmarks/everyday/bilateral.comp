#version 450
// A 7 by 7 bilateral filter with clamped coordinates.
layout(local_size_x = 8, local_size_y = 8) in;
layout(std430, binding = 0) readonly buffer A { float a[]; };
layout(std430, binding = 2) buffer Result { float result[]; };
const int N = 512;
void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    float centre = a[at.y * N + at.x], sum = 0.0, total = 0.0;
    for (int dy = -3; dy <= 3; ++dy) {
        for (int dx = -3; dx <= 3; ++dx) {
            ivec2 near = clamp(at + ivec2(dx, dy), 0, N - 1);
            float value = a[near.y * N + near.x];
            float weight = exp(-float(dx * dx + dy * dy) / 8.0 - (value - centre) * (value - centre) * 4.0);
            sum += weight * value;
            total += weight;
        }
    }
    result[at.y * N + at.x] = sum / total;
}
