//! Which sites can run between the same two barriers.
//!
//! An *interval* is all that a workgroup can run from its start or from a barrier, up to the next
//! barrier. Two sites in one interval need have no path between them: think of an `if` and its
//! `else`.

use crate::{Function, SiteId};

impl Function {
    /// By site: the union of the `marks` of all sites that share an interval with it, itself
    /// included. The caller chooses what the bits mean, and which barriers end an interval.
    pub fn marks_in_intervals(
        &self,
        ends_interval: impl Fn(SiteId) -> bool,
        marks: impl Fn(SiteId) -> u64,
    ) -> Vec<u64> {
        let sites_of = |block: usize| {
            let instructions = self.blocks[block].instructions.iter();
            instructions.filter_map(|instruction| Some(self.site_of(instruction)?.0)).collect()
        };
        let sites: Vec<Vec<SiteId>> = (0..self.blocks.len()).map(sites_of).collect();
        let successors =
            |block: usize| self.blocks[block].terminator.edges().iter().map(|e| e.target.index());
        let marks_until_barrier = |ahead: &[u64], block: usize, rest: &[SiteId]| {
            let mut found = 0;
            for &site in rest {
                if ends_interval(site) {
                    return found;
                }
                found |= marks(site);
            }
            successors(block).fold(found, |found, next| found | ahead[next])
        };

        // By block: the marks that can be reached from its start without passing a barrier.
        let mut ahead = vec![0; sites.len()];
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for block in (0..sites.len()).rev() {
                let found = marks_until_barrier(&ahead, block, &sites[block]);
                changed |= std::mem::replace(&mut ahead[block], found) != found;
            }
        }

        // By block: the marks of the intervals that reach its start.
        let (mut around, mut by_site) = (vec![0; sites.len()], vec![0; self.sites.len()]);
        (around[0], changed) = (ahead[0], true);
        while std::mem::take(&mut changed) {
            for (block, sites) in sites.iter().enumerate() {
                let mut found = around[block];
                for (position, &site) in sites.iter().enumerate() {
                    match ends_interval(site) {
                        true => found = marks_until_barrier(&ahead, block, &sites[position + 1..]),
                        false => by_site[site.index()] |= found,
                    }
                }
                for next in successors(block) {
                    changed |= next <= block && found & !around[next] != 0;
                    around[next] |= found;
                }
            }
        }
        by_site
    }
}
