#version 450
// A separable filter of 9 by 9, with both passes in shared memory.
#define WX 16
#define WY 16
layout(local_size_x = WX, local_size_y = WY) in;
layout(binding = 0, r32f) readonly uniform image2D source;
layout(binding = 1, r32f) writeonly uniform image2D target;
const int R = 4, TX = WX + 2 * R, TY = WY + 2 * R;
const float WEIGHTS[5] = float[](0.227, 0.195, 0.122, 0.054, 0.016);
shared float tile[TY][TX], rows[TY][WX];

void main() {
    ivec2 corner = ivec2(gl_WorkGroupID.xy) * ivec2(WX, WY) - R, local = ivec2(gl_LocalInvocationID.xy);
    for (int i = int(gl_LocalInvocationIndex); i < TX * TY; i += WX * WY) {
        ivec2 from = clamp(corner + ivec2(i % TX, i / TX), ivec2(0), imageSize(source) - 1);
        tile[i / TX][i % TX] = imageLoad(source, from).r;
    }
    barrier();
    for (int y = local.y; y < TY; y += WY) {
        float sum = 0.0;
        for (int x = -R; x <= R; x++) sum += WEIGHTS[abs(x)] * tile[y][local.x + R + x];
        rows[y][local.x] = sum;
    }
    barrier();
    float sum = 0.0;
    for (int y = -R; y <= R; y++) sum += WEIGHTS[abs(y)] * rows[local.y + R + y][local.x];
    imageStore(target, ivec2(gl_GlobalInvocationID.xy), vec4(sum));
}
