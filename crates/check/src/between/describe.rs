//! Puts conflicts between commands into words.

use warpscope_commands::{Accesses, DrawUse, GlBarrierBits, HostPath, Origin, Stages};
use warpscope_findings::{Finding, Kind, Severity, Site};
use warpscope_shader::Api;

use super::history::AccessInfo;
use super::usage::Usage;
use super::vulkan::BarrierGap;
use super::{Conflict, SyncVerdict, Tracker};
use crate::merge::{finding, step_site};

impl Conflict<'_> {
    /// Both only add to the same total, or the like, so their order does not show.
    fn commutes(&self) -> bool {
        let (first, second) = (&self.earlier.info, &self.later.info);
        first.accumulates.is_some() && first.accumulates == second.accumulates
    }

    fn severity(&self, api: Api) -> Severity {
        match (self.verdict, api) {
            (SyncVerdict::OnlyWaited, _) => Severity::Note,
            (SyncVerdict::Unpublished, Api::Vulkan) => Severity::Warning,
            (SyncVerdict::Unordered, Api::OpenGl) if !self.earlier.info.wrote => Severity::Warning,
            _ if self.commutes() => Severity::Warning,
            _ => Severity::Error,
        }
    }

    fn label(&self, info: &AccessInfo) -> String {
        let (verb, _) = verbs(info);
        let resource = &self.later.resource;
        let what = match self.later.is_image {
            true => format!("texels of `{}`", resource.name()),
            false => format!("bytes {:?} of `{}`", self.bytes, resource.allocation.name()),
        };
        format!("{verb} {what} {}", info.usage.phrase())
    }

    fn message(&self, api: Api) -> String {
        let (first, second) = (&self.earlier.info, &self.later.info);
        let name = self.later.resource.name();
        let (_, done) = verbs(second);
        let used = format!("`{name}` is {done} {}", second.usage.phrase());
        let who = match first.usage {
            Usage::Shader(_) | Usage::Arguments => "a dispatch",
            Usage::Draw(_) => "a draw",
            Usage::Fill(_) => "a fill",
            _ => "a copy",
        };
        let (did, doing) = if first.wrote { ("wrote", "writing") } else { ("read", "reading") };
        let barrier = match api {
            Api::OpenGl => format!("`{}`", bit_names(second.usage.barrier_bit())),
            _ if second.usage.is_host() => "barrier to the host".into(),
            _ => "barrier that orders them".into(),
        };
        match self.verdict {
            SyncVerdict::InFlight => format!("{used} while {who} may still be {doing} it"),
            SyncVerdict::OnlyWaited => format!("{used} after a wait, where a barrier would do"),
            _ => format!("{used} after {who} {did} it, with no {barrier}"),
        }
    }
}

impl Tracker {
    /// One finding for all conflicts of a step on one allocation. Its help fixes them all.
    pub(super) fn describe(
        &mut self,
        origin: &Origin,
        mut conflicts: Vec<Conflict<'_>>,
    ) -> Option<Finding> {
        let api = self.api;
        let rank = |c: &Conflict<'_>| {
            std::cmp::Reverse((c.severity(api), !c.later.info.wrote, c.earlier.time))
        };
        conflicts.sort_by_key(rank);
        let verdict = conflicts.first()?.verdict;
        conflicts.retain(|conflict| conflict.verdict == verdict);
        let worst = &conflicts[0];
        if (api, verdict) == (Api::Vulkan, SyncVerdict::Unpublished)
            && std::mem::replace(&mut self.host.told_of_host_barrier, true)
        {
            return None;
        }
        let (first, second) = (&worst.earlier.info, &worst.later.info);
        let site = |info: &AccessInfo, step: &Origin, primary| {
            let (shader, word) = info.site.as_ref()?;
            let label =
                format!("{} by {}", if info.wrote { "written" } else { "read" }, step.label);
            Some(Site { location: shader.locate(*word), label, primary })
        };
        let sites =
            [site(first, &worst.earlier.origin, second.site.is_none()), site(second, origin, true)];
        let (kind, notes, help) = match (verdict, api) {
            (SyncVerdict::InFlight, _) => {
                (Kind::HostRace, self.why_in_flight(worst), self.wait_help(worst))
            }
            (_, Api::OpenGl) => {
                (Kind::MissingBarrier, self.why_opengl(worst), opengl_help(origin, &conflicts))
            }
            (_, Api::Direct3d) => (Kind::MissingBarrier, None, direct3d_help(origin, worst)),
            _ => (Kind::MissingBarrier, self.why_vulkan(worst), vulkan_help(origin, &conflicts)),
        };
        let commutes = worst
            .commutes()
            .then(|| "both are atomic updates whose order does not change the total".to_owned());
        Some(Finding {
            sites: sites.into_iter().flatten().collect(),
            steps: vec![
                step_site(&worst.earlier.origin, worst.label(first)),
                step_site(origin, worst.label(second)),
            ],
            notes: notes.into_iter().chain(commutes).collect(),
            help: Some(help),
            ..finding(kind, worst.severity(api), worst.message(api))
        })
    }

    fn why_in_flight(&self, conflict: &Conflict<'_>) -> Option<String> {
        let time = conflict.earlier.time;
        let reason = if self.host.pending.values().any(|fence| fence.time > time) {
            "a fence follows that command, but the host has not waited for it"
        } else if self.host.flushed <= time {
            return None;
        } else if self.api == Api::OpenGl {
            "`glFlush` starts the work, but does not wait for it"
        } else if self.api.is_direct3d() {
            "`ExecuteCommandLists` starts the work, but does not wait for it"
        } else {
            "`vkQueueSubmit` starts the work, but does not wait for it"
        };
        Some(reason.into())
    }

    fn wait_help(&self, conflict: &Conflict<'_>) -> String {
        let (first, second) = (&conflict.earlier.info, &conflict.later.info);
        let step = &conflict.earlier.origin.label;
        if self.api.is_direct3d() {
            return format!("first wait for a fence that the queue signals after {step}");
        }
        if self.api != Api::OpenGl {
            return format!(
                "first wait for a fence that follows {step}, or call `vkQueueWaitIdle`"
            );
        }
        let wait = "`glFenceSync` and `glClientWaitSync`, or `glFinish`";
        let is_coherent =
            matches!(second.usage, Usage::Host(_, HostPath::Mapped { coherent: true }));
        if is_coherent || !first.wrote {
            format!("after {step}, wait with {wait}")
        } else {
            let bit = bit_names(GlBarrierBits::CLIENT_MAPPED_BUFFER);
            format!("after {step}, call `glMemoryBarrier({bit})`, then wait with {wait}")
        }
    }

    fn why_opengl(&self, conflict: &Conflict<'_>) -> Option<String> {
        let given = self.opengl.given_since(conflict.earlier.time);
        Some(match conflict.verdict {
            SyncVerdict::OnlyWaited => {
                "waiting works in practice, but it stalls the host, and the \
                                    specification names only `glMemoryBarrier`"
                    .into()
            }
            SyncVerdict::Unpublished => {
                "the mapping is not coherent, so it needs the barrier before the wait".into()
            }
            _ if !given.is_empty() => format!(
                "the barriers between them give only `{}`; a bit names the use that comes after it",
                bit_names(given)
            ),
            _ if self.host.flushed > conflict.earlier.time => "`glFlush` orders nothing".into(),
            _ => return None,
        })
    }

    fn why_vulkan(&self, conflict: &Conflict<'_>) -> Option<String> {
        let reason = match (conflict.verdict, conflict.gap?) {
            (SyncVerdict::OnlyWaited, _) => {
                "the wait stalls the host, which uses no memory meanwhile"
            }
            (SyncVerdict::Unpublished, _) => {
                "a fence does not make writes visible to the host; this is reported only once"
            }
            _ if self.vulkan.last < conflict.earlier.time => return None,
            (_, BarrierGap::Execution) => {
                "the stages of the barriers between them do not link the two"
            }
            (_, BarrierGap::Availability) => {
                "no barrier between them has the write in both its source access and its range"
            }
            (_, BarrierGap::Visibility) => {
                "no barrier between them has the read in both its destination access and its range"
            }
        };
        Some(reason.into())
    }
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
        "{place}, call `ResourceBarrier` for `{name}`: a UAV barrier, or a transition if its state changes"
    )
}

/// In the flags that every version of Vulkan has.
fn vulkan_help(origin: &Origin, conflicts: &[Conflict<'_>]) -> String {
    let (mut source, mut destination) = (BarrierScope::default(), BarrierScope::default());
    for conflict in conflicts {
        let needs_memory = conflict.earlier.info.wrote;
        source.add(&conflict.earlier.info, needs_memory);
        destination.add(&conflict.later.info, needs_memory);
    }
    let place = place(origin, &conflicts[0]);
    format!("{place}, add a barrier\nfrom {}\nto {}", source.spell(), destination.spell())
}

struct BarrierScope(Stages, Accesses);

impl Default for BarrierScope {
    fn default() -> Self {
        Self(Stages::empty(), Accesses::empty())
    }
}

impl BarrierScope {
    fn add(&mut self, info: &AccessInfo, with_access: bool) {
        self.0 |= match info.usage.stage() {
            Stages::COPY | Stages::CLEAR => Stages::TRANSFER,
            Stages::INDEX_INPUT | Stages::VERTEX_ATTRIBUTE_INPUT => Stages::VERTEX_INPUT,
            Stages::FRAGMENT_SHADER => Stages::VERTEX_SHADER | Stages::FRAGMENT_SHADER,
            stage => stage,
        };
        self.1 |= match info.usage.access(info.wrote) {
            _ if !with_access => Accesses::empty(),
            Accesses::SHADER_STORAGE_READ | Accesses::SHADER_SAMPLED_READ => Accesses::SHADER_READ,
            Accesses::SHADER_STORAGE_WRITE => Accesses::SHADER_WRITE,
            access => access,
        };
    }

    fn spell(&self) -> String {
        let stages = spell("VK_PIPELINE_STAGE_", self.0.iter_names().map(|(name, _)| name), "_BIT");
        let access = spell("VK_ACCESS_", self.1.iter_names().map(|(name, _)| name), "_BIT");
        format!("`{stages}` with access `{access}`")
    }
}
