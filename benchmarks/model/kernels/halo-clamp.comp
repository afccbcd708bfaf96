#version 450
// Clamps each colour to the range of its neighbours, from a shared tile of vectors with a halo.
#define WX 16
#define WY 16
layout(local_size_x = WX, local_size_y = WY) in;
layout(binding = 0, rgba16f) readonly uniform image2D source;
layout(binding = 1, rgba16f) uniform image2D target;
const uint TX = WX + 2, TY = WY + 2;
shared vec4 tile[TY][TX];

void main() {
    ivec2 corner = ivec2(gl_WorkGroupID.xy) * ivec2(WX, WY) - 1, pixel = ivec2(gl_GlobalInvocationID.xy);
    for (uint i = gl_LocalInvocationIndex; i < TX * TY; i += WX * WY)
        tile[i / TX][i % TX] = imageLoad(source, clamp(corner + ivec2(i % TX, i / TX), ivec2(0), imageSize(source) - 1));
    barrier();
    vec4 low = vec4(1e9), high = vec4(-1e9);
    for (uint y = 0; y < 3; y++)
        for (uint x = 0; x < 3; x++) {
            vec4 colour = tile[gl_LocalInvocationID.y + y][gl_LocalInvocationID.x + x];
            low = min(low, colour);
            high = max(high, colour);
        }
    imageStore(target, pixel, clamp(imageLoad(target, pixel), low, high));
}
