#version 450
// The nearest of 128 centres for each point in a plane.
#define WG 256
layout(local_size_x = WG) in;
layout(std430, binding = 0) readonly buffer A { float a[]; };
layout(std430, binding = 1) readonly buffer B { float b[]; };
layout(std430, binding = 2) buffer Result { float result[]; };

void main() {
    uint i = gl_GlobalInvocationID.x, best = 0;
    vec2 point = vec2(a[2 * i], a[2 * i + 1]);
    float least = 1e9;
    for (uint k = 0; k < 128; k++) {
        vec2 gap = point - vec2(b[2 * k], b[2 * k + 1]);
        if (dot(gap, gap) < least) {
            least = dot(gap, gap);
            best = k;
        }
    }
    result[i] = float(best);
}
