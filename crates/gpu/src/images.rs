//! Images and samplers.
//!
//! An allocation's buffer is the home of its texels. Each view that a shader takes of them is an
//! image of its own, which is copied from and to that buffer when another user needs it.
#![allow(unsafe_code)]

use ash::vk;
use warpscope_memory::{BufferRange, Dimension, Filter, ImageView, Sampler, Wrap};
use warpscope_shader::ImageType;

use crate::error::{Error, Result};
use crate::session::Session;

/// How an image's contents compare with its buffer's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Freshness {
    Older,
    Same,
    Newer,
}

pub(crate) struct Image {
    source: ImageView,
    kind: vk::ImageViewType,
    home: vk::Buffer,
    handle: vk::Image,
    pub view: vk::ImageView,
    pub age: Freshness,
}

const WHOLE: vk::ImageSubresourceRange = vk::ImageSubresourceRange {
    aspect_mask: vk::ImageAspectFlags::COLOR,
    base_mip_level: 0,
    level_count: vk::REMAINING_MIP_LEVELS,
    base_array_layer: 0,
    layer_count: vk::REMAINING_ARRAY_LAYERS,
};

pub(crate) fn vulkan_format(view: &ImageView) -> vk::Format {
    vk::Format::from_raw(view.format.to_vulkan().unwrap_or(0) as i32)
}

fn view_type(declared: ImageType) -> vk::ImageViewType {
    use vk::ImageViewType as View;
    match (declared.dimension, declared.arrayed) {
        (Dimension::D1, false) => View::TYPE_1D,
        (Dimension::D1, true) => View::TYPE_1D_ARRAY,
        (Dimension::D3, _) => View::TYPE_3D,
        (Dimension::Cube, false) => View::CUBE,
        (Dimension::Cube, true) => View::CUBE_ARRAY,
        (_, false) => View::TYPE_2D,
        (_, true) => View::TYPE_2D_ARRAY,
    }
}

/// The type, extent and layers of an image that a view of this type covers.
fn shape(kind: vk::ImageViewType, [width, y, z]: [u32; 3]) -> (vk::ImageType, vk::Extent3D, u32) {
    use vk::ImageViewType as View;
    let (image, height, depth, layers) = match kind {
        View::TYPE_1D => (vk::ImageType::TYPE_1D, 1, 1, 1),
        View::TYPE_1D_ARRAY => (vk::ImageType::TYPE_1D, 1, 1, y),
        View::TYPE_2D => (vk::ImageType::TYPE_2D, y, 1, 1),
        View::TYPE_3D => (vk::ImageType::TYPE_3D, y, z, 1),
        _ => (vk::ImageType::TYPE_2D, y, 1, z),
    };
    (image, vk::Extent3D { width, height, depth }, layers)
}

pub(crate) fn overlap(a: &BufferRange, b: &BufferRange) -> bool {
    a.allocation.id() == b.allocation.id()
        && a.offset < b.offset + b.len
        && b.offset < a.offset + a.len
}

impl Image {
    pub fn new(
        session: &mut Session,
        source: &ImageView,
        declared: ImageType,
        home: vk::Buffer,
    ) -> Result<Self> {
        let (gpu, kind, format) = (session.gpu, view_type(declared), vulkan_format(source));
        let (image_type, extent, layers) = shape(kind, source.levels[0].size);
        let is_cube = declared.dimension == Dimension::Cube;
        let flags =
            if is_cube { vk::ImageCreateFlags::CUBE_COMPATIBLE } else { Default::default() };
        if is_cube && (extent.width != extent.height || layers % 6 != 0) {
            return Err(Error::Invalid("a cube needs square faces, in sixes".into()));
        }
        let (usage, tiling) = (usage(session, format), vk::ImageTiling::OPTIMAL);
        // SAFETY: the physical device is of this instance.
        let most = unsafe {
            gpu.instance.get_physical_device_image_format_properties(
                gpu.physical,
                format,
                image_type,
                tiling,
                usage,
                flags,
            )
        };
        let fits = |most: vk::ImageFormatProperties| {
            let limit = most.max_extent;
            let sizes = [extent.width, extent.height, extent.depth, layers];
            let limits = [limit.width, limit.height, limit.depth, most.max_array_layers];
            sizes.iter().zip(limits).all(|(size, limit)| (1..=limit).contains(size))
        };
        if !most.is_ok_and(fits) {
            let [x, y, z] = source.levels[0].size;
            return Err(gpu.lacks(format!("a {x}×{y}×{z} image of {}", source.format)));
        }
        let info = vk::ImageCreateInfo::default()
            .flags(flags)
            .image_type(image_type)
            .format(format)
            .extent(extent)
            .mip_levels(source.levels.len() as u32)
            .array_layers(layers)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(usage);
        let device = &gpu.device;
        // SAFETY: the device supports this image, and the memory meets its requirements.
        unsafe {
            let handle = session.own(device.create_image(&info, None)?, ash::Device::destroy_image);
            let needs = device.get_image_memory_requirements(handle);
            device.bind_image_memory(
                handle,
                session.allocate(needs, &[vk::MemoryPropertyFlags::DEVICE_LOCAL])?,
                0,
            )?;
            let info =
                vk::ImageViewCreateInfo::default().image(handle).view_type(kind).format(format);
            let view = device.create_image_view(&info.subresource_range(WHOLE), None)?;
            let view = session.own(view, ash::Device::destroy_image_view);
            Ok(Self { source: source.clone(), kind, home, handle, view, age: Freshness::Same })
        }
    }

    pub fn is(&self, view: &ImageView, declared: ImageType) -> bool {
        let identity = |view: &ImageView| {
            let first = &view.levels[0];
            (
                first.bytes.allocation.id(),
                first.bytes.offset,
                first.size,
                view.format,
                view.levels.len(),
            )
        };
        self.kind == view_type(declared) && identity(&self.source) == identity(view)
    }

    pub fn ranges(&self) -> impl Iterator<Item = &BufferRange> {
        self.source.levels.iter().map(|level| &level.bytes)
    }

    fn regions(&self) -> Vec<vk::BufferImageCopy> {
        let region = |(mip_level, level): (u32, &warpscope_memory::Level)| {
            let (_, extent, layer_count) = shape(self.kind, level.size);
            let aspect_mask = WHOLE.aspect_mask;
            let part = vk::ImageSubresourceLayers {
                aspect_mask,
                mip_level,
                base_array_layer: 0,
                layer_count,
            };
            vk::BufferImageCopy::default()
                .buffer_offset(level.bytes.offset.into())
                .image_subresource(part)
                .image_extent(extent)
        };
        (0..).zip(&self.source.levels).map(region).collect()
    }

    /// Replaces the image's contents with the buffer's.
    pub fn load(&mut self, session: &Session, commands: vk::CommandBuffer) {
        let (device, all) = (&session.gpu.device, vk::PipelineStageFlags::ALL_COMMANDS);
        let barrier = vk::ImageMemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
            .dst_access_mask(vk::AccessFlags::TRANSFER_WRITE)
            .new_layout(vk::ImageLayout::GENERAL)
            .image(self.handle)
            .subresource_range(WHOLE);
        session.barrier(commands);
        // SAFETY: the regions lie within the image and the buffer.
        unsafe {
            device.cmd_pipeline_barrier(
                commands,
                all,
                all,
                Default::default(),
                &[],
                &[],
                &[barrier],
            );
            device.cmd_copy_buffer_to_image(
                commands,
                self.home,
                self.handle,
                vk::ImageLayout::GENERAL,
                &self.regions(),
            );
        }
        session.barrier(commands);
        self.age = Freshness::Same;
    }

    /// Brings the buffer up to date.
    pub fn store(&mut self, session: &Session, commands: vk::CommandBuffer) {
        if self.age == Freshness::Newer {
            let device = &session.gpu.device;
            session.barrier(commands);
            // SAFETY: the regions lie within the image and the buffer.
            unsafe {
                device.cmd_copy_image_to_buffer(
                    commands,
                    self.handle,
                    vk::ImageLayout::GENERAL,
                    self.home,
                    &self.regions(),
                )
            };
            session.barrier(commands);
            self.age = Freshness::Same;
        }
    }
}

pub(crate) fn format_features(session: &Session, format: vk::Format) -> vk::FormatProperties {
    // SAFETY: the physical device is of this instance.
    unsafe {
        session.gpu.instance.get_physical_device_format_properties(session.gpu.physical, format)
    }
}

fn usage(session: &Session, format: vk::Format) -> vk::ImageUsageFlags {
    use vk::ImageUsageFlags as Usage;
    let features = format_features(session, format).optimal_tiling_features;
    let usage = Usage::TRANSFER_SRC | Usage::TRANSFER_DST | Usage::SAMPLED;
    if features.contains(vk::FormatFeatureFlags::STORAGE_IMAGE) {
        usage | Usage::STORAGE
    } else {
        usage
    }
}

pub(crate) fn create_sampler(
    session: &mut Session,
    sampler: &Sampler,
    is_integer: bool,
) -> Result<vk::Sampler> {
    use vk::{BorderColor as Border, SamplerAddressMode as Mode};
    let filter =
        |filter| if filter == Filter::Linear { vk::Filter::LINEAR } else { vk::Filter::NEAREST };
    let [u, v, w] = sampler.wrap.map(|wrap| match wrap {
        Wrap::Repeat => Mode::REPEAT,
        Wrap::MirroredRepeat => Mode::MIRRORED_REPEAT,
        Wrap::ClampToEdge => Mode::CLAMP_TO_EDGE,
        Wrap::ClampToBorder => Mode::CLAMP_TO_BORDER,
        Wrap::MirrorClampToEdge => Mode::MIRROR_CLAMP_TO_EDGE,
    });
    let borders = match sampler.border {
        [0.0, 0.0, 0.0, 1.0] => [Border::FLOAT_OPAQUE_BLACK, Border::INT_OPAQUE_BLACK],
        [1.0, 1.0, 1.0, 1.0] => [Border::FLOAT_OPAQUE_WHITE, Border::INT_OPAQUE_WHITE],
        border if border == [0.0; 4] || !sampler.wrap.contains(&Wrap::ClampToBorder) => {
            [Border::FLOAT_TRANSPARENT_BLACK, Border::INT_TRANSPARENT_BLACK]
        }
        _ => return Err(Error::Unsupported("only black and white borders run on a GPU".into())),
    };
    if sampler.compare.is_some() {
        return Err(Error::Unsupported("depth comparisons do not run on a GPU".into()));
    }
    let blends_levels = sampler.mip == Filter::Linear;
    let info = vk::SamplerCreateInfo::default()
        .mag_filter(filter(sampler.magnify))
        .min_filter(filter(sampler.minify))
        .mipmap_mode(if blends_levels {
            vk::SamplerMipmapMode::LINEAR
        } else {
            vk::SamplerMipmapMode::NEAREST
        })
        .address_mode_u(u)
        .address_mode_v(v)
        .address_mode_w(w)
        .mip_lod_bias(sampler.lod_bias)
        .min_lod(sampler.min_lod)
        .max_lod(if sampler.unnormalized { 0.0 } else { sampler.max_lod })
        .border_color(borders[usize::from(is_integer)])
        .unnormalized_coordinates(sampler.unnormalized);
    // SAFETY: see the crate's safety argument.
    let handle = unsafe { session.gpu.device.create_sampler(&info, None) }?;
    Ok(session.own(handle, ash::Device::destroy_sampler))
}
