#version 450
// Bends an image like a lens, by another amount for each channel.
#define WX 16
#define WY 16
layout(local_size_x = WX, local_size_y = WY) in;
layout(binding = 0) uniform texture2D source;
layout(binding = 1) uniform sampler bilinear;
layout(binding = 2, rgba8) writeonly uniform image2D target;

void main() {
    vec2 at = (vec2(gl_GlobalInvocationID.xy) + 0.5) / vec2(imageSize(target)) - 0.5;
    vec4 colour = vec4(1.0);
    for (int i = 0; i < 3; i++)
        colour[i] = textureLod(sampler2D(source, bilinear), 0.5 + at * (0.9 + (0.2 + 0.02 * float(i)) * dot(at, at)), 0.0)[i];
    imageStore(target, ivec2(gl_GlobalInvocationID.xy), colour);
}
