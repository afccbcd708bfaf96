#version 450
// Marches rays through a volume of densities.
#define WX 16
#define WY 16
layout(local_size_x = WX, local_size_y = WY) in;
layout(binding = 0) uniform texture3D source;
layout(binding = 1) uniform sampler bilinear;
layout(binding = 2, r32f) writeonly uniform image2D target;

void main() {
    vec2 at = (vec2(gl_GlobalInvocationID.xy) + 0.5) / vec2(imageSize(target));
    vec3 point = vec3(0.25 + 0.5 * at, 0.003), step = vec3(0.5 * at - 0.25, 1.0) / 48.0;
    float light = 1.0;
    for (int i = 0; i < 48; i++, point += step) light *= 1.0 - 0.05 * textureLod(sampler3D(source, bilinear), point, 0.0).r;
    imageStore(target, ivec2(gl_GlobalInvocationID.xy), vec4(light));
}
