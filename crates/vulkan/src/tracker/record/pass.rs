//! Render passes and dynamic rendering. An attachment is used where its subpass starts.

use std::sync::Arc;

use ash::vk::{self, ImageAspectFlags as Aspect, ImageLayout as Layout};
use warpscope_commands::{
    Accesses, Barrier, Command, Dependency, DrawAccess, DrawUse, LayoutUse, Stages, Transition,
};

use super::Recorder;
use crate::tracker::graphics::{RenderPass, Role};
use crate::tracker::{Result, invalid};

pub struct Attachment {
    pub view: vk::ImageView,
    pub aspects: Aspect,
    pub role: Role,
    pub layout: Layout,
    pub is_loaded: bool,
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
        self.use_attachments(attachments, area)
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
        let mut parts = open.dependencies(|[source, _]| source == vk::SUBPASS_EXTERNAL);
        for (view, attachment) in attachments() {
            if attachment.is_loaded && attachment.initial_layout == Layout::UNDEFINED {
                parts.extend(self.discards(*view)?);
            }
        }
        self.start_subpass(open, parts)
    }

    pub fn next_subpass(&mut self) -> Result {
        let mut open = self.open_pass()?;
        open.subpass += 1;
        let parts = open.dependencies(|[from, to]| from < to && to == open.subpass);
        self.start_subpass(open, parts)
    }

    pub fn end_pass(&mut self) -> Result {
        let open = self.open_pass()?;
        let mut parts = open.dependencies(|[_, destination]| destination == vk::SUBPASS_EXTERNAL);
        if parts.is_empty() {
            // Vulkan's implicit dependency.
            let writes =
                Accesses::COLOR_ATTACHMENT_WRITE | Accesses::DEPTH_STENCIL_ATTACHMENT_WRITE;
            let end = (Stages::BOTTOM_OF_PIPE, Accesses::empty());
            parts.push(Dependency::new((Stages::ALL_GRAPHICS, writes), end));
        }
        self.add(Command::Barrier(Barrier::Vulkan(parts)));
        let attachments = open.views.iter().zip(&open.pass.attachments);
        self.use_view_layouts(
            attachments.map(|(view, it)| (*view, ANY_ASPECT, None, Some(it.final_layout))),
        )
    }

    fn open_pass(&mut self) -> Result<OpenPass> {
        self.recording.pass.take().ok_or_else(|| invalid("it is outside a render pass"))
    }

    /// The transition of an attachment that a pass loads from the layout `UNDEFINED`.
    fn discards(&self, view: vk::ImageView) -> Result<Vec<Dependency>> {
        let (_, levels) =
            self.objects.view_levels(self.objects.image_views.get(view)?, ANY_ASPECT)?;
        let [source, destination] = [Stages::ALL_COMMANDS, Stages::ALL_GRAPHICS]
            .map(|stages| (stages, Accesses::MEMORY_WRITE));
        let transition = Some(Transition::Discard).filter(|_| !self.objects.settings.is_wgpu);
        let whole = Dependency { transition, ..Dependency::new(source, destination) };
        Ok(levels
            .into_iter()
            .map(|it| Dependency { range: Some(it.bytes), ..whole.clone() })
            .collect())
    }

    fn start_subpass(&mut self, open: OpenPass, dependencies: Vec<Dependency>) -> Result {
        if !dependencies.is_empty() {
            self.add(Command::Barrier(Barrier::Vulkan(dependencies)));
        }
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

impl OpenPass {
    /// Those between the chosen subpasses.
    fn dependencies(&self, is_chosen: impl Fn([u32; 2]) -> bool) -> Vec<Dependency> {
        let chosen = self.pass.dependencies.iter().filter(|(subpasses, _)| is_chosen(*subpasses));
        chosen.map(|(_, dependency)| dependency.clone()).collect()
    }
}
