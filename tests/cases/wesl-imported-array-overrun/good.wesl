import super::tiles::{tile, SIDE};
@group(0) @binding(0) var<storage, read_write> heights: array<f32>;
@compute @workgroup_size(SIDE)
fn main(@builtin(local_invocation_index) t: u32, @builtin(global_invocation_id) id: vec3u) {
    tile[t] = heights[id.x];
    workgroupBarrier();
    heights[id.x] = super::tiles::tile[SIDE - 1u - t];
}
