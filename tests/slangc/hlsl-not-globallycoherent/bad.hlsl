RWStructuredBuffer<uint> partial : register(u0);
RWStructuredBuffer<uint> finished : register(u1);
RWStructuredBuffer<uint> total : register(u2);
[numthreads(1, 1, 1)]
void main(uint3 group : SV_GroupID) {
    partial[group.x] = group.x + 1;
    DeviceMemoryBarrier();
    uint before;
    InterlockedAdd(finished[0], 1, before);
    DeviceMemoryBarrier();
    if (before == 1)
        total[0] = partial[0] + partial[1];
}
