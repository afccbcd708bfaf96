//! Vulkan's pipeline stages, and what a mask of them includes.

use warpscope_commands::Stages;

/// The stages that are told apart. The graphics shaders and the tests between them count as one.
pub const STAGES: [Stages; 14] = [
    Stages::TOP_OF_PIPE,
    Stages::DRAW_INDIRECT,
    Stages::INDEX_INPUT,
    Stages::VERTEX_ATTRIBUTE_INPUT,
    Stages::FRAGMENT_SHADER,
    Stages::LATE_FRAGMENT_TESTS,
    Stages::COLOR_ATTACHMENT_OUTPUT,
    Stages::COMPUTE_SHADER,
    Stages::COPY,
    Stages::RESOLVE,
    Stages::BLIT,
    Stages::CLEAR,
    Stages::BOTTOM_OF_PIPE,
    Stages::HOST,
];

const GRAPHICS: &[Stages] = &[
    Stages::DRAW_INDIRECT,
    Stages::INDEX_INPUT,
    Stages::VERTEX_ATTRIBUTE_INPUT,
    Stages::FRAGMENT_SHADER,
    Stages::LATE_FRAGMENT_TESTS,
    Stages::COLOR_ATTACHMENT_OUTPUT,
];

/// Each pipeline's stages between its top and its bottom, in logical order.
const PIPELINES: [&[Stages]; 6] = [
    GRAPHICS,
    &[Stages::DRAW_INDIRECT, Stages::COMPUTE_SHADER],
    &[Stages::COPY],
    &[Stages::RESOLVE],
    &[Stages::BLIT],
    &[Stages::CLEAR],
];

pub fn stage_position(stage: Stages) -> usize {
    STAGES.iter().position(|&known| known == stage).expect("usages have single stages")
}

/// Those of a mask's stages that are told apart, by position in [`STAGES`].
pub fn positions(mask: Stages) -> impl Iterator<Item = usize> {
    (0..STAGES.len()).filter(move |&position| mask.intersects(STAGES[position]))
}

/// The stages that a mask names, which are those whose accesses it can cover.
pub fn named(mask: Stages) -> Stages {
    let before_fragments = Stages::VERTEX_SHADER
        | Stages::TESSELLATION_CONTROL_SHADER
        | Stages::TESSELLATION_EVALUATION_SHADER
        | Stages::GEOMETRY_SHADER
        | Stages::PRE_RASTERIZATION_SHADERS
        | Stages::EARLY_FRAGMENT_TESTS;
    let groups = [
        (Stages::ALL_COMMANDS, Stages::all() - Stages::HOST),
        (Stages::ALL_GRAPHICS, GRAPHICS.iter().copied().collect()),
        (Stages::TRANSFER, Stages::COPY | Stages::RESOLVE | Stages::BLIT | Stages::CLEAR),
        (Stages::VERTEX_INPUT, Stages::INDEX_INPUT | Stages::VERTEX_ATTRIBUTE_INPUT),
        (before_fragments, Stages::FRAGMENT_SHADER),
    ];
    let members = groups.into_iter().filter(|&(group, _)| mask.intersects(group));
    members.fold(mask, |all, (_, stages)| all | stages)
}

/// A source mask's synchronisation scope: its stages, and the logically earlier ones.
pub fn earlier_scope(mask: Stages) -> Stages {
    let named = named(mask);
    named | pipelines().map(|stages| from_first_of(named, stages.rev())).collect()
}

/// A destination mask's synchronisation scope: its stages, and the logically later ones.
pub fn later_scope(mask: Stages) -> Stages {
    let named = named(mask);
    named | pipelines().map(|stages| from_first_of(named, stages)).collect()
}

fn pipelines() -> impl Iterator<Item = impl DoubleEndedIterator<Item = Stages>> {
    PIPELINES.into_iter().map(|stages| {
        let top = std::iter::once(Stages::TOP_OF_PIPE);
        top.chain(stages.iter().copied()).chain([Stages::BOTTOM_OF_PIPE])
    })
}

fn from_first_of(mask: Stages, stages: impl Iterator<Item = Stages>) -> Stages {
    stages.skip_while(|stage| !mask.contains(*stage)).collect()
}
