//! Render passes and dynamic rendering. An attachment is used where its subpass starts.

use std::sync::Arc;

use ash::vk::{self, ImageAspectFlags as Aspect, ImageLayout as Layout};
use warpscope_commands::{
    Accesses, Barrier, Command, Dependency, DrawAccess, DrawUse, LayoutUse, PassPart, Stages,
    Transition,
};
use warpscope_memory::BufferRange;

use super::Recorder;
use crate::tracker::graphics::{RenderPass, Role};
use crate::tracker::{Result, invalid};

pub struct Attachment {
    pub view: vk::ImageView,
    pub aspects: Aspect,
    pub role: Role,
    pub layout: Layout,
    pub is_loaded: bool,
    /// The aspects whose contents are lost when the rendering ends.
    pub unstored: Aspect,
}

pub struct OpenPass {
    pass: Arc<RenderPass>,
    views: Vec<vk::ImageView>,
    area: vk::Rect2D,
    subpass: u32,
}

pub const ANY_ASPECT: Aspect = Aspect::from_raw(0b111);

impl Attachment {
    /// How it is read, and how it is written.
    fn uses(&self) -> [Option<DrawUse>; 2] {
        let is_read_only = matches!(
            self.layout,
            Layout::READ_ONLY_OPTIMAL
                | Layout::DEPTH_STENCIL_READ_ONLY_OPTIMAL
                | Layout::DEPTH_READ_ONLY_OPTIMAL
                | Layout::STENCIL_READ_ONLY_OPTIMAL
                | Layout::DEPTH_READ_ONLY_STENCIL_ATTACHMENT_OPTIMAL
        );
        match self.role {
            Role::Input => [Some(DrawUse::InputAttachment), None],
            Role::Colour => {
                [self.is_loaded.then_some(DrawUse::FramebufferRead), Some(DrawUse::Framebuffer)]
            }
            Role::DepthStencil => [
                self.is_loaded.then_some(DrawUse::DepthStencilRead),
                (!is_read_only).then_some(DrawUse::DepthStencil),
            ],
        }
    }
}

impl Recorder<'_> {
    pub fn begin_rendering(&mut self, attachments: &[Attachment], area: vk::Rect2D) -> Result {
        let layouts = attachments.iter().map(|it| (it.view, it.aspects, Some(it.layout), None));
        self.use_view_layouts(layouts)?;
        for it in attachments {
            let lost = self.unstored(it.view, it.unstored, area)?;
            self.recording.unstored.extend(lost);
        }
        self.use_attachments(attachments, area)
    }

    pub fn end_rendering(&mut self) -> Result {
        let lost = std::mem::take(&mut self.recording.unstored);
        self.add_parts(lost);
        Ok(())
    }

    /// `views` are those of a framebuffer that has no images of its own.
    pub fn begin_pass(
        &mut self,
        info: &vk::RenderPassBeginInfo,
        views: &[vk::ImageView],
    ) -> Result {
        let pass = self.objects.render_passes.get(info.render_pass)?.clone();
        let views = [self.objects.framebuffers.get(info.framebuffer)?, views].concat();
        let open = OpenPass { pass, views, area: info.render_area, subpass: 0 };
        let attachments = || open.views.iter().zip(&open.pass.attachments);
        let initial =
            attachments().map(|(view, it)| (*view, ANY_ASPECT, Some(it.initial_layout), None));
        self.use_view_layouts(initial)?;
        let mut parts = Vec::new();
        for (view, attachment) in attachments() {
            if attachment.is_loaded && attachment.initial_layout == Layout::UNDEFINED {
                let keeps = self.objects.settings.is_wgpu;
                let effect = if keeps { Transition::Preserve } else { Transition::Discard };
                let sides = (Accesses::MEMORY_WRITE, Stages::ALL_GRAPHICS);
                parts.extend(self.transitions(*view, effect, sides)?);
            }
        }
        self.start_subpass(open, parts)
    }

    pub fn next_subpass(&mut self) -> Result {
        let mut open = self.end_subpass()?;
        open.subpass += 1;
        self.start_subpass(open, Vec::new())
    }

    pub fn end_pass(&mut self) -> Result {
        let (open, mut lost) = (self.end_subpass()?, Vec::new());
        let attachments = || open.views.iter().zip(&open.pass.attachments);
        for (at, (view, it)) in (0..).zip(attachments()) {
            if open.uses_of(at).next().is_some() {
                lost.extend(self.unstored(*view, it.unstored, open.area)?);
            }
        }
        self.add_parts(lost);
        self.use_view_layouts(
            attachments().map(|(view, it)| (*view, ANY_ASPECT, None, Some(it.final_layout))),
        )
    }

    /// Adds the subpass's dependencies out of the pass, with the transitions to their final layouts
    /// of the attachments that it is the last to use.
    fn end_subpass(&mut self) -> Result<OpenPass> {
        let open = self.recording.pass.take();
        let open = open.ok_or_else(|| invalid("it is outside a render pass"))?;
        let mut transitions = Vec::new();
        for (at, (view, info)) in (0..).zip(open.views.iter().zip(&open.pass.attachments)) {
            let last = open.uses_of(at).last();
            if last
                .is_some_and(|(user, layout)| user == open.subpass && layout != info.final_layout)
            {
                let exits = open.dependencies(|[from, to]| {
                    to == vk::SUBPASS_EXTERNAL && open.uses_of(at).any(|(user, _)| user == from)
                });
                let stages = exits.iter().map(|it| it.destination_stages).collect();
                let sides = (Accesses::empty(), Stages::BOTTOM_OF_PIPE | stages);
                transitions.extend(self.transitions(*view, Transition::Preserve, sides)?);
            }
        }
        let mut parts = open.dependencies(|sides| sides == [open.subpass, vk::SUBPASS_EXTERNAL]);
        if parts.is_empty() {
            parts.push(implicit_exit(!transitions.is_empty()));
        }
        parts.append(&mut transitions);
        self.add_parts(parts);
        Ok(open)
    }

    fn add_parts(&mut self, parts: Vec<Dependency>) {
        if !parts.is_empty() {
            self.add(Command::Barrier(Barrier::Vulkan(parts)));
        }
    }

    /// An attachment's own transition, which follows these accesses and precedes these stages.
    fn transitions(
        &self,
        view: vk::ImageView,
        effect: Transition,
        sides: (Accesses, Stages),
    ) -> Result<Vec<Dependency>> {
        let view = self.objects.image_views.get(view)?;
        let (_, levels) =
            self.objects.view_levels(view, view.as_attachment(ANY_ASPECT).aspect_mask)?;
        Ok(levels.into_iter().map(|level| of_attachment(level.bytes, effect, sides)).collect())
    }

    /// The loss of these aspects of an attachment, if the pass surely covers all of it.
    fn unstored(
        &self,
        view: vk::ImageView,
        aspects: Aspect,
        area: vk::Rect2D,
    ) -> Result<Vec<Dependency>> {
        let view = self.objects.image_views.get(view)?;
        let image = self.objects.images.get(view.image)?;
        let aspects = aspects & image.aspects();
        if aspects.is_empty() || image.is_shared || self.objects.settings.is_wgpu {
            return Ok(Vec::new());
        }
        let (whole, sides) =
            ([area.extent.width, area.extent.height, 1], (Accesses::empty(), Stages::empty()));
        let levels = self.objects.view_levels(view, aspects)?.1.into_iter();
        let covered = levels.filter(|level| level.size == whole);
        Ok(covered.map(|level| of_attachment(level.bytes, Transition::NotStored, sides)).collect())
    }

    fn start_subpass(&mut self, open: OpenPass, mut dependencies: Vec<Dependency>) -> Result {
        dependencies.extend(open.dependencies(|[from, to]| from != to && to == open.subpass));
        self.add_parts(dependencies);
        let used = open.pass.subpasses.get(open.subpass as usize).into_iter().flatten();
        let attachments = used.filter_map(|&(at, role, layout)| {
            let (view, info) =
                open.views.get(at as usize).zip(open.pass.attachments.get(at as usize))?;
            Some(Attachment {
                view: *view,
                aspects: ANY_ASPECT,
                role,
                layout,
                is_loaded: info.is_loaded,
                unstored: Aspect::empty(),
            })
        });
        let (attachments, area) = (Vec::from_iter(attachments), open.area);
        self.recording.pass = Some(open);
        self.use_view_layouts(
            attachments.iter().map(|it| (it.view, it.aspects, None, Some(it.layout))),
        )?;
        self.use_attachments(&attachments, area)
    }

    /// Each view comes with the layout that is expected, and the new one.
    fn use_view_layouts(
        &mut self,
        views: impl Iterator<Item = (vk::ImageView, Aspect, Option<Layout>, Option<Layout>)>,
    ) -> Result {
        let mut uses: Vec<LayoutUse> = Vec::new();
        for (view, aspects, expected, new) in views {
            let view = self.objects.image_views.get(view)?;
            let (image, wanted) =
                (self.objects.images.get(view.image)?, view.as_attachment(aspects));
            uses.extend(image.layout_uses(&wanted, expected, new)?);
        }
        self.add_layouts(uses);
        Ok(())
    }

    fn use_attachments(&mut self, attachments: &[Attachment], area: vk::Rect2D) -> Result {
        let mut accesses = Vec::new();
        for attachment in attachments {
            let view = self.objects.image_views.get(attachment.view)?;
            let aspects = view.as_attachment(attachment.aspects).aspect_mask;
            for level in self.objects.view_levels(view, aspects)?.1 {
                let is_guess =
                    area.extent.width < level.size[0] || area.extent.height < level.size[1];
                let access =
                    |how| DrawAccess { is_guess, ..DrawAccess::new(how, level.bytes.clone()) };
                accesses.extend(attachment.uses().into_iter().flatten().map(access));
            }
        }
        self.add_uses(accesses);
        Ok(())
    }
}

fn of_attachment(
    range: BufferRange,
    effect: Transition,
    (follows, precedes): (Accesses, Stages),
) -> Dependency {
    Dependency {
        range: Some(range),
        transition: Some(effect),
        in_pass: Some(PassPart::Attachment),
        ..Dependency::new((Stages::ALL_COMMANDS, follows), (precedes, Accesses::empty()))
    }
}

/// Vulkan supplies a dependency only for a transition. Without one this just ends the subpass.
fn implicit_exit(has_transition: bool) -> Dependency {
    let writes = Accesses::COLOR_ATTACHMENT_WRITE | Accesses::DEPTH_STENCIL_ATTACHMENT_WRITE;
    let source = (Stages::ALL_GRAPHICS, if has_transition { writes } else { Accesses::empty() });
    let end = (Stages::BOTTOM_OF_PIPE, Accesses::empty());
    Dependency { in_pass: Some(PassPart::Exit), ..Dependency::new(source, end) }
}

impl OpenPass {
    /// Those between the chosen subpasses.
    fn dependencies(&self, is_chosen: impl Fn([u32; 2]) -> bool) -> Vec<Dependency> {
        let chosen = self.pass.dependencies.iter().filter(|(subpasses, _)| is_chosen(*subpasses));
        let part = |subpasses: [u32; 2]| match subpasses {
            [vk::SUBPASS_EXTERNAL, _] => PassPart::Entry,
            [_, vk::SUBPASS_EXTERNAL] => PassPart::Exit,
            _ => PassPart::Inner,
        };
        chosen.map(|(sides, it)| Dependency { in_pass: Some(part(*sides)), ..it.clone() }).collect()
    }

    /// The subpasses that use an attachment, each with its layout there.
    fn uses_of(&self, attachment: u32) -> impl Iterator<Item = (u32, Layout)> {
        (0..).zip(&self.pass.subpasses).filter_map(move |(subpass, used)| {
            used.iter().find(|(at, ..)| *at == attachment).map(|(.., layout)| (subpass, *layout))
        })
    }
}
