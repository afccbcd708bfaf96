@group(0) @binding(0) var<storage, read_write> counts: array<u32>;
var<workgroup> bins: array<atomic<u32>, 128>;
@compute @workgroup_size(128)
fn main(@builtin(local_invocation_index) t: u32, @builtin(global_invocation_id) id: vec3u) {
    atomicStore(&bins[t], 0u);
    atomicAdd(&bins[id.x * id.x % 128u], 1u);
    workgroupBarrier();
    counts[id.x] = atomicLoad(&bins[t]);
}
