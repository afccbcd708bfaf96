#version 430
layout(local_size_x = 64) in;
// xyz is the position, which is only read. w is the density, which only its owner writes.
layout(std430, binding = 0) buffer Particles { vec4 particles[]; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    float density = 0.0;
    for (uint j = 0; j < 64; j++) density += exp(-distance(particles[i].xyz, particles[j].xyz));
    particles[i].w = density;
}
