#include "Guards.hlsli"
RWTexture2D<float> target : register(u0);
groupshared float row[64];
[numthreads(64, 1, 1)]
void main(uint3 id : SV_DispatchThreadID, uint t : SV_GroupIndex) {
    row[t] = t;
    SKIP_PAST(t, 50);
    GroupMemoryBarrierWithGroupSync();
    target[uint2(id.x, 0)] = row[0];
}
