#version 450
// A step of jump flooding: the nearest of the seeds that nine far pixels know.
#define WX 16
#define WY 16
layout(local_size_x = WX, local_size_y = WY) in;
layout(binding = 0, rg32f) readonly uniform image2D source;
layout(binding = 1, rg32f) writeonly uniform image2D target;

void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy), size = imageSize(source);
    vec2 here = vec2(pixel) / vec2(size), best = vec2(9.0);
    for (int y = -1; y <= 1; y++)
        for (int x = -1; x <= 1; x++) {
            vec2 seed = imageLoad(source, clamp(pixel + 64 * ivec2(x, y), ivec2(0), size - 1)).rg;
            if (dot(seed - here, seed - here) < dot(best - here, best - here)) best = seed;
        }
    imageStore(target, pixel, vec4(best, 0.0, 0.0));
}
