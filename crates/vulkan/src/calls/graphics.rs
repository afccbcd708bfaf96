//! The commands that only a real device has.

use ash::vk::{self, ImageLayout as Layout};
use warpscope_commands::DrawUse::{BlitSource, BlitTarget, ResolveSource, ResolveTarget};

use super::commands::Effect::{Action, BeginQuery, EndQuery};
use super::commands::{commands, state};
use super::compute::{boxes, images};
use super::passes::{attachments, imageless_views};
use crate::ffi::slice;
use crate::tracker::buffer::BufferPart;
use crate::tracker::record::draw::Extent;
use crate::tracker::record::transfer::Texels;

const PLAIN: Extent =
    Extent { vertices: None, instances: None, indices: None, is_indexed: false, is_mesh: false };
const INDEXED: Extent = Extent { is_indexed: true, ..PLAIN };
const MESH: Extent = Extent { is_mesh: true, ..PLAIN };

/// The regions of a blit of either generation.
macro_rules! corners {
    ($regions:expr) => {
        &Vec::from_iter($regions.iter().map(|it| {
            [
                Texels::between(it.src_subresource, it.src_offsets),
                Texels::between(it.dst_subresource, it.dst_offsets),
            ]
        }))
    };
}

// Flags and enumerations that mean nothing here are taken as numbers.
commands! { find, objects, recorder:
    vkCmdBindVertexBuffers(
        first: u32, count: u32, buffers: *const vk::Buffer [count], offsets: *const u64 [count]
    ):
        state((first, count)) => recorder.bind_vertices(first, (buffers, offsets), &[], &[]);
    vkCmdBindVertexBuffers2(
        first: u32, count: u32, buffers: *const vk::Buffer [count], offsets: *const u64 [count],
        sizes: *const u64 [count], strides: *const u64 [count]
    ): state((first, count, strides.is_null()))
        => recorder.bind_vertices(first, (buffers, offsets), sizes, strides);
    vkCmdBindIndexBuffer(indices: vk::Buffer, offset: u64, kind: vk::IndexType): state(())
        => recorder.bind_indices(BufferPart { buffer: indices, offset, len: vk::WHOLE_SIZE }, kind);
    vkCmdBindIndexBuffer2(
        indices: vk::Buffer, offset: u64, len: u64, kind: vk::IndexType
    ): state(())
        => recorder.bind_indices(BufferPart { buffer: indices, offset, len }, kind);

    @located vkCmdDraw(
        vertices: u32, instances: u32, first_vertex: u32, first_instance: u32
    ): Action
        => recorder.draw(Extent {
            vertices: Some([first_vertex, vertices]),
            instances: Some([first_instance, instances]),
            ..PLAIN
        });
    @located vkCmdDrawIndexed(
        indices: u32, instances: u32, first_index: u32, vertex_offset: i32, first_instance: u32
    ): Action
        => recorder.draw(Extent {
            indices: Some([first_index, indices]),
            instances: Some([first_instance, instances]),
            ..INDEXED
        });
    @located vkCmdDrawMeshTasks(x: u32, y: u32, z: u32): Action => recorder.draw(MESH);
    @located vkCmdDrawIndirect(from: vk::Buffer, offset: u64, count: u32, stride: u32): Action
        => recorder.draw_indirect(PLAIN, (from, offset), [count, stride, 16], None);
    @located vkCmdDrawIndexedIndirect(
        from: vk::Buffer, offset: u64, count: u32, stride: u32
    ): Action
        => recorder.draw_indirect(INDEXED, (from, offset), [count, stride, 20], None);
    @located vkCmdDrawMeshTasksIndirect(
        from: vk::Buffer, offset: u64, count: u32, stride: u32
    ): Action
        => recorder.draw_indirect(MESH, (from, offset), [count, stride, 12], None);
    @located vkCmdDrawIndirectCount(
        from: vk::Buffer, offset: u64, counter: vk::Buffer, at: u64, most: u32, stride: u32
    ): Action
        => recorder.draw_indirect(PLAIN, (from, offset), [most, stride, 16], Some((counter, at)));
    @located vkCmdDrawIndexedIndirectCount(
        from: vk::Buffer, offset: u64, counter: vk::Buffer, at: u64, most: u32, stride: u32
    ): Action
        => recorder.draw_indirect(INDEXED, (from, offset), [most, stride, 20], Some((counter, at)));
    @located vkCmdDrawMeshTasksIndirectCount(
        from: vk::Buffer, offset: u64, counter: vk::Buffer, at: u64, most: u32, stride: u32
    ): Action
        => recorder.draw_indirect(MESH, (from, offset), [most, stride, 12], Some((counter, at)));

    @located vkCmdBeginRenderPass(
        info: *const vk::RenderPassBeginInfo<'static> [1], contents: u32
    ): Action
        => recorder.begin_pass(&info[0], imageless_views(&info[0]));
    @located vkCmdBeginRenderPass2(
        info: *const vk::RenderPassBeginInfo<'static> [1],
        begin: *const vk::SubpassBeginInfo<'static> [1]
    ): Action => recorder.begin_pass(&info[0], imageless_views(&info[0]));
    @located vkCmdNextSubpass(contents: u32): Action => recorder.next_subpass();
    @located vkCmdNextSubpass2(
        begin: *const vk::SubpassBeginInfo<'static> [1], end: *const vk::SubpassEndInfo<'static> [1]
    ): Action => recorder.next_subpass();
    @located vkCmdEndRenderPass(): Action => recorder.end_pass();
    @located vkCmdEndRenderPass2(end: *const vk::SubpassEndInfo<'static> [1]): Action
        => recorder.end_pass();
    @located vkCmdBeginRendering(info: *const vk::RenderingInfo<'static> [1]): Action
        => recorder.begin_rendering(&attachments(&info[0]), info[0].render_area);
    @located vkCmdEndRendering(): Action => recorder.end_rendering();
    vkCmdClearAttachments(
        count: u32, cleared: *const vk::ClearAttachment [count], area_count: u32,
        areas: *const vk::ClearRect [area_count]
    ): Action;
    // These two hold only until the rendering ends.
    vkCmdSetRenderingAttachmentLocations(
        info: *const vk::RenderingAttachmentLocationInfoKHR<'static> [1]
    ): Action;
    vkCmdSetRenderingInputAttachmentIndices(
        info: *const vk::RenderingInputAttachmentIndexInfoKHR<'static> [1]
    ): Action;

    @located vkCmdClearDepthStencilImage(
        image: vk::Image, layout: Layout, value: *const vk::ClearDepthStencilValue [1], count: u32,
        ranges: *const vk::ImageSubresourceRange [count]
    ): Action => recorder.clear_image((image, layout), None, ranges);
    @located vkCmdBlitImage(
        from: vk::Image, from_layout: Layout, to: vk::Image, to_layout: Layout, count: u32,
        regions: *const vk::ImageBlit [count], filter: u32
    ): Action
        => recorder.transfer_images(
            [BlitSource, BlitTarget],
            [(from, from_layout), (to, to_layout)],
            corners!(regions),
        );
    @located vkCmdBlitImage2(info: *const vk::BlitImageInfo2<'static> [1]): Action => {
        let regions = slice(info[0].p_regions, info[0].region_count);
        recorder.transfer_images([BlitSource, BlitTarget], images!(info[0]), corners!(regions))
    };
    @located vkCmdResolveImage(
        from: vk::Image, from_layout: Layout, to: vk::Image, to_layout: Layout, count: u32,
        regions: *const vk::ImageResolve [count]
    ): Action
        => recorder.transfer_images(
            [ResolveSource, ResolveTarget],
            [(from, from_layout), (to, to_layout)],
            boxes!(regions),
        );
    @located vkCmdResolveImage2(info: *const vk::ResolveImageInfo2<'static> [1]): Action => {
        let regions = slice(info[0].p_regions, info[0].region_count);
        recorder.transfer_images([ResolveSource, ResolveTarget], images!(info[0]), boxes!(regions))
    };

    vkCmdBeginQuery(pool: vk::QueryPool, query: u32, flags: u32): BeginQuery;
    vkCmdEndQuery(pool: vk::QueryPool, query: u32): EndQuery;

    vkCmdSetViewport(
        first: u32, count: u32, all: *const vk::Viewport [count]
    ): state((first, count));
    vkCmdSetScissor(first: u32, count: u32, all: *const vk::Rect2D [count]): state((first, count));
    vkCmdSetViewportWithCount(count: u32, all: *const vk::Viewport [count]): state(());
    vkCmdSetScissorWithCount(count: u32, all: *const vk::Rect2D [count]): state(());
    vkCmdSetLineWidth(width: f32): state(());
    vkCmdSetLineStipple(factor: u32, pattern: u16): state(());
    vkCmdSetDepthBias(constant: f32, clamp: f32, slope: f32): state(());
    vkCmdSetDepthBounds(least: f32, most: f32): state(());
    vkCmdSetBlendConstants(bits: *const u32 [4]): state(());
    vkCmdSetStencilCompareMask(faces: u32, mask: u32): state(faces);
    vkCmdSetStencilWriteMask(faces: u32, mask: u32): state(faces);
    vkCmdSetStencilReference(faces: u32, value: u32): state(faces);
    vkCmdSetStencilOp(faces: u32, fail: u32, pass: u32, depth_fail: u32, test: u32): state(faces);
    vkCmdSetVertexInput(
        count: u32, bindings: *const vk::VertexInputBindingDescription2EXT<'static> [count],
        attribute_count: u32,
        attributes: *const vk::VertexInputAttributeDescription2EXT<'static> [attribute_count]
    ): state(());
    vkCmdSetColorWriteEnable(count: u32, all: *const u32 [count]): state(());
    vkCmdSetColorWriteMask(first: u32, count: u32, all: *const u32 [count]): state((first, count));
    vkCmdSetColorBlendEnable(
        first: u32, count: u32, all: *const u32 [count]
    ): state((first, count));
    vkCmdSetColorBlendEquation(
        first: u32, count: u32, all: *const vk::ColorBlendEquationEXT [count]
    ): state((first, count));
    vkCmdSetSampleMask(samples: u32, mask: *const u32 [samples.div_ceil(32)]): state(());
    vkCmdSetFragmentShadingRate(size: *const u32 [2], combiners: *const u32 [2]): state(());
    vkCmdSetAlphaToCoverageEnable(value: u32): state(());
    vkCmdSetAlphaToOneEnable(value: u32): state(());
    vkCmdSetCullMode(value: u32): state(());
    vkCmdSetDepthBiasEnable(value: u32): state(());
    vkCmdSetDepthBoundsTestEnable(value: u32): state(());
    vkCmdSetDepthClampEnable(value: u32): state(());
    vkCmdSetDepthClipEnable(value: u32): state(());
    vkCmdSetDepthCompareOp(value: u32): state(());
    vkCmdSetDepthTestEnable(value: u32): state(());
    vkCmdSetDepthWriteEnable(value: u32): state(());
    vkCmdSetFrontFace(value: u32): state(());
    vkCmdSetLineRasterizationMode(value: u32): state(());
    vkCmdSetLineStippleEnable(value: u32): state(());
    vkCmdSetLogicOp(value: u32): state(());
    vkCmdSetLogicOpEnable(value: u32): state(());
    vkCmdSetPatchControlPoints(value: u32): state(());
    vkCmdSetPolygonMode(value: u32): state(());
    vkCmdSetPrimitiveRestartEnable(value: u32): state(());
    vkCmdSetPrimitiveTopology(value: u32): state(());
    vkCmdSetProvokingVertexMode(value: u32): state(());
    vkCmdSetRasterizationSamples(value: u32): state(());
    vkCmdSetRasterizerDiscardEnable(value: u32): state(());
    vkCmdSetStencilTestEnable(value: u32): state(());
}
