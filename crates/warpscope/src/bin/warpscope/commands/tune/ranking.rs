//! Timing the sound candidates on one device.

use std::sync::Arc;

use warpscope::session::Result;
use warpscope_device::Limits;
use warpscope_gpu::{Gpu, Repeats};
use warpscope_job::Recipe;
use warpscope_profile::{Bottleneck, Options, Profiled, ShaderProfile};
use warpscope_shader::Shader;

use super::vet::Sound;

/// A device can be slow for seconds at a time, so the fastest candidates are timed again in turn,
/// this many in each round, and each keeps its best median.
const ROUNDS: [usize; 3] = [10, 6, 4];

pub struct Score {
    /// An index into the sound candidates.
    pub candidate: usize,
    pub seconds: f64,
    pub registers: Option<u32>,
    /// On each multiprocessor.
    pub resident_workgroups: Option<u32>,
    /// What limits it most, by the model.
    pub bottleneck: Option<Bottleneck>,
}

pub struct Ranking {
    pub device: String,
    pub vendor: String,
    pub is_measured: bool,
    /// Where a model's registers come from, in words.
    pub register_source: Option<String>,
    /// The fastest first. Candidates that the device cannot run are left out.
    pub scores: Vec<Score>,
}

fn sort(scores: &mut [Score]) {
    scores.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
}

pub fn measured(gpu: &Gpu, sound: &mut [Sound], tick: &dyn Fn()) -> Result<Ranking> {
    let count = sound.len();
    let mut time = |candidate: usize| {
        let measured =
            gpu.run(sound[candidate].session.reload()?.workload(), Repeats::default())?;
        let registers = measured.dispatches.iter().filter_map(|dispatch| dispatch.registers).max();
        Result::Ok(Score {
            candidate,
            seconds: measured.seconds,
            registers,
            resident_workgroups: None,
            bottleneck: None,
        })
    };
    let first_round = (0..count).map(&mut time).inspect(|_| tick());
    let mut scores = first_round.collect::<Result<Vec<_>>>()?;
    sort(&mut scores);
    for finalists in ROUNDS {
        for score in scores.iter_mut().take(finalists) {
            score.seconds = score.seconds.min(time(score.candidate)?.seconds);
        }
        sort(&mut scores);
    }
    let info = gpu.info();
    Ok(Ranking {
        device: info.name.clone(),
        vendor: info.vendor.to_owned(),
        is_measured: true,
        register_source: None,
        scores,
    })
}

/// `position` is that of the tuned shader in its job.
pub fn modelled(
    options: &Options,
    (sound, position): (&mut [Sound], usize),
    tick: &dyn Fn(),
) -> Result<Ranking> {
    let (mut scores, mut register_source) = (Vec::new(), None);
    for (candidate, Sound { session, .. }) in sound.iter_mut().enumerate().inspect(|_| tick()) {
        let shaders = session.recipe().into_iter().flat_map(Recipe::shaders);
        if shaders.into_iter().any(|shader| !fits(shader, &options.device.limits)) {
            continue;
        }
        let Profiled { finished, profile } =
            warpscope_profile::profile(session.reload()?.workload(), options)?;
        let own = session.recipe().and_then(|recipe| recipe.shaders().nth(position));
        let tuned =
            profile.shaders.iter().find(|it| own.is_some_and(|own| Arc::ptr_eq(own, &it.shader)));
        let launches =
            profile.shaders.iter().all(|shader| shader.occupancy.resident_workgroups > 0);
        if launches && finished.outcome.incomplete.is_empty() {
            register_source =
                register_source.or(tuned.map(|ShaderProfile { shader, allocation, .. }| {
                    let usual = || format!("the registers are {}", allocation.source);
                    allocation.remark(&shader.name).unwrap_or_else(usual)
                }));
            scores.push(Score {
                candidate,
                seconds: profile.predicted_seconds,
                registers: tuned.map(|shader| shader.footprint.registers),
                resident_workgroups: tuned.map(|shader| shader.occupancy.resident_workgroups),
                bottleneck: tuned.map(|shader| shader.work.bottleneck()),
            });
        }
    }
    sort(&mut scores);
    let (device, vendor) = (options.device.name.clone(), options.device.vendor.clone());
    Ok(Ranking { device, vendor, is_measured: false, register_source, scores })
}

fn fits(shader: &Shader, limits: &Limits) -> bool {
    let size = shader.reflection.workgroup_size;
    size.iter().zip(limits.workgroup_size).all(|(axis, most)| *axis <= most)
        && size.iter().product::<u32>() <= limits.workgroup_invocations
        && shader.reflection.shared_bytes <= limits.shared_bytes.into()
}
