#version 450
// Turns an image by 30 degrees, with one bilinear sample for each pixel.
#define WX 16
#define WY 16
layout(local_size_x = WX, local_size_y = WY) in;
layout(binding = 0) uniform texture2D source;
layout(binding = 1) uniform sampler bilinear;
layout(binding = 2, rgba8) writeonly uniform image2D target;

void main() {
    vec2 at = (vec2(gl_GlobalInvocationID.xy) + 0.5) / vec2(imageSize(target)) - 0.5;
    at = mat2(0.866, 0.5, -0.5, 0.866) * at + 0.5;
    imageStore(target, ivec2(gl_GlobalInvocationID.xy), textureLod(sampler2D(source, bilinear), at, 0.0));
}
