//! How the texels of each `VkFormat` are kept. ash's name for a format spells out its properties.

use ash::vk::{self, ImageAspectFlags as Aspect};
use warpscope_memory::Format;

/// One aspect or plane of an image.
#[derive(Clone, Copy)]
pub struct Plane {
    pub aspect: Aspect,
    pub format: Format,
    /// How many of the image's texels one of its own covers, along x and y.
    pub divisor: [u32; 2],
}

/// How an image is kept whose format the engine lacks, such as a compressed one.
#[derive(Clone, Copy)]
pub struct Conversion {
    /// The format to which a blit decodes it.
    pub to: vk::Format,
    /// The texels and the bytes of a block of the real format.
    pub block: ([u32; 2], u32),
}

pub fn native(format: vk::Format) -> Option<Format> {
    use vk::Format as F;
    let like = match format {
        F::S8_UINT => F::R8_UINT,
        F::R10X6_UNORM_PACK16 | F::R12X4_UNORM_PACK16 => F::R16_UNORM,
        F::R10X6G10X6_UNORM_2PACK16 | F::R12X4G12X4_UNORM_2PACK16 => F::R16G16_UNORM,
        other => other,
    };
    Format::from_vulkan(like.as_raw() as u32)
}

pub fn planes(format: vk::Format) -> (Vec<Plane>, Option<Conversion>) {
    use vk::Format as F;
    let (whole, mut conversion) = ([1, 1], None);
    let depth = |format| (Aspect::DEPTH, format, whole);
    let stencil = (Aspect::STENCIL, F::S8_UINT, whole);
    let parts = match format {
        F::D16_UNORM | F::X8_D24_UNORM_PACK32 | F::D32_SFLOAT => vec![depth(format)],
        F::D16_UNORM_S8_UINT => vec![depth(F::D16_UNORM), stencil],
        F::D24_UNORM_S8_UINT => vec![depth(F::X8_D24_UNORM_PACK32), stencil],
        F::D32_SFLOAT_S8_UINT => vec![depth(F::D32_SFLOAT), stencil],
        F::S8_UINT => vec![stencil],
        _ if native(format).is_some() => vec![(Aspect::COLOR, format, whole)],
        _ => match format!("{format:?}") {
            name if name.contains("PLANE") => video_planes(&name),
            name => vec![(Aspect::COLOR, conversion.insert(convert(&name)).to, whole)],
        },
    };
    let plane =
        |(aspect, format, divisor)| Some(Plane { aspect, format: native(format)?, divisor });
    (parts.into_iter().filter_map(plane).collect(), conversion)
}

fn video_planes(name: &str) -> Vec<(Aspect, vk::Format, [u32; 2])> {
    let [one, two] = match name.starts_with("G8_") {
        true => [vk::Format::R8_UNORM, vk::Format::R8G8_UNORM],
        false => [vk::Format::R16_UNORM, vk::Format::R16G16_UNORM],
    };
    let divisor = [2 - u32::from(name.contains("_444")), 1 + u32::from(name.contains("_420"))];
    let luma = (Aspect::PLANE_0, one, [1, 1]);
    match name.contains("2PLANE") {
        true => vec![luma, (Aspect::PLANE_1, two, divisor)],
        false => vec![luma, (Aspect::PLANE_1, one, divisor), (Aspect::PLANE_2, one, divisor)],
    }
}

fn convert(name: &str) -> Conversion {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    let has_bytes =
        starts(&["BC1", "BC2", "BC3", "BC7", "ETC2", "ASTC"]) && !name.contains("SFLOAT");
    let to = match () {
        _ if name.contains("SRGB") => vk::Format::R8G8B8A8_SRGB,
        _ if name.contains("UINT") => vk::Format::R32G32B32A32_UINT,
        _ if name.contains("SINT") => vk::Format::R32G32B32A32_SINT,
        _ if has_bytes => vk::Format::R8G8B8A8_UNORM,
        _ => vk::Format::R32G32B32A32_SFLOAT,
    };
    let astc = name.strip_prefix("ASTC_").and_then(|rest| {
        let (width, height) = rest.split('_').next()?.split_once('X')?;
        Some([width.parse().ok()?, height.parse().ok()?])
    });
    let is_half = starts(&["BC1", "BC4", "ETC2_R8G8B8_", "ETC2_R8G8B8A1", "EAC_R11_"]);
    let block = match () {
        _ if name.contains("BLOCK") => (astc.unwrap_or([4, 4]), if is_half { 8 } else { 16 }),
        _ if name.contains("PACK16") => ([1, 1], 2),
        _ if name.contains("PACK8") || name.starts_with("A8_") => ([1, 1], 1),
        _ if name.starts_with("B8G8R8_") => ([1, 1], 3),
        _ => ([1, 1], 4),
    };
    Conversion { to, block }
}
