const SIDE = 64u;
var<workgroup> tile: array<f32, SIDE>;
