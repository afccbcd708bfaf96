//! Samplers.

use ash::vk;
use warpscope_memory::{Compare, Filter, Sampler, Wrap};

pub fn sampler(info: &vk::SamplerCreateInfo) -> Sampler {
    let filter = |is_linear| if is_linear { Filter::Linear } else { Filter::Nearest };
    Sampler {
        magnify: filter(info.mag_filter == vk::Filter::LINEAR),
        minify: filter(info.min_filter == vk::Filter::LINEAR),
        mip: filter(info.mipmap_mode == vk::SamplerMipmapMode::LINEAR),
        wrap: [info.address_mode_u, info.address_mode_v, info.address_mode_w].map(wrap),
        border: border(info.border_color),
        lod_bias: info.mip_lod_bias,
        min_lod: info.min_lod,
        max_lod: info.max_lod,
        compare: (info.compare_enable != vk::FALSE).then(|| compare(info.compare_op)),
        unnormalized: info.unnormalized_coordinates != vk::FALSE,
    }
}

fn wrap(mode: vk::SamplerAddressMode) -> Wrap {
    match mode {
        vk::SamplerAddressMode::MIRRORED_REPEAT => Wrap::MirroredRepeat,
        vk::SamplerAddressMode::CLAMP_TO_EDGE => Wrap::ClampToEdge,
        vk::SamplerAddressMode::CLAMP_TO_BORDER => Wrap::ClampToBorder,
        vk::SamplerAddressMode::MIRROR_CLAMP_TO_EDGE => Wrap::MirrorClampToEdge,
        _ => Wrap::Repeat,
    }
}

fn border(colour: vk::BorderColor) -> [f32; 4] {
    match colour {
        vk::BorderColor::FLOAT_OPAQUE_BLACK | vk::BorderColor::INT_OPAQUE_BLACK => {
            [0.0, 0.0, 0.0, 1.0]
        }
        vk::BorderColor::FLOAT_OPAQUE_WHITE | vk::BorderColor::INT_OPAQUE_WHITE => [1.0; 4],
        _ => [0.0; 4],
    }
}

fn compare(test: vk::CompareOp) -> Compare {
    match test {
        vk::CompareOp::NEVER => Compare::Never,
        vk::CompareOp::LESS => Compare::Less,
        vk::CompareOp::EQUAL => Compare::Equal,
        vk::CompareOp::LESS_OR_EQUAL => Compare::LessOrEqual,
        vk::CompareOp::GREATER => Compare::Greater,
        vk::CompareOp::NOT_EQUAL => Compare::NotEqual,
        vk::CompareOp::GREATER_OR_EQUAL => Compare::GreaterOrEqual,
        _ => Compare::Always,
    }
}
