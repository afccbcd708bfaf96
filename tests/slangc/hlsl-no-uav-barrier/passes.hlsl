RWStructuredBuffer<uint> first : register(u0);
RWStructuredBuffer<uint> second : register(u1);
[numthreads(4, 1, 1)] void Fill(uint t : SV_GroupIndex) { first[t] = t; }
[numthreads(4, 1, 1)] void Double(uint t : SV_GroupIndex) { second[t] = 2 * first[t]; }
