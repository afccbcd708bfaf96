#version 450
// A vertical blur of eleven bilinear samples.
#define WX 16
#define WY 16
layout(local_size_x = WX, local_size_y = WY) in;
layout(binding = 0) uniform texture2D source;
layout(binding = 1) uniform sampler bilinear;
layout(binding = 2, rgba8) writeonly uniform image2D target;

void main() {
    vec2 pixel = 1.0 / vec2(imageSize(target)), at = (vec2(gl_GlobalInvocationID.xy) + 0.5) * pixel;
    vec4 sum = vec4(0.0);
    for (int i = -5; i <= 5; i++)
        sum += exp(-0.1 * float(i * i)) * textureLod(sampler2D(source, bilinear), at + vec2(0.0, 1.9 * float(i)) * pixel, 0.0);
    imageStore(target, ivec2(gl_GlobalInvocationID.xy), 0.18 * sum);
}
