//! Barrier and signal steps.

use bitflags::Flags;
use warpscope_commands::{
    Accesses, Barrier, Dependency, GlBarrierBits, Signal, Stages, Transition,
};
use warpscope_shader::Api;

use super::Builder;
use super::targets::slice;
use crate::error::{Result, refuse, unknown};
use crate::syntax::{self, BarrierStep, NameOr, SignalStep, Target};

impl<'a> Builder<'a> {
    pub(super) fn signal(&mut self, step: &'a SignalStep) -> Result<Signal> {
        if self.recipe.api != Api::Vulkan {
            refuse!("events and semaphores are Vulkan's, but this job is for another API");
        }
        if !self.signals.contains(&step.signal.as_str()) {
            self.signals.push(&step.signal);
        }
        let stages = flags("stage", &step.stage.0)?;
        Ok(Signal { name: step.signal.clone(), stages, is_semaphore: step.semaphore })
    }

    pub(super) fn barrier(&self, step: &BarrierStep) -> Result<Barrier> {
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

    fn dependency(&self, keys: &syntax::Dependency) -> Result<Dependency> {
        let range = match keys.buffer.as_ref().or(keys.image.as_ref()) {
            Some(name) => Some(slice(
                &self.all_memory(&Target::Name(name.clone()))?,
                keys.offset,
                keys.bytes,
            )?),
            None if keys.offset.or(keys.bytes).is_some() => refuse!("a range needs its `buffer`"),
            None if keys.transition.is_some() => refuse!("a transition needs its `image`"),
            None => None,
        };
        if let Some(name) = keys.after.as_deref().filter(|name| !self.signals.contains(name)) {
            return Err(unknown("earlier signal", name, self.signals.iter().copied()));
        }
        Ok(Dependency {
            source_stages: flags("stage", &keys.src_stage.0)?,
            source_access: flags("access", &keys.src_access.0)?,
            destination_stages: flags("stage", &keys.dst_stage.0)?,
            destination_access: flags("access", &keys.dst_access.0)?,
            range,
            after: keys.after.clone(),
            transition: keys.transition.map(|transition| match transition {
                syntax::Transition::Preserve => Transition::Preserve,
                syntax::Transition::Discard => Transition::Discard,
            }),
        })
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

fn flags<F: Flags>(what: &str, names: &[String]) -> Result<F> {
    names.iter().filter(|name| short(name) != "none").try_fold(F::empty(), |all, name| {
        let flag = F::from_name(&short(name).to_uppercase()).ok_or_else(|| {
            let known: Vec<_> = F::FLAGS.iter().map(|flag| flag.name().to_lowercase()).collect();
            unknown(what, name, known.iter().map(String::as_str))
        })?;
        Ok(all.union(flag))
    })
}
