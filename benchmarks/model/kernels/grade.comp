#version 450
// Looks each colour up in a three-dimensional table.
#define WX 16
#define WY 16
layout(local_size_x = WX, local_size_y = WY) in;
layout(binding = 0) uniform texture3D table;
layout(binding = 1) uniform sampler bilinear;
layout(binding = 2, rgba8) writeonly uniform image2D target;
layout(binding = 3, rgba8) readonly uniform image2D source;

void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
    imageStore(target, pixel, textureLod(sampler3D(table, bilinear), imageLoad(source, pixel).rgb, 0.0));
}
