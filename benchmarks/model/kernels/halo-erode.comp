#version 450
// The least of 5 by 5 texels, from a shared tile with a halo.
#define WX 16
#define WY 16
layout(local_size_x = WX, local_size_y = WY) in;
layout(binding = 0, r8) readonly uniform image2D source;
layout(binding = 1, r8) writeonly uniform image2D target;
const uint TX = WX + 4, TY = WY + 4;
shared float tile[TY][TX];

void main() {
    uvec2 local = gl_LocalInvocationID.xy;
    ivec2 corner = ivec2(gl_GlobalInvocationID.xy - local) - 2;
    for (uint i = gl_LocalInvocationIndex; i < TX * TY; i += WX * WY)
        tile[i / TX][i % TX] = imageLoad(source, clamp(corner + ivec2(i % TX, i / TX), ivec2(0), imageSize(source) - 1)).r;
    barrier();
    float least = 1.0;
    for (uint y = 0; y < 5; y++)
        for (uint x = 0; x < 5; x++) least = min(least, tile[local.y + y][local.x + x]);
    imageStore(target, ivec2(gl_GlobalInvocationID.xy), vec4(least));
}
