#version 450
// Steps over a height map towards the sun, until something is in the way.
#define WX 16
#define WY 16
layout(local_size_x = WX, local_size_y = WY) in;
layout(binding = 0) uniform texture2D source;
layout(binding = 1) uniform sampler bilinear;
layout(binding = 2, r8) writeonly uniform image2D target;

void main() {
    vec2 pixel = 1.0 / vec2(imageSize(target)), at = (vec2(gl_GlobalInvocationID.xy) + 0.5) * pixel;
    float height = textureLod(sampler2D(source, bilinear), at, 0.0).r + 0.2;
    int steps = 0;
    while (++steps < 16 && textureLod(sampler2D(source, bilinear), at + float(steps) * vec2(1.3, 0.7) * pixel, 0.0).r < height) {}
    imageStore(target, ivec2(gl_GlobalInvocationID.xy), vec4(float(steps) / 16.0));
}
