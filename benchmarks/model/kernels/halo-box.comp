#version 450
// A 5 by 5 box filter on a buffer, from a shared tile with a halo.
#define WX 16
#define WY 16
layout(local_size_x = WX, local_size_y = WY) in;
layout(std430, binding = 0) readonly buffer A { float a[]; };
layout(std430, binding = 2) buffer Result { float result[]; };
const int N = 4096, R = 2, TX = WX + 2 * R, TY = WY + 2 * R;
shared float tile[TY][TX];

void main() {
    ivec2 corner = ivec2(gl_WorkGroupID.xy) * ivec2(WX, WY) - R, local = ivec2(gl_LocalInvocationID.xy);
    for (int y = local.y; y < TY; y += WY)
        for (int x = local.x; x < TX; x += WX) {
            ivec2 from = clamp(corner + ivec2(x, y), 0, N - 1);
            tile[y][x] = a[from.y * N + from.x];
        }
    barrier();
    float sum = 0.0;
    for (int y = 0; y <= 2 * R; y++)
        for (int x = 0; x <= 2 * R; x++) sum += tile[local.y + y][local.x + x];
    result[gl_GlobalInvocationID.y * N + gl_GlobalInvocationID.x] = sum / 25.0;
}
