@group(0) @binding(0) var<storage, read_write> kept: array<u32>;
@group(0) @binding(1) var<storage, read_write> counts: array<u32>;
var<workgroup> count: atomic<u32>;

@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) t: u32, @builtin(workgroup_id) w: vec3u) {
    if t % 3u == 0u {
        kept[w.x * 64u + atomicAdd(&count, 1u)] = t;
    }
    if t == 0u {
        counts[w.x] = atomicLoad(&count);
    }
}
