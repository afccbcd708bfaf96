#define BINS 64
@group(0) @binding(0) var<storage, read_write> totals: array<u32>;
var<workgroup> bins: array<u32, #{BINS}>;
@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) t: u32, @builtin(global_invocation_id) id: vec3u) {
    bins[t] = id.x;
    workgroupBarrier();
    totals[id.x] = bins[#{BINS}u - 1u];
}
