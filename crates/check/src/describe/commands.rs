//! Findings of kinds `missing-barrier` and `host-race`.

use std::ops::Range;

use warpscope_commands::{Accesses, DeviceQueue, DrawUse, GlBarrierBits, HostPath, Origin, Stages};
use warpscope_findings::{AccessMode, Finding, Kind, Severity, Site, StepAccess, StepSite};
use warpscope_kernel::Class;
use warpscope_memory::BufferRange;
use warpscope_shader::Api;

use super::{finding, site_in, step_site};
use crate::between::{
    ANY_SHADER, AccessInfo, BarrierGap, Conflict, Hazard, NearMiss, OwnershipGap, SyncVerdict,
    Usage, WrittenMapping,
};

/// `origin` is the later step. The help fixes all of the hazard's conflicts.
pub fn hazard(api: Api, origin: &Origin, hazard: &Hazard<'_>) -> Finding {
    let (conflicts, worst) = (&hazard.conflicts, &hazard.conflicts[0]);
    let (first, second) = (&worst.earlier.info, &worst.later.info);
    let sites = [
        shader_site(first, &worst.earlier.origin, second.site.is_none()),
        shader_site(second, origin, true),
    ];
    let step = |origin, info: &AccessInfo| {
        let (resource, bytes) = (&worst.later.resource, &worst.bytes);
        let what = match worst.later.is_image {
            true => format!("texels of `{}`", resource.name()),
            false => format!("bytes {bytes:?} of `{}`", resource.allocation.name()),
        };
        let label = format!("{} {what} {}", verbs(info).0, phrase(info.usage));
        StepSite { access: Some(step_access(info, resource, bytes)), ..step_site(origin, label) }
    };
    let (kind, help) = match (worst.verdict, api, &hazard.queues) {
        (SyncVerdict::InFlight, ..) => (Kind::HostRace, wait_help(api, worst)),
        (SyncVerdict::NotOwned(gap), ..) => (Kind::MissingBarrier, ownership_help(gap, hazard)),
        (.., Some(queues)) => (Kind::MissingBarrier, semaphore_help(origin, queues, conflicts)),
        (_, Api::OpenGl, _) => (Kind::MissingBarrier, opengl_help(origin, conflicts)),
        (_, Api::Direct3d, _) => (Kind::MissingBarrier, direct3d_help(origin, worst)),
        _ => (Kind::MissingBarrier, vulkan_help(origin, conflicts)),
    };
    let commutes = worst
        .commutes()
        .then(|| "both are atomic updates whose order does not change the total".to_owned());
    let queues = hazard.queues.as_ref().map(|[first, second]| {
        format!("the first is on `{}`, and the second on `{}`", first.name, second.name)
    });
    let guess = worst.is_guess().then(|| {
        "graphics shaders are not run, so it is a guess that the draw uses these bytes of what it \
         binds"
            .to_owned()
    });
    let notes = [queues, reason(api, worst.verdict, hazard.near_miss), commutes, guess];
    Finding {
        sites: sites.into_iter().flatten().collect(),
        steps: vec![step(&*worst.earlier.origin, first), step(origin, second)],
        notes: notes.into_iter().flatten().collect(),
        help: Some(help),
        ..finding(kind, hazard.severity, message(api, worst, hazard.queues.is_some()))
    }
}

/// For a mapping whose assumed read is not ordered. It is a warning, since the read was not seen.
pub fn unreadable(mapping: &WrittenMapping, verdict: SyncVerdict) -> Option<Finding> {
    let (kind, fault) = match verdict {
        SyncVerdict::InFlight => (Kind::HostRace, "were never waited for"),
        SyncVerdict::Unpublished => (Kind::MissingBarrier, "were never made visible to the host"),
        _ => return None,
    };
    let WrittenMapping { range, coherent, first_write: write, bytes } = mapping;
    let name = range.name();
    let message = format!("a shader's writes to the persistent mapping of `{name}` {fault}");
    let step = step_site(&write.origin, format!("writes bytes {bytes:?} of `{name}`"));
    let note = "it is mapped for reading, and a read through it waits for nothing, even after \
                `glFlush`";
    Some(Finding {
        sites: shader_site(&write.info, &write.origin, true).into_iter().collect(),
        steps: vec![StepSite { access: Some(step_access(&write.info, range, bytes)), ..step }],
        notes: vec![note.into()],
        help: Some(format!("before reading, {}", opengl_wait(!coherent))),
        ..finding(kind, Severity::Warning, message)
    })
}

/// `write` is the first command that wrote mapped memory.
pub fn no_host_barrier(write: &Origin) -> String {
    format!(
        "{} writes mapped memory, but no barrier has `VK_ACCESS_HOST_READ_BIT` as its destination; \
         Vulkan wants one before the host reads, although common drivers do not",
        write.label
    )
}

pub fn unwritten_arguments(origin: &Origin, counts: &BufferRange) -> Finding {
    let name = counts.name();
    let message = format!("`{name}` is read as indirect arguments before it is written");
    let label = format!("reads bytes {:?} of `{}`", counts.bytes(), counts.allocation.name());
    Finding {
        steps: vec![step_site(origin, label)],
        help: Some("write all three workgroup counts first, also those that are 1".into()),
        ..finding(Kind::Uninitialized, Severity::Error, message)
    }
}

pub fn idle_barrier(origin: &Origin) -> Finding {
    Finding {
        steps: vec![step_site(origin, "is needed by no later step".into())],
        help: Some("unless it is there for commands that are not in this job, remove it".into()),
        ..finding(Kind::MissingBarrier, Severity::Note, "a barrier orders nothing".into())
    }
}

fn shader_site(info: &AccessInfo, step: &Origin, primary: bool) -> Option<Site> {
    let (shader, word) = info.site.as_ref()?;
    let label = format!("{} by {}", verbs(info).1, step.label);
    Some(site_in(shader, *word, label, primary))
}

fn step_access(info: &AccessInfo, resource: &BufferRange, bytes: &Range<u32>) -> StepAccess {
    let mode = if info.wrote { AccessMode::Write } else { AccessMode::Read };
    StepAccess { mode, allocation: resource.allocation.name().into(), bytes: bytes.clone() }
}

fn message(api: Api, conflict: &Conflict<'_>, crosses_queues: bool) -> String {
    let (first, second) = (&conflict.earlier.info, &conflict.later.info);
    let (name, (_, done)) = (conflict.later.resource.name(), verbs(second));
    let used = format!("`{name}` is {done} {}", phrase(second.usage));
    let who = match first.usage {
        Usage::Shader(_) | Usage::Arguments => "a dispatch",
        Usage::Draw(DrawUse::BlitSource | DrawUse::BlitTarget) => "a blit",
        Usage::Draw(DrawUse::ResolveSource | DrawUse::ResolveTarget) => "a resolve",
        Usage::Draw(DrawUse::CopySource | DrawUse::CopyTarget) => "a copy",
        Usage::Draw(DrawUse::Clear) => "a clear",
        Usage::Draw(DrawUse::Present) => "presentation",
        Usage::Draw(_) => "a draw",
        Usage::Fill(_) => "a fill",
        Usage::Transition { .. } => "a layout transition",
        _ => "a copy",
    };
    let (did, doing) = if first.wrote { ("wrote", "writing") } else { ("read", "reading") };
    let barrier = match api {
        Api::OpenGl => format!("`{}`", bit_names(second.usage.barrier_bit())),
        _ if second.usage.is_host() => "barrier to the host".into(),
        _ => "barrier that orders them".into(),
    };
    match conflict.verdict {
        SyncVerdict::InFlight => format!("{used} while {who} may still be {doing} it"),
        SyncVerdict::OnlyWaited => format!("{used} after a wait, where a barrier would do"),
        SyncVerdict::NotOwned(_) => {
            format!("{used} after {who} wrote it, by a queue family that does not own it")
        }
        _ if crosses_queues => {
            format!(
                "{used} after {who} {did} it on another queue, with no semaphore that orders them"
            )
        }
        _ => format!("{used} after {who} {did} it, with no {barrier}"),
    }
}

/// Why what the program did between the two steps is not enough.
fn reason(api: Api, verdict: SyncVerdict, near_miss: Option<NearMiss>) -> Option<String> {
    let reason = match (verdict, api) {
        (SyncVerdict::OnlyWaited, Api::OpenGl) => {
            "waiting works in practice, but it stalls the host, and the specification names only \
             `glMemoryBarrier`"
        }
        (_, Api::Direct3d) if verdict != SyncVerdict::InFlight => return None,
        (SyncVerdict::OnlyWaited, _) => "the wait stalls the host, which uses no memory meanwhile",
        (SyncVerdict::Unpublished, Api::OpenGl) => {
            "the mapping is not coherent, so it needs the barrier before the wait"
        }
        (SyncVerdict::Unpublished, _) => {
            "a fence does not make writes visible to the host; this is reported only once"
        }
        (SyncVerdict::NotOwned(OwnershipGap::NotReleased), _) => {
            "its sharing mode is exclusive, so its contents are undefined for another family \
             until they are transferred"
        }
        (SyncVerdict::NotOwned(OwnershipGap::NotAcquired), _) => {
            "it was released, but no matching barrier has acquired it"
        }
        (SyncVerdict::NotOwned(OwnershipGap::ReleasedTo(family)), _) => {
            return Some(format!("it was released to family {family}"));
        }
        _ => match near_miss? {
            NearMiss::LateWait => {
                "a semaphore links the two queues, but its wait holds back only later stages"
            }
            NearMiss::FenceNotAwaited => {
                "a fence follows that command, but the host has not waited for it"
            }
            NearMiss::Flush if verdict != SyncVerdict::InFlight => "`glFlush` orders nothing",
            NearMiss::Flush if api == Api::OpenGl => {
                "`glFlush` starts the work, but does not wait for it"
            }
            NearMiss::Flush if api.is_direct3d() => {
                "`ExecuteCommandLists` starts the work, but does not wait for it"
            }
            NearMiss::Flush => "`vkQueueSubmit` starts the work, but does not wait for it",
            NearMiss::OtherBits(given) => {
                return Some(format!(
                    "the barriers between them give only `{}`; a bit names the use that comes \
                     after it",
                    bit_names(given)
                ));
            }
            NearMiss::EarlySignal => {
                "the event or semaphore that is waited for between them was signalled before the \
                 first, and orders only what came before that"
            }
            NearMiss::VulkanBarrier(BarrierGap::Execution) => {
                "the stages of the barriers between them do not link the two"
            }
            NearMiss::VulkanBarrier(BarrierGap::Availability) => {
                "no barrier between them has the write in both its source access and its range"
            }
            NearMiss::VulkanBarrier(BarrierGap::Visibility) => {
                "no barrier between them has the read in both its destination access and its range"
            }
        },
    };
    Some(reason.into())
}

fn wait_help(api: Api, conflict: &Conflict<'_>) -> String {
    let (first, second) = (&conflict.earlier.info, &conflict.later.info);
    let step = &conflict.earlier.origin.label;
    if api.is_direct3d() {
        return format!("first wait for a fence that the queue signals after {step}");
    }
    if api != Api::OpenGl {
        return format!("first wait for a fence that follows {step}, or call `vkQueueWaitIdle`");
    }
    let is_coherent = matches!(second.usage, Usage::Host(_, HostPath::Mapped { coherent: true }));
    format!("after {step}, {}", opengl_wait(first.wrote && !is_coherent))
}

fn ownership_help(gap: OwnershipGap, hazard: &Hazard<'_>) -> String {
    let shared = "or create it with `VK_SHARING_MODE_CONCURRENT`";
    match (gap, &hazard.queues) {
        (OwnershipGap::NotReleased, Some([from, to])) => format!(
            "record a barrier from family {} to family {} on both queues, {shared}",
            from.family, to.family
        ),
        (OwnershipGap::NotAcquired, _) => {
            format!("record the release's barrier on the reading queue too, {shared}")
        }
        _ => format!("release it to the reading family and acquire it there, {shared}"),
    }
}

fn semaphore_help(origin: &Origin, [from, to]: &[DeviceQueue; 2], all: &[Conflict<'_>]) -> String {
    let mut scope = BarrierScope::default();
    all.iter().for_each(|conflict| scope.add(&conflict.later.info, false));
    let stages = match all[0].later.info.usage {
        Usage::Transition { .. } => " at a source stage of the transition".to_owned(),
        Usage::Draw(DrawUse::Present) => String::new(),
        _ => format!(" at {}", scope.spell_stages()),
    };
    if all[0].earlier.info.usage == Usage::Draw(DrawUse::Present) {
        let label = &origin.label;
        return format!(
            "before {label}, wait for the semaphore of `vkAcquireNextImageKHR`{stages}"
        );
    }
    format!(
        "signal a semaphore on `{}` after {},\nand before {} make `{}` wait for it{stages}",
        from.name, all[0].earlier.origin.label, origin.label, to.name
    )
}

fn opengl_wait(needs_barrier: bool) -> String {
    let wait = "wait with `glFenceSync` and `glClientWaitSync`, or `glFinish`";
    let bit = bit_names(GlBarrierBits::CLIENT_MAPPED_BUFFER);
    if needs_barrier { format!("call `glMemoryBarrier({bit})`, then {wait}") } else { wait.into() }
}

/// As in `writes` and `written`.
fn verbs(info: &AccessInfo) -> (&'static str, &'static str) {
    match (info.usage, info.wrote) {
        // An attachment counts as written, but a blit may only read it.
        (Usage::Draw(DrawUse::Framebuffer), _) => ("uses", "used"),
        (_, true) => ("writes", "written"),
        (_, false) => ("reads", "read"),
    }
}

pub(super) fn phrase(usage: Usage) -> &'static str {
    match usage {
        Usage::Shader(Class::Uniform) | Usage::Draw(DrawUse::Uniforms) => "as uniforms",
        Usage::Shader(Class::Texture) | Usage::Draw(DrawUse::Texture) => "as a texture",
        Usage::Shader(Class::Image) | Usage::Draw(DrawUse::Image | DrawUse::ImageWrite) => {
            "as a storage image"
        }
        Usage::Shader(Class::Counter) | Usage::Draw(DrawUse::Counter | DrawUse::CounterWrite) => {
            "as an atomic counter"
        }
        Usage::Shader(_) | Usage::Draw(DrawUse::Storage | DrawUse::StorageWrite) => {
            "as a storage buffer"
        }
        Usage::Arguments | Usage::Draw(DrawUse::Indirect) => "as indirect arguments",
        Usage::Draw(DrawUse::Vertices) => "as vertices",
        Usage::Draw(DrawUse::Indices) => "as indices",
        Usage::Draw(DrawUse::Framebuffer | DrawUse::FramebufferRead) => {
            "as a framebuffer attachment"
        }
        Usage::Draw(DrawUse::TransformFeedback) => "by transform feedback",
        Usage::Draw(DrawUse::QueryResult) => "as a query buffer",
        Usage::Draw(DrawUse::MipmapSource | DrawUse::Mipmaps) => "to generate mipmaps",
        Usage::Draw(DrawUse::InputAttachment) => "as an input attachment",
        Usage::Draw(DrawUse::DepthStencil | DrawUse::DepthStencilRead) => {
            "as a depth or stencil attachment"
        }
        Usage::Draw(DrawUse::BlitSource | DrawUse::BlitTarget) => "by a blit",
        Usage::Draw(DrawUse::ResolveSource | DrawUse::ResolveTarget) => "by a resolve",
        Usage::Draw(DrawUse::Clear) => "by a clear",
        Usage::Draw(DrawUse::Present) => "for presentation",
        Usage::Copy(_) | Usage::Draw(DrawUse::CopySource | DrawUse::CopyTarget) => "by a copy",
        Usage::Pixels => "by a pixel transfer",
        Usage::Fill(_) => "by a fill",
        Usage::Transition { .. } => "by a layout transition",
        Usage::Host(_, HostPath::Api) => "by the host",
        Usage::Host(..) => "through a mapping",
    }
}

fn spell<'a>(prefix: &str, names: impl Iterator<Item = &'a str>, suffix: &str) -> String {
    let names: Vec<_> = names.map(|name| format!("{prefix}{name}{suffix}")).collect();
    if names.is_empty() { "0".into() } else { names.join(" | ") }
}

fn bit_names(bits: GlBarrierBits) -> String {
    spell("GL_", bits.iter_names().map(|(name, _)| name), "_BARRIER_BIT")
}

fn place(origin: &Origin, conflict: &Conflict<'_>) -> String {
    match conflict.verdict {
        SyncVerdict::OnlyWaited => "in place of the wait".into(),
        SyncVerdict::Unpublished => "before the fence or wait".into(),
        _ => format!("before {}", origin.label),
    }
}

fn opengl_help(origin: &Origin, conflicts: &[Conflict<'_>]) -> String {
    let bits = conflicts.iter().map(|conflict| conflict.later.info.usage.barrier_bit()).collect();
    format!("call `glMemoryBarrier({})` {}", bit_names(bits), place(origin, &conflicts[0]))
}

fn direct3d_help(origin: &Origin, conflict: &Conflict<'_>) -> String {
    let (place, name) = (place(origin, conflict), conflict.later.resource.name());
    format!(
        "{place}, call `ResourceBarrier` for `{name}`: a UAV barrier, or a transition if its state \
         changes"
    )
}

/// In the flags that every version of Vulkan has.
fn vulkan_help(origin: &Origin, conflicts: &[Conflict<'_>]) -> String {
    let (mut source, mut destination) = (BarrierScope::default(), BarrierScope::default());
    let transitions =
        |it: &Conflict<'_>| [&it.earlier.info, &it.later.info].map(|it| it.usage.is_transition());
    for conflict in conflicts.iter().filter(|it| transitions(it) == transitions(&conflicts[0])) {
        let needs_memory = conflict.earlier.info.wrote;
        source.add(&conflict.earlier.info, needs_memory);
        destination.add(&conflict.later.info, needs_memory);
    }
    let worst = &conflicts[0];
    match (worst.earlier.info.usage.is_transition(), worst.later.info.usage.is_transition()) {
        (true, true) if precedes_no_stage(worst.earlier.info.usage) => {
            "give the second transition the source stage at which it waits for a semaphore that \
             follows the first,\nsuch as that of `vkAcquireNextImageKHR`, or else \
             `VK_PIPELINE_STAGE_ALL_COMMANDS_BIT`"
                .into()
        }
        (true, true) => "give the second transition a source stage that is a destination stage of \
                         the first"
            .into(),
        (true, false) => format!("give the transition the destination\n{}", destination.spell()),
        (false, true) => format!("give the transition the source\n{}", source.spell()),
        (false, false) => {
            let place = place(origin, worst);
            format!("{place}, add a barrier\nfrom {}\nto {}", source.spell(), destination.spell())
        }
    }
}

/// As a transition for presentation does.
fn precedes_no_stage(usage: Usage) -> bool {
    matches!(usage, Usage::Transition { before, .. } if Stages::BOTTOM_OF_PIPE.contains(before))
}

struct BarrierScope(Stages, Accesses);

impl Default for BarrierScope {
    fn default() -> Self {
        Self(Stages::empty(), Accesses::empty())
    }
}

impl BarrierScope {
    fn add(&mut self, info: &AccessInfo, with_access: bool) {
        self.0 |= match info.stage {
            Stages::LATE_FRAGMENT_TESTS => {
                Stages::EARLY_FRAGMENT_TESTS | Stages::LATE_FRAGMENT_TESTS
            }
            Stages::COPY | Stages::CLEAR | Stages::BLIT | Stages::RESOLVE => Stages::TRANSFER,
            Stages::INDEX_INPUT | Stages::VERTEX_ATTRIBUTE_INPUT => Stages::VERTEX_INPUT,
            ANY_SHADER => Stages::VERTEX_SHADER | Stages::FRAGMENT_SHADER,
            stage => stage,
        };
        self.1 |= match info.usage.access(info.wrote) {
            _ if !with_access => Accesses::empty(),
            Accesses::SHADER_STORAGE_READ | Accesses::SHADER_SAMPLED_READ => Accesses::SHADER_READ,
            Accesses::SHADER_STORAGE_WRITE => Accesses::SHADER_WRITE,
            access => access,
        };
    }

    fn spell_stages(&self) -> String {
        format!(
            "`{}`",
            spell("VK_PIPELINE_STAGE_", self.0.iter_names().map(|(name, _)| name), "_BIT")
        )
    }

    fn spell(&self) -> String {
        let access = spell("VK_ACCESS_", self.1.iter_names().map(|(name, _)| name), "_BIT");
        format!("{} with access `{access}`", self.spell_stages())
    }
}
