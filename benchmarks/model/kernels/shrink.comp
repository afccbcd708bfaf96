#version 450
// Shrinks an image to a quarter of its width, with four bilinear samples for each pixel.
#define WX 16
#define WY 16
layout(local_size_x = WX, local_size_y = WY) in;
layout(binding = 0) uniform texture2D source;
layout(binding = 1) uniform sampler bilinear;
layout(binding = 2, rgba16f) writeonly uniform image2D target;

void main() {
    vec2 pixel = 1.0 / vec2(imageSize(target));
    vec4 sum = vec4(0.0);
    for (int i = 0; i < 4; i++) {
        vec2 at = (vec2(gl_GlobalInvocationID.xy) + 0.25 + 0.5 * vec2(i % 2, i / 2)) * pixel;
        sum += textureLod(sampler2D(source, bilinear), at, 0.0);
    }
    imageStore(target, ivec2(gl_GlobalInvocationID.xy), 0.25 * sum);
}
