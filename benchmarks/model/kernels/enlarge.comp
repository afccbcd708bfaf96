#version 450
// Doubles an image, with a cubic filter made of four bilinear samples.
#define WX 16
#define WY 16
layout(local_size_x = WX, local_size_y = WY) in;
layout(binding = 0) uniform texture2D source;
layout(binding = 1) uniform sampler bilinear;
layout(binding = 2, rgba16f) writeonly uniform image2D target;

void main() {
    vec2 size = 0.5 * vec2(imageSize(target)), at = 0.5 * vec2(gl_GlobalInvocationID.xy) - 0.25;
    vec2 whole = floor(at), f = at - whole, near = 0.8 - 0.7 * f * f * (3.0 - 2.0 * f) + 0.03;
    vec2 low = (whole + 0.2 + 0.3 * f) / size, high = (whole + 1.5 + 0.3 * f) / size;
    vec4 top = mix(textureLod(sampler2D(source, bilinear), vec2(high.x, low.y), 0.0), textureLod(sampler2D(source, bilinear), low, 0.0), near.x);
    vec4 bottom = mix(textureLod(sampler2D(source, bilinear), high, 0.0), textureLod(sampler2D(source, bilinear), vec2(low.x, high.y), 0.0), near.x);
    imageStore(target, ivec2(gl_GlobalInvocationID.xy), mix(bottom, top, near.y));
}
