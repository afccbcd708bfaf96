#version 450
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 4, rgba8) uniform writeonly image2D colours;
layout(push_constant) uniform Frame { uint frame; };

void main() {
    uvec2 at = gl_GlobalInvocationID.xy;
    imageStore(colours, ivec2(at), vec4(at * 4, frame % 256, 255) / 255.0);
}
