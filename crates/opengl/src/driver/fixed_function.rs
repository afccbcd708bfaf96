//! The compatibility profile's vertex arrays and texturing.

use std::ffi::c_void;

use super::{Target, integer, is_enabled, type_bytes};
use crate::Name;
use crate::hooks::DriverFunction;

const MAX_TEXTURE_UNITS: u32 = 0x84E2;
const MAX_TEXTURE_COORDS: u32 = 0x8871;
const CLIENT_ACTIVE_TEXTURE: u32 = 0x84E1;

/// The names of an array's switch, and of its buffer, pointer, stride, type and size.
type ArrayState = (u32, [u32; 4], Option<u32>);

const ARRAYS: [ArrayState; 5] = [
    // Positions, normals, colours, secondary colours and fog coordinates.
    (0x8074, [0x8896, 0x808E, 0x807C, 0x807B], Some(0x807A)),
    (0x8075, [0x8897, 0x808F, 0x807F, 0x807E], None),
    (0x8076, [0x8898, 0x8090, 0x8083, 0x8082], Some(0x8081)),
    (0x845E, [0x889C, 0x845D, 0x845C, 0x845B], Some(0x845A)),
    (0x8457, [0x889D, 0x8456, 0x8455, 0x8454], None),
];
const FOG_COORDINATES: u32 = ARRAYS[4].0;
const TEXTURE_COORDINATES: ArrayState = (0x8078, [0x889A, 0x8092, 0x808A, 0x8089], Some(0x8088));

/// An enabled vertex array in a buffer. Its figures are in bytes.
pub struct VertexArray {
    pub buffer: Name,
    pub start: usize,
    pub stride: usize,
    pub element: usize,
    /// 0 if it advances with the vertices, and not with the instances.
    pub divisor: usize,
}

/// `size` is a number of components, or `GL_BGRA`.
pub fn element_bytes(kind: u32, size: u32) -> usize {
    match type_bytes(kind) {
        (bytes, true) => bytes,
        (bytes, false) => bytes * size.min(4) as usize,
    }
}

fn array((switch, [buffer, pointer, stride, kind], size): ArrayState) -> Option<VertexArray> {
    let buffer = is_enabled(switch).then(|| integer(buffer)).filter(|&buffer| buffer != 0)?;
    let size = size.map_or(if switch == FOG_COORDINATES { 1 } else { 3 }, integer);
    let (element, mut start) = (element_bytes(integer(kind), size), std::ptr::null_mut());
    // SAFETY: it stores one pointer.
    unsafe { gl::GetPointerv(pointer, &raw mut start) };
    let stride = Some(integer(stride) as usize).filter(|&stride| stride != 0).unwrap_or(element);
    Some(VertexArray { buffer, start: start.addr(), stride, element, divisor: 0 })
}

pub fn vertex_arrays() -> Vec<VertexArray> {
    static CHOOSE_UNIT: DriverFunction = DriverFunction::new();
    type ChooseUnit = unsafe extern "C" fn(u32);
    let mut arrays: Vec<_> = ARRAYS.into_iter().filter_map(array).collect();
    let address = CHOOSE_UNIT.get("glClientActiveTexture");
    // SAFETY: that function has this type, and validates its argument.
    unsafe {
        let Some(choose) = std::mem::transmute::<*mut c_void, Option<ChooseUnit>>(address) else {
            return arrays;
        };
        let before = integer(CLIENT_ACTIVE_TEXTURE);
        for unit in 0..integer(MAX_TEXTURE_COORDS) {
            choose(gl::TEXTURE0 + unit);
            arrays.extend(array(TEXTURE_COORDINATES));
        }
        choose(before);
    }
    arrays
}

/// The units that are sampled when there is no fragment shader, each with its target.
pub fn enabled_textures() -> Vec<(u32, &'static Target)> {
    const BY_PRIORITY: [u32; 5] = [
        gl::TEXTURE_CUBE_MAP,
        gl::TEXTURE_3D,
        gl::TEXTURE_RECTANGLE,
        gl::TEXTURE_2D,
        gl::TEXTURE_1D,
    ];
    let before = integer(gl::ACTIVE_TEXTURE);
    let enabled = |unit| {
        call!(ActiveTexture(gl::TEXTURE0 + unit));
        Some((unit, Target::named(BY_PRIORITY.into_iter().find(|&target| is_enabled(target))?)?))
    };
    let units = (0..integer(MAX_TEXTURE_UNITS)).filter_map(enabled).collect();
    call!(ActiveTexture(before));
    units
}
