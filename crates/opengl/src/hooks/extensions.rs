//! Extensions' calls that have no like in the core.

use std::ffi::c_void;

use crate::Name;
use crate::blind_spots::Unseen;
use crate::draw::Draw;
use crate::driver::{bound_buffer, bound_texture};
use crate::region::Area;
use crate::region::Object::{Buffer, Texture};
use crate::transfer::Pixels::Plain;
use crate::transfer::Transfer::{ReadBack, Upload};

hooks! {
    [glTextureSubImage1DEXT] (texture: Name, target: u32, level: u32, x: u32, width: u32, format: u32, kind: u32, from: usize) -> () =
        |call| call.after(|g| g.use_texels(Upload, texture, level, Area::new([x, 0, 0], [width, 1, 1]), Plain(format, kind, from)));
    [glTextureSubImage2DEXT] (texture: Name, target: u32, level: u32, x: u32, y: u32, width: u32, height: u32, format: u32, kind: u32, from: usize) -> () =
        |call| call.after(|g| g.use_texels(Upload, texture, level, Area::new([x, y, 0], [width, height, 1]).on(target), Plain(format, kind, from)));
    [glTextureSubImage3DEXT] (texture: Name, target: u32, level: u32, x: u32, y: u32, z: u32, width: u32, height: u32, depth: u32, format: u32, kind: u32, from: usize) -> () =
        |call| call.after(|g| g.use_texels(Upload, texture, level, Area::new([x, y, z], [width, height, depth]), Plain(format, kind, from)));
    [glGetTextureImageEXT] (texture: Name, target: u32, level: u32, format: u32, kind: u32, to: usize) -> () =
        |call| call.after(|g| g.use_texels(ReadBack, texture, level, Area::ALL.on(target), Plain(format, kind, to)));
    [glGenerateTextureMipmapEXT] (texture: Name, target: u32) -> () = |call| call.after(|g| g.generate_mipmaps(texture));

    [glDrawMeshTasksNV] (first: u32, count: u32) -> () = |call| call.draw(Draw::without_arrays());
    [glDrawMeshTasksIndirectNV] (offset: usize) -> () = |call| call.draw(Draw::indirect_tasks(offset));

    [glGetTextureHandleARB glGetTextureHandleIMG glGetTextureHandleNV] (texture: Name) -> u64 =
        |call| call.always(|g| g.blind_spots.expose(Texture(texture), Unseen::TextureHandle));
    [glGetTextureSamplerHandleARB glGetTextureSamplerHandleIMG glGetTextureSamplerHandleNV] (texture: Name, sampler: Name) -> u64 =
        |call| call.always(|g| g.blind_spots.expose(Texture(texture), Unseen::TextureHandle));
    [glGetImageHandleARB glGetImageHandleNV] (texture: Name, level: i32, layered: u8, layer: i32, format: u32) -> u64 =
        |call| call.always(|g| g.blind_spots.expose(Texture(texture), Unseen::ImageHandle));
    [glMakeBufferResidentNV] (target: u32, access: u32) -> () =
        |call| call.always(|g| g.blind_spots.expose(Buffer(bound_buffer(target)), Unseen::Address));
    [glMakeNamedBufferResidentNV] (buffer: Name, access: u32) -> () =
        |call| call.always(|g| g.blind_spots.expose(Buffer(buffer), Unseen::Address));
    [glBufferStorageMemEXT] (target: u32, size: usize, memory: Name, offset: u64) -> () =
        |call| call.always(|g| g.blind_spots.expose(Buffer(bound_buffer(target)), Unseen::ExternalMemory));
    [glNamedBufferStorageMemEXT] (buffer: Name, size: usize, memory: Name, offset: u64) -> () =
        |call| call.always(|g| g.blind_spots.expose(Buffer(buffer), Unseen::ExternalMemory));
    [glTexStorageMem2DEXT] (target: u32, levels: i32, internal: u32, width: i32, height: i32, memory: Name, offset: u64) -> () =
        |call| call.always(|g| g.blind_spots.expose(Texture(bound_texture(target)), Unseen::ExternalMemory));
    [glTextureStorageMem2DEXT] (texture: Name, levels: i32, internal: u32, width: i32, height: i32, memory: Name, offset: u64) -> () =
        |call| call.always(|g| g.blind_spots.expose(Texture(texture), Unseen::ExternalMemory));
    [glTexStorageMem3DEXT] (target: u32, levels: i32, internal: u32, width: i32, height: i32, depth: i32, memory: Name, offset: u64) -> () =
        |call| call.always(|g| g.blind_spots.expose(Texture(bound_texture(target)), Unseen::ExternalMemory));
    [glTextureStorageMem3DEXT] (texture: Name, levels: i32, internal: u32, width: i32, height: i32, depth: i32, memory: Name, offset: u64) -> () =
        |call| call.always(|g| g.blind_spots.expose(Texture(texture), Unseen::ExternalMemory));
}
