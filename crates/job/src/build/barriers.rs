//! Barrier and signal steps.

use bitflags::Flags;
use warpscope_commands::{
    Accesses, Barrier, Dependency, GlBarrierBits, ImageLayout, Signal, Stages, Transition,
};
use warpscope_memory::BufferRange;
use warpscope_shader::Api;

use super::Builder;
use super::layouts::layout_named;
use super::targets::slice;
use crate::error::{Result, refuse, unknown};
use crate::syntax::{self, BarrierStep, NameOr, Part, SignalStep, Target};

impl<'a> Builder<'a> {
    pub(super) fn signal(&mut self, step: &'a SignalStep) -> Result<Signal> {
        self.require_vulkan("events and semaphores")?;
        if !self.signals.contains(&step.signal.as_str()) {
            self.signals.push(&step.signal);
        }
        let stages = flags("stage", &step.stage.0)?;
        Ok(Signal { name: step.signal.clone(), stages, is_semaphore: step.semaphore })
    }

    pub(super) fn barrier(&mut self, step: &BarrierStep) -> Result<Barrier> {
        let (mut names, mut dependencies) = (Vec::new(), Vec::new());
        for part in &step.barrier.0 {
            match part {
                NameOr::Name(name) => names.push(name.clone()),
                NameOr::Table(dependency) => dependencies.push(self.dependency(dependency)?),
            }
        }
        let is_full = names.iter().any(|name| ["all", "all_barrier_bits"].contains(&&*short(name)));
        Ok(match self.recipe.api {
            Api::OpenGl if !dependencies.is_empty() => {
                refuse!("stages and accesses are Vulkan's, but this job is for OpenGL; set `api`")
            }
            Api::OpenGl if is_full => Barrier::OpenGl(GlBarrierBits::all()),
            Api::OpenGl => Barrier::OpenGl(flags("barrier bit", &names)?),
            _ if is_full => Barrier::Full,
            Api::Direct3d | Api::Direct3d11 if dependencies.is_empty() => {
                self.uav_barriers(&names)?
            }
            _ if names.is_empty() => Barrier::Vulkan(dependencies),
            _ => refuse!(
                "outside OpenGL a barrier is \"all\", or a table of `src_stage`, `src_access`, \
                 `dst_stage` and `dst_access`"
            ),
        })
    }

    /// One on a resource also stands for a transition, so it orders every kind of use.
    fn uav_barriers(&self, names: &[String]) -> Result<Barrier> {
        if names.iter().any(|name| name == "uav") {
            return Ok(Barrier::Full);
        }
        let all = (Stages::ALL_COMMANDS, Accesses::MEMORY_READ | Accesses::MEMORY_WRITE);
        let dependency = |name: &String| {
            let Some(resource) = name.strip_prefix("uav:") else {
                refuse!("in Direct3D a barrier is \"uav\", or \"uav:NAME\" for one resource")
            };
            let range = Some(self.all_memory(&Target::Name(resource.to_owned()))?);
            Ok(Dependency { range, ..Dependency::new(all, all) })
        };
        names.iter().map(dependency).collect::<Result<_>>().map(Barrier::Vulkan)
    }

    /// The queue waits for a signal before these stages.
    pub(super) fn queue_wait(&self, signal: &str, stages: &[String]) -> Result<Barrier> {
        let after = Some(self.earlier_signal(signal)?);
        let none = Accesses::empty();
        let part = Dependency::new((Stages::empty(), none), (flags("stage", stages)?, none));
        Ok(Barrier::Vulkan(vec![Dependency { after, ..part }]))
    }

    fn earlier_signal(&self, name: &str) -> Result<String> {
        match self.signals.contains(&name) {
            true => Ok(name.to_owned()),
            false => Err(unknown("earlier signal", name, self.signals.iter().copied())),
        }
    }

    fn dependency(&mut self, keys: &syntax::Dependency) -> Result<Dependency> {
        let layouts = match (&keys.old_layout, &keys.new_layout) {
            (Some(old), Some(new)) => Some([layout_named(old)?, layout_named(new)?]),
            (None, None) => None,
            _ => refuse!("give both `old_layout` and `new_layout`"),
        };
        let families = match (keys.src_family, keys.dst_family) {
            (Some(from), Some(to)) => Some([from, to]).filter(|_| from != to),
            (None, None) => None,
            _ => refuse!("give both `src_family` and `dst_family`"),
        };
        if layouts.is_some() {
            self.follow_layouts()?;
        }
        let transition = match (keys.transition, layouts) {
            (Some(syntax::Transition::Preserve), _) => Some(Transition::Preserve),
            (Some(syntax::Transition::Discard), _) => Some(Transition::Discard),
            (None, Some([ImageLayout::UNDEFINED, _])) => Some(Transition::Discard),
            (None, Some([old, new])) if old != new => Some(Transition::Preserve),
            (None, _) => None,
        };
        Ok(Dependency {
            source_stages: flags("stage", &keys.src_stage.0)?,
            source_access: flags("access", &keys.src_access.0)?,
            destination_stages: flags("stage", &keys.dst_stage.0)?,
            destination_access: flags("access", &keys.dst_access.0)?,
            range: self.covered(keys)?,
            after: keys.after.as_deref().map(|name| self.earlier_signal(name)).transpose()?,
            transition,
            layouts,
            families,
            in_pass: None,
        })
    }

    fn covered(&self, keys: &syntax::Dependency) -> Result<Option<BufferRange>> {
        let syntax::Dependency { buffer, image, level, levels, .. } = keys.clone();
        if buffer.is_some() || image.is_some() {
            let part = Part { buffer, image, level, levels, ..Part::default() };
            let whole = self.all_memory(&Target::Table(Box::new(part)))?;
            slice(&whole, keys.offset, keys.bytes).map(Some)
        } else if keys.offset.or(keys.bytes).is_some() {
            refuse!("a range needs its `buffer`")
        } else if keys.transition.is_some()
            || keys.old_layout.is_some()
            || level.or(levels).is_some()
        {
            refuse!("a transition needs its `image`")
        } else if keys.src_family.is_some() {
            refuse!("a transfer of ownership needs its `buffer` or `image`")
        } else {
            Ok(None)
        }
    }
}

/// A constant as the API spells it is taken too.
fn short(name: &str) -> String {
    let name = name.to_lowercase();
    let prefixes =
        ["gl_", "vk_pipeline_stage_2_", "vk_pipeline_stage_", "vk_access_2_", "vk_access_"];
    let name = prefixes.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(&name);
    ["_barrier_bit", "_bit", "_bit_khr", "_khr"]
        .iter()
        .find_map(|end| name.strip_suffix(end))
        .unwrap_or(name)
        .to_owned()
}

pub(super) fn flags<F: Flags>(what: &str, names: &[String]) -> Result<F> {
    names.iter().filter(|name| short(name) != "none").try_fold(F::empty(), |all, name| {
        let flag = F::from_name(&short(name).to_uppercase()).ok_or_else(|| {
            let known: Vec<_> = F::FLAGS.iter().map(|flag| flag.name().to_lowercase()).collect();
            unknown(what, name, known.iter().map(String::as_str))
        })?;
        Ok(all.union(flag))
    })
}
