//! What each API guarantees for an access out of bounds.
//!
//! The sources are Vulkan's "Shader Out-of-Bounds Memory Access" and "Image Writes", WGSL's
//! "Out-of-Bounds Access", `textureLoad` and `textureStore`, and OpenGL's "Texel Fetches",
//! "Texture Image Loads and Stores" and `KHR_robust_buffer_access_behavior`, and the pages of
//! Direct3D's shader instructions, such as `ld_structured` and `store_uav_typed`.

use warpscope_kernel::{AccessKind, Class, SiteId};
use warpscope_memory::Dimension;
use warpscope_shader::Api;

use super::Describer;
use crate::dispatch::faults::Limit;

/// Each holds the rule, in words for the report.
#[derive(Clone, Copy)]
pub(super) enum Guarantee {
    /// Every implementation gives the same result.
    Defined(&'static str),
    /// The access cannot fault, but its result is the implementation's choice.
    Contained(&'static str),
}

use Guarantee::{Contained, Defined};

impl Describer<'_> {
    /// `None` where the behaviour is undefined. `is_used` says that the value it gave mattered.
    pub(super) fn guarantee(&self, site: SiteId, limit: Limit, is_used: bool) -> Option<Guarantee> {
        let is_variable = matches!(self.access(site).class, Class::Private | Class::Shared);
        match limit {
            Limit::Image { .. } | Limit::End { .. } if self.api.is_direct3d() && !is_variable => {
                Some(Defined(
                    "Direct3D defines this, except through a root descriptor: a read gives zero, and a write does nothing",
                ))
            }
            Limit::Image { .. } => self.for_texel(site, is_used),
            // An overrun in WGSL is a dynamic error, which may end the invocation.
            _ if self.is_wgsl() => None,
            Limit::End { .. } if !is_variable => self.for_buffer(site, is_used),
            Limit::Pointer(_) => None,
            // Vulkan's robust access knows only the bound range, not the lengths of arrays.
            _ => (self.api == Api::OpenGl && self.run.dispatch.robust).then_some(Contained(
                "the program enabled robust access, which may move it to any of the shader's data",
            )),
        }
    }

    fn for_buffer(&self, site: SiteId, is_used: bool) -> Option<Guarantee> {
        let dispatch = self.run.dispatch;
        if dispatch.robust2 {
            let kind = self.access(site).kind;
            return Some(match is_used && kind.is_atomic() && kind.may_write() {
                true => {
                    Contained("`robustBufferAccess2` leaves what such an atomic returns undefined")
                }
                false => Defined(
                    "the program enabled `robustBufferAccess2`: a read gives zero, and a write does nothing",
                ),
            });
        }
        dispatch.robust.then_some(Contained(
            "the program enabled robust buffer access, which may move it anywhere within the buffer",
        ))
    }

    fn for_texel(&self, site: SiteId, is_used: bool) -> Option<Guarantee> {
        let (access, dispatch) = (self.access(site), self.run.dispatch);
        if self.is_wgsl() {
            return match access.kind {
                AccessKind::Store => Some(Defined("WGSL drops a store outside a texture")),
                AccessKind::Load => Some(Contained(
                    "WGSL gives zero on some devices, and a texel from inside the texture on others",
                )),
                AccessKind::Atomic(_) => None,
            };
        }
        if self.api == Api::OpenGl {
            return Some(match access.class {
                Class::Image => Defined(
                    "OpenGL defines this for images: a read gives zero, and a write does nothing",
                ),
                _ if dispatch.robust => {
                    Defined("the program enabled robust access, so the fetch gives zero")
                }
                _ => Contained("OpenGL leaves the value of such a fetch undefined"),
            });
        }
        match access.kind {
            _ if self.image_type(site).is_some_and(|it| it.dimension == Dimension::Buffer) => {
                self.for_buffer(site, is_used)
            }
            AccessKind::Store => Some(Defined("Vulkan drops a store outside an image")),
            _ => dispatch.robust_images.then_some(Defined(
                "the program enabled robust image access: a read gives zero, and a write does nothing",
            )),
        }
    }
}
