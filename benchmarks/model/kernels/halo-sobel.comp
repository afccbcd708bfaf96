#version 450
// Edges of a colour image, from a shared tile of its brightness with a halo.
#define WX 16
#define WY 16
layout(local_size_x = WX, local_size_y = WY) in;
layout(binding = 0, rgba8) readonly uniform image2D source;
layout(binding = 1, r8) writeonly uniform image2D target;
const uint TX = WX + 2, TY = WY + 2;
shared float tile[TX * TY];

void main() {
    ivec2 corner = ivec2(gl_WorkGroupID.xy) * ivec2(WX, WY) - 1;
    for (uint i = gl_LocalInvocationIndex; i < TX * TY; i += WX * WY) {
        ivec2 from = clamp(corner + ivec2(i % TX, i / TX), ivec2(0), imageSize(source) - 1);
        tile[i] = dot(imageLoad(source, from).rgb, vec3(0.3, 0.6, 0.1));
    }
    barrier();
    uint top = gl_LocalInvocationID.y * TX + gl_LocalInvocationID.x, middle = top + TX, low = middle + TX;
    float across = tile[top + 2] - tile[top] + 2.0 * (tile[middle + 2] - tile[middle]) + tile[low + 2] - tile[low];
    float down = tile[low] - tile[top] + 2.0 * (tile[low + 1] - tile[top + 1]) + tile[low + 2] - tile[top + 2];
    imageStore(target, ivec2(gl_GlobalInvocationID.xy), vec4(length(vec2(across, down))));
}
