#version 450
// Converts planes of luma and half-size chroma to colours.
#define WX 16
#define WY 16
layout(local_size_x = WX, local_size_y = WY) in;
layout(binding = 0, r8) readonly uniform image2D luma;
layout(binding = 1, rg8) readonly uniform image2D chroma;
layout(binding = 2, rgba8) writeonly uniform image2D target;

void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
    vec3 yuv = vec3(imageLoad(luma, pixel).r, imageLoad(chroma, pixel / 2).rg - 0.5);
    imageStore(target, pixel, vec4(mat3(1.0, 1.0, 1.0, 0.0, -0.34, 1.77, 1.4, -0.71, 0.0) * yuv, 1.0));
}
