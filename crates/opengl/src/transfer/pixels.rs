//! The host's side of a pixel transfer, which is in a buffer if one is bound for it.

use warpscope_memory::BufferRange;

use super::Transfer;
use crate::Name;
use crate::driver::{self, integer, type_bytes};
use crate::group::Group;
use crate::mirror::clip;

/// Each has the call's pointer, which is an offset in a pixel buffer.
#[derive(Clone, Copy)]
pub enum Pixels {
    /// A format and a type, laid out by `glPixelStore`.
    Plain(u32, u32, usize),
    /// So many bytes, as of a compressed image.
    Bytes(u32, usize),
}

const LUMINANCE_ALPHA: u32 = 0x190A;

/// The row length, image height, skipped pixels, rows and images, and alignment.
const PACKING: [u32; 6] = [
    gl::PACK_ROW_LENGTH,
    gl::PACK_IMAGE_HEIGHT,
    gl::PACK_SKIP_PIXELS,
    gl::PACK_SKIP_ROWS,
    gl::PACK_SKIP_IMAGES,
    gl::PACK_ALIGNMENT,
];
const UNPACKING: [u32; 6] = [
    gl::UNPACK_ROW_LENGTH,
    gl::UNPACK_IMAGE_HEIGHT,
    gl::UNPACK_SKIP_PIXELS,
    gl::UNPACK_SKIP_ROWS,
    gl::UNPACK_SKIP_IMAGES,
    gl::UNPACK_ALIGNMENT,
];

fn pixel_bytes(format: u32, kind: u32) -> usize {
    let components = match format {
        gl::RGBA | gl::BGRA | gl::RGBA_INTEGER | gl::BGRA_INTEGER => 4,
        gl::RGB | gl::BGR | gl::RGB_INTEGER | gl::BGR_INTEGER => 3,
        gl::RG | gl::RG_INTEGER | LUMINANCE_ALPHA => 2,
        _ => 1,
    };
    let (bytes, is_packed) = type_bytes(kind);
    if is_packed { bytes } else { bytes * components }
}

impl Pixels {
    /// The pixel buffer of such a transfer, or 0.
    pub fn buffer(how: Transfer) -> Name {
        match how {
            Transfer::Upload => driver::bound_buffer(gl::PIXEL_UNPACK_BUFFER),
            Transfer::ReadBack => driver::bound_buffer(gl::PIXEL_PACK_BUFFER),
            Transfer::Clear => 0,
        }
    }

    pub fn pointer(self) -> usize {
        let (Self::Plain(_, _, pointer) | Self::Bytes(_, pointer)) = self;
        pointer
    }
}

impl Group {
    /// The runs of a pixel buffer's mirror that hold an image of this size.
    pub(super) fn pixel_runs(
        &self,
        how: Transfer,
        mirror: &BufferRange,
        pixels: Pixels,
        size: [u32; 3],
    ) -> Vec<BufferRange> {
        let (pixel, pointer) = match pixels {
            Pixels::Bytes(bytes, pointer) => return vec![clip(mirror, pointer, bytes as usize)],
            Pixels::Plain(format, kind, pointer) => (pixel_bytes(format, kind), pointer),
        };
        let [width, height, depth] = size.map(|extent| extent as usize);
        // The state of whole images is for volumes alone, which ES cannot read back.
        let is_of_images =
            |what| [1, 4].iter().any(|&at| [PACKING[at], UNPACKING[at]].contains(&what));
        let state = if how == Transfer::Upload { UNPACKING } else { PACKING };
        let [length, rows, left, above, before, alignment] = state
            .map(|what| if depth == 1 && is_of_images(what) { 0 } else { integer(what) as usize });
        let or = |given, own| if given == 0 { own } else { given };
        let row = (or(length, width) * pixel).next_multiple_of(alignment.max(1));
        let image = row.saturating_mul(or(rows, height));
        let start = pointer + before * image + above * row + left * pixel;
        let mut runs: Vec<BufferRange> = Vec::new();
        for offset in (0..depth).flat_map(|z| (0..height).map(move |y| start + z * image + y * row))
        {
            let next = clip(mirror, offset, width * pixel);
            match runs.last_mut() {
                Some(last) if last.offset + last.len == next.offset => last.len += next.len,
                _ => runs.push(next),
            }
        }
        runs
    }
}
