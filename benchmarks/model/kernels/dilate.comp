#version 450
// The largest of 17 texels in a row.
#define WX 16
#define WY 16
layout(local_size_x = WX, local_size_y = WY) in;
layout(binding = 0, r32f) readonly uniform image2D source;
layout(binding = 1, r32f) writeonly uniform image2D target;

void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
    float most = 0.0;
    for (int x = -8; x <= 8; x++)
        most = max(most, imageLoad(source, ivec2(clamp(pixel.x + x, 0, imageSize(source).x - 1), pixel.y)).r);
    imageStore(target, pixel, vec4(most));
}
