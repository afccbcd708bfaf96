#import tools::exchange::{swap}
@group(0) @binding(0) var<storage, read_write> values: array<u32>;
@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) t: u32, @builtin(global_invocation_id) id: vec3u) {
    let other = swap(t, id.x);
    if t < 48u { values[id.x] = other; }
}
