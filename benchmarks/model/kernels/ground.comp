#version 450
// A textured plane in perspective, with trilinear samples at four scales.
#define WX 16
#define WY 16
layout(local_size_x = WX, local_size_y = WY) in;
layout(binding = 0) uniform texture2D source;
layout(binding = 1) uniform sampler bilinear;
layout(binding = 2, rgba8) writeonly uniform image2D target;

void main() {
    vec2 at = (vec2(gl_GlobalInvocationID.xy) + 0.5) / vec2(imageSize(target));
    float depth = 1.0 / (at.y + 0.2);
    vec4 sum = vec4(0.0);
    for (int i = 0; i < 4; i++) {
        vec2 on_plane = fract(vec2(at.x - 0.5, 1.0) * depth * float(1 << i));
        sum += textureLod(sampler2D(source, bilinear), on_plane, 1.5 * log2(depth) + float(i) + 0.4);
    }
    imageStore(target, ivec2(gl_GlobalInvocationID.xy), 0.25 * sum);
}
