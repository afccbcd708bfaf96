//! Uploads, read-backs, copies, clears and mappings of what dispatches use.

use warpscope_commands::{Command, Holder, HostPath};
use warpscope_memory::BufferRange;

use crate::group::Group;
use crate::mirror::{TO_END, scratch};
use crate::{Name, driver};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transfer {
    Upload,
    ReadBack,
    Clear,
}

/// The `GL_MAP_*` bits for the access of `glMapBuffer`.
pub fn access_bits(access: u32) -> u32 {
    if access == gl::WRITE_ONLY { gl::MAP_WRITE_BIT } else { gl::MAP_READ_BIT }
}

impl Group {
    fn transfer(&mut self, how: Transfer, holder: Holder, range: Option<BufferRange>) {
        let (Some(range), path) = (range, HostPath::Api) else { return };
        self.note(match how {
            Transfer::Upload => Command::HostWrite { holder, range, bytes: Vec::new(), path },
            Transfer::ReadBack => Command::HostRead { holder, range, path },
            Transfer::Clear => Command::Fill { holder, range, pattern: Vec::new() },
        });
    }

    /// A side that no dispatch has used is `None`.
    fn copy(
        &mut self,
        (from, read): (Holder, Option<BufferRange>),
        (to, written): (Holder, Option<BufferRange>),
    ) {
        let or_nothing = |range: Option<_>| range.or_else(|| scratch("", 0).ok());
        if (read.is_some() || written.is_some())
            && let Some(region) = or_nothing(read).zip(or_nothing(written))
        {
            self.note(Command::Copy { from, to, regions: vec![region] });
        }
    }

    pub fn use_buffer(&mut self, how: Transfer, buffer: Name, offset: usize, size: usize) {
        self.transfer(how, Holder::Buffer, self.mirrors.buffer(buffer, offset, size));
    }

    pub fn copy_buffer(&mut self, from: (Name, usize), to: (Name, usize), size: usize) {
        let [from, to] =
            [from, to].map(|(buffer, at)| (Holder::Buffer, self.mirrors.buffer(buffer, at, size)));
        self.copy(from, to);
    }

    pub fn copy_texels(&mut self, from: Option<BufferRange>, to: Option<BufferRange>) {
        self.copy((Holder::Image, from), (Holder::Image, to));
    }

    /// `pointer` is the call's own, which is an offset if a pixel buffer is bound.
    pub fn use_texels(
        &mut self,
        how: Transfer,
        level: (Name, u32),
        at: [u32; 3],
        size: [u32; 3],
        pointer: usize,
    ) {
        self.move_pixels(how, self.mirrors.texels(level, at, size), pointer);
    }

    pub fn read_level(&mut self, texture: Name, level: u32, pointer: usize) {
        self.use_texels(Transfer::ReadBack, (texture, level), [0; 3], [u32::MAX; 3], pointer);
    }

    pub fn move_pixels(&mut self, how: Transfer, texels: Option<BufferRange>, pointer: usize) {
        let buffer = match how {
            Transfer::Upload => driver::bound_buffer(gl::PIXEL_UNPACK_BUFFER),
            Transfer::ReadBack => driver::bound_buffer(gl::PIXEL_PACK_BUFFER),
            Transfer::Clear => 0,
        };
        // Only the first byte is sure to be used, whatever the format and the packing.
        let pixels = (Holder::Buffer, self.mirrors.buffer(buffer, pointer, 1));
        match how {
            _ if buffer == 0 => self.transfer(how, Holder::Image, texels),
            Transfer::Upload => self.copy(pixels, (Holder::Image, texels)),
            _ => self.copy((Holder::Image, texels), pixels),
        }
    }

    pub fn map(&mut self, buffer: Name, offset: usize, size: usize, bits: u32) {
        let has = |bit| bits & bit != 0;
        if has(gl::MAP_INVALIDATE_BUFFER_BIT) {
            self.forget_uses(buffer);
        } else if has(gl::MAP_READ_BIT) && !has(gl::MAP_PERSISTENT_BIT) {
            self.use_buffer(Transfer::ReadBack, buffer, offset, size);
        } else if !has(gl::MAP_UNSYNCHRONIZED_BIT | gl::MAP_PERSISTENT_BIT) {
            self.use_buffer(Transfer::Upload, buffer, offset, size);
        }
    }

    pub fn unmap(&mut self, buffer: Name) {
        if let Some(whole) = self.mirrors.buffer(buffer, 0, TO_END) {
            self.monitor.with_checker(|checker| checker.end_mapping(whole.allocation.id()));
        }
    }

    fn forget_uses(&mut self, buffer: Name) {
        if let Some(whole) = self.mirrors.buffer(buffer, 0, TO_END) {
            self.monitor.with_checker(|checker| checker.forget(whole.allocation.id()));
        }
    }

    /// The buffer gets new storage, or none. A mirror that still fits is kept, so that a loop
    /// which orphans its buffers is seen to repeat.
    pub fn replace_buffer(&mut self, buffer: Name, size: usize) {
        self.unmap(buffer);
        self.forget_uses(buffer);
        if self
            .mirrors
            .buffer(buffer, 0, TO_END)
            .is_some_and(|old| size == 0 || old.len as usize != size)
        {
            self.mirrors.drop_buffer(buffer);
        }
    }

    pub fn replace_texture(&mut self, texture: Name, pointer: usize) {
        self.mirrors.drop_texture(texture);
        self.move_pixels(Transfer::Upload, None, pointer);
    }
}
