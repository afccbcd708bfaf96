//! The layouts of images. They change nothing in warpscope's memory, but on a real device a
//! command that expects the wrong one reads or writes garbage.

use ash::vk::{self, ImageLayout as Layout};

use super::{Objects, report_misuse};

/// By level, then by layer.
pub struct Layouts(Vec<Vec<Layout>>);

/// A command expects part of an image to be in a layout, and may change it.
#[derive(Clone)]
pub struct LayoutUse {
    pub image: vk::Image,
    pub subresources: vk::ImageSubresourceRange,
    /// `UNDEFINED` accepts any.
    pub expected: Layout,
    pub new: Option<Layout>,
    /// The command.
    pub by: String,
}

impl Layouts {
    pub fn new(info: &vk::ImageCreateInfo) -> Self {
        let layers = vec![info.initial_layout; info.array_layers as usize];
        Self(vec![layers; info.mip_levels.clamp(1, u32::BITS) as usize])
    }

    fn of(&mut self, range: &vk::ImageSubresourceRange) -> impl Iterator<Item = &mut Layout> {
        let levels =
            self.0.iter_mut().skip(range.base_mip_level as usize).take(range.level_count as usize);
        let (first, count) = (range.base_array_layer as usize, range.layer_count as usize);
        levels.flat_map(move |layers| layers.iter_mut().skip(first).take(count))
    }
}

/// The layouts for reading have several names, of which some depend on the format.
fn canonical(layout: Layout) -> Layout {
    match layout {
        Layout::SHADER_READ_ONLY_OPTIMAL
        | Layout::DEPTH_STENCIL_READ_ONLY_OPTIMAL
        | Layout::DEPTH_READ_ONLY_OPTIMAL => Layout::READ_ONLY_OPTIMAL,
        other => other,
    }
}

impl Objects {
    /// Call it in the order of submission.
    pub(super) fn follow_layout(&mut self, used: &LayoutUse) {
        let Ok(image) = self.images.get_mut(used.image) else { return };
        let mut wrong = None;
        for layout in image.layouts.iter_mut().flat_map(|all| all.of(&used.subresources)) {
            if used.expected != Layout::UNDEFINED && canonical(*layout) != canonical(used.expected)
            {
                wrong = Some(*layout);
            }
            *layout = used.new.unwrap_or(*layout);
        }
        if let Some(actual) = wrong {
            let (LayoutUse { by, expected, .. }, name) = (used, &image.memory.name);
            report_misuse(format!(
                "{by} expects `{name}` in the layout {expected:?}, but it is in {actual:?}"
            ));
        }
    }
}
