#version 430
layout(local_size_x = 64) in;
layout(std430, binding = 0) buffer Data { float data[]; };
shared float carry;

void main() {
    uint i = gl_LocalInvocationID.x;
    if (i == 0) carry = data[0] * 2.0;
    data[i] += mix(0.0, carry, i == 0);
}
