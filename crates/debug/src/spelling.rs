//! The names that each language has for types and built-ins.

use spirv::BuiltIn::{self, *};
use warpscope_shader::{Dialect, Layout, Scalar, Structure};

use crate::place::unwrapped;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Spelling {
    Glsl,
    Wgsl,
    Hlsl,
}

/// In the order of [`Spelling`], and then as the JSON reports have them. Every one of these can be
/// used in any language.
pub(crate) const BUILTINS: [(BuiltIn, [&str; 4]); 10] = [
    (
        GlobalInvocationId,
        ["gl_GlobalInvocationID", "global_invocation_id", "SV_DispatchThreadID", "global_id"],
    ),
    (
        LocalInvocationId,
        ["gl_LocalInvocationID", "local_invocation_id", "SV_GroupThreadID", "local_id"],
    ),
    (
        LocalInvocationIndex,
        ["gl_LocalInvocationIndex", "local_invocation_index", "SV_GroupIndex", "local_index"],
    ),
    (WorkgroupId, ["gl_WorkGroupID", "workgroup_id", "SV_GroupID", ""]),
    (NumWorkgroups, ["gl_NumWorkGroups", "num_workgroups", "num_workgroups", ""]),
    (WorkgroupSize, ["gl_WorkGroupSize", "workgroup_size", "workgroup_size", ""]),
    (SubgroupId, ["gl_SubgroupID", "subgroup_id", "subgroup_id", "subgroup"]),
    (SubgroupLocalInvocationId, ["gl_SubgroupInvocationID", "subgroup_invocation_id", "lane", ""]),
    (SubgroupSize, ["gl_SubgroupSize", "subgroup_size", "subgroup_size", ""]),
    (NumSubgroups, ["gl_NumSubgroups", "num_subgroups", "num_subgroups", ""]),
];

impl Spelling {
    pub fn of(dialect: Dialect) -> Self {
        match dialect {
            Dialect::Hlsl | Dialect::UnityHlsl | Dialect::VulkanHlsl => Self::Hlsl,
            _ if dialect.follows_wgsl() => Self::Wgsl,
            _ => Self::Glsl,
        }
    }

    pub fn type_name(self, layout: &Layout, structures: &[Structure]) -> String {
        match (unwrapped(layout), self) {
            (Layout::Struct(members), _) => {
                let names = || members.iter().map(|it| &it.name);
                let mut alike = structures.iter().filter(|it| it.members.iter().eq(names()));
                let first = alike.next().filter(|first| alike.all(|it| it.name == first.name));
                first.map_or("struct", |it| &it.name).to_owned()
            }
            (&Layout::Scalar(scalar), _) => self.scalar(scalar),
            (&Layout::Vector { scalar, count }, Self::Glsl) => {
                format!("{}vec{count}", prefix(scalar))
            }
            (&Layout::Vector { scalar, count }, Self::Wgsl) => {
                format!("vec{count}<{}>", scalar.name())
            }
            (&Layout::Vector { scalar, count }, Self::Hlsl) => {
                format!("{}{count}", self.scalar(scalar))
            }
            (&Layout::Matrix { scalar, columns, rows, .. }, _) => match self {
                Self::Glsl if columns == rows => format!("{}mat{columns}", prefix(scalar)),
                Self::Glsl => format!("{}mat{columns}x{rows}", prefix(scalar)),
                Self::Wgsl => format!("mat{columns}x{rows}<{}>", scalar.name()),
                Self::Hlsl => format!("{}{columns}x{rows}", self.scalar(scalar)),
            },
            (Layout::Array { element, count, .. }, _) => {
                let (element, count) = (self.type_name(element, structures), count.unwrap_or(0));
                let (base, inner) = element.split_at(element.find('[').unwrap_or(element.len()));
                match self {
                    Self::Wgsl => format!("array<{element}, {count}>"),
                    _ => format!("{base}[{count}]{inner}"),
                }
            }
        }
    }

    pub fn scalar(self, scalar: Scalar) -> String {
        match scalar {
            _ if self == Self::Wgsl => scalar.name(),
            Scalar::Bool => "bool".to_owned(),
            Scalar::U32 => "uint".to_owned(),
            Scalar::I32 => "int".to_owned(),
            Scalar::F32 => "float".to_owned(),
            Scalar::F64 => "double".to_owned(),
            Scalar::F16 => "float16_t".to_owned(),
            Scalar::BF16 => "bfloat16_t".to_owned(),
            _ if scalar.is_signed() => format!("int{}_t", scalar.bits()),
            _ => format!("uint{}_t", scalar.bits()),
        }
    }
}

/// What goes before GLSL's `vec` and `mat`.
fn prefix(scalar: Scalar) -> String {
    match scalar {
        Scalar::F32 => String::new(),
        Scalar::F64 => "d".to_owned(),
        Scalar::Bool | Scalar::U32 | Scalar::I32 => scalar.name()[..1].to_owned(),
        _ => scalar.name(),
    }
}
