//! Uses of colour attachments. No shader can store to a depth or stencil texture.

use warpscope_commands::DrawUse;

use crate::driver::{self, attachment, integer, integers, is_enabled};
use crate::group::Group;
use crate::region::{Area, Region};

/// The part of the attached texture, if there is one.
fn attached(framebuffer: u32, point: u32, area: Area) -> Option<Region> {
    let ask = |what| attachment(framebuffer, point, what);
    let is_attachment = (gl::COLOR_ATTACHMENT0..=gl::COLOR_ATTACHMENT31).contains(&point);
    if !is_attachment || ask(gl::FRAMEBUFFER_ATTACHMENT_OBJECT_TYPE) != gl::TEXTURE {
        return None;
    }
    let face = driver::cube_face(ask(gl::FRAMEBUFFER_ATTACHMENT_TEXTURE_CUBE_MAP_FACE));
    let layer = face.or_else(|| Some(ask(gl::FRAMEBUFFER_ATTACHMENT_TEXTURE_LAYER)));
    let [texture, level] =
        [gl::FRAMEBUFFER_ATTACHMENT_OBJECT_NAME, gl::FRAMEBUFFER_ATTACHMENT_TEXTURE_LEVEL].map(ask);
    Some(Region::level(texture, level, Area { layer, ..area }))
}

impl Group {
    /// Of one draw buffer or of all, as far as the scissor test lets through. Blits use only the
    /// first of an attachment's layers.
    fn written_attachments(&self, only: Option<u32>, area: Area, is_layered: bool) -> Vec<Region> {
        if !self.mirrors.has_textures() || integer(gl::DRAW_FRAMEBUFFER_BINDING) == 0 {
            return Vec::new();
        }
        let area = match is_enabled(gl::SCISSOR_TEST) {
            true => area.within(Area::rectangle(integers(gl::SCISSOR_BOX))),
            false => area,
        };
        let can_layer = is_layered && self.context.graphics_stages.contains(&gl::GEOMETRY_SHADER);
        let written = |buffer| {
            let (target, point) = (gl::DRAW_FRAMEBUFFER, integer(gl::DRAW_BUFFER0 + buffer));
            let mut region = attached(target, point, area)?;
            if let Region::Texels { area, .. } = &mut region
                && can_layer
                && attachment(target, point, gl::FRAMEBUFFER_ATTACHMENT_LAYERED) != 0
            {
                area.layer = None;
            }
            Some(region)
        };
        let buffers = only.map_or_else(|| 0..integer(gl::MAX_DRAW_BUFFERS), |one| one..one + 1);
        buffers.filter_map(written).collect()
    }

    /// As `written_attachments`, for what goes through the rasteriser and the colour mask.
    fn rasterised_attachments(&self, only: Option<u32>, area: Area) -> Vec<Region> {
        let mut regions = self.written_attachments(only, area, true);
        // The mask of the first draw buffer mostly stands for all.
        let is_masked = || only.unwrap_or(0) == 0 && integers(gl::COLOR_WRITEMASK) == [0; 4];
        if !regions.is_empty() && (is_enabled(gl::RASTERIZER_DISCARD) || is_masked()) {
            regions.clear();
        }
        regions
    }

    pub(super) fn drawn_attachments(&self) -> Vec<Region> {
        self.rasterised_attachments(None, Area::rectangle(integers(gl::VIEWPORT)))
    }

    /// One draw buffer, or all.
    pub fn clear(&mut self, only: Option<u32>) {
        let regions = self.rasterised_attachments(only, Area::ALL);
        self.note_uses(regions.into_iter().map(|region| (DrawUse::Framebuffer, region)));
    }

    pub fn read_framebuffer(&mut self, area: Area) {
        if self.mirrors.has_textures() && integer(gl::READ_FRAMEBUFFER_BINDING) != 0 {
            let region = attached(gl::READ_FRAMEBUFFER, integer(gl::READ_BUFFER), area);
            self.note_uses(region.map(|region| (DrawUse::FramebufferRead, region)));
        }
    }

    /// Each rectangle is given by two corners.
    pub fn blit(&mut self, mask: u32, from: [[i32; 2]; 2], to: [[i32; 2]; 2]) {
        if mask & gl::COLOR_BUFFER_BIT != 0 {
            self.read_framebuffer(Area::between(from[0], from[1]));
            let regions = self.written_attachments(None, Area::between(to[0], to[1]), false);
            self.note_uses(regions.into_iter().map(|region| (DrawUse::Framebuffer, region)));
        }
    }
}
