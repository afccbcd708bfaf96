//! Copies a texture's texels into its mirror.

use std::ffi::c_void;

use warpscope_memory::{Format, Level, Numeric, Packing};

use super::{
    Target, Texture, integer, internal_format, is_es, mirrored_format, with_buffer,
    with_framebuffers,
};
use crate::mirror::clip_layers;

impl Texture<'_> {
    /// Fills one level of the texture's mirror. An error flag says if that failed.
    pub fn read(&self, number: u32, format: Format, level: &Level) {
        assert_eq!(self.level_size(number), Some(level.size), "the driver would overrun it");
        let (is_es, is_depth) = (is_es(), self.is_depth(number));
        if is_es && format.numeric == Numeric::Snorm {
            return self.read_as_integers(number, format, level);
        }
        let is_in_pieces = is_es || self.target.target == gl::TEXTURE_CUBE_MAP;
        let pieces = if is_in_pieces { level.size[2] } else { 1 };
        // The driver gives sRGB texels as they are stored.
        let numeric = if format.numeric == Numeric::Srgb { Numeric::Unorm } else { format.numeric };
        let format = Format { numeric, ..format };
        let given = transfer_format(format, is_es, is_depth);
        let (channels, kind) = spell(given, is_depth);
        let texels = (level.bytes.len / format.bytes() / pieces) as usize;
        let mut bytes = vec![0u8; texels * given.bytes() as usize];
        for piece in 0..pieces {
            let (to, target) = (bytes.as_mut_ptr().cast::<c_void>(), self.image_target(piece));
            let [width, height, _] = level.size.map(|extent| extent as i32);
            // SAFETY: `bytes` has room for the piece in that format, and packing is plain.
            with_plain_packing(|| unsafe {
                match is_es {
                    true => self.attached(number, piece, || {
                        gl::ReadPixels(0, 0, width, height, channels, kind, to)
                    }),
                    false => gl::GetTexImage(target, number as i32, channels, kind, to),
                }
            });
            let start = level.bytes.offset + piece * (level.bytes.len / pieces);
            if given == format {
                level.bytes.allocation.write(start as usize, &bytes);
                continue;
            }
            for (index, texel) in (0..).zip(bytes.chunks_exact(given.bytes() as usize)) {
                level.write(format, start + index * format.bytes(), given.decode(texel));
            }
        }
    }

    /// Reading a framebuffer may clamp signed texels at zero, so their bits are first copied to a
    /// texture of integers.
    fn read_as_integers(&self, number: u32, format: Format, level: &Level) {
        let format = Format { numeric: Numeric::Sint, ..format };
        let (internal, [width, height, _]) =
            (internal_format(format), level.size.map(|n| n as i32));
        let (own, flat, scratch) = (self.target.target, gl::TEXTURE_2D, query!(GenTextures(1))[0]);
        Texture::with(scratch, Target::named(flat).expect("it is in the table"), |copy| {
            call!(TexStorage2D(flat, 1, internal, width, height));
            for filter in [gl::TEXTURE_MIN_FILTER, gl::TEXTURE_MAG_FILTER] {
                call!(TexParameteri(flat, filter, gl::NEAREST as i32));
            }
            for layer in (0..level.size[2]).filter(|_| copy.level_size(0).is_some()) {
                let (from, z) = (number as i32, layer as i32);
                call!(CopyImageSubData(
                    self.name, own, from, 0, 0, z, scratch, flat, 0, 0, 0, 0, width, height, 1
                ));
                copy.read(0, format, &clip_layers(level, 2, layer..layer + 1));
            }
        });
        // SAFETY: the pointer leads to one name.
        unsafe { gl::DeleteTextures(1, &scratch) };
    }

    /// With one layer of a level as the framebuffer to read, which is all that ES can read.
    fn attached(&self, level: u32, layer: u32, work: impl FnOnce()) {
        let (read, colour, level) = (gl::READ_FRAMEBUFFER, gl::COLOR_ATTACHMENT0, level as i32);
        let (scratch, target) = (query!(GenFramebuffers(1))[0], self.image_target(layer));
        with_framebuffers(scratch, integer(gl::DRAW_FRAMEBUFFER_BINDING), || {
            if self.target.has_layers() && self.target.target != gl::TEXTURE_CUBE_MAP {
                call!(FramebufferTextureLayer(read, colour, self.name, level, layer as i32));
            } else {
                call!(FramebufferTexture2D(read, colour, target, self.name, level));
            }
            work();
        });
        // SAFETY: the pointer leads to one name.
        unsafe { gl::DeleteFramebuffers(1, &scratch) };
    }
}

/// A format in which the driver can give these texels exactly. ES gives only four channels: of the
/// texel's own width if they are normalised, and otherwise of 32 bits.
fn transfer_format(format: Format, is_es: bool, is_depth: bool) -> Format {
    let four = |bits| Format { packing: Packing::Plain { channels: 4, bits }, ..format };
    match (format.packing, format.numeric) {
        _ if is_depth => mirrored_format(gl::R32F),
        (Packing::Plain { .. }, _) if !is_es => format,
        (Packing::Plain { bits, .. }, Numeric::Unorm) => four(bits),
        (Packing::Rgb10A2, Numeric::Unorm) => format,
        (_, Numeric::Unorm) if is_es => four(8),
        (_, Numeric::Uint | Numeric::Sint) => four(32),
        _ => mirrored_format(gl::RGBA32F),
    }
}

/// The format and type by which OpenGL knows a result of `transfer_format`.
fn spell(format: Format, is_depth: bool) -> (u32, u32) {
    let Packing::Plain { channels, bits } = format.packing else {
        return (gl::RGBA, gl::UNSIGNED_INT_2_10_10_10_REV);
    };
    let names = match format.is_integer() {
        _ if is_depth => [gl::DEPTH_COMPONENT; 4],
        true => [gl::RED_INTEGER, gl::RG_INTEGER, gl::RGB_INTEGER, gl::RGBA_INTEGER],
        false => [gl::RED, gl::RG, gl::RGB, gl::RGBA],
    };
    let kind = match (format.numeric, bits) {
        (Numeric::Float, 16) => gl::HALF_FLOAT,
        (Numeric::Float, _) => gl::FLOAT,
        (Numeric::Snorm | Numeric::Sint, 8) => gl::BYTE,
        (Numeric::Snorm | Numeric::Sint, 16) => gl::SHORT,
        (Numeric::Snorm | Numeric::Sint, _) => gl::INT,
        (_, 8) => gl::UNSIGNED_BYTE,
        (_, 16) => gl::UNSIGNED_SHORT,
        _ => gl::UNSIGNED_INT,
    };
    (names[usize::from(channels) - 1], kind)
}

/// With no pack buffer, padding or skipping.
fn with_plain_packing(work: impl FnOnce()) {
    const STATE: [(u32, u32); 7] = [
        (gl::PACK_ALIGNMENT, 1),
        (gl::PACK_ROW_LENGTH, 0),
        (gl::PACK_SKIP_ROWS, 0),
        (gl::PACK_SKIP_PIXELS, 0),
        (gl::PACK_IMAGE_HEIGHT, 0),
        (gl::PACK_SKIP_IMAGES, 0),
        (gl::PACK_SWAP_BYTES, 0),
    ];
    let plain = if is_es() { &STATE[..4] } else { &STATE };
    let before: Vec<_> = plain.iter().map(|&(what, _)| (what, integer(what))).collect();
    let set = |state: &[(u32, u32)]| {
        state.iter().for_each(|&(what, n)| call!(PixelStorei(what, n as i32)))
    };
    set(plain);
    with_buffer(gl::PIXEL_PACK_BUFFER, 0, work);
    set(&before);
}
