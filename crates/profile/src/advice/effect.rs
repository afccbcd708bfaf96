//! What a replayed change does to a shader's bounds.

use warpscope_device::Footprint;

use super::Adviser;
use crate::Memory;
use crate::cost::Unit;
use crate::counts::ratio;
use crate::estimate::Bounds;
use crate::replay::Usage;

/// A change to some sites, with all that it costs.
#[derive(Clone, Copy, Default)]
pub(super) struct Effect<'a> {
    pub sites: &'a [usize],
    pub before: Usage,
    pub after: Usage,
    /// Touching less spares device memory too. It does not if other workgroups use the rest.
    pub spares_memory: bool,
    /// Added for the whole dispatch, each for one subgroup.
    pub instructions: f64,
    /// Added to each workgroup.
    pub shared_bytes: u64,
}

impl Adviser<'_> {
    pub(super) fn saving_of(&self, effect: &Effect<'_>) -> f64 {
        self.saving(|bounds| self.apply(effect, bounds))
    }

    /// The most that any change to these sites can save.
    pub(super) fn potential(&self, sites: &[usize]) -> f64 {
        let before = Usage {
            requests: 1.0,
            port_cycles: 1.0,
            texture_cycles: 1.0,
            cache_bytes: 1.0,
            granules: 1.0,
            turns: 1.0,
        };
        self.saving_of(&Effect { sites, before, spares_memory: true, ..Effect::default() })
    }

    pub(super) fn apply(&self, effect: &Effect<'_>, bounds: &mut Bounds) {
        let Effect { sites, before, after, .. } = *effect;
        let mut scale = |unit: Unit, figure: fn(&Usage) -> f64| {
            if figure(&before) > 0.0 {
                bounds.busy[unit as usize] +=
                    self.part(sites, unit) * (figure(&after) / figure(&before) - 1.0);
            }
        };
        scale(Unit::Ports, |it| it.port_cycles);
        scale(Unit::Textures, |it| it.texture_cycles);
        scale(Unit::Cache, |it| it.cache_bytes);
        scale(Unit::Atomics, |it| it.turns);
        if effect.spares_memory {
            scale(Unit::Memory, |it| it.granules);
        }
        let lanes = f64::from(self.subject.map().subgroup_size);
        let added = effect.instructions * lanes / self.subject.timing.integer_lanes;
        bounds.busy[Unit::Issue as usize] *= 1.0 + ratio(added, self.issue_cycles());
        let now = self.subject.footprint;
        let larger = Footprint { shared_bytes: now.shared_bytes + effect.shared_bytes, ..now };
        bounds.latency *= self.in_flight(now) / self.in_flight(larger).max(f64::EPSILON);
    }

    /// The invocations that the device runs at once, with workgroups of this kind.
    pub(super) fn in_flight(&self, footprint: Footprint) -> f64 {
        let calculator = &self.subject.calculator;
        let resident = calculator.occupancy(footprint).resident_workgroups;
        let places = f64::from(calculator.multiprocessor.count) * f64::from(resident);
        let all = self.workgroups_each() * f64::from(self.subject.footprint.invocations);
        all.min(places * f64::from(footprint.invocations))
    }

    pub(super) fn issue_cycles(&self) -> f64 {
        let blocks = self.subject.code.blocks.iter().zip(&self.tally.counts.blocks);
        blocks.map(|(cost, counts)| cost.issue * counts.subgroups).sum()
    }

    /// These sites' part of a unit's time. The sites of one line share its part by their traffic.
    fn part(&self, sites: &[usize], unit: Unit) -> f64 {
        let mut by_row = vec![(0.0, 0.0); self.tally.parts.len()];
        for (site, port) in self.subject.ports.iter().enumerate() {
            let (Some(port), Some(row)) = (port, self.row_of(site)) else { continue };
            let traffic = &self.tally.counts.sites[site].traffic;
            let weight = match unit {
                Unit::Ports => traffic.port_cycles,
                Unit::Textures => traffic.texture_cycles,
                _ if port.memory == Memory::Shared => 0.0,
                Unit::Atomics if port.operation != crate::Operation::Atomic => 0.0,
                _ => traffic.units,
            };
            by_row[row].0 += if sites.contains(&site) { weight } else { 0.0 };
            by_row[row].1 += weight;
        }
        let rows = self.tally.parts.iter().zip(by_row);
        rows.map(|(part, (own, all))| part.of(unit) * ratio(own, all)).sum()
    }

    fn row_of(&self, site: usize) -> Option<usize> {
        self.subject.lines.row_of(self.subject.kernel.function.sites[site].word)
    }
}
