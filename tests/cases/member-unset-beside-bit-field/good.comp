#version 450
layout(local_size_x = 64) in;
struct Hit { uint bits; float distance; };
layout(binding = 0) buffer D { float data[]; };
void main() {
    Hit h;
    h.distance = 1.0;
    h.bits = 0;
    h.bits = bitfieldInsert(h.bits, gl_LocalInvocationID.x, 0, 8);
    data[gl_GlobalInvocationID.x] = h.distance + float(h.bits);
}
