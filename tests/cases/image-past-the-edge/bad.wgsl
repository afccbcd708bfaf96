@group(0) @binding(0) var picture: texture_2d<f32>;
@group(0) @binding(1) var slopes: texture_storage_2d<rgba8unorm, write>;

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let right = id.xy + vec2u(1, 0);
    textureStore(slopes, id.xy, textureLoad(picture, right, 0) - textureLoad(picture, id.xy, 0));
}
