RWByteAddressBuffer scratch : register(u0);
RWStructuredBuffer<uint> results : register(u1);
[numthreads(64, 1, 1)]
void main(uint3 id : SV_DispatchThreadID, uint t : SV_GroupIndex) {
    scratch.Store(id.x * 4, t);
    DeviceMemoryBarrierWithGroupSync();
    results[id.x] = scratch.Load((id.x ^ 63) * 4);
}
