//! Calls that read, write or replace a texture's texels.

use std::ops::Range;

use warpscope_commands::{DrawUse, Holder};
use warpscope_exec::report_gap;

use super::{Pixels, Transfer};
use crate::Name;
use crate::driver::{self, Target, Texture};
use crate::group::Group;
use crate::region::{Area, Object, Region};

impl Group {
    /// Between the host or a pixel buffer and a box of a texture.
    pub fn use_texels(
        &mut self,
        how: Transfer,
        texture: Name,
        level: u32,
        area: Area,
        pixels: Pixels,
    ) {
        let texels = (Holder::Image, self.mirrors.ranges(&Region::level(texture, level, area)));
        let buffer = Pixels::buffer(how);
        if buffer == 0 {
            return self.transfer(how, texels);
        }
        let runs = self
            .mirrors
            .whole_buffer(buffer)
            .map(|mirror| self.pixel_runs(how, &mirror, pixels, self.extent(texture, level, area)));
        let runs = (Holder::Buffer, runs.unwrap_or_default());
        if how == Transfer::Upload { self.copy(runs, texels) } else { self.copy(texels, runs) }
    }

    /// The size of a box, which may stand for a whole level.
    fn extent(&self, texture: Name, level: u32, area: Area) -> [u32; 3] {
        if area.size != Area::ALL.size {
            return area.size;
        }
        let target = self.mirrors.target(texture);
        let size =
            target.and_then(|target| Texture::with(texture, target, |it| it.level_size(level)));
        let [width, height, depth] = size.unwrap_or([1; 3]);
        [width, height, if area.layer.is_some() { 1 } else { depth }]
    }

    /// Between a pixel buffer and what is no texture.
    pub fn use_pixels(&mut self, how: Transfer, [width, height]: [i32; 2], pixels: Pixels) {
        self.use_texels(how, 0, 0, Area::new([0; 3], [width as u32, height as u32, 1]), pixels);
    }

    pub fn read_pixels(&mut self, rectangle: [i32; 4], pixels: Pixels) {
        let Pixels::Plain(format, ..) = pixels else { return };
        if !matches!(format, gl::DEPTH_COMPONENT | gl::DEPTH_STENCIL | gl::STENCIL_INDEX) {
            self.read_framebuffer(Area::rectangle(rectangle));
        }
        self.use_pixels(Transfer::ReadBack, [rectangle[2], rectangle[3]], pixels);
    }

    pub fn clear_texels(&mut self, texture: Name, level: u32, area: Area) {
        let ranges = self.mirrors.ranges(&Region::level(texture, level, area));
        self.transfer(Transfer::Clear, (Holder::Image, ranges));
    }

    pub fn copy_texels(&mut self, from: &Region, to: &Region) {
        let [from, to] = [from, to].map(|region| (Holder::Image, self.mirrors.ranges(region)));
        self.copy(from, to);
    }

    /// From a rectangle of the framebuffer to a corner of a level.
    pub fn copy_pixels(
        &mut self,
        from: [i32; 4],
        target: u32,
        (texture, level): (Name, u32),
        at: [u32; 3],
    ) {
        self.read_framebuffer(Area::rectangle(from));
        let area = Area::new(at, [from[2] as u32, from[3] as u32, 1]).on(target);
        let written = self.mirrors.ranges(&Region::level(texture, level, area));
        self.copy((Holder::Image, Vec::new()), (Holder::Image, written));
    }

    /// The texture gets storage. If its shape changes, so does its mirror, which no earlier command
    /// has then used.
    pub fn reshape(&mut self, texture: Name) {
        self.draws.forget_read_of(Object::Texture(texture));
        if let Some(target) = self.mirrors.texture(texture).map(|mirror| mirror.target) {
            // If there is no room for the new mirror, the next dispatch to need it says so.
            let _ = self.mirrors.open_texture(texture, target, true);
        }
    }

    /// As `glTexImage2D` does.
    pub fn specify(&mut self, target: u32, level: u32, size: [u32; 3], pixels: Pixels) {
        let texture = driver::bound_texture(target);
        self.reshape(texture);
        if texture != 0 && (pixels.pointer() != 0 || Pixels::buffer(Transfer::Upload) != 0) {
            let area = Area::new([0; 3], size).on(target);
            self.use_texels(Transfer::Upload, texture, level, area, pixels);
        } else if let Some(mirror) = self.mirrors.texture(texture).filter(|_| level == 0) {
            // With no data it only gives up the old contents.
            self.monitor.forget(mirror.view.levels[0].bytes.allocation.id());
            self.draws.forget_noted();
        }
    }

    pub fn generate_mipmaps(&mut self, texture: Name) {
        let Some(mirror) = self.mirrors.texture(texture) else { return };
        let levels =
            Texture::with(texture, mirror.target, |bound| bound.levels(&mirror.view).defined);
        if levels.len() > 1 {
            let source = Region::level(texture, levels.start, Area::ALL);
            let made =
                Region::Texels { texture, levels: levels.start + 1..levels.end, area: Area::ALL };
            self.note_uses([(DrawUse::MipmapSource, source), (DrawUse::Mipmaps, made)]);
        }
    }

    /// The original gets its mirror now, since it may be deleted while its view lives on.
    pub fn view(
        &mut self,
        (texture, target): (Name, u32),
        original: Name,
        format: u32,
        part: (Range<u32>, Range<u32>),
    ) {
        let targets = Target::named(target).zip(self.mirrors.target(original));
        let Some((own, originals)) = targets else { return };
        match self.mirrors.open_texture(original, originals, true) {
            Ok(Some(mirror)) => {
                self.mirrors.add_view(
                    (texture, own),
                    &mirror,
                    driver::mirrored_format(format),
                    part,
                );
            }
            Ok(None) => {}
            Err(cause) => report_gap(format!("a texture view was not tracked: {cause}"), None),
        }
    }
}
