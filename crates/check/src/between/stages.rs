//! Vulkan's pipeline stages, and what a mask of them includes.

use warpscope_commands::Stages;

/// Whichever shader of a draw it is, where that is not known. Any graphics shader's stage names it.
pub const ANY_SHADER: Stages = Stages::from_bits_retain(1 << 63);

/// The stages of extensions, such as ray tracing. They access nothing here, but can link a chain.
const OTHER: Stages = Stages::from_bits_retain(1 << 62);

/// The shaders before rasterisation, which all count as the vertex shader.
const BEFORE_RASTERISATION: Stages = Stages::VERTEX_SHADER
    .union(Stages::TESSELLATION_CONTROL_SHADER)
    .union(Stages::TESSELLATION_EVALUATION_SHADER)
    .union(Stages::GEOMETRY_SHADER)
    .union(Stages::TASK_SHADER)
    .union(Stages::MESH_SHADER)
    .union(Stages::PRE_RASTERIZATION_SHADERS);

/// The stages that are told apart.
pub const STAGES: [Stages; 18] = [
    Stages::TOP_OF_PIPE,
    Stages::DRAW_INDIRECT,
    Stages::INDEX_INPUT,
    Stages::VERTEX_ATTRIBUTE_INPUT,
    Stages::VERTEX_SHADER,
    Stages::EARLY_FRAGMENT_TESTS,
    Stages::FRAGMENT_SHADER,
    ANY_SHADER,
    Stages::LATE_FRAGMENT_TESTS,
    Stages::COLOR_ATTACHMENT_OUTPUT,
    Stages::COMPUTE_SHADER,
    Stages::COPY,
    Stages::RESOLVE,
    Stages::BLIT,
    Stages::CLEAR,
    OTHER,
    Stages::BOTTOM_OF_PIPE,
    Stages::HOST,
];

const GRAPHICS: &[Stages] = &[
    Stages::DRAW_INDIRECT,
    Stages::INDEX_INPUT,
    Stages::VERTEX_ATTRIBUTE_INPUT,
    Stages::VERTEX_SHADER,
    Stages::EARLY_FRAGMENT_TESTS,
    Stages::FRAGMENT_SHADER,
    Stages::LATE_FRAGMENT_TESTS,
    Stages::COLOR_ATTACHMENT_OUTPUT,
];

/// Each pipeline's stages between its top and its bottom, in logical order.
const PIPELINES: [&[Stages]; 7] = [
    GRAPHICS,
    &[Stages::DRAW_INDIRECT, Stages::COMPUTE_SHADER],
    &[Stages::COPY],
    &[Stages::RESOLVE],
    &[Stages::BLIT],
    &[Stages::CLEAR],
    &[OTHER],
];

/// The stages that are told apart, for an access by these graphics shaders.
pub fn of_shaders(mask: Stages) -> impl Iterator<Item = Stages> {
    let vertex = mask.intersects(BEFORE_RASTERISATION).then_some(Stages::VERTEX_SHADER);
    let fragment = mask.contains(Stages::FRAGMENT_SHADER).then_some(Stages::FRAGMENT_SHADER);
    [vertex.or(fragment).unwrap_or(ANY_SHADER)].into_iter().chain(vertex.and(fragment))
}

/// The stages that no command in a render pass has.
pub const NOT_IN_PASS: Stages = Stages::COMPUTE_SHADER
    .union(Stages::COPY)
    .union(Stages::RESOLVE)
    .union(Stages::BLIT)
    .union(Stages::CLEAR)
    .union(OTHER);

pub fn stage_position(stage: Stages) -> usize {
    STAGES.iter().position(|&known| known == stage).expect("usages have single stages")
}

/// Those of a mask's stages that are told apart, by position in [`STAGES`].
pub fn positions(mask: Stages) -> impl Iterator<Item = usize> {
    (0..STAGES.len()).filter(move |&position| mask.intersects(STAGES[position]))
}

/// The stages that a mask names, which are those whose accesses it can cover.
pub fn named(mask: Stages) -> Stages {
    let groups = [
        (Stages::ALL_COMMANDS, (Stages::all() - Stages::HOST) | OTHER),
        (Stages::ALL_GRAPHICS, GRAPHICS.iter().copied().collect()),
        (Stages::TRANSFER, Stages::COPY | Stages::RESOLVE | Stages::BLIT | Stages::CLEAR),
        (Stages::VERTEX_INPUT, Stages::INDEX_INPUT | Stages::VERTEX_ATTRIBUTE_INPUT),
        (BEFORE_RASTERISATION, Stages::VERTEX_SHADER),
        (Stages::from_bits_retain(!Stages::all().bits()), OTHER),
    ];
    let members = groups.into_iter().filter(|&(group, _)| mask.intersects(group));
    with_any_shader(members.fold(mask, |all, (_, stages)| all | stages))
}

fn with_any_shader(mask: Stages) -> Stages {
    let shaders = Stages::VERTEX_SHADER | Stages::EARLY_FRAGMENT_TESTS | Stages::FRAGMENT_SHADER;
    if mask.intersects(shaders) { mask | ANY_SHADER } else { mask }
}

/// A source mask's synchronisation scope: its stages, and the logically earlier ones.
pub fn earlier_scope(mask: Stages) -> Stages {
    let named = named(mask);
    with_any_shader(named | pipelines().map(|stages| from_first_of(named, stages.rev())).collect())
}

/// A destination mask's synchronisation scope: its stages, and the logically later ones.
pub fn later_scope(mask: Stages) -> Stages {
    let named = named(mask);
    with_any_shader(named | pipelines().map(|stages| from_first_of(named, stages)).collect())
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
