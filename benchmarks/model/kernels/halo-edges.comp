#version 450
// A 5 by 5 filter that keeps edges, from a shared tile with a halo.
#define WX 16
#define WY 16
layout(local_size_x = WX, local_size_y = WY) in;
layout(std430, binding = 0) readonly buffer A { float a[]; };
layout(std430, binding = 1) readonly buffer B { float b[]; };
layout(std430, binding = 2) buffer Result { float result[]; };
const int N = 2048, TX = WX + 4, TY = WY + 4;
shared float tile[TY * TX];

void main() {
    ivec2 local = ivec2(gl_LocalInvocationID.xy), corner = ivec2(gl_GlobalInvocationID.xy) - local - 2;
    for (int i = int(gl_LocalInvocationIndex); i < TX * TY; i += WX * WY) {
        ivec2 from = clamp(corner + ivec2(i % TX, i / TX), 0, N - 1);
        tile[i] = a[from.y * N + from.x];
    }
    barrier();
    float centre = tile[(local.y + 2) * TX + local.x + 2], sum = 0.0, total = 0.0;
    for (int y = 0; y < 5; y++)
        for (int x = 0; x < 5; x++) {
            float value = tile[(local.y + y) * TX + local.x + x], weight = exp2(-8.0 * abs(value - centre));
            sum += weight * value;
            total += weight;
        }
    result[gl_GlobalInvocationID.y * N + gl_GlobalInvocationID.x] = sum / total;
}
