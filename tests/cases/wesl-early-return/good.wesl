import super::tiles::{tile, SIDE};
@group(0) @binding(0) var<storage, read_write> heights: array<f32>;
@compute @workgroup_size(SIDE)
fn main(@builtin(local_invocation_index) t: u32, @builtin(global_invocation_id) id: vec3u) {
    tile[t] = heights[id.x];
    @if(WRAP) let next = (t + 1u) % SIDE;
    @else let next = t + 1u;
    workgroupBarrier();
    if next == SIDE { return; }
    heights[id.x] = tile[next];
}
