#version 450
// Sums each row of 24 values. It has no race, and yet the sums are too small.
layout(local_size_x = 24) in;
layout(binding = 0) readonly buffer Values { uint values[]; };
layout(binding = 1) writeonly buffer Sums { uint sums[]; };
shared uint partial[24];

void main() {
    uint t = gl_LocalInvocationID.x;
    partial[t] = values[gl_GlobalInvocationID.x];
    barrier();
    for (uint stride = 12; stride > 0; stride /= 2) {
        if (t < stride)
            partial[t] += partial[t + stride];
        barrier();
    }
    if (t == 0)
        sums[gl_WorkGroupID.x] = partial[0];
}
