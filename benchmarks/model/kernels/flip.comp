#version 450
// Transposes an image with no tile.
#define WX 16
#define WY 16
layout(local_size_x = WX, local_size_y = WY) in;
layout(binding = 0, rgba8) readonly uniform image2D source;
layout(binding = 1, rgba8) writeonly uniform image2D target;

void main() {
    imageStore(target, ivec2(gl_GlobalInvocationID.yx), imageLoad(source, ivec2(gl_GlobalInvocationID.xy)));
}
