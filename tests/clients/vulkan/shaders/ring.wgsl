// For the WebGPU clients: smooths a ring of points, and draws lines through them.
@group(0) @binding(0) var<storage, read_write> points: array<vec2f, 64>;

var<workgroup> before: array<vec2f, 64>;

@compute @workgroup_size(64)
fn relax(@builtin(local_invocation_index) i: u32) {
    before[i] = points[i];
    workgroupBarrier(); // The tests remove this one.
    points[i] = (before[(i + 63u) % 64u] + before[i] * 2.0 + before[(i + 1u) % 64u]) / 4.0;
}

@vertex
fn place(@location(0) point: vec2f) -> @builtin(position) vec4f {
    return vec4f(point, 0.0, 1.0);
}

@fragment
fn shade(@builtin(position) at: vec4f) -> @location(0) vec4f {
    return vec4f(at.xy / 64.0, 1.0, 1.0);
}
