#version 450
// A blur towards the centre, whose samples of wide texels lie further apart near the edges.
#define WX 16
#define WY 16
layout(local_size_x = WX, local_size_y = WY) in;
layout(binding = 0) uniform texture2D source;
layout(binding = 1) uniform sampler bilinear;
layout(binding = 2, rgba16f) writeonly uniform image2D target;

void main() {
    vec2 at = (vec2(gl_GlobalInvocationID.xy) + 0.5) / vec2(imageSize(target)), step = (0.5 - at) / 256.0;
    vec4 sum = vec4(0.0);
    for (int i = 0; i < 8; i++) sum += textureLod(sampler2D(source, bilinear), at + float(i) * step, 0.0);
    imageStore(target, ivec2(gl_GlobalInvocationID.xy), sum / 8.0);
}
