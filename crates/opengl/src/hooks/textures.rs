//! Storage, uploads, read-backs, copies and clears of textures.

use std::ffi::c_void;

use super::slice;
use crate::Name;
use crate::driver::bound_texture;
use crate::region::{Area, Object, Region};
use crate::transfer::Pixels::{Bytes, Plain};
use crate::transfer::Transfer::{ReadBack, Upload};

/// The bytes that a read-back of a compressed image is sure to write.
const BLOCK: u32 = 8;

hooks! {
    [glBindTexture glBindTextureEXT] (target: u32, texture: Name) -> () =
        |call| call.always(|g| g.mirrors.set_target(texture, target));
    [glCreateTextures] (target: u32, count: i32, textures: *const Name) -> () = |call| call.always(|g| {
        // SAFETY: the driver has filled the array.
        unsafe { slice(textures, count) }.iter().for_each(|&texture| g.mirrors.set_target(texture, target));
    });
    [glTexImage1D] (target: u32, level: u32, internal: i32, width: u32, border: i32, format: u32, kind: u32, from: usize) -> () =
        |call| call.always(|g| g.specify(target, level, [width, 1, 1], Plain(format, kind, from)));
    [glCompressedTexImage1D glCompressedTexImage1DARB] (target: u32, level: u32, internal: u32, width: u32, border: i32, bytes: u32, from: usize) -> () =
        |call| call.always(|g| g.specify(target, level, [width, 1, 1], Bytes(bytes, from)));
    [glTexStorage1D glTexStorage1DEXT] (target: u32, levels: i32, internal: u32, width: u32) -> () =
        |call| call.after(|g| g.reshape(bound_texture(target)));
    [glTextureStorage1D] (texture: Name, levels: i32, internal: u32, width: u32) -> () =
        |call| call.after(|g| g.reshape(texture));
    [glTexImage2D] (target: u32, level: u32, internal: i32, width: u32, height: u32, border: i32, format: u32, kind: u32, from: usize) -> () =
        |call| call.always(|g| g.specify(target, level, [width, height, 1], Plain(format, kind, from)));
    [glCompressedTexImage2D glCompressedTexImage2DARB] (target: u32, level: u32, internal: u32, width: u32, height: u32, border: i32, bytes: u32, from: usize) -> () =
        |call| call.always(|g| g.specify(target, level, [width, height, 1], Bytes(bytes, from)));
    [glTexStorage2D glTexStorage2DEXT] (target: u32, levels: i32, internal: u32, width: u32, height: u32) -> () =
        |call| call.after(|g| g.reshape(bound_texture(target)));
    [glTextureStorage2D] (texture: Name, levels: i32, internal: u32, width: u32, height: u32) -> () =
        |call| call.after(|g| g.reshape(texture));
    [glTexImage3D glTexImage3DEXT] (target: u32, level: u32, internal: i32, width: u32, height: u32, depth: u32, border: i32, format: u32, kind: u32, from: usize) -> () =
        |call| call.always(|g| g.specify(target, level, [width, height, depth], Plain(format, kind, from)));
    [glCompressedTexImage3D glCompressedTexImage3DARB] (target: u32, level: u32, internal: u32, width: u32, height: u32, depth: u32, border: i32, bytes: u32, from: usize) -> () =
        |call| call.always(|g| g.specify(target, level, [width, height, depth], Bytes(bytes, from)));
    [glTexStorage3D glTexStorage3DEXT] (target: u32, levels: i32, internal: u32, width: u32, height: u32, depth: u32) -> () =
        |call| call.after(|g| g.reshape(bound_texture(target)));
    [glTextureStorage3D] (texture: Name, levels: i32, internal: u32, width: u32, height: u32, depth: u32) -> () =
        |call| call.after(|g| g.reshape(texture));
    [glTextureView glTextureViewEXT glTextureViewOES] (texture: Name, target: u32, original: Name, internal: u32, level: u32, levels: u32, layer: u32, layers: u32) -> () = |call| call.always(|g| {
        let part = (level..level.saturating_add(levels), layer..layer.saturating_add(layers));
        g.view((texture, target), original, internal, part);
    });
    [glDeleteTextures] (count: i32, textures: *const Name) -> () = |call| call.always(|g| {
        // SAFETY: the driver has read the array.
        unsafe { slice(textures, count) }.iter().for_each(|&texture| g.delete(Object::Texture(texture)));
    });

    [glTexSubImage1D glTexSubImage1DEXT] (target: u32, level: u32, x: u32, width: u32, format: u32, kind: u32, from: usize) -> () =
        |call| call.after(|g| g.use_texels(Upload, bound_texture(target), level, Area::new([x, 0, 0], [width, 1, 1]), Plain(format, kind, from)));
    [glTextureSubImage1D] (texture: Name, level: u32, x: u32, width: u32, format: u32, kind: u32, from: usize) -> () =
        |call| call.after(|g| g.use_texels(Upload, texture, level, Area::new([x, 0, 0], [width, 1, 1]), Plain(format, kind, from)));
    [glCompressedTexSubImage1D glCompressedTexSubImage1DARB] (target: u32, level: u32, x: u32, width: u32, format: u32, bytes: u32, from: usize) -> () =
        |call| call.after(|g| g.use_texels(Upload, bound_texture(target), level, Area::new([x, 0, 0], [width, 1, 1]), Bytes(bytes, from)));
    [glCompressedTextureSubImage1D] (texture: Name, level: u32, x: u32, width: u32, format: u32, bytes: u32, from: usize) -> () =
        |call| call.after(|g| g.use_texels(Upload, texture, level, Area::new([x, 0, 0], [width, 1, 1]), Bytes(bytes, from)));
    [glTexSubImage2D glTexSubImage2DEXT] (target: u32, level: u32, x: u32, y: u32, width: u32, height: u32, format: u32, kind: u32, from: usize) -> () =
        |call| call.after(|g| g.use_texels(Upload, bound_texture(target), level, Area::new([x, y, 0], [width, height, 1]).on(target), Plain(format, kind, from)));
    [glTextureSubImage2D] (texture: Name, level: u32, x: u32, y: u32, width: u32, height: u32, format: u32, kind: u32, from: usize) -> () =
        |call| call.after(|g| g.use_texels(Upload, texture, level, Area::new([x, y, 0], [width, height, 1]), Plain(format, kind, from)));
    [glCompressedTexSubImage2D glCompressedTexSubImage2DARB] (target: u32, level: u32, x: u32, y: u32, width: u32, height: u32, format: u32, bytes: u32, from: usize) -> () =
        |call| call.after(|g| g.use_texels(Upload, bound_texture(target), level, Area::new([x, y, 0], [width, height, 1]).on(target), Bytes(bytes, from)));
    [glCompressedTextureSubImage2D] (texture: Name, level: u32, x: u32, y: u32, width: u32, height: u32, format: u32, bytes: u32, from: usize) -> () =
        |call| call.after(|g| g.use_texels(Upload, texture, level, Area::new([x, y, 0], [width, height, 1]), Bytes(bytes, from)));
    [glTexSubImage3D glTexSubImage3DEXT] (target: u32, level: u32, x: u32, y: u32, z: u32, width: u32, height: u32, depth: u32, format: u32, kind: u32, from: usize) -> () =
        |call| call.after(|g| g.use_texels(Upload, bound_texture(target), level, Area::new([x, y, z], [width, height, depth]), Plain(format, kind, from)));
    [glTextureSubImage3D] (texture: Name, level: u32, x: u32, y: u32, z: u32, width: u32, height: u32, depth: u32, format: u32, kind: u32, from: usize) -> () =
        |call| call.after(|g| g.use_texels(Upload, texture, level, Area::new([x, y, z], [width, height, depth]), Plain(format, kind, from)));
    [glCompressedTexSubImage3D glCompressedTexSubImage3DARB] (target: u32, level: u32, x: u32, y: u32, z: u32, width: u32, height: u32, depth: u32, format: u32, bytes: u32, from: usize) -> () =
        |call| call.after(|g| g.use_texels(Upload, bound_texture(target), level, Area::new([x, y, z], [width, height, depth]), Bytes(bytes, from)));
    [glCompressedTextureSubImage3D] (texture: Name, level: u32, x: u32, y: u32, z: u32, width: u32, height: u32, depth: u32, format: u32, bytes: u32, from: usize) -> () =
        |call| call.after(|g| g.use_texels(Upload, texture, level, Area::new([x, y, z], [width, height, depth]), Bytes(bytes, from)));

    [glGetTexImage] (target: u32, level: u32, format: u32, kind: u32, to: usize) -> () =
        |call| call.after(|g| g.use_texels(ReadBack, bound_texture(target), level, Area::ALL.on(target), Plain(format, kind, to)));
    [glGetnTexImage glGetnTexImageARB] (target: u32, level: u32, format: u32, kind: u32, room: i32, to: usize) -> () =
        |call| call.after(|g| g.use_texels(ReadBack, bound_texture(target), level, Area::ALL.on(target), Plain(format, kind, to)));
    [glGetTextureImage] (texture: Name, level: u32, format: u32, kind: u32, room: i32, to: usize) -> () =
        |call| call.after(|g| g.use_texels(ReadBack, texture, level, Area::ALL, Plain(format, kind, to)));
    [glGetTextureSubImage] (texture: Name, level: u32, x: u32, y: u32, z: u32, width: u32, height: u32, depth: u32, format: u32, kind: u32, room: i32, to: usize) -> () =
        |call| call.after(|g| g.use_texels(ReadBack, texture, level, Area::new([x, y, z], [width, height, depth]), Plain(format, kind, to)));
    [glGetCompressedTexImage glGetCompressedTexImageARB] (target: u32, level: u32, to: usize) -> () =
        |call| call.after(|g| g.use_texels(ReadBack, bound_texture(target), level, Area::ALL.on(target), Bytes(BLOCK, to)));
    [glGetnCompressedTexImage glGetnCompressedTexImageARB] (target: u32, level: u32, room: i32, to: usize) -> () =
        |call| call.after(|g| g.use_texels(ReadBack, bound_texture(target), level, Area::ALL.on(target), Bytes(BLOCK, to)));
    [glGetCompressedTextureImage] (texture: Name, level: u32, room: i32, to: usize) -> () =
        |call| call.after(|g| g.use_texels(ReadBack, texture, level, Area::ALL, Bytes(BLOCK, to)));
    [glGetCompressedTextureSubImage] (texture: Name, level: u32, x: u32, y: u32, z: u32, width: u32, height: u32, depth: u32, room: i32, to: usize) -> () =
        |call| call.after(|g| g.use_texels(ReadBack, texture, level, Area::new([x, y, z], [width, height, depth]), Bytes(BLOCK, to)));

    [glCopyTexSubImage1D glCopyTexSubImage1DEXT] (target: u32, level: u32, x: u32, left: i32, bottom: i32, width: i32) -> () =
        |call| call.after(|g| g.copy_pixels([left, bottom, width, 1], target, (bound_texture(target), level), [x, 0, 0]));
    [glCopyTextureSubImage1D] (texture: Name, level: u32, x: u32, left: i32, bottom: i32, width: i32) -> () =
        |call| call.after(|g| g.copy_pixels([left, bottom, width, 1], gl::NONE, (texture, level), [x, 0, 0]));
    [glCopyTexImage1D glCopyTexImage1DEXT] (target: u32, level: u32, internal: u32, left: i32, bottom: i32, width: i32, border: i32) -> () = |call| call.always(|g| {
        g.reshape(bound_texture(target));
        g.copy_pixels([left, bottom, width, 1], target, (bound_texture(target), level), [0; 3]);
    });
    [glCopyTexSubImage2D glCopyTexSubImage2DEXT] (target: u32, level: u32, x: u32, y: u32, left: i32, bottom: i32, width: i32, height: i32) -> () =
        |call| call.after(|g| g.copy_pixels([left, bottom, width, height], target, (bound_texture(target), level), [x, y, 0]));
    [glCopyTextureSubImage2D] (texture: Name, level: u32, x: u32, y: u32, left: i32, bottom: i32, width: i32, height: i32) -> () =
        |call| call.after(|g| g.copy_pixels([left, bottom, width, height], gl::NONE, (texture, level), [x, y, 0]));
    [glCopyTexImage2D glCopyTexImage2DEXT] (target: u32, level: u32, internal: u32, left: i32, bottom: i32, width: i32, height: i32, border: i32) -> () = |call| call.always(|g| {
        g.reshape(bound_texture(target));
        g.copy_pixels([left, bottom, width, height], target, (bound_texture(target), level), [0; 3]);
    });
    [glCopyTexSubImage3D glCopyTexSubImage3DEXT] (target: u32, level: u32, x: u32, y: u32, z: u32, left: i32, bottom: i32, width: i32, height: i32) -> () =
        |call| call.after(|g| g.copy_pixels([left, bottom, width, height], target, (bound_texture(target), level), [x, y, z]));
    [glCopyTextureSubImage3D] (texture: Name, level: u32, x: u32, y: u32, z: u32, left: i32, bottom: i32, width: i32, height: i32) -> () =
        |call| call.after(|g| g.copy_pixels([left, bottom, width, height], gl::NONE, (texture, level), [x, y, z]));
    [glCopyImageSubData glCopyImageSubDataEXT glCopyImageSubDataOES] (from: Name, from_target: u32, from_level: u32, a: u32, b: u32, c: u32, to: Name, to_target: u32, to_level: u32, x: u32, y: u32, z: u32, width: u32, height: u32, depth: u32) -> () = |call| call.after(|g| {
        let region = |name, target, level, at| {
            let texture = if target == gl::RENDERBUFFER { 0 } else { name };
            Region::level(texture, level, Area::new(at, [width, height, depth]))
        };
        g.copy_texels(&region(from, from_target, from_level, [a, b, c]), &region(to, to_target, to_level, [x, y, z]));
    });

    [glClearTexImage glClearTexImageEXT] (texture: Name, level: u32, format: u32, kind: u32, value: usize) -> () =
        |call| call.after(|g| g.clear_texels(texture, level, Area::ALL));
    [glClearTexSubImage glClearTexSubImageEXT] (texture: Name, level: u32, x: u32, y: u32, z: u32, width: u32, height: u32, depth: u32, format: u32, kind: u32, value: usize) -> () =
        |call| call.after(|g| g.clear_texels(texture, level, Area::new([x, y, z], [width, height, depth])));
    [glGenerateMipmap glGenerateMipmapEXT] (target: u32) -> () = |call| call.after(|g| g.generate_mipmaps(bound_texture(target)));
    [glGenerateTextureMipmap] (texture: Name) -> () = |call| call.after(|g| g.generate_mipmaps(texture));
}
