#version 450
// Ambient occlusion from twelve depths on a spiral that turns from pixel to pixel.
#define WX 16
#define WY 16
layout(local_size_x = WX, local_size_y = WY) in;
layout(binding = 0) uniform texture2D source;
layout(binding = 1) uniform sampler bilinear;
layout(binding = 2, r8) writeonly uniform image2D target;

void main() {
    vec2 pixel = 1.0 / vec2(imageSize(target)), at = (vec2(gl_GlobalInvocationID.xy) + 0.5) * pixel;
    float turn = 6.283 * fract(52.98 * fract(dot(vec2(gl_GlobalInvocationID.xy), vec2(0.0671, 0.00584))));
    float depth = textureLod(sampler2D(source, bilinear), at, 0.0).r, shade = 0.0;
    for (int i = 1; i <= 12; i++) {
        vec2 offset = 2.0 * float(i) * vec2(cos(turn + 2.4 * float(i)), sin(turn + 2.4 * float(i)));
        shade += clamp(depth - textureLod(sampler2D(source, bilinear), at + offset * pixel, 0.0).r, 0.0, 0.1);
    }
    imageStore(target, ivec2(gl_GlobalInvocationID.xy), vec4(1.0 - shade));
}
