//! The steps of a job. The key that names the command decides which other keys a step takes.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use warpscope_commands::DrawUse;

use super::{Extent, Fill, Map, NameOr, OneOrMany, Place, Value};

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub place: Place,
    /// What findings call it.
    pub label: String,
    pub action: Action,
}

#[derive(Clone, Debug, JsonSchema)]
#[schemars(untagged, rename = "Step")]
pub(crate) enum Action {
    Dispatch(DispatchStep),
    Barrier(BarrierStep),
    Copy(CopyStep),
    Fill(FillStep),
    Write(WriteStep),
    Read(ReadStep),
    Draw(DrawStep),
    Sync(SyncStep),
    Fence(FenceStep),
    Signal(SignalStep),
    Wait(WaitStep),
    Queue(QueueStep),
    Layout(LayoutStep),
    Repeat(RepeatStep),
}

/// Every dispatch, those in repeats too.
pub(crate) fn dispatches_mut(steps: &mut [Step]) -> Vec<(&Place, &mut DispatchStep)> {
    let within = steps.iter_mut().flat_map(|step| match &mut step.action {
        Action::Dispatch(dispatch) => vec![(&step.place, dispatch)],
        Action::Repeat(repeat) => dispatches_mut(&mut repeat.steps),
        _ => Vec::new(),
    });
    within.collect()
}

pub(crate) fn dispatches(steps: &[Step]) -> Vec<&DispatchStep> {
    let within = steps.iter().flat_map(|step| match &step.action {
        Action::Dispatch(dispatch) => vec![dispatch],
        Action::Repeat(repeat) => dispatches(&repeat.steps),
        _ => Vec::new(),
    });
    within.collect()
}

/// A resource by its name, or a part of one.
pub(crate) type Target = NameOr<Part>;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Part {
    pub buffer: Option<String>,
    pub image: Option<String>,
    pub sampler: Option<String>,
    /// The first byte.
    pub offset: Option<u64>,
    /// The length. By default, all the rest.
    pub bytes: Option<u64>,
    /// The first mip level.
    pub level: Option<u32>,
    pub levels: Option<u32>,
    /// The first array layer.
    pub layer: Option<u32>,
    pub layers: Option<u32>,
    /// The format that texels are seen in.
    pub format: Option<String>,
    /// The extent of an image that lies in these bytes of a buffer.
    pub size: Option<Extent>,
    /// The Vulkan layout that the step expects the image to be in.
    pub layout: Option<String>,
}

impl Target {
    /// The buffer or image, or else the sampler.
    pub fn name(&self) -> &str {
        match self {
            Self::Name(name) => name,
            Self::Table(part) => {
                let Part { buffer, image, sampler, .. } = &**part;
                buffer.as_ref().or(image.as_ref()).or(sampler.as_ref()).map_or("", String::as_str)
            }
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct DispatchStep {
    /// The shader to run.
    pub dispatch: String,
    /// The number of workgroups.
    pub groups: Option<Extent>,
    /// The buffer that holds the number of workgroups.
    pub indirect: Option<Target>,
    /// The id of the first workgroup.
    pub base_group: Option<[u32; 3]>,
    /// Resources by the shader's name for them, `binding` or "set.binding".
    #[serde(default)]
    pub bind: Map<OneOrMany<Target>>,
    /// Loose uniforms, and members of uniform and push-constant blocks.
    #[serde(default)]
    pub uniforms: Map<Value>,
    /// The subgroup size that the pipeline requires.
    pub subgroup_size: Option<u32>,
    /// Robust buffer access is enabled.
    #[serde(default)]
    pub robust: bool,
    /// Vulkan's `robustBufferAccess2` is enabled.
    #[serde(default)]
    pub robust2: bool,
    /// Vulkan's `robustImageAccess` or `robustImageAccess2` is enabled.
    #[serde(default)]
    pub robust_images: bool,
    /// What is bound to each resource in the shader's reflection, once it is compiled.
    #[serde(skip)]
    pub bound: Vec<Vec<Target>>,
    /// Its position among the job's dispatch steps, from 1.
    #[serde(skip)]
    pub number: usize,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct BarrierStep {
    /// "all", OpenGL's barrier bits in lower case, Vulkan dependencies, or Direct3D's "uav" or
    /// "uav:NAME".
    pub barrier: OneOrMany<NameOr<Dependency>>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Dependency {
    pub src_stage: OneOrMany<String>,
    #[serde(default)]
    pub src_access: OneOrMany<String>,
    pub dst_stage: OneOrMany<String>,
    #[serde(default)]
    pub dst_access: OneOrMany<String>,
    /// The only buffer that it covers.
    pub buffer: Option<String>,
    /// The only image that it covers.
    pub image: Option<String>,
    /// The first byte that it covers.
    pub offset: Option<u64>,
    pub bytes: Option<u64>,
    /// The signal that it waits for. Its source is then the steps before that signal.
    pub after: Option<String>,
    /// The image changes its layout, and so keeps or loses its contents.
    pub transition: Option<Transition>,
    /// With `new_layout`, a transition whose layouts are checked. "undefined" loses the contents.
    pub old_layout: Option<String>,
    pub new_layout: Option<String>,
    /// The first mip level that it covers.
    pub level: Option<u32>,
    pub levels: Option<u32>,
    /// With `dst_family`, a transfer of ownership. Both queues need the same dependency.
    pub src_family: Option<u32>,
    pub dst_family: Option<u32>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Transition {
    Preserve,
    Discard,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SignalStep {
    /// Sets a Vulkan event of this name, or signals a semaphore.
    pub signal: String,
    /// The stages of the earlier steps that end before it.
    pub stage: OneOrMany<String>,
    /// A semaphore covers all accesses, whatever the barrier that waits for it names.
    #[serde(default)]
    pub semaphore: bool,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct CopyStep {
    /// What the device copies.
    pub copy: Target,
    pub to: Target,
    /// Source offset, destination offset and length of each part, in bytes.
    pub regions: Option<Vec<[u64; 3]>>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct FillStep {
    /// What the device fills.
    pub fill: Target,
    /// A number, or numbers to repeat. The default is zero.
    pub value: Option<Fill>,
    /// A file with the contents to repeat.
    pub file: Option<PathBuf>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct WriteStep {
    /// What the host writes.
    pub write: Target,
    /// A number, numbers to repeat, "iota" or "random", for all of it.
    pub value: Option<Fill>,
    /// Contents for its start.
    pub values: Option<Value>,
    /// A file with contents for its start.
    pub file: Option<PathBuf>,
    /// Through a persistent mapping, so nothing waits on the host's behalf.
    #[serde(default)]
    pub mapped: bool,
    /// Whether the mapping is coherent. The default is true.
    pub coherent: Option<bool>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ReadStep {
    /// What the host reads.
    pub read: Target,
    /// Through a persistent mapping, so nothing waits on the host's behalf.
    #[serde(default)]
    pub mapped: bool,
    /// Whether the mapping is coherent. The default is true.
    pub coherent: Option<bool>,
    /// A .npy, PNG or raw .bin file to write.
    pub save: Option<PathBuf>,
    /// A file, a list of all values, or one number that every value must equal.
    pub expect: Option<Value>,
    /// How far a value may be off: absolutely, and for floats above 1 relatively.
    pub tolerance: Option<f64>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct DrawStep {
    /// The resources that a draw uses. Nothing is drawn.
    pub draw: Box<DrawUses>,
    /// The Vulkan stages of the shaders that use them. By default, a barrier to any of them counts.
    #[serde(default)]
    pub stage: OneOrMany<String>,
    /// It may use only part of what it binds, so a hazard on part of that is a warning.
    #[serde(default)]
    pub guess: bool,
}

macro_rules! draw_uses {
    ($($key:ident: $how:ident),* $(,)?) => {
        #[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields, default)]
        pub(crate) struct DrawUses {
            $($key: OneOrMany<Target>),*
        }

        impl DrawUses {
            pub fn targets(&self) -> impl Iterator<Item = (DrawUse, &Target)> {
                let lists = [$((DrawUse::$how, &self.$key)),*].into_iter();
                lists.flat_map(|(how, list)| list.0.iter().map(move |target| (how, target)))
            }
        }
    };
}

draw_uses! {
    vertices: Vertices,
    indices: Indices,
    indirect: Indirect,
    texture: Texture,
    uniforms: Uniforms,
    storage: Storage,
    image: Image,
    framebuffer: Framebuffer,
    storage_write: StorageWrite,
    image_write: ImageWrite,
    counter: Counter,
    counter_write: CounterWrite,
    framebuffer_read: FramebufferRead,
    input_attachment: InputAttachment,
    depth_stencil: DepthStencil,
    depth_stencil_read: DepthStencilRead,
    blit_source: BlitSource,
    blit_target: BlitTarget,
    resolve_source: ResolveSource,
    resolve_target: ResolveTarget,
    copy_source: CopySource,
    copy_target: CopyTarget,
    clear: Clear,
    present: Present,
    transform_feedback: TransformFeedback,
    query_result: QueryResult,
    mipmap_source: MipmapSource,
    mipmaps: Mipmaps,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct QueueStep {
    /// The Vulkan queue that takes the steps from here on. Until one is named, it is "main".
    pub queue: String,
    /// Its queue family. The default is 0, or what an earlier step gave it.
    pub family: Option<u32>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct LayoutStep {
    /// An image whose layout a render pass expects or changes, with no barrier of its own.
    pub layout: Target,
    pub old_layout: Option<String>,
    pub new_layout: Option<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SyncStep {
    /// "flush" submits the steps so far; "finish" waits for them too.
    pub sync: Submission,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Submission {
    Flush,
    Finish,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct FenceStep {
    /// Submits the steps so far, with a fence of this name.
    pub fence: String,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct WaitStep {
    /// The fence or signal that the host waits for.
    pub wait: String,
    /// The queue waits for the signal in the host's place, before these stages.
    pub stage: Option<OneOrMany<String>>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RepeatStep {
    /// How many times `steps` run.
    pub repeat: u32,
    /// Resources that trade places after each round. More than two rotate.
    #[serde(default)]
    pub swap: Swaps,
    /// Uniforms with one value for each round.
    #[serde(default)]
    pub vary: Map<Vec<Value>>,
    #[serde(skip)]
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a list of names to swap, or a list of such lists")]
pub(crate) enum Swaps {
    Many(Vec<Vec<String>>),
    One(Vec<String>),
}

impl Default for Swaps {
    fn default() -> Self {
        Self::Many(Vec::new())
    }
}

impl Swaps {
    pub fn rings(&self) -> &[Vec<String>] {
        match self {
            Self::Many(rings) => rings,
            Self::One(ring) => std::slice::from_ref(ring),
        }
    }
}
