Texture2D<float> source : register(t0);
RWStructuredBuffer<float> blurred : register(u0);
groupshared float cache[64];
[numthreads(64, 1, 1)]
void main(uint3 id : SV_DispatchThreadID, uint t : SV_GroupIndex) {
    cache[t] = source[int2(t - 1, 0)];
    if (t == 0)
        cache[t + 64] = source[int2(63, 0)];
    GroupMemoryBarrierWithGroupSync();
    blurred[id.x] = cache[t] + cache[min(t + 1, 63)];
}
