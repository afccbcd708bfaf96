import lanes;
RWStructuredBuffer<float> values;
[shader("compute")]
[numthreads(64, 1, 1)]
void computeMain(uint3 id : SV_DispatchThreadID, uint t : SV_GroupIndex) {
    put(t, values[id.x]);
    GroupMemoryBarrierWithGroupSync();
    values[id.x] = get(t + 1);
}
