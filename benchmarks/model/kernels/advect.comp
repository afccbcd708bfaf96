#version 450
// Carries a field of velocities along itself, with three samples that each wait for the last.
#define WX 16
#define WY 16
layout(local_size_x = WX, local_size_y = WY) in;
layout(binding = 0) uniform texture2D source;
layout(binding = 1) uniform sampler bilinear;
layout(binding = 2, rg32f) writeonly uniform image2D target;

void main() {
    vec2 pixel = 1.0 / vec2(imageSize(target)), at = (vec2(gl_GlobalInvocationID.xy) + 0.5) * pixel;
    vec2 velocity = vec2(0.0);
    for (int i = 0; i < 3; i++) velocity = textureLod(sampler2D(source, bilinear), at - 3.0 * velocity * pixel, 0.0).rg;
    imageStore(target, ivec2(gl_GlobalInvocationID.xy), vec4(velocity, 0.0, 0.0));
}
