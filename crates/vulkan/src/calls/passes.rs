//! Render passes, and the attachments of dynamic rendering.

use ash::vk::{self, ImageAspectFlags as Aspect};
use warpscope_commands::{Accesses, Dependency};

use super::compute::stages;
use crate::ffi::{InChain, slice};
use crate::tracker::graphics::{AttachmentInfo, RenderPass, Role};
use crate::tracker::record::pass::{ANY_ASPECT, Attachment};

/// From a structure with the four masks, of either width.
macro_rules! dependency {
    ($it:expr) => {
        Dependency::new(
            (
                stages($it.src_stage_mask.as_raw()),
                Accesses::from_bits_retain($it.src_access_mask.as_raw().into()),
            ),
            (
                stages($it.dst_stage_mask.as_raw()),
                Accesses::from_bits_retain($it.dst_access_mask.as_raw().into()),
            ),
        )
    };
}

fn unstored(store: vk::AttachmentStoreOp, aspects: Aspect) -> Aspect {
    if store == vk::AttachmentStoreOp::DONT_CARE { aspects } else { Aspect::empty() }
}

/// From the creation of either generation, which have the same fields.
macro_rules! render_pass {
    ($info:ident) => {{
        let attachments =
            slice($info.p_attachments, $info.attachment_count).iter().map(|it| AttachmentInfo {
                is_loaded: it.load_op == vk::AttachmentLoadOp::LOAD,
                unstored: unstored(it.store_op, Aspect::COLOR | Aspect::DEPTH)
                    | unstored(it.stencil_store_op, Aspect::STENCIL),
                initial_layout: it.initial_layout,
                final_layout: it.final_layout,
            });
        let subpasses = slice($info.p_subpasses, $info.subpass_count).iter().map(|it| {
            let lists = [
                (slice(it.p_input_attachments, it.input_attachment_count), Role::Input),
                (slice(it.p_color_attachments, it.color_attachment_count), Role::Colour),
                (slice(it.p_resolve_attachments, it.color_attachment_count), Role::Colour),
                (slice(it.p_depth_stencil_attachment, 1), Role::DepthStencil),
            ];
            let used = lists
                .map(|(list, role)| list.iter().map(move |it| (it.attachment, role, it.layout)));
            used.into_iter().flatten().collect()
        });
        let dependencies = slice($info.p_dependencies, $info.dependency_count).iter();
        let dependencies =
            dependencies.map(|it| ([it.src_subpass, it.dst_subpass], dependency!(it)));
        RenderPass {
            attachments: attachments.collect(),
            subpasses: subpasses.collect(),
            dependencies: dependencies.collect(),
        }
    }};
}

/// # Safety
/// Its pointers are valid.
pub unsafe fn render_pass(info: &vk::RenderPassCreateInfo) -> RenderPass {
    // SAFETY: the caller's promise.
    unsafe { render_pass!(info) }
}

/// # Safety
/// Its pointers are valid.
pub unsafe fn render_pass2(info: &vk::RenderPassCreateInfo2) -> RenderPass {
    // SAFETY: the caller's promise.
    unsafe {
        let mut pass = render_pass!(info);
        for (given, (_, read)) in
            slice(info.p_dependencies, info.dependency_count).iter().zip(&mut pass.dependencies)
        {
            InChain::new(&given.p_next)
                .find::<vk::MemoryBarrier2>()
                .inspect(|it| *read = dependency!(it));
        }
        for (given, used) in
            slice(info.p_subpasses, info.subpass_count).iter().zip(&mut pass.subpasses)
        {
            let resolve =
                InChain::new(&given.p_next).find::<vk::SubpassDescriptionDepthStencilResolve>();
            let target = resolve.and_then(|it| it.p_depth_stencil_resolve_attachment.as_ref());
            used.extend(target.map(|it| (it.attachment, Role::Colour, it.layout)));
        }
        pass
    }
}

/// # Safety
/// Its pointers are valid.
pub unsafe fn imageless_views<'a>(info: &'a vk::RenderPassBeginInfo) -> &'a [vk::ImageView] {
    // SAFETY: the caller's promise.
    unsafe {
        let given = InChain::new(&info.p_next).find::<vk::RenderPassAttachmentBeginInfo>();
        given.map_or(&[], |it| slice(it.p_attachments, it.attachment_count))
    }
}

/// # Safety
/// Its pointers are valid.
pub unsafe fn attachments(info: &vk::RenderingInfo) -> Vec<Attachment> {
    // SAFETY: the caller's promise.
    let lists = unsafe {
        [
            (
                slice(info.p_color_attachments, info.color_attachment_count),
                ANY_ASPECT,
                Role::Colour,
            ),
            (slice(info.p_depth_attachment, 1), Aspect::DEPTH, Role::DepthStencil),
            (slice(info.p_stencil_attachment, 1), Aspect::STENCIL, Role::DepthStencil),
        ]
    };
    let (mut all, ends) = (Vec::new(), !info.flags.contains(vk::RenderingFlags::SUSPENDING));
    for (list, aspects, role) in lists {
        for it in list.iter().filter(|it| it.image_view != vk::ImageView::null()) {
            let is_loaded = it.load_op == vk::AttachmentLoadOp::LOAD;
            all.push(Attachment {
                view: it.image_view,
                aspects,
                role,
                layout: it.image_layout,
                is_loaded,
                unstored: if ends { unstored(it.store_op, aspects) } else { Aspect::empty() },
            });
            if !it.resolve_mode.is_empty() && it.resolve_image_view != vk::ImageView::null() {
                let (view, layout) = (it.resolve_image_view, it.resolve_image_layout);
                all.push(Attachment {
                    view,
                    aspects,
                    role: Role::Colour,
                    layout,
                    is_loaded: false,
                    unstored: Aspect::empty(),
                });
            }
        }
    }
    all
}
