#version 450
// One invocation of each workgroup iterates, so a dispatch leaves most of the device free.
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { float data[]; };
layout(push_constant) uniform Work { uint rounds; };

void main() {
    if (gl_LocalInvocationIndex != 0) return;
    float x = data[gl_WorkGroupID.x];
    for (uint i = 0; i < rounds; ++i)
        x = cos(cos(x));
    data[gl_WorkGroupID.x] = x;
}
