#version 450
// A 7 by 7 convolution with weights from a buffer, on a shared tile with a halo.
#define WX 16
#define WY 16
layout(local_size_x = WX, local_size_y = WY) in;
layout(std430, binding = 0) readonly buffer A { float a[]; };
layout(std430, binding = 1) readonly buffer B { float b[]; };
layout(std430, binding = 2) buffer Result { float result[]; };
const int N = 4096, R = 3, TX = WX + 2 * R, TY = WY + 2 * R;
shared float tile[TY * TX];

void main() {
    ivec2 corner = ivec2(gl_WorkGroupID.xy) * ivec2(WX, WY) - R, local = ivec2(gl_LocalInvocationID.xy);
    for (int i = int(gl_LocalInvocationIndex); i < TX * TY; i += WX * WY) {
        ivec2 from = corner + ivec2(i % TX, i / TX);
        bool is_inside = all(greaterThanEqual(from, ivec2(0))) && all(lessThan(from, ivec2(N)));
        tile[i] = is_inside ? a[from.y * N + from.x] : 0.0;
    }
    barrier();
    float sum = 0.0;
    for (int y = 0; y <= 2 * R; y++)
        for (int x = 0; x <= 2 * R; x++) sum += b[y * 7 + x] * tile[(local.y + y) * TX + local.x + x];
    result[gl_GlobalInvocationID.y * N + gl_GlobalInvocationID.x] = sum;
}
